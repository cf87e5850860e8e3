"""Hand-made findings for the tests of `pipeline.fixes`, and CPython as their witness."""

import re
import subprocess
import sys

from pipeline.fixes import plan
from stages.model.repairs import Move
from stages.model.report import Definition, Finding

NAME = Move("up.a", "up.b", "Name")
MODULE = Move("up.old", "up.sub.new")

_THING = "class Name:\n    def go(self): return 'original'\n"
_COMMON = {"up/__init__.py": "version = 1\n", "up/sub/__init__.py": ""}
_MOVED = "value = 7\ndef get(): return value\n"
OLD = _COMMON | {
    "up/a.py": _THING + "stay = other = 1\ndef make(): return Name()\n",
    "up/b.py": "",
    "up/old.py": _MOVED,
    "up/pack/__init__.py": "flag = 1\n",
    "up/pack/deep.py": _MOVED,
}
NEW = _COMMON | {
    "up/a.py": "stay = other = 1\n",
    "up/b.py": _THING + "def make(): return Name()\n",
    "up/sub/new.py": _MOVED,
    "up/pack/__init__.py": "flag = 1\n",
    "fresh.py": _MOVED,
}


def marked(text, *sites, file="down.py", signature=""):
    """The text without its «marks», and a finding for each: `sites` are (site, repair) in order."""
    spans, open_marks, plain = [], [], ""
    for piece in re.split("([«»])", text):
        lines = re.split(r"\r\n?|\n", plain)
        here = [len(lines), len(lines[-1]) + 1]
        if piece == "«":
            spans.append(here)
            open_marks.append(here)
        elif piece == "»":
            open_marks.pop().extend(here)
        else:
            plain += piece
    sites = sites * len(spans) if len(sites) == 1 else sites
    common = dict.fromkeys(["rule", "symbol", "message", "cause", "downstream", "effect"], "x")
    return plain, [
        Finding(
            **common,
            **dict(zip(["line", "column", "end_line", "end_column"], span, strict=True)),
            severity="break",
            status="introduced",
            file=file,
            fingerprint=str(span),
            site=site,
            consequence="reached",
            source="",
            old=Definition("up/a.py", 1, signature),
            repair=repair,
        )
        for span, (site, repair) in zip(spans, sites, strict=True)
    ]


def repaired(text, *sites, keep_old=False, signature=""):
    """The text after every finding is repaired. Planning them again must change nothing."""
    plain, findings = marked(text, *sites, signature=signature)
    made = plan(findings, lambda _: plain.encode(), keep_old=keep_old)
    assert not made.left, (text, [left.why for left in made.left])
    assert made.repaired == tuple(findings)
    (edit,) = made.edits
    assert plan(findings, lambda _: edit.after, keep_old=keep_old).edits == ()
    return edit.after.decode()


def why_left(text, *sites, keep_old=False, signature=""):
    plain, findings = marked(text, *sites, signature=signature)
    made = plan(findings, lambda _: plain.encode(), keep_old=keep_old)
    assert (made.edits, made.repaired) == ((), ())
    return made.left[0].why


def run(folder, upstream, source):
    """The last line of the traceback, or "" if `source` runs against `upstream`."""
    for name, text in {**upstream, "down.py": source}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    command = [sys.executable, "-B", "-E", "down.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=60)
    return done.stderr.decode(errors="replace").splitlines()[-1] if done.returncode else ""
