"""JSON Lines, or one JSON array: an object for each row."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any

import numpy as np

from treegen.errors import TableError
from treegen.rules.json_value import RepeatedKeyError, distinct_keys
from treegen.tables.cells import ObjectCells, RawTable, shown
from treegen.tables.nested import Outline, add_to_outline
from treegen.tables.options import ReadOptions
from treegen.tables.readers.grid import batch_rows
from treegen.tables.text import clean

_FORM = "a table in JSON has one whole object on each line, or is one array of objects"
_DECODER = json.JSONDecoder(object_pairs_hook=distinct_keys)


def json_batches(text: IO[str], origin: str, options: ReadOptions) -> Iterator[RawTable]:
    """Yield the rows in batches. The file is read twice, since the last row may bring a new column."""
    by_key: dict[str, Outline] = {}
    names = _column_names(_outlined(_objects(text, origin, options), by_key))
    header = list(dict.fromkeys(names.values()))
    outlines: dict[str, list[Outline]] = {}
    for key, outline in by_key.items():
        outlines.setdefault(names[key], []).append(outline)
    # Only a dotted key makes it matter whether a row has null or nothing.
    keeps_records = any("." in key for key in header)
    is_empty = True
    text.seek(0)
    objects = _objects(text, origin, options)
    while batch := list(islice(objects, batch_rows(len(header) or 1))):
        rows = [row for _, row in batch]
        if len(header) < len(names):
            rows = [{names[key]: cell for key, cell in row.items()} for row in rows]
        columns = [ObjectCells([row.get(key) for row in rows]) for key in header]
        numbers, records = np.array([number for number, _ in batch]), rows if keeps_records else None
        yield RawTable(header, columns, len(batch), origin, numbers, records=records, outlines=outlines)
        is_empty = False
    if is_empty:
        raise TableError(f"{origin} is empty; {_FORM}")


def _outlined(
    objects: Iterable[tuple[int, dict[str, Any]]], outlines: dict[str, Outline]
) -> Iterator[dict[str, Any]]:
    """Yield the rows, and add the objects inside them to the outline of their key."""
    for _, row in objects:
        if dict in map(type, row.values()):
            for key, cell in row.items():
                if isinstance(cell, dict):
                    add_to_outline(outlines.setdefault(key, {}), cell)
        yield row


def _column_names(rows: Iterable[dict[str, Any]]) -> dict[str, str]:
    """Map each key to its column.

    Keys that differ only in case, outer spaces or the form of accents are one column, unless an object has
    both.
    """
    folded_keys: dict[str, str] = {}
    kept_apart: set[str] = set()
    for row in rows:
        if not row.keys() <= folded_keys.keys():
            folded_keys |= {key: clean(key).casefold() for key in row}
        if len(set(map(folded_keys.__getitem__, row))) < len(row):
            kept_apart.update(
                folded for folded, count in Counter(map(folded_keys.__getitem__, row)).items() if count > 1
            )
    first: dict[str, str] = {}
    return {
        key: key if folded in kept_apart else first.setdefault(folded, key)
        for key, folded in folded_keys.items()
    }


def _objects(text: IO[str], origin: str, options: ReadOptions) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object with its row number."""
    numbered = islice(enumerate(text, 1), options.skip_rows, None)
    lines = ((number, line) for number, line in numbered if line.strip())
    for count, (start, line) in enumerate(lines):
        if not count and line.lstrip().startswith("["):
            rows = enumerate(_decode(line + text.read(), origin), 1)
        else:
            rows = enumerate([_decode(line, f"{origin}, row {start}")], start)
        for number, row in rows:
            if not isinstance(row, dict):
                raise TableError(f"{origin}, row {number}: not a JSON object; {_FORM}")
            yield number, row


def _decode(text: str, place: str) -> Any:
    try:
        value = _DECODER.decode(text)
        if "\\u" in text:  # Half a surrogate pair could never be written out.
            json.dumps(value, ensure_ascii=False).encode()
    except RepeatedKeyError as twice:
        raise TableError(f"{place}: the key {shown(twice.key)} appears twice; remove one") from None
    except (ValueError, RecursionError) as error:
        cause = error if "\n" in text.strip() else getattr(error, "msg", error)
        raise TableError(f"{place}: not valid JSON ({cause}); {_FORM}") from None
    return value
