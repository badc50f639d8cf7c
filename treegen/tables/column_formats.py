"""Finding the format of a column of a file, by elimination.

Each cell rules out the formats that it does not fit. The column is settled while those that remain agree
on every cell so far. If its own cells fit both decimal marks, the file's other columns decide. None of
that depends on where batches end, so a stream is read as the whole file is.
"""

import datetime
from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import combinations
from typing import Any, NamedTuple

import pyarrow.compute as pc

from treegen.errors import TableError, option
from treegen.rules.ast.nodes import Kind
from treegen.rules.syntax.literals import plain_value
from treegen.tables.cells import ArrowArray, Cells, RawTable, bytes_of, shown
from treegen.tables.options import ReadOptions
from treegen.tables.text import (
    GIVEN,
    MISSING_MARK,
    MISSING_WORDS,
    ORDERS,
    Readings,
    clean,
    date_pattern,
    parse_number,
)

_SIGNS_WITH_POINT = ("$", "£", "¥", "円", "₹", "₩")

_MAX_SAMPLES = 50
_FIRST_CELLS = 1000
_MARKED = "[.,][0-9]"
_TWO_WAYS = "^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$"


class CellError(TableError):
    """An error in a column, at a place. Learning repeats its `cause` in the list of columns left out."""

    def __init__(self, place: str, cause: str = "") -> None:
        super().__init__(f"{place}: {cause}" if cause else place)
        self.place, self.cause = place, cause


class _Sample(NamedTuple):
    """A cell that two formats read differently."""

    place: str
    cell: Any
    readings: Readings


class ColumnFormat:
    """The formats that one column may still have: decimal marks for numbers, or field orders for dates."""

    def __init__(self, kind: Kind, options: ReadOptions) -> None:
        self.kind = kind
        self._options = options
        self.possible = [GIVEN, *ORDERS] if options.date_format else list(ORDERS)
        self._given = GIVEN
        """The format that the options name, which is never in doubt."""
        if kind == "number":
            self.possible = [",", "."] if options.decimal_mark == "," else [".", ","]
            is_implied = options.decimal or options.thousands in (".", ",")
            self._given = options.decimal_mark if is_implied else ""
        self._preferred = self.possible[0]
        self.marks: dict[str, None] = {}
        """The marks for missing that were met."""
        self.converted: tuple[Any, Readings] | None = None
        """The first cell that is not a plain number or an ISO date."""
        self._units: dict[str, tuple[Any, Readings]] = {}
        """The first cell with each unit."""
        self._deciding_cell: tuple[Any, Readings] | None = None
        """The latest cell that ruled out a format."""
        self._conflicts: dict[tuple[str, str], _Sample] = {}
        self._assumed: str | None = None
        self._is_disputed = False

    def narrow(self, cell: Any, readings: Readings, place: Callable[[Any], str]) -> str | None:
        """Rule out the formats that this cell does not fit. Return why it is an error, if it is."""
        values, unit = readings
        fitting = [form for form in self.possible if form in values]
        if not fitting:
            return (
                f"is in another format than {shown(self._deciding_cell and self._deciding_cell[0])} above it"
            )
        if len(fitting) < len(self.possible):
            self.possible, self._deciding_cell = fitting, (cell, readings)
        for pair in combinations(fitting, 2):
            if values[pair[0]] != values[pair[1]] and pair not in self._conflicts:
                self._conflicts[pair] = _Sample(place(cell), cell, readings)
        if unit not in self._units and (unit or values[fitting[0]]):
            for other, (earlier, _) in self._units.items():
                # A bare 5 may stand beside $5, but beside 5% it could be 5 or 0.05.
                if self.kind == "number" and ("%" in (unit, other) or (unit and other)):
                    return f"has another unit than {shown(earlier)} above it"
            self._units[unit] = cell, readings
        return None

    def conflict(self) -> _Sample | None:
        """Return a cell that the first possible format reads otherwise than another does, if any."""
        pairs = ((self.possible[0], other) for other in self.possible[1:])
        return next((self._conflicts[pair] for pair in pairs if pair in self._conflicts), None)

    def is_open(self) -> bool:
        """Return whether the column holds numbers that read in two ways, and no option says which."""
        return self.kind == "number" and self.conflict() is not None and self.possible[0] != self._given

    def settle(self, shown_marks: Collection[str], separator: str | None) -> None:
        """Decide an open column, after its last cell, by the decimal marks that the other columns show."""
        sample = self.conflict()
        assert sample is not None
        text, has_sign = clean(str(sample.cell)), _implies_point(sample.readings.unit)
        if self._options.thousands:  # Another mark groups the digits.
            mark = "," if "," in text else "."
        elif has_sign and "," in text:
            mark = "."
        elif len(shown_marks) == 1:
            (mark,) = shown_marks
            if mark == "," and "." in text and separator != ";":
                # Such commas may also stand in a list of codes, as in 1,2.
                reading = "read with a point for thousands, since another column has decimal commas"
                self._assumed = f"has numbers such as {text}, {reading}; pass {self._choices(sample)}"
        elif separator == ";" and "." in text and not shown_marks and not has_sign:
            mark = ","
            reading = "read with a point for thousands, as is usual between semicolons"
            self._assumed = f"has numbers such as {text}, {reading}; pass {self._choices(sample)}"
        else:
            self._is_disputed = bool(shown_marks)
            return
        self.possible = [mark]
        if mark == "," and not self._options.thousands:
            self.converted = self.converted or (sample.cell, sample.readings)

    def assumption(self) -> str | None:
        """Return a note on what is assumed of a column that reads in two ways. Raise if nothing may be."""
        sample = self.conflict()
        if sample is None or self.possible[0] == self._given:
            return self._assumed
        text, unit, choices = clean(str(sample.cell)), sample.readings.unit, self._choices(sample)
        may_be_plain = not self._is_disputed and (_implies_point(unit) or unit in ("", "%"))
        if self.kind == "number" and "." in text and may_be_plain:
            return f"has numbers such as {text}, read with a decimal point; pass {choices}"
        raise CellError(sample.place, f"{shown(sample.cell)} reads in more than one way; pass {choices}")

    def caveats(self) -> list[str]:
        """Return notes on what a user should know about the values, in any command."""
        notes = []
        if "%" in self._units:
            notes.append(f"is in per cent, so {self._example(*self._units['%'])}")
        if self._given == self._preferred != self.possible[0] and self._deciding_cell:
            notes.append(f"does not fit the format given, so {self._example(*self._deciding_cell)}")
        if self.marks:
            marks = tuple(self.marks)
            notes.append(
                f"has {' and '.join(map(shown, marks))}, read as missing ({option('na', marks)} confirms)"
            )
        return notes

    def conversion(self) -> str | None:
        """Return an example of a converted cell, unless the cells are plain or their format was given."""
        is_grouped = self.kind == "number" and self._options.thousands and self.possible[0] == "."
        if self.converted is None or self.possible[0] == self._given or is_grouped:
            return None
        return f"holds {self.kind}s: {self._example(*self.converted)}"

    def _choices(self, sample: _Sample) -> str:
        """Word the options that would settle the column, each with the value that it gives the sample."""
        text, values = clean(str(sample.cell)), sample.readings.values
        choices = {self._value(values[form]): self._option_for(form, text) for form in self.possible[::-1]}
        return " or ".join(f"{flag} for {value}" for value, flag in reversed(choices.items()))

    def _example(self, cell: Any, readings: Readings) -> str:
        return f"{shown(cell)} is read as {self._value(readings.values[self.possible[0]])}"

    def _value(self, stored: float) -> str:
        return plain_value(datetime.date.fromordinal(int(stored)) if self.kind == "date" else stored)

    def _option_for(self, form: str, text: str) -> str:
        if self.kind == "date":
            return option("date_format", date_pattern(text, form))
        return option("decimal", form) if form in text else option("thousands", "," if form == "." else ".")


def _implies_point(unit: str) -> bool:
    return unit.endswith(_SIGNS_WITH_POINT) and unit != "R$"


class DecimalMarks:
    """Gathers the decimal marks that the columns of a table show, whether they are used or not.

    A column shows a mark if it starts with numbers alone, and its first cells that could tell have that mark.
    That does not depend on where its batches end.
    """

    def __init__(self) -> None:
        self._samples: dict[int, list[str]] = defaultdict(list)
        self._first: dict[int, list[Any]] = defaultdict(list)
        self._last: RawTable | None = None

    def add(self, batch: RawTable) -> None:
        if batch is self._last:
            return
        self._last = batch
        for position, cells in enumerate(batch.columns):
            samples, first = self._samples[position], self._first[position]
            head = cells[: _FIRST_CELLS - len(first)]
            if head.texts_only() is not None:
                first += head.to_list()
            if len(samples) < _MAX_SAMPLES:
                samples += _unambiguous_cells(cells, _MAX_SAMPLES - len(samples))

    def shown(self, separator: str | None) -> set[str]:
        """Return the marks that the columns have shown so far."""
        marks: set[str] = set()
        for position, samples in self._samples.items():
            fitting = {tuple(parse_number(clean(cell)).values) for cell in samples}
            first = self._first[position]
            # Where commas part the cells, as in JSON too, a few that hold one are more likely lists of codes.
            is_stray = fitting == {(",",)} and separator in (",", None) and not _most_have_commas(first)
            if fitting in ({(".",)}, {(",",)}) and all(map(_may_be_number, first)) and not is_stray:
                marks.update(*fitting)
        return marks


def _most_have_commas(cells: list[Any]) -> bool:
    filled = [cell for cell in cells if cell not in (None, "")]
    return 2 * sum("," in str(cell) for cell in filled) > len(filled)


def _may_be_number(cell: Any) -> bool:
    if not isinstance(cell, str):
        return True
    text = clean(cell)
    is_missing = not text or text.lower() in MISSING_WORDS or MISSING_MARK.fullmatch(text)
    return bool(is_missing or parse_number(text).values)


def _unambiguous_cells(cells: Cells, most: int) -> list[str]:
    """Return the first texts with a point or a comma before a digit, except such as 1.200, which fit both."""
    texts = cells.texts_only()
    if texts is None or (cells.strings is not None and not any(map(_may_be_marked, texts.chunks))):
        return []
    texts = texts.filter(pc.match_substring_regex(texts, _MARKED))
    texts = texts.filter(pc.invert(pc.match_substring_regex(texts, _TWO_WAYS)))
    return list(texts[:most].to_pylist())


def _may_be_marked(chunk: ArrowArray) -> bool:
    """Look for a point or a comma before a digit in the bytes, which is much faster than the pattern."""
    content = bytes_of(chunk)
    after_marks = content[1:][(content[:-1] == ord(".")) | (content[:-1] == ord(","))]
    return bool(((after_marks >= ord("0")) & (after_marks <= ord("9"))).any())
