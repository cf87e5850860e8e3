"""A seeded generator of an upstream, a change to it, and a downstream.

Unlike `programs`, it writes the idioms that the resolver follows, over so few names that they meet
in every way, cycles included. The code parses, and is not meant to run.
"""

import re
from random import Random

UPSTREAM = ("up/__init__.py", "up/a.py", "up/b.py")
DOWNSTREAM = ("down/__init__.py", "down/c.py")

# `$word` stands for one of that word's lines. The first few of each end the recursion.
GRAMMAR = {
    "module": "up ; up.a ; up.b",
    "C": "A ; B ; C",
    "f": "f ; g ; _h",
    "m": "m ; n ; m ; n ; __init__ ; __init__ ; $special",
    "special": "__call__ ; __getattr__ ; __new__ ; __enter__ ; __iter__ ; __get__ ; __post_init__",
    "x": "x ; y",
    "name": "$C ; $f ; $x",
    "member": "m ; n ; x ; y",
    "class": "$C ; $module.$C ; $module.$C",
    "function": "$f ; $module.$f ; $module.$f",
    "type": "$class ; int ; '$class' ; $class ; Self ; Any ; $type | None ; list[$type] ;"
    " tuple[$type, $type] ; tuple[$type, ...] ; dict[str, $type] ; type[$type] ; Optional[$type] ;"
    " Callable[[$type], $type] ; Callable ; Iterator[$type] ; Annotated[$type, 1] ; ClassVar[$type]"
    " ; Union[()] ; dict[$type] ; Literal['x'] ; InitVar[$type] ; KW_ONLY ; tuple[()]",
    "parameters": " ; x ; x, y=1 ; y, x ; x: $type ; x, /, *, y: $type = None ; *args, **kwargs ;"
    " x, **kwargs ; *args",
    "arguments": " ; $value ; $value, $value ; x=$value ; $value, y=$value ; *args, **kwargs ;"
    " *$value ; **$value",
    "receiver": "self ; $x ; $class ; $class() ; $class() ; super() ; $function() ; ($value)",
    "value": "$name ; 1 ; None ; '$member' ; $module.$name ; $class($arguments) ;"
    " $function($arguments) ; $receiver.$member ; $receiver.$m($arguments) ; ($value, $value) ;"
    " [$value] ; {'x': $value} ; {**$receiver} ; $receiver[0] ; $receiver['x'] ; $receiver[1:] ;"
    " ($value if $test else $value) ; ($value or $value) ; (await $receiver) ; $value + $value ;"
    " (lambda x: $value) ; [$value for x in $receiver] ; $library($arguments) ; $known ; $known",
    "known": "$class ; getattr($receiver, '$member', $value) ; partial($function, $arguments) ;"
    " cast($type, $value) ; type('A', ($class,), {}) ; import_module('$module') ;"
    " field(default=$value) ; property($function) ; sys.modules['$module'] ;"
    " $receiver.$method($arguments) ; '1.2'.$method($arguments) ; {'x': 1}.$method($arguments)",
    "library": "getattr ; hasattr ; setattr ; isinstance ; issubclass ; partial ; cast ; type ;"
    " super ; dict ; list ; tuple ; zip ; enumerate ; next ; iter ; len ; int ; str ; sorted ;"
    " map ; replace ; field ; fields ; patch ; patch.object ; signature ; import_module ; wraps ;"
    " find_spec ; Version ; version ; staticmethod ; property ; TypeVar ; vars ; any ; callable",
    "method": "get ; pop ; items ; values ; copy ; split ; startswith ; join ; format ; update",
    "test": "$x ; TYPE_CHECKING ; hasattr($receiver, '$member') ; hasattr($module, '$name') ;"
    " isinstance($x, $class) ; not $test ; $test and $test ; $x == '$name' ; $value ;"
    " up.__version__ >= '1.2' ; Version(up.__version__) < Version('2') ; $value < $value ;"
    " 'x' in signature($function).parameters ; $value in $value ; $value is None",
    "decorator": "property ; staticmethod ; classmethod ; abstractmethod ; overload ; $function ;"
    " $function() ; $class ; contextmanager ; wraps($function) ; $member.setter",
    "record": "dataclass ; dataclass(kw_only=True) ; $function ; dataclass(init=$value)",
    "bases": " ; $class ; $class ; $class ; $class, $class ; $class, ABC ; NamedTuple ; Enum ;"
    " TypedDict ; Protocol ; metaclass=$class ; $class[int] ; $value",
    "line": "$x = $value ; return $value ; $value ; self.$x = $value ; $x, $x = $value ;"
    " $name: $type = $value ; $receiver.$m($arguments) ; $function($arguments) ; yield $value ;"
    " raise AttributeError ; $class.$member = $function ; $module.$name = $value ; del $name ;"
    " setattr($class, '$member', $value) ; patch('$module.$name', $value) ; $name = $value ;"
    " super().$m($arguments) ; return $value ; $import ; $x['y'] = $value ; global $x",
    "import": "from $module import $name ; from $module import * ; from . import $name as $name ;"
    " from down.c import $name ; __all__ = ['$name', '$name'] ; __version__ = '$number.2'",
    "number": "1 ; 2",
    "body": "$line ; $line\n$line ; $line\n$line\n$line ; $compound\n$line",
    "compound": "if $test:{$body} ; if $test:{$body}\nelse:{$body} ; for $x in $value:{$body} ;"
    " try:{$body}\nexcept $error:{$body} ; with $value as $x:{$body} ; $def ; $classdef",
    "error": "ImportError ; AttributeError ; Exception ; $class",
    "async": " ;  ;  ;  ; async ",
    "def": "def $f($parameters):{$body} ; $async~def $f($parameters) -> $type:{$body} ;"
    " @$decorator\ndef $f($parameters):{$body} ; def __getattr__(x):{$body}",
    "part": "def $m(self, $parameters):{$body} ; $x: $type ; $x: $type = $value ; $member = $value"
    " ; $async~def $m(self, $parameters) -> $type:{$body} ; def $m(self, $parameters):{$body} ;"
    " @$decorator\ndef $m(self, $parameters):{$body}",
    "classdef": "class $C($bases):{$part\n$part\n$part} ; class $C($bases):{$part\n$part} ;"
    " @$record\nclass $C($bases):{$part\n$part}",
    "top": "$def ; $classdef ; $classdef ; $import ; $name = $value ; $compound",
    "use": "$top ; $top ; $value ; def run($parameters):{$body} ; $x, $x = $value ;"
    " $class.$member = $function ; $class().$member($arguments)",
}
_OPTIONS = {word: [line.strip() for line in text.split(";")] for word, text in GRAMMAR.items()}
_HEADER = """\
import sys, up.a, up.b
from abc import ABC, abstractmethod
from contextlib import contextmanager
from dataclasses import KW_ONLY, InitVar, dataclass, field, fields, replace
from enum import Enum
from functools import partial, wraps
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from inspect import signature
from packaging.version import Version
from typing import TYPE_CHECKING, Annotated, Any, Callable, ClassVar, Iterator, Literal, NamedTuple
from typing import Optional, Protocol, Self, TypedDict, TypeVar, Union, cast, overload
from unittest.mock import patch
"""


def project(seed):
    """The files of old, new and downstream."""
    random = Random(seed)

    def statements(word):
        return [_write(random, f"${word}", 0) for _ in range(random.randint(6, 14))]

    def changed(statement):
        return _write(random, "$top", 0) if random.random() < 0.3 else statement

    old = {path: statements("top") for path in UPSTREAM}
    new = {path: list(map(changed, body)) for path, body in old.items()}
    down = {path: statements("use") for path in DOWNSTREAM}
    return tuple(
        {path: _HEADER + "\n".join(body) + "\n" for path, body in files.items()}
        for files in (old, new, down)
    )


def _write(random, text, depth):
    def expand(match):
        if match[1]:
            return ":\n " + _write(random, match[1], depth).replace("\n", "\n ")
        options = _OPTIONS[match[2]]
        word = _write(random, random.choice(options[:3] if depth > 6 else options), depth + 1)
        return word + " " * bool(match[3] and word)

    return re.sub(r":\{([^}]+)\}|\$([A-Za-z]+)(~)?", expand, text)
