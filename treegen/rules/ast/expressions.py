"""Walking and rewriting expressions, without recursion: a sum can be thousands of terms deep."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar, assert_never

from treegen.rules.ast.conditions import atoms, negate
from treegen.rules.ast.functions import FUNCTIONS
from treegen.rules.ast.nodes import (
    And,
    Branch,
    Call,
    Cases,
    Compare,
    ComputedLeaf,
    Condition,
    Constant,
    Decision,
    Expression,
    Guard,
    Hole,
    IsMissing,
    Leaf,
    Lookup,
    Member,
    MultiLeaf,
    Node,
    Not,
    Or,
    Piecewise,
    Program,
    Reference,
    Result,
    ScoreLeaf,
    Terminal,
)
from treegen.rules.ast.walk import conditions, fold, map_tree, terminals

T = TypeVar("T")
MISSING = ComputedLeaf(None)


def arguments(expression: Expression) -> Sequence[Expression]:
    return expression.arguments if isinstance(expression, Call) else ()


def fold_expression(expression: Expression, combine: Callable[[Expression, list[T]], T]) -> T:
    """Call `combine` on every part, innermost first. It goes into calls only, so any other part is a leaf."""
    return fold(expression, arguments, combine)


def as_tree(expression: Piecewise) -> Node:
    """Return the decision that gives the expression's value. It ends in `Leaf`s and `ComputedLeaf`s."""
    match expression:
        case Cases(root):
            return root
        case Lookup(name, entries):
            listed = (Branch(Compare(name, "==", key), Leaf(value)) for key, value in entries)
            return Decision((*listed, Branch(None, MISSING)))
        case IsMissing():
            return Decision((Branch(expression, Leaf(True)), Branch(None, Leaf(False))))
        case Compare() | Member() | Not() | And() | Or():
            known = Branch(expression, Leaf(True)), Branch(negate(expression), Leaf(False))
            return Decision((*known, Branch(None, MISSING)))
    assert_never(expression)


def results(terminal: Terminal, outputs: int = 1) -> tuple[Result, ...]:
    """Return what the terminal gives each output. A hole gives nothing."""
    match terminal:
        case Leaf() | ScoreLeaf() | ComputedLeaf():
            return (terminal,)
        case MultiLeaf():
            return terminal.results
        case Guard():
            return (MISSING,) * outputs
        case Hole():
            return ()
    assert_never(terminal)


def computed(root: Node) -> Iterator[Expression]:
    """Yield the expressions that the tree's `return`s compute."""
    for terminal in terminals(root):
        if not isinstance(terminal, Leaf):
            for result in results(terminal):
                if isinstance(result, ComputedLeaf) and result.expression is not None:
                    yield result.expression


def parts(*roots: Expression) -> Iterator[Expression]:
    """Yield the expressions and all their parts, from left to right. Of a condition, only its tests."""
    stack = list(reversed(roots))
    while stack:
        match part := stack.pop():
            case Constant() | Reference() | Lookup() | Compare() | Member() | IsMissing():
                yield part
            case Call():
                yield part
                stack += reversed(part.arguments)
            case Not() | And() | Or():
                yield from atoms(part)
            case Cases(root):
                stack += reversed([*conditions(root), *computed(root)])
            case _:
                assert_never(part)


def names_read(*roots: Expression) -> list[str]:
    """List the names that the expressions read directly, in order and once each, aliases included."""
    names: dict[str | None, None] = {}
    for part in parts(*roots):
        if isinstance(part, Reference | Lookup | Compare | Member | IsMissing):
            names[part.name] = None
        if isinstance(part, Constant | Compare | Member):
            names[part.alias] = None
        if isinstance(part, Lookup):
            names.update(dict.fromkeys(alias for pair in part.aliases for alias in pair))
    return [name for name in names if name is not None]


def strict_operands(expression: Expression) -> list[str]:
    """List the names without which the expression is certainly missing."""

    def combine(part: Expression, inner: list[list[str]]) -> list[str]:
        if isinstance(part, Reference | Lookup | Compare | Member):
            return [part.name]
        is_lenient = isinstance(part, Call) and FUNCTIONS[part.function].missing == "lenient"
        return [] if is_lenient else list(dict.fromkeys(name for names in inner for name in names))

    return fold_expression(expression, combine)


def rewritten(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """Apply `change` to each constant, reference, lookup and whole condition of an expression.

    For a condition it must give a condition.
    """

    def rebuild(part: Expression, inner: list[Expression]) -> Expression:
        if isinstance(part, Call):
            return replace(part, arguments=tuple(inner))
        if isinstance(part, Cases):
            return replace(part, root=rewritten_tree(part.root, change))
        return change(part)

    return fold_expression(expression, rebuild)


def rewritten_tree(root: Node, change: Callable[[Expression], Expression]) -> Node:
    """Apply `change`, as `rewritten` does, to a tree's conditions and computed results."""

    def condition(old: Condition) -> Condition:
        new = change(old)
        assert isinstance(new, Condition)
        return new

    def result(old: Result) -> Result:
        if isinstance(old, ComputedLeaf) and old.expression is not None:
            return replace(old, expression=rewritten(old.expression, change))
        return old

    def terminal(old: Terminal) -> Terminal:
        if isinstance(old, MultiLeaf):
            return replace(old, results=tuple(map(result, old.results)))
        if isinstance(old, Guard):
            return replace(old, condition=condition(old.condition))
        return old if isinstance(old, Hole) else result(old)

    return map_tree(root, terminal, condition)


def rewritten_program(program: Program, change: Callable[[Expression], Expression]) -> Program:
    """Apply `change` to the `let`s and the main decision, but not to the trees of scores."""
    lets = tuple(replace(let, expression=rewritten(let.expression, change)) for let in program.lets)
    return replace(program, lets=lets, root=rewritten_tree(program.root, change))
