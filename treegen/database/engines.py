"""A connection for each engine, and choosing one by its URL.

SQLite, DuckDB, PostgreSQL and MySQL have DB-API drivers. Spark and ClickHouse have none of their own.
"""

import datetime
import inspect
import json
import logging
import os
import secrets
import sqlite3
import struct
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from treegen.database.connection import BATCH_ROWS, Database, QueryResult, kind_of_type
from treegen.database.urls import Address, parse_address
from treegen.emit.sql import DIALECTS
from treegen.emit.sql.dialects import CLICKHOUSE_SIZE_SETTINGS
from treegen.errors import TreegenError, require
from treegen.rules.ast.nodes import Kind

_CONNECT_SECONDS = 15
_MYSQL_SWITCHES = (
    *("ssl", "ssl_disabled", "ssl_verify_cert", "ssl_verify_identity", "local_infile", "autocommit"),
    *("binary_prefix", "compress", "defer_connect", "named_pipe", "use_unicode"),
)
_MYSQL_NUMBERS = (
    *("connect_timeout", "read_timeout", "write_timeout"),
    *("port", "client_flag", "max_allowed_packet"),
)
_DUCKDB_TYPES: dict[Kind, str] = {
    "number": r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([\d,]+\)",
    "boolean": "BOOLEAN",
    "date": r"DATE|TIMESTAMP[\w ]*",
}
_POSTGRES_TYPES: dict[Kind, str] = {
    "number": "int[248]|float[48]|numeric",
    "boolean": "bool",
    "date": "date|timestamp(tz)?",
}

_ROWS_PER_INSERT = 10_000
_SPARK_TYPES: dict[Kind, str] = {
    "number": r"(tiny|small|big)?int|float|double|decimal\([\d,]+\)",
    "boolean": "boolean",
    "date": "date|timestamp(_ntz)?",
}


class _DbApiDatabase(Database):
    """An engine whose driver follows the DB-API."""

    types: ClassVar[Mapping[Kind, str]] = {
        "number": "DOUBLE PRECISION",
        "text": "TEXT",
        "boolean": "BOOLEAN",
        "date": "DATE",
    }
    connection: Any
    _cursor: Any

    def _query(self, sql: str) -> QueryResult:
        self._cursor.execute(sql)
        if self._cursor.description is None:
            return QueryResult([], [])
        return QueryResult([column[0] for column in self._cursor.description], list(self._cursor.fetchall()))

    def _batches(self, sql: str) -> Iterator[Sequence[Any]]:
        cursor = self._streaming_cursor()
        cursor.execute(sql)
        while rows := cursor.fetchmany(BATCH_ROWS):
            yield list(zip(*rows, strict=True))
        cursor.close()

    def _streaming_cursor(self) -> Any:
        return self.connection.cursor()

    def _create(self, name: str, kinds: Mapping[str, Kind]) -> None:
        self._query(f"CREATE TEMPORARY TABLE {name} ({self._column_definitions(kinds)})")

    def _login(self) -> dict[str, Any]:
        return {name: getattr(self.address, name) for name in ("host", "port", "user", "password")}

    def _existing_file(self) -> Path | None:
        """Return the database's file, or None for one in memory. The driver would create a missing file."""
        if self.address.database is None:
            return None
        if not Path(self.address.database).is_file():
            raise TreegenError(f"{self.address.database}: there is no such {self.dialect.title} database")
        return Path(self.address.database).resolve()

    def close(self) -> None:
        self.connection.close()


class SQLite(_DbApiDatabase):
    holds_nan = False

    def _connect(self) -> None:
        file = self._existing_file()
        self.connection = sqlite3.connect(file or ":memory:", isolation_level=None)
        self._cursor = self.connection.cursor()
        self.title = f"SQLite {sqlite3.sqlite_version}"
        if self.read_only:
            self._query("PRAGMA query_only = ON")
            self._query("BEGIN")
            # Python sees Ctrl-C only while it runs code of its own.
            self.connection.set_progress_handler(lambda: 0, 100_000)

    def _was_interrupted(self, error: Exception) -> bool:
        return getattr(error, "sqlite_errorname", None) == "SQLITE_INTERRUPT"

    def _load(self, name: str, kinds: Mapping[str, Kind], cells: list[list[Any]]) -> None:
        self._create(name, kinds)
        cells = [
            [day and datetime.date.isoformat(day) for day in column] if kind == "date" else column
            for kind, column in zip(kinds.values(), cells, strict=True)
        ]
        self._cursor.executemany(
            f"INSERT INTO {name} VALUES ({', '.join('?' * len(cells))})", zip(*cells, strict=True)
        )


class DuckDB(_DbApiDatabase):
    def _connect(self) -> None:
        duckdb = require("duckdb", "connecting to DuckDB")
        file = self._existing_file()
        self.connection = self._cursor = duckdb.connect(
            str(file or ":memory:"), read_only=file is not None, config=self.address.options
        )
        self.title = f"DuckDB {duckdb.__version__}"
        self._query("SET enable_progress_bar = false")

    def _describe(self, sql: str) -> list[tuple[str, Kind | None]]:
        return [
            (name, kind_of_type(type_, _DUCKDB_TYPES))
            for name, type_, *_ in self._query(f"DESCRIBE {sql}").rows
        ]

    def _batches(self, sql: str) -> Iterator[Sequence[Any]]:
        import pyarrow as pa

        stream = self._cancellably(lambda: pa.RecordBatchReader.from_stream(self.connection.sql(sql)))
        while (batch := self._cancellably(lambda: next(stream, None))) is not None:
            yield batch.columns

    def _cancel(self) -> None:
        self.connection.interrupt()

    def _load(self, name: str, kinds: Mapping[str, Kind], cells: list[list[Any]]) -> None:
        self._create(name, kinds)
        # Its driver is slow row by row, and turns an array's NaN into NULL. Text keeps both, exactly.
        texts = {
            f"c{position}": np.array([None if cell is None else str(cell) for cell in column], dtype=object)
            for position, column in enumerate(cells)
        }
        self.connection.register(f"{name}_cells", texts)
        self._query(f"INSERT INTO {name} SELECT * FROM {name}_cells")
        self.connection.unregister(f"{name}_cells")


class PostgreSQL(_DbApiDatabase):
    holds_nul = False

    def _connect(self) -> None:
        psycopg = require("psycopg", "connecting to PostgreSQL", '"psycopg[binary]"')
        address = self.address
        settings = self._login() | {
            "dbname": address.database,
            "connect_timeout": _CONNECT_SECONDS,
            "client_encoding": "utf8",
        }
        # With no autocommit and no commit, even a pooled connection keeps nothing.
        self.connection = psycopg.connect(**settings | address.options, prepare_threshold=None)
        self._chunk_rows = BATCH_ROWS if psycopg.capabilities.has_stream_chunked() else 1
        if self.read_only:
            self.connection.read_only = True
            self.connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        self._cursor = self.connection.cursor()
        self.title = "PostgreSQL " + self._query("SHOW server_version").rows[0][0].split()[0]
        self._query(
            "SET LOCAL jit = off; SET LOCAL synchronize_seqscans = off; SET LOCAL extra_float_digits = 3"
        )

    def _query(self, sql: str) -> QueryResult:
        # A savepoint, so that the connection outlives a refused query.
        if not self.connection.info.transaction_status:
            return super()._query(sql)
        with self.connection.transaction():
            return super()._query(sql)

    def _describe(self, sql: str) -> list[tuple[str, Kind | None]]:
        self._query(sql)
        columns = [(column.name, column.type_code) for column in self._cursor.description]
        listed = ", ".join(str(code) for _, code in columns) or "NULL"
        types = {
            row[0]: row[1]
            for row in self._query(f"SELECT oid, typname FROM pg_type WHERE oid IN ({listed})").rows
        }
        return [(name, kind_of_type(types[code], _POSTGRES_TYPES)) for name, code in columns]

    def _batches(self, sql: str) -> Iterator[Sequence[Any]]:
        # A cursor on the server would keep the query from running in parallel. In binary, a float4 is exact.
        with (
            self.connection.transaction(),
            closing(self._cursor.stream(sql, binary=True, size=self._chunk_rows)) as stream,
        ):
            while rows := list(islice(stream, BATCH_ROWS)):
                yield list(zip(*rows, strict=True))

    def _load(self, name: str, kinds: Mapping[str, Kind], cells: list[list[Any]]) -> None:
        self._create(name, kinds)
        with self._cursor.copy(f"COPY {name} FROM STDIN") as copy:
            for row in zip(*cells, strict=True):
                copy.write_row(row)


def _mysql_options(address: Address) -> dict[str, Any]:
    """Convert the URL's options to PyMySQL's arguments."""
    options = address.typed_options(_MYSQL_SWITCHES, _MYSQL_NUMBERS)
    if "ssl_ca" in options:
        # Given a CA alone, PyMySQL checks no certificate against it.
        options.setdefault("ssl_verify_cert", True)
    elif options.get("ssl_verify_identity"):
        raise TreegenError("PyMySQL checks the host's name only against a CA; add ssl_ca=FILE to the URL")
    in_force = {name for name, value in options.items() if name.startswith("ssl") and value}
    if "ssl_disabled" in in_force and len(in_force) > 1:
        raise TreegenError("the URL has ssl_disabled=true beside an option that needs TLS; leave one out")
    if "ssl" in in_force:
        options["ssl"] = {"verify_mode": False}
    return options


class MySQL(_DbApiDatabase):
    types: ClassVar[Mapping[Kind, str]] = {**_DbApiDatabase.types, "text": "LONGTEXT CHARACTER SET utf8mb4"}
    holds_nan = False
    holds_infinity = False

    def _connect(self) -> None:
        pymysql = require("pymysql", "connecting to MySQL or MariaDB")
        address = self.address
        if not (self.read_only or address.database or address.options.keys() & {"database", "db"}):
            raise TreegenError("a temporary table needs a database; add /DATABASE to the URL")
        if address.options.keys() - inspect.signature(pymysql.connect).parameters.keys():
            raise TreegenError("the URL has an option that PyMySQL lacks; its own are such as ssl_ca=FILE")
        settings = self._login() | {
            "database": address.database,
            "charset": "utf8mb4",
            "connect_timeout": _CONNECT_SECONDS,
        }
        settings |= _mysql_options(address)
        if isinstance(password := settings["password"], str):
            # The driver would encode it as Latin-1.
            settings["password"] = password.encode()
        self.connection = pymysql.connect(**settings)
        self._cursor = self.connection.cursor()
        version = self._query("SELECT VERSION()").rows[0][0]
        self.title = f"{'MariaDB' if 'MariaDB' in version else 'MySQL'} {version.partition('-')[0]}"
        if self.read_only:
            self._query("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")

    def _streaming_cursor(self) -> Any:
        return self.connection.cursor(require("pymysql.cursors", "connecting to MySQL or MariaDB").SSCursor)

    def _cancel(self) -> None:
        with MySQL(self.address, self.read_only) as other:
            other.query(f"KILL QUERY {self.connection.thread_id()}")

    def close(self) -> None:
        if self.connection.open:
            self.connection.close()

    def _load(self, name: str, kinds: Mapping[str, Kind], cells: list[list[Any]]) -> None:
        self._create(name, kinds)
        marks = ", ".join(["%s"] * len(cells))
        self._cursor.executemany(f"INSERT INTO {name} VALUES ({marks})", list(zip(*cells, strict=True)))

    def _drop_statement(self, name: str) -> str:
        return f"DROP TEMPORARY TABLE IF EXISTS {name}"


class Spark(Database):
    """The session that is already running in this process, or else a local one on loopback."""

    types: ClassVar[Mapping[Kind, str]] = {
        "number": "DOUBLE",
        "text": "STRING",
        "boolean": "BOOLEAN",
        "date": "DATE",
    }

    def __init__(self, address: Address, read_only: bool = False, session: Any = None) -> None:
        self.session = session
        super().__init__(address, read_only)

    def _connect(self) -> None:
        if self.address.host:
            raise TreegenError(
                "spark:// takes no host; on a cluster, call treegen from a process that has a SparkSession, "
                "as in model.verify(db='spark') or model.evaluate(frame)"
            )
        sessions = require("pyspark.sql", "connecting to Spark").SparkSession
        self.session = self.session or sessions.getActiveSession()
        self._folder = None
        if self.session is None:
            self._folder = tempfile.TemporaryDirectory(prefix="treegen-spark-")
            settings = {
                "spark.driver.host": "127.0.0.1",
                "spark.driver.bindAddress": "127.0.0.1",
                "spark.driver.memory": "2g",
                "spark.ui.enabled": "false",
                "spark.ui.showConsoleProgress": "false",
                "spark.log.level": "OFF",
                "spark.sql.warehouse.dir": self._folder.name,
            }
            if not self.read_only:
                # Verifying is too short to repay the optimising compiler or a concurrent collector.
                settings["spark.driver.extraJavaOptions"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
            # It would print a stack trace for each error that is reported anyway.
            logging.getLogger("SQLQueryContextLogger").disabled = True
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
            self.session = (
                sessions.builder.master("local[*]" if self.read_only else "local[1]")
                .config(map=settings)
                .getOrCreate()
            )
        self.title = f"Spark {self.session.version}"
        # The session may be shared, so Ctrl-C must find the jobs that are ours.
        self._tag = f"treegen-{secrets.token_hex(6)}"
        # A session's own tags cannot be cancelled from another thread, but Spark Connect has no others.
        context, session = getattr(self.session, "sparkContext", None), self.session
        if context is None:
            session.addTag(self._tag)
            self._remove_tag, self._interrupt_tag = session.removeTag, session.interruptTag
        else:
            context.addJobTag(self._tag)
            self._remove_tag, self._interrupt_tag = context.removeJobTag, context.cancelJobsWithTag

    def _cancel(self) -> None:
        self._interrupt_tag(self._tag)

    def _query(self, sql: str) -> QueryResult:
        frame = self.session.sql(sql)
        return QueryResult(frame.columns, [tuple(row) for row in frame.collect()])

    def _describe(self, sql: str) -> list[tuple[str, Kind | None]]:
        return [(name, kind_of_type(type_, _SPARK_TYPES)) for name, type_ in self.session.sql(sql).dtypes]

    def _batches(self, sql: str) -> Iterator[Sequence[Any]]:
        # The other thread takes over this one's tags and scheduler pool.
        inheriting = require("pyspark", "connecting to Spark").inheritable_thread_target(self.session)
        for batch in self._cancellably(inheriting(self.session.sql(sql).toArrow)).to_batches():
            yield batch.columns

    def _load(self, name: str, kinds: Mapping[str, Kind], cells: list[list[Any]]) -> None:
        # The rows travel as JSON and are parsed in the JVM, so that no Python worker has to start.
        fields = ", ".join(f"c{position}: STRING" for position in range(len(cells)))
        records = [
            {f"c{position}": str(cell) for position, cell in enumerate(row) if cell is not None}
            for row in zip(*cells, strict=True)
        ]
        texts = self.session.sql(
            f"SELECT inline(from_json(:rows, 'ARRAY<STRUCT<{fields}>>'))", args={"rows": json.dumps(records)}
        )
        typed = texts.selectExpr(
            *(f"CAST(c{position} AS {self.types[kind]})" for position, kind in enumerate(kinds.values()))
        )
        typed.toDF(*kinds).createOrReplaceTempView(name)

    def _drop_statement(self, name: str) -> str:
        return f"DROP VIEW IF EXISTS {name}"

    def close(self) -> None:
        with suppress(Exception):  # The session may be gone.
            self._remove_tag(self._tag)
        if self._folder is not None:
            self.session.stop()
            self._folder.cleanup()


class ClickHouse(Database):
    """A server through clickhouse-connect or, with no host, the engine in this process through chdb."""

    types: ClassVar[Mapping[Kind, str]] = {
        "number": "Nullable(Float64)",
        "text": "Nullable(String)",
        "boolean": "Nullable(Bool)",
        "date": "Nullable(Date32)",
    }

    def _connect(self) -> None:
        address = self.address
        if address.host is None:
            self._client = require("chdb.session", "running ClickHouse without a server").Session()
        else:
            driver = require("clickhouse_connect", "connecting to a ClickHouse server", "clickhouse-connect")
            given = {
                "port": address.port,
                "username": address.user,
                "password": address.password,
                "database": address.database,
            }
            settings = {name: value for name, value in given.items() if value}
            options = address.typed_options(switches=("secure", "verify"))
            self._client = driver.get_client(host=address.host, **settings | options)
        self._query(f"SET {CLICKHOUSE_SIZE_SETTINGS}, output_format_json_quote_denormals = 1")
        self._query("SET output_format_json_quote_64bit_integers = 0")
        self.title = "ClickHouse " + self._query("SELECT version()").rows[0][0]

    def _query(self, sql: str) -> QueryResult:
        if self.address.host is None:
            reply = self._client.query(sql, "JSONCompact").bytes()
        else:
            reply = self._client.raw_query(sql, settings={"default_format": "JSONCompact"})
        if not reply.strip():
            return QueryResult([], [])
        result = json.loads(reply)
        is_float = ["Float" in column["type"] for column in result["meta"]]
        rows = [
            tuple(
                float(cell) if floating and cell is not None else cell
                for cell, floating in zip(row, is_float, strict=True)
            )
            for row in result["data"]
        ]
        return QueryResult([column["name"] for column in result["meta"]], list(rows))

    def _load(self, name: str, kinds: Mapping[str, Kind], cells: list[list[Any]]) -> None:
        self._query(f"CREATE TEMPORARY TABLE {name} ({self._column_definitions(kinds)})")
        # Doubles travel as their bits, since servers before 26.7 parse decimals inexactly.
        is_number = [kind == "number" for kind in kinds.values()]
        structure = ", ".join(f"c{position} Nullable(String)" for position in range(len(cells)))
        values = ", ".join(
            f"reinterpretAsFloat64(unhex(c{position}))" if number else f"c{position}"
            for position, number in enumerate(is_number)
        )
        rows = [json.dumps(list(map(_as_text, row)), ensure_ascii=False) for row in zip(*cells, strict=True)]
        for start in range(0, len(rows), _ROWS_PER_INSERT):
            batch = "\n".join(rows[start : start + _ROWS_PER_INSERT]).encode().hex()
            self._query(
                f"INSERT INTO {name} SELECT {values} "
                f"FROM format(JSONCompactEachRow, '{structure}', x'{batch}')"
            )

    def _drop_statement(self, name: str) -> str:
        return f"DROP TEMPORARY TABLE IF EXISTS {name}"

    def close(self) -> None:
        self._client.close()


def _as_text(cell: object) -> str | None:
    """Spell a cell for ClickHouse, a double as the hexadecimal of its bytes."""
    if cell is None:
        return None
    return struct.pack("<d", cell).hex() if isinstance(cell, float) else str(cell)


ENGINES: dict[str, type[Database]] = {
    "sqlite": SQLite,
    "duckdb": DuckDB,
    "postgres": PostgreSQL,
    "mysql": MySQL,
    "spark": Spark,
    "clickhouse": ClickHouse,
}


def connect(url: str = "sqlite") -> Database:
    """Connect to the engine that a URL, or an engine's name alone, names."""
    return connect_to(parse_address(url))


def connect_to(address: Address, read_only: bool = False) -> Database:
    if address.dialect not in ENGINES:
        raise TreegenError(
            f"treegen cannot connect to {DIALECTS[address.dialect].title}; it runs on {', '.join(ENGINES)}"
        )
    return ENGINES[address.dialect](address, read_only)
