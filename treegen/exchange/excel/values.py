"""One value in a cell, both ways, and undoing what a spreadsheet does to what people type."""

import datetime
import json
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from treegen.errors import warn
from treegen.exchange.excel.grid import Cell, CellFault
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import as_tree
from treegen.rules.ast.nodes import Cases, Kind, Leaf, Lookup, Program, Value, kind_of
from treegen.rules.ast.walk import terminals
from treegen.rules.syntax.literals import BOOLEAN_WORDS, format_name, format_value, parse_date, plain_value

MISSING_WORD = "missing"
ANY = ("otherwise", "any", "-", "–", "*")
QUOTED = r'"(?:[^"\\]|\\.)*"|[“„][^“”]*[“”]'
_NUMBER = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([-+]?[0-9]{1,4}))? ?(%?)")
# Text that would be read as something else without its quotes.
_NEEDS_QUOTES = re.compile(r"""[,"“”„]|\A(?:[<>=!≤≥≠'‘]|(?:not|in)\s)|(?:\A|\s)or(?:\s|\Z)""", re.IGNORECASE)
# Text that a person more likely means as a list, a negation, a pattern or a keyword than as one value.
_LIKE_A_CONDITION = re.compile(
    r"[;|；、，]|\A\*|\*\Z"
    r"|\b(?:except|excluding|other than|(?:all|any|anything|everything) but|but not|and not)\b"
    r"|\A(?:neither|contains|(?:starts|begins|ends) with|is|one of|any of|none of)\s"
    r"|\A\(?(?:blanks?|empty|null|all|anything|everything|else)\)?\Z",
    re.IGNORECASE,
)
_CONJUNCTION = re.compile(r"\s*[/&+]\s*|\s+and\s+", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}")
_ASCII = str.maketrans("０１２３４５６７８９．％－−–", "0123456789.%---")
_SPREADSHEET_DIGITS = 15
_AS_TEXT = "format the cell as Text and type it again"


@dataclass(frozen=True)
class ColumnValues:
    """What the cells of one column may hold."""

    kind: Kind
    known: Sequence[Value] = ()
    names: Mapping[str, bool] = field(default_factory=dict)
    """The named constants and sets of that kind, with True for a set."""

    @cached_property
    def known_set(self) -> frozenset[Value]:
        return frozenset(self.known)

    @cached_property
    def spellings(self) -> dict[str, set[str]]:
        """The known values as text, by their case-folded form."""
        found: dict[str, set[str]] = {}
        for text in map(plain_value, self.known):
            found.setdefault(text.casefold(), set()).add(text)
        return found


def known_values(program: Program) -> dict[str, tuple[Value, ...]]:
    """Return the values that the program names, for each input and `let` that has a choice of them."""
    known: dict[str, dict[Value, None]] = defaultdict(dict)
    for name, values in queries.known_texts(program).items():
        known[name] |= dict.fromkeys(values)
    for declared in program.inputs:
        known[declared.name] |= dict.fromkeys(declared.values or ())
    for let in program.lets:
        if isinstance(let.expression, Cases | Lookup) and let.expression.kind == "text":
            ends = terminals(as_tree(let.expression))
            known[let.name] |= dict.fromkeys(end.value for end in ends if isinstance(end, Leaf))
    for name, kind in program.kinds.items():
        if kind == "boolean":
            known[name] = dict.fromkeys((True, False))
    return {name: tuple(values) for name, values in known.items()}


def named_values(program: Program) -> dict[str, tuple[Value, ...]]:
    """Return the `known_values` of each input, `let` and formula, with all that it is compared with."""
    named = {name: dict.fromkeys(values) for name, values in known_values(program).items()}
    for test in queries.tests_in(program.root):
        named.setdefault(test.name, {}).update(dict.fromkeys(queries.tested_values(test)))
    return {name: tuple(values) for name, values in named.items()}


def output_values(program: Program) -> dict[str, tuple[Value, ...]]:
    return {single.output.name: queries.labels(single) for single in queries.each_output(program)}


def write_value(value: Value) -> str:
    """Write a value for a cell. A text gets quotes only where it would be misread without them."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        is_plain = value and value == value.strip() and value.isprintable()
        if not is_plain or value.lower() in (MISSING_WORD, *ANY) or _NEEDS_QUOTES.search(value):
            return format_value(value)
        if _LIKE_A_CONDITION.search(value):
            return format_value(value)
    return plain_value(value)


def read_value(text: str, kind: Kind) -> Value:
    if kind == "text":
        return _read_text(text)
    plain = text.translate(_ASCII)
    if kind == "boolean":
        if plain.lower() in BOOLEAN_WORDS:
            return BOOLEAN_WORDS[plain.lower()]
        raise CellFault(f"{format_value(text)} is neither yes nor no")
    if kind == "date":
        if day := parse_date(plain.strip('"')):
            return day
        raise CellFault(f"{format_value(text)} is not a date; write it like 2024-01-31")
    return read_number(plain)


def read_number(text: str) -> float:
    if found := _NUMBER.fullmatch(text):
        digits, exponent, percent = found.groups()
        # Dividing by 100 would round twice: 0.7% must be the number that 0.007 is.
        if math.isfinite(number := float(f"{digits}e{int(exponent or 0) - 2 * len(percent)}")):
            return number
    raise CellFault(f"{format_value(text)} is not a number; write it like 12500.75 or 15%")


def _read_text(text: str) -> str:
    if not re.fullmatch(QUOTED, text, re.DOTALL):
        if not text or re.search('["“”„]', text):
            raise CellFault("a value is left out, or its quotes are not closed")
        # In a cell that is formatted as text, the apostrophe that marks text may be kept.
        return re.sub(r"\A['‘](.+?)['’]?\Z", r"\1", text)
    try:
        return str(json.loads(text, strict=False)) if text[0] == '"' else text[1:-1]
    except ValueError:
        raise CellFault(f"{text} has a lone backslash; write it twice") from None


def literal(text: str, domain: ColumnValues) -> str:
    """Return the value, or the named constant, as rule text."""
    if domain.kind != "text" and domain.names.get(text) is False:
        return format_name(text)
    value = read_value(text, domain.kind)
    if value not in domain.known_set:
        if isinstance(value, float):
            refuse_thousands_point(text, domain)
        elif value == text:
            _refuse_doubtful_text(text, domain)
    return format_value(value)


def refuse_thousands_point(text: str, domain: ColumnValues) -> None:
    """Refuse a new number such as 1.500, where its last zero or the column's sizes suggest 1500."""
    plain = text.translate(_ASCII)
    if not _MAYBE_THOUSANDS.fullmatch(plain):
        return
    if plain.endswith("0") or any(isinstance(value, float) and abs(value) >= 100 for value in domain.known):
        decimal = format_value(float(plain)) if plain.endswith("0") else f"{plain}0"
        raise CellFault(f"{text} reads in two ways; write {plain.replace('.', '')} or {decimal}")


def _refuse_doubtful_text(text: str, domain: ColumnValues) -> None:
    """Refuse a new text without quotes that was probably not meant as one new value."""
    shown = format_value(text)
    if alike := domain.spellings.get(text.casefold()):
        raise CellFault(
            f"{shown} does not match {format_value(min(alike))}, since capitals count; "
            "if it is another value, put quotes round it"
        )
    parts = _CONJUNCTION.split(text)
    known = domain.known_set.intersection(parts)
    is_list = len(parts) > 1 and (len(known) == len(set(parts)) or (bool(known) and "/" in text))
    if _LIKE_A_CONDITION.search(text) or is_list:
        raise CellFault(
            f"{shown} would be one text; write a list like `a, b` and its opposite like `not a, b`, "
            "or put quotes round a text"
        )


def typed_text(cell: Cell, domain: ColumnValues) -> str:
    """Recover what the person typed, where the spreadsheet has made it a number, date or truth value."""
    value = cell.value
    if value is None or isinstance(value, str):
        return cell.text
    if isinstance(value, datetime.datetime | datetime.time | datetime.timedelta):
        raise CellFault(f"the spreadsheet has made it a time, {value}; {_AS_TEXT}")
    if isinstance(value, float) and _may_be_cut(value):
        raise CellFault(f"a spreadsheet keeps only 15 digits of a number, so some may be lost; {_AS_TEXT}")
    if kind_of(value) == domain.kind or (domain.kind == "boolean" and value in (0, 1)):
        return write_value(value)
    if domain.kind == "text":
        sources = [known for known in domain.known if isinstance(known, str) and _becomes(known, value)]
        if len(sources) == 1:
            if sources[0] != plain_value(value):
                warn(f"{cell.place}: {plain_value(value)} is read as the value {format_value(sources[0])}")
            return write_value(sources[0])
    is_range = domain.kind == "number" and isinstance(value, datetime.date)
    advice = "write a range like 1 to 2" if is_range else _AS_TEXT
    raise CellFault(
        f"the spreadsheet has made it the {kind_of(value)} {plain_value(value)}, "
        f"and the column holds {domain.kind} values; {advice}"
    )


def _may_be_cut(number: float) -> bool:
    digits = re.sub(r"e.*|\D", "", repr(number)).strip("0")
    return len(digits) >= _SPREADSHEET_DIGITS or abs(number) >= 10**_SPREADSHEET_DIGITS


def _becomes(text: str, value: float | bool | datetime.date) -> bool:
    """Whether a spreadsheet turns the text into the value."""
    if isinstance(value, bool):
        return text.lower() == plain_value(value)
    if isinstance(value, float):
        try:
            return read_number(text) == value
        except CellFault:
            return False
    pair = re.fullmatch(r"([0-9]{1,2})[-/]([0-9]{1,2})", text)
    return parse_date(text) == value or (
        pair is not None and sorted(map(int, pair.groups())) == sorted((value.month, value.day))
    )
