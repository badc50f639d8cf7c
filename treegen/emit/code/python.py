"""The Python target: one module that needs only the standard library."""

import datetime
import keyword
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

from treegen.emit.code.helpers import python_helpers, python_imports
from treegen.emit.code.nesting import Chain
from treegen.emit.code.plan import ModulePlan, OutputPlan, PathStep, header_fields, paths_to_rules
from treegen.emit.code.printer import CodePrinter, LanguageSyntax
from treegen.emit.templates import render
from treegen.rules.ast import queries
from treegen.rules.ast.functions import COMPARISONS, FUNCTIONS
from treegen.rules.ast.nodes import ComputedLeaf, Guard, Input, Kind, Leaf, Program, Result, Rule, Value
from treegen.rules.diagnostics import Source
from treegen.rules.syntax.literals import BOOLEAN_WORDS, format_number, format_value
from treegen.rules.syntax.precedence import ATOM, COMPARISON, INFIX, NOT, Code, Spelling
from treegen.tables.text import MAYBE_GROUPED, MISSING_WORDS, clean

# Every other name that the generated functions use begins with an underscore.
RESERVED = (*keyword.kwlist, "isinstance", "str", "datetime")
_SHORT_JUMP_LEAVES = 14
"""About as many leaves as fit in the 255 instructions of a short jump."""

_WIDTH = 80
_PREDICTION_TYPES: dict[Kind, str] = {
    "number": "float",
    "text": "str",
    "boolean": "bool",
    "date": "datetime.date",
}


class PythonPrinter(CodePrinter):
    syntax = LanguageSyntax(
        title="Python",
        indent="    ",
        comment="# {}",
        declare="{}: {}",
        assign="{} = {}",
        reassign="{} = {}",
        unpack="{} = {}",
        add="{} += {}",
        return_value="return {}",
        first_branch="if {}:",
        next_branch="elif {}:",
        last_branch="else:",
        end_block=(),
        loop="while True:",
        leave_loop="break",
        either=" or ",
        both=" and ",
        negation=Spelling("not {0}", NOT, (COMPARISON,)),
        operators={},
        membership=("{} in {}", "{} not in {}"),
        has_constant_sets=True,
        lookup=Spelling("{0}.get({1}, {2})"),
        # CPython refuses about 100 nested blocks or parentheses, and recurses once per `elif` or `+`.
        max_blocks=30,
        max_branches=200,
        max_depth=30,
    )
    spellings: ClassVar[Mapping[str, Spelling | None]] = (
        INFIX
        | {op: Spelling(f'_compare({{0}}, "{op}", {{1}})') for op in COMPARISONS}
        # A function with a helper in `rules.portable` is a call of that helper.
        | {
            name: Spelling(f"{function.scalar.__name__}({{all}})")
            for name, function in FUNCTIONS.items()
            if function.scalar.__name__.startswith("_")
        }
    )
    type_names: ClassVar[Mapping[Kind, str]] = {
        "number": "float",
        "text": "str | None",
        "boolean": "bool | None",
        "date": "str | None",
    }
    reads_type = "tuple[Any, ...]"
    converters: ClassVar[Mapping[Kind, str]] = {"number": "_as_number", "date": "_as_date"}

    def literal(self, value: Value | None, kind: Kind | None = None) -> str:
        if value is None and kind == "number":
            self.globals.names |= {"_NAN", "math"}
            return "_NAN"
        return literal(value)

    def label(self, value: Value, is_whole: bool) -> str:
        if isinstance(value, datetime.date):
            self.globals.names.add("datetime")
            return repr(value)
        return str(int(value)) if is_whole and isinstance(value, float) else literal(value)

    def sequence(self, items: Sequence[str]) -> str:
        return _tuple_literal(items)

    def set_literal(self, values: Sequence[Value]) -> str:
        return f"{{{', '.join(map(literal, values))}}}"

    def map_literal(self, entries: Sequence[tuple[Value, Value]]) -> str:
        return _dict_literal((literal(key), literal(value)) for key, value in entries)

    def is_missing(self, subject: str, kind: Kind, negated: bool) -> str:
        if kind == "number":
            return f"{subject} {'==' if negated else '!='} {subject}"
        if kind == "boolean":
            return f"{subject} {'in' if negated else 'not in'} (True, False)"
        return f"{'' if negated else 'not '}isinstance({subject}, str)"

    def opening(self, condition: Code, block: Chain | int) -> list[str]:
        """Put a long block under `else`: CPython 3.11 compares floats faster before a short jump."""
        if isinstance(block, int) or block.leaves <= _SHORT_JUMP_LEAVES:
            return super().opening(condition, block)
        return [f"if not {condition.at_least(ATOM).text}:", "    pass  # decided below", "else:"]


def to_python(program: Program, source: Source | None = None, *, script: bool = True) -> str:
    """Write the program as a Python module, whose header names `source`.

    With `script`, the module can also score CSV from a shell.
    """
    plan = ModulePlan(program, PythonPrinter, RESERVED)
    fields = _input_fields(plan) | _output_fields(plan) | _rule_fields(plan)
    if trace := plan.trace_function(partial(_reading, plan, row="_row")):
        plan.globals.names.add("_used_values")  # The template's `explain` calls it.
    if script:
        fields |= _script_fields(plan)
    names = plan.globals.names | {"Any", "Mapping", "NamedTuple"}  # The template always uses these.
    helpers = python_helpers(names)
    return render(
        "python/module.py.j2",
        **header_fields(program, source),
        **fields,
        trace=trace,
        script=script,
        is_large=plan.is_large,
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


def _input_fields(plan: ModulePlan) -> dict[str, object]:
    program, variables = plan.program, plan.variables
    used = [declared.name for declared in plan.used_inputs]
    decide_types, conversions = {}, []
    for declared in plan.used_inputs:
        decide_types[declared.name] = PythonPrinter.type_names[declared.kind]
        if declared.kind == "date":
            decide_types[declared.name] = "datetime.date | str | None"
            variable = variables[declared.name]
            conversions.append(f"{variable} = {_conversion(plan, declared, variable)}")
    readings = {declared.name: _quick_reading(plan, declared) for declared in plan.used_inputs}
    # A large module's tree is in `decide`, which takes every input.
    passed = [declared.name for declared in program.inputs] if plan.is_large else used
    keys = [literal(declared.name) for declared in program.inputs]
    optional = [literal(declared.name) for declared in plan.used_inputs if declared.optional]
    required = [literal(each.name) for each in plan.used_inputs if not each.optional and "." not in each.name]
    texts = queries.reading_texts(program)
    return {
        "inputs": f"({_listed(keys)})" if len(keys) > 1 else _tuple_literal(keys),
        "parameters": [
            f"{variables[declared.name]}: {decide_types.get(declared.name, 'object')}"
            for declared in program.inputs
        ],
        "typed_parameters": _parameters(plan, used),
        "arguments": [variables[name] for name in used],
        "conversions": conversions,
        "readings": [readings.get(name, "None") for name in passed],
        "has_nested": any("." in name for name in used),
        "optional": _tuple_literal(optional) if optional else None,
        "required": _tuple_literal(required) if len(required) < len(keys) else "INPUTS",
        "has_cut_lists": any(texts[name] != known for name, known in queries.known_texts(program).items()),
        "texts": [
            (literal(name), _tuple_literal(list(map(literal, values))))
            for name, values in texts.items()
            if name in decide_types
        ],
    }


def _parameters(plan: ModulePlan, names: Sequence[str]) -> list[str]:
    kinds, types = plan.program.kinds, PythonPrinter.type_names
    return [f"{plan.variables[name]}: {types[kinds.get(name, 'number')]}" for name in names]


def _reading(plan: ModulePlan, declared: Input, row: str) -> str:
    """Return the call that reads an input from the variable `row`, and converts it."""
    return _conversion(plan, declared, _lookup(plan, declared, row))


def _quick_reading(plan: ModulePlan, declared: Input) -> str:
    """Return a reading that converts only a value of another type, as the calls would outlast the rules."""
    if declared.kind == "date":
        return _reading(plan, declared, "row")
    has_type = f"(value := {_lookup(plan, declared, 'row')}).__class__ is {_PREDICTION_TYPES[declared.kind]}"
    return f"value if {has_type} else {_conversion(plan, declared, 'value')}"


def _lookup(plan: ModulePlan, declared: Input, row: str) -> str:
    """Return the code for an input's value as the variable `row` holds it."""
    key = literal(declared.name)
    if "." in declared.name:
        return plan.globals.call("_nested", row, key, *(["optional=True"] if declared.optional else []))
    if declared.optional:
        return plan.globals.call("_optional", row, key)
    return f"{row}[{key}]"


def _conversion(plan: ModulePlan, declared: Input, value: str) -> str:
    """Return the call that gives the value as its input's type, or refuses it."""
    key = literal(declared.name)
    known = [f"_TEXTS[{key}]"] if declared.kind == "text" else []
    return plan.globals.call(f"_{declared.kind}", value, key, *known)


def _output_fields(plan: ModulePlan) -> dict[str, object]:
    may_be_missing = queries.may_be_missing(plan.program)
    labels = {
        literal(output.name): plan.outcomes(output, output.outcomes)
        for output in plan.outputs
        if not output.program.output.is_regression
    }
    if labels:
        plan.globals.names.add("math")  # The template's `predict_proba` uses it.
    fields = {
        "several": plan.has_several_outputs,
        "may_be_missing": may_be_missing,
        "actions": [literal(output.name) for output in plan.outputs if output.acts],
    }
    if plan.has_several_outputs:
        return fields | {
            "output": _tuple_literal([literal(output.name) for output in plan.outputs]),
            "labels": _dict_literal(labels.items()) if labels else None,
            "label_type": "Any",
            "prediction_type": "dict[str, Any]",
        }
    (output,) = plan.outputs
    answer_type = "int" if output.has_whole_labels else _PREDICTION_TYPES[output.kind]
    label_type = "int" if output.has_whole_outcomes else _PREDICTION_TYPES[queries.target(plan.program).kind]
    if output.kind == "date":
        plan.globals.names.add("datetime")
    return fields | {
        "output": literal(output.name),
        "labels": labels.get(literal(output.name)),
        "label_type": label_type,
        "prediction_type": f"{answer_type} | None" if may_be_missing else answer_type,
    }


def _rule_fields(plan: ModulePlan) -> dict[str, object]:
    conditions, last_steps = paths_to_rules(plan.program)
    has_shares = queries.has_score_probabilities(plan.program)
    if has_shares:
        plan.globals.names.add("Callable")  # The type of the template's `Rule.shares`.
    action = _return_constant if plan.is_large else _return_record
    return {
        "tree": plan.main_lines(partial(action, plan), flat=plan.is_large),
        "scores": [(score, _parameters(plan, score.tested)) for score in plan.score_functions()],
        "conditions": [
            f"_IF_{number} = Condition({text!r}{_link(step)})"
            for number, (text, step) in enumerate(conditions, 1)
        ],
        "rules": [_rule_record(plan, index, step) for index, step in enumerate(last_steps)],
        # Not a field of the record, where it would slow `_replace` down.
        "reads": {_rule_key(plan, index): plan.rule_reads(index) or "()" for index in range(len(plan.rules))},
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
    is_known = output.labels and (not output.acts or queries.has_counts(result))
    weights = result.weights if isinstance(result, Leaf) and is_known else ()
    return _dict_literal(
        (plan.outcome(output, label), format_number(count)) for label, count in weights if count
    )


def _by_output(plan: ModulePlan, values: Sequence[str]) -> str:
    """Return a dict of the outputs' values, less any that is `{}`. One output's value stands alone."""
    if not plan.has_several_outputs:
        return values[0]
    pairs = zip(plan.outputs, values, strict=True)
    entries = [f"{literal(output.name)}: {value}" for output, value in pairs if value != "{}"]
    return "{" + _listed(entries) + "}"


def _script_fields(plan: ModulePlan) -> dict[str, object]:
    """Return the fields of `script.py.j2`, which reads cells as `treegen.tables` does.

    It also records the modules that the script uses.
    """
    program, inputs = plan.program, plan.used_inputs
    kinds = {declared.kind for declared in inputs}
    plan.globals.names |= {"csv", "itertools", "re", "sys", "Iterator"}
    if "text" in kinds or any(declared.optional for declared in inputs):
        plan.globals.names.add("unicodedata")

    shipped, known = queries.shipped_values(program), queries.reading_texts(program)
    computed_with = queries.names_computed_with(program)
    watched, spelled_elsewhere, spellings = [], [], []
    for declared in inputs:
        if declared.kind != "text" or declared.values is None:
            continue
        name = literal(declared.name)
        unshipped = set(declared.values).difference(shipped[declared.name])
        if not unshipped:
            watched.append(name)
        if declared.name in computed_with and any(clean(str(value)) != value for value in unshipped):
            spelled_elsewhere.append(name)
        if by_cell := _spellings(declared, known[declared.name]):
            entries = [(literal(cell), literal(value)) for cell, value in by_cell.items()]
            spellings.append((name, _dict_literal(entries)))
    return {
        "cell_kinds": kinds,
        "cell_readers": [f"{literal(declared.name)}: _{declared.kind}_cell" for declared in inputs],
        "may_be_lone": sum(not declared.optional for declared in inputs) < 2,
        "watched": _dict_literal((name, '(0, "")') for name in watched) if watched else None,
        "spelled_elsewhere": _tuple_literal(spelled_elsewhere) if spelled_elsewhere else None,
        "spellings": _dict_literal(spellings) if spellings else None,
        "needs_spelling": any(output.kind in ("number", "boolean") for output in program.outputs),
        "missing_words": _tuple_literal(list(map(literal, ("", *MISSING_WORDS)))),
        "true_words": _tuple_literal([literal(word) for word, value in BOOLEAN_WORDS.items() if value]),
        "false_words": _tuple_literal([literal(word) for word, value in BOOLEAN_WORDS.items() if not value]),
        "maybe_grouped": MAYBE_GROUPED,
    }


def _spellings(declared: Input, known: Collection[Value]) -> dict[str, str]:
    """Map cells to the listed values that have outer spaces or loose accents, and look like a `known` one."""
    listed = list(map(str, declared.values or ()))
    uses, wanted = Counter(map(clean, listed)), {clean(str(value)) for value in known}
    by_cell = {}
    for value in listed:
        text = clean(value)
        if text != value and text in wanted:
            by_cell[value] = value
            if text and uses[text] == 1:
                by_cell[text] = value
    return by_cell


def literal(value: Value | None) -> str:
    if value is None or isinstance(value, bool | float):
        return repr(value)
    return format_value(value)


def _tuple_literal(items: Sequence[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def _dict_literal(pairs: Iterable[tuple[str, str]]) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in pairs) + "}"


def _link(step: PathStep | None) -> str:
    """Return the argument that links a record to the step before it."""
    return "" if step is None else f", after=(_IF_{step.condition + 1}, {step.held})"


def _listed(items: Sequence[str], indent: str = "") -> str:
    """Join the items between a pair of brackets: on one line if that is short, else a line for each."""
    if sum(map(len, items)) + 2 * len(items) <= _WIDTH:
        return ", ".join(items)
    return "".join(f"\n{item},".replace("\n", f"\n{indent}    ") for item in items) + f"\n{indent}"
