"""The rule AST. Producers and consumers meet here and nowhere else.

Trees may be 1,000 levels deep, so nodes that hold subtrees have no generated `==`, `hash` or `repr`. Code
visits them through `treegen.rules.ast.walk`, and compares programs with `same_program`. Spans and
comments never take part in equality.

Every test is of one name against constants. The parser turns any other, such as `debt / income > 0.4` or
`starts_with(postcode, "HS")`, into a test of an *anonymous* `let`, and the printer turns it back. So the
router, the analysis and the questions know just three kinds of test, and equal expressions share a name.
"""

from __future__ import annotations

import dataclasses
import datetime
import math
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

from treegen.errors import TreegenError, option

Kind: TypeAlias = Literal["number", "text", "boolean", "date"]
Value: TypeAlias = float | str | bool | datetime.date
"""Numbers are always `float`, never `int`."""
Prediction: TypeAlias = Value | dict[str, Value | None] | None
"""None for missing. With several outputs, one for each by name."""
Comparison: TypeAlias = Literal["<", "<=", ">", ">=", "==", "!="]
Link: TypeAlias = Literal["identity", "sigmoid", "softmax", "exp"]


def kind_of(value: Value) -> Kind:
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, str):
        return "text"
    return "date" if isinstance(value, datetime.date) else "number"


class Span(NamedTuple):
    """A range of rule text, in lines and columns from 1. The end is just past the text.

    All are zero for a node that was not read from a file.
    """

    line: int = 0
    column: int = 0
    end_line: int = 0
    end_column: int = 0


class Comments(NamedTuple):
    """The comments above a statement, at its line's end, and under a `return`. Each has its `#`."""

    above: tuple[str, ...] = ()
    beside: str | None = None
    below: tuple[str, ...] = ()


NOWHERE = Span()
NO_COMMENTS = Comments()


@dataclass(frozen=True, slots=True, eq=False)
class Located:
    """A node with its place in the file."""

    at: Span = field(default=NOWHERE, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, slots=True, eq=False)
class Statement(Located):
    """A node that stands on a line of its own, and so can have comments."""

    comments: Comments = field(default=NO_COMMENTS, compare=False, repr=False, kw_only=True)


def _restore(node: Located, state: list[Any]) -> None:
    """Set an unpickled node's fields. An older pickle lacks the last ones, which get their defaults."""
    for place, known in enumerate(dataclasses.fields(node)):
        object.__setattr__(node, known.name, state[place] if place < len(state) else known.default)


# Expressions. Each has a `kind`, its type. An `alias` is the `let` by which the file names a constant.


@dataclass(frozen=True, slots=True)
class Constant(Located):
    """A literal value."""

    value: Value
    alias: str | None = None

    @property
    def kind(self) -> Kind:
        return kind_of(self.value)


@dataclass(frozen=True, slots=True)
class Reference(Located):
    """The value of an input, a `let` or a score."""

    name: str
    kind: Kind = "number"


@dataclass(frozen=True, slots=True)
class Call(Located):
    """An operator or function of `functions.FUNCTIONS`. A `Constant` is never negated: it has a sign."""

    function: str
    arguments: tuple[Expression, ...]
    kind: Kind = "number"


@dataclass(frozen=True, slots=True)
class Lookup(Located):
    """The constant that is listed for the value of `name`, or else missing. No key is listed twice."""

    name: str
    entries: tuple[tuple[Value, Value], ...]
    aliases: tuple[tuple[str | None, str | None], ...] = ()
    """For each entry, those of its key and its value. It is empty if no entry names a constant."""

    def __setstate__(self, state: list[Any]) -> None:
        _restore(self, state)

    @property
    def written_entries(self) -> list[tuple[Constant, Constant]]:
        """Each key and value as a constant, with its alias."""
        aliases = self.aliases or [(None, None)] * len(self.entries)
        return [
            (Constant(key, key_alias), Constant(value, value_alias))
            for (key, value), (key_alias, value_alias) in zip(self.entries, aliases, strict=True)
        ]

    @property
    def kind(self) -> Kind:
        return kind_of(self.entries[0][1])


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Cases(Located):
    """The block under `let NAME:`. It ends in `Leaf`s and `ComputedLeaf`s, and is in no other expression."""

    root: Node
    kind: Kind


@dataclass(frozen=True, slots=True, eq=False)
class Boolean(Located):
    """A condition. Combine these with `treegen.rules.ast.conditions`, which keeps them in normal form."""

    kind: ClassVar[Kind] = "boolean"


@dataclass(frozen=True, slots=True)
class Compare(Boolean):
    """A test of a name against one constant.

    A bare boolean name is `== True`; a range is an `And` of a lower and then an upper bound.
    """

    name: str
    op: Comparison
    value: Value
    alias: str | None = None


@dataclass(frozen=True, slots=True)
class Member(Boolean):
    """A test of whether a name's value is in a set. `values` is never empty and holds no value twice."""

    name: str
    values: tuple[Value, ...]
    negated: bool = False
    alias: str | None = None


@dataclass(frozen=True, slots=True)
class IsMissing(Boolean):
    """`NAME is missing`, or if negated `NAME is not missing`."""

    name: str
    negated: bool = False


@dataclass(frozen=True, slots=True)
class Not(Boolean):
    operand: Condition


@dataclass(frozen=True, slots=True)
class And(Boolean):
    operands: tuple[Condition, ...]


@dataclass(frozen=True, slots=True)
class Or(Boolean):
    operands: tuple[Condition, ...]


Atom: TypeAlias = Compare | Member | IsMissing
Condition: TypeAlias = Atom | Not | And | Or
Piecewise: TypeAlias = Condition | Lookup | Cases
"""The expressions that pick their value by tests. `expressions.as_tree` gives each as a decision."""
Expression: TypeAlias = Constant | Reference | Call | Piecewise


# How the rules are learned. None of it changes an answer, so none of it takes part in equality.


@dataclass(frozen=True, slots=True)
class Setting(Statement):
    """A flag of the learner, as `recipe` and `grown` write it. `rules.recipe` lists their forms."""

    name: str
    columns: tuple[str, ...] = ()
    values: tuple[Value, ...] = ()
    label: Value | None = None
    """The class after `for`."""
    output: str | None = None
    """The output after `of`. With none, the setting is for every output."""


@dataclass(frozen=True, slots=True)
class Growth(Statement):
    """`grown`: the rest of its block was learned, and `refit --regrow` may learn it again."""

    checksum: str | None = None
    """Of the block as it was learned, so that a person's edits show."""
    settings: tuple[Setting, ...] = ()


# The tree.


@dataclass(frozen=True, slots=True)
class Leaf(Statement):
    """`return VALUE`, with `counts` or `rows` but not both. Counts that are all zero say nothing."""

    value: Value
    counts: tuple[tuple[Value, float], ...] | None = None
    rows: float | None = None
    reason: str | None = None
    sd: float | None = None
    """In a regression, the standard deviation of the true values of its `rows`."""

    def __setstate__(self, state: list[Any]) -> None:
        _restore(self, state)

    @property
    def support(self) -> float | None:
        """The weight of the training rows behind this rule, where the file gives it."""
        return self.rows if self.counts is None else math.fsum(count for _, count in self.counts)

    @property
    def weights(self) -> tuple[tuple[Value, float], ...]:
        """What the probabilities are in proportion to."""
        return self.counts if self.counts and self.support else ((self.value, 1.0),)

    def probabilities(self, labels: tuple[Value, ...]) -> tuple[float, ...]:
        counts = dict(self.weights)
        total = math.fsum(counts.values())
        return tuple(counts.get(label, 0.0) / total for label in labels)


@dataclass(frozen=True, slots=True)
class ScoreLeaf(Statement):
    """`return NAME`: the named score gives the prediction."""

    name: str
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class ComputedLeaf(Statement):
    """`return EXPRESSION`, or with no expression `return missing`. A computed zero has no sign."""

    expression: Expression | None
    reason: str | None = None


Result: TypeAlias = Leaf | ScoreLeaf | ComputedLeaf
"""What a rule gives one output."""


@dataclass(frozen=True, slots=True)
class MultiLeaf(Statement):
    """`return a = …, b = …`, where there are several outputs: a result for each, in their order."""

    results: tuple[Result, ...]
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Guard(Statement):
    """The end of a row that fails `require CONDITION`: every output is missing, and the rule number is 0.

    Guards are the first branches of the main decision, each under the complement of its condition.
    """

    condition: Condition
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Hole(Statement):
    """`learn`: a place where `refit` grows a tree."""


@dataclass(frozen=True, slots=True)
class Else:
    """An `else` over a decision, which the file keeps as a block although it means the same as `elif`."""

    growth: Growth | None = None


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Branch(Statement):
    """An `if` or `elif`, or with no condition the `else`."""

    condition: Condition | None
    body: Node
    growth: Growth | None = field(default=None, compare=False)
    """The mark on its body."""
    under: Else | None = field(default=None, compare=False)
    """The `else` under which the file writes this branch and the later ones. See `walk.written_branches`."""

    def __setstate__(self, state: list[Any]) -> None:
        _restore(self, state)


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Decision:
    """A chain of `if`, `elif` and `else`.

    Two or more branches. The last, and only the last, is the `else`, and its body is not a `Decision`.

    `treegen.rules.ast.walk.decision` builds one in that form.
    """

    branches: tuple[Branch, ...]


Rule: TypeAlias = Result | MultiLeaf | Guard
Terminal: TypeAlias = Rule | Hole
Node: TypeAlias = Terminal | Decision


# Declarations.


@dataclass(frozen=True, slots=True)
class Input(Statement):
    """`input NAME: TYPE`, with any list of values, any question and any `optional`."""

    name: str
    kind: Kind
    values: tuple[Value, ...] | None = None
    ask: str | None = None
    optional: bool = False
    """Whether a row or a table may lack it, which then counts as missing."""

    def __setstate__(self, state: list[Any]) -> None:
        _restore(self, state)


@dataclass(frozen=True, slots=True)
class Let(Statement):
    """`let NAME = EXPRESSION`.

    An `anonymous` one is named by its own text, with primes added if that name is taken.
    """

    name: str
    expression: Expression
    anonymous: bool = False


@dataclass(frozen=True, slots=True)
class NamedSet(Statement):
    """`let NAME = {…}`. A `Member` that names it has its own copy of the values."""

    name: str
    values: tuple[Value, ...]


@dataclass(frozen=True, slots=True)
class Output(Statement):
    """`output NAME: TYPE`, with any list of classes, and their costs or the outcome that they act on."""

    name: str
    kind: Kind
    values: tuple[Value, ...] | None = None
    costs: tuple[tuple[Value, float], ...] = ()
    """What it costs to get a row of each class wrong. A class that is not listed costs 1."""
    outcome: Output | None = None
    """`for NAME in {…}`. The classes are then actions, and the counts and probabilities are of this."""

    def __setstate__(self, state: list[Any]) -> None:
        _restore(self, state)

    @property
    def is_regression(self) -> bool:
        return self.kind == "number" and self.values is None


@dataclass(frozen=True, slots=True)
class Expect(Statement):
    """`expect … when …`: an example row and its answer.

    `wanted` has a value, or None for missing, for any of the outputs, and `lets` for any of the `let`s.
    """

    wanted: tuple[tuple[str, Value | None], ...]
    given: tuple[tuple[str, Value], ...]
    reason: str | None = None
    lets: tuple[tuple[str, Value | None], ...] = ()

    def __setstate__(self, state: list[Any]) -> None:
        _restore(self, state)


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Tree(Statement):
    """One tree of a score. It ends in `Leaf`s only, and tests nothing that depends on a score."""

    root: Node
    label: Value | None = None


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False, repr=False)
class Score(Statement):
    """An ensemble, or formulas in its place.

    `runtime.ensembles` defines its arithmetic; `start` has one number per margin.
    """

    name: str
    trees: tuple[Tree, ...]
    link: Link = "identity"
    combine: Literal["sum", "mean"] = "sum"
    start: tuple[float, ...] = (0.0,)
    labels: tuple[Value, ...] = ()
    formulas: tuple[Expression, ...] = ()
    """In a score with no trees, the number that gives each margin. It may read other scores."""


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """A whole rule file. `same_program` is its equality."""

    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    root: Node
    lets: tuple[Let, ...] = ()
    """Each comes after those that it reads, directly or through a score."""
    scores: tuple[Score, ...] = ()
    expects: tuple[Expect, ...] = ()
    sets: tuple[NamedSet, ...] = ()
    heading: Comments = field(default=NO_COMMENTS, compare=False)
    """The comments of the version line."""
    closing: tuple[str, ...] = field(default=(), compare=False)
    """Comments after the last statement."""
    bare_dots: bool = field(default=False, compare=False)
    """Whether to write dotted names without backticks, although that alone takes version 3."""
    recipe: tuple[Setting, ...] = field(default=(), compare=False)
    growth: Growth | None = field(default=None, compare=False)
    """The mark on the whole decision behind the guards."""

    @property
    def output(self) -> Output:
        """The only output. Raises if there are several; `queries.for_output` picks one of them."""
        if len(self.outputs) > 1:
            names = ", ".join(output.name for output in self.outputs)
            choice = option("output", placeholder="NAME")
            raise TreegenError(f"the model has several outputs ({names}); choose one with {choice}")
        return self.outputs[0]

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """The type of every input and `let`. Any other name in a condition is a score's number."""
        kinds: dict[str, Kind] = {declared.name: declared.kind for declared in self.inputs}
        return kinds | {let.name: let.expression.kind for let in self.lets}

    @cached_property
    def anonymous(self) -> dict[str, Expression]:
        """The expression of each anonymous `let`, by its name."""
        return {let.name: let.expression for let in self.lets if let.anonymous}


def same_program(first: Program, second: Program) -> bool:
    """Whether two programs have the same nodes and the same bits, whatever their places and comments."""
    pending: list[tuple[Any, Any]] = [(_without_anonymous_lets(first), _without_anonymous_lets(second))]
    while pending:
        one, other = pending.pop()
        if isinstance(one, float) and isinstance(other, float):
            if one.hex() != other.hex():
                return False
        elif type(one) is not type(other):
            return False
        elif isinstance(one, tuple):
            if len(one) != len(other):
                return False
            pending.extend(zip(one, other, strict=True))
        elif dataclasses.is_dataclass(one):
            names = _compared_fields(other.__class__)
            pending.extend((getattr(one, name), getattr(other, name)) for name in names)
        elif one != other:
            return False
    return True


def _without_anonymous_lets(program: Program) -> Program:
    """Drop the anonymous `let`s. Each is named by its text, so the tests that name it compare it."""
    return dataclasses.replace(program, lets=tuple(let for let in program.lets if not let.anonymous))


@cache
def _compared_fields(node_type: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(node_type) if field.compare]
