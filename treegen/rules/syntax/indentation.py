"""Nesting statements by indentation, and joining each block's statements into a tree."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from treegen.rules.ast.limits import MAX_NESTING
from treegen.rules.ast.nodes import Branch, Condition, Growth, Hole, Node, Terminal
from treegen.rules.ast.walk import as_block, decision, fold
from treegen.rules.diagnostics import ErrorLog
from treegen.rules.syntax.statements import Line, Syntax

Block: TypeAlias = tuple[Node, Growth | None]
"""The rules of a block, and any mark that stands first in it."""

_OPENERS = frozenset({"if", "elif", "else", "score", "tree", "let_block"})
_BRANCHES = ("if", "elif", "else")
_INDENT = "indent the lines that belong to it; a block needs at least a `return`"


@dataclass(slots=True, eq=False, repr=False)
class Item:
    """A statement and the block under it. With a syntax error it has no `syntax`, and `kind` is a guess."""

    line: Line
    kind: str
    syntax: Syntax | None
    block: list[Item] = field(default_factory=list)
    is_misindented: bool = False

    @property
    def keyword(self) -> str:
        return self.kind.partition("_")[0]

    @property
    def is_sound(self) -> bool:
        """Whether its kind and place are certain enough to judge the order of statements by."""
        return self.syntax is not None and not self.is_misindented


def nest(items: Iterable[Item], log: ErrorLog) -> list[Item]:
    """Nest statements by their indentation, and return those at the top level.

    A badly indented one is reported, and put where it most likely belongs.
    """
    top: list[Item] = []
    levels = [("", top)]
    last: Item | None = None
    for item in items:
        indent = item.line.indent
        deeper = len(indent) > len(levels[-1][0]) and indent.startswith(levels[-1][0])
        # The head of an ensemble that lacks its colon reads as a formula.
        if last and deeper and (last.kind in _OPENERS or last.keyword == "score" or last.syntax is None):
            levels.append((indent, last.block))
            # The levels of a score or a `let` do not count against its trees.
            if len(levels) - 1 > MAX_NESTING + {"score": 2, "let_block": 1}.get(top[-1].kind, 0):
                message = f"more than {MAX_NESTING:,} levels of nested blocks, which is the limit"
                log.stop("limit", item.line.at, message, "use `elif`, which does not nest")
        elif last and last.kind in _OPENERS and last.syntax is not None:
            log.add(
                "indentation",
                item.line.at,
                f"expected an indented block under the `{last.keyword}` on line {last.line.number}",
                _INDENT,
            )
            if item.kind in ("return", "learn"):
                last.block.append(item)
                last = item
                continue
            _dedent(levels, item, ErrorLog(log.source))
        else:
            _dedent(levels, item, log)
        levels[-1][1].append(item)
        last = item
    if last and last.kind in _OPENERS and last.syntax is not None:
        log.add(
            "indentation", last.line.at, f"expected an indented block under this `{last.keyword}`", _INDENT
        )
    return top


def _dedent(levels: list[tuple[str, list[Item]]], item: Item, log: ErrorLog) -> None:
    """Close the blocks that are indented further than the statement."""
    indent = item.line.indent
    while len(levels[-1][0].expandtabs()) > len(indent.expandtabs()):
        levels.pop()
    if levels[-1][0] != indent:
        item.is_misindented = True
        mixed = "\t" in indent + levels[-1][0] and " " in indent + levels[-1][0]
        fix = (
            "indent with tabs or with spaces, not both"
            if mixed
            else "line it up with the other lines of its block"
        )
        log.add("indentation", item.line.at, "this indent matches no open block", fix)


@dataclass
class TreeBuilder:
    """Joins blocks into decisions. A part with an error gets a stand-in: the file is refused anyway."""

    log: ErrorLog
    condition: Callable[[Item], Condition]
    terminal: Callable[[Item], Terminal]
    growth: Callable[[Item], Growth] | None = None
    """Reads a `grown` line, where there may be any."""
    keeps_blocks: bool = False
    """Whether a decision under an `else` stays a block, and is not joined to the chain as `elif`."""

    def build(self, block: list[Item]) -> Block:
        top = Item(Line(0, "", ""), "else", None, block)
        return fold(top, lambda item: item.block, self._join)

    def _join(self, item: Item, inner: list[Block]) -> Block:
        """Return the leaf of a `return`, or the body of a branch."""
        if item.kind in ("return", "learn") and item.syntax is not None:
            return self.terminal(item), None
        branches: list[Branch] = []
        marks: dict[int, Growth] = {}
        previous: Item | None = None
        for child, (node, growth) in zip(item.block, inner, strict=True):
            if child.kind == "grown" and self.growth is not None:
                self._check_order(previous, child)
                if len(branches) in marks:
                    self.log.add("duplicate", child.line.at, "these rules are marked twice", "keep one")
                marks[len(branches)], previous = self.growth(child), None
                continue
            if child.kind not in (*_BRANCHES, "return", "learn"):
                if child.syntax is not None:
                    self._misplaced(child)
                continue
            self._check_order(previous, child)
            previous, line = child, child.line
            if child.kind in _BRANCHES:
                condition = None if child.kind == "else" else self.condition(child)
                if child.kind == "else" and self.keeps_blocks:
                    node = as_block(node)
                branches.append(Branch(condition, node, growth, at=line.at, comments=line.comments))
            else:
                branches.append(Branch(None, node, at=line.at))
        if previous is None:
            if len(branches) in marks:
                fix = "move it above the rules that it marks, or remove it"
                self.log.add("incomplete", marks[len(branches)].at, "no rule follows this `grown`", fix)
            return Hole(), None
        self._check_ending(item.block, previous, nested=item.line.number > 0)
        # After overrides, a mark is on the rest of the block, as if that stood under an `else`.
        for start in sorted(marks.keys() - {0}, reverse=True):
            branches[start:] = [Branch(None, decision(branches[start:]), marks[start], at=marks[start].at)]
        return decision(branches), marks.get(0)

    def _misplaced(self, item: Item) -> None:
        if item.kind == "grown":
            self.log.add("misplaced", item.line.at, "`grown` belongs to the main decision", "remove it")
        elif item.kind == "tree":
            self.log.add(
                "misplaced", item.line.at, "a `tree` belongs directly under a `score`", "move it there"
            )
        else:
            self.log.add(
                "misplaced",
                item.line.at,
                f"`{item.keyword}` cannot stand inside a block",
                "move it to the left margin",
            )

    def _check_order(self, previous: Item | None, item: Item) -> None:
        if not item.is_sound or (previous and not previous.is_sound):
            return
        if item.kind in ("elif", "else") and (previous is None or previous.kind not in ("if", "elif")):
            fix = "line it up with its `if`, above any `else`"
            self.log.add("misplaced", item.line.at, f"this `{item.kind}` follows no `if` or `elif`", fix)
        elif previous and previous.kind not in ("if", "elif"):
            message = f"no row gets here: the `{previous.kind}` on line {previous.line.number} takes them all"
            self.log.add(
                "misplaced", item.line.at, message, f"move it above line {previous.line.number}, or remove it"
            )

    def _check_ending(self, block: Sequence[Item], last: Item, nested: bool) -> None:
        if last.kind in ("if", "elif") and block[-1].is_sound:
            opening = next((item for item in reversed(block) if item.kind == "if"), last)
            fix = "add `else:` with a `return`"
            if nested:
                fix += "; a nested block never falls through to its parent"
            self.log.add(
                "incomplete",
                opening.line.at,
                "this decision has no `else`, so some rows would get no result",
                fix,
            )
