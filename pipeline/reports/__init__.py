"""Reports, one module a format. A format's module is imported when it is first asked for."""

from importlib import import_module

from pipeline.errors import KnockonError
from stages.model.bounds import Bounds
from stages.model.report import History, Report
from stages.model.usage import Usage

FORMATS = ("text", "markdown", "json", "sarif", "github", "gitlab", "junit", "html")
BOUNDS_FORMATS = ("text", "markdown", "json")
USAGE_FORMATS = ("text", "markdown", "json")


def render(report: Report | History | Bounds | Usage, format: str, *, color: bool = False) -> str:
    """The whole document, ending in a line feed. Only `text` has colour."""
    if isinstance(report, Usage):
        from pipeline.reports import usage

        return usage.render(report, format, color)
    if format not in FORMATS:
        raise KnockonError(f"there is no format {format!r}", f"Choose from {', '.join(FORMATS)}.")
    if isinstance(report, Bounds) and format != "json":
        from pipeline.reports import bounds

        if format not in BOUNDS_FORMATS:
            raise KnockonError(
                f"bounds has no format {format!r}", f"Choose from {', '.join(BOUNDS_FORMATS)}."
            )
        return bounds.as_text(report, color) if format == "text" else bounds.as_markdown(report)
    module = import_module(f"{__name__}.{format}")
    document: str = module.render(report, color) if format == "text" else module.render(report)
    return document
