"""Reading the fields of a model file, any of which may be absent or malformed."""

import json
import math
from typing import Any, Self

from treegen.errors import ModelImportError
from treegen.rules.json_value import JsonValue


def parse_json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise ModelImportError(f"{what} nests too deeply to read") from None
    except ValueError as error:
        raise ModelImportError(f"{what} is not valid JSON: {error}") from None


class ModelField(JsonValue):
    """A part of a JSON model, or of the `key=value` lines of a text one.

    LightGBM and XGBoost write some numbers as text, and some lists as words between spaces.
    """

    error_class = ModelImportError

    def __contains__(self, key: str) -> bool:
        return key in self.typed(dict)

    def __getitem__(self, key: str) -> Self:
        if key not in self:
            raise self.error(f"has no `{key}`")
        return type(self)(self.data[key], f"`{key}` of {self.path}")

    def split(self, separator: str) -> Self:
        """Read a list that is written as text, perhaps in square brackets."""
        return type(self)(self.text().strip("[]").split(separator), self.path)

    def entries(self, count: int | None = None) -> list[Any]:
        """Return the raw entries of a list, or the words of a text. `count` is how many there must be."""
        is_text = isinstance(self.data, str)
        entries = [word for word in self.data.split(" ") if word] if is_text else self.typed(list)
        if count is not None and len(entries) != count:
            raise self.error(f"has {len(entries):,} entries where {count:,} are needed")
        return entries

    def listed(self, count: int | None = None) -> list[Self]:
        self.typed(list)
        entries = enumerate(self.entries(count))
        return [type(self)(entry, f"entry {index} of {self.path}") for index, entry in entries]

    def texts(self, count: int | None = None) -> list[str]:
        entries = self.entries(count)
        if not all(isinstance(entry, str) for entry in entries):
            raise self.error("must hold only text")
        return entries

    def integers(self, count: int | None = None) -> list[int]:
        entries = self.entries(count)
        try:
            integers = [int(entry) for entry in entries if not isinstance(entry, float)]
        except (TypeError, ValueError):
            integers = []
        if len(integers) < len(entries) or max(map(abs, integers), default=0) > 2**64:
            raise self.error("must hold only whole numbers of up to 64 bits")
        return integers

    def floats(self, count: int | None = None) -> list[float]:
        """Read a list of numbers, which may be infinite or NaN."""
        entries = self.entries(count)
        try:
            return list(map(float, entries))
        except (TypeError, ValueError, OverflowError):
            raise self.error("must hold only numbers") from None

    def integer(self, minimum: int = 0) -> int:
        (number,) = type(self)([self.data], self.path).integers()
        if number < minimum:
            raise self.refuse(f"{minimum} or more")
        return number

    def real(self) -> float:
        """Read a number, which may be infinite or NaN."""
        return type(self)([self.data], self.path).floats()[0]

    def threshold(self, number: float) -> float:
        """Return one of this field's numbers as a threshold, which must not be NaN."""
        if math.isnan(number):
            raise self.error("holds NaN")
        return number
