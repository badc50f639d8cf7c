"""From the syntax of an expression to its typed tree, in which every test is of a name."""

import re
from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

from treegen.errors import nearest, plural
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import MIRRORED, all_of, any_of, negate
from treegen.rules.ast.functions import FUNCTIONS
from treegen.rules.ast.limits import MAX_ARGUMENTS
from treegen.rules.ast.nodes import Kind, Value
from treegen.rules.ast.walk import fold
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name, format_value, parse_date
from treegen.rules.syntax.scope import A_VALUE, EXAMPLE, NAMES, Domain, Scope
from treegen.rules.syntax.statements import Syntax
from treegen.rules.syntax.syntax_errors import NAMED_FUNCTIONS, function_advice

_ORDERINGS = ("<", "<=", ">", ">=")
_LISTINGS = ("values", "entries")
_ANY = Domain("", None)
_STAND_IN = nodes.IsMissing("")


class _Operand(NamedTuple):
    """A part of an expression, with its typed tree if it has been read.

    A name or a literal waits to be read until its place is known, which makes for better advice.
    """

    syntax: Syntax
    expression: nodes.Expression | None = None
    """None after an error too."""
    used_as: Kind = "number"
    """The type that its place suggests, for the advice if it is an unknown name."""


class TypeChecker:
    """Turns the syntax of expressions into typed trees.

    A part with an error gives None, and nothing more is said of the expressions around it.
    """

    def __init__(self, scope: Scope, lets: list[nodes.Let]) -> None:
        self.scope = scope
        self.namer = Namer(lets, scope.domains)
        self.score_numbers: set[str] = set()

    def expression(self, syntax: Syntax, wanted: Domain = _ANY) -> nodes.Expression | None:
        if syntax.kind == "NUMBER":
            return nodes.Constant(self.scope.number(syntax), at=self.scope.at(syntax))
        expression = self._read(self._typed(syntax), wanted)
        return expression and self.namer.as_value(expression)

    def condition(self, syntax: Syntax) -> nodes.Condition:
        return self._threshold(syntax) or self._condition(self._typed(syntax))

    def _threshold(self, syntax: Syntax) -> nodes.Compare | None:
        """Read `NAME < NUMBER` and its like quickly, as nearly every condition of a large model is one."""
        if syntax.kind != "compare":
            return None
        scope, (left, sign, right) = self.scope, syntax.children
        if left.kind != "NAME" or right.kind != "NUMBER" or (op := scope.text(sign)) not in _ORDERINGS:
            return None
        domain = scope.domains.get(name := scope.name(left))
        if domain is None or domain.kind != "number" or name in scope.constants:
            return None
        return nodes.Compare(name, cast(nodes.Comparison, op), scope.number(right), at=scope.at(syntax))

    def as_kind(self, expression: nodes.Expression, kind: Kind | None) -> nodes.Expression | None:
        """Return the expression if it has that type, else None. Text that spells a date becomes one."""
        if kind in (None, expression.kind):
            return expression
        if kind != "date":
            return None
        if isinstance(expression, nodes.Lookup):
            entries = [(key, day) for key, text in expression.entries if (day := parse_date(str(text)))]
            if len(entries) < len(expression.entries):
                return None
            return replace(expression, entries=tuple(entries))
        constant = self._constant(expression)
        if constant is None or (day := parse_date(str(constant.value))) is None:
            return None
        return replace(constant, value=day)

    def _typed(self, syntax: Syntax) -> _Operand:
        return fold(syntax, _parts, self._combine) if syntax.children else _Operand(syntax)

    def _combine(self, part: Syntax, inner: list[_Operand]) -> _Operand:
        """Type one part of an expression from its typed children."""
        if not inner:
            return _Operand(part)
        at = self.scope.at(part)
        expression: nodes.Expression | None
        match part.kind:
            case "compare":
                expression = self._threshold(part) or self._compare(*inner, at=at)
            case "expression" | "conjunction":
                join = any_of if part.kind == "expression" else all_of
                expression = replace(join(list(map(self._condition, inner))), at=at)
            case "not":
                expression = replace(negate(self._condition(inner[0])), at=at)
            case "range":
                expression = self._range(*inner, at=at)
            case "in" | "not_in":
                expression = self._member(inner[0], inner[1].syntax, part.kind == "not_in", at)
            case "missing" | "not_missing":
                subject = self._value(inner[0])
                expression = subject and nodes.IsMissing(
                    self.namer.name(subject), part.kind == "not_missing", at=at
                )
            case "signed":
                expression = self._signed(self.scope.text(inner[0].syntax), inner[1], at)
            case "arithmetic":
                expression = self._arithmetic(part, *inner)
            case _:
                assert part.kind == "call"
                expression = self._call(part, inner[0].syntax, inner[1:])
        return _Operand(part, expression)

    def _read(self, operand: _Operand, wanted: Domain = _ANY) -> nodes.Expression | None:
        """Return an operand's expression, reading it now if it is a name or a literal."""
        scope, (part, expression, used_as) = self.scope, operand
        if part.kind in _LISTINGS:
            scope.error("wrong-type", part, "these entries are not in a lookup", "write lookup(KEY, {…})")
        if part.children:
            return expression
        if part.kind not in NAMES:
            return nodes.Constant(scope.literal(part), at=scope.at(part))
        name = scope.name(part)
        if name not in scope.domains and self._was_meant_as_value(name, wanted):
            scope.not_a_value(part, wanted)
            return None
        kind = scope.lookup(part, used_as).kind
        return kind and nodes.Reference(name, kind, at=scope.at(part))

    def _was_meant_as_value(self, word: str, wanted: Domain) -> bool:
        """Whether an unknown name is more likely a value without its quotes."""
        if self.scope.is_declared(word):
            return False
        if word.lower() in ("missing", "null", "none", "nan", "true", "false"):
            return True
        is_listed = nearest(word, map(str, wanted.known or ()), cutoff=0.8) is not None
        return wanted.kind == "text" and (is_listed or not nearest(word, self.scope.domains, cutoff=0.8))

    def _value(self, operand: _Operand, wanted: Domain = _ANY) -> nodes.Expression | None:
        expression = self._read(operand, wanted)
        return expression and self.namer.as_value(expression)

    def _constant(self, expression: nodes.Expression) -> nodes.Constant | None:
        """Return the constant of a literal, or of a `let` that is one."""
        if isinstance(expression, nodes.Reference) and expression.name in self.scope.constants:
            return nodes.Constant(self.scope.constants[expression.name], expression.name, at=expression.at)
        return expression if isinstance(expression, nodes.Constant) else None

    def _domain(self, operand: _Operand, expression: nodes.Expression | None) -> Domain:
        if isinstance(expression, nodes.Reference):
            return self.scope.domains[expression.name]
        return Domain(self._shown(operand), None if expression is None else expression.kind)

    def _shown(self, operand: _Operand) -> str:
        text = " ".join(self.scope.text(operand.syntax)[:200].split())
        return text if len(text) <= 60 else f"{text[:59]}…"

    def _beside(self, operand: _Operand, other: Syntax) -> _Operand:
        """Note the type that an operand should have, from the value, name or list it is compared with."""
        scope, part = self.scope, other.children[0] if other.kind == "values" else other
        if part.kind == "STRING":
            return operand._replace(used_as="date" if parse_date(scope.text(part)[1:-1]) else "text")
        if part.kind == "BOOLEAN":
            return operand._replace(used_as="boolean")
        declared = scope.domains.get(scope.text(part)) if part.kind == "NAME" else None
        return operand._replace(used_as=declared.kind) if declared and declared.kind else operand

    def _condition(self, operand: _Operand) -> nodes.Condition:
        expression = self._read(operand._replace(used_as="boolean"))
        if expression is None:
            return _STAND_IN
        if expression.kind != "boolean":
            shown = self._shown(operand)
            message = f"{shown} is {A_VALUE[expression.kind]}, so it is no condition on its own"
            self.scope.error(
                "wrong-type", operand.syntax, message, f"compare it: {shown} == {EXAMPLE[expression.kind]}"
            )
        return self.namer.as_condition(expression)

    def _compare(
        self, left: _Operand, sign: _Operand, right: _Operand, *, at: nodes.Span
    ) -> nodes.Expression | None:
        first = self._value(self._beside(left, right.syntax))
        second = self._value(self._beside(right, left.syntax), self._domain(left, first))
        return first and second and self._comparison(left, first, sign, right, second, at)

    def _comparison(
        self,
        left: _Operand,
        first: nodes.Expression,
        sign: _Operand,
        right: _Operand,
        second: nodes.Expression,
        at: nodes.Span,
    ) -> nodes.Expression | None:
        """Type a comparison. Against a constant it is a `Compare`, with the constant on the right."""
        scope = self.scope
        op = cast(nodes.Comparison, "==" if sign.syntax.kind == "EQUAL" else scope.text(sign.syntax))
        constant = self._constant(second)
        if (other := self._constant(first)) and (not constant or (constant.alias and not other.alias)):
            left, first, right, constant, op = right, second, left, other, MIRRORED[op]
        is_ordered, domain = op in _ORDERINGS, self._domain(left, first)
        if is_ordered and domain.kind in ("text", "boolean"):
            message = f"{self._shown(left)} is {domain.kind}, which has no order"
            scope.error("wrong-type", sign.syntax, message, "use `==`, `!=` or `in {…}`")
            return None
        if constant is None:
            return self._applied(op, sign.syntax, [left, right], [first, second], at)
        value = scope.checked(constant.value, right.syntax, domain, listed=not is_ordered)
        if value is True and op == "==" and constant.alias is None:
            return self.namer.as_condition(first)
        return nodes.Compare(self.namer.name(first), op, value, constant.alias, at=at)

    def _range(self, *operands: _Operand, at: nodes.Span) -> nodes.Expression | None:
        low, low_sign, middle, high_sign, high = operands
        for sign in (low_sign.syntax, high_sign.syntax):
            if self.scope.text(sign) not in ("<", "<="):
                self.scope.error(
                    "syntax", sign, "a range takes `<` or `<=`", "write it from low to high: 1 < x <= 5"
                )
                return None
        least, subject, greatest = map(self._value, (low, self._beside(middle, low.syntax), high))
        if not (least and subject and greatest):
            return None
        lower = self._comparison(low, least, low_sign, middle, subject, at)
        upper = lower and self._comparison(middle, subject, high_sign, high, greatest, at)
        return (
            lower
            and upper
            and nodes.And((self.namer.as_condition(lower), self.namer.as_condition(upper)), at=at)
        )

    def _member(
        self, operand: _Operand, listing: Syntax, negated: bool, at: nodes.Span
    ) -> nodes.Expression | None:
        scope, subject = self.scope, self._value(self._beside(operand, listing))
        domain = self._domain(operand, subject)
        if listing.kind == "values":
            values = scope.values(listing, domain)
            return subject and nodes.Member(self.namer.name(subject), values, negated, at=at)
        alias = scope.name(listing)
        if alias not in scope.sets:
            if (other := scope.lookup(listing)).kind is not None:
                fix = f"write contains({format_name(alias)}, {self._shown(operand)})"
                fix = fix if other.kind == domain.kind == "text" else "list the values in braces, or use `==`"
                scope.error("wrong-type", listing, f"{format_name(alias)} is not a set", fix)
            return None
        checked = []
        for value in scope.sets[alias]:
            errors = len(scope.log.found)
            checked.append(scope.checked(value, listing, domain, listed=False))
            if len(scope.log.found) > errors:
                return None
        return subject and nodes.Member(self.namer.name(subject), tuple(checked), negated, alias, at=at)

    def _signed(self, sign: str, operand: _Operand, at: nodes.Span) -> nodes.Expression | None:
        number = self._value(operand)
        if isinstance(number, nodes.Constant) and isinstance(number.value, float):
            return nodes.Constant(-number.value if sign == "-" else number.value, at=at)
        negated = number and self._applied("negate", operand.syntax, [operand], [number], at)
        return negated if sign == "-" else negated and number

    def _arithmetic(
        self, part: Syntax, left: _Operand, sign: _Operand, right: _Operand
    ) -> nodes.Expression | None:
        scope = self.scope
        if part.end - part.start == 10 and parse_date(day := scope.text(part)) and not self._is_in_let():
            scope.error("syntax", part, f"{day} would be a subtraction", f'put a date in quotes: "{day}"')
            return None
        first, second = self._value(left), self._value(right)
        op = scope.text(sign.syntax)
        if first is None or second is None:
            return None
        return self._applied(op, sign.syntax, [left, right], [first, second], scope.at(part))

    def _is_in_let(self) -> bool:
        """Whether this is a `let` of plain arithmetic, in which version 1 took `2024-01-31` for a
        subtraction.
        """
        return re.fullmatch(r"let\s[^=]*=[^<>=\"']*", self.scope.line.text) is not None

    def _call(self, part: Syntax, head: Syntax, operands: Sequence[_Operand]) -> nodes.Expression | None:
        scope, name = self.scope, self.scope.name(head)
        if name not in NAMED_FUNCTIONS:
            scope.error(
                "unknown-function", head, f"unknown function {format_name(name)}", function_advice(name)
            )
            return None
        if name == "lookup":
            return self._lookup(part, operands)
        if len(operands) > MAX_ARGUMENTS:
            message = f"more than {MAX_ARGUMENTS} arguments, which is the limit"
            scope.error("limit", head, message, f"nest the calls: {name}({name}(…), {name}(…))")
            return None
        if kinds := FUNCTIONS[name].signatures[0].for_count(len(operands)):
            operands = [operand._replace(used_as=kind) for operand, kind in zip(operands, kinds, strict=True)]
        arguments = [value for value in map(self._value, operands) if value is not None]
        if len(arguments) < len(operands):
            return None
        if name == "round" and len(arguments) == 2:
            digits = self._constant(arguments[1])
            if not (digits and digits.kind == "number" and digits.value in range(10)):
                message = "round takes a constant number of digits, from 0 to 9"
                fix = "write round(x, 2) for cents, or round(x / 100) * 100 for hundreds"
                scope.error("wrong-arguments", operands[1].syntax, message, fix)
                return None
            arguments[1] = digits
        return self._applied(name, head, operands, arguments, scope.at(part))

    def _lookup(self, part: Syntax, operands: Sequence[_Operand]) -> nodes.Expression | None:
        scope = self.scope
        if len(operands) != 2 or operands[1].syntax.kind != "entries":
            fix = 'write lookup(KEY, {"a": 1, "b": 2}); for a default, put that in coalesce(…, 0)'
            scope.error("wrong-arguments", part, "lookup takes a key, and entries in braces", fix)
            return None
        listing = operands[1].syntax
        key = self._value(self._beside(operands[0], listing.children[0]))
        if key is None:
            return None
        if key.kind not in ("text", "number"):
            message = f"{self._shown(operands[0])} is {A_VALUE[key.kind]}, and a key is text or a number"
            scope.error("wrong-type", operands[0].syntax, message, "use `let NAME:` over `if` and `return`")
            return None
        keys = self._domain(operands[0], key)
        results = scope.like_the_first("the first entry", listing.children[1:])
        entries: dict[Value, Value] = {}
        aliases = []
        for key_part, result_part in zip(listing.children[::2], listing.children[1::2], strict=True):
            listed, result = scope.constant(key_part, keys), scope.constant(result_part, results)
            if listed.value in entries:
                scope.error(
                    "duplicate", key_part, f"{format_value(listed.value)} is listed twice", "keep one"
                )
            entries[listed.value] = result.value
            aliases.append((listed.alias, result.alias))
        if results.kind is None:
            return None
        named = tuple(aliases) if any(map(any, aliases)) else ()
        # Tests of a score's number read its margin, and a lookup must read the number itself.
        is_score = isinstance(key, nodes.Reference) and key.name in self.score_numbers
        name = self.namer.new_name(key) if is_score else self.namer.name(key)
        return nodes.Lookup(name, tuple(entries.items()), named, at=scope.at(part))

    def _applied(
        self,
        name: str,
        head: Syntax,
        operands: Sequence[_Operand],
        arguments: list[nodes.Expression],
        at: nodes.Span,
    ) -> nodes.Expression | None:
        """Make the call by the first signature that the arguments fit, or log why none does."""
        signatures = FUNCTIONS[name].signatures
        mismatches: list[tuple[int, Kind]] = []
        for signature in signatures:
            if (kinds := signature.for_count(len(arguments))) is not None:
                fitted = list(map(self.as_kind, arguments, kinds))
                if all(fitted):
                    return nodes.Call(name, tuple(filter(None, fitted)), signature.result, at=at)
                place = fitted.index(None)
                mismatches.append((place, kinds[place]))
        if not mismatches:
            counts = sorted({len(signature.parameters) for signature in signatures})
            takes = " or ".join([*map(str, counts[:-1]), plural(counts[-1], "argument")])
            if signatures[0].variadic:
                takes = f"at least {takes}"
            message = f"{name} takes {takes}, not {len(arguments)}"
            self.scope.error("wrong-arguments", head, message, f"write {usage(name)}")
            return None
        place, kind = max(mismatches, key=lambda mismatch: mismatch[0])
        shown = list(map(self._shown, operands))
        title = name if name in NAMED_FUNCTIONS else f"`{'-' if name == 'negate' else name}`"
        message = (
            f"{shown[place]} is {A_VALUE[arguments[place].kind]}, and {title} needs {A_VALUE[kind]} here"
        )
        self.scope.error(
            "wrong-type", operands[place].syntax, message, _type_advice(name, shown, arguments, place, kind)
        )
        return None


def _parts(syntax: Syntax) -> Sequence[Any]:
    return () if syntax.kind in _LISTINGS else syntax.children


def usage(name: str) -> str:
    """Show how a function is called, as in `round(NUMBER) or round(NUMBER, NUMBER)`."""
    forms = []
    for signature in FUNCTIONS[name].signatures[:2]:
        parameters = ", ".join(kind.upper() for kind in signature.parameters)
        forms.append(f"{name}({parameters}, …)" if signature.variadic else f"{name}({parameters})")
    return " or ".join(forms)


def _type_advice(
    name: str, shown: list[str], arguments: list[nodes.Expression], place: int, wanted: Kind
) -> str:
    kinds, argument = [given.kind for given in arguments], arguments[place]
    if name == "-" and kinds[0] == "date" and kinds[1] != "number":
        return f"write days({shown[1]}, {shown[0]})"
    if name in ("+", "-") and "date" in kinds:
        return "count the days between two dates, as in days(ordered, due) <= 30"
    if name == "+" and kinds == ["text", "text"]:
        return "text cannot be joined; test each part, or give the joined text as an input"
    if isinstance(argument, nodes.Constant):
        return (
            f'put it in quotes: "{shown[place]}"'
            if wanted == "text"
            else f"write {A_VALUE[wanted]}, like {EXAMPLE[wanted]}"
        )
    if (argument.kind, wanted) == ("boolean", "number"):
        return "make it a number with `let NAME:` over `if`, `return 1` and `return 0`"
    if (argument.kind, wanted) == ("text", "number"):
        return f'declare it as a number, or give each text one: lookup({shown[place]}, {{"a": 1, "b": 2}})'
    return f"use {A_VALUE[wanted]}, or change the type in the declaration"


class Namer:
    """Names expressions, by adding an anonymous `let` to `lets` for each new one."""

    def __init__(self, lets: list[nodes.Let], taken: Container[str]) -> None:
        self._lets, self._taken = lets, taken
        self.anonymous = {let.name: let.expression for let in lets if let.anonymous}
        self._names: dict[tuple[str, Kind], str] = {
            (name.rstrip("'"), expression.kind): name for name, expression in self.anonymous.items()
        }

    def name(self, expression: nodes.Expression) -> str:
        """Return the name of a reference, or else that of the expression's anonymous `let`."""
        return expression.name if isinstance(expression, nodes.Reference) else self.new_name(expression)

    def new_name(self, expression: nodes.Expression) -> str:
        """Return the name of the expression's anonymous `let`, adding one if there is none."""
        key = format_expression(expression, self.anonymous), expression.kind
        if key not in self._names:
            name = key[0]
            while name in self._taken or name in self.anonymous:
                name += "'"
            self._names[key], self.anonymous[name] = name, expression
            self._lets.append(nodes.Let(name, expression, anonymous=True, at=expression.at))
        return self._names[key]

    def as_condition(self, expression: nodes.Expression) -> nodes.Condition:
        """Turn a boolean expression into a test of its name."""
        if isinstance(expression, nodes.Condition):
            return expression
        return nodes.Compare(self.name(expression), "==", True, at=expression.at)

    def as_value(self, expression: nodes.Expression) -> nodes.Expression:
        """Reverse `as_condition`, so that `b` and `b == true`, which print alike, are one node."""
        match expression:
            case nodes.Compare(name, "==", True, None):
                return self.anonymous.get(name) or nodes.Reference(name, "boolean", at=expression.at)
        return expression
