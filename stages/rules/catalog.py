"""Every family and every rule, in the order in which they are listed and their hooks run."""

from stages.rules import (
    annotated,
    attributes,
    awaiting,
    callbacks,
    calls,
    class_tests,
    copies,
    defaults,
    demands,
    dependencies,
    deprecations,
    drift,
    dynamic_modules,
    enums,
    guarded,
    hooks,
    initialisers,
    keywords,
    literals,
    look_alikes,
    operands,
    orphans,
    overrides,
    patches,
    presence,
    read_only,
    rebinding,
    renamed_keywords,
    requirements,
    results,
    retyped,
    strays,
    subclasses,
    type_imports,
    undecided,
    unions,
    unused,
)
from stages.rules.family import Family, Rule

__all__ = ["FAMILIES", "RULES", "Rule"]

FAMILIES: tuple[Family, ...] = tuple(
    module.FAMILY
    for module in (
        *(presence, attributes, read_only, enums, calls, renamed_keywords, drift),
        *(callbacks, results, awaiting),
        *(overrides, orphans, subclasses, initialisers, patches),
        *(operands, class_tests, retyped, demands, look_alikes, hooks),
        *(unused, undecided, guarded, copies, deprecations, type_imports, annotated, unions),
        *(dynamic_modules, keywords, literals, requirements, strays, rebinding, defaults),
        dependencies,
    )
)
RULES: dict[str, Rule] = {rule.name: rule for family in FAMILIES for rule in family.rules}
