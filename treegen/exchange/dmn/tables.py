"""A DMN decision table as one expression under its hit policy, and the overlaps that the policy forbids."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import islice
from typing import Any, NamedTuple

from treegen.analysis.solver.axes import bits
from treegen.analysis.solver.regions import ElifIndex, Region, Space
from treegen.analysis.solver.search import Search
from treegen.errors import warn
from treegen.exchange.dmn.document import DmnTypes, Element
from treegen.exchange.dmn.feel_parser import FeelScope, listed_texts, parse_expression, parse_tests
from treegen.exchange.dmn.letter_case import CaseRewriter
from treegen.exchange.draft import Expr, as_kind, call, case, constant, fold_once, refusal
from treegen.exchange.lowering import lower_conditions
from treegen.rules.ast.nodes import Kind
from treegen.rules.syntax.literals import format_row, printable

_LIST_POLICIES = ("RULE ORDER", "OUTPUT ORDER", "COLLECT")
_POLICIES = ("UNIQUE", "ANY", "FIRST", "PRIORITY", *_LIST_POLICIES)
_MAX_OVERLAPS = 10
_INPUT_VARIABLE = "http://camunda.org/schema/1.0/dmn inputVariable"
"""Camunda 7's attribute for the name by which a cell reads its input."""


class DmnRule(NamedTuple):
    number: int
    place: str
    condition: Expr | None
    """None matches anything."""
    results: tuple[Expr, ...]
    reason: str | None

    @property
    def test(self) -> Expr:
        return self.condition or constant(True)


class Overlap(NamedTuple):
    """Two rules, by number, that the hit policy forbids to match one row."""

    earlier: int
    later: int
    description: str


class DmnTable:
    """A parsed `decisionTable` element."""

    def __init__(
        self, element: Element, title: str, names: FeelScope, types: DmnTypes, overlaps: Sequence[Overlap]
    ) -> None:
        """`overlaps` are those that `find_overlaps` gave on an earlier reading."""
        self.title, self._names, self._types = title, names, types
        self._overlaps = overlaps
        self._conflicts: list[tuple[Expr, str]] | None = None
        self.place = f"{element.place}: decision {title}"
        self.policy, self._aggregation = element.get("hitPolicy") or "UNIQUE", element.get("aggregation")
        self.outputs = list(element.all("output"))
        self._check_policy()
        self._kinds = [
            None if self._aggregation == "COUNT" else self._kind(output) for output in self.outputs
        ]
        inputs = list(element.all("input"))
        self._subjects = list(map(self._subject, inputs))
        self._aliases = [column.get(_INPUT_VARIABLE) or "cellInput" for column in inputs]
        self.allowed = [
            (subject, values)
            for subject, column in zip(self._subjects, inputs, strict=True)
            if (values := column.first("inputValues"))
        ]
        """Each column's expression with the values that the table says it takes."""
        self.rows = [self._row(rule, number) for number, rule in enumerate(element.all("rule"), 1)]
        self._defaults = tuple(
            self._result(output.first("defaultOutputEntry"), self.place, kind)
            for output, kind in zip(self.outputs, self._kinds, strict=True)
        )

    def decision(self, outputs: Sequence[int], define: Callable[[str, Expr], Expr]) -> Expr:
        """Return the expression for the outputs at these positions. `define` makes a `let`."""
        if self.policy == "PRIORITY":
            return self._first(self._by_priority(), outputs)
        if self._overlaps:
            if self._conflicts is None:
                self._conflicts = self._conflict_tests(define)
            errors = [(test, _rule([constant() for _ in outputs], why)) for test, why in self._conflicts]
            return self._first(self.rows, outputs, errors)
        if self.policy != "COLLECT" or not self.rows:
            return self._first(self.rows, outputs)
        if self._aggregation in ("SUM", "COUNT"):
            is_sum = self._aggregation == "SUM"
            terms = self._terms(
                define, lambda row: row.results[0] if is_sum else constant(1.0), constant(0.0)
            )
            total = reduce(lambda total, term: call("+", total, term), terms)
            return case([(call("or", *(row.test for row in self.rows)), total)], self._defaults[0])
        values: list[Any] = [_constant(row.results[0]) for row in self.rows]
        if None not in values and len(set(map(type, values))) == 1:
            ranked = sorted(
                self.rows, key=lambda row: values[row.number - 1], reverse=self._aggregation == "MAX"
            )
            return self._first(ranked, outputs)
        # A rule that does not match stands aside by giving the value of one that does.
        first = define(f"{self.title} first match", self._first(self.rows, outputs))
        return call(self._aggregation.lower(), *self._terms(define, lambda row: row.results[0], first))

    def allowed_conditions(self) -> list[Expr]:
        """Return the condition that each column's `inputValues` put on its expression."""
        tests = (
            parse_tests(values.text("text"), self.place, self._names, subject)
            for subject, values in self.allowed
        )
        return list(filter(None, tests))

    def _conflict_tests(self, define: Callable[[str, Expr], Expr]) -> list[tuple[Expr, str]]:
        """Return the conditions under which a row breaks the hit policy, each with a reason."""
        forbidden = f"which the hit policy {self.policy} forbids"
        keys = [row.results if self.policy == "ANY" else (constant(float(row.number)),) for row in self.rows]
        if len(self._overlaps) <= _MAX_OVERLAPS:
            tests = []
            for earlier, later, _ in self._overlaps:
                both = self.rows[earlier - 1].test, self.rows[later - 1].test
                test = call("and", *both, *_difference(keys[earlier - 1], keys[later - 1]))
                tests.append((test, f"Rules {earlier} and {later} both match, {forbidden}"))
            return tests
        # The pairs grow with the square of the rules, so each rule is compared with the first that matches.
        first = [
            define(
                f"{self.title} first match", case(zip((row.test for row in self.rows), column, strict=True))
            )
            for column in zip(*keys, strict=True)
        ]
        rivals = (call("and", row.test, *_difference(first, keys[row.number - 1])) for row in self.rows[1:])
        return [(call("or", *rivals), f"Several rules match, {forbidden}")]

    def _terms(
        self, define: Callable[[str, Expr], Expr], value: Callable[[DmnRule], Expr], otherwise: Expr
    ) -> list[Expr]:
        """Define a `let` for each row, which is its `value` if it matches and else `otherwise`."""
        cases = (case([(row.test, _rule([value(row)], row.reason))], otherwise) for row in self.rows)
        return [define(f"{self.title} rule {number}", term) for number, term in enumerate(cases, 1)]

    def _first(
        self, rows: Sequence[DmnRule], outputs: Sequence[int], above: Sequence[tuple[Expr, Expr]] = ()
    ) -> Expr:
        """Return the expression in which the first row that matches answers, after the branches `above`."""
        branches = [*above]
        branches += [
            (row.test, _rule([row.results[position] for position in outputs], row.reason)) for row in rows
        ]
        if rows and rows[-1].condition is None:
            return case(branches[:-1], branches[-1][1])
        return case(branches, _rule([self._defaults[position] for position in outputs], None))

    def _by_priority(self) -> list[DmnRule]:
        """Sort the rows by the order in which the outputs list their values.

        The outputs count from left to right, and one that lists no values does not count.
        """
        ranks = {}
        for place, output in enumerate(self.outputs):
            if text := output.text("outputValues", "text"):
                listed = parse_expression(f"min({text}, null)", self.place, self._names).operands[:-1]
                ranks[place] = {_constant(value): rank for rank, value in reversed(list(enumerate(listed)))}
            elif values := self._types.of(output.get("typeRef")).values:
                ranks[place] = {value: rank for rank, value in enumerate(values)}
        if not ranks:
            raise refusal(self.place, "the hit policy PRIORITY needs an output that lists its values")

        def priority(row: DmnRule) -> list[int]:
            found = [ranks[place].get(_constant(row.results[place])) for place in ranks]
            if None in found:
                raise refusal(row.place, "under PRIORITY its output must be a constant that the output lists")
            return [rank or 0 for rank in found]

        return sorted(self.rows, key=priority)

    def _check_policy(self) -> None:
        policy, aggregation = self.policy, self._aggregation
        if policy not in _POLICIES or aggregation not in ("", "SUM", "MIN", "MAX", "COUNT"):
            raise refusal(self.place, f"DMN has no hit policy {policy} {aggregation}".strip())
        if policy in _LIST_POLICIES and not (policy == "COLLECT" and aggregation):
            advice = "use FIRST, or COLLECT with a sum, min, max or count"
            raise refusal(self.place, f"the hit policy {policy} gives a list, which rules cannot; {advice}")
        if not self.outputs or (policy == "COLLECT" and len(self.outputs) > 1):
            raise refusal(self.place, f"a table under {policy} cannot have {len(self.outputs)} outputs")

    def _kind(self, typed: Element) -> Kind | None:
        kind, _, fault, _ = self._types.of(typed.get("typeRef"))
        if fault:
            raise refusal(f"{typed.place}: decision {self.title}", f"rules cannot hold {fault} in a column")
        return kind

    def _subject(self, column: Element) -> Expr:
        place = f"{column.place}: decision {self.title}"
        if (expression := column.first("inputExpression")) is None or not expression.text("text"):
            raise refusal(place, f"the input {column.get('label')} has no expression")
        subject = parse_expression(feel_text(expression, place), place, self._names)
        # The cells say where a fault is.
        return Expr("as", (subject,), kind=kind) if (kind := self._kind(expression)) else subject

    def _row(self, rule: Element, number: int) -> DmnRule:
        def place(element: Element) -> str:
            return f"{element.place}: decision {self.title}, rule {number}"

        cells, entries = list(rule.all("inputEntry")), list(rule.all("outputEntry"))
        if (len(cells), len(entries)) != (len(self._subjects), len(self.outputs)):
            raise refusal(place(rule), "it does not have one entry for each input and each output")
        tests = [
            test
            for cell, subject, alias in zip(cells, self._subjects, self._aliases, strict=True)
            if (test := parse_tests(feel_text(cell, place(cell)), place(cell), self._names, subject, alias))
        ]
        results = (
            self._result(entry, place(entry), kind) for entry, kind in zip(entries, self._kinds, strict=True)
        )
        notes = (rule.text("description"), *(note.text("text") for note in rule.all("annotationEntry")))
        reason = "; ".join(dict.fromkeys(filter(None, notes))) or None
        return DmnRule(number, place(rule), call("and", *tests) if tests else None, tuple(results), reason)

    def _result(self, entry: Element | None, place: str, kind: Kind | None) -> Expr:
        text = "" if entry is None else feel_text(entry, place)
        return as_kind(kind, constant() if text in ("", "-") else parse_expression(text, place, self._names))


def feel_text(element: Element, place: str) -> str:
    """Return the element's expression, and refuse one in another language."""
    check_language(element, place)
    if (text := element.text("text")).startswith(("${", "#{")):
        raise refusal(place, "it is written in JUEL, and only FEEL is read")
    return text


def check_language(element: Element, place: str) -> None:
    if (language := element.get("expressionLanguage")) and "feel" not in language.lower():
        raise refusal(place, f"it is written in {language}, and only FEEL is read")


def _constant(expr: Expr) -> object:
    return (expr.operands[0] if expr.op == "as" else expr).value


def _difference(one: Sequence[Expr], other: Sequence[Expr]) -> list[Expr]:
    """Return the test that two rules' results differ, in a list that is empty if they always do."""
    tests = []
    for left, right in zip(one, other, strict=True):
        if None in (_constant(left), _constant(right)):
            tests.append(call("not", call("same", left, right)))
        elif _constant(left) != _constant(right):
            return []
    return [call("or", *tests)]


def _rule(results: Sequence[Expr], reason: str | None) -> Expr:
    if len(results) == 1 and reason is None:
        return results[0]
    return Expr("rule", tuple(results), results[0].place, text=reason)


def output_values(output: Element) -> tuple[str, ...] | None:
    return listed_texts(output.text("outputValues", "text"))


def find_overlaps(rewriter: CaseRewriter, table: DmnTable) -> list[Overlap]:
    """List the table's forbidden overlaps, up to one more than `_MAX_OVERLAPS`, and warn of them."""
    if table.policy not in ("UNIQUE", "ANY") or len(table.rows) < 2:
        return []
    if found := list(islice(_overlaps(rewriter, table), _MAX_OVERLAPS + 1)):
        head = f"{table.place}: the hit policy {table.policy} forbids these overlaps, so they have no answer:"
        lines = [head, *(overlap.description for overlap in found[:_MAX_OVERLAPS])]
        if len(found) > _MAX_OVERLAPS:
            lines.append("and more")
        warn("\n  ".join(map(printable, lines)))
    return found


def _overlaps(rewriter: CaseRewriter, table: DmnTable) -> Iterator[Overlap]:
    """Yield each pair of rules that can match one row, unless ANY lets them."""
    rows = table.rows
    tests = [*(row.test for row in rows), *table.allowed_conditions()]
    program, conditions = lower_conditions(rewriter.draft, list(map(rewriter.rewritten, tests)))
    space = Space(program)
    formulas = list(map(space.formula, conditions))
    allowed = Region()
    for formula in formulas[len(rows) :]:
        allowed = allowed.narrow(formula)
    index, search = ElifIndex(formulas[: len(rows)]), Search(space)
    answers = [tuple(map(_shape, row.results)) if table.policy == "ANY" else row.number for row in rows]
    alike: dict[object, int] = {}  # By answer, a bit mask of the earlier rows that give it.
    for place, row in enumerate(rows):
        region = allowed.narrow(formulas[place])
        rivals = ((1 << place) - 1) & ~alike.get(answers[place], 0)
        alike[answers[place]] = alike.get(answers[place], 0) | 1 << place
        for earlier in bits(index.meeting(region.box, rivals)):
            finding = search.find(region.narrow(formulas[earlier]))
            numbers = rows[earlier].number, row.number
            pair = f"rules {numbers[0]} and {numbers[1]}"
            if finding.is_found:
                example = format_row(search.row(finding).items()) or "every row"
                yield Overlap(*numbers, f"{pair} both match {example}")
            elif not finding.is_empty:
                yield Overlap(*numbers, f"{pair} may overlap: {finding.why_undecided}")


def _shape(result: Expr) -> object:
    """Return a key that is equal for results that are written alike."""
    shapes: dict[Expr, object] = {}
    return fold_once(result, lambda expr, inner: (expr.op, expr.readings, expr.text, *inner), shapes)
