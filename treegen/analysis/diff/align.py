"""One set of names for two models, in which a name means the same thing in both.

Inputs are matched by name. A `let` is matched by its expression, through value numbering, and a score by
proof, whatever they are called.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import assert_never

from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import atoms, fold_condition, map_atoms, negate
from treegen.rules.ast.expressions import fold_expression, results, rewritten
from treegen.rules.ast.nodes import (
    Atom,
    ComputedLeaf,
    Condition,
    Constant,
    Expression,
    Input,
    Leaf,
    Let,
    MultiLeaf,
    Node,
    Program,
    Reference,
    Result,
    Rule,
    Score,
    ScoreLeaf,
    Terminal,
    kind_of,
)
from treegen.rules.ast.walk import fold_tree, map_tree
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.syntax.anonymous import Namer

_SIDES = ("old", "new")
_MOST_TESTS_INLINED = 50


@dataclass(frozen=True, eq=False)
class Alignment:
    program: Program
    """Declares everything that either model uses. Its root is the old one.

    In both roots a computed result is a `Reference`, and equal ones have one name.
    """
    new_root: Node
    outputs: tuple[Sequence[str], ...]
    """Of each model. A single output goes by no name, since renaming it changes no prediction."""
    retyped: tuple[str, ...]
    """Inputs whose type differs. Each stands for two unrelated inputs here."""


def results_meaning(rule: Rule, outputs: Sequence[str]) -> frozenset[tuple[str, Hashable]]:
    """For an aligned rule, each output with a typed constant, a score's name, a `Reference` or None."""

    def meaning(result: Result) -> Hashable:
        if isinstance(result, ComputedLeaf):
            return result.expression
        return (kind_of(result.value), result.value) if isinstance(result, Leaf) else result.name

    return frozenset(zip(outputs, map(meaning, results(rule, len(outputs))), strict=True))


def align(old: Program, new: Program, same_scores: Mapping[str, str]) -> Alignment:
    """`same_scores` names, for some scores of the new model, one of the old that always has their value."""
    numbers: dict[Hashable, int] = {}
    old_scores = {score.name: ("old", score.name) for score in old.scores}
    new_scores = {score.name: ("new", score.name) for score in new.scores}
    new_scores |= {name: old_scores[other] for name, other in same_scores.items()}
    sides = [_Meanings(old, numbers, old_scores), _Meanings(new, numbers, new_scores)]
    meanings_of: dict[str, set[int]] = defaultdict(set)
    for side in sides:
        for name, meaning in side.of.items():
            meanings_of[name].add(meaning)
    old_kinds = {each.name: each.kind for each in sides[0].inputs}
    retyped = tuple(each.name for each in sides[1].inputs if old_kinds.get(each.name, each.kind) != each.kind)

    # Inputs are named first, so that a `let` that merely repeats one takes its name.
    shared: dict[int, Input | Let | Score] = {}
    taken = {name for side in sides for name in side.of if name not in side.program.anonymous}
    lets: list[Let] = []
    namer = Namer(lets, taken)

    def unnamed(side: _Meanings, expression: Expression) -> Input | Let | Score:
        if (meaning := side.meaning(expression)) not in shared:
            restated = side.restated(expression)
            shared[meaning] = Let(namer.new_name(restated), restated, anonymous=True)
        return shared[meaning]

    for inputs_only in (True, False):
        for word, side in zip(_SIDES, sides, strict=True):
            for each in side.declarations:
                if isinstance(each, Input) != inputs_only:
                    continue
                meaning = side.of[each.name]
                if isinstance(each, Let) and each.anonymous:
                    unnamed(side, each.expression)
                elif meaning not in shared:
                    is_clear = all(len(meanings_of[name]) == 1 for name in _names(each))
                    keeps_name = each.name not in retyped if inputs_only else is_clear
                    declared = each if keeps_name else _marked(each, word, taken)
                    if isinstance(declared, Let):
                        lets.append(
                            declared := replace(declared, expression=side.restated(declared.expression))
                        )
                    shared[meaning] = declared
                side.renames.update(zip(_names(each), _names(shared[meaning]), strict=True))

    def aligned(side: _Meanings, result: Result) -> Result:
        if isinstance(result, ScoreLeaf):
            return replace(result, name=side.renames[result.name])
        if isinstance(result, Leaf) or (expression := result.expression) is None:
            return result
        declared = unnamed(side, expression)
        if isinstance(declared, Let) and isinstance(declared.expression, Constant):
            return Leaf(declared.expression.value, reason=result.reason)
        return replace(result, expression=Reference(declared.name, expression.kind))

    def root_of(side: _Meanings, other: _Meanings) -> Node:
        def terminal(end: Terminal) -> Terminal:
            if isinstance(end, MultiLeaf):
                return replace(end, results=tuple(aligned(side, each) for each in end.results))
            return aligned(side, end) if isinstance(end, Result) else end

        if all(name == each for name, each in side.renames.items()) and not (
            side.program.lets or queries.may_be_missing(side.program)
        ):
            return side.program.root
        inlined = side.changed_conditions(set(other.of.values()))
        return map_tree(side.program.root, terminal, lambda each: side.condition(_inlined(each, inlined)))

    old_root, new_root = root_of(*sides), root_of(*reversed(sides))
    order = dict.fromkeys(each.name for each in (*new.inputs, *old.inputs))
    places = {name: place for place, name in enumerate(order)}
    inputs = [each for each in shared.values() if isinstance(each, Input)]
    program = Program(
        tuple(sorted(inputs, key=lambda each: places.get(each.name, len(places)))),
        old.outputs,
        old_root,
        tuple(lets),
        tuple(each for each in shared.values() if isinstance(each, Score)),
    )
    outputs = tuple(
        [each.name for each in model.outputs] if model.outputs[1:] else [""] for model in (old, new)
    )
    return Alignment(program, new_root, outputs, retyped)


def _names(declared: Input | Let | Score) -> tuple[str, ...]:
    return (declared.name, *number_names(declared)) if isinstance(declared, Score) else (declared.name,)


def _marked(declared: Input | Let | Score, word: str, taken: set[str]) -> Input | Let | Score:
    while not taken.isdisjoint(_names(declared)):
        declared = replace(declared, name=f"{declared.name} ({word})")
    taken.update(_names(declared))
    return declared


def _inlined(condition: Condition, definitions: Mapping[str, Condition]) -> Condition:
    def inline(test: Atom) -> Condition:
        if isinstance(test, nodes.Compare) and test.name in definitions:
            return (
                definitions[test.name] if test.value == (test.op == "==") else negate(definitions[test.name])
            )
        return test

    return map_atoms(condition, inline) if definitions else condition


class _Meanings:
    """Numbers what each name of one model computes. Equal numbers mean equal values on every row."""

    def __init__(
        self, program: Program, numbers: dict[Hashable, int], score_keys: Mapping[str, Hashable]
    ) -> None:
        self.program = program
        self._numbers = numbers
        self.inputs = queries.used_inputs(program)
        self.declarations: list[Input | Let | Score] = [*self.inputs, *queries.in_computing_order(program)]
        self.renames: dict[str, str] = {}
        self.of: dict[str, int] = {}
        for each in self.declarations:
            if isinstance(each, Input):
                self.of[each.name] = self._number("input", each.name, each.kind)
            elif isinstance(each, Let):
                self.of[each.name] = self.meaning(each.expression)
            else:
                whole = self._number("score", score_keys[each.name])
                self.of |= {
                    name: self._number("part", whole, place) for place, name in enumerate(number_names(each))
                }
                self.of[each.name] = whole

    def _number(self, *key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def meaning(self, expression: Expression) -> int:
        return fold_expression(expression, self._expression)

    def _expression(self, part: Expression, inner: list[int]) -> int:
        match part:
            case Reference(name):
                return self.of[name] if name in self.program.kinds else self._number("value", self.of[name])
            case Constant(value):
                return self._number("constant", part.kind, value)
            case nodes.Call(function):
                # Float addition and multiplication commute exactly, though they do not associate.
                return self._number(function, *(sorted(inner) if function in ("+", "*") else inner))
            case nodes.Lookup(name, entries):
                return self._number("lookup", self.of[name], part.kind, frozenset(entries))
            case nodes.Cases(root):
                return self._number("cases", part.kind, fold_tree(root, self._result, self._decision))
            case nodes.Compare(name, op, value):
                return self._number("compare", self.of[name], op, value)
            case nodes.Member(name, values, negated):
                return self._number("member", self.of[name], frozenset(values), negated)
            case nodes.IsMissing(name, negated):
                return self._number("missing", self.of[name], negated)
            case nodes.Not() | nodes.And() | nodes.Or():
                return (
                    self._number(type(part).__name__, frozenset(inner))
                    if inner
                    else fold_condition(part, self._expression)
                )
        assert_never(part)

    def _result(self, end: Terminal) -> int:
        if isinstance(end, ComputedLeaf) and end.expression is not None:
            return self.meaning(end.expression)
        return self.meaning(Constant(end.value)) if isinstance(end, Leaf) else self._number("no value")

    def _decision(self, decision: nodes.Decision, bodies: list[int]) -> int:
        conditions = (self.meaning(each.condition) for each in decision.branches if each.condition)
        return self._number("decision", *conditions, *bodies)

    def changed_conditions(self, others: set[int]) -> dict[str, Condition]:
        """The named conditions that the other model lacks. Written out, they show what has changed."""
        found: dict[str, Condition] = {}
        for let in self.declarations:
            if (
                isinstance(let, Let)
                and isinstance(let.expression, Condition)
                and self.of[let.name] not in others
            ):
                condition = _inlined(let.expression, found)
                if sum(1 for _ in atoms(condition)) <= _MOST_TESTS_INLINED:
                    found[let.name] = condition
        return found

    def restated(self, expression: Expression) -> Expression:
        """In the shared names. A score's trees are never read again, except for their leaves."""
        return rewritten(expression, self._renamed)

    def condition(self, condition: Condition) -> Condition:
        def rename(test: Atom) -> Atom:
            test = replace(test, name=self.renames[test.name])
            return test if isinstance(test, nodes.IsMissing) else replace(test, alias=None)

        return map_atoms(condition, rename)

    def _renamed(self, part: Expression) -> Expression:
        if isinstance(part, nodes.Lookup):
            return replace(part, name=self.renames[part.name], aliases=())
        if isinstance(part, Reference):
            return replace(part, name=self.renames[part.name])
        return (
            self.condition(part)
            if isinstance(part, Condition)
            else Constant(part.value)
            if isinstance(part, Constant)
            else part
        )
