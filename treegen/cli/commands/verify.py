"""`treegen verify`."""

import hashlib
import re
from pathlib import Path
from typing import Annotated

import typer

from treegen.cli.console import show
from treegen.cli.flags.common import ModelPath
from treegen.cli.flags.table import FileFlags, QueryFlag
from treegen.cli.flags.targets import ExportedFiles, WithFlag
from treegen.errors import TreegenError, warn
from treegen.model import Model
from treegen.tables.options import names_a_table

_STATED_HASH = re.compile(r"^(?:#|//) sha256 of the rules: (\w+)", re.MULTILINE)


def verify(
    model: ModelPath,
    table_flags: FileFlags,
    files: ExportedFiles,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE",
            help="Check these rows too: a file, or else a table in --db.",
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
        str | None, typer.Option(metavar="NAME", help="Which of the model's several outputs the SQL gives.")
    ] = None,
    also: WithFlag = None,
    list_all: Annotated[
        bool, typer.Option("--all", help="List every disagreement, not only the first.")
    ] = False,
) -> None:
    """Run the exported Python and SQL, and compare them with the rules.

    Probe rows reach every reachable rule, stand on both sides of every threshold and include the `expect`
    lines. Nothing is left in the database. Exits with 1 if an export disagrees.

    Example: treegen verify model.rules --data loans.csv --db postgres://ana@localhost/bank
    """
    import treegen
    from treegen import verify as verification
    from treegen.rules.ast.queries import for_output, used_scores

    loaded = treegen.load(model)
    program = loaded.program
    table = None
    if data is not None or select is not None:
        from treegen.tables.frame import as_frame

        is_file = (
            select is None and data is not None and (db == "sqlite" or data.exists() or names_a_table(data))
        )
        source = (
            data if is_file else treegen.DatabaseTable(db, None if data is None else str(data), query=select)
        )
        table = as_frame(source, options=table_flags.options()).typed(program)
    else:
        table_flags.refuse_without_table()
    paths = files.given()
    exports = {name: _read(path) for name, path in paths.items()}
    query = exports.get("sql")
    outputs = program.outputs if output is None else for_output(program, output).outputs
    if (
        query
        and "proba_" not in query
        and used_scores(program)
        and not any(each.is_regression for each in outputs)
    ):
        warn(
            f"{paths['sql']} returns only labels, so an error in a tree shows only where it flips one; "
            "export --proba"
        )
    report = verification.verify(program, table, db, output, also or (), **exports)
    show(report.describe(None) if list_all else str(report))
    for name, export in exports.items():
        if _is_from_other_rules(export, loaded):
            show(f"{paths[name]} is from other rules: its sha256 is not that of {model}. Export it again.")
    if not report.agrees:
        raise typer.Exit(1)


def _is_from_other_rules(export: str, model: Model) -> bool:
    """Whether the export states the hash of other rules than this file, as written or as formatted."""
    stated = _STATED_HASH.search(export)
    texts = [model.to_text(), model.source.text if model.source else ""]
    return stated is not None and all(
        hashlib.sha256(text.encode()).hexdigest() != stated[1] for text in texts
    )


def _read(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise TreegenError(f"{path}: byte {error.start + 1} is not UTF-8 text") from None
