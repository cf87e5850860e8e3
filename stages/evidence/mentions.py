"""Where one side's code mentions a name, whatever the name means there."""

from collections.abc import Iterator

from stages.evidence.budget import within_budget
from stages.index.tokens import Position
from stages.model.facts import Mention
from stages.model.verdict import Ref
from stages.world import Role, World


def mentions(
    world: World, role: Role, name: str, position: Position
) -> Iterator[tuple[str, Mention]]:
    """Each mention in the modules that spell the name in that position, with its module."""
    for module in within_budget(world.spelling(role, name, position)):
        yield from ((module, each) for each in world.mentions(module, name))


def is_called_downstream(world: World, ref: Ref) -> bool:
    """Whether downstream calls something by that name: `Model(...)` or `models.Model(...)`."""
    return any(each.is_called for _, each in mentions(world, "downstream", ref.last, "called"))
