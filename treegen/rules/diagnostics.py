"""Errors and warnings about a rule file, each with a code, a place and a suggested fix."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple, NoReturn, TypeAlias

from treegen.errors import TreegenError
from treegen.rules.ast.limits import MAX_ERRORS
from treegen.rules.ast.nodes import Span
from treegen.rules.syntax.literals import printable

Severity: TypeAlias = Literal["error", "warning"]
Code: TypeAlias = Literal[
    # Errors.
    "syntax",
    "indentation",
    "misplaced",
    "incomplete",
    "unknown-name",
    "unknown-function",
    "unlisted-value",
    "wrong-type",
    "wrong-arguments",
    "bad-value",
    "duplicate",
    "cycle",
    "bad-score",
    "version",
    "limit",
    "failed-expect",
    "not-monotone",
    # Warnings.
    "unreachable",
    "constant-condition",
    "undecided",
    "unused",
    "contradicts-counts",
    "stale-counts",
    "long-number",
    "not-in-data",
    "missing-bypasses",
]
LINE_END = re.compile(r"\r\n?|\n")
_EXCERPT_WIDTH = 120


class Edit(NamedTuple):
    """A fix that an editor can apply: this text in place of that range."""

    text: str
    at: Span


class Suggestion(NamedTuple):
    """A fix in words and as an edit, which replaces the diagnostic's own range unless it has another."""

    words: str
    text: str
    at: Span | None = None


Fix: TypeAlias = str | Suggestion | None


def did_you_mean(text: str, sequel: str = "") -> Suggestion:
    return Suggestion(f"did you mean {text}?{sequel}", text)


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning. Lines and columns count from 1, and the end is just past the text at fault."""

    severity: Severity
    message: str
    file: str
    line: int
    column: int
    excerpt: str
    fix: str | None = None
    code: Code | None = None
    end_line: int = 0
    end_column: int = 0
    edit: Edit | None = None

    def __str__(self) -> str:
        lines = [f"{self.file}:{self.line}:{self.column}: {self.severity}: {self.message}"]
        if self.excerpt.strip():
            start = max(0, self.column - _EXCERPT_WIDTH + 20) if len(self.excerpt) > _EXCERPT_WIDTH else 0
            shown = self.excerpt[start : start + _EXCERPT_WIDTH].replace("\t", " ")
            before = printable(shown[: max(0, self.column - 1 - start)])
            lines += [f"    {shown}", "    " + " " * text_width(before) + "^"]
        if self.fix:
            lines.append(f"    fix: {self.fix}")
        return "\n".join(map(printable, lines))


def text_width(text: str) -> int:
    """Count the terminal cells that the text takes."""
    from rich.cells import cell_len

    return cell_len(text)


@dataclass(frozen=True)
class Source:
    """The text that a program was read from, to which its positions point."""

    name: str
    text: str

    @cached_property
    def _starts(self) -> list[int]:
        """Where lines begin, found only as far as a diagnostic has needed."""
        return [0]

    def line(self, number: int) -> str:
        """Return the line of this number, from 1, with its line end. Past the last it is empty."""
        starts = self._starts
        starts += (
            end.end()
            for end in islice(LINE_END.finditer(self.text, starts[-1]), max(0, number + 1 - len(starts)))
        )
        if number > len(starts):
            return ""
        return self.text[starts[number - 1] : starts[number] if number < len(starts) else None]

    def report(self, severity: Severity, code: Code, at: Span, message: str, fix: Fix = None) -> Diagnostic:
        """Make a diagnostic about a range of this text."""
        start = max(at.line, 1), max(at.column, 1)
        end = max((at.end_line, at.end_column), (start[0], start[1] + 1))
        words, edit = (
            (fix.words, Edit(fix.text, fix.at or at)) if isinstance(fix, Suggestion) else (fix, None)
        )
        excerpt = self.line(start[0]).rstrip()
        return Diagnostic(severity, message, self.name, *start, excerpt, words, code, *end, edit)


class RuleError(TreegenError):
    """A rule file that cannot be used, with every error found in it."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(sorted(diagnostics, key=lambda found: (found.line, found.column)))
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class StatementError(Exception):
    """An error that ends the reading of one statement."""

    def __init__(self, code: Code, at: Span, message: str, fix: Fix = None) -> None:
        super().__init__(message)
        self.details = code, at, message, fix


class ErrorLog:
    """The errors of one file. It gives up on a file that is mostly errors."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.found: list[Diagnostic] = []

    def add(self, code: Code, at: Span, message: str, fix: Fix = None) -> None:
        self.found.append(self.source.report("error", code, at, message, fix))
        if len(self.found) >= MAX_ERRORS:
            self.stop("limit", at, f"stopped after {MAX_ERRORS} errors", "fix these and run again")

    def stop(self, code: Code, at: Span, message: str, fix: Fix = None) -> NoReturn:
        """Raise a `RuleError` with this error and all before it."""
        raise RuleError([*self.found, self.source.report("error", code, at, message, fix)])

    def raise_if_any(self) -> None:
        if self.found:
            raise RuleError(self.found)
