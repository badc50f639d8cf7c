"""The decision table as CSV, with disjoint rows: each is a self-contained rule, so their order does not
matter.
"""

import csv
import io
from collections.abc import Iterable, Sequence

from treegen.analysis.solver.describe import Describer, RegionSummary
from treegen.analysis.solver.regions import Space, rule_regions
from treegen.analysis.solver.search import Search
from treegen.errors import plural, warn
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed, names_read, results
from treegen.rules.ast.nodes import Cases, ComputedLeaf, Decision, Leaf, Let, Node, Program, Result
from treegen.rules.ast.queries import with_operands
from treegen.rules.ast.walk import fold_tree
from treegen.rules.stamp import has_stale_counts
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name, format_number, format_value, plain_value
from treegen.tables.text import neutralise


def to_table(program: Program, raw: bool = False) -> str:
    """Write the rules as CSV, in which exactly one row's `when` holds for any input.

    Each output has a column for its constants and, if some rule computes it, one for the formulas. A model
    with `let`s gets one more column, `where`, with the definitions that each row needs. `raw` leaves
    formula-like text as it is.
    """
    rules = queries.single_tree(program, "the decision table")
    space = Space(program)
    search, describer = Search(space), Describer(space)
    safe = str if raw else neutralise
    given = [results(rule, len(program.outputs)) for rule in rules]
    has_formulas = [
        any(isinstance(result, ComputedLeaf) for result in column) for column in zip(*given, strict=True)
    ]
    has_lets = bool(_definitions(program, queries.used_names(program)))
    rows: list[Sequence[object]] = []
    regions = (end.region for end in rule_regions(space, program.root))
    for number, rule, answers, region in zip(
        queries.rule_numbers(program), rules, given, regions, strict=True
    ):
        if search.is_empty(region) or (summary := RegionSummary.of(region)) is None:
            continue
        row = [number, safe(describer.text(summary))]
        for result, has_formula in zip(answers, has_formulas, strict=True):
            value = result.value if isinstance(result, Leaf) else ""
            row.append(safe(value) if isinstance(value, str) else plain_value(value))
            if has_formula:
                row.append(safe(_formula(program, result)))
        row += [*_evidence(answers), safe(rule.reason or "")]
        if has_lets:
            row.append(safe(_definitions(program, {*summary.names(), *names_read(*computed(rule))})))
        rows.append(row)
    if dead := len(rules) - len(rows):
        warn(f"the table leaves out {plural(dead, 'rule')} that no input can reach; `treegen check` says why")
    if has_stale_counts(program):
        warn("support and confidence are from before the conditions were edited; `treegen refit` renews them")
    text = io.StringIO()
    csv.writer(text).writerows([_header(program, has_formulas, has_lets), *rows])
    return text.getvalue()


def _header(program: Program, has_formulas: Sequence[bool], has_lets: bool) -> list[str]:
    header = ["rule", "when"]
    for output, has_formula in zip(program.outputs, has_formulas, strict=True):
        suffix = f"_{output.name}" if len(program.outputs) > 1 else ""
        header.append(f"prediction{suffix}")
        if has_formula:
            header.append(f"formula{suffix}")
    header += ["support", "confidence", "reason"]
    if has_lets:
        header.append("where")
    return header


def _evidence(answers: Sequence[Result]) -> tuple[str, str]:
    """Return the support and the prediction's share of the counts, from the first output that has either."""
    for leaf in answers:
        if isinstance(leaf, Leaf) and leaf.support is not None:
            share = (
                format_number(leaf.probabilities((leaf.value,))[0]) if leaf.counts and leaf.support else ""
            )
            return format_number(leaf.support), share
    return "", ""


def _formula(program: Program, end: Node) -> str:
    """Write a computed result. It tells a missing answer from the empty text, which CSV holds alike."""
    if not isinstance(end, ComputedLeaf):
        return ""
    return "missing" if end.expression is None else format_expression(end.expression, program.anonymous)


def _definitions(program: Program, names: Iterable[str]) -> str:
    needed = with_operands(program.lets, names)
    texts = [
        f"{format_name(named_set.name)} = {{{', '.join(map(format_value, named_set.values))}}}"
        for named_set in program.sets
        if named_set.name in needed
    ]
    for let in program.lets:
        if let.name in needed and not let.anonymous:
            texts.append(f"{format_name(let.name)} = {_one_line(program, let)}")
    return "; ".join(texts)


def _one_line(program: Program, let: Let) -> str:
    """Write a `let`'s expression on one line. A decision reads `(if A then X elif B then Y else Z)`."""
    if not isinstance(let.expression, Cases):
        return format_expression(let.expression, program.anonymous)

    def ending(end: Node) -> str:
        return format_value(end.value) if isinstance(end, Leaf) else _formula(program, end)

    def choice(node: Decision, endings: list[str]) -> str:
        tests = (
            format_expression(branch.condition, program.anonymous)
            for branch in node.branches
            if branch.condition
        )
        branches = (f"{test} then {then}" for test, then in zip(tests, endings, strict=False))
        return f"(if {' elif '.join(branches)} else {endings[-1]})"

    return fold_tree(let.expression.root, ending, choice)
