"""`treegen verify`."""

import hashlib
import re
from pathlib import Path
from typing import Annotated

import typer

import treegen
from treegen.cli.console import show
from treegen.cli.flags.common import ModelPath
from treegen.cli.flags.table import FileFlags, QueryFlag, TableSource, file_or_table
from treegen.cli.flags.targets import ExportedFiles, WithFlag
from treegen.errors import TreegenError
from treegen.model import Model
from treegen.model.exporting import SAMPLE_ROWS

_STATED_HASH = re.compile(r"^(?:#|//|--) sha256 of the rules: (\w+)", re.MULTILINE)


def verify_command(
    model: ModelPath,
    table_flags: FileFlags,
    files: ExportedFiles,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE",
            help="Check these rows too: a file, or else a table in --db, on which the SQL then runs.",
        ),
    ] = None,
    db: Annotated[
        str,
        typer.Option(
            metavar="URL",
            envvar="TREEGEN_DB",
            help="Where the SQL runs: sqlite, duckdb, spark, clickhouse, or a URL such as "
            "postgres://USER@HOST/DATABASE or mysql://USER@HOST/DATABASE.",
        ),
    ] = "sqlite",
    select: QueryFlag = None,
    output: Annotated[
        str | None, typer.Option(metavar="NAME", help="The output that the SQL gives, if there are several.")
    ] = None,
    name_case: Annotated[
        str | None,
        typer.Option(metavar="CASE", help="Column names' case, as in export: keep, upper or lower."),
    ] = None,
    sample: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help=f"How many random rows of a table in --db to check, or all. The default is {SAMPLE_ROWS}.",
        ),
    ] = None,
    also: WithFlag = None,
    list_all: Annotated[
        bool, typer.Option("--all", help="List every disagreement, not only the first few.")
    ] = False,
) -> None:
    """Run the exported Python and SQL, and compare them with the rules.

    Probe rows reach every reachable rule, stand on both sides of every threshold and include the `expect`
    lines. The SQL also runs on a table in --db itself, which is only read. Exits with 1 if an export
    disagrees or stops, and names any column whose type is the cause.

    Example: treegen verify model.rules --data loans --db postgres://ana@localhost/bank
    """
    loaded = treegen.load(model)
    source: TableSource | None = None
    if select is not None:
        source = treegen.DatabaseTable(db, None if data is None else str(data), query=select)
    elif data is not None:
        # The default database is in memory, and has no tables.
        source = file_or_table(data, None if db == "sqlite" else db)
    else:
        table_flags.refuse_without_table()
    paths = files.given()
    exports = {name: _read_export(path) for name, path in paths.items()}
    report = loaded.verify(
        source,
        db,
        table_flags.options(),
        also=also or (),
        output=output,
        exports=exports,
        name_case=name_case,
        sample=_sample_size(sample, source),
    )
    show(report.describe(None) if list_all else str(report))
    for name, export in exports.items():
        if _is_from_other_rules(export, loaded):
            show(f"{paths[name]} is from other rules: its sha256 is not that of {model}. Export it again.")
    if not report.agrees:
        raise typer.Exit(1)


def _sample_size(text: str | None, source: TableSource | None) -> int | None:
    """Return the rows that `--sample` asks for, or None for all."""
    if text is None:
        return SAMPLE_ROWS
    if not isinstance(source, treegen.DatabaseTable):
        raise TreegenError(
            "--sample needs a table in a database: add --db URL, and --data TABLE or --query SQL"
        )
    if text != "all" and not text.isdecimal():
        raise TreegenError(f"--sample takes a number of rows or all, not {text!r}")
    return None if text == "all" else int(text)


def _is_from_other_rules(export: str, model: Model) -> bool:
    """Whether the export states the hash of other rules than this file, as written or as formatted."""
    stated = _STATED_HASH.search(export)
    texts = [model.to_text(), model.source.text if model.source else ""]
    return stated is not None and all(
        hashlib.sha256(text.encode()).hexdigest() != stated[1] for text in texts
    )


def _read_export(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise TreegenError(f"{path}: byte {error.start + 1} is not UTF-8 text") from None
