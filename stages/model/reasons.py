"""Why knockon cannot see or decide something. Code tests the type; the wording is for people."""

from enum import Enum

from msgspec import Struct


class Because(Struct, frozen=True, array_like=True, gc=False):
    """A `Reason` with its names filled in."""

    tag: str
    text: str

    def __str__(self) -> str:
        return self.text


class Reason(Enum):
    """A set of reasons. Each value is a wording, with `{}` where a name goes.

    A rule family declares its own set. `Why.HEIR_HAS_IT("Child")` gives the `Because`.
    """

    def __call__(self, *names: object) -> Because:
        return Because(self.tag, self.value.format(*names))

    def __str__(self) -> str:
        return str(self.value)

    @property
    def tag(self) -> str:
        return self.name.lower().replace("_", "-")


class Doubt(Reason):
    """Why one site in one world is undecided, or may not fail after all."""

    UNPARSED = "a file could not be parsed"
    CONDITIONAL = "the name is bound only on some paths"
    COMPILED = "the module is compiled and has no stub"
    GENERATED = "upstream imports it from a module that is not in its source"
    CYCLE = "the name is defined in a cycle"
    COMPUTED = "the class sets names like it, which it computes"
    NO_TYPE = "the receiver comes from upstream with no known type"
    NO_SIGNATURE = "the signature of the target is not known"
    REPLACED = "downstream replaces the target with something whose signature is not known"
    UNSEEN = "it may come from a base or decorator that cannot be seen"
    TOO_DEEP = "a chain of definitions is too long to follow"
    TOO_LARGE = "a value has too many parts to follow"
    UNDECIDED_GUARD = "a condition around it depends on upstream and cannot be decided"
    UNDECIDED_VALUE = "which value it has depends on upstream and cannot be decided"
    ONLY_DEAD_CALLS = "this module calls its function only where a guard rules that out"
    ONLY_HANDLED_CALLS = "this module calls its function only where a handler catches the failure"
    MAY_BE_GUARDED = "the call may be guarded in a way that cannot be seen"
    MAY_BE_SET = "downstream sets it too, in a method that may not have run"
    BASE_MAY_DEFINE = "a base that cannot be seen may define it"
    SET_ON_INSTANCE = (
        "on most classes the assignment still works, and upstream no longer reads the value"
    )


class Shared(Reason):
    """Reasons that the table and several families give."""

    LATENT_AND_OLD = (
        "it fails only if upstream uses it, which is reported only when a range brings it"
    )
    UNKNOWN_AT_OLD = "it could not be checked at old"
    UNREACHED = "the project does not reach this module"
    ALREADY_FAILING = "the line already failed at old, in another way"
    DOWNSTREAMS_OWN = "downstream uses it too, so it may now be downstream's own"


class _Opaque(Struct, frozen=True, array_like=True, gc=False):
    """Something that may supply a name or change a signature without the source showing it."""


class OutsideBase(_Opaque, frozen=True, tag="outside-base"):
    """A base that is known by its qualified name, such as `torch.nn.Module`."""

    name: str

    def __str__(self) -> str:
        return self.name


class StubOf(_Opaque, frozen=True, tag="stub"):
    """An outside base whose stub lacks the member. That proves a change, but no older failure."""

    name: str

    def __str__(self) -> str:
        return f"what the stub of {self.name} leaves out"


class BrokenBase(_Opaque, frozen=True, tag="broken-base"):
    def __str__(self) -> str:
        return "a base whose import fails"


class BaseCycle(_Opaque, frozen=True, tag="base-cycle"):
    def __str__(self) -> str:
        return "a cycle of bases"


class GivenNamespace(_Opaque, frozen=True, tag="given-namespace"):
    maker: str

    def __str__(self) -> str:
        return f"the namespace given to {self.maker}"


class Getattr(_Opaque, frozen=True, tag="getattr"):
    def __str__(self) -> str:
        return "a `__getattr__`"


class ComputedNames(_Opaque, frozen=True, tag="computed-names"):
    owner: str

    def __str__(self) -> str:
        return f"computed names that {self.owner} sets"


class Decorator(_Opaque, frozen=True, tag="decorator"):
    name: str
    given: tuple[str, ...] = ()  # the names among its arguments: it may rename those keywords

    def __str__(self) -> str:
        return f"@{self.name}({', '.join(self.given)})" if self.given else f"@{self.name}"


class Metaclass(_Opaque, frozen=True, tag="metaclass"):
    name: str

    def __str__(self) -> str:
        return f"the metaclass {self.name}"


class OwnNew(_Opaque, frozen=True, tag="own-new"):
    """A `__new__`, which may give an object of another class."""

    method: str

    def __str__(self) -> str:
        return f"`{self.method}`"


class RuntimeNames(_Opaque, frozen=True, tag="runtime-names"):
    def __str__(self) -> str:
        return "names that the module makes at run time"


class RegisteredModules(_Opaque, frozen=True, tag="registered-modules"):
    package: str

    def __str__(self) -> str:
        return f"modules that {self.package} registers"


class StarImport(_Opaque, frozen=True, tag="star-import"):
    module: str

    def __str__(self) -> str:
        return f"from {self.module} import *"


class Installed(_Opaque, frozen=True, tag="installed"):
    package: str

    def __str__(self) -> str:
        return f"whatever installs {self.package}"


OpaqueBase = OutsideBase | BrokenBase | BaseCycle | GivenNamespace
Opaque = (
    OpaqueBase
    | StubOf
    | Getattr
    | ComputedNames
    | Decorator
    | Metaclass
    | OwnNew
    | RuntimeNames
    | RegisteredModules
    | StarImport
    | Installed
)


def any_of(causes: tuple[Opaque, ...]) -> str:
    return " or ".join(map(str, causes))
