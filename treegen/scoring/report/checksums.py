"""SHA-256 checksums, which tie a report to the model and the rows that it is about."""

import hashlib
import json
import os
from typing import Any, NamedTuple

from treegen.rules.ast.nodes import Program
from treegen.rules.diagnostics import Source
from treegen.rules.loader import as_source, read_text
from treegen.rules.syntax.printer import format_program
from treegen.scoring.counted import CountedTable
from treegen.scoring.summary import Summary
from treegen.tables.cells import cell_text
from treegen.tables.frame import Frame


class Checksum(NamedTuple):
    """A row of the report's first table. `of` says what was hashed."""

    role: str
    name: str
    sha256: str
    of: str


def model_checksum(role: str, program: Program, source: Source | None) -> Checksum:
    """Hash the model's file, as `sha256sum` does, or its text if the file no longer holds it."""
    if source and os.path.isfile(source.name) and as_source(read_text(source.name), "").text == source.text:
        return _of_file(role, source.name)
    digest = hashlib.sha256(format_program(program).encode()).hexdigest()
    return Checksum(role, source.name if source else "<model>", digest, "the rules as they print")


def table_checksum(role: str, data: Any, frame: Frame, summary: Summary) -> Checksum:
    """Hash the table's file, or else its cells; of a table in a database, its counts by rule."""
    if isinstance(frame, CountedTable):
        counts = [summary.groups.rule.tolist(), summary.groups.rows.tolist()]
        sha256 = hashlib.sha256(json.dumps(counts).encode()).hexdigest()
        return Checksum(role, frame.origin, sha256, "its counts by rule, since the rows stay in the database")
    if isinstance(data, str | os.PathLike) and os.fspath(data) != "-" and os.path.isfile(data):
        return _of_file(role, os.fspath(data))
    digest = hashlib.sha256()
    for title, cells in zip(frame.raw.header, frame.raw.columns, strict=True):
        digest.update(json.dumps([title, *map(cell_text, cells.to_list())]).encode())
    return Checksum(role, frame.origin, digest.hexdigest(), "its cells as text")


def _of_file(role: str, path: str) -> Checksum:
    with open(path, "rb") as file:
        return Checksum(
            role, os.path.basename(path), hashlib.file_digest(file, "sha256").hexdigest(), "the file"
        )
