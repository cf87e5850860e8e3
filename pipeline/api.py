"""One-call forms of `Session`'s methods."""

from typing import TYPE_CHECKING, Unpack

from pipeline.request import BoundsOptions, DepsOptions, Options
from pipeline.session import Session
from pipeline.usage.options import UsageOptions
from stages.model.bounds import Bounds
from stages.model.report import History, Report
from stages.model.usage import Usage

if TYPE_CHECKING:
    from distributed import Client


def check(
    *, jobs: int | None = None, scheduler: "str | Client | None" = None, **options: Unpack[Options]
) -> Report:
    """What the change from `old` to `new` breaks."""
    with Session(jobs=jobs, scheduler=scheduler) as session:
        return session.check(**options)


def audit(
    *, jobs: int | None = None, scheduler: "str | Client | None" = None, **options: Unpack[Options]
) -> Report:
    """Everything that is broken against `new`."""
    with Session(jobs=jobs, scheduler=scheduler) as session:
        return session.audit(**options)


def history(
    *, jobs: int | None = None, scheduler: "str | Client | None" = None, **options: Unpack[Options]
) -> History:
    """What each first-parent commit from `old` to `new` introduced and fixed."""
    with Session(jobs=jobs, scheduler=scheduler) as session:
        return session.history(**options)


def deps(
    *,
    jobs: int | None = None,
    scheduler: "str | Client | None" = None,
    **options: Unpack[DepsOptions],
) -> Report:
    """What a change of a lock file breaks, in the project and in its dependencies."""
    with Session(jobs=jobs, scheduler=scheduler) as session:
        return session.deps(**options)


def usage(
    *,
    jobs: int | None = None,
    scheduler: "str | Client | None" = None,
    **options: Unpack[UsageOptions],
) -> Usage:
    """The names of upstream, at `new`, that the downstreams use."""
    with Session(jobs=jobs, scheduler=scheduler) as session:
        return session.usage(**options)


def bounds(
    *,
    jobs: int | None = None,
    scheduler: "str | Client | None" = None,
    **options: Unpack[BoundsOptions],
) -> Bounds:
    """Which releases of each declared dependency, or of `upstream`, work."""
    with Session(jobs=jobs, scheduler=scheduler) as session:
        return session.bounds(**options)
