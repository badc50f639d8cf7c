"""Running exported code: Python in a fresh interpreter that sees only the standard library, and JavaScript
on Node.
"""

import json
import math
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from treegen.emit.code.javascript import to_javascript
from treegen.emit.code.python import to_python
from treegen.errors import TreegenError
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Program, Value
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.literals import json_value, printable
from treegen.verify.runner import Reply, Rows, Run, RunError, as_text, batches

_HARNESS = Path(__file__).with_name("harness.py")

# JSON has no infinity, NaN or negative zero, so those travel as text, wrapped to tell them from real text.
_NODE_HARNESS = """
import { readFileSync, writeFileSync } from "node:fs";
import * as model from "./predict.mjs";

const { rows, classes, several } = JSON.parse(readFileSync("rows.json", "utf8"));
const isOdd = (value) => typeof value === "number" && (!Number.isFinite(value) || Object.is(value, -0));
const packed = (_, value) => (isOdd(value) ? { "": Object.is(value, -0) ? "-0" : String(value) } : value);
const results = rows.map((row) => {
  for (const [name, value] of Object.entries(row)) if (Array.isArray(value)) row[name] = Number(value[0]);
  try {
    const { prediction, rule, reason, values } = model.explain(row);
    // By the place of each label, and without the zeros, since there may be as many labels as rules.
    const shares = classes.map(([output, labels]) => {
      const given = model.predictProba(row, output);
      return labels.flatMap((label, place) => (given[label] === 0 ? [] : [[place, given[label] ?? null]]));
    });
    const decided = model.decide(...model.INPUTS.map((name) => row[name]));
    const predictions = [model.predict(row), prediction, decided];
    const explanation = { rule, reason, values: values && Object.entries(values) };
    return { predictions: several ? predictions.map(Object.entries) : predictions, shares, ...explanation };
  } catch (error) {
    return { error: String(error) };
  }
});
writeFileSync("results.json", JSON.stringify(results, packed));
"""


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
            if (labels := queries.outcomes(one))
        }
        several = len(program.outputs) > 1
        shares = {name: f"predict_proba {name}" if several else "predict_proba" for name in by_key}
        functions = ["predict", "explain", *shares.values()]
        if isinstance(rows, Table):
            functions.append("decide")  # It checks nothing, so it takes only typed values.
        for start, batch in batches(rows):
            for row, result in enumerate(run_python(source, batch, functions, program.inputs), start):
                if "error" in result:
                    yield Reply(row, error=result["error"])
                    continue
                explained, rule, reason, values = result["explain"]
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
                yield Reply(row, explained, via="from explain", values=values)
                if "decide" in result:
                    yield Reply(row, result["decide"], via="from decide")


def _by_label(by_key: Mapping[Any, Value], given: Mapping[Any, Any], is_whole: bool) -> dict[Value, Any]:
    """Key probabilities by label. One that a whole mapping lacks is None, which is not the same as 0."""
    absent = dict.fromkeys(by_key.values()) if is_whole else {}
    return absent | {by_key[key]: value for key, value in given.items() if key in by_key}


def _payloads(table: Table, inputs: Sequence[Input]) -> list[dict[str, Value | None]]:
    """Return the rows as mappings, which lack the key of an optional input where it is missing."""
    rows = table.to_rows()
    for declared in inputs:
        if declared.optional and declared.name in table.columns:
            for row in rows:
                if row[declared.name] is None:
                    del row[declared.name]
    return rows


def run_python(
    source: str, rows: Rows, functions: Sequence[str] = ("predict",), inputs: Sequence[Input] = ()
) -> list[dict[str, Any]]:
    """Call the module's `functions` on each row, and return what `harness.call_on_rows` gives."""
    numbers, isolation = {}, ["-I"]
    if isinstance(rows, Table):
        isolation.append("-S")  # Only a caller's own mappings may hold objects that need a library.
        numbers = {name: math.nan for name, column in rows.columns.items() if column.kind == "number"}
        rows = _payloads(rows, inputs)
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


class JavaScriptRunner:
    title = "JavaScript"

    def __init__(self, database: object = None) -> None:
        if (node := shutil.which("node")) is None:
            raise TreegenError(
                "checking the JavaScript needs Node, and `node` is not on the PATH; install it, or write the "
                "module unchecked with `treegen export MODEL --to javascript`"
            )
        self._node = node

    def run(self, program: Program, rows: Rows, export: str | bytes | None = None) -> Run:
        source = to_javascript(program) if export is None else as_text(export)
        return Run(self._replies(source, program, rows))

    def _replies(self, source: str, program: Program, rows: Rows) -> Iterator[Reply]:
        several = len(program.outputs) > 1
        classes = [
            (single.output.name, labels)
            for single in queries.each_output(program)
            if (labels := queries.outcomes(single))
        ]
        task = {
            "several": several,
            "classes": [(name, list(map(json_value, labels))) for name, labels in classes],
        }
        for start, batch in batches(rows):
            mappings = _payloads(batch, program.inputs) if isinstance(batch, Table) else batch
            for row, result in enumerate(self._results(source, task, mappings), start):
                if "error" in result:
                    yield Reply(row, error=printable(result["error"]))
                    continue
                predictions = result["predictions"]
                predicted, explained, decided = map(dict, predictions) if several else predictions
                yield Reply(row, predicted, (result.get("rule"), result.get("reason")))
                for (name, labels), shares in zip(classes, result["shares"], strict=True):
                    given = {labels[int(place)]: share for place, share in shares}
                    own = predicted.get(name) if several else predicted
                    yield Reply(row, own, probabilities=given, output=name if several else None)
                values = dict(result["values"]) if "values" in result else None
                yield Reply(row, explained, via="from explain", values=values)
                yield Reply(row, decided, via="from decide")

    def _results(self, source: str, task: Mapping[str, object], rows: Sequence[Mapping[str, Any]]) -> Any:
        packed = [{name: _packed(value) for name, value in row.items()} for row in rows]
        with tempfile.TemporaryDirectory(prefix="treegen-verify-") as name:
            folder = Path(name)
            (folder / "predict.mjs").write_bytes(source.encode())
            (folder / "harness.mjs").write_bytes(_NODE_HARNESS.encode())
            (folder / "rows.json").write_bytes(json.dumps({**task, "rows": packed}).encode())
            finished = subprocess.run(
                [self._node, "harness.mjs"],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=False,
            )
            if finished.returncode or not (folder / "results.json").exists():
                lines = finished.stderr.decode(errors="replace").splitlines()
                errors = (
                    printable(line)
                    for line in lines
                    if line.partition(":")[0].split(" [")[0].endswith("Error")
                )
                raise RunError(next(errors, f"Node ended with status {finished.returncode}"))
            return json.loads((folder / "results.json").read_bytes(), parse_int=float, object_hook=_unpacked)


def _packed(value: Any) -> Any:
    is_odd = isinstance(value, float) and not math.isfinite(value)
    return [json.dumps(value)] if is_odd else json_value(value)


def _unpacked(record: dict[str, Any]) -> Any:
    return float(record[""]) if record.keys() == {""} else record
