"""Choosing a node and moving a threshold in the editor, each as a share of the time of a default `fit`.

    python -m benchmarks.shaping [classes] [regression] [mixed]

The table has 1,000,000 rows of 20 columns, and a holdout of a fifth as many. `mixed` has eight columns of
categories, and 5% of its cells are missing. Each figure is of all the requests that the page makes for one
gesture, the first time that it is made. Opening, which reads and bins the table, is timed apart.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.learning import LARGE, table
from benchmarks.measure import report
from treegen.learn.fit import fit
from treegen.learn.settings import Settings
from treegen.rules.syntax.printer import format_program
from treegen.tables.frame import as_frame
from treegen.tables.options import DEFAULT_OPTIONS
from treegen.web.api import Api
from treegen.web.measures import Json
from treegen.web.opening import open_session

PARTS = ("classes", "regression", "mixed")
TARGET = 0.1
NODES = 6
"""So many of the largest nodes are chosen."""


def rows_of(part: str) -> pd.DataFrame:
    features, target = table(LARGE + LARGE // 5, 0 if part == "regression" else 2)
    rows = pd.DataFrame(features).add_prefix("x")
    if part == "mixed":
        for name in rows.columns[:8]:
            rows[name] = pd.qcut(rows[name], 10, labels=list("jcfahdibge")).cat.as_unordered()
        rows = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.05)
    return rows.assign(y=target)


class Page:
    """Makes the requests that the page's scripts make."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.state: Json = {"revision": None}
        self.plot: Json = {}
        self._plotted: Json = {}
        self.call("state")

    def call(self, name: str, **fields: Any) -> Json:
        status, reply = self._api.answer(name, {"revision": self.state["revision"], **fields})
        assert status == 200, reply
        reply = json.loads(json.dumps(reply))
        self.state = reply.get("state", self.state)
        return reply

    def choose(self, node: str) -> None:
        column, splits = self.call("node", node=node)["column"], self.call("splits", node=node)["splits"]
        tried = {"column": column} if column else {key: splits[0][key] for key in ("column", "test")}
        self._plotted = {"node": node, **tried}
        self.plot = self.call("division", **self._plotted)

    def _moved(self, by: float) -> Json:
        position = self.plot["edges"][0]["position"] + by
        return self._plotted | {"edits": [{"kind": "move", "edge": 0, "position": position}]}

    def drag(self, by: float) -> None:
        self.call("division", **self._moved(by))

    def drop(self, by: float) -> None:
        """Apply a moved threshold. The page keeps the node's ranking, since its rows are the same."""
        self.call("divide", **self._moved(by))
        self.call("node", node=self._plotted["node"])
        self.plot = self.call("division", **self._plotted)


def seconds_of(gesture: Callable[[], object]) -> float:
    start = time.process_time()
    gesture()
    return time.process_time() - start


def measure(part: str, path: Path) -> None:
    rows = rows_of(part)
    training, holdout = rows[:LARGE], rows[LARGE:]
    start = time.process_time()
    program = fit(as_frame(training), "y", Settings()).program
    fitting = time.process_time() - start
    path.write_text(format_program(program), encoding="utf-8")

    def compare(what: str, seconds: float, at_most: float | None = TARGET) -> None:
        detail = f"{seconds:.2f} s against {fitting:.1f} s"
        report(f"{part}: {what}", seconds / fitting, at_most=at_most, detail=detail)

    start = time.process_time()
    page = Page(Api(open_session(path, training, holdout, DEFAULT_OPTIONS)))
    compare("opening the table, once", time.process_time() - start, None)
    compare("choosing the root", seconds_of(partial(page.choose, "")))
    by_size = sorted(page.state["rows"], key=lambda row: -row["training"]["rows"])
    largest = [row["key"] for row in by_size[: NODES + 1]]
    compare(
        f"choosing another node, the slowest of the {NODES} largest",
        max(seconds_of(partial(page.choose, node)) for node in largest[1:]),
    )
    for node in largest:
        page.choose(node)
        if page.plot["is_applied"] and page.plot["is_plotted"]:
            break
    compare("dragging the highest threshold", seconds_of(partial(page.drag, -1)))
    compare("moving it, the slowest of 3 times", max(seconds_of(partial(page.drop, -1)) for _ in range(3)))
    smallest = min(page.state["rows"], key=lambda row: row["training"]["rows"])["key"]
    page.call("split", node=smallest, test="x19 > 0")
    page.call("grow", node=largest[-1], size="4")
    if page.state["cutoffs"]:
        page.call("cutoffs", cutoffs="0.3")
    compare("choosing the root after other actions", seconds_of(partial(page.choose, "")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or PARTS:
            measure(name, Path(folder, f"{name}.rules"))
