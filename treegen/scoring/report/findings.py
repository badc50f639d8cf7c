"""The findings of `check`, in words for a reader who does not see the rule file."""

from collections.abc import Iterator, Sequence

from treegen.display import Block, Grid
from treegen.emit.words.wording import Wording
from treegen.errors import plural
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Let, Program, Score
from treegen.rules.diagnostics import Code, Diagnostic
from treegen.scoring.report.words import Point

_MAX_FINDINGS = 50
_SENTENCES: dict[Code | None, str] = {
    "unreachable": "No row can ever take this branch.",
    "constant-condition": "A condition, or a part of one, comes out the same for every row.",
    "undecided": "It could not be decided whether any row can take this branch.",
    "unused": "It is declared, but no answer depends on it.",
    "contradicts-counts": "The answer goes against the training counts and any costs, and gives no reason.",
    "stale-counts": "The conditions have been edited since the rules were counted.",
    "long-number": "A number has more digits than can be held, and is rounded.",
    "failed-expect": "An example written in the model file does not get the result that it expects.",
}


def finding_summary(findings: Sequence[Diagnostic]) -> Iterator[Point]:
    errors = sum(finding.severity == "error" for finding in findings)
    if findings:
        found = f"{plural(errors, 'error')} and {plural(len(findings) - errors, 'warning')}"
        yield Point(f"The checks of the model file found {found}.", bool(errors))


def finding_blocks(findings: Sequence[Diagnostic], program: Program, wording: Wording) -> list[Block]:
    if not findings:
        return ["The checks of the model file found no errors and no warnings."]
    ranked = sorted(findings, key=lambda finding: finding.severity != "error")
    lines = [
        [_place(finding, program, wording), finding.severity, _SENTENCES.get(finding.code, finding.message)]
        for finding in ranked[:_MAX_FINDINGS]
    ]
    blocks: list[Block] = [Grid(["where", "kind", "finding"], lines, {0, 1, 2})]
    if len(lines) < len(findings):
        blocks.append(f"There are {len(findings) - len(lines):,} more.")
    return blocks


def _place(finding: Diagnostic, program: Program, wording: Wording) -> str:
    """Name the rule or the declaration that a finding is about, or else its line."""
    line = f"line {finding.line} of the model file"
    if finding.code == "stale-counts":
        return "all rules"
    if finding.code == "unused":
        declarations: list[Input | Let | Score] = [*program.inputs, *program.lets, *program.scores]
        name = next((each.name for each in declarations if each.at.line == finding.line), None)
        return wording.noun(name) if name is not None and name in program.kinds else name or line
    statements = [*program.lets, *program.scores, *program.expects, *program.inputs, *program.outputs]
    start = max((each.at.line for each in statements if each.at.line <= finding.line), default=0)
    rules = zip(queries.rules(program), queries.rule_numbers(program), strict=True)
    rule, number = next((pair for pair in rules if pair[0].at.line >= finding.line), (None, 0))
    # A declaration on this line, or between it and the rule, shows that the line is not among the rules.
    if rule is None or not number or start == finding.line:
        return line
    if any(start < each.at.line < rule.at.line for each in statements):
        return line
    is_in_block = any(each.at.line == start for each in program.scores) or any(
        each.at.line == start and not each.anonymous for each in program.lets
    )
    return line if is_in_block else f"rule {number}"
