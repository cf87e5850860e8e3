"""Each stage's output, as a tree to read and as a JSON document."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from pipeline.debug import words
from pipeline.debug.inspection import Facts, Inspection, Task
from pipeline.debug.tree import Node, named, section
from pipeline.engine.results import Outcomes, Results, Side
from pipeline.engine.stages import STAGES
from pipeline.errors import KnockonError
from pipeline.reports.words import count, remarks, unreadable_file
from stages.merge import Merged
from stages.model.difference import Compared, Difference
from stages.model.expr import Def, Expr, Import
from stages.model.facts import UNGUARDED, Body, Catch, FunctionFacts, Guard, Interface, Member
from stages.model.manifest import Manifest
from stages.model.report import Finding
from stages.model.verdict import Outcome, Ref, Related, Relations
from stages.semantics.binding import Signature, Slot, spelled
from stages.verify import Verified

_QUESTIONS = {
    "<creation>": "can it be defined?",
    "<abstract>": "does it implement what is abstract?",
    "<init>": "does it set what its base's constructor does?",
}


class View(NamedTuple):
    tree: list[Node]
    document: dict[str, Any]


def of_verify(task: Task, found: Verified) -> View:
    upstream = zip(("old", "new")[-len(found.upstream) :], found.upstream, strict=True)
    sides = [(side, each) for side, each in upstream if task.side in (None, side)]
    for downstream in () if task.side else found.downstreams:
        sides.append(("downstream", downstream))
        sides += [("context", each) for each in found.context[downstream.name]]
    if task.module and not any(task.module in each.modules for _, each in sides):
        if task.side:
            problem = f"upstream at {task.side} has no module {task.module}"
            raise KnockonError(problem, "Give its dotted name. For downstream's, leave --side out.")
        raise KnockonError(f"no snapshot has the module {task.module}", "Give its dotted name.")
    listed = []
    for side, manifest in sides:
        modules = {k: e for k, e in manifest.modules.items() if task.module in (None, k)}
        listed.append({"side": side, **named(manifest), "modules": named(modules)})
    tree = [_manifest(side, manifest, task.module) for side, manifest in sides]
    if len(found.upstream) > 1 and not task.side and not task.module:
        old, new = (each.modules for each in found.upstream)
        tree += section(
            "upstream modules that differ",
            (
                f"{'added' if m not in old else 'changed' if m in new else 'removed':<8} {m}"
                for m in sorted(old.keys() | new.keys())
                if old.get(m) != new.get(m)
            ),
        ) or [Node("no upstream module differs")]
    return View(tree, {"stage": "verify", "snapshots": listed})


def of_index(run: Inspection, task: Task, facts: dict[str, dict[str, Facts]]) -> View:
    return _view(run, task, _index(run, task, facts), named(facts))


def of_stage(run: Inspection, task: Task, results: Results) -> View:
    """Of a stage after index."""
    output = results.of(STAGES[task.stage])
    if task.side:
        output = {task.side: output[task.side]}
    match task.stage:
        case "relate":
            tree, document = _relate(run, output, results.relations)
        case "compare":
            tree, document = _compare(run, output)
        case "merge":
            tree, document = _merge(output), named(output)
        case _:
            tree, document = _checked(run, output)
    return _view(run, task, tree, document)


def line_of(run: Inspection, module: str, of: Outcome | Difference) -> tuple[str, int]:
    """The module and the line at which it is reported."""
    if of.at is None:
        return module, run.downstream.uses(module).sites[of.site].line
    places = run.downstream.interface(of.at.module).places
    return of.at.module, places.get(of.at.name, (1, 1))[0]


def title_of(run: Inspection, module: str, of: Outcome | Difference) -> str:
    site = run.downstream.uses(module).sites[of.site]
    title = f"{of.kind} `{of.at.plain}`" if of.at else words.title(of.kind, site, run.lines(module))
    part = of.part if isinstance(of, Outcome) else ""
    if part and of.kind == "call":
        return f"{title}: does the callback in argument {part} fit?"
    return f"{title}: {_QUESTIONS.get(part, part)}" if part and of.kind == "class" else title


def label_of(finding: Finding) -> str:
    kind = finding.severity if finding.status == "introduced" else finding.status
    return f"{kind}[{finding.rule}]"


def finding_node(finding: Finding, head: str = "") -> Node:
    return Node(
        f"{head}{label_of(finding)}: {finding.message}",
        [Node(remark.text) for remark in remarks(finding)],
    )


def _view(run: Inspection, task: Task, tree: list[Node], document: Any) -> View:
    name, upstream = run.setup.downstream.name, run.setup.upstream
    worlds = " and ".join(
        f"{side} {', '.join(f'{each.name} {each.label}' for each in own)}"
        for side, own in upstream.items()
    )
    return View(
        [Node(f"{task.stage}: {name}, against {worlds}"), *tree],
        {"stage": task.stage, "downstream": name, "output": document},
    )


def _manifest(side: str, manifest: Manifest, module: str | None) -> Node:
    kinds = Counter(entry.kind for entry in manifest.modules.values())
    lines = [
        f"commit    {manifest.commit or 'none'}",
        f"version   {manifest.version or 'unknown'}",
        f"packages  {', '.join(manifest.packages) or 'none'}",
        f"modules   {', '.join(f'{n:,} {kind}' for kind, n in kinds.most_common()) or 'none'}",
    ]
    if module:
        entry = manifest.modules.get(module)
        where = f"{entry.path}, {entry.kind}, blob {entry.blob or 'none'}" if entry else "not here"
        lines.append(f"{module}: {where}")
    return Node(f"{side}: {manifest.name} {manifest.label}", [*map(Node, lines)])


def _index(run: Inspection, task: Task, output: dict[str, dict[str, Facts]]) -> list[Node]:
    if task.module:
        return [
            Node(f"{side}: {module}", _facts(run, module, facts, side == "downstream"))
            for side, modules in output.items()
            for module, facts in modules.items()
        ]
    return [
        Node(side, [Node(f"{module}: {_tally(facts)}") for module, facts in modules.items()])
        for side, modules in output.items()
    ]


def _tally(facts: Facts) -> str:
    own = facts.interface
    if own.header.error:
        return f"cannot be parsed: {own.header.error}"
    sizes = {"names": len(own.names), "classes": len(own.classes), "functions": len(own.functions)}
    parts = [f"{name} {size:,}" for name, size in sizes.items()]
    return ", ".join(parts + [f"sites {len(facts.uses.sites):,}"] * bool(facts.uses.sites))


def _facts(run: Inspection, module: str, facts: Facts, is_downstream: bool) -> list[Node]:
    own, uses = facts.interface, facts.uses
    header = {
        f"cannot be parsed: {own.header.error}": own.header.error,
        "it makes names at run time": own.header.dynamic,
        "it registers modules at run time": own.header.aliases_modules,
    }
    nodes = [Node(text) for text, holds in header.items() if holds]
    nodes += section("star imports", map(_bound, own.header.stars))
    nodes += section("names", (f"{name}: {_bound(expr)}" for name, expr in own.names.items()))
    nodes += section("classes", (_class(own, name) for name in own.classes))
    nodes += section("functions", (_function(own, *each) for each in own.functions.items()))
    if is_downstream:
        lines = run.lines(module)
        nodes += section(
            "guards", (f"{n}: {_guard(each, uses.nodes)}" for n, each in enumerate(uses.guards))
        )
        nodes += section(
            "sites",
            (
                f"line {site.line}: {site.kind} `{words.quoted(site, lines)}`"
                + (f", guard {site.guard}" if site.guard != UNGUARDED else "")
                for site in sorted(uses.sites, key=lambda site: (site.line, site.column))
            ),
        )
    return nodes or [Node("it defines and uses nothing")]


def _bound(expr: Expr) -> str:
    if isinstance(expr, Def):
        return f"{'class' if expr.is_class else 'def'} {words.spelt(expr)}"
    return words.import_statement(expr) if isinstance(expr, Import) else words.spelt(expr)


def _class(own: Interface, name: str) -> Node:
    def member(of: Member) -> str:
        if of.stores:
            return f"set in {', '.join(dict.fromkeys(method for method, _ in of.stores))}"
        return f"declared as {words.spelt(of.annotation)}" if of.declared else _bound(of.value)

    bases = ", ".join(map(words.spelt, own.classes[name].bases))
    members = [Node(f"{key}: {member(each)}") for key, each in own.members.get(name, {}).items()]
    return Node(f"{name}({bases}){_at(own, name)}", members)


def _function(own: Interface, name: str, facts: FunctionFacts) -> str:
    ref = Ref("", name)
    slots = tuple(Slot(p.name, p.kind, p.required, ref) for p in facts.parameters)
    head = (
        "".join(f"@{words.spelt(each)} " for each in facts.decorators) + "async " * facts.is_async
    )
    result = f" -> {words.spelt(facts.annotation)}" if facts.annotation is not None else ""
    return f"{head}{name}{spelled(Signature(slots, ref))}{result}{_at(own, name)}"


def _at(own: Interface, name: str) -> str:
    return f", line {own.places[name][0]}" if name in own.places else ""


def _guard(guard: Guard, rows: Sequence[Expr]) -> str:
    if isinstance(guard, Body):
        text = f"the body of {guard.function or 'a lambda'}"
    elif isinstance(guard, Catch):
        text = f"handles {', '.join(words.spelt(each, rows) for each in guard.types)}"
    else:
        test = words.shortened(words.spelt(guard.test, rows), 120)
        text = f"{'if' if guard.expected else 'unless'} {test}"
    return text + (f", within {guard.parent}" if guard.parent != UNGUARDED else "")


def _relate(
    run: Inspection, output: dict[Side, dict[str, Related]], joins: dict[Side, Relations]
) -> tuple[list[Node], dict[str, Any]]:
    """There is a join only of all modules."""
    tree, document = [], dict[str, Any]()
    for module in output[next(iter(output))]:
        related = {str(side): each[module] for side, each in output.items()}
        orders = {
            side: [f"{ref.plain}: {', '.join(map(str, bases))}" for ref, bases in each.lineage]
            for side, each in related.items()
        }
        patches = {
            side: [f"{p.target} by {p.value or 'a value'}" for p in each.patches]
            for side, each in related.items()
        }
        outcomes = _outcomes(run, module, {side: each.outcomes for side, each in related.items()})
        tree += section(
            module,
            [
                *section("classes, with their bases in C3 order", _united(orders)),
                *section("replaces", _united(patches)),
                *section("verdicts", outcomes),
            ],
        )
    reach = {
        str(side): [f"{module}: {how}" for module, how in joins[side].reach.items()]
        for side in output
        if side in joins
    }
    tree += section("modules that are imported only under a guard", _united(reach))
    for side, each in output.items():
        modules = {
            module: named(related) | {"outcomes": _placed(run, module, related.outcomes)}
            for module, related in each.items()
        }
        document[side] = {"modules": modules, "join": named(joins.get(side))}
    return tree or [Node("no class or patch stands on upstream")], document


def _checked(
    run: Inspection, output: dict[str, dict[str, Outcomes]]
) -> tuple[list[Node], dict[str, Any]]:
    tree = []
    for module in output[next(iter(output))]:
        by_side = {side: modules[module] for side, modules in output.items()}
        tree += section(module, _outcomes(run, module, by_side))
    document = {
        side: {module: _placed(run, module, outcomes) for module, outcomes in modules.items()}
        for side, modules in output.items()
    }
    return tree or [Node("no site of this stage reaches upstream")], document


def _compare(run: Inspection, output: dict[str, Compared]) -> tuple[list[Node], dict[str, Any]]:
    tree, document = [], {}
    for module, compared in output.items():
        ordered = sorted(compared.differences, key=partial(line_of, run, module))
        found = [Node(_head(run, module, each), _difference(each)) for each in ordered]
        if found or len(output) == 1:
            found += [Node(f"{n:,} unknown: {why}") for why, n in compared.unknown.items()]
            tree.append(Node(module, found))
        differences = _placed(run, module, compared.differences)
        document[module] = named(compared) | {"differences": differences}
    differing = sum(len(each.differences) for each in output.values())
    sites = count(sum(each.sites for each in output.values()), "site")
    total = f"{count(differing, 'difference')} among {sites} in {count(len(output), 'module')}"
    return [*tree, Node(total)], document


def _difference(of: Difference) -> list[Node]:
    lines = [f"{of.status} {of.severity}[{of.failure.rule}]: {of.failure.message}"]
    lines += [f"because {of.because}"] + [f"in doubt: {of.doubt}"] * bool(of.doubt)
    lines += (f"{p.label}: {p.module}, line {p.line} ({p.side})" for p in of.proofs)
    if of.repair:
        kind, *fields = named(of.repair).items()
        lines.append(f"repair: {kind[1]}, {', '.join(f'{k}={value}' for k, value in fields)}")
    return [*map(Node, lines)]


def _merge(merged: Merged) -> list[Node]:
    causes: dict[str, list[Node]] = {}
    for finding in merged.findings:
        node = finding_node(finding, f"{finding.file}:{finding.line} ")
        causes.setdefault(finding.cause, []).append(node)
    unknown = [Node(f"{number:,} unknown: {why}") for why, number in merged.unknown.items()]
    total = f"{count(len(merged.findings), 'finding')} among {count(merged.sites, 'site')}"
    return [
        *(Node(f"cause {cause}", nodes) for cause, nodes in causes.items()),
        Node(total, unknown + [Node(unreadable_file(file)) for file in merged.unreadable]),
    ]


def _outcomes(run: Inspection, module: str, by_side: Mapping[str, Sequence[Outcome]]) -> list[Node]:
    keyed = {side: {(o.site, o.part): o for o in each} for side, each in by_side.items()}
    shown = {key: outcome for each in keyed.values() for key, outcome in each.items()}
    nodes = []
    for key in sorted(shown, key=lambda key: (line_of(run, module, shown[key]), key)):
        texts = {side: words.outcome(each.get(key)) for side, each in keyed.items()}
        nodes += section(_head(run, module, shown[key]), words.by_side(texts))
    return nodes


def _head(run: Inspection, module: str, of: Outcome | Difference) -> str:
    home, line = line_of(run, module, of)
    return f"line {line}{'' if home == module else f' of {home}'}: {title_of(run, module, of)}"


def _placed(run: Inspection, module: str, records: Sequence[Outcome | Difference]) -> list[Any]:
    placed = []
    for record in records:
        home, line = line_of(run, module, record)
        file = run.setup.downstream.modules[home].path
        placed.append({"file": file, "line": line, **named(record)})
    return placed


def _united(by_side: Mapping[str, Sequence[str]]) -> list[str]:
    lines = []
    for text in dict.fromkeys(text for each in by_side.values() for text in each):
        sides = [side for side, each in by_side.items() if text in each]
        lines.append(f"{'both' if len(sides) > 1 else sides[0]:<4}  {text}")
    return lines
