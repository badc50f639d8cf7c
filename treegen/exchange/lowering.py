"""Lowering a draft to rule text, which the one parser then judges.

The rule printer writes that text from nodes, so no name or value of the user's can become syntax.
"""

import datetime
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias, cast

from treegen.errors import warn
from treegen.exchange.draft import Declared, Draft, Expr, TypeInference, case, constant, fold_once, refusal
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import MIRRORED, all_of, any_of, complement, negate, opposite
from treegen.rules.ast.expressions import MISSING, results
from treegen.rules.ast.functions import COMPARISONS, FUNCTIONS
from treegen.rules.ast.limits import MAX_ARGUMENTS
from treegen.rules.ast.nodes import Kind, Program, Value
from treegen.rules.ast.walk import decision, map_tree, terminals
from treegen.rules.diagnostics import RuleError
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name, format_value, printable, unused_name
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program
from treegen.rules.syntax.typecheck import Namer

_MAX_REPEATED = 200
"""The longest text of an operand that is written more than once. Nested, longer ones would multiply."""
_PLACE_MARK = "#@"
"""Starts a comment that holds a place. A comment from the user's file has a space after its `#`."""
_EXAMPLES: dict[Kind, Value] = {"number": 0.0, "text": "", "boolean": False, "date": datetime.date.min}


class _Test(NamedTuple):
    """A boolean in three forms. A branch asks only whether it is true, which a shorter form can often say."""

    exact: nodes.Condition
    holds: nodes.Condition
    """True just where `exact` is true."""
    fails: nodes.Condition
    """True just where `exact` is false."""


_Lowered: TypeAlias = nodes.Constant | nodes.Reference | nodes.Call | _Test | nodes.Node


def lower(draft: Draft) -> Program:
    """Return the draft as a checked program, or refuse it at the place of its first fault."""
    text = format_program(_Lowering(draft).program())
    try:
        return parse_program(text, draft.file)
    except RuleError as error:
        first = error.diagnostics[0]
        cause = f"rules cannot hold it: {first.message}, in `{first.excerpt.strip()[:80]}`"
        raise refusal(_place_of_first_fault(draft), cause) from None


def _place_of_first_fault(draft: Draft) -> str:
    """Lower a faulty draft again with each statement's place marked above it, and read the fault's mark."""
    with warnings.catch_warnings(action="ignore"):
        text = format_program(_Lowering(draft, marks_places=True).program())
    try:
        parse_program(text, draft.file)
    except RuleError as error:
        for line in reversed(text.split("\n")[: error.diagnostics[0].line]):
            if line.lstrip().startswith(_PLACE_MARK):
                return line.lstrip().removeprefix(_PLACE_MARK)
    return draft.file


def lower_conditions(draft: Draft, conditions: Sequence[Expr]) -> tuple[Program, list[nodes.Condition]]:
    """Return, for analysis, a program whose branches have these conditions, and the conditions."""
    tested = case((condition, constant()) for condition in conditions)
    # Lowering the draft itself has given every warning.
    with warnings.catch_warnings(action="ignore"):
        lowering = _Lowering(replace(draft, outputs={"": Declared("number")}, root=tested))
        program = lowering.program()
    assert isinstance(program.root, nodes.Decision)
    return program, [branch.condition for branch in program.root.branches if branch.condition is not None]


class _Lowering:
    def __init__(self, draft: Draft, marks_places: bool = False) -> None:
        self.draft = draft
        self.kinds = TypeInference(draft)
        self.taken = {*draft.inputs, *draft.lets, *draft.outputs}
        self.lets: list[nodes.Let] = []
        self.namer = Namer(self.lets, self.taken)
        self._marks_places = marks_places
        self._done: dict[Expr, _Lowered] = {}
        self._hoisted: dict[Expr | Kind, nodes.Reference] = {}
        """The `let` made for an expression that needs a name, or for the missing value of a type."""
        self._uses = Counter(operand for expr in self.kinds.visited for operand in expr.operands)
        self._tested: dict[str, dict[Value, None]] = defaultdict(dict)
        """By name, the constants that it is compared with, in order."""
        self._owner = ""
        """The `let` or output being lowered, after which its nested decisions are named."""

    def program(self) -> Program:
        for name, expr in self.draft.lets.items():
            self._owner = name
            lowered = self._lowered(expr)
            value = (
                self._cases(lowered, expr) if isinstance(lowered, nodes.Node) else self._value(lowered, expr)
            )
            self.lets.append(nodes.Let(name, value, comments=self._mark(expr)))
        self._owner = next(iter(self.draft.outputs))
        root = self._node(self._lowered(self.draft.root), self.draft.root)
        inputs = tuple(map(self._input, self.draft.inputs))
        return Program(inputs, self._outputs(root), root, tuple(self.lets))

    def _mark(self, expr: Expr) -> nodes.Comments:
        """Return the comment that marks the expression's place, if places are being marked."""
        if not self._marks_places:
            return nodes.NO_COMMENTS
        return nodes.Comments(above=(_PLACE_MARK + printable(expr.place or self.draft.file),))

    def _input(self, name: str) -> nodes.Input:
        """Declare an input. A tested value that its list lacks is added, with a warning."""
        declared, kind = self.draft.inputs[name], self.kinds.of(name)
        values = _listed(declared.values, kind)
        if values and (unlisted := [value for value in self._tested[name] if value not in values]):
            shown = ", ".join(map(format_value, unlisted))
            warn(f"{self.draft.file}: {format_name(name)} is tested for {shown}, which its list lacks")
            values = (*values, *unlisted)
        return nodes.Input(name, kind, values, declared.ask, declared.optional)

    def _outputs(self, root: nodes.Node) -> tuple[nodes.Output, ...]:
        """Declare the outputs. A list gains the values that rules return, and goes if one is computed."""
        rules = [results(terminal) for terminal in terminals(root)]
        outputs = []
        for position, (name, declared) in enumerate(self.draft.outputs.items()):
            kind = self.kinds.of(position)
            values = _listed(declared.values, kind)
            answers = [rule[position] for rule in rules]
            if any(isinstance(answer, nodes.ComputedLeaf) and answer.expression for answer in answers):
                values = None
            elif values:
                returned = [answer.value for answer in answers if isinstance(answer, nodes.Leaf)]
                values = tuple(dict.fromkeys([*values, *returned]))
            if name in self.draft.inputs:
                old, name = name, unused_name(f"new_{name}", self.taken)
                warn(
                    f"{self.draft.file}: {format_name(old)} is an input, so the output is {format_name(name)}"
                )
            outputs.append(nodes.Output(name, kind, values, comments=self._mark(self.draft.root)))
        return tuple(outputs)

    def _lowered(self, expr: Expr) -> _Lowered:
        return fold_once(expr, self._combine, self._done)

    def _combine(self, expr: Expr, inner: list[_Lowered]) -> _Lowered:
        """Lower one operation, given its lowered operands."""
        op, operands = expr.op, expr.operands
        if op == "constant":
            return self._constant(expr)
        if op == "name":
            return nodes.Reference(expr.text or "", self.kinds.of(expr))
        if op == "as":
            return inner[0]
        if op == "case":
            return self._case(operands, inner)
        if op == "rule":
            return self._rule(expr, inner)
        if op in ("and", "or", "not", "is true"):
            return self._logic(op, list(map(self._test, inner, operands)))
        if op == "same" and any(operand.is_null for operand in operands):
            other = 1 if operands[0].is_null else 0
            return self._is_missing(self._value(inner[other], operands[other]))
        values = list(map(self._operand, inner, operands))
        if op == "is missing":
            return self._is_missing(values[0])
        if op == "in":
            return self._member(values[0], [cast(nodes.Constant, listed).value for listed in values[1:]])
        if op == "same":
            return self._same(*values)
        if op in (*COMPARISONS, "coalesce", "min", "max") and all(map(_is_date_constant, values)):
            # Written without another date beside them, they would be text.
            return nodes.Constant(FUNCTIONS[op].scalar(*(cast(nodes.Constant, day).value for day in values)))
        if op in COMPARISONS:
            return self._compare(op, *values)
        if op == "difference":
            op, values = ("days", values[::-1]) if values[0].kind == "date" else ("-", values)
        if op == "negate" and isinstance(values[0], nodes.Constant):
            return nodes.Constant(-cast(float, values[0].value))
        while len(values) > MAX_ARGUMENTS:
            groups = [values[start : start + MAX_ARGUMENTS] for start in range(0, len(values), MAX_ARGUMENTS)]
            values = [
                nodes.Call(op, tuple(group), group[0].kind) if len(group) > 1 else group[0]
                for group in groups
            ]
        return nodes.Call(op, tuple(values), self.kinds.of(expr))

    def _constant(self, expr: Expr) -> nodes.Constant | nodes.ComputedLeaf:
        kind = self.kinds.of(expr)
        value = next((reading for reading in expr.readings if nodes.kind_of(reading) == kind), None)
        if kind == "number" and isinstance(expr.value, str):
            warn(f"{expr.place}: the text {format_value(expr.value)} is read as a number")
        return MISSING if value is None else nodes.Constant(value)

    def _case(self, operands: Sequence[Expr], inner: Sequence[_Lowered]) -> nodes.Node:
        branches = []
        for index in range(0, len(operands) - 1, 2):
            condition = self._test(inner[index], operands[index]).holds
            body = self._node(inner[index + 1], operands[index + 1])
            branches.append(nodes.Branch(condition, body, comments=self._branch_comments(operands[index])))
        otherwise = self._node(inner[-1], operands[-1])
        return decision(
            [*branches, nodes.Branch(None, otherwise, comments=self._branch_comments(operands[-1]))]
        )

    def _branch_comments(self, expr: Expr) -> nodes.Comments:
        return self._mark(expr) if self._marks_places else _comments(expr.comments)

    def _rule(self, expr: Expr, inner: Sequence[_Lowered]) -> nodes.Node:
        leaves = [
            lowered if lowered is MISSING else self._leaf(self._value(lowered, operand))
            for lowered, operand in zip(inner, expr.operands, strict=True)
        ]
        rule: Any = nodes.MultiLeaf(cast(Any, tuple(leaves))) if len(leaves) > 1 else leaves[0]
        return cast(nodes.Node, replace(rule, reason=expr.text)) if expr.text else rule

    def _node(self, lowered: _Lowered, expr: Expr) -> nodes.Node:
        return lowered if isinstance(lowered, nodes.Node) else self._leaf(self._value(lowered, expr))

    def _leaf(self, value: nodes.Expression) -> nodes.Leaf | nodes.ComputedLeaf:
        return nodes.Leaf(value.value) if isinstance(value, nodes.Constant) else nodes.ComputedLeaf(value)

    def _value(self, lowered: _Lowered, expr: Expr) -> nodes.Expression:
        """Return it as an expression. A decision, and a missing constant, need a `let` to stand in one."""
        if isinstance(lowered, _Test):
            return self.namer.as_value(lowered.exact)
        if not isinstance(lowered, nodes.Node):
            return lowered
        kind = self.kinds.of(expr)
        key = kind if expr.is_null else expr
        stem = f"missing_{kind}" if expr.is_null else f"{self._owner}_part"
        if key not in self._hoisted:
            self._hoisted[key] = self._define(stem, self._cases(lowered, expr), expr)
        return self._hoisted[key]

    def _operand(self, lowered: _Lowered, expr: Expr) -> nodes.Expression:
        """Return the value, under a name if it is long and may be repeated. A test of a test repeats it."""
        if expr in self._hoisted:
            return self._hoisted[expr]
        value = self._value(lowered, expr)
        is_repeated = isinstance(lowered, _Test) or (isinstance(lowered, nodes.Call) and self._uses[expr] > 1)
        if is_repeated and len(format_expression(value, self.namer.anonymous)) > _MAX_REPEATED:
            value = self._hoisted[expr] = self._define(f"{self._owner}_part", value, expr)
        return value

    def _define(self, stem: str, value: nodes.Expression, expr: Expr) -> nodes.Reference:
        """Add a `let` for the value of `expr`, with an unused name."""
        name = unused_name(stem, self.taken, self.namer.anonymous)
        self.taken.add(name)
        self.lets.append(nodes.Let(name, value, comments=self._mark(expr)))
        return nodes.Reference(name, value.kind)

    def _cases(self, lowered: _Lowered, expr: Expr) -> nodes.Cases:
        """Return it as the block of a `let`, with a branch that is never taken if its type needs showing."""
        root, kind = self._node(lowered, expr), self.kinds.of(expr)
        if (example := self._typed_return(root, kind)) is not None:
            never = self.namer.as_condition(nodes.Constant(False))
            root = decision([nodes.Branch(never, example), nodes.Branch(None, root)])
        return nodes.Cases(map_tree(root, _reason_as_comment), kind)

    def _typed_return(self, root: nodes.Node, kind: Kind) -> nodes.Terminal | None:
        """Return a leaf that shows a block's type, if none of its own does.

        A quoted date does not show it, since it would pass for text.
        """
        values = [end for end in terminals(root) if not isinstance(end, nodes.ComputedLeaf) or end.expression]
        if kind == "date" and all(isinstance(end, nodes.Leaf) for end in values):
            for name in self.draft.inputs:
                if self.kinds.of(name) == "date":
                    return nodes.ComputedLeaf(nodes.Reference(name, kind))
        return None if values else nodes.Leaf(_EXAMPLES[kind])

    def _test(self, lowered: _Lowered, expr: Expr) -> _Test:
        if isinstance(lowered, _Test):
            return lowered
        return _exact_test(self.namer.as_condition(self._value(lowered, expr)))

    def _logic(self, op: str, tests: Sequence[_Test]) -> _Test:
        exact, holds, fails = zip(*tests, strict=True)
        if op == "not":
            return _Test(negate(exact[0]), fails[0], holds[0])
        if op == "is true":
            return self._is_true(holds[0])
        join, dual = (all_of, any_of) if op == "and" else (any_of, all_of)
        if all(test.exact is test.holds for test in tests):
            return _exact_test(join(exact))
        return _Test(join(exact), join(holds), dual(fails))

    def _is_true(self, holds: nodes.Condition) -> _Test:
        """Return the test that is false wherever `holds` is false or unknown."""
        if isinstance(holds, nodes.Compare | nodes.Member):
            exact = all_of([holds, nodes.IsMissing(holds.name, negated=True)])
        else:
            operands = self.namer.as_value(holds), nodes.Constant(False)
            exact = self.namer.as_condition(nodes.Call("coalesce", operands, "boolean"))
        return _Test(exact, holds, complement(holds))

    def _is_missing(self, value: nodes.Expression) -> _Test:
        return _exact_test(nodes.IsMissing(self.namer.name(value)))

    def _member(self, subject: nodes.Expression, listed: Sequence[Value]) -> _Test:
        name, values = self.namer.name(subject), dict.fromkeys(listed)
        self._tested[name] |= values
        return _exact_test(
            nodes.Member(name, tuple(values)) if len(values) > 1 else nodes.Compare(name, "==", listed[0])
        )

    def _compare(self, op: str, left: nodes.Expression, right: nodes.Expression) -> _Test:
        if isinstance(left, nodes.Constant) and not isinstance(right, nodes.Constant):
            op, left, right = MIRRORED[op], right, left
        if not isinstance(right, nodes.Constant):
            return _exact_test(self.namer.as_condition(nodes.Call(op, (left, right), "boolean")))
        name = self.namer.name(left)
        self._tested[name][right.value] = None
        return _exact_test(nodes.Compare(name, cast(nodes.Comparison, op), right.value))

    def _same(self, left: nodes.Expression, right: nodes.Expression) -> _Test:
        """Return the equality test under which two missing values are equal."""
        equal = self._is_true(self._compare("==", left, right).holds)
        if isinstance(left, nodes.Constant) or isinstance(right, nodes.Constant):
            return equal
        return self._logic("or", [equal, self._logic("and", [*map(self._is_missing, (left, right))])])


def _exact_test(condition: nodes.Condition) -> _Test:
    """Return the test for a condition that has no shorter form."""
    is_bare = isinstance(condition, nodes.Compare) and condition.value is True
    if isinstance(condition, nodes.Compare | nodes.Member | nodes.IsMissing) and not is_bare:
        return _Test(condition, condition, opposite(condition))
    return _Test(condition, condition, negate(condition))


def _is_date_constant(value: nodes.Expression) -> bool:
    return isinstance(value, nodes.Constant) and value.kind == "date"


def _listed(values: tuple[Value, ...] | None, kind: Kind) -> tuple[Value, ...] | None:
    """Return the declared values, for text only: on a number output a list would mean classes."""
    return values if values and kind == "text" and all(isinstance(value, str) for value in values) else None


def _reason_as_comment(terminal: nodes.Terminal) -> nodes.Terminal:
    """Turn a reason into a comment, since a `return` in a `let` can give none."""
    if isinstance(terminal, nodes.Leaf | nodes.ComputedLeaf) and terminal.reason:
        return replace(terminal, reason=None, comments=_comments([terminal.reason]))
    return terminal


def _comments(texts: Sequence[str]) -> nodes.Comments:
    lines = (line.strip() for text in texts for line in text.splitlines())
    return nodes.Comments(above=tuple(f"# {printable(line)}" for line in lines if line))
