"""What an editor shows of the name or the rule under the pointer, as Markdown."""

import math
import re
from collections.abc import Sequence

from treegen.analysis.solver.describe import Describer, RegionSummary
from treegen.analysis.solver.regions import Space, rule_regions
from treegen.editor.document import Document
from treegen.editor.symbols import Occurrence
from treegen.rules.ast.functions import FUNCTIONS
from treegen.rules.ast.nodes import Guard, Hole, Leaf, Program, Span, Terminal
from treegen.rules.ast.walk import terminals
from treegen.rules.syntax.literals import format_name, format_value
from treegen.rules.syntax.typecheck import usage

_LONGEST = 2_000


def hover(document: Document, line: int, column: int) -> tuple[str, Span] | None:
    """Describe the name or the rule at this place, and return its range too."""
    if (found := document.occurrence_at(line, column)) and (text := _of_name(document, found)):
        return text, found.at
    if (program := document.parsed.program) is None:
        return None
    rules = [end for end in terminals(program.root) if not isinstance(end, Guard | Hole)]
    for number, rule in enumerate(rules, 1):
        if rule.at.line <= line <= rule.at.end_line:
            return _of_rule(program, rules, number), rule.at
    return None


def _code(*lines: str) -> str:
    """Put lines in a code fence, longer than any run of backticks, so that no text becomes Markdown."""
    text = "\n".join(line if len(line) <= _LONGEST else f"{line[:_LONGEST]} …" for line in lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}treegen\n{text}\n{fence}"


def _of_name(document: Document, found: Occurrence) -> str | None:
    if found.namespace == "function":
        return _code(usage(found.name)) if found.name in FUNCTIONS else None
    if (declaration := document.declarations.get(found.key)) is None:
        return None
    statement, domain = declaration.statement, document.parsed.domains.get(found.name)
    lines = [*statement.line.comments.above, statement.line.text]
    if statement.keyword in ("let", "score") and domain and domain.kind:
        lines.insert(0, f"{format_name(found.name)}: {domain.kind}")
    return _code(*lines)


def _of_rule(program: Program, rules: Sequence[Terminal], number: int) -> str:
    rule, space = rules[number - 1], Space(program)
    region = next(end.region for end in rule_regions(space, program.root) if end.rule is rule)
    summary = RegionSummary.of(region)
    lines = ["# no input gets here" if summary is None else f"when {Describer(space).text(summary)}"]
    if isinstance(rule, Leaf) and rule.support:
        total = math.fsum(other.support or 0 for other in rules if isinstance(other, Leaf))
        lines.append(f"# {rule.support:,.10g} of {total:,.10g} rows ({rule.support / total:.1%})")
        lines += [
            f"# {format_value(label)}: {count / rule.support:.1%}" for label, count in rule.counts or ()
        ]
    return f"**Rule {number}**\n\n{_code(*lines)}"
