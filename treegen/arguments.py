"""The parameters of the public API: checking their types, and documenting those that are listed elsewhere.

An argument of the wrong type is refused here, before it can fail somewhere deep inside.
"""

import functools
import inspect
import numbers
import os
import pkgutil
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from treegen.errors import TreegenError

Progress: TypeAlias = Callable[[float, float | None], None]
"""Is called with the work done so far and the total, which is None if it is unknown."""
Pairs: TypeAlias = Mapping[Any, Any] | str | Iterable[str]
"""A mapping, or one or more texts of the form `a=1,b=2`."""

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
    "Mapping[str, str]": _Expected(
        "a dict of texts",
        lambda value: isinstance(value, Mapping) and all(isinstance(text, str) for text in value.values()),
    ),
    "Mapping[str, Any] | str": _Expected(
        "a dict, or one in YAML or JSON", lambda value: isinstance(value, Mapping | str)
    ),
    "Progress": _Expected("a function", callable),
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
    """Check each call's arguments against the annotations in the signature, which must be postponed."""
    parameters = inspect.signature(function).parameters
    annotations = annotations_of(function)
    takes_any_keyword = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        for name, value in [*zip(parameters, arguments, strict=False), *keywords.items()]:
            if name not in parameters and not takes_any_keyword:
                raise TypeError(f"{function.__qualname__}() got an unexpected keyword argument {name!r}")
            check_argument(name, value, annotations.get(name, ""))
        return function(*arguments, **keywords)

    return cast(_Function, call)


def annotations_of(function: Callable[..., Any]) -> dict[str, str]:
    """Return the text of each parameter's annotation."""
    parameters = inspect.signature(function).parameters
    return {name: str(parameter.annotation) for name, parameter in parameters.items()}


class Keyword(NamedTuple):
    """A keyword-only parameter, for `takes_keywords`."""

    name: str
    annotation: str
    default: object
    description: str


def takes_keywords(keywords: Sequence[Keyword]) -> Callable[[_Function], _Function]:
    """Show a function's `**options` as these keywords, in its signature and its docstring's `{keywords}`.

    Put `checked` around it, to refuse any other keyword.
    """

    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        entries = []
        for name, annotation, default, description in keywords:
            kind = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, kind, default=default, annotation=annotation))
            entries.append(textwrap.indent(f"{name}: {description}", "    "))
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        docstring = inspect.cleandoc(function.__doc__ or "")
        function.__doc__ = docstring.replace("    {keywords}", "\n".join(entries))
        return function

    return decorate
