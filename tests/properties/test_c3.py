"""A method call reaches the definition that CPython's C3 order reaches.

Each definition of `m` takes one keyword, named after its class, so a call binds to only one.
"""

from hypothesis import given

from tests.properties import seeded
from tests.support.worlds import observe, randoms


@seeded(15)
@given(randoms)
def test_a_call_reaches_the_method_that_cpython_reaches(random):
    old, new, lines, calls = [], [], ["import up"], {}
    for family in range(12):
        before, after, own = hierarchies(random, family)
        old += [source(name, *each) for name, each in before.items()]
        new += [source(name, *each) for name, each in after.items()]
        classes = [source(name, *each) for name, each in own.items()]
        story = "\n".join(["old:", *old[-len(before) :], "new:", *new[-len(after) :], *classes])
        lines += "\n".join(classes).split("\n")
        for name in own:
            # One keyword binds at old. The others must stay pre-existing, whatever new does.
            for owner, (_, defines) in (before | own).items():
                if defines:
                    lines.append(f"{name}().m(in_{owner}=0)")
                    calls[len(lines) - 1] = f"{story}\n{lines[-1]}"

    trees = ({"up/__init__.py": "\n".join(side) + "\n"} for side in (old, new))
    sites = observe(*trees, lines)

    assert any(not sites[index].old for index in calls)
    for index, story in calls.items():
        site = sites[index]
        expected = set()
        if site.newly_fails:
            gone = site.new.startswith("AttributeError")
            expected = {"member-removed" if gone else "call-unexpected-keyword"}
        assert site.breaks == expected, f"{story}\n{site}"


def hierarchies(random, family):
    """Old and new upstream classes and the downstream's, as name: (bases, defines `m`)."""
    upstream = [f"U{family}_{n}" for n in range(5)]
    downstream = [f"D{family}_{n}" for n in range(3)]

    def draw(earlier, least, most, chance):
        count = min(len(earlier), random.randint(least, most))
        return random.sample(earlier, count), random.random() < chance

    def draw_upstream(n):
        # Siblings under a root that defines `m` make the diamonds where C3 is not depth-first.
        if 0 < n < 4 and random.random() < 0.7:
            return draw(upstream[:1], 1, 1, 0.4)
        return draw(upstream[:n], 0, 2, 0.4 if n else 0.8)

    while True:
        before = {name: draw_upstream(n) for n, name in enumerate(upstream)}
        after = {
            name: draw_upstream(n) if random.random() < 0.5 else before[name]
            for n, name in enumerate(upstream)
        }
        own = {
            name: draw(upstream[1:] + downstream[:n], 1 if n else 2, 3, 0.1)
            for n, name in enumerate(downstream)
        }
        if consistent(before | own) and consistent(after | own):
            return before, after, own


def consistent(hierarchy):
    built = {}
    try:
        for name, (bases, _) in hierarchy.items():
            built[name] = type(name, tuple(built[base] for base in bases), {})
    except TypeError:
        return False
    return True


def source(name, bases, defines):
    listed = ", ".join(base if base[0] == name[0] else f"up.{base}" for base in bases)
    body = f"def m(self, *, in_{name}=None): ..." if defines else "pass"
    return f"class {name}({listed}):\n    {body}"
