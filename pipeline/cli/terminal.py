"""stdout, stderr and the progress bar. The report goes to stdout, and all else to stderr."""

import errno
import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, TextIO

from pipeline.errors import KnockonError

if TYPE_CHECKING:
    from rich.progress import Progress

_REDRAW_SECONDS = 0.1
_bar: "Progress | None" = None
_drawn = 0.0


class PipeClosed(Exception):
    """Whoever was reading the output has gone."""


def emit(text: str | bytes) -> None:
    """Write to stdout: bytes as they are; text as whole lines, in UTF-8 unless on a terminal."""
    clear_progress()
    stream = sys.stdout
    if stream is None:
        raise PipeClosed
    if isinstance(text, str):
        text += "\n" if text and not text.endswith("\n") else ""
        text = text.encode(stream.encoding if stream.isatty() else "utf-8", "backslashreplace")
    try:
        stream.flush()
        rest = memoryview(text)
        while rest:  # unbuffered, a write may take only a part
            rest = rest[stream.buffer.write(rest) or 0 :]
        stream.flush()
    except OSError as error:
        if error.errno in (errno.EPIPE, errno.EINVAL):  # Windows says EINVAL
            raise PipeClosed from error
        raise KnockonError(
            f"cannot write to stdout: {error.strerror or error}", "Send the output elsewhere."
        ) from error


def say(text: str) -> None:
    """Write lines to stderr, with what a terminal or a CI runner would act on spelt out."""
    lines = [_inert(line.removesuffix("\r")) for line in text.split("\n")]
    # A line break in a path or a revision must not start a workflow command.
    lines = [
        line.replace("::", ":\\x3a", 1) if line.lstrip()[:2] == "::" else line for line in lines
    ]
    with suppress(OSError, ValueError):
        clear_progress()
        if sys.stderr is not None:
            print(*lines, sep="\n", file=sys.stderr, flush=True)


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_color(choice: str, stream: TextIO | None) -> bool:
    if choice != "auto":
        return choice == "always"
    if os.environ.get("NO_COLOR") or not is_terminal(stream):
        return False
    if sys.platform == "win32":
        from rich.console import detect_legacy_windows

        return not detect_legacy_windows()  # the old console prints escapes as they are
    return True


def show_progress(label: str, done: int, total: int, *, color: bool) -> None:
    """Draw the bar. It has no thread of its own, which would keep workers from being forked."""
    global _bar, _drawn
    from pipeline.reports.escape import plain

    if _bar is None:
        _bar = _new_bar(color)
        _bar.add_task(plain(label))
        _bar.start()
    task = _bar.tasks[0]
    due = task.description != plain(label) or time.monotonic() - _drawn > _REDRAW_SECONDS
    _bar.update(task.id, description=plain(label), completed=done, total=total, refresh=due)
    if due:
        _drawn = time.monotonic()


def clear_progress() -> None:
    global _bar
    bar, _bar = _bar, None
    if bar is not None:
        bar.stop()


def _inert(line: str) -> str:
    try:
        from pipeline.reports.escape import plain
    except ImportError:  # a broken installation must still be able to say so
        return line.encode("unicode_escape").decode("ascii")
    return plain(line, limit=10_000)


def _new_bar(color: bool) -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        console=Console(stderr=True, no_color=not color),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
