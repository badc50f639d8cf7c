"""The fixed words by which the reader finds what the writer wrote."""

from treegen.rules.ast.nodes import Output, Program
from treegen.rules.syntax.literals import format_name

RULES, DECLARATIONS, CHOICES, ORIGINAL = "Rules", "Declarations", "Choices", "Original"
"""The sheets. The last two are hidden."""

WHEN, THEN, WHY, EVIDENCE = "When", "Then", "Why", "Evidence"
"""The bands over the headings of the rules. Each runs up to the next."""

RULE, OTHER, REASON, NOTES, ROWS = "Rule", "Other conditions", "Reason", "Notes", "Cases"
RATE = "% "
"""Before a class, in the heading of its rate."""


def heading(program: Program, name: str) -> str:
    """Return the column heading for a name or formula, marked if it could be taken for something else."""
    if name in program.anonymous:
        formula = name.rstrip("'")
        return formula if formula == name else f"({formula})"
    is_plain = name == name.strip() and name != OTHER and name[:1] not in "(`"
    return name if is_plain else f"`{format_name(name).removeprefix('`').removesuffix('`')}`"


def evidence_band(program: Program, output: Output) -> str:
    return f"{EVIDENCE} for {heading(program, output.name)}" if len(program.outputs) > 1 else EVIDENCE
