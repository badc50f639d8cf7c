"""`report` on tables that are read here: gathering what the page shows."""

from collections.abc import Callable
from typing import Any, NamedTuple

from treegen.analysis.check.checks import check
from treegen.errors import warning_once
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program
from treegen.rules.diagnostics import Source
from treegen.scoring.comparison import compare_on
from treegen.scoring.counting import summarise, summarise_baseline
from treegen.scoring.display import Block
from treegen.scoring.report.checksums import model_checksum, table_checksum
from treegen.scoring.report.flips import flip_blocks
from treegen.scoring.report.page import ModelReport, report_of
from treegen.tables.frame import Frame


class Rules(NamedTuple):
    program: Program
    source: Source | None


def report(
    model: Rules,
    read: Callable[[Any], Frame],
    data: Any,
    *,
    against: Rules | None,
    baseline: Any,
    target: str | None,
    output: str | None,
    positive: object,
    weights: str | None,
) -> ModelReport:
    """`read` opens `data` and `baseline`."""
    program, before = queries.for_output(model.program, output), None
    flips: list[Block] = []
    # A reviewer should see what the reader had to assume, so the page repeats its warnings.
    with warning_once() as messages:
        frame = read(data)
        summary = summarise(program, [frame], target, weights, needs_target=False, with_inputs=True)
        checksums = [model_checksum("Model", *model), table_checksum("Data", data, frame, summary)]
        if baseline is not None:
            earlier = read(baseline)
            before = summarise_baseline(program, [earlier], target, weights)
            checksums.append(table_checksum("Baseline", baseline, earlier, before))
        if against is not None:
            old = queries.for_output(
                against.program, program.output.name if against.program.outputs[1:] else None
            )
            labels = summary.target if summary.is_labelled().any() else None
            difference, truth = compare_on(old, program, frame, labels, with_truth=True)
            flips = flip_blocks(difference, truth, program.output.is_regression)
            checksums.append(model_checksum("Earlier model", *against))
    told = [f"Warning: {message}" for message in messages]
    return report_of(summary, before, positive, check(*model), flips, checksums, told)
