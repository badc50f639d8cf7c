"""The rules that a missing value slips past, because it makes their condition unknown."""

from collections.abc import Iterator, Sequence

from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.domains import MISSING_BIT
from treegen.analysis.solver.formulas import join, negation, within
from treegen.analysis.solver.regions import Region, Space, reaches
from treegen.analysis.solver.search import Finding, Search
from treegen.rules.ast import queries
from treegen.rules.ast.conditions import behind_guards, negate
from treegen.rules.ast.expressions import names_read
from treegen.rules.ast.nodes import Cases, Decision, Guard, Node, Program
from treegen.rules.ast.walk import terminal_numbers, terminals
from treegen.rules.diagnostics import Diagnostic, Source
from treegen.rules.syntax.literals import format_name


def bypasses(program: Program, source: Source, work: Work) -> Iterator[Diagnostic]:
    """Warn of each rule that a missing value slips past, because it makes the rule's condition unknown."""
    guards = queries.split_guards(program)[0]
    ends = list(terminals(program.root))
    numbers = dict(zip(map(id, ends), terminal_numbers(ends), strict=True))
    yield from _bypasses_in_tree(program, program.root, numbers, source, work)
    for let in queries.used_lets(program):
        if isinstance(let.expression, Cases):
            yield from _bypasses_in_tree(
                program, behind_guards(guards, let.expression.root), {}, source, work
            )


def _bypasses_in_tree(
    program: Program, root: Node, numbers: dict[int, int], source: Source, work: Work
) -> Iterator[Diagnostic]:
    space = Space(program, [root], also=[declared.name for declared in program.inputs])
    search = Search(space, work)
    for reach in reaches(space, root):
        branch = reach.branch
        if branch.condition is None or isinstance(branch.body, Guard):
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
        elif isinstance(branch.body, Decision):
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
