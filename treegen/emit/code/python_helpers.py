"""The helpers and imports that a generated module needs, and no others."""

import re
from functools import cache
from importlib.resources import files

_DEFINITION = re.compile(r"^def (\w+).*?(?=\n\n\n|\n\Z)", re.MULTILINE | re.DOTALL)
_MODULES = ("csv", "datetime", "decimal", "itertools", "math", "numbers", "re", "sys", "unicodedata")
_TYPES = {
    "collections.abc": ("Callable", "Collection", "Iterable", "Iterator", "Mapping", "Sequence"),
    "typing": ("Any", "NamedTuple"),
}


@cache
def _definitions() -> dict[str, str]:
    folder = files("treegen.rules.portable")
    sources = (folder.joinpath(name).read_text("utf-8") for name in ("operations.py", "readers.py"))
    return {found[1]: found[0] for source in sources for found in _DEFINITION.finditer(source)}


def helpers_for(code: str) -> str:
    """The definitions in `rules.portable` that the code calls, directly or not."""
    needed, pending = set(), [code]
    while pending:
        text = pending.pop()
        called = {name for name in _definitions() if name not in needed and mentions(text, name, r"\(")}
        needed |= called
        pending += map(_definitions().__getitem__, called)
    return "".join(f"\n\n{source}\n" for name, source in _definitions().items() if name in needed)


def imports_for(code: str) -> str:
    lines = [f"import {module}" for module in _MODULES if mentions(code, module, r"\.[A-Za-z]")]
    for module, names in _TYPES.items():
        if used := [name for name in names if mentions(code, name, r"\b")]:
            lines.append(f"from {module} import {', '.join(used)}")
    return "\n".join(lines)


def mentions(code: str, name: str, following: str) -> bool:
    # A pattern that starts with plain text is searched for far faster than one that starts with `\b`.
    return re.search(rf"{name}(?<!\w{name}){following}", code) is not None
