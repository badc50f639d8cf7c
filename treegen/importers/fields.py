"""Reading a model file's fields, none of which can be trusted to be present or of the right type."""

import json
import math
from collections.abc import Mapping
from typing import Any, TypeVar

from treegen.errors import ModelImportError

T = TypeVar("T")
_TYPE_NAMES: dict[type, str] = {
    dict: "an object",
    list: "a list",
    str: "text",
    int: "a whole number",
    bool: "a boolean",
}


def parse_json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise ModelImportError(f"{what} nests too deeply to read") from None
    except ValueError as error:
        raise ModelImportError(f"{what} is not valid JSON: {error}") from None


class Fields:
    """A JSON object, or the `key=value` lines of a text file. `place` names it in messages."""

    def __init__(self, values: object, place: str) -> None:
        if not isinstance(values, dict):
            raise ModelImportError(f"{place} should be an object")
        self.values: Mapping[str, Any] = values
        self.place = place

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def fault(self, key: str, problem: str) -> ModelImportError:
        return ModelImportError(f"`{key}` of {self.place} {problem}")

    def raw(self, key: str) -> Any:
        if key not in self.values:
            raise ModelImportError(f"{self.place} has no `{key}`")
        return self.values[key]

    def get(self, key: str, kind: type[T]) -> T:
        if not isinstance(value := self.raw(key), kind):
            raise self.fault(key, f"should be {_TYPE_NAMES[kind]}")
        return value

    def inner(self, key: str) -> "Fields":
        return Fields(self.get(key, dict), f"`{key}`")

    def whole(self, key: str, least: int = 0) -> int:
        """Both libraries write some numbers as text."""
        number = self._wholes(key, [self.raw(key)])[0]
        if number < least:
            raise self.fault(key, f"should be {least} or more")
        return number

    def number(self, key: str) -> float:
        return self._numbers(key, [self.raw(key)])[0]

    def items(self, key: str, count: int | None = None) -> list[Any]:
        """A JSON list, or words between spaces."""
        value = self.raw(key)
        items = [word for word in value.split(" ") if word] if isinstance(value, str) else self.get(key, list)
        if count is not None and len(items) != count:
            raise self.fault(key, f"has {len(items):,} entries where {count:,} are needed")
        return items

    def texts(self, key: str, count: int | None = None) -> list[str]:
        items = self.items(key, count)
        if not all(isinstance(item, str) for item in items):
            raise self.fault(key, "should hold only text")
        return items

    def wholes(self, key: str, count: int | None = None) -> list[int]:
        return self._wholes(key, self.items(key, count))

    def numbers(self, key: str, count: int | None = None) -> list[float]:
        """They may be infinite or NaN."""
        return self._numbers(key, self.items(key, count))

    def _wholes(self, key: str, items: list[Any]) -> list[int]:
        try:
            wholes = [int(item) for item in items if not isinstance(item, float)]
        except (TypeError, ValueError):
            wholes = []
        if len(wholes) < len(items) or max(map(abs, wholes), default=0) > 2**64:
            raise self.fault(key, "should hold only whole numbers of up to 64 bits")
        return wholes

    def _numbers(self, key: str, items: list[Any]) -> list[float]:
        try:
            return list(map(float, items))
        except (TypeError, ValueError, OverflowError):
            raise self.fault(key, "should hold only numbers") from None

    def threshold(self, key: str, number: float) -> float:
        if math.isnan(number):
            raise self.fault(key, "holds NaN")
        return number
