"""Source as people save it, and names as git allows them, through the engine to every report."""

import codecs
import html
import json
import os
import sys
from xml.etree import ElementTree

import pytest

from pipeline.reports import FORMATS
from tests.support.commands import START_METHODS, knockon
from tests.support.repos import Repo, write_files

OLD = "# é\n\ndef connect(host, proxies=None): ...\n\nclass Base:\n    def run(self): ...\n"
NEW = "# é\n\ndef connect(host): ...\n\nclass Base:\n    async def run(self): ...\n"
USE = """\
# é

from up import Base, connect

class Größe(Base):
    def run(self):
        é = 'ü'; connect(é, proxies=1)
        connect('ü', proxies=2)  # knockon: ignore[call-unexpected-keyword]
"""
VARIANTS = {
    "BOM": lambda text: codecs.BOM_UTF8 + text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM and CRLF": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "latin-1": lambda text: text.replace("# é", "# coding: latin-1").encode("latin-1"),
    "gbk on line 2": lambda text: text.replace("# é\n", "#!/bin/python\n# coding=gb18030").encode(
        "gb18030"
    ),
    "form feed": lambda text: text.replace("\n\n", "\n\f\n").encode(),
    "separators in a comment": lambda text: text.replace("# é", "# \x1c\x85\u2028\v").encode(),
    "invalid escape": lambda text: text.replace("# é", r"'\d'").encode(),
    "no last line feed": lambda text: text.rstrip().encode(),
}


def folders(root, old, new, use):
    write_files(root, {"old/up/__init__.py": old, "new/up/__init__.py": new})
    write_files(root, {"down/down/__init__.py": use})
    return ["--old", root / "old", "--new", root / "new", "--downstream", root / "down"]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_report_of_the_clean_file(tmp_path, cli_json, variant):
    clean = cli_json("check", *folders(tmp_path, OLD, NEW, USE))
    saved = map(VARIANTS[variant], (OLD, NEW, USE))
    assert cli_json("check", *folders(tmp_path, *saved)) == clean
    call = next(f for f in clean[1]["findings"] if f["site"] == "call")
    assert (call["line"], call["column"], call["old"]["line"]) == (7, 18, 3)
    assert (len(clean[1]["findings"]), clean[1]["suppressed"]) == (2, 1)


def test_a_tab_is_one_column_and_the_marker_stays_under_the_site(tmp_path, cli, cli_json):
    flags = folders(tmp_path, *(text.replace("    ", "\t") for text in (OLD, NEW, USE)))
    call = next(f for f in cli_json("check", *flags)[1]["findings"] if f["site"] == "call")
    assert (call["line"], call["column"]) == (7, 12)
    shown = cli("check", *flags).stdout.splitlines()
    at = next(number for number, line in enumerate(shown) if "proxies=1" in line)
    assert shown[at + 1].index("^") == shown[at].index("connect")


@pytest.mark.parametrize("variant", ["BOM and CRLF", "latin-1", "form feed"])
def test_saving_upstream_another_way_breaks_nothing(tmp_path, cli_json, variant):
    code, report = cli_json("check", *folders(tmp_path, OLD, VARIANTS[variant](OLD), USE))
    assert (code, report["result"], report["findings"]) == (0, "pass", [])


@pytest.mark.parametrize("side", ["old", "new", "downstream"])
@pytest.mark.parametrize("junk", [b"def (:\n", b"x = '\xff'\n", b"\0"])
def test_a_needed_file_that_does_not_parse_is_never_a_pass(tmp_path, cli, cli_json, side, junk):
    texts = {"old": OLD, "new": OLD + "X = 1\n", "downstream": USE}
    flags = folders(tmp_path, *(texts | {side: texts[side].encode() + junk}).values())
    code, report = cli_json("check", *flags)
    file = "down/__init__.py" if side == "downstream" else "up/__init__.py"
    assert (code, report["result"]) == (0, "review")
    assert [(u["side"], u["file"]) for u in report["sections"][0]["unreadable"]] == [(side, file)]
    assert cli("check", *flags, "--fail-on=review").returncode == 1


def test_every_format_names_a_file_that_does_not_parse(tmp_path, cli):
    flags = folders(tmp_path, OLD, "def (:\n", USE)
    cli("check", *flags, *(f"--report={format}={tmp_path / format}" for format in FORMATS))
    for format in FORMATS:
        assert "up/__init__.py" in (tmp_path / format).read_text("utf-8"), format


def test_a_file_that_nothing_needs_may_be_anything(tmp_path, cli_json):
    flags = folders(tmp_path, OLD, OLD, USE)
    write_files(tmp_path, {"new/up/template.py": "{% if x %}\n"})
    assert cli_json("check", *flags)[1]["result"] == "pass"


def test_a_commit_that_does_not_parse_hides_no_break_from_a_history(tmp_path, cli_json):
    up = Repo(tmp_path / "upstream")
    shas = [up.commit({"up/__init__.py": text}) for text in (OLD, "def (:\n", "def (:\n", NEW, NEW)]
    down = write_files(tmp_path / "down", {"down/__init__.py": USE})
    history = cli_json("history", "--upstream", up.path, "--old", shas[0], "--downstream", down)[1]
    assert [commit["result"] for commit in history["commits"][::2]] == ["review", "review"]
    assert (history["result"], history["last_safe"]) == ("breaks", None)


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """Folders, files and a commit's subject in UTF-8 and, where names may be, in no encoding."""
    folder = tmp_path_factory.mktemp("odd")
    raw = os.fsdecode(b"caf\xe9") if sys.platform == "linux" else "cafe"
    up, down = (Repo(folder / side / f"é $HOME {raw}") for side in ("upstream", "downstream"))
    old = up.commit({"up/__init__.py": "", "up/données.py": OLD, f"up/{raw}.py": ""})
    up.write({"up/données.py": NEW, f"up/{raw}.py": "X = 1\n"})
    up.git("add", "--all")
    write_files(folder, {"message": "Größe 変更 <b>\x1b[2J ".encode() + b"\xff (#5)\n"})
    up.git("commit", "--quiet", "--file", folder / "message")
    use = USE.replace("from up ", "from up.données ")
    down.commit({"down/__init__.py": "", "down/模块.py": use, f"down/{raw}.py": use})
    return ["--upstream", up.path, "--old", old, "--new", "HEAD", "--downstream", down.path]


def every_format(folder, *args, **env):
    folder.mkdir()
    done = knockon(*args, *(f"--report={format}={format}" for format in FORMATS), cwd=folder, **env)
    assert (done.returncode, done.stderr) == (1, "")
    files = {format: (folder / format).read_bytes().decode("utf-8") for format in FORMATS}
    assert done.stdout == files["text"]
    return files


@pytest.mark.parametrize(
    "command", [["check", "--blame"], ["history", "--downstream-rev=HEAD"]], ids=" ".join
)
def test_odd_names_reach_every_report_from_every_scheduler(odd, cluster, tmp_path, command):
    expected = every_format(tmp_path / "sync", *command, *odd, "--scheduler=sync")
    report = json.loads(expected["json"])
    findings = report.get("findings") or report["open"]
    assert {finding["file"] for finding in findings} == {
        "down/模块.py",
        "down/caf\\xe9.py" if sys.platform == "linux" else "down/cafe.py",
    }
    assert {(f["old"]["file"], f["commit"]["subject"][:8]) for f in findings} == {
        ("up/données.py", "Größe 変更")
    }
    for format in "text", "markdown", "html", "github", "junit":
        assert "模块" in html.unescape(expected[format])
    assert not any("\x1b" in text for text in expected.values())
    assert len(json.loads(expected["gitlab"])) == len(findings)
    assert len(json.loads(expected["sarif"])["runs"][0]["results"]) == len(findings)
    assert list(ElementTree.fromstring(expected["junit"].encode()).iter("failure"))

    for method in START_METHODS:
        env = {"KNOCKON_START_METHOD": method}
        assert every_format(tmp_path / method, *command, *odd, "--jobs=2", **env) == expected
    remote = f"--scheduler={cluster.address}"
    assert every_format(tmp_path / "cluster", *command, *odd, remote) == expected


@pytest.mark.parametrize("revision", [[], ["--downstream-rev=HEAD"]], ids=["folder", "commit"])
def test_a_locale_that_is_not_utf8_changes_no_byte(odd, tmp_path, revision):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    flags = ["check", *odd, *revision, "--blame"]
    expected = every_format(tmp_path / "utf-8", *flags)
    assert every_format(tmp_path / "ascii", *flags, **ascii_only) == expected
    assert every_format(tmp_path / "windows", *flags, PYTHONIOENCODING="cp1252") == expected
