"""How a world reads source. Stages ask the world, which records each read."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from typing import Any, Protocol, TypeVar

from stages.model.facts import Focus, Interface, Mention, Uses
from stages.model.manifest import Manifest

T = TypeVar("T")
Vocabulary = Callable[[bytes], Set[str]]  # some of the words of a module's code


class Snapshot(Protocol):
    """A read-only view of one manifest, which indexes a blob when it is first asked for."""

    @property
    def manifest(self) -> Manifest: ...

    def source(self, module: str) -> bytes: ...

    def sources(self) -> Mapping[str, bytes]:
        """Of all its modules, at once."""
        ...

    def code(self, module: str) -> bytes:
        """The source without comments and docstrings; see `stages.index.tokens`."""
        ...

    def spelling(self, word: str, position: Any) -> Iterable[str]:
        """The shipped modules whose code holds a word in a `stages.index.tokens.Position`."""
        ...

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, which depends only on the blobs that `key` names, worked out once."""
        ...

    def words(self, module: str) -> Set[str]:
        """Every word of the source, in comments too."""
        ...

    def holding(self, word: str, among: Vocabulary | None) -> Iterable[str]:
        """The modules that have it in their `words`, and `among` those of their code."""
        ...

    def interface(self, module: str) -> Interface: ...

    def stub(self, module: str) -> Interface:
        """That of the `.pyi` beside the module's source, if its entry has one."""
        ...

    def uses(self, module: str, focus: Focus = "") -> Uses:
        """With a focus, only the definitions that it picks are looked into."""
        ...

    def mentions(self, module: str, name: str) -> tuple[Mention, ...]: ...
