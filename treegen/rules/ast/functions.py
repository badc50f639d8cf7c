"""Every operator and function of the rule language: its types, its meaning and its bounds.

To add one, give it a row here and a spelling in each target's table.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, Literal, NamedTuple, get_args

from treegen.rules.ast import bounds
from treegen.rules.ast.bounds import EQUAL, LESS, MORE, Bounds
from treegen.rules.ast.nodes import Kind
from treegen.rules.portable import operations as on_row

_EPOCH = 719_163
"""The ordinal of 1970-01-01, from which NumPy counts days."""
DECIMAL_SCALES = ((1e4, 1e10), (1e6, 1e8), (1e9, 1e6), (1e12, 1e3))
"""Below each size, `as_decimal` tries the multiples of one over this scale. They have up to 15 digits."""


class Signature(NamedTuple):
    """The types that a function takes and gives."""

    parameters: tuple[Kind, ...]
    result: Kind
    variadic: bool = False
    """Whether the last parameter can be repeated."""

    def for_count(self, count: int) -> tuple[Kind, ...] | None:
        """Return the types of so many arguments, or None if it does not take so many."""
        extra = count - len(self.parameters)
        if extra == 0 or (extra > 0 and self.variadic):
            return self.parameters + self.parameters[-1:] * extra
        return None


class Function(NamedTuple):
    """An operator or function: its types, and how it is computed on one row and on columns."""

    signatures: Sequence[Signature]
    scalar: Callable[..., Any]
    """The result for one row, on values as `rules.portable` holds them."""
    numpy: Callable[..., Any] | None = None
    """The result for columns of anything but text, on which `scalar` runs once for each distinct value.

    NumPy is its first argument, so that parsing need not import it.
    """
    bounds: Bounds = Bounds()
    """What the prover knows of it. The default knows nothing, which leaves more undecided."""
    missing: Literal["strict", "partial", "lenient"] = "strict"
    """A strict result is missing just when an argument is. A partial one is missing then and in some other
    cases, by the rules of NaN. A lenient one can do without an argument."""


def _takes(*kinds: Kind) -> list[Signature]:
    """Make one signature from the parameter types, followed by the return type."""
    return [Signature(kinds[:-1], kinds[-1])]


def _alike(*kinds: Kind) -> list[Signature]:
    """Make a signature for each type: two or more arguments of that type give that type."""
    return [Signature((kind, kind), kind, variadic=True) for kind in kinds]


def _comparison(op: str, compare: Callable[[Any, Any], Any], ways: int, *kinds: Kind) -> Function:
    signatures = [Signature((kind, kind), "boolean") for kind in kinds]
    return Function(
        signatures,
        lambda a, b: on_row._compare(a, op, b),
        lambda np, a, b: compare(a, b),
        bounds.Comparison(ways),
    )


def _divide(np: Any, dividend: Any, divisor: Any) -> Any:
    return np.where(divisor == 0, np.nan, dividend / divisor)


def _round(np: Any, number: Any, digits: Any = 0.0) -> Any:
    scale = np.array([float(10**power) for power in range(10)])[np.asarray(digits, dtype=int)]
    scaled = np.abs(number) * scale
    rounded = np.floor(scaled + (0.5 + np.minimum(scaled * 2.0**-50, 2.0**-10))) / scale
    return np.where(scaled < 2.0**52, np.copysign(rounded, number), number)


def _as_decimal(np: Any, number: Any, size: Any = None) -> Any:
    size = np.abs(number) if size is None else size
    limits, scales = zip(*DECIMAL_SCALES, strict=True)
    scale = np.select([size < limit for limit in limits], scales, np.nan)
    nearest = np.floor(number * scale + 0.5) / scale
    return np.where(np.abs(number - nearest) * 2.0**50 <= size, nearest, number)


def _calendar(np: Any, ordinals: Any) -> tuple[Any, Any, Any]:
    """Split dates into the year, the month and the day of the month."""
    days = (np.nan_to_num(ordinals, nan=_EPOCH).astype(np.int64) - _EPOCH).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    year, month = np.divmod(months.astype(np.int64), 12)
    return year + 1970, month + 1, (days - months).astype(np.int64) + 1


def _years(np: Any, start: Any, end: Any) -> Any:
    first, last = (
        year * 10_000 + month * 100 + day for year, month, day in (_calendar(np, start), _calendar(np, end))
    )
    return (last - first) // 10_000


def _coalesce(np: Any, *columns: Any) -> Any:
    return reduce(lambda found, other: np.where(np.isnan(found), other, found), columns)


_UNARY = _takes("number", "number")
_BINARY = _takes("number", "number", "number")
_OF_TEXTS = _takes("text", "text", "boolean")
_OF_DATE = _takes("date", "number")
_OF_DATES = _takes("date", "date", "number")
_ORDERED = _alike("number", "date")
_whole = partial(bounds.Monotone, whole=True)
_SETTLING = bounds.Settling([limit for limit, _ in DECIMAL_SCALES])
_TRUTH = Bounds(0.0, 1.0, whole=True)

FUNCTIONS: dict[str, Function] = {
    "+": Function(_BINARY, operator.add, lambda np, a, b: a + b, bounds.Addition(1), "partial"),
    "-": Function(_BINARY, operator.sub, lambda np, a, b: a - b, bounds.Addition(-1), "partial"),
    "*": Function(_BINARY, operator.mul, lambda np, a, b: a * b, bounds.Product(), "partial"),
    "/": Function(_BINARY, on_row._divide, _divide, bounds.Quotient(), "partial"),
    "negate": Function(_UNARY, operator.neg, lambda np, x: -x, bounds.Signed(-1)),
    "<": _comparison("<", operator.lt, LESS, "number", "date"),
    "<=": _comparison("<=", operator.le, LESS | EQUAL, "number", "date"),
    ">": _comparison(">", operator.gt, MORE, "number", "date"),
    ">=": _comparison(">=", operator.ge, MORE | EQUAL, "number", "date"),
    "==": _comparison("==", operator.eq, EQUAL, *get_args(Kind)),
    "!=": _comparison("!=", operator.ne, LESS | MORE, *get_args(Kind)),
    "abs": Function(_UNARY, on_row._abs, lambda np, x: np.abs(x), bounds.Signed(None)),
    "floor": Function(_UNARY, on_row._floor, lambda np, x: np.floor(x), _whole(1, near=([1], 1, 0))),
    "ceil": Function(_UNARY, on_row._ceil, lambda np, x: np.ceil(x), _whole(1, near=([1], 0, 1))),
    "sqrt": Function(_UNARY, on_row._sqrt, lambda np, x: np.sqrt(x), bounds.Root(1), "partial"),
    "round": Function(_UNARY + _BINARY, on_row._round, _round, bounds.Rounding(1, 1)),
    "as_decimal": Function(_UNARY + _BINARY, on_row._as_decimal, _as_decimal, _SETTLING, "partial"),
    "min": Function(_ORDERED, on_row._min, lambda np, *each: reduce(np.minimum, each), bounds.Extreme(-1)),
    "max": Function(_ORDERED, on_row._max, lambda np, *each: reduce(np.maximum, each), bounds.Extreme(1)),
    "coalesce": Function(_alike(*get_args(Kind)), on_row._coalesce, _coalesce, bounds.Lenient(), "lenient"),
    "contains": Function(_OF_TEXTS, on_row._contains, bounds=_TRUTH),
    "starts_with": Function(_OF_TEXTS, on_row._starts_with, bounds=_TRUTH),
    "ends_with": Function(_OF_TEXTS, on_row._ends_with, bounds=_TRUTH),
    "lower": Function(_takes("text", "text"), on_row._lower),
    "upper": Function(_takes("text", "text"), on_row._upper),
    "trim": Function(_takes("text", "text"), on_row._trim),
    "length": Function(_takes("text", "number"), on_row._length, bounds=Bounds(0.0, 2.0**53, whole=True)),
    "days": Function(_OF_DATES, on_row._days, lambda np, a, b: b - a, _whole(-1, 1, near=([-1, 1], 0, 0))),
    "years": Function(_OF_DATES, on_row._years, _years, bounds.Anniversaries()),
    "year": Function(_OF_DATE, on_row._year, lambda np, day: _calendar(np, day)[0], _whole(1)),
    "month": Function(_OF_DATE, on_row._month, lambda np, day: _calendar(np, day)[1], bounds.Cyclic(12, 334)),
    "day": Function(_OF_DATE, on_row._day, lambda np, day: _calendar(np, day)[2], bounds.Cyclic(31, 28)),
    "weekday": Function(_OF_DATE, on_row._weekday, lambda np, day: (day - 1) % 7 + 1, bounds.Cyclic(7, 7)),
}
WRITTEN_FUNCTIONS = [
    name for name in FUNCTIONS if name.isidentifier() and name not in ("negate", "as_decimal")
]
"""The functions that a rule file can call. Only `runtime.decimals` adds calls of `as_decimal`."""
RESPELLING = frozenset({"lower", "upper", "trim", "coalesce"})
"""The functions that give an argument's text, but for its case and its outer spaces."""
ARITHMETIC = frozenset({"+", "-", "*", "/", "negate"})
"""The arithmetic operators, which are all that version 1 of the language has."""
COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
"""The operators that compare two expressions. Against a constant, a comparison is a `Compare` node."""
