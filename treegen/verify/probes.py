"""Rows on which a test decides the prediction, and not only the rule.

Probes on the two sides of a threshold may reach two rules that give the same prediction. SQL that reports no
rule number could then move the threshold unnoticed. So a probe that reaches the test is moved across it, and
kept if its prediction changes.
"""

import datetime
import math
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from treegen.rules.ast import queries
from treegen.rules.ast.conditions import atoms
from treegen.rules.ast.nodes import Atom, Decision, IsMissing, Leaf, Program, Terminal
from treegen.rules.ast.walk import fold_tree
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Column, Table, to_number

_TRIES = 16


class _Test(NamedTuple):
    atom: Atom
    rules: range
    """The rules of the rows that reach the test."""


def contrasting_rows(program: Program, probes: Table) -> Table:
    """Return rows that differ only in the side of one test, and get different predictions."""
    evaluator, chance = Evaluator(program), np.random.default_rng(0)
    predictions = {rule.value for rule in evaluator.rules if isinstance(rule, Leaf)}
    # A score or a computed prediction can equal another rule's.
    pending = _tests(program, probes) if len(predictions) < len(evaluator.rules) else []
    reached = evaluator.run(probes).rule
    order = np.argsort(reached, kind="stable")
    starts = np.searchsorted(reached[order], np.arange(len(evaluator.rules) + 1)).tolist()
    pending = [test for test in pending if starts[test.rules.start] < starts[test.rules.stop]]
    kept = [probes.take(order[:0])]
    for _ in range(_TRIES):
        if not pending:
            break
        # In `order`, the probes that reach a test stand together. Pick one of them for each test.
        lows = [starts[test.rules.start] for test in pending]
        highs = [starts[test.rules.stop] for test in pending]
        bases = order[chance.integers(lows, highs)]
        table, groups = _moved(probes, [test.atom for test in pending], bases.tolist())
        outcome = evaluator.run(table)
        rules = outcome.rule.tolist()
        by_output = [single.values() for single in outcome.by_output().values()]
        values = list(zip(*by_output, strict=True))
        rows: list[int] = []
        unsettled = []
        for test, group in zip(pending, groups, strict=True):
            sides = group if isinstance(test.atom, IsMissing) else group[:-1]
            if len({values[row] for row in sides if rules[row] in test.rules}) > 1:
                rows += group
            else:
                unsettled.append(test)
        kept.append(table.take(np.array(rows, dtype=np.intp)))
        pending = unsettled
    columns = {
        name: Column(column.kind, np.concatenate([part.columns[name].data for part in kept]), column.levels)
        for name, column in probes.columns.items()
    }
    return Table(columns, sum(part.size for part in kept))


def _tests(program: Program, probes: Table) -> list[_Test]:
    """List the tests of inputs. Others are left out, since a `let` or a score cannot be set."""
    numbers, found = count(), list[_Test]()

    def join(node: Decision, inner: list[range]) -> range:
        for branch, rules in zip(node.branches, inner, strict=True):
            tested = atoms(branch.condition) if branch.condition else ()
            found.extend(_Test(atom, range(rules.start, inner[-1].stop)) for atom in tested)
        return range(inner[0].start, inner[-1].stop)

    def own_rule(_: Terminal) -> range:
        number = next(numbers)
        return range(number, number + 1)

    fold_tree(program.root, own_rule, join)
    return [test for test in found if test.atom.name in probes.columns]


def _moved(probes: Table, tested: list[Atom], bases: list[int]) -> tuple[Table, list[range]]:
    """Copy each base row with its test's input on each side, and last missing. Give each test's rows too."""
    codes = {
        name: {level: float(code) for code, level in enumerate(column.levels)}
        for name, column in probes.columns.items()
    }
    sides = [
        [*_sides(atom, probes.columns[atom.name], codes[atom.name], base), math.nan]
        for atom, base in zip(tested, bases, strict=True)
    ]
    table = probes.take(np.repeat(bases, list(map(len, sides))))
    groups, start = [], 0
    for atom, values in zip(tested, sides, strict=True):
        groups.append(range(start, start + len(values)))
        table.columns[atom.name].data[start : start + len(values)] = values
        start += len(values)
    return table, groups


def _sides(atom: Atom, column: Column, codes: dict[str, float], base: int) -> Iterator[float]:
    """Yield values on each side of the test, as the column stores them."""
    if isinstance(atom, IsMissing):
        yield column.data[base]
    elif column.kind == "boolean":
        yield from (0.0, 1.0)
    elif column.kind == "text":
        listed = set(queries.tested_values(atom))
        yield from sorted(codes[value] for value in map(str, listed) if value in codes)
        yield next((code for level, code in codes.items() if level not in listed), math.nan)
    else:
        for at in map(to_number, queries.tested_values(atom)):
            if column.kind == "date":
                yield from (max(at - 1, 1.0), at, min(at + 1, to_number(datetime.date.max)))
            else:
                yield from (math.nextafter(at, -math.inf), at, math.nextafter(at, math.inf))
