"""What a file's name says about the table in it."""

import os
from pathlib import Path

from treegen.files import StrPath

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
}


def _suffix(path: StrPath) -> str:
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def format_by_name(path: StrPath) -> str:
    return _FORMATS.get(_suffix(path), "csv")


def is_gzipped(path: StrPath) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def names_a_table(path: StrPath) -> bool:
    """As against a model, which a `.json` file may be."""
    return os.fspath(path) == "-" or is_gzipped(path) or _suffix(path) in _FORMATS.keys() - {".json"}
