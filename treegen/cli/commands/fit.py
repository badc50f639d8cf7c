"""`treegen fit`."""

from __future__ import annotations

import shlex
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from treegen.cli.console import say
from treegen.cli.flags.common import OutputPath, TablePath
from treegen.cli.flags.learner import LearnerFlags
from treegen.cli.flags.table import InDatabaseFlag, TrainingTableFlags
from treegen.cli.overwriting import ForceFlag, ModelFile
from treegen.cli.progress import progress_bar
from treegen.errors import plural
from treegen.learn.settings import ResolvedParameters, Settings
from treegen.rules.ast.nodes import Leaf, Program
from treegen.rules.ast.walk import terminals
from treegen.rules.syntax.literals import format_name, format_value, plain_value
from treegen.warehouse.table import in_place

if TYPE_CHECKING:
    from treegen.learn.data.dataset import Dataset
    from treegen.learn.data.prepare import TrainingSet
    from treegen.learn.fit import CrossValidation, Fit
    from treegen.learn.pruning.sizes import SizeScore
    from treegen.learn.rare_classes import ChosenCosts
    from treegen.tables.frame import Frame

TargetName = Annotated[str, typer.Option("--target", "-t", metavar="COL", help="The column to predict.")]

_MOST_FEATURES_SHOWN = 10
_MOST_CLASSES_NAMED = 10
_NOTABLE_SHARE = 0.01
_SIZES_SHOWN = (1, 2, 3, 4, 6, 8, 12, 16)
_SCORE_FORMATS = {"accuracy": ".1%", "AUC": ".3f", "Brier score": ".4f", "cost per row": ".4g", "RMSE": ".6g"}
_ALGORITHM_NAMES = {"small": "small-tree", "cart": "CART", "c45": "C4.5", "id3": "ID3"}


def fit(
    table: TablePath,
    target: TargetName,
    learner: LearnerFlags,
    reading: TrainingTableFlags,
    output: OutputPath = None,
    in_database: InDatabaseFlag = False,
    force: ForceFlag = False,
) -> None:
    """Learn a rule file from a table.

    Example: treegen fit examples/penguins.csv --target species --max-leaves 8 -o penguins.rules
    """
    from treegen.tables.frame import as_frame

    settings, source = learner.settings(), reading.source(table, in_database)
    destination = ModelFile(output, force, [source], origin="learned")
    destination.check()
    with in_place(source, reading.options(), say) if in_database else nullcontext(source) as data:
        program = learn_and_report(as_frame(data, options=reading.options()), target, settings)
    destination.write_model(program)


def learn_and_report(frame: Frame, target: str, settings: Settings) -> Program:
    from treegen.learn.fit import fit_of
    from treegen.learn.holes import HoleRows, grow_holes
    from treegen.learn.rows import TrainingSource, training_rows

    # A database tells of each level in a line of its own.
    with progress_bar("Learning", hidden=isinstance(frame, TrainingSource)) as report:
        rows = training_rows(frame, target, settings)
        (tree,), training, chosen_costs = grow_holes([HoleRows(rows)], rows.training, settings, report)
    assert tree is not None
    fitted = fit_of(training, tree, rows.size)
    frame.warn_of_spellings(fitted.program)
    say("\n".join(_describe(fitted, training, chosen_costs)))
    return fitted.program


def _why_one_rule(data: Dataset, params: ResolvedParameters) -> str:
    if data.target.min() == data.target.max():
        return "Every row has the same target value, so there is nothing to tell apart."
    if not data.features:
        return "There is no column to split on."
    if params.max_depth == 0 or params.max_leaves == 1:
        return "The limit on the tree's size allows no split."
    if params.prune == "size" and not params.max_leaves:
        return "No larger tree did better on rows held out. --max-leaves N gives one anyway."
    if params.prune in ("none", "size"):
        return "No split that the limits allow gains anything."
    could_balance = not data.is_regression and data.weights is None
    advice = "; if a class is rare, try --class-weight balanced" if could_balance else ""
    return f"No split was worth keeping. --prune none keeps them all{advice}."


def _validation_line(validation: CrossValidation, program: Program) -> str:
    """Lead with AUC, or name the baseline, where the commonest class alone gives about that accuracy."""
    from treegen.learn.rare_classes import LEAST_FOUND, class_totals

    baseline = ""
    if validation.measure.endswith("accuracy"):
        totals = class_totals([program.root])
        commonest = max(totals, key=totals.__getitem__)
        share = totals[commonest] / sum(totals.values())
        if validation.score - share < LEAST_FOUND * (1 - share):
            if any(size.auc is not None for size in validation.sizes):
                validation = validation.by_ranking()
            else:
                baseline = f" Always answering {format_value(commonest)} gives {share:.1%}."
    form = _SCORE_FORMATS[validation.measure.removeprefix("weighted ")]
    detail = plural(validation.held_out, "row") if validation.held_out else f"{validation.folds} folds"
    if validation.cp is not None:
        detail += f", cp {validation.cp:.3g}"
    method = "Held-out" if validation.held_out else "Cross-validated"
    return f"{method} {validation.measure}: {validation.score:{form}} ({detail}).{baseline}"


def _unanswered_classes(program: Program) -> list[str]:
    """A line on the classes that no rule answers, with the costs that would give each its share of rules."""
    from treegen.learn.rare_classes import class_totals, share_costs

    totals = class_totals([program.root])
    answers = {end.value for end in terminals(program.root) if isinstance(end, Leaf)}
    least = _NOTABLE_SHARE * sum(totals.values())
    missed = [label for label, total in totals.items() if label not in answers and total >= least]
    if not missed or program.output.costs or len(totals) > _MOST_CLASSES_NAMED:
        return []
    share = sum(totals[label] for label in missed) / sum(totals.values())
    line = f"No rule answers {' or '.join(map(format_value, missed))}, the class of {share:.1%} of the rows."
    if costs := ",".join(f"{plain_value(label)}={cost:g}" for label, cost in share_costs(totals, missed)):
        line += f" --costs {shlex.quote(costs)} cuts at that share."
    return [line]


def _sizes_shown(validation: CrossValidation, rules: int) -> list[SizeScore]:
    """Some of the sizes, up to that from which the scores no longer change. The one taken has `rules`."""
    sizes = validation.sizes
    taken = next(size for size in sizes if size.leaves == validation.size)
    last = next(size.leaves for size in sizes if size.loss == sizes[-1].loss)
    shown = [
        size
        for size in sizes
        if size.leaves == last or (size.leaves < last and (size.leaves > 16 or size.leaves in _SIZES_SHOWN))
    ]
    smaller = [size for size in shown if size.leaves < min(rules, taken.leaves)]
    # A size is an upper bound. If the tree falls short of it, the limits allow no larger one.
    larger = [size for size in shown if size.leaves > rules >= taken.leaves]
    return [*smaller, replace(taken, leaves=rules), *larger]


def _score_against_size(validation: CrossValidation, rules: int, is_regression: bool) -> list[str]:
    sizes, shown = validation.sizes, _sizes_shown(validation, rules)
    columns = {
        "leaves": [str(each.leaves) for each in shown],
        "RMSE" if is_regression else "Brier": [
            format(each.loss, "#.5g" if is_regression else ".4f") for each in shown
        ],
        "AUC": [f"{each.auc:.3f}" for each in shown if each.auc is not None],
        "accuracy": [f"{each.accuracy:.1%}" for each in shown if each.accuracy is not None],
        "cost": [f"{each.cost:#.4g}" for each in shown if each.cost is not None],
    }
    table = [[cell.rjust(10) for cell in (heading, *cells)] for heading, cells in columns.items() if cells]
    marks = ["", *("  <- taken" if size.leaves == rules else "" for size in shown)]
    lines = [
        "Score against size; --max-leaves N takes another:",
        *(" ".join(row).rstrip() for row in zip(*table, marks, strict=True)),
    ]
    if shown[-1].leaves >= sizes[-1].leaves and sizes[-1].loss < 0.99 * sizes[-2].loss:
        lines.append(f"The score still improves at {sizes[-1].leaves} leaves, the most that were tried.")
    return lines


def _describe(fitted: Fit, training: TrainingSet, chosen_costs: ChosenCosts | None) -> list[str]:
    output, data = fitted.program.output, training.data
    task = "regression" if output.is_regression else "classification"
    size = f"{plural(fitted.leaves, 'rule')} for {format_name(output.name)}"
    method = f"{_ALGORITHM_NAMES[fitted.params.algorithm]} {task}, depth {fitted.depth}"
    lines = [f"Learned {size} from {plural(fitted.rows, 'row')} ({method})."]
    validation = fitted.cross_validation
    if validation:
        lines.append(_validation_line(validation, fitted.program))
    if chosen_costs:
        lines.append(str(chosen_costs))
    elif fitted.leaves > 1:
        lines += _unanswered_classes(fitted.program)
    if validation and len(validation.sizes) > 1:
        lines += _score_against_size(validation, fitted.leaves, output.is_regression)
    if training.monotone:
        subject = (
            format_name(output.name)
            if training.monotone.positive is None
            else f"The probability of {format_value(training.monotone.positive)}"
        )
        lines.append(f"{subject} is monotone: {training.monotone}.")
    if data.weights is not None:
        lines.append("The counts in the rules are weighted.")
    if fitted.leaves == 1:
        lines.append(_why_one_rule(data, fitted.params))
    if fitted.importances:
        shares = list(fitted.importances.items())
        lines.append("Feature importance:")
        lines += [f"{share:8.1%}  {format_name(name)}" for name, share in shares[:_MOST_FEATURES_SHOWN]]
        if rest := shares[_MOST_FEATURES_SHOWN:]:
            lines.append(f"{sum(share for _, share in rest):8.1%}  {plural(len(rest), 'other')}")
    return lines
