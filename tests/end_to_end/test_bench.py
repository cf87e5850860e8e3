"""`scripts/bench` still runs against the engine. Its figures are not judged."""

import re
import sys

from tests.support.commands import ROOT, knockon

MAIN = f"import sys; sys.path.append({str(ROOT / 'scripts')!r}); import benchmarks.main as m"
BENCH = [sys.executable, "-P", "-c", f"{MAIN}; sys.exit(m.main())"]


def test_generated_repositories_give_every_row():
    done = knockon("--modules=4", "--commits=5", "--runs=1", command=BENCH)
    assert (done.returncode, done.stderr) == (0, "")
    for measure in (
        *("cold `check`", "`history` of 5 commits", "warm `Session`", "changes no Python"),
        *("memory of `check`", "memory of `history`", "two workers", "40 generated modules"),
        *("50 generated commits", "segment", "serial share", "estimate"),
    ):
        assert re.search(rf"^\| [^|]*{measure}[^|]* \| \d", done.stdout, re.MULTILINE), measure


def test_a_wrong_range_is_refused_before_anything_is_measured(pair):
    done = knockon(*pair.sides, "--check", "nonesuch", pair.new, "HEAD", command=BENCH)
    assert (done.returncode, done.stdout) == (2, "")
    assert "unknown revision 'nonesuch'" in done.stderr
