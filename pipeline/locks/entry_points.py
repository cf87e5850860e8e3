"""A package's entry points, each as its group, its name, its module and its whole line."""

import configparser
import re
import tomllib
from contextlib import suppress

from pipeline.locks.document import dig
from stages.verify import Listing

EntryPoints = tuple[tuple[str, str, str, str], ...]


def entry_points_of(listed: bytes, listing: Listing) -> EntryPoints:
    """Those in `listed`, an `entry_points.txt`; for an sdist without one, those it declares."""
    text = listed.decode(errors="replace")
    if not text and not listing.is_wheel:
        text = _declared(listing)
    found, group = [], ""
    for line in map(str.strip, text.splitlines()):
        if line.startswith("[") and line.endswith("]"):
            group = line[1:-1].strip()
        elif group and (match := re.match(r"([^#;=][^=]*?)\s*=\s*([\w.]+)", line)):
            found.append((group, match[1], match[2], line))
    return tuple(found)


def _declared(listing: Listing) -> str:
    """What `pyproject.toml` and `setup.cfg` declare, in the form of `entry_points.txt`."""
    lines = []
    with suppress(ValueError, AttributeError, TypeError):
        table = tomllib.loads(listing.content("pyproject.toml").decode())
        project, poetry = dig(table, "project"), dig(table, "tool", "poetry")
        groups = [
            ("console_scripts", dig(poetry, "scripts") | dig(project, "scripts")),
            ("gui_scripts", dig(project, "gui-scripts")),
            *(dig(poetry, "plugins") | dig(project, "entry-points")).items(),
        ]
        for group, points in groups:
            lines += [f"[{group}]", *(f"{name} = {value}" for name, value in points.items())]
    with suppress(ValueError, configparser.Error):
        parser = configparser.RawConfigParser()
        parser.read_string(listing.content("setup.cfg").decode())
        for group, points in parser.items("options.entry_points"):
            lines += [f"[{group}]", points]
    return "\n".join(lines)
