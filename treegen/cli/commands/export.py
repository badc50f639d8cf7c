"""`treegen export`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import treegen
from treegen.cli.flags.common import ModelPath, output_and_file
from treegen.cli.flags.targets import ExportFlags, say_what_is_adverse
from treegen.cli.overwriting import Destination, ExportFile, ForceFlag, ModelFile
from treegen.errors import TreegenError
from treegen.files import refuse_rules_name
from treegen.targets import TARGETS

if TYPE_CHECKING:
    TargetName = StrEnum
else:
    TargetName = StrEnum("TargetName", list(TARGETS))


def export_command(
    model: ModelPath,
    to: Annotated[TargetName, typer.Option(help="What to write.", case_sensitive=False)],
    flags: ExportFlags,
    file: Annotated[
        Path | None,
        typer.Option("-o", metavar="FILE", help="Write here instead of standard output. Also --output FILE."),
    ] = None,
    force: ForceFlag = False,
) -> None:
    """Write the rules as code, as SQL, or in a form for people to read.

    Example: treegen export model.rules --to sql --dialect postgres --table loans
    """
    target, options = TARGETS[to], flags.given()
    loaded = treegen.load(model)
    output, file = output_and_file(loaded.outputs, options.pop("output", None), file)
    if output is not None:
        options["output"] = output
    target.check_options(*options)
    destination: Destination
    if target.is_model:
        destination = ModelFile(file, force, [], source=model)
        destination.expect(loaded)
        refuse_rules_name(file)
    else:
        destination = ExportFile(file, force, [model], target.suffix)
    if destination.path is None and target.takes("raw"):
        options["raw"] = True  # No spreadsheet opens standard output.
    content = loaded.export(target.name, **options)
    if options.get("reasons"):
        say_what_is_adverse(loaded if output is None else loaded.for_output(output), options.get("positive"))
    if destination.path is None and isinstance(content, bytes) and sys.stdout.isatty():
        raise TreegenError(f"a terminal cannot show this file; add -o {model.stem}{target.suffix}")
    destination.write(content)
