"""Load the Markdown cases, lay one out as folders, and hold a report against its comments."""

import re
from pathlib import Path
from typing import NamedTuple

from pipeline.rulebook import Expectation, examples, parse_cases

ROOT = Path(__file__).parents[2]


class Folders(NamedTuple):
    old: Path
    new: Path
    down: Path
    context: Path | None = None


def all_cases():
    cases = []
    for file in sorted((ROOT / "tests" / "cases").glob("*.md")):
        if file.name != "README.md":
            cases += parse_cases(file.read_text("utf-8"), file.relative_to(ROOT).as_posix())
    return [*cases, *examples()]


def case_id(case):
    """`calls/a_keyword_is_removed`, which `pytest -k` can select."""
    family = "rulebook" if case.origin.startswith("pipeline/") else Path(case.origin).stem
    return family + "/" + re.sub(r"\W+", "_", case.heading.lower()).strip("_")


def write_tree(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())
    return folder


def write_folders(root, old, new, down):
    def upstream(files):
        return files if "up.py" in files else {"up/__init__.py": "", **files}

    return Folders(
        write_tree(root / "old", upstream(old)),
        write_tree(root / "new", upstream(new)),
        write_tree(root / "down", down),
    )


def write_case(root, case):
    config = {} if case.config is None else {"knockon.toml": case.config}
    folders = write_folders(root, case.old, case.new, case.down | config)
    return folders._replace(
        context=write_tree(root / "context", case.context) if case.context else None
    )


def write_libraries(folder, case, version):
    """What is installed beside upstream when CPython runs: stand-ins, and upstream's metadata."""
    metadata = f"Metadata-Version: 2.1\nName: up\nVersion: {version}\n"
    installed = {f"up-{version}.dist-info/METADATA": metadata} if version else {}
    return write_tree(folder, case.lib | case.context | installed)


def inputs_of(folders, case=None):
    """The options that name a case's folders and versions."""
    old_version, new_version = (case and case.versions) or (None, None)
    return {
        "old": folders.old,
        "new": folders.new,
        "downstream": folders.down,
        "context": folders.context,
        "package": "up",
        "downstream_package": "down",
        "old_version": old_version,
        "new_version": new_version,
    }


def check(session, folders, **options):
    return session.check(**inputs_of(folders) | options)


def mismatches(case, findings, kinds):
    """A line for each finding that no comment expects and each comment that no finding meets."""
    found = {}
    for finding in findings:
        kind = finding.severity if finding.status == "introduced" else finding.status
        reason = finding.reason_code if kind == "review" else ""
        key = Expectation(finding.file, finding.line, kind, finding.rule, reason)
        found.setdefault(key, []).append(f"{finding.message} {finding.reason}".strip())
    found = {key: messages for key, messages in found.items() if key.kind in kinds}
    expected = {key for key in case.expected if key.kind in kinds}
    if found.keys() == expected:
        return []
    lines = []
    for key in sorted(found.keys() | expected):
        state = "unmet" if key not in found else "met" if key in expected else "unexpected"
        source = case.down.get(key.file, "").split("\n")[key.line - 1 : key.line]
        lines.append(f"{state}: {key.file}:{key.line} {key.kind}[{key.rule}] {key.reason}")
        lines += [f"    | {text.strip()}" for text in source]
        lines += [f"    = {message}" for message in found.get(key, ())]
    return lines
