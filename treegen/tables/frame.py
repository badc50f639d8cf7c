"""Any table that a user may hand over, as a `Frame` whose columns are found by name and typed on demand."""

import copy
import os
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from treegen.arguments import Progress
from treegen.errors import TableError, option, plural, warn
from treegen.files import StrPath
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Kind, Program
from treegen.rules.runtime.table import Column
from treegen.rules.syntax.literals import format_name
from treegen.tables.category_warnings import CategoryWarnings, lookalikes
from treegen.tables.cells import RawTable, cell_text, joined, missing_cells
from treegen.tables.column_formats import CellError, DecimalMarks
from treegen.tables.convert import Formats, RawColumn
from treegen.tables.header import Header
from treegen.tables.inference import Inferred, infer
from treegen.tables.nested import Presence, leaf_names, nested_cells, presence
from treegen.tables.options import DEFAULT_OPTIONS, CommandOptions, ExternalTable, ReadOptions
from treegen.tables.readers.files import read_batches, read_whole
from treegen.tables.readers.memory import as_cells, collect, from_memory
from treegen.tables.stored_text import stored_text
from treegen.tables.writer import Batch, Picked, write_table


class Frame:
    """A table, or one batch of it, whose columns are found by name and typed on demand."""

    def __init__(self, raw: RawTable, options: ReadOptions = DEFAULT_OPTIONS) -> None:
        self.options = options
        self.formats: Formats = {}
        self._marks = DecimalMarks()
        self._warned: set[tuple[str, str]] = set()
        self._text_features: dict[str, Column] = {}
        self._optional: set[str] = set()
        self._hold(raw)

    def _hold(self, raw: RawTable) -> None:
        self.raw, self.size, self.origin = raw, raw.size, raw.origin
        self._header = Header(raw)
        self._names: tuple[str, ...] | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the columns. One of objects gives way to the dotted names of the values inside."""
        if self._names is None:
            by_column = (
                leaf_names(self.raw, places[0], name) for name, places in self._header.positions.items()
            )
            self._names = tuple(dict.fromkeys(chain.from_iterable(by_column)))
        return self._names

    @cached_property
    def types(self) -> dict[str, Kind]:
        given = self.options.types or {}
        return {own: kind for name, kind in given.items() for own in self.names_within(name)}

    def with_rows(self, raw: RawTable) -> "Frame":
        """Return a frame for another batch of the same table, which shares what is known of its formats."""
        frame = copy.copy(self)
        frame.raw, frame.size = raw, raw.size
        return frame

    def take_sheet(self, names: Collection[str]) -> None:
        """Choose the sheet of a workbook that has these columns. Only the first call has any effect."""
        if self.raw.sheet_with is not None:
            self._hold(self.raw.sheet_with(names))

    def declare(self, inputs: Iterable[Input]) -> "Frame":
        """Note which inputs are optional, and return the frame. One with no column reads as all missing."""
        for declared in inputs:
            if declared.optional:
                self._optional.add(declared.name)
            else:
                self._optional.discard(declared.name)
        return self

    def note_decimal_marks(self) -> None:
        """Record the decimal marks that this batch's columns show, if some column may need them.

        Call it for each batch of a stream, whose other columns are gone by the time that they are needed.
        """
        is_unsure = any(form.kind == "number" and len(form.possible) > 1 for form in self.formats.values())
        if is_unsure and self.raw.is_file and not (self.options.decimal or self.options.thousands):
            self._marks.add(self.raw)

    def settle_numbers(self) -> bool:
        """Decide the columns that still read two ways at the table's end. Return whether there were any."""
        forms = [form for form in self.formats.values() if form.is_open()]
        if forms:
            self.note_decimal_marks()
        for form in forms:
            form.settle(self._marks.shown(self.raw.separator), self.raw.separator)
        return bool(forms)

    def has(self, name: str) -> bool:
        return bool(self._header.matches(name)) or self._presence(name) == "present"

    def find(self, name: str) -> str:
        """Return the table's own name for a column.

        In a file, letter case, outer spaces and the form of accents may differ.
        """
        if isinstance(name, str):
            self.take_sheet([name])
        if (own := self._header.flat_name(name)) is not None:
            return own
        if self._presence(name) != "absent":
            return f"{self._header.parent(name)}.{name.partition('.')[2]}"
        if name in self._optional and not self._header.database_may_hold(name):
            return name
        advice = self._header.advice_for(name, self.names)
        raise TableError(f"{self.origin} has no column {format_name(name)}; {advice}")

    def names_within(self, name: str) -> list[str]:
        """Return the table's own name for a column or, for one of objects, those of the values inside."""
        own = self.find(name)
        if own in self.names:
            return [own]
        return [other for other in self.names if other.startswith(f"{own}.")] or [own]

    def place(self, row: int, name: str | None = None) -> str:
        """Return how a message points to the row at this position, and to a column in it."""
        return self.raw.place(row, name)

    def raw_column(self, name: str) -> RawColumn:
        found = self.find(name)
        flat = self._header.position(found) if found in self._header.positions else None
        # Only rows that came as mappings can lack a column that the table has.
        parent = self._header.parent(name) if flat is None or self.raw.records is not None else None
        absent = None
        if parent is not None:
            cells, absent = nested_cells(self.raw, self._header.position(parent), name, flat)
        elif flat is None:
            cells = missing_cells(self.size)
        else:
            return RawColumn(self.raw, flat, found, self.options, self.formats)
        lacking = {} if absent is None or self.raw.is_file else {found: absent}
        table = replace(self.raw, header=[found], columns=[cells], absent=lacking)
        return RawColumn(table, 0, found, self.options, self.formats)

    def column(self, name: str, kind: Kind | None = None) -> Column:
        """Read one column as this type, or else as the type in the options, or else as the inferred one."""
        column, assumption, notes = self._column(name, kind)
        self.warn(self.find(name), [assumption, *notes, *self._odd_spellings(column)])
        return column

    def true_values(self, name: str, program: Program) -> Column:
        """Read the column of the program's target. A database may store its labels in another type."""
        raw, kind = self.raw_column(name), queries.target(program).kind
        if kind == "text" and raw.stored_type is not None:
            return stored_text(raw, raw.stored_type, queries.outcomes(program))
        return self.column(name, kind)

    def features(self, names: Iterable[str], needed: Collection[str] = ()) -> dict[str, Column]:
        """Read the columns for learning, and give one warning of all that was decided about them.

        A column of a file that cannot be read, or one of durations, is left out unless it is `needed` or was
        given a type.
        """
        columns: dict[str, Column] = {}
        lines = self._unnamed_columns()
        errors: list[str] = []
        for name in names:
            try:
                columns[name], assumption, notes = self._column(name, None, lenient=True)
            except CellError as error:
                may_be_left_out = self.raw.is_file or self.raw_column(name).cells.is_durations
                if not may_be_left_out or name in needed or name in self.types:
                    raise
                errors.append(str(error))
                lines.append(f"{format_name(name)} is left out: {error.cause}")
                continue
            if assumption:
                errors.append(f"{self.origin}: column {format_name(name)} {assumption}")
            lines += self._new_lines(name, [assumption, *notes])
            if columns[name].kind == "text":
                self._text_features[name] = columns[name]
        if errors and self.options.strict:
            raise TableError(
                "\n  ".join([f"{plural(len(errors), 'column')} cannot be read strictly:", *errors])
            )
        if len(lines) > 1:
            warn("\n  ".join([f"{self.origin}: how columns are read:", *lines]))
        elif lines:
            warn(f"{self.origin}: column {lines[0]}")
        return columns

    def warn_of_spellings(self, program: Program) -> None:
        """Point out look-alike values, and words for missing, in the `features` that these rules use."""
        for declared in queries.used_inputs(program):
            if declared.name in self._text_features:
                self.warn(declared.name, self._odd_spellings(self._text_features[declared.name]))

    def warn(self, name: str, notes: Iterable[str | None]) -> None:
        """Warn about a column, once for each note however often the column is read.

        A note is the rest of a sentence that starts with the column's name.
        """
        for line in self._new_lines(name, notes):
            warn(f"{self.origin}: column {line}")

    def batch(self, rows: Any = None, added: Mapping[str, Any] | None = None) -> Batch:
        """Return the cells as they came, of the rows at these positions or of all, then the added columns."""
        columns = list(self.raw.columns)
        if rows is not None:
            positions = np.arange(self.size)[rows] if len(rows) else np.empty(0, np.intp)
            columns = [cells.take(positions) for cells in columns]
        added = added or {}
        more = [cells if isinstance(cells, Picked) else as_cells(cells) for cells in added.values()]
        return Batch([*self.raw.header, *added], [*columns, *more], self.raw.is_text)

    def write(
        self,
        path: StrPath | None,
        rows: Any = None,
        added: Mapping[str, Any] | None = None,
        raw: bool = False,
    ) -> None:
        """Write `batch(rows, added)`. Each added column has one value for each row written."""
        for name in added or {}:
            if self.has(name):
                raise TableError(
                    f"{self.origin} already has a column {format_name(self.find(name))}; rename it"
                )
        write_table(path, [self.batch(rows, added)], raw)

    def _column(
        self, name: str, kind: Kind | None, lenient: bool = False
    ) -> tuple[Column, str | None, list[str]]:
        """Read a column. Return it, anything that was assumed in reading it, and other notes."""
        raw = self.raw_column(name)
        kind = kind or self.types.get(raw.name)

        def read() -> Inferred:
            return (raw.typed(kind), None) if kind else infer(raw, lenient)

        column, assumption = read()
        if not self.raw.parses_text:
            return column, assumption, []
        if column.kind == "number" and self.settle_numbers():
            column, assumption = read()
        form = raw.format(column.kind)
        if column.kind == "text":
            return column, assumption, form.caveats()
        assumption, notes = form.assumption(), form.caveats()
        if not (kind or assumption or notes) and (conversion := form.conversion()):
            notes = [f"{conversion} ({option('types', {raw.name: 'text'})} overrides)"]
        return column, assumption, notes

    def _odd_spellings(self, column: Column) -> list[str]:
        """Return notes on the values of a file's text column that look alike, or look like missing."""
        if column.kind != "text" or not self.raw.is_file:
            return []
        categories = CategoryWarnings()
        categories.add(column, is_file=True)
        return [*categories.messages(), *lookalikes(column)]

    def _unnamed_columns(self) -> list[str]:
        """Return a line of warning for each column that has values but no name.

        The row labels that pandas and R write first get none.
        """
        lines = []
        for position, title in enumerate(self.raw.header):
            if title or not self.raw.is_file:
                continue
            texts = [cell_text(cell).strip() for cell in self.raw.columns[position].to_list()]
            is_index = position == 0 and len(set(texts)) == len(texts)
            if any(texts) and not is_index:
                lines.append(f"number {position + 1} has no name in the header, so it is not used")
        return lines

    def _new_lines(self, name: str, notes: Iterable[str | None]) -> list[str]:
        """Return the notes that were not given before, each after the column's name."""
        new = [note for note in notes if note and (name, note) not in self._warned]
        self._warned.update((name, note) for note in new)
        return [f"{format_name(name)} {note}" for note in new]

    def _presence(self, name: str) -> Presence:
        if (parent := self._header.parent(name)) is None:
            return "absent"
        return presence(self.raw, self._header.positions[parent][0], name.split(".")[1:])


def as_frame(
    data: Any,
    names: Sequence[str] | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    needed: Collection[str] = (),
) -> Frame:
    """Return a frame of a path, an `ExternalTable` or a table in memory.

    Columns without names get `names`, or else x0, x1 and so on. Of a query or a stream, which is read only
    once, any but the `needed` columns may be left out.
    """
    if isinstance(data, Frame):
        return data
    if needed and isinstance(options, CommandOptions):
        needed = list(dict.fromkeys([*needed, *(options.types or ())]))
    if isinstance(data, ExternalTable):
        options = data.checked_options(options)
        return Frame(joined(list(data.batches(needed))), options)
    if not isinstance(data, str | os.PathLike):
        return Frame(from_memory(collect(data, needed), names), options)
    frame = Frame(read_whole(data, options), options)
    if needed:
        frame.take_sheet(needed)
    return frame


def stream_frames(
    table: StrPath | ExternalTable,
    options: ReadOptions,
    progress: Progress | None = None,
    needed: Mapping[str, Kind] | None = None,
) -> Generator[Frame, None, None]:
    """Yield a table's rows in one or more batches, so that its length does not matter to memory.

    If `needed` gives the names and types of the columns that will be read, the others may be left empty.
    """
    if isinstance(table, ExternalTable):
        options, batches = table.checked_options(options), table.batches()
    else:
        batches = read_batches(table, options, progress, needed)
    with closing(batches):
        first = Frame(next(batches), options)
        yield first
        yield from map(first.with_rows, batches)
