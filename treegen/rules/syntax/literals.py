"""How names and values are written, in a rule file and in messages."""

import datetime
import json
import re
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import count

from treegen.rules.ast.nodes import Prediction, Value

RESERVED = frozenset({"if", "elif", "else", "and", "or", "not", "in", "is", "true", "false"})
BOOLEAN_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}
"""How a table may spell a boolean, in any letter case."""
WORD_CHARACTER = r"[^\x00-/:-@\[-^`{-\x7f]"
"""As in the grammar. `\\w` would leave out the combining marks that an identifier may hold."""
WORD = rf"(?![0-9]){WORD_CHARACTER}++"
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
# Controls, line separators, and the overrides that make text read in another order than it is stored.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")
NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
"""The characters that XML refuses, and the carriage return, which it rewrites."""


def format_row(values: Iterable[tuple[str, Value | None]]) -> str:
    """Write a row's values as `a = 1, b is missing`."""
    return ", ".join(
        f"{format_name(name)} is missing" if value is None else f"{format_name(name)} = {format_value(value)}"
        for name, value in values
    )


def parse_date(text: str) -> datetime.date | None:
    """Return the day that `YYYY-MM-DD` names, or None."""
    try:
        return datetime.date.fromisoformat(text) if _ISO_DATE.fullmatch(text) else None
    except ValueError:
        return None


def format_number(number: float) -> str:
    """Write the shortest decimal that reads back the same."""
    mantissa, _, exponent = repr(float(number)).partition("e")
    return mantissa.removesuffix(".0") + (f"e{int(exponent)}" if exponent else "")


def format_percent(share: float, places: int = 0) -> str:
    """Write a share as a percentage that is never 0% or 100% unless it is exactly that."""
    text, step = f"{share:.{places}%}", 10.0 ** -(places + 2)
    if share > 0 and text == f"{0:.{places}%}":
        return f"<{step:.{places}%}"
    if share < 1 and text == f"{1:.{places}%}":
        return f">{1 - step:.{places}%}"
    return text


def is_plain_name(name: str) -> bool:
    """Whether a name needs no backticks: it is an identifier, or several joined by dots."""
    return name not in RESERVED and all(map(str.isidentifier, name.split(".")))


def format_name(name: str) -> str:
    """Write a name, in backticks if it needs them."""
    return name if is_plain_name(name) else "`" + name.replace("`", "``") + "`"


def parse_name(text: str) -> str:
    """Return the name that this text spells, with or without backticks."""
    return text[1:-1].replace("``", "`") if len(text) > 1 and text[0] == text[-1] == "`" else text


def unused_name(wanted: str, *taken: Container[str], key: Callable[[str], str] = str) -> str:
    """Return the first of the `numbered_names` whose `key` is in none of `taken`."""
    return next(name for name in numbered_names(wanted) if not any(key(name) in names for names in taken))


def numbered_names(stem: str) -> Iterator[str]:
    """Yield `stem`, `stem_2`, `stem_3` and so on."""
    yield stem
    for number in count(2):
        yield f"{stem}_{number}"


def format_value(value: Value) -> str:
    """Write a value as a literal of the rule language."""
    if isinstance(value, str):
        return printable(json.dumps(value, ensure_ascii=False))
    return f'"{value.isoformat()}"' if isinstance(value, datetime.date) else plain_value(value)


def format_prediction(prediction: Prediction) -> str:
    """Write a prediction as it would stand after `return`."""
    if isinstance(prediction, dict):
        return ", ".join(
            f"{format_name(name)} = {format_prediction(value)}" for name, value in prediction.items()
        )
    return "missing" if prediction is None else format_value(prediction)


def plain_value(value: Value) -> str:
    """Write a value as a table cell holds it, and as it stands in `proba_LABEL`."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str):
        return value
    return value.isoformat() if isinstance(value, datetime.date) else format_number(value)


def json_value(value: Value | None) -> str | float | None:
    """Convert a value for JSON: a date to ISO text, and a whole number to an `int`."""
    if isinstance(value, float) and format_number(value).lstrip("-").isdigit() and repr(value) != "-0.0":
        return int(value)
    return value.isoformat() if isinstance(value, datetime.date) else value


def printable(text: str) -> str:
    """Escape line breaks, and anything else that could steer a terminal."""
    return _UNSAFE.sub(lambda match: json.dumps(match[0]).strip('"').replace("\x7f", r"\u007f"), text)


def escape_for_xml(text: str) -> str:
    """Write each character that XML cannot keep as a JSON escape."""
    return NOT_IN_XML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
