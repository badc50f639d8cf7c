"""Learning and predicting beside scikit-learn and LightGBM.

    python -m benchmarks.learning [small] [others] [large]

Trees are unpruned unless a line says otherwise. treegen's time includes preparing the table and compiling the
rules. Most of the part called `large` is scikit-learn's fit of a million rows.
"""

import sys
import tracemalloc

import lightgbm
import numpy as np
import pandas as pd
from sklearn.datasets import make_classification, make_regression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from benchmarks.measure import best_times, report
from treegen import TreeClassifier, TreeRegressor

SMALL = 100_000
LARGE = 1_000_000


def table(rows: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Twenty features, ten of them informative. No classes means regression."""
    if classes:
        return make_classification(rows, 20, n_informative=10, n_classes=classes, random_state=0)
    return make_regression(rows, 20, n_informative=10, noise=10, random_state=0)


def race(what, ours, peer, data, at_least, peer_data=None) -> None:
    repeats = 3 if len(data[1]) <= SMALL else 1
    peer_time, our_time = best_times(
        lambda: peer.fit(*(peer_data or data)), lambda: ours.fit(*data), repeats=repeats
    )
    report_fit(what, ours, our_time, peer, peer_time, at_least)


def report_fit(what, ours, our_time, peer, peer_time, at_least) -> None:
    leaves = f"{ours.n_leaves_:,} leaves against {peer.get_n_leaves():,}"
    detail = f"{our_time:.2f} s against {peer_time:.2f} s; {leaves}"
    report(what, peer_time / our_time, at_least=at_least, detail=detail)


def pair(classes: int, depth: int | None):
    ours, peer = (
        (TreeClassifier, DecisionTreeClassifier) if classes else (TreeRegressor, DecisionTreeRegressor)
    )
    return ours(max_depth=depth, prune="none"), peer(max_depth=depth, random_state=0)


def peak_memory(what: str, estimator, features: np.ndarray, target: np.ndarray) -> None:
    tracemalloc.start()
    estimator.fit(features, target)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    report(what, 1 + peak / features.nbytes, at_most=4, detail=f"{peak / 1e6:.0f} MB and the table itself")


def small() -> None:
    data = table(SMALL, 2)
    race("100,000 rows, two classes, depth 10", *pair(2, 10), data, at_least=4)
    race("100,000 rows, regression, depth 10", *pair(0, 10), table(SMALL, 0), at_least=4)
    (full, peer), default = pair(2, None), TreeClassifier()
    peer_time, full_time, default_time = best_times(
        lambda: peer.fit(*data), lambda: full.fit(*data), lambda: default.fit(*data)
    )
    report_fit("100,000 rows, two classes, unlimited depth", full, full_time, peer, peer_time, at_least=4)
    what = "100,000 rows, default fit (six trees), against one tree"
    report_fit(what, default, default_time, peer, peer_time, at_least=2)


def large() -> None:
    features, target = data = table(LARGE, 2)
    ours, peer = pair(2, 10)
    race("1,000,000 rows, two classes, depth 10", ours, peer, data, at_least=10)
    our_time, peer_time = best_times(
        lambda: ours.predict(features), lambda: peer.predict(features), repeats=5
    )
    detail = f"{our_time:.3f} s against {peer_time:.3f} s"
    report("predict, 1,000,000 rows, depth 10", peer_time / our_time, at_least=1.5, detail=detail)
    peak_memory("peak memory over the table's size, depth 10", ours, features, target)
    peak_memory("peak memory over the table's size, unlimited depth", pair(2, None)[0], features, target)
    approximate = lightgbm.LGBMClassifier(n_estimators=1, max_depth=10, num_leaves=1024, n_jobs=1, verbose=-1)
    our_time, peer_time = best_times(lambda: ours.fit(*data), lambda: approximate.fit(*data))
    detail = f"{our_time:.2f} s against {peer_time:.2f} s"
    report("1,000,000 rows, depth 10, against one LightGBM tree", peer_time / our_time, detail=detail)


def others() -> None:
    features, target = data = table(SMALL, 2)
    entropy = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0)
    race(
        "100,000 rows, C4.5 with pruning, against an entropy tree",
        TreeClassifier(algorithm="c45"),
        entropy,
        data,
        at_least=2,
    )
    race("100,000 rows, five classes, depth 10", *pair(5, 10), table(SMALL, 5), at_least=4)

    mixed = pd.DataFrame(features.round(2)).add_prefix("x")
    for name in mixed.columns[:8]:
        mixed[name] = pd.qcut(mixed[name], 10, labels=list("jcfahdibge")).astype(object)
    mixed = mixed.mask(np.random.default_rng(0).random(mixed.shape) < 0.05)
    one_hot = pd.get_dummies(mixed).to_numpy(np.float32)
    race(
        "100,000 rows with categories and missing values, depth 10",
        *pair(2, 10),
        (mixed, target),
        at_least=4,
        peer_data=(one_hot, target),
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (small, others, large)}
    print("Speed is the peer's time over treegen's, on one thread")
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
