"""Counting a table's inputs inside a database: by value, by bin, and by the bands of any scorecards."""

import math
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from treegen.database.counting import GroupCounter, commonest_values, stacked_columns
from treegen.database.relation import Relation, count_if
from treegen.emit.sql.names import SOURCE
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Kind
from treegen.rules.runtime.table import Column
from treegen.scoring.bands import numbered_bands
from treegen.scoring.deciles import DECILES, Cut, Decile, Histogram
from treegen.scoring.summary import (
    MAX_VALUES,
    Binning,
    ClassGroups,
    InputCounts,
    NumberGroups,
    Summary,
    is_ordered,
)


def with_input_counts(
    summary: Summary, rows: Relation, weights: str | None, binning: Binning, centre: float
) -> Summary:
    """Add what `drift` and `report` need beyond the rules, in at most four scans."""
    weight = rows.literal(1.0) if weights is None else rows.read(weights, "number")
    rows = rows.select({"_tg_weight": weight}, kept=[f"{SOURCE}.*"]).where("_tg_weight > 0")
    inputs = queries.used_inputs(summary.program)
    # As shares of the whole, the weights have squares that cannot overflow.
    unit = summary.weight or 1.0
    share = f"(_tg_weight / {rows.literal(unit)})"
    sums = [f"SUM({share} * {share})", *(total for declared in inputs for total in _sums(rows, declared))]
    squares, *totals = np.nan_to_num(rows.numbers([], sums)[:, 0]).tolist()
    counts = {
        declared.name: InputCounts(int(missing), missing_weight, int(unlisted))
        for declared, (missing, missing_weight, unlisted) in zip(
            inputs, np.reshape(totals, (-1, 3)).tolist(), strict=True
        )
    }
    kinds = {declared.name: declared.kind for declared in inputs if not is_ordered(declared)}
    for name, found in commonest_values(rows, kinds, MAX_VALUES + 1, "_tg_weight").items():
        kept = Counter({value: size for value, (size, _) in found.items()}).most_common(MAX_VALUES)
        counts[name] = replace(
            counts[name],
            values=Counter(dict(kept)),
            weights={value: found[value][1] for value, _ in kept},
            is_whole=len(kept) == len(found),
        )
    kinds = {declared.name: declared.kind for declared in inputs if is_ordered(declared)}
    histograms = _at_deciles(rows, kinds) if binning.cuts is None else _at_cuts(rows, kinds, binning.cuts)
    for name, histogram in histograms.items():
        counts[name] = replace(counts[name], histogram=histogram)
    bands = _band_groups(rows, summary, centre)
    return replace(summary, inputs=counts, bands=bands, weight_norm=unit * math.sqrt(squares))


def _sums(rows: Relation, declared: Input) -> list[str]:
    """Return SQL for an input's missing rows, their weight, and its unlisted rows."""
    column, listed = (
        rows.read(declared.name, declared.kind),
        ", ".join(map(rows.literal, declared.values or ())),
    )
    return [
        count_if(f"{column} IS NULL"),
        f"SUM(CASE WHEN {column} IS NULL THEN _tg_weight END)",
        count_if(f"{column} NOT IN ({listed})" if listed else "1 = 0"),
    ]


def _at_deciles(rows: Relation, kinds: Mapping[str, Kind]) -> dict[str, Histogram]:
    """Cut each column at its deciles, which the engine finds by sorting the distinct values."""
    if not kinds:
        return {}
    columns = [(rows.read(name, kind), kind) for name, kind in kinds.items()]
    stacked, slots = stacked_columns(rows, columns, ["_tg_weight"])
    before = f"ORDER BY {', '.join(slots)} ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"
    running = stacked.grouped(["_tg_column", *slots], {"_tg_own": "SUM(_tg_weight)"}).select(
        {
            "_tg_up_to": f"SUM(_tg_own) OVER (PARTITION BY _tg_column {before})",
            "_tg_all": "SUM(_tg_own) OVER (PARTITION BY _tg_column)",
        },
        kept=[f"{SOURCE}.*"],
    )
    limits = [f"_tg_all * {rows.literal(share)}" for share in DECILES.tolist()]
    reaching = " OR ".join(f"(_tg_up_to - _tg_own < {limit} AND _tg_up_to >= {limit})" for limit in limits)
    sums = ["_tg_column", "_tg_own", "_tg_up_to", "_tg_all"]
    found = running.where(reaching).table({**dict.fromkeys(sums, "number"), **slots})
    position, own, up_to, total = (found.columns[name].data for name in sums)
    histograms = {}
    for place, (name, kind) in enumerate(kinds.items()):
        mine = position == place
        values = found.columns[f"_tg_{kind}"].data[mine] + 0.0
        deciles = map(Decile, values.tolist(), (up_to - own)[mine].tolist(), up_to[mine].tolist())
        histograms[name] = Histogram.at_deciles(deciles, float(total[mine].max(initial=0.0)))
    return histograms


def _at_cuts(
    rows: Relation, kinds: Mapping[str, Kind], cuts: Mapping[str, Sequence[Cut]]
) -> dict[str, Histogram]:
    """Add up the weight in the bins of each column that has cuts."""
    if not cuts:
        return {}
    columns: list[tuple[str, Kind]] = []
    for name, ends in cuts.items():
        column = rows.read(name, kinds[name])
        tests = [_is_within(rows, column, kinds[name], cut) for cut in ends] + [f"{column} IS NOT NULL"]
        cases = " ".join(f"WHEN {test} THEN {number}" for number, test in enumerate(tests))
        columns.append((f"CASE {cases} END", "number"))
    stacked, slots = stacked_columns(rows, columns, ["_tg_weight"])
    position, number, weight = stacked.numbers(["_tg_column", *slots], ["SUM(_tg_weight)"])
    histograms = {}
    for place, (name, ends) in enumerate(cuts.items()):
        mine = position == place
        weights = np.bincount(number[mine].astype(np.intp), weight[mine], len(ends) + 1)
        histograms[name] = Histogram(ends, weights.tolist())
    return histograms


def _is_within(rows: Relation, column: str, kind: Kind, cut: Cut) -> str:
    """Return the condition that a value does not pass the cut. SQL has no literal for an infinity."""
    largest = sys.float_info.max
    if cut.value == math.inf:
        return f"{column} IS NOT NULL" if cut.is_closed else f"{column} <= {rows.literal(largest)}"
    if cut.value == -math.inf:
        return f"{column} < {rows.literal(-largest)}" if cut.is_closed else "1 = 0"
    value = Column(kind, np.empty(0)).value_of(cut.value)
    assert value is not None
    return f"{column} {'<=' if cut.is_closed else '<'} {rows.literal(value)}"


def _band_groups(rows: Relation, summary: Summary, centre: float) -> ClassGroups | NumberGroups | None:
    """Group the rows by band and true value, once for each characteristic."""
    bands, kind = numbered_bands(summary.program), queries.target(summary.program).kind
    if not bands.tables:
        return None
    scored, added = rows.scored(bands.numbering(summary.program), "band")
    truth = rows.dialect.null(kind) if summary.target is None else rows.read(summary.target, kind)
    scored = scored.select(
        {"_tg_actual": truth, "_tg_predicted": rows.literal(0.0)}, kept=["_tg_weight", *added.predictions]
    )
    kept = ["_tg_weight", "_tg_actual", "_tg_predicted"]
    stacked, (band,) = stacked_columns(scored, [(name, "number") for name in added.predictions], kept)
    counter = GroupCounter(stacked, band, None)
    if isinstance(summary.groups, NumberGroups):
        return NumberGroups.joined(list(counter.number_groups(False, centre))).merged()
    codes = {label: code for code, label in enumerate(summary.labels)}
    return ClassGroups.joined(list(counter.class_groups(kind, "number", [], codes, {}))).merged()
