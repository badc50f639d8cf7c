"""Reading a workbook back. The cells decide every answer; the original adds only what they cannot show.

The sheets first become a flat program, with a branch for each row of each sheet of rules, and a tree for
each row of each sheet of points.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from treegen.analysis.check import check
from treegen.errors import ModelImportError, plural, warn
from treegen.exchange.excel import layout
from treegen.exchange.excel.declarations import HEADINGS, Statement, outline, read_declarations
from treegen.exchange.excel.edits import declaration_edits, edit_report
from treegen.exchange.excel.grid import Faults, RuleText, Sheet, read_sheets
from treegen.exchange.excel.original import unpack
from treegen.exchange.excel.points_revision import PointsRevision
from treegen.exchange.excel.points_sheet import PointsRow, PointsSheet
from treegen.exchange.excel.revision import Revision
from treegen.exchange.excel.rule_sheet import RuleSheet, Scope, SheetRow
from treegen.exchange.excel.sheets import SheetFinder, has_headings, named_decisions, refuse_copy
from treegen.exchange.readers import ReadRules
from treegen.files import StrPath
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import behind_guards
from treegen.rules.ast.nodes import Program
from treegen.rules.diagnostics import RuleError
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program

_WORTH_A_WARNING = ("failed-expect", "unreachable", "long-number")
_MAX_WARNINGS = 10


def read_xlsx(path: StrPath) -> ReadRules:
    """Read the rules of a workbook, and report what was edited since its export."""
    sheets, faults = read_sheets(path), Faults(path)
    if layout.DECLARATIONS not in sheets:
        raise ModelImportError(
            f"{faults.file}: it has no sheet {layout.DECLARATIONS}; start from a workbook that "
            "`treegen export --to xlsx` wrote, or learn rules from a table with `treegen fit`"
        )
    original = unpack(sheets[layout.ORIGINAL]) if layout.ORIGINAL in sheets else None
    book = _Workbook(sheets, original, faults)
    revised = book.nested_text()
    bands = f" and {plural(book.band_count, 'band')}" if book.band_count else ""
    opening = f"Imported {plural(book.rule_count, 'rule')}{bands} from {faults.file}"
    if original is not None and revised == format_program(original):
        return ReadRules(original, f"{opening}. Nothing has changed since the export.", original)
    try:
        program = parse_program(revised)
    except RuleError:
        # A condition as it was written may name a value that its cell did not show, and that is gone.
        program = parse_program(book.nested_text(keeps_conditions=False))
    book.warn_of_faults()
    if original is None:
        return ReadRules(program, f"{opening}. It holds no original to compare them with.")
    found = [*declaration_edits(original, program, book.decisions), *book.edits()]
    return ReadRules(
        program, f"{opening}. Since the export:\n{edit_report(found, original, program)}", original
    )


class _Workbook:
    """The flat program that a workbook's cells give, with a revision for each sheet of rules or points."""

    def __init__(self, sheets: Mapping[str, Sheet], original: Program | None, faults: Faults) -> None:
        self._original, self._faults, self._text = original, faults, RuleText(faults)
        self._exported = named_decisions(original) if original else {}
        self._sheet_names: dict[str, str] = {}
        """By named decision and scorecard."""
        statements = read_declarations(sheets[layout.DECLARATIONS], original, faults)
        scope = Scope(outline(statements, faults), original)
        main, others, cards = self._open(sheets, statements, scope)
        rows: dict[str, list[SheetRow]] = {}
        bands: dict[str, tuple[PointsRow, list[PointsRow]]] = {}
        for statement in statements:
            if statement.scorecard:
                name = statement.scorecard.name
                bands[name] = cards[name].read(self._text, statement)
                continue
            self._text.add(statement.place, statement.text)
            if statement.decision:
                rows[statement.decision.name] = others[statement.decision.name].read(self._text)
        main_rows = main.read(self._text)
        scope.check_answers(faults)

        self._flat = self._text.parse()
        self.rule_count = len(main_rows)
        self._main = Revision(self._flat, main_rows, original)
        flat = named_decisions(self._flat)
        self.decisions = {name: Revision(flat[name], rows[name], self._exported.get(name)) for name in rows}
        """The named decisions that have a sheet. A definition's cell may hold another as rule text."""
        self._scorecards = {
            score.name: PointsRevision(self._flat, score, bands[score.name], original, faults)
            for score in self._flat.scores
            if score.name in bands
        }
        faults.raise_if_any()
        self.band_count = sum(len(rows) for _, rows in bands.values())

    def _open(
        self, sheets: Mapping[str, Sheet], statements: Sequence[Statement], scope: Scope
    ) -> tuple[RuleSheet, dict[str, RuleSheet], dict[str, PointsSheet]]:
        """Find the sheets of the decisions and the scorecards, and read their headings."""
        faults, declarations = self._faults, sheets[layout.DECLARATIONS]
        finder = SheetFinder(sheets, scope.declared, faults)
        main, others = RuleSheet(finder.main(), scope, self._original, faults), {}
        cards = {}
        for place, _, decision, scorecard in statements:
            if scorecard and (sheet := finder.points(scorecard.name, place)):
                cards[scorecard.name] = PointsSheet(sheet, scope, faults)
                self._sheet_names[scorecard.name] = sheet.name
            if decision and (sheet := finder.decision(decision.name, decision.sheet, place)):
                name = decision.name
                others[name] = RuleSheet(sheet, scope, self._exported.get(name), faults, name)
                self._sheet_names[name] = sheet.name
        finder.refuse_others()
        for sheet in sheets.values():
            if has_headings(sheet, HEADINGS) and sheet.values() != declarations.values():
                refuse_copy(sheet, declarations, faults)
        faults.raise_if_any()
        return main, others, cards

    def nested_text(self, keeps_conditions: bool = True) -> str:
        """Write the nested rules as text. The old conditions must be parsed again to take new constants."""
        new, old = self._flat, self._original or self._flat
        lets = []
        for let in new.lets:
            if let.name in self.decisions:
                block = self.decisions[let.name].nested(keeps_conditions)
                let = replace(let, expression=nodes.Cases(block, let.expression.kind))
            lets.append(let)
        lets += [let for let in old.lets if let.anonymous and let.name not in new.kinds]
        root = behind_guards(queries.split_guards(new)[0], self._main.nested(keeps_conditions))
        layout_of_old = replace(new, heading=old.heading, closing=old.closing, bare_dots=old.bare_dots)
        names = {None, *(output.name for output in new.outputs)}
        recipe = tuple(setting for setting in old.recipe if setting.output in names)
        layout_of_old = replace(layout_of_old, recipe=recipe, growth=old.growth)
        scores = self._scores(keeps_conditions)
        return format_program(replace(layout_of_old, root=root, lets=tuple(lets), scores=scores))

    def _scores(self, keeps_conditions: bool) -> tuple[nodes.Score, ...]:
        cards = self._scorecards
        return tuple(
            cards[score.name].score(keeps_conditions) if score.name in cards else score
            for score in self._flat.scores
        )

    def warn_of_faults(self) -> None:
        """Warn of what `check` finds, by sheet and cell."""
        text, flat = self._text, replace(self._flat, scores=self._scores(keeps_conditions=False))
        findings = [finding for finding in check(flat, text.source) if finding.code in _WORTH_A_WARNING]
        for finding in findings[:_MAX_WARNINGS]:
            warn(": ".join([self._faults.file, *text.located(finding)]))
        if len(findings) > _MAX_WARNINGS:
            warn(f"`treegen check` lists {plural(len(findings) - _MAX_WARNINGS, 'more fault')}")

    def edits(self) -> Iterator[str]:
        """Describe each band or rule that is new, changed, moved or deleted, on any sheet."""
        revisions: dict[str, Revision | PointsRevision] = {**self._scorecards, **self.decisions}
        for name, revision in revisions.items():
            yield from (f"sheet {self._sheet_names[name]}, {edit}" for edit in revision.edits())
        yield from self._main.edits()
