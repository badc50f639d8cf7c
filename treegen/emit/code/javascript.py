"""The JavaScript target: one ES module that imports nothing, with its types in JSDoc."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

from treegen.emit.code.helpers import javascript_helpers
from treegen.emit.code.plan import ModulePlan, OutputPlan, PathStep, header_fields, paths_to_rules
from treegen.emit.code.printer import CodePrinter, LanguageSyntax
from treegen.emit.templates import render
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed, parts
from treegen.rules.ast.functions import COMPARISONS
from treegen.rules.ast.nodes import Call, Constant, Input, Kind, Leaf, Let, Program, Result, Value
from treegen.rules.ast.walk import fold
from treegen.rules.diagnostics import Source
from treegen.rules.syntax.literals import format_value
from treegen.rules.syntax.precedence import ATOM, INFIX, PRODUCT, Code, Spelling

# Every other name that the generated functions use begins with an underscore.
RESERVED = re.findall(
    r"\w+",
    """arguments await break case catch class const continue debugger default delete do else enum eval export
    extends false finally for function if implements import in instanceof interface let new null package
    private protected public return static super switch this throw true try typeof var void while with yield
    undefined NaN Math Number""",
)
_FUNCTIONS_WITH_HELPERS = """as_decimal round min max coalesce contains starts_with ends_with lower upper trim
length days years year month day weekday"""

_TYPES: dict[Kind, str] = {"number": "number", "text": "string", "boolean": "boolean", "date": "string"}
_WIDTH = 80


class JavaScriptPrinter(CodePrinter):
    # Variables are `any`, or TypeScript would refuse a test that an earlier one has settled.
    syntax = LanguageSyntax(
        title="JavaScript",
        indent="  ",
        comment="// {}",
        declare="/** @type {{{1}}} */ let {0};",
        assign="/** @type {{any}} */ let {} = {};",
        reassign="{} = {};",
        unpack="/** @type {{any[]}} */ const {} = {};",
        add="{} += {};",
        return_value="return {};",
        first_branch="if ({}) {{",
        next_branch="}} else if ({}) {{",
        last_branch="} else {",
        end_block=("}",),
        loop="for (;;) {",
        leave_loop="break;",
        either=" || ",
        both=" && ",
        negation=Spelling("!{0}", ATOM, (ATOM,)),
        operators={"==": "===", "!=": "!=="},
        membership=("{1}.has({0})", "!{1}.has({0})"),
        has_constant_sets=False,
        lookup=Spelling("_lookup({0}, {1}, {2})"),
        # Parsers recurse once per block, `else if` and operator.
        max_blocks=30,
        max_branches=200,
        max_depth=30,
    )
    spellings: ClassVar[Mapping[str, Spelling | None]] = (
        INFIX
        # Two minus signs in a row would be a decrement.
        | {"negate": Spelling("-{0}", PRODUCT, (ATOM,)), "/": Spelling("_divide({all})")}
        | {op: Spelling(f'_compare({{0}}, "{op}", {{1}})') for op in COMPARISONS}
        | {name: Spelling(f"Math.{name}({{0}})") for name in ("abs", "floor", "ceil", "sqrt")}
        | {name: Spelling(f"_{name}({{all}})") for name in _FUNCTIONS_WITH_HELPERS.split()}
    )
    type_names: ClassVar[Mapping[Kind, str]] = dict.fromkeys(("number", "text", "boolean", "date"), "any")
    reads_type = "any"
    converters: ClassVar[Mapping[Kind, str]] = {"number": "_as_number"}

    def can_inline(self, let: Let) -> bool:
        # TypeScript refuses `1 === 2`, so a `let` that reads only constants gets a variable.
        return let.anonymous and not all(isinstance(part, Constant | Call) for part in parts(let.expression))

    def literal(self, value: Value | None, kind: Kind | None = None) -> str:
        return "NaN" if value is None and kind == "number" else literal(value)

    def sequence(self, items: Sequence[str]) -> str:
        return array(items)

    def set_literal(self, values: Sequence[Value]) -> str:
        return f"new Set({array(map(literal, values))})"

    def map_literal(self, entries: Sequence[tuple[Value, Value]]) -> str:
        return f"new Map({array(array(map(literal, entry)) for entry in entries)})"

    def is_missing(self, subject: str, kind: Kind, negated: bool) -> str:
        if kind == "number":
            return f"{'!' if negated else ''}Number.isNaN({subject})"
        return f"{subject} {'!==' if negated else '==='} null"


def literal(value: Value | None) -> str:
    """Write a value so that it is safe in a comment and in a page's script element too."""
    if value is None:
        return "null"
    return re.sub("<(?=[/!sS])", r"\\u003c", format_value(value)).replace("*/", r"*\/")


def array(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def to_javascript(program: Program, source: Source | None = None) -> str:
    """Write the program as an ES module, whose header names `source`."""
    plan = ModulePlan(program, JavaScriptPrinter, RESERVED)
    fields = _input_fields(plan) | _output_fields(plan) | _rule_fields(plan)
    if trace := plan.trace_function(partial(_reading, plan, row="_row")):
        plan.globals.names.add("_used_values")  # The template's `explain` calls it.
    return render(
        "javascript/module.js.j2",
        **header_fields(program, source),
        **fields,
        trace=trace,
        constants=plan.globals.constants,
        helpers=javascript_helpers(plan.globals.names),
    )


def _input_fields(plan: ModulePlan) -> dict[str, object]:
    inputs, variables = plan.program.inputs, plan.variables
    checked = []
    for declared in plan.used_inputs:
        value = variables[declared.name] + (" ?? null" if declared.optional else "")
        checked.append(plan.globals.call(f"_{declared.kind}", value, literal(declared.name)))
    return {
        "variables": variables,
        "inputs": array(literal(declared.name) for declared in inputs),
        "row_type": _row_type(plan.program),
        "has_nested": any("." in declared.name for declared in plan.used_inputs),
        "has_optional": any(declared.optional for declared in plan.used_inputs),
        "parameters": [(variables[declared.name], _input_type(declared)) for declared in inputs],
        "arguments": ", ".join(variables[declared.name] for declared in plan.used_inputs),
        "numbers": [variables[declared.name] for declared in plan.used_inputs if declared.kind == "number"],
        "checked": _arguments(checked),
        "readings": _arguments([_reading(plan, declared) for declared in plan.used_inputs]),
    }


def _reading(plan: ModulePlan, declared: Input, row: str = "row") -> str:
    """Return the call that reads an input from the variable `row`."""
    key = literal(declared.name)
    if "." in declared.name:
        value = plan.globals.call("_nested", row, key, *(["true"] if declared.optional else []))
    elif declared.optional:
        value = f"{plan.globals.call('_own', row, key)} ?? null"
    else:
        value = f"{row}[{key}]"
    return plan.globals.call(f"_{declared.kind}", value, key)


def _input_type(declared: Input) -> str:
    return f"{_TYPES[declared.kind]} | null" + (" | undefined" if declared.optional else "")


@dataclass
class _Key:
    """A key of a row, at any depth. It holds an input, further keys, or either."""

    declared: Input | None = None
    inner: dict[str, "_Key"] = field(default_factory=dict)


def _row_type(program: Program) -> list[str]:
    """Return the members of the type `Row`.

    An input with dots has two, the flat and the nested, and the type requires neither. To require one of each
    pair takes a union that doubles with every such input.
    """
    row = _Key()
    for declared in program.inputs:
        row.inner.setdefault(declared.name, _Key()).declared = declared
        key = row
        for part in declared.name.split("."):
            key = key.inner.setdefault(part, _Key())
        key.declared = declared
    required = {
        declared.name
        for declared in queries.used_inputs(program)
        if not declared.optional and "." not in declared.name
    }

    def member(named: tuple[str, _Key], inner: list[str]) -> str:
        name, key = named
        types = ["{ " + ", ".join(inner) + " }"] if inner else []
        types.append("null" if key.declared is None else _input_type(key.declared))
        is_required = key.declared is not None and key.declared.name in required
        return f"{literal(name)}{'' if is_required else '?'}: {' | '.join(types)}"

    return [fold(top, lambda named: list(named[1].inner.items()), member) for top in row.inner.items()]


def _output_fields(plan: ModulePlan) -> dict[str, object]:
    several = plan.has_several_outputs
    names = [literal(output.name) for output in plan.outputs]
    types = [_prediction_type(output) for output in plan.outputs]
    classifiers = [output for output in plan.outputs if output.labels]
    labels = None
    if classifiers:
        labels = _by_output(
            plan, classifiers, [plan.outcomes(output, output.outcomes) for output in classifiers]
        )
        plan.globals.names.add("_probabilities")  # The template's `predictProba` calls it.
    return {
        "several": several,
        "output": array(names) if several else names[0],
        "classifiers": [literal(output.name) for output in classifiers],
        "labels": labels,
        "prediction_type": _object(zip(names, types, strict=True)) if several else types[0],
        "may_be_missing": queries.may_be_missing(plan.program),
        "acts": any(output.acts for output in plan.outputs),
    }


def _rule_fields(plan: ModulePlan) -> dict[str, object]:
    def prediction(index: int) -> str:
        return _by_output(plan, plan.outputs, plan.predictions(index))

    if plan.is_large:
        tree = plan.main_lines(lambda index: [f"return {index};"], pair=_return_either_index)
    else:
        tree = plan.main_lines(lambda index: [f"_matched = {index};", f"return {prediction(index)};"])
    conditions, last_steps = paths_to_rules(plan.program)
    return {
        "tree": tree,
        "predictions": array(map(prediction, range(len(plan.rules)))) if plan.is_large else None,
        "scores": plan.score_functions(),
        "conditions": [_record(text=literal(text), after=_link(step)) for text, step in conditions],
        "rules": [_rule_record(plan, index, step) for index, step in enumerate(last_steps)],
    }


def _return_either_index(index: int, test: Code) -> list[str]:
    """Add the test's result to the index, as a jump would be mispredicted for half of the rows."""
    return [f"return {index} + +!{test.at_least(ATOM).text};"]


def _rule_record(plan: ModulePlan, index: int, last_step: PathStep | None) -> str:
    reason = plan.rules[index].reason
    shares = [_shares(plan, output, result, index) for output, result in plan.results(index) if output.labels]
    return _record(
        number=str(plan.rule_numbers[index]),
        reason=None if reason is None else literal(reason),
        after=_link(last_step),
        shares=array(shares) if set(shares) - {"null"} else None,
        reads=plan.rule_reads(index),
    )


def _shares(plan: ModulePlan, output: OutputPlan, result: Result, index: int) -> str:
    """Return a function that pairs labels with probabilities, or null if the prediction is certain."""
    if from_score := plan.score_probabilities(output, index):
        return f"() => {from_score}"
    if output.acts and not queries.has_counts(result):
        return f"() => {array(array([literal(label), 'null']) for label in output.outcomes)}"
    if not isinstance(result, Leaf) or not result.counts:
        return "null"
    labels = tuple(label for label, count in result.weights if count)
    pairs = zip(labels, result.probabilities(labels), strict=True)
    return f"() => {array(array(map(literal, pair)) for pair in pairs)}"


def _by_output(plan: ModulePlan, outputs: Sequence[OutputPlan], values: Sequence[str]) -> str:
    """Return an object with a value for each of `outputs` or, if the model has one output, just its value."""
    if not plan.has_several_outputs:
        return values[0]
    # Without brackets, this one key would set the object's prototype.
    keys = ['["__proto__"]' if output.name == "__proto__" else literal(output.name) for output in outputs]
    return _object(zip(keys, values, strict=True))


def _prediction_type(output: OutputPlan) -> str:
    is_computed = any(computed(output.program.root))
    if output.labels and not is_computed and output.kind != "boolean":
        named = " | ".join(map(literal, output.labels))
    else:
        named = _TYPES[output.kind]
    return f"{named} | null" if queries.may_be_missing(output.program) else named


def _link(step: PathStep | None) -> str | None:
    return None if step is None else array([str(step.condition), literal(step.held)])


def _object(pairs: Iterable[tuple[str, str]]) -> str:
    return "{ " + ", ".join(f"{key}: {value}" for key, value in pairs) + " }"


def _record(**fields: str | None) -> str:
    """Return an object with the fields that are not None."""
    return _object((key, value) for key, value in fields.items() if value is not None)


def _arguments(items: Sequence[str]) -> str:
    """Join the arguments of a call: on one line if that is short, else a line for each."""
    if sum(map(len, items)) + 2 * len(items) < _WIDTH:
        return ", ".join(items)
    return "".join(f"\n    {item}," for item in items) + "\n  "
