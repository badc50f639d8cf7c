"""What the script mode of `predict.py` needs to read cells as `treegen.tables` does."""

from collections import Counter
from collections.abc import Collection

from treegen.emit.code.plan import ModulePlan
from treegen.emit.code.python_printer import dict_literal, literal, tuple_literal
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Value
from treegen.rules.syntax.literals import BOOLEAN_WORDS
from treegen.tables.text import MAYBE_GROUPED, MISSING_WORDS, clean


def script_fields(plan: ModulePlan) -> dict[str, object]:
    """Return the fields of `script.py.j2`, and record the modules that it uses."""
    program, inputs = plan.program, plan.used_inputs
    kinds = {declared.kind for declared in inputs}
    plan.globals.names |= {"csv", "itertools", "re", "sys", "Iterator"}
    if "text" in kinds:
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
            spellings.append((name, dict_literal(entries)))
    return {
        "cell_kinds": kinds,
        "cell_readers": [f"{literal(declared.name)}: _{declared.kind}_cell" for declared in inputs],
        "may_be_lone": len(inputs) < 2,
        "watched": dict_literal((name, '(0, "")') for name in watched) if watched else None,
        "spelled_elsewhere": tuple_literal(spelled_elsewhere) if spelled_elsewhere else None,
        "spellings": dict_literal(spellings) if spellings else None,
        "needs_spelling": any(output.kind in ("number", "boolean") for output in program.outputs),
        "missing_words": tuple_literal(list(map(literal, ("", *MISSING_WORDS)))),
        "true_words": tuple_literal([literal(word) for word, value in BOOLEAN_WORDS.items() if value]),
        "false_words": tuple_literal([literal(word) for word, value in BOOLEAN_WORDS.items() if not value]),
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
