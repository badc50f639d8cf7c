"""Opening the `data` that a method of `Model` is given: whole, in batches, or where it lies in a database.

Importing this module loads the readers of tables, so `Model` does so only when it has a table to read.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from treegen.arguments import Progress
from treegen.database.table import in_place
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Kind, Program
from treegen.rules.runtime.table import Table
from treegen.tables.frame import Frame, as_frame, stream_frames
from treegen.tables.input_reader import InputReader, typed_inputs
from treegen.tables.options import DEFAULT_OPTIONS, ReadOptions


def used_input_names(program: Program) -> list[str]:
    """Return the names of the inputs on which the predictions depend."""
    return [declared.name for declared in queries.used_inputs(program)]


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def read_frame(program: Program, data: Any, options: ReadOptions | None, needed: Sequence[str] = ()) -> Frame:
    """Read the whole table. If `needed` names any columns, the others may be left out."""
    names = [declared.name for declared in program.inputs]
    frame = as_frame(data, names, options or DEFAULT_OPTIONS, list(dict.fromkeys(needed)))
    return frame.declare(program.inputs)


def read_inputs(program: Program, data: Any, options: ReadOptions | None = None) -> Table:
    """Read the columns that the rules use, typed as the inputs declare."""
    return typed_inputs(read_frame(program, data, options, used_input_names(program)), program)


def input_batches(
    program: Program, data: Any, options: ReadOptions | None, progress: Progress | None = None
) -> Iterator[Table]:
    """Yield the columns that the rules use, for the evaluator: of a file in batches, and else at once."""
    if _is_path(data):
        with open_batches(program, data, options, progress) as frames:
            for _, table in InputReader.for_program(program).read_batches(frames):
                yield table
    else:
        frame = read_frame(program, data, options, used_input_names(program))
        yield typed_inputs(frame, program, keep_float32=True)


@contextmanager
def open_frame(
    program: Program, data: Any, options: ReadOptions | None, needed: Sequence[str] = ()
) -> Iterator[Frame]:
    """Open a table in a database so that it counts there, and read any other as `read_frame` does."""
    with in_place(data, options) as table:
        yield read_frame(program, table, options, needed)


@contextmanager
def open_batches(
    program: Program,
    data: Any,
    options: ReadOptions | None,
    progress: Progress | None,
    target: str | None = None,
    weights: str | None = None,
) -> Iterator[Iterator[Frame]]:
    """Open a file as a stream of batches, and any other table as the one frame of `open_frame`.

    The frames have the inputs in use, and the columns `target` and `weights` if the table has them.
    """
    needed: dict[str, Kind] = {}
    if target is not None:
        needed[target] = queries.target(program).kind
    if weights is not None:
        needed[weights] = "number"
    needed |= {declared.name: declared.kind for declared in queries.used_inputs(program)}
    if _is_path(data):
        with closing(stream_frames(data, options or DEFAULT_OPTIONS, progress, needed)) as frames:
            yield (frame.declare(program.inputs) for frame in frames)
    else:
        with open_frame(program, data, options, list(needed)) as frame:
            yield iter([frame])
