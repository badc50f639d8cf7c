"""How a model was fitted, in sentences: the method, any edits, and its costs, cut-offs and constraints."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from treegen.errors import TreegenError, first_few
from treegen.rules import notes
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.constraints import recorded_constraints
from treegen.rules.options import find_label, positive_class
from treegen.rules.recipe import columns_of, order_of
from treegen.rules.stamp import has_stale_counts, is_counted, is_edited
from treegen.rules.syntax.literals import plain_value
from treegen.scoring.report.words import ReportWords

_MAX_LISTED = 30


class Origin(NamedTuple):
    """The text of a model's file, and any policy: its actions, its cut-offs and their class."""

    text: str
    policy: tuple[Sequence[Value], Sequence[float], Value] | None


def settings(program: Program, origin: Origin, words: ReportWords) -> list[tuple[str, list[str]]]:
    """Return headings, each with its sentences."""
    found = {
        "Method": notes.provenance(program) or ["The model file does not record how it was made."],
        "Edits": _edits(program, origin.text),
        "Costs": _costs(program, words),
        "Cut-offs": _cutoffs(origin, words),
        "Constraints": _constraints(program, origin.text, words),
        "Columns": _columns(program),
        "Orders": _orders(program, words),
        "Weights": _weights(program, words),
    }
    listed = [(heading, list(sentences)) for heading, sentences in found.items()]
    return [(heading, sentences) for heading, sentences in listed if sentences]


def _edits(program: Program, text: str) -> Iterator[str]:
    edited = is_edited(text)
    if has_stale_counts(program):
        yield "The conditions have been edited since the rules were counted, so the counts are out of date."
    elif edited:
        yield "The file has been edited since it was made, so the method may not account for all of it."
    elif edited is not None:
        yield "None: the file is just as it was made."
    elif is_counted(program):
        yield "The conditions are those under which the rows were last counted. Other edits would not show."
    else:
        yield "The file does not record whether it has been edited."


def _costs(program: Program, words: ReportWords) -> Iterator[str]:
    if program.output.is_regression or program.output.outcome is not None:
        return
    labels, name = queries.labels(program), words.classes.outcome
    weights = notes.noted_weighting(program.output, labels).by_class
    costs = {label: dict(program.output.costs).get(label, 1.0) for label in labels}
    if program.output.costs:
        by_cost = defaultdict(list)
        for label in sorted(labels, key=lambda label: -costs[label]):
            by_cost[costs[label]].append(name(label))
        for cost, classes in by_cost.items():
            truth = first_few(classes, _MAX_LISTED)
            yield f"A wrong answer costs {plain_value(cost)} if the truth is {truth}."
    elif weights:
        yield "None are stated."
    else:
        yield "None are stated, so every error counts the same."
        return
    lead = "With the weights of the classes," if weights else "So"
    positive = positive_class(program, None)
    if positive is None:
        factors = "cost times weight" if weights else "cost"
        yield f"{lead} the cheapest answer for a rule is the class with the greatest share times {factors}."
        return
    stakes = {label: cost * weights.get(label, 1.0) for label, cost in costs.items()}
    cutoff = 1 - stakes[positive] / sum(stakes.values())
    yield (
        f"{lead} the cut-off is {_share(cutoff)}: {name(positive)} is the cheaper answer wherever more than "
        f"{_share(cutoff)} of the rows are {name(positive)}"
        + (", even if most are not." if cutoff < 0.5 else ".")
    )


def _cutoffs(origin: Origin, words: ReportWords) -> Iterator[str]:
    if origin.policy is None:
        return
    actions, cutoffs, positive = origin.policy
    names = list(map(words.classes.answer, actions))
    steps = [f"{name} up to {_share(cutoff, 10)}" for name, cutoff in zip(names, cutoffs, strict=False)]
    yield (
        f"The actions were set by the probability of {words.classes.outcome(positive)}: "
        f"{', '.join(steps)}, and {names[-1]} above that."
    )


def _constraints(program: Program, text: str, words: ReportWords) -> Iterator[str]:
    try:
        directions, positive = recorded_constraints(program)
        subject = f"the predicted {words.wording.output_noun()}"
        if positive is not None:
            label = find_label("positive", positive, queries.outcomes(program), TreegenError)
            subject = f"the probability of {words.classes.outcome(label)}"
    except TreegenError:
        yield "The file has a note of constraints that cannot be read."
        return
    if not directions:
        yield "None are recorded."
        return
    for name, direction in directions.items():
        noun = words.wording.noun(name) if name in program.kinds else name
        never = "falls" if direction == "up" else "rises"
        yield f"As {noun} rises and all else stays the same, {subject} never {never}."
    if is_edited(text) or has_stale_counts(program):
        yield "That was so when the model was fitted. The edits since may have broken it."


def _columns(program: Program) -> Iterator[str]:
    if ignored := columns_of(program, "ignore"):
        yield f"Left out of learning: {', '.join(ignored)}."
    if allowed := columns_of(program, "only"):
        yield f"Learning may use only: {', '.join(allowed)}."


def _orders(program: Program, words: ReportWords) -> Iterator[str]:
    for declared in queries.used_inputs(program):
        if order := order_of(program, declared.name):
            listed = first_few(list(map(plain_value, order)), _MAX_LISTED)
            yield f"From lowest to highest, {words.wording.noun(declared.name)} runs: {listed}."


def _weights(program: Program, words: ReportWords) -> Iterator[str]:
    weighting = notes.noted_weighting(program.output, queries.outcomes(program))
    if weighting.by_row:
        yield "Each training row had a weight, so the recorded counts are sums of weights."
    if weighting.by_class:
        weights = (f"{words.classes.outcome(label)} {size:.4g}" for label, size in weighting.by_class.items())
        yield f"In training, a row weighed by its class: {', '.join(weights)}."
        yield "The model's probabilities and their cut-offs go by those weights, and the true rates do not."
    if weighting.by_probability:
        yield "Each training row was shared among the classes by another model's probabilities."


def _share(share: float, digits: int = 3) -> str:
    return f"{100 * share:.{digits}g}%"
