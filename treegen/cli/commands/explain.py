"""`treegen explain`."""

from typing import Annotated, Any

import typer

import treegen
from treegen import display
from treegen.cli.console import deliver, show
from treegen.cli.flags.common import JsonFlag, ModelPath, OutputNameFlag, TablePath
from treegen.cli.flags.table import TableFlags
from treegen.errors import TreegenError
from treegen.rules.syntax.literals import format_prediction, plain_value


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
        cells = [[str(row["row"]), _answer(row["prediction"]), str(row["rule"]), _why(row)] for row in rows]
        show(str(display.Grid(["row", "prediction", "rule", "why"], cells, {1, 3})))


def _answer(prediction: Any) -> str:
    is_one = prediction is not None and not isinstance(prediction, dict)
    return plain_value(prediction) if is_one else format_prediction(prediction)


def _why(explanation: dict[str, Any]) -> str:
    return ": ".join(filter(None, [explanation["reason"], explanation["why"]]))
