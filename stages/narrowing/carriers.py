"""The definitions of one module that hand a taint on, by what their facts mention."""

from collections.abc import Iterator, Mapping

from stages.model.facts import Interface
from stages.model.verdict import Ref
from stages.narrowing.corpus import Corpus
from stages.narrowing.mentions import ANY_NAME, Mention, is_lazy, mentions_in
from stages.narrowing.taints import CONSTRUCTORS, Level, Taint, TooWide, of_definition
from stages.semantics.infer import call_results, members, names
from stages.semantics.values import UNTYPED, Builtin, Const, External, Instance, Value, present


class Carriers:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._world = corpus.world
        self._known: dict[str, Mapping[str, list[Mention]]] = {}

    def of(self, module: str, taint: Taint) -> Iterator[tuple[str, Taint]]:
        """Each taint, with the definition that it comes from."""
        if taint.level < Level.CALLED:
            return
        if self.passes_on(module, taint):
            yield taint.word, taint._replace(home=module)
        facts = self._world.interface(module)
        for mention in self.mentions(module, taint):
            for each in self._carried(module, facts, mention, taint.level):
                yield mention.holder, each

    def passes_on(self, module: str, taint: Taint) -> bool:
        """Whether a module may give it by the same name, though no statement binds that."""
        if taint.home and self._corpus.imports.has_all_of(module, taint.home):
            return True
        is_made = is_lazy(self._world.interface(module)) and not taint.owner
        return is_made and self._world.spells(module, taint.word)

    def index(self, module: str) -> Mapping[str, list[Mention]]:
        if module not in self._known:
            self._known[module] = mentions_in(self._world, module)
        return self._known[module]

    def mentions(self, module: str, taint: Taint) -> Iterator[Mention]:
        own = self.index(module).get(taint.word, ())
        return (each for each in own if self._is_meant(module, each, taint))

    def _is_meant(self, module: str, mention: Mention, taint: Taint) -> bool:
        if mention.through == "?" and taint.owner and mention.part == "forward":
            mention = mention._replace(through="self")
        imports = self._corpus.imports
        if mention.through == "?":
            return not taint.home or module == taint.home or imports.takes(module, taint)
        if taint.home and not mention.through:
            return module == taint.home
        if taint.home:
            return mention.through == "." or mention.through in imports.spellings(taint.home)
        if mention.through not in ("", ".", "self") and self._corpus.homes(taint.owner):
            return False  # it is imported, as no member of a class is
        if not taint.owner or mention.through != "self":
            return bool(mention.through) or not taint.owner or "." in mention.holder
        related = self._corpus.ancestors(self._corpus.descendants([taint.owner]))
        return any(each.partition("#")[0] in related for each in mention.holder.split("."))

    def _carried(
        self, module: str, facts: Interface, mention: Mention, level: Level
    ) -> Iterator[Taint]:
        how, part, holder, _, parameter, _ = mention
        if holder == ANY_NAME and level >= Level.SPELT:
            raise TooWide
        is_answer = part != "body" or facts.returns[holder].probes
        if how == "tested" and is_answer and level >= Level.SPELT:
            level = Level.VALUE
        is_call = level in (Level.CALLED, Level.SHAPE)
        is_same = how == "alias" or (part == "base" and how != "typed")
        is_reached = level is Level.VALUE or (is_call and how == "held")
        if not (is_same or is_reached):
            return
        if not is_same and is_call and not self._may_hold(module, mention):
            return
        # What passes its arguments on to a called thing means no more than that does.
        level = level if is_same or (part, level) == ("forward", Level.CALLED) else Level.VALUE
        if part == "name":
            yield Taint(holder, level, home=module)
            return
        around, _, local = holder.rpartition(".<locals>.")
        if around and level is Level.CALLED and local.isidentifier():
            yield Taint(local, level, home=module)  # the facts tell what holds or returns it
            return
        if part == "body" and not call_results.follows_body(self._world, Ref(module, holder)):
            level = min(level, Level.SPELT)
        elif part in ("parameter", "forward") and level > Level.CALLED:
            # An override that declares no type takes this one, and may give it back.
            level = (
                Level.VALUE if part == "parameter" and self._is_overridden(holder) else Level.SHAPE
            )
            for each in self._known[module].get(f"{holder}({parameter})", ()):
                yield from self._carried(module, facts, each, Level.VALUE)
        elif part == "member":
            ref = Ref("", holder)
            if facts.members[ref.owner.name][ref.last].declared:  # it may be a field
                yield from of_definition(facts, ref.owner.name, Level.SPELT)
        if holder != "__getattr__":
            yield from of_definition(facts, holder, level)

    def _is_overridden(self, function: str) -> bool:
        ref, corpus = Ref("", function), self._corpus
        is_method = ref.owner.name and ref.last not in CONSTRUCTORS
        heirs = corpus.descendants([ref.owner.last]) - {ref.owner.last} if is_method else ()
        homes = (home for each in heirs for home in corpus.homes(each))
        return any(self._world.spells(each, ref.last, "definition") for each in homes)

    def _may_hold(self, module: str, mention: Mention) -> bool:
        """False if it is only an argument on the way to a plain value: `field(factory=Box)`."""
        world, ref = self._world, Ref(module, mention.holder)
        if mention.part == "member":
            return _is_callable(members.value_of(world, Instance(ref.owner), ref.last, False))
        if mention.part == "name":
            return _is_callable(names.global_value(world, module, ref.name, False))
        return True


def _is_callable(value: Value) -> bool:
    """Whether it is, or has inside it, something that takes arguments."""
    return any(
        any(map(_is_callable, each.args))
        if isinstance(each, Instance | Builtin)
        else each is not UNTYPED and not isinstance(each, Const | External)
        for each in present(value)
    )
