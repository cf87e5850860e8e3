"""Every rule: its name, usual severity, what it means and what happens at the site."""

from msgspec import Struct

from stages.model.report import Severity


class Rule(Struct, frozen=True):
    name: str
    severity: Severity
    summary: str
    effect: str
    silent: bool = False  # the line runs, and does the wrong thing


_TYPE_ERROR = "raises TypeError"
_WHEN_CALLED = "raises TypeError when upstream calls it"

RULES = {
    rule.name: rule
    for rule in (
        Rule("module-removed", "break", "A module is gone.", "raises ModuleNotFoundError"),
        Rule("name-removed", "break", "A module no longer has a name.", "raises AttributeError"),
        Rule(
            "member-removed",
            "break",
            "A class or its instances no longer have an attribute.",
            "raises AttributeError",
        ),
        Rule(
            "member-became-method",
            "break",
            "An attribute that is read as a value is now a method.",
            "gives the method instead of its value",
            silent=True,
        ),
        Rule(
            "member-became-read-only",
            "break",
            "An attribute that is assigned can no longer be set.",
            "raises AttributeError",
        ),
        Rule(
            "enum-member-removed",
            "break",
            "An enum no longer has a member that is looked up by name or value.",
            "raises KeyError or ValueError",
        ),
        Rule("call-unexpected-keyword", "break", "A keyword is no longer taken.", _TYPE_ERROR),
        Rule("call-missing-argument", "break", "A required argument is not passed.", _TYPE_ERROR),
        Rule(
            "call-too-many-arguments", "break", "Fewer positional arguments are taken.", _TYPE_ERROR
        ),
        Rule(
            "call-duplicate-argument",
            "break",
            "A positional argument now fills a parameter that is also passed by keyword.",
            _TYPE_ERROR,
        ),
        Rule("call-not-callable", "break", "The target can no longer be called.", _TYPE_ERROR),
        Rule(
            "call-positional-drift",
            "break",
            "A call still binds, but an argument lands on another parameter.",
            "passes an argument to the wrong parameter",
            silent=True,
        ),
        Rule(
            "callback-mismatch",
            "break",
            "What is passed to upstream no longer fits the declared callback or protocol.",
            "fails when upstream calls it back",
        ),
        Rule(
            "result-unpack-mismatch",
            "break",
            "A result has another number of items than are unpacked.",
            "raises ValueError",
        ),
        Rule("result-not-subscriptable", "break", "A result cannot be indexed.", _TYPE_ERROR),
        Rule(
            "result-item-removed",
            "break",
            "A result no longer has a literal index or key.",
            "raises LookupError",
        ),
        Rule("result-not-iterable", "break", "A result cannot be iterated.", _TYPE_ERROR),
        Rule("result-not-sized", "break", "A result has no `len`.", _TYPE_ERROR),
        Rule("result-not-awaitable", "break", "A result cannot be awaited.", _TYPE_ERROR),
        Rule(
            "result-not-awaited",
            "break",
            "A function now gives a coroutine or generator, and nothing runs it.",
            "makes something that never runs",
            silent=True,
        ),
        Rule(
            "result-not-context-manager", "break", "A result cannot be used in `with`.", _TYPE_ERROR
        ),
        Rule(
            "result-shape-changed",
            "break",
            "A result can still be indexed or iterated, but its items are now other things.",
            "reads the wrong item",
            silent=True,
        ),
        Rule(
            "override-missing-parameter",
            "break",
            "An override does not take a parameter of the method that it overrides.",
            _WHEN_CALLED,
        ),
        Rule(
            "override-extra-parameter",
            "break",
            "An override requires an argument that upstream no longer passes.",
            _WHEN_CALLED,
        ),
        Rule(
            "override-parameter-order",
            "break",
            "An override takes its parameters in another order than upstream passes them.",
            "gets its arguments in the wrong order",
            silent=True,
        ),
        Rule(
            "override-async-mismatch",
            "break",
            "One of an override and its base is `async` and the other is not.",
            "gives upstream the wrong kind of result",
        ),
        Rule(
            "override-kind-mismatch",
            "break",
            "An override and its base disagree on method, property, classmethod or staticmethod.",
            "fails when upstream uses it",
        ),
        Rule(
            "override-return-mismatch",
            "break",
            "An override's result no longer has the shape that upstream expects.",
            "gives upstream a result that it cannot use",
        ),
        Rule(
            "override-target-removed",
            "break",
            "The member that was overridden is gone.",
            "is no longer used by upstream",
            silent=True,
        ),
        Rule(
            "abstract-method-added",
            "break",
            "A subclass lacks a method that is now abstract.",
            "raises TypeError when instantiated",
        ),
        Rule(
            "base-init-skipped",
            "break",
            "An `__init__` skips its base, which sets an attribute that inherited code now reads.",
            "leaves an attribute unset, so inherited code raises AttributeError",
        ),
        Rule(
            "base-order-conflict",
            "break",
            "A class's bases no longer have a consistent order.",
            "raises TypeError when the class is created",
        ),
        Rule(
            "base-rejects-class",
            "break",
            "A base is no longer a class, or takes other type arguments or class keywords.",
            "raises TypeError when the class is created",
        ),
        Rule(
            "field-order-conflict",
            "break",
            "A dataclass field without a default now follows an inherited one with a default.",
            "raises TypeError when the class is created",
        ),
        Rule(
            "patch-target-removed",
            "break",
            "The name that a monkey patch replaces is gone.",
            "succeeds and has no effect",
            silent=True,
        ),
        Rule(
            "patch-signature-mismatch",
            "break",
            "A replacement cannot be called in the way that upstream calls the original.",
            _WHEN_CALLED,
        ),
        Rule(
            "patch-return-mismatch",
            "break",
            "A replacement's result no longer has the shape that upstream expects.",
            "gives upstream a result that it cannot use",
        ),
        Rule(
            "patch-disabled",
            "review",
            "A handler now swallows a failure, so a patch is not applied.",
            "is skipped without a sign",
            silent=True,
        ),
        Rule(
            "target-unused",
            "review",
            "An overridden or patched function still exists, but upstream no longer calls it.",
            "may no longer have an effect",
            silent=True,
        ),
        Rule(
            "target-undecided",
            "review",
            "A target that could be checked at old cannot be at new.",
            "may fail",
        ),
        Rule(
            "failure-swallowed",
            "note",
            "A line now fails, and a handler swallows the failure.",
            "takes the handler's path",
            silent=True,
        ),
        Rule(
            "body-changed",
            "note",
            "The body of an overridden or patched function changed upstream.",
            "hides the new behaviour",
            silent=True,
        ),
        Rule(
            "guard-obsolete",
            "note",
            "A guard's old branch can no longer run.",
            "is no longer needed",
            silent=True,
        ),
        Rule("target-deprecated", "note", "A target is newly deprecated.", "warns", silent=True),
    )
}
