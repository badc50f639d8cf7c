"""Any table that a user may hand over, as a `Frame` whose columns are found by name and typed on demand.

An `InputReader` reads those columns as the inputs that a rule file declares.
"""

import copy
import os
import pickle
from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from treegen.arguments import Progress
from treegen.errors import TableError, nearest, option, plural, warn
from treegen.files import StrPath
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Kind, Program, Value
from treegen.rules.runtime.table import Column, Table
from treegen.rules.syntax.literals import format_name
from treegen.tables.category_warnings import CategoryWarnings, lookalikes
from treegen.tables.cells import NumpyCells, RawTable, cell_text, joined, missing_cells
from treegen.tables.column_formats import CellError, DecimalMarks
from treegen.tables.convert import Formats, RawColumn
from treegen.tables.inference import Inferred, infer
from treegen.tables.nested import Presence, leaf_names, nested_cells, presence
from treegen.tables.options import DEFAULT_OPTIONS, CommandOptions, ExternalTable, ReadOptions
from treegen.tables.readers.files import read_batches, read_whole
from treegen.tables.readers.memory import as_cells, collect, from_memory
from treegen.tables.stored_text import stored_text
from treegen.tables.text import clean, similar_name
from treegen.tables.writer import Batch, Picked, write_table

_MAX_LISTED = 12

_SPOOLED_IN_MEMORY = 2**23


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
        self._positions = _positions_by_name(raw)
        self._names: tuple[str, ...] | None = None
        self._names_by_folded: dict[str, list[str]] = defaultdict(list)
        for name in self._positions:
            if raw.is_file:
                self._names_by_folded[clean(name).casefold()].append(name)
            elif len(self._positions[name]) > 1:
                self.raw_column(name)  # Raises: in memory, columns are also counted by position.

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the columns. One of objects gives way to the dotted names of the values inside."""
        if self._names is None:
            by_column = (leaf_names(self.raw, places[0], name) for name, places in self._positions.items())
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
        return bool(self._matches(name)) or self._presence(name) == "present"

    def find(self, name: str) -> str:
        """Return the table's own name for a column.

        In a file, letter case, outer spaces and the form of accents may differ.
        """
        if isinstance(name, str):
            self.take_sheet([name])
        if (own := self._flat_name(name)) is not None:
            return own
        if self._presence(name) != "absent":
            return f"{self._parent(name)}.{name.partition('.')[2]}"
        if name in self._optional and not self._database_may_hold(name):
            return name
        raise TableError(f"{self.origin} has no column {format_name(name)}; {self._advice_for(name)}")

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
        flat = self._position(found) if found in self._positions else None
        # Only rows that came as mappings can lack a column that the table has.
        parent = self._parent(name) if flat is None or self.raw.records is not None else None
        absent = None
        if parent is not None:
            cells, absent = nested_cells(self.raw, self._position(parent), name, flat)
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

    def typed(self, program: Program, keep_float32: bool = False) -> Table:
        """Read the inputs on which the program's predictions depend, as the types that it declares.

        With `keep_float32`, a NumPy column of float32 is not copied where the rules only compare it, which
        the evaluator does exactly. Such a table is fit for the evaluator alone.
        """
        reader = InputReader.for_program(program)
        reader.keeps_float32 = keep_float32 and not queries.used_lets(program) and not self.options.na
        return reader.read(self)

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

    def _position(self, own: str) -> int:
        first, *others = self._positions[own]
        if others:
            twice = f"{format_name(own)} twice, as columns {first + 1} and {others[0] + 1}"
            raise CellError(self.origin, f"the header has {twice}; rename or remove one")
        return first

    def _flat_name(self, name: str) -> str | None:
        """Return the name in the header that this one means, if any."""
        matches = self._matches(name)
        if len(matches) > 1:
            raise TableError(
                f"{self.origin}: columns {' and '.join(map(format_name, matches))} could each be "
                f"{format_name(name)}; rename one of them"
            )
        return matches[0] if matches else None

    def _parent(self, name: str) -> str | None:
        """Return the column that the first part of a dotted name means. A database's are not looked into."""
        if "." not in name or self.raw.types is not None:
            return None
        return self._flat_name(name.partition(".")[0])

    def _presence(self, name: str) -> Presence:
        if (parent := self._parent(name)) is None:
            return "absent"
        return presence(self.raw, self._positions[parent][0], name.split(".")[1:])

    def _database_may_hold(self, name: str) -> bool:
        """Whether a database has the name's column in another letter case, or the column of its parent."""
        folded = name.casefold()
        return any(own.casefold() in (folded, folded.partition(".")[0]) for own in self.raw.types or ())

    def _matches(self, name: object) -> list[str]:
        """Return the names of the columns that this name could mean."""
        if not isinstance(name, str):
            raise TableError(
                f"expected a column's name, not {type(name).__name__}; "
                "add the values to the table as a column, and give its name"
            )
        if name in self._positions:
            return [name]
        alike = self._names_by_folded.get(clean(name).casefold(), [])
        return [own for own in alike if clean(own) == clean(name)] or alike

    def _advice_for(self, name: str) -> str:
        """Return advice for a name that no column has."""
        if "." in name and (parent := name.partition(".")[0]) in (self.raw.types or ()):
            return f"if it is inside {format_name(parent)}, select it under that whole name in a query"
        if len(self.names) == 1 and self.raw.is_text and name in self.names[0]:
            return f"its header reads as one column, so pass {option('separator')} if it holds several"
        if close := similar_name(name, self.names, 0.5) if "." in name else nearest(name, self.names):
            return f"did you mean {format_name(close)}?"
        listed = [format_name(own) for own in self.names[:_MAX_LISTED]]
        if len(self.names) > _MAX_LISTED:
            listed.append("...")
        hint = f". If the header is further down, pass {option('skip_rows')}" if self.raw.is_file else ""
        return f"it has {', '.join(listed) or 'none'}{hint}"


def _positions_by_name(raw: RawTable) -> dict[str, list[int]]:
    """Map each name in the header to its positions, leaving out columns without a name.

    Names in a file are cleaned, unless that would make two alike.
    """
    cleaned = [clean(title) if raw.is_file else title for title in raw.header]
    uses = Counter(cleaned)
    positions: dict[str, list[int]] = {}
    for position, (title, tidy) in enumerate(zip(raw.header, cleaned, strict=True)):
        name = tidy if tidy and uses[tidy] == 1 else title
        if name:
            positions.setdefault(name, []).append(position)
    return positions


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


class InputReader:
    """Reads the columns of one table, whole or in batches, as the inputs that a rule file declares.

    `tested` has the texts that the rules compare with each input. They serve warnings and errors, and change
    no value.
    """

    def __init__(
        self,
        inputs: Iterable[Input],
        tested: Mapping[str, Collection[Value]],
        stored: Mapping[str, Collection[Value]] | None = None,
    ) -> None:
        """`stored` has the texts by which to read a database's column, where those are not `tested`."""
        self.inputs = list(inputs)
        self._stored = stored or {}
        self.keeps_float32 = False
        self._known: dict[str, set[Value]] = {}
        self._warnings: dict[str, CategoryWarnings] = {}
        for declared in self.inputs:
            known = {*(declared.values or ()), *tested.get(declared.name, ())}
            self._known[declared.name] = known
            self._warnings[declared.name] = CategoryWarnings(known, complete=declared.values is not None)

    @classmethod
    def for_program(cls, program: Program, more_inputs: Iterable[Input] = ()) -> "InputReader":
        inputs = [*queries.used_inputs(program), *more_inputs]
        return cls(inputs, queries.known_texts(program), queries.stored_texts(program))

    def read(self, frame: Frame) -> Table:
        self._start(frame)
        table = self._typed(frame)
        if frame.settle_numbers():
            table = self._typed(frame)
        self._counted(frame, table)
        self._warn(frame)
        return table

    def read_batches(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Table]]:
        """Yield each frame with its typed inputs, and warn about them all at the end.

        While a column reads in two ways, batches wait in a temporary file for a cell that settles it.
        """
        with SpooledTemporaryFile(_SPOOLED_IN_MEMORY) as spool:

            def waiting(frame: Frame) -> Iterator[tuple[Frame, Table]]:
                end = spool.tell()
                spool.seek(0)
                while spool.tell() < end:
                    earlier = frame.with_rows(pickle.load(spool))
                    yield earlier, self._counted(earlier, self._typed(earlier))
                spool.seek(0)

            for number, frame in enumerate(frames):
                if number == 0:
                    self._start(frame)
                table = self._typed(frame)
                frame.note_decimal_marks()
                if any(form.conflict() for form in frame.formats.values()):
                    pickle.dump(frame.raw, spool)
                else:
                    yield from waiting(frame)
                    yield frame, self._counted(frame, table)
            frame.settle_numbers()
            for form in frame.formats.values():
                form.assumption()
            yield from waiting(frame)
        self._warn(frame)

    def _start(self, frame: Frame) -> None:
        """Take the sheet with the inputs, and refuse a `--type` that could do nothing."""
        frame.declare(self.inputs).take_sheet([declared.name for declared in self.inputs])
        options = frame.options
        if not isinstance(options, CommandOptions) or not options.types:
            return
        # A command's second table may lack some columns of its first.
        is_first = not options.tables.has_checked_types
        options.tables.has_checked_types = True
        given = {
            own: kind
            for name, kind in options.types.items()
            if is_first or frame.has(name)
            for own in frame.names_within(name)
        }
        for declared in self.inputs:
            name = frame.find(declared.name)
            if given.get(name, declared.kind) != declared.kind:
                raise TableError(
                    f"the model declares {format_name(declared.name)} as {declared.kind}, so "
                    f"{option('types', {name: given[name]})} cannot apply; leave it out, or edit the rules"
                )

    def _typed(self, frame: Frame) -> Table:
        columns: dict[str, Column] = {}
        input_by_column: dict[str, str] = {}
        for declared in self.inputs:
            raw = frame.raw_column(declared.name)
            if (other := input_by_column.setdefault(raw.name, declared.name)) != declared.name:
                raise TableError(
                    f"{frame.origin}: column {format_name(raw.name)} matches two inputs, "
                    f"{format_name(other)} and {format_name(declared.name)}; each needs a column of its own"
                )
            if raw.name in raw.table.absent and not declared.optional:
                place = raw.table.place(raw.table.absent[raw.name])
                warn(f"{place} has no key {format_name(raw.name)}, which is read as missing; None says so")
            columns[declared.name] = self._column(raw, declared)
        return Table(columns, frame.size)

    def _column(self, raw: RawColumn, declared: Input) -> Column:
        if declared.kind == "text":
            known = self._known[declared.name]
            if raw.stored_type is not None:
                return stored_text(raw, raw.stored_type, self._stored.get(declared.name, known))
            return _as_text(raw, declared, known)
        may_keep = self.keeps_float32 and declared.kind == "number"
        if may_keep and isinstance(raw.cells, NumpyCells) and raw.cells.array.dtype == np.float32:
            return Column("number", np.asarray(raw.cells.array))
        return raw.typed(declared.kind)

    def _counted(self, frame: Frame, table: Table) -> Table:
        """Count the table's values for the warnings, and return it."""
        for name, column in table.columns.items():
            self._warnings[name].add(column, frame.raw.is_file)
        return table

    def _warn(self, frame: Frame) -> None:
        for declared in self.inputs:
            name = frame.find(declared.name)
            form = frame.formats.get((name, declared.kind))
            notes = [form.assumption(), *form.caveats()] if form else []
            if declared.optional and not frame.has(declared.name):
                notes.append(self._misspelling(frame, declared.name))
            frame.warn(name, [*notes, *self._warnings[declared.name].messages()])

    def _misspelling(self, frame: Frame, name: str) -> str | None:
        """Return a note on an absent input, if a column that no input reads looks like its name."""
        read = {frame.find(declared.name) for declared in self.inputs}
        if close := similar_name(name, (own for own in frame.names if own not in read), 0.8):
            return f"is absent, so it is missing in every row; if {format_name(close)} holds it, rename that"
        return None


def _as_text(raw: RawColumn, declared: Input, known: Collection[Value]) -> Column:
    """Read a column as text, spelling each cell as the input's list of values does.

    Cleaning alone would part a cell from a listed value that has outer spaces or decomposed accents.
    """
    listed = set(map(str, declared.values or ()))
    uses = Counter(map(clean, listed))
    by_cleaned = {text: value for value in listed if uses[text := clean(value)] == 1 and text not in raw.na}

    def spell(cell: str) -> str:
        if cell in listed:
            return cell
        cleaned = clean(cell)
        return by_cleaned.get(cleaned, cleaned)

    return raw.text(spell, known)
