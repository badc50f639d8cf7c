"""Random training tables, and short ways to learn from them."""

import warnings

import numpy as np
import pandas as pd

from treegen import Model, TreegenWarning
from treegen.learn.data.prepare import prepare
from treegen.learn.fit import fit
from treegen.learn.growth.grower import grow_tree
from treegen.learn.growth.in_memory import MemoryStatistics
from treegen.learn.settings import Settings
from treegen.learn.splitters.criteria import criterion_named
from treegen.learn.splitters.exact import AdaptiveSplitter
from treegen.tables.frame import as_frame


def mixed_table(seed, rows=120, classes=3, missing_share=0.15):
    """Every type of column, with ties, skew and infinities. No classes makes `y` a number; `w` weighs."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "smooth": random.normal(size=rows),
            "steps": random.integers(0, 6, rows).astype(float),
            "skewed": np.exp(3 * random.normal(size=rows)).round(2) * (random.random(rows) < 0.6),
            "wild": random.choice([-np.inf, -1e300, -0.0, 0.0, 5e-324, 1.0, 1 + 2**-52, np.inf], rows),
            "colour": random.choice(list("abcdef"), rows, p=[0.35, 0.25, 0.2, 0.1, 0.05, 0.05]),
            "flag": pd.array(random.random(rows) < 0.4, dtype="boolean"),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 40, rows), "D"),
        }
    )
    score = table.smooth + 0.4 * table.steps + 1.5 * table.colour.isin(["b", "d"]) + table.flag.astype(float)
    score += (table.wild > 0) + random.normal(size=rows)
    table = table.mask(random.random(table.shape) < missing_share)
    score += table.smooth.isna()
    target = [f"k{each}" for each in pd.qcut(score, classes, labels=False)] if classes else score
    return table.assign(w=random.uniform(0.1, 3, rows), y=target)


def prepared(table, **settings):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TreegenWarning)
        return prepare(as_frame(table), "y", Settings(**settings))


def unpruned_tree(training, rows=None, splitter=None):
    """For the tests of the search and of pruning, which work on the tree as it was grown."""
    data, params = training.data, training.params
    criterion = criterion_named(params.criterion, data.size)
    statistics = MemoryStatistics(data, params, criterion, np.arange(data.size) if rows is None else rows)
    return grow_tree(statistics, splitter or AdaptiveSplitter(params, criterion), params)


def learned(table, target="y", **settings):
    """The call that both estimators make, with the task left to the target as `treegen fit` leaves it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TreegenWarning)
        return fit(as_frame(table), target, Settings(**settings), for_estimator=True)


def model_of(table, target="y", **settings):
    return Model(learned(table, target, **settings).program)
