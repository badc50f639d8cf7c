"""One self-contained page that plays the game and shows the tree.

All the wording is done here, and the JavaScript target prints the formulas. The page's script only follows
the plan and shows these strings as plain text.
"""

import datetime
import hashlib
from collections.abc import Iterator
from dataclasses import asdict
from decimal import Decimal
from typing import TypeAlias

from treegen.analysis.solver.axes import MISSING_BIT, Axis, OrderedAxis, bits
from treegen.analysis.solver.formulas import Within
from treegen.emit.code.helpers import javascript_helpers
from treegen.emit.code.javascript import JavaScriptPrinter
from treegen.emit.code.printer import Globals
from treegen.emit.html_tree import node_records
from treegen.emit.points import Band, Characteristic, PointsTable
from treegen.emit.questions.plan import Edge, Plan, PlanResult, PlanStep
from treegen.emit.questions.spelling import texts_tested
from treegen.emit.questions.sums import Term, sum_of
from treegen.emit.templates import render
from treegen.emit.totals import EXACT, Total, leaf_weight
from treegen.emit.tree_view import TreeView
from treegen.emit.words.wording import capital
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed, names_read
from treegen.rules.ast.nodes import Constant, Expression, Input, Let, Program, Result
from treegen.rules.syntax.printer import format_program

_Record: TypeAlias = dict[str, object]


def to_html(program: Program, lang: str = "en") -> str:
    """Write one self-contained page that plays the game and shows the tree."""
    page = _Page(Plan(program, lang, "a page of questions"))
    model = page.model()
    definitions = list(page.tree.wording.definitions(queries.used_names(page.wording.program)))
    return render(
        "questions/page.html.j2",
        words=page.wording.words,
        title=page.wording.title(),
        cards=page.cards(),
        key=page.tree.key(),
        footnotes=[line for line in page.tree.footnotes() if line not in definitions],
        definitions=definitions,
        model=model,
        formulas=page.formulas,
        constants=page.globals.constants,
        helpers=[helper.source for helper in javascript_helpers(page.globals.names)],
    )


class _Page:
    """The data that the page's script reads.

    Everything is referred to by its index, since users' names are not safe as JavaScript keys.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.wording = plan.wording
        self.tree = TreeView(plan.wording)
        self._declared: list[Input | Let] = [*queries.used_inputs(plan.program), *plan.lets.values()]
        numbers = (name for total in self.wording.totals.values() for name in (total.name, *total.linked))
        names = [*(each.name for each in (*self._declared, *plan.helpers)), *numbers]
        self._names = {name: index for index, name in enumerate(names)}
        self._node_indices = {node: index for index, node in enumerate(self.tree.nodes)}
        # Steps and then results, so that one index can lead to either.
        self._targets = {target: index for index, target in enumerate([*plan.steps, *plan.results])}
        self.formulas: list[str] = []
        """Function bodies, which read each name through `get` so that the game learns which they need."""
        self.globals = Globals()
        variables = {name: f"get({index})" for name, index in self._names.items()}
        variables |= {named_set.name: "set" for named_set in plan.program.sets}
        self._printer = JavaScriptPrinter(plan.computed, variables, self.globals)

    def model(self) -> _Record:
        words = self.wording.words
        ends = [index for node, index in self._node_indices.items() if node.leaf]
        answers = {key: capital(getattr(words, key)) for key in ("yes", "no", "dont_know", "other")}
        helpers = (self._formula(let.expression, let.expression) for let in self.plan.helpers)
        numbers = (record for total in self.wording.totals.values() for record in self._numbers(total))
        return {
            # A link holds indices, which mean nothing to other rules.
            "digest": hashlib.sha256(format_program(self.plan.program).encode()).hexdigest()[:8],
            "words": asdict(words) | answers | {"true": words.yes, "false": words.no},
            "names": [*map(self._name, self._declared), *helpers, *numbers],
            "targets": [*map(self._step, self.plan.steps), *map(self._result, self.plan.results, ends)],
            "start": self._targets[self.plan.start],
            "rated": list(self.wording.rated_outcomes.values()) if self.wording.outcome else None,
            "hasStaleCounts": self.wording.has_stale_counts,
            "nodes": node_records(self.tree),
        }

    def cards(self) -> list[_Record]:
        """Lay out each scorecard for the page's template."""
        wording, cards = self.wording, list[_Record]()
        for name, table in self.plan.tables.items():
            note = wording.words.how_to_add.format(wording.noun(name))
            cards.append({"points": table.grid(), "note": note, "scale": table.scale(wording.totals[name])})
        return cards

    def _numbers(self, total: Total) -> Iterator[_Record]:
        """Yield the records of a total, and of the numbers that its link makes of it."""
        wording, table, index = self.wording, self.plan.tables[total.name], self._names[total.name]
        card = {
            "title": table.title,
            "heading": capital(wording.noun(total.name)),
            "start": {
                "weight": total.score.start[0],
                "units": _units(table, table.start),
                "line": table.start_line,
            },
            "places": table.places,
            "padding": table.padding,
            "inputs": [self._characteristic(total, each) for each in table.characteristics],
            "terms": table.terms,
            "link": total.score.link,
            "shown": self._names[total.shown] if total.linked else None,
        }
        record: _Record = {"noun": wording.noun(total.name), "kind": "number", "card": card}
        record["parts"] = [self._names[each.name] for each in table.characteristics]
        axis = wording.space.axes.get(total.name)
        yield record if axis is None else record | self._cells(axis)
        for name, sign in total.linked.items():
            margins = f"[{'-' if sign < 0 else ''}get({index})]"
            self.formulas.append(f"return {self.globals.call(f'_{total.score.link}', margins)}[0];")
            yield {
                "kind": "number",
                "heading": capital(wording.noun(name)),
                "formula": len(self.formulas) - 1,
                "parts": [index],
                "required": [],
                "definition": wording.link_definition(total, name),
            }

    def _characteristic(self, total: Total, characteristic: Characteristic) -> _Record:
        table = self.plan.tables[total.name]

        def record_of(band: Band) -> _Record:
            return {
                "flips": _flips(band.values),
                "weights": list(map(leaf_weight, band.leaves)),
                "units": _units(table, band.points),
                "line": table.earned(characteristic, band),
            }

        return {
            "name": self._names[characteristic.name],
            "bands": list(map(record_of, characteristic.bands)),
            "steps": [self._targets[step] for step in self.plan.band_steps[total.name, characteristic.name]],
        }

    def _name(self, declared: Input | Let) -> _Record:
        wording, name, axis = self.wording, declared.name, self.wording.space.axes.get(declared.name)
        record: _Record = {"noun": wording.noun(name), "kind": self.plan.program.kinds[name]}
        if isinstance(declared, Let):
            record |= self._formula(declared.expression, self.plan.computed_lets[name].expression)
            if (carrier := self.plan.carrier(name)) != name:
                record["carrier"] = self._names[carrier]
            record["definition"] = None if declared.anonymous else wording.definition(declared)
            record["working"] = wording.working(declared)
        else:
            record["question"] = wording.open_question(name)
            record["unit"] = wording.typed_unit(name)
            record["isPicked"] = self.plan.is_picked(declared)
            record["note"] = None if record["isPicked"] else wording.known_values(declared)
            if declared.kind == "text" and not record["isPicked"]:
                record["tested"] = texts_tested(self.plan, name)._asdict()
        return record if axis is None else record | self._cells(axis)

    def _cells(self, axis: Axis) -> _Record:
        count = axis.full.bit_length()
        record: _Record = {"cells": count, "unknown": self.wording.statement(Within(axis, MISSING_BIT))}
        if not axis.full & MISSING_BIT:
            record["reachable"] = _flips(axis.full)
        if not isinstance(axis, OrderedAxis):
            return record | {
                "texts": [axis.pick(1 << cell) for cell in range(1, count)],
                "labels": list(self.wording.categories(axis.name).values()),
                "isOnlyChecked": self.plan.is_only_checked(axis),
            }
        ends = [axis.intervals(1 << cell)[0][1] for cell in range(1, count)]
        is_date = axis.kind == "date"
        return record | {
            "ends": [str(datetime.date.fromordinal(int(end))) if is_date else end for end in ends]
        }

    def _formula(self, written: Expression, restated: Expression) -> _Record:
        return {
            "formula": self._function(restated),
            "kind": written.kind,
            "parts": [self._names[name] for name in names_read(written) if name in self._names],
            "required": [self._names[name] for name in self.plan.required(written)],
        }

    def _function(self, expression: Expression) -> int:
        """Add an expression to `formulas`, and return its index."""
        self._printer.lines = []
        code = self._printer.expression(expression)
        self.formulas.append("\n  ".join([*self._printer.lines, f"return {code.text};"]))
        return len(self.formulas) - 1

    def _term(self, term: Term) -> _Record:
        record: _Record = {"spelling": term.spelling}
        if isinstance(term.expression, Constant):
            return record | {"value": term.expression.value}
        record |= {"formula": self._function(term.expression), "required": []}
        if term.operands:
            record |= {"function": term.function, "operands": list(map(self._term, term.operands))}
        return record

    def _step(self, step: PlanStep) -> _Record:
        def record_of(taken: Edge) -> _Record:
            flips = _flips(taken.values)
            statement = self.wording.statement(Within(step.axis, taken.values))
            bound = self.wording.bound(step.axis, taken.values)
            return {"flips": flips, "to": self._targets[taken.target], "statement": statement, "bound": bound}

        return {
            "name": self._names[step.axis.name],
            "question": self.wording.closed_question(step.axis, step.yes.values),
            "yes": record_of(step.yes),
            "no": None if step.no is step.unknown else record_of(step.no),
            "unknown": self._targets[step.unknown.target],
            "holding": _flips(step.holding),
            "last": step.last_rank,
            "branch": step.branch,
            "role": self._role(step),
            "only": self.plan.only_answers[step],
            "node": None
            if step.branch is None
            else self._node_indices[self.tree.branch_sources[step.branch]],
        }

    def _role(self, step: PlanStep) -> str | None:
        if step.branch in self.plan.guards:
            return "guard"
        return "exception" if step.branch in self.plan.exceptions else None

    def _result(self, result: PlanResult, node: int) -> _Record:
        wording = self.wording
        record: _Record = {
            "node": node,
            "answers": [self._answer(*given) for given in wording.given(result.leaf)],
            "details": wording.details(result.leaf, result.rule),
            "rule": result.rule,
            "only": self.plan.only_answers[result],
            "hasReason": bool(result.leaf.reason),
        }
        leaf = wording.main_leaf(result.leaf)
        if leaf and wording.is_counted(result.leaf):
            counts, shown = dict(leaf.weights), wording.rated_outcomes or [leaf.value]
            record |= {"support": leaf.support, "counts": [counts.get(label, 0.0) for label in shown]}
        return record

    def _answer(self, heading: str, result: Result) -> _Record:
        expression = next(computed(result), None)
        if expression is None:
            return {"heading": heading, "text": self.wording.result(result)}
        term = sum_of(self.wording, expression)
        record: _Record = {"heading": heading, "sum": term and self._term(term)}
        return record | self._formula(expression, self.plan.computed_result(expression))


def _flips(values: int) -> list[int]:
    """Return the positions where a set's bits flip. They are few, where a mask has a bit for each cell."""
    return list(bits(values ^ (values << 1)))


def _units(table: PointsTable, points: Decimal) -> str:
    """Write points as a whole number of the table's last decimal place, which the page adds exactly."""
    return str(int(EXACT.scaleb(points, table.places)))
