"""Connecting to the engine that a URL names."""

from treegen.emit.sql import DIALECTS
from treegen.engines.base import Database
from treegen.engines.dbapi import DuckDB, MySQL, PostgreSQL, SQLite
from treegen.engines.spark_clickhouse import ClickHouse, Spark
from treegen.engines.urls import Address, parse_address
from treegen.errors import TreegenError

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
