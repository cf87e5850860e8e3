"""knockon tells which lines of a downstream Python package an upstream change breaks.

The names in `__all__` are the whole public API. They load on first use, so that the command line
starts fast and can report a missing dependency.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline.api import audit, bounds, check, deps, history, usage
    from pipeline.engine.timing import Timing
    from pipeline.errors import KnockonError
    from pipeline.reports import render
    from pipeline.session import Session
    from pipeline.version import __version__
    from stages.model.bounds import Bounds
    from stages.model.report import Finding, History, Report
    from stages.model.usage import Usage

__all__ = [
    "Bounds",
    "Finding",
    "History",
    "KnockonError",
    "Report",
    "Session",
    "Timing",
    "Usage",
    "__version__",
    "audit",
    "bounds",
    "check",
    "deps",
    "history",
    "render",
    "usage",
]

_HOMES = {
    **dict.fromkeys(("audit", "bounds", "check", "deps", "history", "usage"), "pipeline.api"),
    **dict.fromkeys(("Finding", "History", "Report"), "stages.model.report"),
    "Bounds": "stages.model.bounds",
    "KnockonError": "pipeline.errors",
    "Session": "pipeline.session",
    "Timing": "pipeline.engine.timing",
    "Usage": "stages.model.usage",
    "render": "pipeline.reports",
    "__version__": "pipeline.version",
}

if not TYPE_CHECKING:
    # `pipeline.history` is the function. Python binds a subpackage to its parent only when it first
    # loads it, so load those that have a function's name now, and take the names back.
    for _name in ("bounds", "history", "usage"):
        import_module(f"pipeline.{_name}")
        del globals()[_name]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return list(__all__)
