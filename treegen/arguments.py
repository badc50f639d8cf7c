"""Refusing an argument of the wrong type at the public API, before it can fail somewhere deep inside."""

import functools
import inspect
import numbers
import os
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar, cast

from treegen.errors import TreegenError

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Expected(NamedTuple):
    words: str
    accepts: Callable[[object], bool]


def _instance_of(path: str) -> Callable[[object], bool]:
    return lambda value: isinstance(value, pkgutil.resolve_name(path))


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _is_names(value: object) -> bool:
    return isinstance(value, str) or _is_list(value)


_TEXT = _Expected("a str", lambda value: isinstance(value, str))
_LIST = _Expected("a list", _is_list)
_BY_ANNOTATION = {
    "str": _TEXT,
    "NameCase": _TEXT,
    # NumPy's booleans are no `bool`, but they equal one.
    "bool": _Expected("True or False", lambda value: not _is_list(value) and value in (True, False, None)),
    "int": _Expected("a whole number", lambda value: isinstance(value, numbers.Integral)),
    "float": _Expected("a number", lambda value: isinstance(value, numbers.Real)),
    "StrPath": _Expected("a path", lambda value: isinstance(value, str | os.PathLike)),
    "Sequence[str]": _LIST,
    "Sequence[Value]": _LIST,
    "str | Sequence[str]": _Expected("a name or a list of names", _is_names),
    "Mapping[str, Sequence[Value]]": _Expected(
        "a dict of lists", lambda value: isinstance(value, Mapping) and all(map(_is_list, value.values()))
    ),
    "Pairs": _Expected(
        'a dict, or text such as "a=up"',
        lambda value: isinstance(value, Iterable) and not hasattr(value, "shape"),
    ),
    "Model": _Expected("a Model, as treegen.load(path) returns", _instance_of("treegen.model:Model")),
    "ReadOptions": _Expected(
        'a ReadOptions, such as treegen.ReadOptions(separator=";")',
        _instance_of("treegen.tables.options:ReadOptions"),
    ),
}


def check_argument(name: str, value: object, annotation: str) -> None:
    """Raise unless the value suits the annotation. One that is not listed here lets everything pass."""
    if value is None and annotation.endswith(" | None"):
        return
    expected = _BY_ANNOTATION.get(annotation.removesuffix(" | None"))
    if expected is not None and not expected.accepts(value):
        raise TreegenError(f"{name} takes {expected.words}, not {type(value).__name__}")


def checked(function: _Function) -> _Function:
    """Check each call's arguments against the function's annotations, which must be postponed."""
    parameters = inspect.signature(function).parameters
    annotations = function.__annotations__

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        for name, value in [*zip(parameters, arguments, strict=False), *keywords.items()]:
            check_argument(name, value, annotations.get(name, ""))
        return function(*arguments, **keywords)

    return cast(_Function, call)
