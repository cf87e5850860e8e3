"""Shorthands for the tests of sources."""

import io
import os
import tarfile
import zipfile

import pytest

from pipeline.errors import KnockonError
from pipeline.request import request_from
from pipeline.sources.load import SourceCache, load
from tests.support.repos import write_files

posix_only = pytest.mark.skip_on(os.name == "nt", reason="needs symbolic links, fork or signals")


def loader(tmp_path):
    """`load` with the API's keywords, and a trivial downstream unless one is given."""
    down = write_files(tmp_path / "trivial", {"down/__init__.py": ""})

    def run(mode="check", cache=None, **options):
        return load(request_from({"downstream": down} | options), mode, cache or SourceCache())

    return run


def refusal(function, *args, **kwargs):
    with pytest.raises(KnockonError) as caught:
        function(*args, **kwargs)
    assert caught.value.remedy
    return str(caught.value)


def texts(source):
    """Each module's text, or None where there is none to read."""
    return {
        name: source.blobs.read(entry.blob).decode() if entry.blob else None
        for name, entry in source.manifest.modules.items()
    }


def wheel(name, version, files):
    metadata = {f"{name}-{version}.dist-info/METADATA": f"Name: {name}\nVersion: {version}\n"}
    return zipped(files | metadata)


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return buffer.getvalue()


def sdist(files, links=None, compression="gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for path, text in files.items():
            info = tarfile.TarInfo(f"up-1.0/{path}")
            info.size = len(text.encode())
            archive.addfile(info, io.BytesIO(text.encode()))
        for path, (kind, target) in (links or {}).items():
            info = tarfile.TarInfo(f"up-1.0/{path}")
            info.type, info.linkname = kind, target
            archive.addfile(info)
    return buffer.getvalue()
