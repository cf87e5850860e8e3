"""From two verdicts on one site to what is reported. `docs/architecture.md` has it as a table."""

from collections.abc import Iterator
from typing import NamedTuple

from stages.model.reasons import Because, Decorator, Doubt, Opaque, Reason, Shared, StubOf, any_of
from stages.model.report import Severity, Status
from stages.model.verdict import Absent, Dead, Fails, Failure, Ok, Unknown, Verdict, failures_of
from stages.rules.catalog import RULES


class Why(Reason):
    # Why there is a finding.
    AUDITED = "an audit reports all that fails"
    NEWLY_FAILS = "it worked at old and fails at new"
    NEWLY_ABSENT = "upstream had it at old and not at new, and what cannot be seen is the same"
    NEWLY_UNGUARDED = "a guard covered it at old, and does not at new"
    EDITED = "it fails at new in an edited module, and counts unless the earlier line failed too"
    FAILS_OTHERWISE = "it fails at new in a way that it did not at old"
    FAILS_AT_NEW = "it fails at new, and could not be checked at old"
    NEWLY_SWALLOWED = "it worked at old, and at new a handler hides its failure"
    FAILED_ALIKE = "it failed in the same way at old, so the range is not to blame"
    MENDED = "it failed at old, and does not fail in that way at new"
    # Why it is only a review, or has a remark.
    MAY_COME_FROM = "it may come from {}, which cannot be seen"
    MAY_HAVE_COME_FROM = "at old it may have come from {}"
    CONDITION_GONE = "a condition that may have excluded it no longer does"
    SUPERSEDED = "the line now fails in another way"
    # Why there is none.
    WORKS_IN_BOTH = "it works in both worlds"
    WORKS_AT_NEW = "it works at new"
    EXCLUDED = "a guard excludes it at new"
    HANDLED = "its failure is handled"
    UNDECIDED = "it cannot be decided, so the report counts it as unknown"
    ADDED_BY_DOWNSTREAM = "upstream is not seen to have had the name, so downstream is adding it"
    MAY_BE_SUPPLIED = (
        "something that cannot be seen may supply it, so the report counts it as unknown"
    )
    ONLY_SOME_VALUES = "only some of its possible values fail, and they are not seen to have worked"
    LATENT_AT_OLD_TOO = "it was so at old too, and fails only if upstream uses it in a certain way"
    LOST_SIGHT = "at new it is not seen to reach upstream; the names before it are checked apart"


class Row(NamedTuple):
    failure: Failure
    status: Status
    severity: Severity
    because: Why
    doubt: Because | None = None


def rows(old: Verdict | None, new: Verdict | None) -> Iterator[Row]:
    """None is a site that does not reach upstream in that world, as far as can be seen."""
    before, after = failures_of(old), failures_of(new)
    known = {_identity(failure): failure for failure in before}
    for failure in after:
        assert isinstance(new, Fails | Absent)
        earlier = known.get(_identity(failure))
        if earlier is None or _worsened(earlier, failure):
            if row := _introduced(old, new, failure):
                yield row
        elif isinstance(old, Absent) and (row := _exposed(old, new, failure)):
            yield row
        elif isinstance(new, Fails) and not (failure.partial or failure.latent):
            if isinstance(old, Fails | Absent) and old.doubt and not new.doubt:
                yield _row(failure, "introduced", Why.FAILS_OTHERWISE, Why.CONDITION_GONE())
            else:
                yield _row(failure, "preexisting", Why.FAILED_ALIKE, new.doubt)
    remaining = set(map(_identity, after))
    is_superseded = any(_identity(each) not in known and not each.latent for each in after)
    for failure in before if isinstance(new, Ok | Dead | Fails | Absent) else ():
        if _identity(failure) not in remaining and failure.latent != "quiet":
            assert isinstance(old, Fails | Absent)
            severity: Severity = "review" if old.doubt or failure.latent else "break"
            remark = Why.SUPERSEDED() if is_superseded else None
            yield Row(failure, "fixed", severity, Why.MENDED, remark)
    if isinstance(old, Ok) and isinstance(new, Dead):
        yield from (Row(each, "introduced", "note", Why.NEWLY_SWALLOWED) for each in new.swallowed)


def audit_rows(verdict: Verdict) -> Iterator[Row]:
    """With one world, what something unseen might supply is no finding, unless its rule says so."""
    for failure in failures_of(verdict):
        assert isinstance(verdict, Fails | Absent)
        if isinstance(verdict, Fails) and not failure.partial:
            yield _row(failure, "preexisting", Why.AUDITED, verdict.doubt)
        elif (doubt := RULES[failure.rule].audit_doubt) and not verdict.doubt:
            yield _row(failure, "preexisting", Why.AUDITED, doubt)


def why_no_row(old: Verdict | None, new: Verdict) -> Why:
    """The reason for two verdicts that give no row."""
    match new:
        case Ok():
            return Why.WORKS_IN_BOTH if isinstance(old, Ok) else Why.WORKS_AT_NEW
        case Dead():
            return Why.HANDLED if new.swallowed else Why.EXCLUDED
        case Unknown():
            return Why.UNDECIDED
        case Absent():
            is_added = all(RULES[failure.rule].may_be_addition for failure in new.failures)
            return Why.ADDED_BY_DOWNSTREAM if is_added else Why.MAY_BE_SUPPLIED
    is_partial = all(failure.partial for failure in new.failures)
    return Why.ONLY_SOME_VALUES if is_partial else Why.LATENT_AT_OLD_TOO


def _row(failure: Failure, status: Status, because: Why, doubt: Because | Doubt | None) -> Row:
    doubt = doubt() if isinstance(doubt, Doubt) else doubt
    return Row(failure, status, "review" if doubt else "break", because, doubt)


def _identity(failure: Failure) -> tuple[str, str]:
    return failure.rule, failure.detail


def _worsened(earlier: Failure, failure: Failure) -> bool:
    return (earlier.partial and not failure.partial) or bool(earlier.latent and not failure.latent)


def _introduced(old: Verdict | None, new: Fails | Absent, failure: Failure) -> Row | None:
    unseen = new.opaque if isinstance(new, Absent) else None
    match old:
        case None | Unknown():
            if unseen is not None or failure.partial:
                return None
            return _row(failure, "introduced", Why.FAILS_AT_NEW, Shared.UNKNOWN_AT_OLD())
        case Dead():
            if unseen is not None and (RULES[failure.rule].may_be_addition or old.swallowed):
                return None
            doubt = None if unseen is None else Why.MAY_COME_FROM(any_of(unseen))
            if old.is_edited and (failure.partial or failure.latent):
                return None
            because = Why.EDITED if old.is_edited else Why.NEWLY_UNGUARDED
            return _row(failure, "introduced", because, new.doubt or doubt)
        case Ok():
            added = tuple(
                each
                for each in unseen or ()
                if not (each in old.opaque or isinstance(each, StubOf))
            )
            doubt = Why.MAY_COME_FROM(any_of(added)) if added else None
            because = Why.NEWLY_FAILS if unseen is None or added else Why.NEWLY_ABSENT
            return _row(failure, "introduced", because, new.doubt or doubt)
    was_blocked = any(_blocks(earlier, failure) for earlier in old.failures)
    doubt = Shared.ALREADY_FAILING() if was_blocked else None
    return _row(failure, "introduced", Why.FAILS_OTHERWISE, new.doubt or doubt)


def _exposed(old: Absent, new: Fails | Absent, failure: Failure) -> Row | None:
    """What might have supplied it at old is gone, as when a decorator stops renaming a keyword."""
    if RULES[failure.rule].may_be_addition or failure.partial:
        return None
    still = new.opaque if isinstance(new, Absent) else ()
    gone = tuple(each for each in old.opaque if each not in still)
    if _is_given(gone, failure.detail) and not _is_given(still, failure.detail):
        return _row(failure, "introduced", Why.FAILS_OTHERWISE, new.doubt)
    if gone and isinstance(new, Fails):
        return _row(failure, "introduced", Why.FAILS_OTHERWISE, Why.MAY_HAVE_COME_FROM(gone[0]))
    return None


def _is_given(causes: tuple[Opaque, ...], name: str) -> bool:
    return any(isinstance(each, Decorator) and name in each.given for each in causes)


def _blocks(earlier: Failure, failure: Failure) -> bool:
    """Whether an older failure meant that the line could not have worked anyway."""
    was, now = RULES[earlier.rule], RULES[failure.rule]
    if was.may_be_addition and not now.may_be_addition:
        return False  # it overrode or replaced nothing, and worked
    if earlier.latent or was.is_independent or now.is_independent:
        return False
    return not earlier.partial or failure.partial
