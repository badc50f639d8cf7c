"""The commands that analyse rules: `check`, `diff` and `simplify`."""

import json
import sys
import warnings
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import treegen
from treegen.analysis.solver.budget import WORK_LIMIT
from treegen.cli.console import deliver, say, show
from treegen.cli.flags.common import JsonFlag, ModelPath, OutputNameFlag, OutputPath
from treegen.cli.flags.compared import ComparedFile, ImportFlags
from treegen.cli.flags.table import TableFlags, take_types
from treegen.cli.flags.trained import TrainedModelFlags
from treegen.cli.overwriting import ForceFlag, ModelFile, TableFile
from treegen.errors import TreegenError, plural
from treegen.model import Model
from treegen.rules.ast import queries
from treegen.rules.ast.walk import hole_indices
from treegen.rules.diagnostics import Diagnostic, RuleError
from treegen.rules.stamp import is_stamped
from treegen.rules.syntax.literals import format_name, printable

DataFlag = Annotated[
    Path | None, typer.Option("--data", metavar="TABLE", help="Also test the rules on these rows.")
]
WorkLimitFlag = Annotated[
    int,
    typer.Option("--work-limit", min=1, metavar="STEPS", help='Search this long before "could not decide".'),
]

_JSON_FIELDS = ("file", "line", "column", "end_line", "end_column", "severity", "code", "message", "fix")

_DIFF_EXIT_CODES = {True: 0, False: 1, None: 3}
"""By whether the models are equal, which is None if that could not be decided."""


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
        str | None,
        typer.Option(metavar="LABEL", help="The class that --monotone is about, if there are two."),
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
            holes = len(hole_indices(model.program.root))
        if form != Format.json:
            for diagnostic in found:
                show(_as_github_command(diagnostic) if form == Format.github else str(diagnostic))
        say(f"{path}: {_check_summary(found, holes, monotone)}")
        diagnostics += found
    if form == Format.json:
        show(_diagnostics_json(diagnostics))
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


def _diagnostics_json(diagnostics: Sequence[Diagnostic]) -> str:
    entries = [{name: getattr(diagnostic, name) for name in _JSON_FIELDS} for diagnostic in diagnostics]
    return json.dumps(entries, indent=2)


def _as_github_command(found: Diagnostic) -> str:
    """Return the workflow command with which GitHub Actions marks that line of a pull request."""
    properties = {"file": found.file, "line": found.line, "endLine": found.end_line, "title": found.code}
    if found.line == found.end_line:  # Columns are allowed only then, and include the last.
        properties |= {"col": found.column, "endColumn": found.end_column - 1}
    listed = ",".join(
        f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    lines = [found.message]
    if found.fix:
        lines.append(f"fix: {found.fix}")
    return f"::{found.severity} {listed}::{'%0A'.join(map(_escaped, lines))}"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25")


def diff_command(
    old: Annotated[
        Path, typer.Argument(metavar="OLD", help="The rules before the change, or a file to import.")
    ],
    new: Annotated[
        Path, typer.Argument(metavar="NEW", help="The rules after the change, or a file to import.")
    ],
    reading: TableFlags,
    importing: ImportFlags,
    trained: TrainedModelFlags,
    data: DataFlag = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The true values in --data, if not named like the output."),
    ] = None,
    output: OutputNameFlag = None,
    flipped: Annotated[
        Path | None,
        typer.Option(
            "--flipped", metavar="FILE", help="Write the rows of --data that flip, with both predictions."
        ),
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Do not escape text that a spreadsheet would run.")
    ] = False,
    force: ForceFlag = False,
    as_json: JsonFlag = False,
    work_limit: WorkLimitFlag = WORK_LIMIT,
) -> None:
    """Prove that two models predict alike, or list each region where they differ, with an example.

    It first lists what was edited. Either model may be any file that `treegen import` takes.
    Exits with 0 if they are proved equal, 1 if they differ, and 3 if that could not be decided.

    Example: treegen diff old.rules new.rules --data loans.csv --flipped flipped.csv
    """
    files, types = [ComparedFile.of(old), ComparedFile.of(new)], None
    options = importing.options(files, trained)
    if any(file.takes("types") for file in files):
        types, reading = take_types(reading)
    source = reading.optional_source(data)
    if source is None and (flipped is not None or target is not None):
        raise TreegenError(f"--{'flipped' if flipped else 'target'} needs a table: add --data TABLE")
    if str(flipped) == "-":
        raise TreegenError("--flipped needs a file, since the report goes to standard output")
    destination = TableFile(flipped, force, [old, new, source])
    destination.check()
    rows: Any = source
    hints: dict[str, Any] = {"types": types}
    if source is not None and any(file.takes("data") for file in files):
        from treegen.tables.frame import as_frame

        hints["data"] = as_frame(source, options=reading.options())
        if isinstance(source, Path):  # It may be standard input, which can be read only once.
            rows = hints["data"]
    before, after = (
        _load_for_diff(file, own | hints, output) for file, own in zip(files, options, strict=True)
    )
    if "data" in hints and flipped is None and target is None:
        of_sql = [model for file, model in zip(files, (before, after), strict=True) if file.takes("dialect")]
        rows = _rows_to_count(rows, hints["data"], of_sql)
    if flipped is None:
        difference = before.diff(after, rows, reading.options(), target=target, work_limit=work_limit)
    else:
        from treegen.data import read_frame
        from treegen.scoring.comparison import flipped_columns

        # Only counts can stay in a database: the rows that flip have to be read.
        frame = read_frame(before.program, rows, reading.options())
        difference = before.diff(after, frame, target=target, work_limit=work_limit)
        if (flips := difference.flips) is not None:
            with destination.writing():
                frame.write(flipped, flips.rows, flipped_columns(before.outputs, after.outputs, flips), raw)
    if as_json:
        deliver(difference.to_json())
    else:
        show(difference.describe(_arrow()))
    if flipped is not None and difference.flips is not None:
        say(f"Wrote {plural(len(difference.flips.rows), 'row')} to {flipped}")
    raise typer.Exit(_DIFF_EXIT_CODES[difference.equal])


def _rows_to_count(rows: Any, frame: Any, models: Sequence[Model]) -> Any:
    """Return the rows, or None if the table could only give types since it lacks a part of a query."""
    used = (each.name for model in models for each in queries.used_inputs(model.program))
    lacking = [name for name in used if not frame.has(name)]
    if not lacking:
        return rows
    say(f"The rows that flip are not counted, since the table has no column {format_name(lacking[0])}.")
    return None


def _arrow() -> str:
    """Return an arrow that standard output can show."""
    from treegen.analysis.edits import ARROW

    return ARROW if ARROW.encode(sys.stdout.encoding or "utf-8", "ignore") else "->"


def _load_for_diff(file: ComparedFile, options: dict[str, Any], output: str | None) -> Model:
    """Load one of the two models. If it has a `learn` hole or lacks the output, the error names its file."""
    model = file.load(options)
    try:
        queries.rules(model.program)
        return model if output is None else model.for_output(output)
    except TreegenError as error:
        raise TreegenError(f"{file.path}: {error}") from None


def simplify_command(
    model: ModelPath,
    output: OutputPath = None,
    force: ForceFlag = False,
    work_limit: WorkLimitFlag = WORK_LIMIT,
) -> None:
    """Drop dead branches and implied tests, and merge neighbours that predict alike. No prediction changes.

    Example: treegen simplify model.rules -o shorter.rules
    """
    destination = ModelFile(output, force, [], source=model)
    loaded = treegen.load(model)
    # A dead rule may be an override in the wrong place, so only rules that nobody edited go unasked.
    if loaded.source and is_stamped(loaded.source.text, "learned", "imported"):
        destination.revise(loaded)
    # The method's warning is the summary, which is printed in any case.
    with warnings.catch_warnings(action="ignore", category=treegen.TreegenWarning):
        shorter = loaded.simplify(work_limit=work_limit)
    destination.write_model(shorter)
    say(shorter.summary)
