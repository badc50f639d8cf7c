"""`treegen check`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import treegen
from treegen.analysis.solver.budget import WORK_LIMIT
from treegen.cli.console import say, show
from treegen.cli.diagnostic_formats import as_github_command, diagnostics_json
from treegen.cli.flags.analysis import DataFlag, WorkLimitFlag
from treegen.cli.flags.common import OutputNameFlag
from treegen.cli.flags.table import TableFlags
from treegen.errors import plural
from treegen.model import count_holes
from treegen.rules.diagnostics import Diagnostic, RuleError


class Format(StrEnum):
    text = "text"
    github = "github"
    json = "json"


def check_command(
    models: Annotated[list[Path], typer.Argument(metavar="MODEL...", help="Rule files.")],
    reading: TableFlags,
    data: DataFlag = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on warnings too.")] = False,
    missing: Annotated[
        bool, typer.Option("--missing", help="Also list each rule that a missing value bypasses.")
    ] = False,
    monotone: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL=up|down",
            help="Prove that as this input rises, the prediction only goes that way. Repeatable.",
        ),
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Of two classes, the one that --monotone is about.")
    ] = None,
    output: OutputNameFlag = None,
    form: Annotated[
        Format, typer.Option("--format", help="For people, GitHub Actions or programs.")
    ] = Format.text,
    work_limit: WorkLimitFlag = WORK_LIMIT,
) -> None:
    """Find errors, failed `expect` lines, unreachable branches and other mistakes in rule files.

    With --data, also the rules that no row reaches. Exits with 1 if there is an error.

    Example: treegen check model.rules --strict
    """
    source = reading.optional_source(data)
    options = None if source is None else reading.options()
    diagnostics: list[Diagnostic] = []
    for path in models:
        try:
            model = treegen.load(path)
        except RuleError as error:
            found, holes = list(error.diagnostics), 0
        else:
            found = model.check(
                source,
                options,
                missing=missing,
                monotone=monotone,
                positive=positive,
                output=output,
                work_limit=work_limit,
            )
            holes = count_holes(model)
        if form != Format.json:
            for diagnostic in found:
                show(as_github_command(diagnostic) if form == Format.github else str(diagnostic))
        say(f"{path}: {_check_summary(found, holes, monotone)}")
        diagnostics += found
    if form == Format.json:
        show(diagnostics_json(diagnostics))
    if any(strict or diagnostic.severity == "error" for diagnostic in diagnostics):
        raise typer.Exit(1)


def _check_summary(found: list[Diagnostic], holes: int, monotone: list[str] | None) -> str:
    errors = sum(diagnostic.severity == "error" for diagnostic in found)
    counts = {"error": errors, "warning": len(found) - errors}
    summary = ", ".join(plural(count, noun) for noun, count in counts.items() if count) or "no faults found"
    if monotone and not errors:
        summary += f"; proved monotone: {', '.join(monotone)}"
    if holes:
        summary += f"; {plural(holes, '`learn` hole')} for `treegen refit` to fill"
    return summary
