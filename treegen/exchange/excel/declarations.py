"""The sheet of inputs, definitions, outputs, requirements and examples, both ways."""

import re
from collections.abc import Iterator
from textwrap import dedent, indent
from typing import NamedTuple, get_args

from treegen.exchange.excel.cells import (
    ColumnValues,
    read_formula,
    read_list,
    refuse_thousands_point,
    typed_text,
    write_list,
)
from treegen.exchange.excel.grid import Cell, CellFault, Faults, RuleText, Sheet, read_note, write_note
from treegen.exchange.excel.layout import NOTES
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import NO_COMMENTS, Cases, Comments, Kind, Program, kind_of
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name, format_value
from treegen.rules.syntax.printer import format_expect, format_let

HEADINGS = ("Role", "Name", "Type", "Values or formula", "Question or reason", NOTES)
CONTINUED = "continued"
"""The role of a row that holds more of the values above it than one cell can."""
_ROLES = ("requirement", "input", "list", "definition", "output", "costs", "example")
_KINDS: tuple[Kind, ...] = get_args(Kind)


class Declaration(NamedTuple):
    """One row of the sheet of declarations."""

    role: str
    name: str | None = None
    kind: str | None = None
    formula: str | None = None
    words: str | None = None
    comments: Comments = NO_COMMENTS


def declarations(program: Program) -> Iterator[Declaration]:
    for guard in queries.split_guards(program)[0]:
        condition = format_expression(guard.condition, program.anonymous)
        yield Declaration("requirement", None, None, condition, guard.reason, guard.comments)
    for declared in program.inputs:
        values = declared.values and write_list(declared.values)
        yield Declaration(
            "input", declared.name, declared.kind, values or None, declared.ask, declared.comments
        )
    for named in program.sets:
        kind = kind_of(named.values[0])
        yield Declaration("list", named.name, kind, write_list(named.values), None, named.comments)
    for let in program.lets:
        if not let.anonymous:
            rest = format_let(program, let).removeprefix(format_name(let.name))
            formula = dedent(rest[2:]) if isinstance(let.expression, Cases) else rest.removeprefix(" = ")
            yield Declaration("definition", let.name, None, formula, None, let.comments)
    for output in program.outputs:
        values = output.values and write_list(output.values)
        yield Declaration("output", output.name, output.kind, values or None, None, output.comments)
        if output.costs:
            costs = ", ".join(f"{format_value(label)}: {format_value(cost)}" for label, cost in output.costs)
            yield Declaration("costs", output.name, None, costs)
    for expect in program.expects:
        example = format_expect(program, expect).removeprefix("expect ")
        yield Declaration("example", None, None, example, None, expect.comments)


def read_declarations(sheet: Sheet, original: Program | None, faults: Faults) -> RuleText:
    """Translate the sheet to rule text. `original` restores the comments that were not edited."""
    rows, text = _rows(sheet, faults), RuleText(faults)
    costs = {row[1].text: row for row in rows if row[0].text == "costs"}
    # A note does not show where each of its lines stood.
    kept = {
        (
            declaration.role,
            declaration.name or declaration.formula,
            write_note(declaration.comments),
        ): declaration.comments
        for declaration in (declarations(original) if original else ())
    }
    text.add(sheet.place(1, 1), "treegen 2")
    for role, name, kind, formula, words, note in rows:
        if role.text == "costs":
            continue
        with faults.at(formula):
            statement = _statement(role, name, kind, formula, words, faults)
            if role.text == "output" and name.text in costs:
                statement += f" costs {{{read_formula(costs.pop(name.text)[3].text)[1:-1]}}}"
            comments = kept.get((role.text, name.text or formula.text, note.text)) or read_note(note.text)
            if comments.beside:
                first, *block = statement.split("\n", 1) if ":\n" in statement else [statement]
                statement = "\n".join([f"{first}  {comments.beside}", *block])
            place = name.place if formula.value is None else formula.place
            text.add(place, "\n".join([*comments.above, statement]))
    for row in costs.values():
        faults.add(row[1].place, f"there is no output {format_name(row[1].text)}")
    return text


def _rows(sheet: Sheet, faults: Faults) -> list[list[Cell]]:
    """Return each declaration's cells in the order of `HEADINGS`, with continued rows joined."""
    header = sheet.find_row(HEADINGS[0]) or 1
    columns = {cell.text: column for column, cell in sheet.rows.get(header, {}).items()}
    for heading in HEADINGS:
        if heading not in columns:
            faults.add(sheet.place(header, 1), f"the heading {heading} is gone; put it back")
    faults.raise_if_any()
    rows: list[list[Cell]] = []
    for number in sheet.rows_below(header, faults):
        role, *rest = (sheet.cell(number, columns[heading]) for heading in HEADINGS)
        if role.text == CONTINUED and rows:
            rows[-1][3] = rows[-1][3]._replace(value=f"{rows[-1][3].text}{rest[2].text}")
        elif role.text.lower() in _ROLES:
            rows.append([role._replace(value=role.text.lower()), *rest])
        else:
            faults.add(role.place, f"the role must be one of {', '.join(_ROLES)}")
    return rows


def _statement(role: Cell, name: Cell, kind: Cell, formula: Cell, words: Cell, faults: Faults) -> str:
    """Return one declaration as rule text."""
    quoted = "" if words.value is None else format_value(words.text)
    if role.text == "requirement":
        statement = f"require {read_formula(formula.text.removeprefix('='))}"
        return f"{statement} because {quoted}" if quoted else statement
    if role.text == "example":
        return f"expect {read_formula(formula.text)[1:-1]}"
    if name.value is None:
        faults.add(name.place, f"the {role.text} has no name")
    named = format_name(name.text)
    if role.text == "definition":
        if re.match(r"(#.*\n)*(if|return)\b", formula.text) and re.search(r"\breturn\s", formula.text):
            return f"let {named}:\n{indent(formula.text, '    ')}"
        if isinstance(formula.value, str):
            typed = formula.text
            refuse_thousands_point(typed, ColumnValues("number"))
        else:
            typed = _constant(formula)
        return f"let {named} = {read_formula(typed.removeprefix('='))}"
    type_ = next((known for known in _KINDS if known == kind.text.lower()), None)
    if type_ is None:
        faults.add(kind.place, f"the type must be one of {', '.join(_KINDS)}")
        return ""
    values = "" if formula.value is None else read_list(typed_text(formula, ColumnValues(type_)), type_)
    if role.text == "list":
        return f"let {named} = {values}"
    statement = f"{role.text} {named}: {type_}"
    if values:
        statement += f" in {values}"
    return f"{statement} ask {quoted}" if quoted else statement


def _constant(cell: Cell) -> str:
    if not isinstance(cell.value, float):
        raise CellFault("it holds no formula or number; format the cell as Text and type it again")
    return typed_text(cell, ColumnValues("number"))
