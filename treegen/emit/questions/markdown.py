"""The question script: numbered questions in Markdown, to be followed on paper.

A scorecard's inputs come first, each once, with the points to add. The rest of the script looks back at
those answers.
"""

import re
from collections import Counter
from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, Axis, lowest_bit
from treegen.emit.points import Characteristic, PointsTable, band_text, total_notes
from treegen.emit.questions.paper_plan import PaperPlan, Question
from treegen.emit.questions.plan import Destination, Plan, PlanResult, PlanStep
from treegen.emit.templates import render
from treegen.emit.words.wording import Wording, capital, unseen
from treegen.rules.ast import queries
from treegen.rules.ast.conditions import without_not
from treegen.rules.ast.expressions import computed, names_read
from treegen.rules.ast.nodes import And, Call, ComputedLeaf, Condition, Lookup, Or, Program, Reference, Result

_MARKUP = re.compile(
    r"[\\`*\[\]<|#~$@]|^>|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])"  # inline markup
    r"|:(?=//)|(?<=www)\."  # what would become a link
    r"|^[-+](?= )|(?<=\d)[.)](?= )"  # what would start a list
)


def to_questions(program: Program, lang: str = "en") -> str:
    """Write the question script: numbered questions in Markdown, to be followed on paper."""
    plan = Plan(program, lang, "a question script")
    paper, wording, words = PaperPlan(plan), plan.wording, plan.wording.words
    looked_up = Counter(question.step.axis.name for question in paper.questions)
    opening = _opening_questions(plan, looked_up)
    asked_at = {name: number for number, name in enumerate(opening, 1)}
    numbers = {question.step: number for number, question in enumerate(paper.questions, len(opening) + 1)}

    def destination(target: Destination) -> str:
        if isinstance(target, PlanResult):
            return _result(wording, target)
        return words.go_to.format(numbers[target])

    questions, settled = [], paper.settled(plan)
    for question in paper.questions:
        text, lines = _question_text(wording, question)
        if number := asked_at.get(question.step.axis.name):
            text = words.look_back.format(number, text)
        pooled = wording.pooled([result.leaf for result in settled.get(question.step, ())])
        notice = _escaped(wording.settled(pooled)) if pooled else ""
        routes = [(_escaped(line.text), destination(line.target)) for line in lines]
        questions.append((_escaped(text), notice, routes))
    return render(
        "questions/questions.md.j2",
        words=words,
        title=_escaped(wording.title()),
        instructions=_escaped(_instructions(plan, len(opening) + 1 if questions else None)),
        opening=list(opening.values()),
        notes=list(map(_escaped, [*total_notes(wording), *_scales(plan)])),
        only_result=None if questions else destination(paper.start),
        definitions=list(map(_list_item, _definitions(wording))),
        hints=_hints(wording),
        questions=questions,
    )


class _OpeningQuestion(NamedTuple):
    """A question that every reader answers before following any arrow. Its texts are escaped."""

    text: str
    is_needed_again: bool
    points: list[tuple[str, list[tuple[str, str]]]]
    """For each scorecard that reads it: a caption if there are several, and each line with its points."""


def _opening_questions(plan: Plan, looked_up: Counter[str]) -> dict[str, _OpeningQuestion]:
    """Ask for each name that a scorecard reads, and then for any that its rules would ask for twice."""
    wording, words = plan.wording, plan.wording.words
    points: dict[str, list[tuple[str, list[tuple[str, str]]]]] = {}
    for total, table in plan.tables.items():
        caption = _escaped(words.add_to.format(wording.noun(total))) if len(plan.tables) > 1 else ""
        for each in table.characteristics:
            points.setdefault(each.name, []).append((caption, _band_lines(table, each)))
    for name, times in looked_up.items():
        if plan.tables and times > 1 and name not in plan.tables:
            points.setdefault(name, [])
    return {
        name: _OpeningQuestion(_escaped(wording.open_question(name)), name in looked_up, lists)
        for name, lists in points.items()
    }


def _band_lines(table: PointsTable, characteristic: Characteristic) -> list[tuple[str, str]]:
    """Word each band's known values, and then "don't know", with the points that they earn."""
    wording, words, axis = table.wording, table.wording.words, characteristic.axis
    choices = []
    rest = unseen(axis) if axis.kind == "text" else 0
    # A reader takes the first line that fits, so "something else" must follow the other categories.
    for band in sorted(characteristic.bands, key=lambda band: band.values & rest):
        if present := band.values & ~MISSING_BIT:
            text = band_text(wording, axis, present)
            is_category = axis.kind == "text" and text not in (words.other, words.known)
            choices.append((text if is_category else capital(text), band))
    choices.append((capital(words.dont_know), characteristic.band_of(None)))
    lines = []
    for text, band in choices:
        points = words.points.format(table.figure(band.points, signed=True))
        lines.append(
            (_escaped(text), _escaped(words.aside.format(points, band.reason) if band.reason else points))
        )
    return lines


def _instructions(plan: Plan, first_arrow: int | None) -> str:
    """Tell the reader how to go through the questions. `first_arrow` is the first that leads anywhere."""
    wording, words = plan.wording, plan.wording.words
    if not plan.tables:
        return words.start if first_arrow else ""
    starts = [
        words.starts_at.format(wording.noun(name), table.figure(table.start))
        for name, table in plan.tables.items()
    ]
    return " ".join(
        [*starts, words.add_up, *([words.then_follow.format(first_arrow)] if first_arrow else [])]
    )


def _scales(plan: Plan) -> list[str]:
    """Word a few totals of each scorecard, with what its link makes of them."""
    wording, lines = plan.wording, []
    for name, total in wording.totals.items():
        if scale := plan.tables[name].scale(total):
            (noun, *figures), (_, *marks) = scale.rows[0], scale.header
            pairs = wording.words.comma.join(map(" → ".join, zip(marks, figures, strict=True)))
            lines.append(wording.words.scale.format(wording.noun(name), noun, pairs))
    return lines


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
    if all(isinstance(part, Reference) and part.name not in program.kinds for part in expressions):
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
    if axis.full & MISSING_BIT:
        lines.append(_AnswerLine(capital(words.dont_know), question.unknown))
    return text, lines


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
