"""The call-discover stage: a verdict for each call, attribute read and use of a result."""

from stages.model.verdict import Outcome
from stages.rules.sites import judged
from stages.semantics.unit import Unit
from stages.world import Joined


def call_discover(joined: Joined, module: str) -> tuple[Outcome, ...]:
    return judged(Unit(joined, module), "call-discover")
