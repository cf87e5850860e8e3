"""knockon tells which lines of a downstream Python package an upstream change breaks.

The names in `__all__` are the whole public API. They load on first use, so that the command line
starts fast and can report a missing dependency.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline.api import audit, check, history
    from pipeline.engine.timing import Timing
    from pipeline.errors import KnockonError
    from pipeline.reports import render
    from pipeline.session import Session
    from pipeline.version import __version__
    from stages.model.report import Finding, History, Report

__all__ = [
    "Finding",
    "History",
    "KnockonError",
    "Report",
    "Session",
    "Timing",
    "__version__",
    "audit",
    "check",
    "history",
    "render",
]

_HOMES = {
    **dict.fromkeys(("audit", "check", "history"), "pipeline.api"),
    **dict.fromkeys(("Finding", "History", "Report"), "stages.model.report"),
    "KnockonError": "pipeline.errors",
    "Session": "pipeline.session",
    "Timing": "pipeline.engine.timing",
    "render": "pipeline.reports",
    "__version__": "pipeline.version",
}

if not TYPE_CHECKING:
    # `pipeline.history` is the function. Python binds a subpackage to its parent only when it first
    # loads it, so load the one of that name now, and take the name back.
    import_module("pipeline.history")
    del globals()["history"]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return list(__all__)
