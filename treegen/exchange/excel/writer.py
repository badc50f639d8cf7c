"""Writing the workbook."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING

from treegen.errors import ExportError, plural, require
from treegen.exchange.excel import layout
from treegen.exchange.excel.bands import list_bands
from treegen.exchange.excel.cells import (
    ANY,
    fits_cell,
    known_values,
    output_values,
    write_answer,
    write_condition,
    write_constant,
    write_value,
)
from treegen.exchange.excel.declarations import CONTINUED, HEADINGS, ROLES, TYPES, declarations
from treegen.exchange.excel.grid import write_note
from treegen.exchange.excel.layout import Evidence
from treegen.exchange.excel.original import RuleListing, pack
from treegen.exchange.excel.sheets import named_decisions, sheet_names
from treegen.exchange.excel.styling import Column, add_styles, put, saved, write_sheet
from treegen.exchange.first_match import TableRow
from treegen.rules.ast import queries
from treegen.rules.ast.conditions import all_of
from treegen.rules.ast.expressions import results
from treegen.rules.ast.nodes import Condition, Program, Score, Value
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.stamp import has_stale_counts
from treegen.rules.syntax.expression_printer import format_expression

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.worksheet.worksheet import Worksheet

_MAX_FORMULA_COLUMNS, _MAX_RATE_COLUMNS = 8, 50
_INSTRUCTIONS = (
    "The first row whose When cells all hold gives the answer. An empty cell takes any value. "
    "A new row needs no number.",
    "A cell can say:   > 30   |   10 to 20 (both included)   |   > 10 and <= 20   |   red, blue   |   "
    "not red   |   > 30 or missing",
    "Change, insert, delete or move rows, but keep the last one last. "
    f"Deleted rules stay readable in the hidden sheet {layout.ORIGINAL}.",
)
_POINTS_INSTRUCTIONS = (
    "A band can say:   <= 30   |   > 30 and <= 50   |   red, blue   |   > 50 or missing   |   "
    "otherwise (all other values)",
    "Change, insert, delete or sort rows. An input's bands must take each value once, a missing one too. "
    f"Deleted bands stay readable in the hidden sheet {layout.ORIGINAL}.",
)
_ANSWERS = (
    "An answer can say:   250   |   15%   |   missing   |   = 250 + amount * rate   "
    f"(with the names on the sheet {layout.DECLARATIONS})"
)


def to_xlsx(program: Program) -> bytes:
    scorecards = _scorecards(program)
    book: Workbook = require("openpyxl", "writing a workbook").Workbook()
    add_styles(book)
    book.remove(book.worksheets[0])
    decisions = named_decisions(program)
    titles = sheet_names(decisions, [score.name for score in scorecards])
    cards = [book.create_sheet(titles[score.name]) for score in scorecards]
    rules, declared, *others, choices, original = map(
        book.create_sheet,
        (layout.RULES, layout.DECLARATIONS, *map(titles.get, decisions), layout.CHOICES, layout.ORIGINAL),
    )
    choices.sheet_state = original.sheet_state = "hidden"

    names = ", ".join(output.name for output in program.outputs)
    instructions = [f"Rules for {names}", *_INSTRUCTIONS]
    if guards := queries.split_guards(program)[0]:
        instructions.append(
            f"A case must first meet the {plural(len(guards), 'requirement')} on the sheet "
            f"{layout.DECLARATIONS}, or it gets no answer."
        )
    for sheet, score in zip(cards, scorecards, strict=True):
        instructions.append(f"{_total(score)} on the sheet {sheet.title}.")
        _write_points(sheet, program, score, choices)
    if has_stale_counts(program):
        instructions.append(f"The {layout.EVIDENCE} was counted before the conditions were edited.")
    known = known_values(program)
    write_sheet(rules, instructions, list(_rule_columns(program, known, is_main=True)), choices)
    for sheet, (name, decision) in zip(others, decisions.items(), strict=True):
        columns = list(_rule_columns(decision, known, is_main=False))
        write_sheet(sheet, [f"Rules for the decision {name}", *_INSTRUCTIONS, _ANSWERS], columns, choices)
    about = (
        "What the rules read and give. To test another input, insert a When column and head it with its name."
    )
    columns = _declaration_columns(program, titles)
    if any(column.constants for column in columns):
        about = "What the rules read and give. To change a constant, type over its yellow cell."
    write_sheet(declared, [layout.DECLARATIONS, about], columns, choices)
    for row, text in enumerate(
        ["The rules as exported, from which treegen tells what changed.", *pack(program)], 1
    ):
        put(original, row, 1, text, "text")
    return saved(book)


def _scorecards(program: Program) -> list[Score]:
    """List the scores that get a sheet of points, and refuse a model that a workbook cannot hold."""
    scorecards = [score for score in program.scores if queries.characteristics(score)]
    # A formula, such as a curve from points to a probability, can stand beside a scorecard.
    others = [
        score for score in program.scores if score not in scorecards and (score.trees or not scorecards)
    ]
    if used := [score for score in others if score in queries.used_scores(program)]:
        kind = "ensemble score" if used[0].trees else "score"
        raise ExportError(
            f"the workbook suits a single tree or a scorecard, and this model uses the {kind} "
            f"`{used[0].name}`; export it to python, javascript, sql or json"
        )
    if others:
        raise ExportError(
            f"the workbook suits a single tree or a scorecard; delete the unused score `{others[0].name}`"
        )
    for name in (name for score in scorecards for name in queries.characteristics(score)):
        if isinstance(program.anonymous.get(name), Condition):
            raise ExportError(f"a sheet of points cannot have the input `{name}`; give it a name with `let`")
    queries.rules(program)  # Raises for a model with a hole.
    return scorecards


def _total(score: Score) -> str:
    """Say how the number that the rules test follows from the points."""
    name = number_names(score)[-1]
    formula = {"sigmoid": "1 / (1 + exp(-total))", "exp": "exp(total)"}.get(score.link)
    if formula is None:
        return f"{name} is the total of the points"
    return f"{name} is {formula}, with the total of the points"


def _write_points(sheet: "Worksheet", program: Program, score: Score, choices: "Worksheet") -> None:
    lines = [
        f"Points for {score.name}",
        "A case gets the start, and for each input the points of the one band that holds for it.",
        f"{_total(score)}. The sheet {layout.RULES} gives the answer.",
        *_POINTS_INSTRUCTIONS,
    ]
    if has_stale_counts(program):
        lines.append(f"The {layout.ROWS} were counted before the rules were edited.")
    columns = list(_points_columns(program, score))
    header = write_sheet(sheet, lines, columns, choices)
    last = sheet.cell(header + len(columns[0].cells), len(columns))
    sheet.auto_filter.ref = f"A{header}:{last.coordinate}"


def _points_columns(program: Program, score: Score) -> Iterator[Column]:
    """Yield the columns of a scorecard. Its start has the first row."""
    bands = list_bands(program, score)
    leaves = [listed.band.leaf for listed in bands]
    tree_numbers = accumulate(listed.is_first for listed in bands)
    shaded = {place for place, number in enumerate(tree_numbers, 1) if number % 2}
    when = partial(Column, "", style="text", shaded=shaded, colour=layout.WHEN)

    yield Column("", layout.NUMBER, range(len(bands) + 1), "count", least_width=8)
    names = [layout.CONSTANT if each.name is None else layout.heading(program, each.name) for each in bands]
    offered = [layout.heading(program, declared.name) for declared in program.inputs]
    yield when(layout.INPUT, [layout.START, *names], choices=list(dict.fromkeys([*offered, *names])))
    if any(listed.name and listed.part > 1 for listed in bands):
        yield when(layout.PART, [None, *(listed.name and str(listed.part) for listed in bands)])
    yield when(layout.BAND, [None, *(listed.text or None for listed in bands)], least_width=24)
    is_only = sum(bool(other.trees) for other in program.scores) == 1
    heading = layout.POINTS if is_only else layout.points_heading(program, score.name)
    points = [write_constant(value) for value in (*score.start, *(leaf.value for leaf in leaves))]
    yield Column("", heading, points, "points", colour=layout.THEN)
    if any(leaf.rows is not None for leaf in leaves):
        yield Column("", layout.ROWS, [None, *(leaf.rows for leaf in leaves)], "count")
    why = partial(Column, "", style="text", colour=layout.WHY)
    yield why(layout.REASON, [None, *(leaf.reason for leaf in leaves)], least_width=24)
    yield why(layout.NOTES, [None, *(listed.note or None for listed in bands)], least_width=14)


def _rule_columns(program: Program, known: Mapping[str, Sequence[Value]], is_main: bool) -> Iterator[Column]:
    """Yield the columns of the main decision, or of one of the `named_decisions`."""
    listing, labels = RuleListing(program), output_values(program)
    rows = _with_few_formulas(listing)
    yield Column("", layout.RULE, range(1, len(rows) + 1), "count", least_width=6)

    tested = dict.fromkeys(name for row in rows for name in row.when.cells)
    unused = []
    if is_main:
        unused = [
            declared.name for declared in program.inputs if declared.name not in queries.used_names(program)
        ]
    asked: list[tuple[str, list[str | None], Sequence[str]]] = []
    for name in [*tested, *unused]:
        cells = [write_condition(when.cells[name]) if name in when.cells else None for when, _ in rows]
        asked.append((layout.heading(program, name), cells, list(map(write_value, known.get(name, ())))))
    others = [
        format_expression(all_of(when.rest), program.anonymous) if when.rest else None for when, _ in rows
    ]
    if any(others) or not asked:
        asked.append((layout.OTHER, others, ()))
    _, first_cells, _ = asked[0]
    first_cells[-1] = ANY[0]  # The last rule has no conditions, and says so.
    for heading, cells, choices in asked:
        yield Column(layout.WHEN, heading, cells, "text", choices)

    given = list(zip(program.outputs, zip(*(results(row.rule) for row in rows), strict=True), strict=True))
    for output, answers in given:
        texts = [write_answer(program, answer) for answer in answers]
        choices = list(map(write_value, labels[output.name]))
        yield Column(layout.THEN, layout.heading(program, output.name), texts, "answer", choices)
    if is_main:
        yield Column(layout.WHY, layout.REASON, [row.rule.reason for row in rows], "text", least_width=24)
    notes = [listing.note(index) or None for index in range(len(rows))]
    yield Column(layout.WHY, layout.NOTES, notes, "text", least_width=14)

    for output, answers in given:
        band, evidence = layout.evidence_band(program, output), list(map(Evidence.of, answers))
        if any(counted.rows is not None for counted in evidence):
            yield Column(band, layout.ROWS, [counted.rows for counted in evidence], "count")
        rated = {label for counted in evidence for label in counted.rates or ()}
        if len(rated) > _MAX_RATE_COLUMNS:
            continue
        for label in (output.outcome and output.outcome.values) or labels[output.name]:
            if label not in rated:
                continue
            rates = [counted.rates.get(label, 0.0) if counted.rates else None for counted in evidence]
            yield Column(band, layout.RATE + write_value(label), rates, "rate")


def _with_few_formulas(listing: RuleListing) -> list[TableRow]:
    """Return the rows, with a column only for the formulas that most rules test.

    Otherwise the table could be as wide as it is long.
    """
    anonymous = listing.program.anonymous
    uses = Counter(name for row in listing.rows for name in row.when.cells if name in anonymous)
    if not (rare := {name for name, _ in uses.most_common()[_MAX_FORMULA_COLUMNS:]}):
        return listing.rows
    return listing.table(lambda atom: atom.name not in rare and fits_cell(atom))


def _declaration_columns(program: Program, sheets: Mapping[str, str]) -> list[Column]:
    rows: list[tuple[Value | None, ...]] = []
    constants = set()
    for role, name, kind, formula, words, comments, value in declarations(program, sheets):
        first, *more = re.findall(r"(?s).{1,30000}(?=,|\Z)|.{1,30000}", formula or "") or [None]
        if value is not None and not more:
            constants.add(len(rows))
            first = write_constant(value)
        rows.append((role, name, kind, first, words, write_note(comments) or None))
        rows += [(CONTINUED, None, None, piece, None, None) for piece in more]
    roles, names, kinds, formulas, *others = (
        Column("", heading, cells, "text")
        for heading, cells in zip(HEADINGS, zip(*rows, strict=True), strict=True)
    )
    return [
        roles._replace(choices=ROLES),
        names,
        kinds._replace(choices=TYPES),
        formulas._replace(constants=constants),
        *others,
    ]
