"""The import-check stage: a verdict for each import of upstream."""

from stages.model.verdict import Outcome
from stages.rules.sites import judged
from stages.semantics.unit import Unit
from stages.world import Joined


def import_check(joined: Joined, module: str) -> tuple[Outcome, ...]:
    return judged(Unit(joined, module), "import-check")
