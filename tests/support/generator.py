"""Generates random rule programs, in either version of the language.

`generate(vocabulary, chance)` takes every choice from `chance`. That is `random.Random(seed)`, or the
stand-in from `hypothesis.strategies.randoms`, through which Hypothesis steers and shrinks the program.
Hypothesis shrinks towards the first option, so each list of options here starts with its simplest.

The vocabularies are in `programs.py`, `policies.py` and `tests/analysis/small.py`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from tests.support import oracle
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import all_of, any_of, behind_guards, negate
from treegen.rules.ast.walk import decision

KINDS = ("number", "text", "boolean", "date")
ORDERED_KINDS = ("number", "date")
SCORE_NAMES = ("risk", "other risk")
ROW_COUNTS = (1.0, 2.0, 7.0, 0.5, 120.0, 0.0)
SCORE_AMOUNTS = (0.1, -0.3, 0.7, 1.0, -2.5, 0.0, 1e-3, 800.0)
LONG_CHAIN = 24
"""So many conditions in one `elif` chain that the analysis builds an index of them."""


@dataclass(frozen=True, kw_only=True)
class Vocabulary:
    """What a program is made of. The generator picks among options evenly, so a repeated one is likelier."""

    version: int = 1
    """Version 1 programs are in the parser's normal form, and treegen can take them as they are.
    Version 2 programs are not: give treegen their `rule_text`. They need `inputs` of every kind.
    """

    # Names and values.
    values: Mapping[str, Sequence]
    """The constants of each kind."""
    tested_values: Mapping[str, Sequence] = field(default_factory=dict)
    """For a name, the only constants that it is tested against."""
    inputs: tuple[nodes.Input, ...] = ()
    """If there are none, the generator declares one to four, of `input_kinds`."""
    input_kinds: Sequence[str] = KINDS
    outputs: tuple[nodes.Output, ...] = ()
    """If there are none, the generator declares them, with `output_names`."""
    names: Sequence[str] = ()
    """For the inputs and `let`s that the generator declares, in that order."""
    output_names: Sequence[str] = ()
    reasons: Sequence[str | None] = (None,)
    comment_lines: Sequence[str] = ()

    # Constructs.
    evidence: Sequence[str | None] = (None,)
    """What follows a returned constant: nothing, "rows" or "counts"."""
    without_functions: Sequence[str] = ()
    let_counts: Sequence[int] = (0,)
    score_counts: Sequence[int] = (0,)
    expect_counts: Sequence[int] = (0,)
    guard_counts: Sequence[int] = (0,)
    output_counts: Sequence[int] = (1,)

    # Size.
    top_conditions: Sequence[int] = (1, 1, 2, 3)
    """How many `if`s and `elif`s the outermost block has. With none, it is one `return`."""
    inner_conditions: Sequence[int] = (0, 0, 0, 0, 1, 1, 2, 3)
    block_depth: int = 3
    condition_depth: int = 2
    expression_depth: int = 2


def generate(vocabulary, chance):
    """Returns a random `nodes.Program`."""
    return Generator(vocabulary, chance).program()


class Generator:
    """Generates one program, and remembers what it has declared so far."""

    def __init__(self, vocabulary, chance):
        self.vocabulary, self.chance, self.pick = vocabulary, chance, chance.choice
        self.is_version_2 = vocabulary.version == 2
        self.free_names = iter(vocabulary.names)
        self.inputs = vocabulary.inputs or self.random_inputs()
        self.lets, self.sets, self.scores = [], [], []
        # Expressions read inputs and `let`s. Conditions test those, and also the numbers of scores.
        self.readable = list(self.inputs)
        self.testable = list(self.inputs)

    def program(self):
        vocabulary = self.vocabulary
        outputs = vocabulary.outputs or self.random_outputs()
        for _ in range(self.pick(vocabulary.let_counts)):
            self.add_let(next(self.free_names))
        guards = [self.guard() for _ in range(self.pick(vocabulary.guard_counts))]
        self.scores = [
            self.score(name, outputs[0]) for name in SCORE_NAMES[: self.pick(vocabulary.score_counts)]
        ]
        for score in self.scores:
            self.testable += [nodes.Input(name, "number") for name in oracle.number_names(score)]
        root = self.block(lambda: self.rule(outputs), vocabulary.block_depth)
        expects = [self.expect(outputs[0]) for _ in range(self.pick(vocabulary.expect_counts))]
        return nodes.Program(
            inputs=self.inputs,
            outputs=outputs,
            root=behind_guards(guards, root),
            lets=tuple(self.lets),
            scores=tuple(self.scores),
            expects=tuple(expects),
            sets=tuple(self.sets),
            closing=self.comment_lines(most=1),
        )

    # Small choices.

    def one_in(self, times):
        """Returns True about once in so many times."""
        return self.chance.randrange(times) == times - 1

    def several(self, options, most=4):
        """Returns at least one of the options, and none twice."""
        picked = [self.pick(options) for _ in range(self.chance.randint(1, most))]
        return tuple(dict.fromkeys(picked))

    def value(self, kind):
        return self.pick(self.vocabulary.values[kind])

    def values_for(self, declared):
        """Returns the constants that may stand beside an input, a `let` or an output."""
        tested = self.vocabulary.tested_values.get(declared.name)
        return tested or declared.values or self.vocabulary.values[declared.kind]

    def comment_lines(self, most):
        lines = self.vocabulary.comment_lines
        return tuple(self.pick(lines) for _ in range(self.chance.randint(0, most))) if lines else ()

    def comments(self):
        if not self.vocabulary.comment_lines or not self.one_in(2):
            return nodes.NO_COMMENTS
        beside = self.pick(self.vocabulary.comment_lines) if self.one_in(2) else None
        return nodes.Comments(self.comment_lines(most=2), beside)

    # Declarations.

    def listed_values(self, kind):
        """Returns the values for a declaration's `in {…}`, or None. An expression could leave such a list."""
        return (
            self.several(self.vocabulary.values[kind]) if not self.is_version_2 and self.one_in(2) else None
        )

    def random_inputs(self):
        names = [next(self.free_names) for _ in range(self.chance.randint(1, 4))]
        inputs = []
        for name in names:
            kind = self.pick(self.vocabulary.input_kinds)
            question = self.value("text") if self.one_in(2) else None
            if question in names:  # Nobody could answer a file in which a question is another input's name.
                question = None
            inputs.append(
                nodes.Input(name, kind, self.listed_values(kind), question, comments=self.comments())
            )
        return tuple(inputs)

    def random_outputs(self):
        outputs = []
        for name in self.vocabulary.output_names[: self.pick(self.vocabulary.output_counts)]:
            kind = self.pick(KINDS if self.is_version_2 else ("text", *KINDS))
            outputs.append(nodes.Output(name, kind, self.listed_values(kind), comments=self.comments()))
        return tuple(outputs)

    def add_let(self, name):
        kind, form = "number", "expression"
        if self.is_version_2:
            kind = self.pick(KINDS)
            form = self.pick(["constant", "set", "expression", "expression", "decision"])
        if form == "set":
            self.sets.append(nodes.NamedSet(name, self.several(self.vocabulary.values[kind])))
            return
        if form == "decision":
            expression = self.named_decision(kind)
        elif form == "constant" and kind != "date":
            expression = nodes.Constant(self.value(kind))
        else:
            expression = self.expression(
                kind, self.vocabulary.expression_depth, allow_constant=kind != "date"
            )
        self.lets.append(nodes.Let(name, expression, comments=self.comments()))
        self.readable.append(nodes.Input(name, kind))
        self.testable.append(nodes.Input(name, kind))

    def named_decision(self, kind):
        # The first `return` settles the type, so it is neither `missing` nor a date in quotes.
        first = [nodes.ComputedLeaf(self.expression(kind, 1, allow_constant=False))]

        def ending():
            return first.pop() if first else self.computed_result(kind)

        return nodes.Cases(self.block(ending, 2, self.vocabulary.inner_conditions), kind)

    def guard(self):
        """Returns a `require` of either of two conditions, so that most rows pass it."""
        condition = any_of([self.condition(1), self.condition(self.vocabulary.condition_depth)])
        return nodes.Guard(condition, self.pick(self.vocabulary.reasons))

    def score(self, name, output):
        has_labels = not output.is_regression and not self.one_in(3)
        labels = self.several(self.values_for(output), most=3) if has_labels else ()
        link = self.pick(["sigmoid", "identity", "softmax" if labels else "exp"])
        margins = 1 if not labels or (link == "sigmoid" and len(labels) == 2) else len(labels)
        is_vote = has_labels and link == "identity"

        def ending():
            if is_vote:
                return self.leaf(nodes.Output("", output.kind, labels))
            return nodes.Leaf(self.pick(SCORE_AMOUNTS))

        trees = tuple(
            nodes.Tree(self.block(ending, 2), self.pick(labels) if margins > 1 and not is_vote else None)
            for _ in range(self.pick([1, 2, 4]))
        )
        start = tuple(0.0 if is_vote else self.pick(SCORE_AMOUNTS) for _ in range(margins))
        combine = "mean" if is_vote else self.pick(["sum", "mean"])
        return nodes.Score(name, trees, link, combine, start, labels)

    def expect(self, output):
        def setting(declared):
            return declared.name, self.pick(self.values_for(declared))

        given = self.inputs[: self.chance.randint(0, 2)]
        return nodes.Expect((setting(output),), tuple(map(setting, given)))

    # Blocks and rules.

    def block(self, ending, depth, condition_counts=None):
        """Returns a decision nested up to `depth` deep. `ending()` makes each `return`, in order."""
        count = self.pick(condition_counts or self.vocabulary.top_conditions) if depth > 0 else 0
        if count == 0:
            return ending()
        if count >= LONG_CHAIN:  # Narrow conditions leave some rows for the later ones.
            conditions = [all_of(self.condition(1) for _ in range(3)) for _ in range(count)]
        else:
            conditions = [self.condition(self.vocabulary.condition_depth) for _ in range(count)]
        branches = []
        for condition in [*conditions, None]:
            body = self.block(ending, depth - 1, self.vocabulary.inner_conditions)
            branches.append(nodes.Branch(condition, body, comments=self.comments()))
        return decision(branches)

    def rule(self, outputs):
        # A score gives labels of the first output, or a number if that output is a regression.
        answering = [score.name for score in self.scores if score.labels or outputs[0].is_regression]
        results = []
        for output in outputs:
            if output is outputs[0] and answering and self.one_in(2):
                results.append(nodes.ScoreLeaf(self.pick(answering)))
            elif self.is_version_2 and not self.one_in(5):
                results.append(self.computed_result(output.kind))
            else:
                results.append(self.leaf(output))
        rule = nodes.MultiLeaf(tuple(results)) if len(results) > 1 else results[0]
        return replace(rule, reason=self.pick(self.vocabulary.reasons), comments=self.comments())

    def leaf(self, output):
        """Returns a `return` of a constant."""
        values, evidence = self.values_for(output), self.pick(self.vocabulary.evidence)
        counts = rows = None
        if evidence == "counts" and not output.is_regression:
            counts = tuple((label, self.pick(ROW_COUNTS)) for label in self.several(values, most=3))
        elif evidence == "rows":
            rows = self.pick(ROW_COUNTS)
        return nodes.Leaf(self.pick(values), counts, rows)

    def computed_result(self, kind):
        # Where something is called `missing`, the word means that name.
        names = [*self.vocabulary.names, *(column.name for column in self.inputs)]
        if "missing" not in names and self.one_in(8):
            return nodes.ComputedLeaf(None)
        expression = self.expression(kind, self.pick([0, 1, self.vocabulary.expression_depth]))
        if isinstance(expression, nodes.Constant):
            return nodes.Leaf(expression.value)
        return nodes.ComputedLeaf(expression)

    # Conditions.

    def condition(self, depth):
        forms = ["compare", "compare", "member", "missing", "range"]
        if depth > 0:
            forms += ["not", "and", "or", "compare or missing"]
        if self.is_version_2:
            forms += ["boolean"] * 6 + ["two expressions"] * 3 + ["three expressions", "named set"]
        form = self.pick(forms)
        # Version 2 spends depth on its expressions too, so its logic leaves them one level.
        inner_depth = max(depth - 1, 1) if self.is_version_2 else depth - 1
        match form:
            case "not":
                return negate(self.condition(inner_depth))
            case "and" | "or":
                parts = [self.condition(inner_depth) for _ in range(self.pick([2, 2, 3]))]
                return all_of(parts) if form == "and" else any_of(parts)
            case "boolean":
                return self.holds(self.expression("boolean", depth))
            case "two expressions":
                return self.comparison_of_expressions(depth - 1)
            case "three expressions":
                return self.range_of_expressions(depth - 1)
            case "named set" if self.sets:
                named = self.pick(self.sets)
                subject = self.expression(nodes.kind_of(named.values[0]), depth - 1, allow_constant=False)
                return nodes.Member(self.name_for(subject), named.values, self.one_in(2), alias=named.name)
        return self.test_against_constants(form, self.subject(depth - 1))

    def subject(self, depth):
        """Returns the name and kind of something to test, as an `Input`."""
        if not self.is_version_2 or depth <= 0 or self.one_in(4):
            return self.pick(self.testable)
        kind = self.pick(KINDS)
        return nodes.Input(self.name_for(self.expression(kind, depth, allow_constant=False)), kind)

    def test_against_constants(self, form, subject):
        name, values = subject.name, self.values_for(subject)
        if form == "missing":
            return nodes.IsMissing(name, self.one_in(2))
        if form == "member":
            return nodes.Member(name, self.several(values), self.one_in(2))
        if form == "range" and subject.kind in ORDERED_KINDS:
            low, high = sorted([self.pick(values), self.pick(values)])
            lower = nodes.Compare(name, self.pick([">", ">="]), low)
            return nodes.And((lower, nodes.Compare(name, self.pick(["<", "<="]), high)))
        test = nodes.Compare(name, self.comparison_sign(subject.kind), self.pick(values))
        return nodes.Or((test, nodes.IsMissing(name))) if form == "compare or missing" else test

    def comparison_sign(self, kind):
        return self.pick(["<=", ">", "<", ">=", "==", "!="] if kind in ORDERED_KINDS else ["==", "!="])

    def comparison_of_expressions(self, depth):
        kind = self.pick(["number", *KINDS])
        sides = self.expression(kind, depth, allow_constant=False), self.expression(kind, depth)
        if self.one_in(2):
            sides = sides[::-1]
        return self.holds(nodes.Call(self.comparison_sign(kind), sides, "boolean"))

    def range_of_expressions(self, depth):
        kind = self.pick(ORDERED_KINDS)
        low, high = self.expression(kind, depth), self.expression(kind, depth)
        middle = self.expression(kind, depth, allow_constant=False)
        lower = nodes.Call(self.pick(["<", "<="]), (low, middle), "boolean")
        upper = nodes.Call(self.pick(["<", "<="]), (middle, high), "boolean")
        return nodes.And((self.holds(lower), self.holds(upper)))

    def holds(self, expression):
        """Returns the condition that a boolean expression is true."""
        return nodes.Compare(self.name_for(expression), "==", True)

    def name_for(self, expression):
        """Returns a name by which to test the expression. If it has none, it gets an anonymous `let`."""
        if isinstance(expression, nodes.Reference):
            return expression.name
        self.lets.append(nodes.Let(f"anonymous {len(self.lets)}", expression, anonymous=True))
        return self.lets[-1].name

    # Expressions.

    def expression(self, kind, depth, allow_constant=True):
        """Returns an expression of this kind. Allow no lone constant where a date would be read as text."""
        forms = ["name", "constant"] if allow_constant else ["name"]
        if depth <= 0:
            forms += ["name"]
        if depth > 0 and kind == "number":
            forms += ["arithmetic"] * (3 if self.is_version_2 else 6)
        if depth > 0 and self.is_version_2:
            forms += ["call", "call", "call", "coalesce"]
            if kind != "date":
                forms += ["lookup"]
            if kind == "boolean":
                forms += ["condition"] * 6
        match self.pick(forms):
            case "constant":
                return nodes.Constant(self.value(kind))
            case "arithmetic":
                return self.arithmetic(depth - 1)
            case "call":
                return self.call(kind, depth - 1)
            case "coalesce":
                first = self.expression(kind, depth - 1, allow_constant=False)
                return nodes.Call("coalesce", (first, self.expression(kind, depth - 1)), kind)
            case "lookup":
                return self.lookup(kind, depth - 1)
            case "condition":
                return self.condition_as_value(depth)
        return self.reference(kind)

    def reference(self, kind):
        """Returns the name of an input or `let` of this kind, or a constant if there is none."""
        names = [declared.name for declared in self.readable if declared.kind == kind]
        return nodes.Reference(self.pick(names), kind) if names else nodes.Constant(self.value(kind))

    def arithmetic(self, depth):
        sign, left = self.pick([*oracle.OPERATORS, "negate"]), self.expression("number", depth)
        if sign != "negate":
            return nodes.Call(sign, (left, self.expression("number", depth)))
        # A minus before a constant is part of it. So the normal form has none, and `-0` is not computed.
        if isinstance(left, nodes.Constant) and (not self.is_version_2 or left.value == 0):
            return left
        return nodes.Call("negate", (left,))

    def call(self, kind, depth):
        name, parameters, _ = self.pick(oracle.FUNCTIONS[kind])
        if name in self.vocabulary.without_functions:
            return self.reference(kind)
        arguments = []
        for parameter in parameters:
            if parameter == "digits":
                arguments.append(nodes.Constant(self.pick([0.0, 1.0, 2.0, 2.0, 9.0])))
            else:
                arguments.append(self.expression(parameter, depth))
        return nodes.Call(name, tuple(arguments), kind)

    def lookup(self, kind, depth):
        key_kind = self.pick(["text", "number"])
        keys = self.several(self.vocabulary.values[key_kind], most=20)
        entries = tuple((key, self.value(kind)) for key in keys)
        return nodes.Lookup(self.name_for(self.expression(key_kind, depth)), entries)

    def condition_as_value(self, depth):
        """Returns a condition that tests no score, since the oracle computes expressions before scores."""
        testable, self.testable = self.testable, self.readable
        condition = self.condition(depth)
        self.testable = testable
        return condition
