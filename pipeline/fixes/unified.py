"""A plan as a unified diff."""

import difflib
import io

from pipeline.fixes.planning import Plan


def diff(plan: Plan) -> bytes:
    """What `git apply` takes in the downstream's root. Lines keep their file's own bytes."""
    out: list[bytes] = []
    for edit in plan.edits:
        # Git ends a line only at a line feed, which is also all that BytesIO knows.
        before, after = io.BytesIO(edit.before).readlines(), io.BytesIO(edit.after).readlines()
        names = _name(f"a/{edit.file}"), _name(f"b/{edit.file}")
        for line in difflib.diff_bytes(difflib.unified_diff, before, after, *names):
            out.append(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n")
    return b"".join(out)


def _name(path: str) -> bytes:
    """Quoted as git does it."""
    name = path.encode("utf-8", "surrogateescape")
    quoted = b"".join(
        bytes([byte]) if 32 <= byte < 127 and byte not in b'"\\' else b"\\%03o" % byte
        for byte in name
    )
    if quoted != name:
        return b'"' + quoted + b'"'
    return name + b"\t" if b" " in name else name
