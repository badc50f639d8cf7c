"""Time and memory at ten times the usual size, as ratios: 10 is linear."""

import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

import treegen
from benchmarks.measure import best_times, report
from tests.support.programs import wide_program

USUAL_LEAVES = 2_000
USUAL_ROWS = 500_000
ABOUT_LINEAR = 15
EXPORTS = ("python", "sql", "questions", "html", "svg", "json", "table")


def peak_memory(work: Callable[[], object]) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def jobs(scale: int) -> dict[str, Callable[[], object]]:
    model = treegen.Model(wide_program(USUAL_LEAVES * scale))
    rows = np.random.default_rng(0).random((USUAL_ROWS * scale, len(model.inputs)))
    return {
        "parse": partial(treegen.parse, model.to_text()),
        "print": model.to_text,
        **{f"export to {target}": getattr(model, f"to_{target}") for target in EXPORTS},
        "predict, by rows": partial(treegen.Model(wide_program(USUAL_LEAVES)).predict, rows),
    }


def main() -> None:
    warnings.simplefilter("ignore", treegen.TreegenWarning)
    print(f"Ten times {USUAL_LEAVES:,} leaves, and ten times {USUAL_ROWS:,} rows")
    usual, large = jobs(1), jobs(10)
    for name in usual:
        small, big = best_times(usual[name], large[name])
        report(f"{name}: time", big / small, at_most=ABOUT_LINEAR, detail=f"{small:.3f} s to {big:.3f} s")
        small, big = peak_memory(usual[name]) / 2**20, peak_memory(large[name]) / 2**20
        report(f"{name}: memory", big / small, at_most=ABOUT_LINEAR, detail=f"{small:.1f} MB to {big:.1f} MB")


if __name__ == "__main__":
    main()
