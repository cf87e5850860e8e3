"""How stages read source."""

from typing import Protocol

from stages.model.facts import Interface, Uses
from stages.model.manifest import Manifest


class Snapshot(Protocol):
    """A read-only view of one manifest, which indexes a blob when it is first asked for."""

    @property
    def manifest(self) -> Manifest: ...

    def source(self, module: str) -> bytes: ...

    def interface(self, module: str) -> Interface: ...

    def uses(self, module: str, focus: str = "") -> Uses:
        """With a focus, only functions whose text holds it are looked into."""
        ...
