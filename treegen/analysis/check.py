"""The errors and warnings of a rule file that parses."""

from collections.abc import Iterator, Sequence

from treegen.analysis.expects import example_rows, failed_expects
from treegen.analysis.monotone import broken_recipe, constraints_for, violations
from treegen.analysis.reachability import Reachability
from treegen.analysis.solver.axes import MISSING_BIT
from treegen.analysis.solver.budget import WORK_LIMIT, Work
from treegen.analysis.solver.formulas import join, negation, within
from treegen.analysis.solver.regions import Region, Space, reaches
from treegen.analysis.solver.search import Finding, Search
from treegen.arguments import Pairs
from treegen.errors import TreegenError, option
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import behind_guards, negate
from treegen.rules.ast.expressions import names_read
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import hole_indices, terminal_numbers, terminals
from treegen.rules.diagnostics import Diagnostic, Fix, Source, Suggestion
from treegen.rules.runtime.evaluator import terminals_reached
from treegen.rules.runtime.table import Table
from treegen.rules.stamp import has_stale_counts, has_support
from treegen.rules.syntax.formatting import long_numbers
from treegen.rules.syntax.literals import format_name, format_number, format_value
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program


def check(
    program: Program,
    source: Source | None = None,
    table: Table | None = None,
    *,
    work_limit: int = WORK_LIMIT,
    missing: bool = False,
    monotone: Pairs | None = None,
    positive: object = None,
    output: str | None = None,
) -> list[Diagnostic]:
    """List the errors and warnings of a rule file that parses, in file order.

    A table adds the rules that none of its rows reaches, `missing` the rules that a missing value
    bypasses, and `monotone` the constraints on `output` that are not proved. Without a `source`, lines are
    those of the model as it prints.
    """
    if source is None:
        source = Source("<model>", format_program(program))
        program = parse_program(source.text, source.name)
    ends, work = list(terminals(program.root)), Work(work_limit)
    tables = [example_rows(program)] if program.expects else []
    tables += [] if table is None else [table]

    main = Reachability(program, program.root, source, work)
    found = main.warnings(tables)
    found += long_numbers(source)
    if program.expects:
        found += failed_expects(program, source)
    for single in queries.each_output(program):
        if single.output.outcome is None:
            found += _contradictions(single.root, dict(single.output.costs), source)
    for root in (tree.root for score in program.scores for tree in score.trees):
        found += Reachability(program, root, source, work).warnings(tables)
        found += _contradictions(root, {}, source)
    after_scores = queries.after_scores(program)
    for let in program.lets:
        if isinstance(let.expression, nodes.Cases):
            branches = Reachability(program, let.expression.root, source, work, after_scores)
            # A curve over a score has pieces so narrow that no search hits them, and none is a fault.
            found += branches.proved_warnings() if let.name in after_scores else branches.warnings(tables)
    if has_stale_counts(program):
        found.append(_stale_counts(program, source))
    if missing:
        found += bypasses(program, source, Work(work_limit))
    if monotone:
        single = queries.for_output(program, output)
        found += violations(single, constraints_for(single, monotone, positive), source, Work(work_limit))
    elif positive is not None or output is not None:
        raise TreegenError(
            f"{option('output' if positive is None else 'positive')} goes with {option('monotone')}"
        )
    else:
        for single in queries.each_output(program):
            found += broken_recipe(single, source, Work(work_limit))
    # A hole may come to use any input.
    if not hole_indices(program.root):
        found += _unused(program, source)
    if table is not None:
        found += _unvisited(ends, set(terminals_reached(program, table).tolist()), main.dead, source)
    return sorted(found, key=lambda diagnostic: (diagnostic.line, diagnostic.column))


def _unvisited(
    ends: list[nodes.Terminal], seen: set[int], dead: set[int], source: Source
) -> Iterator[Diagnostic]:
    """Warn of the rules that no row of the data reaches, other than those known to be unreachable."""
    for index, (end, number) in enumerate(zip(ends, terminal_numbers(ends), strict=True)):
        if index not in seen and id(end) not in dead and not isinstance(end, nodes.Guard):
            what = "this `learn`" if isinstance(end, nodes.Hole) else f"rule {number}"
            fix = "correct the conditions above it, unless it is meant for cases that this table lacks"
            yield source.report("warning", "not-in-data", end.at, f"no row of the data reaches {what}", fix)


def _contradictions(root: nodes.Node, costs: dict[Value, float], source: Source) -> Iterator[Diagnostic]:
    """Warn of each rule that gives no reason for a prediction which its counts do not favour."""
    for leaf in terminals(root):
        if isinstance(leaf, nodes.Leaf) and leaf.counts and leaf.reason is None:
            weights = {label: count * costs.get(label, 1.0) for label, count in leaf.counts}
            leader, own = max(weights, key=weights.__getitem__), weights.get(leaf.value, 0.0)
            if weights[leader] > own:
                evidence = "counts and costs" if costs else "counts"
                message = (
                    f"the prediction {format_value(leaf.value)} contradicts its {evidence}, "
                    f"which favour {format_value(leader)} "
                    f"by {format_number(weights[leader])} to {format_number(own)}"
                )
                fix = f'return {format_value(leader)}, or say why not with `because "..."`'
                yield source.report("warning", "contradicts-counts", leaf.at, message, fix)


def _stale_counts(program: Program, source: Source) -> Diagnostic:
    roots = [program.root, *(tree.root for score in program.scores for tree in score.trees)]
    first = next(end for root in roots for end in terminals(root) if has_support(end))
    message = "the conditions have been edited since the rules were counted, so their counts are out of date"
    file = "MODEL" if source.name.startswith("<") else source.name.removesuffix(" (as rules)")
    fix = f"renew them from a table: treegen refit {file} TABLE -o {file}"
    return source.report("warning", "stale-counts", first.at, message, fix)


def _unused(program: Program, source: Source) -> Iterator[Diagnostic]:
    names = queries.used_names(program)
    expected = queries.with_sources(program, (name for expect in program.expects for name, _ in expect.lets))
    lets: list[nodes.NamedSet | nodes.Let] = [
        *program.sets,
        *(let for let in program.lets if not let.anonymous),
    ]
    for word, declarations in (("input", program.inputs), ("let", lets), ("score", program.scores)):
        for declared in declarations:
            if declared.name not in names:
                message = f"unused {word} {format_name(declared.name)}: no prediction depends on it"
                fix: Fix = "remove it, or use it in a rule"
                is_block = (isinstance(declared, nodes.Score) and not declared.formulas) or (
                    isinstance(declared, nodes.Let) and isinstance(declared.expression, nodes.Cases)
                )
                if not is_block and declared.name not in expected:
                    fix = Suggestion(
                        str(fix), "", nodes.Span(declared.at.line, 1, declared.at.end_line + 1, 1)
                    )
                yield source.report("warning", "unused", declared.at, message, fix)


def bypasses(program: Program, source: Source, work: Work) -> Iterator[Diagnostic]:
    """Warn of each rule that a missing value slips past, because it makes the rule's condition unknown."""
    guards = queries.split_guards(program)[0]
    ends = list(terminals(program.root))
    numbers = dict(zip(map(id, ends), terminal_numbers(ends), strict=True))
    yield from _bypasses_in_tree(program, program.root, numbers, source, work)
    for let in queries.used_lets(program):
        if isinstance(let.expression, nodes.Cases):
            yield from _bypasses_in_tree(
                program, behind_guards(guards, let.expression.root), {}, source, work
            )


def _bypasses_in_tree(
    program: Program, root: nodes.Node, numbers: dict[int, int], source: Source, work: Work
) -> Iterator[Diagnostic]:
    space = Space(program, [root], also=[declared.name for declared in program.inputs])
    search = Search(space, work)
    for reach in reaches(space, root):
        branch = reach.branch
        if branch.condition is None or isinstance(branch.body, nodes.Guard):
            continue
        is_false = space.formula(negate(branch.condition))
        unknown = reach.before.narrow(negation(reach.formula)).narrow(negation(is_false))
        read = queries.with_operands(program.lets, names_read(branch.condition))
        causes = [declared.name for declared in program.inputs if declared.name in read]
        findings = _missing_causes(search, space, unknown, causes, names_read(branch.condition))
        if not findings:
            continue
        missing = list(map(format_name, findings))
        first = next(filter(None, (numbers.get(id(end)) for end in terminals(branch.body))), None)
        if first is None:
            rules = "this branch"
        elif isinstance(branch.body, nodes.Decision):
            rules = f"the rules from {first} on in this block"
        else:
            rules = f"rule {first}"
        verb = "bypasses" if any(finding.is_found for finding in findings.values()) else "may bypass"
        message = f"a missing {' or '.join(missing)} {verb} {rules}"
        fix = (
            f"to take such rows, add `or {missing[0]} is missing`; "
            f"to reject them, add `require {missing[0]} is not missing`"
        )
        yield source.report("warning", "missing-bypasses", branch.at, message, fix)


def _missing_causes(
    search: Search, space: Space, unknown: Region, inputs: list[str], tested: list[str]
) -> dict[str, Finding]:
    """Find the names that may be missing in the region, each with its finding.

    The best cause is an input that alone is missing, the next an input that is one of several, and the last
    a `let`, which can be missing by itself, as after dividing by zero.
    """
    axes = space.axes

    def without(name: str, present: Sequence[str]) -> Finding:
        others = (within(axes[other], axes[other].full & ~MISSING_BIT) for other in present if other != name)
        return search.find(unknown.narrow(join(True, [within(axes[name], MISSING_BIT), *others])))

    for names, present in ((inputs, inputs), (inputs, []), ([name for name in tested if name in axes], [])):
        findings = {name: without(name, present) for name in names}
        if causes := {name: finding for name, finding in findings.items() if not finding.is_empty}:
            return causes
    return {}
