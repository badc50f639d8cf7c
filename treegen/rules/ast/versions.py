"""Which version of the rule language a program needs."""

from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Constant, Hole, IsMissing, Leaf, Program, ScoreLeaf
from treegen.rules.ast.walk import terminals


def lowest_version(program: Program) -> int:
    """Return the lowest version that holds the program. A file states it, for older releases to read."""
    return 1 if _is_version_1(program) else 2


def _is_version_1(program: Program) -> bool:
    if len(program.outputs) > 1 or program.output.costs or program.sets or program.anonymous:
        return False
    if len(queries.arithmetic_lets(program)) < len(program.lets):
        return False
    if not all(isinstance(end, Leaf | ScoreLeaf | Hole) for end in terminals(program.root)):
        return False
    for expect in program.expects:
        if expect.reason is not None or not expect.wanted or expect.wanted[0][1] is None:
            return False
    if program.output.is_regression and any(score.labels for score in program.scores):
        return False
    return not _tests_a_named_constant(program)


def _tests_a_named_constant(program: Program) -> bool:
    if not any(isinstance(let.expression, Constant) for let in program.lets):
        return False
    roots = [program.root, *(tree.root for score in program.scores for tree in score.trees)]
    tests = (test for root in roots for test in queries.tests_in(root))
    return any(not isinstance(test, IsMissing) and test.alias for test in tests)
