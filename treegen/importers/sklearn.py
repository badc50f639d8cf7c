"""scikit-learn's trees, forests, bagging and gradient boosting."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from treegen.errors import ModelImportError
from treegen.importers.lowering.columns import is_missing
from treegen.importers.lowering.transforms import FLOAT32
from treegen.importers.pipelines import sklearn_name
from treegen.importers.source import ReferenceModel, SourceLeaf, SourceModel, SourceSplit, SourceTree
from treegen.rules.ast.nodes import Link
from treegen.rules.value_sets import at_most, one_of

# For each link class: its inverse in the rule language, and the factor on the margin before it.
_LINKS: dict[str, tuple[Link, float]] = {
    "IdentityLink": ("identity", 1.0),
    "LogLink": ("exp", 1.0),
    "LogitLink": ("sigmoid", 1.0),
    "HalfLogitLink": ("sigmoid", 2.0),
    "MultinomialLogit": ("softmax", 1.0),
}


def _source(estimator: Any, trees: list[SourceTree], **facts: Any) -> SourceModel:
    names = getattr(estimator, "feature_names_in_", None)
    outputs = getattr(estimator, "predict_proba", estimator.predict)
    return SourceModel(
        f"scikit-learn {type(estimator).__name__}",
        trees,
        estimator.n_features_in_,
        names=None if names is None else list(names),
        labels=getattr(estimator, "classes_", ()),
        reference=ReferenceModel(outputs, getattr(estimator, "apply", None)),
        **facts,
    )


def _tree(estimator: Any, factor: float = 1.0, margin: int = 0, output: int = 0) -> SourceTree:
    """Read one output of a fitted tree. `factor` multiplies a regressor's leaves."""
    tree = estimator.tree_
    if np.any(getattr(estimator, "is_categorical_", None)):
        raise ModelImportError("it is a tree with categorical_features, which treegen does not read")
    if hasattr(estimator, "classes_"):
        weights = tree.value[:, output, : tree.n_classes[output]]
        totals = weights.sum(axis=1, keepdims=True)
        # From scikit-learn 1.4 on these are the probabilities, and dividing again could move a last bit.
        values = (weights if np.allclose(totals, 1, rtol=1e-12, atol=0) else weights / totals).tolist()
    else:
        values = (tree.value[:, output, 0] * factor).tolist()
    # Under these criteria the impurity is the variance. With several outputs it is their mean.
    has_variances = estimator.criterion in ("squared_error", "friedman_mse") and tree.n_outputs == 1
    spreads = np.sqrt(np.maximum(tree.impurity, 0)).tolist() if has_variances else [None] * tree.node_count
    arrays = (tree.children_left, tree.children_right, tree.feature, tree.threshold, tree.missing_go_to_left)
    rows = zip(*(array.tolist() for array in (*arrays, tree.weighted_n_node_samples)), strict=True)
    nodes: list[SourceSplit | SourceLeaf] = [
        SourceLeaf(index, values[index], weight, spreads[index])
        if left < 0
        else SourceSplit(feature, at_most(limit, bool(missing_left)), left, right)
        for index, (left, right, feature, limit, missing_left, weight) in enumerate(rows)
    ]
    return SourceTree(nodes, margin)


def _averaging(source: SourceModel) -> SourceModel:
    return replace(source, combine="mean", start=(0.0,) * max(len(source.labels), 1))


def _read_tree_or_forest(estimator: Any) -> SourceModel:
    first, *others = (_one_output(estimator, output) for output in range(estimator.n_outputs_))
    return replace(first, further_outputs=others)


def _one_output(estimator: Any, output: int) -> SourceModel:
    is_forest = hasattr(estimator, "estimators_")
    trees = [_tree(member, output=output) for member in (estimator.estimators_ if is_forest else [estimator])]
    source = _source(estimator, trees, combine="single", steps=(FLOAT32,))
    if estimator.n_outputs_ > 1:
        labels = estimator.classes_[output] if hasattr(estimator, "classes_") else ()

        def predict(rows: Any) -> Any:
            return (
                estimator.predict_proba(rows)[output] if len(labels) else estimator.predict(rows)[:, output]
            )

        source = replace(source, labels=labels, reference=ReferenceModel(predict, estimator.apply))
    if is_forest:
        return _averaging(source)
    tree = estimator.tree_
    return replace(source, is_weighted=not np.array_equal(tree.weighted_n_node_samples, tree.n_node_samples))


def _read_bagging(bagging: Any) -> SourceModel:
    members = list(zip(bagging.estimators_, bagging.estimators_features_, strict=True))
    task = "Classifier" if hasattr(bagging, "classes_") else "Regressor"
    for member, _ in members:
        if sklearn_name(member) not in (f"DecisionTree{task}", f"ExtraTree{task}"):
            raise ModelImportError(
                f"it bags {type(member).__name__}; only DecisionTree{task} and ExtraTree{task} can be read"
            )
        if member.n_outputs_ > 1:
            raise ModelImportError("it is Bagging with several outputs; use a random forest or extra trees")

    def leaves(rows: Any) -> Any:
        matrix = rows.tocsr() if hasattr(rows, "tocsr") else np.asarray(rows)
        return np.column_stack([member.apply(matrix[:, features]) for member, features in members])

    classes = len(getattr(bagging, "classes_", ()))
    trees = [_bagged_tree(member, features.tolist(), classes) for member, features in members]
    reference = ReferenceModel(getattr(bagging, "predict_proba", bagging.predict), leaves)
    return _averaging(replace(_source(bagging, trees, steps=(FLOAT32,)), reference=reference))


def _bagged_tree(member: Any, features: list[int], classes: int) -> SourceTree:
    """Read a member, renumbering its own features and the classes that its sample had."""

    def renumbered(node: SourceSplit | SourceLeaf) -> SourceSplit | SourceLeaf:
        if isinstance(node, SourceSplit):
            return node._replace(feature=features[node.feature])
        if not isinstance(node.value, list):
            return node
        shares = dict(zip(member.classes_.tolist(), node.value, strict=True))
        return node._replace(value=[shares.get(code, 0.0) for code in range(classes)])

    return SourceTree(list(map(renumbered, _tree(member).nodes)))


def _link(booster: Any) -> tuple[Link, float]:
    link = type(booster._loss.link)
    if link.__name__ not in _LINKS or not link.__module__.startswith("sklearn."):
        raise ModelImportError(f"it has a custom loss with the link {link.__name__}")
    return _LINKS[link.__name__]


def _read_gradient_boosting(booster: Any) -> SourceModel:
    first = booster.init_
    is_dummy = type(first).__module__ == "sklearn.dummy" and first.strategy != "stratified"
    if not (is_dummy or isinstance(first, str)):
        raise ModelImportError(
            f"it starts from the predictions of {type(first).__name__} (init), not a constant"
        )
    link, factor = _link(booster)
    start = booster._raw_predict_init(np.zeros((1, booster.n_features_in_)))[0] * factor
    trees = [
        _tree(regressor, booster.learning_rate * factor, margin)
        for stage in booster.estimators_
        for margin, regressor in enumerate(stage)
    ]
    return _source(booster, trees, link=link, start=start.tolist(), margin_scale=factor, steps=(FLOAT32,))


def _read_histogram_boosting(booster: Any) -> SourceModel:
    link, factor = _link(booster)
    order, levels = list(range(booster.n_features_in_)), {}
    if booster.is_categorical_ is not None:
        # The trees see the categories first, as codes.
        order.sort(key=lambda index: not booster.is_categorical_[index])
        encoder = booster._preprocessor.named_transformers_["encoder"]
        for index, listed in zip(order, encoder.categories_, strict=False):
            levels[index] = [level for level in listed if level is None or not is_missing(level)]
    trees = [
        SourceTree(list(_histogram_nodes(predictor, order, factor)), margin)
        for stage in booster._predictors
        for margin, predictor in enumerate(stage)
    ]
    start = (np.ravel(booster._baseline_prediction) * factor).tolist()
    return _source(booster, trees, link=link, start=start, margin_scale=factor, levels=lambda known: levels)


def _histogram_nodes(predictor: Any, order: list[int], factor: float) -> Iterator[SourceSplit | SourceLeaf]:
    fields = ["is_leaf", "value", "feature_idx", "left", "right", "missing_go_to_left", "is_categorical"]
    for index, node in enumerate(predictor.nodes[[*fields, "num_threshold", "bitset_idx"]].tolist()):
        is_leaf, value, feature, left, right, missing_left, is_category, limit, bitset = node
        if is_leaf:
            yield SourceLeaf(index, value * factor)
        elif is_category:
            words = predictor.raw_left_cat_bitsets[bitset].tolist()
            codes = (float(code) for code in range(32 * len(words)) if words[code // 32] >> code % 32 & 1)
            yield SourceSplit(order[feature], one_of(codes, bool(missing_left)), left, right)
        else:
            yield SourceSplit(order[feature], at_most(limit, bool(missing_left)), left, right)


READERS: dict[str, Callable[[Any], SourceModel]] = {
    family + task: reader
    for family, reader in {
        **dict.fromkeys(("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"), _read_tree_or_forest),
        "Bagging": _read_bagging,
        "GradientBoosting": _read_gradient_boosting,
        "HistGradientBoosting": _read_histogram_boosting,
    }.items()
    for task in ("Classifier", "Regressor")
}
