"""Validating parsed JSON, with errors that say where the bad value is."""

import json
import math
from collections import Counter
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar

from treegen.errors import TreegenError

T = TypeVar("T")
_TYPE_NAMES = {str: "text", list: "a list", dict: "an object", int: "a whole number", bool: "a boolean"}


class RepeatedKeyError(Exception):
    """A JSON object has a key twice. Each reader words that for its own kind of file."""

    def __init__(self, key: str) -> None:
        super().__init__(key)
        self.key = key


def distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build an object as `object_pairs_hook`, refusing a repeated key, which `json` would overwrite."""
    record = dict(pairs)
    if len(record) < len(pairs):
        counts = Counter(key for key, _ in pairs)
        raise RepeatedKeyError(next(key for key, count in counts.items() if count > 1))
    return record


class JsonValue:
    """A part of a document, with its path. A subclass adds the types of one format."""

    error_class: ClassVar[type[TreegenError]] = TreegenError

    def __init__(self, data: Any, path: str) -> None:
        self.data, self.path = data, path

    def error(self, problem: str) -> TreegenError:
        return self.error_class(f"{self.path} {problem}")

    def refuse(self, wanted: str) -> TreegenError:
        """Return the error for a value that is not what was `wanted`."""
        return self.error(f"must be {wanted}")

    def typed(self, kind: type[T]) -> T:
        if type(self.data) is not kind:
            raise self.refuse(_TYPE_NAMES[kind])
        return self.data

    def only(self, *keys: str) -> Self:
        """Refuse any other key, since a misspelt one would be dropped silently."""
        for key in self.typed(dict):
            if key not in keys:
                raise self.refuse(f"without the key {json.dumps(key)}; it takes {', '.join(keys)}")
        return self

    def __getitem__(self, key: str) -> Self:
        """Return the value under a key. An absent one reads as null."""
        return type(self)(self.typed(dict).get(key), f"{self.path}.{key}")

    def has(self, key: str) -> bool:
        return self.typed(dict).get(key) is not None

    def optional(self, read: Callable[[Self], T]) -> T | None:
        return None if self.data is None else read(self)

    def items(self, least: int = 0) -> list[Self]:
        items = [] if self.data is None else self.typed(list)
        if len(items) < least:
            raise self.refuse(f"a list of at least {least}")
        return [type(self)(item, f"{self.path}[{index}]") for index, item in enumerate(items)]

    def text(self) -> str:
        return self.typed(str)

    def choice(self, *choices: str) -> Any:
        if self.data not in choices:
            raise self.refuse(f"one of {', '.join(choices)}")
        return self.data

    def number(self) -> float:
        number = float(str(self.data)) if type(self.data) in (int, float) else math.nan
        if not math.isfinite(number):
            raise self.refuse("a finite number")
        return number
