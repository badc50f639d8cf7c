"""The JavaScript target: one ES module that imports nothing, with its types in JSDoc."""

from collections.abc import Iterable, Sequence

from treegen.emit.code.helpers import javascript_helpers
from treegen.emit.code.javascript_printer import RESERVED, JavaScriptPrinter, array, literal
from treegen.emit.code.paths import PathStep, paths_to_rules
from treegen.emit.code.plan import ModulePlan, OutputPlan, header_fields
from treegen.emit.templates import render
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed
from treegen.rules.ast.nodes import Kind, Leaf, Program, Result
from treegen.rules.diagnostics import Source

_TYPES: dict[Kind, str] = {"number": "number", "text": "string", "boolean": "boolean", "date": "string"}
_WIDTH = 80


def to_javascript(program: Program, source: Source | None = None) -> str:
    """Write the program as an ES module, whose header names `source`."""
    plan = ModulePlan(program, JavaScriptPrinter, RESERVED)
    fields = _input_fields(plan) | _output_fields(plan) | _rule_fields(plan)
    return render(
        "javascript/module.js.j2",
        **header_fields(program, source),
        **fields,
        constants=plan.globals.constants,
        helpers=javascript_helpers(plan.globals.names),
    )


def _input_fields(plan: ModulePlan) -> dict[str, object]:
    inputs, variables = plan.program.inputs, plan.variables
    used_names = queries.used_names(plan.program)
    row_type = []
    for declared in inputs:
        key = literal(declared.name)
        row_type.append((key if declared.name in used_names else f"{key}?", _TYPES[declared.kind]))
    checked, readings = [], []
    for declared in plan.used_inputs:
        reader, key = f"_{declared.kind}", literal(declared.name)
        checked.append(plan.globals.call(reader, variables[declared.name], key))
        readings.append(plan.globals.call(reader, f"row[{key}]", key))
    return {
        "variables": variables,
        "inputs": array(literal(declared.name) for declared in inputs),
        "row_type": row_type,
        "parameters": [(variables[declared.name], _TYPES[declared.kind]) for declared in inputs],
        "arguments": ", ".join(variables[declared.name] for declared in plan.used_inputs),
        "checked": _arguments(checked),
        "readings": _arguments(readings),
    }


def _output_fields(plan: ModulePlan) -> dict[str, object]:
    several = plan.has_several_outputs
    names = [literal(output.name) for output in plan.outputs]
    types = [_prediction_type(output) for output in plan.outputs]
    classifiers = [output for output in plan.outputs if output.labels]
    labels = None
    if classifiers:
        labels = _by_output(plan, classifiers, [plan.labels(output, output.labels) for output in classifiers])
        plan.globals.names.add("_probabilities")  # The template's `predictProba` calls it.
    return {
        "several": several,
        "output": array(names) if several else names[0],
        "classifiers": [literal(output.name) for output in classifiers],
        "labels": labels,
        "prediction_type": _object(zip(names, types, strict=True)) if several else types[0],
        "may_be_missing": queries.may_be_missing(plan.program),
    }


def _rule_fields(plan: ModulePlan) -> dict[str, object]:
    def action(index: int) -> list[str]:
        return [f"_matched = {index};", f"return {_by_output(plan, plan.outputs, plan.predictions(index))};"]

    conditions, last_steps = paths_to_rules(plan.program)
    return {
        "tree": plan.main_lines(action),
        "scores": plan.score_functions(),
        "conditions": [_record(text=literal(text), after=_link(step)) for text, step in conditions],
        "rules": [_rule_record(plan, index, step) for index, step in enumerate(last_steps)],
    }


def _rule_record(plan: ModulePlan, index: int, last_step: PathStep | None) -> str:
    reason = plan.rules[index].reason
    shares = [_shares(plan, output, result, index) for output, result in plan.results(index) if output.labels]
    return _record(
        number=str(plan.rule_numbers[index]),
        reason=None if reason is None else literal(reason),
        after=_link(last_step),
        shares=array(shares) if set(shares) - {"null"} else None,
    )


def _shares(plan: ModulePlan, output: OutputPlan, result: Result, index: int) -> str:
    """Return a function that pairs labels with probabilities, or null if the prediction is certain."""
    if from_score := plan.score_probabilities(output, index):
        return f"() => {from_score}"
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
