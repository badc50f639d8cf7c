"""The commands that run a model on a table: `predict`, `explain`, `evaluate`, `drift` and `report`."""

import sys
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, Protocol

import typer

import treegen
from treegen import display
from treegen.cli.console import deliver, progress_bar, say, show
from treegen.cli.flags.common import JsonFlag, ModelPath, OutputFlags, OutputNameFlag, TablePath
from treegen.cli.flags.table import TableFlags, TableSource
from treegen.cli.flags.targets import say_what_is_adverse
from treegen.cli.overwriting import ExportFile, ForceFlag, TableFile
from treegen.errors import TreegenError
from treegen.rules.syntax.literals import format_name, format_prediction, plain_value, printable
from treegen.scoring.gates import Gate, failures, parse_gates

TargetFlag = Annotated[
    str | None,
    typer.Option(metavar="COL", help="The column with the true values, if not named as the model's output."),
]
PositiveFlag = Annotated[
    str | None, typer.Option(metavar="LABEL", help="The class that AUC, KS, rates and cut-offs are about.")
]
WeightsFlag = Annotated[str | None, typer.Option(metavar="COL", help="The column with each row's weight.")]
BaselineFlag = Annotated[
    Path | None,
    typer.Option(metavar="TABLE", help="Earlier rows to compare with, in place of the model's counts."),
]


class _Measured(Protocol):
    """A result with figures that gates can test."""

    def to_dict(self) -> dict[str, Any]: ...

    def figures(self) -> dict[str, float | None]: ...


def predict_command(
    model: ModelPath,
    table: TablePath,
    table_flags: TableFlags,
    output_flags: OutputFlags,
    proba: Annotated[bool, typer.Option("--proba", help="Add a proba_LABEL column for each class.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Add the columns rule and reason.")] = False,
    why: Annotated[
        bool, typer.Option("--why", help="Add the column why: each row's conditions in words.")
    ] = False,
    reasons: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            help="Add reason_1 to reason_N: each row's adverse inputs, worst first.",
            show_default=False,
        ),
    ] = 0,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="For --reasons: the adverse class, or high or low.")
    ] = None,
    alias: Annotated[
        str, typer.Option("--as", metavar="NAME", help="The name of the prediction's column.")
    ] = "prediction",
    prefix: Annotated[
        str,
        typer.Option(
            metavar="TEXT", help="Put this before the other added columns' names.", show_default=False
        ),
    ] = "",
    raw: Annotated[
        bool, typer.Option("--raw", help="Do not escape text that a spreadsheet would run.")
    ] = False,
    force: ForceFlag = False,
) -> None:
    """Write the table's rows with the model's prediction added: as CSV, or as TSV or Parquet if -o ends so.

    A model with several outputs adds a column for each, under its name.

    Example: treegen predict examples/penguins.rules examples/penguins.csv --proba -o scored.csv
    """
    from treegen.scoring.predictions import AddedColumns, predict_batches
    from treegen.tables.frame import stream_frames
    from treegen.tables.writer import write_table

    loaded = treegen.load(model)
    output, path = output_flags.resolve(loaded)
    if output is not None:
        loaded = loaded.for_output(output)
    columns = AddedColumns(proba, explain, alias, prefix, why, reasons, positive)
    source = table_flags.source(table)
    destination = TableFile(path, force, [model, source])
    if reasons:
        say_what_is_adverse(loaded, positive)
    # Rows that scroll by on the terminal show the progress themselves, and a bar would garble them.
    is_scrolling = destination.path is None and sys.stdout.isatty()
    with (
        destination.writing(),
        progress_bar("Predicting", is_scrolling) as progress,
        closing(stream_frames(source, table_flags.options(), progress)) as frames,
    ):
        batches = predict_batches(loaded.program, frames, columns)
        write_table(path, destination.checked_after(batches), raw)


def explain_command(
    model: ModelPath,
    table: TablePath,
    table_flags: TableFlags,
    want: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="Find the changes that get this answer. For a number, '>=100'."),
    ] = None,
    fixed: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="An input that must not change. Repeatable.")
    ] = None,
    output: OutputNameFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Say why each row gets its answer or, with --want, the fewest and smallest changes that get another.

    It also shows the value of each `let` that the row used.

    Example: treegen explain examples/golf.rules examples/golf.csv --want yes --fixed outlook
    """
    loaded = treegen.load(model)
    source, options = table_flags.source(table), table_flags.options()
    if want is not None:
        found = loaded.counterfactuals(source, want, fixed or (), options, output=output)
        if as_json:
            deliver(display.json_text([counterfactual.to_dict() for counterfactual in found]))
        else:
            show(str(found))
        return
    if fixed:
        raise TreegenError("--fixed goes with --want LABEL")
    explanations = loaded.explain(source, options, why=True, output=output)
    rows = [{"row": number, **explanation} for number, explanation in enumerate(explanations, 1)]
    if as_json:
        deliver(display.json_text(list(map(display.as_json, rows))))
    else:
        show(_explanations_text(rows))


def _explanations_text(rows: list[dict[str, Any]]) -> str:
    """Lay the rows out as a table, with a line beneath a row for each `let` that it used."""
    cells = [[str(row["row"]), _answer(row["prediction"]), str(row["rule"]), _why(row)] for row in rows]
    header, *lines = str(display.Grid(["row", "prediction", "rule", "why"], cells, {1, 3})).split("\n")
    indent = " " * (header.index("prediction") + 2)
    shown = [header]
    for row, line in zip(rows, lines, strict=True):
        shown.append(line)
        for name, value in row.get("values", {}).items():
            shown.append(printable(f"{indent}{format_name(name)} = {format_prediction(value)}"))
    return "\n".join(shown)


def _answer(prediction: Any) -> str:
    is_one = prediction is not None and not isinstance(prediction, dict)
    return plain_value(prediction) if is_one else format_prediction(prediction)


def _why(explanation: dict[str, Any]) -> str:
    return ": ".join(filter(None, [explanation["reason"], explanation["why"]]))


def evaluate_command(
    model: ModelPath,
    table: TablePath,
    table_flags: TableFlags,
    target: TargetFlag = None,
    output: OutputNameFlag = None,
    positive: PositiveFlag = None,
    weights: WeightsFlag = None,
    fail_under: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LIMIT", help="Exit with 1 if a figure is lower: auc=0.75. Repeatable."),
    ] = None,
    fail_over: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LIMIT", help="Exit with 1 if a figure is higher: errors=0. Repeatable."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure the model on a labelled table: accuracy, AUC, KS and cut-offs, or RMSE, MAE and R², by rule.

    A policy of actions gets the volume and the outcome rate of each action, in place of accuracy.

    Example: treegen evaluate examples/penguins.rules examples/penguins.csv --fail-under accuracy=0.9
    """
    from treegen.scoring.evaluation import gate_names

    loaded = treegen.load(model)
    if output is not None:
        loaded = loaded.for_output(output)
    names = gate_names(loaded.program)
    gates = parse_gates(fail_under, names, is_floor=True) + parse_gates(fail_over, names, is_floor=False)
    source, options = table_flags.source(table), table_flags.options()
    with progress_bar("Evaluating") as progress:
        evaluation = loaded.evaluate(
            source, target, options, positive=positive, weights=weights, progress=progress
        )
    _conclude(evaluation, as_json, gates)


def drift_command(
    model: ModelPath,
    table: TablePath,
    table_flags: TableFlags,
    baseline: BaselineFlag = None,
    target: TargetFlag = None,
    output: OutputNameFlag = None,
    weights: WeightsFlag = None,
    fail_over: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]LIMIT",
            help="Exit with 1 if the PSI is higher; or input_psi, missing, unseen or changed. Repeatable.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """See whether a table's rows have shifted, between the rules or in any input. It needs no true values.

    Example: treegen drift examples/penguins.rules examples/penguins.csv --fail-over 0.25
    """
    loaded = treegen.load(model)
    gates = parse_gates(fail_over, treegen.Drift.FIGURES, is_floor=False, default="psi")
    source, earlier = table_flags.source(table), table_flags.second_source(baseline)
    _refuse_two_pipes(source, earlier)
    options = table_flags.options()
    with progress_bar("Counting") as progress:
        drift = loaded.drift(
            source, earlier, options, target=target, output=output, weights=weights, progress=progress
        )
    _conclude(drift, as_json, gates)


def report_command(
    model: ModelPath,
    table: TablePath,
    table_flags: TableFlags,
    output_flags: OutputFlags,
    against: Annotated[
        Path | None, typer.Option(metavar="OLD", help="An earlier model: show who flips, and their outcomes.")
    ] = None,
    baseline: BaselineFlag = None,
    target: TargetFlag = None,
    positive: PositiveFlag = None,
    weights: WeightsFlag = None,
    force: ForceFlag = False,
) -> None:
    """Write the evidence for a model as one offline page, for a reviewer to print and sign.

    Example: treegen report examples/penguins.rules examples/penguins.csv -o report.html
    """
    loaded = treegen.load(model)
    output, path = output_flags.resolve(loaded)
    source, earlier = table_flags.source(table), table_flags.second_source(baseline)
    _refuse_two_pipes(source, earlier)
    destination = ExportFile(path, force, [model, source, against, earlier], ".html")
    destination.check()
    page = loaded.report(
        source,
        table_flags.options(),
        against=None if against is None else treegen.load(against),
        baseline=earlier,
        target=target,
        output=output,
        positive=positive,
        weights=weights,
    )
    destination.write(page.html)
    if destination.path is not None:
        say(f"Wrote {destination.path}")


def _refuse_two_pipes(table: TableSource, baseline: TableSource | None) -> None:
    if str(table) == str(baseline) == "-":
        raise TreegenError("the table and --baseline cannot both be standard input")


def _conclude(result: _Measured, as_json: bool, gates: Iterable[Gate]) -> None:
    """Print the result, and exit with 1 if it fails a gate."""
    if as_json:
        deliver(display.json_text(result.to_dict()))
    else:
        show(str(result))
    if failed := list(failures(gates, result.figures())):
        say("\n".join(f"failed: {failure}" for failure in failed))
        raise typer.Exit(1)
