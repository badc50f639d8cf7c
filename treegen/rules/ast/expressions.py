"""Walking and rewriting expressions, without recursion: a sum can be thousands of terms deep."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar, assert_never

from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import atoms, negate
from treegen.rules.ast.functions import ARITHMETIC, FUNCTIONS
from treegen.rules.ast.nodes import Program
from treegen.rules.ast.walk import conditions, fold, map_tree, terminals

T = TypeVar("T")
MISSING = nodes.ComputedLeaf(None)


def arguments(expression: nodes.Expression) -> Sequence[nodes.Expression]:
    return expression.arguments if isinstance(expression, nodes.Call) else ()


def fold_expression(expression: nodes.Expression, combine: Callable[[nodes.Expression, list[T]], T]) -> T:
    """Call `combine` on every part, innermost first. It goes into calls only, so any other part is a leaf."""
    return fold(expression, arguments, combine)


def as_tree(expression: nodes.Piecewise) -> nodes.Node:
    """Return the decision that gives the expression's value. It ends in `Leaf`s and `ComputedLeaf`s."""
    match expression:
        case nodes.Cases(root):
            return root
        case nodes.Lookup(name, entries):
            listed = (
                nodes.Branch(nodes.Compare(name, "==", key), nodes.Leaf(value)) for key, value in entries
            )
            return nodes.Decision((*listed, nodes.Branch(None, MISSING)))
        case nodes.IsMissing():
            return nodes.Decision(
                (nodes.Branch(expression, nodes.Leaf(True)), nodes.Branch(None, nodes.Leaf(False)))
            )
        case nodes.Compare() | nodes.Member() | nodes.Not() | nodes.And() | nodes.Or():
            known = (
                nodes.Branch(expression, nodes.Leaf(True)),
                nodes.Branch(negate(expression), nodes.Leaf(False)),
            )
            return nodes.Decision((*known, nodes.Branch(None, MISSING)))
    assert_never(expression)


def results(terminal: nodes.Terminal, outputs: int = 1) -> tuple[nodes.Result, ...]:
    """Return what the terminal gives each output. A hole gives nothing."""
    match terminal:
        case nodes.Leaf() | nodes.ScoreLeaf() | nodes.ComputedLeaf():
            return (terminal,)
        case nodes.MultiLeaf():
            return terminal.results
        case nodes.Guard():
            return (MISSING,) * outputs
        case nodes.Hole():
            return ()
    assert_never(terminal)


def computed(root: nodes.Node) -> Iterator[nodes.Expression]:
    """Yield the expressions that the tree's `return`s compute."""
    for terminal in terminals(root):
        if not isinstance(terminal, nodes.Leaf):
            for result in results(terminal):
                if isinstance(result, nodes.ComputedLeaf) and result.expression is not None:
                    yield result.expression


def parts(*roots: nodes.Expression) -> Iterator[nodes.Expression]:
    """Yield the expressions and all their parts, from left to right. Of a condition, only its tests."""
    stack = list(reversed(roots))
    while stack:
        match part := stack.pop():
            case (
                nodes.Constant()
                | nodes.Reference()
                | nodes.Lookup()
                | nodes.Compare()
                | nodes.Member()
                | nodes.IsMissing()
            ):
                yield part
            case nodes.Call():
                yield part
                stack += reversed(part.arguments)
            case nodes.Not() | nodes.And() | nodes.Or():
                yield from atoms(part)
            case nodes.Cases(root):
                stack += reversed([*conditions(root), *computed(root)])
            case _:
                assert_never(part)


def names_read(*roots: nodes.Expression) -> list[str]:
    """List the names that the expressions read directly, in order and once each, aliases included."""
    names: dict[str | None, None] = {}
    for part in parts(*roots):
        if isinstance(part, nodes.Reference | nodes.Lookup | nodes.Compare | nodes.Member | nodes.IsMissing):
            names[part.name] = None
        if isinstance(part, nodes.Constant | nodes.Compare | nodes.Member):
            names[part.alias] = None
        if isinstance(part, nodes.Lookup):
            names.update(dict.fromkeys(alias for pair in part.aliases for alias in pair))
    return [name for name in names if name is not None]


def strict_operands(expression: nodes.Expression) -> list[str]:
    """List the names without which the expression is certainly missing."""

    def combine(part: nodes.Expression, inner: list[list[str]]) -> list[str]:
        if isinstance(part, nodes.Reference | nodes.Lookup | nodes.Compare | nodes.Member):
            return [part.name]
        if isinstance(part, nodes.Call) and part.function == "as_decimal":
            return inner[0]
        is_lenient = isinstance(part, nodes.Call) and FUNCTIONS[part.function].missing == "lenient"
        return [] if is_lenient else list(dict.fromkeys(name for names in inner for name in names))

    return fold_expression(expression, combine)


def is_always_known(expression: nodes.Expression, known: Container[str]) -> bool:
    """Whether the expression plainly has a value, given that the `known` names do. Infinities aside."""

    def combine(part: nodes.Expression, inner: list[bool]) -> bool:
        match part:
            case nodes.Constant():
                return True
            case nodes.Reference(name):
                return name in known
            case nodes.Call("/", (_, divisor)):
                return inner[0] and isinstance(divisor, nodes.Constant) and divisor.value != 0
            case nodes.Call(function) if FUNCTIONS[function].missing == "lenient":
                return any(inner)
            case nodes.Call(function):
                return all(inner) and (function in ARITHMETIC or FUNCTIONS[function].missing == "strict")
            case nodes.Cases(root):
                ends = (end for end in terminals(root) if isinstance(end, nodes.ComputedLeaf))
                return all(end.expression and is_always_known(end.expression, known) for end in ends)
        return False

    return fold_expression(expression, combine)


def rewritten(
    expression: nodes.Expression, change: Callable[[nodes.Expression], nodes.Expression]
) -> nodes.Expression:
    """Apply `change` to each constant, reference, lookup and whole condition of an expression.

    For a condition it must give a condition.
    """

    def rebuild(part: nodes.Expression, inner: list[nodes.Expression]) -> nodes.Expression:
        if isinstance(part, nodes.Call):
            return replace(part, arguments=tuple(inner))
        if isinstance(part, nodes.Cases):
            return replace(part, root=rewritten_tree(part.root, change))
        return change(part)

    return fold_expression(expression, rebuild)


def rewritten_tree(root: nodes.Node, change: Callable[[nodes.Expression], nodes.Expression]) -> nodes.Node:
    """Apply `change`, as `rewritten` does, to a tree's conditions and computed results."""

    def condition(old: nodes.Condition) -> nodes.Condition:
        new = change(old)
        assert isinstance(new, nodes.Condition)
        return new

    return with_computed(root, lambda expression: rewritten(expression, change), condition)


def with_computed(
    root: nodes.Node,
    change: Callable[[nodes.Expression], nodes.Expression],
    condition: Callable[[nodes.Condition], nodes.Condition] = lambda condition: condition,
) -> nodes.Node:
    """Copy a tree, replacing each expression that a `return` computes, and each condition."""

    def result(old: nodes.Result) -> nodes.Result:
        if isinstance(old, nodes.ComputedLeaf) and old.expression is not None:
            return replace(old, expression=change(old.expression))
        return old

    def terminal(old: nodes.Terminal) -> nodes.Terminal:
        if isinstance(old, nodes.MultiLeaf):
            return replace(old, results=tuple(map(result, old.results)))
        if isinstance(old, nodes.Guard):
            return replace(old, condition=condition(old.condition))
        return old if isinstance(old, nodes.Hole) else result(old)

    return map_tree(root, terminal, condition)


def rewritten_score(
    score: nodes.Score, change: Callable[[nodes.Expression], nodes.Expression]
) -> nodes.Score:
    """Apply `change` to a score's trees or formulas."""
    trees = tuple(replace(tree, root=rewritten_tree(tree.root, change)) for tree in score.trees)
    return replace(
        score, trees=trees, formulas=tuple(rewritten(formula, change) for formula in score.formulas)
    )


def rewritten_program(program: Program, change: Callable[[nodes.Expression], nodes.Expression]) -> Program:
    """Apply `change` to the `let`s and the main decision, but not to scores."""
    lets = tuple(replace(let, expression=rewritten(let.expression, change)) for let in program.lets)
    return replace(program, lets=lets, root=rewritten_tree(program.root, change))
