"""What the Python and the JavaScript module have in common: their variables, functions and rules, and what
`explain` reports: the conditions on the way to each rule, and the `let`s that a row used.
"""

import hashlib
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePath
from typing import NamedTuple, assert_never

from treegen.emit.code.printer import Action, CodePrinter, Globals, Pair
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import results
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import visit_branches
from treegen.rules.diagnostics import Source
from treegen.rules.runtime import ensembles
from treegen.rules.runtime.decimals import in_decimals
from treegen.rules.runtime.trace import Reads, Trace
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import printable, unused_name
from treegen.rules.syntax.printer import format_program
from treegen.version import __version__

_MAX_RULES_READ = 100
"""Nobody reads a larger tree in its module, so that is laid out for speed."""


class PathStep(NamedTuple):
    """A condition on the way to a rule, and whether it held."""

    condition: int
    """Its index in `Paths.conditions`."""
    held: bool


class Paths(NamedTuple):
    """The way to every rule. Each step links to the one before, so the size is linear in the tree's."""

    conditions: list[tuple[str, PathStep | None]]
    """The text of each condition, and the step before it."""
    last_steps: list[PathStep | None]
    """The last step on the way to each rule."""


def paths_to_rules(program: Program) -> Paths:
    if not isinstance(program.root, nodes.Decision):
        return Paths([], [None])
    paths = Paths([], [])
    # By depth: the step of the rows that take the latest branch, and of those that pass it by.
    taken: dict[int, PathStep] = {}
    passed: dict[int, PathStep] = {}
    for branch, _, place, depth in visit_branches(program.root):
        step = passed[depth] if place > 0 else taken.get(depth - 1)
        if branch.condition is not None:
            is_guard, index = isinstance(branch.body, nodes.Guard), len(paths.conditions)
            condition = branch.body.condition if isinstance(branch.body, nodes.Guard) else branch.condition
            paths.conditions.append((format_expression(condition, program.anonymous), step))
            step = taken[depth] = PathStep(index, not is_guard)
            passed[depth] = PathStep(index, is_guard)
        if not isinstance(branch.body, nodes.Decision):
            paths.last_steps.append(step)
    return paths


class OutputPlan:
    """One output of the module. `program` has just that output."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.name, self.kind = program.output.name, program.output.kind
        self.labels = queries.labels(program)
        self.outcomes = queries.outcomes(program)
        self.acts = program.output.outcome is not None
        self.has_whole_labels = queries.has_whole_labels(program)
        self.has_whole_outcomes = queries.are_whole(self.outcomes) if self.acts else self.has_whole_labels
        self.probability_scores = queries.probability_scores(program)


class ScoreFunction(NamedTuple):
    """The function that adds up a score's trees or computes its formulas, and returns its margins."""

    name: str
    summary: str
    tested: list[str]
    """The inputs, `let`s and numbers of scores that it takes, by their names in the rules."""
    margins: str
    """The variable in which the main function keeps the result."""
    lines: list[str]


class TraceFunction(NamedTuple):
    """The function that computes every named `let` for `explain`, so that `predict` keeps no record."""

    lines: list[str]
    steps: list[str]
    """What it returns: the name, the value and the reads of each of `Trace.steps`."""


class ModulePlan:
    """A program as a module in the language of `printer`: a main function, and a function for each score.

    The methods that return code record in `globals` what that code needs, so read `globals` last.
    """

    def __init__(self, program: Program, printer: type[CodePrinter], reserved: Iterable[str]) -> None:
        self.program = program
        self._restated = _restated(program)
        self._trace = Trace(program)
        self._traced = _restated(self._trace.program) if self._trace.steps else None
        self.rules = queries.rules(self._restated)
        self.rule_numbers = queries.rule_numbers(program)
        self.used_inputs = queries.used_inputs(program)
        self.outputs = [OutputPlan(single) for single in queries.each_output(program)]
        self.has_several_outputs = len(self.outputs) > 1
        self.is_large = _is_large(program)
        self._scores = {score.name: score for score in queries.used_scores(program)}
        self._tested_by = {name: queries.names_tested(score) for name, score in self._scores.items()}
        self._passed_to_scores = set[str]().union(*self._tested_by.values())

        names = list(program.kinds)
        for score in self._scores.values():
            names += [score.name, *ensembles.number_names(score)]
        names += [named_set.name for named_set in program.sets]
        names += self._restated.kinds
        if self._traced is not None:
            names += self._traced.kinds
        self.variables = variable_names(dict.fromkeys(names), reserved)
        self.globals = Globals()
        self._main = printer(self._restated, self.variables, self.globals)

    def main_lines(self, action: Action, flat: bool = False, pair: Pair | None = None) -> list[str]:
        """Return the body of the main function: the `let`s and scores, and then the tree of rules.

        `action` gives the statements with which a rule returns. See `CodePrinter.tree` for the rest.
        """
        for step in queries.in_computing_order(self._restated):
            self._compute(self._main, step)
        self._main.tree(self._restated.root, action, returns=True, flat=flat, pair=pair)
        return self._main.lines

    def trace_function(self, read: Callable[[nodes.Input], str]) -> TraceFunction | None:
        """Return the function, if a named `let` is in use. `read` gives the code for an input's value."""
        if self._traced is None:
            return None
        body = type(self._main)(self._traced, self.variables, self.globals)
        for declared in queries.used_inputs(self._traced):
            body.lines.append(body.syntax.assign.format(self.variables[declared.name], read(declared)))
        by_branch = {step.branch: step.reads for step in self._trace.steps}
        for step in queries.in_computing_order(self._traced):
            match step:
                case nodes.Let(name, nodes.Cases(root)) if name in by_branch:
                    reads = list(map(self._reads, by_branch[name]))
                    body.choose(self.variables[name], body.reads_type, root, reads)
                case _:
                    self._compute(body, step)
        steps = []
        for key, (first_reads, *_), branch in self._trace.steps:
            value = body.literal(None)
            if isinstance(key, str):
                value = body.prediction(nodes.Reference(key, self._traced.kinds[key]))
            its_reads = self._reads(first_reads) if branch is None else self.variables[branch]
            steps.append(body.sequence([self._step_name(key), value, its_reads]))
        return TraceFunction(body.lines, steps)

    def rule_reads(self, index: int) -> str | None:
        """Return the code for the `let`s that are read by the rule at `index` and on the way, if any."""
        if self._traced is None or not self._trace.rules[index]:
            return None
        return self._reads(self._trace.rules[index])

    def score_functions(self) -> list[ScoreFunction]:
        return [self._score_function(score) for score in self._scores.values()]

    def results(self, index: int) -> list[tuple[OutputPlan, nodes.Result]]:
        """Pair each output with what the rule at `index` gives it."""
        return list(zip(self.outputs, results(self.rules[index], len(self.outputs)), strict=True))

    def predictions(self, index: int) -> list[str]:
        """Return the code for each output's prediction by the rule at `index`, for use in its action."""
        return [self._prediction(output, result) for output, result in self.results(index)]

    def score_probabilities(self, output: OutputPlan, index: int) -> str | None:
        """Return code that pairs labels with probabilities, if the rule takes those from a score."""
        score = output.probability_scores[index]
        if score is None or not score.labels:
            return None
        return self.globals.call("_by_label", self.outcomes(output, score.labels), self._numbers(score))

    def label(self, output: OutputPlan, value: Value) -> str:
        return self._main.label(value, output.has_whole_labels)

    def outcome(self, output: OutputPlan, value: Value) -> str:
        """Return the code for a class that the output's probabilities are of."""
        return self._main.label(value, output.has_whole_outcomes)

    def outcomes(self, output: OutputPlan, values: Sequence[Value]) -> str:
        return self._main.sequence([self.outcome(output, value) for value in values])

    def _prediction(self, output: OutputPlan, result: nodes.Result) -> str:
        match result:
            case nodes.Leaf(value):
                return self.label(output, value)
            case nodes.ScoreLeaf(name):
                score = self._scores[name]
                if not score.labels:
                    return f"{self._numbers(score)}[0]"
                return self.globals.call("_best", self.outcomes(output, score.labels), self._margins(score))
            case nodes.ComputedLeaf(expression):
                if expression is None:
                    return self._main.literal(None)
                return self._main.prediction(expression)
        assert_never(result)

    def _reads(self, reads: Reads) -> str:
        return self._main.sequence(list(map(self._step_name, reads)))

    def _step_name(self, name: str | int) -> str:
        return self._main.literal(name) if isinstance(name, str) else str(name)

    def _compute(self, body: CodePrinter, step: nodes.Let | nodes.Score) -> None:
        if isinstance(step, nodes.Score):
            self._call_score(body, step)
        else:
            body.let(step, inline=step.name not in self._passed_to_scores and body.can_inline(step))

    def _call_score(self, body: CodePrinter, score: nodes.Score) -> None:
        margins = self._margins(score)
        arguments = ", ".join(self.variables[name] for name in self._tested(score))
        body.lines.append(body.syntax.reassign.format(margins, f"{self._function_name(score)}({arguments})"))
        if names := body.use_score(score, margins):
            variables = body.sequence([self.variables[name] for name in names])
            body.lines.append(body.syntax.unpack.format(variables, self._numbers(score)))

    def _score_function(self, score: nodes.Score) -> ScoreFunction:
        body = type(self._main)(self._restated, self.variables, self.globals)
        margins = body.margins(score)
        body.lines.append(body.syntax.return_value.format(body.sequence(margins)))
        summary = "The score's margin" if score.formulas else f"The {score.combine} of the trees"
        summary += ", for each label." if score.labels else "."
        return ScoreFunction(
            self._function_name(score), summary, self._tested(score), self._margins(score), body.lines
        )

    def _function_name(self, score: nodes.Score) -> str:
        return f"_{self.variables[score.name]}_{'formulas' if score.formulas else 'trees'}"

    def _tested(self, score: nodes.Score) -> list[str]:
        numbers = (name for other in self._scores.values() for name in ensembles.number_names(other))
        return [name for name in (*self.program.kinds, *numbers) if name in self._tested_by[score.name]]

    def _margins(self, score: nodes.Score) -> str:
        return f"_{self.variables[score.name]}_margins"

    def _numbers(self, score: nodes.Score) -> str:
        """Return the code for the margins after the score's link function."""
        if score.link == "identity":
            return self._margins(score)
        return self.globals.call(f"_{score.link}", self._margins(score))


def _is_large(program: Program) -> bool:
    """Whether there are many rules, and each gives a constant with constant probabilities."""
    rules = queries.rules(program)
    return (
        len(rules) > _MAX_RULES_READ
        and all(isinstance(rule, nodes.Leaf) for rule in rules)
        and not queries.has_score_probabilities(program)
    )


def _restated(program: Program) -> Program:
    return ensembles.on_margins(in_decimals(program))


def header_fields(program: Program, source: Source | None) -> dict[str, str]:
    """Return what a module's opening comment says of its origin."""
    if source is None:
        origin, rule_text = "a model in memory", format_program(program)
    else:
        origin, rule_text = printable(PurePath(source.name).name), source.text
    digest = hashlib.sha256(rule_text.encode()).hexdigest()
    return {"version": __version__, "origin": origin, "digest": digest}


def variable_names(names: Iterable[str], reserved: Iterable[str]) -> dict[str, str]:
    """Choose a distinct, readable variable for each name. None begins with an underscore.

    JavaScript takes the same letters as Python.
    """
    variables: dict[str, str] = {}
    taken = set(reserved)
    for name in names:
        letters = [letter if _is_usable(letter) else " " for letter in unicodedata.normalize("NFKC", name)]
        stem = unicodedata.normalize("NFKC", "_".join("".join(letters).split()).lstrip("_"))
        if not stem.isidentifier():
            stem = f"column_{stem}".rstrip("_")
        variables[name] = unused_name(stem, taken)
        taken.add(variables[name])
    return variables


def _is_usable(character: str) -> bool:
    # An older Python does not know the newest letters.
    return f"a{character}".isidentifier() and unicodedata.ucd_3_2_0.category(character) != "Cn"
