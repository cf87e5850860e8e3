import pytest

from pipeline.sources.blobs import blob_id
from stages.verify import Listing, Refusal
from stages.verify.manifests import (
    is_excluded,
    share_namespaces,
    verify_downstream,
    verify_upstream,
)

TWO = "a/__init__.py a_x/__init__.py a_y.py tests/__init__.py"
PKGUTIL = "__path__ = __import__('pkgutil').extend_path(__path__, __name__)\n"


def listing(paths, contents=None, **fields):
    files = dict.fromkeys(paths.split(), "") | (contents or {})
    blobs = {blob_id(text.encode()): text.encode() for text in files.values()}
    ids = {path: blob_id(text.encode()) for path, text in files.items()}
    return Listing(label="it", origin="it", files=ids, read=blobs.__getitem__, **fields)


def named(name, more=""):
    return {"pyproject.toml": f'[project]\nname = "{name}"\n{more}'}


def manifest(*args, **fields):
    return verify_upstream([listing(*args, **fields)])[0]


@pytest.mark.parametrize(
    ("paths", "contents", "packages"),
    [
        ("up/__init__.py tests/__init__.py docs/conf.py setup.py tools/x.py helper.py", {}, "up"),
        ("src/up/__init__.py src/_up/__init__.py noise/__init__.py", {}, "_up up"),
        ("src/__init__.py src/up/__init__.py", {}, "up"),
        ("src/__init__.py src/app.py src/util/__init__.py", {}, "src"),
        ("lib/yaml/__init__.py yaml/_yaml.pyx", {}, "yaml"),
        ("python/up/__init__.py src/gen.py", {}, "up"),
        ("six.py test_six.py setup.py conftest.py", {}, "six"),
        ("src/one.py", {}, "one"),
        ("up/a.py up/sub/b.py", {}, "up"),
        ("src/ns/sdk/__init__.pyi src/ns/sdk/version.py src/ns/sdk/t/__init__.py", {}, "ns.sdk"),
        ("ns/a/__init__.py ns/b/__init__.py", {}, "ns.a ns.b"),
        ("a/b/c/__init__.py", {"a/__init__.py": PKGUTIL, "a/b/__init__.py": PKGUTIL}, "a.b.c"),
        ("a/b/__init__.py", {"a/__init__.py": PKGUTIL + "from a.b import x\n"}, "a"),
        ("a/__init__.py a/b/__init__.py", named("a-b"), "a.b"),
        ("a/__init__.py a/b/__init__.py", named("a"), "a"),
        ("jaraco/text.py", named("jaraco.text"), "jaraco.text"),
        ("my_up/__init__.py other/__init__.py", named("My.Up"), "my_up"),
        ("dateutil/__init__.py other/__init__.py", named("python-dateutil"), "dateutil"),
        ("tools/__init__.py other/__init__.py", named("tools"), "tools"),
        ("a/__init__.py b/__init__.py", {"setup.py": "setup(x=E(name='a'), name='b')"}, "b"),
        ("a/__init__.py b/__init__.py", {"setup.cfg": "[metadata]\nname = b\n"}, "b"),
        (TWO, {"setup.cfg": "[metadata]\nname=a\n[options]\npackages=\n a\n a_x.b"}, "a a_x"),
        (TWO, {"setup.cfg": "[metadata]\nname=a\n[options]\npackages=find:"}, "a a_x"),
        (TWO, {"setup.py": "setup(name='a', packages=['a', 'a_x'])"}, "a a_x"),
        (TWO, {"setup.py": "setup(name='a', packages=find_packages())"}, "a a_x"),
        (TWO, {"setup.py": "setup(name='a', packages=['a'], py_modules=['a_y'])"}, "a a_y"),
        (TWO, named("a", "[tool.setuptools.packages.find]\ninclude = ['a*']"), "a a_x"),
        (TWO, named("a", "[tool.setuptools.packages.find]"), "a a_x"),
        ("a/__init__.py", {"pyproject.toml": "not [ toml", "setup.cfg": "nor ini"}, "a"),
        (
            "a/__init__.py b/__init__.py c/__init__.py",
            named("x", "[tool.setuptools.packages.find]\ninclude = ['a*', 'b.*']"),
            "a b",
        ),
        (
            "code/py/a/__init__.py b/__init__.py",
            named("x", "[tool.hatch.build.targets.wheel]\npackages = ['code/py/a']"),
            "a",
        ),
    ],
)
def test_detection(paths, contents, packages):
    assert manifest(paths, contents).packages == tuple(packages.split())


def test_every_package_of_a_wheel_counts():
    found = manifest("a/__init__.py tools/__init__.py c.py d.abi3.so 0f__mypyc.so", is_wheel=True)
    assert found.packages == ("a", "c", "d", "tools")


@pytest.mark.parametrize(
    ("paths", "packages", "words"),
    [
        ("a/__init__.py b/__init__.py", (), "a, b"),
        ("tests/__init__.py setup.py", (), "no Python package"),
        ("x/a/pyproject.toml x/a/a/__init__.py b/setup.py b/b.py", (), "projects: b, x/a"),
        ("__init__.py a.py", (), "itself a package"),
        ("a/__init__.py", ("a", "typo"), "It has: a."),
        ("libs/core/a/__init__.py", ("a",), "one in libs/core"),
    ],
)
def test_refusals(paths, packages, words):
    refusal = verify_upstream([listing(paths)], packages)
    assert isinstance(refusal, Refusal)
    assert words in f"{refusal.problem} {refusal.remedy}"


def test_which_file_is_the_module():
    found = manifest(
        "up/__init__.py up/both.py up/both/__init__.py up/typed.py up/typed.pyi up/lone.pyi "
        "up/fast.cpython-311-x86_64-linux-gnu.so up/fast.pyi up/raw.pyd up/cy.pyx up/built.py "
        "up/built.so up/bare/deep/m.py up/x.py/inner.py up/a.b.py up/0001_first.py upper.py"
    )
    assert {name: (entry.path, entry.kind) for name, entry in found.modules.items()} == {
        "up": ("up/__init__.py", "source"),
        "up.both": ("up/both/__init__.py", "source"),
        "up.typed": ("up/typed.py", "source"),
        "up.lone": ("up/lone.pyi", "stub"),
        "up.fast": ("up/fast.pyi", "stub"),
        "up.raw": ("up/raw.pyd", "compiled"),
        "up.cy": ("up/cy.pyx", "compiled"),
        "up.built": ("up/built.py", "source"),
        "up.bare.deep.m": ("up/bare/deep/m.py", "source"),
        "up.0001_first": ("up/0001_first.py", "source"),
    }
    assert found.modules["up.raw"].blob == ""


def test_a_stale_copy_under_another_root_hides_no_removal():
    assert list(manifest("src/up/__init__.py lib/up/__init__.py lib/up/gone.py").modules) == ["up"]


def test_both_sides_get_the_union_of_packages():
    old, new = verify_upstream([listing("src/a.py src/b.py"), listing("src/a.py src/c.py")])
    assert old.packages == new.packages == ("a", "b", "c")
    assert list(new.modules) == ["a", "c"]


def test_one_side_settles_the_doubt_of_the_other():
    sides = [listing("a/__init__.py"), listing("a/__init__.py b/__init__.py")]
    assert verify_upstream(sides)[1].packages == ("a",)


def test_a_renamed_package_is_removed_but_a_misplaced_one_is_refused():
    old = listing("a/__init__.py")
    assert verify_upstream([old, listing("b/__init__.py")], ("a",))[1].modules == {}
    assert isinstance(verify_upstream([old, listing("libs/y/a/__init__.py")]), Refusal)
    assert isinstance(verify_upstream([old, listing("")]), Refusal)
    assert isinstance(verify_upstream([listing("b/__init__.py"), old], ("a",)), Refusal)


@pytest.mark.parametrize(
    ("contents", "tags", "version"),
    [
        (named("up", 'version = "1"') | {"up/__init__.py": "__version__ = '2'"}, ("v3",), "1"),
        ({"PKG-INFO": "Name: up\r\nVersion: 1.5\r\n\r\nVersion: 9"}, (), "1.5"),
        ({"up/__init__.py": "\ufeff__version__: str = '2'  # hi\r\n"}, ("v3",), "2"),
        ({"up/_version.py": "__version__ = version = '2.1.dev0'\n"}, (), "2.1.dev0"),
        ({"up/version.py": "try:\n    x\nexcept E:\n    __version__ = '0.1'\n"}, (), None),
        ({"up/__init__.py": "__version__ = '1'\n__version__ += '.post1'\n"}, (), None),
        ({"up/__init__.py": "__version__ = 'dev'"}, (), None),
        (named("up", 'version = "0.0.0"'), ("v3.0",), "3.0"),
        ({}, ("nightly", "v3.0rc1", "v3.0"), "3.0"),
        ({}, ("2024-01-01", "latest"), None),
    ],
)
def test_version(contents, tags, version):
    assert manifest("up/__init__.py", contents, tags=tags).version == version


def test_a_namespace_that_both_sides_fill_is_split():
    up = manifest("ns/core.py")
    down = verify_downstream(listing("ns/plugin.py"), upstream=[up])
    assert share_namespaces([up], [down])[0].packages == ("ns.core",)
    assert share_namespaces([down], [up])[0].packages == ("ns.plugin",)


def test_upstream_is_not_its_own_downstream():
    up = [manifest("a/__init__.py")]
    assert verify_downstream(listing("a/__init__.py b/__init__.py"), upstream=up).packages == ("b",)
    assert "--downstream" in verify_downstream(listing("a/__init__.py"), upstream=up).remedy


def test_an_excluded_module_exists_but_is_not_read():
    files = listing("down/__init__.py down/vendor/x.py")
    entry = verify_downstream(files, exclude=("down/vendor",)).modules["down.vendor.x"]
    assert (entry.kind, entry.blob) == ("compiled", "")
    assert isinstance(verify_downstream(files, exclude=("*",)), Refusal)


@pytest.mark.parametrize(
    ("pattern", "excluded"),
    [
        *((p, True) for p in ("a/b", "a/b/", "./a/*", "a\\b", "**/c.py", "**/a", "a/**/b/c.py")),
        *((p, False) for p in ("b", "a/b/c", "A/b", "")),
    ],
)
def test_exclude_globs(pattern, excluded):
    assert is_excluded("a/b/c.py", (pattern,)) is excluded
