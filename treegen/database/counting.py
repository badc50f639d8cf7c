"""Counting inside a database: the values of columns, a model's summary, and the rows that flip."""

import math
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from treegen.database.relation import Relation
from treegen.emit.sql.names import SOURCE
from treegen.errors import TableError, plural
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Kind, Leaf, Program, Value
from treegen.rules.runtime.table import Column, Floats, Table
from treegen.rules.syntax.literals import format_name
from treegen.scoring.counting import FlipGroups, class_codes
from treegen.scoring.summary import MAX_VALUES, ClassCodes, ClassGroups, NumberGroups, Summary


def stacked_columns(
    rows: Relation, columns: Sequence[tuple[str, Kind]], kept: Sequence[str] = ()
) -> tuple[Relation, dict[str, Kind]]:
    """Repeat each row for each expression that is not NULL there, so that one scan can group them all.

    `_tg_column` has its position, and the slot for its type has its value. Return the slots too.
    """
    cases: dict[Kind, str] = {}
    for position, (sql, kind) in enumerate(columns):
        cases[kind] = cases.get(kind, "") + f" WHEN _tg_column = {position} THEN {sql}"
    slots: dict[str, Kind] = {f"_tg_{kind}": kind for kind in cases}
    positions = " UNION ALL ".join(f"SELECT {position} AS _tg_column" for position in range(len(columns)))
    stacked = rows.select(
        {slot: f"CASE{cases[kind]} END" for slot, kind in slots.items()},
        f"CROSS JOIN ({positions}) AS _tg_columns",
        ["_tg_column", *kept],
    )
    return stacked.where(" OR ".join(f"{slot} IS NOT NULL" for slot in slots)), slots


def commonest_values(
    rows: Relation, kinds: Mapping[str, Kind], most: int, weight: str | None = None
) -> dict[str, dict[Value, tuple[int, float]]]:
    """Return the rows and the weight of each column's `most` commonest values, in their order, in one scan.

    Missing is not counted.
    """
    counts: dict[str, dict[Value, tuple[int, float]]] = {name: {} for name in kinds}
    if not kinds:
        return counts
    columns = [(rows.read(name, kind), kind) for name, kind in kinds.items()]
    stacked, slots = stacked_columns(rows, columns, [weight] if weight else [])
    order = ", ".join(["_tg_count DESC", *slots])
    sums = {"_tg_count": "COUNT(*)", "_tg_total": f"SUM({weight})" if weight else "COUNT(*)"}
    grouped = stacked.grouped(["_tg_column", *slots], sums)
    if len(kinds) == 1:
        commonest = grouped.select({}, f"ORDER BY {order} LIMIT {most}", ["*"])
    else:
        rank = {"_tg_rank": f"ROW_NUMBER() OVER (PARTITION BY _tg_column ORDER BY {order})"}
        commonest = grouped.select(rank, kept=[f"{SOURCE}.*"]).where(f"_tg_rank <= {most}")
    found = commonest.table({**dict.fromkeys(["_tg_column", *sums], "number"), **slots})
    names, cells = list(kinds), {slot: found.columns[slot].to_values() for slot in slots}
    numbers = (found.columns[name].data.tolist() for name in ["_tg_column", *sums])
    for row, (position, size, total) in enumerate(zip(*numbers, strict=True)):
        name = names[int(position)]
        if (value := cells[f"_tg_{kinds[name]}"][row]) is not None:
            size_so_far, total_so_far = counts[name].get(value, (0, 0.0))
            counts[name][value] = size_so_far + int(size), total_so_far + total
    return {name: dict(sorted(sizes.items())) for name, sizes in counts.items()}


def value_counts(rows: Relation, kinds: Mapping[str, Kind], most: int) -> dict[str, Counter[Value]]:
    """Count the rows of each column's `most` commonest values, in one scan. Missing is not counted."""
    return {
        name: Counter({value: size for value, (size, _) in found.items()})
        for name, found in commonest_values(rows, kinds, most).items()
    }


def is_bad_weight(rows: Relation, weight: str) -> str:
    """Return the SQL condition that a weight is missing, negative or infinite."""
    return f"{weight} IS NULL OR {weight} < 0 OR {weight} > {rows.literal(sys.float_info.max)}"


def bad_weights(rows: Relation, name: str | None, count: float) -> TableError:
    """Return the error for this many rows with a bad weight."""
    return TableError(
        f"{rows.origin}, column {format_name(str(name))}: a weight must be a number, 0 or more, "
        f"and is not in {plural(int(count), 'row')}"
    )


def summarise_in_database(
    rows: Relation, program: Program, target: str | None, weights: str | None, centre: float
) -> Summary:
    """Count what the model does on the rows, in one scan.

    `centre` is near the true numbers, so that their squares about it keep their precision.
    """
    rules, kind = queries.rules(program), queries.target(program).kind
    scored, added = rows.scored(program, "model", queries.has_score_probabilities(program))
    columns = {
        "_tg_predicted": rows.read(added.predictions[0], program.output.kind),
        "_tg_actual": rows.dialect.null(kind) if target is None else rows.read(target, kind),
        "_tg_weight": rows.literal(1.0) if weights is None else rows.read(weights, "number"),
    }
    counter = GroupCounter(
        scored.select(columns, kept=[added.rule, *added.probabilities]), added.rule, weights
    )
    if program.output.is_regression:
        is_computed = not all(isinstance(rule, Leaf) for rule in rules)
        groups = NumberGroups.joined(list(counter.number_groups(is_computed, centre))).merged()
        return Summary(program, rows.origin, target, groups, is_weighted=weights is not None)
    codes = ClassCodes(program)
    parts = counter.class_groups(kind, program.output.kind, added.probabilities, codes.labels, codes.answers)
    merged = ClassGroups.joined(list(parts)).merged()
    labels, answers = tuple(codes.labels), tuple(codes.answers)
    return Summary(program, rows.origin, target, merged, labels, answers, weights is not None)


class GroupCounter:
    """Groups scored rows by rule, prediction and true value."""

    def __init__(self, rows: Relation, rule: str, weights: str | None) -> None:
        self._rows, self._rule, self._weights = rows, rule, weights

    def _groups(self, keys: dict[str, str], kinds: dict[str, Kind], sums: dict[str, str]) -> Iterator[Table]:
        """Yield the groups, by rule and these keys, with their rows, weights and these sums.

        Rows of no weight are left out.
        """
        is_bad = is_bad_weight(self._rows, "_tg_weight")
        keys = {"_tg_state": f"CASE WHEN {is_bad} THEN -1 WHEN _tg_weight = 0 THEN 0 ELSE 1 END", **keys}
        sums = {"_tg_count": "COUNT(*)", "_tg_total": "SUM(_tg_weight)", **sums}
        grouped = self._rows.grouped({"_tg_index": self._rule, **keys}, sums)
        for table in grouped.tables(
            {name: kinds.get(name, "number") for name in ["_tg_index", *keys, *sums]}
        ):
            state = table.columns["_tg_state"].data
            if (state < 0).any():
                raise bad_weights(self._rows, self._weights, table.columns["_tg_count"].data[state < 0].sum())
            yield table.take(np.flatnonzero(state))

    def class_groups(
        self,
        true_kind: Kind,
        answer_kind: Kind,
        shares: Sequence[str],
        labels: dict[Value, int],
        answers: dict[Value, int],
    ) -> Iterator[ClassGroups]:
        keys = {"_tg_true": "_tg_actual", "_tg_answer": "_tg_predicted"}
        kinds: dict[str, Kind] = {"_tg_true": true_kind, "_tg_answer": answer_kind}
        share_keys = {f"{name}_key": name for name in shares}
        for table in self._groups(keys | share_keys, kinds, {}):
            actual = class_codes(table.columns["_tg_true"], labels)
            predicted = class_codes(table.columns["_tg_answer"], answers)
            probabilities = np.array([table.columns[name].data for name in share_keys])
            probabilities = np.nan_to_num(probabilities.reshape(len(shares), table.size).T)
            yield ClassGroups(*_sizes(table), actual, predicted, probabilities)

    def number_groups(self, is_computed: bool, centre: float) -> Iterator[NumberGroups]:
        keys = {
            "_tg_is_labelled": "CASE WHEN _tg_actual IS NULL THEN 0 ELSE 1 END",
            **(_bands(self._rows) if is_computed else {}),
        }
        offset, error = f"(_tg_actual - ({self._rows.literal(centre)}))", "(_tg_predicted - _tg_actual)"
        extremes = ["MIN(_tg_predicted)", "MAX(_tg_predicted)", "MIN(_tg_actual)", "MAX(_tg_actual)"]
        terms = ["_tg_predicted", offset, f"{offset} * {offset}", f"ABS{error}", f"{error} * {error}"]
        aggregates = [*extremes, *(f"SUM(_tg_weight * {term})" for term in terms)]
        named = {f"_tg_sum_{position}": aggregate for position, aggregate in enumerate(aggregates)}
        for table in self._groups(keys, {}, named):
            found = np.array([table.columns[name].data for name in named])
            if np.isinf(found).any():
                raise TableError(
                    f"{self._rows.origin}: a true value or a prediction is infinite, or too large"
                )
            rule, rows, weight = _sizes(table)
            least_predicted, most_predicted, least_actual, most_actual = found[:4]
            predicted, mean, square, mae, mse = found[4:] / weight
            deviation = np.sqrt(np.maximum(square - mean**2, 0))
            deviation[least_actual == most_actual] = 0
            # Between the group's own ends, the mean of equal values is exactly that value.
            predicted = np.clip(predicted, least_predicted, most_predicted)
            actual = np.clip(centre + mean, least_actual, most_actual)
            yield NumberGroups(rule, rows, weight, predicted, actual, deviation, mae, np.sqrt(mse))


def _bands(rows: Relation) -> dict[str, str]:
    """Return keys that group computed predictions into narrow bands.

    They lie inside the bands of `NumberGroups`, even where LN rounds the wrong way.
    """
    two, size = rows.literal(2.0), "NULLIF(ABS(_tg_predicted), 0)"
    exponent = f"FLOOR(LN({size}) / {rows.literal(math.log(2))})"
    return {
        "_tg_exponent": exponent,
        "_tg_band": f"FLOOR(_tg_predicted / POWER({two}, {exponent} - 11))",
        "_tg_is_answered": "CASE WHEN _tg_predicted IS NULL THEN 0 ELSE 1 END",
    }


def _sizes(table: Table) -> tuple[np.ndarray, np.ndarray, Floats]:
    """Return the rule, the count of rows and the weight of each group."""
    rule, rows, weight = (table.columns[name].data for name in ("_tg_index", "_tg_count", "_tg_total"))
    return rule.astype(np.intp), rows.astype(np.intp), weight


def listed_values(rows: Relation, inputs: list[Input]) -> dict[str, Counter[Value]]:
    """Count the values of the inputs that are text or have a list, in one scan."""
    kinds = {
        declared.name: declared.kind
        for declared in inputs
        if declared.kind == "text" or declared.values is not None
    }
    return value_counts(rows, kinds, MAX_VALUES)


def centre_of(column: Column) -> float:
    """Return the median of the finite values, or 0 if there are none."""
    finite = column.data[np.isfinite(column.data)]
    return float(np.median(finite)) if len(finite) else 0.0


def flip_groups(rows: Relation, old: Program, new: Program, target: str | None) -> FlipGroups:
    """Count the rows on which two models differ, and bring back one row of each kind.

    The models have outputs of the same types, and give the same type to an input that both have.
    """
    scored, before = rows.scored(old, "old")
    scored, after = scored.scored(new, "new")
    keys, tests = [before.rule, after.rule], []
    for output, other, *names in zip(
        old.outputs, new.outputs, before.predictions, after.predictions, strict=True
    ):
        was, now = (rows.read(name, output.kind) for name in names)
        # 0 is no change; then a value gained, a value lost, a rise and a fall.
        change = (
            f"CASE WHEN {was} IS NULL AND {now} IS NULL THEN 0 WHEN {was} IS NULL THEN 1 "
            f"WHEN {now} IS NULL THEN 2 WHEN {was} < {now} THEN 3 WHEN {was} > {now} THEN 4 ELSE 0 END"
        )
        tests.append(f"{change} > 0")
        keys += [change] if output.is_regression and other.is_regression else [was, now]
    truth, output = rows.dialect.null("number"), new.outputs[0].outcome or new.outputs[0]
    if target is not None:
        truth = rows.read(target, output.kind)
        keys.append(f"CASE WHEN {truth} IS NULL THEN 0 ELSE 1 END" if output.is_regression else truth)
    inputs = {
        declared.name: declared.kind for program in (old, new) for declared in queries.used_inputs(program)
    }
    columns = {
        f"_tg_input_{position}": rows.read(name, kind) for position, (name, kind) in enumerate(inputs.items())
    }
    group = f"PARTITION BY {', '.join(keys)}"
    # Ordering by the inputs makes the example the same on every run.
    order = f"ORDER BY {', '.join(columns.values()) or before.rule}"
    ranked = scored.where(" OR ".join(tests)).select(
        {
            **columns,
            "_tg_truth": f"AVG({truth}) OVER ({group})" if output.is_regression else truth,
            "_tg_count": f"COUNT(*) OVER ({group})",
            "_tg_rank": f"ROW_NUMBER() OVER ({group} {order})",
        }
    )
    kinds: dict[str, Kind] = dict(zip(columns, inputs.values(), strict=True))
    kinds |= {"_tg_truth": output.kind if target else "number", "_tg_count": "number"}
    found = ranked.where("_tg_rank = 1").table(kinds)
    by_size = np.lexsort([*(column.data for column in found.columns.values())])[::-1]
    *values, truths, sizes = found.take(by_size).columns.values()
    examples = Table(dict(zip(inputs, values, strict=True)), found.size)
    total = int(rows.numbers([], ["COUNT(*)"]).item())
    return FlipGroups(examples, sizes.data.astype(np.intp), truths.to_values(), total)
