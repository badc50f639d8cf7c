"""Runs in an interpreter of its own: calls an exported module on rows, from one pickle to another.

It imports the standard library only, and suits every Python that the exported module does.
"""

from __future__ import annotations

import gc
import importlib.util
import pickle
import sys
from functools import partial
from itertools import compress, count
from pathlib import Path
from typing import Any

_MANY_RULES = 200
_ROWS_WITH_CONDITIONS = 200


def call_on_rows(
    module: Any, rows: list[dict[str, Any]], missing: dict[str, Any], functions: list[str]
) -> list[Any]:
    """Return for each row what each function gives, or under "error" what one of them raised.

    `missing` has what `decide` takes for an input's missing value, where that is not None. Nothing is kept
    that grows with the tree: of `explain`, the prediction, rule, reason and values; of `predict_proba`, the
    mapping and whether it is whole, or else lacks its zeros. The function "predict_proba NAME" asks about one
    output.
    """
    labels: list[Any] = []

    def decide(row: dict[str, Any]) -> Any:
        # A row lacks the inputs that no rule uses, and may lack optional ones.
        return module.decide(
            *[missing.get(key) if row.get(key) is None else row[key] for key in module.INPUTS]
        )

    def explain(row: dict[str, Any]) -> Any:
        explanation = _as_dict(module.explain(row))
        return tuple(map(explanation.get, ("prediction", "rule", "reason", "values")))

    def predict_proba(row: dict[str, Any], **output: str) -> Any:
        whole = _as_dict(module.predict_proba(row, **output))
        keys, values = list(whole), list(whole.values())
        if keys and keys == labels:
            nonzero = {key: whole[key] for key in compress(keys, values)}
            if len(nonzero) + values.count(0.0) == len(values):
                return nonzero, False
        labels[:] = keys
        return whole, True

    calls: dict[str, Any] = {"decide": decide, "explain": explain, "predict_proba": predict_proba}
    for name in functions:
        if name.startswith("predict_proba "):
            calls[name] = partial(predict_proba, output=name.partition(" ")[2])
    if hasattr(module, "_match_row") and len(getattr(module, "_RULES", ())) > _MANY_RULES:
        _match_once(module)
    results = []
    for row in rows:
        try:
            results.append({name: (calls.get(name) or getattr(module, name))(row) for name in functions})
        except Exception as error:
            results.append({"error": f"{type(error).__name__}: {error}"})
    return results


def _match_once(module: Any) -> None:
    """Have `predict`, `explain` and `predict_proba` share one pass down the rules for each row.

    In a long list, that pass and the conditions that `explain` lists take nearly all the time. Nothing is
    compared with those, so only the first rows list them. A guard keeps them, as `explain` knows it by them.
    """
    match_row, matched = module._match_row, count()
    latest_row = latest_rule = None

    def match(row: dict[str, Any]) -> Any:
        nonlocal latest_row, latest_rule
        if row is not latest_row:
            rule = match_row(row)
            if next(matched) >= _ROWS_WITH_CONDITIONS and rule.number:
                rule = rule._replace(after=None)
            latest_row, latest_rule = row, rule
        return latest_rule

    module._match_row = match
    if hasattr(module, "_decide_row"):  # A large module's `predict` takes this way, as `decide` does.
        decide_row = module._decide_row
        module._decide_row = lambda row, number_only: (
            decide_row(row, True) if number_only else match(row).prediction
        )


def _as_dict(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def main(folder: Path) -> None:
    gc.disable()  # Nothing here makes cycles, and each collection would walk all the rows.
    spec = importlib.util.spec_from_file_location("predict", folder / "predict.py")
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    results = call_on_rows(module, *pickle.loads((folder / "rows").read_bytes()))
    (folder / "results").write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
