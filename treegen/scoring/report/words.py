"""The report's words for classes, answers and messages, which hold no rule syntax."""

from collections.abc import Sequence
from typing import NamedTuple

from treegen.emit.words.labels import column_titles
from treegen.emit.words.locales import language
from treegen.emit.words.rule_conditions import RuleConditions
from treegen.emit.words.wording import Wording
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.nodes import Output, Program, Rule, Value
from treegen.rules.syntax.literals import BOOLEAN_WORDS, format_name, plain_value
from treegen.scoring.labels import ClassNames, class_text
from treegen.scoring.report.remarks import Remarks


class Point(NamedTuple):
    """A sentence of the summary at the top of the page."""

    text: str
    needs_attention: bool = False


def rule_name(number: int) -> str:
    """Name a rule by its number. A guard has none."""
    return str(number) if number else "entry check"


class _Classes:
    """Names the classes of one column. A yes, a no or a code says nothing without the column's name."""

    def __init__(self, column: Output, values: Sequence[Value]) -> None:
        self._noun = column_titles({column.name: column.kind}, language("en"))[column.name].noun
        self._is_amount = column.is_regression
        meanings = {BOOLEAN_WORDS.get(plain_value(value).lower()): value for value in values}
        self._yes_and_no: dict[Value, str] = {}
        if len(values) == 2 and meanings.keys() == {True, False}:
            self._yes_and_no = {meanings[True]: self._noun, meanings[False]: f"not {self._noun}"}

    def name(self, value: Value | None) -> str:
        text = class_text(value)
        if value is None or self._is_amount:
            return text
        if value in self._yes_and_no:
            return self._yes_and_no[value]
        return text if any(map(str.isalpha, text)) and isinstance(value, str) else f"{self._noun} {text}"

    def explanations(self) -> list[str]:
        if not self._yes_and_no:
            return []
        (yes, holds), (no, fails) = self._yes_and_no.items()
        return [f"“{holds}” stands for the value {plain_value(yes)}, and “{fails}” for {plain_value(no)}."]


class ReportWords:
    """Words for a program with one output."""

    def __init__(self, program: Program, remarks: Remarks) -> None:
        self.conditions = RuleConditions(program)
        self.wording = self.conditions.wording
        self._remarks = remarks
        outcomes = _Classes(queries.target(program), queries.outcomes(program))
        answers = _Classes(program.output, queries.labels(program)) if program.output.outcome else outcomes
        self.classes = ClassNames(outcomes.name, answers.name)
        self.explanations = list(dict.fromkeys([*outcomes.explanations(), *answers.explanations()]))
        self._names = [*program.kinds, queries.target(program).name]

    def answer(self, rule: Rule, wording: Wording | None = None) -> str:
        """Word what a rule returns. A rule of another model needs that model's `wording`."""
        if isinstance(rule, nodes.Leaf):
            return self.classes.answer(rule.value)
        if isinstance(rule, nodes.ScoreLeaf):
            return f"given by the score {rule.name}"
        wording = wording or self.wording
        return wording.result(wording.given(rule)[0][1])

    def plain(self, message: str) -> str:
        """Return a message without its advice, and without the backticks round a name."""
        message = self._remarks.without_advice(message)
        for name in self._names:
            message = message.replace(format_name(name), name)
        return message
