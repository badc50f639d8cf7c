"""The nodes of a tree and the splits at one, as data frames."""

import math
from typing import Any

import pandas as pd

from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program, Value
from treegen.shaping.workbench import Workbench


def nodes_frame(bench: Workbench, program: Program) -> pd.DataFrame:
    """Return what `Model.nodes` does."""
    found, rate = bench.nodes(program), rate_name(bench, program)
    columns: dict[str, list[Any]] = {
        "condition": [node.place.condition_text(program) for node in found],
        "rows": [node.training.rows for node in found],
        rate: [node.training.rate for node in found],
    }
    if names_classes(bench, program):
        columns["class"] = [_as_given(node.training.label) for node in found]
    if held_out := [node.holdout for node in found if node.holdout is not None]:
        columns["holdout_rows"] = [figures.rows for figures in held_out]
        columns[f"holdout_{rate}"] = [figures.rate for figures in held_out]
    return pd.DataFrame(columns, index=pd.Index([node.place.name for node in found], name="node"))


def splits_frame(bench: Workbench, program: Program, node: str, flags: dict[str, Any]) -> pd.DataFrame:
    """Return what `Model.splits` does. A split of many sides adds columns, missing in the others."""
    splits, rate = bench.splits(program, node, **flags), rate_name(bench, program)
    columns: dict[str, Any] = {
        "feature": pd.Series([split.feature for split in splits], dtype=str),
        "test": pd.Series([split.test for split in splits], dtype=str),
        "gain": pd.Series([split.gain for split in splits], dtype=float),
    }
    for index in range(max((len(split.sides) for split in splits), default=2)):
        sides = [split.sides[index] if index < len(split.sides) else None for split in splits]
        rows = [side.rows if side else None for side in sides]
        columns[f"rows_{index + 1}"] = pd.Series(rows, dtype="int64" if index < 2 else "Int64")
        columns[f"{rate}_{index + 1}"] = pd.Series(
            [side.rate if side else math.nan for side in sides], dtype=float
        )
    if names_classes(bench, program):
        columns["class"] = [_as_given(split.sides[0].label) for split in splits]
    return pd.DataFrame(columns)


def rate_name(bench: Workbench, program: Program) -> str:
    """Return "mean" for a regression, and else "rate"."""
    output = next(output for output in program.outputs if output.name == bench.output(program))
    return "mean" if output.is_regression else "rate"


def names_classes(bench: Workbench, program: Program) -> bool:
    """Tell whether each node has a class of its own to give the rate of."""
    sample = bench.sample(program)
    return bool(sample.labels) and sample.positive is None


def _as_given(label: Value | None) -> object:
    return int(label) if isinstance(label, float) and queries.are_whole([label]) else label
