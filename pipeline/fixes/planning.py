"""Which findings can be repaired, and each file's bytes once they are."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec import Struct

from pipeline.fixes.document import UNCERTAIN, CannotRepair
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


def plan(
    findings: Iterable[Finding], read: Callable[[str], bytes], *, keep_old: bool = False
) -> Plan:
    """Plan the repairs of one downstream's findings. `read` gives the bytes of `Finding.file`.

    Every finding but those of status `fixed` comes back, in its order, as repaired or as left.
    """
    wanted = [finding for finding in dict.fromkeys(findings) if finding.status != "fixed"]
    why: dict[Finding, str] = {}
    by_file: dict[str, list[Finding]] = defaultdict(list)
    with_repairs = {finding.file for finding in wanted if finding.repair}
    for finding in wanted:
        # A call with no repair of its own may be mended by that of its callee's import.
        may_follow = finding.site == "call" and finding.file in with_repairs
        if finding.repair is None and not may_follow:
            why[finding] = UNCERTAIN
        else:
            by_file[finding.file].append(finding)

    edits: list[Edit] = []
    followers: list[Finding] = []
    for file, group in sorted(by_file.items()):
        from pipeline.fixes.repair import repair_file  # loads libcst

        try:
            before = _read(read, file)
            outcome = repair_file(before, group, keep_old=keep_old)
        except CannotRepair as refusal:
            why |= dict.fromkeys(group, str(refusal))
            continue
        why |= outcome.left
        followers += outcome.followers
        if outcome.after != before:
            edits.append(Edit(file, before, outcome.after))

    # A use of a name whose import broke is mended by the import, which may be in another file.
    imports = {f for f in wanted if f.site == "import"}.difference(followers)
    mended = {f.repair for f in imports if f not in why}
    unmended = {(f.file, f.repair) for f in imports if f in why}
    for finding in followers:
        if finding.repair not in mended or (finding.file, finding.repair) in unmended:
            why[finding] = "the import that it depends on is not repaired"
    return Plan(
        tuple(edits),
        tuple(finding for finding in wanted if finding not in why),
        tuple(Left(f, why[f] if f.repair else UNCERTAIN) for f in wanted if f in why),
    )


def _read(read: Callable[[str], bytes], file: str) -> bytes:
    try:
        return read(file)
    except OSError as error:
        raise CannotRepair(f"the file cannot be read: {error.strerror or error}") from error
