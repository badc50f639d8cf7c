"""Universal Binary JSON (draft 12), in which XGBoost saves a model unless its name ends in `.json`."""

from itertools import count
from typing import Any

import numpy as np

from treegen.errors import ModelImportError

_INTEGERS = {b"i": ">i1", b"U": ">u1", b"I": ">i2", b"l": ">i4", b"L": ">i8"}
_NUMBERS = {marker: np.dtype(name) for marker, name in (_INTEGERS | {b"d": ">f4", b"D": ">f8"}).items()}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}
_MAX_NESTING = 100


def parse_ubjson(content: bytes) -> Any:
    """Return what `json.loads` gives for the same document as text."""
    decoder = _Decoder(content)
    document = decoder.value(decoder.take(1), 0)
    if decoder.position < len(content):
        raise decoder.error("more follows the end of the model")
    return document


class _Decoder:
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
