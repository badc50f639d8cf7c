"""A file's recipe: the learner's flags as statements, which whatever learns later obeys."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import Literal, TypeAlias

from treegen.hyperparameters import (
    Choice,
    ColumnName,
    LearnerParameters,
    RealNumber,
    Repeatable,
    WholeNumber,
    declaration_of,
)
from treegen.rules.ast.nodes import Program, Setting, Value

Form: TypeAlias = Literal["columns", "column", "number", "word", "order", "directions", "weights", "cutoffs"]

_FORM_OF_VALUES: dict[type, Form] = {
    Repeatable: "columns",
    ColumnName: "column",
    WholeNumber: "number",
    RealNumber: "number",
    Choice: "word",
}
_OWN_FORMS: dict[str, Form] = {
    "ordered": "order",
    "monotone": "directions",
    "class_weight": "weights",
    "cutoff": "cutoffs",
}
ELSEWHERE = {
    "derive": "write a `let`",
    "costs": "end the output's line with `costs {…}`",
    "actions": "list them in the output, before `for`",
    "task": "the output's type says that",
    "positive": "end a `monotone` or `cutoff` line with `for CLASS`",
    "jobs": "it changes no rule, so give it as a flag",
}
"""The flags that are no part of a recipe, each with where it belongs."""
ALLOWED = {
    parameter.name: declaration_of(parameter).values
    for parameter in fields(LearnerParameters)
    if parameter.name not in ELSEWHERE
}
"""The values that each setting takes."""
FORMS: dict[str, Form] = {
    name: _OWN_FORMS.get(name) or _FORM_OF_VALUES[type(values)] for name, values in ALLOWED.items()
}
"""How each setting is written."""
OF_THE_FILE = frozenset(
    {"ignore", "keep", "categorical", "ordered", "weights", "monotone", "class_weight", "cutoff"}
)
"""The settings that hold for all of a file's rules, and so cannot stand in a `grown` line."""
_OF_THE_TABLE = frozenset({"ignore", "keep", "categorical", "ordered"})
"""The settings that treegen writes for all of a file's outputs."""

_Key: TypeAlias = tuple[str, tuple[str, ...]]


def key_of(setting: Setting) -> _Key:
    """Return what a setting is about. Only a list of columns may be given twice."""
    return setting.name, setting.columns if setting.name == "ordered" else ()


def settings_of(program: Program, name: str) -> list[Setting]:
    """List the recipe's lines of one name."""
    return [setting for setting in program.recipe if setting.name == name]


def columns_of(program: Program, name: str) -> tuple[str, ...]:
    """Return all the columns that the recipe lists under one name, such as `ignore`."""
    return tuple(dict.fromkeys(column for line in settings_of(program, name) for column in line.columns))


def order_of(program: Program, name: str) -> tuple[Value, ...] | None:
    """Return a column's values from lowest to highest. None if it has no order, and empty if they sort."""
    for setting in settings_of(program, "ordered"):
        if setting.columns == (name,):
            listed = (declared.values for declared in program.inputs if declared.name == name)
            return setting.values or next(listed, None) or ()
    return None


def with_settings(
    program: Program, changes: Mapping[str, Iterable[Setting]], output: str | None = None
) -> Program:
    """Replace the recipe's lines of these names. A line that stays keeps its place and its comments.

    Of several outputs, `output` is the one that the changes are for.
    """
    lines = list(program.recipe)
    for name, settings in changes.items():
        owner = output if len(program.outputs) > 1 and name not in _OF_THE_TABLE else None
        shared = [line for line in lines if owner is not None and line.output is None]
        pending = {key_of(new): replace(new, output=owner) for new in settings if new not in shared}
        kept = []
        for line in lines:
            if (line.name, line.output) != (name, owner):
                kept.append(line)
            elif (new := pending.pop(key_of(line), None)) is not None:
                kept.append(replace(new, comments=line.comments))
        lines = [*kept, *pending.values()]
    return replace(program, recipe=tuple(lines))
