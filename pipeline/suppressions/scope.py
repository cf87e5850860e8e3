"""Which entries of a baseline a run can judge. It keeps the others, and calls none stale."""

from pipeline.sources.load import Inputs
from pipeline.suppressions.baseline import Accepted
from stages.verify.modules import is_within


def is_judged(inputs: Inputs, entry: Accepted) -> bool:
    """Whether the entry is about this upstream, and about a file that was read or is gone."""
    downstream = next((d for d in inputs.downstreams if d.manifest.name == entry.downstream), None)
    if downstream is None or not inputs.is_range_sound:
        return False
    sides = filter(None, (inputs.old, inputs.new))
    packages = [package for side in sides for package in side.manifest.packages]
    if entry.symbol and not any(is_within(entry.symbol, package) for package in packages):
        return False
    read = {each.path for each in downstream.manifest.modules.values() if each.kind == "source"}
    if not entry.file:  # it may be about any file
        return not (inputs.config.exclude or inputs.config.downstream_package)
    return entry.file in read or entry.file not in inputs.files[entry.downstream]
