"""The Jinja in a dbt model, rendered as far as the file and its variables allow.

A value that cannot be known, such as a macro's, leaves a *hole*: a name in the SQL that stands for it. A
condition that cannot be known is tried both ways, which gives several renderings.
"""

import re
from bisect import bisect_right
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

from jinja2 import TemplateSyntaxError, nodes

from treegen.exchange.draft import refusal
from treegen.exchange.sql.template_values import ENVIRONMENT, Names, Unknown, Values

HOLE = re.compile(r"jinja_hole_(\d+)_", re.IGNORECASE)
TABLE_HOLE = re.compile(r"(ref|source)\(|this$")
"""Matches the text of a hole that names a table."""
_QUOTED_OR_COMMENT = re.compile(r"'[^']*'|\"[^\"]*\"|`[^`]*`|--[^\n]*|/\*.*?\*/", re.DOTALL)
_OPENER = re.compile(r"\{[{%#]")
_VALUE_OR_BLOCK = re.compile(r"\{\{-?\s*[A-Za-z_]|\{%-?\s*(if|for|raw)\b")
_MAX_STEPS = 50_000
_MAX_LENGTH = 2**24
_MAX_COMBINED = 5
"""With this many open conditions or fewer, every combination is rendered."""


class Condition(NamedTuple):
    """Something that shapes the SQL and cannot be known."""

    offset: int
    variables: tuple[str, ...]
    """The variables without a value that it reads."""


@dataclass
class Rendering:
    """The SQL that a template gives if the conditions in `denied` are false, and all others true."""

    source: str
    text: str
    denied: frozenset[str] = frozenset()
    conditions: dict[str, Condition] = field(default_factory=dict)
    holes: list[str] = field(default_factory=list)
    """The normalised text of each hole's expression."""
    pieces: list[tuple[int, int, bool]] = field(default_factory=lambda: [(0, 0, True)])
    """Where each piece starts in the SQL and in the user's file, and whether it is a copy."""

    def source_offset(self, offset: int) -> int:
        position = bisect_right(self.pieces, offset, key=lambda piece: piece[0]) - 1
        start, source, is_copy = self.pieces[position]
        return source + offset - start if is_copy else source

    def restored(self, text: str) -> str:
        """Return the text with each hole as the Jinja that it stands for."""
        if not self.holes:
            return text
        text = re.sub(rf"({HOLE.pattern})\.\w+", self._table_alone, text)
        return HOLE.sub(lambda hole: f"{{{{ {self.holes[int(hole[1])]} }}}}", text)

    def _table_alone(self, qualified: re.Match[str]) -> str:
        is_table = TABLE_HOLE.match(self.holes[int(qualified[2])])
        return qualified[1] if is_table else qualified[0]


def renderings(file: str, text: str, values: Values) -> Iterator[Rendering]:
    """Yield the SQL under each setting of the open conditions that is tried, first with all of them true."""
    is_bare = _OPENER.search(_QUOTED_OR_COMMENT.sub("", text))
    if not (is_bare or _VALUE_OR_BLOCK.search(text)):
        yield Rendering(text, text)
        return
    try:
        template = ENVIRONMENT.parse(text)
    except (TemplateSyntaxError, RecursionError) as error:
        if is_bare or re.search(r"\{\{-?\s*\w+\(", text):
            place = f"{file}:{error.lineno}" if isinstance(error, TemplateSyntaxError) else file
            cause = error.message if isinstance(error, TemplateSyntaxError) else "it is nested too deeply"
            raise refusal(place, f"this is not Jinja: {cause}") from None
        yield Rendering(text, text)
        return
    # Jinja gives every line the same ending.
    text = re.sub(r"\r\n?", "\n", text)
    offsets = _offsets(template, text)
    pending: list[frozenset[str]] = [frozenset()]
    tried: set[frozenset[str]] = set()
    found: list[str] = []
    while pending:
        denied = pending.pop(0)
        tried.add(denied)
        rendering = _Renderer(file, values, offsets, Rendering(text, "", denied)).render(template)
        yield rendering
        new = [key for key in rendering.conditions if key not in found]
        found += new
        pending += [denied | {key} for key in new]
        if not pending:
            pending = [setting for setting in _combined(found) if setting not in tried]


def _combined(conditions: Sequence[str]) -> list[frozenset[str]]:
    sizes = range(2, len(conditions) + 1) if len(conditions) <= _MAX_COMBINED else [len(conditions)]
    return [frozenset(chosen) for size in sizes for chosen in combinations(conditions, size)]


def _offsets(template: nodes.Template, text: str) -> dict[int, int]:
    """Find where each piece of output and each block starts, by its `id`. Jinja keeps only lines."""
    lines = [0, *(end.end() for end in re.finditer("\n", text))]
    offsets = {id(block): lines[block.lineno - 1] for block in template.find_all(nodes.Stmt)}
    cursor = 0
    for output in template.find_all(nodes.Output):
        for node in output.nodes:
            cursor = max(cursor, lines[node.lineno - 1])
            wanted = node.data if isinstance(node, nodes.TemplateData) else "{{"
            start = text.find(wanted, cursor)
            is_near = start >= 0 and text.count("\n", cursor, start) == 0
            offsets[id(node)] = start if is_near else cursor
            cursor = start + len(wanted) if is_near else cursor
    return offsets


class _Renderer:
    """Walks a template's statements. It runs no macro, and leaves expressions to `Values`."""

    def __init__(self, file: str, values: Values, offsets: Mapping[int, int], rendering: Rendering) -> None:
        self._file, self._values, self._offsets = file, values, offsets
        self._rendering = rendering
        self._written: list[tuple[str, int, bool]] = []
        self._steps = self._length = 0

    def render(self, template: nodes.Template) -> Rendering:
        self._run(template.body, ChainMap({}))
        rendering, start = self._rendering, 0
        for text, offset, is_copy in self._written:
            rendering.pieces.append((start, offset, is_copy))
            start += len(text)
        rendering.text = "".join(text for text, _, _ in self._written)
        return rendering

    def _run(self, body: Sequence[nodes.Node], names: Names) -> None:
        for node in body:
            self._count(node)
            match node:
                case nodes.Output():
                    for part in node.nodes:
                        self._write(part, names)
                case nodes.If():
                    arms = (arm.body for arm in (node, *node.elif_) if self._holds(arm.test, arm, names))
                    self._run(next(arms, node.else_), names)
                case nodes.For() if not node.recursive:
                    self._loop(node, names)
                case nodes.Assign():
                    self._assign(node.target, self._values.of(node.node, names), names)
                case nodes.AssignBlock():
                    self._assign(node.target, self._captured(node, names), names)
                case nodes.ExprStmt():
                    self._values.of(node.node, names)
                case nodes.Macro():
                    names[node.name] = self._values.opaque(node.name, node, names)
                case nodes.CallBlock():
                    called = self._values.opaque(self._values.spelled(node.call, names), node, names)
                    self._written.append((self._hole(called), self._offsets[id(node)], False))
                case _:
                    cause = "this Jinja statement is not read; import the SQL that `dbt compile` writes"
                    raise refusal(f"{self._file}:{node.lineno}", cause)

    def _count(self, node: nodes.Node) -> None:
        self._steps += 1
        if self._steps > _MAX_STEPS or self._length > _MAX_LENGTH:
            raise refusal(f"{self._file}:{node.lineno}", "its Jinja loops too long, or writes too much")

    def _write(self, node: nodes.Expr, names: Names) -> None:
        if isinstance(node, nodes.TemplateData):
            text = node.data
        elif isinstance(value := self._values.of(node, names), Unknown):
            text = self._hole(value)
        else:
            text = str(value)
        self._length += len(text)
        self._written.append((text, self._offsets[id(node)], isinstance(node, nodes.TemplateData)))

    def _hole(self, value: Unknown) -> str:
        if value.sql is not None:
            return value.sql
        holes = self._rendering.holes
        if value.text not in holes:
            holes.append(value.text)
        hole = f"jinja_hole_{holes.index(value.text)}_"
        # As a schema, the hole keeps the table apart from a WITH of the same name.
        return f" {hole}.{value.table}" if value.table else hole

    def _holds(self, test: nodes.Node, block: nodes.Stmt, names: Names) -> bool:
        if isinstance(test, nodes.Not):
            return not self._holds(test.node, block, names)
        if isinstance(test, nodes.And):
            return self._holds(test.left, block, names) and self._holds(test.right, block, names)
        if isinstance(test, nodes.Or):
            return self._holds(test.left, block, names) or self._holds(test.right, block, names)
        value = self._values.of(test, names)
        return self._assumed(value.text, value, block) if isinstance(value, Unknown) else bool(value)

    def _assumed(self, key: str, value: Unknown, block: nodes.Stmt) -> bool:
        self._rendering.conditions.setdefault(key, Condition(self._offsets[id(block)], value.variables))
        return key not in self._rendering.denied

    def _loop(self, node: nodes.For, names: Names) -> None:
        """Run a loop. One over unknown items is tried with one item and with two."""
        listed = self._values.of(node.iter, names)
        if isinstance(listed, Unknown):
            count = 1 if self._assumed(f"the loop over {listed.text}", listed, node) else 2
            items: list[Any] = [listed.item(index) for index in range(count)]
        elif hasattr(listed, "__iter__"):
            items = list(listed)
        else:
            raise refusal(f"{self._file}:{node.lineno}", f"its Jinja cannot loop over {listed!r}")
        rounds = []
        for item in items:
            self._count(node)
            inner = names.new_child()
            self._assign(node.target, item, inner)
            if node.test is None or self._holds(node.test, node, inner):
                rounds.append(inner)
        for index, inner in enumerate(rounds):
            ends = {"first": index == 0, "last": index == len(rounds) - 1}
            inner["loop"] = {"index": index + 1, "index0": index, "length": len(rounds), **ends}
            self._run(node.body, inner)
        if not rounds:
            self._run(node.else_, names.new_child())

    def _assign(self, target: nodes.Node, value: Any, names: Names) -> None:
        if isinstance(target, nodes.Name):
            names[target.name] = value
        elif isinstance(target, nodes.Tuple):
            if not (isinstance(value, list | tuple) and len(value) == len(target.items)):
                whole = value if isinstance(value, Unknown) else Unknown(repr(value))
                value = [whole.item(index) for index in range(len(target.items))]
            for part, item in zip(target.items, value, strict=True):
                self._assign(part, item, names)
        elif isinstance(target, nodes.NSRef):
            self._values.change(target.name, Unknown(f"{target.attr} = {value!r}"), names)

    def _captured(self, node: nodes.AssignBlock, names: Names) -> Any:
        """Return the text of a `set` block. With holes in it, it can only be printed."""
        outer, self._written = self._written, []
        self._run(node.body, names.new_child())
        text = "".join(text for text, _, _ in self._written)
        self._written = outer
        shown = repr(" ".join(self._rendering.restored(text).split()))
        if node.filter is not None:
            return self._values.opaque(shown, node, names)
        return Unknown(shown, sql=text) if HOLE.search(text) else text
