"""Running exported Python in a fresh interpreter that sees only the standard library."""

import math
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from treegen.emit.code.python import to_python
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.literals import json_value
from treegen.verify.runners.base import Reply, Rows, Run, RunError, as_text, batches

_HARNESS = Path(__file__).with_name("harness.py")


class PythonRunner:
    title = "Python"

    def __init__(self, database: object = None) -> None:
        """Every runner is given the database, which this one does not need."""

    def run(self, program: Program, rows: Rows, export: str | bytes | None = None) -> Run:
        source = to_python(program) if export is None else as_text(export)
        return Run(self._replies(source, program, rows))

    def _replies(self, source: str, program: Program, rows: Rows) -> Iterator[Reply]:
        # For each output that has classes, its labels by the keys that the module may give them.
        by_key = {
            one.output.name: {key: label for label in labels for key in (json_value(label), label)}
            for one in queries.each_output(program)
            if (labels := queries.labels(one))
        }
        several = len(program.outputs) > 1
        shares = {name: f"predict_proba {name}" if several else "predict_proba" for name in by_key}
        functions = ["predict", "explain", *shares.values()]
        if isinstance(rows, Table):
            functions.append("decide")  # It checks nothing, so it takes only typed values.
        for start, batch in batches(rows):
            for row, result in enumerate(run_python(source, batch, functions), start):
                if "error" in result:
                    yield Reply(row, error=result["error"])
                    continue
                explained, rule, reason = result["explain"]
                probabilities = {
                    name: _by_label(by_key[name], *result[call]) for name, call in shares.items()
                }
                prediction = result["predict"]
                if several:
                    yield Reply(row, prediction, (rule, reason))
                    if isinstance(prediction, dict):
                        for name, given in probabilities.items():
                            yield Reply(row, prediction.get(name), probabilities=given, output=name)
                else:
                    yield Reply(row, prediction, (rule, reason), probabilities.get(program.output.name))
                yield Reply(row, explained, via="from explain")
                if "decide" in result:
                    yield Reply(row, result["decide"], via="from decide")


def _by_label(by_key: Mapping[Any, Value], given: Mapping[Any, Any], is_whole: bool) -> dict[Value, Any]:
    """Key probabilities by label. One that a whole mapping lacks is None, which is not the same as 0."""
    absent = dict.fromkeys(by_key.values()) if is_whole else {}
    return absent | {by_key[key]: value for key, value in given.items() if key in by_key}


def run_python(source: str, rows: Rows, functions: Sequence[str] = ("predict",)) -> list[dict[str, Any]]:
    """Call the module's `functions` on each row, and return what `harness.call_on_rows` gives."""
    numbers, isolation = {}, ["-I"]
    if isinstance(rows, Table):
        isolation.append("-S")  # Only a caller's own mappings may hold objects that need a library.
        numbers = {name: math.nan for name, column in rows.columns.items() if column.kind == "number"}
        rows = rows.to_rows()
    with tempfile.TemporaryDirectory(prefix="treegen-verify-") as name:
        folder = Path(name)
        (folder / "predict.py").write_bytes(source.encode())
        (folder / "rows").write_bytes(pickle.dumps((rows, numbers, list(functions))))
        command = [sys.executable, *isolation, "-B", "-X", "utf8", str(_HARNESS), name]
        finished = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if finished.returncode or not (folder / "results").exists():
            lines = finished.stderr.decode(errors="replace").strip().splitlines()
            raise RunError(lines[-1] if lines else f"the interpreter ended with status {finished.returncode}")
        results: list[dict[str, Any]] = pickle.loads((folder / "results").read_bytes())
    return results
