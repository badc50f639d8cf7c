"""Putting parentheses where they are needed, for any language with infix operators."""

from collections.abc import Sequence
from typing import NamedTuple

OR, AND, RANGE, NOT, COMPARISON, SUM, PRODUCT, ATOM = range(8)
"""How tightly an expression holds together, from the loosest."""


class Code(NamedTuple):
    """The text of an expression, and how tightly it holds together."""

    text: str
    binding: int = ATOM
    depth: int = 0
    """Operators and calls from the outermost to the innermost."""
    parentheses: int = 0
    """How deep they nest."""

    def at_least(self, binding: int) -> "Code":
        """Add parentheses if it holds together more loosely than `binding`."""
        if self.binding >= binding:
            return self
        return Code(f"({self.text})", ATOM, self.depth, self.parentheses + 1)


class Spelling(NamedTuple):
    """How a language writes a function. In `pattern`, `{0}` is the first argument and `{all}` lists all."""

    pattern: str
    binding: int = ATOM
    operands: tuple[int, ...] = ()
    """How tightly each argument must hold together. Empty where the pattern has them in parentheses."""

    def of(self, arguments: Sequence[Code]) -> Code:
        """Write the function applied to these arguments."""
        if self.operands:
            arguments = list(map(Code.at_least, arguments, self.operands))
        texts = [argument.text for argument in arguments]
        return Code(
            self.pattern.format(*texts, all=", ".join(texts)),
            self.binding,
            max(argument.depth for argument in arguments) + 1,
            max(argument.parentheses for argument in arguments) + (not self.operands),
        )


def infix(operator: str, binding: int) -> Spelling:
    """Spell a left-associative operator.

    Float arithmetic does not associate, so the right side keeps its parentheses.
    """
    return Spelling(f"{{0}} {operator} {{1}}", binding, (binding, binding + 1))


def joined(separator: str, binding: int, parts: Sequence[Code], least: int) -> Code:
    """Join the operands of `and` or `or`, each holding together at `least`."""
    parts = [part.at_least(least) for part in parts]
    return Code(
        separator.join([part.text for part in parts]),
        binding,
        max([part.depth for part in parts]) + 1,
        max([part.parentheses for part in parts]),
    )


INFIX = {
    "+": infix("+", SUM),
    "-": infix("-", SUM),
    "*": infix("*", PRODUCT),
    "/": infix("/", PRODUCT),
    "negate": Spelling("-{0}", ATOM, (ATOM,)),
}
"""Arithmetic as nearly every language writes it."""
