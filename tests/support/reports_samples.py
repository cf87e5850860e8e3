"""Reports made by hand, for the tests of formats and adoption."""

import hashlib
import random
from datetime import date, timedelta

from msgspec.structs import replace

from pipeline.suppressions import tally
from pipeline.suppressions.results import recount
from stages.model.report import (
    Advice,
    Commit,
    CommitReport,
    Definition,
    Evidence,
    Finding,
    History,
    Link,
    Report,
    Revision,
    Section,
    Unreadable,
    Upstream,
)

OLD = Revision("up", "1.0", version="1.0")
NEW = Revision("up", "2.0", version="2.0")


def finding(source="x = up.gone()", site="up.gone", **fields):
    column = source.index(site) + 1
    line = fields.get("line", 7)
    defaults = {
        "rule": "name-removed",
        "severity": "break",
        "status": "introduced",
        "file": "down/app.py",
        "line": line,
        "column": column,
        "end_line": line,
        "end_column": column + len(site),
        "symbol": "up.gone",
        "message": "up.gone was removed",
        "cause": "gone",
        "fingerprint": f"f{line}",
        "downstream": "down",
        "site": "call",
        "consequence": "reached",
        "effect": "raises AttributeError",
        "source": source,
    }
    return Finding(**defaults | fields)


def section(name="down", **fields):
    return Section(downstream=Revision(name, "main"), result="pass", **{"sites": 12} | fields)


def report(*findings, old=OLD, sections=None, **fields):
    sections = sections or (section(),)
    return recount(
        Report(result="pass", old=old, new=NEW, sections=sections, findings=findings, **fields)
    )


def commit(number, *findings, **fields):
    defaults = {
        "sha": hashlib.sha1(b"%d" % number).hexdigest(),
        "subject": f"Change number {number} (#{100 + number})",
        "date": f"{date(2026, 1, 1) + timedelta(hours=number)}T12:00:00+00:00",
        "pull_request": 100 + number,
        "result": "pass",
        "open_breaks": 0,
        "findings": findings,
    }
    return CommitReport(**defaults | fields)


def history(*commits, sections=None, **fields):
    fixed = {"result": "pass", "old": OLD, "new": NEW, "open": (), "last_safe": None}
    return tally(History(sections=sections or (section(),), commits=commits, **fixed | fields))


def keyword(line, source, **fields):
    return finding(
        source,
        "Client",
        line=line,
        rule="call-unexpected-keyword",
        symbol="up.client.Client.__init__",
        message="Client no longer takes `proxies`",
        cause="proxies",
        effect="raises TypeError",
        help="pass `proxy` instead",
        old=Definition(
            "up/client.py", 40, "def __init__(self, url, *, proxies=None, timeout: float = 5.0)"
        ),
        new=Definition(
            "up/client.py", 44, "def __init__(self, url, *, proxy=None, timeout: float = 5.0)"
        ),
        **fields,
    )


def override(**fields):
    return finding(
        "    def send(self, request):",
        "def send",
        line=120,
        file="down/transport.py",
        rule="override-missing-parameter",
        severity="review",
        symbol="up.base.Transport.send",
        message="Transport.send now takes `retries`",
        cause="retries",
        effect="raises TypeError when upstream calls it",
        reason="upstream passes it only through **kwargs",
        old=Definition("up/base.py", 9, "def send(self, request)"),
        new=Definition("up/base.py", 9, "def send(self, request, retries=0)"),
        path=("down.Pool", "down.Base", "up.base.Transport"),
        evidence=(Evidence("new", "up/client.py", 88, "    t.send(r, **kwargs)", "called here"),),
        commit=Commit("1a2b3c4d5e" * 4, "Retry failed requests", "2026-03-04T05:06:07+00:00", 42),
        **fields,
    )


def everything():
    """Every label and part, in two downstreams."""
    bad = Unreadable("new", "up/odd.py", "invalid syntax at line 3")
    return report(
        keyword(30, "    return Client(url, proxies=proxies)"),
        keyword(402, "        self.client = Client(base, proxies={})", file="down/testing.py"),
        finding(old=Definition("up/__init__.py", 3, "def gone(a, b=1)")),
        override(),
        finding(line=1, severity="note", rule="target-deprecated", cause="n", effect="warns"),
        finding(line=2, status="preexisting", cause="p"),
        finding(line=3, status="fixed", cause="f"),
        finding(downstream="other", file="other/x.py", severity="review"),
        sections=(
            section(sites=1234, unknown={"opaque base": 9, "star import": 30}),
            section("other", unreadable=(bad,)),
        ),
        suppressed=2,
        unused_suppressions=("down/app.py:9: ignore[name-removed] matches nothing",),
    )


def story():
    """A break that comes and goes, then one that stays, with a review."""
    return history(
        commit(0),
        commit(1, finding()),
        commit(2, finding(status="fixed")),
        commit(3, keyword(30, "    return Client(url, proxies=proxies)"), override()),
        commit(4),
    )


def long_history(length=1325):
    chance = random.Random(1)
    commits, waiting = [], []
    for number in range(length):
        found = []
        if waiting and chance.random() < 0.012:
            fields = waiting.pop(chance.randrange(len(waiting)))
            found += [finding(status="fixed", **each) for each in fields]
        if number > 90 and chance.random() < 0.025:
            fields = [
                {
                    "line": number * 10 + n,
                    "cause": f"c{number}",
                    "message": f"up.f{number} was removed",
                }
                for n in range(chance.choice([1, 1, 2, 4]))
            ]
            waiting.append(fields)
            found += [finding(**each) for each in fields]
        if number == length // 2:
            found += [keyword(30, "    return Client(url, proxies=proxies)"), override()]
        commits.append(commit(number, *found))
    return history(*commits)


def of_locks(*findings, **fields):
    """A report of `deps`, for the project `app` and its dependency `sdk`."""
    sdk = replace(section(), downstream=Revision("sdk", "sdk-1.5-py3-none-any.whl", version="1.5"))
    fields = {"sections": (section("app"), sdk), "is_of_locks": True} | fields
    made = report(*findings, old=Revision("uv.lock", "HEAD"), **fields)
    return replace(made, new=Revision("uv.lock", "on disk"))


def filled_with(text):
    """A report of each command, in which every field that comes from the input is `text`."""
    bad = (Unreadable("downstream", text, text),)
    one = finding(
        text,
        text[:2],
        **dict.fromkeys(
            ("file", "symbol", "message", "cause", "downstream", "help", "reason", "effect"), text
        ),
        old=Definition(text, 1, text),
        new=Definition(text, 1, f"{text}, {text}"),
        path=(text, text),
        evidence=(Evidence("downstream", text, 1, text, text),),
        commit=Commit("0" * 40, text, "2026-01-01T00:00:00Z"),
        change=(f"-{text}", "@@", f"+{text}"),
    )
    shared = {
        "sections": (section(text, unknown={text: 1}), section(unreadable=bad)),
        "unused_suppressions": (text,),
        "warnings": (text,),
    }
    old = Revision(text, text, version=text)
    stale = (replace(one, severity="note"),)
    links = [Link(name, text, line, text, text) for name in ("app", text) for line in (0, 1)]
    locked = of_locks(
        *(
            replace(one, upstream=text, fingerprint=str(at), chain=(link,))
            for at, link in enumerate(links)
        ),
        sections=(section("app"), replace(section(unreadable=bad), downstream=old)),
        upstreams=(Upstream(text, text, text),),
        advice=(Advice(text, text, text),),
    )
    return (
        report(one, old=old, stale=stale, **shared),
        history(commit(0, one, subject=text), old=old, **shared),
        replace(locked, old=old, new=Revision(text, f"{text}{text}")),
    )
