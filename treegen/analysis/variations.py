"""Random variations of probe rows, for what no solver can aim at.

A search can fail to invert a function, and nothing steers a row through each branch of a `let`.
"""

import numpy as np

from treegen.analysis.solver.sampling import Sampler
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import as_tree, parts
from treegen.rules.ast.nodes import Atom, Cases, Condition, Lookup
from treegen.rules.runtime.calculator import route
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Column, Table

_DRAWS = 8_000


def with_variations(sampler: Sampler, probes: Table) -> Table:
    """Add random variations of the probe rows, for what no solver can aim at.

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
    piecewise = [let.expression for let in lets if isinstance(let.expression, Cases | Lookup | Condition)]
    features = [np.zeros_like(ending), *(route(as_tree(expression), tested) for expression in piecewise)]
    for name in dict.fromkeys(part.name for part in parts(*piecewise) if isinstance(part, Atom)):
        if name in rows.columns:
            known = [value for value in sampler.choices[name] if value is not None]
            features.append(rows.columns[name].places_in(known))
    firsts = [np.unique(feature * endings + ending, return_index=True)[1] for feature in features]
    return rows.take(np.unique(np.concatenate([np.arange(probes.size), *firsts])))
