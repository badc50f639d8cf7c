"""Telling from a model's thresholds whether the scaler before it computed in float32.

Thresholds lie on scaled training values or midway between two, so their last bits show the scaler's rounding.
"""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Literal, NamedTuple, TypeAlias

from treegen.importers.lowering.source_features import SourceFeature
from treegen.importers.lowering.transforms import FLOAT32, MonotoneStep, to_float32
from treegen.importers.source import SourceModel
from treegen.rules.value_sets import at_most, next_above, next_below

FloatType: TypeAlias = Literal["float32", "float64", "either"]
"""With `either`, the values at the thresholds are scaled to the same numbers in both types."""

_MOST_THRESHOLDS = 100
_FLOAT32_ERROR = 2.0**-22


class ScaledFeature(NamedTuple):
    """A feature as the pipeline computes it in each type, and the trees' cuts in it, in order."""

    in_float32: SourceFeature
    in_float64: SourceFeature
    cuts: Sequence[float]


def infer_float_type(source: SourceModel, features: Sequence[ScaledFeature]) -> FloatType | None:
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


def _by_bits(cuts: Iterable[float]) -> FloatType:
    """Judge thresholds that are kept as float64: one made from float32 values leaves the low bits empty."""
    # LightGBM moves each threshold up by one step, and has a pair of its own around zero.
    bits = [min(_bits(cut), _bits(next_below(cut))) for cut in cuts if abs(cut) > 1e-30]
    short, full = sum(16 < count <= 40 for count in bits), sum(count > 40 for count in bits)
    if short == full == 0:
        return "either"
    return "float32" if short > full else "float64"


def _bits(number: float) -> int:
    """Count the significant bits of a number."""
    return len(f"{abs(number.as_integer_ratio()[0]):b}".rstrip("0"))


def _by_values(feature: ScaledFeature) -> FloatType | None:
    """Judge thresholds that are scaled training values, as float32."""
    thresholds = [next_above(cut) for cut in feature.cuts[:_MOST_THRESHOLDS]]
    # The outermost may lie beyond the values, where they part the missing ones from the rest.
    inner = thresholds[1:-1]
    if not all(_is_reachable(feature.in_float32, threshold) for threshold in inner):
        return "float64"
    values = {threshold: _short_decimal(feature.in_float64, threshold) for threshold in thresholds}
    decimals = {threshold: value for threshold, value in values.items() if value is not None}
    if not decimals or not decimals.keys() >= set(inner):
        return None
    fits_float32 = all(_scaled(feature.in_float32, value) == limit for limit, value in decimals.items())
    fits_float64 = all(_scaled(feature.in_float64, value) == limit for limit, value in decimals.items())
    if fits_float32:
        return "either" if fits_float64 else "float32"
    return "float64" if fits_float64 else None


def _is_reachable(feature: SourceFeature, result: float) -> bool:
    """Whether some value of the column is scaled to exactly `result`."""
    below, up_to = (feature.preimage(at_most(limit, False)) for limit in (next_below(result), result))
    return below != up_to


def _by_midpoints(features: Sequence[ScaledFeature]) -> FloatType | None:
    """Judge thresholds midway between two values. Those between neighbouring decimals are recomputed."""
    for_float32 = for_float64 = 0
    for feature in features:
        for cut in feature.cuts[:_MOST_THRESHOLDS]:
            if (middle := _short_decimal(feature.in_float64, cut)) is None:
                continue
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


def _short_decimal(feature: SourceFeature, result: float) -> Decimal | None:
    """Return the number that is scaled to about `result`, if it has too few digits to be chance."""
    ends = [feature.preimage(at_most(limit, False)).cuts for limit in (result, 0.0)]
    if not ends[0]:
        return None
    value = ends[0][0]
    error = _FLOAT32_ERROR * (abs(value) + max(map(abs, ends[1]), default=0.0))
    for places in range(10):
        if 10.0**-places < 20 * error:
            break
        if abs(round(value, places) - value) <= error:
            return Decimal(f"{value:.{places}f}")
    return None


def _scaled(feature: SourceFeature, value: Decimal) -> float:
    number = float(value)
    for step in feature.steps:
        if isinstance(step, MonotoneStep):
            number = step.apply(number)
    return to_float32(number)
