"""Telling the actions of a policy that declares no outcome from classes that a table merely spells otherwise.

The table's first rows choose how it is counted, since it can be read only once. All its rows then decide.
"""

import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from treegen.errors import TableError, warn
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Output, Program, ScoreLeaf, Value, kind_of
from treegen.rules.runtime.table import Column
from treegen.rules.syntax.literals import BOOLEAN_WORDS, format_name, format_value, plain_value
from treegen.scoring.labels import has_unlisted_classes
from treegen.scoring.summary import NO_CLASS, ClassCodes, ClassGroups, NumberGroups, Summary
from treegen.tables.category_warnings import likeness
from treegen.tables.frame import Frame

_MAX_OUTCOMES = 20
"""A column with more values than this is no outcome."""
_MAX_LISTED = 5
_CLASS_WORDS = {"good", "bad", "positive", "negative", "pos", "neg"}
_ACTION_STEMS = (
    *("accept", "action", "allow", "approv", "block", "declin", "deni", "deny"),
    *("grant", "refer", "refus", "reject", "review"),
)


class ForeignClassesError(TableError):
    """The column of true values has none of the classes that the model expects there."""


def may_act(program: Program) -> bool:
    """Whether a table could show that the answers are actions, although the file does not say so."""
    return not program.output.is_regression and program.output.outcome is None


def program_to_count(program: Program, first: Frame, target: str) -> Program:
    """Give the program the column as its outcome, if the first rows have values and none is an answer."""
    answers, column = _answers(program), None
    if queries.has_score_probabilities(program) or not answers:
        return program
    # The rows are read again when they are counted, with their warnings and errors.
    with warnings.catch_warnings(action="ignore"):
        with suppress(TableError):
            column = Frame(first.raw, first.options).true_values(target, program)
        if column is not None and not _values(column).isdisjoint(answers):
            return program
        with suppress(TableError):
            column = Frame(first.raw, first.options).column(target)
    if column is None or not 0 < len(values := _values(column)) <= _MAX_OUTCOMES:
        return program
    known = _known_outcomes(program)
    if not known or (
        values.isdisjoint(known) and set(map(plain_value, known)).isdisjoint(map(plain_value, values))
    ):
        return _acting_on(program, Output(target, column.kind))
    return _acting_on(program, Output(target, kind_of(known[0]), known))


def with_outcome_settled(summary: Summary, program: Program) -> Summary:
    """Return the summary as that of a policy if no true value is an answer, and else of the classifier."""
    values, answers = _true_values(summary), _answers(program)
    name, kind = format_name(str(summary.target)), queries.target(summary.program).kind
    given = {summary.answers[code] for code in np.unique(summary.groups.predicted).tolist() if code >= 0}
    if kind == program.output.kind and not {*answers, *given}.isdisjoint(values):
        if not summary.is_policy:
            return summary
        others = [value for value in values if value not in answers]
        if others and not has_unlisted_classes(program):
            warn(f"{summary.origin}: column {name} has values unseen by the model: {_listed(others)}")
        return _recoded(summary, program)
    if not summary.is_policy and not (answers and values):
        return summary
    if len(values) > _MAX_OUTCOMES:
        raise ForeignClassesError(
            f"{summary.origin}: column {name} has none of the model's answers, {_listed(answers)}, and its "
            f"{len(values):,} values are too many for an outcome"
        )
    outcomes = (queries.outcomes(summary.program) if summary.is_policy else ()) or tuple(sorted(values))
    actions = "" if program.output.values else f"in {{{_listed(answers)}}} "
    declaration = f"`{actions}for {name} in {{{_listed(outcomes)}}}`"
    is_learned_column = summary.target == program.output.name and _was_learned(program)
    if is_learned_column or _are_respelt(program, values):
        raise ForeignClassesError(
            f"{summary.origin}: column {name} has {_listed(sorted(values))}, and the model answers "
            f"{_listed(answers)}; spell the classes alike, or if the answers are actions, "
            f"add {declaration} to the output"
        )
    policy = _recoded(summary, _acting_on(program, Output(str(summary.target), kind, outcomes)))
    note = f"No value of {name} is an answer, so the answers count as actions; {declaration} declares that."
    return replace(policy, notes=(note,))


def with_own_outcomes(summary: Summary) -> Summary:
    """Return the summary, unless it is of a policy and its column has none of the declared outcomes."""
    if not summary.is_policy:
        return summary
    values, outcomes = _true_values(summary), queries.outcomes(summary.program)
    if values and set(values).isdisjoint(outcomes):
        raise ForeignClassesError(
            f"{summary.origin}: column {format_name(str(summary.target))} has {_listed(sorted(values))}, and "
            f"the model's outcomes are {_listed(outcomes)}; spell them alike"
        )
    return summary


def without_true_values(summary: Summary, program: Program) -> Summary:
    """Return the summary under the program as it is written, as if the column of true values were empty."""

    def emptied(groups: ClassGroups | NumberGroups) -> ClassGroups:
        assert isinstance(groups, ClassGroups)
        return replace(groups, actual=np.full(len(groups), NO_CLASS))

    bands = None if summary.bands is None else emptied(summary.bands)
    return _recoded(replace(summary, groups=emptied(summary.groups), bands=bands), program)


def _values(column: Column) -> set[Value]:
    values, places = column.distinct()
    return {value for place in np.unique(places).tolist() if (value := values[place]) is not None}


def _true_values(summary: Summary) -> list[Value]:
    return [summary.labels[code] for code in np.unique(summary.groups.actual).tolist() if code != NO_CLASS]


def _counted_outcomes(program: Program) -> tuple[Value, ...]:
    """Return the classes of the rules' counts, if no rule returns any of them."""
    rules = queries.rules(program)
    leaves = [rule for rule in rules if isinstance(rule, Leaf)]
    counted = {label for leaf in leaves for label, _ in leaf.counts or ()}
    if any(isinstance(rule, ScoreLeaf) for rule in rules) or any(leaf.value in counted for leaf in leaves):
        return ()
    return tuple(sorted(counted)) if len(counted) > 1 else ()


def _answers(program: Program) -> tuple[Value, ...]:
    outcomes = _counted_outcomes(program)
    return tuple(label for label in queries.labels(program) if label not in outcomes)


def _known_outcomes(program: Program) -> tuple[Value, ...]:
    """Return the classes of the rules' counts or of a score, if those are not the answers."""
    of_scores = (score.labels for score in queries.used_scores(program) if score.labels)
    apart = (labels for labels in of_scores if set(labels).isdisjoint(queries.labels(program)))
    return _counted_outcomes(program) or next(apart, ())


def _acting_on(program: Program, outcome: Output) -> Program:
    """Declare the outcome. Counts stay only if they are of its classes."""
    policy = queries.with_outcome(program, outcome)
    is_counted = outcome.values == _counted_outcomes(program)
    output = replace(policy.output, values=_answers(program))
    return replace(policy, outputs=(output,), root=program.root if is_counted else policy.root)


def _are_respelt(program: Program, values: Collection[Value]) -> bool:
    """Whether a column that has none of the answers looks like the same classes in another spelling."""
    answers = {str(likeness(plain_value(answer))) for answer in _answers(program)}
    words = {str(likeness(plain_value(value))) for value in values}
    if not answers.isdisjoint(words):
        return True
    # A short table may lack a class, but two outcomes under three answers are the usual policy.
    if max(len(words), 2) != len(answers):
        return False
    if _was_learned(program) or answers <= _CLASS_WORDS:
        return True
    if any(word.startswith(_ACTION_STEMS) for word in (*answers, *program.output.name.lower().split("_"))):
        return False
    return any(all(map(_is_code, each)) for each in (answers, words))


def _was_learned(program: Program) -> bool:
    """Whether the rules have counts or a score of their own answers."""
    has_counts = any(map(queries.has_counts, queries.rules(program)))
    return queries.has_score_probabilities(program) or (has_counts and not _counted_outcomes(program))


def _is_code(word: str) -> bool:
    """Whether a word could stand for any class, as 1, "y" and "false" can."""
    return len(word) == 1 or word in BOOLEAN_WORDS or word.lstrip("+-").replace(".", "", 1).isdigit()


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


def _listed(values: Sequence[Value]) -> str:
    return ", ".join(map(format_value, values[:_MAX_LISTED])) + (", …" if len(values) > _MAX_LISTED else "")
