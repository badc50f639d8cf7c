"""The JavaScript target: one ES module that imports nothing, with its types in JSDoc."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import assert_never

from treegen.emit.code.javascript_printer import RESERVED, JavaScriptPrinter, array, helpers_for, literal
from treegen.emit.code.paths import Step, paths_to_rules
from treegen.emit.code.python_printer import variable_names
from treegen.emit.templates import render
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed, parts, results
from treegen.rules.ast.nodes import (
    Call,
    ComputedLeaf,
    Constant,
    Kind,
    Leaf,
    Let,
    Program,
    Result,
    Score,
    ScoreLeaf,
)
from treegen.rules.diagnostics import Source
from treegen.rules.runtime import ensembles
from treegen.rules.syntax.literals import printable
from treegen.rules.syntax.printer import format_program
from treegen.version import __version__

_TYPES: dict[Kind, str] = {"number": "number", "text": "string", "boolean": "boolean", "date": "string"}
_WIDTH = 100


def to_javascript(program: Program, source: Source | None = None) -> str:
    """The header names `source`."""
    rule_text = format_program(program) if source is None else source.text
    text = render(
        "javascript/module.js.j2",
        version=__version__,
        origin="a model in memory" if source is None else printable(PurePath(source.name).name),
        digest=hashlib.sha256(rule_text.encode()).hexdigest(),
        **_Module(program).fields(),
    )
    return "\n".join([text, *(f"{helper}\n" for helper in helpers_for(text))])


class _Module:
    def __init__(self, program: Program) -> None:
        self.program, self.restated = program, ensembles.on_margins(program)
        self.rules = queries.rules(self.restated)
        self.outputs = queries.each_output(program)
        self.scores = {score.name: score for score in queries.used_scores(program)}
        numbers = [
            name for each in self.scores.values() for name in (each.name, *ensembles.number_names(each))
        ]
        names = dict.fromkeys([*program.kinds, *numbers, *(each.name for each in program.sets)])
        self.variables = variable_names(names, RESERVED)
        self.constants: dict[str, str] = {}

    def fields(self) -> dict[str, object]:
        program, variables = self.program, self.variables
        used = [
            (each.kind, literal(each.name), variables[each.name]) for each in queries.used_inputs(program)
        ]
        classes = [each for each in self.outputs if queries.labels(each)]
        labels = [array(map(literal, queries.labels(each))) for each in classes]
        names = [literal(each.name) for each in program.outputs]
        types = list(map(_prediction_type, self.outputs))
        conditions, last_steps = paths_to_rules(program)
        used_names = queries.used_names(program)
        return {
            "inputs": array(literal(each.name) for each in program.inputs),
            "several": bool(names[1:]),
            "output": array(names) if names[1:] else names[0],
            "classifiers": [literal(each.output.name) for each in classes],
            "labels": labels and self._by_output(classes, labels),
            "row_type": [
                (literal(each.name) + "?" * (each.name not in used_names), _TYPES[each.kind])
                for each in program.inputs
            ],
            "prediction_type": _object(zip(names, types, strict=True)) if names[1:] else types[0],
            "may_be_missing": queries.may_be_missing(program),
            "parameters": [(variables[each.name], _TYPES[each.kind]) for each in program.inputs],
            "arguments": ", ".join(variable for _, _, variable in used),
            "checked": _arguments([f"_{kind}({variable}, {name})" for kind, name, variable in used]),
            "readings": _arguments([f"_{kind}(row[{name}], {name})" for kind, name, _ in used]),
            "tree": self._tree(),
            "conditions": [_record(text=literal(text), after=_link(step)) for text, step in conditions],
            "rules": list(map(self._rule, queries.rule_numbers(program), range(len(self.rules)), last_steps)),
            "scores": list(map(self._score, self.scores.values())),
            "constants": self.constants,
        }

    def _by_output(self, outputs: Sequence[Program], texts: Sequence[str]) -> str:
        if not self.outputs[1:]:
            return texts[0]
        keys = (literal(each.output.name) for each in outputs)
        # Without brackets, this one key would set the object's prototype.
        return _object(zip((f"[{key}]" if key == '"__proto__"' else key for key in keys), texts, strict=True))

    def _printer(self) -> JavaScriptPrinter:
        return JavaScriptPrinter(self.restated, self.variables, self.constants)

    def _tree(self) -> list[str]:
        body, lets = self._printer(), {let.name: let for let in self.restated.lets}
        passed_on = {name for score in self.scores.values() for name in queries.names_tested(score)}
        for each in queries.in_computing_order(self.program):
            if isinstance(each, Score):
                margins = self._margins(each)
                body.lines.append(f"{margins} = {self._score_call(each)};")
                if names := body.use_score(each, margins):
                    variables = array(self.variables[name] for name in names)
                    body.lines.append(f"/** @type {{any[]}} */ const {variables} = {self._numbers(each)};")
            else:
                is_inline = each.anonymous and each.name not in passed_on and not _is_settled(each)
                body.let(lets[each.name], inline=is_inline)

        def action(index: int) -> list[str]:
            given = [self._prediction(body, each) for each in results(self.rules[index], len(self.outputs))]
            return [f"_matched = {index};", f"return {self._by_output(self.outputs, given)};"]

        body.tree(self.restated.root, action, returns=True)
        return body.lines

    def _prediction(self, body: JavaScriptPrinter, result: Result) -> str:
        match result:
            case Leaf(value):
                return literal(value)
            case ScoreLeaf(name):
                score = self.scores[name]
                if not score.labels:
                    return f"{self._numbers(score)}[0]"
                return f"_best({array(map(literal, score.labels))}, {self._margins(score)})"
            case ComputedLeaf(expression):
                if expression is None:
                    return "null"
                code = body.expression(expression).text
                return f"_as_number({code})" if expression.kind == "number" else code
        assert_never(result)

    def _rule(self, number: int, index: int, last_step: Step | None) -> str:
        rule = self.rules[index]
        given = zip(self.outputs, results(rule, len(self.outputs)), strict=True)
        shares = [
            self._shares(result, queries.probability_scores(output)[index])
            for output, result in given
            if queries.labels(output)
        ]
        return _record(
            number=str(number),
            reason=None if rule.reason is None else literal(rule.reason),
            after=_link(last_step),
            shares=array(shares) if set(shares) - {"null"} else None,
        )

    def _shares(self, result: Result, score: Score | None) -> str:
        """A function that pairs labels with probabilities, or null if the prediction is certain."""
        if score is not None:
            return f"() => _by_label({array(map(literal, score.labels))}, {self._numbers(score)})"
        if not isinstance(result, Leaf) or not result.counts:
            return "null"
        labels = tuple(label for label, count in result.weights if count)
        pairs = zip(labels, result.probabilities(labels), strict=True)
        return f"() => {array(array(map(literal, pair)) for pair in pairs)}"

    def _margins(self, score: Score) -> str:
        return f"_{self.variables[score.name]}_margins"

    def _numbers(self, score: Score) -> str:
        return self._margins(score) if score.link == "identity" else f"_{score.link}({self._margins(score)})"

    def _score_call(self, score: Score) -> str:
        """It is also the head of the function's definition."""
        tested = (self.variables[name] for name in self.program.kinds if name in queries.names_tested(score))
        return f"_{self.variables[score.name]}_trees({', '.join(tested)})"

    def _score(self, score: Score) -> dict[str, object]:
        body = self._printer()
        margins = body.margins(score)
        return {
            "margins": self._margins(score),
            "head": self._score_call(score),
            "summary": f"The {score.combine} of the trees" + (", for each label." if score.labels else "."),
            "lines": [*body.lines, f"return {array(margins)};"],
        }


def _is_settled(let: Let) -> bool:
    """Whether it reads only constants. TypeScript refuses `1 === 2`, so such a `let` gets a variable."""
    return all(isinstance(part, Constant | Call) for part in parts(let.expression))


def _prediction_type(program: Program) -> str:
    labels, is_computed = queries.labels(program), any(computed(program.root))
    is_listed = labels and not is_computed and program.output.kind != "boolean"
    named = " | ".join(map(literal, labels)) if is_listed else _TYPES[program.output.kind]
    return named + " | null" * queries.may_be_missing(program)


def _link(step: Step | None) -> str | None:
    return None if step is None else array([str(step.condition), literal(step.held)])


def _object(pairs: Iterable[tuple[str, str]]) -> str:
    return "{ " + ", ".join(f"{key}: {value}" for key, value in pairs) + " }"


def _record(**fields: str | None) -> str:
    return _object((key, value) for key, value in fields.items() if value is not None)


def _arguments(items: Sequence[str]) -> str:
    if sum(map(len, items)) + 2 * len(items) < _WIDTH - 20:
        return ", ".join(items)
    return "".join(f"\n    {item}," for item in items) + "\n  "
