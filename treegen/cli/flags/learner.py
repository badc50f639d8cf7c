"""The flags of every command that learns, generated from the declared hyperparameters."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from treegen.cli.flags.common import as_flag
from treegen.hyperparameters import (
    COLUMNS,
    DECIDING,
    FOR_DISTILLING,
    PRUNING,
    SPLITTING,
    STOPPING,
    Keyed,
    LearnerParameters,
    Repeatable,
    declaration_of,
)
from treegen.learn.settings import Settings, settings_from

_PANELS = (COLUMNS, SPLITTING, STOPPING, PRUNING, DECIDING)


class _HyperparameterFlags:
    """The base of the generated groups of flags. A flag that was not given is None."""

    algorithm: str | None
    missing: str | None

    def settings(self) -> Settings:
        return settings_from(vars(self))

    def keywords(self) -> dict[str, Any]:
        """Return the flags as arguments for a method of `Model`, checked before any table is read."""
        self.settings()
        return vars(self)


def _hyperparameter_field(parameter: dataclasses.Field[Any]) -> tuple[str, Any, Any]:
    declaration = declaration_of(parameter)
    values = declaration.values
    description = declaration.description
    if isinstance(values, Repeatable | Keyed):
        description += " Repeatable."
    flag = typer.Option(
        as_flag(parameter.name, None, None),
        metavar=values.metavar,
        help=description,
        rich_help_panel=declaration.section,
        show_default=False,
    )
    return parameter.name, Annotated[values.flag_type | None, flag], None


def _flag_group(name: str, takes: Callable[[dataclasses.Field[Any]], bool]) -> type:
    """Make a dataclass with a flag for each hyperparameter that `takes` accepts."""
    parameters = sorted(
        dataclasses.fields(LearnerParameters),
        key=lambda parameter: _PANELS.index(declaration_of(parameter).section),
    )
    flags = [_hyperparameter_field(parameter) for parameter in parameters if takes(parameter)]
    return dataclasses.make_dataclass(name, flags, bases=(_HyperparameterFlags,), frozen=True)


if TYPE_CHECKING:
    LearnerFlags = _HyperparameterFlags
    SplitFlags = _HyperparameterFlags
    DistillFlags = _HyperparameterFlags
else:
    LearnerFlags = _flag_group("LearnerFlags", lambda parameter: True)
    SplitFlags = _flag_group("SplitFlags", lambda parameter: declaration_of(parameter).affects_one_split)
    DistillFlags = _flag_group("DistillFlags", lambda parameter: parameter.name in FOR_DISTILLING)
