"""A project with a lock, and tiny wheels for it in a folder."""

import pipeline
from tests.support.folder_index import FolderIndex
from tests.support.repos import Repo
from tests.support.sources import zipped

WITH_KEYWORD = "def connect(host, proxies=None): ...\n"
WITHOUT_KEYWORD = "def connect(host): ...\n"
USE = "import up\n\nup.connect('h', proxies={})\n"
MENDED = "import up\n\nup.connect('h')\n"


class Shop:
    """The current folder is the project's. Release 2 of `up` drops a keyword that `USE` passes."""

    def __init__(self, folder, monkeypatch):
        self.index = FolderIndex(folder / "wheels", monkeypatch)
        self.publish("up", "1", {"up/__init__.py": WITH_KEYWORD})
        self.publish("up", "2", {"up/__init__.py": WITHOUT_KEYWORD})
        self.repo = Repo(folder / "shop")
        monkeypatch.chdir(self.repo.path)
        for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
            monkeypatch.delenv(name, raising=False)

    def publish(self, name, version, files, requires=(), entry_points=""):
        path = self.index.folder / f"{name}-{version}-py3-none-any.whl"
        path.write_bytes(zipped(installed(name, version, files, requires, entry_points)))

    def bump(self, files, old="up==1", new="up==2", both="", lock="requirements.txt"):
        """Commit the files with the old pins, and leave the new ones on disk."""
        self.repo.commit(
            {"pyproject.toml": '[project]\nname = "shop"\n', lock: pins(old, both)} | files
        )
        self.repo.write({lock: pins(new, both)})

    def deps(self, **options):
        return pipeline.deps(scheduler="sync", **options)


def installed(name, version, files, requires=(), entry_points=""):
    """The files of a wheel, which are also those of its installation."""
    info = f"{name}-{version}.dist-info"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {each}" for each in requires]
    files = files | {f"{info}/METADATA": "\n".join(lines) + "\n"}
    files |= {f"{info}/WHEEL": "Wheel-Version: 1.0\n"}
    files |= {f"{info}/entry_points.txt": entry_points} if entry_points else {}
    return files | {f"{info}/RECORD": "".join(f"{path},,\n" for path in files)}


def pins(*texts):
    return "".join(f"{each}\n" for text in texts for each in text.split())


def uv_lock(packages, members=None):
    """Each package is `name==version`, with the names that it requires. Members have a folder."""
    text = 'version = 1\nrequires-python = ">=3.11"\n'
    text += f"\n[manifest]\nmembers = {[*members]}\n" if members else ""
    for pin, requires in packages.items():
        name, _, version = pin.partition("==")
        folder = (members or {"shop": "."}).get(name)
        source = f'editable = "{folder}"' if folder else 'registry = "https://index.invalid/simple"'
        needs = ", ".join(f'{{ name = "{each}" }}' for each in requires.split())
        text += f'\n[[package]]\nname = "{name}"\nversion = "{version}"\nsource = {{ {source} }}\n'
        text += f"dependencies = [{needs}]\n"
    return text


def found(report):
    return [(f.severity, f.downstream, f"{f.file}:{f.line}", f.upstream) for f in report.findings]
