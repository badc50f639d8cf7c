"""Reading and scoring a CSV file against pandas, on 1,000,000 rows.

Run as `python -m benchmarks.reading [ROWS]`.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import best_times, report
from benchmarks.streaming import EXAMPLES, run, write_rows
from treegen.learn.data.columns import is_identifier
from treegen.tables.frame import as_frame

COPY = "import sys, pandas; pandas.read_csv(sys.argv[1]).to_csv(sys.argv[2], index=False)"


def write_floats(path: Path, size: int) -> None:
    """Numbers that never repeat, so that no reader gains by remembering cells."""
    numbers = np.random.default_rng(0).normal(size=(size, 9))
    np.savetxt(path, numbers, "%.8f", ",", header=",".join("abcdefghi"), comments="")


def compare_reading(what: str, path: Path) -> None:
    def read() -> None:
        frame = as_frame(path)
        columns = frame.features(frame.names)
        # As in `fit`, identifiers are recognised and left out, and every other column is needed in full.
        used = [column.data for name, column in columns.items() if not is_identifier(name, column)]
        assert len(columns) == 9 and len(used) >= 8

    with warnings.catch_warnings(action="ignore"):
        ours, theirs = best_times(read, lambda: pd.read_csv(path))
    report(
        f"Reading {what} for fit: speed",
        theirs / ours,
        at_least=0.7,
        detail=f"{ours:.2f} s, pandas {theirs:.2f} s",
    )


def main() -> None:
    size = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    print(f"{size:,} rows, 9 columns, against pandas {pd.__version__}", flush=True)
    with tempfile.TemporaryDirectory() as name:
        rows, output = Path(name, "rows.csv"), Path(name, "out.csv")
        write_rows(rows, size)
        predict = ("-m", "treegen", "predict", EXAMPLES / "penguins.rules", rows, "-o", output, "--force")
        rounds = [(run(*predict)[1], run("-c", COPY, rows, output)[1]) for _ in range(3)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        detail = f"{ours:.2f} s, pandas {theirs:.2f} s"
        report("predict, CSV to CSV, whole process: speed", theirs / ours, at_least=2, detail=detail)
        compare_reading("that table", rows)
        write_floats(rows, size)
        compare_reading("random numbers", rows)


if __name__ == "__main__":
    main()
