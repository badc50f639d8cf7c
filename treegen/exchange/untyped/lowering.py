"""From a draft to a program, which the parser of rule files then judges."""

import datetime
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias, cast

from treegen.errors import warn
from treegen.exchange.untyped.inference import Kinds
from treegen.exchange.untyped.nodes import (
    Declared,
    Draft,
    Expr,
    case,
    constant,
    fold_once,
    refusal,
    unused_name,
)
from treegen.rules.ast.conditions import all_of, any_of, complement, negate, opposite
from treegen.rules.ast.expressions import MISSING, results
from treegen.rules.ast.functions import COMPARISONS, FUNCTIONS
from treegen.rules.ast.limits import MAX_ARGUMENTS
from treegen.rules.ast.nodes import (
    Branch,
    Call,
    Cases,
    Comments,
    Compare,
    Comparison,
    ComputedLeaf,
    Condition,
    Constant,
    Decision,
    Expression,
    Input,
    IsMissing,
    Kind,
    Leaf,
    Let,
    Member,
    MultiLeaf,
    Node,
    Output,
    Program,
    Reference,
    Terminal,
    Value,
    kind_of,
)
from treegen.rules.ast.walk import decision, map_tree, terminals
from treegen.rules.diagnostics import RuleError
from treegen.rules.syntax.anonymous import Namer
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name, format_value, printable
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program

_MAX_REPEATED = 200
"""The longest text of an operand that is written more than once. Nested, longer ones would multiply."""
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_EXAMPLES: dict[Kind, Value] = {"number": 0.0, "text": "", "boolean": False, "date": datetime.date.min}


class _Test(NamedTuple):
    """A boolean. A branch asks only whether it is true, which a shorter condition can often say."""

    exact: Condition
    holds: Condition
    """True just where `exact` is true."""
    fails: Condition
    """True just where `exact` is false."""


_Lowered: TypeAlias = Constant | Reference | Call | _Test | Node


def lower(draft: Draft) -> Program:
    text = format_program(_Lowering(draft).program())
    try:
        return parse_program(text, draft.file)
    except RuleError as error:
        first = error.diagnostics[0]
        cause = f"rules cannot hold it: {first.message}, in `{first.excerpt.strip()[:80]}`"
        raise refusal(draft.file, cause) from None


def lower_conditions(draft: Draft, conditions: Sequence[Expr]) -> tuple[Program, list[Condition]]:
    """For analysis: a program whose branches have these conditions, and the conditions themselves."""
    tested = case((each, constant()) for each in conditions)
    # Lowering the draft itself has given every warning.
    with warnings.catch_warnings(action="ignore"):
        lowering = _Lowering(replace(draft, outputs={"": Declared("number")}, root=tested))
        program = lowering.program()
    assert isinstance(program.root, Decision)
    return program, [each.condition for each in program.root.branches if each.condition is not None]


class _Lowering:
    def __init__(self, draft: Draft) -> None:
        self.draft, self.kinds = draft, Kinds(draft)
        self.taken = {*draft.inputs, *draft.lets, *draft.outputs}
        self.lets: list[Let] = []
        self.namer = Namer(self.lets, self.taken)
        self._done: dict[Expr, _Lowered] = {}
        self._blocks: dict[Expr | Kind, Reference] = {}
        self._uses = Counter(operand for expr in self.kinds.visited for operand in expr.operands)
        self._tested: dict[str, dict[Value, None]] = defaultdict(dict)
        self._owner = ""
        """The `let` or output being lowered, after which its nested decisions are named."""

    def program(self) -> Program:
        for name, expr in self.draft.lets.items():
            self._owner, lowered = name, self._lowered(expr)
            is_block = isinstance(lowered, Node)
            self.lets.append(Let(name, (self._cases if is_block else self._value)(lowered, expr)))
        self._owner = next(iter(self.draft.outputs))
        root = self._node(self._lowered(self.draft.root), self.draft.root)
        return Program(
            tuple(map(self._input, self.draft.inputs)), self._outputs(root), root, tuple(self.lets)
        )

    def _input(self, name: str) -> Input:
        declared, kind = self.draft.inputs[name], self.kinds.of(name)
        values = _listed(declared.values, kind)
        if unlisted := values and [each for each in self._tested[name] if each not in values]:
            shown = ", ".join(map(format_value, unlisted))
            warn(f"{self.draft.file}: {format_name(name)} is tested for {shown}, which its list lacks")
        return Input(name, kind, values and (*values, *(unlisted or ())), declared.ask)

    def _outputs(self, root: Node) -> tuple[Output, ...]:
        outputs, rules = [], [results(each) for each in terminals(root)]
        for place, (name, declared) in enumerate(self.draft.outputs.items()):
            kind = self.kinds.of(place)
            values = _listed(declared.values, kind)
            given = [each[place] for each in rules if each[place] is not MISSING]
            if any(isinstance(each, ComputedLeaf) and each.expression for each in given):
                values = None
            elif values:
                values = tuple(
                    dict.fromkeys([*values, *(each.value for each in given if isinstance(each, Leaf))])
                )
            if name in self.draft.inputs:
                old, name = name, unused_name(f"new_{name}", self.taken)
                warn(
                    f"{self.draft.file}: {format_name(old)} is an input, so the output is {format_name(name)}"
                )
            outputs.append(Output(name, kind, values))
        return tuple(outputs)

    def _lowered(self, expr: Expr) -> _Lowered:
        return fold_once(expr, self._combine, self._done)

    def _combine(self, expr: Expr, inner: list[_Lowered]) -> _Lowered:
        op, operands = expr.op, expr.operands
        if op == "constant":
            return self._constant(expr)
        if op == "name":
            return Reference(expr.text or "", self.kinds.of(expr))
        if op == "as":
            return inner[0]
        if op == "case":
            return self._case(operands, inner)
        if op == "rule":
            return self._rule(expr, inner)
        if op in ("and", "or", "not", "is true"):
            return self._logic(op, list(map(self._test, inner, operands)))
        if op == "same" and any(nulls := [each.is_null for each in operands]):
            return self._is_missing(self._value(inner[nulls[0]], operands[nulls[0]]))
        values = list(map(self._operand, inner, operands))
        if op == "is missing":
            return self._is_missing(values[0])
        if op == "in":
            return self._member(values[0], [cast(Constant, each).value for each in values[1:]])
        if op == "same":
            return self._same(*values)
        if op in (*COMPARISONS, "coalesce", "min", "max") and all(map(_is_date_constant, values)):
            # Written without another date beside them, they would be text.
            return Constant(FUNCTIONS[op].scalar(*(cast(Constant, day).value for day in values)))
        if op in COMPARISONS:
            return self._compare(op, *values)
        if op == "difference":
            op, values = ("days", values[::-1]) if values[0].kind == "date" else ("-", values)
        if op == "negate" and isinstance(values[0], Constant):
            return Constant(-cast(float, values[0].value))
        while len(values) > MAX_ARGUMENTS:
            groups = [values[start : start + MAX_ARGUMENTS] for start in range(0, len(values), MAX_ARGUMENTS)]
            values = [Call(op, tuple(each), each[0].kind) if each[1:] else each[0] for each in groups]
        return Call(op, tuple(values), self.kinds.of(expr))

    def _constant(self, expr: Expr) -> Constant | ComputedLeaf:
        kind = self.kinds.of(expr)
        value = next((each for each in expr.readings if kind_of(each) == kind), None)
        if kind == "number" and isinstance(expr.value, str):
            warn(f"{expr.place}: the text {format_value(expr.value)} is read as a number")
        return MISSING if value is None else Constant(value)

    def _case(self, operands: Sequence[Expr], inner: Sequence[_Lowered]) -> Node:
        branches = [
            Branch(
                self._test(inner[place], operands[place]).holds,
                self._node(inner[place + 1], operands[place + 1]),
                comments=_comments(operands[place].comments),
            )
            for place in range(0, len(operands) - 1, 2)
        ]
        otherwise = self._node(inner[-1], operands[-1])
        return decision([*branches, Branch(None, otherwise, comments=_comments(operands[-1].comments))])

    def _rule(self, expr: Expr, inner: Sequence[_Lowered]) -> Node:
        leaves = [
            each if each is MISSING else self._leaf(self._value(each, operand))
            for each, operand in zip(inner, expr.operands, strict=True)
        ]
        rule: Any = MultiLeaf(cast(Any, tuple(leaves))) if leaves[1:] else leaves[0]
        return cast(Node, replace(rule, reason=expr.text)) if expr.text else rule

    def _node(self, lowered: _Lowered, expr: Expr) -> Node:
        return lowered if isinstance(lowered, Node) else self._leaf(self._value(lowered, expr))

    def _leaf(self, value: Expression) -> Leaf | ComputedLeaf:
        return Leaf(value.value) if isinstance(value, Constant) else ComputedLeaf(value)

    def _value(self, lowered: _Lowered, expr: Expr) -> Expression:
        """A decision, and a missing constant, can stand in an expression only under a name."""
        if isinstance(lowered, _Test):
            return self.namer.as_value(lowered.exact)
        if not isinstance(lowered, Node):
            return lowered
        kind = self.kinds.of(expr)
        key, stem = (kind, f"missing_{kind}") if expr.is_null else (expr, f"{self._owner}_part")
        if key not in self._blocks:
            self._blocks[key] = self._define(stem, self._cases(lowered, expr))
        return self._blocks[key]

    def _operand(self, lowered: _Lowered, expr: Expr) -> Expression:
        """The value, under a name if it is long and may be repeated. A test of a test repeats it."""
        if expr in self._blocks:
            return self._blocks[expr]
        value = self._value(lowered, expr)
        is_repeated = isinstance(lowered, _Test) or (isinstance(lowered, Call) and self._uses[expr] > 1)
        if is_repeated and len(format_expression(value, self.namer.anonymous)) > _MAX_REPEATED:
            value = self._blocks[expr] = self._define(f"{self._owner}_part", value)
        return value

    def _define(self, stem: str, value: Expression) -> Reference:
        name = unused_name(stem, self.taken, self.namer.anonymous)
        self.taken.add(name)
        self.lets.append(Let(name, value))
        return Reference(name, value.kind)

    def _cases(self, lowered: _Lowered, expr: Expr) -> Cases:
        root, kind = self._node(lowered, expr), self.kinds.of(expr)
        if (example := self._example(root, kind)) is not None:
            never = self.namer.as_condition(Constant(False))
            root = decision([Branch(never, example), Branch(None, root)])
        return Cases(map_tree(root, _reason_as_comment), kind)

    def _example(self, root: Node, kind: Kind) -> Terminal | None:
        """A `return` to show a block's type, if none of its own does. A quoted date would pass for text."""
        values = [end for end in terminals(root) if not isinstance(end, ComputedLeaf) or end.expression]
        if kind == "date" and all(isinstance(end, Leaf) for end in values):
            for name in self.draft.inputs:
                if self.kinds.of(name) == "date":
                    return ComputedLeaf(Reference(name, kind))
        return None if values else Leaf(_EXAMPLES[kind])

    def _test(self, lowered: _Lowered, expr: Expr) -> _Test:
        if isinstance(lowered, _Test):
            return lowered
        return _plain(self.namer.as_condition(self._value(lowered, expr)))

    def _logic(self, op: str, tests: Sequence[_Test]) -> _Test:
        exact, holds, fails = zip(*tests, strict=True)
        if op == "not":
            return _Test(negate(exact[0]), fails[0], holds[0])
        if op == "is true":
            return self._is_true(holds[0])
        join, dual = (all_of, any_of) if op == "and" else (any_of, all_of)
        if all(each.exact is each.holds for each in tests):
            return _plain(join(exact))
        return _Test(join(exact), join(holds), dual(fails))

    def _is_true(self, holds: Condition) -> _Test:
        if isinstance(holds, Compare | Member):
            exact = all_of([holds, IsMissing(holds.name, negated=True)])
        else:
            operands = self.namer.as_value(holds), Constant(False)
            exact = self.namer.as_condition(Call("coalesce", operands, "boolean"))
        return _Test(exact, holds, complement(holds))

    def _is_missing(self, value: Expression) -> _Test:
        return _plain(IsMissing(self.namer.name(value)))

    def _member(self, subject: Expression, listed: Sequence[Value]) -> _Test:
        name, values = self.namer.name(subject), dict.fromkeys(listed)
        self._tested[name] |= values
        return _plain(Member(name, tuple(values)) if len(values) > 1 else Compare(name, "==", listed[0]))

    def _compare(self, op: str, left: Expression, right: Expression) -> _Test:
        if isinstance(left, Constant) and not isinstance(right, Constant):
            op, left, right = _MIRRORED[op], right, left
        if not isinstance(right, Constant):
            return _plain(self.namer.as_condition(Call(op, (left, right), "boolean")))
        name = self.namer.name(left)
        self._tested[name][right.value] = None
        return _plain(Compare(name, cast(Comparison, op), right.value))

    def _same(self, left: Expression, right: Expression) -> _Test:
        equal = self._is_true(self._compare("==", left, right).holds)
        if isinstance(left, Constant) or isinstance(right, Constant):
            return equal
        return self._logic("or", [equal, self._logic("and", [*map(self._is_missing, (left, right))])])


def _plain(condition: Condition) -> _Test:
    is_bare = isinstance(condition, Compare) and condition.value is True
    if isinstance(condition, Compare | Member | IsMissing) and not is_bare:
        return _Test(condition, condition, opposite(condition))
    return _Test(condition, condition, negate(condition))


def _is_date_constant(value: Expression) -> bool:
    return isinstance(value, Constant) and value.kind == "date"


def _listed(values: tuple[Value, ...] | None, kind: Kind) -> tuple[Value, ...] | None:
    """Only text has a list: on a number output, one would mean classes."""
    return values if values and kind == "text" and all(isinstance(each, str) for each in values) else None


def _reason_as_comment(terminal: Terminal) -> Terminal:
    """A `return` in a `let` can give no reason."""
    if isinstance(terminal, Leaf | ComputedLeaf) and terminal.reason:
        return replace(terminal, reason=None, comments=_comments([terminal.reason]))
    return terminal


def _comments(texts: Sequence[str]) -> Comments:
    lines = (line.strip() for text in texts for line in text.splitlines())
    return Comments(above=tuple(f"# {printable(line)}" for line in lines if line))
