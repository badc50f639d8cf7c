"""`treegen import`."""

import csv
import difflib
import math
from pathlib import Path
from typing import Annotated, Any

import typer

from treegen.cli.console import say
from treegen.cli.flags.common import OutputPath
from treegen.cli.flags.table import TableFlags, TableSource
from treegen.cli.overwriting import ForceFlag, ModelFile
from treegen.errors import TreegenError, plural
from treegen.model import file_text
from treegen.rules.ast.limits import MAX_FILE_BYTES
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.stamp import stamped, unstamped
from treegen.rules.syntax.printer import format_program

_MOST_CHANGES_SHOWN = 20


def _naming(name: str, metavar: str | None, meaning: str) -> Any:
    return typer.Option(name, metavar=metavar, help=meaning, rich_help_panel="What the model does not store")


def import_(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A model that LightGBM, XGBoost or CatBoost saved, a pickle, or a .xlsx, .dmn or .sql file.",
        ),
    ],
    table_flags: TableFlags,
    output: OutputPath = None,
    force: ForceFlag = False,
    trust_pickle: Annotated[
        bool, typer.Option("--trust-pickle", help="Load a pickle or joblib file, which can run any code.")
    ] = False,
    dialect: Annotated[
        str | None, typer.Option(metavar="NAME", help="SQL: the engine that the query is written for.")
    ] = None,
    tidy: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE", help="Trade exact thresholds for the shortest that route this table alike."
        ),
    ] = None,
    target: Annotated[
        str | None, _naming("--target", "COL", "The name of the output, or A,B,... for several.")
    ] = None,
    labels: Annotated[
        str | None, _naming("--labels", "A,B,...", "The classes, in the model's order.")
    ] = None,
    names: Annotated[str | None, _naming("--names", "A,B,...", "The columns, in the model's order.")] = None,
    categories: Annotated[
        list[str] | None,
        _naming("--categories", "COL=A,B,...", "What a column's codes 0, 1, ... stand for. Repeatable."),
    ] = None,
    data: Annotated[
        Path | None, _naming("--data", "TABLE", "A table that shows how the columns are spelled and typed.")
    ] = None,
    missing: Annotated[
        float | None,
        _naming(
            "--missing", "NUMBER", "XGBoost: the number that means missing; 0 if it is fed sparse matrices."
        ),
    ] = None,
    rounds: Annotated[int | None, _naming("--rounds", "N", "XGBoost: take only the first N rounds.")] = None,
    float32: Annotated[
        bool | None,
        _naming(
            "--float32/--no-float32",
            None,
            "The model is fed float32, or float64. By default the model or --data shows which.",
        ),
    ] = None,
) -> None:
    """Turn a scikit-learn, LightGBM, XGBoost or CatBoost model into rules that route each row as it does.

    A workbook from `export --to xlsx` is read back, with a list of what was edited in it.
    DMN decision tables and SQL CASE expressions are read too; there --target picks a decision or column.

    Example: treegen import model.json --target status --labels good,bad -o model.rules
    """
    from treegen.exchange.readers import find_reader
    from treegen.importers.from_file import from_file
    from treegen.importers.options import ImportOptions

    def frame(path: TableSource | None) -> Any:
        if path is None:
            return None
        from treegen.tables.frame import as_frame

        return as_frame(path, options=table_flags.options())

    data_table = (
        table_flags.second_source(data)
        if tidy and not table_flags.query
        else table_flags.optional_source(data)
    )
    tidy_table = table_flags.second_source(tidy)
    reader = find_reader(file)
    is_edited_by_hand = reader is not None and reader.is_edited_by_hand
    if is_edited_by_hand:
        destination = ModelFile(output, force, [], source=file)
    else:
        destination = ModelFile(output, force, [file, tidy_table, data_table], origin="imported")
        destination.check()
    tidy_frame = frame(tidy_table)
    options = ImportOptions(
        target=target,
        labels=None if labels is None else _typed(_listed(labels, "--labels")),
        names=None if names is None else _listed(names, "--names"),
        categories=dict(map(_column_levels, categories or ())),
        data=tidy_frame if data is not None and data == tidy else frame(data_table),
        tidy=tidy_frame,
        missing=missing,
        rounds=rounds,
        float32=float32,
        dialect=dialect,
    )
    exported = None
    if reader is not None:
        program, report, exported = reader.read(file, {**vars(options), "trust_pickle": trust_pickle})
    else:
        imported = from_file(file, trust_pickle, options)
        program, report = imported.program, _report(*imported)
    program = unstamped(program) if is_edited_by_hand else stamped(program, "imported")
    text = file_text(program, output)
    if len(text.encode()) > MAX_FILE_BYTES:
        raise TreegenError(
            f"{file}: its rules would pass a rule file's limit of {MAX_FILE_BYTES // 2**20} MB"
        )
    destination.expect(program)
    losses = None
    if exported is not None:
        destination.revise(exported)
        losses = _changes_since_export(destination, exported, text)
    if losses and not force:
        raise TreegenError(
            f"{output} has changed since {file} was exported, and these changes would be lost:\n{losses}\n"
            "    to keep them: choose another output path, and compare the two with `treegen diff`\n"
            "    to discard them: add --force"
        )
    destination.write(text)
    say(report)
    if losses:
        say(f"{output} had changed since the export, and these changes are now lost:\n{losses}")


def _changes_since_export(destination: ModelFile, exported: Program, text: str) -> str | None:
    """The lines in which the file to be replaced differs from the rules that the workbook started from."""
    if destination.objection(text) is None or (current := destination.old_model()) is None:
        return None
    before, after = (
        format_program(unstamped(program)).splitlines() for program in (exported, current.program)
    )
    _, _, *hunks = difflib.unified_diff(before, after, n=0)
    changes = [line for line in hunks if not line.startswith("@@") and line[1:].strip()]
    lines = changes[:_MOST_CHANGES_SHOWN]
    if len(changes) > len(lines):
        lines.append(f"and {plural(len(changes) - len(lines), 'more line')}")
    return "\n".join(f"        {line}" for line in lines)


def _report(program: Program, description: str, checked_rows: int, notes: tuple[str, ...]) -> str:
    trees = sum(len(score.trees) for score in program.scores) or 1
    check = f" It was checked against the model on {plural(checked_rows, 'row')}." if checked_rows else ""
    counts = f"{plural(trees, 'tree')}, {plural(len(program.inputs), 'input')}"
    return "\n".join([f"Imported the {description}: {counts}.{check}", *notes])


def _listed(text: str, flag: str) -> list[str]:
    """The items of one CSV line, so that an item may hold a comma inside double quotes."""
    try:
        return next(csv.reader([text], skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise TreegenError(f'{flag} takes a list such as a,b,"c, d" ({error})') from None


def _typed(items: list[str]) -> list[Value]:
    """Booleans or numbers if all the items are, else text."""
    if all(item.lower() in ("true", "false") for item in items):
        return [item.lower() == "true" for item in items]
    try:
        numbers = [float(item) for item in items]
    except ValueError:
        return list(items)
    # Codes such as 007 are text.
    is_plain = all(
        math.isfinite(each) and item in (repr(each), f"{each:.0f}")
        for item, each in zip(items, numbers, strict=True)
    )
    return list(numbers) if is_plain else list(items)


def _column_levels(text: str) -> tuple[str, list[Value]]:
    name, _, levels = text.partition("=")
    if not levels:
        raise TreegenError(
            f"--categories takes a column and its levels, as in home=owner,rent, and got {text}"
        )
    return name, _typed(_listed(levels, "--categories"))
