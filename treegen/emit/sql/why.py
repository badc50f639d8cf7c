"""The column `why`, with the same words as `treegen predict --why`."""

from treegen.emit.reasons.why import WhyPlan
from treegen.emit.sql.conditions import CaseWriter
from treegen.emit.sql.scope import NULL, SqlScope
from treegen.emit.words.rule_conditions import SEPARATOR
from treegen.errors import ExportError, option
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Program
from treegen.rules.ast.walk import terminals

_MAX_ARGUMENTS = 50


def why_by_rule(scope: SqlScope, program: Program) -> tuple[list[str], int]:
    """Write the text for each rule. Also return how deep the CASEs in any of them nest."""
    if queries.used_scores(program):
        raise ExportError(
            f"{option('why', True)} in SQL suits a single tree; for an ensemble, `treegen predict --why` "
            "gives the inputs that moved the score most"
        )
    plan, leaves, depth = WhyPlan(program), [], 0
    for rule in range(len(queries.rules(program))):
        # Clauses that are the same for all the rule's rows run together into one text.
        parts, constant = [], ""
        for place, clause in enumerate(plan.clauses(rule)):
            if place > 0:
                constant += SEPARATOR
            texts = [str(terminal.value) for terminal in terminals(clause) if isinstance(terminal, Leaf)]
            if isinstance(clause, Leaf):
                constant += texts[0]
                continue
            writer = CaseWriter(scope, clause, scope.dialect.case_depth // 2)
            parts.append(writer.write([scope.literal(constant + text) for text in texts]))
            constant, depth = "", max(depth, writer.depth + 1)
        if constant:
            parts.append(scope.literal(constant))
        leaves.append(_concatenated(scope, parts))
    return leaves, depth


def _concatenated(scope: SqlScope, parts: list[str]) -> str:
    while len(parts) > 1:
        groups = (parts[start : start + _MAX_ARGUMENTS] for start in range(0, len(parts), _MAX_ARGUMENTS))
        parts = [scope.dialect.concatenation(group) if len(group) > 1 else group[0] for group in groups]
    return parts[0] if parts else NULL
