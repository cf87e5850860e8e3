"""Generated programs through the indexer and the whole engine.

`KNOCKON_FUZZ_SEEDS=5000 pytest tests/test_fuzz.py` runs more of them.
"""

import os
from random import Random

import pytest
from msgspec import Struct, msgpack
from msgspec.structs import astuple, replace

import pipeline
from stages.index import index
from stages.model.expr import Import
from stages.model.facts import UNGUARDED, Interface, Uses
from tests.support import harness
from tests.support.generators.programs import program
from tests.support.generators.projects import project

SEEDS = int(os.environ.get("KNOCKON_FUZZ_SEEDS", "40"))


@pytest.fixture(scope="module")
def session():
    with pipeline.Session(scheduler="sync") as shared:
        yield shared


def rows_in(value):
    if type(value) is int:
        yield value
    elif isinstance(value, tuple | Struct) and not isinstance(value, Import):
        for part in value if isinstance(value, tuple) else astuple(value):
            yield from rows_in(part)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_facts_are_well_formed(seed):
    newest = program(seed)
    for text in (newest, *(program(5 * seed + n, (3, 11)) for n in range(5))):
        source = text.encode()
        parsed = index(source)
        interface, uses = facts = parsed.interface, parsed.uses()
        assert interface.header.error == ""
        assert msgpack.decode(msgpack.encode(facts), type=tuple[Interface, Uses]) == facts
        assert index(source).interface == interface
        assert len(parsed.uses("up").sites) <= len(uses.sites)
        assert parsed.uses() == uses
        # Only `places` holds positions.
        moved = index(b"# moved\n\n" + source).interface
        assert replace(moved, places={}) == replace(interface, places={})
        for row, node in enumerate(uses.nodes):
            assert all(earlier < row for earlier in rows_in(node))
        for row, guard in enumerate(uses.guards):
            assert UNGUARDED <= guard.parent < row
        for site in uses.sites:
            assert site.node < len(uses.nodes) and site.guard < len(uses.guards)
            assert 1 <= site.line <= site.end_line <= text.count("\n")


def syntax_soup(seed):
    """Any syntax at all, on both sides. Little of it resolves."""

    def files(paths, first):
        return {path: program(first + n, (3, 11)) for n, path in enumerate(paths)}

    paths = ("up/__init__.py", "up/a/__init__.py", "up/a/b.py")
    old = files(paths, 10 * seed)
    new = old | files(Random(seed).sample(paths, 2), 10 * seed + 3)
    down = files(("down/__init__.py", "down/a.py"), 10 * seed + 6)
    return old, new, {path: f"import up\nfrom up import *\n{text}" for path, text in down.items()}


@pytest.mark.parametrize("make", [syntax_soup, project])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_engine_agrees_with_itself(make, seed, session, tmp_path):
    folders = harness.write_folders(tmp_path, *make(seed))
    show = ["notes", "fixed"]

    unchanged = harness.check(
        session, folders._replace(new=folders.old), show=show, exhaustive=True
    )
    assert (unchanged.result, unchanged.findings) == ("pass", ())

    default = harness.check(session, folders, show=show)
    with pipeline.Session(scheduler="sync") as fresh:
        exhaustive = harness.check(fresh, folders, show=show, exhaustive=True)
        audit = fresh.audit(
            new=folders.new, downstream=folders.down, package="up", downstream_package="down"
        )
    assert (default.result, default.findings) == (exhaustive.result, exhaustive.findings)
    assert audit.sections[0].sites > 0


def test_generated_projects_reach_many_rules(session, tmp_path):
    rules = set()
    for seed in range(40):
        folders = harness.write_folders(tmp_path / str(seed), *project(seed))
        rules.update(finding.rule for finding in harness.check(session, folders).findings)
    assert len(rules) >= 10
