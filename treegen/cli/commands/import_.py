"""`treegen import`."""

import difflib
from pathlib import Path
from typing import Annotated, Any

import typer

import treegen
from treegen.cli.console import say
from treegen.cli.flags.common import OutputPath
from treegen.cli.flags.table import TableFlags, TableSource, take_types
from treegen.cli.flags.trained import TrainedModelFlags
from treegen.cli.overwriting import ForceFlag, ModelFile, unstamped_text
from treegen.errors import TreegenError, plural
from treegen.model import Model
from treegen.model.exporting import file_text
from treegen.rules.ast.limits import MAX_FILE_BYTES
from treegen.rules.stamp import stamped, unstamped

_MAX_CHANGES_SHOWN = 20


def import_command(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A model that LightGBM, XGBoost or CatBoost saved, a pickle, or a .xlsx, .dmn or .sql file.",
        ),
    ],
    trained: TrainedModelFlags,
    table_flags: TableFlags,
    output: OutputPath = None,
    force: ForceFlag = False,
    dialect: Annotated[
        str | None, typer.Option(metavar="NAME", help="SQL: the engine that the query is written for.")
    ] = None,
    variables: Annotated[
        str | None,
        typer.Option("--vars", metavar="YAML", help="SQL: a dbt model's variables, as in '{home: NL}'."),
    ] = None,
    tidy: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE", help="Shorten each threshold, as far as no row of this table changes its rule."
        ),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The name of the output, or A,B,... for several.")
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="A table that shows how the columns are spelled and typed."),
    ] = None,
) -> None:
    """Turn a scikit-learn, LightGBM, XGBoost or CatBoost model into rules that route each row as it does.

    A workbook from `export --to xlsx` is read back, with a list of what was edited in it.
    DMN decision tables and SQL CASE expressions are read too; there --target picks a decision or column.
    For both, --type needs no table.
    For SQL it also takes integer, decimal, float, timestamp, ascii and binary.

    Example: treegen import model.json --target status --labels good,bad -o model.rules
    """
    from treegen.exchange.readers import find_reader

    reader = find_reader(file)
    types = None
    if reader is not None and "types" in reader.options:
        types, table_flags = take_types(table_flags)
    if tidy and not table_flags.query:
        data_table = table_flags.second_source(data)
    else:
        data_table = table_flags.optional_source(data)
    tidy_table = table_flags.second_source(tidy)
    is_edited_by_hand = reader is not None and reader.is_edited_by_hand
    if is_edited_by_hand:
        destination = ModelFile(output, force, [], source=file)
    else:
        destination = ModelFile(output, force, [file, tidy_table, data_table], origin="imported")
        destination.check()
    tidy_frame = _read_table(tidy_table, table_flags)
    is_same_table = data is not None and data == tidy
    imported = treegen.import_file(
        file,
        target=target,
        data=tidy_frame if is_same_table else _read_table(data_table, table_flags),
        tidy=tidy_frame,
        dialect=dialect,
        types=types,
        vars=variables,
        **trained.options(),
    )
    program = imported.program
    model = Model(unstamped(program) if is_edited_by_hand else stamped(program, "imported"))
    text = file_text(model, output)
    if len(text.encode()) > MAX_FILE_BYTES:
        raise TreegenError(
            f"{file}: its rules would pass a rule file's limit of {MAX_FILE_BYTES // 2**20} MB"
        )
    destination.expect(model)
    losses = None
    if imported.exported is not None:
        destination.revise(imported.exported)
        losses = _changes_since_export(destination, imported.exported, text)
    if losses and not force:
        raise TreegenError(
            f"{output} has changed since {file} was exported, and these changes would be lost:\n{losses}\n"
            "    to keep them: choose another output path, and compare the two with `treegen diff`\n"
            "    to discard them: add --force"
        )
    destination.write(text)
    say(imported.summary)
    if losses:
        say(f"{output} had changed since the export, and these changes are now lost:\n{losses}")


def _read_table(table: TableSource | None, flags: TableFlags) -> Any:
    if table is None:
        return None
    from treegen.tables.frame import as_frame

    return as_frame(table, options=flags.options())


def _changes_since_export(destination: ModelFile, exported: Model, text: str) -> str | None:
    """List the lines in which the file to be replaced differs from the rules that were exported."""
    if destination.objection(text) is None or (current := destination.old_model()) is None:
        return None
    before = unstamped_text(exported).splitlines()
    after = unstamped_text(current).splitlines()
    _, _, *hunks = difflib.unified_diff(before, after, n=0)
    changes = [line for line in hunks if not line.startswith("@@") and line.strip() not in ("+", "-")]
    lines = changes[:_MAX_CHANGES_SHOWN]
    if len(changes) > len(lines):
        lines.append(f"and {plural(len(changes) - len(lines), 'more line')}")
    return "\n".join(f"        {line}" for line in lines)
