"""A case with the same code and other comments, docstrings or layout."""

import ast
import io
import re
import tokenize

from msgspec.structs import replace

# Words that a search of text would take for a guard, a warning or a use.
BAIT = (
    "isawaitable deprecated DeprecationWarning warn( version hasattr(self, 'x') except TypeError "
    "super().__init__() yield globals() sys.modules"
)


def applied(style, case):
    """Each file that parses gets the code of all the case's files as its prose."""
    sides = {side: getattr(case, side) for side in ("old", "new", "down")}
    code = "\n".join(text for files in sides.values() for text in files.values())
    prose = [BAIT, *re.sub(r'["\\]', "'", code).splitlines()]
    restyled = {
        side: {
            path: style(text, prose) if _parses(path, text) else text
            for path, text in files.items()
        }
        for side, files in sides.items()
    }
    return replace(case, **restyled)


def commented(text, prose):
    """With a comment after each statement, and a block of them at the end."""
    lines = text.splitlines()
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.NEWLINE and token.string:
            lines[token.start[0] - 1] += f"  # {' '.join(prose)}"
    return "\n".join([*lines, *(f"# {line}" for line in prose), ""])


def documented(text, prose):
    """With a docstring in the module, and in each class and function."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            start = ast.get_docstring(node) is not None
            node.body[:start] = [ast.Expr(ast.Constant("\n".join(prose)))]
    return ast.unparse(tree) + "\n"


def reformatted(text, prose):
    """With no comments, spaces around each dot and bracket, and a line for each argument."""
    lines, depth = [], 0
    plain = ast.unparse(ast.parse(text)) + "\n"
    if re.search(r"""\bf["']""", plain):  # interpreters split an f-string differently
        return plain
    for token in tokenize.generate_tokens(io.StringIO(plain).readline):
        depth += (token.string in ("(", "[", "{")) - (token.string in (")", "]", "}"))
        lines.append(token[:2])
        if depth and token.string in ("(", ","):
            lines.append((tokenize.NL, "\n"))
    return tokenize.untokenize(lines)


def _parses(path, text):
    try:
        return path.endswith((".py", ".pyi")) and bool(ast.parse(text))
    except SyntaxError:
        return False
