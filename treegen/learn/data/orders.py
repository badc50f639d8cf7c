"""Categories that have an order, such as grades: a split may only cut along it."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from treegen.errors import LearnError, first_few, option
from treegen.learn.segments import Array
from treegen.rules.ast.nodes import Input, Value
from treegen.rules.options import read_value
from treegen.rules.runtime.table import Column
from treegen.rules.syntax.literals import format_name, format_value

_MAX_VALUES_NAMED = 5


def natural_sort_key(text: str) -> tuple[str, str]:
    """Return a key that ignores letter case, and puts x2 before x10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), text.casefold()), text


def typed_order(name: str, column: Column, given: Sequence[object]) -> tuple[Value, ...]:
    """Read the values that the user listed for a column. With none, its own values are sorted."""
    if not given:
        values = [value for value in column.distinct()[0] if value is not None]
        if column.kind == "text":
            values.sort(key=lambda text: natural_sort_key(str(text)))
        return tuple(values)
    order: dict[Value, None] = {}
    for item in given:
        value = read_value(item, column.kind)
        if value is None or value in order:
            fault = f"which is no {column.kind}" if value is None else "twice"
            raise LearnError(f"{option('ordered')} lists {item!r} for {format_name(name)}, {fault}")
        order[value] = None
    return tuple(order)


def with_order(declared: Input, order: Sequence[Value]) -> Input:
    """List an input's values in this order. Any others that it lists stay, at the end."""
    return replace(declared, values=tuple(dict.fromkeys((*order, *(declared.values or ())))))


def ranks_in(name: str, column: Column, order: Sequence[Value]) -> Array:
    """Return each row's place in the order, with NaN for missing. Raises for a value that has none."""
    places, is_missing = column.places_in(order), np.isnan(column.data)
    if (is_stray := (places < 0) & ~is_missing).any():
        strays = [
            format_value(value)
            for value in dict.fromkeys(column.take(is_stray).to_values())
            if value is not None
        ]
        raise LearnError(
            f"{format_name(name)} holds {first_few(strays, _MAX_VALUES_NAMED)}, which its order lacks; "
            f"list every value, from lowest to highest, with {option('ordered', placeholder='COL=A,B,C')}"
        )
    return np.where(is_missing, np.nan, places)
