"""A project with two lists of pins, `old.txt` and `new.txt`, and their wheels in a folder."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import knockon

SERVICE = Path(__file__).with_name("service")


class Locked(NamedTuple):
    command: list[str]
    environment: dict[str, str]  # in which the folder is the only place that has packages
    packages: int
    bumps: int


def locked(project: Path, wheels: Path) -> Locked:
    """pip downloads into `wheels` those that it lacks. Nothing is built or installed."""
    locks = [project / "old.txt", project / "new.txt"]
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
    download += ["--only-binary=:all:", f"--find-links={wheels}", f"--dest={wheels}"]
    for lock in locks:
        if subprocess.run([*download, "--no-index", "-r", lock], capture_output=True).returncode:
            subprocess.run([*download, "-r", lock], stdout=sys.stderr, check=True)
    unwanted = ("PIP_", "UV_", "VIRTUAL_ENV", "CONDA_PREFIX")
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(unwanted)
    }
    environment |= {"PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": "1", "PIP_NO_INDEX": "1"}
    environment |= {"PIP_FIND_LINKS": wheels.resolve().as_uri()}
    old, new = (set(lock.read_text(encoding="utf-8").split()) for lock in locks)
    # With `--strict`, a package that is left out cannot pass for speed.
    flags = [f"--old={locks[0]}", f"--new={locks[1]}", f"--downstream={project}", "--strict"]
    return Locked(knockon("deps", *flags), environment, len(new), len(new - old))
