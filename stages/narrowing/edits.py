"""More first taints, for the rules that read upstream's bodies: from the statements that differ."""

import re
from collections.abc import Iterator, Set

from stages.evidence import upstream_reads
from stages.evidence.change import Change, is_class_variable
from stages.index import tokens
from stages.model.library import CALL_METHODS
from stages.model.verdict import Ref
from stages.narrowing.corpus import Corpus
from stages.narrowing.taints import CONSTRUCTORS, Level, Taint
from stages.narrowing.text import pattern, plain

# Its name, a `)` if it takes no argument, and all up to the next `def`.
_FUNCTION = pattern(
    rb"def\s+(\w+)\s*\(\s*(?:(?:self|cls)\b\s*,?\s*)?(\)?)((?:[^d]++|\Bd|d(?!ef\s))*+)"
)
# A method call on anything but `self` or `super()`.
_ON_OTHERS = pattern(rb"(?<!\bself)(?<!super\(\))\.(\w+)(?:\[[^\]]*\])?\(")
# `variable = x.method(`
_HELD = pattern(rb"(\w++)\s*+(?::[^=\n]++)?=[\s(]*+(?:await\s++)?(?:\w++\s*+\.\s*+)++(\w++)\s*+\(")
# What follows a name when something is put into it.
_KEEPS = (
    rb"\s*(?:=(?!=)|:[^=\n]+=|\[[^\n]*\]\s*=|\.\s*(?:append|appendleft|add|insert|setdefault)\b)"
)
# The variables that a statement or a `for` binds, and what it takes them from.
_BINDING = pattern(rb"(?:\bfor |(?m:^))([\w,()]+?)(?: ?\bin\b|:?=(?!=))(?=(.*))")
_CALLING = ("__call__", *CALL_METHODS.values())
_UNSPELT = (*CONSTRUCTORS, *CALL_METHODS.values())  # their calls name the class instead


def of_change(change: Change, corpus: Corpus) -> Iterator[Taint]:
    for module, (lost, gained) in change.statements.items():
        yield from _of_calls(change, corpus, module, lost, gained)
    for name, modules in change.new_reads.items():
        yield from _setters(change, corpus, name, modules)
    entries = _entries(change, corpus)
    for module, statements in change.statements.items():
        stored = re.findall(rb"(?m)^(?!self\.\w+=)[^=\n]*\.(\w+)=(?!=)", b"\n".join(statements))
        yield from (Taint(each.decode(), Level.SPELT, owner="?") for each in stored)
        yield from (Taint(each, Level.DEFINED) for each in _makers(change, module, entries))
    for name in entries:
        if _is_callable_class(change, name):  # its instances take the arguments, wherever they are
            yield Taint(name, Level.VALUE)
        yield from (Taint(name, Level.CALLED, owner=each) for each in _owners(change, name))


def _is_callable_class(change: Change, name: str) -> bool:
    return any(
        Ref("", owner).last == name and not own.keys().isdisjoint(_CALLING)
        for facts in map(change.new.world.interface, change.changed)
        for owner, own in facts.members.items()
    )


def _owners(change: Change, name: str) -> set[str]:
    """The classes that have it, among those of the changed modules; empty for a top-level name."""
    found: set[str] = set()
    for facts in map(change.new.world.interface, change.changed):
        found.update(Ref("", owner).last for owner, own in facts.members.items() if name in own)
        found.update([""] if name in facts.names else ())
    return found or {""}


def _of_calls(
    change: Change, corpus: Corpus, module: str, lost: bytes, gained: bytes
) -> Iterator[Taint]:
    """A new call may not suit a replacement, and a call that went may have been its last."""
    called = tokens.callees(gained)
    if any(map(is_class_variable, called)):  # it may make any class that the module names
        yield from (Taint(each, Level.EXTENDED) for each in _classes_in(change, corpus, module))
    # A call on `self` reaches only the heirs of a class whose code is edited.
    methods = {each.decode() for each in _ON_OTHERS.findall(gained)}
    for word in called - {*_UNSPELT}:
        yield Taint(word, Level.DEFINED if word in methods else Level.PATCHED)
        if corpus.homes(word):
            yield Taint(word, Level.EXTENDED)
    for word in tokens.callees(lost) - called:
        if corpus.holding(word) and upstream_reads.may_be_uncalled(
            change.new.world, word, [module]
        ):
            yield Taint(word, Level.DEFINED)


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


def _entries(change: Change, corpus: Corpus) -> set[str]:
    """The functions and classes through which something may be handed to an edited statement."""
    world, found = change.new.world, set[str]()
    callers: list[tuple[Set[str], set[str]]] = []
    for module, statements in change.statements.items():
        assert change.old
        code = world.code(module)
        bodies = set(_FUNCTION.findall(code))
        same = bodies.intersection(_FUNCTION.findall(change.old.world.code(module)))
        edited = _with_sources(b"\n".join(statements), [body for _, _, body in bodies - same])
        own = {each for each in _classes_in(change, corpus, module) if module in corpus.homes(each)}
        kept = {b"self\\.%b" % each for each in re.findall(rb"self\.(\w+)", edited)}
        kept |= {
            each.encode() for each in tokens.words(edited) & world.interface(module).names.keys()
        }
        keeps = re.compile(rb"(?<![\w.])(?:%b)%b" % (b"|".join(kept or [b"(?!)"]), _KEEPS)).search
        heirs = {home for each in corpus.descendants(own) for home in corpus.homes(each)}
        for home in heirs - corpus.own.keys() - {module} if b"self." in edited else ():
            same.update(each for each in _FUNCTION.findall(world.code(home)) if keeps(each[2]))
        for each in bodies | same:
            name, takes_nothing, body = each
            names = own if name.decode() in (*_UNSPELT, "__call__") else {name.decode()}
            if takes_nothing:
                continue
            if each not in same or keeps(body):
                found |= names
            else:
                callers.append((names, tokens.callees(body)))
    while more := {name for names, called in callers if called & found for name in names} - found:
        found |= more
    return found


def _with_sources(statements: bytes, bodies: list[bytes]) -> bytes:
    """The statements, and what the bodies bind their variables to."""
    code = tokens.edited(b"", plain(b"\n".join(bodies)))[1]
    bindings = {(frozenset(tokens.words(names)), value) for names, value in _BINDING.findall(code)}
    used = tokens.words(statements)
    while more := {each for each in bindings if each[0] & used}:
        bindings -= more
        statements = b"\n".join([statements, *(value for _, value in more)])
        used = tokens.words(statements)
    return statements


def _makers(change: Change, module: str, entries: Set[str]) -> set[str]:
    """The methods whose result may reach an edited statement, where an override may give it."""
    code = change.new.world.code(module)
    handing = (each for each in tokens.edited(b"", code)[1].split(b"\n") if b"(" in each)
    used = b"\n".join(each for each in handing if tokens.callees(each) & entries)
    text = b"\n".join([used, *change.statements[module]])
    words = {each.decode() for each in re.findall(rb"(\w+)(?=[.,()]|$)", text, re.MULTILINE)}
    held = {maker.decode() for name, maker in _HELD.findall(code) if name.decode() in words}
    passed = {each.decode() for each in re.findall(rb"[(,=][\w.]*\.(\w+)\(", used)}
    return (held | passed).difference(_UNSPELT)
