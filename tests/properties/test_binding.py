"""A call breaks exactly when CPython binds it at old and refuses it at new."""

from inspect import Parameter, Signature

from hypothesis import given

from tests.properties import seeded
from tests.support.worlds import observe, randoms

NAMES = "abcde"
NAMED_KINDS = (
    Parameter.POSITIONAL_ONLY,
    *[Parameter.POSITIONAL_OR_KEYWORD] * 3,
    Parameter.KEYWORD_ONLY,
)

# How a target is defined, and how it is called.
FORMS = (
    ("def {name}({parameters}): ...", "up.{name}"),
    ("class {name}:\n    def __init__(self, {parameters}): ...", "up.{name}"),
    ("class {name}:\n    def m(self, {parameters}): ...", "up.{name}().m"),
    ("class {name}:\n    def __call__(self, {parameters}): ...", "up.{name}()"),
    ("class {name}:\n    @classmethod\n    def m(cls, {parameters}): ...", "up.{name}.m"),
    ("class {name}:\n    @staticmethod\n    def m({parameters}): ...", "up.{name}().m"),
)


@seeded(20)
@given(randoms)
def test_a_call_breaks_exactly_when_cpython_newly_refuses_it(random):
    old, new, calls, stories = [], [], [], []
    for number in range(25):
        definition, callee = random.choice(FORMS)
        before = parameters(random)
        after = edited(random, before)
        name = f"t{number}"
        old.append(definition.format(name=name, parameters=spelled(before)))
        new.append(definition.format(name=name, parameters=spelled(after)))
        for _ in range(8):
            calls.append(f"{callee.format(name=name)}({arguments(random, before)})")
            stories.append(f"old: {old[-1]}\nnew: {new[-1]}\n{calls[-1]}")

    trees = ({"up/__init__.py": "\n".join(side) + "\n"} for side in (old, new))
    sites = observe(*trees, ["import up", *calls])[1:]

    assert any(site.newly_fails for site in sites)
    assert any(not site.old and not site.new for site in sites)
    for site, story in zip(sites, stories, strict=True):
        assert all(error.startswith("TypeError") for error in (site.old, site.new) if error), story
        assert all(rule.startswith("call-") for rule in site.breaks), f"{story}\n{site}"
        assert bool(site.breaks - {"call-positional-drift"}) == site.newly_fails, f"{story}\n{site}"
        assert site.old or site.reviews <= {"call-positional-drift"}, f"{story}\n{site}"


def parameters(random):
    """(name, kind, has a default) of each parameter."""
    named = [parameter(random, name) for name in random.sample(NAMES, random.randint(0, 4))]
    stars = [("args", Parameter.VAR_POSITIONAL, False), ("kwargs", Parameter.VAR_KEYWORD, False)]
    return legal(named + [star for star in stars if random.random() < 0.25])


def parameter(random, name):
    return name, random.choice(NAMED_KINDS), random.random() < 0.4


def edited(random, before):
    if random.random() < 0.15:
        return parameters(random)
    name = random.choice([*NAMES, "args", "kwargs"])
    after = [each for each in before if each[0] != name]
    if name in NAMES and random.random() < 0.7:
        after.insert(random.randint(0, len(after)), parameter(random, name))
    return legal(after)


def legal(unordered):
    ordered, defaulted = [], False
    for name, kind, default in sorted(unordered, key=lambda each: each[1]):
        if kind < Parameter.VAR_POSITIONAL:
            default = defaulted = defaulted or default
        ordered.append((name, kind, default))
    return ordered


def spelled(signature):
    listed = [
        Parameter(name, kind, default=0 if default else Parameter.empty)
        for name, kind, default in signature
    ]
    return str(Signature(listed))[1:-1]


def arguments(random, signature):
    """Mostly a call that fits `signature`, with some of it inside literal expansions."""
    positional = [each for each in signature if each[1] < Parameter.VAR_POSITIONAL]
    least = sum(kind == Parameter.POSITIONAL_ONLY and not default for _, kind, default in signature)
    count = random.randint(least, len(positional))
    keywords = [
        name
        for name, kind, default in signature[count:]
        if name in NAMES and kind != Parameter.POSITIONAL_ONLY
        if not default or random.random() < 0.5
    ]
    if random.random() < 0.15:
        count += 1
    if random.random() < 0.2:
        keywords = sorted({*keywords} ^ {random.choice(NAMES)})

    parts = ["0"] * count
    if random.random() < 0.3:
        start = random.randint(0, count)
        end = random.randint(start, count)
        parts[start:end] = [random.choice(["*[{}]", "*({})"]).format("0, " * (end - start))]
    packed = [name for name in keywords if random.random() < 0.25]
    parts += [f"{name}=0" for name in keywords if name not in packed]
    if packed:
        parts.append(f"**{dict.fromkeys(packed, 0)}")
    return ", ".join(parts)
