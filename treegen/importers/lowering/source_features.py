"""The original columns, and the transformed features that a model's trees see."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from treegen.errors import ModelImportError
from treegen.importers.lowering.transforms import Recode, Transform
from treegen.rules.ast.nodes import Kind, Value, kind_of
from treegen.rules.syntax.literals import format_name, format_value
from treegen.rules.value_sets import ANYTHING, NumberSet, one_of


def is_missing(level: object) -> bool:
    return level is None or (isinstance(level, float | np.floating) and math.isnan(level))


def valid_unicode(text: str, role: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ModelImportError(f"{role} include {text!a:.60}, which is not valid Unicode") from None
    return str(text)


def rule_value(level: object, role: str) -> Value:
    """Convert a category or class label to a value of the rules. `role` says which, for the message."""
    if isinstance(level, np.generic) and level.dtype.kind in "biufU":
        level = level.item()
    if isinstance(level, str):
        return valid_unicode(level, role)
    if isinstance(level, bool):
        return level
    if isinstance(level, int | float) and abs(level) < 2**1023 and float(level) == level:
        return float(level) + 0.0
    raise ModelImportError(
        f"{role} include {level!r:.60}; rules hold text, booleans and numbers that float64 keeps exact"
    )


def rule_values(levels: Sequence[object], role: str) -> tuple[Value, ...]:
    """Convert categories or labels, which must be distinct and of one type."""
    values = tuple(rule_value(level, role) for level in levels)
    if len(kinds := {kind_of(value) for value in values}) > 1:
        raise ModelImportError(f"{role} mix {' and '.join(sorted(kinds))}; rules need them all of one type")
    seen: set[Value] = set()
    for value in values:
        if value in seen:
            raise ModelImportError(f"{role} include {format_value(value)} twice")
        seen.add(value)
    return values


@dataclass(eq=False)
class InputColumn:
    """A column of the user's table, and what the steps that read it have revealed about it."""

    name: str
    kind: Kind = "number"
    codes: dict[Value, float] = field(default_factory=dict)
    """The number that stands for each known value in a `NumberSet`. Any other number is unseen text."""
    accepted: NumberSet = ANYTHING
    """The values on which the source raises no error."""
    missing_marker: float | None = math.nan
    """What the source takes as a missing value: NaN or None."""
    pandas_levels: Sequence[Any] | None = None
    """The levels of the pandas category that the source wants."""
    is_numbered: bool = False
    """Whether the source wants, in place of each known value, its position among them."""
    has_unlisted_values: bool = False
    """Whether ordinary rows hold other values than those in `codes`."""
    dtype: np.dtype[Any] | None = None
    """The type of its numbers in the user's table, unless that is text or holds Python's own objects."""
    is_in_numpy: bool = False
    """Whether the table holds it as a NumPy array, as pandas does by default."""
    is_float32: bool = False
    matrix: "Matrix | None" = None

    def code(self, value: Value) -> float:
        """Return the value's code. A new value is given one."""
        kind = kind_of(value)
        if self.codes and kind != self.kind:
            raise ModelImportError(
                f"the model reads {format_name(self.name)} both as {self.kind} and as {kind}"
            )
        self.kind = kind
        return self.codes.setdefault(
            value, float(value if isinstance(value, float | bool) else len(self.codes))
        )

    @property
    def domain(self) -> NumberSet:
        return one_of([0.0, 1.0], missing=True) if self.kind == "boolean" else ANYTHING


@dataclass(eq=False)
class Matrix:
    """Columns that a scaler or an imputer is the first to read, all in one type."""

    columns: list[InputColumn]
    fitted_dtype: np.dtype[Any] | None = None
    """That type in training, if the step records it."""

    @property
    def is_in_numpy(self) -> bool:
        return all(column.is_in_numpy for column in self.columns)


@dataclass(frozen=True)
class SourceFeature:
    """A column after some steps."""

    column: InputColumn
    steps: tuple[Transform, ...] = ()
    is_original: bool = True
    """Whether its values are still the column's own. Imputing does not change that."""
    is_encoded: bool = False
    """Whether only the column's known values can be told apart."""
    sparse_since: int | None = None
    """If it is in a sparse matrix, how many of the steps came before its zeros were left out."""
    in_float32: bool = False
    """Whether it is held as float32."""

    def then(self, *steps: Transform) -> "SourceFeature":
        """Return the feature after these steps of arithmetic."""
        if self.is_original and self.column.kind == "text":
            raise ModelImportError(
                f"the model reads {format_name(self.column.name)} both as text and as number"
            )
        return replace(self, steps=self.steps + steps, is_original=False)

    def key(self, value: Value) -> float:
        """Return the number that stands for the value in the input of the next step."""
        if self.is_original:
            return self.column.code(value)
        if isinstance(value, float | bool):
            return float(value)
        raise ModelImportError(
            f"{format_name(self.column.name)} is read as text after it has become a number"
        )

    def keys(self, levels: Sequence[object]) -> list[float | None]:
        """Return the `key` of each category, and None for the one that stands for a missing value."""
        name = format_name(self.column.name)
        markers = [level for level in levels if is_missing(level)]
        if markers and self.is_original:
            missing_marker = None if markers[0] is None else math.nan
            was_filled = bool(self.steps) and (missing_marker is None or self.column.missing_marker is None)
            if len(markers) > 1 or was_filled:
                raise ModelImportError(
                    f"the model tells None from NaN in {name}, and rules have one missing value; "
                    "replace None by NaN and fit again"
                )
            self.column.missing_marker = missing_marker
        values = iter(
            rule_values([level for level in levels if not is_missing(level)], f"the categories of {name}")
        )
        return [None if is_missing(level) else self.key(next(values)) for level in levels]

    def encoded(self, table: Mapping[float | None, float], others: float) -> "SourceFeature":
        """Return the feature after its `keys` are replaced. Missing is among the `others` unless listed."""
        listed = {key: value for key, value in table.items() if key is not None}
        step = Recode(listed, table.get(None, others), others)
        return SourceFeature(self.column, (*self.steps, step), False, self.is_encoded or self.is_original)

    def by_code(
        self, levels: Sequence[object], codes: Iterable[int], unseen: float = math.nan
    ) -> "SourceFeature":
        """Encode each category as its code, and any other as `unseen`."""
        table = dict(zip(self.keys(levels), map(float, codes), strict=True))
        return self.encoded({None: math.nan} | table, unseen)

    def by_position(self, levels: Sequence[object], unseen: float = math.nan) -> "SourceFeature":
        return self.by_code(levels, range(len(levels)), unseen)

    def stored(self, is_sparse: bool) -> "SourceFeature":
        """Return the feature as a sparse or a dense matrix holds it."""
        if is_sparse and self.sparse_since is not None:
            return self
        return replace(self, sparse_since=len(self.steps) if is_sparse else None)

    def without_zeros(self) -> "SourceFeature":
        """Return the feature as read by a model that takes a sparse matrix's absent entries as missing."""
        if (index := self.sparse_since) is None:
            return self
        return replace(self, steps=(*self.steps[:index], Recode({0.0: math.nan}), *self.steps[index:]))

    def preimage(self, results: NumberSet) -> NumberSet:
        """Return the column's values that give the feature a value in the set."""
        for step in reversed(self.steps):
            results = step.preimage(results)
        return results

    def accept_only(self, values: NumberSet) -> None:
        """Record that the source raises an error on any other value of this feature."""
        self.column.accepted &= self.preimage(values)
