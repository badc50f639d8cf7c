"""Reading one value of a row, a mapping from column name to value, as its input's type."""

from __future__ import annotations

import datetime
import decimal
import math
import numbers
import re
from collections.abc import Collection, Mapping
from typing import Any


def _optional(row: Mapping[str, Any], name: str) -> Any:
    """The value of the key, or None if it is absent."""
    keys = row.keys()  # In a database's row, `in` would search the values.
    return row[name] if name in keys else None


def _nested(row: Mapping[str, Any], name: str, optional: bool = False) -> Any:
    """The value of the whole name if the row has that key, or else the one that the name's parts lead to."""
    keys = row.keys()  # In a database's row, `in` would search the values.
    if name in keys:
        return row[name]
    value: Any = row
    parts = name.split(".")
    for depth, part in enumerate(parts):
        if depth > 0:
            if not isinstance(value, (dict, Mapping)):
                if _plain(value) is None:
                    return None
                parent = ".".join(parts[:depth])
                raise TypeError(f"column {name!r} needs {parent!r} to be a mapping, not {value!r}")
            keys = value.keys()
        if part not in keys:
            if optional:
                return None
            where = f", and {'.'.join(parts[:depth])!r} has no key {part!r}" if depth else ""
            raise KeyError(f"the row has no column {name!r}{where}; give None for a missing value")
        value = value[part]
    return value


def _plain(value: Any) -> Any:
    # NumPy's and pandas' missing values are known by how they print, so neither is imported.
    missing = not isinstance(value, (str, int)) and str(value) in ("nan", "NaN", "sNaN", "NaT", "<NA>", "--")
    return None if missing else bool(value) if type(value).__name__ in ("bool", "bool_") else value


def _number(value: Any, name: str) -> float:
    if value is None or (type(value) not in (int, float) and (value := _plain(value)) is None):
        return math.nan
    if not isinstance(value, (int, numbers.Real, decimal.Decimal)) or type(value).__name__ == "timedelta64":
        raise TypeError(f"column {name!r} needs a number, not {value!r}")
    try:
        return float(value)
    except OverflowError:
        return -math.inf if value < 0 else math.inf


def _boolean(value: Any, name: str) -> bool | None:
    if (value := _plain(value)) is None or type(value) is bool:
        return value
    is_number = (
        isinstance(value, (int, numbers.Real, decimal.Decimal)) and type(value).__name__ != "timedelta64"
    )
    if is_number and value in (0, 1):
        return bool(value)
    raise TypeError(f"column {name!r} needs True or False, not {value!r}")


def _date(value: Any, name: str) -> str | None:
    """A timestamp is the day that it shows, whatever its time zone."""
    if (value := _plain(value)) is None:
        return None
    text = value if type(value) is str else _spelling(value) or ""
    time = r"[T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.,][0-9]+)?)? ?(Z|[+-][0-9][0-9:.]+)?"
    is_shaped = text[4:8:3] == "--" and (len(text) == 10 or re.fullmatch(time, text[10:]))
    try:
        datetime.date.fromisoformat(text[:10] if is_shaped else "")
    except ValueError:
        raise TypeError(f"column {name!r} needs a date like 2024-01-31, not {value!r}") from None
    return text[:10]


def _text(value: Any, name: str, known: Collection[str]) -> str | None:
    """A number may stand for a text, but 7 neither for "007" nor where the `known` texts are all words."""
    if (value := _plain(value)) is None or isinstance(value, str):
        return value
    if (text := _spelling(value)) is not None and (text in known or not known):
        return text
    meanings = {_meaning(listed): listed for listed in known if _meaning(listed) is not None}
    if text is not None and meanings and _meaning(text) not in meanings:
        return text
    example = meanings.get(_meaning(text or ""), min(known, default="abc"))
    raise TypeError(f"column {name!r} needs text, such as {example!r}, not {value!r}")


def _meaning(text: str) -> float | str | None:
    """What two spellings of one number, boolean or date share."""
    if re.fullmatch(r"(?i)[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?", text):
        return float(text)
    return text.lower() if re.fullmatch(r"(?i)true|false|[0-9]+[-/.]\w+[-/.][0-9].*", text) else None


def _spelling(value: Any) -> str | None:
    """The value as a CSV file holds it, if it is a scalar."""
    kind = type(value).__name__
    if kind == "datetime64":
        return str(value.astype("M8[us]").item() if value == value.astype("M8[us]") else value)
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Rational):
        return re.sub(r"\.0$|(?<=e)\+|(?<=e-)0", "", repr(float(value)))
    scalars = (str, numbers.Real, decimal.Decimal, datetime.date, datetime.time)
    if (isinstance(value, scalars) and kind != "timedelta64") or kind in ("Interval", "Period", "UUID"):
        return str(value).lower() if kind == "bool" else str(value)
    return None
