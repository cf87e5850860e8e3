"""Telling a break that a commit fixed from one that it only replaced with another."""

from msgspec.structs import replace

from stages.model.report import CommitReport, Finding, History
from stages.rules.catalog import RULES
from stages.verify.modules import is_within


def set_apart(history: History) -> History:
    """With those findings moved from each commit's `findings` to its `replaced`."""
    return replace(history, commits=tuple(map(_set_apart, history.commits)))


def _set_apart(commit: CommitReport) -> CommitReport:
    every = commit.findings + commit.since_old
    undone = {each.fingerprint for each in commit.since_old if each.status == "fixed"}
    lasting = (each for each in every if each.fingerprint not in undone)
    new = [each for each in lasting if each.status == "introduced" and each.severity != "note"]
    ended = (each for each in every if each.status == "fixed")
    replaced = tuple(each for each in ended if any(_replaces(other, each) for other in new))
    return replace(
        commit,
        findings=tuple(each for each in commit.findings if each not in replaced),
        since_old=tuple(each for each in commit.since_old if each not in replaced),
        replaced=replaced,
    )


def _replaces(new: Finding, ended: Finding) -> bool:
    """Whether it is on the same line, or is the removal of what that line used."""
    if new.downstream != ended.downstream:
        return False
    is_same_line = (new.file, new.line) == (ended.file, ended.line)
    return is_same_line or (RULES[new.rule].is_removal and is_within(ended.symbol, new.symbol))
