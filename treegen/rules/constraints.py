"""Monotone constraints: as flags give them, and as a file records them."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from treegen.arguments import Pairs
from treegen.errors import TreegenError, option
from treegen.rules.ast.nodes import Kind, Output, Program, Value
from treegen.rules.options import find_label, read_pairs
from treegen.rules.recipe import settings_of
from treegen.rules.syntax.literals import format_name, format_value, printable

SIGNS = {"up": 1, "down": -1}
_COMMENT = "# Monotone: {"
"""How format 2 records constraints, above the output. The brace opens a JSON object of the directions."""


class Monotone(NamedTuple):
    """Monotone constraints: as each name rises, the prediction may only go `up`, or only `down`.

    Of two classes, that is the probability of `positive`, and whether it is the answer.
    """

    directions: Mapping[str, str]
    positive: Value | None

    @classmethod
    def of(
        cls,
        directions: Mapping[str, str],
        kinds: Mapping[str, Kind],
        positive: object,
        labels: Sequence[Value],
        error: type[TreegenError],
    ) -> "Monotone":
        """Check constraints against a model, and refuse what has no order. Regression has no `labels`."""
        for name in directions:
            if kinds[name] == "text":
                raise error(
                    f"{option('monotone')} needs numbers, dates or booleans, "
                    f"and {format_name(name)} holds categories, which have no order; "
                    f"learning with {option('ordered', placeholder='COL=A,B,C')} gives them one"
                )
        if not labels:
            if positive is not None:
                raise error(f"{option('positive')} names a class, and this is regression; leave it out")
            return cls(directions, None)
        if len(labels) > 2:
            raise error(
                f"{option('monotone')} needs two classes or a number, and there are {len(labels)} classes"
            )
        if positive is None:
            raise error(
                f"{option('monotone')} needs {option('positive', placeholder='LABEL')}, to say whose "
                f"probability goes up or down: {' or '.join(map(format_value, labels))}"
            )
        return cls(directions, find_label("positive", positive, labels, error))

    def __str__(self) -> str:
        return ", ".join(f"{format_name(name)}={direction}" for name, direction in self.directions.items())


def read_directions(given: Pairs, error: type[TreegenError]) -> dict[str, str]:
    directions = read_pairs("monotone", given, "COL=up or COL=down", error)
    for name, direction in directions.items():
        if not (isinstance(name, str) and isinstance(direction, str) and direction in SIGNS):
            raise error(f"{option('monotone')} takes a column's name with up or down, not {name}={direction}")
    return directions


def recorded_constraints(program: Program) -> tuple[dict[str, str], Any]:
    """Return the directions and the positive class that a program of one output records."""
    for setting in settings_of(program, "monotone"):
        return dict(zip(setting.columns, map(str, setting.values), strict=True)), setting.label
    for line in program.output.comments.above:
        if line.startswith(_COMMENT):
            with suppress(ValueError):
                directions, end = json.JSONDecoder().raw_decode(line, len(_COMMENT) - 1)
                positive = json.loads(line[end:].removeprefix(" for ") or "null")
                return read_directions(directions, TreegenError), positive
            raise TreegenError(
                f"cannot read the comment `{printable(line)}`; remove it, "
                'or replace it with a line like `recipe monotone income down for "bad"`'
            )
    return {}, None


def without_constraint_comment(output: Output) -> Output:
    above = tuple(line for line in output.comments.above if not line.startswith(_COMMENT))
    return replace(output, comments=output.comments._replace(above=above))
