"""Repairs keep a file's bytes, show as a diff that git takes, and are written all or none."""

import subprocess

import pytest

from pipeline.errors import KnockonError
from pipeline.fixes import diff, plan, write, writing
from stages.model.repairs import Move
from tests.support.fixes_kit import NAME, marked

BEFORE = "# coding: {}\n\f\nx = 'é'; y = 1\nfrom up.a import stay, «Name»  # é"
AFTER = "# coding: {}\n\f\nx = 'é'; y = 1\nfrom up.a import stay  # é\nfrom up.b import Name"


def planned(root, *names):
    text, _ = marked("from up.a import «Name»\n", ("import", NAME))
    findings = []
    for name in names:
        (root / name).write_bytes(text.encode())
        findings += marked("from up.a import «Name»\n", ("import", NAME), file=name)[1]
    return plan(findings, lambda name: (root / name).read_bytes())


@pytest.mark.parametrize("last", ["", "\n"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("coding", "codec", "name"),
    [("utf-8", "utf-8", "a.py"), ("utf-8", "utf-8-sig", "a b.py"), ("latin-1", "latin-1", "é.py")],
)
def test_encodings_and_line_ends_survive_git_apply(coding, codec, name, ending, last, tmp_path):
    def saved(text):
        return (text.format(coding) + last).replace("\n", ending)

    text, findings = marked(saved(BEFORE), ("import", NAME), file=name)
    made = plan(findings, lambda _: text.encode(codec))
    assert made.edits[0].after == saved(AFTER).encode(codec)

    (tmp_path / name).write_bytes(text.encode(codec))
    command = ["git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn"]
    subprocess.run(command, input=diff(made), cwd=tmp_path, check=True)
    assert (tmp_path / name).read_bytes() == made.edits[0].after


def test_mixed_line_ends_stay_as_they_are():
    text, findings = marked("a\nb\rfrom up.a import «Name», x\r\nc\n", ("import", NAME))
    (edit,) = plan(findings, lambda _: text.encode()).edits
    assert edit.after == b"a\nb\rfrom up.a import x\r\nfrom up.b import Name\r\nc\n"


def test_a_name_that_the_encoding_lacks_is_left():
    site = ("import", Move("up.a", "up.名", "Name"))
    text, findings = marked("# coding: latin-1\nfrom up.a import «Name»\n", site)
    assert "iso-8859-1" in plan(findings, lambda _: text.encode()).left[0].why


def test_a_file_that_cannot_be_read_is_left(tmp_path):
    _, findings = marked("from up.a import «Name»\n", ("import", NAME))
    assert "cannot be read" in plan(findings, lambda f: (tmp_path / f).read_bytes()).left[0].why


def test_write(tmp_path):
    write(planned(tmp_path, "a.py", "b.py"), tmp_path)
    assert [p.read_bytes() for p in tmp_path.iterdir()] == [b"from up.b import Name\n"] * 2


@pytest.mark.parametrize("change", [lambda p: p.write_bytes(b"mine"), lambda p: p.unlink()])
def test_one_changed_file_stops_every_write(change, tmp_path):
    made = planned(tmp_path, "a.py", "b.py")
    change(tmp_path / "b.py")
    with pytest.raises(KnockonError, match=r"b\.py has changed"):
        write(made, tmp_path)
    assert (tmp_path / "a.py").read_bytes() == made.edits[0].before


@pytest.mark.parametrize("name", ["link.py", "folder/a.py", "../outside/a.py"])
def test_nothing_is_written_outside_the_tree(name, tmp_path):
    root, outside = tmp_path / "root", tmp_path / "outside"
    root.mkdir()
    outside.mkdir()
    try:
        (root / "link.py").symlink_to(outside / "a.py")
        (root / "folder").symlink_to(outside, target_is_directory=True)
    except OSError:
        pytest.skip("this user may not make symlinks")
    made = planned(root, name)
    with pytest.raises(KnockonError, match="leads out of"):
        write(made, root)
    assert (outside / "a.py").read_bytes() == made.edits[0].before


@pytest.mark.parametrize("fault", [KnockonError("the disk is full"), KeyboardInterrupt()])
def test_a_failed_write_takes_back_the_earlier_ones(fault, tmp_path, monkeypatch):
    made = planned(tmp_path, "a.py", "b.py")
    real = writing.write_atomically

    def failing(path, data):
        if path.name == "b.py":
            raise fault
        real(path, data)

    monkeypatch.setattr(writing, "write_atomically", failing)
    with pytest.raises(type(fault)):
        write(made, tmp_path)
    assert [p.read_bytes() for p in tmp_path.iterdir()] == [made.edits[0].before] * 2
