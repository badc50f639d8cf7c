"""Arguments and flags that several commands share, and the means for flags to travel as a group."""

import dataclasses
import functools
import inspect
import shlex
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from treegen.cli.console import ClosedPipeError
from treegen.errors import TreegenError

if TYPE_CHECKING:
    from treegen.model import Model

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
    str | None, typer.Option("--output", metavar="NAME", help="The output to use, if the model has several.")
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON in place of the report.")]

TABLE_PANEL = "Reading the table"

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


@dataclass(frozen=True)
class OutputFlags:
    file: Annotated[
        Path | None, typer.Option("-o", metavar="FILE", help="Write here instead of standard output.")
    ] = None
    output: Annotated[
        str | None,
        typer.Option(
            "--output", metavar="NAME", help="One of the model's several outputs; or a file, as -o."
        ),
    ] = None

    def resolve(self, model: "Model") -> tuple[str | None, Path | None]:
        """Return the name of the chosen output, if one is chosen, and the file to write."""
        return output_and_file(model.outputs, self.output, self.file)


def output_and_file(
    names: tuple[str, ...], output: str | None, file: Path | None
) -> tuple[str | None, Path | None]:
    """Return which of the output `names` the flag `--output` picks, if any, and the file to write.

    `--output` is also the long form of `-o`. An output's name is never taken for a file, and of a model with
    several, neither is a bare word, which could be a misspelt one.
    """
    if output is None or file is not None:
        return output, file
    if names == (output,):
        raise TreegenError(
            f"--output {output} names the model's only output; leave it out, or name a file with -o"
        )
    is_path = output == "-" or any(mark in output for mark in "./\\")
    if len(names) > 1 and (output in names or not is_path):
        return output, None
    return None, Path(output)
