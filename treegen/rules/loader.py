"""Opening a model's file."""

import os
import re
from pathlib import Path

from treegen.files import StrPath
from treegen.rules.ast.limits import MAX_FILE_BYTES
from treegen.rules.ast.nodes import Span
from treegen.rules.diagnostics import RuleError, Source
from treegen.rules.json_reader import rule_text
from treegen.rules.syntax.parser import check_size

MODEL_SUFFIXES = (".pkl", ".pickle", ".joblib", ".ubj", ".cbm", ".sql", ".dmn")
"""Of files that `treegen import` reads, and that are never tables."""
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl")
_LIGHTGBM = (b"tree\nversion=", b"tree\r\nversion=")
_RULES_OR_JSON = re.compile(rb'\boutput\s[^\n]*:|"format":\s*"treegen"')


def read_rules(path: StrPath) -> str:
    """Read the text of a rule file, or of its JSON export. A file of another kind gets advice."""
    data = _read(path)
    _refuse_other_format(os.fspath(path), data)
    return _decode(data, os.fspath(path))


def read_text(path: StrPath) -> str:
    """Read a UTF-8 file as it stands, with any byte-order mark."""
    return _decode(_read(path), os.fspath(path))


def _read(path: StrPath) -> bytes:
    name = os.fspath(path)
    check_size(Path(path).stat().st_size, name)
    with open(path, "rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    check_size(len(data), name)
    return data


def _decode(data: bytes, name: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        lines = data[: error.start].decode().split("\n")
        at = Span(len(lines), len(lines[-1]) + 1)
        raise RuleError(
            [Source(name, "").report("error", "syntax", at, "the file is not UTF-8 text", "save it as UTF-8")]
        ) from None


def _refuse_other_format(name: str, data: bytes) -> None:
    """Say what to do with a file that is plainly no rule file, in place of an error for each line."""
    path = Path(name)
    if (suffix := path.suffix.lower()) in (*MODEL_SUFFIXES, ".xlsx", ".xlsm") or data.startswith(_LIGHTGBM):
        fix = f"make one of it: treegen import {name} -o {path.with_suffix('.rules')}"
    elif suffix in _TABLE_SUFFIXES:
        fix = f"name the rule file first, or learn one: treegen fit {name} --target COL"
    else:
        return
    if not _RULES_OR_JSON.search(data):
        raise RuleError(
            [Source(name, "").report("error", "syntax", Span(1, 1), "this is not a rule file", fix)]
        )


def is_json(text: str) -> bool:
    return text.lstrip("\ufeff \t\r\n").startswith("{")


def as_source(text: str, name: str) -> Source:
    """Return the rule text of a rule file or of a JSON export."""
    text = text.removeprefix("\ufeff")
    return Source(f"{name} (as rules)", rule_text(text, name)) if is_json(text) else Source(name, text)
