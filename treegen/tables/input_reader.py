"""Reading a table's columns as the inputs that a rule file declares."""

import pickle
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from tempfile import SpooledTemporaryFile

import numpy as np

from treegen.errors import TableError, option, warn
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Program, Value
from treegen.rules.runtime.table import Column, Table
from treegen.rules.syntax.literals import format_name
from treegen.tables.category_warnings import CategoryWarnings
from treegen.tables.cells import NumpyCells
from treegen.tables.convert import RawColumn
from treegen.tables.frame import Frame
from treegen.tables.options import CommandOptions
from treegen.tables.stored_text import stored_text
from treegen.tables.text import clean, similar_name

_SPOOLED_IN_MEMORY = 2**23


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


def typed_inputs(frame: Frame, program: Program, keep_float32: bool = False) -> Table:
    """Read the inputs on which the program's predictions depend, as the types that it declares.

    With `keep_float32`, a NumPy column of float32 is not copied where the rules only compare it, which
    the evaluator does exactly. Such a table is fit for the evaluator alone.
    """
    reader = InputReader.for_program(program)
    reader.keeps_float32 = keep_float32 and not queries.used_lets(program) and not frame.options.na
    return reader.read(frame)
