"""Expressions, values and verdicts, as a person would say them."""

import re
from collections.abc import Sequence

from stages.model import expr as ex
from stages.model.facts import Site
from stages.model.reasons import Doubt, any_of
from stages.model.verdict import Absent, Dead, Fails, Failure, Ok, Outcome, Ref, Unknown, Verdict
from stages.semantics import values as v
from stages.world import World

_DEPTH = 5
_WIDTH = 96
_CLAUSE = re.compile(r"(?:(?<=\])|(?<=possible values)); |; (?=in doubt, as )")
_INFIX = ("and", "or", "==", "!=", "<", "<=", ">", ">=", "is", "is not", "in", "not in", "|", "+")
_SAME_VALUE = {"assigned": 1, "typed": 1, "narrow": 0, "exclude": 0}
_BRACKETS = {"tuple": "()", "list": "[]", "set": "{}"}


def quoted(site: Site, lines: Sequence[str], limit: int = 70) -> str:
    """A site's own text, as far as its first line has it."""
    line = "".join(lines[site.line - 1 : site.line]).encode("utf-8", "replace")
    goes_on = site.end_line > site.line
    text = line[site.column : None if goes_on else site.end_column].decode("utf-8", "replace")
    return shortened(text.partition("  #")[0].rstrip() + "..." if goes_on else text, limit)


def title(kind: str, site: Site, lines: Sequence[str]) -> str:
    text = quoted(site, lines)
    if site.kind == "class":
        return f"class `{text.removeprefix('class ')}`"
    return f"{'attribute' if site.kind == 'callee' else kind} `{text}`"


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def spelt(expr: ex.Expr, rows: Sequence[ex.Expr] = (), depth: int = _DEPTH) -> str:
    """Close to the source. A local variable is spelt as its value, and `?` is not followed."""
    node = rows[expr] if isinstance(expr, int) else expr
    if depth < 0:
        return "..."

    def inner(part: ex.Expr) -> str:
        return spelt(part, rows, depth - 1)

    match node:
        case ex.Lit():
            return repr(node.text) if node.kind == "str" else node.text or _literal(node.kind)
        case ex.Global() | ex.Param():
            return node.name
        case ex.Def():
            return Ref("", node.name).plain
        case ex.Import():
            return node.name or node.module
        case ex.Attr():
            return f"{inner(node.base)}.{node.name}"
        case ex.Call():
            given = [*map(inner, node.args)]
            given += (f"{k}={inner(e)}" if k else f"**{inner(e)}" for k, e in node.keywords)
            text = ", ".join(given)
            return f"{inner(node.func)}({text if len(text) <= 30 else '...'})"
        case ex.Choice():
            return f"({inner(node.then)} if {inner(node.test)} else {inner(node.otherwise)})"
        case ex.Lambda():
            return f"lambda: {inner(node.body)}"
        case ex.Op():
            return _operation(node.op, [*map(inner, node.args)])
    return "?"


def import_statement(node: ex.Import) -> str:
    module = "." * node.level + node.module
    return f"from {module} import {node.name}" if node.name else f"import {module}"


def file_of(world: World, module: str) -> str:
    entry = world.roots.entry(module)
    return entry.path if entry else f"the folder of {module}"


def place(world: World, ref: Ref) -> str:
    """` (file:line)`, as far as it is known."""
    entry = world.roots.entry(ref.module)
    if entry is None:
        return ""
    span = world.interface(ref.module).places.get(ref.name) if ref.name and entry.blob else None
    return f" ({entry.path}:{span[0]})" if span else f" ({entry.path})"


def unplaced(text: str) -> str:
    """Without the line numbers that `place` gave, which move with any edit above them."""
    return re.sub(r":\d+\)", ")", text)


def value(world: World, of: v.Value, *, placed: bool = True) -> str:
    def at(ref: Ref) -> str:
        return f"{ref.plain}{place(world, ref) if placed else ''}"

    match of:
        case v.Module():
            return f"the module {at(Ref(of.name))}"
        case v.Class():
            return f"the class {at(of.ref)}"
        case v.Instance():
            return f"an instance of {at(of.ref)}"
        case v.Function():
            kind = "method" if of.receiver and of.mode == "function" else of.mode
            return f"the {kind} {at(of.ref)}"
        case v.Generated():
            return "a constructor that is made from the class's fields"
        case v.Super():
            return f"the bases after {at(of.after)}"
        case v.External():
            return f"{of.name}, which is neither upstream's nor downstream's"
        case v.Builtin():
            return f"a value of type {of.kind}"
        case v.Items():
            return f"a {of.kind} of {len(of.items)}"
        case v.Table():
            return "a dict"
        case v.Const():
            return f"the constant {shortened(repr(of.value), 60)}"
        case v.Partial():
            return f"{value(world, of.function, placed=placed)}, with some arguments given"
        case v.Either():
            return " or ".join(dict.fromkeys(value(world, o, placed=placed) for o in of.options))
        case v.Broken():
            return f"nothing, since {of.missing.symbol} is missing"
        case v.Mark():
            return of.value if of is v.SELF else f"a value that {of.value}"
        case v.Method():
            return f"a method of {value(world, of.receiver, placed=placed)}"
        case v.Anonymous():
            return "a lambda"
        case v.Built() | v.Form():
            return "a type"
    return "a value of unknown type"


def verdict(of: Verdict | None) -> str:
    match of:
        case Ok():
            return "ok"
        case Fails():
            return f"fails: {_failures(of.failures)}{_doubt(of.doubt)}"
        case Absent():
            unseen = f"; it may come from {any_of(of.opaque)}" if of.opaque else ""
            return f"absent: {_failures(of.failures)}{unseen}{_doubt(of.doubt)}"
        case Unknown():
            return f"unknown: {of.reason}"
        case Dead() if of.swallowed:
            return f"dead: it handles its failure, {_failures(of.swallowed)}"
        case Dead():
            return "dead: a guard excludes it"
    return "not seen to reach upstream"


def outcome(of: Outcome | None) -> str:
    """The verdict, with the upstream name that an `ok` is about."""
    if of is not None and isinstance(of.verdict, Ok) and of.symbol.module:
        return f"ok: {of.symbol}"
    return verdict(of.verdict if of else None)


def verdict_lines(outcomes: dict[str, Outcome | None]) -> list[str]:
    """A verdict that is too long for a line gives each failure and doubt its own."""
    lines = []
    for line in by_side({side: outcome(each) for side, each in outcomes.items()}):
        first, *rest = _CLAUSE.split(line) if len(line) > _WIDTH else [line]
        lines += [first, *(f"        {clause}" for clause in rest)]
    return lines


def by_side(texts: dict[str, str]) -> list[str]:
    """One line if the worlds agree, else one for each."""
    if len(texts) > 1 and len(set(texts.values())) == 1:
        return [f"both  {texts['new']}"]
    return [f"{side:<4}  {text}" for side, text in texts.items()]


def _literal(kind: str) -> str:
    return {"none": "None", "ellipsis": "..."}.get(kind, f"<{kind}>")


def _operation(op: str, args: list[str]) -> str:
    if op in _SAME_VALUE and len(args) > _SAME_VALUE[op]:
        return args[_SAME_VALUE[op]]
    if op in _INFIX and args:
        return f" {op} ".join(args)
    if op in _BRACKETS:
        lone = "," * (op == "tuple" and len(args) == 1)
        return _BRACKETS[op][0] + ", ".join(args) + lone + _BRACKETS[op][1]
    match op, args:
        case (("not" | "await"), [operand]):
            return f"{op} ({operand})" if " " in operand else f"{op} {operand}"
        case "star", [operand]:
            return f"*{operand}"
        case (("index" | "item"), [base, key, *_]):
            return f"{base}[{key}]"
        case "super", [_]:
            return "super()"
        case "succeeds", [_, *tried]:
            return f"<trying {', '.join(tried) or 'it'} succeeds>"
    return f"{op}({', '.join(args)})" if args else f"<{op}>"


def _failures(failures: Sequence[Failure]) -> str:
    return "; ".join(
        f"{each.message} [{each.rule}]{' for some of its possible values' * each.partial}"
        for each in failures
    )


def _doubt(doubt: Doubt | None) -> str:
    return f"; in doubt, as {doubt}" if doubt else ""
