"""The Python target: one module that needs only the standard library."""

import datetime
import hashlib
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple, assert_never

from treegen.emit.code.paths import Step, paths_to_rules
from treegen.emit.code.python_helpers import helpers_for, imports_for
from treegen.emit.code.python_printer import (
    PythonPrinter,
    dict_literal,
    literal,
    tuple_literal,
    variable_names,
)
from treegen.emit.code.python_script import script_fields
from treegen.emit.templates import render
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import results
from treegen.rules.ast.nodes import (
    ComputedLeaf,
    Guard,
    Input,
    Kind,
    Leaf,
    Program,
    Result,
    Rule,
    Score,
    ScoreLeaf,
    Value,
)
from treegen.rules.diagnostics import Source
from treegen.rules.runtime import ensembles
from treegen.rules.syntax.literals import format_number, printable
from treegen.rules.syntax.printer import format_program
from treegen.version import __version__

_MOST_RULES_READ = 100
"""A larger tree is laid out for speed: `decide` holds it, and does not go through a record of the rule."""
_WIDTH = 80
_PREDICTION_TYPES: dict[Kind, str] = {
    "number": "float",
    "text": "str",
    "boolean": "bool",
    "date": "datetime.date",
}
_CONVERTERS: dict[Kind, str] = {"number": "_as_number({})", "date": "_as_date({})"}


class _Function(NamedTuple):
    name: str
    summary: str
    parameters: str
    lines: list[str]


def to_python(program: Program, source: Source | None = None, *, script: bool = True) -> str:
    """The header names `source`. Without `script`, the module cannot score CSV from a shell."""
    rule_text = format_program(program) if source is None else source.text
    text = render(
        "python/module.py.j2",
        script=script,
        version=__version__,
        origin="a model in memory" if source is None else printable(PurePath(source.name).name),
        digest=hashlib.sha256(rule_text.encode()).hexdigest(),
        # No generated line holds a NUL, so these mark the two parts that depend on all the rest.
        imports="\0",
        helpers="\0",
        **_Module(program).fields(),
        **(script_fields(program) if script else {}),
    )
    head, body, tail = text.split("\0")
    rest = body + helpers_for(body + tail) + tail
    return head + imports_for(rest) + rest


class _Output:
    def __init__(self, program: Program) -> None:
        self.name, self.labels = literal(program.output.name), queries.labels(program)
        self.is_regression = program.output.is_regression
        self.probability_scores = queries.probability_scores(program)
        self._is_whole = queries.has_whole_labels(program)
        self.type = "int" if self._is_whole else _PREDICTION_TYPES[program.output.kind]

    def label(self, value: Value) -> str:
        if isinstance(value, datetime.date):
            return repr(value)
        return str(int(value)) if isinstance(value, float) and self._is_whole else literal(value)

    def tuple_of(self, labels: Sequence[Value]) -> str:
        return tuple_literal(list(map(self.label, labels)))

    def counts(self, result: Result) -> str:
        weights = result.weights if isinstance(result, Leaf) and self.labels else ()
        return dict_literal((self.label(label), format_number(count)) for label, count in weights if count)


class _Module:
    def __init__(self, program: Program) -> None:
        self.program, self.restated = program, ensembles.on_margins(program)
        self.rules = queries.rules(self.restated)
        self.numbers = queries.rule_numbers(program)
        self.outputs = list(map(_Output, queries.each_output(program)))
        self.used = queries.used_names(program)
        self.scores = {score.name: score for score in queries.used_scores(program)}
        numbers = [
            name for each in self.scores.values() for name in (each.name, *ensembles.number_names(each))
        ]
        sets = [each.name for each in program.sets]
        self.variables = variable_names(dict.fromkeys([*program.kinds, *numbers, *sets]))
        self.constants: dict[str, str] = {}
        self.has_shares = queries.has_score_probabilities(program)
        is_constant = all(isinstance(rule, Leaf) for rule in self.rules) and not self.has_shares
        self.is_large = len(self.rules) > _MOST_RULES_READ and is_constant

    def fields(self) -> dict[str, object]:
        program, variables, (output, *others) = self.program, self.variables, self.outputs
        inputs = [each for each in program.inputs if each.name in self.used]
        conditions, last_steps = _conditions(program)
        decide_types = {each.name: PythonPrinter.type_names[each.kind] for each in inputs}
        decide_types |= {each.name: "datetime.date | str | None" for each in inputs if each.kind == "date"}
        labels = {one.name: one.tuple_of(one.labels) for one in self.outputs if not one.is_regression}
        names = [literal(each.name) for each in program.inputs]
        may_be_missing, texts = queries.may_be_missing(program), queries.reading_texts(program)
        return {
            "commas": _listed,
            "inputs": f"({_listed(names)})" if names[1:] else tuple_literal(names),
            "several": bool(others),
            "output": tuple_literal([each.name for each in self.outputs]) if others else output.name,
            "labels": labels and (dict_literal(labels.items()) if others else labels[output.name]),
            "label_type": "Any" if others else output.type,
            "prediction_type": "dict[str, Any]" if others else output.type + " | None" * may_be_missing,
            "may_be_missing": may_be_missing,
            "is_large": self.is_large,
            "parameters": [
                f"{variables[each.name]}: {decide_types.get(each.name, 'object')}" for each in program.inputs
            ],
            "typed_parameters": self._parameters([each.name for each in inputs]),
            "arguments": [
                variables[each.name] if each.name in self.used else "None"
                for each in (program.inputs if self.is_large else inputs)
            ],
            "conversions": [
                f"{variables[name]} = _date({{{literal(name)}: {variables[name]}}}, {literal(name)})"
                for name in (each.name for each in inputs if each.kind == "date")
            ],
            "readings": _listed(list(map(_reading, inputs)), "    "),
            "tree": (tree := self._tree()),
            "conditions": conditions,
            "rules": list(map(self._record, range(len(self.rules)), last_steps)),
            "has_computed": not all(map(self._is_fixed, self.rules)),
            "has_nan": any("_NAN" in line for line in tree),
            "has_shares": self.has_shares,
            "score_functions": list(map(self._score_function, self.scores.values())),
            "constants": self.constants,
            "has_cut_lists": any(
                texts[name] != known for name, known in queries.known_texts(program).items()
            ),
            "texts": [
                (literal(name), tuple_literal(list(map(literal, values))))
                for name, values in texts.items()
                if name in self.used
            ],
        }

    def _parameters(self, names: Sequence[str]) -> list[str]:
        return [
            f"{self.variables[name]}: {PythonPrinter.type_names[self.program.kinds[name]]}" for name in names
        ]

    def _printer(self) -> PythonPrinter:
        return PythonPrinter(self.restated, self.variables, self.constants)

    def _tree(self) -> list[str]:
        body, lets = self._printer(), {let.name: let for let in self.restated.lets}
        passed_on = {name for score in self.scores.values() for name in queries.names_tested(score)}
        for each in queries.in_computing_order(self.program):
            if isinstance(each, Score):
                self._call_score(body, each)
            else:
                body.let(lets[each.name], inline=each.anonymous and each.name not in passed_on)
        body.tree(
            self.restated.root, lambda index: self._return(body, index), returns=True, flat=self.is_large
        )
        return body.lines

    def _key(self, index: int) -> int:
        """A rule's number. Guards, which all have the number 0, count down from it."""
        return self.numbers[index] or -index

    def _is_fixed(self, rule: Rule) -> bool:
        """Whether its record can hold its prediction. A dict is made anew, as a caller may change it."""
        return len(self.outputs) == 1 and (
            isinstance(rule, Leaf | Guard) or rule == ComputedLeaf(None, rule.reason)
        )

    def _by_output(self, texts: Sequence[str]) -> str:
        if len(self.outputs) == 1:
            return texts[0]
        pairs = zip(self.outputs, texts, strict=True)
        return f"{{{_listed([f'{each.name}: {text}' for each, text in pairs if text != '{}'])}}}"

    def _return(self, body: PythonPrinter, index: int) -> list[str]:
        rule, record = self.rules[index], f"_RULES[{self._key(index)}]"
        given = list(zip(self.outputs, results(rule, len(self.outputs)), strict=True))
        prediction = self._by_output([self._prediction(body, *each) for each in given])
        if self.is_large:
            return [f"return {index + 1} if _number_only else {prediction}"]
        fields = [] if self._is_fixed(rule) else [f"prediction={prediction}"]
        shares = self._by_output([self._shares(output, index) for output in self.outputs])
        if shares != "{}":
            fields.append(f"shares=lambda: {shares}")
        if not fields:
            return [f"return {record}  # {prediction}"]
        remark = f"  # {prediction}" if self._is_fixed(rule) else ""
        return f"return {record}._replace({_listed(fields)}){remark}".split("\n")

    def _prediction(self, body: PythonPrinter, output: _Output, result: Result) -> str:
        match result:
            case Leaf(value):
                return output.label(value)
            case ScoreLeaf(name):
                score = self.scores[name]
                if not score.labels:
                    return f"{self._numbers(score)}[0]"
                return f"_best({output.tuple_of(score.labels)}, {self._margins(score)})"
            case ComputedLeaf(expression):
                if expression is None:
                    return "None"
                return _CONVERTERS.get(expression.kind, "{}").format(body.expression(expression).text)
        assert_never(result)

    def _shares(self, output: _Output, index: int) -> str:
        if (score := output.probability_scores[index]) and score.labels:
            return f"_by_label({output.tuple_of(score.labels)}, {self._numbers(score)})"
        return "{}"

    def _record(self, index: int, last_step: str) -> str:
        rule, output = self.rules[index], self.outputs[0]
        fixed = output.label(rule.value) if isinstance(rule, Leaf) else "None"
        fields = [str(self.numbers[index]), fixed if self._is_fixed(rule) else "_COMPUTED"]
        if not all(each.is_regression for each in self.outputs):
            fields.append(
                self._by_output(list(map(_Output.counts, self.outputs, results(rule, len(self.outputs)))))
            )
        reason = "" if rule.reason is None else f", reason={literal(rule.reason)}"
        return f"{self._key(index)}: Rule({', '.join(fields)}{last_step}{reason})"

    def _margins(self, score: Score) -> str:
        return f"_{self.variables[score.name]}_margins"

    def _numbers(self, score: Score) -> str:
        return self._margins(score) if score.link == "identity" else f"_{score.link}({self._margins(score)})"

    def _score_inputs(self, score: Score) -> list[str]:
        return [name for name in self.program.kinds if name in queries.names_tested(score)]

    def _call_score(self, body: PythonPrinter, score: Score) -> None:
        arguments = ", ".join(self.variables[name] for name in self._score_inputs(score))
        body.lines.append(f"{self._margins(score)} = _{self.variables[score.name]}_trees({arguments})")
        if names := body.use_score(score, self._margins(score)):
            body.lines.append(
                f"{tuple_literal([self.variables[name] for name in names])} = {self._numbers(score)}"
            )

    def _score_function(self, score: Score) -> _Function:
        body = self._printer()
        margins = body.margins(score)
        body.lines.append(f"return {tuple_literal(margins)}")
        summary = f"The {score.combine} of the trees" + (", for each label." if score.labels else ".")
        parameters = ", ".join(self._parameters(self._score_inputs(score)))
        return _Function(f"_{self.variables[score.name]}_trees", summary, parameters, body.lines)


def _listed(items: Sequence[str], indent: str = "") -> str:
    """What goes between brackets: one line if it is short, else a line for each item."""
    if sum(map(len, items)) + 2 * len(items) <= _WIDTH:
        return ", ".join(items)
    return "".join(f"\n{item},".replace("\n", f"\n{indent}    ") for item in items) + f"\n{indent}"


def _reading(declared: Input) -> str:
    name = literal(declared.name)
    return (
        f"_text(row, {name}, _TEXTS[{name}])" if declared.kind == "text" else f"_{declared.kind}(row, {name})"
    )


def _conditions(program: Program) -> tuple[list[str], list[str]]:
    """A record of each condition, linked to the step before it, and each rule's link to its last step."""

    def link(step: Step | None) -> str:
        return "" if step is None else f", after=(_IF_{step.condition + 1}, {step.held})"

    conditions, last_steps = paths_to_rules(program)
    records = [f"_IF_{n} = Condition({text!r}{link(step)})" for n, (text, step) in enumerate(conditions, 1)]
    return records, list(map(link, last_steps))
