"""What the binders of one file share: the names declared so far, and how an error ends a statement."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from treegen.rules.ast.nodes import Condition, Growth, Hole, IsMissing, Let, Node, Span, Terminal
from treegen.rules.diagnostics import ErrorLog, StatementError
from treegen.rules.syntax.indentation import Block, Item, TreeBuilder
from treegen.rules.syntax.literals import format_name
from treegen.rules.syntax.scope import Domain, Scope
from treegen.rules.syntax.statements import Syntax
from treegen.rules.syntax.typecheck import TypeChecker

T = TypeVar("T")
Reader: TypeAlias = Callable[[Item, Any], T]
"""Gives the meaning of a statement from its parts."""


class Context:
    """The state that the binders of one file share."""

    def __init__(self, log: ErrorLog) -> None:
        self.log = log
        self.scope = Scope(log)
        self.lets: list[Let] = []
        self.types = TypeChecker(self.scope, self.lets)
        self.outputs: dict[str, Domain] = {}
        self.outcomes: dict[str, Domain] = {}
        """For each output of actions, what its counts are of."""
        self._declared: dict[str, Span] = {}
        self._declared_outputs: dict[str, Span] = {}

    def bind(self, item: Item, read: Reader[T]) -> T | None:
        """Read one statement. If it has an error, log that and return None."""
        if item.syntax is not None:
            self.scope.line = item.line
            try:
                return read(item, item.syntax.children)
            except StatementError as error:
                self.log.add(*error.details)
                if item.keyword in ("input", "let", "score"):
                    self.scope.unreadable_declarations.append(item.line.text)
        return None

    def bind_all(self, items: Iterable[Item], read: Reader[T]) -> tuple[T, ...]:
        """Read the statements, leaving out those with errors."""
        return tuple(bound for item in items if (bound := self.bind(item, read)) is not None)

    def tree(self, block: list[Item], read_terminal: Reader[Terminal]) -> Node:
        """Bind the block of a `let` or of a score's tree."""
        return self._builder(read_terminal).build(block)[0]

    def main_tree(
        self,
        block: list[Item],
        read_terminal: Reader[Terminal],
        read_growth: Reader[Growth],
        keeps_blocks: bool,
    ) -> Block:
        """Bind the main decision, which alone has marks and may keep a block under an `else`."""
        return replace(
            self._builder(read_terminal),
            growth=lambda item: self.bind(item, read_growth) or Growth(at=item.line.at),
            keeps_blocks=keeps_blocks,
        ).build(block)

    def _builder(self, read_terminal: Reader[Terminal]) -> TreeBuilder:
        def read_condition(_: Item, parts: Any) -> Condition:
            return self.types.condition(parts[0])

        return TreeBuilder(
            self.log,
            lambda item: self.bind(item, read_condition) or IsMissing(""),
            lambda item: self.bind(item, read_terminal) or Hole(),
        )

    def declare(self, part: Syntax, name: str) -> bool:
        """Take a name. If it is taken already, log an error and return False."""
        is_new = self._is_new(part, name, self._declared)
        self._declared.setdefault(name, self.scope.at(part))
        return is_new

    def declare_output(self, part: Syntax, domain: Domain) -> None:
        """Take an output's name.

        Expressions cannot read an output, so a `let` or a score may share its name. An input may not.
        """
        if self._is_new(part, domain.name, self._declared | self._declared_outputs):
            self._declared_outputs[domain.name] = self.scope.at(part)
            self.outputs[domain.name] = domain

    def _is_new(self, part: Syntax, name: str, declared: dict[str, Span]) -> bool:
        if name in declared:
            message = f"{format_name(name)} is declared twice; line {declared[name].line} has it too"
            self.scope.error("duplicate", part, message, "remove or rename one of them")
        return name not in declared


def place_of(item: Item) -> dict[str, Any]:
    """Return a statement's place and comments, as the keyword arguments of a node."""
    return {"at": item.line.at, "comments": item.line.comments}
