"""A package index in a folder, which pip's settings name for the length of a test."""

import os

from tests.support.sources import zipped


class FolderIndex:
    def __init__(self, folder, monkeypatch):
        self.folder = folder
        folder.mkdir()
        for name in [each for each in os.environ if each.startswith(("PIP_", "UV_"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("UV_NO_CONFIG", "1")
        monkeypatch.setenv("PIP_NO_INDEX", "1")
        monkeypatch.setenv("PIP_FIND_LINKS", str(folder))

    def publish(self, name, releases, requires=()):
        """A wheel for each version, from its `__init__.py`. With None, the file is damaged."""
        for version, text in releases.items():
            lines = [f"Name: {name}", f"Version: {version}"]
            lines += [f"Requires-Dist: {each}" for each in requires]
            files = {
                f"{name}/__init__.py": text or "",
                f"{name}-{version}.dist-info/METADATA": "\n".join(lines) + "\n",
            }
            path = self.folder / f"{name}-{version}-py3-none-any.whl"
            path.write_bytes(b"PK, and no more" if text is None else zipped(files))
        return path
