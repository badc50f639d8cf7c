"""Declaring the columns that a split brings in, and dropping those that a prune leaves unused."""

from dataclasses import replace

from treegen.learn.data.columns import read_categories
from treegen.learn.data.value_lists import inferred_input, is_as_inferred
from treegen.learn.refit_rows import RefitRows
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import names_read
from treegen.rules.ast.nodes import Input, Program
from treegen.tables.frame import Frame


def new_input(frame: Frame, name: str, prepared: RefitRows | None) -> Input:
    """Declare a column as the learner would."""
    if prepared is None:
        return inferred_input(name, frame.column(name))
    if any(feature.name == name for feature in prepared.training.data.features):
        return next(known for known in prepared.training.inputs if known.name == name)
    settings = prepared.settings
    if name in (*settings.categorical, *(settings.ordered or ())):
        return inferred_input(name, read_categories(frame, name), is_categorical=True)
    return inferred_input(name, frame.column(name))


def without_unused(before: Program, after: Program, frame: Frame) -> Program:
    """Drop each input that only `before` uses, unless it says more than the table does or a line names it."""
    named = {*queries.used_names(after), *names_read(*(let.expression for let in after.lets))}
    named.update(name for score in after.scores for name in queries.names_tested(score))
    named.update(name for expect in after.expects for name, _ in expect.given)
    unused = queries.used_names(before) - named
    kept = [known for known in after.inputs if known.name not in unused or not is_as_inferred(frame, known)]
    return replace(after, inputs=tuple(kept)) if len(kept) < len(after.inputs) else after
