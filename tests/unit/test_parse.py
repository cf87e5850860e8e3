"""Source as people save it, in any grammar up to 3.15, is read at the right positions."""

import ast
import json
import os
import subprocess
import sys
import textwrap
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import pytest

from stages.index import index, trees
from stages.index.grammar.lower import parse_lowered
from stages.index.parse import MAX_SOURCE_BYTES, ParseFailure, decode_lines, parse
from stages.verify import requirements
from tests.support.generators.programs import program
from tests.support.outline import outline

ROOT = Path(__file__).parents[2]
SEEDS = range(int(os.environ.get("KNOCKON_FUZZ_SEEDS", "25")))
NEWEST = "lazy import newest\n"


def reason(source):
    with pytest.raises(ParseFailure) as caught:
        parse(source)
    return caught.value.reason


def assert_names_are_in_place(source):
    """Every name, attribute and imported name is at its position in the original text."""
    lines = [line.encode() for line in decode_lines(source)]
    tree = parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name | ast.alias):
            word = (node.id if isinstance(node, ast.Name) else node.name).encode()
            assert lines[node.lineno - 1][node.col_offset :].startswith(word)
        elif isinstance(node, ast.Attribute):
            assert lines[node.end_lineno - 1][: node.end_col_offset].endswith(node.attr.encode())
    return tree


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("type X[T: é] = list[T]; up.a", "X: 'TypeAlias' = 'list[T]'\nup.a"),
        ("def f[\n T = é, # c\n](x: up.A): up.b", "def f(x: up.A):\n    up.b"),
        ("class C[*Ts, **P](up.B): pass", "class C(up.B):\n    pass"),
        ('f"é{up.f("a")!r:>{\nup.w}}" "z"', "f\"é{up.f('a')!r:>{up.w}}z\""),
        ("t'{up.a = }\\N{DIGIT ONE}' t'{{'", "f'up.a = {up.a!r}1{{'"),
        ("try: a\nexcept up.A, OSError: b", "try:\n    a\nexcept (up.A, OSError):\n    b"),
        ("[*up.a for x in y]", "[*up.a for x in y]"),
        ("{**up.a for x in y}", "{0: *up.a for x in y}"),
        ("if a:\n lazy from up import b\n c", "if a:\n    from up import b\n    c"),
        ("match a:\n case [+1]: b", "match a:\n    case [1]:\n        b"),
    ],
)
@pytest.mark.skip_on(sys.version_info >= (3, 14), reason="the interpreter reads these itself")
def test_new_grammar(source, expected):
    tree = assert_names_are_in_place((NEWEST + source).encode())
    for node in ast.walk(tree):
        node.type_params = []  # kept where the interpreter knows them
    assert ast.unparse(tree.body[1:]).strip().replace('"', "'") == expected.replace('"', "'")


def test_a_type_alias_has_one_shape_on_every_interpreter():
    (function,) = parse(b"def f():\n type X = up.A").body
    assert ast.unparse(function.body[0]) == "X: 'TypeAlias' = 'up.A'"


@pytest.mark.parametrize("head", ["", NEWEST])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("coding", "codec"), [("utf-8-unix", "utf-8"), ("utf-8", "utf-8-sig"), ("cp1252", "cp1252")]
)
def test_source_as_people_save_it(coding, codec, ending, head):
    text = f"#!x\n# -*- coding: {coding} -*-\n{head}\f\nif é:\n\t'€\x1c\\d'; up.größe\n"
    source = text.replace("\n", ending).encode(codec)
    assert decode_lines(source) == text.split("\n")[:-1]
    assert ast.unparse(assert_names_are_in_place(source)).endswith("up.größe")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (b"x = 1\ndef f(:\n", "line 2: "),
        (b"type X = 1\n\nx = = 1\n", "line 3: "),
        (b"type X = 1\nx = f'{a b}'\n", "line 2: "),
        (b"type X = 1\nf'' = 1\n", "line 2: "),
        (b"x = 1\ny = '\xff'\n", "line 2: "),
        (b"x = 1\n\0", "line 2: a null byte"),
        ("x = 1".encode("utf-16"), "UTF-16"),
        (b"# coding: nonesuch\n", "nonesuch"),
        (b"# coding: hex\n", "hex"),
        (b"print 'a'\n", "line 1: "),
        (b"x = " + b"[" * 5000, "line 1: "),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_failure_has_a_reason(source, expected):
    assert expected in reason(source)
    assert decode_lines(source)


@pytest.mark.skip_on(sys.version_info >= (3, 14), reason="the interpreter reads these itself")
def test_python_2_is_told_from_python_3_14():
    for target in (b"e", b"error", b"(number, text)", b"self.error"):
        source = b"try: 0\nexcept OSError, %s: 0\n" % target
        assert reason(source) == "line 2: `except E, name:` is Python 2"
    for other in (b"from re import error\n", b"def f(error: type): 0\n"):
        assert len(parse(other + b"try: 0\nexcept OSError, error: 0\n").body) == 2


def test_sizes():
    assert (parse(b"").body, decode_lines(b"")) == ([], [])
    assert "larger than" in reason(b" " * (MAX_SOURCE_BYTES + 1))


@pytest.mark.skip_on(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_lack_of_memory_is_told_from_deep_code():
    script = r"""
        import psutil, resource
        from stages.index.parse import parse

        size = psutil.Process().memory_info().vms + 60 * 2**20
        resource.setrlimit(resource.RLIMIT_AS, (size, size))
        for source in b"x = [a + b, 1]\n" * 100_000, b"-" * 10_000 + b"a":
            try:
                parse(source)
            except Exception as error:
                print(type(error).__name__)
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == ["MemoryError", "ParseFailure"], done.stderr
    assert "nested too deeply" in reason(b"if a: 0\n" + b"elif a: 0\n" * 10_000)


@pytest.mark.parametrize(
    ("module", "work"),
    [
        (trees, lambda: index(b"def f(a: 'list[int]'): ...").interface),
        (requirements, lambda: requirements._parse("setup.py", b"setup(install_requires=['m'])")),
    ],
    ids=["a quoted annotation", "setup.py"],
)
def test_a_lack_of_memory_gets_out_of_every_parse(monkeypatch, module, work):
    def fail(source):
        raise MemoryError

    monkeypatch.setattr(module, "parse_quietly", fail)
    with pytest.raises(MemoryError):
        work()


def test_no_warning_escapes_in_threads_and_others_still_do():
    with warnings.catch_warnings(record=True) as caught, ThreadPoolExecutor(4) as pool:
        warnings.simplefilter("always")
        assert len(list(pool.map(parse, [b"x = '\\d'; 1if x else 2\n" * 50] * 40))) == 40
        warnings.warn("mine", stacklevel=1)
    assert [str(warning.message) for warning in caught] == ["mine"]


def test_deep_code_is_read_or_refused_without_a_crash():
    script = r"""
        import sys, threading
        from stages.index.parse import ParseFailure, parse

        if sys.platform == "linux":
            import resource
            resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        sys.setrecursionlimit(6000)

        def reads(text):
            try:
                return bool(parse(text.encode()))
            except ParseFailure:
                return False

        def run():
            for head in ("", "lazy import a\n"):
                assert reads(head + "a" + ".b()" * 1000)
                assert reads(head + "a" + " + a" * 2000)
                assert reads(head + "if a: 0\n" + "elif a: 0\n" * 2000)
            assert "libcst" in sys.modules or sys.version_info >= (3, 15)
            for n in (330, 4000, 20000):
                for deep in ("[" * n + "]" * n, "a" + "()" * n, "-" * n + "a", "'' " * n,
                             "lambda a, b: " * n + "a", "f'{" * n + "a" + "}'" * n):
                    reads("lazy import a; " + deep)
            print("done")

        assert reads("a") and "libcst" not in sys.modules
        run()
        threading.Thread(target=run).start()
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout.split()) == (0, ["done", "done"]), done.stderr


def test_random_programs_keep_their_positions():
    for seed in SEEDS:
        assert_names_are_in_place((NEWEST + program(seed)).encode())


def test_lowering_leaves_old_grammar_as_it_is():
    for seed in SEEDS:
        source = program(seed, (3, 11))
        lowered, native = parse_lowered(source), parse(source.encode())
        padding = ", Constant(value='')"  # early 3.12 ends a format spec with it
        assert ast.dump(lowered).replace(padding, "") == ast.dump(native).replace(padding, ""), seed


def test_damaged_programs_are_read_or_refused():
    reasons = []
    for seed in SEEDS:
        source, random = program(seed).encode(), Random(seed)
        at = random.randrange(len(source))
        damaged = source[:at] + bytes(random.choices(b"{}[(:,*'\"\\\n#\xff")) + source[at + 1 :]
        try:
            parse(damaged)
        except ParseFailure as failure:
            reasons.append(failure.reason)
    assert reasons and all(reason.startswith("line ") for reason in reasons)


@pytest.mark.skip_on("KNOCKON_PYTHON_315" not in os.environ, reason="needs a Python 3.15 to ask")
def test_random_programs_against_python_3_15():
    sources = [NEWEST + program(seed) for seed in SEEDS]
    command = [os.environ["KNOCKON_PYTHON_315"], "-P", ROOT / "tests" / "support" / "outline.py"]
    expected = json.loads(subprocess.check_output(command, input=json.dumps(sources).encode()))
    assert [outline(parse(source.encode())) for source in sources] == expected
