"""Updates that `deps` must not fail, or must not pass, as real lock files have them."""

import pytest

import pipeline
from tests.support.folder_index import FolderIndex
from tests.support.repos import write_files
from tests.support.sources import zipped


@pytest.fixture
def publish(tmp_path, monkeypatch):
    folder = FolderIndex(tmp_path / "index", monkeypatch).folder

    def write(pin, files, requires=()):
        name, version = pin.split("==")
        lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {e}" for e in requires)]
        stem = f"{name.replace('-', '_')}-{version}"
        metadata = {f"{stem}.dist-info/METADATA": "\n".join(lines) + "\n"}
        (folder / f"{stem}-py3-none-any.whl").write_bytes(zipped(files | metadata))

    return write


@pytest.fixture
def deps(tmp_path):
    def run(old, new, code, **options):
        locks = {"old.txt": old.replace(" ", "\n"), "new.txt": new.replace(" ", "\n")}
        folder = write_files(tmp_path / "locks", locks)
        files = {"app/__init__.py": code, "pyproject.toml": "[project]\nname = 'app'\n"}
        project = write_files(tmp_path / "app", files)
        old, new = (f"{folder}/{name}" for name in locks)
        return pipeline.deps(old=old, new=new, downstream=project, jobs=1, **options)

    return run


def outline(report):
    return [(each.severity, each.file, each.reason_code) for each in report.findings]


def test_a_pin_is_dropped_of_a_package_that_another_requires(publish, deps):
    publish("wire==1", {"wire.py": ""})
    publish("client==1", {"client.py": "import wire\n"}, ["wire"])
    report = deps("client==1 wire==1", "client==1", "import client\nimport wire\n")
    assert (report.findings, report.unchecked) == ((), ("wire",))
    assert report.warnings == (
        "wire is not checked, as it is no longer pinned, and client still requires it.",
    )


@pytest.mark.parametrize(
    ("needed", "severity", "reason"),
    [("core", "review", "may-be-installed"), ("setuptools", "break", "")],
)
def test_a_pin_is_dropped_from_a_list_that_is_not_complete(publish, deps, needed, severity, reason):
    publish("wire==1", {"wire.py": ""})
    publish("client==1", {"client.py": ""}, [needed])
    report = deps("client==1 wire==1", "client==1", "import wire\n")
    assert outline(report) == [(severity, "app/__init__.py", reason)]


@pytest.mark.parametrize(
    ("importer", "severity"),
    [
        ("try:\n    import secure\nexcept ImportError:\n    pass\n", "note"),
        ("def connect():\n    import secure\n", "review"),
        ("import secure\n", "break"),
    ],
)
def test_a_package_leaves_that_a_dependency_does_not_require(publish, deps, importer, severity):
    publish("cipher==1", {"cipher.py": ""})
    publish("secure==1", {"secure.py": "import cipher\n"})
    publish("client==1", {"client.py": importer}, ["secure"])
    kept = "client==1 secure==1"
    report = deps(f"{kept} cipher==1", kept, "import client\n", show=["notes"])
    (finding,) = report.findings
    assert (finding.severity, finding.file) == (severity, "secure.py")
    assert finding.help == "Add `cipher` to the project's dependencies, if this code runs."


BACKPORT = "import sys\nif sys.version_info < (3, 9):\n    import compat\n"


def test_a_package_leaves_that_a_dependency_requires_under_a_marker(publish, deps):
    publish("compat==1", {"compat.py": ""})
    publish("client==1", {"client.py": BACKPORT}, ["compat; python_version < '3.9'"])
    report = deps("client==1 compat==1", "client==1", "import client\n", show=["notes"])
    assert (report.result, outline(report)) == ("pass", [("note", "client.py", "on-some-systems")])


@pytest.mark.parametrize(
    ("code", "severity"),
    [
        (BACKPORT, "review"),
        ("import sys\nif sys.platform == 'linux':\n    pass\nelse:\n    import compat\n", "review"),
        ("try:\n    import tomllib\nexcept ImportError:\n    import compat\n", "review"),
        ("import os\nif os.environ.get('A'):\n    import compat\n", "break"),
        ("import sys\nif sys.platform == 'linux':\n    pass\nimport compat\n", "break"),
    ],
)
def test_a_package_leaves_that_the_project_imports_in_a_branch(publish, deps, code, severity):
    publish("compat==1", {"compat.py": ""})
    publish("other==1", {"other.py": ""})
    (finding,) = deps("compat==1 other==1", "other==1", code).findings
    assert finding.severity == severity


@pytest.mark.parametrize("addon", ["addon", "plugin"])  # before `core` by name, and after it
@pytest.mark.parametrize("shared", [{}, {"core/__init__.py": ""}])
def test_a_dependency_lives_inside_the_package_that_moves(publish, deps, addon, shared):
    publish("core==1", {"core/__init__.py": "", "core/api.py": "x = y = 1\n"})
    publish("core==2", {"core/__init__.py": "", "core/api.py": "y = 1\n"})
    files = {"core/extra.py": "from core.api import y\nfrom core.api import x\n"}
    publish(f"{addon}==1", shared | files, ["core"])
    (found,) = deps(f"core==1 {addon}==1", f"core==2 {addon}==1", "import core.extra\n").findings
    assert (found.severity, found.downstream, found.upstream) == ("break", addon, "core")
    assert (found.file, found.line) == ("core/extra.py", 2)


@pytest.mark.parametrize(
    "locks", [("core==1", "core==2 extra==1"), ("core==2 extra==1", "core==1")]
)
def test_a_module_goes_from_one_package_to_another(publish, deps, locks):
    core, extra = {"core/__init__.py": "x = 1\n"}, {"core/extra.py": "y = 1\n"}
    publish("core==1", core | extra)
    publish("core==2", core)
    publish("extra==1", extra)
    report = deps(*locks, "from core import x\nfrom core.extra import y\n")
    assert (report.result, report.findings, report.warnings) == ("pass", (), ())


def test_a_package_that_moved_and_cannot_be_had_is_no_pass(publish, deps):
    publish("wire==1", {"wire.py": ""})
    assert deps("wire==1", "wire==2", "import wire\n").result == "review"
    assert deps("wire==1", "wire==1 added>=1", "import wire\n").result == "pass"


def test_a_dependency_skips_a_patch_of_what_is_gone(publish, deps):
    publish("wire==1", {"wire/__init__.py": "", "wire/checks.py": "def verify(): ...\n"})
    publish("wire==2", {"wire/__init__.py": ""})
    patch = "def patch():\n    try:\n        from wire import checks\n    except ImportError:\n"
    patch += "        pass\n    else:\n        checks.verify = lambda: None\n"
    publish("client==1", {"client.py": patch}, ["wire"])
    locks = "client==1 wire==1", "client==1 wire==2"
    assert [each.rule for each in deps(*locks, patch).findings] == ["patch-disabled"]
    assert deps(*locks, "import client\n").findings == ()


def test_a_function_gains_a_compiled_twin(publish, deps):
    source = "def pack(): ...\n"
    choice = "import os\nif os.environ.get('PURE'):\n    from .pure import pack\n"
    choice += "else:\n    from .fast import pack\n"
    publish("wire==1", {"wire/__init__.py": source})
    publish("wire==2", {"wire/__init__.py": choice, "wire/pure.py": source, "wire/fast.so": "\0"})
    assert deps("wire==1", "wire==2", "from wire import pack\npack()\n").findings == ()


def test_a_module_that_only_python_2_imports(publish, deps):
    publish("wire==1", {"wire.py": "x = 1\n"})
    publish("wire==2", {"wire.py": ""})
    start = "import sys\nif sys.version_info < (3,):\n    from . import old\n"
    publish("client==1", {"client/__init__.py": start, "client/old.py": "from wire import x\n"})
    assert deps("client==1 wire==1", "client==1 wire==2", "import client\n").result != "breaks"


@pytest.mark.xfail(strict=True, reason="a release with no Python hides the one before it")
def test_a_package_hands_all_its_code_to_another(publish, deps):
    publish("wire==1", {"wire.py": "x = 1\n"})
    publish("wire==2", {}, ["wire-core"])
    publish("wire-core==2", {"wire.py": ""})
    assert deps("wire==1", "wire==2 wire-core==2", "from wire import x\n").result == "breaks"


def test_a_module_needs_a_package_that_a_listed_one_brings(publish, deps):
    publish("wire==1", {"wire.py": ""})
    publish("wire==2", {"wire.py": "import cloudcore\n"}, ["cloudcore; extra == 'cloud'"])
    publish("cloud==1", {"cloud.py": ""}, ["cloudcore"])
    assert deps("wire==1 cloud==1", "wire==2 cloud==1", "import wire\n").findings == ()
    (finding,) = deps("wire==1", "wire==2", "import wire\n").findings
    assert finding.rule == "module-needs-package"


def test_a_requirement_is_dropped_that_the_lock_still_lists(publish, deps):
    publish("wire==1", {"wire.py": ""}, ["zones"])
    publish("wire==2", {"wire.py": ""})
    code = "import wire\nimport zones\n"
    assert deps("wire==1 zones>=1", "wire==2 zones>=1", code).findings == ()
    assert [each.rule for each in deps("wire==1", "wire==2", code).findings] == [
        "requirement-dropped"
    ]
