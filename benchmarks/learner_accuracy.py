"""The default fit beside a scikit-learn tree whose `ccp_alpha` is tuned by cross-validation.

    python -m benchmarks.learner_accuracy [CSV ...]

Each table has its target last and is split 70/30 SPLITS times, 5 unless that variable is set. The tables that
ship with scikit-learn are used when none is named. A target of more than 20 numbers is regression.
"""

import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from treegen import TreeClassifier, TreegenWarning, TreeRegressor

SPLITS = int(os.environ.get("SPLITS", 5))
MOST_ALPHAS = 30
BUNDLED = ("iris", "wine", "breast_cancer", "digits", "diabetes")


def tuned(tree, features: np.ndarray, target: pd.Series):
    """Tries the geometric midpoints of the pruning path. The largest of equally good ones wins."""
    path = np.unique(np.maximum(tree.cost_complexity_pruning_path(features, target).ccp_alphas, 0))
    alphas = np.sqrt(path[1:] * path[:-1])[::-1]
    places = np.unique(np.linspace(0, len(alphas) - 1, MOST_ALPHAS).astype(int))
    search = GridSearchCV(tree, {"ccp_alpha": alphas[places]}, cv=KFold(5, shuffle=True, random_state=0))
    return search.fit(features, target).best_estimator_


def compare(table: pd.DataFrame) -> np.ndarray:
    """The mean score of treegen and of the peer, and then their mean numbers of leaves."""
    features, target = table.iloc[:, :-1], table.iloc[:, -1]
    one_hot = pd.get_dummies(features).to_numpy(float)
    is_regression = pd.api.types.is_numeric_dtype(target) and target.nunique() > 20
    our_kind = TreeRegressor if is_regression else TreeClassifier
    peer_kind = DecisionTreeRegressor if is_regression else DecisionTreeClassifier
    results = []
    for train, test in ShuffleSplit(SPLITS, test_size=0.3, random_state=0).split(table):
        ours = our_kind().fit(features.iloc[train], target.iloc[train])
        peer = tuned(peer_kind(random_state=0), one_hot[train], target.iloc[train])
        truth = target.iloc[test]
        scores = ours.score(features.iloc[test], truth), peer.score(one_hot[test], truth)
        results.append((*scores, ours.n_leaves_, peer.get_n_leaves()))
    return np.mean(results, axis=0)


def main() -> None:
    warnings.simplefilter("ignore", TreegenWarning)
    tables = {
        Path(path).stem: pd.read_csv(path, keep_default_na=False, na_values="") for path in sys.argv[1:]
    } or {name: getattr(datasets, f"load_{name}")(as_frame=True).frame for name in BUNDLED}
    line = "{:<20} score {:.3f} against {:.3f}   leaves {:6.1f} against {:6.1f}".format
    print("Test accuracy or R², and size: treegen's defaults against a tuned scikit-learn tree")
    results = []
    for name, table in tables.items():
        results.append(compare(table))
        print(line(name, *results[-1]), flush=True)
    print(line("mean", *np.mean(results, axis=0)))


if __name__ == "__main__":
    main()
