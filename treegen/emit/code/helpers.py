"""The helper functions and imports that a generated module needs, and no others.

An emitter records the name of each helper that it calls. This module adds what those need in turn.
"""

import ast
import inspect
import re
from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import NamedTuple

from treegen.emit.templates import render
from treegen.rules.portable import operations, readers, traces

_PYTHON_FUNCTIONS = {
    name: function
    for module in (operations, readers, traces)
    for name, function in vars(module).items()
    if inspect.isfunction(function) and function.__module__ == module.__name__
}
_PYTHON_MODULES = ("csv", "datetime", "decimal", "itertools", "math", "numbers", "re", "sys", "unicodedata")
_PYTHON_TYPES = {
    "collections.abc": ("Callable", "Collection", "Iterable", "Iterator", "Mapping", "Sequence"),
    "typing": ("Any", "NamedTuple"),
}


class Helper(NamedTuple):
    source: str
    names: frozenset[str]
    """The names that it uses, among them other helpers and what it needs imported."""


def python_helpers(names: Iterable[str]) -> list[Helper]:
    """Return the functions of `rules.portable` that are among the names, and those that they call."""
    return _with_dependencies(names, _PYTHON_FUNCTIONS, _python_helper)


def javascript_helpers(names: Iterable[str]) -> list[Helper]:
    """Return the functions of `helpers.js.j2` that are among the names, and those that they call."""
    library = _javascript_library()
    return _with_dependencies(names, library, library.__getitem__)


def python_imports(names: Collection[str]) -> list[str]:
    """Return the statements that import the standard modules and types among the names."""
    lines = [f"import {module}" for module in _PYTHON_MODULES if module in names]
    for module, types in _PYTHON_TYPES.items():
        if used := [name for name in types if name in names]:
            lines.append(f"from {module} import {', '.join(used)}")
    return lines


def _with_dependencies(
    names: Iterable[str], library: Collection[str], read: Callable[[str], Helper]
) -> list[Helper]:
    """Return the named helpers and all that they need, in the order of the library."""
    needed: dict[str, Helper] = {}
    pending = list(names)
    while pending:
        name = pending.pop()
        if name in library and name not in needed:
            needed[name] = read(name)
            pending += needed[name].names
    return [needed[name] for name in library if name in needed]


@cache
def _python_helper(name: str) -> Helper:
    source = inspect.getsource(_PYTHON_FUNCTIONS[name]).rstrip("\n")
    nodes = ast.walk(ast.parse(source))
    return Helper(source, frozenset(node.id for node in nodes if isinstance(node, ast.Name)))


@cache
def _javascript_library() -> dict[str, Helper]:
    library = {}
    for source in render("javascript/helpers.js.j2").strip().split("\n\n"):
        name, *called = re.findall(r"\b(_\w+)\(", source)
        library[name] = Helper(source, frozenset(called))
    return library
