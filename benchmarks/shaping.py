"""Choosing a node and moving a threshold in the editor, each as a share of the time of a default `fit`.

    python -m benchmarks.shaping [classes] [regression] [mixed]

The table has 1,000,000 rows of 20 columns, and a holdout of a fifth as many. `mixed` has eight columns of
categories, and 5% of its cells are missing. Reading and binning are done once, and are timed apart.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from benchmarks.learning import LARGE, table
from benchmarks.measure import best_time, report
from treegen.learn.fit import fit
from treegen.learn.settings import Settings
from treegen.rules.ast.nodes import Program
from treegen.shaping.cut_conditions import NoCutError
from treegen.shaping.cuts import apply_cut, cut_at
from treegen.shaping.places import places
from treegen.shaping.profiles import profile
from treegen.shaping.scores import scores
from treegen.shaping.sides import Cut
from treegen.shaping.workbench import Workbench
from treegen.tables.frame import as_frame

PARTS = ("classes", "regression", "mixed")
TARGET = 0.1


def rows_of(part: str) -> pd.DataFrame:
    features, target = table(LARGE + LARGE // 5, 0 if part == "regression" else 2)
    rows = pd.DataFrame(features).add_prefix("x")
    if part == "mixed":
        for name in rows.columns[:8]:
            rows[name] = pd.qcut(rows[name], 10, labels=list("jcfahdibge")).cat.as_unordered()
        rows = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.05)
    return rows.assign(y=target)


def cuts_of(program: Program) -> Iterator[tuple[str, Cut]]:
    """Yield each node that divides its rows along one column, the largest subtrees first."""
    for place in sorted(places(program, with_rests=True), key=lambda place: -len(place.ends)):
        with suppress(NoCutError):
            yield place.name, cut_at(program, place.name)


def measure(part: str) -> None:
    rows = rows_of(part)
    training, holdout = rows[:LARGE], rows[LARGE:]
    start = time.process_time()
    program = fit(as_frame(training), "y", Settings()).program
    fitting = time.process_time() - start
    bench = Workbench(as_frame(training), as_frame(holdout))

    def compare(what: str, seconds: float, at_most: float | None = TARGET) -> None:
        report(
            f"{part}: {what}",
            seconds / fitting,
            at_most=at_most,
            detail=f"{seconds:.2f} s against {fitting:.1f} s",
        )

    def choose(node: str) -> None:
        profile(bench, program, node, bench.splits(program, node)[0].feature)

    top, cut = next((node, cut) for node, cut in cuts_of(program) if cut.has_thresholds)

    def move() -> None:
        moved = apply_cut(bench, program, top, cut.move_edge(0, cut.edges[0].value + 0.1))
        bench.nodes(moved, with_rests=True)
        scores(bench, moved)

    compare("opening the table, once", best_time(lambda: (choose(""), scores(bench, program)), 1), None)
    compare("choosing the root", best_time(lambda: choose("")))
    compare(
        "choosing the larger side of the root",
        max(best_time(lambda: choose("1")), best_time(lambda: choose("2+"))),
    )
    compare("moving the highest threshold", best_time(move))


if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        measure(name)
