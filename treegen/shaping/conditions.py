"""Reading the test of a split, which may name columns that the model does not declare yet."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from treegen.errors import TreegenError
from treegen.rules.ast import queries
from treegen.rules.ast.conditions import any_of
from treegen.rules.ast.expressions import names_read
from treegen.rules.ast.nodes import Condition, Input, Program
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.syntax.literals import format_name, parse_name
from treegen.rules.syntax.parser import parse_condition

_TEXT = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_NAME = r"`(?:[^`]|``)*`|[^\W\d][\w.]*"
_VALUE = rf"""{_TEXT}|[^\s|"']+"""
_SIDE = re.compile(rf"({_VALUE})( +or +missing)?")
_MULTIWAY = re.compile(rf"\s*({_NAME}) *: *({_SIDE.pattern}(?: *\| *{_SIDE.pattern})+)\s*")


def read_test(
    program: Program, text: str, columns: Sequence[str], undeclared: Callable[[str], Input | None]
) -> tuple[Program, list[Condition]]:
    """Return the condition of each side but the last, and the program with what they need declared.

    The text is a condition, or a side for each value, as in `wind: "strong" | "weak" or missing`.
    `undeclared` gives the input for a name, if it is one of the table's `columns`.
    """
    scores = [name for score in program.scores for name in number_names(score)]
    taken = {*program.kinds, *scores, *(named.name for named in program.sets)}
    new = [found for name in _names_in(text) if name not in taken and (found := undeclared(name))]
    taken.update(declared.name for declared in new)
    # The other columns are there to be suggested for a misspelt name.
    others = [*scores, *(name for name in columns if name not in taken)]
    known = [*program.inputs, *new, *(Input(name, "number") for name in others)]
    lets = list(program.lets)

    def parsed(condition: str) -> Condition:
        result, lets[:] = parse_condition(condition, known, lets, program.sets)
        return result

    if multiway := _MULTIWAY.fullmatch(text):
        sides = [
            any_of([parsed(_test_for(multiway[1], value)) for value in (first, *or_missing.split()[1:])])
            for first, or_missing in _SIDE.findall(multiway[2])
        ]
        if len(set(sides)) < len(sides):
            raise TreegenError(f"the split on {format_name(parse_name(multiway[1]))} lists a value twice")
        conditions = sides[:-1]
    else:
        conditions = [parsed(text)]
    read = queries.with_operands(lets, names_read(*conditions))
    inputs = (*program.inputs, *(declared for declared in new if declared.name in read))
    return replace(program, inputs=inputs, lets=tuple(lets)), conditions


def _test_for(name: str, value: str) -> str:
    return f"{name} is missing" if value == "missing" else f"{name} == {value}"


def _names_in(text: str) -> Iterable[str]:
    """List the words outside quotes, but for those of functions."""
    words = re.findall(rf"{_TEXT}|(?<![\w.])({_NAME})(?![\w.]| *\((?<=[^ ]\())", text)
    return dict.fromkeys(parse_name(word) for word in words if word)
