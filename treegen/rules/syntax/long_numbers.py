"""Whole numbers in rule text that float64 cannot tell from their neighbours, such as long identifiers."""

import re
from collections.abc import Iterator

from treegen.rules.diagnostics import Diagnostic, ErrorLog, Source
from treegen.rules.syntax.literals import format_number
from treegen.rules.syntax.statements import cut_lines
from treegen.rules.syntax.syntax_errors import QUOTED

_LONG = r"(?<![\w.])([1-9][0-9]{15,})(?![\w.])"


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
