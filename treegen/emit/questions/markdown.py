"""The question script: numbered questions in Markdown, to be followed on paper, where nothing remembers
earlier answers.

Consecutive steps on the same name are merged into one question with several lines. A line skips the steps
whose answer is known on every path to it (jump threading). Both have a budget, which keeps the script's
size and the time to write it linear in the plan. Once a budget is spent, the remaining steps are simply
asked.
"""

import heapq
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, Axis, lowest_bit
from treegen.analysis.solver.formulas import Box
from treegen.emit.questions.plan import Destination, Edge, Plan, PlanResult, PlanStep
from treegen.emit.templates import render
from treegen.emit.words.wording import Wording, capital
from treegen.rules.ast import queries
from treegen.rules.ast.conditions import without_not
from treegen.rules.ast.expressions import computed, names_read
from treegen.rules.ast.nodes import And, Call, ComputedLeaf, Condition, Lookup, Or, Program, Result

_NAMES_REMEMBERED = 64
_COPIES_OF_A_STEP = 4
_SKIPS_PER_STEP = 20
_SPARE_SKIPS = 100_000

_MARKUP = re.compile(
    r"[\\`*\[\]<|#~$@]|^>|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])"  # inline markup
    r"|:(?=//)|(?<=www)\."  # what would become a link
    r"|^[-+](?= )|(?<=\d)[.)](?= )"  # what would start a list
)


def to_questions(program: Program, lang: str = "en") -> str:
    """Write the question script: numbered questions in Markdown, to be followed on paper."""
    plan = Plan(program, lang, "a question script")
    paper, wording, words = _PaperPlan(plan), plan.wording, plan.wording.words
    numbers = {question.step: number for number, question in enumerate(paper.questions, 1)}

    def destination(target: Destination) -> str:
        if isinstance(target, PlanResult):
            return _result(wording, target)
        return words.go_to.format(numbers[target])

    questions = []
    for question in paper.questions:
        text, lines = _question_text(wording, question)
        questions.append(
            (_escaped(text), [(_escaped(line.text), destination(line.target)) for line in lines])
        )
    return render(
        "questions/questions.md.j2",
        words=words,
        title=_escaped(wording.title()),
        only_result=None if questions else destination(paper.start),
        definitions=list(map(_list_item, _definitions(wording))),
        hints=_hints(wording),
        questions=questions,
    )


class Question(NamedTuple):
    """One numbered question of the script."""

    step: PlanStep
    """The first of the steps that it stands for."""
    possible: int
    """The values that are possible for a reader who reaches it."""
    edges: list[Edge]
    """For the values that are known. A set may include impossible values, where that keeps it simple."""
    unknown: Destination
    only_test: PlanStep | None
    """The step that tells the known values apart, if just one does."""


class _PaperPlan:
    """The plan as questions for paper. `questions` are in reading order; each leads only to later ones."""

    def __init__(self, plan: Plan) -> None:
        self._copies: Counter[PlanStep] = Counter()
        self._skips = _SPARE_SKIPS + _SKIPS_PER_STEP * len(plan.steps)
        self._known: dict[Destination, Box] = {plan.start: {}}
        asked = []
        for step in reversed(plan.steps):
            # Asking a question records the steps that it leads to, so no other is asked.
            if step in self._known:
                asked.append(self._ask(step, self._known.pop(step)))
        self.questions: list[Question] = []
        # A question whose answers all lead to one place is dropped, and lines to it go onward.
        onward: dict[Destination, Destination] = {}
        for question in reversed(asked):
            edges = _merged(Edge(values, onward.get(target, target)) for values, target in question.edges)
            unknown = onward.get(question.unknown, question.unknown)
            if all(edge.target is unknown for edge in edges):
                onward[question.step] = unknown
            else:
                self.questions.append(question._replace(edges=edges, unknown=unknown))
        self.questions.reverse()
        self.start = onward.get(plan.start, plan.start)

    def _ask(self, first: PlanStep, known: Box) -> Question:
        axis = first.axis
        if _settled(first, known.get(axis, axis.full)):
            del known[axis]
        possible = known.get(axis, axis.full)
        exits, tests = self._follow(first, possible | MISSING_BIT, known)
        for values, target in exits:
            if isinstance(target, PlanStep):
                self._arrive(target, known, axis, values & possible or MISSING_BIT)
        edges = [
            Edge(values & ~MISSING_BIT, target)
            for values, target in exits
            if values & possible & ~MISSING_BIT
        ]
        unknown = next(target for values, target in exits if values & MISSING_BIT)
        return Question(first, possible, edges, unknown, tests[0] if len(tests) == 1 else None)

    def _follow(self, first: PlanStep, possible: int, known: Box) -> tuple[list[Edge], list[PlanStep]]:
        """Follow one name's values from `first` as far as they go. Also returns the steps that split them."""
        axis = first.axis
        arriving: dict[Destination, int] = {first: axis.full}
        waiting = [(-first.rank, first)]
        tests = []

        def send(values: int, target: Destination) -> None:
            if isinstance(target, PlanStep) and target not in arriving:
                heapq.heappush(waiting, (-target.rank, target))
            arriving[target] = arriving.get(target, 0) | values

        while waiting:
            _, step = heapq.heappop(waiting)
            values = arriving[step]
            candidates = values & possible if step.axis is axis else known.get(step.axis, step.axis.full)
            if step is not first and self._skips > 0 and (target := _settled(step, candidates)):
                self._skips -= 1
                send(arriving.pop(step), target)
            elif step is first or (step.axis is axis and self._copies[step] < _COPIES_OF_A_STEP):
                self._copies[step] += 1
                del arriving[step]
                for edge in step.edges_for(candidates):
                    send(values & edge.values, edge.target)
                if len(step.edges_for(candidates & ~MISSING_BIT)) > 1:
                    tests.append(step)
        return [Edge(values, target) for target, values in arriving.items()], tests

    def _arrive(self, step: PlanStep, known: Box, axis: Axis, values: int) -> None:
        """Record a path to the step, keeping only what is known on every such path."""
        recent = [(other, mask) for other, mask in known.items() if other is not axis][-_NAMES_REMEMBERED:]
        box = dict([*recent, (axis, values)])
        if (before := self._known.get(step)) is not None:
            box = {other: mask | before[other] for other, mask in box.items() if other in before}
        self._known[step] = {other: mask for other, mask in box.items() if mask != other.full}


def _settled(step: PlanStep, values: int) -> PlanStep | PlanResult | None:
    """Return where all these values go, if they all go to one destination."""
    targets = {edge.target for edge in step.edges_for(values)}
    return targets.pop() if len(targets) == 1 else None


def _merged(edges: Iterable[Edge]) -> list[Edge]:
    values: dict[Destination, int] = {}
    for edge in edges:
        values[edge.target] = values.get(edge.target, 0) | edge.values
    return [Edge(mask, target) for target, mask in values.items()]


class _AnswerLine(NamedTuple):
    text: str
    target: Destination


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _list_item(text: str) -> str:
    """Write text as an item of a list. Indented lines become a nested list."""
    return re.sub(r"(?m)^( *)(.+)", lambda line: f"{line[1]}- {_escaped(line[2])}", text)


def _result(wording: Wording, result: PlanResult) -> str:
    words, leaf = wording.words, result.leaf
    details = words.comma.join(filter(None, [words.rule.format(result.rule), wording.evidence(leaf)]))
    answers = (
        wording.headed(_escaped(heading), f"**{_escaped(_instruction(wording, given))}**")
        for heading, given in wording.given(leaf)
    )
    text = words.aside.format(words.comma.join(answers), _escaped(details))
    if wording.predicts_yes_or_no:
        # Without the output's name, the line would read "Yes → no".
        text = words.labelled.format(_escaped(wording.output_noun()), text)
    reason = _escaped(wording.reason(leaf))
    return words.labelled.format(text, reason) if reason else text


def _instruction(wording: Wording, result: Result) -> str:
    if isinstance(result, ComputedLeaf) and result.expression is not None:
        return wording.words.work_out_answer.format(wording.result(result))
    return wording.result(result)


def _definitions(wording: Wording) -> list[str]:
    """List how each `let` is worked out, then the file's own questions for the inputs of formulas."""
    program = wording.program
    parts = names_read(*(let.expression for let in queries.used_lets(program)), *computed(program.root))
    asks = ((name, ask) for name in parts if (ask := wording.own_question(name)))
    return [
        *wording.definitions(queries.used_names(program)),
        *(wording.headed(wording.noun(name), ask) for name, ask in asks),
    ]


def _hints(wording: Wording) -> list[str]:
    """List what a reader must know to work out this script's formulas."""
    program, words = wording.program, wording.words
    expressions = [*(let.expression for let in queries.used_lets(program)), *computed(program.root)]
    if not expressions:
        return []
    topics = set()
    for expression in expressions:
        if isinstance(expression, Condition) and isinstance(without_not(expression), And | Or):
            topics.add("logic")
    for part in queries.used_expressions(program):
        if isinstance(part, Call):
            topics.add("claim" if part.function in words.claims else part.function)
        elif isinstance(part, Lookup):
            topics.add("lookup")
    return [
        words.unknown_parts,
        *dict.fromkeys(hint for topic, hint in words.hints.items() if topic in topics),
    ]


def _question_text(wording: Wording, question: Question) -> tuple[str, list[_AnswerLine]]:
    words, axis, test = wording.words, question.step.axis, question.only_test
    yes, no = capital(words.yes), capital(words.no)
    if len(question.edges) == 1:
        text = wording.closed_question(axis, axis.full ^ MISSING_BIT)
        return text, [_AnswerLine(yes, question.edges[0].target), _AnswerLine(no, question.unknown)]
    if test is not None and _suits_yes_or_no(wording, test):
        first, second = question.edges
        if not first.values & question.possible & test.yes.values:
            first, second = second, first
        text = wording.closed_question(axis, test.yes.values)
        lines = [_AnswerLine(yes, first.target), _AnswerLine(no, second.target)]
    else:
        text = wording.open_question(axis.name)
        edges = sorted(
            question.edges, key=lambda edge: (_is_the_rest(axis, edge.values), lowest_bit(edge.values))
        )
        lines = [
            _AnswerLine(_choice(wording, axis, edge.values, question.possible), edge.target) for edge in edges
        ]
    return text, [*lines, _AnswerLine(capital(words.dont_know), question.unknown)]


def _suits_yes_or_no(wording: Wording, test: PlanStep) -> bool:
    """Whether a test reads well as a yes-or-no question.

    A list of categories does not: "Is the home owned or rented?" seems to ask which.
    """
    axis = test.axis
    if axis.kind == "text" and (test.yes.values.bit_count() > 1 or wording.is_flag(axis.name)):
        return False
    return axis.kind == "boolean" or not wording.own_question(axis.name)


def _is_the_rest(axis: Axis, values: int) -> bool:
    """Whether the set has the unseen categories, or both ends of a scale. At most one line does."""
    return values.bit_length() == axis.full.bit_length() and (axis.kind == "text" or lowest_bit(values) == 1)


def _choice(wording: Wording, axis: Axis, values: int, possible: int) -> str:
    words = wording.words
    if axis.kind != "text":
        return capital(words.other if _is_the_rest(axis, values) else wording.phrase(axis, values))
    if not _is_the_rest(axis, values):
        return wording.phrase(axis, values & possible)
    return wording.listing(axis, values, possible) or capital(words.other)
