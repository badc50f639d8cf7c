"""One set of names for two models, in which a name means the same thing in both.

Inputs are matched by name. A `let` or a score is matched by what it computes, whatever it is called.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace

from treegen.rules import facts
from treegen.rules.conditions import fold_condition, map_atoms
from treegen.rules.nodes import (
    Arithmetic,
    Atom,
    Compare,
    Condition,
    Constant,
    Decision,
    Expression,
    Input,
    Leaf,
    Let,
    Negate,
    Node,
    Program,
    Reference,
    Score,
    ScoreLeaf,
    Terminal,
)
from treegen.rules.scores import contribution, number_names
from treegen.rules.walk import fold_expression, fold_tree, map_tree

_SIDES = ("old", "new")


@dataclass(frozen=True, eq=False)
class Alignment:
    program: Program
    """Declares everything that either model uses. Its root is the old one."""
    new_root: Node
    retyped: tuple[str, ...]
    """Inputs whose type differs. Each stands for two unrelated inputs here."""


def align(old: Program, new: Program) -> Alignment:
    numbers: dict[Hashable, int] = {}
    sides = [_Meanings(program, numbers) for program in (old, new)]
    meanings_of: dict[str, set[int]] = defaultdict(set)
    for side in sides:
        for name, meaning in side.of.items():
            meanings_of[name].add(meaning)
    old_kinds = {each.name: each.kind for each in sides[0].inputs}
    retyped = tuple(each.name for each in sides[1].inputs if old_kinds.get(each.name, each.kind) != each.kind)

    # Inputs are named first, so that a `let` that merely repeats one takes its name.
    shared: dict[int, Input | Let | Score] = {}
    taken = set(meanings_of)
    for inputs_only in (True, False):
        for word, side in zip(_SIDES, sides, strict=True):
            for each in side.declarations:
                if isinstance(each, Input) != inputs_only:
                    continue
                meaning = side.of[each.name]
                if meaning not in shared:
                    is_clear = all(len(meanings_of[name]) == 1 for name in _names(each))
                    keeps_name = each.name not in retyped if inputs_only else is_clear
                    shared[meaning] = side.restated(each if keeps_name else _marked(each, word, taken))
                side.renames.update(zip(_names(each), _names(shared[meaning]), strict=True))

    old_root, new_root = (side.renamed_root() for side in sides)
    order = dict.fromkeys(each.name for each in (*new.inputs, *old.inputs))
    places = {name: place for place, name in enumerate(order)}
    declared = list(shared.values())
    inputs = [each for each in declared if isinstance(each, Input)]
    program = Program(
        tuple(sorted(inputs, key=lambda each: places.get(each.name, len(places)))),
        old.output,
        old_root,
        tuple(each for each in declared if isinstance(each, Let)),
        tuple(each for each in declared if isinstance(each, Score)),
    )
    return Alignment(program, new_root, retyped)


def _names(declared: Input | Let | Score) -> tuple[str, ...]:
    return (declared.name, *number_names(declared)) if isinstance(declared, Score) else (declared.name,)


def _marked(declared: Input | Let | Score, word: str, taken: set[str]) -> Input | Let | Score:
    while not taken.isdisjoint(_names(declared)):
        declared = replace(declared, name=f"{declared.name} ({word})")
    taken.update(_names(declared))
    return declared


class _Meanings:
    """Numbers what each name of one model computes. Equal numbers mean equal values on every row."""

    def __init__(self, program: Program, numbers: dict[Hashable, int]) -> None:
        self._program = program
        self._numbers = numbers
        used = facts.used_names(program)
        self.inputs = [each for each in program.inputs if each.name in used]
        lets, scores = [each for each in program.lets if each.name in used], facts.used_scores(program)
        self.declarations: list[Input | Let | Score] = [*self.inputs, *lets, *scores]
        self.renames: dict[str, str] = {}
        self.of = {each.name: self._number("input", each.name, each.kind) for each in self.inputs}
        for let in lets:
            self.of[let.name] = fold_expression(let.expression, self._expression)
        for score in scores:
            trees = tuple((tree.label, self._tree(score, tree.root)) for tree in score.trees)
            whole = self._number("score", score.link, score.combine, score.start, repr(score.labels), trees)
            self.of |= {
                name: self._number("part", whole, place) for place, name in enumerate(number_names(score))
            }
            self.of[score.name] = whole

    def _number(self, *key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _expression(self, part: Expression, inner: list[int]) -> int:
        if isinstance(part, Reference):
            return self.of[part.name]
        if isinstance(part, Constant):
            return self._number("constant", part.value)
        if isinstance(part, Negate):
            return self._number("negate", *inner)
        # Float addition and multiplication commute exactly, though they do not associate.
        return self._number(part.op, *(sorted(inner) if part.op in "+*" else inner))

    def _tree(self, score: Score, root: Node) -> int:
        def leaf(end: Terminal) -> int:
            assert isinstance(end, Leaf)
            return self._number("leaf", contribution(score, end))

        def fork(node: Decision, inner: list[int]) -> int:
            conditions = (self._condition(each.condition) for each in node.branches if each.condition)
            return self._number("fork", *conditions, *inner)

        return fold_tree(root, leaf, fork)

    def _condition(self, condition: Condition) -> int:
        def combine(part: Condition, inner: list[int]) -> int:
            if isinstance(part, Atom):
                sense = part.op if isinstance(part, Compare) else part.negated
                return self._number(type(part).__name__, self.of[part.name], sense, facts.tested_values(part))
            return self._number(type(part).__name__, *inner)

        return fold_condition(condition, combine)

    def restated(self, declared: Input | Let | Score) -> Input | Let | Score:
        """A `let` in the shared names. A score's trees are never read again, except for their leaves."""

        def rename(part: Expression, inner: list[Expression]) -> Expression:
            if isinstance(part, Reference):
                return Reference(self.renames[part.name])
            if isinstance(part, Arithmetic):
                return Arithmetic(part.op, *inner)
            return Negate(inner[0]) if isinstance(part, Negate) else part

        if isinstance(declared, Let):
            return replace(declared, expression=fold_expression(declared.expression, rename))
        return declared

    def renamed_root(self) -> Node:
        names = self.renames
        if all(name == shared for name, shared in names.items()):
            return self._program.root
        return map_tree(
            self._program.root,
            lambda end: replace(end, name=names[end.name]) if isinstance(end, ScoreLeaf) else end,
            lambda condition: map_atoms(condition, lambda atom: replace(atom, name=names[atom.name])),
        )
