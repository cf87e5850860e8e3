"""The uses of one function, from its own lines: to parse its whole file again costs far more."""

import ast

from stages.index.parse import ParseFailure, decode_lines, parse
from stages.index.syntax import FunctionNode
from stages.index.uses import uses_of
from stages.model.expr import Global, Param, children
from stages.model.facts import Body, Interface, Uses


def excerpt(source: bytes, facts: Interface, function: str) -> Uses:
    """It covers the functions around `function` too, whose locals that one can see."""
    outermost = function.partition(".<locals>.")[0]
    first, last = facts.places[outermost]
    lines = decode_lines(source)[first - 1 : last]
    owner = facts.functions[outermost].owner.rpartition(".")[2].partition("#")[0]
    is_indented = lines[0].lstrip("\f")[:1].isspace()
    head = f"class {owner}:" if owner else "if 1:" if is_indented else "pass"
    try:
        tree = parse("\n".join([head, "", *lines, ""]).encode("utf-8", "replace"))
    except ParseFailure:
        return Uses()
    inside = f"{outermost}.<locals>."
    at = {
        facts.places[name][0] - first + 3: name
        for table in (facts.functions, facts.classes)
        for name in table
        if name == outermost or name.startswith(inside)
    }
    definitions = (n for n in ast.walk(tree) if isinstance(n, FunctionNode | ast.ClassDef))
    qualified: dict[ast.AST, str] = {n: at[n.lineno] for n in definitions if n.lineno in at}
    return uses_of(tree, qualified, lambda _: True)


def setter_in(uses: Uses) -> tuple[str, ...]:
    """The parameters that the one function in `uses` hands to `setattr` on every path."""
    for site in uses.sites:
        call = uses.nodes[site.node]
        if site.kind == "patcher" and site.scope and isinstance(uses.guards[site.guard], Body):
            func, *args = (uses.nodes[e] if isinstance(e, int) else e for e in children(call))
            if func == Global("setattr"):
                return tuple(arg.name for arg in args if isinstance(arg, Param))
    return ()
