"""Strings that upstream held as a key, an option or a module's name, and no longer does."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from stages.evidence.budget import within_budget
from stages.evidence.change import Change
from stages.evidence.mentions import mentions
from stages.index import tokens
from stages.model.difference import Proof
from stages.model.facts import Mention
from stages.model.library import IMPORTERS
from stages.model.verdict import Ref
from stages.semantics.infer import classes, evaluate, members, names
from stages.semantics.values import Broken, Class, Found, Items, Module, Table, Value
from stages.semantics.values import text as text_of
from stages.world import World

_TABLE = re.compile(rb"^\w+(?::[^=\n]+)?=(?:frozenset)?[(\[{].*", re.MULTILINE)
_LIST = re.compile(rb"^(?:\w+(?::[^=\n]+)?=.*[(\[{]|.*(?:\bin[(\[{]|Literal\[)).*", re.MULTILINE)
_DEFINED = re.compile(rb"^(?:class|def) (\w+)", re.MULTILINE)
_MAKES_NAMES = re.compile(rb"globals\s*\(|modules\s*\[|\ndef\s+__getattr__")
_LAST_WORD = re.compile(r"(\w+)\W*$")
_Shape = tuple[bytes, bytes]  # patterns for what comes before a text, and after it
_QUOTED = (rb"[\"']", rb"[\"']")
_LOOKED_UP = (rb"[\[(\s][\"']", rb"[\"'],?\s*[\])]")
_DOTTED = (rb"\w[.:]", rb"[\w.:]*+[\"']")


class _Needle(NamedTuple):
    text: str
    shape: _Shape

    def search(self, code: bytes) -> bool:
        return self.text.encode() in code and bool(_pattern(self).search(code))


@lru_cache(4096)  # a range has more of them than `re` keeps
def _pattern(needle: _Needle) -> re.Pattern[bytes]:
    (before, after), text = needle.shape, re.escape(needle.text.encode())
    return re.compile(rb"%b(?<=%b%b)%b" % (text, before, text, after))


class Candidates(NamedTuple):
    """From tokens alone. Each table gives the changed modules that a string is about."""

    lost: dict[str, list[str]]
    gained: dict[str, list[str]]
    tabled: dict[str, list[str]]  # it was in a table that has been edited
    removed: dict[str, list[str]]  # the last name of a module, class or function that is gone
    needles: dict[str, set[_Needle]]  # what downstream would spell, by its last word
    made: set[str]  # those that a module which makes names at run time has lost


def candidates(change: Change) -> Candidates:
    return change.once(_candidates)


def spelt_in(change: Change) -> set[str]:
    """The modules of downstream that may use one of the candidates."""
    world = change.new.world
    return {
        module
        for word, needles in candidates(change).needles.items()
        for module in world.holding([word], tokens.quoted_words)
        if any(needle.search(world.code(module)) for needle in needles)
    }


def is_candidate(change: Change, text: str) -> bool:
    found = candidates(change)
    parts = re.split(r"[.:]", text)
    return text in found.lost or text in found.tabled or any(e in found.removed for e in parts)


def left_upstream(change: Change, old: World, text: str, target: Ref | None) -> Proof | None:
    """Where old held a string that nothing in new holds, or has turned into a name."""
    new, found = change.new.world, candidates(change)
    if text not in found.lost or text in found.gained or ("." in text and new.module(text)):
        return None
    if any(_strings(new, each, text) for each in found.lost[text]):  # which saves most searches
        return None
    others = within_budget(new.spelling("upstream", text, "quoted"))
    if any(_strings(new, each, text) for each in others) or _became_a_name(change, old, text):
        return None
    if _is_looked_up_as_a_name(new, text, found.lost[text]):
        return None
    holders = (
        _held(module, each)
        for module in found.lost[text]
        for each in _strings(old, module, text)
        if target is None or module == target.module or not _went_with(old, new, module, each)
        if not _is_keyword_still(old, new, module, each, text)
    )
    return next(filter(None, holders), None)


def _went_with(old: World, new: World, module: str, mention: Mention) -> bool:
    """Whether a string was only a part of a function, or of a class's attribute, that is gone.

    An attribute that new still spells may be the name that the class went by.
    """
    if mention.holder != "key":
        return False
    facts = old.interface(module)
    return any(not new.is_function(each) for each in _around(old, module, mention)) or any(
        not new.is_class(Ref(module, owner)) and not new.spelling("upstream", name)
        for owner, own in facts.members.items()
        for name in own
        if facts.places.get(f"{owner}.{name}") == (mention.line, mention.line)
    )


def _is_keyword_still(old: World, new: World, module: str, mention: Mention, text: str) -> bool:
    """Whether it was a key of a function's `**kwargs`, and its module has such a parameter."""
    rests = (
        old.rest(function, each.name)
        for function in _around(old, module, mention)
        for each in old.function(function).parameters
        if each.kind == "**"
    )
    if not (new.module(module) and any(text in (*rest.read, *rest.taken) for rest in rests)):
        return False
    functions = new.interface(module).functions.values()
    return any(each.name == text for function in functions for each in function.parameters)


def _around(world: World, module: str, mention: Mention) -> list[Ref]:
    """The functions whose bodies hold it."""
    facts = world.interface(module)
    spans = ((name, facts.places[name]) for name in facts.functions)
    return [Ref(module, name) for name, (first, last) in spans if first < mention.line <= last]


def left_tables_of(change: Change, old: World, target: Ref, text: str) -> Proof | None:
    """Where a table near one function or class held a string, if nothing near it does at new.

    Near are its own code, its class and bases, and the constants that their modules name.
    """
    new, found = change.new.world, candidates(change)
    owner = target if old.is_class(target) else target.owner
    homes = classes.lineage(old, owner).refs if owner.name else (target,)
    homes = tuple(each for each in homes if old.is_upstream(each.module))
    modules = sorted({each.module for each in homes})
    if text not in found.lost:
        return None
    proofs = (
        _held(module, each)
        for module in found.lost[text]
        if any(each == module or old.spells(each, Ref(module).last) for each in modules)
        for each in _strings(old, module, text)
        if each.holder == "table" and _is_near(old, homes, module, each)
        if target == owner or not _is_in_other_method(old, target, module, each)
    )
    if not (proof := next(proofs, None)) or _became_a_name(change, old, text):
        return None
    for module in sorted({*modules, proof.module}):
        if any(_is_near(new, homes, module, each) for each in _strings(new, module, text)):
            return None
    for gainer in found.gained.get(text, ()):
        if any(each == gainer or new.spells(each, gainer.rpartition(".")[2]) for each in modules):
            return None
    return proof


def left_dict(change: Change, old: World, owner: Ref | None, name: str, key: str) -> Ref | None:
    """The class's table from which a method fills the attribute `name`, if it lost a key."""
    new = change.new.world
    for module in candidates(change).tabled.get(key, ()):
        for holder, own in old.interface(module).members.items():
            ref = Ref(module, holder)
            if name not in own or not new.is_class(ref):
                continue
            if owner and not classes.is_subclass(old, owner, ref):
                continue
            for method in dict(own[name].stores):
                for table in old.touches(ref.child(method)).loads:
                    was, now = (_keys(world, owner or ref, table) for world in (old, new))
                    if was and now is not None and key in was - now:
                        return ref.child(table)
    return None


def removed_target(change: Change, old: World, text: str) -> Ref | None:
    """What a string named at old, by its dotted path or as a submodule that upstream loads."""
    new, last = change.new.world, re.split(r"[.:]", text)[-1]
    if old.is_upstream(text.replace(":", ".")) and last != text:
        was = _named(old, text)
        return was if isinstance(was, Ref) and _named(new, text) is False else None
    gone = (each for each in candidates(change).removed.get(text, ()) if not new.module(each))
    module = next((each for each in gone if each.endswith(f".{text}")), None)
    if (
        module is None
        or not text.isidentifier()
        or any(each.endswith(f".{text}") for each in new.modules("upstream"))
    ):
        return None
    if any(_strings(new, m, text) for m in within_budget(new.spelling("upstream", text, "quoted"))):
        return None
    return Ref(module) if _imports_by_name(old) else None


def _candidates(change: Change) -> Candidates:
    found, world = Candidates({}, {}, {}, {}, {}, set()), change.new.world
    for module, (before, after) in change.statements.items():
        lost, gained = tokens.texts(before), tokens.texts(after)
        listed = tokens.texts(b"\n".join(_LIST.findall(before))) if lost else ()
        for text in lost - gained:  # one that its module keeps matters only if it left a table
            if text in listed or not tokens.spells(world.code(module), text, "quoted"):
                _add(found, found.lost, text, module, _QUOTED)
        if lost and change.old and _MAKES_NAMES.search(change.old.world.code(module)):
            found.made.update(lost - gained)
        for text in gained - lost:
            found.gained.setdefault(text, []).append(module)
        for text in tokens.texts(b"\n".join(_TABLE.findall(before))) if lost else ():
            _add(found, found.tabled, text, module, _LOOKED_UP)
        for name in {*_DEFINED.findall(before)} - {*_DEFINED.findall(after)}:
            _add(found, found.removed, name.decode(), module, _DOTTED)
        if not world.module(module):
            _add(found, found.removed, module.rpartition(".")[2], module, _DOTTED, _QUOTED)
    return found


def _add(
    found: Candidates, table: dict[str, list[str]], text: str, module: str, *shapes: _Shape
) -> None:
    if word := _LAST_WORD.search(text):
        table.setdefault(text, []).append(module)
        found.needles.setdefault(word[1], set()).update(_Needle(text, each) for each in shapes)


def _strings(world: World, module: str, text: str) -> list[Mention]:
    spelt = world.mentions(module, text) if world.spells(module, text, "quoted") else ()
    return [each for each in spelt if each.is_string]


def _held(module: str, mention: Mention) -> Proof | None:
    return Proof("old", module, mention.line, "old had it here") if mention.holder else None


def _became_a_name(change: Change, old: World, text: str) -> bool:
    """Whether a module that lost the string has gained it as a name, as of an enum's member."""
    spellings = (text, text.upper().replace("-", "_"))
    return any(
        change.new.world.spells(module, each) and not _is_name(old, module, each)
        for module in candidates(change).lost[text]
        for each in spellings
        if _is_name(change.new.world, module, each)
    )


def _is_looked_up_as_a_name(world: World, text: str, losers: list[str]) -> bool:
    """Whether it may name a function elsewhere, as an event does, or a constant beside it."""
    if text.isupper():
        return any(_is_name(world, module, text) for module in losers)
    return any(each not in losers for each in world.spelling("upstream", text, "definition"))


def _is_name(world: World, module: str, word: str) -> bool:
    spelt = world.mentions(module, word) if world.spells(module, word) else ()
    return any(each.kind in ("definition", "binding", "keyword", "name") for each in spelt)


def _is_near(world: World, homes: Sequence[Ref], module: str, mention: Mention) -> bool:
    facts = world.interface(module)
    tops = ((first, name) for name, (first, _) in facts.places.items() if "." not in name)
    _, top = max((each for each in tops if each[0] <= mention.line), default=(0, ""))
    if Ref(module, top) in homes or any(_names(world, home, Ref(module, top)) for home in homes):
        return True
    is_constant = top not in facts.classes and top not in facts.functions
    return is_constant and module == homes[0].module


def _is_in_other_method(world: World, target: Ref, module: str, mention: Mention) -> bool:
    """What a constructor is given may be checked anywhere in the class, but not a method's."""
    facts = world.interface(module)
    methods = (name for name, each in facts.functions.items() if each.owner)
    spans = (facts.places[name] for name in methods if Ref(module, name).last != target.last)
    return any(first <= mention.line <= last for first, last in spans)


def _names(world: World, user: Ref, used: Ref) -> bool:
    """Whether a function or class names a top-level definition, or that one's module."""
    if not (used.name and world.spells(user.module, used.name)):
        return False
    own = (used, Ref(used.module))
    found = (names.bound(world, user.module, each.last, False) for each in own)
    if not any(isinstance(each, Found) and each.symbol in own for each in found):
        return False
    first, last = world.interface(user.module).places.get(user.name, (0, 0))
    return any(first <= each.line <= last for each in world.mentions(user.module, used.name))


def _keys(world: World, owner: Ref, name: str) -> set[str | None] | None:
    """The strings in a class's constant table. None unless all of them are known."""
    place = members.lookup(world, Class(owner), name)
    member = world.member(place.owner, name) if isinstance(place, members.Place) else None
    if not (member and isinstance(place, members.Place)):
        return None
    value = evaluate.Scope(world, place.owner.module).value(member.value)
    if isinstance(value, Table) and not value.open:
        return set(value.items)
    keys = set(map(text_of, value.items)) if isinstance(value, Items) else None
    return None if keys is None or None in keys else keys


def _named(world: World, path: str) -> Ref | bool | None:
    """What a dotted path leads to. False if it surely leads nowhere."""
    value: Value
    value, rest = names.resolve_dotted(world, path)
    if not isinstance(value, Module):
        return False if isinstance(value, Broken) else None
    if not rest:
        return Ref(value.name)
    found = names.attribute(world, value.name, rest[0], False)
    if isinstance(found, Found):
        return None if found.doubt else Ref(value.name, rest[0])
    return None if found.opaque else False


def _imports_by_name(world: World) -> bool:
    return any(
        mention.is_called
        for word in IMPORTERS
        for _, mention in mentions(world, "upstream", word, "called")
    )
