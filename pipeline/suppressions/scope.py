"""Which entries of a baseline a run can judge. It keeps the others, and calls none stale.

An audit, a check and a check with `--old-downstream-rev` each find what the one before cannot. So
an update also makes the plainer runs, and writes in each entry what the first to find it was given.
"""

from collections.abc import Iterator

from pipeline.sources.load import Inputs
from pipeline.suppressions.baseline import Accepted, Needs
from stages.rules.catalog import RULES
from stages.verify.modules import is_within


def plainer_runs(inputs: Inputs) -> Iterator[tuple[Needs, Inputs]]:
    """The runs that take fewer of these inputs, the plainest first."""
    if inputs.old and inputs.moved is None:
        yield "", inputs._replace(old=None, earlier={})
    if inputs.earlier and inputs.moved is None:
        yield "old", inputs._replace(earlier={})


def given(inputs: Inputs, downstream: str) -> Needs:
    return "old-downstream-rev" if downstream in inputs.earlier else "old" if inputs.old else ""


def is_judged(inputs: Inputs, entry: Accepted) -> bool:
    """Whether the entry is about this upstream, and its file is gone or could show it."""
    downstream = next((d for d in inputs.downstreams if d.manifest.name == entry.downstream), None)
    if downstream is None or not inputs.is_range_sound:
        return False
    sides = filter(None, (inputs.old, inputs.new))
    packages = [package for side in sides for package in side.manifest.packages]
    if entry.symbol and not any(is_within(entry.symbol, package) for package in packages):
        return False
    if entry.file and entry.file not in inputs.files[entry.downstream]:
        return True
    if _needs(entry) not in ("", given(inputs, entry.downstream), "old" if inputs.old else ""):
        return False
    modules = downstream.manifest.modules
    read = {modules[each].path for each in downstream.manifest.checked_modules}
    if not entry.file:  # it may be about any file
        return not (inputs.config.exclude or inputs.config.downstream_package)
    return entry.file in read


def _needs(entry: Accepted) -> Needs:
    """An entry that an earlier release or a person wrote has only its rule to say so."""
    rule = RULES.get(entry.rule)
    return entry.needs or ("old" if rule and (rule.needs_old or rule.severity == "note") else "")
