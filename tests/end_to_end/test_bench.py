"""`scripts/bench` still runs against the engine. Its figures are not judged."""

import re
import sys

from tests.support.commands import ROOT, knockon
from tests.support.harness import write_folders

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


def test_deps_is_measured_on_wheels_that_are_downloaded_once(shop, tmp_path):
    shop.repo.write({"app.py": "import up\n", "old.txt": "up==1\n", "new.txt": "up==2\n"})
    flags = ["--only=deps", "--runs=1", "--modules=4", "--commits=3"]
    flags += ["--project", shop.repo.path, "--wheels", tmp_path / "kept"]
    for _ in range(2):
        done = knockon(*flags, command=BENCH)
        assert done.returncode == 0, done.stderr
        assert re.search(r"1 of them bumped \| \d.*\n.*memory of `deps`.* \| \d", done.stdout)
        for each in shop.index.folder.iterdir():
            each.unlink()


def test_a_wrong_range_is_refused_before_anything_is_measured(pair):
    done = knockon(*pair.sides, "--check", "nonesuch", pair.new, "HEAD", command=BENCH)
    assert (done.returncode, done.stdout) == (2, "")
    assert "unknown revision 'nonesuch'" in done.stderr


def test_three_sources_give_their_cpu_time(tmp_path):
    trees = {"up/__init__.py": "x = 1\n"}, {"up/__init__.py": ""}, {"down/__init__.py": "import up"}
    folders = write_folders(tmp_path, *trees)
    done = knockon("--runs=1", "--release", *folders[:3], command=BENCH)
    assert done.returncode == 0, done.stderr
    assert re.search(r"\| [\d.]+ CPU seconds, \d+ MB", done.stdout)
