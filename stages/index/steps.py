"""One function's ways out, as trees, for the few functions that are run on known arguments."""

from stages.model.expr import TOO_LARGE, Attr, Call, Choice, Expr, Lambda, Op
from stages.model.facts import Body, Step, Uses, When

MAX_NODES = 200_000
MAX_DEPTH = 100


def steps_of(uses: Uses, function: str) -> tuple[Step, ...]:
    """A function that is too large to follow has one step, whose value says so."""
    budget = MAX_NODES

    def tree(expr: Expr, depth: int = 0) -> Expr:
        nonlocal budget
        budget -= 1
        if budget < 0 or depth > MAX_DEPTH:
            return TOO_LARGE
        depth += 1
        match expr:
            case int():
                return tree(uses.nodes[expr], depth)
            case Attr():
                return Attr(tree(expr.base, depth), expr.name)
            case Call():
                args = tuple([tree(arg, depth) for arg in expr.args])
                keywords = tuple([(name, tree(value, depth)) for name, value in expr.keywords])
                return Call(tree(expr.func, depth), args, keywords)
            case Op():
                return Op(expr.op, tuple([tree(arg, depth) for arg in expr.args]))
            case Choice():
                return Choice(*[tree(e, depth) for e in (expr.test, expr.then, expr.otherwise)])
            case Lambda():
                return None
        return expr

    steps = []
    for way_out in uses.exits.get(function, ()):
        tests: list[Expr] = []
        guard = uses.guards[way_out.guard]
        while not isinstance(guard, Body) and budget > 0:
            if isinstance(guard, When):
                test = tree(guard.test)
                tests.append(test if guard.expected else Op("not", (test,)))
            guard = uses.guards[guard.parent]
        steps.append(
            Step(tuple(tests), None if way_out.raises else tree(way_out.value), way_out.raises)
        )
    return tuple(steps) if budget > 0 else (Step((), TOO_LARGE, False),)
