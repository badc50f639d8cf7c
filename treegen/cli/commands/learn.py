"""The commands that learn from a table: `fit`, `splits`, `refit` and `distill`."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

import treegen
from treegen.cli.console import deliver, progress_bar, say, show
from treegen.cli.flags.common import ModelPath, OutputPath, TablePath
from treegen.cli.flags.learner import DistillFlags, LearnerFlags, SplitFlags
from treegen.cli.flags.table import InDatabaseFlag, TrainingTableFlags
from treegen.cli.overwriting import ForceFlag, ModelFile
from treegen.database.table import in_place
from treegen.display import Grid, json_text
from treegen.errors import TreegenError, plural
from treegen.learn.settings import ResolvedParameters, Settings
from treegen.model import Model, count_holes
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Program
from treegen.rules.ast.walk import terminals
from treegen.rules.syntax.literals import format_name, format_value, plain_value

if TYPE_CHECKING:
    from treegen.learn.data.dataset import Dataset
    from treegen.learn.fit import Fit
    from treegen.learn.learner import CrossValidation
    from treegen.learn.split_report import NodeScores
    from treegen.learn.validation import SizeScore
    from treegen.tables.frame import Frame

TargetFlag = Annotated[str, typer.Option("--target", "-t", metavar="COL", help="The column to predict.")]

_MOST_FEATURES_SHOWN = 10
_MOST_CLASSES_NAMED = 10
_NOTABLE_SHARE = 0.01
_SIZES_SHOWN = (1, 2, 3, 4, 6, 8, 12, 16)
_SCORE_FORMATS = {"accuracy": ".1%", "AUC": ".3f", "Brier score": ".4f", "cost per row": ".4g", "RMSE": ".6g"}
_ALGORITHM_NAMES = {"small": "small-tree", "cart": "CART", "c45": "C4.5", "id3": "ID3"}

_SPLIT_HEADINGS = {"information_gain": "info gain", "split_information": "split info"}


def fit_command(
    table: TablePath,
    target: TargetFlag,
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
        model = learn_and_report(as_frame(data, options=reading.options()), target, settings)
    destination.write_model(model)


def learn_and_report(frame: Frame, target: str, settings: Settings) -> Model:
    """Learn a tree, and tell the user about it."""
    from treegen.learn.fit import fit
    from treegen.learn.learner import TrainingSource

    # A database tells of each level in a line of its own.
    with progress_bar("Learning", hidden=isinstance(frame, TrainingSource)) as progress:
        fitted = fit(frame, target, settings, progress)
    say("\n".join(_describe_fit(fitted)))
    return Model(fitted.program)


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
    """Word the validation score.

    Where the commonest class alone gives about that accuracy, give the AUC, or else name that baseline.
    """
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
    """Name the classes that no rule answers, with the costs that would give each its share of rules."""
    from treegen.learn.rare_classes import class_totals, share_costs

    totals = class_totals([program.root])
    answers = {end.value for end in terminals(program.root) if isinstance(end, Leaf)}
    least = _NOTABLE_SHARE * sum(totals.values())
    missed = [label for label, total in totals.items() if label not in answers and total >= least]
    if not missed or program.output.costs or len(totals) > _MOST_CLASSES_NAMED:
        return []
    share = sum(totals[label] for label in missed) / sum(totals.values())
    line = f"No rule answers {' or '.join(map(format_value, missed))}, the class of {share:.1%} of the rows."
    costs = ",".join(f"{plain_value(label)}={cost:g}" for label, cost in share_costs(totals, missed))
    if costs:
        line += f" --costs {shlex.quote(costs)} cuts at that share."
    return [line]


def _sizes_shown(validation: CrossValidation, rules: int) -> list[SizeScore]:
    """Pick some sizes, up to that from which the scores no longer change. The one taken has `rules`."""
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
        "leaves": [str(size.leaves) for size in shown],
        "RMSE" if is_regression else "Brier": [
            format(size.loss, "#.5g" if is_regression else ".4f") for size in shown
        ],
        "AUC": [f"{size.auc:.3f}" for size in shown if size.auc is not None],
        "accuracy": [f"{size.accuracy:.1%}" for size in shown if size.accuracy is not None],
        "cost": [f"{size.cost:#.4g}" for size in shown if size.cost is not None],
    }
    columns = {heading.rjust(10): cells for heading, cells in columns.items() if cells}
    columns[""] = ["  <- taken" if size.leaves == rules else "" for size in shown]
    rows = list(zip(*columns.values(), strict=True))
    title = "Score against size; --max-leaves N takes another:"
    lines = [str(Grid(list(columns), rows, title=title, gap=1))]
    if shown[-1].leaves >= sizes[-1].leaves and sizes[-1].loss < 0.99 * sizes[-2].loss:
        lines.append(f"The score still improves at {sizes[-1].leaves} leaves, the most that were tried.")
    return lines


def _describe_fit(fitted: Fit) -> list[str]:
    training = fitted.training
    output, data = fitted.program.output, training.data
    task = "regression" if output.is_regression else "classification"
    size = f"{plural(fitted.leaves, 'rule')} for {format_name(output.name)}"
    method = f"{_ALGORITHM_NAMES[training.params.algorithm]} {task}, depth {fitted.depth}"
    lines = [f"Learned {size} from {plural(fitted.rows, 'row')} ({method})."]
    validation = fitted.cross_validation
    if validation:
        lines.append(_validation_line(validation, fitted.program))
    if fitted.chosen_costs:
        lines.append(str(fitted.chosen_costs))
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
        lines.append(_why_one_rule(data, training.params))
    if fitted.importances:
        lines.append(str(_importance_table(fitted.importances)))
    return lines


def _importance_table(importances: Mapping[str, float]) -> Grid:
    shares = [(format_name(name), share) for name, share in importances.items()]
    shown, rest = shares[:_MOST_FEATURES_SHOWN], shares[_MOST_FEATURES_SHOWN:]
    if rest:
        shown.append((plural(len(rest), "other"), sum(share for _, share in rest)))
    return Grid((), [[f"{share:8.1%}", name] for name, share in shown], {1}, "Feature importance:")


def splits_command(
    table: TablePath,
    target: TargetFlag,
    learner: SplitFlags,
    reading: TrainingTableFlags,
    where: Annotated[
        str | None,
        typer.Option(metavar="COND", help="Only the rows that meet this condition: the node to look at."),
    ] = None,
    base: Annotated[float, typer.Option(metavar="B", help="The base of the logarithm in entropy.")] = 2,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures in full, as JSON.")] = False,
) -> None:
    """Show how each column's best split scores at one node.

    Classes are scored as in the textbooks, by ID3, and numbers by CART. Pass --algorithm small to audit
    what `fit` does by default.

    Example: treegen splits examples/golf.csv --target play --where 'outlook == "sunny"'
    """
    from treegen.learn.data.prepare import prepare
    from treegen.learn.data.target import read_target
    from treegen.learn.split_report import score_splits
    from treegen.tables.frame import as_frame

    settings = learner.settings()
    frame = as_frame(reading.source(table), options=reading.options())
    column = read_target(frame, target, settings)
    if learner.algorithm is None:
        is_textbook = learner.missing != "surrogate" and not column.is_regression
        settings = replace(settings, algorithm="id3" if is_textbook else "cart")
    training = prepare(frame, column, settings)
    scores = score_splits(training, where, base)
    if as_json:
        entries = [{"feature": split.feature, "test": split.test, **split.figures} for split in scores.splits]
        report = {"rows": scores.rows, **scores.impurity, "splits": entries}
        deliver(json_text(report))
    else:
        show(_splits_report(scores, training.params))


def _splits_report(scores: NodeScores, params: ResolvedParameters) -> str:
    impurity = ", ".join(
        f"{_heading(measure)} {_figure(value)}" for measure, value in scores.impurity.items()
    )
    headline = f"{plural(scores.rows, 'row')}: {impurity}"
    if not scores.splits:
        return f"{headline}\nThere is no column to split on."
    flags = f"--algorithm {params.algorithm} --criterion {params.criterion} --categories {params.categories}"
    headings = list(map(_heading, scores.splits[0].figures))
    rows = [
        [*map(_figure, split.figures.values()), split.test or f"{split.feature}: none allowed"]
        for split in scores.splits
    ]
    return f"{headline}\nBest first, by {flags}\n\n{Grid([*headings, 'split'], rows, {len(headings)})}"


def _heading(key: str) -> str:
    return _SPLIT_HEADINGS.get(key, key.replace("_", " "))


def _figure(value: float) -> str:
    return f"{value:.4f}" if value < 1e12 else f"{value:.6e}"


def refit_command(
    model: ModelPath,
    table: TablePath,
    learner: LearnerFlags,
    reading: TrainingTableFlags,
    output: OutputPath = None,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="COL",
            help="The column of true values, if not named as the output. "
            "Of several outputs, OUTPUT or OUTPUT=COL picks one.",
        ),
    ] = None,
    answers: Annotated[
        bool,
        typer.Option(
            "--answers", help="Re-estimate each prediction that has no `because`, also one set by hand."
        ),
    ] = False,
    in_database: InDatabaseFlag = False,
    force: ForceFlag = False,
) -> None:
    """Keep the rules as written, refresh their counts from a table, and grow a tree at each `learn`.

    Example: treegen refit policy.rules loans.csv --max-leaves 8 -o model.rules
    """
    settings = learner.keywords()
    rows = reading.source(table, in_database)
    destination = ModelFile(output, force, [rows], source=model)
    loaded = treegen.load(model)
    # A `learn` is how the next quarter's tree gets grown, so filling it in place would lose something.
    if not count_holes(loaded):
        destination.revise(loaded)
    options = reading.options()
    # Opened here, so that a database tells of each level.
    with in_place(rows, options, say) as data, progress_bar("Learning", in_database) as progress:
        fitted = loaded.refit(data, target, options, answers=answers, progress=progress, **settings)
    destination.write_model(fitted)
    say(str(fitted.summary))


def distill_command(
    model: ModelPath,
    table: TablePath,
    max_leaves: Annotated[int, typer.Option(metavar="N", help="The most rules that the tree may have.")],
    learner: DistillFlags,
    reading: TrainingTableFlags,
    output: OutputPath = None,
    target: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of several outputs, the one to imitate.")
    ] = None,
    force: ForceFlag = False,
) -> None:
    """Learn one small tree that imitates an ensemble. The table needs no true values.

    A fifth of the rows is held out, to report how well the two agree.

    Example: treegen distill forest.rules loans.csv --max-leaves 12 -o tree.rules
    """
    settings = learner.keywords()
    rows = reading.source(table)
    destination = ModelFile(output, force, [model, rows], origin="learned")
    destination.check()
    loaded = treegen.load(model)
    # Here --output is the file, so the usual advice to name one with it would mislead.
    if target not in loaded.outputs and (target is not None or len(loaded.outputs) > 1):
        names = ", ".join(map(format_name, loaded.outputs))
        raise TreegenError(f"name the output of {model} to imitate with --target: {names}")
    with progress_bar("Learning") as progress:
        tree = loaded.distill(
            rows, max_leaves, reading.options(), output=target, progress=progress, **settings
        )
    destination.write_model(tree)
    rules = plural(max(queries.rule_numbers(tree.program)), "rule")
    say(f"Distilled {rules} for {format_name(tree.output)} from {plural(tree.fidelity.rows, 'row')}.")
    say(str(tree.fidelity))
