"""Finding the blobs of a project that hold a word, as its snapshots come and go."""

from collections.abc import Callable, Iterable

from cachetools import LRUCache

from stages.index.tokens import Position, split

Hits = dict[str, dict[Position, bool]]  # by blob: whether the word stands there, if that is known

# Whole searches after which each blob's words are listed. To list them costs as much as these did,
# and makes each later search several times as fast.
_LISTED_AFTER = 40
_MANY = 200  # blobs, in a whole search


class Searches:
    def __init__(self) -> None:
        self._known: LRUCache[str, tuple[frozenset[str], Hits]] = LRUCache(600)  # by word
        self._vocabularies: dict[str, bytes] = {}
        self._count = 0

    def holding(
        self, word: str, blobs: frozenset[str], read: Callable[[Iterable[str]], dict[str, bytes]]
    ) -> Hits:
        """Only the blobs are searched that the last search for this word did not have."""
        searched, hits = self._known.get(word) or (frozenset[str](), {})
        if searched is not blobs:
            hits = {blob: each for blob, each in hits.items() if blob in blobs}
            hits |= {blob: {} for blob in self._search(word, blobs - searched, read)}
            self._known[word] = blobs, hits
        if len(self._vocabularies) > 3 * len(blobs):
            self._vocabularies = {b: each for b, each in self._vocabularies.items() if b in blobs}
        return hits

    def _search(
        self, word: str, blobs: frozenset[str], read: Callable[[Iterable[str]], dict[str, bytes]]
    ) -> list[str]:
        self._count += len(blobs) > _MANY
        needle, known = word.encode(), self._vocabularies
        if self._count <= _LISTED_AFTER or not word.isidentifier():
            return [blob for blob, source in read(blobs).items() if needle in source]
        for blob, source in read(blobs - known.keys()).items():
            known[blob] = b" %b " % b" ".join({*split(source)})
        needle = b" %b " % needle
        return [blob for blob in blobs if needle in known[blob]]
