"""The fields of a request, read with their types."""

import math
from collections.abc import Mapping
from typing import Any, TypeVar

from treegen.errors import TreegenError

T = TypeVar("T")


class Fields:
    """A JSON object from the page."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = given

    def optional(self, name: str, kind: type[T]) -> T | None:
        value = self._given.get(name)
        if value is not None and type(value) is not kind:
            raise TreegenError(f"the request's field {name} is no {kind.__name__}")
        return value

    def required(self, name: str, kind: type[T]) -> T:
        value = self.optional(name, kind)
        if value is None:
            raise TreegenError(f"the request lacks the field {name}")
        return value

    def text(self, name: str) -> str:
        return self.required(name, str)

    def number(self, name: str) -> float:
        value = self._given.get(name)
        number = float(value) if type(value) is int and abs(value) < 2**53 else self.required(name, float)
        if not math.isfinite(number):
            raise TreegenError(f"the request's field {name} is not finite")
        return number

    def objects(self, name: str) -> list["Fields"]:
        items = self.optional(name, list) or []
        if not all(isinstance(item, dict) for item in items):
            raise TreegenError(f"the request's field {name} is no list of objects")
        return list(map(Fields, items))
