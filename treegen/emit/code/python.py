"""The Python target: one module that needs only the standard library."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from treegen.emit.code.helpers import python_helpers, python_imports
from treegen.emit.code.paths import PathStep, paths_to_rules
from treegen.emit.code.plan import ModulePlan, OutputPlan, header_fields
from treegen.emit.code.python_printer import RESERVED, PythonPrinter, dict_literal, literal, tuple_literal
from treegen.emit.code.python_script import script_fields
from treegen.emit.templates import render
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import ComputedLeaf, Guard, Input, Kind, Leaf, Program, Result, Rule
from treegen.rules.diagnostics import Source
from treegen.rules.syntax.literals import format_number

_MOST_RULES_READ = 100
"""A larger tree is laid out for speed: `decide` holds it, and does not go through a record of the rule."""
_WIDTH = 80
_PREDICTION_TYPES: dict[Kind, str] = {
    "number": "float",
    "text": "str",
    "boolean": "bool",
    "date": "datetime.date",
}


def to_python(program: Program, source: Source | None = None, *, script: bool = True) -> str:
    """Write the program as a Python module, whose header names `source`.

    With `script`, the module can also score CSV from a shell.
    """
    is_large = _is_large(program)
    # In a large module `_match` calls `decide`, which a parameter must not hide.
    plan = ModulePlan(program, PythonPrinter, (*RESERVED, "decide") if is_large else RESERVED)
    fields = _input_fields(plan, is_large) | _output_fields(plan) | _rule_fields(plan, is_large)
    if script:
        fields |= script_fields(plan)
    names = plan.globals.names | {"Any", "Mapping", "NamedTuple"}  # The template always uses these.
    helpers = python_helpers(names)
    return render(
        "python/module.py.j2",
        **header_fields(program, source),
        **fields,
        script=script,
        is_large=is_large,
        commas=_listed,
        constants=plan.globals.constants,
        has_nan="_NAN" in names,
        helpers=helpers,
        imports=python_imports(names.union(*(helper.names for helper in helpers))),
    )


def compile_predict(program: Program) -> Callable[[Mapping[str, Any]], Any]:
    """Run the program's module in this process, and return its `predict`.

    That raises `KeyError` for a row that lacks an input, and `TypeError` for a value of the wrong type.
    The user's text is in the module only as quoted literals and as the identifiers of `variable_names`.
    """
    # Nobody reads this header, and an empty source saves printing the rules for its digest.
    text = to_python(program, Source("memory", ""), script=False)
    module: dict[str, Any] = {"__name__": "predict"}
    exec(compile(text, "<treegen predict.py>", "exec"), module)
    predict: Callable[[Mapping[str, Any]], Any] = module["predict"]
    return predict


def _is_large(program: Program) -> bool:
    """Whether there are many rules, and each gives a constant with constant probabilities."""
    rules = queries.rules(program)
    return (
        len(rules) > _MOST_RULES_READ
        and all(isinstance(rule, Leaf) for rule in rules)
        and not queries.has_score_probabilities(program)
    )


def _input_fields(plan: ModulePlan, is_large: bool) -> dict[str, object]:
    program, variables = plan.program, plan.variables
    used = [declared.name for declared in plan.used_inputs]
    decide_types, conversions = {}, []
    for declared in plan.used_inputs:
        decide_types[declared.name] = PythonPrinter.type_names[declared.kind]
        if declared.kind == "date":
            decide_types[declared.name] = "datetime.date | str | None"
            variable, key = variables[declared.name], literal(declared.name)
            conversions.append(f"{variable} = {plan.globals.call('_date', f'{{{key}: {variable}}}', key)}")
    # In a large module `_match` calls `decide`, which takes every input. Otherwise it is the reverse.
    passed = [declared.name for declared in program.inputs] if is_large else used
    keys = [literal(declared.name) for declared in program.inputs]
    texts = queries.reading_texts(program)
    return {
        "inputs": f"({_listed(keys)})" if len(keys) > 1 else tuple_literal(keys),
        "parameters": [
            f"{variables[declared.name]}: {decide_types.get(declared.name, 'object')}"
            for declared in program.inputs
        ],
        "typed_parameters": _parameters(plan, used),
        "arguments": [variables[name] if name in decide_types else "None" for name in passed],
        "conversions": conversions,
        "readings": _listed([_reading(plan, declared) for declared in plan.used_inputs], "    "),
        "has_cut_lists": any(texts[name] != known for name, known in queries.known_texts(program).items()),
        "texts": [
            (literal(name), tuple_literal(list(map(literal, values))))
            for name, values in texts.items()
            if name in decide_types
        ],
    }


def _parameters(plan: ModulePlan, names: Sequence[str]) -> list[str]:
    kinds = plan.program.kinds
    return [f"{plan.variables[name]}: {PythonPrinter.type_names[kinds[name]]}" for name in names]


def _reading(plan: ModulePlan, declared: Input) -> str:
    """Return the call that reads an input from the row."""
    key = literal(declared.name)
    if declared.kind == "text":
        return plan.globals.call("_text", "row", key, f"_TEXTS[{key}]")
    return plan.globals.call(f"_{declared.kind}", "row", key)


def _output_fields(plan: ModulePlan) -> dict[str, object]:
    may_be_missing = queries.may_be_missing(plan.program)
    labels = {
        literal(output.name): plan.labels(output, output.labels)
        for output in plan.outputs
        if not output.program.output.is_regression
    }
    if labels:
        plan.globals.names.add("math")  # The template's `predict_proba` uses it.
    fields = {"several": plan.has_several_outputs, "may_be_missing": may_be_missing}
    if plan.has_several_outputs:
        return fields | {
            "output": tuple_literal([literal(output.name) for output in plan.outputs]),
            "labels": dict_literal(labels.items()) if labels else None,
            "label_type": "Any",
            "prediction_type": "dict[str, Any]",
        }
    (output,) = plan.outputs
    label_type = "int" if output.has_whole_labels else _PREDICTION_TYPES[output.kind]
    if output.kind == "date":
        plan.globals.names.add("datetime")
    return fields | {
        "output": literal(output.name),
        "labels": labels.get(literal(output.name)),
        "label_type": label_type,
        "prediction_type": f"{label_type} | None" if may_be_missing else label_type,
    }


def _rule_fields(plan: ModulePlan, is_large: bool) -> dict[str, object]:
    conditions, last_steps = paths_to_rules(plan.program)
    has_shares = queries.has_score_probabilities(plan.program)
    if has_shares:
        plan.globals.names.add("Callable")  # The type of the template's `Rule.shares`.
    action = _return_constant if is_large else _return_record
    return {
        "tree": plan.main_lines(partial(action, plan), flat=is_large),
        "scores": [(score, _parameters(plan, score.tested)) for score in plan.score_functions()],
        "conditions": [
            f"_IF_{number} = Condition({text!r}{_link(step)})"
            for number, (text, step) in enumerate(conditions, 1)
        ],
        "rules": [_rule_record(plan, index, step) for index, step in enumerate(last_steps)],
        "has_computed": not all(_is_fixed(plan, rule) for rule in plan.rules),
        "has_shares": has_shares,
    }


def _return_constant(plan: ModulePlan, index: int) -> list[str]:
    return [f"return {index + 1} if _number_only else {_by_output(plan, plan.predictions(index))}"]


def _return_record(plan: ModulePlan, index: int) -> list[str]:
    """Return the statement that gives the rule's record, with whatever depends on the row filled in."""
    prediction = _by_output(plan, plan.predictions(index))
    if _is_fixed(plan, plan.rules[index]):
        filled_in, remark = [], f"  # {prediction}"
    else:
        filled_in, remark = [f"prediction={prediction}"], ""
    shares = _by_output(plan, [plan.score_probabilities(output, index) or "{}" for output in plan.outputs])
    if shares != "{}":
        filled_in.append(f"shares=lambda: {shares}")
    record = f"_RULES[{_rule_key(plan, index)}]"
    if filled_in:
        record += f"._replace({_listed(filled_in)})"
    return f"return {record}{remark}".split("\n")


def _rule_record(plan: ModulePlan, index: int, last_step: PathStep | None) -> str:
    """Return the rule's entry in `_RULES`."""
    rule = plan.rules[index]
    if not _is_fixed(plan, rule):
        prediction = "_COMPUTED"
    elif isinstance(rule, Leaf):
        prediction = plan.label(plan.outputs[0], rule.value)
    else:
        prediction = "None"
    fields = [str(plan.rule_numbers[index]), prediction]
    if not all(output.is_regression for output in plan.program.outputs):
        fields.append(_by_output(plan, [_counts(plan, *given) for given in plan.results(index)]))
    reason = "" if rule.reason is None else f", reason={literal(rule.reason)}"
    return f"{_rule_key(plan, index)}: Rule({', '.join(fields)}{_link(last_step)}{reason})"


def _rule_key(plan: ModulePlan, index: int) -> int:
    """Return a rule's key in `_RULES`: its number. Guards, which all have the number 0, count down from 0."""
    return plan.rule_numbers[index] or -index


def _is_fixed(plan: ModulePlan, rule: Rule) -> bool:
    """Whether the rule's record can hold its prediction. A dict is made anew, as a caller may change it."""
    if plan.has_several_outputs:
        return False
    return isinstance(rule, Leaf | Guard) or rule == ComputedLeaf(None, rule.reason)


def _counts(plan: ModulePlan, output: OutputPlan, result: Result) -> str:
    weights = result.weights if isinstance(result, Leaf) and output.labels else ()
    return dict_literal(
        (plan.label(output, label), format_number(count)) for label, count in weights if count
    )


def _by_output(plan: ModulePlan, values: Sequence[str]) -> str:
    """Return a dict of the outputs' values, less any that is `{}`. One output's value stands alone."""
    if not plan.has_several_outputs:
        return values[0]
    pairs = zip(plan.outputs, values, strict=True)
    entries = [f"{literal(output.name)}: {value}" for output, value in pairs if value != "{}"]
    return "{" + _listed(entries) + "}"


def _link(step: PathStep | None) -> str:
    """Return the argument that links a record to the step before it."""
    return "" if step is None else f", after=(_IF_{step.condition + 1}, {step.held})"


def _listed(items: Sequence[str], indent: str = "") -> str:
    """Join the items between a pair of brackets: on one line if that is short, else a line for each."""
    if sum(map(len, items)) + 2 * len(items) <= _WIDTH:
        return ", ".join(items)
    return "".join(f"\n{item},".replace("\n", f"\n{indent}    ") for item in items) + f"\n{indent}"
