"""Canonical layout for rule text, with the checks that it loses no meaning, comment or digit."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from treegen.errors import TreegenError
from treegen.rules.ast.nodes import same_program
from treegen.rules.ast.walk import comment_lines
from treegen.rules.diagnostics import Diagnostic, ErrorLog, RuleError, Source
from treegen.rules.syntax.literals import format_number
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program
from treegen.rules.syntax.statements import cut_lines
from treegen.rules.syntax.syntax_errors import QUOTED

_LONG = r"(?<![\w.])([1-9][0-9]{15,})(?![\w.])"


def format_text(text: str, name: str = "<text>") -> str:
    """Format rule text as `treegen fmt` does. Raises if that would change its meaning or lose a comment."""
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


def long_numbers(source: Source) -> Iterator[Diagnostic]:
    """Warn of each whole number that float64 rounds, such as a long identifier, in text that parses.

    The AST holds only the rounded number, so the text is searched.
    """
    if not re.search(_LONG, source.text):
        return
    for line in cut_lines(source.text.removeprefix("\ufeff"), ErrorLog(source)):
        for found in re.finditer(f"{QUOTED.pattern}|{_LONG}", line.text):
            if found[1] and (stored := format_number(float(found[1]))) != found[1]:
                message = f"{found[1]} has more digits than a number keeps, so it also matches its neighbours"
                fix = f'for an identifier, make the input text and write "{found[1]}"; or write {stored}'
                yield source.report("warning", "long-number", line.span(*found.span()), message, fix)
