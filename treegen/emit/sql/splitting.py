"""Splitting expressions that are too large for an engine, or would be once its optimiser has merged them.

This works on the finished SQL, where trees, lookups, sums and `why` all look alike.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from treegen.emit.sql.dialects.base import Dialect
from treegen.emit.sql.names import HELPER_NAME, HelperNames
from treegen.emit.sql.scope import Named, SelectStep, SqlScope

_TOKEN = re.compile(
    r"""
    (?: \s | --[^\n]* | /\*.*?\*/ )*+
    (?P<word> '(?:[^']|'')*' | "(?:[^"]|"")*" | [\d.]+(?:e[-+]?\d+)? | \w+ | [<>=|]+ | \S | \Z )
    """,
    re.VERBOSE,
)
_BEFORE_GROUP = {"", "(", ",", "AND", "OR", "NOT", "CASE", "WHEN", "THEN", "ELSE", *"+-*/="}
"""After anything else, a parenthesis opens a list of arguments or of values."""
_NO_CODE = {"", "(", ")", ",", "AS", "THEN", "END"}
_MAX_LIST_SIZE = 20
"""A longer list of constants after IN becomes a hash table."""
_MAX_EXPANSION = 100
"""How many times larger steps may grow when the engine writes out each name in them."""


class _Part(NamedTuple):
    """Some SQL, with its size in tokens, and how many steps of moved parts it needs before it."""

    sql: str
    size: int
    steps: int = 0
    is_movable: bool = False


@dataclass
class _Open:
    """A CASE or a parenthesis whose end has not been read. Each WHEN or ELSE starts another clause."""

    is_movable: bool
    is_list: bool = False
    clauses: list[list[_Part]] = field(default_factory=lambda: [[]])


class Fitted(NamedTuple):
    steps: list[SelectStep]
    results: list[Named]
    needs_fences: bool
    """Whether the steps, merged as the optimiser would, could make an expression that is too large."""


def fit(scope: SqlScope, results: Sequence[Named]) -> Fitted:
    """Return steps and results that compute the same, with no expression above `Dialect.method_size`.

    Such an engine compiles each expression into one JVM method, which holds 64 KB. So a CASE, or a group in
    parentheses, moves out of a large expression into an earlier step.
    """
    steps, max_size = scope.steps.all if scope.steps else [], scope.dialect.method_size
    if max_size is None:
        return Fitted(steps, list(results), needs_fences=False)
    steps = [*steps, SelectStep(list(results))]
    taken = [*scope.readings, *(value.name.strip('"') for step in steps for value in step.values)]
    names = HelperNames(scope.dialect, taken)
    fitted: list[SelectStep] = []
    total_size = 0
    for step in steps:
        splitter = _Splitter(max_size, names)
        values = [value._replace(sql=splitter.split(value.sql)) for value in step.values]
        fitted += [*splitter.steps, SelectStep(values, step.spent)]
        total_size += splitter.total_size
    return Fitted(fitted[:-1], fitted[-1].values, needs_fences=total_size > max_size)


def compiles(dialect: Dialect, sql: str) -> bool:
    """Whether the expression is within `Dialect.method_size` as it stands."""
    tokens = (token["word"] for token in _TOKEN.finditer(sql))
    return dialect.method_size is None or sum(word not in _NO_CODE for word in tokens) <= dialect.method_size


def cut_chains(dialect: Dialect, steps: list[SelectStep]) -> list[SelectStep]:
    """Return the steps, cut off from each other wherever writing out their names would take too much.

    Spark and ClickHouse follow each mention of a name anew in a filter, and ClickHouse in a branch too. Where
    each value mentions the last several times, as `round` does, that takes exponential time and memory.
    """
    if not dialect.cut_step and dialect.cut_value == "{0}":
        return steps
    cut_steps = []
    written = 0
    expanded: dict[str, int] = {}
    for step in steps:
        written += sum(len(value.sql) for value in step.values)
        values, is_cut = [], False
        for value in step.values:
            size = len(value.sql) + sum(expanded.get(name, 0) for name in HELPER_NAME.findall(value.sql))
            if step.needs_cut or size > _MAX_EXPANSION * written:
                values.append(value._replace(sql=dialect.cut_value.format(value.sql)))
                is_cut = True
            else:
                values.append(value)
                expanded[value.name.strip('"`')] = size
        cut_steps.append(SelectStep(values, step.spent, is_cut and bool(dialect.cut_step)))
        if is_cut:
            written = 0
    return cut_steps


class _Splitter:
    """Makes expressions smaller, by moving parts of them into `steps`."""

    def __init__(self, max_size: int, names: HelperNames) -> None:
        self._max_size, self._names = max_size, names
        self.steps: list[SelectStep] = []
        self.total_size = 0
        """Of all the expressions, with the parts that have moved."""

    def split(self, sql: str) -> str:
        stack, before = [_Open(is_movable=False)], ""
        for token in _TOKEN.finditer(sql):
            text, word = token[0], token["word"]
            if word in ("CASE", "("):
                # The space before it stays behind if the part moves.
                stack[-1].clauses[-1].append(_Part(text.removesuffix(word), 0))
                stack.append(_Open(word == "CASE" or before in _BEFORE_GROUP, is_list=before == "IN"))
                text = word
            elif word in ("WHEN", "ELSE", "END"):
                # A comment stays with the clause that it ends.
                comment = text[: max(text.rfind("\n"), 0)]
                stack[-1].clauses[-1].append(_Part(comment, 0))
                text = text.removeprefix(comment)
            if word in ("WHEN", "ELSE"):
                stack[-1].clauses.append([])
            part = self._closed(stack.pop(), text) if word in ("END", ")") else _token(text, word)
            stack[-1].clauses[-1].append(part)
            before = word
        whole = self._closed(stack.pop(), "")
        self.total_size += whole.size
        return whole.sql

    def _closed(self, opened: _Open, end: str) -> _Part:
        """Join the clauses. Where a CASE would grow too large, its later clauses move, to be its ELSE."""
        if opened.is_list:
            listed = _joined([*opened.clauses[0], _Part(end, 0)])
            return listed._replace(size=min(listed.size, _MAX_LIST_SIZE))
        # The least that a CASE can be cut down to is three clauses: its start, a WHEN and an ELSE.
        size = sum(part.size for clause in opened.clauses for part in clause)
        room = self._max_size if size <= self._max_size else self._max_size // min(len(opened.clauses), 3)
        head, *clauses = (self._shrunk(clause, room) for clause in opened.clauses)
        rest = _Part(end, 0)
        for clause in reversed(clauses):
            if head.size + clause.size + rest.size > self._max_size and rest.sql.lstrip().startswith("WHEN"):
                moved = self._moved(_joined([head, rest]))
                rest = _joined([_Part(_leading_space(rest.sql) + "ELSE ", 1), moved, _Part(end, 0)])
            rest = _joined([clause, rest])
        return _joined([head, rest])._replace(is_movable=opened.is_movable)

    def _shrunk(self, parts: list[_Part], room: int) -> _Part:
        """Join the parts of a clause, moving the largest until the rest fit in `room`."""
        size = sum(part.size for part in parts)
        movable = [position for position, part in enumerate(parts) if part.is_movable]
        for position in sorted(movable, key=lambda position: -parts[position].size):
            if size <= room:
                break
            size -= parts[position].size - 1
            parts[position] = self._moved(parts[position])
        return _joined(parts)

    def _moved(self, part: _Part) -> _Part:
        """Compute the part in the first step that can, and return its name."""
        if part.steps == len(self.steps):
            self.steps.append(SelectStep())
        name = self._names.new("part")
        sql = part.sql.replace("\n" + _leading_space(part.sql.rpartition("\n")[2]), "\n")
        self.steps[part.steps].values.append(Named(name, sql))
        self.total_size += part.size
        return _Part(name, 1, part.steps + 1)


def _token(text: str, word: str) -> _Part:
    return _Part(text, int(word not in _NO_CODE))


def _leading_space(text: str) -> str:
    return text[: len(text) - len(text.lstrip())]


def _joined(parts: Sequence[_Part]) -> _Part:
    return _Part(
        "".join(part.sql for part in parts),
        sum(part.size for part in parts),
        max((part.steps for part in parts), default=0),
    )
