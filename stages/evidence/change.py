"""Two worlds, and which of upstream's modules and calls differ between them."""

from collections.abc import Callable, Set
from functools import cached_property
from typing import Any, TypeVar

from stages.index import diffs, tokens
from stages.model.verdict import Ref
from stages.semantics.infer import members
from stages.semantics.values import UNTYPED, Instance, sole
from stages.world import Joined

T = TypeVar("T")


class Change:
    """An audit has no old world. A history knows the `changed` modules already."""

    def __init__(self, old: Joined | None, new: Joined, changed: list[str] | None = None) -> None:
        self.old = old
        self.new = new
        self._redefined: dict[str, bool] = {}
        self._searched: dict[object, Any] = {}
        if changed is not None:
            self.changed = changed

    @cached_property
    def changed(self) -> list[str]:
        """Upstream modules that were added, removed or edited.

        A package that is gone altogether is left out: its imports say all that there is to say.
        """
        if self.old is None:
            return []
        before, after = (side.world.roots.modules("upstream") for side in (self.old, self.new))
        names = {name for name, _ in before.items() ^ after.items()}
        sides = (side.world.roots.snapshots("upstream") for side in (self.old, self.new))
        gone = (old for old, new in zip(*sides, strict=True) if not new.manifest.modules)
        return sorted(names.difference(*(each.manifest.modules for each in gone)))

    @cached_property
    def changed_set(self) -> frozenset[str]:
        return frozenset(self.changed)

    @cached_property
    def statements(self) -> dict[str, tuple[bytes, bytes]]:
        """For each changed module, the statements that only old has, and only new has."""
        return {each: self.of_edit(diffs.edited, each) for each in self.changed}

    def of_edit(self, function: Callable[[bytes, bytes], T], module: str) -> T:
        """A function of a module's code at old and at new. Other checks of that edit share it."""
        assert self.old
        old, new = self.old.world, self.new.world
        key = function, old.blob(module), new.blob(module)
        return new.roots.downstream.kept(key, lambda: function(old.code(module), new.code(module)))

    @cached_property
    def gained_texts(self) -> set[str]:
        """The strings in the statements that only new has."""
        return tokens.texts(b"\n".join(gained for _, gained in self.statements.values()))

    @cached_property
    def redefined(self) -> dict[str, list[str]]:
        """Names that may be members which went, or have another header or type."""

        def names(module: str) -> set[str]:
            (declared, assigned), (_, assigned_now) = self._defined[module]
            stored = tokens.stored(self.statements[module][0])
            return {n for n in declared | stored | (assigned - assigned_now) if n[-2:] != "__"}

        return self._by_name(names)

    def is_redefined(self, name: str) -> bool:
        """Whether that is so. Unlike `redefined`, this parses the modules."""
        if name not in self._redefined and name in self.redefined:
            self._redefined[name] = any(self._differs(m, name) for m in self.redefined[name])
        return self._redefined.get(name, False)

    def _differs(self, module: str, name: str) -> bool:
        assert self.old
        if self._was_local(module, name):
            return False
        old, new = (side.world.interface(module) for side in (self.old, self.new))
        for owner in ("", *old.members):
            key = f"{owner}.{name}" if owner else name
            was, now = (facts.members.get(owner, {}).get(name) for facts in (old, new))
            if key in old.functions:
                if old.functions[key] != new.functions.get(key):
                    return True
            elif (was and (now is None or was.annotation != now.annotation)) or (
                was and now and was.stores != now.stores and self._is_retyped(Ref(module, key))
            ):
                return True
        return False

    def _was_local(self, module: str, name: str) -> bool:
        """Whether the edit took it only from a function's variables, which saves two parses."""
        assert self.old
        lost = self.statements[module][0]
        if tokens.spells(lost, name, "attribute") or tokens.spells(lost, name, "definition"):
            return False
        return name not in self.old.world.of_code(tokens.outer_words, module)

    def _is_retyped(self, attribute: Ref) -> bool:
        assert self.old
        owner, worlds = Instance(attribute.owner), (self.old.world, self.new.world)
        was, now = (sole(members.value_of(each, owner, attribute.last, False)) for each in worlds)
        return was != now and all(each and each is not UNTYPED for each in (was, now))

    @cached_property
    def undefined(self) -> dict[str, list[str]]:
        """For each such name, the modules that spell it at old and not at new."""

        def names(module: str) -> set[str]:
            lost, gained = self._defined[module]
            gone = {name for name in set().union(*lost).difference(*gained) if name[-2:] != "__"}
            return gone and gone - tokens.words(self.new.world.code(module))

        return self._by_name(names)

    @cached_property
    def edited_functions(self) -> dict[str, list[str]]:
        """For each name, the modules in which a function by that name has another header."""
        return self._by_name(
            lambda module: self._defined[module][0][0] & self._defined[module][1][0]
        )

    @cached_property
    def new_reads(self) -> dict[str, list[str]]:
        """For each attribute, the modules whose edits add a read of it, other than on `self`."""

        def names(module: str) -> set[str]:
            lost, gained = map(tokens.held_attributes, self.statements[module])
            return gained - lost

        return self._by_name(names)

    def _by_name(self, names: Callable[[str], set[str]]) -> dict[str, list[str]]:
        """For each name, the changed modules for which `names` gives it."""
        found: dict[str, list[str]] = {}
        for module in self.statements:
            for name in sorted(names(module)):
                found.setdefault(name, []).append(module)
        return found

    def all_if(self, condition: bool) -> Set[str]:
        """Every module of downstream, or none."""
        return self.new.world.roots.modules("downstream").keys() if condition else frozenset()

    def once(self, search: Callable[["Change"], T]) -> T:
        """The result of a search that all modules share."""
        if search not in self._searched:
            self._searched[search] = search(self)
        return self._searched[search]  # type: ignore[no-any-return]

    @cached_property
    def _defined(self) -> dict[str, list[tuple[set[str], set[str]]]]:
        return {each: list(map(tokens.defined, both)) for each, both in self.statements.items()}

    @property
    def edited_calls(self) -> dict[str, list[str]]:
        """For each name, the modules in which an edited statement calls it."""
        return self._calls[0]

    @property
    def toggled_calls(self) -> set[str]:
        """The names that some module's edited statements call in only one of the worlds."""
        return self._calls[1]

    @cached_property
    def _calls(self) -> tuple[dict[str, list[str]], set[str]]:
        edited: dict[str, list[str]] = {}
        toggled: set[str] = set()
        for module, statements in self.statements.items():
            lost, gained = map(tokens.callees, statements)
            names = lost | gained
            if any(map(is_class_variable, names)):
                names.add(CLASS_VARIABLE)
            for name in names:
                edited.setdefault(name, []).append(module)
            toggled |= lost ^ gained
        return edited, toggled


CLASS_VARIABLE = "cls"  # in `edited_calls` it stands for all of them


def is_class_variable(name: str) -> bool:
    """Whether a callee such as `worker_cls` may be a class that is chosen at run time."""
    return name.lower().endswith(("cls", "class"))
