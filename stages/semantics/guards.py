"""What the guards around a site come to in one world."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from stages.model.expr import Attr, Call, Expr, Op
from stages.model.facts import UNGUARDED, Body, Catch, Site, Uses, When
from stages.model.library import EXCEPTION_BASES
from stages.model.reasons import Doubt
from stages.model.verdict import Absent, Dead, Fails, Ok, Reach, Ref, Unknown, Verdict
from stages.semantics import presence_tests
from stages.semantics.infer import evaluate, handlers, members
from stages.semantics.local_calls import Calls
from stages.semantics.values import MAYBE, NO, UNSURE, YES, Class, Truth, sole
from stages.world import OverBudget, World

_LOOK_UPS = ("AttributeError", "KeyError", "ValueError")
MAX_CALLERS = 50  # in a chain
_EXCEPTIONS = (
    "ModuleNotFoundError",
    "ImportError",
    "AttributeError",
    "NameError",
    "TypeError",
    "ValueError",
    "IndexError",
    "KeyError",
    *EXCEPTION_BASES,
)


class Gate(Struct, frozen=True):
    dead: bool = False
    doubt: Doubt | None = None  # why it is not known whether the site runs
    caught: frozenset[str] = frozenset()
    probed: frozenset[presence_tests.Hit] = frozenset()  # what a test has found
    chosen: bool = False  # it runs because of what upstream is
    expected: frozenset[str] = frozenset()  # the known callers catch these; there may be others


OPEN = Gate()
_DEAD = Gate(dead=True)


class Gates:
    def __init__(self, scope: evaluate.Scope, uses: Uses, calls: Calls) -> None:
        self._scope = scope
        self._guards = uses.guards
        self._calls = calls
        self._known: dict[int, Gate] = {UNGUARDED: OPEN}
        self._entered: set[int] = set()

    def at(self, guard: int) -> Gate:
        chain = []
        while guard not in self._known:
            chain.append(guard)
            guard = self._guards[guard].parent
        gate = self._known[guard]
        for row in reversed(chain):
            try:
                gate = gate if gate.dead else self._through(gate, row)
            except OverBudget:
                gate = replace(gate, doubt=Doubt.TOO_DEEP)
            self._known[row] = gate
        return gate

    def apply(self, site: Site, verdict: Verdict) -> Verdict:
        """A site's verdict once its guards have had their say."""
        gate = self.at(site.guard)
        if gate.dead:
            return Dead()
        if isinstance(verdict, Ok | Unknown | Dead):
            return verdict
        try:
            failures = tuple(
                f
                for f in verdict.failures
                if f.exception not in _LOOK_UPS or not self._was_found(gate, site, f.detail)
            )
        except OverBudget:
            return replace(verdict, doubt=Doubt.TOO_DEEP)
        left = tuple(failure for failure in failures if failure.exception not in gate.caught)
        if not left:
            return Dead(failures)
        doubt = verdict.doubt or gate.doubt
        if not doubt and all(failure.exception in gate.expected for failure in left):
            doubt = Doubt.ONLY_HANDLED_CALLS
        if isinstance(verdict, Absent):
            return Absent(left, verdict.opaque, doubt)
        return Fails(left, doubt)

    def reach(self, guard: int) -> Reach:
        gate = self.at(guard)
        if gate.dead or "ImportError" in gate.caught:
            return "dead" if gate.dead else "caught"
        return "doubt" if gate.doubt else "live"

    def truth(self, test: Expr) -> Truth:
        try:
            return self._scope.truth(test)
        except OverBudget:
            return UNSURE

    def _was_found(self, gate: Gate, site: Site, name: str) -> bool:
        if gate.probed and site.kind == "store" and self._is_there(site, name):
            return False  # that it is there does not mean that it can be set
        return any(
            presence_tests.may_be_same(self._scope, searched, self._subject(site))
            for searched, found in gate.probed
            if found == name
        )

    def _is_there(self, site: Site, name: str) -> bool:
        world, owner = self._scope.world, sole(self._scope.value(self._subject(site)))
        place = members.lookup(world, owner, name)
        return isinstance(place, members.Place) and world.is_upstream(place.owner.module)

    def _subject(self, site: Site) -> Expr:
        """The object in which a site looks something up, if that is plain."""
        node = self._scope.node(site.node)
        if isinstance(node, Op) and node.op in ("store", "update"):
            node = self._scope.node(node.args[0])
        if isinstance(node, Call):
            return node.func if isinstance(self._scope.value(node.func), Class) else None
        if isinstance(node, Op) and node.op == "index":
            return node.args[0]
        return node.base if isinstance(node, Attr) else None

    def _through(self, gate: Gate, row: int) -> Gate:
        match guard := self._guards[row]:
            case When():
                answer = self.truth(guard.test)
                if answer is (NO if guard.expected else YES):
                    return _DEAD
                probed = presence_tests.hits(self._scope, guard.test, guard.expected)
                if answer is MAYBE and not probed:
                    return gate
                doubt = Doubt.UNDECIDED_GUARD if answer is UNSURE else gate.doubt
                chosen = gate.chosen or answer is not MAYBE
                return replace(gate, doubt=doubt, probed=gate.probed | probed, chosen=chosen)
            case Catch():
                caught = {e for e in _EXCEPTIONS if handlers.catches(self._scope, guard.types, e)}
                return replace(gate, caught=gate.caught | caught)
            case Body():
                return self._body(
                    Gate(False, gate.doubt, probed=gate.probed, chosen=gate.chosen), guard, row
                )

    def _body(self, gate: Gate, body: Body, row: int) -> Gate:
        """A private function is guarded by whatever guards every mention of it."""
        mentions = body.mentions or [
            (s.guard, True) for s in self._calls.of(body.function, methods=False)
        ]
        if not mentions or row in self._entered:
            return gate
        if len(self._entered) > MAX_CALLERS:
            return replace(gate, doubt=Doubt.TOO_DEEP)
        world, ref = self._scope.world, Ref(self._scope.module, body.function)
        if world.function(ref).owner and members.overridden(world, ref):
            return gate  # it overrides something, so others call it too
        self._entered.add(row)
        gates = [(self.at(guard), is_call) for guard, is_call in mentions]
        self._entered.discard(row)
        live = [(each, is_call) for each, is_call in gates if not each.dead]
        if (
            not live
            and "<locals>" not in ref.name
            and world.is_downstream(ref.module)
            and is_shared(world, ref)
        ):
            return gate
        if not live:
            return _DEAD if body.mentions else replace(gate, doubt=Doubt.ONLY_DEAD_CALLS)
        caught = frozenset.intersection(
            *(each.caught if is_call else frozenset() for each, is_call in live)
        )
        if not body.mentions:  # it is public, so there may be other callers
            catches_all = len(caught) == len(_EXCEPTIONS)  # which reports errors, and probes none
            return gate if catches_all else replace(gate, expected=caught)
        # The callers have other names for the objects that they searched.
        found = (frozenset(name for _, name in each.probed) for each, _ in live)
        probed = {(None, name) for name in frozenset.intersection(*found)}
        doubts = [each.doubt for each, _ in live]
        doubt = gate.doubt or (min(doubts, key=str) if all(doubts) else None)
        return Gate(False, doubt, caught, gate.probed | probed, gate.chosen)


def is_shared(world: World, ref: Ref) -> bool:
    """Whether another module of downstream's mentions the name, and defines none like it."""
    others = (each for each in world.spelling("downstream", ref.last) if each != ref.module)
    kinds = ({each.kind for each in world.mentions(module, ref.last)} for module in others)
    return any(each and "definition" not in each for each in kinds)
