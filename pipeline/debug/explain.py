"""`knockon explain`: each site on one line, from its name to its finding or the lack of one."""

from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import NamedTuple

from msgspec.structs import replace

from pipeline.debug import resolution, views, words
from pipeline.debug.guarding import guards
from pipeline.debug.inspection import Inspection, Task, inspection_of, loaded
from pipeline.debug.modules import modules_meant, require_source, require_upstream
from pipeline.debug.tree import Node, section
from pipeline.engine.inline import tuned
from pipeline.engine.question import comments_in, question_of
from pipeline.engine.results import Side
from pipeline.engine.timing import Clock
from pipeline.errors import KnockonError
from pipeline.reports import assemble
from pipeline.reports.words import count
from pipeline.request import Request
from pipeline.sources.load import Inputs, Source
from pipeline.suppressions import apply_suppressions
from pipeline.updates.load import Update
from pipeline.updates.report import placed
from stages.compare import pairing
from stages.merge import Merged
from stages.model.difference import Compared, Difference, Dropped, Wanted
from stages.model.facts import Site
from stages.model.report import Finding
from stages.model.verdict import Ok, Outcome, Related
from stages.semantics.unit import Unit
from stages.world import Joined

# Sites that mostly repeat another on their line.
_PASSIVE = ("test", "discard", "patcher", "operand", "class test", "field")


class _Case(NamedTuple):
    """One question that a site asks of upstream, and its answer in each world."""

    module: str
    row: int
    site: Site
    units: Mapping[str, Unit]
    outcomes: dict[str, Outcome]
    differences: list[Difference]
    dropped: list[Dropped]


def explained(request: Request, file: str, line: int, clock: Clock) -> list[Node]:
    inputs, update = loaded(replace(request, show=("notes",)), clock)
    nodes = []
    for downstream, module in modules_meant(file, inputs.downstreams):
        require_upstream(inputs, downstream)
        require_source(downstream, module)
        question = question_of(request, inputs, downstream, ())
        everything = Wanted(preexisting=True, notes=True, reasons=True)
        run = inspection_of(question._replace(wanted=everything), clock)
        with tuned():
            nodes += _Line(inputs, update, downstream, run, module, line).nodes()
    return nodes


class _Line:
    def __init__(
        self,
        inputs: Inputs,
        update: Update | None,
        source: Source,
        run: Inspection,
        module: str,
        number: int,
    ) -> None:
        self._inputs = inputs
        self._update = update
        self._source = source
        self._run = run
        self._module = module
        self._number = number
        self._steps: set[tuple[str, str]] = set()
        self._around: list[Node] = []
        self._labels: list[str] = []

    def nodes(self) -> list[Node]:
        run, number = self._run, self._number
        path, lines = self._source.manifest.modules[self._module].path, run.lines(self._module)
        if not 1 <= number <= max(len(lines) - (lines[-1:] == [""]), 1):
            raise KnockonError(
                f"{path} has no line {number}", "Check the line, and --downstream-rev."
            )
        text = lines[number - 1].strip() if lines else ""
        worlds = [
            f"{s:<4}  {m.name} {m.label}, version {m.version or 'unknown'}"
            for s, manifests in run.setup.upstream.items()
            for m in manifests
        ]
        within = f" in {self._source.manifest.name}" * (len(self._inputs.downstreams) > 1)
        head = section(f"{path}:{number}{within}", [f"| {words.shortened(text, 200)}", *worlds])
        related = run.output(run.prepared("relate"))
        if error := run.downstream.interface(self._module).header.error:
            return [*head, Node(f"the file cannot be parsed, so none of it is checked: {error}")]
        cases = [case for module in self._concerned(related) for case in self._cases(module)]
        cases = _worth_showing(cases)
        if not cases:
            return [*head, self._nothing()]
        nodes = [*map(self._case, cases)]
        found = ", ".join(dict.fromkeys(self._labels)) or "no finding"
        return [*head, *nodes, Node(f"{count(len(cases), 'site')} on this line: {found}")]

    def _concerned(self, related: dict[Side, dict[str, Related]]) -> list[str]:
        """A mixin's method is checked with each class that uses it, in whatever module."""
        others = {
            module
            for each in related.values()
            for module, found in each.items()
            for outcome in found.outcomes
            if outcome.at and outcome.at.module == self._module and self._is_here(module, outcome)
        }
        return [self._module, *sorted(others - {self._module})]

    def _is_here(self, module: str, of: Outcome | Difference) -> bool:
        if of.at is not None:
            return views.line_of(self._run, module, of) == (self._module, self._number)
        site = self._run.downstream.uses(module).sites[of.site]
        return module == self._module and site.line <= self._number <= site.end_line

    def _cases(self, module: str) -> Iterator[_Case]:
        run, uses = self._run, self._run.downstream.uses(module)
        task = run.prepared("compare", module)
        compared = run.output(task)[module]
        differences = [each for each in compared.differences if self._is_here(module, each)]
        units: dict[str, Unit] = {}
        by_key: dict[tuple[int, str], dict[str, Outcome]] = {}
        for side, world in run.worlds.items():
            unit = units[side] = Unit(Joined(world, task.relations[side]), module)
            for key, outcome in pairing.by_site(unit, task.outcomes(side, module)).items():
                by_key.setdefault(key, {})[side] = outcome
        cases = [
            _Case(
                module,
                row,
                uses.sites[row],
                units,
                outcomes,
                [],
                [d for d in compared.dropped if (d.site, d.part) == (row, part)],
            )
            for (row, part), outcomes in by_key.items()
            if any(self._is_here(module, outcome) for outcome in outcomes.values())
        ]
        judged, differing = {case.row for case in cases}, {found.site for found in differences}
        cases += (
            _Case(module, row, site, units, {}, [], [])
            for row, site in enumerate(uses.sites)
            if row not in judged
            and (row in differing or (module, site.line) == (self._module, self._number))
        )
        for found in differences:
            own = [case for case in cases if case.row == found.site]
            max(
                own, key=lambda case: any(o.part == found.part for o in case.outcomes.values())
            ).differences.append(found)
        yield from cases

    def _case(self, case: _Case) -> Node:
        run, lines = self._run, self._run.lines(case.module)
        outcome = case.outcomes.get("new") or case.outcomes.get("old")
        if outcome:
            title = views.title_of(run, case.module, outcome)
        else:
            kind = "assignment" if case.site.kind == "store" else case.site.kind
            title = words.title(kind, case.site, lines)
        if case.module != self._module:
            title += f", as {case.module} inherits it"
        elif case.site.line != self._number and not (outcome and outcome.at):
            title += f", from line {case.site.line}"
        reached = {side: _as_run(case, side) for side in case.units}
        verdicts = words.verdict_lines(reached)
        return Node(
            title,
            [
                *self._resolution(case),
                *(self._guards(case) if outcome or case.differences else ()),
                *section("verdict", verdicts if outcome else ()),
                *self._conclusion(case),
            ],
        )

    def _resolution(self, case: _Case) -> list[Node]:
        """The sites of a line share their first steps, which are said once."""
        steps, repeats = {}, False
        for side, unit in case.units.items():
            own = resolution.steps(unit, case.site, case.outcomes.get(side))
            steps[side] = [step for step in own if (side, step) not in self._steps]
            repeats |= steps[side] != own
            self._steps.update((side, step) for step in own)
        title = "resolution, going on from above" if repeats else "resolution"
        return section(title, _aligned(steps)) or [Node("resolution: as above")] * repeats

    def _guards(self, case: _Case) -> list[Node]:
        before, self._around = (
            self._around,
            guards(case.units, case.site, self._run.lines(case.module)),
        )
        if before and before == self._around:
            return [Node("guards: as above")]
        return section("guards", self._around) or [Node("guards: none")]

    def _conclusion(self, case: _Case) -> list[Node]:
        """Compare's rulings on the site, with its reasons."""
        if not case.differences:
            reasons = "; ".join(dict.fromkeys(str(each.because) for each in case.dropped))
            return [Node(f"no finding: {reasons or 'it is not seen to reach upstream'}")]
        nodes: dict[tuple[str, str], Node] = {}  # as in merge, one finding for a fingerprint
        for found in case.differences:
            task = Task("merge", compared={case.module: Compared((found,))})
            finding, fate = self._as_reported(self._run.output(task))
            self._labels.append(views.label_of(finding) + " (not listed)" * bool(fate))
            node = views.finding_node(finding, "finding: ")
            why = Node(f"because {found.because}")
            node = Node(node.text, [why, *node.children, *map(Node, fate)])
            if finding.chain:
                links = (f"{k.downstream} {k.file}:{k.line}  {k.source}" for k in finding.chain)
                node = Node(node.text, [*node.children, *section("reached by", [*links])])
            nodes.setdefault((finding.status, finding.fingerprint), node)
        return [*nodes.values()]

    def _as_reported(self, merged: Merged) -> tuple[Finding, list[str]]:
        """The finding with the config's severity, and what keeps it out of the report."""
        inputs = self._inputs._replace(downstreams=(self._source,))
        report, config = assemble.report(inputs, [merged]), inputs.config
        if self._update:
            report = placed(report, self._update)
            if not report.findings:
                return merged.findings[0], ["not listed: deps does not count it in a dependency"]
        bare = replace(config, ignore=())
        ways = {
            "": (bare, (), None),
            "a `# knockon: ignore` comment": (bare, comments_in(self._source), None),
            "an `ignore` in the configuration": (config, (), None),
            f"the baseline {config.baseline}": (bare, (), config.baseline),
        }
        left = {
            way: apply_suppressions(
                report, config=own, comments=comments, baseline=baseline, update_baseline=False
            ).findings
            for way, (own, comments, baseline) in ways.items()
        }
        (finding,) = left[""]
        fate = [f"not listed: {way} suppresses it" for way, kept in left.items() if not kept]
        extras = [str(finding.status)] * (finding.status != "introduced" and inputs.old is not None)
        extras += ["notes"] * (finding.severity == "note")
        if extras and not fate:
            fate.append(f"listed only with --show {','.join(extras)}")
        # An audit counts each finding by its severity, as a check does with a new one.
        return finding if inputs.old else replace(finding, status="introduced"), fate

    def _nothing(self) -> Node:
        sites = self._run.downstream.uses(self._module).sites
        others = {site.line for site in sites if site.kind not in _PASSIVE}
        lines = sorted(others, key=lambda line: (abs(line - self._number), line))
        near = ", ".join(map(str, sorted(lines[:3])))
        notes = [
            "a site is an import, a call, an attribute, a use of a result, a class or an override",
            "a bare name is checked where it is imported, and a method where its class has an "
            "upstream base",
            "a value that knockon does not follow, such as a lambda's parameter, makes no site",
            f"the nearest lines with a site: {near}" if near else "the file has no site",
        ]
        return Node("no finding: there is no site on this line", [*map(Node, notes)])


def _worth_showing(cases: list[_Case]) -> list[_Case]:
    """Of the sites that never reach upstream, only those that no other site speaks for."""

    def speaks_for(other: _Case, case: _Case) -> bool:
        rows = case.units["new"].uses.nodes
        if other is case or other.module != case.module:
            return False
        if other.outcomes and other.site.node == case.site.node:
            return True
        if other.outcomes and other.site.kind == "callee" and case.site.kind == "call":
            return getattr(rows[case.site.node], "func", None) == other.site.node
        return case.site.node in list(resolution.chain(rows, other.site.node))[1:]

    def is_idle(case: _Case) -> bool:
        if case.differences or case.site.kind not in _PASSIVE:
            return False
        fine = all(isinstance(each.verdict, Ok) for each in case.outcomes.values())
        return fine if case.site.kind == "discard" else not case.outcomes

    active = [case for case in cases if not is_idle(case)]
    judged = [case for case in active if case.outcomes or case.differences]
    # What comes after a failure is lost to sight at new, which is not worth saying.
    failing = [
        c for c in judged if "new" in c.outcomes and type(c.outcomes["new"].verdict) is not Ok
    ]
    judged = [
        case
        for case in judged
        if case.differences
        or "new" in case.outcomes
        or not any(speaks_for(case, other) for other in failing)
    ]
    rest = [c for c in active if not (c.outcomes or c.differences)]
    rest = [case for case in rest if not any(speaks_for(other, case) for other in judged)]
    rest = [case for case in rest if not any(speaks_for(other, case) for other in rest)]
    return sorted(judged, key=_position) + sorted(rest, key=_position)


def _position(case: _Case) -> tuple[int, int, int]:
    return case.site.end_line, case.site.end_column, case.row


def _as_run(case: _Case, side: str) -> Outcome | None:
    outcome = case.outcomes.get(side)
    return outcome and pairing.as_run(case.units[side], outcome)


def _aligned(steps: dict[str, list[str]]) -> list[str]:
    """Steps that the worlds share are given once, with the lines that they have at new."""
    if "old" not in steps:
        return [f"new   {step}" for step in steps["new"]]
    old, new = steps["old"], steps["new"]
    matcher = SequenceMatcher(a=[*map(words.unplaced, old)], b=[*map(words.unplaced, new)])
    lines = []
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        lines += [f"old   {step}" for step in old[start:end] if tag != "equal"]
        lines += [f"{'both' if tag == 'equal' else 'new '}  {s}" for s in new[new_start:new_end]]
    return lines
