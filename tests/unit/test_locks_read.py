"""Lock files of every format, read through a table of files."""

import pytest

from pipeline.locks.model import Artifact
from pipeline.locks.read import find_locks, is_lock, read_lock
from pipeline.locks.target import allows, python_for
from tests.support.repos import write_files
from tests.support.sources import refusal

COMMIT = "ab" * 20
INDEX = 'source = { registry = "https://index.invalid/simple" }'
UV = f"""\
version = 1
requires-python = ">=3.12"

[manifest]
members = ["app", "kit"]

[[package]]
name = "app"
source = {{ virtual = "." }}
dependencies = [
    {{ name = "num", version = "1.0", marker = "python_full_version < '3.13'" }},
    {{ name = "num", version = "2.0", marker = "python_full_version >= '3.13'" }},
    {{ name = "win", marker = "sys_platform == 'win32'" }},
    {{ name = "shared", marker = "sys_platform == 'win32'" }},
]

[[package]]
name = "kit"
version = "0.1"
source = {{ editable = "kit" }}
[package.dev-dependencies]
dev = [{{ name = "forked", marker = "extra == 'extra-3-kit-cpu'" }}]

[[package]]
name = "num"
version = "1.0"
{INDEX}
wheels = [{{ url = "https://files.invalid/num-1.0%2Bx-py3-none-any.whl", hash = "sha256:aa" }}]
[package.optional-dependencies]
fast = [{{ name = "shared" }}]

[[package]]
name = "num"
version = "2.0"
{INDEX}

[[package]]
name = "win"
version = "1.0"
{INDEX}
dependencies = [{{ name = "below" }}]

[[package]]
name = "below"
version = "1.0"
source = {{ directory = "../below" }}

[[package]]
name = "shared"
version = "1.0"
{INDEX}

[[package]]
name = "forked"
version = "1.0"
source = {{ git = "https://git.invalid/forked?rev=main#{COMMIT}" }}
"""
POETRY = """\
[[package]]
name = "Web_Kit"
version = "1.0"
python-versions = ">=3.6,!=3.7.*"
[package.dependencies]
paint = {version = "*", markers = "sys_platform == 'win32'"}
num = [{version = "^1.2", python = "<3.12"}, {version = "^2", python = ">=3.12"}]
[package.source]
type = "legacy"
url = "https://index.invalid/simple"

[[package]]
name = "paint"
version = "0.4"

[[package]]
name = "num"
version = "1.5"

[[package]]
name = "num"
version = "2.0"

[metadata]
python-versions = "^3.8"
content-hash = "0"
[metadata.files]
web-kit = [{file = "web_kit-1.0.tar.gz", hash = "sha256:aa"}]
"""
PDM = """\
[metadata]
lock_version = "4.5.0"
[[metadata.targets]]
requires_python = "==3.13.*"

[[package]]
name = "web"
version = "1.0"
dependencies = ["Core>=1"]
files = [{file = "web-1.0-py3-none-any.whl", hash = "sha256:aa"}]

[[package]]
name = "web"
version = "1.0"
extras = ["fast"]
dependencies = ["web==1.0", "speed; os_name == 'posix'"]

[[package]]
name = "old"
version = "1.0"
marker = "python_version < '3.13'"
git = "https://git.invalid/old"
revision = "abc"
"""
PYLOCK = """\
lock-version = "1.0"
created-by = "hand"

[[packages]]
name = "app"
directory = {path = ".", editable = true}

[[packages]]
name = "web"
marker = "'dev' in dependency_groups"
wheels = [{path = "wheels/web-1.0-py3-none-any.whl", hashes = {sha256 = "aa"}}]

[[packages]]
name = "win"
version = "1.0"
marker = "'dev' in dependency_groups and os_name == 'nt'"
vcs = {type = "git", url = "https://git.invalid/win", commit-id = "abc"}
"""
REQUIREMENTS = "# café\nWeb[a, b] == 1.0 \\\n  --hash=sha256:aa \\\n  --hash sha256:bb  # via x\n"
SAMPLES = {
    "uv.lock": UV,
    "poetry.lock": POETRY,
    "pdm.lock": PDM,
    "pylock.dev.toml": PYLOCK,
    "requirements.txt": REQUIREMENTS,
}


def lock_of(path, text, others=None):
    files = {path: text} | (others or {})
    return read_lock(
        path, {k: v.encode() if isinstance(v, str) else v for k, v in files.items()}.get
    )


def applying(lock):
    return {name: pin.version for name, pin in lock.pins.items() if pin.applies}


def test_a_uv_workspace_is_read_for_one_platform():
    lock = lock_of("uv.lock", UV)
    assert lock.members == ("app", "kit")
    assert applying(lock) == {"forked": "1.0", "num": "1.0", "shared": "1.0"}
    assert lock.warnings == (
        "uv.lock has several versions of num: 1.0 is taken, for Python 3.12 on Linux x86-64, "
        "and not 2.0",
    )
    num, forked, below = (lock.pins[name] for name in ("num", "forked", "below"))
    assert (num.requires, num.index) == (("shared",), "https://index.invalid/simple")
    assert num.artifacts[0].filename == "num-1.0+x-py3-none-any.whl"
    assert (forked.obstacle, forked.origin) == ("it comes from git", COMMIT)
    assert (below.obstacle, below.origin) == ("it comes from a path", "../below")


def test_the_paths_of_an_old_poetry_lock_start_in_the_project():
    project = "[tool.poetry]\nname = 'app'\n[tool.poetry.dependencies]\nweb-kit = '*'\n"
    lock = lock_of("a/poetry.lock", POETRY, {"a/pyproject.toml": project})
    assert applying(lock) == {"num": "1.5", "web-kit": "1.0"}
    assert lock.pins["web-kit"].artifacts == (Artifact("web_kit-1.0.tar.gz", "", ("sha256:aa",)),)
    assert lock.pins["web-kit"].index == "https://index.invalid/simple"
    direct = lock_of("poetry.lock", POETRY, {"pyproject.toml": project + "paint = '*'"})
    assert "paint" in applying(direct)
    assert "paint" in applying(lock_of("poetry.lock", POETRY))


@pytest.mark.parametrize(("groups", "applies"), [('["main"]', False), ('["main", "dev"]', True)])
def test_a_new_poetry_lock_has_a_marker_for_each_group(groups, applies):
    text = f"""[[package]]\nname = "a"\nversion = "1"\ngroups = {groups}
markers = {{main = "os_name == 'nt'"}}\n[metadata]\n"""
    assert lock_of("poetry.lock", text).pins["a"].applies is applies


def test_pdm_joins_the_entries_of_extras():
    project = "[[tool.pdm.source]]\nname = 'own'\nurl = 'https://index.invalid/'"
    lock = lock_of("pdm.lock", PDM, {"pyproject.toml": project})
    assert (applying(lock), lock.python, lock.warnings) == ({"web": "1.0"}, "3.13", ())
    assert lock.pins["web"].requires == ("core", "speed")
    assert lock.pins["web"].artifacts[0].hashes == ("sha256:aa",)
    assert (lock.pins["old"].origin, lock.indexes) == ("abc", ("", "https://index.invalid/"))


def test_any_group_of_a_pylock_may_be_installed():
    lock = lock_of("a/pylock.toml", PYLOCK)
    assert (applying(lock), lock.members) == ({"web": "1.0"}, ("app",))
    assert lock.pins["web"].artifacts[0].url == "a/wheels/web-1.0-py3-none-any.whl"
    assert lock.pins["web"].requires is None


def test_includes_constraints_and_options(monkeypatch):
    monkeypatch.setenv("HOST", "index.invalid")
    others = {
        "req/base.txt": "-c ../pins.txt\n-r dev.txt\nweb>=1\nloose>=1\n-i https://${HOST}/simple",
        "pins.txt": "web==1.2 --hash=sha256:aa\nunused==1\nloose<3",
        "pyproject.toml": "[project]\nname = 'App'",
    }
    text = "-rbase.txt\n--extra-index-url=https://more.invalid\n-f https://links.invalid\n-e .[dev]"
    lock = lock_of("req/dev.txt", text, others)
    assert applying(lock) == {"loose": None, "web": "1.2"}
    assert (lock.pins["loose"].origin, lock.pins["web"].hashes) == ("<3,>=1", ("sha256:aa",))
    assert lock.indexes == ("https://index.invalid/simple", "https://more.invalid")
    assert lock.find_links == ("https://links.invalid",)
    assert lock.files == ("req/dev.txt", "req/base.txt", "pins.txt")
    assert lock.members == ("app",)


@pytest.mark.parametrize(
    ("line", "version", "obstacle", "origin"),
    [
        ("a", None, "it is not pinned", ""),
        ("a==1.*", None, "it is not pinned", "==1.*"),
        ("a===1.0;os_name=='posix'", "1.0", "", ""),
        ("a==1; python_version<'3.9'\na==2; python_version>='3.9'", "2", "", ""),
        ("a==1; python_version>='3.13'", "1", "", ""),
        (f"a @ git+https://me:secret@git.invalid/a@{COMMIT}", None, "it comes from git", COMMIT),
        (f"-e git+https://git.invalid/b.git@{COMMIT}#egg=a", None, "it comes from git", COMMIT),
        (f"git+ssh://git@git.invalid/me/a.git@{COMMIT}", None, "it comes from git", COMMIT),
        ("-e libs/a", None, "it comes from a path", "libs/a"),
        ("-e a", None, "it comes from a path", "./a"),
        ("./a[x] ; os_name == 'posix'", None, "it comes from a path", "./a"),
        ("https://f.invalid/a-1.zip", None, "it comes from a URL", "https://f.invalid/a-1.zip"),
        ("https://f.invalid/a-1.0-py3-none-any.whl#sha256=aa", "1.0", "", ""),
        (".\\wheels\\a-1.0-py3-none-any.whl", "1.0", "", ""),
    ],
)
def test_a_line_as_people_write_it(line, version, obstacle, origin):
    [pin] = lock_of("requirements.txt", line).pins.values()
    assert (*pin[:4], pin.applies) == ("a", version, obstacle, origin, True)


def test_a_file_for_windows_keeps_its_packages_but_they_do_not_apply():
    lock = lock_of("requirements.txt", "a==1; os_name == 'nt'\nb; os_name == 'nt'")
    assert (list(lock.pins), applying(lock), lock.python) == (["a", "b"], {}, "3.11")


@pytest.mark.parametrize("name", SAMPLES)
def test_neither_the_encoding_nor_the_name_changes_the_pins(name):
    pins = lock_of(name, SAMPLES[name]).pins
    assert pins
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        data = SAMPLES[name].replace("\n", "\r\n").encode(encoding)
        assert lock_of(name, data).pins == lock_of("old.lock", data).pins == pins


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("uv.lock", "version = 1\n<<<<<<< HEAD\n", "uv.lock:2: a merge conflict"),
        ("uv.lock", "version = 1\n\nname = \n", "uv.lock:3: this is not valid TOML"),
        ("uv.lock", "", "uv.lock:1: the lock is malformed"),
        ("uv.lock", "version = 2", "uv.lock:1: version 2"),
        ("uv.lock", UV.replace('name = "kit"', ""), "uv.lock:17: the lock is malformed"),
        ("poetry.lock", POETRY.replace('"0.4"', "4"), "poetry.lock:12: the lock is malformed"),
        ("poetry.lock", POETRY.partition("[metadata]")[0], "`metadata`"),
        ("pylock.toml", PYLOCK.replace('name = "web"', ""), "pylock.toml:8: the lock is"),
        ("Pipfile.lock", '{"default": {}}', "not a lock in a format that knockon reads"),
        ("r.txt", "a==1\nb=1", "r.txt:2: 'b=1' is not a requirement"),
        ("r.txt", "\n-r gone.txt", "r.txt:2: there is no file gone.txt"),
        ("r.txt", "a==1\n --hash=sha256:aa", "r.txt:2: this hash follows no requirement"),
        ("r.txt", "--index-urll https://me:secret@i.invalid", "r.txt:1: the options"),
        ("r.txt", "a b @ https://me:secret@i.invalid", "r.txt:1: this line is not"),
    ],
)
def test_a_malformed_lock_is_named_with_its_line(name, text, said):
    message = refusal(lock_of, name, text)
    assert said in message
    assert "secret" not in message


def test_ranges_as_pip_and_poetry_write_them():
    ranges = ("", "^3.8", ">=3.12,<4", "~3.9", "==3.12.3", ">=2.7 <3.0 || >=3.13", "3.10.*")
    assert [python_for(each) for each in ranges] == [
        *("3.11", "3.11", "3.12", "3.9", "3.12.3", "3.13", "3.10")
    ]
    assert allows("^0.4.1", "0.4.9") and not allows("^0.4.1", "0.5")


def test_a_projects_locks_come_best_first():
    best = ["uv.lock", "pdm.lock", "requirements.txt", "requirements-dev.txt", "requirements/a.txt"]
    assert find_locks([*reversed(best), "docs/requirements.txt", "notes.txt"]) == best


def test_locks_are_told_from_other_sources(tmp_path, monkeypatch):
    files = ("venv/pyvenv.cfg", "venv/lib/python3.11/site-packages/a.py", "project/setup.py")
    monkeypatch.chdir(write_files(tmp_path, dict.fromkeys((*files, "uv.lock.orig"), "")))
    assert all(map(is_lock, ("uv.lock", "a/dev.txt", "venv", "uv.lock.orig")))
    assert not any(map(is_lock, ("project", "filelock-1.tar.gz", "HEAD~1", "fix-lock", "1.0")))
