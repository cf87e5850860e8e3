"""Why two verdicts do or do not make a finding: the rows of `stages.compare.table`, in words."""

from stages.compare import Change, evidence, survival, table
from stages.model.difference import Difference
from stages.model.verdict import Absent, Dead, Fails, Ok, Outcome, Unknown, Verdict

_ARGUMENT_RULES = (
    "override-missing-parameter",
    "override-extra-parameter",
    "override-parameter-order",
    "patch-signature-mismatch",
)
_PASSED_ON = "upstream's version called `super()`, so a base that cannot be seen has it too"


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


def for_none(delta: Change, was: Outcome | None, now: Outcome | None) -> str:
    old, new = was.verdict if was else None, now.verdict if now else None
    audit = delta.old is None
    rows = [*table.audit_rows(new)] if audit and new else [] if audit else [*table.rows(old, new)]
    if rows and now:
        return "; ".join(dict.fromkeys(_dropped(delta, was, now, row) for row in rows))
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
    return "it was so at old too, and fails only if upstream uses it in a way that was not found"


def _dropped(delta: Change, was: Outcome | None, now: Outcome, row: table.Row) -> str:
    """Why `confirm`, `survival` or `questions` drops a row, tried in their order."""
    failure, is_new = row.failure, row.status == "introduced"
    rule, name = failure.rule, f"`{failure.detail}`"
    if rule in _ARGUMENT_RULES and failure.latent:
        if now.contract and now.contract.name == "__init__":
            return "upstream was not found to construct it in a way that worked and now fails"
        return "no upstream call that can reach it was found to fail on it"
    if rule == "member-removed" and not (is_new and was and isinstance(was.verdict, Ok | Unknown)):
        return f"the class is not seen to have had {name}, and a subclass or an assignment gives it"
    if rule in ("abstract-method-added", "base-init-skipped") and failure.latent and not is_new:
        return "it fails only if upstream uses it, which is reported only when a range brings it"
    if rule == "abstract-method-added":
        if failure.latent:
            return f"the class has subclasses, or upstream was not found to call {name} on it"
        return "the class is only subclassed, so it may stay abstract"
    if rule == "base-init-skipped":
        if failure.latent:
            return f"nothing was found to read {name}"
        return "the class is only subclassed, by classes with constructors of their own"
    if rule == "override-target-removed" and was:
        return _override_survives(delta, was)
    if rule == "patch-target-removed":
        return "downstream patches the name that took its place as well"
    if rule == "call-not-callable":
        return "it runs under a test of what kind of thing it calls"
    if (
        rule.endswith("-removed")
        and not failure.partial
        and not _is_passed_on(delta, was, failure.detail)
    ):
        return "it is a fall-back that new does not reach, or downstream fills the name in"
    if failure.partial:
        return "the value is a result that gained a possible type, and only that type fails"
    return _PASSED_ON if rule == "member-removed" else "a closer look at upstream ruled it out"


def _is_passed_on(delta: Change, was: Outcome | None, name: str) -> bool:
    return bool(was and delta.old and name in delta.old.touches(was.symbol).supers)


def _override_survives(delta: Change, was: Outcome) -> str:
    if was.contract is None or delta.old is None:
        return _PASSED_ON
    host, name = was.contract.host, was.contract.name
    if reader := next(evidence.readers(delta, delta.new, host, name), None):
        return f"upstream still asks for `{name}` in {reader[0]}, so the override keeps its effect"
    was_read = next(evidence.readers(delta, delta.old, host, name), None)
    if was_read or evidence.quoting(delta, delta.old, name):
        if survival.has_successor(delta, delta.old, host, was.symbol):
            return f"the class also overrides what took the place of `{name}`"
    elif getattr(was.verdict, "traits", ()) == ("data",):
        return f"upstream was not found to read `{name}` at old either"
    return _PASSED_ON
