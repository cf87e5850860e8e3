"""Events on stderr, through structlog, which is imported only if someone is listening."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Literal

Listener = Callable[[str, Mapping[str, Any]], None]

_listeners: list[Listener] = []


def event(name: str, **fields: object) -> None:
    """Log `name` if `configure` or the host program has set structlog up."""
    for listener in _listeners:
        listener(name, fields)
    structlog = sys.modules.get("structlog")
    # Left unconfigured, structlog prints to stdout, where the report goes.
    if structlog is not None and structlog.is_configured():
        with suppress(OSError):  # a log that no one reads any more must not end the run
            structlog.get_logger("knockon").info(name, **fields)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Also give each event of this process to `listener`, which needs no structlog."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def configure(
    verbose: bool, format: Literal["console", "json"] = "console", *, color: bool = False
) -> None:
    """Turn events on if `verbose`. Asking for JSON is asking for events."""
    if not verbose and format != "json":
        return
    import structlog

    as_json = format == "json"
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso" if as_json else "%H:%M:%S.%f", utc=as_json),
            structlog.processors.JSONRenderer()
            if as_json
            # As a repr, a path or a commit's subject cannot carry an escape to the terminal.
            else structlog.dev.ConsoleRenderer(colors=color, repr_native_str=True, sort_keys=False),
        ],
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
