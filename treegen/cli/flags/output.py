"""`--output`, for a command that both writes a file and can pick one of a model's outputs."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from treegen.errors import TreegenError

if TYPE_CHECKING:
    from treegen.model import Model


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
