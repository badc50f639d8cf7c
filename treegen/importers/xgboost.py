"""XGBoost's saved models, from JSON or UBJSON."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from treegen.errors import ModelImportError, option, plural, warn
from treegen.importers.fields import ModelField, parse_json
from treegen.importers.lowering.transforms import FLOAT32, Recode, Transform, to_float32
from treegen.importers.options import ImportOptions
from treegen.importers.source import ColumnHints, Levels, SourceLeaf, SourceModel, SourceSplit, SourceTree
from treegen.rules.ast.nodes import Link
from treegen.rules.syntax.literals import format_name
from treegen.rules.value_sets import INFINITY, NumberSet, at_most, between, next_below

_IDENTITY = (
    *("reg:squarederror", "reg:linear", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror"),
    *("reg:quantileerror", "binary:logitraw", "rank:pairwise", "rank:ndcg", "rank:map"),
)
_LINKS: dict[str, Link | Literal["step"]] = {
    **dict.fromkeys(_IDENTITY, "identity"),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "sigmoid"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"), "exp"),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), "softmax"),
    "binary:hinge": "step",
}
_INTEGER_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), start=9))
_CODE_LIMIT = 2**24
_CLASS_LIMIT = 100_000


class XGBoostFile:
    """Reads a parsed XGBoost model.

    `wrapper` is "classifier" or "regressor" for a scikit-learn wrapper in memory. A file records it.
    """

    def __init__(self, document: Any, options: ImportOptions, wrapper: str | None = None) -> None:
        self.options = options
        top = ModelField(document, "the model")
        self.version = top["version"].integers() if "version" in top else []
        self.learner = learner = top["learner"]
        self.attributes = learner["attributes"]
        # What a wrapper adds to its file. In XGBoost 1 that includes `missing` and `classes_`.
        is_saved = wrapper is None and "scikit_learn" in self.attributes
        settings = self.attributes["scikit_learn"].text() if is_saved else "{}"
        self.saved = ModelField(parse_json(settings, "`scikit_learn`"), "`scikit_learn`")
        self.wrapper = wrapper or _wrapper_kind(self.saved)
        self.objective = learner["objective"]["name"].text()
        if self.objective not in _LINKS:
            raise ModelImportError(
                f"its objective {self.objective:.60} is not one that treegen can reproduce"
            )
        if self.objective == "binary:logitraw" and self.version < [1, 3, 1]:
            raise ModelImportError(
                "XGBoost before 1.3.1 starts binary:logitraw from another margin than later versions do; "
                "load it in the later version that scores it, and save it again"
            )
        self.link = _LINKS[self.objective]
        self.sizes = learner["learner_model_param"]
        if "num_target" in self.sizes and (targets := self.sizes["num_target"].integer()) > 1:
            raise ModelImportError(f"it has several outputs ({targets}); fit one XGBoost model for each")
        self.margins = max(self.sizes["num_class"].integer(), 1)
        if (self.margins > 1) != (self.link == "softmax") or self.margins > _CLASS_LIMIT:
            raise self.sizes["num_class"].error(f"is {self.margins}, which does not suit {self.objective}")
        self.booster = learner["gradient_booster"]
        if (kind := self.booster["name"].text()) not in ("gbtree", "dart"):
            raise ModelImportError(f"its booster is {kind:.60}, which is not made of trees")
        self.forest = (self.booster["gbtree"] if kind == "dart" else self.booster)["model"]
        self.ends = self._round_ends()
        self.rounds = self._rounds()

    def model(self) -> SourceModel:
        width = self.sizes["num_feature"].integer(minimum=1)
        names, types = (self._per_feature(key, width) for key in ("feature_names", "feature_types"))
        missing = to_float32(self._missing())
        steps: tuple[Transform, ...] = (
            (FLOAT32,) if math.isnan(missing) else (FLOAT32, Recode({missing: math.nan}))
        )
        trees = self._trees()
        return SourceModel(
            "XGBoost model",
            trees,
            width,
            names or None,
            self._labels(),
            link=self.link,
            start=self._start(),
            steps=steps,
            levels=partial(self._levels, names, width)
            if "cats" in self.forest
            else partial(self._table_levels, names, types, trees),
            wants_pandas_categories=True,
            booleans=[index for index, kind in enumerate(types) if kind == "i"],
            missing_number=self._missing(),
            sparse_zero_is_missing=True,
            adds_in_float32=True,
        )

    def _missing(self) -> float:
        if self.options.missing is not None:
            return self.options.missing
        return math.nan if not self.saved.has("missing") else self.saved["missing"].real()

    def _per_feature(self, key: str, width: int) -> list[str]:
        return self.learner[key].texts(width) if self.learner.typed(dict).get(key) else []

    def _labels(self) -> Sequence[Any]:
        codes = self._class_codes()
        return self.saved["classes_"].entries(len(codes)) if codes and "classes_" in self.saved else codes

    def _class_codes(self) -> range:
        if self.link == "softmax":
            return range(self.margins)
        if self.wrapper == "classifier":
            if self.link not in ("sigmoid", "step"):
                raise ModelImportError(
                    f"it is a classifier whose objective {self.objective} gives no probabilities"
                )
            return range(2)
        is_binary = self.objective in ("binary:logistic", "binary:hinge")
        return range(2) if is_binary and self.wrapper != "regressor" else range(0)

    def _start(self) -> list[float]:
        """Return each margin's starting value: `base_score` through the inverse of the link."""
        given = self.sizes["base_score"].split(",").floats()
        if len(given) not in (1, self.margins):
            raise self.sizes["base_score"].error(f"must have {plural(self.margins, 'value')}")
        # XGBoost works this out in float32, which shows where the score is near 1.
        with np.errstate(all="ignore"):
            start = np.array(given, dtype=np.float32)
            if self.link == "sigmoid":
                start = -np.log(1 / start.clip(1e-6, 1 - np.float32(1e-6)) - 1)
            elif self.link == "exp":
                start = np.log(start)
        return [float(str(margin)) + 0.0 for margin in start] * (self.margins // len(given))

    def _round_ends(self) -> Sequence[int]:
        """Return how many trees there are after each number of rounds."""
        count = len(self.forest["trees"].typed(list))
        if "iteration_indptr" in self.forest:
            ends: Sequence[int] = self.forest["iteration_indptr"].integers()
        else:
            shape = self.forest["gbtree_model_param"]
            parallel = shape["num_parallel_tree"].integer(minimum=1) if "num_parallel_tree" in shape else 1
            ends = range(0, count + 1, parallel * self.margins)
        if (
            not ends
            or ends[0] != 0
            or ends[-1] != count
            or any(first >= second for first, second in pairwise(ends))
        ):
            raise ModelImportError(f"its rounds do not divide up its {plural(count, 'tree')}")
        return ends

    def _rounds(self) -> int:
        """Return how many rounds to import. A wrapper predicts with its best, and a booster with all."""
        total, rounds = len(self.ends) - 1, self.options.rounds
        if rounds is None and "best_iteration" in self.attributes:
            best = self.attributes["best_iteration"].integer() + 1
            if self.wrapper:
                rounds = best
            elif best < total:
                warn(
                    f"all {total:,} rounds are imported, as Booster.predict uses them; "
                    f"early stopping found the first {best:,} best, which {option('rounds', best)} takes"
                )
        if rounds is not None and not 1 <= rounds <= total:
            raise ModelImportError(f"it has {plural(total, 'round')}, so {rounds:,} cannot be taken")
        return rounds or total

    def _trees(self) -> list[SourceTree]:
        trees = self.forest["trees"].typed(list)
        margins = self.forest["tree_info"].integers(len(trees))
        if not all(0 <= margin < self.margins for margin in margins):
            raise self.forest["tree_info"].error("names a class that the model does not have")
        # DART's weights moved from the booster into the model in XGBoost 3.3.
        holder = next(
            (part for part in (self.booster, self.forest) if part.typed(dict).get("weight_drop")), None
        )
        weights = holder["weight_drop"].floats(len(trees)) if holder else [1.0] * len(trees)
        return [
            SourceTree(_nodes(ModelField(trees[index], f"tree {index}"), weights[index]), margins[index])
            for index in range(self.ends[self.rounds])
        ]

    def _table_levels(
        self, names: list[str], types: list[str], trees: list[SourceTree], known: ColumnHints
    ) -> Levels:
        """Take the categories from the user's table, for a model that stores no names.

        Before 3.1 XGBoost goes by the codes of the pandas category that it is fed.
        """
        tested = {node.feature for tree in trees for node in tree.nodes if isinstance(node, SourceSplit)}
        dtypes = self.options.data.dtypes if type(self.options.data).__module__.startswith("pandas") else {}
        levels, unnamed = {}, []
        for index, (name, kind) in enumerate(zip(names, types, strict=False)):
            if kind != "c" or index in known.levels:
                continue
            if name in dtypes and dtypes[name] == "category":
                levels[index] = dtypes[name].categories.tolist()
            elif index in tested:
                unnamed.append(name)
        if unnamed:
            raise ModelImportError(
                "XGBoost before 3.1 stores only the codes 0, 1, 2, ... of the categories of "
                f"{', '.join(map(format_name, unnamed[:10]))}; "
                f"list what they stand for, in the training column's order, with {option('categories')}"
            )
        return levels

    def _levels(self, names: list[str], width: int, known: ColumnHints) -> Levels:
        categories = self.forest["cats"]
        levels: dict[int, Sequence[Any]] = {}
        for index, entry in enumerate(
            categories["enc"].entries(width) if categories["enc"].entries() else ()
        ):
            stored = ModelField(entry, f"the categories of {names[index] if names else f'x{index}':.60}")
            if "offsets" not in stored:
                levels[index] = _integer_levels(stored)
            elif stored["offsets"].entries():
                levels[index] = _text_levels(stored, known.levels.get(index), self.version >= [3, 4])
        return levels


def _wrapper_kind(saved: ModelField) -> str | None:
    if "_estimator_type" in saved:
        return saved["_estimator_type"].text()
    if "classes_" in saved:
        return "classifier"
    return "regressor" if saved.typed(dict) else None


def _integer_levels(stored: ModelField) -> Sequence[Any]:
    """Read categories in their own integer type, since XGBoost predicts only on a column of it."""
    try:
        return list(np.array(stored["values"].integers(), _INTEGER_TYPES[stored["type"].integer()]))
    except (KeyError, OverflowError):
        raise stored["type"].error("is not an integer type that holds the values") from None


def _text_levels(stored: ModelField, given: Sequence[Any] | None, counts_bytes: bool) -> Sequence[Any]:
    offsets, data = stored["offsets"].integers(), bytes(byte & 0xFF for byte in stored["values"].integers())
    if offsets != sorted(offsets) or offsets[0] != 0 or offsets[-1] != len(data):
        raise stored["offsets"].error("does not divide up `values`")
    if counts_bytes or data.isascii():
        try:
            return [data[start:stop].decode() for start, stop in pairwise(offsets)]
        except UnicodeDecodeError:
            raise stored["values"].error("is not UTF-8") from None
    # Earlier versions count characters where they should count bytes, and cut the names in the wrong places.
    if given is None or len(given) != len(offsets) - 1:
        raise ModelImportError(
            f"this XGBoost garbles names beyond ASCII, so {stored.path} cannot be read; "
            f"give all {len(offsets) - 1:,} with {option('categories')}, in the training column's order"
        )
    if not "".join(map(str, given)).encode(errors="replace").startswith(data):
        raise ModelImportError(
            f"{option('categories')} differs from what is left of {stored.path}; check their order"
        )
    return given


def _nodes(tree: ModelField, weight: float) -> list[SourceSplit | SourceLeaf]:
    shape = tree["tree_param"]
    if "size_leaf_vector" in shape and shape["size_leaf_vector"].integer() > 1:
        raise ModelImportError(
            "it has vector leaves (multi_strategy=multi_output_tree); fit one tree per class"
        )
    count = shape["num_nodes"].integer(minimum=1)
    keys = ("left_children", "right_children", "split_indices", "default_left")
    lefts, rights, features, defaults = (tree[key].integers(count) for key in keys)
    numbers = tree["split_conditions"].floats(count)
    types = tree["split_type"].integers(count) if "split_type" in tree else [0] * count
    going_right = _category_sets(tree) if any(types) else {}
    nodes: list[SourceSplit | SourceLeaf] = []
    for index, number in enumerate(numbers):
        if lefts[index] == -1:
            nodes.append(SourceLeaf(index, number * weight))
            continue
        if not types[index]:
            threshold = to_float32(tree["split_conditions"].threshold(number))
            left = at_most(next_below(threshold), False) if threshold > -INFINITY else between([])
        elif index in going_right:
            left = ~going_right[index]
        else:
            raise tree["categories_nodes"].error(f"lacks node {index}")
        nodes.append(
            SourceSplit(
                features[index], left.with_missing(bool(defaults[index])), lefts[index], rights[index]
            )
        )
    return nodes


def _category_sets(tree: ModelField) -> dict[int, NumberSet]:
    """Return, by node, the codes that a categorical split sends right."""
    indices, codes = tree["categories_nodes"].integers(), tree["categories"].integers()
    starts, sizes = (tree[key].integers(len(indices)) for key in ("categories_segments", "categories_sizes"))
    if not all(0 <= code < _CODE_LIMIT for code in codes):
        raise tree["categories"].error("holds a code out of range")
    if sum(sizes) > len(codes) or not all(
        0 <= a <= a + n <= len(codes) for a, n in zip(starts, sizes, strict=True)
    ):
        raise tree["categories_segments"].error("does not divide up `categories`")
    return {
        index: between((float(code), next_below(code + 1.0)) for code in set(codes[start : start + size]))
        for index, start, size in zip(indices, starts, sizes, strict=True)
    }
