"""Which answers reasons count against: those that the user names, or else those that the file shows."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, lowest_bit
from treegen.analysis.solver.formulas import Within
from treegen.analysis.solver.regions import Space, rule_regions
from treegen.errors import TreegenError, option
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Program, Value
from treegen.rules.options import positive_class
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.syntax.literals import BOOLEAN_WORDS, format_name, format_value, plain_value

_ENDS = {"high": 1, "low": -1}
_APPROVAL, _REFERRAL, _REFUSAL = range(3)
_WORDS = {
    _APPROVAL: "accept accepted admit admitted allow allowed approval approve approved creditworthy eligible "
    "good grant granted hired ok paid pass passed qualified qualifies repaid survived",
    _REFERRAL: "refer referral referred review",
    _REFUSAL: "bad block blocked churn churned decline declined default defaulted delinquent denied deny "
    "died fail failed fraud fraudulent ineligible late refusal refuse refused reject rejected",
}
_GRADES = {word: grade for grade, words in _WORDS.items() for word in words.split()}
_NEGATIONS = {"no", "non", "not", "never"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Adverse(NamedTuple):
    """What is bad for a row."""

    program: Program
    """The model, with just the output that the reasons are about."""
    classes: tuple[Value, ...] = ()
    """The adverse ones among `queries.outcomes`."""
    grades: Mapping[Value, int] = {}
    """The adverse answers. The higher the grade, the worse."""
    end: int = 0
    """1 if high numbers are adverse and -1 if low ones: a regression's answers, or else a score."""
    is_guess: bool = False
    """Whether the class is only the default positive one."""

    def __str__(self) -> str:
        """Say what the reasons count against."""
        name = format_name(queries.target(self.program).name)
        if self.end:
            subject = name if self.program.output.is_regression else "score"
            return f"The reasons are what made the {subject} {'high' if self.end > 0 else 'low'}."
        return f"The reasons are what points to {name} {' or '.join(map(format_value, self.classes))}."

    def note(self) -> str:
        """Say the same to the user, with the way to correct a guess."""
        if not self.is_guess:
            return str(self)
        flag = option("positive", placeholder="LABEL")
        return f"{self} If that is the favourable class, name the other with {flag}."


def find_adverse(program: Program, positive: object) -> Adverse:
    """Settle what is adverse, or raise. `positive` is a class, "high", "low" or None.

    Of several outputs it takes the first with that class, or else with classes that speak for themselves.
    """
    outputs = queries.each_output(program)
    classifiers = [single for single in outputs if not single.output.is_regression]
    if not classifiers:
        return _of_regression(program, positive)
    single = next((each for each in classifiers if _has_adverse_class(each, positive)), classifiers[0])
    grades, end, is_guess = _grades_by_words(single), 0, False
    if str(positive) in _ENDS and queries.used_scores(single) and not _has_adverse_class(single, positive):
        end = _ENDS[str(positive)]
    elif positive is not None or not grades:
        is_guess = positive is None
        label = _recorded_class(single) if is_guess else positive_class(single, positive)
        if label is None:
            listed = ", ".join(map(format_value, queries.outcomes(single)[:5]))
            raise TreegenError(
                f"the rules do not show which {format_name(queries.target(single).name)} is the adverse one, "
                f"which reasons need; name it with {option('positive', placeholder='LABEL')}"
                + (f", such as one of {listed}" if listed else "")
            )
        # Naming a refusal leaves the referrals adverse too.
        referrals = [each for each in grades if grades[each] == _REFERRAL and grades.get(label) == _REFUSAL]
        grades = {label: _REFUSAL, **dict.fromkeys(referrals, _REFERRAL)}
    classes = tuple(grades)
    if single.output.outcome is not None:
        grades = _graded(queries.labels(single)) or dict.fromkeys(_riskier_actions(single, classes), _REFUSAL)
    return Adverse(single, classes, grades, end, is_guess)


def _of_regression(program: Program, positive: object) -> Adverse:
    name = format_name(program.output.name)
    if str(positive) not in _ENDS:
        raise TreegenError(
            f"the model predicts the number {name}, so reasons need to know which end of it is adverse; "
            f"pass {option('positive', 'high')} or {option('positive', 'low')}"
        )
    return Adverse(program, end=_ENDS[str(positive)])


def _has_adverse_class(program: Program, positive: object) -> bool:
    if positive is None:
        return bool(_grades_by_words(program))
    try:
        return positive_class(program, positive) is not None
    except TreegenError:
        return False


def _grade(text: str) -> int | None:
    """Return what the words say, as in "declined" or "is_not_approved", if they say one thing."""
    words = {word.lower() for word in _WORD.findall(text)}
    grades = {_GRADES[word] for word in words if word in _GRADES}
    if len(grades) != 1:
        return None
    (grade,) = grades
    if words.isdisjoint(_NEGATIONS):
        return grade
    return _REFUSAL if grade == _APPROVAL else _APPROVAL


def _graded(labels: tuple[Value, ...]) -> dict[Value, int]:
    """Grade the labels that are adverse by their words, or as the only other one beside an approval."""
    grades = {label: _grade(label) if isinstance(label, str) else None for label in labels}
    adverse = {label: grade for label, grade in grades.items() if grade}
    unknown = [label for label in labels if grades[label] is None]
    return {unknown[0]: _REFUSAL} if not adverse and len(labels) == 2 and len(unknown) == 1 else adverse


def _grades_by_words(program: Program) -> dict[Value, int]:
    """Grade the adverse classes by their words. A yes and a no take their meaning from the output's name."""
    labels = queries.outcomes(program)
    truths = list(map(_truth, labels))
    if truths not in ([False, True], [True, False]):
        return _graded(labels)
    grade = _grade(queries.target(program).name)
    return {} if grade is None else {labels[truths.index(grade != _APPROVAL)]: _REFUSAL}


def _truth(label: Value) -> bool | None:
    return BOOLEAN_WORDS.get(plain_value(label).lower())


def _recorded_class(program: Program) -> Value | None:
    """Return the positive class of two, unless the file gives no ground for taking it as adverse."""
    label = positive_class(program, None)
    if (
        label is None
        or len({dict(program.output.costs).get(each, 1) for each in queries.outcomes(program)}) > 1
    ):
        return label
    labelled = [score for score in queries.used_scores(program) if label in score.labels]
    for score in labelled:
        if queries.characteristics(score):
            label = score.labels[-1]  # Its points are in favour of the class that it was learned for.
    counts = Counter[Value]()
    for rule in queries.rules(program):
        if isinstance(rule, Leaf):
            counts.update(dict(rule.counts or [(rule.value, rule.rows or 0)]))
    # A yes that most rows have is as likely an approval.
    if _truth(label) and counts[label] > counts.total() / 2:
        return None
    return label if labelled or counts.total() else None


def _riskier_actions(program: Program, classes: tuple[Value, ...]) -> Iterator[Value]:
    """Yield the actions on the adverse side of a cut-off, and those whose counts are not the safest."""
    risks = {
        name: 1 if label in classes else -1
        for score in program.scores
        if not set(score.labels).isdisjoint(classes)
        for name, label in zip(number_names(score), score.labels, strict=True)
    }
    rows, adverse_rows = Counter[Value](), Counter[Value]()
    for rule, region, _ in rule_regions(Space(program), program.root):
        if not isinstance(rule, Leaf):
            continue
        tests = (test for test in map(Within._make, region.box.items()) if test.axis.name in risks)
        if any(not has_end(test, -risks[test.axis.name]) for test in tests):
            yield rule.value
        rows.update({rule.value: sum(count for _, count in rule.counts or ())})
        adverse_rows.update(
            {rule.value: sum(count for label, count in rule.counts or () if label in classes)}
        )
    rates = {action: adverse_rows[action] / total for action, total in rows.items() if total}
    yield from (action for action, rate in rates.items() if rate > min(rates.values()))


def has_end(test: Within, end: int) -> bool:
    """Whether the highest (`end` is 1) or the lowest (-1) value of an ordered name passes the test."""
    present = test.axis.full & ~MISSING_BIT
    return bool(test.mask >> (present.bit_length() - 1 if end > 0 else lowest_bit(present)) & 1)
