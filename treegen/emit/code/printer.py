"""Conditions, expressions and trees as statements, for any language with if and else.

A missing number is NaN, which fails every comparison, so choosing between `x <= t` and `not x > t` routes it
for free. A date is its ISO text, which sorts as the dates do.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import ClassVar, NamedTuple, TypeAlias, assert_never

from treegen.emit.code.nesting import (
    FALLS_THROUGH,
    Chain,
    arrange,
    drop_last_tests,
    group_by_first_test,
    longest_run,
    steps,
)
from treegen.errors import ExportError
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import (
    OPPOSITE,
    complement,
    operands,
    opposite,
    or_missing,
    without_not,
)
from treegen.rules.ast.expressions import as_tree, fold_expression
from treegen.rules.ast.functions import COMPARISONS
from treegen.rules.ast.nodes import Kind, Program, Value
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime import ensembles
from treegen.rules.syntax.precedence import (
    AND,
    ATOM,
    COMPARISON,
    INFIX,
    OR,
    SUM,
    Code,
    Spelling,
    infix,
    joined,
)

_OPPOSITE = {str(op): str(other) for op, other in OPPOSITE.items()}

Action: TypeAlias = Callable[[int], list[str]]
"""Returns the statements for a tree's terminal, given its index in file order."""
Pair: TypeAlias = Callable[[int, Code], list[str]]
"""Returns the statements for the terminal at an index if a test holds, and else for the next terminal."""


@dataclass
class Globals:
    """What the functions of one module need from its top level. Printers add to it as they write."""

    constants: dict[str, str] = field(default_factory=dict)
    """The variable of each set and lookup table, by its literal."""
    names: set[str] = field(default_factory=set)
    """The helpers that are called, and the modules and types that are used."""

    def constant(self, stem: str, literal: str) -> str:
        """Return the variable that holds the literal."""
        return self.constants.setdefault(literal, f"{stem}_{len(self.constants) + 1}")

    def call(self, helper: str, *arguments: str) -> str:
        """Return a call of the helper, and record that the module needs it."""
        self.names.add(helper)
        return f"{helper}({', '.join(arguments)})"


class LanguageSyntax(NamedTuple):
    """A language's keywords, punctuation and limits. Each `{}` stands for code."""

    title: str
    indent: str
    comment: str
    declare: str
    """Declares a variable and its type, before the branches that `reassign` it."""
    assign: str
    reassign: str
    unpack: str
    """Assigns a sequence to a sequence of variables."""
    add: str
    return_value: str
    first_branch: str
    next_branch: str
    last_branch: str
    end_block: tuple[str, ...]
    """The lines that close a block."""
    loop: str
    """Opens a block that `leave_loop` ends."""
    leave_loop: str
    either: str
    both: str
    negation: Spelling
    operators: Mapping[str, str]
    """The comparisons that are not written as in a rule file."""
    membership: tuple[str, str]
    """The tests `in` and `not in`, of a value and a set."""
    has_constant_sets: bool
    """Whether a set that is written in a test is built only once."""
    lookup: Spelling
    """Looks a key up. It takes the map, the key and the value for missing."""
    max_blocks: int
    """How deep blocks may nest."""
    max_branches: int
    """How many `next_branch`es may follow one another."""
    max_depth: int
    """How deep one expression may nest."""


class CodePrinter(ABC):
    """Writes the statements of one function to `lines`. A subclass gives the tables and the literals."""

    syntax: ClassVar[LanguageSyntax]
    spellings: ClassVar[Mapping[str, Spelling | None]]
    """How each function of the rule language is written, or None if it cannot be exact.

    A pattern that begins with an underscore is a call of the helper with that name.
    """
    type_names: ClassVar[Mapping[Kind, str]]
    """The type of a value that may be missing."""
    reads_type: ClassVar[str]
    """The type of a sequence of names and numbers."""
    converters: ClassVar[Mapping[Kind, str]]
    """The helpers that turn a computed value into a prediction."""

    def __init__(self, program: Program, variables: Mapping[str, str], module_globals: Globals) -> None:
        self.lines: list[str] = []
        self.globals = module_globals
        self._program, self._variables = program, variables
        self._kinds = program.kinds
        self._inputs = {declared.name for declared in program.inputs}
        self._three_valued = queries.three_valued(program)
        self._parts = count(1)
        self._tested: dict[str, Code] = {}
        """What tests read in place of a name's variable: an inline `let`'s code, or a score's margin."""
        self._comparisons: dict[str, tuple[nodes.Call, list[Code]]] = {}
        """Each inline `let` that is a comparison, with its two sides. A test chooses how to write it."""
        guards = queries.split_guards(program)[0]
        self._guards = {complement(guard.condition): guard.condition for guard in guards}

    @abstractmethod
    def literal(self, value: Value | None, kind: Kind | None = None) -> str:
        """Write a value as the code computes with it. A missing value comes with its `kind`."""

    @abstractmethod
    def sequence(self, items: Sequence[str]) -> str:
        """Write a tuple or an array."""

    @abstractmethod
    def set_literal(self, values: Sequence[Value]) -> str: ...

    @abstractmethod
    def map_literal(self, entries: Sequence[tuple[Value, Value]]) -> str: ...

    @abstractmethod
    def is_missing(self, subject: str, kind: Kind, negated: bool) -> str: ...

    def label(self, value: Value, is_whole: bool) -> str:
        """Write a constant prediction as the caller gets it. `is_whole` marks classes that are integers."""
        return self.literal(value)

    def can_inline(self, let: nodes.Let) -> bool:
        return let.anonymous

    def let(self, let: nodes.Let, inline: bool = False) -> None:
        """Write the statements that compute a `let`. An `inline` one is written where it is tested."""
        expression = let.expression
        if inline and isinstance(expression, nodes.Call) and expression.function in COMPARISONS:
            self._comparisons[let.name] = expression, list(map(self.expression, expression.arguments))
        elif inline:
            self._tested[let.name] = self.expression(expression)
        elif isinstance(expression, nodes.Condition) and let.name not in self._three_valued:
            self._assign(self._variables[let.name], self.condition(expression))
        elif isinstance(expression, nodes.Condition | nodes.Cases):
            self._decide(self._variables[let.name], expression)
        else:
            self._assign(self._variables[let.name], self.expression(expression))

    def prediction(self, expression: nodes.Expression) -> str:
        """Return the code for an expression's value as the caller gets it."""
        code, converter = self.expression(expression).text, self.converters.get(expression.kind)
        return code if converter is None else self.globals.call(converter, code)

    def _assign(self, variable: str, code: Code) -> None:
        self.lines.append(self.syntax.assign.format(variable, code.text))

    def _decide(self, variable: str, expression: nodes.Piecewise) -> None:
        """Write branches that give the variable the value of the expression."""
        root = as_tree(expression)
        values = []
        for terminal in terminals(root):
            if isinstance(terminal, nodes.ComputedLeaf) and terminal.expression:
                values.append(self.expression(terminal.expression).text)
            else:
                values.append(
                    self.literal(
                        terminal.value if isinstance(terminal, nodes.Leaf) else None, expression.kind
                    )
                )
        self.choose(variable, self.type_names[expression.kind], root, values)

    def choose(self, variable: str, type_name: str, root: nodes.Node, values: Sequence[str]) -> None:
        """Write branches that give the variable the code in `values` for the terminal that is reached."""
        self.lines += self.syntax.declare.format(variable, type_name).splitlines()
        self.tree(root, lambda index: [self.syntax.reassign.format(variable, values[index])], returns=False)

    def expression(self, expression: nodes.Expression) -> Code:
        """Return the code for an expression. Parts that need statements add those to `lines`."""
        return fold_expression(expression, self._expression)

    def _expression(self, part: nodes.Expression, arguments: list[Code]) -> Code:
        match part:
            case nodes.Constant(value, alias):
                return Code(self.literal(value) if alias is None else self._variables[alias])
            case nodes.Reference(name):
                return Code(self._variables[name])
            case nodes.Call("/", (_, nodes.Constant(divisor))) if divisor:
                return self._shallow(INFIX["/"].of(arguments))
            case nodes.Call():
                return self._shallow(self._call(part, arguments))
            case nodes.Lookup(name, entries):
                table = Code(self.globals.constant("_LOOKUP", self.map_literal(entries)))
                missing = Code(self.literal(None, part.kind))
                return self._spell(self.syntax.lookup, [table, self._subject(name), missing])
            case nodes.Boolean() | nodes.Cases():
                variable = self._new_variable()
                self._decide(variable, part)
                return Code(variable)
        assert_never(part)

    def _call(self, call: nodes.Call, arguments: list[Code]) -> Code:
        spelling = self.spellings[call.function]
        if spelling is None:
            raise ExportError(f"{self.syntax.title} cannot compute {call.function} exactly")
        return self._spell(spelling, arguments)

    def _spell(self, spelling: Spelling, arguments: list[Code]) -> Code:
        """Fill the arguments in, and record the helper that the spelling calls, if any."""
        if spelling.pattern.startswith("_"):
            self.globals.names.add(spelling.pattern.partition("(")[0])
        return spelling.of(arguments)

    def _subject(self, name: str) -> Code:
        """Return the code that a test of the name reads."""
        if name in self._comparisons:
            return self._call(*self._comparisons[name])
        return self._tested.get(name) or Code(self._variables[name])

    def _new_variable(self) -> str:
        return f"_part{next(self._parts)}"

    def _shallow(self, code: Code) -> Code:
        """Return the code or, if it is too deep to nest further, a variable that holds its value."""
        if code.depth < self.syntax.max_depth:
            return code
        variable = self._new_variable()
        self._assign(variable, code)
        return Code(variable)

    def tree(
        self, root: nodes.Node, action: Action, returns: bool, flat: bool = False, pair: Pair | None = None
    ) -> None:
        """Write the branches that run the action of the terminal which the values reach.

        `returns` says that every action returns. A `flat` tree has no else, and nor has a long one.
        `pair` writes a choice between two terminals without a branch.
        """
        syntax = self.syntax
        top = arrange(root, syntax.max_blocks)
        if pair is not None and isinstance(top, Chain):
            action = partial(self._single_or_pair, drop_last_tests(top), action, pair)
        if isinstance(top, int):
            statements = action(top)
        elif not flat and (top.leaves <= syntax.max_branches or longest_run(top) <= syntax.max_branches):
            statements = list(self._with_else(top, action))
        elif returns:
            statements = list(self._early_exits(top, action))
        else:
            leaving = self._early_exits(top, lambda terminal: [*action(terminal), syntax.leave_loop])
            statements = [syntax.loop, *(syntax.indent + line for line in leaving), *syntax.end_block]
        self.lines += statements

    def _single_or_pair(
        self, tests: Mapping[int, nodes.Condition], action: Action, pair: Pair, terminal: int
    ) -> list[str]:
        return pair(terminal, self.condition(tests[terminal])) if terminal in tests else action(terminal)

    def margins(self, score: nodes.Score) -> list[str]:
        """Write the statements of a score as `runtime.ensembles` defines it, and return each margin."""
        if score.formulas:
            totals = [
                f"{self.expression(margin).text} + 0.0" for margin in ensembles.margin_expressions(score)
            ]
        else:
            totals = self._add_trees(score)
        return [f"-({totals[0]})", *totals] if len(score.labels) > len(totals) else totals

    def _add_trees(self, score: nodes.Score) -> list[str]:
        totals = [f"_total{margin}" for margin in range(len(score.start))]
        for total, start in zip(totals, score.start, strict=True):
            self._assign(total, Code(repr(start if score.combine == "sum" else 0.0)))
        for number, tree in enumerate(score.trees, 1):
            fed = [totals[margin] for margin in ensembles.margins_fed(score, tree)]
            leaves = [leaf for leaf in terminals(tree.root) if isinstance(leaf, nodes.Leaf)]
            additions = [self._additions(fed, ensembles.contribution(score, leaf)) for leaf in leaves]
            self.lines.append(self.syntax.comment.format(f"tree {number}"))
            self.tree(tree.root, additions.__getitem__, returns=False)
        if score.combine == "mean":
            parts = zip(totals, ensembles.divisors(score), score.start, strict=True)
            totals = [
                f"{total} / {count}" + (f" + {start!r}" if start else "") for total, count, start in parts
            ]
        return totals

    def _additions(self, totals: list[str], amounts: Sequence[float]) -> list[str]:
        """Return the statements for a leaf. A zero is left out, unless that would leave an empty block."""
        return [
            self.syntax.add.format(total, repr(amount))
            for total, amount in zip(totals, amounts, strict=True)
            if amount or len(totals) == 1
        ]

    def use_score(self, score: nodes.Score, margins: str) -> Sequence[str]:
        """Make tests of the score compare `margins` where they can.

        Return the names of its numbers if any of them still needs a variable, and else none.
        """
        names, parts = ensembles.number_names(score), list(queries.used_expressions(self._program))
        read = {part.name for part in parts if isinstance(part, nodes.Reference)}
        tested = {part.name for part in parts if isinstance(part, nodes.Atom)}
        if score.link not in ensembles.MONOTONE_LINKS:
            read |= tested
        elif not tested.isdisjoint(names):
            why = f"Tests compare the margin before the {score.link}, as all machines agree on it."
            self.lines.append(self.syntax.comment.format(why))
            self._tested |= {name: Code(f"{margins}[{place}]") for place, name in enumerate(names)}
        return () if read.isdisjoint(names) else names

    def _with_else(self, top: Chain, action: Action) -> Iterator[str]:
        syntax = self.syntax
        for depth, chain, link in steps(top):
            indent = syntax.indent * depth
            if link is None:
                yield indent + syntax.last_branch
            else:
                head = syntax.first_branch if link is chain.links[0] else syntax.next_branch
                yield indent + head.format(self.condition(link.condition, link.inverted).text)
            then = chain.otherwise if link is None else link.then
            if isinstance(then, int):
                for line in action(then):
                    yield indent + syntax.indent + line
            if link is None:
                for line in syntax.end_block:
                    yield indent + line

    def _early_exits(self, top: Chain, action: Action) -> Iterator[str]:
        """Yield the tree's lines with no else, for actions that leave the tree."""
        syntax = self.syntax
        group_by_first_test(top, syntax.max_blocks)
        for depth, chain, link in steps(top):
            indent = syntax.indent * depth
            if link is not None:
                condition = self.condition(link.condition, link.inverted)
                yield from (indent + line for line in self.opening(condition, link.then))
                indent, depth = indent + syntax.indent, depth + 1
            then = chain.otherwise if link is None else link.then
            if isinstance(then, int):
                if then != FALLS_THROUGH:
                    yield from (indent + line for line in action(then))
                if depth > 0:
                    yield from (syntax.indent * (depth - 1) + line for line in syntax.end_block)

    def opening(self, condition: Code, block: Chain | int) -> list[str]:
        """Return the lines that open a block among early exits."""
        return [self.syntax.first_branch.format(condition.text)]

    def condition(self, condition: nodes.Condition, inverted: bool = False) -> Code:
        """Return code that is true where the condition is or, if `inverted`, where it is false or unknown."""
        if self._guards and (required := self._guards.get(condition)):
            code = self._condition(without_not(required))
            return code if inverted else self.syntax.negation.of([code.at_least(ATOM)])
        return self._condition(complement(condition) if inverted else without_not(condition))

    def _condition(self, condition: nodes.Condition) -> Code:
        """Write a condition. This recurses only as deep as parentheses nest, which the language limits."""
        syntax = self.syntax
        match condition:
            case nodes.Compare() | nodes.Member() | nodes.IsMissing():
                return self._test(condition)
            case nodes.Or() if (test := or_missing(condition)) is not None:
                return syntax.negation.of([self._test(opposite(test))])
            case nodes.Or():
                parts = list(map(self._condition, operands(condition)))
                return self._shallow(joined(syntax.either, OR, parts, AND + 1))
            case nodes.And():
                parts = list(map(self._condition, operands(condition)))
                return self._shallow(joined(syntax.both, AND, parts, AND))
            case nodes.Not():
                return self.condition(condition)
        assert_never(condition)

    def _test(self, atom: nodes.Atom) -> Code:
        syntax, kind = self.syntax, self._kinds.get(atom.name, "number")
        if isinstance(atom, nodes.Compare) and kind == "boolean" and atom.alias is None:
            wanted = atom.value == (atom.op == "==")
            if atom.name not in self._inputs and (plain := self._plain_test(atom.name, wanted)):
                return plain
            atom = nodes.Compare(atom.name, "==", wanted)
        code = self._subject(atom.name)
        subject = code.at_least(SUM).text
        match atom:
            case nodes.Compare(_, op, value, alias):
                constant = self.literal(value) if alias is None else self._variables[alias]
                test = f"{subject} {syntax.operators.get(op, op)} {constant}"
                fails_if_missing = op == "==" or (kind == "number" and op != "!=")
            case nodes.Member(_, values, negated, alias):
                test = syntax.membership[negated].format(subject, self._set(values, alias))
                fails_if_missing = not negated
            case nodes.IsMissing(_, negated):
                test, fails_if_missing = self.is_missing(subject, kind, negated), True
            case _:
                assert_never(atom)
        if fails_if_missing:
            return Code(test, COMPARISON, code.depth)
        return Code(self.is_missing(subject, kind, negated=True) + syntax.both + test, AND, code.depth)

    def _set(self, values: Sequence[Value], alias: str | None) -> str:
        """Return the code for a set. It is a constant of the module if it has a name, or must be built."""
        literal = self.set_literal(values)
        if alias is None:
            return literal if self.syntax.has_constant_sets else self.globals.constant("_SET", literal)
        stem = f"_{self._variables[alias].upper()}"
        # Python's records of the conditions are `_IF_1`, `_IF_2` and so on.
        return self.globals.constant("_SET" if stem == "_IF" else stem, literal)

    def _plain_test(self, name: str, wanted: bool) -> Code | None:
        """Return a short test that a computed boolean is `wanted`, if there is one.

        Two numbers are compared with an operator, as people write it. Any other boolean is its own test.
        """
        if name in self._comparisons:
            call, sides = self._comparisons[name]
            op = call.function if wanted else _OPPOSITE[call.function]
            if call.arguments[0].kind == "number" and op != "!=":
                return infix(self.syntax.operators.get(op, op), COMPARISON).of(sides)
        return self._subject(name) if wanted else None
