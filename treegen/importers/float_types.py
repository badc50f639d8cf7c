"""Settling which of a pipeline's columns are float32, on which a scaler rounds differently.

Where neither the table nor the scaler tells, the model's thresholds may. They lie on scaled training
values or midway between two, so their last bits show the scaler's rounding.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from treegen.errors import ModelImportError, option
from treegen.importers.lowering.blocks import FeatureBlock, float16_error
from treegen.importers.lowering.columns import InputColumn, Matrix, SourceFeature, tests_by_feature
from treegen.importers.lowering.curves import Curve
from treegen.importers.lowering.transforms import FLOAT32, to_float32
from treegen.importers.source import SourceModel
from treegen.rules.syntax.literals import format_name
from treegen.rules.value_sets import at_most, next_above, next_below, one_of

_FloatType: TypeAlias = Literal["float32", "float64", "either", "float32 alone"]
"""With `either`, the values at the thresholds are scaled to the same numbers in both types.

With `float32 alone`, a function reads the column as float32, and the next step stacks it with wider columns.
"""

_MAX_THRESHOLDS = 100
_FLOAT32_ERROR = 2.0**-22
_FLOAT16_BITS = 11


class _ScaledFeature(NamedTuple):
    """A feature as the pipeline computes it in each type, and the trees' cuts in it, in order."""

    in_float32: SourceFeature
    in_float64: SourceFeature
    cuts: Sequence[float]


def settle_float_types(
    source: SourceModel, columns: Sequence[InputColumn], follow: Callable[[], FeatureBlock]
) -> tuple[str, ...]:
    """Set `is_float32` on each column, and return a sentence for the summary if a scaler makes it matter.

    `follow` gives the model's features, for the columns as they are then.
    """
    scaled = _scaled_features(source, columns, follow)
    matrices = dict.fromkeys(column.matrix for column in columns if column.matrix)
    found = {matrix: _float_type(matrix, source, scaled.get(matrix, [])) for matrix in matrices}
    # A function reads a frame column by column. A step after it computes in float32 only if all are float32,
    # so those that show nothing, such as one that no tree tests, go with those that do.
    for matrix in matrices:
        if found[matrix] == "float32":
            found.update((other, "float32") for other in matrix.computed_with if found[other] == "either")
    for matrix in matrices:
        if found[matrix] in ("float32", "float32 alone"):
            for column in matrix.columns:
                column.is_float32 = True
        elif not matrix.is_in_numpy:
            for column in matrix.columns:
                column.is_float32 = False
    types = {"float32" if all(column.is_float32 for column in m.columns) else "float64" for m in scaled}
    return (f"Its numbers are scaled as {' and '.join(sorted(types))}.",) if types else ()


def _float_type(matrix: Matrix, source: SourceModel, scaled: list[_ScaledFeature]) -> _FloatType:
    """Return the type of a matrix: by a NumPy table, else the step's record, else the thresholds.

    An Arrow table comes last: scikit-learn widens its float32, but not that of its `to_numpy`.
    """
    dtypes = [column.dtype for column in matrix.columns if column.dtype is not None]
    is_typed = len(dtypes) == len(matrix.columns)
    in_table: _FloatType = "either"
    if is_typed:
        in_table = "float32" if np.result_type(*dtypes) == np.float32 else "float64"
    if matrix.is_in_numpy:
        return in_table
    if matrix.fitted_dtype is not None:
        return "float32" if matrix.fitted_dtype == np.float32 else "float64"
    inferred: _FloatType | None = _infer_float_type(source, scaled) if scaled else "either"
    if inferred is None and source.splits_at_values and not is_typed:
        name = format_name(scaled[0].in_float64.column.name)
        raise ModelImportError(
            f"rows on its thresholds go one way if {name} is scaled as float32 and another as float64, and "
            f"the pipeline does not show which it was; pass {option('float32', True)} if its inputs are "
            f"float32, or else {option('float32', False)}. A data frame or Parquet file as {option('data')} "
            "also shows it"
        )
    return in_table if inferred is None or inferred == "either" else inferred


def _scaled_features(
    source: SourceModel, columns: Sequence[InputColumn], follow: Callable[[], FeatureBlock]
) -> dict[Matrix, list[_ScaledFeature]]:
    """Return the tested features that the type changes, by the matrix that they come from."""
    narrow = _followed_as(True, columns, follow)
    wide = _followed_as(False, columns, follow)
    tests = tests_by_feature(source)
    scaled: dict[Matrix, list[_ScaledFeature]] = {}
    for index, (in_float32, in_float64) in enumerate(zip(narrow, wide, strict=True)):
        matrix = in_float64.column.matrix
        cuts = sorted({cut for going_left in tests[index] for cut in going_left.cuts})
        if matrix and cuts and in_float32.is_rounded and not in_float64.is_rounded:
            scaled.setdefault(matrix, []).append(_ScaledFeature(in_float32, in_float64, cuts))
    return scaled


def _followed_as(
    is_float32: bool, columns: Sequence[InputColumn], follow: Callable[[], FeatureBlock]
) -> FeatureBlock:
    """Return the model's features as they would be if all columns had this type."""
    own = {column: column.is_float32 for column in columns}
    for column in own:
        column.is_float32 = is_float32
    block = follow()
    for column, was_float32 in own.items():
        column.is_float32 = was_float32
    return block


def _infer_float_type(source: SourceModel, features: Sequence[_ScaledFeature]) -> _FloatType | None:
    """Return the type that the thresholds of features from one matrix show, if they show any."""
    if FLOAT32 not in source.steps:
        return _by_bits(cut for feature in features for cut in feature.cuts)
    if source.splits_at_values:
        verdicts = {_by_values(feature) for feature in features}
        shown = verdicts - {"either", None}
        if len(shown) == 1:
            return shown.pop()
        return "either" if verdicts == {"either"} else None
    return _by_midpoints(features)


def _by_bits(cuts: Iterable[float]) -> _FloatType:
    """Judge thresholds that are kept as float64: one made from float32 values leaves the low bits empty."""
    # LightGBM moves each threshold up by one step, and has a pair of its own around zero.
    bits = [min(_bits(cut), _bits(next_below(cut))) for cut in cuts if 1e-30 < abs(cut) < 1e300]
    short, full = sum(16 < count <= 40 for count in bits), sum(count > 40 for count in bits)
    if short == full == 0:
        return "either"
    return "float32" if short > full else "float64"


def _bits(number: float) -> int:
    """Count the significant bits of a number."""
    return len(f"{abs(number.as_integer_ratio()[0]):b}".rstrip("0"))


def _by_values(feature: _ScaledFeature) -> _FloatType | None:
    """Judge thresholds that are scaled training values, as float32."""
    thresholds = [next_above(cut) for cut in feature.cuts[:_MAX_THRESHOLDS]]
    # The outermost may lie beyond the values, where they part the missing ones from the rest.
    inner = thresholds[1:-1]
    decimals = _short_decimals(feature.in_float64, thresholds)
    fit_float32, fit_float64 = _fitting(feature.in_float32, decimals), _fitting(feature.in_float64, decimals)
    narrow: _FloatType = "float32"
    float64_serves_both = _survive_float32(feature.in_float64, decimals)
    is_reachable = _are_reachable(feature.in_float32, inner)
    if (alone := _widened_after_function(feature)) is not None:
        fit_alone = _fitting(alone, decimals)
        rivals_float64 = fit_alone > fit_float64 or (fit_alone == fit_float64 and not float64_serves_both)
        is_likelier = not is_reachable or (fit_alone > fit_float32 and rivals_float64)
        if is_likelier and _are_reachable(alone, inner):
            feature, narrow = feature._replace(in_float32=alone), "float32 alone"
            fit_float32, is_reachable = fit_alone, True
    if not is_reachable:
        return "float64"
    if fit_float32 and fit_float32 == fit_float64 >= {*inner, *decimals} and float64_serves_both:
        return "either"
    if _fits_better(fit_float32, fit_float64, inner):
        return narrow
    if _fits_better(fit_float64, fit_float32, inner):
        return "float64"
    bits = max(map(_bits, filter(math.isfinite, inner or thresholds)), default=0)
    if isinstance(feature.in_float64.steps[-1], Curve) and _FLOAT16_BITS // 2 < bits <= _FLOAT16_BITS:
        raise float16_error(feature.in_float64)
    return "either" if _splits_alike(feature) else None


def _fitting(feature: SourceFeature, decimals: Mapping[float, Decimal]) -> set[float]:
    """Return the thresholds to which their decimals are scaled exactly."""
    return {limit for limit, value in decimals.items() if _scaled(feature, value) == limit}


def _survive_float32(feature: SourceFeature, decimals: Mapping[float, Decimal]) -> bool:
    """Whether the decimals still reach their thresholds once a float32 column has rounded them."""
    return all(
        _scaled(feature, Decimal(to_float32(float(value)))) >= limit for limit, value in decimals.items()
    )


def _widened_after_function(feature: _ScaledFeature) -> SourceFeature | None:
    """Return the feature with only its first step in float32, if that is a function of this column alone."""
    first, *later = feature.in_float64.steps
    matrix = feature.in_float64.column.matrix
    if not isinstance(first, Curve) or matrix is None or len(matrix.columns) > 1:
        return None
    return replace(feature.in_float64, steps=(FLOAT32, replace(first, floats=np.float32), *later))


def _fits_better(fitting: set[float], rival: set[float], thresholds: Sequence[float]) -> bool:
    """Whether the thresholds that fit one type, beside those that fit the other, are more than chance."""
    if not fitting > rival:
        return False
    # A logarithm leaves too few digits to tell its larger values, so some may fit neither.
    is_clear = 2 * len(fitting) > len(thresholds) and len(fitting - rival) > 1
    return is_clear or fitting >= set(thresholds)


def _splits_alike(feature: _ScaledFeature) -> bool:
    """Whether both types send each float32 the same way at every threshold, as after a square root."""
    tests = [at_most(cut, False) for cut in feature.cuts]
    narrow, wide = feature.in_float32.then(FLOAT32), feature.in_float64.then(FLOAT32)
    narrow.prepare(tests)
    wide.prepare(tests)
    return all(narrow.preimage(test) == FLOAT32.preimage(wide.preimage(test)) for test in tests)


def _are_reachable(feature: SourceFeature, results: Sequence[float]) -> bool:
    """Whether each result is what some value of the column is scaled to, once the model has cast it."""
    feature = feature.then(FLOAT32)
    points = [one_of([result]) for result in results]
    feature.prepare(points)
    return all(map(feature.preimage, points))


def _by_midpoints(features: Sequence[_ScaledFeature]) -> _FloatType | None:
    """Judge thresholds midway between two values. Those between neighbouring decimals are recomputed."""
    for_float32 = for_float64 = 0
    for feature in features:
        for cut, middle in _short_decimals(feature.in_float64, feature.cuts[:_MAX_THRESHOLDS]).items():
            fits_float32 = _is_midpoint(feature.in_float32, cut, middle)
            fits_float64 = _is_midpoint(feature.in_float64, cut, middle)
            if fits_float32 and not fits_float64:
                for_float32 += 1
            elif fits_float64 and not fits_float32:
                for_float64 += 1
    # A threshold in a wider gap fits either type by chance, so float32 needs three standard deviations.
    if for_float32 - for_float64 > 3 * math.sqrt(for_float32 + for_float64):
        return "float32"
    return "float64" if for_float64 > for_float32 else None


def _is_midpoint(feature: SourceFeature, cut: float, middle: Decimal) -> bool:
    """Whether the cut is midway between the scaled decimals on either side of `middle`."""
    _, digits, exponent = middle.as_tuple()
    half_gap = Decimal(5 if digits[-1] == 5 else 1).scaleb(int(exponent))
    midpoint = (_scaled(feature, middle - half_gap) + _scaled(feature, middle + half_gap)) / 2
    return not {cut, next_above(cut)}.isdisjoint({midpoint, to_float32(midpoint)})


def _short_decimals(feature: SourceFeature, results: Sequence[float]) -> dict[float, Decimal]:
    """Return the number that is scaled to about each result, where it has too few digits to be chance."""
    nudged = [result + _FLOAT32_ERROR * abs(result) for result in results]
    values = _unscaled(feature, [0.0, *results, *nudged])
    decimals = {}
    for result, beyond in zip(results, nudged, strict=True):
        if (value := values.get(result)) is None:
            continue
        # A scaler's error grows with its centre, and a curve's where it is flat.
        error = _FLOAT32_ERROR * (abs(value) + abs(values.get(0.0, 0.0)))
        error = max(error, values.get(beyond, value) - value)
        if (decimal := _short_decimal(value, error)) is not None:
            decimals[result] = decimal
    return decimals


def _unscaled(feature: SourceFeature, results: Sequence[float]) -> dict[float, float]:
    """Return the greatest value that is scaled to at most each result, where there is one."""
    tests = {result: at_most(result, False) for result in results}
    feature.prepare(tests.values())
    found = {result: feature.preimage(test) for result, test in tests.items()}
    return {
        result: values.cuts[-1] for result, values in found.items() if values.cuts and math.inf not in values
    }


def _short_decimal(value: float, error: float) -> Decimal | None:
    """Return the shortest decimal within the error, among those that are 20 errors apart or more."""
    if not 0 < error < math.inf:
        return Decimal(0) if value == 0 else None
    most_places = min(9, math.floor(-math.log10(20 * error)))
    for places in range(min(0, most_places), most_places + 1):
        if abs(round(value, places) - value) <= error:
            return Decimal(f"{round(value, places):.{max(places, 0)}f}")
    return None


def _scaled(feature: SourceFeature, value: Decimal) -> float:
    number = float(value)
    for step in feature.steps:
        number = step.apply(number)
    return to_float32(number)
