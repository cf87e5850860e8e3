"""Repairing in rounds, each of which is checked in memory before it is kept.

A round plans the repairs of the findings that are open, and checks the edited files. Imports that
move to the same definition have a round to themselves, first: what shows after it was hidden by
the broken import. After any other round a new break is the fault of an edit, so the edits that may
have caused it are withdrawn and the round is planned again. A repair that overlaps another
waits for the next round.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from pipeline.fixes.document import OVERLAPS, UNCERTAIN
from pipeline.fixes.planning import Edit, Left, Plan, plan, repair_of
from stages.model.repairs import FitSignature, Move, Rename, RenameKeyword
from stages.model.report import Finding

MAX_CHECKS = 12  # past it, what is still open is left
_NEEDS_UNSAFE = "its repair needs --unsafe"
_NOT_CONFIRMED = "a check of the repaired code still finds it"
_OUT_OF_CHECKS = "its repair was not checked; run fix again"


class Downstream(NamedTuple):
    files: Collection[str]
    read: Callable[[str], bytes]  # a file as it was before any repair
    recheck: Callable[[Mapping[str, bytes]], Iterable[Finding]]  # with other bytes in some files


class Progress(Struct, frozen=True):
    """Edited files that a check has confirmed, and the findings that it gave for them."""

    open: tuple[Finding, ...]
    files: dict[str, bytes] = {}
    repaired: tuple[Finding, ...] = ()
    refused: dict[Finding, str] = {}  # open findings whose repair is not tried again, and why


def begin(findings: Iterable[Finding]) -> Progress:
    return Progress(tuple(each for each in dict.fromkeys(findings) if each.status != "fixed"))


def advance(start: Progress, downstream: Downstream, *, keep_old: bool, unsafe: bool) -> Progress:
    """Make every repair that a check confirms."""
    now, checks = start, 0
    while wanted := [f for f in now.open if repair_of(f, unsafe) and f not in now.refused]:
        if checks == MAX_CHECKS:
            return replace(now, refused=now.refused | dict.fromkeys(wanted, _OUT_OF_CHECKS))
        moves = [finding for finding in wanted if _only_uncovers(finding)]
        chosen = moves or wanted
        bystanders = [f for f in now.open if not repair_of(f, True)]
        made = plan(
            [*chosen, *bystanders],
            _reader(now, downstream),
            keep_old=keep_old,
            unsafe=unsafe,
            files=downstream.files,
        )
        why = {each.finding: each.why for each in made.left if each.finding in chosen}
        if not made.edits:
            why = dict.fromkeys(chosen, _NOT_CONFIRMED) | why
            now = replace(now, refused=now.refused | why)
            continue
        checks += 1
        why = {f: reason for f, reason in why.items() if reason != OVERLAPS}  # these only wait
        files = now.files | {edit.file: edit.after for edit in made.edits}
        after = begin(downstream.recheck(files)).open
        now = _judged(now, made, files, after, why, may_uncover=bool(moves))
    return now


def as_plan(done: Progress, further: Progress, downstream: Downstream, *, is_written: bool) -> Plan:
    """What is left has its line in the files on disk: the edited ones only if they are written.

    `further` is where unsafe repairs lead from `done`.
    """
    edits = tuple(Edit(f, downstream.read(f), after) for f, after in sorted(done.files.items()))
    places, left = _Places(() if is_written else edits), []
    unsafe = set(map(_story, further.repaired[len(done.repaired) :]))
    for finding in done.open:
        why = done.refused.get(finding, UNCERTAIN)
        why = _NEEDS_UNSAFE if _story(finding) in unsafe else why
        left.append(Left(replace(finding, line=places.earlier(finding)[0]), why))
    return Plan(edits, done.repaired, tuple(left))


def _reader(now: Progress, downstream: Downstream) -> Callable[[str], bytes]:
    return lambda file: now.files[file] if file in now.files else downstream.read(file)


def _only_uncovers(finding: Finding) -> bool:
    """Whether its repair leaves each name with the meaning that it had at old."""
    return isinstance(finding.repair, Move) and finding.site != "patch"


def _judged(
    now: Progress,
    made: Plan,
    files: dict[str, bytes],
    after: Sequence[Finding],
    why: dict[Finding, str],
    *,
    may_uncover: bool,
) -> Progress:
    """The progress with a round's edits or, if they do harm, without them and their causes."""
    places = _Places(made.edits)
    successor = _paired(now.open, after, places)
    earlier = {later: finding for finding, later in successor.items()}
    fresh = [f for f in after if f not in earlier and _counts(f)]
    worse = [f for f in earlier if f.severity == "break" != earlier[f].severity]
    gone = [finding for finding in now.open if finding not in successor]
    applied = [finding for finding in made.repaired if repair_of(finding, True)]

    withdrawn: dict[Finding, str] = {}
    for harm in () if may_uncover else (*fresh, *worse):
        if harm.severity == "break" and not _may_follow(harm, gone, places):
            line = places.earlier(harm)[0]
            reason = f"its repair would break {harm.file}:{line}, where {harm.message}"
            withdrawn |= dict.fromkeys(_suspects(harm, applied), reason)
    useless = dict.fromkeys((f for f in applied if f in successor), _NOT_CONFIRMED)
    if not (withdrawn or may_uncover):
        withdrawn = useless
    if withdrawn:
        return replace(now, refused=now.refused | withdrawn)

    # A silent failure is seen only by comparing a site with its old self, which an edit can spoil.
    unseen = [f for f in gone if f.consequence == "silent" and f not in made.repaired]
    unseen = [f for f in unseen if f.site == "call" and _counts(f)]
    mended = [f for f in gone if f not in unseen and not any(places.is_at(e, f) for e in fresh)]
    refused = now.refused | why | useless
    return Progress(
        (*after, *unseen),
        files,
        (*now.repaired, *filter(_counts, mended)),
        {successor[f]: reason for f, reason in refused.items() if f in successor},
    )


def _counts(finding: Finding) -> bool:
    return finding.status == "introduced" and finding.severity != "note"


def _may_follow(harm: Finding, gone: Iterable[Finding], places: "_Places") -> bool:
    """Whether a new break is the next fault of a site whose name did not resolve before."""
    unresolved = (f for f in gone if f.severity == "break" and f.cause.startswith("removed:"))
    return any(places.is_at(harm, finding) for finding in unresolved)


def _suspects(harm: Finding, applied: Sequence[Finding]) -> Sequence[Finding]:
    """The findings whose edits spell a name that a new break does; else its file's; else all."""
    words = {_last(harm.symbol), *re.findall(r"\w+", harm.source)}
    words.update(map(_last, re.findall("`([^`]+)`", harm.message)))
    named = [finding for finding in applied if not words.isdisjoint(_names(finding))]
    suspects = named or [finding for finding in applied if finding.file == harm.file] or applied
    repairs = {(finding.file, repair_of(finding, True)) for finding in suspects}
    return [finding for finding in applied if (finding.file, repair_of(finding, True)) in repairs]


def _names(finding: Finding) -> Iterable[str]:
    match repair_of(finding, True):
        case Rename(old=old, new=new) | RenameKeyword(old=old, new=new):
            return old, new
        case Move(name=str(name)):
            return (name,)
        case FitSignature(function=function) if not function.startswith("__"):
            return function, _last(finding.symbol)
    return (_last(finding.symbol),)


def _last(symbol: str) -> str:
    return symbol.removesuffix(".__init__").rpartition(".")[2]


def _paired(
    before: Sequence[Finding], after: Sequence[Finding], places: "_Places"
) -> dict[Finding, Finding]:
    """For each finding that is still there, what it is now. An edit may change its fingerprint."""
    waiting: dict[tuple[str, ...], list[Finding]] = {}
    for finding in sorted(before, key=lambda f: (f.line, f.column)):
        waiting.setdefault(_story(finding), []).append(finding)
    pairs = {}
    for later in sorted(after, key=lambda f: (f.line, f.column)):
        alike = waiting.get(_story(later), [])
        if found := next((each for each in alike if places.is_at(later, each)), None):
            alike.remove(found)
            pairs[found] = later
    return pairs


def _story(finding: Finding) -> tuple[str, ...]:
    return finding.file, finding.status, finding.rule, finding.symbol, finding.message


class _Places:
    """Where the lines of edited files were before."""

    def __init__(self, edits: Iterable[Edit]) -> None:
        self._lines: dict[str, dict[int, tuple[int, int]]] = {}
        for edit in edits:
            lines = self._lines[edit.file] = {}
            matcher = SequenceMatcher(None, edit.before.splitlines(), edit.after.splitlines())
            for _, first, last, start, end in matcher.get_opcodes():
                for step in range(end - start):
                    own, is_in_step = first + step + 1, last - first == end - start
                    lines[start + step + 1] = (own, own) if is_in_step else (first + 1, last)

    def earlier(self, finding: Finding) -> tuple[int, int]:
        """The first and last of the lines that became the finding's first."""
        first, last = self._lines.get(finding.file, {}).get(finding.line, (finding.line,) * 2)
        return (first, last) if first <= last else (max(last, 1), first)  # a line that is new

    def is_at(self, later: Finding, earlier: Finding) -> bool:
        first, last = self.earlier(later)
        return later.file == earlier.file and first <= earlier.line <= last
