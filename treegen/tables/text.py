"""How text, numbers and dates are written in a table file, and every way to read one cell.

The emitters share some of it, so no heavy library is imported.
"""

import datetime
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from treegen.errors import nearest

SEPARATORS = ",;\t"
MISSING_WORDS = ("na", "n/a", "nan", "null", "?", "#n/a", "<na>", "\\n")
"""Missing in any column but a text column, in any letter case."""
MISSING_MARK = re.compile(
    r"(?i)[-–—.*?_]+|n\.a\.?|none|missing|unknown|undefined|not a(vailable|pplicable)|#[a-z/0]+[!?]"
)
"""Also read as missing, but with a warning, since each of them could be a mistake."""
TOTAL_LABEL = r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale|合計|総計|合计):?"
MAYBE_GROUPED = r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}"
"""The plain numbers whose point could also be a thousands mark."""

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
# A signed number in any locale's marks, or a lone sign, calls nothing and refers to nothing.
_HARMLESS = re.compile(
    r" *[+-](?:[$€£¥]?[0-9.,'\s]*(?:(?<=[0-9.])e[+-]?[0-9]+)?[%€]?|inf|infinity) *", re.IGNORECASE
)

ORDERS = ("dmy", "mdy", "ymd")
GIVEN = "given"
"""The format of the user's own date pattern."""


def clean(text: str) -> str:
    """Strip outer spaces and compose accents, which are differences that a person cannot see."""
    return unicodedata.normalize("NFC", text.strip())


def similar_name(name: str, others: Iterable[str], cutoff: float) -> str | None:
    """Return the likeliest other spelling of a name, as `couponCode` is of `coupon_code`.

    Dotted names are compared part by part, since a shared parent would make any two look alike.
    """

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", clean(text)).casefold()

    def is_similar(other: str) -> bool:
        if letters(name) and letters(name) == letters(other):
            return True
        # `line1` is no misspelling of `line2`.
        if name.count(".") != other.count(".") or re.findall(r"\d", name) != re.findall(r"\d", other):
            return False
        pairs = zip(name.split("."), other.split("."), strict=True)
        return all(nearest(ours, [theirs], cutoff) is not None for ours, theirs in pairs)

    return nearest(name, filter(is_similar, others), cutoff=0)


def neutralise(text: str) -> str:
    """Put an apostrophe in front of text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


class Readings(NamedTuple):
    """Every value that one cell may have."""

    values: dict[str, float]
    """The value under each format that fits: by decimal mark, or by order of day, month and year."""
    unit: str = ""
    """What the value does not keep: a currency sign or "%"."""


def _number_pattern(point: str, groups: str) -> re.Pattern[str]:
    # The last group has three digits, so that "1,5" is never 15. Indian groups before it have two.
    # Seven groups or more are a list of numbers.
    grouped = rf"[1-9][0-9]{{0,2}}([{groups}])(?:(?:[0-9]{{3}}\1){{0,4}}|(?:[0-9]{{2}}\1){{1,6}})[0-9]{{3}}"
    digits = rf"(?:(?:[0-9]+|{grouped})(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:e[+-]?[0-9]{{1,999}})?"
    return re.compile(f"[+-]?(?:{digits}|inf|infinity)", re.IGNORECASE | re.ASCII)


_NUMBERS = {".": _number_pattern(".", ", '"), ",": _number_pattern(",", ". '")}
# Full-width forms, and typographic minus signs, spaces and apostrophes.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−–\u00a0\u202f\u2009’￥", "--   '¥"
)
_UNIT = "[A-Z]{0,2}[$€£¥₹₩円%]|USD|EUR|GBP|CHF"
_WITH_UNIT = re.compile(rf"([(+-]?)(?:({_UNIT}) ?(.+)|(.+?) ?({_UNIT})([)-]?))")
_FORCED_TEXT = re.compile(r"""'(.+)|="(.+)\"""")
_ACCOUNTING_MINUS = re.compile(r"\((.+)\)|(.+)-")

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_FIELD = "([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    rf"{_FIELD}(\.? |[-/.年]){_FIELD}(?:\2|\.?,? |月){_FIELD}[日.]?",
    re.IGNORECASE | re.ASCII,
)
_TIME = re.compile(
    r"(?:,? +|T)((?:[01]?[0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:[.,][0-9]+)?)?(?: ?[AaPp][Mm])?)"
    r"(?: ?[A-Z]{1,4})?(?: ?[+-][0-9]{2}(?::?[0-9]{2})?)?$"
)
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}.*)?")
_COMPACT = re.compile("^((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})$")


def parse_number(text: str) -> Readings:
    """Read a number under each decimal mark that fits it."""
    unit = ""
    if not (text.isascii() and text[:1].isdigit() and text[-1].isdigit()):
        text = text.translate(_TO_ASCII)
        if found := _FORCED_TEXT.fullmatch(text):
            text = found[1] or found[2]
        if found := _WITH_UNIT.fullmatch(text):
            unit, text = found[2] or found[5], found[1] + (found[3] or found[4] + found[6])
        if found := _ACCOUNTING_MINUS.fullmatch(text):
            text = "-" + (found[1] or found[2])
    values = {}
    for point, pattern in _NUMBERS.items():
        if found := pattern.fullmatch(text):
            plain = (text.replace(found[1], "") if found[1] else text).replace(point, ".").lower()
            if unit == "%" and "inf" not in plain:
                # Dividing by 100 would round twice.
                digits, _, exponent = plain.partition("e")
                plain = f"{digits}e{int(exponent or 0) - 2}"
            values[point] = float(plain)
    return Readings(values, unit)


def parse_exact_date(text: str, pattern: str | None) -> Readings:
    """Read a date by the user's pattern, or else as ISO 8601. The values are ordinals."""
    with suppress(ValueError):
        if pattern:
            return date_readings(datetime.datetime.strptime(text, pattern))
    with suppress(ValueError):
        if _ISO.fullmatch(text):
            return date_readings(datetime.datetime.fromisoformat(text))
    return Readings({})


def date_readings(day: datetime.date) -> Readings:
    """Return the readings of a date that is not in doubt.

    A timestamp is the day that it shows, whatever its time zone.
    """
    return Readings(dict.fromkeys((GIVEN, *ORDERS), float(day.toordinal())))


def parse_date(text: str, pattern: str | None) -> Readings:
    """Read a date as `parse_exact_date` does, and in each order of day, month and year that fits.

    `pattern` also settles the order of other spellings.
    """
    exact = parse_exact_date(text, pattern).values
    if exact and not pattern:
        return Readings(exact)
    if time := _TIME.search(text):
        text = text[: time.start()]
    found = _DATE.fullmatch(_COMPACT.sub(r"\1-\2-\3", text))
    values = {order: day for order in ORDERS if found and (day := _ordinal(found, order))}
    order = "".join(re.findall("%([dmy])", (pattern or "").lower().replace("%b", "%m")))[:3]
    given = exact.get(GIVEN) or values.get(order)
    return Readings(values | {GIVEN: given} if given else values)


def _ordinal(date: re.Match[str], order: str) -> float | None:
    """Return the ordinal of the date if its fields are in this order, or None if they cannot be."""
    fields = date.group(1, 3, 4)
    if len(fields[0]) == 4 and fields[0].isdigit():
        order = "ymd"
    elif fields[0].isalpha() or fields[1].isalpha():
        order = "mdy" if fields[0].isalpha() else "dmy"
    elif date[2] == " " or (order == "ymd" and date[2] not in "-/"):
        return None  # 04.01.21 is customary with the year last, while 21/01/04 is common both ways.
    day, month, year = (fields[order.index(letter)] for letter in "dmy")
    with suppress(ValueError):
        if len(year) in (2, 4) and len(day) <= 2 and (month.isalpha() or len(month) <= 2):
            century = 0
            if len(year) == 2:
                century = 2000 if int(year) < 69 else 1900  # As in POSIX.
            number = _MONTH_NUMBERS.get(month.lower()) or int(month)
            return float(datetime.date(century + int(year), number, int(day)).toordinal())
    return None


def date_pattern(text: str, order: str) -> str:
    """Return the `strptime` pattern that reads an all-digit date in this order."""
    _, separator, _, last = _DATE.findall(text)[0]
    year = "%Y" if len(last) == 4 else "%y"
    return str(separator).join(year if letter == "y" else f"%{letter}" for letter in order)
