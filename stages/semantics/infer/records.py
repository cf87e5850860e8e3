"""Classes whose constructor is generated from their fields."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from stages.model.expr import FALSE, NONE, TRUE, UNBOUND, Call, Choice, Def, Expr, Lit, Op, dotted
from stages.model.facts import Member
from stages.model.library import (
    CLASSIC_ATTRS,
    FIELD_DEFAULTS,
    FIELD_SPECIFIERS,
    NO_DEFAULTS,
    PLAIN_DECORATORS,
    RECORD_BASES,
    RECORD_DECORATORS,
    SLOTTED_MAKERS,
)
from stages.model.verdict import Ref
from stages.semantics.infer import classes, evaluate, models, names, spelled, types
from stages.semantics.infer.spelled import Spelled
from stages.semantics.values import (
    External,
    Function,
    Items,
    Table,
    Value,
    is_none,
    options,
    present,
)
from stages.world import World, query

_FLAGS: dict[Expr, bool] = {TRUE: True, FALSE: False}
Keywords = tuple[tuple[str, Expr], ...]


class Record(Struct, frozen=True):
    family: str
    keyword_only: bool = False
    init: bool = True
    frozen: bool | None = False  # None if it is computed
    slots: bool = False  # it is sure to give its instances no `__dict__`
    maker: str = ""  # the library's decorator, if one is seen to make it
    is_wrapped: bool = False  # another decorator calls that one
    keywords: Keywords = ()  # of the decorator or the `class` statement

    @property
    def validates(self) -> bool:
        return self.family == "pydantic" or self.maker.startswith("pydantic.")


class Field(Struct, frozen=True):
    name: str
    owner: Ref
    required: bool
    keyword_only: bool = False
    init: bool = True
    aliases: tuple[str, ...] = ()  # as the field itself gives them
    alias_yields: bool = False  # to the class's generator of aliases
    frozen: bool | None = None  # None if the field does not say
    ends_required: bool = False  # no positional field without a default may follow it


@query()
def own_record(world: World, ref: Ref) -> Record | None:
    """How this very class collects fields, if it does."""
    facts, scope = world.class_facts(ref), evaluate.Scope(world, ref.module)
    for decorator in facts.decorators:
        keywords = decorator.keywords if isinstance(decorator, Call) else ()
        callee = decorator.func if isinstance(decorator, Call) else decorator
        # Some of attrs' are partial functions, which have no name where its source is in view.
        if (path := spelled.path(world, Spelled(ref.module, callee))) in RECORD_DECORATORS:
            return _configured(_by_library(path), keywords)
        for maker in present(scope.value(callee)):
            if isinstance(maker, External) and maker.name in RECORD_DECORATORS:
                return _configured(_by_library(maker.name), keywords)
            if isinstance(maker, Function) and (record := _made_by(world, maker.ref)):
                return _configured(record, keywords)
    line = classes.lineage(world, ref)
    for base in line.outside:
        family = RECORD_BASES.get(base)
        if family and (family != "namedtuple" or len(line.refs) == 1):
            slots = family in ("msgspec", "namedtuple")
            record = Record(family, family in ("pydantic", "typeddict"), slots=slots)
            return _configured(record, facts.keywords)
    makers = (
        *line.refs[1:],
        *(classes.lineage(world, line.metaclass).refs if line.metaclass else ()),
    )
    for maker_ref in makers:
        if record := _transform(world.class_facts(maker_ref).decorators):
            # Such a base is often a model, whose own `__init__` takes anything.
            family = (
                "pydantic" if maker_ref.module.partition(".")[0] == "pydantic" else record.family
            )
            return _configured(replace(record, family=family), facts.keywords)
    return None


def generates_init(world: World, ref: Ref) -> bool:
    record = own_record(world, ref)
    if record is None or not record.init:
        return False
    if record.family != "pydantic":
        return True
    # A model inherits an `__init__` that its bases wrote.
    ancestors = [
        a for a in classes.lineage(world, ref).refs if not a.module.startswith("pydantic.")
    ]
    return not any(
        (member := world.member(ancestor, "__init__")) and member.value != UNBOUND
        for ancestor in ancestors
    )


@query(())
def fields(world: World, ref: Ref) -> tuple[Field, ...]:
    found: dict[str, Field] = {}
    for ancestor in reversed(classes.lineage(world, ref).refs):
        for field in own_fields(world, ancestor):
            earlier = found.get(field.name)
            member = world.member(ancestor, field.name)
            inherits = earlier and member and member.value == UNBOUND and not earlier.required
            if inherits and earlier and _keeps_default(world, earlier):
                field = replace(field, required=False, ends_required=True)
            if earlier and (own_record(world, ancestor) or Record("")).family == "attrs":
                del found[field.name]
            found[field.name] = field
    return tuple(found.values())


@query(())
def own_fields(world: World, ref: Ref) -> tuple[Field, ...]:
    record = own_record(world, ref)
    if record is None:
        return ()
    layout, scope = world.layout(ref), evaluate.Scope(world, ref.module)
    keyword_only, found = record.keyword_only, []
    candidates = layout.annotated
    if record.family == "attrs":
        values = {n: Spelled(ref.module, _member(world, ref, n).value) for n in layout.bound}
        specified = [name for name, value in values.items() if _is_specifier(world, value)]
        is_classic = record.maker in CLASSIC_ATTRS and not record.is_wrapped
        by_annotation = dict(record.keywords).get("auto_attribs", FALSE if is_classic else None)
        if by_annotation == FALSE or not set(specified) <= set(candidates):
            candidates = tuple(specified)
    elif record.family == "pydantic":
        candidates += tuple(name for name in layout.bound if _is_bare_field(world, ref, name))
    for name in candidates:
        member = world.member(ref, name) or Member()
        wrapper = _head(member.annotation)
        keyword_only |= wrapper == "KW_ONLY"
        private = record.family == "pydantic" and (name.startswith("_") or name == "model_config")
        if wrapper not in ("KW_ONLY", "ClassVar") and not private:
            found.append(_field(scope, record, Field(name, ref, True, keyword_only), member))
    return tuple(found)


@query()
def contents(world: World, ref: Ref) -> Value:
    """The items of a named tuple or typed dict."""
    line = classes.lineage(world, ref)
    if "typing.NamedTuple" not in line.outside and "typing.TypedDict" not in line.outside:
        return None
    items = {}
    for field in fields(world, ref):
        member = world.member(field.owner, field.name) or Member()
        items[field.name] = types.declared(
            evaluate.Scope(world, field.owner.module), member.annotation
        )
    if "typing.NamedTuple" in line.outside:
        return Items("tuple", tuple(items.values()))
    return Table(items, len(line.opaque) > 1)


def freezes(world: World, hook: Spelled) -> bool:
    """Whether the value of attrs' `on_setattr=` is, or lists, `setters.frozen`."""
    hook = spelled.followed(world, hook)
    parts = hook.expr.args if isinstance(hook.expr, Op | Call) else (hook.expr,)
    return any(spelled.last_name(world, hook.at(part)) == "frozen" for part in parts)


def _field(scope: evaluate.Scope, record: Record, field: Field, member: Member) -> Field:
    world, leaves = scope.world, names.reachable(scope, member.value)[0]
    if record.family == "typeddict":  # nothing checks its keys when it is built
        return replace(field, required=False)
    value = Spelled(scope.module, leaves[0] if len(leaves) == 1 else None)
    is_assigned = value.expr != UNBOUND
    value = spelled.followed(world, value) if record.validates else value
    # What an unknown maker of records does with `Annotated` is not known.
    reads_metadata = record.validates or (record.family == "dataclass" and not record.maker)
    attached = spelled.metadata(world, Spelled(scope.module, member.annotation))
    calls = [e for e in (*(attached if reads_metadata else ()), value) if _is_specifier(world, e)]
    given: dict[str, Spelled] = {}
    for call in calls:
        assert isinstance(call.expr, Call)
        arguments = (*zip(("default",), call.expr.args, strict=False), *call.expr.keywords)
        given |= {key: call.at(each) for key, each in arguments}
    if is_assigned and value not in calls:
        given["default"] = value
    defaults = [(key, given[key]) for key in FIELD_DEFAULTS & given.keys()]
    has_default = member.settable or "" in given
    has_default |= any(_is_default(world, record, *each) for each in defaults)
    if record.family == "pydantic" and not has_default:
        # Version 1 gives an optional field a default, unless it is marked with `...`.
        if "default" not in given and _is_pydantic_one(world, field):
            has_default = any(map(is_none, options(types.declared(scope, member.annotation))))
        has_default |= models.has_early_validator(world, field.owner)
    # The standard library orders a pydantic dataclass, and takes any `Field()` for a default.
    by_value = record.validates and (value not in calls or _is_pydantics(world, value))
    ends_required = is_assigned if by_value else has_default
    field = replace(field, required=not has_default, ends_required=ends_required)
    return _as_specified(world, record, field, given)


def _is_bare_field(world: World, ref: Ref, name: str) -> bool:
    """Version 1 of pydantic makes a field of a value with no annotation. Version 2 refuses it."""
    member = _member(world, ref, name)
    is_data = isinstance(member.value, Lit) or (
        isinstance(member.value, Op) and member.value.op in ("list", "dict", "set", "tuple")
    )
    if member.declared or not (is_data or _is_specifier(world, Spelled(ref.module, member.value))):
        return False
    above = (_member(world, each, name) for each in classes.lineage(world, ref).refs)
    return all(_head(each.annotation) != "ClassVar" for each in above)


def _is_pydantics(world: World, specifier: Spelled) -> bool:
    return spelled.last_name(world, specifier) == "Field"


def _is_default(world: World, record: Record, key: str, given: Spelled) -> bool:
    if given.expr == Lit("ellipsis"):
        return not record.validates and record.maker == "dataclasses.dataclass"
    if key != "default":
        return given.expr != NONE
    is_name = not isinstance(given.expr, Lit | Call | Op)
    return not (is_name and spelled.last_name(world, given) in NO_DEFAULTS.get(record.family, ()))


def _as_specified(world: World, record: Record, field: Field, given: dict[str, Spelled]) -> Field:
    """With what the keywords of its `field()` say, other than a default."""
    said = {key: each.expr for key, each in given.items()}
    if record.family != "pydantic":  # a model takes every field, and only by keyword
        is_named = said.get("kw_only", NONE)
        keyword_only = field.keyword_only if is_named == NONE else is_named != FALSE
        field = replace(field, keyword_only=keyword_only, init=said.get("init") != FALSE)
    is_one = record.validates and models.major(world, field.owner) == 1
    keys = ("alias",) if is_one else ("validation_alias", "alias")
    aliases = next(
        filter(None, (models.aliases_in(world, given[k]) for k in keys if k in said)), ()
    )
    frozen = None
    if record.family == "attrs" and said.get("on_setattr", NONE) != NONE:
        frozen = freezes(world, given["on_setattr"])
    elif record.validates:
        frozen = said.get("allow_mutation") == FALSE or (said.get("frozen") == TRUE and not is_one)
    yields = said.get("alias_priority") == Lit("int", "1")
    return replace(field, aliases=aliases, alias_yields=yields, frozen=frozen)


def _is_pydantic_one(world: World, field: Field) -> bool:
    """Whether it may be. Both versions take a `Config` class."""
    line = classes.lineage(world, field.owner)
    if models.major(world, field.owner) == 1:
        return True
    if world.module("pydantic.main") or any(world.member(e, "model_config") for e in line.refs):
        return False
    return any(world.member(ancestor, "Config") for ancestor in line.refs)


def _keeps_default(world: World, field: Field) -> bool:
    """A dataclass field that is declared again keeps a default that is a class attribute."""
    record = own_record(world, field.owner)
    value = _member(world, field.owner, field.name).value
    has_default = isinstance(value, Call) and "default" in dict(value.keywords)
    is_kept = has_default or not _is_specifier(world, Spelled(field.owner.module, value))
    return bool(record and record.family == "dataclass" and is_kept)


def _member(world: World, ref: Ref, name: str) -> Member:
    return world.member(ref, name) or Member()


def _is_specifier(world: World, value: Spelled) -> bool:
    return isinstance(value.expr, Call) and (
        dotted(value.expr).rpartition(".")[2] in FIELD_SPECIFIERS
        or spelled.last_name(world, value) in FIELD_SPECIFIERS
    )


def _head(annotation: Expr) -> str:
    if isinstance(annotation, Op) and annotation.op == "index":
        annotation = annotation.args[0]
    return dotted(annotation).rpartition(".")[2]


def _configured(record: Record, keywords: Keywords) -> Record:
    given = dict(keywords)
    slots = given["slots"] == TRUE if "slots" in given else record.slots
    may_have_dict = given.get("dict", FALSE) != FALSE or "" in given or record.is_wrapped
    return replace(
        record,
        keyword_only=given["kw_only"] != FALSE if "kw_only" in given else record.keyword_only,
        init=given.get("init") != FALSE or (record.validates and not record.is_wrapped),
        frozen=record.frozen or _FLAGS.get(given.get("frozen", FALSE)),
        slots=slots and not may_have_dict,
        keywords=keywords,
    )


def _by_library(maker: str) -> Record:
    frozen, slots = maker.endswith("frozen"), maker in SLOTTED_MAKERS
    return Record(RECORD_DECORATORS[maker], frozen=frozen, slots=slots, maker=maker)


def _transform(decorators: tuple[Expr, ...]) -> Record | None:
    for decorator in decorators:
        if isinstance(decorator, Call) and dotted(decorator).endswith("dataclass_transform"):
            given = dict(decorator.keywords)
            return Record(
                "dataclass",
                given.get("kw_only_default") == TRUE,
                True,
                given.get("frozen_default") == TRUE,
            )
    return None


def _made_by(world: World, decorator: Ref) -> Record | None:
    """A decorator that says it makes dataclasses, or plainly returns one."""
    facts = world.function(decorator)
    for ref in (decorator, *(Ref(decorator.module, name) for name in facts.overloads)):
        if record := _transform(world.function(ref).decorators):
            maker = _returned_maker(world, decorator, True)
            is_pydantic = maker.startswith("pydantic.")
            return replace(record, maker=maker, is_wrapped=True) if is_pydantic else record
    maker = _returned_maker(world, decorator, False)
    return Record(RECORD_DECORATORS[maker], maker=maker, is_wrapped=True) if maker else None


@query("")
def _returned_maker(world: World, function: Ref, looks_inside: bool) -> str:
    """The library's decorator whose result a function, or a function inside it, returns."""
    scope = evaluate.Scope(world, function.module)
    pending = list(world.returns(function).values)
    for value in pending:  # it grows as it is walked
        while isinstance(value, Call):
            value = value.func
        if looks_inside and isinstance(value, Choice):
            pending += (value.then, value.otherwise)
        elif looks_inside and isinstance(value, Def) and "<locals>" in value.name:
            if found := _returned_maker(world, Ref(function.module, value.name), True):
                return found
        elif isinstance(maker := scope.value(value), External) and maker.name in RECORD_DECORATORS:
            return maker.name
    return ""


def is_frozen(world: World, ref: Ref) -> bool:
    """Whether this very record is sure to say so. A model's `frozen` is one of its settings."""
    record = own_record(world, ref)
    if record and record.validates and "frozen" not in dict(record.keywords):
        return bool(record.frozen) or models.is_frozen(world, ref)
    return bool(record and record.frozen)


def is_standard(world: World, ref: Ref) -> bool:
    """Whether `dataclasses.dataclass` itself makes it. Its look-alikes have rules of their own."""
    scope = evaluate.Scope(world, ref.module)
    makers = (d.func if isinstance(d, Call) else d for d in world.class_facts(ref).decorators)
    return External("dataclasses.dataclass") in map(scope.value, makers)


def has_unknown_decorator(world: World, ref: Ref) -> bool:
    """Whether a class has one besides that which makes it a record."""
    record, decorators = own_record(world, ref), world.class_facts(ref).decorators
    others = [e for e in decorators if dotted(e).rpartition(".")[2] not in PLAIN_DECORATORS]
    return len(others) > bool(record and record.maker and not record.is_wrapped)
