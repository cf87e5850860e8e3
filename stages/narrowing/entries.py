"""The functions through which something that downstream hands over may meet an edited statement."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from stages.evidence import handed
from stages.evidence.change import Change
from stages.index import tokens
from stages.model.library import CALL_METHODS
from stages.model.verdict import Ref
from stages.narrowing.corpus import Corpus
from stages.narrowing.sight import Sight
from stages.narrowing.taints import CONSTRUCTORS, Level, Taint, TooWide, of_definition
from stages.narrowing.text import pattern, plain
from stages.semantics.infer import signatures
from stages.world import World

MAX_FOLLOWED = 24  # parameters
MAX_ENTRIES = 8  # that are in sight, if any of them may ask for more

# What follows a name when something is put into it.
_KEEPS = (
    rb"\s*(?:=(?!=)|:[^=\n]+=|\[[^\n]*\]\s*=|\.\s*(?:append|appendleft|add|insert|setdefault)\b)"
)
# The variables that a statement or a `for` binds, and what it takes them from.
_BINDING = pattern(rb"(?:\bfor |(?m:^))([\w,()]+?)(?: ?\bin\b|:?=(?!=))(?=(.*))")
_CALLING = ("__call__", *CALL_METHODS.values())
_UNSPELT = (*CONSTRUCTORS, *_CALLING)  # their calls name the class instead


class Entries(NamedTuple):
    """From tokens alone."""

    direct: set[Ref]  # edited, or it stores where an edited statement looks
    callers: set[Ref]  # in the changed modules, and at any remove

    @property
    def words(self) -> set[str]:
        return {_word(each) for each in self.direct | self.callers}


def entries_of(change: Change, corpus: Corpus) -> Entries:
    assert change.old
    world, direct, others = change.new.world, set[Ref](), dict[Ref, set[str]]()
    for module, statements in change.statements.items():
        bodies, earlier = _bodies(world, module), _bodies(change.old.world, module)
        edited = {ref for ref, body in bodies.items() if earlier.get(ref) != body}
        text = _with_sources(b"\n".join(statements), [bodies[each] for each in edited])
        kept = {b"self\\.%b" % each for each in re.findall(rb"self\.(\w+)", text)}
        kept |= {e.encode() for e in tokens.words(text) & world.interface(module).names.keys()}
        keeps = re.compile(rb"(?<![\w.])(?:%b)%b" % (b"|".join(kept or [b"(?!)"]), _KEEPS)).search
        own = (Ref(module, each).last for each in world.interface(module).classes)
        heirs = {home for each in corpus.descendants(own) for home in corpus.homes(each)}
        for home in heirs - corpus.own.keys() - {module} if b"self." in text else ():
            if keeps(world.code(home)):
                direct.update(ref for ref, body in _bodies(world, home).items() if keeps(body))
        direct |= edited.union(ref for ref, body in bodies.items() if keeps(body))
        others |= {ref: tokens.callees(body) for ref, body in bodies.items()}
    found = set(direct)
    while True:
        words = {word for each in found for word in (each.last, _word(each))}
        if not (more := {ref for ref, called in others.items() if called & words} - found):
            return Entries(direct, found - direct)
        found |= more


def taints(change: Change, corpus: Corpus, sight: Sight, entries: Entries) -> Iterator[Taint]:
    """Of those that downstream can call, and that do anything new with what they are given."""
    assert change.old
    old, demands = change.old.world, _Demands(change, corpus)
    known = sorted(each for each in entries.direct | entries.callers if old.is_function(each))
    seen = [each for each in known if sight.has(each.module, each.name)]
    # A caller asks for more only if a direct one does, so the fewer are tried first.
    fewer = seen if len(seen) < len(entries.direct) else sorted(entries.direct)
    asks_more = any(map(demands.have_grown, fewer))
    sorts_keywords = seen and any(map(demands.of_keywords_differ, sorted(entries.direct)))
    if asks_more and len(seen) > MAX_ENTRIES:
        raise TooWide
    for ref in seen:
        if (asks_more and demands.have_grown(ref)) or (
            sorts_keywords and corpus.may_be_given_keywords(_word(ref))
        ):
            yield from _of_entry(old, ref)


def _of_entry(world: World, ref: Ref) -> Iterator[Taint]:
    if ref.owner.name.endswith("<locals>"):  # the facts tell what holds or returns it
        yield Taint(ref.last, Level.CALLED, home=ref.module)
    else:
        yield from of_definition(world.interface(ref.module), ref.name, Level.CALLED)


class _Demands:
    def __init__(self, change: Change, corpus: Corpus) -> None:
        assert change.old
        self._corpus = corpus
        self._worlds = change.old.world, change.new.world
        self._grown: dict[Ref, bool] = {}
        self._budget = MAX_FOLLOWED

    def have_grown(self, ref: Ref) -> bool:
        """Whether it makes a use of an argument that it did not make."""
        if ref not in self._grown:
            self._grown[ref] = any(self._has_grown(ref, each) for each in self._parameters(ref))
        return self._grown[ref]

    def of_keywords_differ(self, ref: Ref) -> bool:
        """Whether it would treat a mapping of keywords in another way."""
        old, new = self._worlds
        if not old.is_function(ref) or old.lines(ref) == new.lines(ref):
            return False
        return any(old.rest(ref, each) != new.rest(ref, each) for each in self._parameters(ref))

    def _parameters(self, ref: Ref) -> list[str]:
        """With its receiver only where downstream may pass that: `Box.step(stand_in)`."""
        if not self._worlds[0].is_function(ref):  # only an edited function can call it
            return []
        facts = self._worlds[1].function(ref)
        names = [each.name for each in facts.parameters]
        is_bound = facts.owner and names[:1] in (["self"], ["cls"])
        return names[1:] if is_bound and not self._corpus.is_called_unbound(ref) else names

    def _has_grown(self, ref: Ref, parameter: str) -> bool:
        self._budget -= 1
        if self._budget < 0:
            raise TooWide
        for depth in (0, 1):
            was, now = (
                {
                    (use.member, use.call and signatures.arguments_of(use.unit.scope, use.call))
                    for use in handed.of_parameter(world, ref, parameter, depth)
                }
                for world in self._worlds
            )
            if not now <= was:
                return True
        return False


def _word(ref: Ref) -> str:
    return ref.owner.last if ref.last in _UNSPELT and ref.owner.name else ref.last


def _bodies(world: World, module: str) -> dict[Ref, bytes]:
    facts, lines = world.interface(module), world.code(module).splitlines()
    spans = ((name, facts.places[name]) for name in facts.functions)
    return {Ref(module, name): b"\n".join(lines[first - 1 : last]) for name, (first, last) in spans}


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
