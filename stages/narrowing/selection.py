"""From the taints to the modules of downstream that spell one where it matters."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from stages.index import tokens
from stages.narrowing.corpus import Corpus
from stages.narrowing.spelling import may_have, spelling_of
from stages.narrowing.taints import Level, Taint
from stages.narrowing.text import decoded, pattern
from stages.world import World

_COMPUTED_BASE = pattern(rb"class\s+\w+[\s\\]*\((?:#[^\n]*+|[^:)#])*\(")
_CLASS = pattern(rb"\nclass\s+(\w+)")
# A class or a constructor that is taken from an instance, for more than its name.
_TAKES_CLASS = pattern(
    rb"(?:type(?<![\w.]type)\s*\((?!(?:[^()]|\([^()]*\))*\)\s*\.\s*__(?:qual)?name__)"
    rb"|__class__(?!\s*\.\s*__(?:qual)?name__)|\.__init__(?<!super\(\)\.__init__)(?!\(\s*self\b))"
)


class Concern(NamedTuple):
    """What to check in a module, besides its classes and patches, and what the scans look for."""

    is_whole: bool = False
    callees: frozenset[str] = frozenset()  # else only the calls of these names
    is_only_scanned: bool = False  # its verdicts are as they were, so it needs none


def concerns(corpus: Corpus, taints: Iterable[Taint]) -> dict[str, Concern]:
    world, by_word = corpus.world, dict[str, list[Taint]]()
    for taint in taints:
        by_word.setdefault(taint.word, []).append(taint)
    own = (each for word, same in by_word.items() for each in same if corpus.homes(word))
    classes = [
        each for each in own if not (each.owner or each.home) and each.level >= Level.EXTENDED
    ]
    has_shape = any(each.level >= Level.SHAPE for each in classes)
    defining = {home for each in classes for home in corpus.homes(each.word)}
    # A mixin's methods run on the instances of the class that it is mixed into.
    mixed = corpus.ancestors(each.word for each in classes if each.level is Level.VALUE)
    mixing = {home for each in mixed for home in corpus.homes(each)}
    found = {}
    for module, source in corpus.own.items():
        spelt = (each for word in by_word.keys() & world.words(module) for each in by_word[word])
        likely = (each for each in spelt if may_have(source, each))
        hits = [each for each in likely if spelling_of(world, module).has(each, source)]
        hits = [t for t in hits if t.home in ("", module) or corpus.imports.takes(module, t)]
        is_whole = module in mixing or any(each.level >= Level.SPELT for each in hits)
        alike = _makers_of_alike(corpus, module) if has_shape and not is_whole else set()
        if is_whole:
            found[module] = Concern(is_whole=True)
        elif hits or alike or module in defining or (classes and has_computed_base(source)):
            called = frozenset(each.word for each in hits if each.level is Level.CALLED)
            found[module] = Concern(callees=called | alike)
    return found


def _makers_of_alike(corpus: Corpus, module: str) -> set[str]:
    """The callees by which a module may make an instance of a class that it does not name."""
    words = corpus.world.words(module)
    may_take = not words.isdisjoint(("type", "__class__", "__init__"))
    is_alike = may_take and corpus.world.of_code(_TAKES_CLASS.search, module)
    found = {"__class__", *corpus.imports.spellings("functools.partial")} if is_alike else set()
    for name in corpus.imports.spellings("dataclasses.replace") & words:
        # As a method it is a string's, unless the module may take it from `dataclasses`.
        bare = rb"%b(?<![\w.]%b)\s*\(" % ((re.escape(name.encode()),) * 2)
        is_bare = re.search(bare, corpus.world.code(module))
        if is_bare or name in corpus.imports.taken_from(module, "dataclasses")[0]:
            found.add(name)
    return found


def has_computed_base(source: bytes) -> bool:
    """`class Mine(base_for(device))` may extend anything."""
    return bool(_COMPUTED_BASE.search(source))


def by_patches(corpus: Corpus, taint: Taint) -> Iterator[Taint]:
    """What downstream puts in the place of a tainted name, and what it replaces with one.

    A class that defines such a name may be a mixin, whose overrides are checked where it is used.
    """
    world, word = corpus.world, taint.word
    may_be_overridden = taint.level >= Level.SPELT or taint.level is Level.DEFINED
    for module in (each for each in corpus.holding(word) if may_have(corpus.own[each], taint)):
        code = world.code(module)
        yield from _tables(world, module, taint)
        if taint.home:
            continue
        if may_be_overridden and not corpus.homes(word) and tokens.spells(code, word, "definition"):
            for name, body in _classes(code):
                if tokens.spells(body, word, "definition"):
                    yield Taint(name, Level.EXTENDED)
        if taint.level < Level.SPELT:
            continue
        for owner, target, value in spelling_of(world, module).patches:
            if word in (owner, target):
                yield from (Taint(each, Level.DEFINED) for each in value)
            elif word in value and taint.level >= Level.SHAPE:
                yield Taint(target, Level.SPELT, owner=owner)


def _tables(world: World, module: str, taint: Taint) -> Iterator[Taint]:
    """The globals that hold it as a string or key, by which another module may get to it."""
    for name, keys, words in spelling_of(world, module).tables:
        if taint.word in (words if taint.level is Level.LISTED else keys):
            is_fetched = taint.level >= Level.CALLED
            yield Taint(name, Level.VALUE, module) if is_fetched else Taint(name, Level.LISTED)


def is_listed(corpus: Corpus, word: str) -> bool:
    """Whether a global of downstream's holds it in that way."""
    return any(
        any(_tables(corpus.world, m, Taint(word, Level.VALUE))) for m in corpus.holding(word)
    )


def _classes(code: bytes) -> Iterator[tuple[str, bytes]]:
    _, *parts = _CLASS.split(b"\n" + code)
    return zip(map(decoded, parts[::2]), parts[1::2], strict=True)
