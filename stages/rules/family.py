"""What a rule is, and how a family hands its rules and their hooks to compare.

A family's file declares `FAMILY = Family()` and its rules. Its checks give a verdict on one site in
one world; `sites.py` calls them. Whatever needs both worlds is a function that it registers:

    GONE = FAMILY.rule("thing-removed", "A thing is gone.", raises("KeyError"))

    @FAMILY.confirms(GONE)
    def _unless_aliased(pair: Pair, found: Difference) -> Ruling:
        return found.dropped(Why.ALIASED()) if ... else found
"""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct

from stages.evidence.change import Change
from stages.model.difference import Difference, Dropped, Ruling
from stages.model.expr import Expr
from stages.model.facts import Site
from stages.model.reasons import Because
from stages.model.report import Severity
from stages.model.verdict import Failure, Latent, Outcome, Ref, Trait, Verdict
from stages.semantics.unit import Unit
from stages.world import World

Judgement = tuple[Ref, Verdict]  # what a check gives: the upstream name concerned, and its verdict
BySite = Mapping[tuple[int, str], Outcome]


class Effect(NamedTuple):
    """What happens at the site: it raises the exception in `text`, or does what `text` says."""

    text: str
    raises: bool = False

    def worded(self, *, certain: bool = True) -> str:
        return f"{'raises' if certain else 'may raise'} {self.text}" if self.raises else self.text


def raises(exception: str) -> Effect:
    return Effect(exception, raises=True)


class Rule(Struct, frozen=True, eq=False):
    name: str
    summary: str
    effect: Effect
    severity: Severity = "break"  # the usual one
    silent: bool = False  # the line runs, and does the wrong thing
    is_removal: bool = False  # its symbol is a name that new lacks
    may_be_addition: bool = False  # where old lacked the name too, downstream is adding it
    is_independent: bool = False  # the line may work in spite of it, so it hides no other failure
    assumes_old: bool = False  # it is a fault only in a line that was written for old
    needs_old: bool = False  # no audit gives it; a note need not say so
    on_creation: bool = False  # the `class` statement itself fails
    keeps_effect: bool = False  # else a failure's own exception is given as the effect
    unraised: Effect | None = None  # the effect of a failure that names no exception
    audit_doubt: Because | None = None  # with it, an audit reviews an absent target
    identity: str = ""  # in a fingerprint, in place of the rule's name and the failure's detail
    cause: Callable[[World, Failure, Ref], str] | None = None  # what is gone, if not the symbol

    def failure(
        self,
        symbol: Ref,
        message: str,
        remedy: str = "",
        *,
        detail: str = "",
        exception: str = "",
        latent: Latent = "",
    ) -> Failure:
        """`exception` is what a handler around the site would have to catch."""
        return Failure(self.name, detail, symbol, message, remedy, exception, latent=latent)

    def gave(self, failure: Failure) -> bool:
        return failure.rule == self.name


class Priority(IntEnum):
    """The bands in which notes are ranked. A rule may add up to 99."""

    NEW_RAISE = 100
    LIKELY_COPY = 200
    CHANGED_DEFAULT = 300
    STALE_COPY = 400


class Pair(NamedTuple):
    """One question of one site, in both worlds. In an audit `before` is `after`."""

    change: Change
    before: Unit
    after: Unit
    old: Outcome | None
    new: Outcome
    earlier: BySite  # all of the module's outcomes at old
    later: BySite

    @property
    def site(self) -> Site:
        return self.after.uses.sites[self.new.site]

    @property
    def node(self) -> Expr:
        return self.after.uses.nodes[self.site.node]

    @property
    def defined(self) -> Ref:
        """The class that a `class` site defines."""
        return Ref(self.after.module, getattr(self.node, "name", ""))

    @property
    def is_audit(self) -> bool:
        return self.change.old is None

    @property
    def runs_in_both(self) -> bool:
        return not any(unit.gates.at(self.site.guard).dead for unit in (self.after, self.before))

    @property
    def traits(self) -> tuple[Trait | None, Trait | None]:
        """At old and at new. A site that is not ok has none."""
        old, new = (getattr(each and each.verdict, "trait", None) for each in (self.old, self.new))
        return old, new

    @property
    def guard_doubt(self) -> Because | None:
        """Why it is not known whether the site runs at new."""
        doubt = self.after.gates.at(self.site.guard).doubt
        return doubt() if doubt else None

    def finding(
        self, failure: Failure, because: Because, severity: Severity = "break"
    ) -> Difference:
        """An introduced finding that no verdict shows."""
        return Difference(
            module=self.after.module,
            site=self.new.site,
            part=self.new.part,
            kind=self.new.kind,
            failure=failure,
            because=because,
            severity=severity,
            at=self.new.at,
            was=self.old.symbol if self.old else None,
            now=self.new.symbol,
        )

    def dropped(self, because: Because) -> Dropped:
        return Dropped(self.new.site, self.new.part, because)


Hint = Callable[[Pair, Difference], Difference]
Confirm = Callable[[Pair, Difference], Ruling]
Between = Callable[[Pair], Ruling | None]
OnEdit = Callable[[Pair, Sequence[Difference]], Iterable[Ruling]]
IsEdited = Callable[[Change, Outcome], bool]
Concerned = Callable[[Change], Set[str]]
Scan = Callable[[Change, Unit, Unit, Sequence[Difference]], Iterable[Difference]]
Restate = Callable[[Unit, Outcome], Outcome | None]
F = TypeVar("F")
H = TypeVar("H", bound=Hint)


class Hook(NamedTuple):
    rules: frozenset[str]  # empty for all rules
    run: Any
    any_status: bool = False

    def takes(self, failure: Failure) -> bool:
        return not self.rules or failure.rule in self.rules


class Family:
    """Each decorator registers a function. Those of one kind run in the order of their source."""

    def __init__(self) -> None:
        self.rules: list[Rule] = []
        self.hint_hooks: list[Hook] = []
        self.confirm_hooks: list[Hook] = []
        self.comparisons: list[Between] = []
        self.edit_watchers: list[tuple[IsEdited, OnEdit]] = []
        self.scanners: list[tuple[Concerned, Scan]] = []
        self.site_notes: list[Callable[[Pair], Iterable[Difference]]] = []
        self.ranked_notes: list[Callable[[Pair], Iterable[Difference]]] = []
        self.module_notes: list[Callable[[Unit, Unit], Iterable[Difference]]] = []
        self.old_restatements: list[Restate] = []
        self.new_restatements: list[Restate] = []

    def rule(self, name: str, summary: str, effect: Effect, **traits: Any) -> Rule:
        self.rules.append(Rule(name, summary, effect, **traits))
        return self.rules[-1]

    def hints(self, *rules: Rule) -> Callable[[H], H]:
        """Rewords an introduced finding, or adds its repair, now that old is known too."""
        return lambda run: _added(self.hint_hooks, Hook(_names(rules), run), run)

    def confirms(self, *rules: Rule, any_status: bool = False) -> Callable[[Confirm], Confirm]:
        """Keeps, doubts or drops an introduced finding; with `any_status`, the others too."""
        return lambda run: _added(self.confirm_hooks, Hook(_names(rules), run, any_status), run)

    def compares(self, run: Between) -> Between:
        """Looks at a site whose two outcomes differ, for a change that is no failure."""
        return _added(self.comparisons, run, run)

    def watches(self, is_edited: IsEdited) -> Callable[[OnEdit], OnEdit]:
        """Looks at a live override or patch whose callers may have changed, even if it has not.

        The function is also given the findings that the site has so far. A history asks
        `is_edited` only where the change and the outcome share a sign (`compare.exposure`).
        """
        return lambda run: _added(self.edit_watchers, (is_edited, run), run)

    def scans(self, concerned: Concerned) -> Callable[[Scan], Scan]:
        """Looks through a module for what the change did to sites that have no verdict.

        The function is given the change, the module in both worlds and its findings so far.
        `concerned` gives the modules. A history asks it at every commit, so it must be cheap.
        """
        return lambda run: _added(self.scanners, (concerned, run), run)

    def notes(
        self, run: Callable[[Pair], Iterable[Difference]]
    ) -> Callable[[Pair], Iterable[Difference]]:
        """Looks at every site, if notes are wanted."""
        return _added(self.site_notes, run, run)

    def ranks(
        self, run: Callable[[Pair], Iterable[Difference]]
    ) -> Callable[[Pair], Iterable[Difference]]:
        """Looks at each override, patch and call whose target's module changed, for notes.

        Every check runs it, and keeps the notes that have a priority, so it must be cheap.
        """
        return _added(self.ranked_notes, run, run)

    def notes_module(
        self, run: Callable[[Unit, Unit], Iterable[Difference]]
    ) -> Callable[[Unit, Unit], Iterable[Difference]]:
        return _added(self.module_notes, run, run)

    def restates_old(self, run: Restate) -> Restate:
        """Given the old unit and a site's new outcome, supplies an old one that is undecided."""
        return _added(self.old_restatements, run, run)

    def restates_new(self, run: Restate) -> Restate:
        """Given the new unit and a site's old outcome, supplies a new one that is missing."""
        return _added(self.new_restatements, run, run)


def _names(rules: Iterable[Rule]) -> frozenset[str]:
    return frozenset(rule.name for rule in rules)


def _added(registered: list[Any], entry: object, run: F) -> F:
    registered.append(entry)
    return run
