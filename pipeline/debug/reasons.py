"""Why two verdicts do or do not make a finding: the rows of `stages.compare.table`, in words."""

from stages.compare import table
from stages.model.difference import Difference
from stages.model.verdict import Absent, Dead, Fails, Ok, Outcome, Unknown, Verdict

_NO_CALLER = "no upstream call that can reach it was found to fail on it"
# Why `stages.compare.confirm` drops a failure of each rule.
_DROPPED = {
    "override-missing-parameter": _NO_CALLER,
    "override-extra-parameter": _NO_CALLER,
    "override-parameter-order": _NO_CALLER,
    "patch-signature-mismatch": _NO_CALLER,
    "override-target-removed": "upstream still asks for the name, or never read it",
    "member-removed": "a subclass has it, or other code assigns it",
    "abstract-method-added": "the class is only subclassed, so it may stay abstract",
    "base-init-skipped": "nothing was found to read the attribute",
}


def for_finding(old: Verdict | None, new: Verdict | None, found: Difference, audit: bool) -> str:
    if audit:
        return "an audit reports all that fails"
    if found.status == "fixed":
        return "it failed at old, and does not fail in that way at new"
    if found.status == "preexisting":
        return "it failed in the same way at old, so the range is not to blame"
    match old, new:
        case Ok(), Dead():
            return "it worked at old, and at new a handler hides its failure"
        case Ok(), Unknown():
            return "it worked at old, and something that it resolves through has changed"
        case _ if found.severity == "note" and not isinstance(new, Fails | Absent):
            return "it does not fail, but the change bears on it"
        case _, Ok() if found.proofs and found.kind in ("override", "patch"):
            return "the definitions still fit each other, but upstream now calls it in another way"
        case Ok(), Ok():
            return "it runs in both worlds, but means something else at new"
        case Ok(), Absent() if found.severity == "break":
            return "upstream had it at old and not at new, and what cannot be seen is the same"
        case Ok(), _:
            return "it worked at old and fails at new"
        case Dead(), _:
            return "a guard covered it at old, and does not at new"
        case Fails() | Absent(), _:
            return "it fails at new in a way that it did not at old"
    return "it fails at new, and could not be checked at old"


def for_none(old: Verdict | None, now: Outcome | None, audit: bool) -> str:
    new = now.verdict if now else None
    rows = [*table.audit_rows(new)] if audit and new else [] if audit else [*table.rows(old, new)]
    if rows:
        return _DROPPED.get(rows[0].failure.rule, "a closer look at upstream ruled the failure out")
    match new:
        case None if old is not None:
            return "at new it is not seen to reach upstream; the names before it are checked apart"
        case None:
            return "it is not seen to reach upstream"
        case Ok():
            return "it works in both worlds" if isinstance(old, Ok) else "it works at new"
        case Dead():
            return "its failure is handled" if new.swallowed else "a guard excludes it at new"
        case Unknown():
            return "it cannot be decided, so the report counts it as unknown"
        case Absent() if now and now.kind in ("override", "patch"):
            return "upstream is not seen to have had the name, so downstream is adding it"
        case Absent():
            return "something that cannot be seen may supply it, so the report counts it as unknown"
        case Fails() if all(failure.partial for failure in new.failures):
            return "only some of its possible values fail, and they are not seen to have worked"
    return "it would fail only if upstream made a certain call, and the range did not change that"
