"""The page's actions on the rules, by the name of their request."""

from collections.abc import Callable
from typing import NamedTuple

from treegen.errors import LearnError, TreegenError, first_few, option, warn
from treegen.rules.ast.nodes import Hole, Program, Terminal
from treegen.rules.syntax.printer import format_rule
from treegen.shaping import answers, bands, cuts, effects
from treegen.shaping.workbench import Workbench
from treegen.web.division import Division
from treegen.web.fields import Fields
from treegen.web.labels import shortened

_MOST_DIGITS = 9
_MOST_TOLD = 5


class Action(NamedTuple):
    label: str
    """For the history. The node's name follows it, if the request has one."""
    change: Callable[[Workbench, Program, Fields], Program]
    moves_rows: bool = False
    """Whether other rules may change their answers, or go, which the page then tells."""
    counts_all: bool = False
    """Whether a rule that was written without counts gets some."""

    def run(
        self, bench: Workbench, program: Program, held: frozenset[int], fields: Fields
    ) -> tuple[Program, frozenset[int]]:
        """Return the new rules, and the terminals among them whose answers are `held`."""
        before = effects.holding(bench, program, held)
        after = self.change(bench, before, fields)
        if after is before:
            return program, held
        if self.moves_rows:
            _tell_effects(program, after)
        if self.counts_all:
            return after, held
        after = bench.routes_alike(after, effects.with_written_rules(program, after))
        return after, effects.held_rules(bench, before, after)


def _tell_effects(before: Program, after: Program) -> None:
    def answer(end: Terminal) -> str:
        return "learn" if isinstance(end, Hole) else shortened(format_rule(after, end))

    if changes := effects.changed_answers(before, after):
        told = [f"{answer(new)} at {node or 'the root'} (was {answer(old)})" for node, old, new in changes]
        warn(f"The counts now answer {first_few(told, _MOST_TOLD)}. A rule with a reason keeps its answer.")
    # One rule that goes is in plain sight, and is what a split replaces.
    if (lost := effects.lost_rules(before, after)) > 1:
        warn(f"This removed {lost:,} rules. Undo brings them back.")


def _split(bench: Workbench, program: Program, fields: Fields) -> Program:
    return bench.split(program, fields.text("node"), fields.text("test"))


def _divide(bench: Workbench, program: Program, fields: Fields) -> Program:
    return Division(bench, program, fields).applied()


def _retype(bench: Workbench, program: Program, fields: Fields) -> Program:
    return cuts.retype_condition(bench, program, fields.text("node"), fields.text("test"))


def _prune(bench: Workbench, program: Program, fields: Fields) -> Program:
    return bench.prune(program, fields.text("node"))


def _grow(bench: Workbench, program: Program, fields: Fields) -> Program:
    size = (fields.optional("size", str) or "").strip()
    if size and not (size.isdecimal() and len(size) <= _MOST_DIGITS and int(size) >= 2):
        raise TreegenError("give a number of rules from 2 up, or none to let cross-validation choose")
    return bench.grow(program, fields.text("node"), max_leaves=int(size) if size else None)


def _answer(bench: Workbench, program: Program, fields: Fields) -> Program:
    return answers.set_answer(
        bench, program, fields.text("node"), fields.text("value"), fields.text("output")
    )


def _follow(bench: Workbench, program: Program, fields: Fields) -> Program:
    return answers.follow_counts(bench, program, fields.text("node"))


def _reason(bench: Workbench, program: Program, fields: Fields) -> Program:
    return answers.set_reason(bench, program, fields.text("node"), fields.text("reason"))


def _cutoffs(bench: Workbench, program: Program, fields: Fields) -> Program:
    try:
        return answers.set_cutoffs(bench, program, fields.text("cutoffs"))
    except LearnError as error:
        flag = option("answers", True)
        raise TreegenError(str(error).replace(f"add {flag}", f"press {flag} at a rule")) from None


def _band(fields: Fields) -> tuple[int, int]:
    return fields.required("characteristic", int), fields.required("band", int)


def _points(bench: Workbench, program: Program, fields: Fields) -> Program:
    return bands.set_points(bench, program, *_band(fields), fields.text("points"))


def _band_reason(bench: Workbench, program: Program, fields: Fields) -> Program:
    return bands.set_band_reason(bench, program, *_band(fields), fields.text("reason"))


def _fit_points(bench: Workbench, program: Program, _: Fields) -> Program:
    return bands.refit_points(bench, program)


def _recount(bench: Workbench, program: Program, _: Fields) -> Program:
    bench.prepared(program)  # Raises without true values.
    return bench.recounted(program)


ACTIONS = {
    "split": Action("Split", _split),
    "divide": Action("Change the split", _divide, moves_rows=True),
    "retype": Action("Change the condition", _retype, moves_rows=True),
    "prune": Action("Prune", _prune),
    "grow": Action("Grow", _grow),
    "answer": Action("Set the answer", _answer),
    "follow": Action("Answer by the counts", _follow),
    "reason": Action("Set the reason", _reason),
    "cutoffs": Action("Set the cut-off", _cutoffs),
    "points": Action("Set a band's points", _points, moves_rows=True),
    "band-reason": Action("Set a band's reason", _band_reason),
    "fit-points": Action("Fit the points", _fit_points, moves_rows=True),
    "recount": Action("Recount", _recount, counts_all=True),
}
