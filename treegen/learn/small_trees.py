"""What the `small` preset works out from the size of the table.

The constants were chosen on the `choosing` tables of `benchmarks/learner_accuracy.py`.
"""

import math
from dataclasses import replace

from treegen.learn.data.dataset import DatasetInfo
from treegen.learn.settings import ResolvedParameters

USUAL_LARGEST = 64
MOST_ROWS_FOR_EXACT_FOLDS = 20_000
LOOKAHEAD_ROWS = range(300, 20_001)
"""On fewer rows lookahead fits noise, and on more it costs too much time."""


def largest_size(params: ResolvedParameters, info: DatasetInfo) -> int:
    """Return the most leaves that cross-validation tries."""
    return max(USUAL_LARGEST, 4 * len(info.labels), params.max_leaves or 0)


def growth_parameters(params: ResolvedParameters, info: DatasetInfo, rows: int) -> ResolvedParameters:
    """Return the parameters to grow with, which add the limits that follow from the table's size."""
    if params.min_leaf_by_rows:
        # There must be room for the leaves that were asked for, and for every class.
        roomy = rows // (4 * max(1, len(info.labels), params.max_leaves or 0))
        min_leaf = max(1, min(round(math.sqrt(rows) / 5), roomy))
        params = replace(params, min_leaf=min_leaf, min_split=max(params.min_split, 2 * min_leaf))
    if params.prune != "size":
        return params
    largest = largest_size(params, info)
    # The limit only ends growth at a depth that its best subtree cannot pass, but lookahead reads further.
    needs_larger = params.scores_other_sizes or looks_ahead(params, info, rows)
    return replace(params, max_leaves=largest if needs_larger else params.max_leaves, splits_followed=largest)


def enough_gain(info: DatasetInfo) -> float:
    """Return the share of the best gain that a size must reach. In regression the rest takes many leaves."""
    return 0.96 if info.is_regression else 0.99


def looks_ahead(params: ResolvedParameters, info: DatasetInfo, rows: int) -> bool:
    """Tell whether to look ahead. Only regression does, since for classes it gains next to nothing."""
    return params.prune == "size" and info.is_regression and rows in LOOKAHEAD_ROWS
