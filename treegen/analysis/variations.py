"""Random variations of probe rows, for the cases that no solver can aim at."""

from itertools import chain

import numpy as np

from treegen.analysis.solver.sampling import Sampler
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import as_tree, parts
from treegen.rules.runtime.decimals import in_decimals
from treegen.rules.runtime.evaluator import Evaluator, route
from treegen.rules.runtime.table import Column, Floats, Table, to_number

_DRAWS = 8_000
"""Random variations of the probe rows that are tried."""
_DECIMAL_CASES_PER_RULE = 4


def with_variations(sampler: Sampler, probes: Table) -> Table:
    """Add rows that go through the branches and functions of `let`s.

    A search can fail to invert a function, and nothing steers a row through each branch of a `let`. A
    variation is kept if it reaches a new rule, or reaches one by a new branch or tested value of a `let`.
    """
    program, random = sampler.program, sampler.random
    lets = [let for let in queries.used_lets(program) if let.name not in queries.arithmetic_lets(program)]
    if not lets:
        return probes
    drawn = Table.joined(
        [probes.take(random.integers(probes.size, size=_DRAWS)), sampler.complete([{}] * _DRAWS)]
    )
    # Some rows keep nearly all their values, and so stay behind the guards; others keep none.
    share = random.random(_DRAWS) ** 2
    columns: dict[str, Column] = {
        name: column.take(np.arange(_DRAWS) + _DRAWS * (random.random(_DRAWS) < share))
        for name, column in drawn.columns.items()
    }
    rows = Table.joined([probes, Table(columns, _DRAWS)])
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
    firsts = [np.unique(feature * endings + ending, return_index=True)[1] for feature in features]
    return rows.take(np.unique(np.concatenate([np.arange(probes.size), *firsts])))


def with_decimal_cases(sampler: Sampler, probes: Table) -> Table:
    """Add a few rows for each rule on which plain float64 would miss the decimal answer.

    A number of a probe row moves by one float, which tries a test on its threshold. Or it gains some cents,
    or becomes a constant of the formulas plus some cents, which tries results and rounding.
    """
    program, random = sampler.program, sampler.random
    if in_decimals(program) is program:
        return probes
    used = queries.used_expressions(program)
    constants = [
        to_number(part.value) for part in used if isinstance(part, nodes.Constant) and part.kind == "number"
    ]
    columns = dict(probes.take(random.integers(probes.size, size=_DRAWS)).columns)
    for name in sorted(queries.names_computed_with(program) & columns.keys()):
        if columns[name].kind == "number":
            columns[name] = Column("number", _moved(columns[name].data, constants, random))
    rows = Table(columns, _DRAWS)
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


def _moved(numbers: Floats, constants: list[float], random: np.random.Generator) -> Floats:
    """Move some of the numbers to a neighbouring float, and some to an amount in cents."""
    size = len(numbers)
    is_ordinary = (np.abs(numbers) > 1e-9) & (np.abs(numbers) < 1e12)
    neighbours = np.nextafter(numbers, np.where(is_ordinary, random.choice([-1e12, 1e12], size), numbers))
    starts = np.where(
        is_ordinary & (random.random(size) < 0.5), numbers, random.choice([0.0, *constants], size)
    )
    amounts = (
        np.floor(starts.clip(-1e12, 1e12) * 100) + random.integers(10 ** random.integers(2, 8, size))
    ) / 100
    return np.choose(random.integers(3, size=size), [numbers, neighbours, amounts])
