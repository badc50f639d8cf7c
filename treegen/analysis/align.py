"""One set of names for two models, in which a name means the same thing in both.

Inputs are matched by name. A `let` and a score's formulas are matched by their expressions, through value
numbering, and an ensemble by proof, whatever they are called.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, assert_never

from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import atoms, fold_condition, map_atoms, negate
from treegen.rules.ast.expressions import fold_expression, results, rewritten, rewritten_score
from treegen.rules.ast.nodes import Program
from treegen.rules.ast.walk import fold_tree, map_tree
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.syntax.typecheck import Namer

_Declaration: TypeAlias = nodes.Input | nodes.Let | nodes.Score
Meaning: TypeAlias = tuple[nodes.Kind, nodes.Value] | nodes.Reference | None
"""A result: a constant with its type, the value of a name, or missing."""
_MAX_TESTS_INLINED = 50


@dataclass(frozen=True, eq=False)
class Alignment:
    """Two models restated in one set of names."""

    program: Program
    """Declares everything that either model uses. Its root is the old one.

    In both roots a computed result is a `Reference`, and equal ones have one name.
    """
    new_root: nodes.Node
    outputs: tuple[Sequence[str], ...]
    """Each model's output names. A single output has none, since renaming it changes no prediction."""
    retyped: tuple[str, ...]
    """Inputs whose type differs. Each stands for two unrelated inputs here."""


def results_meaning(rule: nodes.Rule, outputs: Sequence[str]) -> frozenset[tuple[str, Meaning]]:
    """Return an aligned rule's result for each output."""

    def meaning(result: nodes.Result) -> Meaning:
        if isinstance(result, nodes.Leaf):
            return nodes.kind_of(result.value), result.value
        assert isinstance(result, nodes.ComputedLeaf) and isinstance(
            result.expression, nodes.Reference | None
        )
        return result.expression

    return frozenset(zip(outputs, map(meaning, results(rule, len(outputs))), strict=True))


def align(old: Program, new: Program, same_scores: Mapping[str, str]) -> Alignment:
    """Restate two programs in one set of names. No rule of theirs is a `ScoreLeaf`.

    `same_scores` names, for some scores of the new model, one of the old that always has their value.
    """
    numbers: dict[Hashable, int] = {}
    old_scores = {score.name: ("old", score.name) for score in old.scores}
    new_scores = {score.name: ("new", score.name) for score in new.scores}
    new_scores |= {name: old_scores[other] for name, other in same_scores.items()}
    old_side, new_side = _ValueNumbering(old, numbers, old_scores), _ValueNumbering(new, numbers, new_scores)
    shared = _SharedNames(old_side, new_side)
    old_root, new_root = shared.root_of(old_side, new_side), shared.root_of(new_side, old_side)

    order = dict.fromkeys(declared.name for declared in (*new.inputs, *old.inputs))
    places = {name: place for place, name in enumerate(order)}
    inputs = [declared for declared in shared.declarations.values() if isinstance(declared, nodes.Input)]
    inputs.sort(key=lambda declared: places.get(declared.name, len(places)))
    scores = [declared for declared in shared.declarations.values() if isinstance(declared, nodes.Score)]
    program = Program(tuple(inputs), old.outputs, old_root, tuple(shared.lets), tuple(scores))
    return Alignment(program, new_root, (_output_names(old), _output_names(new)), shared.retyped)


def _output_names(program: Program) -> list[str]:
    return [output.name for output in program.outputs] if len(program.outputs) > 1 else [""]


class _SharedNames:
    """One declaration for each value number of either model. It fills in the `renames` of both."""

    def __init__(self, old: "_ValueNumbering", new: "_ValueNumbering") -> None:
        self._meanings_of: dict[str, set[int]] = defaultdict(set)
        for side in (old, new):
            for name, meaning in side.of.items():
                self._meanings_of[name].add(meaning)
        old_kinds = {declared.name: declared.kind for declared in old.inputs}
        self.retyped = tuple(
            declared.name
            for declared in new.inputs
            if old_kinds.get(declared.name, declared.kind) != declared.kind
        )
        self.declarations: dict[int, _Declaration] = {}
        self.lets: list[nodes.Let] = []
        self._taken = {name for side in (old, new) for name in side.of if name not in side.program.anonymous}
        self._namer = Namer(self.lets, self._taken)
        # Inputs are named first, so that a `let` that merely repeats one takes its name.
        sides = {"old": old, "new": new}
        for word, side in sides.items():
            for declared in side.inputs:
                self._declare(side, declared, word)
        for word, side in sides.items():
            for let_or_score in side.computed:
                self._declare(side, let_or_score, word)

    def _declare(self, side: "_ValueNumbering", declared: _Declaration, word: str) -> None:
        meaning = side.of[declared.name]
        if isinstance(declared, nodes.Let) and declared.anonymous:
            self._anonymous(side, declared.expression)
        elif meaning not in self.declarations:
            shared = declared if self._keeps_name(declared) else _marked(declared, word, self._taken)
            if isinstance(shared, nodes.Let):
                shared = replace(shared, expression=side.restated(shared.expression))
                self.lets.append(shared)
            elif isinstance(shared, nodes.Score):
                shared = side.restated_score(shared)
            self.declarations[meaning] = shared
        side.renames.update(zip(_names(declared), _names(self.declarations[meaning]), strict=True))

    def _keeps_name(self, declared: _Declaration) -> bool:
        if isinstance(declared, nodes.Input):
            return declared.name not in self.retyped
        return all(len(self._meanings_of[name]) == 1 for name in _names(declared))

    def _anonymous(self, side: "_ValueNumbering", expression: nodes.Expression) -> _Declaration:
        """Return the declaration that has the expression's value, adding an anonymous `let` if none has."""
        if (meaning := side.meaning(expression)) not in self.declarations:
            restated = side.restated(expression)
            self.declarations[meaning] = nodes.Let(self._namer.new_name(restated), restated, anonymous=True)
        return self.declarations[meaning]

    def root_of(self, side: "_ValueNumbering", other: "_ValueNumbering") -> nodes.Node:
        """Restate one model's main decision in the shared names."""

        def terminal(end: nodes.Terminal) -> nodes.Terminal:
            if isinstance(end, nodes.MultiLeaf):
                return replace(end, results=tuple(self._result(side, result) for result in end.results))
            return self._result(side, end) if isinstance(end, nodes.Result) else end

        keeps_names = all(name == shared for name, shared in side.renames.items())
        if keeps_names and not side.program.lets and not queries.may_be_missing(side.program):
            return side.program.root
        inlined = side.changed_conditions(set(other.of.values()))
        return map_tree(side.program.root, terminal, lambda test: side.condition(_inlined(test, inlined)))

    def _result(self, side: "_ValueNumbering", result: nodes.Result) -> nodes.Result:
        assert not isinstance(result, nodes.ScoreLeaf)
        if isinstance(result, nodes.Leaf) or (expression := result.expression) is None:
            return result
        if isinstance(expression, nodes.Reference) and expression.name not in side.program.kinds:
            return replace(result, expression=side.restated(expression))
        declared = self._anonymous(side, expression)
        if isinstance(declared, nodes.Let) and isinstance(declared.expression, nodes.Constant):
            return nodes.Leaf(declared.expression.value, reason=result.reason)
        return replace(result, expression=nodes.Reference(declared.name, expression.kind))


def _names(declared: _Declaration) -> tuple[str, ...]:
    return (declared.name, *number_names(declared)) if isinstance(declared, nodes.Score) else (declared.name,)


def _marked(declared: _Declaration, word: str, taken: set[str]) -> _Declaration:
    """Rename a declaration to `NAME (old)` or `NAME (new)`, and mark that name as taken."""
    while not taken.isdisjoint(_names(declared)):
        declared = replace(declared, name=f"{declared.name} ({word})")
    taken.update(_names(declared))
    return declared


def _inlined(condition: nodes.Condition, definitions: Mapping[str, nodes.Condition]) -> nodes.Condition:
    """Replace each test of a named condition with its definition."""

    def inline(test: nodes.Atom) -> nodes.Condition:
        if isinstance(test, nodes.Compare) and test.name in definitions:
            definition = definitions[test.name]
            return definition if test.value == (test.op == "==") else negate(definition)
        return test

    return map_atoms(condition, inline) if definitions else condition


class _ValueNumbering:
    """The value numbering of one model. Names with equal numbers have equal values on every row."""

    def __init__(
        self, program: Program, numbers: dict[Hashable, int], score_keys: Mapping[str, Hashable]
    ) -> None:
        self.program = program
        self._numbers = numbers
        self.inputs = queries.used_inputs(program)
        self.computed = list(queries.in_computing_order(program))
        """The `let`s and scores."""
        self.renames: dict[str, str] = {}
        self.of = {given.name: self._number("input", given.name, given.kind) for given in self.inputs}
        """The value number of each name."""
        for declared in self.computed:
            if isinstance(declared, nodes.Let):
                self.of[declared.name] = self.meaning(declared.expression)
            else:
                key = score_keys[declared.name]
                if declared.formulas:
                    # In Python `True == 1.0`, so labels are compared as text.
                    key = declared.link, repr(declared.labels), *map(self._formula, declared.formulas)
                whole = self._number("score", key)
                for place, name in enumerate(number_names(declared)):
                    self.of[name] = self._number("part", whole, place)
                self.of[declared.name] = whole

    def _number(self, *key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def meaning(self, expression: nodes.Expression) -> int:
        return fold_expression(expression, self._expression)

    def _formula(self, formula: nodes.Expression) -> int:
        """Number a score's formula. It settles nothing, so there a `let` differs from its own definition."""

        def number(part: nodes.Expression, inner: list[int]) -> int:
            found = self._expression(part, inner)
            return self._number("settled", found) if isinstance(part, nodes.Reference) else found

        return fold_expression(formula, number)

    def _expression(self, part: nodes.Expression, inner: list[int]) -> int:
        match part:
            case nodes.Reference(name):
                return self.of[name] if name in self.program.kinds else self._number("value", self.of[name])
            case nodes.Constant(value):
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
                if not inner:
                    # `fold_expression` does not descend into conditions.
                    return fold_condition(part, self._expression)
                return self._number(type(part).__name__, frozenset(inner))
        assert_never(part)

    def _result(self, end: nodes.Terminal) -> int:
        if isinstance(end, nodes.ComputedLeaf) and end.expression is not None:
            return self.meaning(end.expression)
        return (
            self.meaning(nodes.Constant(end.value))
            if isinstance(end, nodes.Leaf)
            else self._number("no value")
        )

    def _decision(self, decision: nodes.Decision, bodies: list[int]) -> int:
        conditions = (self.meaning(branch.condition) for branch in decision.branches if branch.condition)
        return self._number("decision", *conditions, *bodies)

    def changed_conditions(self, others: set[int]) -> dict[str, nodes.Condition]:
        """Return the named conditions that the other model lacks. Written out, they show what has changed."""
        found: dict[str, nodes.Condition] = {}
        for let in self.computed:
            if (
                isinstance(let, nodes.Let)
                and isinstance(let.expression, nodes.Condition)
                and self.of[let.name] not in others
            ):
                condition = _inlined(let.expression, found)
                if sum(1 for _ in atoms(condition)) <= _MAX_TESTS_INLINED:
                    found[let.name] = condition
        return found

    def restated(self, expression: nodes.Expression) -> nodes.Expression:
        """Restate an expression in the shared names."""
        return rewritten(expression, self._renamed)

    def restated_score(self, score: nodes.Score) -> nodes.Score:
        if all(self.renames[name] == name for name in queries.names_tested(score) if name in self.renames):
            return score
        return rewritten_score(score, self._renamed)

    def condition(self, condition: nodes.Condition) -> nodes.Condition:
        def rename(test: nodes.Atom) -> nodes.Atom:
            test = replace(test, name=self.renames[test.name])
            return test if isinstance(test, nodes.IsMissing) else replace(test, alias=None)

        return map_atoms(condition, rename)

    def _renamed(self, part: nodes.Expression) -> nodes.Expression:
        if isinstance(part, nodes.Lookup):
            return replace(part, name=self.renames[part.name], aliases=())
        if isinstance(part, nodes.Reference):
            return replace(part, name=self.renames[part.name])
        if isinstance(part, nodes.Condition):
            return self.condition(part)
        return nodes.Constant(part.value) if isinstance(part, nodes.Constant) else part
