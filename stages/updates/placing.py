"""What a finding means for the project, given where it is and how the project gets there."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from stages.model.manifest import Requirements
from stages.model.reasons import Because, Reason, Shared
from stages.model.report import Finding, Severity
from stages.rules.catalog import RULES
from stages.updates.links import is_for_some_systems
from stages.updates.packages import Packages
from stages.updates.reach import Reach, Way
from stages.verify.metadata import canonical


class Why(Reason):
    ONLY_NAMED = "only a string or a command of a dependency leads to this module"
    MAY_BE_HANDLED = "the import that leads to this module may handle its failure"
    OPTIONAL_FEATURE = "`{}` does not require `{}`, so only an optional feature may need it"
    ON_SOME_SYSTEMS = "only some platforms or versions of Python may need it"
    MAY_BE_INSTALLED = "the lock is not complete (`{}` needs `{}`), so it may still be installed"


_LEFT_OUT_BY_COMPILERS = ("pip", "setuptools")


class Placer:
    """`unlisted` has what is installed besides the lock's packages, each with one that needs it.

    `source` reads the file that a finding is in.
    """

    def __init__(
        self,
        reach: Reach,
        packages: Packages,
        unlisted: Mapping[str, str],
        source: Callable[[Finding], bytes],
    ) -> None:
        self._source = source
        self._unlisted = sorted(
            (user, name) for name, user in unlisted.items() if name not in _LEFT_OUT_BY_COMPILERS
        )
        self._reach = reach
        self._packages = packages
        self._modules: dict[str, dict[str, str]] = {}

    def in_project(self, finding: Finding) -> Finding:
        if not self._has_left(finding):
            return finding
        remedy = f"Add `{finding.upstream}` to the project's dependencies, or stop using it."
        return self._of_departure(finding, remedy)

    def in_dependency(self, finding: Finding) -> Finding | None:
        """With its chain. Nobody can edit the file, so it has no repair."""
        name = finding.downstream
        manifest = self._packages.at_new[name]
        if name not in self._modules:
            self._modules[name] = {entry.path: m for m, entry in manifest.modules.items()}
        module = self._modules[name].get(finding.file, "")
        # Its users can act on a line that may fail, and not on one that may have lost its purpose.
        rule = RULES[finding.rule]
        is_silent = finding.consequence == "silent" or (rule.silent and rule.keeps_effect)
        is_idle = finding.severity == "review" and is_silent
        if finding.severity == "note" or is_idle or self._was_written_for_new(finding, module):
            return None
        finding = replace(finding, repair=None, unsafe_repair=None)
        step = self._reach.steps.get(module)
        if step is None:
            return _lowered(finding, "note", Shared.UNREACHED())
        finding = replace(finding, chain=self._reach.chain(module))
        on_import = finding.consequence == "import"
        if self._has_left(finding):
            remedy = f"Add `{finding.upstream}` to the project's dependencies, if this code runs."
            finding = self._of_departure(finding, remedy)
            stated, gone = manifest.requirements or Requirements(), canonical(finding.upstream)
            if gone in stated.marked and gone not in stated.needed:  # so its marker does not hold
                return _lowered(finding, "note", Why.ON_SOME_SYSTEMS())
            if gone not in stated.needed and (step.way or not on_import):
                # An optional import of what is not required is how a library does without an extra.
                severity: Severity = "note" if step.way is Way.OPTIONAL else "review"
                return _lowered(finding, severity, Why.OPTIONAL_FEATURE(name, finding.upstream))
        if step.way is Way.NAMED:
            return _lowered(finding, "review", Why.ONLY_NAMED())
        if step.way is Way.OPTIONAL and on_import and rule.is_removal:
            return _lowered(finding, "review", Why.MAY_BE_HANDLED())
        return finding

    def _of_departure(self, finding: Finding, remedy: str) -> Finding:
        """The finding on a use of a package that left the lock."""
        message = f"`{finding.upstream}` left the lock"
        finding = replace(finding, message=message, help=remedy, repair=None, unsafe_repair=None)
        if finding.severity != "break":
            return finding
        if is_for_some_systems(self._source(finding), finding.line):
            return _lowered(finding, "review", Why.ON_SOME_SYSTEMS())
        if self._unlisted:  # what those need is not known
            return _lowered(finding, "review", Why.MAY_BE_INSTALLED(*self._unlisted[0]))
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
