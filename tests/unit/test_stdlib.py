"""The resolver against the running interpreter, on the standard library.

`KNOCKON_STDLIB=all pytest -s tests/test_stdlib.py` takes every module that is safe to import.
"""

import json
import os
import pkgutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from pipeline.engine.inline import tuned
from pipeline.engine.memo import Memo
from pipeline.engine.snapshots import StandardSnapshot, StoredSnapshot
from stages.model.manifest import Entry, Manifest, Settings
from stages.semantics.infer import classes, definitions, members, names, signatures
from stages.semantics.values import Class, Found, Function, Missing, Module
from stages.world import OverBudget, Roots, World
from tests.support import survey

ROOT = Path(sysconfig.get_path("stdlib"))
SAMPLE = """
    abc argparse ast asyncio base64 calendar collections concurrent configparser contextlib csv
    dataclasses datetime decimal email enum fractions functools gettext hashlib http importlib
    inspect io ipaddress json logging os pathlib pickle queue random re selectors shutil signal
    socket ssl string subprocess tarfile tempfile threading tokenize typing unittest urllib uuid
    weakref xml zipfile _pydatetime
"""
# These act when they are imported, need a display, or patch other modules.
UNSAFE = {"antigravity", "this", "idlelib", "turtledemo", "tix", "test", "tests", "__main__"}
BOOKKEEPING = {"__warningregistry__", "_abc_impl"}  # what the interpreter keeps for itself


def manifest(modules):
    packages = tuple(sorted({name.partition(".")[0] for name in modules}))
    return Manifest("stdlib", "", None, None, packages, modules)


def files(folder, prefix=""):
    for module in pkgutil.iter_modules([str(folder)]):
        path = (
            folder / module.name / "__init__.py" if module.ispkg else folder / f"{module.name}.py"
        )
        known = prefix or module.name in sys.stdlib_module_names
        if known and module.name not in UNSAFE and path.exists():
            yield prefix + module.name, path
            if module.ispkg:
                yield from files(path.parent, f"{prefix}{module.name}.")


@pytest.fixture(scope="module")
def world():
    modules = {
        name: Entry(path.relative_to(ROOT).as_posix(), str(path)) for name, path in files(ROOT)
    }
    memo = Memo()
    upstream, downstream = (
        StoredSnapshot(manifest(own), memo, lambda blob: Path(blob).read_bytes())
        for own in (modules, {})
    )
    with tuned():
        yield World(Roots(downstream, [upstream], (), StandardSnapshot(memo)), Settings())


@pytest.fixture(scope="module")
def modules(world):
    everything = os.environ.get("KNOCKON_STDLIB") == "all"
    wanted = [
        name
        for name in world.roots.modules("upstream")
        if everything or name.partition(".")[0] in SAMPLE.split()
    ]
    command = [sys.executable, "-I", "-S", "-W", "ignore", survey.__file__]
    output = subprocess.check_output(command, input=" ".join(wanted).encode())
    return json.loads(output)


@pytest.fixture(scope="module")
def known_classes(world, modules):
    """By identity: each class that the resolver traces to one statement, and its description."""
    found = {}
    for module, real in modules.items():
        for name, described in real["classes"].items():
            answer = names.attribute(world, module, name, False)
            if isinstance(answer, Found) and isinstance(answer.value, Class):
                found[described["order"][0]] = answer.value.ref, described
    return found


def is_certainly_absent(look_up, *args):
    try:
        answer = look_up(*args)
    except OverBudget:
        return False
    return isinstance(answer, Missing) and not answer.opaque


def test_no_name_that_exists_is_absent(world, modules):
    pairs = [(module, name) for module, real in modules.items() for name in real["names"]]
    absent = [
        f"{module}.{name}"
        for module, name in pairs
        if name not in BOOKKEEPING
        and is_certainly_absent(names.attribute, world, module, name, False)
    ]
    print(f"{len(pairs)} names of {len(modules)} modules")
    assert not absent, " ".join(absent)
    assert len(pairs) > 5000


def test_an_invented_name_is_absent(world, modules):
    absent = [m for m in modules if is_certainly_absent(names.attribute, world, m, "zq", False)]
    print(f"certain in {len(absent)} of {len(modules)} modules")
    assert len(absent) > 0.75 * len(modules)


def test_no_member_that_exists_is_absent(world, known_classes):
    pairs = [(ref, name) for ref, real in known_classes.values() for name in real["names"]]
    absent = {
        str(ref.child(name))
        for ref, name in pairs
        for on_class in (True, False)
        if name not in BOOKKEEPING
        and is_certainly_absent(members.find, world, ref, name, None, on_class)
    }
    print(f"{len(pairs)} members of {len(known_classes)} classes")
    assert not absent, " ".join(sorted(absent))
    assert len(pairs) > 20_000


def test_the_order_of_bases_is_pythons(world, known_classes):
    refs = {ref for ref, _ in known_classes.values()}
    wrong, whole = [], 0
    for ref, real in known_classes.values():
        line = classes.lineage(world, ref)
        ours = [each for each in line.refs if each in refs]
        theirs = [known_classes[base][0] for base in real["order"] if base in known_classes]
        whole += ours == theirs
        if members.hidden(world, ref) or line.marks:  # what cannot be seen may bring others
            theirs = [each for each in theirs if each in ours]
            ours = [each for each in ours if each in theirs] if line.opaque else ours
        if ours != theirs or not line.consistent:
            wrong.append(str(ref))
    print(f"{whole} of {len(known_classes)} orders are whole")
    assert not wrong, " ".join(wrong)
    assert whole > 0.8 * len(known_classes)


def test_signatures_are_pythons(world, modules, known_classes):
    owners = [(Class(ref), real) for ref, real in known_classes.values()]
    owners += [(Module(name), real) for name, real in modules.items()]
    wrong, count = [], 0
    for owner, real in owners:
        for name, theirs in real["functions"].items():
            value = members.value_of(world, owner, name, False)
            if not isinstance(value, Function) or signatures.signature(world, value).opaque:
                continue
            if definitions.is_standard(value.ref):  # an inherited one, from typeshed
                continue
            count += 1
            # Python shows a wrapper's own parameters only if it hides what it wraps.
            both = signatures.declared(world, value.ref), signatures.signature(world, value)
            if all([[s.name, s.kind, s.required] for s in each.slots] != theirs for each in both):
                wrong.append(f"{value.ref} takes {theirs}")
    print(f"{count} signatures")
    assert not wrong, "\n".join(wrong)
    assert count > 3000
