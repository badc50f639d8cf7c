"""Declaring the columns that a split brings in."""

from treegen.learn.data.columns import read_categories
from treegen.learn.data.value_lists import inferred_input
from treegen.learn.refit_rows import RefitRows
from treegen.rules.ast.nodes import Input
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
