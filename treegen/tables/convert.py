"""One column of raw cells as a typed `Column`.

Arrow converts plain numbers and ASCII text. Anything else is read in Python, once for each distinct cell.
"""

import datetime
import math
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treegen.errors import option
from treegen.rules.ast.nodes import Kind, Value
from treegen.rules.portable.readers import _boolean, _date, _meaning, _number, _spelling, _text
from treegen.rules.runtime.table import Column, Floats, Indices
from treegen.rules.syntax.literals import BOOLEAN_WORDS, format_name
from treegen.tables.cells import (
    DATE_OUT_OF_RANGE,
    ArrowArray,
    ArrowCells,
    Cells,
    Distinct,
    ObjectCells,
    RawTable,
    Valueless,
    arrow_strings,
    bytes_of,
    cell_text,
    shown,
    to_numpy,
    trim,
)
from treegen.tables.column_formats import CellError, ColumnFormat
from treegen.tables.options import ReadOptions
from treegen.tables.text import (
    MISSING_MARK,
    MISSING_WORDS,
    Readings,
    clean,
    date_readings,
    parse_date,
    parse_number,
)
from treegen.tables.unsorted_text import UnsortedText

Formats: TypeAlias = dict[tuple[str, Kind], ColumnFormat]
"""By column and type. All the batches of a table share one."""
_NOUNS: dict[Kind, str] = {"number": "a number", "boolean": "true or false", "date": "a date", "text": "text"}
_PLAIN = re.compile(
    r"[+\-−]?[0-9]*\.?[0-9]*(?:e[+-]?[0-9]+|inf|infinity)?|[0-9]{4}-[0-9]{2}-[0-9]{2}.*", re.I
)
_TIME_OF_DAY = r"[T ]([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]+)?)?"
_MANY_VALUES = 5000
_SAMPLED = 2000
_FEWEST_REPEATS = 5
"""From this average in a sample, finding the distinct cells takes less time than reading them all."""
_FIRST_FEW = 100
"""These cells are tried before the others, since they mostly settle a question."""
_USUAL_MISSING = ["", "NaN", *MISSING_WORDS, *map(str.upper, MISSING_WORDS)]


class Spellings(NamedTuple):
    """Arrow strings in the order of their first rows. Row N holds `texts[codes[N]]`, or else `texts[N]`."""

    texts: ArrowArray
    codes: Indices | None

    def of_row(self, row: int) -> str:
        return str(self.texts[row if self.codes is None else int(self.codes[row])].as_py())

    def first_row(self, text: str) -> int:
        code = int(pc.index(self.texts, arrow_strings([text])[0]).as_py())
        return code if self.codes is None else int(np.argmax(self.codes == code))


class RawColumn:
    """One named column of a `RawTable`, which can be read as any type."""

    def __init__(
        self, table: RawTable, index: int, name: str, options: ReadOptions, formats: Formats
    ) -> None:
        self.table, self.name, self.options = table, name, options
        self.cells = table.columns[index]
        self.stored_type = (table.types or {}).get(name)
        """The column's type in a database."""
        self._formats = formats
        self.na = frozenset(map(clean, ("", *options.na)) if table.is_file else options.na)

    @cached_property
    def distinct(self) -> Distinct:
        if self._dictionary is not None:
            return Distinct(self._dictionary[0].to_pylist(), self._dictionary[1])
        found = self.encoded(self.cells)
        if isinstance(self.cells, ObjectCells) and self.table.is_file:
            self._check_sheet(found)
        return found

    def encoded(self, cells: Cells) -> Distinct:
        """Return `cells.distinct()`, with an error that names this column."""
        try:
            return cells.distinct()
        except OverflowError:
            raise CellError(
                self.table.origin, f"column {format_name(self.name)} {DATE_OUT_OF_RANGE}"
            ) from None

    @cached_property
    def _strings(self) -> ArrowArray | None:
        """The cells, if this is a column of a file that holds only strings."""
        return self.cells.strings if self.table.is_file and self.table.size else None

    @cached_property
    def _dictionary(self) -> tuple[ArrowArray, Indices] | None:
        """The distinct `_strings` and each row's index among them, if they often repeat."""
        if self._strings is None:
            return None
        sample = self._strings[self.table.size // 2 :][:_SAMPLED]
        is_repetitive = len(pc.unique(sample)) * _FEWEST_REPEATS <= len(sample)
        return ArrowCells(self._strings).dictionary() if is_repetitive else None

    @cached_property
    def spellings(self) -> Spellings | None:
        """The cells without their outer spaces, if this is a column of a file that holds only strings."""
        if self._dictionary is not None:
            return Spellings(trim(pa.chunked_array([self._dictionary[0]])), self._dictionary[1])
        return None if self._strings is None else Spellings(trim(self._strings), None)

    @cached_property
    def plain_numbers(self) -> Floats | None:
        """The column as numbers, if it can be had without a look at each cell."""
        if self.cells.is_floats():
            return self.cells.to_floats()
        if self.spellings is None:
            return None
        texts, codes = self.spellings
        numbers = _cast_to_numbers(texts, self.na)
        return numbers if numbers is None or codes is None else numbers.take(codes)

    def format(self, kind: Kind) -> ColumnFormat:
        return self._formats.setdefault((self.name, kind), ColumnFormat(kind, self.options))

    def typed(self, kind: Kind) -> Column:
        """Read the column as this type.

        While it reads in two ways the values are provisional; see `ColumnFormat.assumption`.
        """
        if kind == "text":
            return self._identifiers() or self.text()
        if kind == "boolean" and self.cells.stored_kind == "boolean":
            return Column(kind, self.cells.to_floats())
        data = self.plain_numbers if kind == "number" else None
        if data is None or (self.spellings and not self._has_decimal_point(self.spellings, data)):
            data = self._read_distinct(kind)
        if kind == "number" and self.options.na:  # -999 also stands for -999.0.
            marks = [parse_number(text).values.get(self.options.decimal_mark) for text in self.options.na]
            data = np.where(np.isin(data, [mark for mark in marks if mark is not None]), np.nan, data)
        return Column(kind, data)

    def text(
        self,
        spell: Callable[[str], str] = clean,
        known: Collection[Value] = (),
        word_for: Callable[[Any], str | None] | None = None,
    ) -> Column:
        """Read the column as text, with levels sorted by code point.

        `spell` gives the value of a string in a file. The `known` texts of the model decide whether a cell of
        another type may stand for a text, unless `word_for` gives it one. A CHAR(n) loses its padding.
        """
        padding = " " if self.stored_type and self.stored_type.family == "padded" else ""
        # In a sheet a number among words is no sign of a mistake, so only texts that it could be count.
        candidates = {
            text for text in map(str, known) if not self.table.is_file or _meaning(text) is not None
        }

        def read(cell: Any) -> str | None:
            if isinstance(cell, str):
                text = spell(cell) if self.table.is_file else cell.rstrip(padding)
                return None if text in self.na else text
            if word_for is not None and (word := word_for(cell)) is not None:
                return None if word in self.na else word
            self._note_error(cell, "text")
            try:
                return None if self.is_missing(cell) else _text(cell, "", candidates)
            except TypeError:
                example = f", such as {_example_text(cell, candidates)!r}" if known else ""
                raise self.error(cell, f"is not text{example}") from None

        texts = list(map(read, self.distinct.values))
        levels = tuple(sorted({text for text in texts if text is not None}))
        codes = {None: math.nan} | {level: code for code, level in enumerate(levels)}
        by_distinct = np.array([codes[text] for text in texts], float)
        return Column("text", by_distinct.take(self.distinct.codes), levels)

    def is_missing(self, cell: Any) -> bool:
        """Return whether the cell means missing in a column of any type but text."""
        if isinstance(cell, str) and self.table.parses_text:
            text = clean(cell)
            return not text or text in self.na or text.lower() in MISSING_WORDS
        if isinstance(cell, Valueless):
            return True
        return cell is None or (bool(self.options.na) and cell_text(cell) in self.na)

    def place(self, cell: Any) -> str:
        """Return the place of the first row that holds this cell, which is a string or one of `distinct`."""
        values, codes = self.distinct
        code = values.index(cell) if isinstance(cell, str) else list(map(id, values)).index(id(cell))
        return self.table.place(int(np.argmax(codes == code)), self.name)

    def error(self, cell: Any, message: str) -> CellError:
        return CellError(self.place(cell), f"{shown(cell)} {message}")

    def readings(self, cell: Any, kind: Kind) -> Readings:
        """Return the values that a cell, which is not missing, may have as this type.

        Text in a file or a database is parsed. Any other cell is read as `predict.py` reads it.
        """
        if isinstance(cell, str) and self.table.parses_text:
            text = clean(cell)
            if kind == "number":
                return parse_number(text.replace("_", " ") if self.options.thousands == "_" else text)
            if kind == "date":
                return parse_date(text, self.options.date_format)
            cell = BOOLEAN_WORDS.get(text.lower(), text)
        if kind == "date":
            return self._day(cell)
        with suppress(TypeError):
            if not (kind == "number" and self.table.is_file and isinstance(cell, bool)):
                value: Any = (_number if kind == "number" else _boolean)(cell, "")
                return Readings(dict.fromkeys(self.format(kind).possible, float(value)))
        return Readings({})

    def is_exact_date(self, cell: str) -> bool:
        """Return whether a string is a date in ISO's form or the user's pattern, or stands for no date."""
        return bool(self._day(cell).values) or (self.table.parses_text and self.is_missing(cell))

    def _check_sheet(self, found: Distinct) -> None:
        """Refuse a formula that was never calculated."""
        for code, cell in enumerate(found.values):
            if isinstance(cell, Valueless) and not cell.error:
                raise CellError(
                    self.table.place(int(np.argmax(found.codes == code)), self.name),
                    "a formula has no saved result; open the workbook in a spreadsheet program and save it",
                )

    def _note_error(self, cell: Any, kind: Kind) -> None:
        """Record an error in a sheet as a mark for missing, as it is once the sheet is saved as CSV."""
        is_error = isinstance(cell, Valueless)
        if is_error and cell.error not in self.na and cell.error.lower() not in MISSING_WORDS:
            self.format(kind).marks[cell.error] = None

    def _day(self, cell: Any) -> Readings:
        """Read a cell that is not text in a file as a date."""
        if isinstance(cell, datetime.date) and datetime.MINYEAR <= cell.year <= datetime.MAXYEAR:
            return date_readings(cell)
        if pattern := self.options.date_format:
            with suppress(ValueError):
                return date_readings(datetime.datetime.strptime(cell_text(cell), pattern))
        with suppress(TypeError):
            return date_readings(datetime.date.fromisoformat(_date(cell, "") or ""))
        return Readings({})

    def _read_distinct(self, kind: Kind) -> Floats:
        """Read each distinct cell in Python, narrowing the column's format on the way."""
        form = self.format(kind)
        cells, codes = self._distinct_days() if kind == "date" else self.distinct
        # Only the formats that are still possible at the end can be asked for.
        values = {candidate: np.full(len(cells), np.nan) for candidate in form.possible}
        for code, cell in enumerate(cells):
            if self.is_missing(cell):
                self._note_error(cell, kind)
                continue
            readings = self.readings(cell, kind)
            is_written = isinstance(cell, str) and self.table.parses_text
            if is_written and not readings.values and MISSING_MARK.fullmatch(clean(cell)):
                form.marks[clean(cell)] = None
                continue
            if not readings.values:
                raise self.error(cell, self._why_not(kind, cell))
            if cause := form.narrow(cell, readings, self.place):
                raise self.error(cell, cause)
            if is_written and not form.converted and kind != "boolean" and not _PLAIN.fullmatch(cell.strip()):
                form.converted = cell, readings
            for candidate in form.possible:
                values[candidate][code] = readings.values[candidate]
        data: Floats = values[form.possible[0]][codes]
        return data

    def _distinct_days(self) -> Distinct:
        """Return `distinct` with one value for all of a day's timestamps.

        They seldom repeat, and reading each in Python takes 20 to 150 times as long.
        """
        if self.options.na:
            return self.distinct
        if self.cells.is_timestamps:
            days = self.cells.to_arrow().cast(pa.date32(), safe=False)  # In the column's own time zone.
            return self.encoded(ArrowCells(days))
        if self._strings is None or self.options.date_format:
            return self.distinct
        days = pc.replace_substring_regex(trim(self._strings), _TIME_OF_DAY, "\0")
        codes = ArrowCells(days).distinct().codes
        first_rows = np.unique(codes, return_index=True)[1]
        return Distinct(self.cells.take(first_rows).to_list(), codes)

    def _has_decimal_point(self, spellings: Spellings, data: Floats) -> bool:
        """Return whether the column's format lets its plain numbers stand as Arrow read them.

        The format is shown only the first number that is not zero, for the unit, and those with a point.
        """
        form = self.format("number")
        texts, row = spellings.texts, _first_nonzero(data)
        first = [] if row is None else [spellings.of_row(row)]
        chunks = (chunk for chunk in texts.chunks if ord(".") in bytes_of(chunk))
        parts = (part for chunk in chunks for part in (chunk[:_FIRST_FEW], chunk[_FIRST_FEW:]))
        pointed = (pc.unique(part.filter(pc.match_substring(part, "."))).to_pylist() for part in parts)

        def place(cell: str) -> str:
            return self.table.place(spellings.first_row(cell), self.name)

        for cell in chain(first, chain.from_iterable(pointed)):
            if cell not in self.na and form.narrow(cell, parse_number(cell), place):
                return False  # Reading each cell meets it again, and raises the error.
            if form.possible == ["."]:
                break
        return form.possible[0] == "."

    def _identifiers(self) -> Column | None:
        """Return `text()` for ASCII strings that seldom repeat, or else None."""
        if self.spellings is None or self.spellings.codes is not None or self.options.na:
            return None
        texts = self.spellings.texts
        if len(pc.unique(texts[: 2 * _MANY_VALUES])) <= _MANY_VALUES:
            return None
        is_ascii = all(bytes_of(chunk).min(initial=0) >= 0 for chunk in texts.chunks)
        return UnsortedText(texts) if is_ascii else None

    def _why_not(self, kind: Kind, cell: Any) -> str:
        """Return why the cell is not of this type, with advice."""
        cause = f"is not {_NOUNS[kind]}"
        if kind == "date" and self.table.is_file and cell_text(cell).isdigit():
            pattern = option("date_format", placeholder="PATTERN")
            return f"{cause}; format the cells as dates, or pass {pattern}"
        if not isinstance(cell, str) or not self.table.parses_text:
            iso = " in the form YYYY-MM-DD" if kind == "date" and isinstance(cell, str) else ""
            names = {str: "text", bool: "a boolean", int: "a number", float: "a number"}
            return f"{cause}{iso}: it is {names.get(type(cell), f'of type {type(cell).__name__}')}"
        mark = option("na", (clean(cell),)) if len(cell) <= 30 else option("na", placeholder="TEXT")
        pattern = f", or {option('date_format', placeholder='PATTERN')}" if kind == "date" else ""
        advice = f"correct it, or pass {mark} if it means missing{pattern}"
        is_first = self.distinct.values[0] == cell and np.count_nonzero(self.distinct.codes == 0) == 1
        if is_first and self.table.starts_grid and self.options.header_rows is None:
            advice += f", or {option('header_rows', 2)} if its row belongs to the header"
        return f"{cause}; {advice}"


def _cast_to_numbers(texts: ArrowArray, na: Collection[str]) -> Floats | None:
    """Read Arrow strings that are all plain numbers or words for missing. Return None if any is not."""
    words, nan = arrow_strings([*_USUAL_MISSING, *na]), arrow_strings(["nan"])[0]
    data, start = np.empty(len(texts)), 0
    # Arrow is slow to refuse many texts, so a few go first. Words are looked for once a cast has failed.
    has_words = any(na)
    for chunk in [*texts[:_FIRST_FEW].chunks, *texts[_FIRST_FEW:].chunks]:
        if has_words or (numbers := _cast(chunk, 0)) is None:
            has_words, is_missing = True, pc.is_in(chunk, words)
            count = is_missing.true_count
            if (numbers := _cast(pc.if_else(is_missing, nan, chunk) if count else chunk, count)) is None:
                return None
        data[start : start + len(chunk)] = numbers
        start += len(chunk)
    return data


def _cast(chunk: ArrowArray, missing: int) -> Floats | None:
    """Cast strings to numbers, unless more than so many are NaN, since Arrow also takes `nan(text)`."""
    try:
        numbers = to_numpy(chunk.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    return None if np.count_nonzero(np.isnan(numbers)) > missing else numbers


def _first_nonzero(data: Floats) -> int | None:
    for part in (data[:_FIRST_FEW], data):
        if (is_nonzero := (part > 0) | (part < 0)).any():  # NaN is neither.
            return int(is_nonzero.argmax())
    return None


def _example_text(cell: Any, known: Collection[str]) -> str:
    """Return the known text that a cell of another type may mean, as 7 may mean "007", or else the first."""
    meaning = _meaning(_spelling(cell) or "")
    alike = [text for text in known if meaning is not None and _meaning(text) == meaning]
    return min(alike or known, default="abc")
