"""Tables of names from the standard library and common packages. It is data only."""

# Indexing: these are matched by their last name, since facts cannot resolve imports.

ATTRIBUTE_SETTERS = frozenset(
    {"setattr", "__setattr__", "register_buffer", "register_parameter"}
    | {"register_module", "add_module"}
)
MUTATORS = frozenset(
    {"append", "extend", "insert", "remove", "pop", "popitem", "clear", "add", "discard"}
    | {"update", "setdefault"}
)
PATCHER_NAMES = frozenset(
    {"setattr", "patch", "object", "wrap_function_wrapper", "patch_function_wrapper"}
    | {"wrap_object", "transient_function_wrapper", "multiple"}
)
EXITS = frozenset({"sys.exit", "os._exit", "pytest.skip", "pytest.xfail", "self.skipTest"})
SKIPPERS = {"skipif": False, "skipIf": False, "skipUnless": True}  # the test runs if it is this
# A short function that holds one of these words may be a guard's helper.
PROBE_WORDS = (b"ersion", b"VERSION", b"hasattr", b"getattr", b"find_spec", b"signature", b"import")

# Resolving: these are matched by their full name.

# These stand for the standard library's, even where a context root has their source.
BACKPORTS = {
    "typing_extensions": "typing",
    "importlib_metadata": "importlib.metadata",
    "mock": "unittest.mock",
}
ALIASES = BACKPORTS | {
    "collections.abc": "typing",
    "attrs": "attr",
    "collections.namedtuple": "typing.NamedTuple",
    "pydantic.v1.main": "pydantic.v1",
    "pydantic.main": "pydantic",
    "pydantic.fields": "pydantic",
    "torch.nn.modules.module": "torch.nn",
    "wrapt.patches": "wrapt",
}

# The names of the target, attribute and replacement parameters. A target that holds the attribute
# too has no name for it. wrapt passes its wrapper other arguments, so that is no replacement.
Patcher = tuple[str, str | None, str | None]
PATCHERS: dict[str, Patcher] = {
    "unittest.mock.patch.multiple": ("target", "**", None),
    "builtins.setattr": ("obj", "name", "value"),
    "unittest.mock.patch": ("target", None, "new"),
    "unittest.mock.patch.object": ("target", "attribute", "new"),
    "wrapt.wrap_function_wrapper": ("module", "name", None),
    "wrapt.patch_function_wrapper": ("module", "name", None),
    "wrapt.transient_function_wrapper": ("module", "name", None),
    "wrapt.wrap_object": ("module", "name", None),
}
PATCH_OPTIONS = frozenset({"", "target", "spec", "create", "spec_set", "autospec", "new_callable"})

# The former await their first argument, and the latter call it with the rest.
AWAITERS = frozenset({"asyncio.run", "asyncio.create_task", "asyncio.gather", "asyncio.wait_for"})
RUNNERS = frozenset({"asyncio.to_thread", "anyio.to_thread.run_sync"})
# What each does with its one argument.
CONSUMERS = {"builtins.len": "len", "builtins.next": "next"} | {
    f"builtins.{name}": "iterate"
    for name in ("list", "tuple", "set", "sorted", "sum", "min", "max", "any", "all", "enumerate")
}
PROPERTIES = frozenset({"property", "abstractproperty", "DynamicClassAttribute"})
CACHED_PROPERTIES = frozenset({"cached_property", "lazy_property", "cachedproperty", "reify"})
CONTEXT_MANAGERS = {"contextmanager": "context", "asynccontextmanager": "async context"}
DEPRECATORS = frozenset({"deprecated", "deprecate"})
DEPRECATION_WARNINGS = ("DeprecationWarning", "FutureWarning")
# Decorators, by last name, that leave a function's signature and result as they are.
PLAIN_DECORATORS = (
    frozenset({"staticmethod", "classmethod", "abstractmethod", "overload", "override", "final"})
    | {
        "abstractclassmethod",
        "abstractstaticmethod",
        "wraps",
        "cache",
        "lru_cache",
        "no_type_check",
    }
    | {"no_grad", "inference_mode", "jit", "compile", "autotune", "heuristics", "singledispatch"}
    | {"total_ordering", "unique", "runtime_checkable", "dataclass_transform"}
    | PROPERTIES
    | CACHED_PROPERTIES
    | DEPRECATORS
    | CONTEXT_MANAGERS.keys()
)

# Triton: `kernel[grid](...)` takes these too, and these decorators supply arguments.
LAUNCH_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion", "debug")
# The options of its backends for NVIDIA, AMD, Intel and Ascend. Any backend may have more.
BACKEND_OPTIONS = frozenset(
    {"num_buffers_warp_spec", "num_consumer_groups", "reg_dec_producer", "reg_inc_consumer"}
    | {"cluster_dims", "extern_libs", "sanitize_overflow", "enable_warp_specialization"}
    | {"enable_persistent", "optimize_epilogue", "launch_cooperative_grid", "launch_pdl"}
    | {"ptx_version", "ptx_options", "ir_override", "enable_reflect_ftz", "sched4reg", "clc"}
    | {"min_shared_mem", "instrumentation_mode", "fpsan_homomorphic_casts"}
    | {"supported_fp8_dtypes", "deprecated_fp8_dtypes", "deprecated_fp8_dot_operand_dtypes"}
    | {"allow_fp8e4nv", "allow_fp8e4b15", "default_dot_input_precision"}
    | {"allowed_dot_input_precisions", "max_num_imprecise_acc_default", "backend_name"}
    | {"warp_size", "waves_per_eu", "matrix_instr_nonkdim", "kpack", "allow_flush_denorm"}
    | {"schedule_hint", "llvm_fn_attrs", "wgp_cu_mode", "threads_per_warp", "grf_mode"}
    | {"generate_native_code", "advanced_path", "reduce_variable_liveness"}
    | {"split_barriers_scope", "multibuffer", "unit_flag", "sync_solver", "inject_barrier_all"}
    | {"inject_block_all", "auto_blockify_size", "enable_auto_blockify", "enable_nd2nz_on_vector"}
    | {"enable_ubuf_saving", "enable_preload", "enable_auto_bind_sub_block"}
    | {"auto_tile_and_bind_subblock", "enable_select_analysis", "enable_hivm_auto_cv_balance"}
    | {"enable_mixed_cv", "enable_vf_fusion", "enable_flatten", "enable_drop_unit_dims"}
    | {"optimize_dynamic_offset", "enable_mask_fallback_conversion"}
    | {"limit_auto_multi_buffer_only_for_local_buffer", "limit_auto_multi_buffer_of_local_buffer"}
    | {"set_workspace_multibuffer", "tile_mix_vector_loop", "tile_mix_cube_loop"}
    | {"disable_auto_inject_block_sync", "enable_sync_block_lock", "compile_mode"}
    | {"parallel_mode", "force_simt_only", "force_simt_template", "shared_mem_dynamic_size"}
    | {"simt_stack_limit", "bisheng_options", "vf_merge_level", "disable_fma"}
)
ARGUMENT_SUPPLIERS = frozenset({"heuristics", "autotune"})

# What makes a constructor from fields: the family, and whether its fields are keyword-only.
RECORD_DECORATORS = {
    "dataclasses.dataclass": "dataclass",
    "pydantic.dataclasses.dataclass": "dataclass",
    "pydantic.v1.dataclasses.dataclass": "dataclass",
    "attr.define": "attrs",
    "attr.frozen": "attrs",
    "attr.mutable": "attrs",
    "attr.dataclass": "attrs",
    "attr.s": "attrs",
    "attr.attrs": "attrs",
}
RECORD_BASES = {
    "typing.NamedTuple": "namedtuple",
    "typing.TypedDict": "typeddict",
    "msgspec.Struct": "msgspec",
    "pydantic.BaseModel": "pydantic",
    "pydantic.v1.BaseModel": "pydantic",
}
FIELD_SPECIFIERS = frozenset({"field", "Field", "ib", "attrib", "attr"})
FIELD_DEFAULTS = frozenset({"default", "default_factory", "factory"})
NO_DEFAULTS = {  # by family, what stands for the lack of one
    "dataclass": ("MISSING",),
    "attrs": ("NOTHING",),
    "msgspec": ("NODEFAULT",),
    "pydantic": ("PydanticUndefined", "Undefined", "Required"),
}
SLOTTED_MAKERS = frozenset({"attr.define", "attr.frozen", "attr.mutable"})
CLASSIC_ATTRS = frozenset({"attr.s", "attr.attrs"})  # an annotation alone makes no field
# Keys of a model's configuration: those that only pydantic 1 has, and those that bear on a verdict.
PYDANTIC_ONE_SETTINGS = frozenset(
    {"allow_mutation", "allow_population_by_field_name", "orm_mode", "fields", "schema_extra"}
    | {"underscore_attrs_are_private", "anystr_strip_whitespace", "validate_all", "smart_union"}
    | {"keep_untouched", "copy_on_model_validation"}
)
PYDANTIC_SETTINGS = frozenset(
    {"extra", "frozen", "validate_assignment", "alias_generator", "populate_by_name"}
)

# What records raise, as findings name it, and the base of each.
VALIDATION_ERROR, DATACLASS_FROZEN = "ValidationError", "FrozenInstanceError"
ATTRS_FROZEN = "attrs.exceptions.FrozenInstanceError"
ATTRS_FROZEN_FIELD = "attrs.exceptions.FrozenAttributeError"
EXCEPTION_BASES = {
    VALIDATION_ERROR: "ValueError",
    DATACLASS_FROZEN: "AttributeError",
    ATTRS_FROZEN: "attrs.exceptions.FrozenError",
    ATTRS_FROZEN_FIELD: "attrs.exceptions.FrozenError",
    "attrs.exceptions.FrozenError": "AttributeError",
}
# The same by package and last name, since each has several paths.
EXCEPTION_NAMES = {
    ("pydantic", "ValidationError"): VALIDATION_ERROR,
    ("pydantic_core", "ValidationError"): VALIDATION_ERROR,
    ("dataclasses", "FrozenInstanceError"): DATACLASS_FROZEN,
    ("attr", "FrozenInstanceError"): ATTRS_FROZEN,
    ("attr", "FrozenAttributeError"): ATTRS_FROZEN_FIELD,
    ("attr", "FrozenError"): "attrs.exceptions.FrozenError",
}

# Bases that add no member.
EMPTY_BASES = frozenset({"builtins.object", "typing.Generic", "typing.Protocol", "abc.ABC"})
# Subclasses of these describe methods, with no `self`, rather than define them.
DESCRIPTIONS = frozenset({"zope.interface.Interface"})
ENUM_BASES = frozenset({"enum.Enum", "enum.IntEnum", "enum.StrEnum", "enum.Flag", "enum.IntFlag"})
# Calling an instance of such a base calls this method.
CALL_METHODS = {"torch.nn.Module": "forward"}
BASE_MEMBERS = {
    "torch.nn.Module": frozenset(
        {"forward", "training", "train", "eval", "to", "state_dict", "load_state_dict", "apply"}
        | {"parameters", "named_parameters", "buffers", "named_buffers", "modules", "children"}
        | {"named_modules", "named_children", "extra_repr", "register_buffer", "__call__"}
    ),
    "pydantic.BaseModel": frozenset(
        {"dict", "json", "copy", "schema", "model_config", "model_dump", "model_dump_json"}
        | {"model_validate", "model_copy", "model_construct", "model_post_init", "model_fields"}
    ),
    "pydantic.v1.BaseModel": frozenset(
        {"dict", "json", "copy", "schema", "parse_obj", "construct"}
    ),
    "typing.NamedTuple": frozenset({"_replace", "_asdict", "_fields", "_make", *dir(tuple)}),
    "typing.TypedDict": frozenset(dir(dict)),
    **dict.fromkeys(ENUM_BASES, frozenset({"name", "value", "_missing_", "__members__"})),
}

# Generic types, by last name, as the container that they stand for.
CONTAINERS = {
    **dict.fromkeys(("list", "List", "MutableSequence", "deque", "Deque"), "list"),
    **dict.fromkeys(("set", "Set", "frozenset", "FrozenSet", "AbstractSet", "MutableSet"), "set"),
    **dict.fromkeys(("dict", "Dict", "Mapping", "MutableMapping", "OrderedDict"), "dict"),
    **dict.fromkeys(("defaultdict", "DefaultDict"), "dict"),
    **dict.fromkeys(("tuple", "Tuple"), "tuple"),
    **dict.fromkeys(("Iterator", "Generator"), "iterator"),
    **dict.fromkeys(("Iterable", "Collection"), "iterable"),
    **dict.fromkeys(("AsyncIterator", "AsyncGenerator", "AsyncIterable"), "async iterator"),
    **dict.fromkeys(("Awaitable", "Coroutine"), "awaitable"),
    **dict.fromkeys(("ContextManager", "AbstractContextManager"), "context"),
    **dict.fromkeys(("AsyncContextManager", "AbstractAsyncContextManager"), "async context"),
    "Sequence": "sequence",
    "Callable": "callable",
}
SCALARS = frozenset({"str", "bytes", "int", "float", "bool"})
TYPE_WRAPPERS = frozenset({"Annotated", "Final", "ClassVar", "InitVar", "Required", "NotRequired"})

# What holds on every Python that is still in use.
CONSTANTS = {"six.PY2": False, "six.PY3": True, "sys.version_info.major": 3}
PYTHONS = tuple((3, minor, *micro) for minor in range(6, 30) for micro in ((), (0,), (99,)))

VERSION_TEXTS = frozenset({"__version__", "VERSION", "version"})
VERSION_TUPLES = frozenset({"version_info", "__version_info__", "__version_tuple__", "VERSION"})
VERSION_PARSERS = frozenset({"Version", "parse", "parse_version", "LooseVersion", "StrictVersion"})
VERSION_MODULES = ("", "._version", ".version", ".__version__", ".__about__")

# Where a context root defines one of these, it is still recognised by this name.
LIBRARY_NAMES = frozenset(
    {*PATCHERS, *RECORD_DECORATORS, *RECORD_BASES, *DESCRIPTIONS, *CALL_METHODS, *BASE_MEMBERS}
    | {*RUNNERS, "six.with_metaclass", "pkg_resources.get_distribution"}
)

# A value of unknown type is often one of these, so their members' names prove nothing about it.
COMMON_CLASSES = (
    *(f"builtins.{name}" for name in ("str", "bytes", "int", "list", "dict", "set", "Exception")),
    *("collections.deque", "typing.IO", "pathlib.Path", "re.Pattern", "re.Match"),
    *("logging.Logger", "threading.Thread", "queue.Queue", "concurrent.futures.Future"),
)
# An attribute of a builtin value may be that of any class which its annotation can stand for.
BUILTIN_CLASSES = {
    **{name: (f"builtins.{name}",) for name in ("tuple", "str", "bytes", "int", "bool", "set")},
    "float": ("builtins.float", "builtins.int"),
    "list": ("builtins.list", "collections.deque"),
    "dict": (
        "builtins.dict",
        *(f"collections.{name}" for name in ("OrderedDict", "defaultdict", "Counter", "ChainMap")),
    ),
}
# These tell whether a result can be awaited, or take one either way.
AWAITS_IF_NEEDED = frozenset(
    {"isawaitable", "iscoroutine", "iscoroutinefunction", "ensureasync"}
    | {"maybeawait", "maybeawaitable", "maybedeferred"}
)
# typeshed declares these for subclasses to define. `visit_Constant` alone is real.
ONLY_IN_STUBS = r"ast\.NodeVisitor\.visit_(?!Constant).*"

# Functions whose stub takes any keyword: where those go, and the keyword that diverts them.
KEYWORD_SINKS = {
    **dict.fromkeys(("json.dump", "json.dumps"), ("json.JSONEncoder", "cls")),
    **dict.fromkeys(("json.load", "json.loads"), ("json.JSONDecoder", "cls")),
}
# These give no member to a class that they are handed.
HARMLESS_CALLS = frozenset(
    {f"builtins.{name}" for name in ("isinstance", "issubclass", "hasattr", "getattr", "callable")}
    | {f"builtins.{name}" for name in ("type", "repr", "str", "id", "print")}
    | {"typing.cast", "inspect.isclass", "inspect.isfunction", "inspect.signature"}
)

NUMBER_CLASSES = frozenset({"int", "float", "bool"})
_ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod"} | {
    "**": "pow",
    "@": "matmul",
    "|": "or",
    "&": "and",
    "^": "xor",
}
# Each operator's method, and the one that its right operand may have instead.
OPERATOR_METHODS = {
    **{symbol: (f"__{name}__", f"__r{name}__") for symbol, name in _ARITHMETIC.items()},
    "<": ("__lt__", "__gt__"),
    "<=": ("__le__", "__ge__"),
    ">": ("__gt__", "__lt__"),
    ">=": ("__ge__", "__le__"),
}
_VALUE_CLASSES = (
    *(f"pathlib.{name}" for name in ("Path", "PurePath", "PurePosixPath")),
    *(f"datetime.{name}" for name in ("datetime", "date", "timedelta")),
    "uuid.UUID",
)
# Outside names that are classes, and no aliases. True if no builtin is ever equal to one.
PLAIN_CLASSES = dict.fromkeys(_VALUE_CLASSES, True) | dict.fromkeys(
    ("decimal.Decimal", "numpy.ndarray", "torch.Tensor"), False
)
# The class of what a call gives.
EVIDENT_RESULTS = {
    **{name: name for name in (*_VALUE_CLASSES, "decimal.Decimal")},
    **{f"builtins.{name}": name for name in ("str", "bytes", "int", "float")},
    **dict.fromkeys(("pathlib.Path.cwd", "pathlib.Path.home"), "pathlib.Path"),
    **{
        f"datetime.datetime.{name}": "datetime.datetime"
        for name in ("now", "utcnow", "fromtimestamp", "fromisoformat", "strptime")
    },
    **{
        f"os.path.{name}": "str"
        for name in ("join", "abspath", "realpath", "normpath", "dirname", "basename", "expanduser")
    },
    **dict.fromkeys(("builtins.repr", "json.dumps", "os.getcwd", "os.fsdecode"), "str"),
    **dict.fromkeys(("base64.b64encode", "base64.urlsafe_b64encode", "pickle.dumps"), "bytes"),
    **dict.fromkeys(("base64.b64decode", "base64.urlsafe_b64decode", "os.urandom"), "bytes"),
    **dict.fromkeys(("time.time", "time.monotonic"), "float"),
    "builtins.len": "int",
    "uuid.uuid4": "uuid.UUID",
}
# Methods that give their receiver's own type.
TEXT_METHODS = frozenset(
    {"join", "format", "replace", "strip", "lstrip", "rstrip", "lower", "upper", "title"}
    | {"removeprefix", "removesuffix"}
)
PATH_METHODS = frozenset(
    {"resolve", "absolute", "expanduser", "joinpath", "relative_to", "with_name", "with_suffix"}
)

# Import packages, in lower case, whose distribution has a name of another kind.
DISTRIBUTIONS = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv_python",
    "git": "gitpython",
    "pil": "pillow",
    "pkg_resources": "setuptools",
    "rest_framework": "djangorestframework",
    "skimage": "scikit_image",
    "sklearn": "scikit_learn",
}


def may_supply(distribution: str, package: str) -> bool:
    """Whether a distribution, in lower case with underscores, is likely to give a package."""
    name = package.lower()
    likely = (name, f"py{name}", f"python_{name}", f"{name}_py", DISTRIBUTIONS.get(name))
    return distribution in likely


# The groups of entry points that are commands, and that no code loads.
COMMAND_GROUPS = ("console_scripts", "gui_scripts")
# By framework, what it imports from a package that its settings name, if that has it.
LOADED_WITH_PACKAGE = {
    "django": ("apps", "models", "admin", "templatetags", "migrations", "management", "base")
}

# What a package calls to load a module whose name it is given.
IMPORTERS = ("import_module", "__import__", "import_string", "iter_modules")
METACLASS_HELPER = "with_metaclass"  # six's, of which many packages keep a copy
