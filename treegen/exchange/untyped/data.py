"""What the user's table adds to a draft."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from treegen.exchange.untyped.nodes import Draft
from treegen.rules.ast.nodes import Program

if TYPE_CHECKING:
    from treegen.tables.frame import Frame


def open_table(data: Any) -> "Frame | None":
    if data is None:
        return None
    from treegen.tables.frame import as_frame

    return as_frame(data)


def with_hints(draft: Draft, frame: "Frame | None") -> Draft:
    """Give each input its column's type in the table, as a hint for type inference."""
    if frame is None:
        return draft
    inputs = {
        name: declared._replace(hint=frame.column(name).kind) if frame.has(name) else declared
        for name, declared in draft.inputs.items()
    }
    return replace(draft, inputs=inputs)


def check_against(program: Program, frame: "Frame | None") -> None:
    """Raise if the table lacks an input, or holds it with another type."""
    if frame is not None:
        frame.typed(program)
