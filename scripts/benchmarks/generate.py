"""A seeded upstream with a history, and a downstream that imports, calls and subclasses it."""

import random
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.subject import Range, Subject

Files = dict[str, str]

_UNITS = 8  # classes and functions in a module
_UPSTREAM_PER_DOWNSTREAM = 4
# Most commits leave every interface alone, as in a real project.
_EDITS = {"docs": 25, "body": 60, "parameter": 12, "keyword": 3}


def generate(folder: Path, modules: int, commits: int) -> Subject:
    """The last commit removes a keyword that downstream passes; the one before changes no code."""
    up, down = folder / "upstream", folder / "downstream"
    _repository(up, _history(modules, commits))
    count = max(modules // _UPSTREAM_PER_DOWNSTREAM, 1)
    users = {f"down/m{n}.py": _downstream(n, modules) for n in range(count)}
    _repository(down, [{"down/__init__.py": "", **users}])
    return Subject(
        {"upstream": str(up), "downstream": str(down)},
        [Range("main~1", "main", "main")],
        Range(f"main~{commits}", "main", "main"),
    )


def _history(modules: int, commits: int) -> Iterator[Files]:
    chance = random.Random(0)
    states = [dict.fromkeys(_EDITS, 0) for _ in range(modules)]

    def edit(number: int, kind: str) -> Files:
        states[number][kind] += 1
        if kind == "docs":
            return {f"docs/m{number}.md": f"Revision {states[number][kind]}\n"}
        return {f"up/m{number}.py": _upstream(number, states[number])}

    yield {"up/__init__.py": ""} | {f"up/m{n}.py": _upstream(n, states[n]) for n in range(modules)}
    for kind in chance.choices(list(_EDITS), list(_EDITS.values()), k=commits - 2):
        yield edit(chance.randrange(1, modules), kind)
    yield edit(0, "docs")
    yield edit(0, "keyword")


def _upstream(number: int, state: dict[str, int]) -> str:
    keyword = "" if state["keyword"] % 2 else ", retries=0"
    added = "".join(f", option{n}=None" for n in range(state["parameter"] % 4))
    parent = (number - 1) // 4
    text = f"from up import m{parent} as parent\n" if number else ""
    for unit in range(_UNITS):
        base = f"(parent.Part{unit})" if number else ""
        text += f"""

class Part{unit}{base}:
    def __init__(self, size: int, name: str = ""):
        self.size = size
        self.name = name

    def step(self, batch, *, scale: float = 1.0) -> tuple[int, str]:
        total = {state["body"]}
        for item in batch:
            if item > self.size:
                total += int(item * scale)
        return total, self.name

    def run(self, batch):
        return self.step(batch, scale=2.0)


def make{unit}(size{keyword}{added}) -> Part{unit}:
    return Part{unit}(size, name="m{number}")
"""
    return text


def _downstream(number: int, modules: int) -> str:
    chance = random.Random(number)
    used = [number, *(chance.randrange(modules // 2) for _ in range(_UNITS - 1))]
    text = "".join(f"from up.m{n} import Part{unit}, make{unit}\n" for unit, n in enumerate(used))
    for unit in range(_UNITS):
        text += f"""

class Own{unit}(Part{unit}):
    def __init__(self, size):
        super().__init__(size, name="own{number}")

    def step(self, batch, *, scale=1.0):
        total, name = super().step(batch, scale=scale)
        return total + self.size, name


def use{unit}(batch):
    part = make{unit}(len(batch), retries=3)
    total, _ = part.step(batch)
    return total, Own{unit}(part.size).run(batch)
"""
    return text


def _repository(path: Path, commits: Iterable[Files]) -> None:
    stream = []
    for number, files in enumerate(commits):
        subject = f"Change {number}"
        stream.append(
            f"commit refs/heads/main\ncommitter B <b@example.invalid> {10**9 + number} +0000\n"
            f"data {len(subject)}\n{subject}\n"
        )
        stream += (f"M 644 inline {name}\ndata {len(t)}\n{t}\n" for name, t in files.items())
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", path], check=True)
    load = ["git", f"--git-dir={path}", "fast-import", "--quiet"]
    subprocess.run(load, input="".join(stream).encode(), check=True)
