"""Reading a model file's JSON, and its fields, any of which may be absent or malformed.

XGBoost saves a model as Universal Binary JSON (draft 12) unless its name ends in `.json`.
"""

import json
import math
from itertools import count
from typing import Any, Self

import numpy as np

from treegen.errors import ModelImportError
from treegen.rules.json_value import JsonValue

# UBJSON's markers of types.
_INTEGERS = {b"i": ">i1", b"U": ">u1", b"I": ">i2", b"l": ">i4", b"L": ">i8"}
_NUMBERS = {marker: np.dtype(name) for marker, name in (_INTEGERS | {b"d": ">f4", b"D": ">f8"}).items()}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}
_MAX_NESTING = 100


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


def parse_json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise ModelImportError(f"{what} nests too deeply to read") from None
    except ValueError as error:
        raise ModelImportError(f"{what} is not valid JSON: {error}") from None


def parse_ubjson(content: bytes) -> Any:
    """Return what `json.loads` gives for the same document as text."""
    decoder = _UbjsonDecoder(content)
    document = decoder.value(decoder.take(1), 0)
    if decoder.position < len(content):
        raise decoder.error("more follows the end of the model")
    return document


class _UbjsonDecoder:
    def __init__(self, content: bytes) -> None:
        self.content, self.position = content, 0

    def error(self, problem: str) -> ModelImportError:
        return ModelImportError(f"it is not valid UBJSON: {problem}, at byte {self.position:,}")

    def take(self, size: int) -> bytes:
        if size > len(self.content) - self.position:
            raise self.error("it is cut short")
        self.position += size
        return self.content[self.position - size : self.position]

    def value(self, marker: bytes, depth: int) -> Any:
        if marker in _NUMBERS:
            return self._numbers(marker, 1)[0]
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker == b"S":
            return self._text()
        if marker not in (b"[", b"{"):
            raise self.error(f"{marker!r} does not start a value")
        if depth == _MAX_NESTING:
            raise self.error("it nests too deeply")
        return self._container(marker == b"{", depth + 1)

    def _container(self, is_object: bool, depth: int) -> Any:
        shared = self.take(1) if self._skip(b"$") else None
        size = self._size() if self._skip(b"#") else None
        # An entry that took no bytes would let a tiny file fill the memory.
        if shared is not None and (size is None or shared in _CONSTANTS):
            raise self.error("a typed list has no count or no content")
        if shared in _NUMBERS and size is not None and not is_object:
            return self._numbers(shared, size)
        keys, values = [], []
        for _ in count() if size is None else range(size):
            if size is None and self._skip(b"}" if is_object else b"]"):
                break
            if is_object:
                keys.append(self._text())
            values.append(self.value(shared or self.take(1), depth))
        return dict(zip(keys, values, strict=True)) if is_object else values

    def _skip(self, marker: bytes) -> bool:
        """Consume the marker if it comes next."""
        if not self.content.startswith(marker, self.position):
            return False
        self.position += 1
        return True

    def _numbers(self, marker: bytes, size: int) -> list[Any]:
        numbers = np.frombuffer(self.take(size * _NUMBERS[marker].itemsize), _NUMBERS[marker])
        # As in XGBoost's JSON, a float32 becomes the shortest decimal that stands for it.
        return list(map(float, map(str, numbers)) if marker == b"d" else numbers.tolist())

    def _size(self) -> int:
        marker = self.take(1)
        size: int = self._numbers(marker, 1)[0] if marker in _INTEGERS else -1
        if size < 0:
            raise self.error("a length is not a whole number of 0 or more")
        return size

    def _text(self) -> str:
        try:
            return self.take(self._size()).decode()
        except UnicodeDecodeError:
            raise self.error("a text is not UTF-8") from None
