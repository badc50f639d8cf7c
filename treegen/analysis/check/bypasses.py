"""The rules that a missing value slips past, because it makes their condition unknown."""

from collections.abc import Iterator, Sequence

from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.domains import MISSING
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
    guards = queries.split_guards(program)[0]
    ends = list(terminals(program.root))
    numbers = dict(zip(map(id, ends), terminal_numbers(ends), strict=True))
    yield from _in_tree(program, program.root, numbers, source, work)
    for let in queries.used_lets(program):
        if isinstance(let.expression, Cases):
            yield from _in_tree(program, behind_guards(guards, let.expression.root), {}, source, work)


def _in_tree(
    program: Program, root: Node, numbers: dict[int, int], source: Source, work: Work
) -> Iterator[Diagnostic]:
    space = Space(program, [root], also=[each.name for each in program.inputs])
    search = Search(space, work)
    for reach in reaches(space, root):
        branch = reach.branch
        if branch.condition is None or isinstance(branch.body, Guard):
            continue
        is_false = space.formula(negate(branch.condition))
        unknown = reach.before.narrow(negation(reach.formula)).narrow(negation(is_false))
        read = queries.with_operands(program.lets, names_read(branch.condition))
        causes = [each.name for each in program.inputs if each.name in read]
        for findings in _causes(search, space, unknown, causes, names_read(branch.condition)):
            if missing := [format_name(name) for name, finding in findings.items() if not finding.is_empty]:
                break
        else:
            continue
        first = next(filter(None, (numbers.get(id(end)) for end in terminals(branch.body))), None)
        rules = (
            f"the rules from {first} on in this block"
            if isinstance(branch.body, Decision)
            else f"rule {first}"
        )
        verb = "bypasses" if any(each.is_found for each in findings.values()) else "may bypass"
        message = f"a missing {' or '.join(missing)} {verb} {rules if first else 'this branch'}"
        fix = (
            f"to take such rows, add `or {missing[0]} is missing`; "
            f"to reject them, add `require {missing[0]} is not missing`"
        )
        yield source.report("warning", "missing-bypasses", branch.at, message, fix)


def _causes(
    search: Search, space: Space, unknown: Region, inputs: list[str], tested: list[str]
) -> Iterator[dict[str, Finding]]:
    """Rows of the region where an input alone is missing, else where it is one of several, else a `let`.

    A `let` can be missing by itself, as after dividing by zero.
    """
    axes = space.axes

    def without(name: str, present: Sequence[str] = ()) -> Finding:
        others = (within(axes[each], axes[each].full & ~MISSING) for each in present if each != name)
        return search.find(unknown.narrow(join(True, [within(axes[name], MISSING), *others])))

    yield {name: without(name, inputs) for name in inputs}
    yield {name: without(name) for name in inputs}
    yield {name: without(name) for name in tested if name in axes}
