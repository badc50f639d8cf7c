"""CatBoost's JSON format."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from treegen.errors import ModelImportError, plural
from treegen.importers.catboost.categories import OneHotFeatures, unsigned
from treegen.importers.fields import ModelField
from treegen.importers.lowering.transforms import FLOAT32, to_float32
from treegen.importers.source import CUSTOM_OBJECTIVE, SourceLeaf, SourceModel, SourceSplit, SourceTree
from treegen.rules.ast.nodes import Link
from treegen.rules.syntax.literals import format_name
from treegen.rules.value_sets import NumberSet, at_most, one_of

_IDENTITY = (
    *("RMSE", "MAE", "MAPE", "Quantile", "Expectile", "LogLinQuantile", "Lq", "Huber", "LogCosh", "Cox"),
    *("SurvivalAft", "QueryRMSE", "QuerySoftMax", "GroupQuantile", "PairLogit", "PairLogitPairwise"),
    *("YetiRank", "YetiRankPairwise", "LambdaMart", "StochasticFilter", "StochasticRank"),
)
_LINKS: dict[str, Link] = {
    **dict.fromkeys(_IDENTITY, "identity"),
    **dict.fromkeys(("Poisson", "Tweedie"), "exp"),
    **dict.fromkeys(("Logloss", "CrossEntropy", "Focal", "MultiClassOneVsAll"), "sigmoid"),
    "MultiClass": "softmax",
}
_MAX_SYMMETRIC_DEPTH = 16
_MAX_ONE_HOT_SIZE = 255
_MAX_FEATURES = 1_000_000

_SplitTest = tuple[int, NumberSet]
"""A feature, and its values that go left."""
_Shape = list[SourceSplit | tuple[int, Sequence[float]]]
"""A tree whose leaves each have a number, and a value for every margin."""


class CatBoostFile:
    """Reads a parsed CatBoost model."""

    def __init__(self, document: Any) -> None:
        self.top = ModelField(document, "the model")
        self.info, features = self.top["model_info"], self.top["features_info"]
        self.numbers = _by_index(_listed(features, "float_features"))
        self.categories = _by_index(_listed(features, "categorical_features"))
        self.names = self._names()
        if statistics := _listed(features, "ctrs"):
            raise self._statistics_error(statistics)
        self.loss = self._loss()
        scale, bias = self.top["scale_and_bias"].listed(2)
        self.scale = scale.real()
        self.start = bias.floats() if isinstance(bias.data, list) else [bias.real()]
        is_multiclass = self.loss.startswith("MultiClass")
        if not self.start or (len(self.start) > 1) != is_multiclass:
            raise bias.error(f"has {plural(len(self.start), 'value')}, which does not suit {self.loss}")
        if self.loss == "MultiClassOneVsAll" and len(self.start) == 2:
            raise ModelImportError("it is MultiClassOneVsAll with two classes; train it with Logloss")
        self.one_hot = OneHotFeatures(self.names, _listed(features, "cat_features_hash"))

    def model(self) -> SourceModel:
        is_symmetric = "trees" not in self.top
        read = self._symmetric if is_symmetric else self._nested
        listed = self.top["oblivious_trees" if is_symmetric else "trees"].typed(list)
        shapes = (read(ModelField(tree, f"tree {index}")) for index, tree in enumerate(listed))
        source = SourceModel(
            "CatBoost model",
            [self._tree(shape, margin) for shape in shapes for margin in range(len(self.start))],
            len(self.names),
            None if self.names == [f"x{index}" for index in range(len(self.names))] else self.names,
            link=_LINKS[self.loss],
            start=[bias + 0.0 for bias in self.start],
            steps=(FLOAT32,),
            hashed_levels=self.one_hot.levels,
        )
        if source.link not in ("sigmoid", "softmax"):
            return source
        return replace(source, labels=self._labels(), cutoff=self._cutoff())

    def class_places(self) -> list[int]:
        """Return where the classes that had training rows stand among all that were declared."""
        return self.info["class_params"]["class_to_label"].integers(max(len(self.start), 2))

    def _labels(self) -> Sequence[Any]:
        if "class_params" not in self.info and len(self.start) == 1:
            return range(2)
        names, places = self.info["class_params"]["class_names"], self.class_places()
        if not names.typed(list):
            return places
        if not all(0 <= place < len(names.data) for place in places):
            raise names.error("lacks some of the classes")
        return [names.data[place] for place in places]

    def _cutoff(self) -> float | None:
        if len(self.start) > 1 or "binclass_probability_threshold" not in self.info:
            return None
        cutoff = self.info["binclass_probability_threshold"]
        if not 0 <= cutoff.real() <= 1:
            raise cutoff.refuse("from 0 to 1")
        return None if cutoff.real() == 0.5 else cutoff.real() + 0.0

    def _loss(self) -> str:
        if "params" not in self.info or "loss_function" not in self.info["params"]:
            raise ModelImportError(
                "it records no loss_function, so how its sum becomes a prediction is unknown"
            )
        loss = self.info["params"]["loss_function"]["type"].text()
        if loss.startswith(("PythonUserDefined", "User")):
            raise ModelImportError(CUSTOM_OBJECTIVE)
        if loss not in _LINKS:
            raise ModelImportError(f"its loss_function {loss:.60} is not one that treegen can reproduce")
        return loss

    def _names(self) -> list[str]:
        """Return the features' names. Those that `drop_unused_features` took out are named by position."""
        features = [*self.numbers.values(), *self.categories.values()]
        stored = {
            _flat_index(feature): feature["feature_id"].text() if "feature_id" in feature else ""
            for feature in features
        }
        if len(stored) < len(features) or max(stored, default=0) >= _MAX_FEATURES:
            raise self.top["features_info"].error(
                f"must give each feature its own place below {_MAX_FEATURES:,}"
            )
        names = [f"x{place}" for place in range(max(stored, default=0) + 1)]
        # A model fitted on an array calls its features by their positions, or nothing.
        if all(name in ("", str(place)) for place, name in stored.items()):
            return names
        return [stored.get(place, name) for place, name in enumerate(names)]

    def _statistics_error(self, statistics: list[ModelField]) -> ModelImportError:
        places = {
            _flat_index(_chosen(self.categories, element["cat_feature_index"]))
            for statistic in statistics
            for element in statistic["elements"].listed()
            if element["combination_element"].data == "cat_feature_value"
        }
        names = ", ".join(format_name(self.names[place]) for place in sorted(places))
        return ModelImportError(
            f"it uses target statistics (CTRs) of {names:.150}, which treegen does not reproduce; train with "
            f"one_hot_max_size={_MAX_ONE_HOT_SIZE}, and group the categories of a column that has more"
        )

    def _test(self, split: ModelField) -> _SplitTest:
        if split["split_type"].choice("FloatFeature", "OneHotFeature") == "OneHotFeature":
            place = _flat_index(_chosen(self.categories, split["cat_feature_index"]))
            self.one_hot.tested.setdefault(place, set()).add(hashed := unsigned(split["value"]))
            return place, ~one_of([float(hashed)])
        feature = _chosen(self.numbers, split["float_feature_index"])
        treatment = feature["nan_value_treatment"].choice("AsIs", "AsFalse", "AsTrue")
        # `nan_mode="Max"` holds only for a feature that had missing values in training.
        is_missing_highest = treatment == "AsTrue" and feature["has_nans"].typed(bool)
        border = to_float32(split["border"].threshold(split["border"].real()))
        return _flat_index(feature), at_most(border, not is_missing_highest)

    def _symmetric(self, tree: ModelField) -> _Shape:
        """Read an oblivious tree. Each level's test gives one bit of the leaf's number, the lowest first."""
        tests = [self._test(split) for split in _listed(tree, "splits")]
        if len(tests) > _MAX_SYMMETRIC_DEPTH:
            raise tree["splits"].error(f"has more than CatBoost's limit of {_MAX_SYMMETRIC_DEPTH} levels")
        size = len(self.start)
        values = tree["leaf_values"].floats(size << len(tests))
        shape: _Shape = []
        for level, test in enumerate(tests):
            below = len(shape) + 2**level
            shape += [SourceSplit(*test, below + path, below + path + 2**level) for path in range(2**level)]
        return [*shape, *((leaf, values[leaf * size : (leaf + 1) * size]) for leaf in range(2 ** len(tests)))]

    def _nested(self, tree: ModelField) -> _Shape:
        """Read a non-symmetric tree.

        Leaves are numbered from left to right, but a leaf comes before the subtree beside it.
        """
        shape: dict[int, SourceSplit | tuple[int, Sequence[float]]] = {}
        pending, nodes, leaves = [(0, tree.data)], 1, 0
        while pending:
            index, data = pending.pop()
            node = ModelField(data, f"node {index} of {tree.path}")
            if "split" in node:
                shape[index] = SourceSplit(*self._test(node["split"]), nodes, nodes + 1)
                children = [(nodes + 1, node["right"]), (nodes, node["left"])]
                children.sort(key=lambda child: "split" not in child[1])
                pending += [(place, child.data) for place, child in children]
                nodes += 2
            else:
                size = len(self.start)
                shape[index] = leaves, node["value"].floats(size) if size > 1 else [node["value"].real()]
                leaves += 1
        return [shape[index] for index in range(nodes)]

    def _tree(self, shape: _Shape, margin: int) -> SourceTree:
        nodes: list[SourceSplit | SourceLeaf] = []
        for node in shape:
            if isinstance(node, SourceSplit):
                nodes.append(node)
            else:
                number, values = node
                nodes.append(SourceLeaf(number, values[margin] * self.scale))
        return SourceTree(nodes, margin)


def _listed(holder: ModelField, key: str) -> list[ModelField]:
    """Read a list, which CatBoost leaves out or writes as null if it is empty."""
    return holder[key].listed() if holder.has(key) else []


def _by_index(features: list[ModelField]) -> dict[int, ModelField]:
    return {feature["feature_index"].integer(): feature for feature in features}


def _flat_index(feature: ModelField) -> int:
    """Return a feature's index among the features of all types."""
    return feature["flat_feature_index"].integer()


def _chosen(features: dict[int, ModelField], index: ModelField) -> ModelField:
    if index.integer() not in features:
        raise index.error("names a feature that the model does not have")
    return features[index.integer()]
