"""From two verdicts on one site to what is reported. `docs/architecture.md` has it as a table."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from stages.model.report import Severity, Status
from stages.model.verdict import Absent, Dead, Fails, Failure, Ok, Unknown, Verdict

ALREADY_FAILING = "the line already failed at old, in another way"
SUPERSEDED = "the line now fails in another way"
UNKNOWN_AT_OLD = "it could not be checked at old"
_ADDITIONS = ("patch-target-removed", "override-target-removed")


class Row(NamedTuple):
    failure: Failure
    status: Status
    severity: Severity
    reason: str = ""


def rows(old: Verdict | None, new: Verdict | None) -> Iterator[Row]:
    """None is a site that does not reach upstream in that world, as far as can be seen."""
    before, after = failures_of(old), failures_of(new)
    known = {_identity(failure): failure for failure in before}
    for failure in after:
        earlier = known.get(_identity(failure))
        if earlier is None or _worsened(earlier, failure):
            assert isinstance(new, Fails | Absent)
            if row := _introduced(old, new, failure):
                yield row
        elif isinstance(old, Absent) and (row := _exposed(old, new, failure)):
            yield row
        elif isinstance(new, Fails) and not (failure.partial or failure.latent):
            if isinstance(old, Fails | Absent) and old.doubt and not new.doubt:
                yield Row(
                    failure,
                    "introduced",
                    "review",
                    "a condition that may have excluded it no longer does",
                )
            else:
                yield Row(failure, "preexisting", "review" if new.doubt else "break", new.doubt)
    remaining = set(map(_identity, after))
    is_superseded = any(_identity(each) not in known and not each.latent for each in after)
    for failure in before if isinstance(new, Ok | Dead | Fails | Absent) else ():
        if _identity(failure) not in remaining and failure.latent != "quiet":
            assert isinstance(old, Fails | Absent)
            severity: Severity = "review" if old.doubt or failure.latent else "break"
            yield Row(failure, "fixed", severity, SUPERSEDED * is_superseded)
    if isinstance(old, Ok) and isinstance(new, Dead):
        yield from (Row(failure, "introduced", "note") for failure in new.swallowed)


def audit_rows(verdict: Verdict) -> Iterator[Row]:
    """With one world, what something unseen might supply is no finding, save a patch's target."""
    for failure in failures_of(verdict):
        assert isinstance(verdict, Fails | Absent)
        if isinstance(verdict, Fails) and not failure.partial:
            yield Row(failure, "preexisting", "review" if verdict.doubt else "break", verdict.doubt)
        elif failure.rule == "patch-target-removed" and not verdict.doubt:
            yield Row(failure, "preexisting", "review", "the patch may be meant to add the name")


def failures_of(verdict: Verdict | None) -> tuple[Failure, ...]:
    return verdict.failures if isinstance(verdict, Fails | Absent) else ()


def _identity(failure: Failure) -> tuple[str, str]:
    # A name is missing in the same way whether its module is missing too or not.
    return failure.rule, failure.detail


def _worsened(earlier: Failure, failure: Failure) -> bool:
    return (earlier.partial and not failure.partial) or bool(earlier.latent and not failure.latent)


def _introduced(old: Verdict | None, new: Fails | Absent, failure: Failure) -> Row | None:
    reason = new.doubt
    if old is None or isinstance(old, Unknown):
        if isinstance(new, Absent) or failure.partial:
            return None
        reason = UNKNOWN_AT_OLD
    elif isinstance(old, Dead):
        if isinstance(new, Absent):
            if failure.rule in _ADDITIONS or old.swallowed:
                return None
            reason = reason or _unseen(new.opaque)
    elif isinstance(old, Ok):
        if isinstance(new, Absent) and not set(new.opaque) <= set(old.opaque):
            reason = reason or _unseen(tuple(o for o in new.opaque if o not in old.opaque))
    elif any(_blocks(earlier, failure) for earlier in old.failures):
        reason = reason or ALREADY_FAILING
    return Row(failure, "introduced", "review" if reason else "break", reason)


def _exposed(old: Absent, new: Verdict | None, failure: Failure) -> Row | None:
    """What might have supplied it at old is gone, as when a decorator stops renaming a keyword."""
    if failure.rule in _ADDITIONS or failure.partial or not isinstance(new, Fails | Absent):
        return None
    gone = [each for each in old.opaque if each not in getattr(new, "opaque", ())]
    named = re.compile(rf"[( ]{re.escape(failure.detail)}[,)]").search
    if failure.detail and any(map(named, gone)) and not any(map(named, getattr(new, "opaque", ()))):
        return Row(failure, "introduced", "review" if new.doubt else "break", new.doubt)
    if gone and isinstance(new, Fails):
        return Row(failure, "introduced", "review", f"at old it may have come from {gone[0]}")
    return None


def _blocks(earlier: Failure, failure: Failure) -> bool:
    """Whether an older failure meant that the line could not have worked anyway."""
    if earlier.rule in _ADDITIONS and failure.rule not in _ADDITIONS:
        return False  # it overrode or replaced nothing, and worked
    if earlier.latent or "base-init-skipped" in (earlier.rule, failure.rule):
        return False
    return not earlier.partial or failure.partial


def _unseen(opaque: tuple[str, ...]) -> str:
    return f"it may come from {' or '.join(opaque)}, which cannot be seen"
