"""Which findings can be repaired, and each file's bytes once they are."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from msgspec import Struct

from pipeline.fixes.document import UNCERTAIN, CannotRepair
from stages.model.repairs import EditArguments, FitSignature, UnsafeRepair
from stages.model.report import Finding


class Edit(Struct, frozen=True):
    file: str
    before: bytes
    after: bytes


class Left(Struct, frozen=True):
    finding: Finding
    why: str


class Plan(Struct, frozen=True):
    edits: tuple[Edit, ...]  # by file name
    repaired: tuple[Finding, ...]
    left: tuple[Left, ...]


def repair_of(finding: Finding, unsafe: bool) -> UnsafeRepair | None:
    if isinstance(finding.unsafe_repair, EditArguments) and finding.severity != "break":
        return finding.repair  # what is really called may still need the argument
    return finding.repair or (finding.unsafe_repair if unsafe else None)


def plan(
    findings: Iterable[Finding],
    read: Callable[[str], bytes],
    *,
    keep_old: bool = False,
    unsafe: bool = False,
    files: Collection[str] = (),
) -> Plan:
    """Plan the repairs of one downstream's findings. `read` gives the bytes of each of its `files`.

    Every finding but those of status `fixed` comes back, in its order, as repaired or as left.
    Nothing here checks the result: `confirming.py` does.
    """
    repairs = {f: repair_of(f, unsafe) for f in findings if f.status != "fixed"}
    why: dict[Finding, str] = {}
    by_file: dict[str, dict[Finding, UnsafeRepair | None]] = defaultdict(dict)
    for finding, repair in repairs.items():
        if repair:
            file = repair.file if isinstance(repair, FitSignature) else finding.file
            by_file[file][finding] = repair
    for finding in (each for each, repair in repairs.items() if repair is None):
        # A call with no repair of its own may be mended with its import, or with its function.
        if finding.site == "call" and finding.file in by_file:
            by_file[finding.file][finding] = None
        else:
            why[finding] = UNCERTAIN

    edits: list[Edit] = []
    followers: list[Finding] = []
    for file, group in sorted(by_file.items()):
        from pipeline.fixes.repair import repair_file  # loads libcst

        try:
            before = _read(read, file)
            outcome = repair_file(
                before, group, keep_old=keep_old, reserved=_submodules(file, files)
            )
        except CannotRepair as refusal:
            why |= dict.fromkeys(group, str(refusal))
            continue
        why |= outcome.left
        followers += outcome.followers
        if outcome.after != before:
            edits.append(Edit(file, before, outcome.after))

    # A use of a name whose import broke is mended by the import, which may be in another file.
    imports = {f for f in repairs if f.site == "import"}.difference(followers)
    mended = {repairs[f] for f in imports if f not in why}
    unmended = {(f.file, repairs[f]) for f in imports if f in why}
    for finding in followers:
        if repairs[finding] not in mended or (finding.file, repairs[finding]) in unmended:
            why[finding] = "the import that it depends on is not repaired"
    return Plan(
        tuple(edits),
        tuple(finding for finding in repairs if finding not in why),
        tuple(Left(f, why[f] if repairs[f] else UNCERTAIN) for f in repairs if f in why),
    )


def _submodules(file: str, files: Collection[str]) -> set[str]:
    """The names that a package has from the files in its folder."""
    folder, _, name = file.rpartition("/")
    inside = (each for each in files if name == "__init__.py" and each.startswith(f"{folder}/"))
    return {re.split("[./]", each[len(folder) + 1 :])[0] for each in inside}


def _read(read: Callable[[str], bytes], file: str) -> bytes:
    try:
        return read(file)
    except OSError as error:
        raise CannotRepair(f"the file cannot be read: {error.strerror or error}") from error
