"""One table read for the two models of a `diff`, and how well each does on it."""

import warnings
from typing import Any, NamedTuple

from treegen.analysis.changes import Figure
from treegen.rules.columns import Table
from treegen.rules.nodes import Program


class SharedRows(NamedTuple):
    """The same rows as each model types them."""

    old: Table
    new: Table
    figures: tuple[Figure, ...] = ()


def read_for_both(old: Program, new: Program, data: Any, target: str | None) -> SharedRows:
    if isinstance(data, Table):
        return SharedRows(data, data)
    # These load pandas, which a diff without data does not need.
    from treegen.scoring import evaluate
    from treegen.tables.frames import as_frame

    frame = as_frame(data, [each.name for each in old.inputs])
    target = target or next((each.output.name for each in (old, new) if frame.has(each.output.name)), None)
    figures: list[Figure] = []
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always")
        tables = frame.for_program(old), frame.for_program(new)
        if target is not None:
            before, after = (evaluate(program, frame, target) for program in (old, new))
            for name in ("accuracy", "rmse", "mae", "r2"):
                was, now = getattr(before, name, None), getattr(after, name, None)
                if was is not None and now is not None:
                    figures.append(Figure(name, was, now))
    # Each reading notices the same things about the table.
    for notice in {str(each.message): each.message for each in notices}.values():
        warnings.warn(notice, stacklevel=3)
    return SharedRows(*tables, tuple(figures))
