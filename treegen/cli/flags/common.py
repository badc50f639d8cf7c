"""Arguments that several commands share, and flags that travel as a group."""

import dataclasses
import functools
import inspect
import shlex
import typing
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from treegen.cli.console import ClosedPipeError

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A rule file, or its JSON export.")]
TablePath = Annotated[
    Path | None,
    typer.Argument(
        metavar="TABLE",
        default_factory=lambda: None,
        show_default=False,
        help="CSV, Excel, JSON, Parquet or a folder of it; - is standard input. With --db, a table or view.",
    ),
]
OutputPath = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here instead of standard output.")
]
OutputNameFlag = Annotated[
    str | None, typer.Option("--output", metavar="NAME", help="Which of the model's several outputs.")
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON in place of the report.")]

_FLAG_NAMES = {"alias": "as", "also": "with", "types": "type"}


def as_flag(name: str, value: object, placeholder: str | None) -> str:
    """Return the flag that sets a Python parameter. A list or a mapping repeats the flag."""
    flag = "--" + _FLAG_NAMES.get(name, name).replace("_", "-")
    if value is False:
        return f"--no-{flag[2:]}"
    if value is None or value is True:
        return f"{flag} {placeholder}" if placeholder else flag
    if isinstance(value, Mapping):
        value = [f"{key}={item}" for key, item in value.items()]
    values = value if isinstance(value, list | tuple) else [value]
    return " ".join(f"{flag} {shlex.quote(str(item))}" for item in values)


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass whose annotated fields are its flags."""
    keyword = inspect.Parameter.KEYWORD_ONLY
    hints = typing.get_type_hints(command, include_extras=True)
    groups = {
        name: hint
        for name, hint in hints.items()
        if isinstance(hint, type) and dataclasses.is_dataclass(hint)
    }
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if name in groups:
            types = typing.get_type_hints(groups[name], include_extras=True)
            parameters += [
                inspect.Parameter(field.name, keyword, default=field.default, annotation=types[field.name])
                for field in dataclasses.fields(groups[name])
            ]
        else:
            parameters.append(parameter.replace(kind=keyword, annotation=hints[name]))

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(
                **{field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            )
        try:
            command(**values)
        except BrokenPipeError:
            # Typer would make it exit code 1, which here means "no".
            raise ClosedPipeError from None

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
