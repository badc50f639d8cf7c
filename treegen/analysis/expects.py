"""Running the `expect` lines of a rule file."""

import decimal
import math
from collections.abc import Iterator
from dataclasses import replace

from treegen.rules.ast import nodes
from treegen.rules.ast.expressions import MISSING
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import map_tree, terminal_numbers, terminals
from treegen.rules.diagnostics import Diagnostic, Source
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Table
from treegen.rules.runtime.trace import returning_lets
from treegen.rules.syntax.literals import format_name, format_prediction, format_value

_MOST_EXACT_DECIMALS = 6
_MOST_EXACT_DIGITS = 15
_LEAST_COMPARED_DECIMALS = 3
"""One more than cents have, so that an amount which the rules forgot to round fails."""
_ROUNDING = decimal.Context(prec=decimal.MAX_PREC, rounding=decimal.ROUND_HALF_UP)
_FIX = "correct the rules or the example; an input that the example leaves out is missing"


def example_rows(program: Program) -> Table:
    """Make a table with a row for each `expect`."""
    return Table.from_rows(program.inputs, [dict(expect.given) for expect in program.expects])


def failed_expects(program: Program, source: Source) -> Iterator[Diagnostic]:
    """Report each `expect` that the rules contradict.

    One that ends in a hole has no prediction yet, so only its `let`s are checked.
    """
    ends, blank = list(terminals(program.root)), nodes.MultiLeaf((MISSING,) * len(program.outputs))
    filled = map_tree(program.root, lambda end: blank if isinstance(end, nodes.Hole) else end)
    rows = example_rows(program)
    outcome = Evaluator(replace(program, root=filled)).run(rows)
    predictions = {name: answer.values() for name, answer in outcome.by_output().items()}
    let_values, numbers = _let_values(program, rows), terminal_numbers(ends)
    for row, (expect, index) in enumerate(zip(program.expects, outcome.rule.tolist(), strict=True)):
        messages = list(
            _wrong_lets(program, expect, {name: let_values[name][row] for name, _ in expect.lets})
        )
        if not isinstance(end := ends[index], nodes.Hole):
            found = {name: values[row] for name, values in predictions.items()}
            messages += _wrong_outputs(program, expect, found, end, numbers[index])
        yield from (source.report("error", "failed-expect", expect.at, message, _FIX) for message in messages)


def _let_values(program: Program, rows: Table) -> dict[str, list[Value | None]]:
    """Compute each `let` that some `expect` names, whichever rule the row reaches."""
    names = dict.fromkeys(name for expect in program.expects for name, _ in expect.lets)
    if not names:
        return {}
    outcome = Evaluator(returning_lets(program, names)).run(rows)
    return {name: answer.values() for name, answer in outcome.by_output().items()}


def _wrong_lets(program: Program, expect: nodes.Expect, found: dict[str, Value | None]) -> Iterator[str]:
    for name, wanted in expect.lets:
        if not _meets(found[name], wanted):
            line = next(let.at.line for let in program.lets if let.name == name)
            yield (
                f"expected {format_name(name)} = {format_prediction(wanted)}, "
                f"but the `let` on line {line} gives {format_prediction(found[name])}"
            )


def _wrong_outputs(
    program: Program, expect: nodes.Expect, found: dict[str, Value | None], end: nodes.Rule, number: int
) -> Iterator[str]:
    rule = "the `require`" if isinstance(end, nodes.Guard) else f"rule {number}"
    rule += f" on line {end.at.line}"
    # A number that is a class is a label, which rounding could turn into another.
    amounts = {output.name for output in program.outputs if output.is_regression}
    for name, wanted in expect.wanted:
        is_met = _meets(found[name], wanted) if name in amounts else found[name] == wanted
        if not is_met:
            prefix = f"{format_name(name)} = " if len(program.outputs) > 1 or expect.lets else ""
            yield (
                f"expected {prefix}{format_prediction(wanted)}, "
                f"but {rule} returns {format_prediction(found[name])}"
            )
    if expect.reason not in (None, end.reason):
        given = "none" if end.reason is None else format_value(end.reason)
        yield f"expected the reason {format_prediction(expect.reason)}, but {rule} gives {given}"


def _meets(found: Value | None, wanted: Value | None) -> bool:
    """Whether a result is the expected value, to the digits that this gives.

    Only a result of many digits, such as a third, is rounded. Any other could be written out in full.
    """
    if found == wanted:
        return True
    if not isinstance(found, float) or not isinstance(wanted, float) or wanted == 0 or math.isinf(found):
        return False
    result, expected = decimal.Decimal(repr(found)), decimal.Decimal(repr(wanted))
    if _decimals(result) <= _MOST_EXACT_DECIMALS and len(result.as_tuple().digits) <= _MOST_EXACT_DIGITS:
        return False
    step = decimal.Decimal(f"1e-{max(_decimals(expected), _LEAST_COMPARED_DECIMALS)}")
    return result.quantize(step, context=_ROUNDING) == expected


def _decimals(number: decimal.Decimal) -> int:
    return -int(number.as_tuple().exponent)
