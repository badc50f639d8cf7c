"""Equality of programs: the same nodes and the same bits, wherever they stood and whatever their comments."""

import dataclasses
from functools import cache
from typing import Any

from treegen.rules.ast.nodes import Program


def same_program(first: Program, second: Program) -> bool:
    """Whether two programs have the same nodes and the same bits, whatever their places and comments."""
    pending: list[tuple[Any, Any]] = [(_named(first), _named(second))]
    while pending:
        one, other = pending.pop()
        if isinstance(one, float) and isinstance(other, float):
            if one.hex() != other.hex():
                return False
        elif type(one) is not type(other):
            return False
        elif isinstance(one, tuple):
            if len(one) != len(other):
                return False
            pending.extend(zip(one, other, strict=True))
        elif dataclasses.is_dataclass(one):
            names = _compared(other.__class__)
            pending.extend((getattr(one, name), getattr(other, name)) for name in names)
        elif one != other:
            return False
    return True


def _named(program: Program) -> Program:
    """Drop the anonymous `let`s. Each is named by its text, so the tests that name it compare it."""
    return dataclasses.replace(program, lets=tuple(let for let in program.lets if not let.anonymous))


@cache
def _compared(node_type: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(node_type) if field.compare]
