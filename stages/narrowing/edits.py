"""More first taints, for the rules that read upstream's bodies: from the statements that differ."""

import re
from collections.abc import Iterator
from keyword import kwlist

from stages.evidence import upstream_reads
from stages.evidence.change import Change, is_class_variable
from stages.index import diffs, tokens
from stages.model.expr import Import
from stages.model.library import CALL_METHODS
from stages.model.verdict import Ref
from stages.narrowing import entries
from stages.narrowing.corpus import Corpus
from stages.narrowing.sight import Sight
from stages.narrowing.taints import CONSTRUCTORS, Level, Taint
from stages.narrowing.text import decoded, pattern
from stages.world import World

# A method call on anything but `self` or `super()`.
_ON_OTHERS = pattern(rb"(?<!\bself)(?<!super\(\))\.(\w+)(?:\[[^\]]*\])?\(")
_DOTTED_CALL = pattern(rb"(?<![\w.])(\w++)(?>\.\w++)++\(")
# `variable = x.method(`
_HELD = pattern(rb"(\w++)\s*+(?::[^=\n]++)?=[\s(]*+(?:await\s++)?(?>\w++\s*+\.\s*+)++(\w++)\s*+\(")
_UNSPELT = (*CONSTRUCTORS, *CALL_METHODS.values())  # their calls name the class instead


def of_change(change: Change, corpus: Corpus, sight: Sight) -> Iterator[Taint]:
    for module, (lost, gained) in change.statements.items():
        yield from _of_calls(change, corpus, module, lost, gained)
    for name, modules in change.new_reads.items():
        yield from _setters(change, corpus, name, modules)
    for module in change.statements:
        yield from (Taint(each, Level.DEFINED) for each in _makers(change, module))
    yield from entries.of_change(change, corpus, sight)


def _of_calls(
    change: Change, corpus: Corpus, module: str, lost: bytes, gained: bytes
) -> Iterator[Taint]:
    """A new call may not suit a replacement, and a call that went may have been its last."""
    called = tokens.callees(_without_outside_calls(change.new.world, module, gained))
    if any(map(is_class_variable, called)):  # it may make any class that the module names
        yield from (Taint(each, Level.EXTENDED) for each in _classes_in(change, corpus, module))
    # A call on `self` reaches only the heirs of a class whose code is edited.
    methods = {each.decode() for each in _ON_OTHERS.findall(gained)}
    for word in called.difference(_UNSPELT, kwlist):
        yield Taint(word, Level.DEFINED if word in methods else Level.PATCHED)
        if corpus.homes(word):
            yield Taint(word, Level.EXTENDED)
    for word in tokens.callees(lost) - tokens.callees(gained):
        if corpus.holding(word) and upstream_reads.may_be_uncalled(
            change.new.world, word, [module]
        ):
            yield Taint(word, Level.DEFINED)


def _without_outside_calls(world: World, module: str, statements: bytes) -> bytes:
    """Less the calls into a module that is not in view, such as `torch.empty(`.

    A name that also stands bare may be a variable.
    """

    def kept(call: re.Match[bytes]) -> bytes:
        name = decoded(call[1])
        is_outside = world.binding(module, name) == Import(name) and not world.roots.of(name)
        bare = re.compile(rb"%b(?<![\w.]%b)(?<!import %b)(?![\w.])" % ((call[1],) * 3))
        return b"(" if is_outside and not bare.search(world.code(module)) else call[0]

    return _DOTTED_CALL.sub(kept, statements)


def _classes_in(change: Change, corpus: Corpus, module: str) -> set[str]:
    return set(filter(corpus.homes, tokens.words(change.new.world.code(module))))


def _setters(change: Change, corpus: Corpus, name: str, readers: list[str]) -> Iterator[Taint]:
    """The classes that a new read may be of, for a subclass whose constructor skips theirs."""
    sets = re.compile(rb"self\.%b\s*[:=,]" % re.escape(name.encode())).search
    for named in {each for module in readers for each in _classes_in(change, corpus, module)}:
        heirs = [e for e in corpus.descendants([named]) if corpus.homes(e) & corpus.own.keys()]
        homes = {home for each in corpus.ancestors(heirs) for home in corpus.homes(each)}
        if any(sets(corpus.source(home)) for home in homes - corpus.own.keys()):
            yield Taint(named, Level.EXTENDED)


def _makers(change: Change, module: str) -> set[str]:
    """The methods whose result may reach an edited statement, where an override may give it."""
    code, entered = change.new.world.code(module), _entered(change, module)
    handing = (each for each in diffs.statements(code).split(b"\n") if b"(" in each)
    used = b"\n".join(each for each in handing if tokens.callees(each) & entered)
    text = b"\n".join([used, *change.statements[module]])
    words = {each.decode() for each in re.findall(rb"(\w+)(?=[.,()]|$)", text, re.MULTILINE)}
    held = {maker.decode() for name, maker in _HELD.findall(code) if name.decode() in words}
    passed = {each.decode() for each in re.findall(rb"[(,=][\w.]*\.(\w+)\(", used)}
    return (held | passed).difference(_UNSPELT)


def _entered(change: Change, module: str) -> set[str]:
    """The names by which a module calls an edited definition, at any remove."""
    facts, lines = change.new.world.interface(module), change.new.world.code(module).splitlines()
    found = set[str]().union(*(change.of_edit(diffs.edited_names, each) for each in change.changed))
    spans = ((Ref(module, name), *facts.places[name]) for name in facts.functions)
    calling = [(ref, tokens.callees(b"\n".join(lines[a - 1 : z]))) for ref, a, z in spans]
    while (
        more := {e.last for ref, words in calling if words & found for e in (ref, ref.owner)}
        - found
    ):
        found |= more
    return found
