"""Canonical layout for rule text, checked before it is handed out."""

from collections import Counter
from dataclasses import replace

from treegen.errors import TreegenError
from treegen.rules.ast.equality import same_program
from treegen.rules.ast.walk import comment_lines
from treegen.rules.diagnostics import ErrorLog, RuleError, Source
from treegen.rules.syntax.long_numbers import long_numbers
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program
from treegen.rules.syntax.statements import cut_lines


def format_text(text: str, name: str = "<text>") -> str:
    """Lay rule text out canonically. Raises rather than change its meaning or lose a comment."""
    program = parse_program(text, name)
    if rounded := list(long_numbers(Source(name, text))):  # Printing them would lose their last digits.
        raise RuleError(replace(found, severity="error") for found in rounded)
    formatted = format_program(program)
    if formatted != text and not (
        same_program(parse_program(formatted, name), program) and _comments(formatted) == _comments(text)
    ):
        raise TreegenError(
            f"{name}: formatting would change the meaning or lose a comment, so it was left as it is"
        )
    return formatted


def _comments(text: str) -> Counter[str]:
    lines = cut_lines(text.removeprefix("\ufeff"), ErrorLog(Source("", text)))
    return Counter(comment for line in lines for comment in comment_lines(line.comments))
