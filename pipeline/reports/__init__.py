"""Reports, one module a format. A format's module is imported when it is first asked for."""

from importlib import import_module

from pipeline.errors import KnockonError
from stages.model.report import History, Report

FORMATS = ("text", "markdown", "json", "sarif", "github", "gitlab", "junit", "html")


def render(report: Report | History, format: str, *, color: bool = False) -> str:
    """The whole document, ending in a line feed. Only `text` has colour."""
    if format not in FORMATS:
        raise KnockonError(f"there is no format {format!r}", f"Choose from {', '.join(FORMATS)}.")
    module = import_module(f"{__name__}.{format}")
    document: str = module.render(report, color) if format == "text" else module.render(report)
    return document
