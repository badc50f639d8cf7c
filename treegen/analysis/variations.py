"""Random variations of probe rows, for the cases that no solver can aim at."""

from itertools import chain

import numpy as np

from treegen.analysis.solver.sampling import Change, Sampler, vary
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import atoms
from treegen.rules.ast.expressions import as_tree, parts
from treegen.rules.ast.walk import conditions
from treegen.rules.runtime.decimals import in_decimals
from treegen.rules.runtime.evaluator import Evaluator, holds, route
from treegen.rules.runtime.table import Table

_DRAWS = 8_000
"""Random variations of the probe rows that are tried."""
_DECIMAL_CASES_PER_RULE = 4


def with_variations(sampler: Sampler, probes: Table) -> Table:
    """Add rows that go through the branches and functions of `let`s.

    A search can fail to invert a function, and nothing steers a row through each branch of a `let`. A
    variation is kept if it reaches a new rule, or reaches one by a new branch, tested value or
    result of a test in a `let`.
    """
    program = sampler.program
    lets = [let for let in queries.used_lets(program) if let.name not in queries.arithmetic_lets(program)]
    if not lets:
        return probes
    rows = Table.joined([probes, _varied(sampler, probes, sampler.draw)])
    outcome = Evaluator(program).run(rows)
    # A prediction that is missing or 0 hides what was computed on the way, so it is an ending of its own.
    is_telling = np.ones(rows.size, dtype=np.bool_)
    for answer in outcome.by_output().values():
        is_telling &= ~np.isnan(answer.column.data)
        if answer.column.kind == "number":
            is_telling &= answer.column.data != 0
    ending, endings = 2 * outcome.rule + is_telling, 2 * len(outcome.evaluator.rules)
    tested = outcome.calculator.tested()
    piecewise = [
        let.expression
        for let in lets
        if isinstance(let.expression, nodes.Cases | nodes.Lookup | nodes.Condition)
    ]
    features = [np.zeros_like(ending), *(route(as_tree(expression), tested) for expression in piecewise)]
    for name in dict.fromkeys(part.name for part in parts(*piecewise) if isinstance(part, nodes.Atom)):
        if name in rows.columns:
            known = [value for value in sampler.choices[name] if value is not None]
            features.append(rows.columns[name].places_in(known))
    for condition in (each for expression in piecewise for each in conditions(as_tree(expression))):
        if isinstance(condition, nodes.And | nodes.Or):
            of_computed = [atom for atom in atoms(condition) if atom.name not in rows.columns]
            whole = holds(condition, tested)
            features += (2 * whole + holds(atom, tested) for atom in of_computed)
    firsts = [np.unique(feature * endings + ending, return_index=True)[1] for feature in features]
    return rows.take(np.unique(np.concatenate([np.arange(probes.size), *firsts])))


def with_decimal_cases(sampler: Sampler, probes: Table) -> Table:
    """Add a few rows for each rule on which plain float64 would miss the decimal answer."""
    program = sampler.program
    if in_decimals(program) is program:
        return probes
    rows = _varied(sampler, probes, sampler.nudge)
    right, plain = (Evaluator(program, settles=settles).run(rows) for settles in (True, False))
    kept: dict[int, list[int]] = {}
    answers = zip(
        right.rule.tolist(), right.predictions(), plain.rule.tolist(), plain.predictions(), strict=True
    )
    for row, (rule, prediction, *in_floats) in enumerate(answers):
        if [rule, prediction] != in_floats and len(kept.setdefault(rule, [])) < _DECIMAL_CASES_PER_RULE:
            kept[rule].append(row)
    return Table.joined(
        [probes, rows.take(np.array(list(chain.from_iterable(kept.values())), dtype=np.intp))]
    )


def _varied(sampler: Sampler, probes: Table, change: Change) -> Table:
    return vary(probes.take(sampler.random.integers(probes.size, size=_DRAWS)), change, sampler.random)
