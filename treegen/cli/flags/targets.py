"""The flags of `export`, `build` and `verify` that come from the registry of targets."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, make_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from treegen.cli.console import say
from treegen.cli.flags.common import as_flag
from treegen.targets import TARGETS, Option

if TYPE_CHECKING:
    from treegen.model import Model

_OPTIONS = {option.name: option for target in TARGETS.values() for option in target.options}
_OPTIONAL = ", ".join(target.name for target in TARGETS.values() if target.is_optional)
WithFlag = Annotated[
    list[str] | None, typer.Option("--with", metavar="TARGET", help=f"Add an optional target: {_OPTIONAL}.")
]


@dataclass(frozen=True)
class _Flags:
    def given(self) -> dict[str, Any]:
        """Return only the flags on the command line, so that each emitter keeps its own defaults."""
        given = {}
        for name, value in asdict(self).items():
            if value is True:
                given[name] = not _OPTIONS[name].is_on
            elif value is not None and value is not False:
                given[name] = value
        return given


def say_what_is_adverse(model: "Model", positive: str | None) -> None:
    """Tell the user which way the reasons go, with or without `--positive`."""
    from treegen.emit.reasons.adverse import find_adverse

    say(find_adverse(model.program, positive).note())


def _option_field(option: Option) -> tuple[str, Any, Any]:
    flag = typer.Option(
        as_flag(option.name, not option.is_on, None),
        metavar=option.metavar,
        help=option.description,
        min=0 if option.type is int else None,
        rich_help_panel=", ".join(target.title for target in TARGETS.values() if target.takes(option.name)),
        show_default=False,
    )
    if option.type is bool:
        return option.name, Annotated[bool, flag], field(default=False)
    return option.name, Annotated[option.type | None, flag], field(default=None)


def _file_field(name: str, title: str) -> tuple[str, Any, Any]:
    flag = typer.Option(metavar="FILE", help=f"Run this exported {title} in place of a fresh export.")
    return name, Annotated[Path | None, flag], field(default=None)


def _group(fields: Iterable[tuple[str, Any, Any]]) -> type:
    return make_dataclass("Flags", fields, bases=(_Flags,), frozen=True)


if TYPE_CHECKING:
    ExportFlags = _Flags
    BuildFlags = _Flags
    ExportedFiles = _Flags
else:
    ExportFlags = _group(map(_option_field, _OPTIONS.values()))
    BuildFlags = _group(_option_field(option) for option in _OPTIONS.values() if option.in_build)
    ExportedFiles = _group(
        _file_field(target.name, target.title) for target in TARGETS.values() if target.runner
    )
