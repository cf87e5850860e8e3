"""A seeded generator of Python programs, over every kind of statement and expression.

`program(seed)` parses in Python `version` (3.15 unless told), though it need not compile or run.
Names come from a small pool, so that imports, definitions and uses meet each other.
"""

from random import Random

NAMES = ("a", "b", "x", "f", "self", "cls", "up", "Base", "C", "größe", "type", "match", "lazy")
MODULES = ("up", "up.a", "up.a.b", "typing", "os.path", "abc", "dataclasses")
KNOWN = (
    *("super()", "getattr", "hasattr", "setattr", "isinstance", "property", "staticmethod"),
    *("classmethod", "__all__", "__name__", "TYPE_CHECKING", "sys.version_info", "dataclass"),
)
LITERALS = (
    *("0", "1", "0x_ff", "1.5e3", "2j", "True", "None", "...", "''", "'a'", '"up.a.C"', "b'x'"),
    *("'é\\n'", "r'\\d'", "'a' \"b\"", "'''x\n  y'''", "'#{('", "'a\\\nb'"),
)
BINARY = ("+", "-", "*", "/", "//", "%", "**", "@", "<<", ">>", "&", "|", "^")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in", "is", "is not")
EXCEPTIONS = ("ImportError", "AttributeError", "Exception", "up.Error", "(TypeError, OSError)")


def program(seed, version=(3, 15)):
    writer = _Writer(Random(seed), version)
    return "".join(writer.statement("", 3) for _ in range(writer.random.randint(1, 8)))


class _Writer:
    def __init__(self, random, version):
        self.random = random
        self.version = version

    def pick(self, *options):
        """One of the options. Those that are functions are called, so only one is built."""
        option = self.random.choice(options)
        return option() if callable(option) else option

    def since(self, minor, *options):
        return options if self.version >= (3, minor) else ()

    def some(self, make, least=0, most=3):
        return [make() for _ in range(self.random.randint(least, most))]

    def name(self):
        return self.pick(*NAMES)

    def gap(self):
        """Space inside brackets."""
        return self.pick(*[""] * 6, " ", "\n", "\n\n\t", "  # é ) '\n   ", " \\\n")

    def space(self):
        """Space between two words."""
        return self.pick(*[" "] * 12, "  ", "\t", " \\\n  ")

    def listed(self, items):
        text = ",".join(self.gap() + item for item in items)
        return text + (self.pick("", ",") if items else "") + self.gap()

    def atom(self, depth):
        if depth <= 0:
            return self.pick(self.name, self.name, self.pick(*KNOWN), self.pick(*LITERALS))
        e, a = (lambda: self.expression(depth - 1)), (lambda: self.atom(depth - 1))

        def item():
            return self.pick(e, e, lambda: f"*{a()}")

        def entry():
            return self.pick(lambda: f"{e()}: {e()}", lambda: f"**{a()}")

        def loop(element, stars):
            head = self.pick(element, *self.since(15, lambda: stars + self.gap() + a()))
            tail = self.pick("", lambda: f" if {a()}", lambda: f" for a, b in {a()}")
            word = self.pick("for", "for", "async for")
            return f"{self.gap()}{head} {word} {self.name()} in {a()}{tail}{self.gap()}"

        return self.pick(
            lambda: self.atom(0),
            lambda: f"{self.primary(depth - 1)}.{self.name()}",
            lambda: f"{self.primary(depth - 1)}({self.arguments(depth - 1)})",
            lambda: f"{self.primary(depth - 1)}[{self.pick(e, ':', f'{a()}:{a()}:2', 'a, *b')}]",
            lambda: f"({self.gap()}{e()}{self.gap()})",
            lambda: f"({item()},{self.listed(self.some(item))})",
            lambda: f"[{self.listed(self.some(item))}]",
            lambda: f"{{{self.listed(self.some(item, 1))}}}",
            lambda: f"{{{self.listed(self.some(entry))}}}",
            lambda: self.pick("[%s]", "{%s}", "(%s)", "f(%s)") % loop(e, "*"),
            lambda: f"{{{loop(lambda: f'{e()}: {e()}', '**')}}}",
            lambda: f"({self.pick('x :=', 'yield', 'yield from')} {e()})",
            lambda: self.string(depth - 1),
            lambda: self.string(depth - 1),
        )

    def primary(self, depth):
        return self.pick(self.name, self.pick(*KNOWN, *MODULES), lambda: f"({self.atom(depth)})")

    def expression(self, depth):
        def a():
            return self.atom(depth)

        return self.pick(
            *[a] * 8,
            lambda: f"{a()} {self.pick(*BINARY, *COMPARISONS, 'and', 'or')}{self.space()}{a()}",
            lambda: f"{a()} < {a()} <= {a()}",
            lambda: f"{self.pick('-', '+', '~', 'not ', 'await ')}{a()}",
            lambda: f"{a()} if {a()} else {a()}",
            lambda: f"(lambda {self.parameters(0, annotated=False)}: {a()})",
        )

    def arguments(self, depth):
        items = self.some(lambda: self.pick("", "", "*") + self.atom(depth), most=2)
        keywords = self.random.sample(NAMES, self.random.randint(0, 2))
        items += [f"{keyword}={self.expression(depth)}" for keyword in keywords]
        return self.listed(items + self.some(lambda: "**x", most=1))

    def string(self, depth):
        if self.version < (3, 12):
            return self.pick("f'{a}'", 'f"x{up.a!r:>{b}}"', "f'{f(x)=}' 'y'")
        prefix = self.pick("f", "F", "rf", *self.since(14, "t", "tR"))

        def field():
            value = self.pick(lambda: self.expression(depth), lambda: f"{self.atom(depth)}, a")
            spec = self.pick("", "", ":>3", ":", lambda: f":{{ {self.atom(depth)}}}.2f")
            echo = "" if "#" in value or "\\" in value else self.pick("", "", "=", " = ")
            gap = " " if echo else self.gap() + " "
            return f"{{{gap}{value}{echo}{self.pick('', '', '!r', '!s ')}{spec}}}"

        def one():
            quote = self.pick("'", '"', "'''", '"""')
            texts = ["a é", "{{", "}}", "#", "\\t", "\\\\", *(["\n"] if len(quote) == 3 else [])]
            texts += [] if "r" in prefix.lower() else ["\\N{DIGIT ONE}", "\\" + quote[0], "\\101"]
            body = self.some(lambda: self.pick(field, self.pick(*texts)))
            return prefix + quote + "".join(body) + quote

        plain = [] if "t" in prefix else [lambda: f"'p' {one()}"]
        return self.pick(one, one, lambda: f"({one()} {self.gap()}{one()})", *plain)

    def parameters(self, depth, annotated=True):
        names = iter(self.random.sample(NAMES, 6))

        def one(stars="", default=False):
            note = self.pick("", lambda: f": {self.expression(depth)}") if annotated else ""
            return stars + next(names) + note + (f"={self.atom(depth)}" if default else "")

        items = self.pick(list, lambda: [one()], lambda: [one(), "/", one()])
        items += self.pick(list, lambda: [one(default=True)])
        items += self.pick(list, lambda: [one("*")], lambda: ["*", one(default=True)])
        return ", ".join(items + self.pick(list, lambda: [one("**")]))

    def type_parameters(self):
        def e():
            return self.expression(1)

        def one():
            defaults = self.since(13, lambda: f"T = {e()}", "*Ts = *a", "**P = [a]")
            return self.pick("T", "Ü", "*Ts", "**P", lambda: f"T: {e()}", *defaults)

        return self.pick("", *self.since(12, lambda: f"[{self.listed(self.some(one, 1))}]"))

    def target(self):
        return self.pick(self.name, self.name, "up.a.f", "self.x", "a[0]", "__all__")

    def imports(self):
        def alias(name):
            return name + self.pick("", "", lambda: f" as {self.name()}")

        names = self.some(lambda: alias(self.name()), 1)
        origin = self.pick(*MODULES, ".", "..a")
        lazy = self.pick("", "", *self.since(15, "lazy" + self.space()))
        return self.pick(
            lambda: f"{lazy}import {', '.join(self.some(lambda: alias(self.pick(*MODULES)), 1))}",
            f"{lazy}from {origin} import{self.space()}{', '.join(names)}",
            f"{lazy}from {origin} import ({self.listed(names)})",
            f"from {origin} import *",
        )

    def simple(self):
        def e():
            return self.expression(2)

        def alias():
            return f"type{self.space()}{self.name()}{self.type_parameters()} = {e()}"

        return self.pick(
            *(e, e, self.imports, self.imports),
            lambda: f"{self.target()} = {e()}",
            lambda: f"{self.target()} = {self.pick('a, *b', '[x, (a, b)]', 'C')} = {e()}",
            lambda: f"{self.target()} {self.pick(*BINARY)}= {e()}",
            lambda: f"{self.target()}: {e()}{self.pick('', lambda: f' = {e()}')}",
            lambda: f"{self.pick('return', 'raise', 'assert', 'yield')} {e()}",
            lambda: self.pick(f"raise {e()} from a", f"assert a, {e()}", f"del {self.target()}"),
            lambda: self.pick("pass", "break", "continue", "return", "global a, C", "nonlocal x"),
            *self.since(12, alias),
        )

    def pattern(self, depth=2):
        if depth == 0:
            return self.pick("_", "x", "-1", "'a'", "None", "up.C", *self.since(15, "+1", "+1-2j"))

        def p():
            return self.pattern(depth - 1)

        return self.pick(
            p,
            lambda: f"[{p()}, *b]",
            lambda: f"{{1: {p()}, **b}}",
            lambda: f"up.C({p()}, a={p()})",
            lambda: f"(1 | {p()} as a)",
        )

    def statement(self, indent, depth):
        def line():
            end = self.pick("\n", "\n", "\n", ";\n", "  # é\n", "\n\n", "\n\f\n")
            return "; ".join(self.some(self.simple, 1, self.pick(1, 1, 2))) + end

        if depth == 0 or self.random.random() < 0.45:
            return indent + line()

        def e():
            return self.expression(1)

        def block(header, outer=indent):
            if self.random.random() < 0.2:
                return f"{outer}{header}: {line()}"
            inner = outer + self.pick("    ", " ")
            body = self.some(lambda: self.statement(inner, depth - 1), 1, 2)
            return f"{outer}{header}{self.pick(':', ':', ' :')}\n{''.join(body)}"

        def maybe(header):
            return self.pick("", lambda: block(header))

        def decorators():
            return "".join(self.some(lambda: f"{indent}@{self.pick(e, *KNOWN)}\n", most=2))

        def function():
            name = self.pick(self.name, self.name, "__init__", "__getattr__", "__call__")
            signature = f"{self.type_parameters()}({self.parameters(1)})"
            returns = self.pick("", lambda: f" -> {e()}")
            return block(f"{self.pick('def', 'def', 'async def')} {name}{signature}{returns}")

        def class_():
            bases = self.pick("", "(Base)", "(up.a.C, C)", lambda: f"({self.arguments(1)})")
            return block(f"class {self.name()}{self.type_parameters()}{bases}")

        def try_():
            word = self.pick("except", "except", "except*")

            def handler():
                caught = self.some(lambda: self.pick(*EXCEPTIONS), 1)
                bare = self.since(14, ", ".join(caught), ",".join(caught) + ",")
                return block(f"{word} {self.pick(caught[0], f'{caught[0]} as x', *bare)}")

            return block("try") + "".join(self.some(handler, 1, 2)) + maybe("else")

        def match():
            def case():
                return block(f"case {self.pattern()}{self.pick('', f' if {e()}')}", indent + "  ")

            return f"{indent}match {e()}:\n" + "".join(self.some(case, 1, 2))

        return self.pick(
            *[lambda: decorators() + function(), lambda: decorators() + class_()] * 2,
            lambda: block(f"if {e()}") + maybe(f"elif {e()}") + maybe("else"),
            lambda: block(f"while {e()}") + maybe("else"),
            lambda: block(f"{self.pick('', 'async ')}for {self.target()} in {e()}") + maybe("else"),
            lambda: block(f"{self.pick('', 'async ')}with {e()} as {self.target()}, {e()}"),
            lambda: block(f"with ({e()} as a, {e()} as b,)"),
            lambda: try_() + maybe("finally"),
            lambda: block("try") + block("finally"),
            match,
        )
