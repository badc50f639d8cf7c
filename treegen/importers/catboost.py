"""CatBoost models with number and one-hot features, read from CatBoost's JSON format.

A model keeps only 32-bit hashes of its categories, whose names have to be found. The catboost package is
needed only to get a model's JSON and to hash names. Run as a script, this converts a `.cbm` file to JSON.
"""

import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from treegen.errors import ModelImportError, option, plural, require
from treegen.importers.fields import ModelField, parse_json
from treegen.importers.lowering.columns import rule_values
from treegen.importers.lowering.transforms import FLOAT32, to_float32
from treegen.importers.source import (
    CUSTOM_OBJECTIVE,
    ColumnHints,
    HashedLevels,
    SourceLeaf,
    SourceModel,
    SourceSplit,
    SourceTree,
)
from treegen.rules.ast.nodes import Kind, Link, Value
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
_NO_HASH = -1

_SplitTest = tuple[int, NumberSet]
"""A feature, and its values that go left."""
_Shape = list[SourceSplit | tuple[int, Sequence[float]]]
"""A tree whose leaves each have a number, and a value for every margin."""

_TEXT_OR_EMBEDDING = (
    "it has text or embedding features, which rules cannot compute; "
    "train without text_features and embedding_features"
)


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
        self.one_hot = _OneHotFeatures(self.names, _listed(features, "cat_features_hash"))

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
            self.one_hot.tested.setdefault(place, set()).add(hashed := _unsigned(split["value"]))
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


class _OneHotFeatures:
    """Matches the hashes that the trees test with names of categories.

    `stored` is the table of names that a file has if it was saved with `pool=`.
    """

    def __init__(self, names: Sequence[str], stored: list[ModelField]) -> None:
        self.tested: dict[int, set[int]] = {}
        """The hashes that the trees compare each feature with."""
        self.spellings: dict[int, Mapping[Value, str]] = {}
        """Once `levels` has found them: each feature's values, as the text that CatBoost hashes."""
        self._names = names
        self._hashes = _by_text(stored)
        self._stored = {hashed: text for text, hashed in self._hashes.items()}

    def levels(self, known: ColumnHints) -> dict[int, HashedLevels]:
        return {index: self._levels(index, known) for index in self.tested}

    def _levels(self, index: int, known: ColumnHints) -> HashedLevels:
        name, given = format_name(self._names[index]), known.levels.get(index)
        wanted = self.tested[index]
        if given is not None:
            readings = _readings_of_list(rule_values(given, f"the categories of {name}"))
        else:
            readings = [{value: _spelled(value) for value in values} for values in known.samples(index)]
        fitting = [reading for reading in readings if not self._unnamed(wanted, reading)]
        if given is not None and len(fitting) > 1:
            raise ModelImportError(
                f"the {option('categories')} of {name:.60} could be the numbers that the model saw, or stand "
                f"for its codes 0, 1, 2, ...; give the table that it was trained on with {option('data')}"
            )
        if fitting:
            spellings = fitting[0]
        elif given is None and wanted <= self._stored.keys():
            texts = sorted(self._stored[hashed] for hashed in wanted)
            spellings = dict(zip(_as_kind(texts, known.kinds.get(index)), texts, strict=True))
        else:
            unnamed = min((self._unnamed(wanted, reading) for reading in readings), default=len(wanted))
            raise ModelImportError(
                f"CatBoost stores only hashes of categories, and {name:.60} has "
                f"{plural(unnamed, 'category', 'categories')} with no known name; give the training table, "
                f"with missing categories filled in as they were, in {option('data')}, "
                f"or all the names in {option('categories')}"
            )
        self.spellings[index] = spellings
        hashes = {value: self._hashes.get(text, _NO_HASH) for value, text in spellings.items()}
        return HashedLevels(hashes, is_complete=bool(fitting))

    def _unnamed(self, wanted: set[int], spellings: Mapping[Value, str]) -> int:
        """Count the hashes that belong to none of these values."""
        if (texts := set(spellings.values()) - self._hashes.keys()) and not wanted <= self._stored.keys():
            self._hashes |= _by_text(_hash_table(sorted(texts)))
        return len(wanted.difference(map(self._hashes.get, spellings.values())))


def _unsigned(hashed: ModelField) -> int:
    """Read a hash without its sign. The splits hold it with one, and the table of names without."""
    return hashed.integer(minimum=-(2**31)) % 2**32


def _by_text(table: list[ModelField]) -> dict[str, int]:
    return {entry["value"].text(): _unsigned(entry["hash"]) for entry in table}


def _readings_of_list(values: Sequence[Value]) -> list[dict[Value, str]]:
    """Return the ways that the model may have seen the values: as themselves, or as positions."""
    named = {value: _spelled(value) for value in values}
    coded = {value: str(code) for code, value in enumerate(values)}
    return [named] if named == coded else [named, coded]


def _spelled(value: Value) -> str:
    """Return the text that CatBoost hashes for a value. It writes a boolean as 0 or 1."""
    is_whole = isinstance(value, bool | float) and float(value).is_integer()
    return f"{value:.0f}" if is_whole else str(value)


def _as_kind(names: list[str], kind: Kind | None) -> Sequence[Value]:
    """Return the names as numbers if a table shows numbers and each is a whole one as CatBoost spells it."""
    if kind == "number" and all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", name) for name in names):
        return list(map(float, names))
    return names


def as_json(model: Any, pool: Any = None) -> bytes:
    """Return a model's JSON. With `pool`, it holds the names of the categories too."""
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise ModelImportError(_TEXT_OR_EMBEDDING)
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", pool=pool)
        return path.read_bytes()


def cbm_as_json(content: bytes) -> bytes:
    """Convert a `.cbm` file to JSON. That runs in another process, as a damaged file can crash CatBoost."""
    if find_spec("catboost") is None:
        raise ModelImportError(
            "a .cbm file needs catboost: pip install catboost, or save the model as JSON with "
            'save_model("model.json", format="json", pool=POOL)'
        )
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, input=content, capture_output=True, env=environment)
    if done.returncode == 0:
        return done.stdout
    if _TEXT_OR_EMBEDDING.encode() in done.stderr:
        raise ModelImportError(_TEXT_OR_EMBEDDING)
    cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] if done.returncode == 1 else ""
    raise ModelImportError(f"CatBoost cannot read it ({cause or 'it crashed'!a:.200})")


def _hash_table(texts: Sequence[str]) -> list[ModelField]:
    """Return the hashes of the texts. CatBoost shows them only in a model's file, so a stub is saved."""
    catboost = require("catboost", "naming the categories of a CatBoost model that was saved without pool=")
    stub = catboost.CatBoostRegressor(iterations=1, silent=True, allow_writing_files=False, thread_count=1)
    stub.fit([[0, "a"], [1, "a"]], [0, 1], cat_features=[1])
    saved = as_json(stub, catboost.Pool([[0, text] for text in texts], cat_features=[1]))
    document = ModelField(parse_json(saved.decode(), "the hashes"), "the hashes")
    return document["features_info"]["cat_features_hash"].listed()


if __name__ == "__main__":
    loaded = require("catboost", "a .cbm file").CatBoost().load_model(blob=sys.stdin.buffer.read())
    sys.stdout.buffer.write(as_json(loaded))
