"""What pydantic adds to a record: its configuration, its major version and its aliases."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from stages.model.expr import NONE, TRUE, UNBOUND, Call, Expr, Lit, Op, dotted
from stages.model.library import PYDANTIC_ONE_SETTINGS, PYDANTIC_SETTINGS
from stages.model.verdict import Ref
from stages.semantics.binding import COMPUTED
from stages.semantics.infer import classes, records, spelled
from stages.semantics.infer.spelled import Spelled
from stages.semantics.values import Class, Const, External, Function, sole
from stages.world import World, query

Settings = Mapping[str, Spelled]
_UNSEEN = Spelled("", None)
_ALL_UNSEEN = dict.fromkeys(sorted(PYDANTIC_SETTINGS), _UNSEEN)
_EARLY = frozenset({("mode", Lit("str", "before")), ("pre", TRUE)})
_AROUND = ("mode", Lit("str", "wrap"))


@query({})
def settings(world: World, ref: Ref) -> Settings:
    """The configuration of a model or a pydantic dataclass, with what it inherits."""
    record = records.own_record(world, ref)
    if record and record.family == "dataclass":
        return _of_dataclass(world, ref)
    found: dict[str, Spelled] = {}
    bases = _direct_bases(world, ref)
    # Version 2 lets a later base win, against the order in which attributes are found.
    for base in reversed(bases) if major(world, ref) == 1 else bases:
        found |= settings(world, base)
    if (member := world.member(ref, "model_config")) and member.value != UNBOUND:
        found |= _table(world, Spelled(ref.module, member.value))
    if member := world.member(ref, "Config"):
        found |= _table(world, Spelled(ref.module, member.value))
    keywords = Call(None, (), world.class_facts(ref).keywords)
    return found | _keywords(world, Spelled(ref.module, keywords))


@query(2)
def major(world: World, ref: Ref) -> int:
    """The version of pydantic that makes a class. It is 2 unless something shows otherwise."""
    line, record = classes.lineage(world, ref), records.own_record(world, ref)
    made_by = (*line.outside, *map(str, line.refs), record.maker if record else "")
    if any(name.startswith("pydantic.v1.") for name in made_by):
        return 1
    if world.module("pydantic.main"):
        return 2 if world.module("pydantic._internal") else 1
    if any(world.member(each, "model_config") for each in line.refs):
        return 2
    configs = (each.child("Config") for each in line.refs)
    return 1 if any(PYDANTIC_ONE_SETTINGS & {*world.layout(e).bound} for e in configs) else 2


def flag(world: World, given: Settings, name: str, default: bool = False) -> bool | None:
    """None if it is computed."""
    if name not in given:
        return default
    value = spelled.value(world, given[name])
    if isinstance(value, Const):
        return default if value.value is None else bool(value.value)
    return None


def extra(world: World, ref: Ref) -> str:
    """What becomes of an unknown keyword: `ignore`, `allow` or `forbid`. Empty if computed."""
    given = settings(world, ref).get("extra")
    if given is None:
        return "ignore"
    expr = spelled.followed(world, given).expr
    if expr == NONE:
        return "ignore"
    word = expr.text if isinstance(expr, Lit) else dotted(expr).rpartition(".")[2]
    return word if word in ("ignore", "allow", "forbid") else ""


def is_frozen(world: World, ref: Ref) -> bool:
    given = settings(world, ref)
    is_fixed = major(world, ref) == 1 and flag(world, given, "allow_mutation", True) is False
    return is_fixed or bool(flag(world, given, "frozen"))


def keywords(world: World, ref: Ref, field: records.Field) -> tuple[str, ...]:
    """Those that fill a field when `ref` is called. Empty if only its name does."""
    given, aliases = settings(world, ref), field.aliases
    if major(world, ref) == 1 and not _is_model(world, ref):
        return ()  # the standard library's constructor binds them
    if "alias_generator" in given and (not aliases or field.alias_yields):
        aliases = _generated(world, given["alias_generator"], field.name) or aliases
    if "fields" in given and (entry := _table(world, given["fields"]).get(field.name)):
        alias = _table(world, entry).get("alias") if _is_dict(entry.expr) else entry
        aliases = aliases_in(world, alias) if alias else aliases
    if not aliases or flag(world, given, "validate_by_alias", True) is False:
        return ()
    by_name = ("populate_by_name", "validate_by_name", "allow_population_by_field_name")
    takes_name = any(flag(world, given, each) is not False for each in by_name)
    return (*aliases, field.name) if takes_name else aliases


def aliases_in(world: World, alias: Spelled) -> tuple[str, ...]:
    """The keywords that the value of `alias=` or `validation_alias=` stands for."""
    alias = spelled.followed(world, alias)
    if isinstance(alias.expr, Lit) and alias.expr.kind in ("str", "none"):
        return (alias.expr.text,) if alias.expr != NONE else ()
    if isinstance(alias.expr, Call) and alias.expr.args:
        kind = spelled.last_name(world, alias)
        if kind in ("AliasChoices", "AliasPath"):
            parts = alias.expr.args[: 1 if kind == "AliasPath" else None]
            return tuple(name for part in parts for name in aliases_in(world, alias.at(part)))
    return (COMPUTED,)


@query(False)
def has_early_validator(world: World, ref: Ref) -> bool:
    """One that sees the arguments before the fields do may fill any of them in."""
    return any(not _EARLY.isdisjoint(given) for _, given in _validators(world, ref))


@query(frozenset[str]())
def handled_keys(world: World, ref: Ref) -> frozenset[str]:
    """The words that a class's early validators spell, as keys that they may add or take out."""
    lines = (
        line
        for ancestor in classes.lineage(world, ref).refs
        for method, given in _validators(world, ancestor)
        if not _EARLY.isdisjoint(given) or _AROUND in given
        for line in world.outline(method).lines
    )
    found = (re.findall(r"""['"](\w+)['"]|[( ](\w+)=""", line) for line in lines)
    return frozenset(quoted or named for each in found for quoted, named in each)


def _validators(world: World, ref: Ref) -> list[tuple[Ref, records.Keywords]]:
    return [
        (ref.child(name), decorator.keywords)
        for name in world.layout(ref).bound
        for decorator in world.function(ref.child(name)).decorators
        if isinstance(decorator, Call)
        and dotted(decorator).endswith(("model_validator", "root_validator"))
    ]


def _is_model(world: World, ref: Ref) -> bool:
    record = records.own_record(world, ref)
    return bool(record and record.family == "pydantic")


def _direct_bases(world: World, ref: Ref) -> list[Ref]:
    ancestors = classes.lineage(world, ref).refs[1:]
    further = {each for base in ancestors for each in classes.lineage(world, base).refs[1:]}
    return [base for base in ancestors if base not in further]


def _of_dataclass(world: World, ref: Ref) -> Settings:
    """Its own `config=`, or else the nearest `__pydantic_config__`. Nothing is merged."""
    for ancestor in classes.lineage(world, ref).refs:
        made = records.own_record(world, ancestor)
        if made and made.is_wrapped:  # a decorator of upstream's chooses it, out of sight
            return {"extra": _UNSEEN, "populate_by_name": _UNSEEN}
        if made and (config := dict(made.keywords).get("config", NONE)) != NONE:
            return _table(world, Spelled(ancestor.module, config))
        for decorator in world.class_facts(ancestor).decorators:
            given = Spelled(ancestor.module, decorator)
            if isinstance(decorator, Call) and spelled.last_name(world, given) == "with_config":
                return _keywords(world, given)
        if member := world.member(ancestor, "__pydantic_config__"):
            return _table(world, Spelled(ancestor.module, member.value))
    return {}


@query(_ALL_UNSEEN)
def _table(world: World, table: Spelled) -> Settings:
    """The entries of a dict or a `Config` class. What cannot be read may set anything."""
    table = spelled.followed(world, table)
    found: dict[str, Spelled] = {}
    match expr := table.expr:
        case Call() if spelled.last_name(world, table).endswith(("ConfigDict", "dict")):
            return _keywords(world, table)
        case Op(op="|"):
            return {k: v for part in expr.args for k, v in _table(world, table.at(part)).items()}
        case Op(op="dict"):
            for key, item in zip(expr.args[::2], expr.args[1::2], strict=True):
                if isinstance(key, Lit):
                    found[key.text] = table.at(item)
                else:
                    found |= _table(world, table.at(item)) if key == Op("star") else _ALL_UNSEEN
            return found
    config = sole(spelled.value(world, table))
    if not isinstance(config, Class):
        return _ALL_UNSEEN
    for ancestor in reversed(classes.lineage(world, config.ref).refs):
        for name in world.layout(ancestor).bound:
            member = world.member(ancestor, name)
            found[name] = Spelled(ancestor.module, member.value if member else None)
    return found


def _keywords(world: World, call: Spelled) -> dict[str, Spelled]:
    assert isinstance(call.expr, Call)
    found: dict[str, Spelled] = {}
    for name, expr in (*(("", arg) for arg in call.expr.args), *call.expr.keywords):
        found |= {name: call.at(expr)} if name else _table(world, call.at(expr))
    return found


def _is_dict(expr: Expr) -> bool:
    return isinstance(expr, Op) and expr.op == "dict"


def _generated(world: World, generator: Spelled, name: str) -> tuple[str, ...]:
    generator = spelled.followed(world, generator)
    expr = generator.expr
    if expr == NONE:
        return ()
    if isinstance(expr, Call) and spelled.last_name(world, generator) == "AliasGenerator":
        given = dict(zip(("alias", "validation_alias"), expr.args, strict=False))
        given |= {key: value for key, value in expr.keywords if value != NONE}
        chosen = given.get("validation_alias", given.get("alias", given.get("", NONE)))
        return _generated(world, generator.at(chosen), name)
    function = sole(spelled.value(world, generator))
    path = function.name if isinstance(function, External) else ""
    path = f"{function.ref.module}.{function.ref.name}" if isinstance(function, Function) else path
    convert = _GENERATORS.get(path)
    if convert and re.fullmatch(r"[a-z]+(_[a-z]+)*", name):  # versions differ on other names
        return (convert(name),)
    return (COMPUTED,) if expr else (COMPUTED, name)


def _pascal(name: str) -> str:
    return name.title().replace("_", "")


_GENERATORS: dict[str, Callable[[str], str]] = {
    "pydantic.alias_generators.to_pascal": _pascal,
    "pydantic.alias_generators.to_camel": lambda name: name[0] + _pascal(name)[1:],
    "pydantic.alias_generators.to_snake": str,
    "builtins.str.upper": str.upper,
    "builtins.str.lower": str.lower,
}
