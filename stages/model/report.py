"""The report. These records are public: they are the JSON output, field for field."""

from typing import Literal

from msgspec import Struct

from stages.model.repairs import Repair, UnsafeRepair

Severity = Literal["break", "review", "note"]
Status = Literal["introduced", "preexisting", "fixed"]
Result = Literal["breaks", "review", "pass"]
Consequence = Literal["import", "reached", "silent"]
SiteKind = Literal["import", "call", "attribute", "result", "override", "class", "patch"]


class Definition(Struct, frozen=True):
    """Where upstream defines a symbol in one world."""

    file: str
    line: int
    signature: str = ""


class Evidence(Struct, frozen=True):
    """A line that backs a finding, such as the upstream call that an override rejects."""

    side: Literal["old", "new", "downstream"]
    file: str
    line: int
    source: str
    label: str


class Commit(Struct, frozen=True):
    sha: str
    subject: str
    date: str  # the committer's, in ISO 8601
    pull_request: int | None = None


class Link(Struct, frozen=True):
    """One line on the way from a project to a module of one of its dependencies."""

    downstream: str  # the project, or the package that has the line
    file: str
    line: int  # 0 for an entry point, which has none
    source: str
    leads_to: str  # a module


class Finding(Struct, frozen=True, kw_only=True):
    """One downstream line and what the upstream change does to it."""

    rule: str
    severity: Severity
    status: Status
    file: str
    line: int
    column: int  # columns count characters from 1; the end is exclusive
    end_line: int
    end_column: int
    symbol: str
    message: str  # what changed
    cause: str  # shared by findings with one root cause
    fingerprint: str
    downstream: str  # the name of its section
    site: SiteKind
    consequence: Consequence  # fails on import, fails when reached, or is silently wrong
    effect: str  # what happens at this line: "raises AttributeError"
    source: str  # the text of the line
    help: str = ""  # what to do
    reason: str = ""  # why it is only a review
    reason_code: str = ""  # a tag for that reason, such as `undecided-guard`
    old: Definition | None = None
    new: Definition | None = None
    path: tuple[str, ...] = ()  # the classes from the downstream one to the overridden one
    evidence: tuple[Evidence, ...] = ()
    repair: Repair | None = None  # set only where the repair is certain
    commit: Commit | None = None  # set by `blame`
    unsafe_repair: UnsafeRepair | None = None  # one that rests on a guess, or may change behaviour
    shipped: bool = True  # else its file is outside downstream's packages, as a test is
    change: tuple[str, ...] = ()  # of a note on a copy: upstream's edit, as a unified diff's lines
    priority: int = 0  # of such a note: the higher, the more likely it is to matter
    upstream: str = ""  # the name of the one that caused it
    chain: tuple[Link, ...] = ()  # of `deps`: how the project reaches a dependency's module


class Revision(Struct, frozen=True):
    name: str
    label: str
    commit: str | None = None
    version: str | None = None


class Upstream(Struct, frozen=True):
    """An upstream, with its version or else its label on each side that has it."""

    name: str
    old: str | None
    new: str | None


class Advice(Struct, frozen=True):
    """What to do about one package's update, which breaks one downstream."""

    upstream: str
    downstream: str
    text: str
    newest_safe: str | None = None  # a release of upstream
    first_mended: str | None = None  # a release of downstream


class Unreadable(Struct, frozen=True, order=True):
    """A needed file that could not be parsed. It makes the result at least `review`."""

    side: Literal["old", "new", "downstream"]
    file: str
    reason: str


class Section(Struct, frozen=True, kw_only=True):
    """One downstream's share of a report."""

    downstream: Revision
    result: Result
    sites: int = 0  # those that depend on upstream; 0 when no upstream Python changed
    unknown: dict[str, int] = {}  # how many of them could not be decided, by reason
    unreadable: tuple[Unreadable, ...] = ()
    is_partial: bool = False  # `sites` counts only the modules that the change may concern


class Report(Struct, frozen=True, kw_only=True):
    """The answer of `check`, or of `audit`, which has no `old`."""

    schema: int = 1
    result: Result
    old: Revision | None
    new: Revision
    sections: tuple[Section, ...]
    findings: tuple[Finding, ...]  # by section, then worst first, a cause's findings together
    suppressed: int = 0
    unused_suppressions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # why the result may say less than it seems to
    stale: tuple[Finding, ...] = ()  # the notes of the highest priority, whatever is shown
    upstreams: tuple[Upstream, ...] = ()  # of `deps`: each package that moved, by name
    is_of_locks: bool = False  # it is the answer of `deps`, and `old` and `new` are the locks
    unchecked: tuple[str, ...] = ()  # the upstreams that could not be had; `warnings` says why
    passed: tuple[str, ...] = ()  # the dependencies that were checked, and have no section
    advice: tuple[Advice, ...] = ()


class CommitReport(Struct, frozen=True, kw_only=True):
    """What one commit introduced and fixed."""

    sha: str
    subject: str
    date: str
    pull_request: int | None
    result: Result
    open_breaks: int  # introduced in the range and not yet fixed after this commit
    findings: tuple[Finding, ...]  # those of `check` from its parent
    since_old: tuple[Finding, ...] = ()  # what `check` from old opens or closes besides
    unreadable: tuple[Unreadable, ...] = ()
    replaced: tuple[Finding, ...] = ()  # they ended only as the line now fails in another way


class History(Struct, frozen=True, kw_only=True):
    """The answer of `history`. Its result is that of what is still open at the end."""

    schema: int = 1
    result: Result
    old: Revision
    new: Revision
    sections: tuple[Section, ...]
    commits: tuple[CommitReport, ...]  # oldest first
    open: tuple[Finding, ...]  # still broken at `new`, each with its `commit`
    last_safe: str | None  # the newest commit with no open break; None if only `old` is safe
    suppressed: int = 0
    unused_suppressions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    step: Literal["commit", "release"] = "commit"  # a release's `sha` is its version


def result_of(findings: tuple[Finding, ...], *, unreadable: bool, audit: bool = False) -> Result:
    """An audit answers for all that is broken; a check only for what the range introduced."""
    counted = {f.severity for f in findings if audit or f.status == "introduced"}
    if "break" in counted:
        return "breaks"
    return "review" if unreadable or "review" in counted else "pass"
