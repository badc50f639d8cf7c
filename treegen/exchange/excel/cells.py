"""The words of a cell, such as `> 30`, `10 to 20` or `rent, parents`: from the AST, and to rule text.

Reading also undoes what a spreadsheet does to what people type.
"""

import datetime
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, product
from typing import assert_never

from treegen.errors import warn
from treegen.exchange.excel.grid import Cell, CellFault
from treegen.exchange.first_match import bounds, terms
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import as_tree
from treegen.rules.ast.nodes import Kind, Program, Value
from treegen.rules.ast.walk import terminals
from treegen.rules.syntax import syntax_errors
from treegen.rules.syntax.literals import BOOLEAN_WORDS, format_name, format_value, parse_date, plain_value
from treegen.rules.syntax.printer import format_result

MISSING_WORD = "missing"
ANY = ("otherwise", "any", "-", "–", "*")
_QUOTED = r'"(?:[^"\\]|\\.)*"|[“„][^“”]*[“”]'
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
_THOUSANDS = re.compile(r"(?<![\w.])[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9])")
_DECIMAL = re.compile(r"(?<![\w.])[0-9]+\.[0-9]+(?![\w.%])")
_LIKE_A_FORMULA = re.compile(r"[\w)%]\s*[*(]|[\w)%] [-+/] ")
_CELL_REFERENCE = re.compile(r"\w!\$?[A-Z]{1,3}\$?[0-9]|\$[A-Z]{1,3}\$[0-9]")
# The rule language has no percent sign, but people write a rate with one.
_PERCENT = re.compile(rf"(?<![\w.])([0-9]+(?:\.[0-9]+)?%)(?![\w.(])|{syntax_errors.QUOTED.pattern}")
_ASCII = str.maketrans("０１２３４５６７８９．％－−–", "0123456789.%---")
_SPREADSHEET_DIGITS = 15
_LEAST_NUMBER = 1e-15
"""Of the numbers that are written as such. A spreadsheet shows a smaller one poorly, or takes it for 0."""
_FIRST_DAY = datetime.date(1900, 3, 1)
"""Excel and LibreOffice count earlier days differently."""
_AS_TEXT = "format the cell as Text and type it again"

_OPERATORS = {"≤": "<=", "≥": ">=", "=<": "<=", "=>": ">=", "≠": "!=", "<>": "!=", "=": "=="}
_COMPARISON = re.compile(r"(<=|>=|=<|=>|<>|!=|==|[<>=≤≥≠])\s*(.*)", re.DOTALL)
_NOT = re.compile(r"(?:not\s|!=|<>|≠)\s*(.*)", re.IGNORECASE | re.DOTALL)
_RANGE = re.compile(
    r"(?:from\s+)?(.+?)(?:\s+to\s+|\s*\.\.\s*|\s+[-–]\s+)(.+)|([0-9.]+%?)[-–]([0-9.]+%?)", re.I
)
_AND = re.compile(r"\sand\s", re.IGNORECASE)
_WORDS = (MISSING_WORD, "not", "or", "and", "to", "from", "yes", "no", *ANY)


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
        if isinstance(let.expression, nodes.Cases | nodes.Lookup) and let.expression.kind == "text":
            ends = terminals(as_tree(let.expression))
            known[let.name] |= dict.fromkeys(end.value for end in ends if isinstance(end, nodes.Leaf))
    for name, kind in program.kinds.items():
        if kind == "boolean":
            known[name] = dict.fromkeys((True, False))
    return {name: tuple(values) for name, values in known.items()}


def named_values(program: Program) -> dict[str, tuple[Value, ...]]:
    """Return the `known_values` of each input, `let` and formula, with all that it is compared with."""
    named = {name: dict.fromkeys(values) for name, values in known_values(program).items()}
    blocks = [let.expression.root for let in program.lets if isinstance(let.expression, nodes.Cases)]
    blocks += [tree.root for score in program.scores for tree in score.trees]
    for test in (test for root in (program.root, *blocks) for test in queries.tests_in(root)):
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
    if not re.fullmatch(_QUOTED, text, re.DOTALL):
        if not text or re.search('["“”„]', text):
            raise CellFault("a value is left out, or its quotes are not closed")
        # In a cell that is formatted as text, the apostrophe that marks text may be kept.
        return re.sub(r"\A['‘](.+?)['’]?\Z", r"\1", text)
    try:
        return str(json.loads(text, strict=False)) if text[0] == '"' else text[1:-1]
    except ValueError:
        raise CellFault(f"{text} has a lone backslash; write it twice") from None


def _read_literal(text: str, domain: ColumnValues) -> str:
    """Return the value, or the named constant, as rule text."""
    if domain.kind != "text" and domain.names.get(text) is False:
        return format_name(text)
    value = read_value(text, domain.kind)
    if value not in domain.known_set:
        if isinstance(value, float):
            _refuse_thousands_point(text, domain)
        elif value == text:
            _refuse_doubtful_text(text, domain)
    return format_value(value)


def _refuse_thousands_point(text: str, domain: ColumnValues) -> None:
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
    if nodes.kind_of(value) == domain.kind or (domain.kind == "boolean" and value in (0, 1)):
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
        f"the spreadsheet has made it the {nodes.kind_of(value)} {plain_value(value)}, "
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


def fits_cell(atom: nodes.Atom) -> bool:
    """Whether a cell can hold the test. The name of a text constant would read there as that text."""
    if isinstance(atom, nodes.IsMissing) or atom.alias is None:
        return True
    is_clear = isinstance(atom, nodes.Member) or not isinstance(atom.value, str | bool)
    return is_clear and atom.alias.isidentifier() and atom.alias.lower() not in _WORDS


def write_list(values: Iterable[Value]) -> str:
    return ", ".join(map(write_value, values))


def write_condition(cell: nodes.Condition) -> str:
    """Write a cell's condition in words.

    A term with `not` goes last but for `missing`, where it is plain how far the word reaches.
    """
    texts = sorted(
        map(_write_term, terms(cell)), key=lambda text: (text == MISSING_WORD, text.startswith("not "))
    )
    return " or ".join(texts)


def _write_term(term: nodes.Condition) -> str:
    match term:
        case nodes.IsMissing(_, negated):
            return f"not {MISSING_WORD}" if negated else MISSING_WORD
        case nodes.Member(_, values, negated, alias):
            members = write_list(values) if alias is None else f"in {alias}"
            return f"not {members}" if negated else members
        case nodes.Compare(_, op):
            return {"==": "", "!=": "not "}.get(op, f"{op} ") + _operand(term)
        case nodes.And() | nodes.Or() | nodes.Not():
            low, high = bounds(term)
            assert low and high
            if (low.op, high.op) == (">=", "<=") and (low.alias or high.alias or _is_ordered(low, high)):
                return f"{_operand(low)} to {_operand(high)}"
            return f"{_write_term(low)} and {_write_term(high)}"
    assert_never(term)


def _is_ordered(low: nodes.Compare, high: nodes.Compare) -> bool:
    return sorted((low.value, high.value))[0] == low.value


def _operand(test: nodes.Compare) -> str:
    return test.alias or write_value(test.value)


def write_answer(program: Program, result: nodes.Result) -> str:
    if isinstance(result, nodes.Leaf):
        return write_value(result.value)
    return MISSING_WORD if result == nodes.ComputedLeaf(None) else f"= {format_result(program, result)}"


def _split(text: str, separator: str) -> list[str]:
    """Split the text at each separator that is not between quotes."""
    pieces, start = [], 0
    for found in re.finditer(f"{_QUOTED}|({separator})", text, re.IGNORECASE | re.DOTALL):
        if found[1]:
            pieces.append(text[start : found.start()].strip())
            start = found.end()
    return [*pieces, text[start:].strip()]


def _split_list(text: str, kind: Kind) -> list[str]:
    if kind == "number" and (joined := re.search(r"[0-9.]+,[0-9][0-9.,]*", text)):
        raise CellFault(
            f"{joined[0]} could be one number or several; write a number like 1000.5, and a list like 1, 2"
        )
    return _split(text, r"\s*+,\s*|\n")


def read_list(text: str, kind: Kind) -> str:
    """Return a list of values as a set in rule text."""
    return "{" + ", ".join(format_value(read_value(item, kind)) for item in _split_list(text, kind)) + "}"


def read_condition(cell: Cell, subject: str, domain: ColumnValues) -> str | None:
    """Return the cell as a condition on `subject`, in rule text. None if it takes any value."""
    text = typed_text(cell, domain)
    if cell.is_formula and not _is_just_a_value(text, domain):
        raise CellFault(f"{text} is a spreadsheet formula; type the value itself")
    if not text or text.lower() in ANY:
        return None
    tests = _CellParser(subject, domain)
    alternatives = _split(text, r"\sor\s")
    for first, second in pairwise(alternatives):
        if _NOT.match(first) and not _NOT.match(second) and second.lower() != MISSING_WORD:
            raise CellFault("it is unclear how far `not` reaches; to leave out both, write `not a, b`")
    return " or ".join(map(tests.alternative, alternatives))


def _is_just_a_value(formula: str, domain: ColumnValues) -> bool:
    """Whether a spreadsheet formula is no more than a value.

    `=30` and `=rent` mean what they say. `=B7` does not, and its value may be out of date.
    """
    try:
        value = read_value(typed := formula[1:].strip(), domain.kind)
    except CellFault:
        return False
    return not isinstance(value, str) or value in domain.known or value != typed


class _CellParser:
    """Turns the words of a cell into rule text that tests `subject`."""

    def __init__(self, subject: str, domain: ColumnValues) -> None:
        self._subject, self._domain = subject, domain

    def alternative(self, text: str) -> str:
        """Translate what stands between two `or`s: a list, perhaps after `not`."""
        negation = _NOT.fullmatch(text)
        items = _split_list(negation[1] if negation else text, self._domain.kind)
        tests = list(map(self._test, items))
        if not any(tests):
            values = ", ".join(dict.fromkeys(map(self._literal, items)))
            if len(items) > 1:
                return f"{self._subject} {'not in' if negation else 'in'} {{{values}}}"
            if self._domain.kind == "boolean":  # This form holds even if its list lacks the value.
                wants_true = (values == "true") != bool(negation)
                return self._subject if wants_true else f"not {self._subject}"
            return f"{self._subject} {'!=' if negation else '=='} {values}"
        if negation and len(items) > 1 and MISSING_WORD in map(str.lower, items):
            raise CellFault("it is unclear whether `not` covers `missing`; write `not a, b or missing`")
        self._refuse_range_as_list(items)
        either = " or ".join(
            test or f"{self._subject} == {self._literal(item)}"
            for item, test in zip(items, tests, strict=True)
        )
        return f"not ({either})" if negation else either

    def _refuse_range_as_list(self, items: list[str]) -> None:
        """Refuse `> 1, < 5`: a comma means "or", but here a person means "and"."""
        if self._domain.kind not in ("number", "date"):
            return
        comparisons = [found for item in items if (found := _COMPARISON.fullmatch(item))]
        ends = [(_OPERATORS.get(found[1], found[1])[0], found) for found in comparisons]
        lower = [found for side, found in ends if side == ">" and not _AND.search(found[0])]
        upper = [found for side, found in ends if side == "<" and not _AND.search(found[0])]
        for low, high in product(lower, upper):
            if not self._is_above(low[2], high[2]):
                raise CellFault(
                    f"a comma means `or`; for the range between them, write `{low[0]} and {high[0]}`, "
                    f"or else `{low[0]} or {high[0]}`"
                )

    def _is_above(self, first: str, second: str) -> bool:
        """Whether both are written as values, and the first is the greater."""
        if first in self._domain.names or second in self._domain.names:
            return False
        values = [read_value(text, self._domain.kind) for text in (first, second)]
        return values != sorted(values)

    def _test(self, text: str) -> str | None:
        """Translate one item of a list. None for a plain value."""
        subject, kind = self._subject, self._domain.kind
        if text.lower() == MISSING_WORD:
            return f"{subject} is missing"
        if _NOT.fullmatch(text):
            raise CellFault("`not` must come first, and covers the whole list; put quotes round a text")
        if text[:3].lower() == "in " and self._domain.names.get(name := text[3:].strip()):
            return f"{subject} in {format_name(name)}"
        if kind != "text" and self._domain.names.get(text) is False:
            return f"{subject} == {format_name(text)}"
        if kind in ("number", "date"):
            if len(both := _split(text, _AND.pattern)) > 1 and all(map(_COMPARISON.match, both)):
                return " and ".join(str(self._test(bound)) for bound in both)
            if span := _RANGE.fullmatch(text):
                return self._range(*filter(None, span.groups()))
        if found := _COMPARISON.fullmatch(text):
            op = _OPERATORS.get(found[1], found[1])
            if op != "==" and kind not in ("number", "date"):
                if text in self._domain.known:
                    return None
                raise CellFault(f"{kind} values have no order; list them, or put quotes round a text")
            return f"{subject} {op} {self._literal(found[2])}"
        return None

    def _range(self, low: str, high: str) -> str:
        if low not in self._domain.names and high not in self._domain.names:
            ends = [read_value(end, self._domain.kind) for end in (low, high)]
            if ends != sorted(ends):
                raise CellFault(f"nothing is in the range {low} to {high}; put the lower end first")
        return f"{self._literal(low)} <= {self._subject} <= {self._literal(high)}"

    def _literal(self, text: str) -> str:
        return _read_literal(text, self._domain)


def read_answer(cell: Cell, domain: ColumnValues) -> str:
    """Return the cell as the rule text that stands after `return`."""
    text = typed_text(cell, domain)
    if not text:
        raise CellFault(f"the rule gives no answer; fill it in, or write {MISSING_WORD}")
    if text.lower() == MISSING_WORD:
        return MISSING_WORD
    if text.startswith("="):
        return read_formula(text[1:])
    if domain.kind == "number" and _LIKE_A_FORMULA.search(text) and text not in domain.names:
        raise CellFault(f"{format_value(text)} is not a number; if it is a formula, put = before it")
    if domain.kind == "text" and len(_split(text, ",")) > 1 and text not in domain.known:
        raise CellFault("a rule gives one answer; put quotes round a text with a comma")
    return _read_literal(text, domain)


def write_constant(value: Value) -> Value:
    """Return what a named constant's cell holds: the value, or text if a spreadsheet would change it."""
    if isinstance(value, bool):
        return value
    if isinstance(value, float):
        is_kept = format_value(value) == "0" or (abs(value) >= _LEAST_NUMBER and not _may_be_cut(value))
        return value if is_kept else write_value(value)
    return value if isinstance(value, datetime.date) and value >= _FIRST_DAY else write_value(value)


def read_constant(cell: Cell, kind: Kind) -> str:
    """Return the cell of a named constant as rule text."""
    if cell.value is None:
        raise CellFault("the constant has no value; fill it in")
    if kind == "number" and type(cell.value) is datetime.date:
        raise CellFault(f"the spreadsheet has made it the date {cell.value}; format the cell as a number")
    domain = ColumnValues(kind)
    text = typed_text(cell, domain)
    if text.startswith("="):
        if not _is_just_a_value(text, domain):
            raise CellFault(
                f"{text} is a formula; type the value itself, "
                "or for a formula of the rules' own names, change the role to definition"
            )
        text = text[1:].strip()
    if text.lower() == MISSING_WORD or (kind == "text" and len(_split(text, ",")) > 1):
        raise CellFault(f"a constant has one value, and cannot be {MISSING_WORD}; put quotes round a text")
    return _read_literal(text, domain)


def read_points(cell: Cell) -> str:
    """Return the cell of a band's points as rule text."""
    if cell.value is None:
        raise CellFault("the points are left out; fill them in, or write 0")
    if type(cell.value) is datetime.date:
        raise CellFault(f"the spreadsheet has made it the date {cell.value}; format the cell as a number")
    domain = ColumnValues("number")
    text = typed_text(cell, domain)
    if text.startswith("=") and not _is_just_a_value(text, domain):
        raise CellFault(f"{text} is a spreadsheet formula; type the value itself")
    return _read_literal(text.removeprefix("=").strip(), domain)


def read_formula(text: str) -> str:
    """Put an expression of the rule language in parentheses, so that it cannot reach the next cell."""
    if '"' not in text and "`" not in text:
        text = re.sub("[“”„]", '"', text)
    if not _is_self_contained(text):
        raise CellFault("its brackets or quotes do not match, or it holds a #")
    refuse_spreadsheet_notation(text)
    text = _PERCENT.sub(lambda found: format_value(read_number(found[1])) if found[1] else found[0], text)
    return f"({text.strip()})"


def refuse_spreadsheet_notation(formula: str) -> None:
    """Refuse a thousands mark in a formula, which the rule language would misread, and a cell's address."""
    unquoted = syntax_errors.QUOTED.sub("_", formula)
    if joined := _THOUSANDS.search(unquoted):
        raise CellFault(
            f"{joined[0]} could be one number or several; "
            f"write {joined[0].replace(',', '')} or {joined[0].replace(',', ', ')}"
        )
    for number in _DECIMAL.findall(unquoted):
        _refuse_thousands_point(number, ColumnValues("number"))
    if _CELL_REFERENCE.search(unquoted):
        raise CellFault("a formula cannot refer to a cell; write the name of the constant or input")


def _is_self_contained(text: str) -> bool:
    """Whether every bracket and quote is matched, and no comment begins."""
    # The pattern matches comments too, of which the `#` must stay.
    unquoted = syntax_errors.QUOTED.sub(lambda found: "#" if found[0].startswith("#") else "", text)
    depth = 0
    for mark in re.findall(r"[()#\"'`]", unquoted):
        if mark == "(":
            depth += 1
        elif mark == ")" and depth > 0:
            depth -= 1
        else:
            return False
    return depth == 0
