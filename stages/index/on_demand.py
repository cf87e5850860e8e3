"""The facts of one function that its module's interface leaves out, as few are asked for."""

from functools import partial

from stages.index.excerpt import excerpt, lines_of, outline_of, rest_in, setter_in
from stages.index.steps import steps_of
from stages.model.facts import Interface
from stages.model.snapshot import Snapshot

Asked = tuple[str, str, str]  # the kind of fact, the function, and for `rest` its parameter


def of_function(snapshot: Snapshot, module: str, facts: Interface, asked: Asked) -> object:
    """Versions of a module in which the function has the same lines share the answer."""
    source, outermost = snapshot.source(module), asked[1].partition(".<locals>.")[0]
    key = asked, lines_of(source, facts, outermost)
    return snapshot.kept(key, partial(_worked_out, source, facts, *asked))


def _worked_out(source: bytes, facts: Interface, kind: str, name: str, parameter: str) -> object:
    if kind == "rest":
        return rest_in(source, facts, name, parameter)
    if kind == "outline":
        return outline_of(source, facts, name)
    uses = excerpt(source, facts, name)
    return steps_of(uses, name) if kind == "steps" else setter_in(uses)
