"""Telling the actions of a policy that declares no outcome from classes that a table spells otherwise."""

import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from treegen.errors import TableError
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Output, Program, ScoreLeaf, Value, kind_of
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime.table import Column
from treegen.rules.syntax.literals import BOOLEAN_WORDS, format_name, format_value, plain_value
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


def with_likely_outcome(program: Program, first: Frame, target: str) -> Program:
    """Give the program the column as its outcome, if the first rows have values and none is an answer."""
    answers, column = own_answers(program), None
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
        return acting_on(program, Output(target, column.kind))
    return acting_on(program, Output(target, kind_of(known[0]), known))


def require_outcome(program: Program, outcome: Output, values: Collection[Value], origin: str) -> None:
    """Raise unless a column with these values, none of which is an answer, can be the rules' outcome."""
    name, answers = format_name(outcome.name), listed(own_answers(program))
    if len(values) > _MAX_OUTCOMES:
        raise ForeignClassesError(
            f"{origin}: column {name} has none of the model's answers, {answers}, and its "
            f"{len(values):,} values are too many for an outcome"
        )
    if (outcome.name == program.output.name and _was_learned(program)) or _are_respelt(program, values):
        raise ForeignClassesError(
            f"{origin}: column {name} has {listed(sorted(values))}, and the model answers {answers}; spell "
            f"the classes alike, or if the answers are actions, add {declaration(program, outcome)} "
            "to the output"
        )


def declaration(program: Program, outcome: Output) -> str:
    """Return what the output's line lacks to declare this outcome, in backticks."""
    actions = "" if program.output.values else f"in {{{listed(own_answers(program))}}} "
    return f"`{actions}for {format_name(outcome.name)} in {{{listed(outcome.values or ())}}}`"


def own_answers(program: Program) -> tuple[Value, ...]:
    """Return the labels, without those that only the counts have."""
    outcomes = _counted_outcomes(program)
    return tuple(label for label in queries.labels(program) if label not in outcomes)


def acting_on(program: Program, outcome: Output) -> Program:
    """Declare the outcome. Counts stay only if they are of its classes."""
    policy = queries.with_outcome(program, outcome)
    is_counted = outcome.values == _counted_outcomes(program)
    output = replace(policy.output, values=own_answers(program))
    return replace(policy, outputs=(output,), root=program.root if is_counted else policy.root)


def listed(values: Sequence[Value]) -> str:
    return ", ".join(map(format_value, values[:_MAX_LISTED])) + (", …" if len(values) > _MAX_LISTED else "")


def _values(column: Column) -> set[Value]:
    values, places = column.distinct()
    return {value for place in np.unique(places).tolist() if (value := values[place]) is not None}


def _counted_outcomes(program: Program) -> tuple[Value, ...]:
    """Return the classes of the rules' counts, if no rule returns any of them."""
    rules = list(terminals(program.root))
    leaves = [rule for rule in rules if isinstance(rule, Leaf)]
    counted = {label for leaf in leaves for label, _ in leaf.counts or ()}
    if any(isinstance(rule, ScoreLeaf) for rule in rules) or any(leaf.value in counted for leaf in leaves):
        return ()
    return tuple(sorted(counted)) if len(counted) > 1 else ()


def _known_outcomes(program: Program) -> tuple[Value, ...]:
    """Return the classes of the rules' counts or of a score, if those are not the answers."""
    of_scores = (score.labels for score in queries.used_scores(program) if score.labels)
    apart = (labels for labels in of_scores if set(labels).isdisjoint(queries.labels(program)))
    return _counted_outcomes(program) or next(apart, ())


def _are_respelt(program: Program, values: Collection[Value]) -> bool:
    """Whether a column that has none of the answers looks like the same classes in another spelling."""
    answers = {str(likeness(plain_value(answer))) for answer in own_answers(program)}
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
    has_counts = any(map(queries.has_counts, terminals(program.root)))
    return queries.has_score_probabilities(program) or (has_counts and not _counted_outcomes(program))


def _is_code(word: str) -> bool:
    """Whether a word could stand for any class, as 1, "y" and "false" can."""
    return len(word) == 1 or word in BOOLEAN_WORDS or word.lstrip("+-").replace(".", "", 1).isdigit()
