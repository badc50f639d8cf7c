"""Reading a table's columns for learning.

It notices the columns that can teach nothing, and extends the lists of values that declarations hold.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treegen.errors import LearnError
from treegen.learn.segments import Array
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import names_read, parts
from treegen.rules.ast.limits import MAX_LISTED_CHOICES
from treegen.rules.ast.nodes import Atom, Call, Expression, Input, Kind, Lookup, Program, Value
from treegen.rules.ast.walk import conditions
from treegen.rules.runtime.table import Column
from treegen.rules.syntax.literals import format_name
from treegen.tables.category_warnings import CategoryWarnings, likeness
from treegen.tables.frame import Frame, InputReader

_FEWEST_IDENTIFIED_ROWS = 10
_IDENTIFIER_SHARE = 0.95
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_IDENTIFIER_WORDS = frozenset(
    {"id", "uid", "key", "idx", "row", "rowid", "rownum", "rownames", "serial", "unnamed"}
)
_IDENTIFIER_ENDINGS = frozenset({"no", "nr", "num", "number"})
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,14})?")

MOST_LISTED = 1_000
_RESPELLING = {"lower", "upper", "trim", "coalesce"}
_FEWEST_ROWS_PER_VALUE = 5
"""The average that a long list needs. With fewer, the next table is sure to bring new values."""


def read_categories(frame: Frame, name: str) -> Column:
    """Read a column of categories.

    Codes that are plainly numbers stay numbers, as a database would hold them.
    """
    raw = frame.raw_column(name)
    if raw.name in frame.types:
        return frame.column(name)
    if raw.cells.stored_kind:
        column = frame.column(name)
        is_long = column.kind == "number" and np.any(np.abs(column.data) >= 2**53)
        is_rounded = is_long and any(isinstance(cell, int) for cell in raw.distinct.values)
        return frame.column(name, "text") if is_rounded else column
    if not frame.raw.is_file:
        return frame.column(name, _kind_of_cells(raw.distinct.values))
    column = frame.column(name, "text")
    if _are_plain_numbers(column.levels):
        return frame.column(name, "number")
    if all(level.lower() in ("true", "false") for level in column.levels):
        return frame.column(name, "boolean")
    return column


def _are_plain_numbers(texts: tuple[str, ...]) -> bool:
    """Tell whether the texts can be read as numbers without loss.

    For example, 1 and 1.0 are one number, but 1.1 beside 1.10 are two codes.
    """
    if not all(map(_PLAIN_NUMBER.fullmatch, texts)):
        return False
    return len(set(map(float, texts))) == len({re.sub(r"\.0+$", "", text) for text in texts})


def _kind_of_cells(cells: list[object]) -> Kind:
    """Return the one type that all the cells have, or else text.

    An integer that a float would round is text.
    """
    present = [cell for cell in cells if cell is not None]
    if all(isinstance(cell, bool) for cell in present):
        return "boolean"
    are_exact = (isinstance(cell, float) or (type(cell) is int and abs(cell) <= 2**53) for cell in present)
    return "number" if all(are_exact) else "text"


def encode_levels(name: str, column: Column) -> tuple[Array, tuple[Value, ...]]:
    """Return each row's index into the values that occur, with NaN for missing, and those values in order."""
    is_known = ~np.isnan(column.data)
    known = column.data[is_known]
    codes = np.full(len(column.data), np.nan)
    if (
        len(known)
        and known.min() >= 0
        and known.max() < 1e6
        and np.array_equal(whole := known.astype(np.intp), known)
    ):
        occurs = np.bincount(whole) > 0
        stored, codes[is_known] = np.flatnonzero(occurs), (np.cumsum(occurs) - 1).take(whole)
    else:
        stored, codes[is_known] = np.unique(known + 0.0, return_inverse=True)
    if not np.isfinite(stored).all():
        raise LearnError(f"column {format_name(name)} holds an infinity, which cannot be a category")
    return codes, tuple(value for number in stored.tolist() if (value := column.value_of(number)) is not None)


def is_identifier(name: str, column: Column, values: Array, levels: tuple[Value, ...] | None) -> bool:
    """Tell whether a column identifies its rows.

    It does if it is text that hardly repeats, or whole numbers that never do under a name such as `id` or
    `row`.
    """
    if column.kind != "text" and not (column.kind == "number" and _names_an_identifier(name)):
        return False
    known = values[~np.isnan(values)]
    if len(known) < _FEWEST_IDENTIFIED_ROWS:
        return False
    if levels is not None:
        return len(levels) >= _IDENTIFIER_SHARE * len(known)
    return bool(np.all(known == np.floor(known))) and len(np.unique(known)) == len(known)


def _names_an_identifier(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if not words:
        return name == "#"
    return words == ["index"] or words[-1] in _IDENTIFIER_ENDINGS or not _IDENTIFIER_WORDS.isdisjoint(words)


class TrainingReader(InputReader):
    """Reads inputs whose lists will be extended, so that only a near miss of a known value gets a warning."""

    def __init__(self, inputs: Iterable[Input], tested: Mapping[str, Collection[Value]]) -> None:
        super().__init__(inputs, tested)
        self._warnings = {name: CategoryWarnings(known) for name, known in self._known.items()}


def read_input(frame: Frame, declared: Input) -> Column:
    return TrainingReader([declared], {}).read(frame).columns[declared.name]


class ListedValues(NamedTuple):
    inputs: tuple[Input, ...]
    unlisted: list[str]
    """The inputs that rules compare with texts, but whose values hardly repeat."""


def with_seen_values(
    fitted: Program,
    declared: Program,
    output: str,
    count: Callable[[list[Input]], Mapping[str, Counter[Value]]],
) -> ListedValues:
    """Return the inputs of `fitted`, with the table's values in the lists of those that `declared` had.

    Text that had no list gets one if the rules name some of its values. `count` reads the table, which
    need only have the inputs of `output`.
    """
    named, used = named_values(fitted), queries.used_names(queries.for_output(fitted, output))
    compared = {name for name, texts in queries.known_texts(fitted).items() if texts}
    compared |= _respelt_inputs(fitted, named)
    wanted = [
        old
        for old in declared.inputs
        if old.name in used and (old.values is not None or old.name in compared)
    ]
    counts, known = count(wanted), named_values(declared)
    lists: dict[str, tuple[Value, ...]] = {}
    unlisted: list[str] = []
    for old in wanted:
        seen = counts[old.name]
        if old.values is None and not _are_categories(seen):
            unlisted.append(old.name)
            continue
        misspelt = _near_misses(seen, {*(old.values or ()), *known.get(old.name, ())})
        added = sorted({*(seen.keys() - misspelt), *named.get(old.name, ())})
        lists[old.name] = tuple(dict.fromkeys((*(old.values or ()), *added)))
    inputs = (replace(new, values=lists.get(new.name, new.values)) for new in fitted.inputs)
    return ListedValues(tuple(inputs), unlisted)


def equality_values(expressions: Iterable[Expression]) -> dict[str, list[Value]]:
    """Return, for each name, the values that the expressions test it for equality with, or look up."""
    tested: dict[str, list[Value]] = defaultdict(list)
    for part in parts(*expressions):
        if isinstance(part, Lookup):
            tested[part.name].extend(key for key, _ in part.entries)
        elif isinstance(part, Atom) and getattr(part, "op", "==") in ("==", "!="):
            tested[part.name].extend(queries.tested_values(part))
    return tested


def named_values(program: Program) -> dict[str, list[Value]]:
    """Return, for each name, the values that any rule, `let`, score or `expect` line gives it."""
    in_scores = (test for score in program.scores for tree in score.trees for test in conditions(tree.root))
    in_lets = (let.expression for let in program.lets)
    named = equality_values([*in_lets, *queries.main_expressions(program), *in_scores])
    for expect in program.expects:
        for name, value in expect.given:
            named.setdefault(name, []).append(value)
    return named


def _respelt_inputs(program: Program, named: Collection[str]) -> set[str]:
    """Find the inputs behind a text that is compared in another spelling, as in `lower(home) == "rent"`."""
    found = set(named)
    for let in reversed(program.lets):
        calls = {part.function for part in parts(let.expression) if isinstance(part, Call)}
        if let.name in found and let.expression.kind == "text" and calls <= _RESPELLING:
            found.update(names_read(let.expression))
    return {declared.name for declared in program.inputs if declared.kind == "text"} & (found - set(named))


def _are_categories(seen: Counter[Value]) -> bool:
    """Tell categories from free text and identifiers, which must not be copied into the file."""
    distinct, rows = len(seen), seen.total()
    if distinct <= MAX_LISTED_CHOICES:
        return rows < _FEWEST_IDENTIFIED_ROWS or distinct < _IDENTIFIER_SHARE * rows
    return distinct <= MOST_LISTED and distinct * _FEWEST_ROWS_PER_VALUE <= rows


def _near_misses(seen: Iterable[Value], known: Collection[Value]) -> set[Value]:
    """Find other spellings of known values.

    They stay off the list, so that `predict` goes on warning of them.
    """
    alike = set(map(likeness, known))
    return {value for value in seen if value not in known and likeness(value) in alike}
