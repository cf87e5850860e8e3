"""Applying a plan to the files on disk."""

import os
from pathlib import Path

from pipeline.errors import KnockonError
from pipeline.files import write_atomically
from pipeline.fixes.planning import Edit, Plan

_RUN_AGAIN = "No file was changed. Run the command again."


def write(plan: Plan, root: str | os.PathLike[str]) -> None:
    """Write every edit or none. `root` is the folder that the findings' files are relative to."""
    top = Path(os.path.realpath(root))
    targets: dict[Path, Edit] = {}
    for edit in plan.edits:
        path = _checked(top, edit)
        if (other := targets.setdefault(path, edit)).after != edit.after:
            raise KnockonError(
                f"{other.file} and {edit.file} are one file, and their repairs differ",
                "No file was changed. Repair it by hand.",
            )
    written: dict[Path, Edit] = {}
    try:
        for path, edit in targets.items():
            _checked(top, edit)  # earlier writes took time
            written[path] = edit
            write_atomically(path, edit.after)
    except BaseException as error:  # an interrupt too
        if stuck := [edit.file for path, edit in written.items() if not _restore(path, edit)]:
            raise KnockonError(
                error.problem if isinstance(error, KnockonError) else "writing was interrupted",
                f"These files are repaired, and the others are as they were: {', '.join(stuck)}",
            ) from error
        raise


def _checked(top: Path, edit: Edit) -> Path:
    path = Path(os.path.realpath(top / edit.file))
    if not path.is_relative_to(top):
        raise KnockonError(
            f"{edit.file} leads out of {top}",
            "No file was changed. Run the command on the folder that really holds the file.",
        )
    try:
        current = path.read_bytes() if path.is_file() else None
    except OSError as error:
        raise KnockonError(f"cannot read {edit.file}: {error.strerror}", _RUN_AGAIN) from error
    if current != edit.before:
        raise KnockonError(f"{edit.file} has changed since it was read", _RUN_AGAIN)
    if not os.access(path, os.W_OK):
        raise KnockonError(f"{edit.file} is read-only", "No file was changed. Make it writable.")
    return path


def _restore(path: Path, edit: Edit) -> bool:
    try:
        if path.read_bytes() == edit.after:
            write_atomically(path, edit.before)
    except (OSError, KnockonError):
        return False
    return True
