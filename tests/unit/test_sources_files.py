"""Folders and archives, and symbolic links in every kind of source."""

import os
import random
import tarfile
import zipfile

import pytest

from pipeline.errors import KnockonError
from pipeline.sources import archive, folder
from pipeline.sources.load import SourceCache
from tests.support.repos import Repo, write_files
from tests.support.sources import loader, posix_only, refusal, sdist, texts, wheel, zipped

FILES = {"up/__init__.py": "a = 1", "up/m.py": "b = 2"}
MODULES = {"up": "a = 1", "up.m": "b = 2"}


@pytest.fixture
def load(tmp_path):
    return loader(tmp_path)


@pytest.fixture
def read(tmp_path, load):
    def run(name, data, **options):
        return load("audit", new=write_files(tmp_path, {name: data}) / name, **options).new

    return run


def test_equal_content_has_equal_entries_in_every_source(tmp_path, load, read):
    repo = Repo(tmp_path / "repo")
    repo.commit(FILES)
    sources = [
        load("audit", upstream=repo.path, new="HEAD").new,
        load("audit", new=repo.path).new,
        read("up-1.0-py3-none-any.whl", wheel("up", "1.0", FILES)),
        read("up.zip", zipped({f"up-1.0/{path}": text for path, text in FILES.items()})),
        read("package.zip", zipped(FILES)),
        read("windows.zip", zipped({path.replace("/", "\\"): t for path, t in FILES.items()})),
        *(read(f"up.tar.{kind}", sdist(FILES, compression=kind)) for kind in ("gz", "bz2", "xz")),
    ]
    for source in sources:
        assert source.manifest.modules == sources[0].manifest.modules
        assert texts(source) == MODULES


def test_a_wheel_s_metadata_and_data_folder(read):
    files = {f"up-1.0.data/purelib/{path}": text for path, text in FILES.items()}
    files |= {"up-1.0.data/scripts/run.py": "", "up/_vendor/x-9.dist-info/METADATA": "Version: 9"}
    source = read("up.whl", wheel("Up", "1.0", files | {"up/c.abi3.so": "\0"}))
    assert (source.manifest.name, source.manifest.version) == ("Up", "1.0")
    assert texts(source) == MODULES | {"up.c": None}


def test_a_rebuilt_archive_is_read_again(read):
    cache = SourceCache()
    assert texts(read("up.whl", wheel("up", "1", FILES), cache=cache)) == MODULES
    assert texts(read("up.whl", wheel("up", "1", {"up.py": ""}), cache=cache)) == {"up": ""}


def test_environments_and_build_output_are_left_out(tmp_path, load):
    noise = ["myenv/pyvenv.cfg", "myenv/lib/x/__init__.py", "build/lib/up/old.py", ".tox/a/b.py"]
    noise += ["up/env/pyvenv.cfg", "up/env/x.py", "up/__pycache__/m.py", "up/.#m.py"]
    root = write_files(tmp_path / "up", FILES | dict.fromkeys(noise, ""))
    assert texts(load("audit", new=root).new) == MODULES


@posix_only
def test_a_pipe_named_like_a_module_is_not_opened(tmp_path, load):
    root = write_files(tmp_path / "up", FILES)
    os.mkfifo(root / "up/pipe.py")
    assert texts(load("audit", new=root).new) == MODULES


def test_an_unreadable_folder_matters_only_inside_a_package(tmp_path, load, monkeypatch):
    root = write_files(tmp_path / "up", FILES | {"locked/x.txt": ""})
    scandir = os.scandir

    def denied(path):
        if os.path.basename(path) == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", denied)
        assert texts(load("audit", new=root).new) == MODULES
        write_files(root, {"up/locked/x.py": ""})
        assert "cannot read the folder up/locked" in refusal(load, "audit", new=root)


LINKS = {
    "up/alias.py": "m.py",
    "up/chain.py": "alias.py",
    "up/shared": "../docs",
    "up/loop": ".",
    "up/self.py": "self.py",
    "up/out.py": "../../secret.py",
    "up/outside": "../..",
    "up/dangling.py": "x = 1",
    "up/LICENSE": "../../LICENSE",
}


@posix_only
@pytest.mark.parametrize("kind", ["folder", "commit", "sdist"])
def test_links_are_followed_only_inside_the_tree(tmp_path, load, kind):
    write_files(tmp_path, {"secret.py": "secret"})
    files = FILES | {"docs/s.py": "c = 3"}
    links = LINKS | {"up/absolute.py": str(tmp_path / "secret.py")}
    repo = Repo(tmp_path / "repo")
    repo.write(files)
    for path, target in links.items():
        (repo.path / path).symlink_to(target)
    repo.commit({})
    members = {path: (tarfile.SYMTYPE, target) for path, target in links.items()}
    packed = write_files(tmp_path, {"up.tar.gz": sdist(files, members)}) / "up.tar.gz"
    source, revision = packed if kind == "sdist" else repo.path, "HEAD" * (kind == "commit") or None

    assert texts(load("audit", upstream=source, new=revision).new) == MODULES | {
        "up.alias": "b = 2",
        "up.chain": "b = 2",
        "up.shared.s": "c = 3",
        **dict.fromkeys(["up.self", "up.out", "up.outside", "up.dangling", "up.absolute"]),
    }
    # In a downstream, such a gap would be code that passes unchecked.
    options = {"new": tmp_path / "trivial", "downstream": source, "downstream_rev": revision}
    assert "symbolic link" in refusal(load, "audit", **options)
    write_files(tmp_path, {"c.toml": "exclude = ['up/out*', 'up/self.py', 'up/[ad][ab]*']"})
    assert load("audit", **options, config=tmp_path / "c.toml").downstreams[0].manifest.name == "up"


@posix_only
def test_a_config_file_does_not_lead_out_of_the_tree(tmp_path, load):
    root = write_files(tmp_path / "up", FILES)
    (tmp_path / "trivial/knockon.toml").symlink_to(write_files(tmp_path, {"x": "secret = 1"}) / "x")
    assert "leads out" in refusal(load, "audit", new=root)


def test_a_hard_link_in_an_sdist(read):
    source = read("up.tgz", sdist(FILES, {"up/h.py": (tarfile.LNKTYPE, "up-1.0/up/m.py")}))
    assert texts(source)["up.h"] == "b = 2"


def test_links_that_multiply_are_refused(read):
    links = {f"up/d{i}/{n}": (tarfile.SYMTYPE, f"../d{i + 1}") for i in range(30) for n in "ab"}
    assert "symbolic links" in refusal(read, "up.tgz", sdist(FILES | {"up/d30/x.py": ""}, links))


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("up.whl", b""),
        ("up.whl", b"<html>Not found</html>"),
        ("up.whl", wheel("up", "1", FILES)[:-30]),
        ("up.whl", zipped(FILES | {"../escape.py": ""})),
        ("up.whl", zipped(FILES, zipfile.ZIP_BZIP2)),
        ("up.tar.gz", sdist(FILES)[:-6]),
        ("up.tar", sdist(FILES, compression="")[:1024]),
        ("up.tar", sdist(FILES, compression="").replace(b"m.py", b"n.py")),
    ],
    ids=["empty", "html", "cut zip", "escape", "bzip2", "cut gzip", "cut tar", "bad header"],
)
def test_a_damaged_archive_is_refused(read, name, data):
    assert "not a readable wheel or sdist" in refusal(read, name, data)


@pytest.mark.parametrize("name", ["up.whl", "up.tar.gz"])
def test_a_flipped_byte_never_crashes_or_changes_a_module_s_text(read, name):
    whole = wheel("up", "1", FILES) if name == "up.whl" else sdist(FILES)
    rng = random.Random(0)
    for _ in range(60):
        data = bytearray(whole)
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        try:
            found = texts(read(name, bytes(data)))
        except KnockonError:
            continue
        assert found == MODULES


@pytest.mark.parametrize("name", ["up.whl", "up.tar.gz"])
@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_FILE_BYTES", "MAX_SOURCE_BYTES"])
def test_archive_limits(read, monkeypatch, name, limit):
    files = FILES | {"up/big.py": "#" * 9000}
    monkeypatch.setattr(archive, limit, 2 if limit == "MAX_FILES" else 8000)
    data = wheel("up", "1", files) if name == "up.whl" else sdist(files)
    assert "over a limit" in refusal(read, name, data)


def test_a_tar_header_cannot_claim_unbounded_memory(read):
    header = tarfile.TarInfo("pax")
    header.type, header.size = tarfile.XHDTYPE, 2**32
    assert "up.tar" in refusal(read, "up.tar", header.tobuf(tarfile.USTAR_FORMAT))


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_FILE_BYTES", "MAX_SOURCE_BYTES"])
def test_folder_limits(tmp_path, load, monkeypatch, limit):
    root = write_files(tmp_path / "big", FILES)
    monkeypatch.setattr(folder, limit, 1)
    assert str(root) in refusal(load, "audit", new=root)
