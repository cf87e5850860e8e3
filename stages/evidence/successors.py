"""Where a name that is gone went: its new module, its new name, or what is called in its place."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from stages.evidence.change import Change
from stages.model.expr import Attr, Def, Import
from stages.model.facts import Interface
from stages.model.verdict import Ref
from stages.semantics.infer import classes, members, names
from stages.semantics.values import Class, Found
from stages.world import World

MANY_SIBLINGS = 60  # among more new names than this, a likeness is mere chance


class Siblings(NamedTuple):
    """How the names of one class or module changed."""

    added: list[str]
    removed: int

    @property
    def is_one_for_one(self) -> bool:
        return len(self.added) == self.removed == 1


def exists(world: World, ref: Ref) -> bool:
    if ref.owner.name:
        return world.member(ref.owner, ref.last) is not None
    found = world.module(ref.module) and names.attribute(world, ref.module, ref.name, False)
    return isinstance(found, Found)


def siblings(old: World, new: World, owner: Ref) -> Siblings:
    earlier, later = (
        set(facts.members.get(owner.name, ())) if owner.name else _defined(facts)
        for facts in (old.interface(owner.module), new.interface(owner.module))
    )
    return Siblings(sorted(later - earlier), len(earlier - later))


def renamed(old: World, new: World, was: Ref) -> Ref | None:
    """A sibling that is new, and is like `was` by name or by signature."""
    others, scored = siblings(old, new, was.owner), []
    for name in others.added if len(others.added) <= MANY_SIBLINGS else ():
        now = was.owner.child(name)
        if old.is_function(was) != new.is_function(now):
            continue
        score = SequenceMatcher(None, was.last, name).ratio()
        if len(old.function(was).parameters) > 1 and is_alike(old, was, new, now):
            score += 0.4
        scored.append((score + 0.3 * others.is_one_for_one, name))
    score, name = max(scored, default=(0, ""))
    return was.owner.child(name) if score >= 0.65 else None


def successors(old: World, new: World, was: Ref) -> list[Ref]:
    """The new siblings of a removed name that are like it, or are called where it was."""
    others, likely = siblings(old, new, was.owner), renamed(old, new, was)
    takes = _kinds(old, was) if others.is_one_for_one else []
    callers = _calling(old, was) if others.added else set()
    return [
        ref
        for ref in map(was.owner.child, others.added)
        if ref == likely
        or (takes and takes == _kinds(new, ref))
        or (callers and not callers.isdisjoint(_calling(new, ref) - _calling(old, ref)))
    ]


def overrides_successor(old: World, new: World, host: Ref, was: Ref) -> bool:
    """Whether downstream's class `host` also overrides what took the place of `was`."""
    earlier = members.find(new, host, was.last, None, True)
    if not isinstance(earlier, members.Place):
        return False
    for name in siblings(old, new, was.owner).added:
        later = members.find(new, host, name, None, True)
        if isinstance(later, members.Place) and new.is_downstream(later.owner.module):
            is_linked = name in new.touches(earlier.symbol).loads
            is_linked |= was.last in new.touches(later.symbol).loads
            is_linked |= bool(later.value) and later.value == earlier.value
            if is_linked or was.owner.child(name) in successors(old, new, was):
                return True
    return False


def new_homes(change: Change, old: World, name: str) -> list[str]:
    """Changed modules that define the name now and did not before."""
    new = change.new.world
    return [
        module
        for module in change.changed
        if name
        and new.spells(module, name)
        and not isinstance(new.interface(module).names.get(name, Import("")), Import)
        and isinstance(old.interface(module).names.get(name, Import("")), Import)
    ]


def moved_module(change: Change, old: World, module: str) -> str | None:
    """The one new module or package that has what `module` had."""
    new = change.new.world
    before, after = old.roots.modules("upstream"), new.roots.modules("upstream")
    added = [name for name in change.changed if name not in before]
    inside = sorted(name for name in before if name.startswith(f"{module}."))
    if inside:  # a package is where most of its modules are
        tails = [name.removeprefix(module) for name in inside]
        votes = [name.removesuffix(tail) for name in added for tail in tails if name.endswith(tail)]
        best = max(sorted(set(votes)), key=votes.count, default=None)
        return best if best and 2 * votes.count(best) > len(tails) else None
    own = _defined(old.interface(module))
    same = [name for name in added if own and after[name].blob == before[module].blob]
    if own and not same:
        # A module with four fifths of the names lacks at most a fifth, so it spells one of these.
        words = sorted(own, reverse=True)[: len(own) // 5 + 1]
        likely = [name for name in added if any(new.spells(name, word) for word in words)]
        same = [n for n in likely if 5 * len(own & _defined(new.interface(n))) >= 4 * len(own)]
    if len(same) > 1:
        same = [n for n in same if n.rpartition(".")[2] == module.rpartition(".")[2]]
    return same[0] if len(same) == 1 else None


def is_alike(old: World, was: Ref, new: World, now: Ref) -> bool:
    """Whether two functions start with the same parameters, or two classes share most members."""
    before, after = old.interface(was.module), new.interface(now.module)
    if was.name in before.functions:
        ours, theirs = (
            [p.name for p in f.parameters] for f in (old.function(was), new.function(now))
        )
        return now.name in after.functions and ours == theirs[: len(ours)]
    if was.name in before.classes:
        own, other = set(before.members[was.name]), set(after.members.get(now.name, ()))
        return now.name in after.classes and 2 * len(own & other) >= len(own)
    return before.names.get(was.name) == after.names.get(now.name)


def is_same_definition(old: World, was: Ref, new: World, now: Ref) -> bool:
    """`is_alike`, and for a function, half of its lines too: a namesake may be another function."""
    before, after = set(old.outline(was).lines), set(new.outline(now).lines)
    return is_alike(old, was, new, now) and 2 * len(before & after) >= len(before)


def is_side_copy(old: World, was: Ref, new: World, now: Ref) -> bool:
    """Whether `now` stands on copies of classes that are still where `was` had them.

    So does a major version that is kept inside the next one. Its names look the same as the old
    ones, but do not work with those that downstream still takes from their old places.
    """
    if old.is_class(was) and new.is_class(now):
        theirs = classes.lineage(new, now).refs[1:]
        for base in classes.lineage(old, was).refs[1:]:
            has_twin = any(each.name == base.name for each in theirs)
            if has_twin and base not in theirs and _is_still_defined(new, base):
                return True
    members_of = old.interface(was.module).members.get(was.name, ())
    parts = (part for part in (was, *map(was.child, members_of)) if old.is_function(part))
    words = {word for part in parts for word in old.outline(part).names}
    for word in sorted(words.intersection(old.interface(was.module).names) - {was.name}):
        before, after = (
            getattr(names.attribute(world, ref.module, word, False), "value", None)
            for world, ref in ((old, was), (new, now))
        )
        is_other = isinstance(before, Class) and isinstance(after, Class) and before != after
        if is_other and isinstance(before, Class) and _is_still_defined(new, before.ref):
            return True
    return False


def _is_still_defined(new: World, ref: Ref) -> bool:
    return new.is_upstream(ref.module) and bool(new.module(ref.module)) and new.is_class(ref)


def definitions(world: World, module: str) -> list[Ref]:
    """The classes and functions at the top of a module."""
    facts = world.interface(module)
    return [Ref(module, name) for name, value in facts.names.items() if isinstance(value, Def)]


def is_same_but_for_name(old: World, new: World, function: Ref, before: str, after: str) -> bool:
    """Whether a function's code is the same once one name in it is changed for another."""
    outlines = old.outline(function), new.outline(function)
    either = re.compile(rf"\b(_*)(?:{re.escape(before)}|{re.escape(after)})\b")  # or `self._name`
    was, now = (either.sub(r"\1?", "\n".join((each.header, *each.lines))) for each in outlines)
    return bool(outlines[0].header) and was == now


def _calling(world: World, ref: Ref) -> set[str]:
    """The functions of its own module that call something by its name."""
    if not world.spells(ref.module, ref.last):
        return set()
    uses = world.uses(ref.module, ref.last)
    callees = ((site.scope, getattr(uses.nodes[site.node], "func", None)) for site in uses.sites)
    return {
        scope
        for scope, row in callees
        if isinstance(row, int) and getattr(uses.nodes[row], "name", "") == ref.last
    }


def _kinds(world: World, function: Ref) -> list[str]:
    facts = world.function(function)
    return [each.kind for each in facts.parameters[bool(facts.owner) :]]


def _defined(facts: Interface) -> set[str]:
    return {
        name
        for name, value in facts.names.items()
        if isinstance(value, Def) or not isinstance(value, Import | Attr)
    }
