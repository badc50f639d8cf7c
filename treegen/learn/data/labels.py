"""A Python caller's `y`, as the learner's target. Its warnings work with scikit-learn and without it."""

import datetime
import numbers
import sys
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from treegen.errors import LearnError, TreegenWarning, warn
from treegen.learn.data.target import MAX_GUESSED_CLASSES, TargetColumn
from treegen.learn.segments import Array
from treegen.rules.ast.nodes import Value, kind_of
from treegen.rules.ast.queries import are_whole
from treegen.rules.runtime.table import Column
from treegen.tables.frame import Frame
from treegen.tables.readers.memory import as_cells
from treegen.tables.text import clean


class Classes(NamedTuple):
    """The labels as the caller gave them, and as the rules write them, in one order."""

    originals: Array
    labels: tuple[Value, ...]

    @classmethod
    def of_labels(cls, labels: tuple[Value, ...]) -> "Classes":
        """Make the classes of labels that were read from a table. Whole numbers become integers."""
        if are_whole(labels):
            return cls(np.array(labels, np.int64), labels)
        is_plain = kind_of(labels[0]) in ("number", "boolean")
        return cls(np.array(labels, None if is_plain else object), labels)

    def including(self, labels: tuple[Value, ...]) -> "Classes":
        """Return these classes and any of `labels` that are new, sorted.

        Labels of another type replace them.
        """
        if not self.labels or kind_of(labels[0]) != kind_of(self.labels[0]):
            return Classes.of_labels(tuple(sorted(labels)))
        known = set(self.labels)
        if not (new := tuple(label for label in labels if label not in known)):
            return self
        added, joined = Classes.of_labels(new).originals, self.labels + new
        originals = np.array([*self.originals, *added], object if added.dtype == object else None)
        order = sorted(range(len(joined)), key=joined.__getitem__)
        return Classes(originals[order], tuple(joined[index] for index in order))


def as_vector(values: Any, name: str, size: int) -> Array:
    """Convert the argument `name` to an array with one value for each of `size` rows."""
    # NumPy would turn [1, "a"] into strings, and pandas [1, None] into floats.
    is_flat_list = isinstance(values, list | tuple) and not (values and np.ndim(values[0]))
    is_nullable = isinstance(getattr(values, "dtype", None), pd.api.extensions.ExtensionDtype)
    if is_flat_list or is_nullable:
        cells = pd.Series(values, dtype=object if is_flat_list else None)
        array = np.asarray(cells.astype(object) if cells.hasnans else cells.infer_objects())
    else:
        array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1 and name == "y":
        message = "A column-vector y was passed when a 1d array was expected; it is read as one"
        warn(also_sklearn(TreegenWarning, "DataConversionWarning", message))
        array = array[:, 0]
    if array.shape != (size,):
        raise LearnError(
            f"{name} must have one value for each of the {size:,} rows, and its shape is {array.shape}"
        )
    if array.dtype.kind == "c":
        raise LearnError(f"Complex data not supported in {name}")
    return array


def with_target(frame: Frame, name: str, y: Any) -> Frame:
    """Return the table with `y` as its column of this name, in place of any that it had."""
    cells = as_cells(pd.Series(as_vector(y, "y", frame.size)))
    replaced = frame.find(name) if frame.has(name) else None
    kept = [place for place, title in enumerate(frame.raw.header) if replaced not in (title, clean(title))]
    raw = replace(
        frame.raw,
        header=[*(frame.raw.header[place] for place in kept), name],
        columns=[*(frame.raw.columns[place] for place in kept), cells],
    )
    return Frame(raw, frame.options)


def numbers_in(values: Any, name: str, size: int) -> Array:
    """Convert the argument `name` to a float for each row, with NaN for missing."""
    array = as_vector(values, name, size)
    try:
        return np.where(pd.isna(array), np.nan, array).astype(np.float64)
    except (TypeError, ValueError) as error:
        hint = "; for classes use TreeClassifier" if name == "y" else ""
        raise LearnError(f"{name} must hold numbers ({error}){hint}") from error


def number_target(y: Any, size: int) -> TargetColumn:
    return TargetColumn(
        _name_of(y), Column("number", numbers_in(y, "y", size)), is_regression=True, is_in_table=False
    )


def class_target(y: Any, size: int) -> tuple[TargetColumn, Classes]:
    array = as_vector(y, "y", size)
    is_known = ~pd.isna(array)
    codes, found = pd.factorize(array[is_known])
    try:
        order = np.argsort(found, kind="stable")
    except TypeError as error:
        raise LearnError(f"Unknown label type: y mixes types ({error}); make them one") from error
    originals = np.asarray(pd.Series(found[order]).infer_objects()) if array.dtype == object else found[order]
    labels = _as_labels(originals)
    fractions = sum(isinstance(label, float) and not label.is_integer() for label in labels)
    if fractions and len(labels) > min(MAX_GUESSED_CLASSES, max(3, size // 2)):
        raise LearnError("Unknown label type: y is continuous; for numbers use TreeRegressor")
    column = Column.from_values(kind_of(labels[0]) if labels else "text", labels)
    data = np.full(size, np.nan)
    data[is_known] = column.data.take(np.argsort(order).take(codes))
    target = TargetColumn(
        _name_of(y), Column(column.kind, data, column.levels), is_regression=False, is_in_table=False
    )
    return target, Classes(originals, labels)


def _as_labels(originals: Array) -> tuple[Value, ...]:
    """Convert the caller's labels to values of the rules.

    Values that the language has no exact type for are written as text.
    """
    items = list(pd.Series(originals)) if originals.dtype.kind in "Mm" else originals.tolist()
    if all(isinstance(item, bool | np.bool_) for item in items):
        return tuple(map(bool, items))
    if all(map(_is_exact_number, items)):
        return tuple(float(item) + 0.0 for item in items)
    if any(isinstance(item, float) and np.isinf(item) for item in items):
        raise LearnError("y holds an infinity, which cannot be a class")
    if all(type(item) is datetime.date for item in items):
        return tuple(items)
    texts = tuple(map(str, items))
    if len(set(texts)) < len(texts):
        raise LearnError("two of the labels in y differ but are written alike; give them distinct names")
    return texts


def _is_exact_number(item: Any) -> bool:
    is_number: bool = isinstance(item, numbers.Real)
    return bool(is_number and abs(item) <= 1e308 and float(item) == item)


def _name_of(y: Any) -> str:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name else "y"


def also_sklearn(ours: type, name: str, *arguments: object) -> Any:
    """Make an error or warning of our class.

    If scikit-learn is loaded, it is also of that library's class `name`.
    """
    theirs = getattr(sys.modules.get("sklearn.exceptions"), name, None)
    return (ours if theirs is None else _subclass_of_both(ours, theirs))(*arguments)


@cache
def _subclass_of_both(ours: type, theirs: type) -> type:
    # Parallel searches pickle errors, and pickle cannot find this class by its name.
    def reduce(error: Exception) -> tuple[Any, ...]:
        return also_sklearn, (ours, theirs.__name__, *error.args)

    return type(theirs.__name__, (ours, theirs), {"__module__": __name__, "__reduce__": reduce})
