"""Reading a table's columns as the inputs that a rule file declares."""

import pickle
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING

import numpy as np

from treegen.errors import TableError, option, warn
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Program, Value
from treegen.rules.runtime.table import Column, Table
from treegen.rules.syntax.literals import format_name
from treegen.tables.cells import NumpyCells
from treegen.tables.options import CommandOptions
from treegen.tables.text import clean
from treegen.tables.types.convert import RawColumn
from treegen.tables.types.warnings import CategoryWarnings

if TYPE_CHECKING:
    from treegen.tables.frame import Frame

_SPOOLED_IN_MEMORY = 2**23


class InputReader:
    """Reads one table, whole or in batches. `tested` texts serve warnings and errors, and change no value."""

    def __init__(self, inputs: Iterable[Input], tested: Mapping[str, Collection[Value]]) -> None:
        self.inputs = list(inputs)
        self.keeps_float32 = False
        self._known = {each.name: {*(each.values or ()), *tested.get(each.name, ())} for each in self.inputs}
        self._warnings = {
            each.name: CategoryWarnings(self._known[each.name], each.values is not None)
            for each in self.inputs
        }

    @classmethod
    def for_program(cls, program: Program) -> "InputReader":
        return cls(queries.used_inputs(program), queries.known_texts(program))

    def read(self, frame: "Frame") -> Table:
        self._start(frame)
        table = self._typed(frame)
        if frame.settle_numbers():
            table = self._typed(frame)
        self._counted(frame, table)
        self._warn(frame)
        return table

    def read_batches(self, frames: Iterable["Frame"]) -> Iterator[tuple["Frame", Table]]:
        """While a column reads in two ways, batches wait in a temporary file for a cell that settles it."""
        with SpooledTemporaryFile(_SPOOLED_IN_MEMORY) as spool:

            def waiting(frame: "Frame") -> Iterator[tuple["Frame", Table]]:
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

    def _start(self, frame: "Frame") -> None:
        """Take the sheet with the inputs, and refuse a `--type` that could do nothing."""
        frame.take_sheet([declared.name for declared in self.inputs])
        options = frame.options
        if not isinstance(options, CommandOptions) or not options.types:
            return
        # A command's second table may lack some columns of its first.
        is_first, options.tables.has_checked_types = not options.tables.has_checked_types, True
        given = {
            frame.find(name): kind for name, kind in options.types.items() if is_first or frame.has(name)
        }
        for declared in self.inputs:
            name = frame.find(declared.name)
            if given.get(name, declared.kind) != declared.kind:
                raise TableError(
                    f"the model declares {format_name(declared.name)} as {declared.kind}, so "
                    f"{option('types', {name: given[name]})} cannot apply; leave it out, or edit the rules"
                )

    def _typed(self, frame: "Frame") -> Table:
        columns: dict[str, Column] = {}
        readers: dict[str, str] = {}
        for each in self.inputs:
            raw = frame.raw_column(each.name)
            if (other := readers.setdefault(raw.name, each.name)) != each.name:
                raise TableError(
                    f"{frame.origin}: column {format_name(raw.name)} matches two inputs, "
                    f"{format_name(other)} and {format_name(each.name)}; each needs a column of its own"
                )
            if raw.name in raw.table.absent:
                place = raw.table.place(raw.table.absent[raw.name])
                warn(f"{place} has no key {format_name(raw.name)}, which is read as missing; None says so")
            if each.kind == "text":
                columns[each.name] = _as_text(raw, each, self._known[each.name])
            elif each.kind == "number" and self.keeps_float32 and (column := _as_float32(raw)):
                columns[each.name] = column
            else:
                columns[each.name] = raw.typed(each.kind)
        return Table(columns, frame.size)

    def _counted(self, frame: "Frame", table: Table) -> Table:
        for name, column in table.columns.items():
            self._warnings[name].add(column, frame.raw.is_file)
        return table

    def _warn(self, frame: "Frame") -> None:
        for each in self.inputs:
            name = frame.find(each.name)
            form = frame.formats.get((name, each.kind))
            notes = [form.assumption(), *form.caveats()] if form else []
            frame.warn(name, [*notes, *self._warnings[each.name].messages()])


def _as_float32(raw: RawColumn) -> Column | None:
    """Return the caller's own array as a column, if it is of float32."""
    if isinstance(raw.cells, NumpyCells) and raw.cells.array.dtype == np.float32:
        return Column("number", np.asarray(raw.cells.array))
    return None


def _as_text(raw: RawColumn, declared: Input, known: Collection[Value]) -> Column:
    """Cleaning must not part a cell from a value in the input's list that has spaces or loose accents."""
    exact = set(map(str, declared.values or ()))
    uses = Counter(map(clean, exact))
    spellings = {text: each for each in exact if uses[text := clean(each)] == 1 and text not in raw.na}
    return raw.text(lambda cell: cell if cell in exact else spellings.get(text := clean(cell), text), known)
