"""Diagnostics for other programs to read."""

import json
from collections.abc import Sequence

from treegen.rules.diagnostics import Diagnostic
from treegen.rules.syntax.literals import printable

_FIELDS = ("file", "line", "column", "end_line", "end_column", "severity", "code", "message", "fix")


def diagnostics_json(diagnostics: Sequence[Diagnostic]) -> str:
    entries = [{name: getattr(diagnostic, name) for name in _FIELDS} for diagnostic in diagnostics]
    return json.dumps(entries, indent=2)


def as_github_command(found: Diagnostic) -> str:
    """Return the workflow command with which GitHub Actions marks that line of a pull request."""
    properties = {"file": found.file, "line": found.line, "endLine": found.end_line, "title": found.code}
    if found.line == found.end_line:  # Columns are allowed only then, and include the last.
        properties |= {"col": found.column, "endColumn": found.end_column - 1}
    listed = ",".join(
        f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    lines = [found.message]
    if found.fix:
        lines.append(f"fix: {found.fix}")
    return f"::{found.severity} {listed}::{'%0A'.join(map(_escaped, lines))}"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25")
