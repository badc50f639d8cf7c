"""The operations of the rule language that Python has no exact spelling for, on one row."""

from __future__ import annotations

import datetime
import math
from collections.abc import Sequence
from typing import Any


def _divide(dividend: float, divisor: float) -> float:
    return dividend / divisor if divisor else math.nan


def _compare(left: Any, op: str, right: Any) -> bool | None:
    if left is None or right is None or left != left or right != right:
        return None
    return op in (
        ("<", "<=", "!=") if left < right else ("==", "<=", ">=") if left == right else (">", ">=", "!=")
    )


def _abs(number: float) -> float:
    """Under a name of its own, since an input may be called abs."""
    return abs(number)


def _floor(number: float) -> float:
    return float(math.floor(number)) if math.isfinite(number) else number


def _ceil(number: float) -> float:
    return float(math.ceil(number)) if math.isfinite(number) else number


def _sqrt(number: float) -> float:
    return math.sqrt(number) if number >= 0 else math.nan


def _as_decimal(number: float, size: float | None = None) -> float:
    """The short decimal, if any, that the number misses only by the rounding of terms of this size."""
    size = abs(number) if size is None else size
    scale = 1e10 if size < 1e4 else 1e8 if size < 1e6 else 1e6 if size < 1e9 else 1e3
    nearest = (number * scale + 0.5) // 1.0 / scale
    return nearest if abs(number - nearest) * 2.0**50 <= size < 1e12 else number


def _round(number: float, digits: float = 0) -> float:
    """Half away from zero. The small term rounds 1.005 up, though that float is a little under it."""
    scale = float(10 ** int(digits))
    scaled = abs(number) * scale
    if not scaled < 2.0**52:
        return number
    return math.copysign(math.floor(scaled + (0.5 + min(scaled * 2.0**-50, 2.0**-10))) / scale, number)


def _min(*values: Any) -> Any:
    for value in values:
        if value is None or value != value:
            return value
    return min(values)


def _max(*values: Any) -> Any:
    for value in values:
        if value is None or value != value:
            return value
    return max(values)


def _coalesce(*values: Any) -> Any:
    for value in values:
        if value is not None and value == value:
            break
    return value


def _contains(text: str | None, part: str | None) -> bool | None:
    return None if text is None or part is None else part in text


def _starts_with(text: str | None, start: str | None) -> bool | None:
    return None if text is None or start is None else text.startswith(start)


def _ends_with(text: str | None, end: str | None) -> bool | None:
    return None if text is None or end is None else text.endswith(end)


def _lower(text: str | None) -> str | None:
    """Bytes change case only from A to Z."""
    return text and text.encode("utf-8", "surrogatepass").lower().decode("utf-8", "surrogatepass")


def _upper(text: str | None) -> str | None:
    """Bytes change case only from a to z."""
    return text and text.encode("utf-8", "surrogatepass").upper().decode("utf-8", "surrogatepass")


def _trim(text: str | None) -> str | None:
    return text and text.strip(" ")


def _length(text: str | None) -> float:
    return math.nan if text is None else float(len(text))


def _days(start: str | None, end: str | None) -> float:
    if start is None or end is None:
        return math.nan
    return float((datetime.date.fromisoformat(end) - datetime.date.fromisoformat(start)).days)


def _years(start: str | None, end: str | None) -> float:
    if start is None or end is None:
        return math.nan
    return float(int(end[:4]) - int(start[:4]) - (end[5:] < start[5:]))


def _year(day: str | None) -> float:
    return math.nan if day is None else float(day[:4])


def _month(day: str | None) -> float:
    return math.nan if day is None else float(day[5:7])


def _day(day: str | None) -> float:
    return math.nan if day is None else float(day[8:])


def _weekday(day: str | None) -> float:
    return math.nan if day is None else float(datetime.date.fromisoformat(day).isoweekday())


def _as_number(number: float) -> float | None:
    """A computed number as a prediction: None for missing, and zero without a sign."""
    return number + 0.0 if number == number else None


def _as_date(day: str | None) -> datetime.date | None:
    return None if day is None else datetime.date.fromisoformat(day)


def _best(labels: Sequence[Any], margins: Sequence[float]) -> Any:
    return labels[margins.index(max(margins))]


def _by_label(labels: Sequence[Any], shares: Sequence[float]) -> dict[Any, float]:
    return {label: shares[place] for place, label in enumerate(labels)}


def _exponential(x: float) -> float:
    """From plain arithmetic, since the last bit of math.exp differs between machines and languages."""
    x = max(-700.0, min(700.0, x))
    power = math.floor(x / 0.6931471805599453 + 0.5)
    # The rest is x - power * ln 2, with ln 2 in two parts so that the first product is exact.
    high, low = x - power * 0.6931471806019545, power * 4.2009150726810846e-11
    rest, series = high + low, 1.0
    for divisor in range(13, 2, -1):  # Taylor's series, from its last term
        series = series * rest / divisor + 1.0
    return math.ldexp(1.0 + (high + (series * rest / 2.0 * rest + low)), power)


def _exp(margins: Sequence[float]) -> list[float]:
    return [_exponential(margin) for margin in margins]


def _sigmoid(margins: Sequence[float]) -> list[float]:
    return [1.0 / (1.0 + odds) for odds in _exp([-margin for margin in margins])]


def _softmax(margins: Sequence[float]) -> list[float]:
    largest = max(margins)
    shares = _exp([margin - largest for margin in margins])
    total = 0.0
    for share in shares:  # sum() rounds differently from Python 3.12 on
        total += share
    return [share / total for share in shares]
