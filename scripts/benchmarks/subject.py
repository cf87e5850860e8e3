"""What is measured: two repositories, and ranges of the upstream one."""

import subprocess
from typing import NamedTuple

from pipeline.request import Options, flags_of, request_from
from pipeline.sources.load import Inputs, SourceCache, load

_SEARCHED_COMMITS = 500


class Range(NamedTuple):
    old: str
    new: str
    downstream_rev: str


class Subject(NamedTuple):
    sources: Options
    checks: list[Range]
    history: Range | None

    def options(self, span: Range) -> Options:
        return self.sources | span._asdict()

    def flags(self, span: Range) -> list[str]:
        return flags_of(request_from(self.options(span)))

    def inputs(self, span: Range) -> Inputs:
        return load(request_from(self.options(span)), "check", SourceCache())

    def commits(self, span: Range) -> int:
        return len(self._first_parents(f"{span.old}..{span.new}"))

    def earlier(self, span: Range, distance: int) -> Range | None:
        """The `distance`th commit before `span` that changes upstream's Python."""
        folders = {e.path.split("/")[0] for e in self.inputs(span).old.manifest.modules.values()}
        patterns = [name if name.endswith(".py") else f"{name}/*.py" for name in sorted(folders)]
        found = self._first_parents(f"--max-count={distance}", span.old, "--", *patterns)
        return _alone(found[-1], span) if len(found) == distance else None

    def unchanged(self, span: Range) -> Range | None:
        """The last commit up to the end of `span` that changes neither Python nor metadata."""
        limit = f"--max-count={_SEARCHED_COMMITS}"
        patterns = "*.py", "*.pyi", "pyproject.toml", "setup.cfg"
        changing = set(self._first_parents(limit, span.new, "--", *patterns))
        quiet = (sha for sha in self._first_parents(limit, span.new) if sha not in changing)
        return next((_alone(sha, span) for sha in quiet), None)

    def _first_parents(self, *arguments: str) -> list[str]:
        command = ["git", "-C", self.sources["upstream"], "rev-list", "--first-parent"]
        command += ["--min-parents=1", *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.split()


def _alone(commit: str, like: Range) -> Range:
    return like._replace(old=f"{commit}^", new=commit)
