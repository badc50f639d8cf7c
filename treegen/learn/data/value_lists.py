"""The lists of values that declarations hold, as a training table extends them."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treegen.errors import TableError
from treegen.learn.data.columns import FEWEST_IDENTIFIED_ROWS, IDENTIFIER_SHARE, encode_levels
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import names_read, parts
from treegen.rules.ast.functions import RESPELLING
from treegen.rules.ast.limits import MAX_LISTED_CHOICES
from treegen.rules.ast.nodes import NO_COMMENTS, Atom, Call, Expression, Input, Lookup, Program, Value
from treegen.rules.ast.walk import conditions
from treegen.rules.recipe import order_of
from treegen.rules.runtime.table import Column
from treegen.tables.category_warnings import CategoryWarnings, likeness
from treegen.tables.frame import Frame
from treegen.tables.input_reader import InputReader

MAX_LISTED = 1_000
_FEWEST_ROWS_PER_VALUE = 5
"""The average that a long list needs. With fewer, the next table is sure to bring new values."""


class TrainingReader(InputReader):
    """Reads inputs whose lists will be extended, so that only a near miss of a known value gets a warning."""

    def __init__(
        self,
        inputs: Iterable[Input],
        tested: Mapping[str, Collection[Value]],
        stored: Mapping[str, Collection[Value]] | None = None,
    ) -> None:
        super().__init__(inputs, tested, stored)
        self._warnings = {name: CategoryWarnings(known) for name, known in self._known.items()}


def read_input(frame: Frame, declared: Input) -> Column:
    return TrainingReader([declared], {}).read(frame).columns[declared.name]


def inferred_input(name: str, column: Column, is_categorical: bool = False) -> Input:
    """Declare a column. Categories are listed, but free text and identifiers are not."""
    if column.kind == "boolean" or not (column.kind == "text" or is_categorical):
        return Input(name, column.kind)
    codes, levels = encode_levels(name, column)
    rows = np.bincount(codes[~np.isnan(codes)].astype(np.intp)).tolist()
    is_listed = is_categorical or _are_categories(Counter(dict(zip(levels, rows, strict=True))))
    return Input(name, column.kind, levels if is_listed and levels else None)


def without_unused(before: Program, after: Program, frame: Frame) -> Program:
    """Drop each input that only `before` uses, unless it says more than the table does or a line names it."""
    named = {*queries.used_names(after), *names_read(*(let.expression for let in after.lets))}
    named.update(name for score in after.scores for name in queries.names_tested(score))
    named.update(name for expect in after.expects for name, _ in expect.given)
    unused = queries.used_names(before) - named
    kept = [known for known in after.inputs if known.name not in unused or not is_as_inferred(frame, known)]
    return after if len(kept) == len(after.inputs) else replace(after, inputs=tuple(kept))


def is_as_inferred(frame: Frame, declared: Input) -> bool:
    """Tell whether a declaration says no more than the table's column does."""
    if declared.ask or declared.optional or declared.comments != NO_COMMENTS or not frame.has(declared.name):
        return False
    if frame.find(declared.name) != declared.name:
        return False  # Declared anew, it would take the table's spelling.
    # A frame of its own, so that the warnings on how the column might be read are neither given nor used up.
    with warnings.catch_warnings(action="ignore"), suppress(TableError):
        column = Frame(frame.raw, frame.options).column(declared.name)
        return column.kind == declared.kind and set(column.levels).issuperset(declared.values or ())
    return False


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
        lists[old.name] = tuple(
            dict.fromkeys((*(order_of(fitted, old.name) or ()), *(old.values or ()), *added))
        )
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
    formulas = (formula for score in program.scores for formula in score.formulas)
    named = equality_values([*in_lets, *queries.main_expressions(program), *in_scores, *formulas])
    for expect in program.expects:
        for name, value in expect.given:
            named.setdefault(name, []).append(value)
    return named


def _respelt_inputs(program: Program, named: Collection[str]) -> set[str]:
    """Find the inputs behind a text that is compared in another spelling, as in `lower(home) == "rent"`."""
    found = set(named)
    for let in reversed(program.lets):
        calls = {part.function for part in parts(let.expression) if isinstance(part, Call)}
        if let.name in found and let.expression.kind == "text" and calls <= RESPELLING:
            found.update(names_read(let.expression))
    return {declared.name for declared in program.inputs if declared.kind == "text"} & (found - set(named))


def _are_categories(seen: Counter[Value]) -> bool:
    """Tell categories from free text and identifiers, which must not be copied into the file."""
    distinct, rows = len(seen), seen.total()
    if distinct <= MAX_LISTED_CHOICES:
        return rows < FEWEST_IDENTIFIED_ROWS or distinct < IDENTIFIER_SHARE * rows
    return distinct <= MAX_LISTED and distinct * _FEWEST_ROWS_PER_VALUE <= rows


def _near_misses(seen: Iterable[Value], known: Collection[Value]) -> set[Value]:
    """Find other spellings of known values.

    They stay off the list, so that `predict` goes on warning of them.
    """
    alike = set(map(likeness, known))
    return {value for value in seen if value not in known and likeness(value) in alike}
