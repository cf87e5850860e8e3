"""A search for a word misses no module, before or after the words are listed."""

import random

import pytest

from pipeline.engine import searches
from stages.model.manifest import Entry

WORDS = [f"word_{letter}" for letter in "abcdefghijkl"]


class Project:
    def __init__(self, seed):
        self.random, self.sources, self.modules, self.reads = random.Random(seed), {}, {}, 0

    def edited(self, count):
        """Its next snapshot, with modules added, removed, and edited by a paragraph."""
        self.modules = dict(self.modules)
        for name in self.random.choices([f"m{number}" for number in range(12)], k=count):
            was = self.modules.pop(name, None)
            if self.random.random() < 0.9:
                lines = self.sources[was.blob].split(b"\n\n")[-1:] if was else []
                blob = str(len(self.sources))
                self.sources[blob] = b"\n\n".join(
                    [*lines, f"x.{self.random.choice(WORDS)}()".encode()]
                )
                self.modules[name] = Entry(f"{name}.py", blob)
        return self.modules

    def read(self, blobs):
        found = {blob: self.sources[blob] for blob in blobs}
        self.reads += len(found)
        return found


@pytest.mark.parametrize("listed_after", [0, 5, 10**9])
@pytest.mark.parametrize("seed", range(5))
def test_no_module_is_missed_in_any_order_of_snapshots(monkeypatch, listed_after, seed):
    monkeypatch.setattr(searches, "_LISTED_AFTER", listed_after)
    monkeypatch.setattr(searches, "_MANY", 1)
    project, search = Project(seed), searches.Searches()
    snapshots = [project.edited(20)]
    for _ in range(80):
        snapshots.append(project.edited(2))
        for modules in snapshots[-1], snapshots[-2], project.random.choice(snapshots):
            word = project.random.choice(WORDS)
            holding = {m for m, e in modules.items() if word.encode() in project.sources[e.blob]}
            assert holding <= search.holding(word, modules, project.read) <= modules.keys()


def test_once_the_words_are_listed_only_edited_modules_are_read(monkeypatch):
    monkeypatch.setattr(searches, "_LISTED_AFTER", 0)
    project, search = Project(0), searches.Searches()
    old = project.edited(40)
    search.holding(WORDS[0], old, project.read)
    project.reads, new = 0, project.edited(3)
    for word in WORDS:
        for modules in new, old:
            search.holding(word, modules, project.read)
    assert project.reads == len(new.items() - old.items()) > 0
