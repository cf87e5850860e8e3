"""The edits that `knockon fix` can make for a finding. They are part of the JSON output."""

from msgspec import Struct


class Move(Struct, frozen=True, tag="move", tag_field="kind"):
    """`old_module.name` is now `new_module.name`. Without a name, the module itself moved."""

    old_module: str
    new_module: str
    name: str | None = None


class RenameKeyword(Struct, frozen=True, tag="rename-keyword", tag_field="kind"):
    old: str
    new: str


class NameArguments(Struct, frozen=True, tag="name-arguments", tag_field="kind"):
    """Pass the positional arguments from index `first` on as the keywords `names`."""

    first: int
    names: tuple[str, ...]


Repair = Move | RenameKeyword | NameArguments
UnsafeRepair = Repair
