"""Telling a rule file that is as the learner wrote it from one that a person has changed.

The proof is a comment in the file itself, so it travels through copies and version control.
"""

import hashlib
import re
from dataclasses import replace

from treegen.rules.diagnostics import LINE_END
from treegen.rules.nodes import Program
from treegen.rules.printer import format_program

_STAMP = "# Checksum as learned: {}. Once this file is edited, training will not overwrite it."
_STATEMENT = re.compile(r"^\s*(treegen|input|output|return|learn)\b", re.MULTILINE)


def _stamp_for(text: str) -> str:
    return _STAMP.format(hashlib.sha256(LINE_END.sub("\n", text).encode()).hexdigest()[:12])


def stamped(program: Program) -> Program:
    above = (_stamp_for(format_program(program)), *program.heading.above)
    return replace(program, heading=program.heading._replace(above=above))


def holds_edits(text: str) -> bool:
    """Whether this is rule text, sound or not, that learning again would not bring back."""
    first, *rest = LINE_END.split(text.removeprefix("\ufeff"), maxsplit=1)
    return first != _stamp_for("".join(rest)) and _STATEMENT.search(text.removeprefix("\ufeff")) is not None
