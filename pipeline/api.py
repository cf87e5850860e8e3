"""One-call forms of `Session`'s methods."""

from typing import TYPE_CHECKING, Unpack

from pipeline.request import Options
from pipeline.session import Session
from stages.model.report import History, Report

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
