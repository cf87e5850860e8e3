"""What a finding means for the project, given where it is and how the project gets there."""

from msgspec.structs import replace

from stages.model.reasons import Because, Reason, Shared
from stages.model.report import Finding, Severity
from stages.rules.catalog import RULES
from stages.updates.packages import Packages
from stages.updates.reach import Reach, Way
from stages.verify.metadata import canonical


class Why(Reason):
    ONLY_NAMED = "only a string or a command of a dependency leads to this module"
    MAY_BE_HANDLED = "the import that leads to this module may handle its failure"
    OPTIONAL_FEATURE = "`{}` does not require `{}`, so only an optional feature may need it"


class Placer:
    def __init__(self, reach: Reach, packages: Packages) -> None:
        self._reach = reach
        self._packages = packages
        self._modules: dict[str, dict[str, str]] = {}

    def in_project(self, finding: Finding) -> Finding:
        if not self._has_left(finding):
            return finding
        remedy = f"Add `{finding.upstream}` to the project's dependencies, or stop using it."
        message = f"`{finding.upstream}` left the lock"
        return replace(finding, message=message, help=remedy, repair=None, unsafe_repair=None)

    def in_dependency(self, finding: Finding) -> Finding | None:
        """With its chain. Nobody can edit the file, so it has no repair."""
        name = finding.downstream
        manifest = self._packages.at_new[name]
        if name not in self._modules:
            self._modules[name] = {entry.path: m for m, entry in manifest.modules.items()}
        module = self._modules[name].get(finding.file, "")
        # Its users can act on a line that may fail, and not on one that may have lost its purpose.
        is_idle = finding.severity == "review" and finding.consequence == "silent"
        if finding.severity == "note" or is_idle or self._was_written_for_new(finding, module):
            return None
        finding = replace(self.in_project(finding), repair=None, unsafe_repair=None)
        step = self._reach.steps.get(module)
        if step is None:
            return _lowered(finding, "note", Shared.UNREACHED())
        finding = replace(finding, chain=self._reach.chain(module))
        on_import = finding.consequence == "import"
        if step.way is Way.NAMED:
            return _lowered(finding, "review", Why.ONLY_NAMED())
        if step.way is Way.OPTIONAL and on_import and RULES[finding.rule].is_removal:
            return _lowered(finding, "review", Why.MAY_BE_HANDLED())
        needed = manifest.requirements.needed if manifest.requirements else ()
        is_sure = (on_import and not step.way) or canonical(finding.upstream) in needed
        if self._has_left(finding) and not is_sure:
            return _lowered(finding, "review", Why.OPTIONAL_FEATURE(name, finding.upstream))
        return finding

    def _has_left(self, finding: Finding) -> bool:
        return not self._packages.at_new[finding.upstream].modules

    def _was_written_for_new(self, finding: Finding, module: str) -> bool:
        """Whether it says only that old and new differ, of a file that was updated too."""
        old, new = self._packages.moved.get(finding.downstream, (None, None))
        is_edited = bool(old and new and old.modules.get(module) != new.modules.get(module))
        return is_edited and (RULES[finding.rule].assumes_old or finding.status == "fixed")


def _lowered(finding: Finding, severity: Severity, because: Because) -> Finding:
    if finding.severity == severity:
        return finding
    return replace(finding, severity=severity, reason=because.text, reason_code=because.tag)
