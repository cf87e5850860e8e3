import io
import sysconfig
import tokenize
from pathlib import Path

import pytest

from pipeline.suppressions import IgnoreComment, find_comments

C = "# knockon: ignore[a]"


def lines(source):
    data = source.encode() if isinstance(source, str) else source
    return [comment.line for comment in find_comments("down", "a.py", data)]


@pytest.mark.parametrize(
    ("comment", "rules"),
    [
        ("# knockon: ignore[a-b, c]", ("a-b", "c")),
        ("#knockon:ignore [ a,a, ] because", ("a",)),
        ("# type: ignore[x]  # knockon: ignore[a]  # noqa", ("a",)),
        ("# knockon: ignore", ()),
        ("# knockon: ignore[a", ()),
    ],
)
def test_spellings(comment, rules):
    found = find_comments("down", "a.py", f"\nf()  {comment}\n".encode())
    assert found == (IgnoreComment("down", "a.py", 2, rules),)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("# see knockon: ignore[a]\n# knockon: ignored[a]", []),
        (f"x = '{C}'", []),
        (f'x = """\n{C}\n" ""\n"""  {C}', [4]),
        (f"x = r'\\' {C}'\ny = '\\\\'  {C}", [2]),
        (f"x = 'a\\\n{C}'", []),
        (f"x = '{{'  {C}", [1]),
        (f'x = f"{{d["{C}"]}}"\ny = 1  {C}', [2]),
        (f'x = t"{{d["{C}"]!r:#>{{w["}}"]}}}} {C}"  {C}', [1]),
        (f'x = f"{{\n a  {C}\n}}"', [2]),
        (f'x = f"{{{{ {C}"\nf"\\N{{DASH}} {{a:\'>3}} {{b[1:2]}}"  {C}', [2]),
        (f'if"{{":  {C}', [1]),
        (f"type X[T = int] = T\nlazy import a\n  $ ?\n f(  {C}", [4]),
        (f"x = 'never closed\ny  {C}", [2]),
        (f"\f\n'\u2028\x85'\nx  {C}", [3]),
        (f"a\r\nb  {C}\rc  {C}", [2, 3]),
        (f"\ufeffx  {C}", [1]),
        (f"# coding: shift_jis\nx = '\u8868'  {C}".encode("shift_jis"), [2]),
        (f"# coding: latin-1\nx = '\xe9'  {C}".encode("latin-1"), [2]),
        (f"x = '\xe9'  {C}".encode("latin-1"), [1]),
        (f"# coding: nonsense\nx  {C}", [2]),
        (f"# coding: hex\nx  {C}", [2]),
        ("(" * 5000 + 'f"{' * 5000 + f"\n{C}", [2]),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_only_real_comments_count(source, expected):
    assert lines(source) == expected


@pytest.mark.parametrize("module", ["dataclasses", "tokenize", "shlex", "pydoc"])
def test_it_agrees_with_tokenize(module):
    source = (Path(sysconfig.get_path("stdlib")) / f"{module}.py").read_bytes()
    marked = source.replace(b"#", C.encode())
    tokens = tokenize.tokenize(io.BytesIO(marked).readline)
    assert set(lines(marked)) == {t.start[0] for t in tokens if t.type == tokenize.COMMENT}
