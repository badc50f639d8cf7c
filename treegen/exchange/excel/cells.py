"""The words of a cell, such as `> 30`, `10 to 20` or `rent, parents`: from the AST, and to rule text."""

import re
from collections.abc import Iterable
from itertools import pairwise, product
from typing import assert_never

from treegen.exchange.cell_conditions import bounds, terms
from treegen.exchange.excel.grid import Cell, CellFault
from treegen.exchange.excel.values import (
    ANY,
    MISSING_WORD,
    QUOTED,
    ColumnValues,
    literal,
    read_value,
    typed_text,
    write_value,
)
from treegen.rules.ast.nodes import (
    And,
    Atom,
    Compare,
    ComputedLeaf,
    Condition,
    IsMissing,
    Kind,
    Leaf,
    Member,
    Not,
    Or,
    Program,
    Result,
    Value,
)
from treegen.rules.syntax import syntax_errors
from treegen.rules.syntax.literals import format_name, format_value
from treegen.rules.syntax.printer import format_result

_OPERATORS = {"≤": "<=", "≥": ">=", "=<": "<=", "=>": ">=", "≠": "!=", "<>": "!=", "=": "=="}
_COMPARISON = re.compile(r"(<=|>=|=<|=>|<>|!=|==|[<>=≤≥≠])\s*(.*)", re.DOTALL)
_NOT = re.compile(r"(?:not\s|!=|<>|≠)\s*(.*)", re.IGNORECASE | re.DOTALL)
_RANGE = re.compile(
    r"(?:from\s+)?(.+?)(?:\s+to\s+|\s*\.\.\s*|\s+[-–]\s+)(.+)|([0-9.]+%?)[-–]([0-9.]+%?)", re.I
)
_AND = re.compile(r"\sand\s", re.IGNORECASE)
_WORDS = ("missing", "not", "or", "and", "to", "from", "yes", "no", *ANY)


def fits_cell(atom: Atom) -> bool:
    """Whether a cell can hold the test. The name of a text constant would read there as that text."""
    if isinstance(atom, IsMissing) or atom.alias is None:
        return True
    is_clear = isinstance(atom, Member) or not isinstance(atom.value, str | bool)
    return is_clear and atom.alias.isidentifier() and atom.alias.lower() not in _WORDS


def write_list(values: Iterable[Value]) -> str:
    return ", ".join(map(write_value, values))


def write_condition(cell: Condition) -> str:
    """Write a cell's condition in words.

    A term with `not` goes last but for `missing`, where it is plain how far the word reaches.
    """
    texts = sorted(
        map(_write_term, terms(cell)), key=lambda text: (text == MISSING_WORD, text.startswith("not "))
    )
    return " or ".join(texts)


def _write_term(term: Condition) -> str:
    match term:
        case IsMissing(_, negated):
            return f"not {MISSING_WORD}" if negated else MISSING_WORD
        case Member(_, values, negated, alias):
            members = write_list(values) if alias is None else f"in {alias}"
            return f"not {members}" if negated else members
        case Compare(_, op):
            return {"==": "", "!=": "not "}.get(op, f"{op} ") + _operand(term)
        case And() | Or() | Not():
            low, high = bounds(term)
            assert low and high
            if (low.op, high.op) == (">=", "<=") and (low.alias or high.alias or _is_ordered(low, high)):
                return f"{_operand(low)} to {_operand(high)}"
            return f"{_write_term(low)} and {_write_term(high)}"
    assert_never(term)


def _is_ordered(low: Compare, high: Compare) -> bool:
    return sorted((low.value, high.value))[0] == low.value


def _operand(test: Compare) -> str:
    return test.alias or write_value(test.value)


def write_answer(program: Program, result: Result) -> str:
    if isinstance(result, Leaf):
        return write_value(result.value)
    return MISSING_WORD if result == ComputedLeaf(None) else f"= {format_result(program, result)}"


def _split(text: str, separator: str) -> list[str]:
    """Split the text at each separator that is not between quotes."""
    pieces, start = [], 0
    for found in re.finditer(f"{QUOTED}|({separator})", text, re.IGNORECASE | re.DOTALL):
        if found[1]:
            pieces.append(text[start : found.start()].strip())
            start = found.end()
    return [*pieces, text[start:].strip()]


def split_list(text: str, kind: Kind) -> list[str]:
    if kind == "number" and (joined := re.search(r"[0-9.]+,[0-9][0-9.,]*", text)):
        raise CellFault(
            f"{joined[0]} could be one number or several; write a number like 1000.5, and a list like 1, 2"
        )
    return _split(text, r"\s*+,\s*|\n")


def read_list(text: str, kind: Kind) -> str:
    """Return a list of values as a set in rule text."""
    return "{" + ", ".join(format_value(read_value(item, kind)) for item in split_list(text, kind)) + "}"


def read_condition(cell: Cell, subject: str, domain: ColumnValues) -> str | None:
    """Return the cell as a condition on `subject`, in rule text. None if it takes any value."""
    text = typed_text(cell, domain)
    if cell.is_formula:
        _refuse_formula(text, domain)
    if not text or text.lower() in ANY:
        return None
    tests = _CellParser(subject, domain)
    alternatives = _split(text, r"\sor\s")
    for first, second in pairwise(alternatives):
        if _NOT.match(first) and not _NOT.match(second) and second.lower() != MISSING_WORD:
            raise CellFault("it is unclear how far `not` reaches; to leave out both, write `not a, b`")
    return " or ".join(map(tests.alternative, alternatives))


def _refuse_formula(text: str, domain: ColumnValues) -> None:
    """Refuse a spreadsheet formula that is more than a value.

    `=30` and `=rent` mean what they say. `=B7` does not, and its value may be out of date.
    """
    try:
        value = read_value(typed := text[1:].strip(), domain.kind)
        if not isinstance(value, str) or value in domain.known or value != typed:
            return
    except CellFault:
        pass
    raise CellFault(f"{text} is a spreadsheet formula; type the value itself")


class _CellParser:
    """Turns the words of a cell into rule text that tests `subject`."""

    def __init__(self, subject: str, domain: ColumnValues) -> None:
        self._subject, self._domain = subject, domain

    def alternative(self, text: str) -> str:
        """Translate what stands between two `or`s: a list, perhaps after `not`."""
        negation = _NOT.fullmatch(text)
        items = split_list(negation[1] if negation else text, self._domain.kind)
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
        return literal(text, self._domain)


def read_answer(cell: Cell, domain: ColumnValues) -> str:
    """Return the cell as the rule text that stands after `return`."""
    text = typed_text(cell, domain)
    if not text:
        raise CellFault(f"the rule gives no answer; fill it in, or write {MISSING_WORD}")
    if text.lower() == MISSING_WORD:
        return MISSING_WORD
    if text.startswith("="):
        return read_formula(text[1:])
    if domain.kind == "text" and len(_split(text, ",")) > 1 and text not in domain.known:
        raise CellFault("a rule gives one answer; put quotes round a text with a comma")
    return literal(text, domain)


def read_formula(text: str) -> str:
    """Put an expression of the rule language in parentheses, so that it cannot reach the next cell."""
    if '"' not in text and "`" not in text:
        text = re.sub("[“”„]", '"', text)
    if not _is_self_contained(text):
        raise CellFault("its brackets or quotes do not match, or it holds a #")
    return f"({text.strip()})"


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
