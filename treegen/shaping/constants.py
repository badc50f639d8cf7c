"""Changing a threshold or a list that the file names with a `let`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from treegen.errors import TreegenError, nearest
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import atoms, map_atoms
from treegen.rules.ast.expressions import computed, names_read
from treegen.rules.ast.nodes import Condition, Program, Value
from treegen.rules.ast.walk import conditions
from treegen.rules.syntax.literals import format_name, format_value, plain_value
from treegen.shaping.cut_conditions import write_cut
from treegen.shaping.sides import Cut


def written_with_lets(
    program: Program, cut: Cut, old: Sequence[Condition]
) -> tuple[Program, list[Condition]]:
    """Write a cut in place of the `old` conditions. Also return the program with the `let`s that it moves.

    Raises if something else reads such a `let`, since that would change too.
    """
    constants = {
        let.name: let.expression for let in program.lets if isinstance(let.expression, nodes.Constant)
    }
    moved: dict[str, Value] = {}
    for edge in cut.edges:
        if edge.alias is None or (edge.alias in constants and constants[edge.alias].value == edge.value):
            continue
        is_shared = any(other.alias == edge.alias and other.value != edge.value for other in cut.edges)
        if edge.alias not in constants or constants[edge.alias].alias is not None:
            raise TreegenError(
                f"this threshold is {format_name(edge.alias)}, which another `let` defines; "
                "change that line, or retype the condition"
            )
        _require_one_use(program, edge.alias, old, is_shared)
        moved[edge.alias] = edge.value

    def renewed(test: nodes.Atom) -> Condition:
        is_moved = isinstance(test, nodes.Compare) and test.alias in moved
        return (
            replace(test, value=moved[str(test.alias)])
            if isinstance(test, nodes.Compare) and is_moved
            else test
        )

    written = write_cut(program, cut, [map_atoms(each, renewed) for each in old] if moved else old)
    sets = {named.name: named for named in program.sets}
    members = [test for each in written for test in atoms(each) if isinstance(test, nodes.Member)]
    for test in members:
        if test.alias is not None and set(test.values) != set(sets[test.alias].values):
            _require_one_use(
                program, test.alias, old, sum(other.alias == test.alias for other in members) > 1
            )
            sets[test.alias] = replace(sets[test.alias], values=test.values)
    if not moved and tuple(sets.values()) == program.sets:
        return program, written
    lets = (
        replace(let, expression=nodes.Constant(moved[let.name])) if let.name in moved else let
        for let in program.lets
    )
    return replace(program, lets=tuple(lets), sets=tuple(sets.values())), written


def _require_one_use(program: Program, name: str, own: Sequence[Condition], is_shared: bool) -> None:
    """Raise if anything but these conditions reads the `let`."""
    excluded = set(map(id, own))
    roots = [program.root, *(tree.root for score in program.scores for tree in score.trees)]
    others: list[nodes.Expression] = [
        each for root in roots for each in conditions(root) if id(each) not in excluded
    ]
    others += [*computed(program.root), *(formula for score in program.scores for formula in score.formulas)]
    readers = [let for let in program.lets if name in names_read(let.expression)]
    if not (is_shared or readers or name in names_read(*others)):
        return
    named = next((let.name for let in readers if not let.anonymous), None)
    raise TreegenError(
        f"this test names `let {format_name(name)}`, which "
        f"{f'`let {format_name(named)}`' if named else 'another rule or test'} reads too; "
        "change its line to move every use, or retype this condition to move only this one"
    )


def with_listed_values(
    program: Program, name: str, tests: Sequence[Condition], seen: Callable[[], Sequence[Value]]
) -> Program:
    """Add the categories that the tests name to their input's list, if it has one. Each must be `seen`."""
    declared = next((known for known in program.inputs if known.name == name), None)
    if declared is None or declared.values is None:
        return program
    picking = (
        test
        for each in tests
        for test in atoms(each)
        if not isinstance(test, nodes.Compare) or test.op in ("==", "!=")
    )
    values = dict.fromkeys(
        [*declared.values, *(value for test in picking for value in queries.tested_values(test))]
    )
    if len(values) == len(declared.values):
        return program
    known = {*declared.values, *seen()}
    for value in values:
        if value not in known:
            guess = nearest(plain_value(value), map(plain_value, known), cutoff=0.7)
            hint = f"; did you mean {format_value(guess)}?" if guess else ""
            raise TreegenError(f"{format_value(value)} is no value of {format_name(name)}{hint}")
    inputs = (
        replace(known, values=tuple(values)) if known is declared else known for known in program.inputs
    )
    return replace(program, inputs=tuple(inputs))
