"""`DatabaseTable`: a table, a view or a query, by the URL of its database."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treegen.errors import TreegenError, option
from treegen.tables.options import DEFAULT_OPTIONS, ExternalTable, ReadOptions

if TYPE_CHECKING:
    from treegen.database.relation import Relation
    from treegen.tables.cells import RawTable


class DatabaseTable(ExternalTable):
    """A table or query in a database, to pass as `data`. Each use opens a new connection, and only reads.

    Args:
        db: The database's URL, as `Model.verify` takes it.
        name: A table or view, as `TABLE` or `SCHEMA.TABLE`.
        query: A `SELECT`, in place of `name`.
        in_database: Grow trees with aggregate queries, so that only a sample of the rows is read.

    Examples:
        >>> loans = DatabaseTable("postgres://ana@localhost/bank", "risk.loans")
        >>> print(loans)
        risk.loans
    """

    def __init__(
        self, db: str, name: str | None = None, *, query: str | None = None, in_database: bool = False
    ) -> None:
        from treegen.database.urls import parse_address

        if (name is None) == (query is None):
            raise TreegenError(f"give either the name of a table or {option('query', placeholder='SQL')}")
        self._address, self._name, self._query = parse_address(db), name, query
        self.in_database = in_database

    def __str__(self) -> str:
        return "the query" if self._name is None else self._name

    def __repr__(self) -> str:
        return f"<DatabaseTable: {self} in {self._address.dialect}>"

    @property
    def file(self) -> Path | None:
        """The database's file, if it is SQLite's or DuckDB's."""
        is_file = self._address.dialect in ("sqlite", "duckdb")
        return Path(self._address.database) if is_file and self._address.database else None

    def is_in(self, db: str) -> bool:
        """Return whether this is the URL of the table's database."""
        from treegen.database.urls import parse_address

        return parse_address(db) == self._address

    @contextmanager
    def opened(self, name_case: str | None = None) -> Iterator[Relation]:
        """Open the table on a connection of its own. `name_case` applies to its name, as in an export."""
        from treegen.database.engines import connect_to
        from treegen.database.relation import Relation
        from treegen.emit.sql.names import quote_table

        with connect_to(self._address, read_only=True) as database:
            if self._query is None:
                source = quote_table(database.dialect.with_name_case(name_case), str(self._name))
            else:
                # The line break ends any comment on the query's last line.
                source = f"({self._query.strip().removesuffix(';')}\n)"
            yield Relation(database, source, str(self))

    def batches(self, needed: Collection[str] = ()) -> Generator[RawTable, None, None]:
        """Yield the rows in batches, with at least the `needed` columns, or with all if none is named."""
        with self.opened() as relation:
            yield from relation.rows(needed)


@contextmanager
def in_place(
    data: Any, options: ReadOptions | None = None, say: Callable[[str], None] | None = None
) -> Iterator[Any]:
    """Open a `DatabaseTable` or a Spark data frame as a frame that counts rows where they are.

    Other data is yielded as it came. `say` is told how learning goes.
    """
    from treegen.tables.readers.memory import is_instance

    if isinstance(data, DatabaseTable):
        options, opened, learns = (
            data.checked_options(options or DEFAULT_OPTIONS),
            data.opened(),
            data.in_database,
        )
    elif is_instance(data, "pyspark.sql", "DataFrame"):
        options, opened, learns = options or DEFAULT_OPTIONS, _spark_view(data), True
    else:
        yield data
        return
    from treegen.database.frame import DatabaseFrame

    with opened as relation:
        yield DatabaseFrame(relation, options, learns, say)


@contextmanager
def _spark_view(frame: Any) -> Iterator[Relation]:
    """Open a Spark data frame as a temporary view in its own session, which may be a cluster's."""
    from treegen.database.engines.spark import Spark
    from treegen.database.relation import Relation
    from treegen.database.urls import Address

    name = f"treegen_rows_{secrets.token_hex(6)}"
    with Spark(Address("spark"), read_only=True, session=frame.sparkSession) as database:
        # Dropping a view of the frame itself would drop the caller's cache of it too.
        frame.where("true").createTempView(name)
        try:
            yield Relation(database, name, "the data frame")
        finally:
            with suppress(TreegenError):
                database.query(f"DROP VIEW IF EXISTS {name}")
