"""`--output`, for a command that both writes a file and can pick one of a model's outputs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from treegen.errors import TreegenError
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program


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

    def resolve(self, program: Program) -> tuple[Program, Path | None]:
        """The program with the chosen output, and the file to write."""
        name, file = output_and_file(program, self.output, self.file)
        return (program if name is None else queries.for_output(program, name)), file


def output_and_file(
    program: Program, output: str | None, file: Path | None
) -> tuple[str | None, Path | None]:
    """The name of the output that `--output` picks, if it picks one, and the file to write.

    `--output` is also the long form of `-o`. An output's name is never taken for a file, and of a model with
    several, neither is a bare word, which could be a misspelt one.
    """
    if output is None or file is not None:
        return output, file
    names = [declared.name for declared in program.outputs]
    if names == [output]:
        raise TreegenError(
            f"--output {output} names the model's only output; leave it out, or name a file with -o"
        )
    is_path = output == "-" or any(mark in output for mark in "./\\")
    if len(names) > 1 and (output in names or not is_path):
        return output, None
    return None, Path(output)
