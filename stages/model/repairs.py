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


class Rename(Struct, frozen=True, tag="rename", tag_field="kind"):
    """`old` is likely called `new` now. `module` is where to import it from; a member has none."""

    old: str
    new: str
    module: str = ""


class EditArguments(Struct, frozen=True, tag="edit-arguments", tag_field="kind"):
    """Arguments that leave a call, and variables that join it under their own names.

    An index is that of a positional argument as the call is written now.
    """

    drop_positions: tuple[int, ...] = ()
    drop_keywords: tuple[str, ...] = ()
    insert: tuple[tuple[int, str], ...] = ()  # each goes before the argument at its index
    add_keywords: tuple[str, ...] = ()


class NewParameter(Struct, frozen=True):
    name: str
    before: str = ""  # the parameter that it goes before; without one, it is the last of its kind
    is_keyword_only: bool = False
    annotation: str = ""
    default: str = ""


class Delegation(Struct, frozen=True):
    """A call of the original. The place is where it ends, and the column counts bytes from 0."""

    end_line: int
    end_column: int
    edit: EditArguments


class FitSignature(Struct, frozen=True, tag="fit-signature", tag_field="kind"):
    """Give the function at `file` and `line` the parameters that its original has now."""

    file: str
    line: int
    function: str
    add: tuple[NewParameter, ...] = ()
    drop: tuple[str, ...] = ()
    delegations: tuple[Delegation, ...] = ()


Repair = Move | RenameKeyword | NameArguments
UnsafeRepair = Repair | Rename | EditArguments | FitSignature
