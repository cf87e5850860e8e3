"""Classes whose constructor is generated from their fields."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from stages.model.expr import FALSE, TRUE, UNBOUND, Call, Expr, Lit, Op, children, dotted
from stages.model.facts import Member
from stages.model.library import (
    FIELD_DEFAULTS,
    FIELD_SPECIFIERS,
    RECORD_BASES,
    RECORD_DECORATORS,
)
from stages.model.verdict import Ref
from stages.semantics.infer import classes, evaluate, names, types
from stages.semantics.values import (
    Class,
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

_EARLY = frozenset({("mode", Lit("str", "before")), ("pre", TRUE)})
_FLAGS: dict[Expr, bool] = {TRUE: True, FALSE: False}
Keywords = tuple[tuple[str, Expr], ...]


class Record(Struct, frozen=True):
    family: str
    keyword_only: bool = False
    init: bool = True
    frozen: bool | None = False  # None if it is computed


class Field(Struct, frozen=True):
    name: str
    owner: Ref
    required: bool
    keyword_only: bool = False
    init: bool = True
    alias: str = ""


@query()
def own_record(world: World, ref: Ref) -> Record | None:
    """How this very class collects fields, if it does."""
    facts, scope = world.class_facts(ref), evaluate.Scope(world, ref.module)
    for decorator in facts.decorators:
        keywords = decorator.keywords if isinstance(decorator, Call) else ()
        for maker in present(
            scope.value(decorator.func if isinstance(decorator, Call) else decorator)
        ):
            if isinstance(maker, External) and maker.name in RECORD_DECORATORS:
                frozen = maker.name.endswith("frozen")
                return _configured(Record(RECORD_DECORATORS[maker.name], frozen=frozen), keywords)
            if isinstance(maker, Function) and (record := _made_by(world, maker.ref)):
                return _configured(record, keywords)
    line = classes.lineage(world, ref)
    for base in line.outside:
        family = RECORD_BASES.get(base)
        if family and (family != "namedtuple" or len(line.refs) == 1):
            return _configured(Record(family, family in ("pydantic", "typeddict")), facts.keywords)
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
                field = replace(field, required=False)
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
        specified = [
            n for n in layout.bound if _specifier((world.member(ref, n) or Member()).value)
        ]
        if not set(specified) <= set(candidates):
            candidates = tuple(specified)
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


def forbids_extras(world: World, ref: Ref) -> bool:
    """Whether a pydantic model rejects unknown keywords. By default it drops them."""
    for ancestor in classes.lineage(world, ref).refs:
        config = (world.member(ancestor, "model_config") or Member()).value
        settings = dict(world.class_facts(ancestor).keywords)
        if isinstance(config, Call):
            settings.update(config.keywords)
        elif isinstance(config, Op) and Lit("str", "extra") in config.args[::2]:
            settings["extra"] = config.args[config.args.index(Lit("str", "extra")) + 1]
        if legacy := world.member(ancestor.child("Config"), "extra"):
            settings["extra"] = legacy.value
        if "extra" in settings:
            extra = settings["extra"]
            return extra == Lit("str", "forbid") or dotted(extra).endswith(".forbid")
    return False


def _field(scope: evaluate.Scope, record: Record, field: Field, member: Member) -> Field:
    leaves = names.reachable(scope, member.value)[0]
    value = leaves[0] if len(leaves) == 1 else None
    if record.family == "attrs":
        field = replace(field, alias=field.name.lstrip("_"))
    if record.family == "typeddict":  # nothing checks its keys when it is built
        return replace(field, required=False)
    annotated = (
        member.annotation.args[1]
        if _head(member.annotation) == "Annotated" and isinstance(member.annotation, Op)
        else None
    )
    call = _specifier(value) or next(filter(None, map(_specifier, children(annotated))), None)
    has_default = member.settable or (value != UNBOUND and not _specifier(value))
    if value == Lit("ellipsis") and record.family == "pydantic":
        has_default = False
    if call:
        given = dict(call.keywords)
        defaults = [*call.args[:1], *(given[key] for key in FIELD_DEFAULTS & given.keys())]
        has_default |= any(default != Lit("ellipsis") for default in defaults) or "" in given
        alias = given.get("validation_alias", given.get("alias"))
        field = replace(
            field,
            keyword_only=given.get("kw_only", TRUE if field.keyword_only else FALSE) != FALSE,
            init=given.get("init") != FALSE,
            alias=alias.text if isinstance(alias, Lit) else field.alias,
        )
        has_default |= alias is not None and not isinstance(alias, Lit)
    if record.family == "pydantic" and not has_default and _is_pydantic_one(scope.world, field):
        # That version gives an optional field a default.
        has_default = any(map(is_none, options(types.declared(scope, member.annotation))))
    has_default |= record.family == "pydantic" and _has_early_validator(scope.world, field.owner)
    return replace(field, required=not has_default)


@query(False)
def _has_early_validator(world: World, ref: Ref) -> bool:
    """One that sees the arguments before the fields do may fill any of them in."""
    return any(
        isinstance(decorator, Call)
        and dotted(decorator).endswith(("model_validator", "root_validator"))
        and not _EARLY.isdisjoint(decorator.keywords)
        for name in world.layout(ref).bound
        for decorator in world.function(ref.child(name)).decorators
    )


def _is_pydantic_one(world: World, field: Field) -> bool:
    line = classes.lineage(world, field.owner)
    return "pydantic.v1.BaseModel" in line.outside or any(
        world.member(ancestor, "Config") for ancestor in line.refs
    )


def _keeps_default(world: World, field: Field) -> bool:
    """A dataclass field that is declared again keeps a default that is a class attribute."""
    record = own_record(world, field.owner)
    call = _specifier((world.member(field.owner, field.name) or Member()).value)
    return bool(
        record and record.family == "dataclass" and (not call or "default" in dict(call.keywords))
    )


def _specifier(value: Expr) -> Call | None:
    if isinstance(value, Call) and dotted(value).rpartition(".")[2] in FIELD_SPECIFIERS:
        return value
    return None


def _head(annotation: Expr) -> str:
    if isinstance(annotation, Op) and annotation.op == "index":
        annotation = annotation.args[0]
    return dotted(annotation).rpartition(".")[2]


def _configured(record: Record, keywords: Keywords) -> Record:
    given = dict(keywords)
    return replace(
        record,
        keyword_only=given["kw_only"] != FALSE if "kw_only" in given else record.keyword_only,
        init=given.get("init") != FALSE,
        frozen=record.frozen or _FLAGS.get(given.get("frozen", FALSE)),
    )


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
            return record
    scope = evaluate.Scope(world, decorator.module)
    for value in world.returns(decorator).values:
        while isinstance(value, Call):
            value = value.func
        maker = scope.value(value)
        if isinstance(maker, External) and maker.name in RECORD_DECORATORS:
            return Record(RECORD_DECORATORS[maker.name])
    return None


def is_frozen(world: World, value: Class) -> bool:
    record = own_record(world, value.ref)
    return bool(record and (record.frozen or record.family == "namedtuple"))


def is_standard(world: World, ref: Ref) -> bool:
    """Whether `dataclasses.dataclass` itself makes it. Its look-alikes have rules of their own."""
    scope = evaluate.Scope(world, ref.module)
    makers = (d.func if isinstance(d, Call) else d for d in world.class_facts(ref).decorators)
    return External("dataclasses.dataclass") in map(scope.value, makers)


def is_sealed(world: World, ref: Ref) -> bool:
    """A frozen dataclass takes no attribute at all, and its subclasses none that is a field."""
    return is_frozen(world, Class(ref)) and is_standard(world, ref)
