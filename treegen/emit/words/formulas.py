"""Expressions in plain words, such as "(kg × rate) rounded to 2 decimal places"."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, assert_never, cast

from treegen.emit.words.labels import ColumnTitle, definite, quoted, with_unit
from treegen.emit.words.locales import Language
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import OPPOSITE, fold_condition, without_not
from treegen.rules.ast.expressions import as_tree, fold_expression
from treegen.rules.ast.functions import COMPARISONS
from treegen.rules.ast.nodes import Call, Cases, Condition, Expression, Kind, Let, Lookup, Reference, Value
from treegen.rules.ast.walk import visit_branches
from treegen.rules.syntax.literals import plain_value
from treegen.rules.syntax.precedence import (
    ATOM,
    COMPARISON,
    INFIX,
    OR,
    PRODUCT,
    Code,
    Spelling,
    infix,
    joined,
)

_ARITHMETIC = INFIX | {"*": infix("×", PRODUCT), "/": infix("÷", PRODUCT)}
_POSTFIX_FUNCTIONS = ("lower", "upper", "trim", "coalesce")
"""Functions that are worded after their argument, and so need no brackets."""


class Claim(NamedTuple):
    """A test that reads as a sentence, in its three forms."""

    true: str
    false: str
    question: str


def word_test(test: nodes.Atom, words: Language, spell: Callable[[Value], str]) -> str:
    """Word a single test without its subject, as in "at most 5" or "anything but a or b".

    `spell` writes a value: a formula quotes its text, and a question gives a number its unit.
    """
    match test:
        case nodes.Compare(_, "==", value):
            return spell(value)
        case nodes.Compare(_, "!=", value):
            return words.other_than.format(spell(value))
        case nodes.Compare(_, op, value):
            return words.order(op, isinstance(value, datetime.date)).format(spell(value))
        case nodes.Member(_, values, negated):
            listed = words.series(list(map(spell, values)), words.either)
            return words.none_of.format(listed) if negated else listed
        case nodes.IsMissing(_, negated):
            return words.known if negated else words.unknown
    assert_never(test)


class FormulaWords:
    """Words the expressions of one program.

    An anonymous `let` has no name to go by, so its words stand wherever it is read.
    """

    def __init__(
        self,
        program: nodes.Program,
        words: Language,
        titles: Mapping[str, ColumnTitle],
        paper_test: Callable[[nodes.Atom], nodes.Atom],
    ) -> None:
        self._words, self._paper_test = words, paper_test
        self._names = {name: Code(with_unit(title, words)) for name, title in titles.items()}
        self.claims: dict[str, Claim] = {}
        for name, expression in program.anonymous.items():
            self._names[name] = self._code(expression)
            if isinstance(expression, Call) and self._is_claim(expression):
                self.claims[name] = self._claim(expression, list(map(self._code, expression.arguments)))

    def noun(self, name: str) -> str:
        return self._names[name].at_least(COMPARISON).text

    def text(self, expression: Expression) -> str:
        return self._code(expression).text

    def label(self, expression: Expression) -> Code:
        """Word a term of a sum. A lookup goes without its list."""
        if isinstance(expression, Lookup):
            return Code(self._words.entry_for.format(self._names[expression.name].at_least(ATOM).text))
        return self._code(expression)

    def spelling(self, call: Call) -> Spelling:
        """Return how a call is worded, with a place for each argument."""
        if call.function in _ARITHMETIC:
            return _ARITHMETIC[call.function]
        places = [Code(f"{{{place}}}") for place in range(len(call.arguments))]
        if call.function == "round" and isinstance(digits := call.arguments[-1], nodes.Constant):
            places[1:] = [Code(plain_value(digits.value)) for _ in places[1:]]
        worded = self._call(call, places)
        return Spelling(worded.text, worded.binding, (ATOM,) * len(places))

    def definition(self, let: Let) -> str:
        """Word a `let`. A decision or a lookup takes a line for each case, indented by two spaces a level."""
        words, name = self._words, self._names[let.name].text
        if not isinstance(let.expression, Cases | Lookup):
            return f"{name} = {self.text(let.expression)}"
        if not isinstance(root := as_tree(let.expression), nodes.Decision):
            return f"{name} = {self._ending(root)}"
        lines = [words.by_cases.format(name)]
        for branch, _, _, depth in visit_branches(root):
            test = branch.condition and words.when_so.format(self._condition(branch.condition).text)
            ending = "…" if isinstance(branch.body, nodes.Decision) else self._ending(branch.body)
            lines.append(f"{'  ' * (depth + 1)}{test or words.otherwise} → {ending}")
        return "\n".join(lines)

    def _ending(self, end: nodes.Terminal) -> str:
        if isinstance(end, nodes.ComputedLeaf) and end.expression is not None:
            return self.text(end.expression)
        return self.constant(end.value if isinstance(end, nodes.Leaf) else None)

    def constant(self, value: Value | None) -> str:
        """Word a value. Text stands in quotes, to tell it from a name."""
        if isinstance(value, bool):
            return self._words.yes if value else self._words.no
        if value is None:
            return self._words.unknown
        return quoted(value) if isinstance(value, str) else plain_value(value)

    def _code(self, expression: Expression) -> Code:
        return fold_expression(expression, self._part)

    def _part(self, part: Expression, arguments: list[Code]) -> Code:
        words = self._words
        match part:
            case nodes.Constant(value, alias):
                return Code(self.constant(value)) if alias is None else self._names[alias]
            case Reference(name):
                return self._names[name]
            case Call() if self._is_claim(part):
                return Code(words.whether.format(self._claim(part, arguments).true), OR)
            case Call():
                return self._call(part, arguments)
            case Lookup(name, entries):
                listed = words.comma.join(" → ".join(map(self.constant, entry)) for entry in entries)
                return Code(words.entry.format(self._names[name].at_least(ATOM).text, listed), COMPARISON)
            case nodes.Boolean():
                return Code(words.whether.format(self._condition(part).text), OR)
            case Cases():
                raise TypeError("a decision takes several lines")
        assert_never(part)

    def _call(self, call: Call, arguments: list[Code]) -> Code:
        words, function = self._words, call.function
        if function in _ARITHMETIC:
            return _ARITHMETIC[function].of(arguments)
        texts = [argument.at_least(ATOM).text for argument in arguments]
        if function == "coalesce":
            # From the last fallback outwards, so that each is an aside to the one before.
            fallbacks = texts[-1]
            for text in reversed(texts[1:-1]):
                fallbacks = words.functions[function].format(text, fallbacks)
            texts = [texts[0], fallbacks]
        elif function in ("min", "max"):
            if call.kind == "date":
                function += "_date"
            texts = [words.series(texts, words.also)]
        elif function == "round" and len(texts) > 1 and texts[1] != "0":
            function = "round_to_one" if texts[1] == "1" else "round_to"
        return Code(
            words.functions[function].format(*texts), ATOM if function in _POSTFIX_FUNCTIONS else COMPARISON
        )

    def _is_claim(self, call: Call) -> bool:
        return call.function in COMPARISONS or call.function in self._words.claims

    def _claim(self, call: Call, arguments: Sequence[Code]) -> Claim:
        words, kind = self._words, call.arguments[0].kind
        sides = [argument.at_least(COMPARISON).text for argument in arguments]
        asked = [
            definite(text, kind, words) if isinstance(argument, Reference) else text
            for argument, text in zip(call.arguments, sides, strict=True)
        ]
        if call.function in COMPARISONS:
            op = cast(nodes.Comparison, call.function)
            true, false = self._relation(op, kind), self._relation(OPPOSITE[op], kind)
            return Claim(
                words.statement.format(sides[0], true.format(sides[1])),
                words.statement.format(sides[0], false.format(sides[1])),
                words.is_it.format(asked[0], true.format(asked[1])),
            )
        true, false, question = words.claims[call.function]
        return Claim(true.format(*sides), false.format(*sides), question.format(*asked))

    def _relation(self, op: str, kind: Kind) -> str:
        words = self._words
        return {"==": words.same_as, "!=": words.different_from}.get(op) or words.order(op, kind == "date")

    def _condition(self, condition: Condition) -> Code:
        def combine(part: Condition, inner: list[Code]) -> Code:
            if isinstance(part, nodes.Atom):
                return Code(self.test(part))
            conjunction = self._words.both if isinstance(part, nodes.And) else self._words.or_else
            return joined(conjunction, OR, inner, ATOM)

        return fold_condition(without_not(condition), combine)

    def test(self, test: nodes.Atom) -> str:
        if isinstance(test, nodes.Compare) and isinstance(test.value, bool):
            holds = test.value == (test.op == "==")
            if claim := self.claims.get(test.name):
                return claim.true if holds else claim.false
            phrase = self.constant(holds)
        else:
            phrase = word_test(self._paper_test(test), self._words, self.constant)
        return self._words.statement.format(self.noun(test.name), phrase)
