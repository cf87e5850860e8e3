"""More first taints, for the rules that read upstream's bodies: from the statements that differ."""

import re
from collections.abc import Iterator, Set

from stages.evidence import upstream_reads
from stages.evidence.change import Change, is_class_variable
from stages.index import tokens
from stages.model.library import CALL_METHODS
from stages.narrowing.corpus import Corpus
from stages.narrowing.taints import CONSTRUCTORS, Level, Taint

_FUNCTION = re.compile(
    rb"def\s+(\w+)\s*\(\s*(?:(?:self|cls)\b\s*,?\s*)?(\)?)((?:[^d]++|\Bd|d(?!ef\s))*+)"
)
_ON_OTHERS = re.compile(rb"(?<!\bself)(?<!super\(\))\.(\w+)(?:\[[^\]]*\])?\(")
_HELD = re.compile(
    rb"(\w++)\s*+(?::[^=\n]++)?=[\s(]*+(?:await\s++)?(?:\w++\s*+\.\s*+)++(\w++)\s*+\("
)
_KEEPS = (
    rb"\s*(?:=(?!=)|:[^=\n]+=|\[[^\n]*\]\s*=|\.\s*(?:append|appendleft|add|insert|setdefault)\b)"
)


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
    yield from (Taint(each, Level.CALLED) for each in entries)


_UNSPELT = (*CONSTRUCTORS, *CALL_METHODS.values())  # their calls name the class instead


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
        yield from [Taint(word, Level.EXTENDED)] * bool(corpus.homes(word))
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
        code, edited = world.code(module), b"\n".join(statements)
        own = {each for each in _classes_in(change, corpus, module) if module in corpus.homes(each)}
        kept = {b"self\\.%b" % each for each in re.findall(rb"self\.(\w+)", edited)}
        kept |= {
            each.encode() for each in tokens.words(edited) & world.interface(module).names.keys()
        }
        keeps = re.compile(rb"(?<![\w.])(?:%b)%b" % (b"|".join(kept or [b"(?!)"]), _KEEPS)).search
        bodies = set(_FUNCTION.findall(code))
        assert change.old
        same = bodies.intersection(_FUNCTION.findall(change.old.world.code(module)))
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


def _makers(change: Change, module: str, entries: Set[str]) -> set[str]:
    """The methods whose result may reach an edited statement, where an override may give it."""
    code = change.new.world.code(module)
    handing = (each for each in tokens.edited(b"", code)[1].split(b"\n") if b"(" in each)
    used = b"\n".join(each for each in handing if tokens.callees(each) & entries)
    text = b"\n".join([used, *change.statements[module]])
    words = {each.decode() for each in re.findall(rb"(\w+)(?=[.,()]|$)", text, re.MULTILINE)}
    held = {maker.decode() for name, maker in _HELD.findall(code) if name.decode() in words}
    return (held | {each.decode() for each in re.findall(rb"[(,=][\w.]*\.(\w+)\(", used)}) - {
        *_UNSPELT
    }
