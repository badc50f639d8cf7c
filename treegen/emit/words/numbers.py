"""Shortening numbers for people who read a model, and do not decide by it."""

import math
import struct
from collections.abc import Callable, Sequence
from decimal import Decimal

from treegen.analysis.solver.axes import Axis
from treegen.rules.ast.nodes import Atom, Compare

_FLOAT32_NOISE = 2.0**-22
"""Twice the widest gap between two float32 numbers, as a share of their size."""
_SCALER_NOISE = 2.0**-18
"""A scaler's noise goes with the size of the whole column, so it is larger beside a small threshold."""
_LIGHTGBM_ZERO = 1.0000000180025095e-35
"""LightGBM's threshold for "more than zero"."""
_CHOSEN_DIGITS = 6
"""A number with no more digits than this is taken to be one that somebody chose."""
_MAX_PLACES = 8


def short_test(test: Atom, axis: Axis) -> Atom:
    """Drop float32's noise from a threshold, so that `x <= 2.5000001192092896` becomes `x <= 2.5`.

    The short number falls on the same side of both tests, and passes none of the axis's other thresholds.
    """
    if not isinstance(test, Compare) or test.op in ("==", "!=") or not isinstance(test.value, float):
        return test
    exact, short = test.value, _without_noise(test.value)
    if short == exact:
        return test
    beside = math.nextafter(exact, short)
    if axis.cell(beside) != axis.cell(short):
        return test
    if ">" in test.op:
        return Compare(test.name, ">=" if short > exact else ">", short)
    return Compare(test.name, "<" if short > exact else "<=", short)


def _without_noise(number: float) -> float:
    if math.isclose(abs(number), _LIGHTGBM_ZERO):
        return 0.0
    if not 1e-30 < abs(number) < 2**24 or _digits(number) < 10:
        return number
    # A cast leaves a threshold halfway between two float32 numbers. After a scaler it is only long.
    if _is_between_float32s(number):
        return _shortest(number, 8, _FLOAT32_NOISE)
    if _digits(number) < 15:
        return number
    return _shortest(_shortest(number, 4, _SCALER_NOISE), _CHOSEN_DIGITS, _FLOAT32_NOISE)


def _shortest(number: float, max_digits: int, tolerance: float) -> float:
    shortened = (float(f"{number:.{digits}g}") for digits in range(1, max_digits + 1))
    return next((short for short in shortened if math.isclose(short, number, rel_tol=tolerance)), number)


def _is_between_float32s(number: float) -> bool:
    below, above = (struct.pack("f", math.nextafter(number, end)) for end in (-math.inf, math.inf))
    return below != above


def _decimal(number: float) -> Decimal:
    return Decimal(repr(number)).normalize()


def _digits(number: float) -> int:
    return len(_decimal(number).as_tuple().digits)


def common_format(values: Sequence[float], means: Sequence[float]) -> Callable[[float], str]:
    """Return one format for a regression's values, and for the means and spreads beside them.

    It has three digits of the values' range, and two of the smallest. Short values, as of prices, stay exact.
    """
    sizes = [abs(value) for value in values if value]
    if sizes and not 10.0**-_MAX_PLACES <= min(sizes) <= max(sizes) < 1e15:
        return "{:.6g}".format
    places = 0
    if sizes:
        extent = max(values) - min(values) or max(sizes)
        for_range = 2 - math.floor(math.log10(extent))
        places = min(max(0, for_range, 1 - math.floor(math.log10(min(sizes)))), _MAX_PLACES + 2)
        if all(_digits(value) <= _CHOSEN_DIGITS for value in values):
            needed = max(-int(_decimal(value).as_tuple().exponent) for value in values)
            places = max(places, needed) if needed <= places + 2 else places
        if all(mean.is_integer() for mean in means) and extent >= 10:
            places = 0
    return lambda number: f"{number:z,.{places}f}"
