"""A world with its relations: the patches and subclasses of all of downstream."""

from typing import Any

from stages.model.verdict import Patch, Reach, Ref, Relations
from stages.world.queries import Read, Reads
from stages.world.reads import World

_TABLES = ("patches", "hosts", "subclasses")


class Joined:
    """Looks things up in the relations, and records that in the world."""

    def __init__(self, world: World, relations: Relations) -> None:
        self.world = world
        self._relations = relations
        self._keys: dict[tuple[str, Ref], tuple[str, Reads]] = {}

    def patches(self, target: Ref) -> tuple[Patch, ...]:
        return self._read("patches", target) or ()

    def host(self, function: Ref) -> Ref | None:
        """What a function or class of downstream's is put in the place of."""
        return self._read("hosts", function)  # type: ignore[no-any-return]

    def subclasses(self, ref: Ref) -> tuple[Ref, ...]:
        return self._read("subclasses", ref) or ()

    def reach(self, module: str) -> Reach:
        """How guarded the least guarded import of a downstream module is."""
        self.world.sources.add(frozenset({("reach", "", module, "")}))
        return self._relations.reach.get(module, "live")

    def _read(self, table: str, ref: Ref) -> Any:
        known = self._keys.get((table, ref))
        if known is None:
            key = relation_key(ref)
            known = self._keys[table, ref] = key, frozenset({(table, "", key, "")})
        self.world.sources.add(known[1])
        return getattr(self._relations, table).get(known[0])


def relation_key(ref: Ref) -> str:
    return f"{ref.module}:{ref.name}"


def changed_relations(old: Relations, new: Relations) -> set[Read]:
    """The reads of the relations that give something else in `new`."""
    changed: set[Read] = set()
    for table in (*_TABLES, "reach"):
        before, after = getattr(old, table), getattr(new, table)
        if before != after:
            keys = before.keys() | after.keys()
            changed.update(
                (table, "", key, "") for key in keys if before.get(key) != after.get(key)
            )
    return changed
