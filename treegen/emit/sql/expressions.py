"""Expressions in SQL: `let`s and computed predictions."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import count
from typing import TypeAlias, assert_never

from treegen.emit.sql import decimals, ranges
from treegen.emit.sql.conditions import OPERATORS, CaseWriter, write_predicate
from treegen.emit.sql.names import HELPER_PREFIX
from treegen.emit.sql.scope import NULL, NeedsSteps, Reading, SqlScope, Term, indented, latest_step
from treegen.errors import ExportError
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import as_tree, fold_expression, names_read
from treegen.rules.ast.functions import ARITHMETIC, COMPARISONS, FUNCTIONS
from treegen.rules.ast.nodes import Kind, Program
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime.ensembles import first_float
from treegen.rules.syntax.literals import format_name
from treegen.rules.syntax.precedence import ATOM, COMPARISON, INFIX, PRODUCT, SUM

_SHORT = 40
"""Characters of an argument that may be written more than once, where it could be named."""
_LONGEST_INLINE = 200
_LONGEST_READABLE = 1_000
_LONGEST = 50_000
"""Characters. Each let that uses the one before it twice doubles the length."""
_LONGEST_BRANCH = 400
_NEGLIGIBLE = 1e-99
"""So small that it rounds to 0, and so large that the nudge of `round` does not underflow."""

Chooser: TypeAlias = Callable[[Sequence[Term]], Term]
"""Writes the CASE that picks one of some terms."""


class ExpressionWriter:
    """Writes `let`s and computed predictions.

    With no steps in the scope, a value is written out wherever it is used, until that grows too long.
    """

    def __init__(self, scope: SqlScope, program: Program, can_name: bool, why: bool = False) -> None:
        """`can_name` is whether the caller can start again with steps."""
        # The words of `why` tell an unknown condition from a false one, even where no rule does.
        self._three_valued = set(program.kinds) if why else queries.three_valued(program)
        self._scope, self._dialect, self._program = scope, scope.dialect, program
        self._can_name = can_name
        self._longest = _LONGEST_READABLE if can_name else _LONGEST
        self._label = ""
        """What the names of its parts begin with, for the expression being written."""
        self._subject = ""
        """What an error calls that expression."""
        self._variables = count(1)
        self._may_write_out = scope.steps is None and scope.dialect.layout == "json_table"
        """Whether one `as_decimal` may do without names, which a JSON_TABLE makes ten times as slow."""

    def add_let(self, let: nodes.Let) -> None:
        scope, expression = self._scope, let.expression
        self._label, self._subject = let.name, _described(let)
        if isinstance(expression, nodes.Condition) and let.name not in self._three_valued:
            term = self._predicate(expression)
        else:
            term = self._term(expression)
        if isinstance(expression, nodes.Constant) and not let.anonymous:
            term = term._replace(sql=scope.labelled(term.sql, let.name))
        is_inline = (
            isinstance(expression, nodes.Constant)
            or (isinstance(expression, nodes.Reference) and let.name in scope.unsettled)
            or (let.anonymous and len(term.sql) <= _LONGEST_INLINE and not self._is_too_deep(term))
        )
        if scope.steps is not None and not is_inline:
            term = scope.name(let.name, scope.as_value(term))
        elif let.name not in queries.arithmetic_lets(self._program):
            term = self._within_limits(term)
        reading = scope.reading(term)
        if is_inline and (argument := self._only_source_of_null(expression)):
            reading = reading._replace(nullable=argument.nullable)
        is_test = term.binding == COMPARISON and isinstance(expression, nodes.Call)
        scope.readings[let.name] = reading._replace(predicate=term.sql) if is_test else reading

    def _only_source_of_null(self, expression: nodes.Expression) -> Reading | None:
        """Return the text or date that a call such as `length(x)` is missing with, and only with."""
        match expression:
            case nodes.Call(function, (nodes.Reference(name),)) if FUNCTIONS[function].missing == "strict":
                argument = self._scope.readings[name]
                return None if argument.kind == "number" else argument
        return None

    def value(self, expression: nodes.Expression, output: str) -> Term:
        """Write an expression of a `return` as it is, for more to be computed from it."""
        self._begin_output(output)
        return self._operand(expression)

    def one_of(self, expressions: Sequence[nodes.Expression], output: str, choose: Chooser) -> Term:
        """Write the value that `choose` picks, of these expressions of `return`s."""
        self._begin_output(output)
        return self._one_of(expressions, choose)

    def _begin_output(self, output: str) -> None:
        self._label, self._subject = output, f"a computed {format_name(output)}"

    def rounded(self, number: Term, like: nodes.Call) -> Term:
        """Round the number to the digits of this call of `round`."""
        return self._call(like, [number])

    def prediction(self, expression: nodes.Expression, output: str, *, is_reused: bool) -> Term:
        return self.as_result(self.value(expression, output), is_reused=is_reused)

    def as_result(self, term: Term, *, is_reused: bool) -> Term:
        """Write a computed value as a column holds it: NULL for NaN, and zero without a sign."""
        term = self._without_nan(term)
        if term.kind == "number" and term.range.may_be_minus_zero:
            term = term._replace(sql=f"{term.sql} + {self._scope.literal(0.0)}", binding=SUM)
        return self._within_limits(self._repeatable(term) if is_reused else term)

    def is_label(self, prediction: Term, label: nodes.Value) -> str:
        """Write the label's probability: 1 or 0, or NULL for a missing prediction."""
        test = self._compared("==", [prediction, self._constant(label)]).sql
        one, zero = self._scope.literal(1.0), self._scope.literal(0.0)
        return f"CASE WHEN {test} THEN {one} WHEN NOT ({test}) THEN {zero} END"

    def _term(self, expression: nodes.Expression) -> Term:
        return fold_expression(expression, self._part)

    def _operand(self, expression: nodes.Expression | None) -> Term:
        if expression is None:
            return Term(NULL)
        return self._within_limits(self._scope.as_value(self._term(expression)))

    def _part(self, part: nodes.Expression, operands: list[Term]) -> Term:
        match part:
            case nodes.Constant(value, alias):
                term = self._constant(value)
                return term._replace(sql=self._scope.labelled(term.sql, alias))
            case nodes.Reference(name):
                return self._scope.readings[name].term
            case nodes.Call():
                return self._call(
                    part, [self._within_limits(self._scope.as_value(operand)) for operand in operands]
                )
            case nodes.Lookup():
                return self._lookup(part)
            case nodes.Boolean() | nodes.Cases():
                return self._cases(part)
        assert_never(part)

    def _constant(self, value: nodes.Value) -> Term:
        return Term(self._scope.literal(value), kind=nodes.kind_of(value), range=ranges.of_constant(value))

    def _step_of(self, expression: nodes.Expression) -> int:
        readings = self._scope.readings
        return latest_step([readings[name].term for name in names_read(expression) if name in readings])

    def _predicate(self, condition: nodes.Condition) -> Term:
        """Write SQL that is true just where the condition is. It may give false for unknown."""
        predicate = write_predicate(self._scope, condition)
        step = self._step_of(condition)
        return Term(predicate.sql, step, binding=COMPARISON, nesting=predicate.depth, kind="boolean")

    def _cases(self, expression: nodes.Cases | nodes.Condition) -> Term:
        root = as_tree(expression)
        results = list(map(_result, terminals(root)))
        return self._one_of(results, partial(self._decision, expression, root))

    def _one_of(self, results: Sequence[nodes.Expression | None], choose: Chooser) -> Term:
        """Write a choice of results. With steps they share one `as_decimal`, by a choice of sizes."""
        if self._scope.steps is None or not any(map(decimals.is_settling, results)):
            return choose(list(map(self._operand, results)))
        numbers, sizes = [], []
        has_own_sizes = True
        for result in results:
            match result:
                case nodes.Call("as_decimal", (number,)):
                    numbers.append(self._operand(number))
                    sizes.append(self._unsigned(numbers[-1]))
                case nodes.Call("as_decimal", (number, size)):
                    numbers.append(self._operand(number))
                    sizes.append(self._operand(size))
                    has_own_sizes = False
                case _:
                    numbers.append(self._operand(result))
                    sizes.append(Term(NULL))
                    has_own_sizes &= result is None
        return self._settled(choose(numbers), None if has_own_sizes else choose(sizes))

    def _decision(self, expression: nodes.Piecewise, root: nodes.Node, leaves: Sequence[Term]) -> Term:
        dialect = self._dialect
        self._allow_for(len(leaves))
        below = max(leaf.depth for leaf in leaves)
        room = dialect.case_depth if self._scope.steps else dialect.nesting - 1
        writer = CaseWriter(self._scope, root, room - below)
        sql = writer.write([leaf.sql for leaf in leaves])
        # A CASE whose branches all agree has become their one value.
        only = next((leaf for leaf in leaves if leaf.sql == sql), None)
        if only is not None:
            return only if sql != NULL else Term(dialect.null(expression.kind), kind=expression.kind)
        return Term(
            sql,
            max(latest_step(leaves), self._step_of(expression)),
            height=1 + max(leaf.height for leaf in leaves),
            nesting=writer.depth + below,
            kind=expression.kind,
            range=ranges.either([leaf.range for leaf in leaves]),
        )

    def _lookup(self, lookup: nodes.Lookup) -> Term:
        dialect, literal = self._dialect, self._scope.literal
        key = self._within_limits(self._scope.readings[lookup.name].term)
        # Engines copy the key into every branch.
        key = self._repeatable(key)
        subject, side = key.sql, "{0}"
        if key.kind == "text":
            side = dialect.comparable_text
            subject = side.format(dialect.exact_text.format(key.sql))
        elif dialect.lists_negative_zero:
            subject = f"{key.sql} + {literal(0.0)}"
        self._allow_for(len(lookup.entries))
        branches = "".join(
            f"\n  WHEN {side.format(literal(listed))} THEN {literal(value)}"
            for listed, value in lookup.entries
        )
        sql = f"CASE {indented(subject)}{branches}\nEND"
        found = ranges.either([ranges.of_constant(value) for _, value in lookup.entries])
        return self._around(sql, [key], 1, lookup.kind)._replace(range=found._replace(may_be_null=True))

    def _call(self, call: nodes.Call, operands: list[Term]) -> Term:
        name = call.function
        if name in COMPARISONS:
            return self._compared(name, list(map(self._without_nan, operands)))
        if name == "as_decimal":
            return self._settled(*operands)
        if name == "coalesce":
            operands = [*map(self._without_nan, operands[:-1]), operands[-1]]
        elif name in ("min", "max"):
            operands = list(map(self._without_nan, operands))
        elif name == "round":
            operands = operands[:1]
        if name in ARITHMETIC:
            term = self._arithmetic(call, operands)
        else:
            term = self._spelled(self._pattern(call, operands), operands, call.kind)
        if call.kind == "boolean" and name != "coalesce":
            term = term._replace(binding=COMPARISON)
        return term._replace(range=ranges.of_call(name, [operand.range for operand in operands]))

    def _pattern(self, call: nodes.Call, operands: list[Term]) -> str:
        name, dialect = call.function, self._dialect
        places = [f"{{{place}}}" for place in range(len(operands))]
        if name == "coalesce":
            return f"COALESCE({', '.join(places)})"
        if name in ("min", "max"):
            pattern = self._extreme(name, places)
            known = [
                f"{place} IS NOT NULL"
                for place, operand in zip(places, operands, strict=True)
                if operand.range.may_be_null
            ]
            if dialect.greatest_skips_null and known and not dialect.avoids_subqueries:
                return f"CASE WHEN {' AND '.join(known)} THEN {pattern} END"
            return pattern
        if name == "round":
            return self._rounding(call, operands[0].range)
        if name not in dialect.functions:
            raise ExportError(
                f"{dialect.title} has no exact form of the function {name}, which {self._subject} uses; "
                "compute that value beforehand, and make it an input"
            )
        return dialect.functions[name]

    def _extreme(self, name: str, arguments: Sequence[str]) -> str:
        """Write the least of the arguments for `min`, or the greatest. As a CASE it is NULL if any is."""
        dialect = self._dialect
        if not dialect.avoids_subqueries:
            return (dialect.least if name == "min" else dialect.greatest)(arguments)
        operator = "<=" if name == "min" else ">="
        branches = []
        for position, argument in enumerate(arguments):
            others = [*arguments[:position], *arguments[position + 1 :]]
            tests = " AND ".join(f"{argument} {operator} {other}" for other in others)
            branches.append(f"WHEN {tests} THEN {argument}")
        return f"CASE {' '.join(branches)} END"

    def _arithmetic(self, call: nodes.Call, operands: list[Term]) -> Term:
        height = 1 + max(operand.height for operand in operands)
        if call.function == "negate":
            # Two minus signs together would start a comment.
            (inner,) = operands
            inner = inner.grouped() if inner.binding < ATOM or inner.sql.startswith("-") else inner
            return inner._replace(sql=f"-{inner.sql}", height=height, binding=PRODUCT)
        binding = INFIX[call.function].binding
        left, right = operands
        left = left.grouped() if left.binding < binding else left
        # Floating-point operators are not associative, so the right side keeps its parentheses.
        right = right.grouped() if right.binding <= binding else right
        if binding == PRODUCT and right.sql.startswith("-") and self._dialect.semantics.minus_binds_loosely:
            right = right.grouped()
        if call.function == "/" and right.range.has_zero:
            right = right._replace(sql=self._dialect.divisor.format(right.sql))
        return Term(
            f"{left.sql} {call.function} {right.sql}",
            latest_step(operands),
            height,
            0 if self._dialect.only_case_nests else max(left.parentheses, right.parentheses),
            binding,
            max(left.nesting, right.nesting),
        )

    def _compared(self, operator: str, operands: list[Term]) -> Term:
        left, right = "{0}", "{1}"
        if operands[0].kind == "text":
            side, exact = self._dialect.comparable_text, self._dialect.exact_text
            left, right = side.format(exact.format(left)), side.format(exact.format(right))
        pattern = f"{left} {OPERATORS.get(operator, operator)} {right}"
        return self._spelled(pattern, operands, "boolean")._replace(binding=COMPARISON)

    def _rounding(self, call: nodes.Call, rounded: ranges.Range) -> str:
        """Return the pattern of the language's own `round`, since ROUND differs from engine to engine."""
        match call.arguments:
            case (_, nodes.Constant(float(digits))):
                scale = float(10 ** int(digits))
            case _:
                scale = 1.0
        dialect, number = self._dialect, self._scope.literal
        size, sign = "ABS({0})", "" if rounded.low >= 0 else "SIGN({0}) * "
        nudged = dialect.greatest([size, number(_NEGLIGIBLE)]) if "underflow" in dialect.raises_on else size
        nudge = self._extreme("min", [f"{nudged} * {number(scale * 2.0**-50)}", number(2.0**-10)])
        up, down = ("", "") if scale == 1 else (f" * {number(scale)}", f" / {number(scale)}")
        formula = sign + dialect.small_floor.format(f"{size}{up} + ({number(0.5)} + {nudge})") + down
        return f"CASE WHEN {size} < {number(_whole_from(scale))} THEN {formula} ELSE {{0}} END /* round */"

    def _settled(self, number: Term, size: Term | None = None) -> Term:
        """Write `as_decimal`. With steps, the number, its size and their scale are each computed once."""
        scope = self._scope
        is_written_out, self._may_write_out = self._may_write_out, False
        if is_written_out:
            self._longest = max(self._longest, self._dialect.longest_unchained)

        def named(term: Term, role: str) -> Term:
            return term if is_written_out or scope.is_named(term) else self._named(term, role)

        number = named(number, "float")
        size = self._unsigned(number) if size is None else named(size, "size")
        spelled = partial(self._spelled, kind="number", may_repeat=is_written_out)
        scale = named(spelled(decimals.scale_pattern(scope.literal), [size]), "scale")
        factor = number if number.binding == ATOM else number.grouped()
        pattern = decimals.settling_pattern(scope.literal, self._dialect)
        term = spelled(pattern, [factor, size, scale])
        return term._replace(range=ranges.of_call("as_decimal", [number.range]))

    def _unsigned(self, number: Term) -> Term:
        return self._spelled(self._dialect.functions["abs"], [number], "number")

    def _without_nan(self, term: Term) -> Term:
        if not term.may_be_nan or self._dialect.without_nan == "{0}":
            return term._replace(range=term.range.without_nan())
        # Some engines expand NULLIF into a CASE with two copies, which would multiply.
        term = self._repeatable(term) if "NULLIF" in term.sql else term
        known = self._spelled(self._dialect.without_nan, [term], "number")
        return known._replace(range=term.range.without_nan())

    def _spelled(self, pattern: str, operands: Sequence[Term], kind: Kind, may_repeat: bool = False) -> Term:
        """Fill the operands into a pattern. Unless `may_repeat`, a long one is computed only once."""
        dialect, arguments, bound = self._dialect, [], {}
        can_bind = dialect.bind and self._scope.steps is None and kind != "boolean"
        for place, operand in enumerate(map(self._within_limits, operands)):
            if pattern.count(f"{{{place}}}") > 1 and not may_repeat:
                operand = self._repeatable(operand)
                if can_bind and not dialect.avoids_subqueries and len(operand.sql) > _LONGEST_INLINE:
                    name = f"{HELPER_PREFIX}value_{next(self._variables)}"
                    bound[name] = operand
                    operand = Term(name, kind=operand.kind)
            arguments.append(operand)
        sql = pattern.format(*(indented(argument.sql) for argument in arguments))
        term = self._around(sql, arguments, _levels(pattern, dialect.only_case_nests), kind)
        # Calls in calls take as much of an engine's stack as a chain of operators does.
        term = term._replace(height=term.height + pattern.partition("{")[0].count("("))
        for name, value in bound.items():
            sql = dialect.bind.format(name=name, value=indented(value.sql), body=indented(term.sql))
            term = self._around(sql, [term, value], int(not dialect.only_case_nests), kind)
        return term

    @staticmethod
    def _around(sql: str, operands: Sequence[Term], levels: int, kind: Kind) -> Term:
        """Return the term for SQL that nests the operands `levels` deep."""
        return Term(
            sql,
            latest_step(operands),
            height=levels + max(operand.height for operand in operands),
            nesting=levels + max(operand.depth for operand in operands),
            kind=kind,
        )

    def _repeatable(self, term: Term) -> Term:
        """Name the term if it is long, so that nested functions do not multiply the size of the SQL."""
        return term if len(term.sql) <= _SHORT else self._named(term, "part")

    def _named(self, term: Term, role: str) -> Term:
        """Give the term a name, if it can have one."""
        if not self._can_name:
            return term
        if self._scope.steps is None:
            raise NeedsSteps(f"{self._subject} repeats a long expression")
        return self._scope.name(f"{self._label}_{role}", term)

    def _allow_for(self, branches: int) -> None:
        """Raise the limit on length for a CASE, since a long list is no runaway growth."""
        if not self._can_name:
            self._longest += _LONGEST_BRANCH * branches

    def _is_too_deep(self, term: Term) -> bool:
        dialect = self._dialect
        return (
            term.height >= dialect.terms
            or term.parentheses >= dialect.parentheses - 1
            or term.depth >= dialect.nesting
        )

    def _within_limits(self, term: Term) -> Term:
        """Return the term or, if it is too deep to nest further, a name for its value."""
        scope = self._scope
        if not self._is_too_deep(term):
            if scope.steps is None and len(term.sql) > self._longest:
                raise NeedsSteps(f"{self._subject} is too long when it is written out in full")
            return term
        if scope.steps is None:
            raise NeedsSteps(f"{self._subject} nests deeper than one expression may")
        return scope.carried(f"{self._label}_part", scope.as_value(term))


def _result(end: nodes.Terminal) -> nodes.Expression | None:
    if isinstance(end, nodes.ComputedLeaf):
        return end.expression
    return nodes.Constant(end.value) if isinstance(end, nodes.Leaf) else None


def _described(let: nodes.Let) -> str:
    return f"`{let.name}`" if let.anonymous else f"the let {format_name(let.name)}"


@cache
def _whole_from(scale: float) -> float:
    """Return the least number that `round` leaves as it is. A test of the product could overflow."""
    return first_float(lambda number: number * scale >= 2.0**52, 0.0, 2.0**53)


@cache
def _levels(pattern: str, only_case: bool) -> int:
    """Estimate how deep the pattern nests its arguments."""
    if only_case:
        return len(re.findall(r"\b(CASE|COALESCE)\b", pattern))
    before = (pattern[: found.start()] for found in re.finditer(r"\{\d+\}", pattern))
    return min(3, max(text.count("(") - text.count(")") + ("CASE" in text) for text in before))
