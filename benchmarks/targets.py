"""The emitted Python and SQL beside m2cgen's and orbital's, on the same scikit-learn trees.

Run as `python -m benchmarks.targets`, optionally with one of the parts `python` and `sql`.
"""

import sys
import warnings

import duckdb
import m2cgen
import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

import treegen
from benchmarks.importing import holding, load_function, orbital_sql, treegen_sql
from benchmarks.measure import best_time, best_times, report

COLUMNS = [f"x{number}" for number in range(10)]
TRAINING_ROWS = 60_000
PYTHON_ROWS = 50_000
SQL_ROWS = 1_000_000
SHAPES = {"depth 10": {"max_depth": 10}, "10,000 leaves": {"max_leaf_nodes": 10_000}}


def table(size, seed):
    """Values that float32 holds exactly, so that the peers route every row as the source does."""
    values = np.random.default_rng(seed).normal(size=(size, len(COLUMNS)))
    return pd.DataFrame(values.astype(np.float32).astype(float), columns=COLUMNS)


def fitted(**shape):
    frame = table(TRAINING_ROWS, seed=0)
    target = frame.to_numpy() @ np.linspace(1, 2, len(COLUMNS)) + frame["x0"] * frame["x1"]
    return DecisionTreeRegressor(random_state=0, **shape).fit(frame, target)


def python_speed(name, model):
    rules = treegen.from_model(model)
    source = rules.to_python()
    decide, predict = load_function(source, "decide"), load_function(source, "predict")
    score = load_function(m2cgen.export_to_python(model), "score")
    frame = table(PYTHON_ROWS, seed=1)
    lists, records = frame.to_numpy().tolist(), frame.to_dict("records")
    tuples = list(map(tuple, lists))
    assert [decide(*row) for row in tuples] == [score(row) for row in lists]

    theirs, ours, checked = best_times(
        lambda: [score(row) for row in lists],
        lambda: [decide(*row) for row in tuples],
        lambda: [predict(row) for row in records],
        repeats=25,
    )
    for what, time, target in (("decide", ours, 1.3), ("predict(row)", checked, 0.7)):
        detail = f"{PYTHON_ROWS / time:,.0f} rows/s against {PYTHON_ROWS / theirs:,.0f}"
        report(f"{name}: {what}, rows/s over m2cgen's", theirs / time, at_least=target, detail=detail)


def sql_speed(name, model):
    exported = []
    theirs = best_time(lambda: exported.append(orbital_sql(model, COLUMNS)), repeats=1)
    rules = treegen.from_model(model)
    for what, work, target in (
        ("export", lambda: rules.to_sql("duckdb", "loans"), 10),
        ("import and export", lambda: treegen_sql(model), None),
    ):
        ours = best_time(work)
        detail = f"{ours:.3f} s against {theirs:.2f} s"
        report(
            f"{name}: {what}, orbital's time over treegen's", theirs / ours, at_least=target, detail=detail
        )

    database, totals = holding(table(SQL_ROWS, seed=2)), []

    def query_time(sql, column):
        query = f'SELECT sum("{column}") FROM ({sql})'
        return best_time(lambda: totals.extend(database.execute(query).fetchone()), repeats=2)

    ours, theirs = query_time(treegen_sql(model), "prediction"), query_time(exported[0], "variable")
    assert np.allclose(totals, totals[0], rtol=0, atol=1e-5 * SQL_ROWS)
    detail = f"{ours:.2f} s against {theirs:.2f} s for {SQL_ROWS:,} rows on DuckDB {duckdb.__version__}"
    report(f"{name}: query, orbital's time over treegen's", theirs / ours, at_least=1.8, detail=detail)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = sys.argv[1:] or ["python", "sql"]
    models = {name: fitted(**shape) for name, shape in SHAPES.items()}
    for part, compare in (("python", python_speed), ("sql", sql_speed)):
        if part in parts:
            for name, model in models.items():
                compare(name, model)
