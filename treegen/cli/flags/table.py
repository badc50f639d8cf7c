"""The flags of every command that reads a table."""

import glob
import os
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from treegen.cli.flags.common import TABLE_PANEL
from treegen.database.table import DatabaseTable
from treegen.errors import TreegenError, option
from treegen.tables.options import (
    DATABASE,
    FORMATS,
    CommandOptions,
    CommandTables,
    ExternalTable,
    ReadOptions,
    form_of,
)

TableSource: TypeAlias = Path | ExternalTable


def file_or_table(table: Path, db: str | None) -> TableSource:
    """Take a name for a file if there is no database or the file exists, and else for a table in `db`."""
    if db is None or _is_on_disk(table):
        return table
    return DatabaseTable(db, str(table))


def _is_on_disk(path: Path) -> bool:
    """Whether it is standard input, a file, a glob that matches, or a folder with Parquet in it.

    Any other folder may share a table's name by chance.
    """
    if os.path.isdir(path):
        return any(file.suffix.lower() in FORMATS["parquet"] for file in path.rglob("*"))
    return str(path) == "-" or os.path.exists(path) or any(glob.iglob(str(path), recursive=True))


def _flag(name: str, metavar: str | None, meaning: str, hidden: bool = False) -> Any:
    return typer.Option(
        name,
        metavar=metavar,
        help=meaning,
        rich_help_panel=TABLE_PANEL,
        show_default=False,
        hidden=hidden,
    )


@dataclass(frozen=True)
class FileFlags:
    """How to read a table file: a flag for each field of `ReadOptions`."""

    encoding: Annotated[str, _flag("--encoding", "NAME", "If not UTF-8: cp1252, utf-16, ...")] = "utf-8"
    separator: Annotated[
        str | None,
        _flag("--separator", "CHAR", "If not a comma, semicolon, tab or bar."),
    ] = None
    decimal: Annotated[str | None, _flag("--decimal", "CHAR", "The decimal mark, if unclear.")] = None
    thousands: Annotated[str | None, _flag("--thousands", "CHAR", "The mark that groups digits.")] = None
    skip_rows: Annotated[int | None, _flag("--skip-rows", "N", "Lines to skip above the header.")] = None
    header_rows: Annotated[int | None, _flag("--header-rows", "N", "The number of rows in the header.")] = (
        None
    )
    skip_footer: Annotated[
        int | None, _flag("--skip-footer", "N", "Rows to skip at the end, such as totals.")
    ] = None
    date_format: Annotated[
        str | None, _flag("--date-format", "PATTERN", "For ambiguous dates, such as %d/%m/%Y.")
    ] = None
    drop_time: Annotated[
        bool, _flag("--drop-time", None, "A timestamp is always read as its day.", hidden=True)
    ] = False
    na: Annotated[list[str] | None, _flag("--na", "TEXT", "Read this text as missing. Repeatable.")] = None
    sheet: Annotated[str | None, _flag("--sheet", "NAME", "A workbook's sheet, by name or number.")] = None
    table_format: Annotated[
        str | None,
        _flag("--table-format", "NAME", f"One of {', '.join(FORMATS)}."),
    ] = None
    types: Annotated[
        list[str] | None,
        _flag("--type", "COL=TYPE", "number, text, date, boolean. Repeatable."),
    ] = None

    @cached_property
    def _tables(self) -> CommandTables:
        return CommandTables()

    def refuse_without_table(self) -> None:
        for flag in fields(FileFlags):
            if getattr(self, flag.name) not in (flag.default, []) and flag.name != "drop_time":
                raise TreegenError(f"{option(flag.name)} tells how to read a table, and none is given")

    def options(self) -> ReadOptions:
        types = {}
        for pair in self.types or ():
            name, _, kind = pair.rpartition("=")
            if not name:
                raise TreegenError(f"--type takes COL=TYPE, such as amount=number, not {pair}")
            types[name] = kind
        separator = "\t" if self.separator in ("tab", "\\t") else self.separator
        changed: dict[str, Any] = {"na": tuple(self.na or ()), "separator": separator, "types": types or None}
        given = {
            flag.name: getattr(self, flag.name) for flag in fields(self) if flag.name not in ("db", "query")
        }
        return CommandOptions(**given | changed, tables=self._tables)


QueryFlag = Annotated[str | None, _flag("--query", "SQL", "With --db: a SELECT to read as the table.")]
InDatabaseFlag = Annotated[
    bool,
    typer.Option("--in-database", help="With --db: grow the tree there, and fetch only a sample of rows."),
]


@dataclass(frozen=True)
class TableFlags(FileFlags):
    """The flags of a command whose table may also be in a database."""

    db: Annotated[
        str | None,
        _flag("--db", "URL", "The table's database: duckdb:///FILE, ..."),
    ] = None
    query: QueryFlag = None

    def source(self, table: Path | None, in_database: bool = False) -> TableSource:
        """Return the command's table: a file or, with --db, a table or a query there."""
        if self.db is not None:
            self._tables.forms.append(DATABASE)
            return DatabaseTable(
                self.db, None if table is None else str(table), query=self.query, in_database=in_database
            )
        if in_database:
            raise TreegenError("--in-database needs a database: add --db URL")
        if self.query is not None:
            raise TreegenError("--query needs a database: add --db URL")
        if table is None:
            raise TreegenError("name a TABLE: a file or, with --db URL, a table or view")
        self._tables.forms.append(form_of(table, self.table_format))
        return table

    def optional_source(self, table: Path | None) -> TableSource | None:
        """Return the table of a command that can do without one."""
        if table is None and self.db is None and self.query is None:
            self.refuse_without_table()
            return None
        return self.source(table)

    def second_source(self, table: Path | None) -> TableSource | None:
        """Return a further table, which may be a file though the first is in a database."""
        if table is None:
            return None
        source = file_or_table(table, self.db)
        self._tables.forms.append(form_of(table, self.table_format) if source is table else DATABASE)
        return source


@dataclass(frozen=True)
class TrainingTableFlags(TableFlags):
    strict: Annotated[
        bool, typer.Option("--strict", help="Refuse columns that would be left out or read on an assumption.")
    ] = False


def take_types(flags: TableFlags) -> tuple[dict[str, str], TableFlags]:
    """Return the types of --type, which for SQL and DMN need no table, and the other flags."""
    types = {}
    for pair in flags.types or ():
        name, _, word = pair.rpartition("=")
        if not name:
            raise TreegenError(f"--type takes COL=TYPE, such as months=integer, not {pair}")
        types[name] = word
    return types, replace(flags, types=None)
