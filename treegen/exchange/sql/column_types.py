"""The types that a query's columns have in SQL, as the user states them or a table shows them."""

import datetime
import numbers
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Literal

from treegen.errors import option
from treegen.exchange.draft import refusal
from treegen.rules.ast.nodes import Kind

if TYPE_CHECKING:
    from treegen.tables.frame import Frame

SqlType = Literal[
    "integer", "decimal", "float", "number", "date", "timestamp", "text", "ascii", "binary", "boolean"
]
"""`number` is a decimal or a float. `ascii` is text that passes `is_plain_ascii`, and `binary` is text with a
collation that compares code points."""
TEXTS: tuple[SqlType, ...] = ("text", "ascii", "binary")

KINDS: dict[SqlType, Kind] = {
    "integer": "number",
    "decimal": "number",
    "float": "number",
    "number": "number",
    "date": "date",
    "timestamp": "date",
    "text": "text",
    "ascii": "text",
    "binary": "text",
    "boolean": "boolean",
}
_FAMILIES: dict[str, SqlType] = {
    "integer": "integer",
    "decimal": "decimal",
    "float32": "float",
    "float64": "float",
}
_TIME_OF_DAY = re.compile(r"\d:\d\d")
_WHOLE = re.compile(r"\s*[-+]?\d+\s*")


class ColumnTypes:
    """Finds a column's type by its name. A name with an alias, such as `b.age`, also goes by `age`."""

    def __init__(self, file: str, stated: Mapping[str, str], frame: "Frame | None") -> None:
        self.frame = frame
        self._stated: dict[str, SqlType] = {}
        self._shown: dict[str, SqlType | None] = {}
        for name, word in stated.items():
            known = next((known for known in KINDS if known == word), None)
            if known is None or not isinstance(name, str):
                raise refusal(file, f"{option('types')} takes {', '.join(KINDS)} for a column, not {word!r}")
            self._stated[name] = known

    def stated(self, name: str) -> SqlType | None:
        """Return the type that the user gave."""
        for ending in _endings(name):
            if (spelling := _spelling(ending, list(self._stated))) is not None:
                return self._stated[spelling]
        return None

    def of(self, name: str) -> SqlType | None:
        """Return the type that the user gave, or else the one that the table leaves no doubt of."""
        if (stated := self.stated(name)) or (column := self._column(name)) is None:
            return stated
        if column not in self._shown:
            assert self.frame is not None
            self._shown[column] = _shown_by(self.frame, column)
        return self._shown[column]

    def hint(self, name: str) -> Kind | None:
        """Return the type that the table's cells suggest for the rules."""
        column = self._column(name)
        return None if self.frame is None or column is None else self.frame.column(column).kind

    def spelled(self, name: str) -> str | None:
        """Return the name as the user's table spells it, or None if the table lacks it."""
        return None if self.frame is None else _spelling(name, list(self.frame.names))

    def _column(self, name: str) -> str | None:
        return next(filter(None, map(self.spelled, _endings(name))), None)


def is_plain_ascii(text: str) -> bool:
    """Whether a collation can ignore nothing in a text but its case: no accent, and no space at its end."""
    return text.isascii() and text.isprintable() and not text.endswith(" ")


def _endings(name: str) -> list[str]:
    """List `a.b.c`, `b.c` and `c`. A name that is the text of a formula has no shorter form."""
    steps = name.split(".") if re.fullmatch(r"(\w+\.)+[\w ]+", name) else [name]
    return [".".join(steps[start:]) for start in range(len(steps))]


def _spelling(name: str, names: list[str]) -> str | None:
    return name if name in names else next((other for other in names if other.lower() == name.lower()), None)


def _shown_by(frame: "Frame", name: str) -> SqlType | None:
    raw, kind = frame.raw_column(name), frame.column(name).kind
    if (stored := raw.stored_type) is not None:
        if stored.family in _FAMILIES:
            return _FAMILIES[stored.family]
        if stored.family == "date":
            return "timestamp" if "time" in stored.name.lower() else "date"
    cells = [cell for cell in raw.cells.distinct().values if cell not in (None, "")]
    if not cells:
        return None
    if kind == "date":
        return _type_of_dates(cells)
    if kind == "text" and all(is_plain_ascii(str(cell)) for cell in cells):
        return "ascii"
    if kind != "number":
        return kind
    values = frame.column(name).data
    if all(isinstance(cell, Decimal) for cell in cells):
        return "decimal"
    if all(isinstance(cell, numbers.Integral) or _is_whole_or_missing(cell) for cell in cells):
        return "integer"
    # pandas holds and writes a column of integers as floats once it has a gap.
    if not (values % 1 > 0).any() and (values != values).any():
        return None
    return "number"


def _is_whole_or_missing(cell: object) -> bool:
    return isinstance(cell, str) and (_WHOLE.fullmatch(cell) is not None or not re.search(r"\d", cell))


def _type_of_dates(cells: list[object]) -> SqlType | None:
    """Tell dates from timestamps. Midnight alone shows neither, since pandas and Excel hold a date so."""
    moments = [cell for cell in cells if isinstance(cell, datetime.datetime)]
    if any(moment.time() != datetime.time() for moment in moments):
        return "timestamp"
    if any(isinstance(cell, str) and _TIME_OF_DAY.search(cell) for cell in cells):
        return "timestamp"
    return None if moments else "date"
