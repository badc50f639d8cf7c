"""The sheet of inputs, constants, definitions, scores, outputs, requirements and examples, both ways."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from textwrap import dedent, indent
from typing import NamedTuple, get_args

from treegen.errors import warn
from treegen.exchange.excel.cells import (
    ColumnValues,
    read_constant,
    read_formula,
    read_list,
    refuse_spreadsheet_notation,
    typed_text,
    write_list,
    write_value,
)
from treegen.exchange.excel.grid import Cell, CellFault, Faults, RuleText, Sheet, read_note, write_note
from treegen.exchange.excel.layout import NOTES
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import (
    NO_COMMENTS,
    Cases,
    Comments,
    Constant,
    Kind,
    Let,
    Program,
    Score,
    Value,
    kind_of,
)
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name, format_value, parse_date
from treegen.rules.syntax.printer import format_expect, format_let

HEADINGS = ("Role", "Name", "Type", "Values or formula", "Question or reason", NOTES)
CONTINUED = "continued"
"""The role of a row that holds more of the values above it than one cell can."""
_LETS = ("constant", "definition", "decision")
ROLES = ("requirement", "input", "list", *_LETS, "score", "classes", "output", "costs", "outcome", "example")
_OWNERS = {"classes": "score", "costs": "output", "outcome": "output"}
"""The roles that say more about the row of the same name, and that row's role."""
_SUM = re.compile(r"(?:\w+ of )?sum")
_KINDS: tuple[Kind, ...] = get_args(Kind)
_OPTIONAL = "optional"
TYPES = (*_KINDS, *(f"{kind} {_OPTIONAL}" for kind in _KINDS))
_NO_TYPE = f"the type must be one of {', '.join(_KINDS)}"
_SEE_SHEET = "see the sheet "
_ROLES_WITH_WORDS = ("requirement", "input")
"""The roles that have a question or a reason."""


class Declaration(NamedTuple):
    """One row of the sheet of declarations."""

    role: str
    name: str | None = None
    kind: str | None = None
    formula: str | None = None
    words: str | None = None
    comments: Comments = NO_COMMENTS
    value: Value | None = None
    """Of a constant. `formula` has it in words."""


class Decision(NamedTuple):
    """A named decision whose rules are on a sheet of their own."""

    name: str
    kind: Kind
    sheet: str
    """The name of that sheet at the export, or else empty."""


class Scorecard(NamedTuple):
    """A score whose start and bands are on a sheet of points."""

    name: str
    remark: str | None
    """The comment at the end of its first line."""


class Statement(NamedTuple):
    """One declaration as rule text, with its comments. That of a `decision` lacks the block."""

    place: str
    text: str
    decision: Decision | None = None
    scorecard: Scorecard | None = None
    """For a score whose text ends before its start."""


def declarations(program: Program, sheets: Mapping[str, str]) -> Iterator[Declaration]:
    """Yield the rows of the sheet. `sheets` names the sheet of each named decision that has one."""
    for guard in queries.split_guards(program)[0]:
        condition = format_expression(guard.condition, program.anonymous)
        yield Declaration("requirement", None, None, condition, guard.reason, guard.comments)
    for declared in program.inputs:
        values = declared.values and write_list(declared.values)
        type_ = f"{declared.kind} {_OPTIONAL}" if declared.optional else declared.kind
        yield Declaration("input", declared.name, type_, values or None, declared.ask, declared.comments)
    for named in program.sets:
        kind = kind_of(named.values[0])
        yield Declaration("list", named.name, kind, write_list(named.values), None, named.comments)
    yield from (_let_declaration(program, let, sheets) for let in program.lets if not let.anonymous)
    for score in program.scores:
        yield Declaration("score", score.name, None, _score_formula(program, score), None, score.comments)
        if score.labels:
            yield Declaration("classes", score.name, kind_of(score.labels[0]), write_list(score.labels))
    for output in program.outputs:
        values = output.values and write_list(output.values)
        yield Declaration("output", output.name, output.kind, values or None, None, output.comments)
        if output.costs:
            costs = ", ".join(f"{format_value(label)}: {format_value(cost)}" for label, cost in output.costs)
            yield Declaration("costs", output.name, None, costs)
        if outcome := output.outcome:
            listed = ", ".join(map(format_value, outcome.values or ()))
            yield Declaration("outcome", output.name, None, f"{format_name(outcome.name)} in {{{listed}}}")
    for expect in program.expects:
        example = format_expect(program, expect).removeprefix("expect ")
        yield Declaration("example", None, None, example, None, expect.comments)


def _score_formula(program: Program, score: Score) -> str:
    """Write what follows the `=` of a score, but for the start."""
    formulas = ", ".join(format_expression(formula, program.anonymous) for formula in score.formulas)
    if formulas == "sum":  # The name of an input or a `let`.
        formulas = "`sum`"
    return ("" if score.link == "identity" else f"{score.link} of ") + (formulas or "sum")


def _let_declaration(program: Program, let: Let, sheets: Mapping[str, str]) -> Declaration:
    match let.expression:
        case Constant(value, None):
            # A rule file writes a date as text.
            value = (parse_date(value) or value) if isinstance(value, str) else value
            return Declaration(
                "constant", let.name, kind_of(value), write_value(value), None, let.comments, value
            )
        case Cases(_, kind) if let.name in sheets:
            return Declaration("decision", let.name, kind, _SEE_SHEET + sheets[let.name], None, let.comments)
    rest = format_let(program, let).removeprefix(format_name(let.name))
    formula = dedent(rest[2:]) if isinstance(let.expression, Cases) else rest.removeprefix(" = ")
    if not isinstance(let.expression, Cases) and re.match(r"return\b", formula):
        formula = f"({formula})"  # It starts with a name, and would be read as a block of rules.
    return Declaration("definition", let.name, None, formula, None, let.comments)


def read_declarations(sheet: Sheet, original: Program | None, faults: Faults) -> list[Statement]:
    """Translate the sheet to rule text. `original` restores the comments that were not edited."""
    rows, kept = _rows(sheet, faults), _KeptComments(original)
    additions = _additions(rows, faults)
    statements = [Statement(sheet.place(1, 1), "treegen 2")]
    for role, name, kind, formula, words, note in rows:
        if role.text in _OWNERS:
            continue
        with faults.at(formula):
            addition = additions.get((role.text, name.text), "")
            if role.text == "score":
                text = _score(name, addition, formula, faults)
            else:
                text = _statement(role, name, kind, formula, words, faults) + addition
            comments = kept.find(role.text, name.text or formula.text, note.text)
            if role.text == "score" and _SUM.fullmatch(formula.text):
                text = "\n".join([*comments.above, text])
                statements.append(Statement(formula.place, text, None, Scorecard(name.text, comments.beside)))
                continue
            if comments.beside:
                first, *block = text.split("\n", 1) if ":\n" in text else [text]
                text = "\n".join([f"{first}  {comments.beside}", *block])
            text = "\n".join([*comments.above, text])
            if role.text == "decision":
                statements.append(Statement(name.place, text, _decision(name, kind, formula)))
            else:
                statements.append(Statement(name.place if formula.value is None else formula.place, text))
    return statements


def _additions(rows: Sequence[Sequence[Cell]], faults: Faults) -> dict[tuple[str, str], str]:
    """Return the rule text that other rows add to a score or an output, by its role and name."""
    declared = {(role.text, name.text) for role, name, *_ in rows}
    additions: dict[tuple[str, str], str] = {}
    for role, name, kind, formula, *_ in rows:
        if role.text not in _OWNERS:
            continue
        owner = _OWNERS[role.text], name.text
        if owner not in declared:
            faults.add(name.place, f"there is no {owner[0]} {format_name(name.text)}")
        elif owner in additions:
            faults.add(
                role.place, f"an earlier row says more about {format_name(name.text)} already; keep one"
            )
        with faults.at(formula):
            additions[owner] = _addition(role.text, kind, formula, faults)
    return additions


def _addition(role: str, kind: Cell, formula: Cell, faults: Faults) -> str:
    if role == "costs":
        return f" costs {{{read_formula(formula.text)[1:-1]}}}"
    if role == "outcome":
        return f" for {read_formula(formula.text)[1:-1]}"
    if (type_ := _type(kind)[0]) is None:
        faults.add(kind.place, _NO_TYPE)
        return ""
    return f" in {read_list(typed_text(formula, ColumnValues(type_)), type_)}"


def _score(name: Cell, classes: str, formula: Cell, faults: Faults) -> str:
    if name.value is None:
        faults.add(name.place, "the score has no name")
    if formula.value is None:
        raise CellFault("say what the score is: `sum` for its points, or `sigmoid of sum` for a probability")
    return f"score {format_name(name.text)}{classes} = {read_formula(formula.text)[1:-1]}"


def outline(statements: Sequence[Statement], faults: Faults) -> RuleText:
    """Return the declarations as rule text in which each decision has its type, but no rules or points."""
    text, stand_ins = RuleText(faults), set()
    for place, statement, decision, scorecard in statements:
        if decision is None:
            text.add(place, f"{statement}:\n    tree:\n        return 0" if scorecard else statement)
            continue
        # No constant is a date, so an input gives the type.
        stand_in = format_name(f" any {decision.kind} ")
        if stand_in not in stand_ins:
            stand_ins.add(stand_in)
            text.add(place, f"input {stand_in}: {decision.kind}")
        # A score's formula takes only numbers that are never missing, which the real rules show later.
        value = f"coalesce({stand_in}, 0)" if decision.kind == "number" else stand_in
        text.add(place, f"let {format_name(decision.name)} = {value}")
    return text


class _KeptComments:
    """The comments of the exported declarations. A note does not show where each of its lines stood."""

    def __init__(self, original: Program | None) -> None:
        self._by_note: dict[tuple[str, str], dict[str | None, Comments]] = {}
        for declaration in declarations(original, {}) if original else ():
            key = self._key(declaration.role, write_note(declaration.comments))
            self._by_note.setdefault(key, {})[declaration.name or declaration.formula] = declaration.comments

    def find(self, role: str, title: str, note: str) -> Comments:
        """Return the comments for a note. `title` is the row's name, or else its formula."""
        alike = self._by_note.get(self._key(role, note), {})
        if title in alike:
            return alike[title]
        return next(iter(alike.values())) if alike and note else read_note(note)

    @staticmethod
    def _key(role: str, note: str) -> tuple[str, str]:
        return "let" if role in _LETS else role, note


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
        elif role.text.lower() in ROLES:
            rows.append([role._replace(value=role.text.lower()), *rest])
        else:
            faults.add(role.place, f"the role must be one of {', '.join(ROLES)}")
    _warn_of_unread_cells(sheet, header, {columns[heading] for heading in HEADINGS}, rows, faults.file)
    return rows


def _warn_of_unread_cells(
    sheet: Sheet, header: int, columns: Container[int], rows: Sequence[Sequence[Cell]], file: str
) -> None:
    """Point out what was typed where no declaration reads it, since the import loses it."""
    beside: dict[int, Cell] = {}
    for cells in (cells for row, cells in sheet.rows.items() if row > header):
        beside = {column: cell for column, cell in cells.items() if column not in columns} | beside
    for cell in beside.values():
        warn(f"{file}: {cell.place}: this column is not read; a new value goes over the old one")
    for role, _, _, _, words, note in rows:
        if note.value is not None and role.text in _OWNERS:
            warn(f"{file}: {note.place}: this is not read; put it on the row of the {_OWNERS[role.text]}")
        if words.value is not None and role.text not in _ROLES_WITH_WORDS:
            warn(
                f"{file}: {words.place}: this is not read, since only an input has a question and a "
                f"requirement a reason; a remark goes in the column {NOTES}"
            )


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
            refuse_spreadsheet_notation(formula.text)
            return f"let {named}:\n{indent(formula.text, '    ')}"
        typed = formula.text if isinstance(formula.value, str) else _number(formula)
        return f"let {named} = {read_formula(typed.removeprefix('='))}"
    type_, is_optional = _type(kind)
    if type_ is None:
        faults.add(kind.place, _NO_TYPE)
        return ""
    if is_optional and role.text != "input":
        faults.add(kind.place, f"only an input can be {_OPTIONAL}")
    if role.text == "constant":
        return f"let {named} = {read_constant(formula, type_)}"
    if role.text == "decision":
        return f"let {named}:"
    values = "" if formula.value is None else read_list(typed_text(formula, ColumnValues(type_)), type_)
    if role.text == "list":
        return f"let {named} = {values}"
    statement = f"{role.text} {named}: {type_}"
    if is_optional:
        statement += f" {_OPTIONAL}"
    if values:
        statement += f" in {values}"
    return f"{statement} ask {quoted}" if quoted and role.text == "input" else statement


def _type(cell: Cell) -> tuple[Kind | None, bool]:
    """Return the type that the cell names, if any, and whether it says optional."""
    words = re.findall(r"\w+", cell.text.lower())
    others = [word for word in words if word != _OPTIONAL]
    return next((kind for kind in _KINDS if [kind] == others), None), _OPTIONAL in words


def _decision(name: Cell, kind: Cell, formula: Cell) -> Decision | None:
    """Read the row of a named decision. None if its type has a fault."""
    if formula.value is not None and not formula.text.startswith(_SEE_SHEET):
        raise CellFault(
            "a decision's rules are on its sheet, so clear this cell; "
            "or to use it, change the role to definition and delete that sheet"
        )
    type_, _ = _type(kind)
    return Decision(name.text, type_, formula.text.removeprefix(_SEE_SHEET)) if type_ else None


def _number(cell: Cell) -> str:
    if not isinstance(cell.value, float):
        raise CellFault("it holds no formula or number; format the cell as Text and type it again")
    return typed_text(cell, ColumnValues("number"))
