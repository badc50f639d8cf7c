"""Settling whether a summary is of a policy's outcome or of a classifier's classes.

The table's first rows choose how it is counted, since it can be read only once. All its rows then decide.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from treegen.errors import warn
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Output, Program, Value
from treegen.rules.syntax.literals import format_name
from treegen.scoring.labels import has_unlisted_classes
from treegen.scoring.summary import NO_CLASS, ClassCodes, ClassGroups, NumberGroups, Summary
from treegen.tables.outcomes import (
    ForeignClassesError,
    acting_on,
    declaration,
    listed,
    own_answers,
    require_outcome,
)


def with_outcome_settled(summary: Summary, program: Program) -> Summary:
    """Return the summary as that of a policy if no true value is an answer, and else of the classifier."""
    values, answers = _true_values(summary), own_answers(program)
    name, kind = format_name(str(summary.target)), queries.target(summary.program).kind
    given = {summary.answers[code] for code in np.unique(summary.groups.predicted).tolist() if code >= 0}
    if kind == program.output.kind and not {*answers, *given}.isdisjoint(values):
        if not summary.is_policy:
            return summary
        others = [value for value in values if value not in answers]
        if others and not has_unlisted_classes(program):
            warn(f"{summary.origin}: column {name} has values unseen by the model: {listed(others)}")
        return _recoded(summary, program)
    if not summary.is_policy and not (answers and values):
        return summary
    outcomes = (queries.outcomes(summary.program) if summary.is_policy else ()) or tuple(sorted(values))
    outcome = Output(str(summary.target), kind, outcomes)
    require_outcome(program, outcome, values, summary.origin)
    policy = _recoded(summary, acting_on(program, outcome))
    declared = declaration(program, outcome)
    note = f"No value of {name} is an answer, so the answers count as actions; {declared} declares that."
    return replace(policy, notes=(note,))


def with_own_outcomes(summary: Summary) -> Summary:
    """Return the summary, unless it is of a policy and its column has none of the declared outcomes."""
    if not summary.is_policy:
        return summary
    values, outcomes = _true_values(summary), queries.outcomes(summary.program)
    if values and set(values).isdisjoint(outcomes):
        raise ForeignClassesError(
            f"{summary.origin}: column {format_name(str(summary.target))} has {listed(sorted(values))}, and "
            f"the model's outcomes are {listed(outcomes)}; spell them alike"
        )
    return summary


def without_true_values(summary: Summary, program: Program) -> Summary:
    """Return the summary under the program as it is written, as if the column of true values were empty."""

    def emptied(groups: ClassGroups | NumberGroups) -> ClassGroups:
        assert isinstance(groups, ClassGroups)
        return replace(groups, actual=np.full(len(groups), NO_CLASS))

    bands = None if summary.bands is None else emptied(summary.bands)
    return _recoded(replace(summary, groups=emptied(summary.groups), bands=bands), program)


def _true_values(summary: Summary) -> list[Value]:
    return [summary.labels[code] for code in np.unique(summary.groups.actual).tolist() if code != NO_CLASS]


def _recoded(summary: Summary, program: Program) -> Summary:
    """Return the summary under the same rules with another outcome, or with none."""
    codes = ClassCodes(program)

    def renumbered(old: np.ndarray, values: Sequence[Value], known: dict[Value, int]) -> np.ndarray:
        new = np.full(len(values) + 1, NO_CLASS)
        for code in np.unique(old[old != NO_CLASS]).tolist():
            new[code] = known.setdefault(values[code], len(known))
        return np.asarray(new[old])

    groups, bands = summary.groups, summary.bands
    assert isinstance(groups, ClassGroups)
    is_alike = summary.is_policy and queries.outcomes(summary.program) == queries.outcomes(program)
    groups = replace(
        groups,
        actual=renumbered(groups.actual, summary.labels, codes.labels),
        predicted=renumbered(groups.predicted, summary.answers, codes.answers),
        probabilities=groups.probabilities if is_alike else np.empty((len(groups), 0)),
    )
    if isinstance(bands, ClassGroups):
        bands = replace(bands, actual=renumbered(bands.actual, summary.labels, codes.labels))
    labels, answers = tuple(codes.labels), tuple(codes.answers)
    return replace(
        summary, program=program, groups=groups.merged(), bands=bands, labels=labels, answers=answers
    )
