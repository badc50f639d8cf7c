"""A file's recipe: the learner's flags as statements, which whatever learns later obeys."""

from collections.abc import Callable, Iterable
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
from treegen.rules.ast.nodes import Output, Program, Setting, Value
from treegen.rules.ast.walk import comment_lines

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
LISTS = ("ignore", "keep", "categorical")
"""The settings that may take several lines, which add up."""
_USUAL_ORDER = tuple(dict.fromkeys(["ignore", "only", *LISTS, *_OWN_FORMS, "weights", *FORMS]))

_Key: TypeAlias = tuple[str, tuple[str, ...]]


def key_of(setting: Setting) -> _Key:
    """Return what a setting is about: its name, and for an order its column too."""
    return setting.name, setting.columns if setting.name == "ordered" else ()


def recipe_for(program: Program, output: str) -> tuple[Setting, ...]:
    """Return the settings that hold for one output. Its own replace those for all, but lists add up."""
    own = {key_of(line) for line in program.recipe if line.output == output and line.name not in LISTS}
    declared = next(each for each in program.outputs if each.name == output)

    def is_shared(line: Setting) -> bool:
        # A line that suits no output goes to each, so that its fault is reported.
        is_for_others = not _suits(line, declared) and any(_suits(line, each) for each in program.outputs)
        return line.output is None and key_of(line) not in own and not is_for_others

    return tuple(
        replace(line, output=None) for line in program.recipe if line.output == output or is_shared(line)
    )


def _suits(line: Setting, output: Output) -> bool:
    """Whether a line can be meant for this output: cut-offs need actions, and a class needs classes."""
    if line.name == "cutoff":
        return output.outcome is not None
    target = output.outcome or output
    if line.name == "monotone" and line.label is not None:
        return not target.is_regression and (target.values is None or line.label in target.values)
    if line.name in ("monotone", "class_weight"):
        return target.is_regression == (line.name == "monotone")
    return True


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


def with_settings(program: Program, settings: Iterable[Setting], output: str | None = None) -> Program:
    """Put settings in the recipe. One that replaces a line takes its place and its comments.

    Of several outputs, `output` is the one that they are for.
    """
    lines = list(program.recipe)
    for setting in settings:
        if setting.name in LISTS:
            known = {
                name
                for line in lines
                if (line.name, line.output) == (setting.name, None)
                for name in line.columns
            }
            if added := tuple(name for name in dict.fromkeys(setting.columns) if name not in known):
                _insert(lines, replace(setting, columns=added))
            continue
        is_shared = len(program.outputs) == 1 or setting.name == "ordered"
        setting = replace(setting, output=None if is_shared else output)
        places = {(key_of(line), line.output): place for place, line in enumerate(lines)}
        if (place := places.get((key_of(setting), setting.output))) is None:
            _insert(lines, setting)
        else:
            lines[place] = replace(setting, at=lines[place].at, comments=lines[place].comments)
    return replace(program, recipe=tuple(lines))


def _insert(lines: list[Setting], setting: Setting) -> None:
    """Put a new line after the last one that usually comes before it."""
    earlier = _USUAL_ORDER[: _USUAL_ORDER.index(setting.name) + 1]
    lines.insert(max((end for end, line in enumerate(lines, 1) if line.name in earlier), default=0), setting)


def without_settings(program: Program, is_dropped: Callable[[Setting], bool]) -> Program:
    """Remove lines from the recipe. Their comments move to the end of the file."""
    dropped = [line for line in program.recipe if is_dropped(line)]
    comments = (comment for line in dropped for comment in comment_lines(line.comments))
    kept = tuple(line for line in program.recipe if line not in dropped)
    return replace(program, recipe=kept, closing=(*comments, *program.closing))
