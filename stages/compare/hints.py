"""Where a missing name went, and which repairs are certain."""

import re
from difflib import SequenceMatcher

from msgspec.structs import replace

from stages.compare.delta import Change, source
from stages.model.difference import Difference
from stages.model.expr import Attr, Call, Def, Import
from stages.model.facts import Interface
from stages.model.report import Move, NameArguments, RenameKeyword, Repair
from stages.model.verdict import Ref
from stages.semantics.binding import Arguments, Signature, mismatches
from stages.semantics.infer import names, signatures
from stages.semantics.unit import Unit
from stages.semantics.values import Found, sole
from stages.world import OverBudget, World

MAX_SIBLINGS = 60  # among more new names than this, a likeness is mere chance
_HEADER = re.compile(rb"(?s).*?\)\s*(?:->[^:]*)?:")
_MISSING = (
    "module-removed",
    "name-removed",
    "member-removed",
    "patch-target-removed",
    "override-target-removed",
)


def with_hints(delta: Change, before: Unit, after: Unit, found: Difference) -> Difference:
    failure = found.failure
    if failure.rule == "call-unexpected-keyword":
        return _renamed_keyword(before, after, found)
    if failure.rule not in _MISSING or found.was is None or found.kind == "result":
        return found
    sought, was = failure.symbol, found.was
    if failure.rule == "member-removed" and failure.detail != sought.last:
        return found  # the symbol is what gives a builtin value, and that lacks the member
    if sought.name and "." not in sought.name:
        # A call or a patch had a member as its symbol, but what is gone is a name on the way to it.
        earlier = names.attribute(before.world, sought.module, sought.name, False)
        if isinstance(earlier, Found):
            was = earlier.symbol
        elif was.name == sought.name:  # of several star imports, another one had it
            sought = was
        found = replace(found, was=was)
    if (
        failure.rule == "name-removed"
        and sought.name
        and was == Ref(f"{sought.module}.{sought.name}")
    ):
        sought, failure = was, replace(failure, rule="module-removed")
    if failure.rule == "module-removed":
        message, remedy, now, repair = _of_module(delta, before, found, sought.module)
    elif "." in sought.name:
        if failure.rule == "member-removed" and was.last != failure.detail:
            return found
        message, now, repair = (
            f"`{was.plain}` was removed",
            renamed(delta, before.world, was),
            None,
        )
        if was.owner != sought.owner and exists(delta.new, was):
            message, now = f"`{sought.owner.plain}` does not have `{was.plain}`", None
        remedy = f"It was likely renamed to `{now.last}`." if now else ""
    else:
        message, remedy, now, repair = _of_name(delta, before.world, sought, was)
        if found.kind == "patch" and was.module != sought.module:
            repair = None  # the patch was aimed at this module's use of the name
    failure = replace(
        failure,
        message=message,
        help=remedy or _REMEDIES.get(failure.rule, "Stop using it, or guard this use."),
    )
    return replace(found, failure=failure, now=now, repair=repair)


_REMEDIES = {
    "patch-target-removed": "Patch what upstream uses now, or delete the patch.",
    "override-target-removed": "Override what upstream uses now, or delete the override.",
}


def named_arguments(after: Unit, call: Call, first: int, landed: tuple[str, ...]) -> Repair | None:
    """Keywords that send drifting arguments to the parameters that they used to fill."""
    found, given = signature_of(after, call), signatures.arguments_of(after.scope, call)
    keywords = landed[first:]
    if (
        found is None
        or len(call.args) != given.count
        or given.more_positional
        or not all(map(found.named, keywords))
    ):
        return None
    repaired = Arguments(first, (*given.keywords, *keywords), more_keywords=given.more_keywords)
    return None if mismatches(found, repaired) else NameArguments(first, keywords)


def _of_module(
    delta: Change, before: Unit, found: Difference, module: str
) -> tuple[str, str, Ref | None, Repair | None]:
    old, was = before.world, found.was
    assert was
    node = before.uses.nodes[before.uses.sites[found.site].node]
    name = (
        node.name
        if isinstance(node, Import) and names.absolute(old, before.module, node) == module
        else None
    )
    name = name or (was.name if found.kind == "call" and "." not in was.name else None)
    target = _moved_module(delta, old, module)
    if target:
        there = names.attribute(delta.new, target, name, False) if name and name != "*" else None
        if there is None or isinstance(there, Found):
            now: Ref | None = there.symbol if there else Ref(target)
            return (
                f"module `{module}` moved to `{target}`",
                f"Use `{target}`.",
                now,
                Move(module, target),
            )
    if name and name != "*":
        _, remedy, now, repair = _of_name(delta, old, Ref(module, name), was)
        return f"module `{module}` was removed", remedy, now, repair
    return f"module `{module}` was removed", "", None, None


def _of_name(
    delta: Change, old: World, sought: Ref, was: Ref
) -> tuple[str, str, Ref | None, Repair | None]:
    new, name = delta.new, sought.name
    if exists(new, sought):
        message = f"`{name}` no longer comes with `from {sought.module} import *`"
        return message, "Import it by name.", sought, None
    homes = (
        [was.module]
        if was != sought and was.name == name and exists(new, was)
        else _new_homes(delta, old, was)
    )
    if homes and was.name == name:
        now = Ref(homes[0], name)
        certain = len(homes) == 1 and (
            now == was or (_alike(old, was, new, now) and _has_like_body(old, was, new, now))
        )
        message = f"`{name}` is no longer in `{sought.module}`"
        remedy = f"It is in `{'` or `'.join(homes[:3])}`."
        return message, remedy, now, Move(sought.module, homes[0], name) if certain else None
    heir = renamed(delta, old, was) if was.name else None
    remedy = f"It was likely renamed to `{heir.last}`." if heir else ""
    return f"`{name}` was removed from `{sought.module}`", remedy, heir, None


def _new_homes(delta: Change, old: World, was: Ref) -> list[str]:
    """Changed modules that define the name now and did not before."""
    name = re.escape(was.name.encode())
    defines = re.compile(
        rb"^[ \t]*(?:(?:async )?def |class )%b\b|^%b\s*[:=]" % (name, name), re.MULTILINE
    )
    needle, homes = was.name.encode(), []
    for module in delta.changed if was.name else ():
        text = source(delta.new, module)
        if needle in text and defines.search(text):
            own = delta.new.interface(module).names.get(was.name, Import(""))
            earlier = _interface(old, module).names.get(was.name, Import(""))
            if not isinstance(own, Import) and isinstance(earlier, Import):
                homes.append(module)
    return homes


def _moved_module(delta: Change, old: World, module: str) -> str | None:
    before, after = old.roots.modules("upstream"), delta.new.roots.modules("upstream")
    added = [name for name in delta.changed if name not in before]
    inside = sorted(name for name in before if name.startswith(f"{module}."))
    if inside:  # a package is where most of its modules are
        tails = [name.removeprefix(module) for name in inside]
        votes = [name.removesuffix(tail) for name in added for tail in tails if name.endswith(tail)]
        best = max(sorted(set(votes)), key=votes.count, default=None)
        return best if best and 2 * votes.count(best) > len(tails) else None
    if module not in before:
        return None
    own = _defined(_interface(old, module))
    same = [name for name in added if own and after[name].blob == before[module].blob]
    if not same and own:
        word = max(sorted(own), key=len).encode()
        likely = [name for name in added if word in source(delta.new, name)]
        same = [
            n for n in likely if len(own & _defined(_interface(delta.new, n))) >= 0.8 * len(own)
        ]
        same = [n for n in same if n.rpartition(".")[2] == module.rpartition(".")[2]] or same
    return same[0] if len(same) == 1 else None


def renamed(delta: Change, old: World, was: Ref) -> Ref | None:
    """A sibling that is new, and is like it by name or by signature."""
    owner, new = was.owner, delta.new
    before, after = _interface(old, was.module), _interface(new, was.module)
    if owner not in delta.siblings:
        earlier, later = (
            set(facts.members.get(owner.name, ())) if owner.name else _defined(facts)
            for facts in (before, after)
        )
        delta.siblings[owner] = later - earlier, len(earlier - later)
    (added, removed), function = delta.siblings[owner], before.functions.get(was.name)
    is_only_change = len(added) == removed == 1
    scored = []
    for name in sorted(added) if len(added) <= MAX_SIBLINGS else ():
        if bool(function) != (owner.child(name).name in after.functions):
            continue
        score = SequenceMatcher(None, was.last, name).ratio()
        if function and len(function.parameters) > 1 and _alike(old, was, new, owner.child(name)):
            score += 0.4
        scored.append((score + 0.3 * is_only_change, name))
    score, name = max(scored, default=(0, ""))
    return owner.child(name) if score >= 0.65 else None


def _renamed_keyword(before: Unit, after: Unit, found: Difference) -> Difference:
    call = after.uses.nodes[after.uses.sites[found.site].node]
    assert isinstance(call, Call)
    old, new, name = signature_of(before, call), signature_of(after, call), found.failure.detail
    if not old or not new or len(old.slots) != len(new.slots):
        return found
    changed = [(a, b) for a, b in zip(old.slots, new.slots, strict=True) if a.name != b.name]
    if len(changed) != 1 or changed[0][0].name != name:
        return found
    was, now = changed[0]
    found = replace(
        found, failure=replace(found.failure, help=f"It was likely renamed to `{now.name}`.")
    )
    same = (was.kind, was.required) == (now.kind, now.required) and _same_but_for_name(
        before.world, after.world, was.symbol, name, now.name
    )
    written = name in dict(call.keywords) and now.name not in dict(call.keywords)
    return replace(found, repair=RenameKeyword(name, now.name)) if same and written else found


def _same_but_for_name(old: World, new: World, function: Ref, before: str, after: str) -> bool:
    """The proof of a rename: the function's text is the same once the name is changed."""
    texts = []
    for world in (old, new):
        first, last = _interface(world, function.module).places.get(function.name, (1, 0))
        texts.append(
            b"".join(
                b"".join(source(world, function.module).splitlines()[first - 1 : last]).split()
            )
        )
    renamed = [
        text.replace(after.encode(), b"\0").replace(before.encode(), b"\0")
        if len(after) > len(before)
        else text.replace(before.encode(), b"\0").replace(after.encode(), b"\0")
        for text in texts
    ]
    return bool(texts[0]) and renamed[0] == renamed[1]


def signature_of(unit: Unit, call: Call) -> Signature | None:
    return signatures.signature(unit.world, sole(unit.scope.value(call.func)))


def _alike(old: World, was: Ref, new: World, now: Ref) -> bool:
    before, after = _interface(old, was.module), _interface(new, now.module)
    if was.name in before.functions:
        shapes = [
            [p.name for p in f.parameters] if f else None
            for f in (before.functions[was.name], after.functions.get(now.name))
        ]
        return shapes[1] is not None and shapes[0] == shapes[1][: len(shapes[0] or ())]
    if was.name in before.classes:
        own, other = set(before.members[was.name]), set(after.members.get(now.name, ()))
        return now.name in after.classes and 2 * len(own & other) >= len(own)
    return before.names.get(was.name) == after.names.get(now.name)


def _has_like_body(old: World, was: Ref, new: World, now: Ref) -> bool:
    """A namesake with the same parameters may be another function."""
    if was.name not in _interface(old, was.module).functions:
        return True
    bodies = []
    for world, ref in (old, was), (new, now):
        first, last = _interface(world, ref.module).places[ref.name]
        text = b"\n".join(source(world, ref.module).splitlines()[first - 1 : last])
        bodies.append(set(map(bytes.strip, _HEADER.sub(b"", text, 1).splitlines())) - {b""})
    return 2 * len(bodies[0] & bodies[1]) >= len(bodies[0])


def exists(world: World, ref: Ref) -> bool:
    owner = ref.owner
    if owner.name:
        return world.member(owner, ref.last) is not None
    try:
        found = world.module(ref.module) and names.attribute(world, ref.module, ref.name, False)
    except OverBudget:
        return False
    return isinstance(found, Found)


def _interface(world: World, module: str) -> Interface:
    return world.interface(module) if source(world, module) else Interface()


def _defined(facts: Interface) -> set[str]:
    return {
        name
        for name, value in facts.names.items()
        if isinstance(value, Def) or not isinstance(value, Import | Attr)
    }
