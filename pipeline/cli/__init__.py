"""The command line. Exit 1 means findings and nothing else, so every way out passes here."""

import atexit
import gc
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from pipeline.cli import signals, terminal
from pipeline.errors import KnockonError
from pipeline.schedulers.memory import shortage

NO_ANALYSIS = 2
PIPE_CLOSED = 141  # what a shell reports for a program that SIGPIPE ended
_MORE_MEMORY = "Lower --jobs, or allow the process more memory (on a cluster, the workers too)."
_OUT_OF_MEMORY = f"error: out of memory\n{_MORE_MEMORY}\n".encode()


def main() -> NoReturn:
    try:
        signals.install()
        gc.set_threshold(100_000)  # most of what a command makes lasts to its end
        code = run(sys.argv[1:])
        atexit._run_exitfuncs()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError, ValueError):
                stream.flush()
        # Taking a heap of facts apart object by object would cost a good part of the run.
        os._exit(signals.exit_code() or code)
    finally:
        os._exit(signals.exit_code() or NO_ANALYSIS)


def run(arguments: Sequence[str]) -> int:
    """Run one command and give its exit code. Only a signal gets out as an exception."""
    try:
        from pipeline.cli.group import dispatch

        return dispatch(arguments)
    except terminal.PipeClosed:
        return PIPE_CLOSED
    except signals.Signalled:
        raise
    except BaseException as error:
        if not signals.exit_code():  # else it is only the wreckage of the interrupt
            _explain(error)
        return NO_ANALYSIS


def _explain(error: BaseException) -> None:
    try:
        _say_why(shortage(error) or error)
    except MemoryError:
        os.write(2, _OUT_OF_MEMORY)


def _say_why(error: BaseException) -> None:
    if isinstance(error, KnockonError):
        terminal.say(f"error: {error}")
    elif isinstance(error, MemoryError):
        detail = f" ({error})" if str(error) else ""
        traceback.clear_frames(error.__traceback__)  # they hold what filled the memory
        terminal.say(f"error: out of memory{detail}\n{_MORE_MEMORY}")
    elif isinstance(error, ImportError):
        terminal.say(
            f"error: knockon cannot load a module that it needs: {error}\n"
            "Install knockon again, with its dependencies."
        )
    else:
        terminal.say("".join(traceback.format_exception(error)).rstrip())
        terminal.say("error: no analysis was made. This is a bug in knockon; please report it.")
