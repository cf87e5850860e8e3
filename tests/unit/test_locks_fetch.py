"""The files of locked packages, from an index on loopback, a folder or an environment."""

import base64
import hashlib
import tracemalloc
import zipfile

import pytest

from pipeline.locks.fetch import fetch, releases
from pipeline.locks.model import Artifact, Lock, Pin
from pipeline.locks.read import read_installed
from pipeline.sources.cache import SourceCache
from pipeline.sources.client import connect
from pipeline.sources.indexes import Indexes
from tests.support.repos import write_files
from tests.support.sources import refusal, sdist, wheel, zipped
from tests.unit.test_sources_releases import index, no_settings, waits  # noqa: F401

# ruff: noqa: F811

LOCK = Lock("lock", {})
UP = Pin("up", "1.0")
WHEEL = "up-1.0-py3-none-any.whl"
POINTS = "[pytest11]\nup = up.plugin:main [x]\n"
pytestmark = pytest.mark.usefixtures("index")


def fetched(*pins, lock=LOCK, environments=()):
    return fetch([(pin, lock) for pin in pins], environments, SourceCache(), lambda *_: None)


def text_of(pin, **options):
    [package] = fetched(pin, **options)
    return package.tree.listing.content("up/__init__.py").decode()


def hashes(data):
    return (f"sha256:{hashlib.sha256(data).hexdigest()}",)


def test_packages_come_in_order_and_a_page_is_read_once(index):
    index.publish("1.0")
    index.publish("2.0")
    pins = [Pin("up", "2.0"), Pin("a", None, "it comes from git"), UP, Pin("up", "3.0"), UP]
    steps = []
    found = fetch([(pin, LOCK) for pin in pins], [], SourceCache(), lambda *s: steps.append(s))
    assert [each if isinstance(each, str) else each.tree.listing.label for each in found] == [
        *("2.0", "it comes from git", "1.0", "no index has version 3.0", "1.0")
    ]
    assert len(index.requests) == len(set(index.requests)) == 3
    assert steps[-1] == ("fetching", 5, 5)


def test_only_a_file_whose_hash_is_listed_is_downloaded(index):
    index.publish("1.0")
    path = index.publish("1.0", "cp311-cp311-win_amd64")
    assert "win_amd64" in text_of(UP._replace(hashes=hashes(index.pages[path])))
    assert index.requests == ["/simple/up/", path]


def test_a_hash_that_disagrees_is_an_error(index):
    path = index.publish("1.0")
    listed = hashes(index.pages[path])
    index.pages[path] = wheel("up", "1.0", {"up/__init__.py": "other"})
    for pin in (
        UP._replace(hashes=hashes(b"")),
        UP._replace(hashes=listed),
        UP._replace(artifacts=(Artifact(WHEEL, "", listed),)),
    ):
        assert f"{WHEEL} does not have a hash that the lock gives" in refusal(fetched, pin)


def test_a_mirror_stands_in_for_the_default_index(index):
    with connect(Indexes(), "up") as client:
        usual = client.default_index.rstrip("/")
    data = index.pages[index.publish("1.0")]
    artifact = Artifact(WHEEL, f"https://files.invalid/{WHEEL}", hashes(data))
    assert text_of(UP._replace(index=usual, artifacts=(artifact,))) == "# 1.0 py3-none-any"


def test_the_index_of_a_lock_is_used_and_its_urls_need_no_page(index):
    index.publish("1.0")
    path = index.publish("1.0", at="own", text="own")
    index.publish("2.0", at="own")
    pin = UP._replace(index=f"{index.url}/own")
    assert text_of(pin._replace(artifacts=(Artifact(WHEEL, index.url + path),))) == "own"
    assert index.requests == [path]
    assert (
        text_of(pin._replace(artifacts=(Artifact(WHEEL, f"{index.url}/moved/{WHEEL}"),))) == "own"
    )
    assert text_of(UP, lock=LOCK._replace(indexes=(pin.index,))) == "own"
    assert list(map(str, releases(pin, LOCK, SourceCache()))) == ["1.0", "2.0"]


def test_the_credentials_of_an_explicit_uv_index_are_found(index, tmp_path, monkeypatch):
    path = index.publish("1.0", at="own", text="own")
    index.login = base64.b64encode(b"me:secret").decode()
    pin = UP._replace(index=f"{index.url}/own", artifacts=(Artifact(WHEEL, index.url + path),))
    assert "Check the credentials" in refusal(fetched, pin)
    write_files(tmp_path, {"uv.toml": f"[[index]]\nname='own'\nurl='{pin.index}'\nexplicit=true"})
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_INDEX_OWN_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_OWN_PASSWORD", "secret")
    assert text_of(pin) == "own"


def test_a_failing_index_is_an_error_without_credentials(index):
    index.faults["/own/up/"] = 503
    lock = LOCK._replace(indexes=(index.url.replace("://", "://me:secret@") + "/own",))
    message = refusal(fetched, UP, lock=lock)
    assert "503" in message
    assert "secret" not in message


def test_a_local_wheel_needs_no_network(index, tmp_path):
    files = {"up/__init__.py": "", "up-1.0.dist-info/entry_points.txt": POINTS}
    (tmp_path / WHEEL).write_bytes(wheel("up", "1.0", files))
    (tmp_path / "bin-1.0-py3-none-any.whl").write_bytes(wheel("bin", "1.0", {"bin.so": ""}))
    up, binary = fetched(UP, Pin("bin", "1"), lock=LOCK._replace(find_links=(str(tmp_path),)))
    assert up.entry_points == (("pytest11", "up", "up.plugin", "up = up.plugin:main [x]"),)
    assert binary == "it has no Python source"
    direct = UP._replace(artifacts=(Artifact(WHEEL, WHEEL),), direct=True)
    assert fetched(direct)[0].tree.listing.files == up.tree.listing.files
    assert index.requests == []


@pytest.mark.parametrize(
    "declared",
    [
        {"src/up.egg-info/entry_points.txt": "[g]\nn = up:f"},
        {"pyproject.toml": "[project.entry-points.g]\nn = 'up:f'"},
        {"setup.cfg": "[options.entry_points]\ng =\n  n = up:f"},
    ],
)
def test_an_sdist_has_metadata_and_entry_points(tmp_path, declared):
    (tmp_path / "up-1.0.tar.gz").write_bytes(
        sdist({"up.py": "", "PKG-INFO": "Name: up"} | declared)
    )
    [(tree, points)] = fetched(UP, lock=LOCK._replace(find_links=(str(tmp_path),)))
    assert (tree.listing.content("METADATA"), tree.listing.is_wheel) == (b"Name: up", False)
    assert points == (("g", "n", "up", "n = up:f"),)


@pytest.fixture
def site(tmp_path):
    files = {
        "up/__init__.py": "here",
        "up/stray.py": "",
        "up-1.0.dist-info/METADATA": "Name: Up\nVersion: 1.0\nRequires-Dist: A_b; extra == 'x'\n",
        "up-1.0.dist-info/RECORD": "up/__init__.py,,\n../../bin/up.py,,\n",
        "up-1.0.dist-info/entry_points.txt": POINTS,
        "app-1.dist-info/METADATA": "Name: app\nVersion: 1\n",
        "app-1.dist-info/direct_url.json": '{"dir_info": {"editable": true}}',
    }
    return write_files(tmp_path / "site-packages", files)


def test_an_environment_is_a_lock(index, site):
    lock = read_installed(str(site))
    assert lock.pins == {"up": Pin("up", "1.0", requires=("a-b",), site=str(site))}
    assert lock.members == ("app",)
    [(tree, points)] = fetched(lock.pins["up"])
    assert (sorted(tree.listing.files), len(points)) == (["METADATA", "up/__init__.py"], 1)
    assert index.requests == []


def test_an_environment_serves_only_the_version_that_it_has_whole(index, site):
    index.publish("1.0", text="index")
    index.publish("2.0", text="here")
    one, two = fetched(Pin("up", "1.0.0"), Pin("up", "2.0"), environments=[str(site)])
    assert one.tree.listing.files["up/__init__.py"] == two.tree.listing.files["up/__init__.py"]
    assert two.tree.listing.label == "2.0"
    forked = UP._replace(obstacle="it comes from git", origin="abc")
    assert fetched(forked, environments=[str(site)]) == ["it comes from git"]
    (site / "up/__init__.py").unlink()
    assert text_of(UP, environments=[str(site)]) == "index"


def test_an_extra_index_that_refuses_does_not_stand_in_the_way_of_a_url(index, monkeypatch):
    path = index.publish("1.0", at="own", text="own")
    index.faults["/extra/up/"] = 403
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{index.url}/extra")
    assert text_of(UP._replace(artifacts=(Artifact(WHEEL, index.url + path),))) == "own"
    assert "denied access to up" in refusal(fetched, UP)


def test_a_large_binary_is_not_held_in_memory(tmp_path):
    data = zipped({"up/__init__.py": "", "up/big.so": bytes(2**25)}, zipfile.ZIP_STORED)
    (tmp_path / WHEEL).write_bytes(data)
    pin = UP._replace(artifacts=(Artifact(WHEEL, WHEEL, hashes(data)),), direct=True)
    tracemalloc.start()
    try:
        [package] = fetched(pin)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "up/big.so" in package.tree.listing.files
    assert peak < len(data) / 2
