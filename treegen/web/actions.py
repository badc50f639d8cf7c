"""The page's actions on the rules, by the name of their request."""

import re
from collections.abc import Callable
from typing import NamedTuple

from treegen.errors import LearnError, TreegenError, option
from treegen.rules.ast.nodes import Program
from treegen.shaping import answers, bands, cuts
from treegen.shaping.workbench import Workbench
from treegen.web.division import Division
from treegen.web.fields import Fields

_MOST_DIGITS = 9


class Action(NamedTuple):
    label: str
    """For the history. The node's name follows it, if the request has one."""
    run: Callable[[Workbench, Program, Fields], Program]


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
        raise TreegenError(re.sub(f"^{option('cutoff')}", "a cut-off", str(error))) from None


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
    "divide": Action("Change the split", _divide),
    "retype": Action("Change the condition", _retype),
    "prune": Action("Prune", _prune),
    "grow": Action("Grow", _grow),
    "answer": Action("Set the answer", _answer),
    "follow": Action("Answer by the counts", _follow),
    "reason": Action("Set the reason", _reason),
    "cutoffs": Action("Set the cut-off", _cutoffs),
    "points": Action("Set a band's points", _points),
    "band-reason": Action("Set a band's reason", _band_reason),
    "fit-points": Action("Fit the points", _fit_points),
    "recount": Action("Recount", _recount),
}
