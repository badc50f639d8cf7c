"""Imported models beside m2cgen and orbital: rows scored wrongly, and speed for 100 trees of depth 6.

Every exporter gets the same fitted models and the same rows. The rows are made from the source model alone.
Name `fidelity`, `sql` or `python` to run one part.
"""

import math
import sys
import warnings
from functools import partial

import duckdb
import lightgbm
import m2cgen
import numpy as np
import orbital
import pandas as pd
import xgboost
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeRegressor

import treegen
from benchmarks.measure import best_time, best_times, report

TRAINING_ROWS = 5_000
TRIAL_ROWS = 1_000
SQL_ROWS = 200_000
PYTHON_ROWS = 5_000
# Loose enough for exporters that keep leaves in float32, so that only a wrong leaf counts as wrong.
TOLERANCE = 1e-5


def loans(size, seed):
    """Made-up applicants, with amounts rounded as a real table's are, and a number to predict."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 80, size).astype(float),
            "income": random.lognormal(7.5, 0.6, size).round(2),
            "debt": random.lognormal(6, 1.2, size).round(2),
            "rate": random.uniform(1, 15, size).round(2),
            "years": random.exponential(6, size).round(1),
            "usage": random.beta(2, 3, size).round(3),
            "accounts": random.poisson(4, size).astype(float),
            "trend": random.normal(0, 1, size).round(2),
        }
    )
    risk = np.log1p(frame.debt / frame.income) + frame.usage * frame.rate / 5 + (frame.age < 25)
    risk += np.sin(frame.trend * 2) / (1 + frame.years / 5) + frame.accounts / 10
    return frame, 10 + risk + random.normal(0, 0.5, size)


def add_missing(frame, seed):
    """One cell of each row is missing."""
    lost = np.random.default_rng(seed).integers(frame.shape[1], size=len(frame))
    return frame.mask(np.arange(frame.shape[1]) == lost[:, None])


def stored_splits(model, frame):
    """For each split: a mask of the rows that pass through it, its column, and its threshold as stored."""
    if hasattr(model, "booster_"):
        nodes = model.booster_.trees_to_dataframe().dropna(subset="threshold")
        return [(None, *split) for split in zip(nodes.split_feature, nodes.threshold, strict=True)]
    if hasattr(model, "get_booster"):
        nodes = model.get_booster().trees_to_dataframe().dropna(subset="Split")
        return [(None, *split) for split in zip(nodes.Feature, nodes.Split, strict=True)]
    splits = []
    for tree in np.ravel(getattr(model, "estimators_", [model])):
        paths = tree.decision_path(frame.to_numpy()).tocsc()
        for node in np.flatnonzero((tree.tree_.feature >= 0) & np.isfinite(tree.tree_.threshold)):
            splits.append(
                (paths[:, node].indices, frame.columns[tree.tree_.feature[node]], tree.tree_.threshold[node])
            )
    return splits


def on_boundaries(model, frame):
    """Ordinary rows with one value moved onto a threshold, or onto the float just either side of it."""
    random = np.random.default_rng(3)
    splits = [split for split in stored_splits(model, frame) if split[0] is None or len(split[0])]
    rows = []
    for place in random.integers(len(splits), size=TRIAL_ROWS):
        passing, name, threshold = splits[place]
        value = math.nextafter(threshold, random.choice([-math.inf, threshold, math.inf]))
        rows.append(
            frame.iloc[random.choice(len(frame) if passing is None else passing)].to_dict() | {name: value}
        )
    return pd.DataFrame(rows)


def load_function(source, name):
    namespace = {"__name__": "exported", "nan": math.nan, "inf": math.inf}
    exec(compile(source, "exported", "exec"), namespace)
    return namespace[name]


def orbital_sql(model, columns, **settings):
    types = {name: orbital.types.DoubleColumnType() for name in columns}
    parsed = orbital.parse_pipeline(Pipeline([("model", model)]), types)
    return orbital.export_sql("loans", parsed, dialect="duckdb", **settings)


def treegen_sql(model):
    return treegen.from_model(model).to_sql(dialect="duckdb", table="loans")


def holding(frame):
    """A database with the rows in `loans`, with NULL for missing. One thread makes CPU time comparable."""
    database = duckdb.connect(config={"threads": 1})
    database.from_df(frame).create("loans")
    return database


def by_sql(sql, frame):
    return holding(frame).sql(sql).df().iloc[:, -1].to_numpy(float)


def treegen_scorer(model):
    """Its SQL's predictions, and NaN, which counts as wrong, wherever its Python gives another."""
    rules = treegen.from_model(model)
    predict, sql = load_function(rules.to_python(), "predict"), rules.to_sql(dialect="duckdb", table="loans")

    def score(frame):
        predictions = by_sql(sql, frame)
        return np.where(
            predictions == [predict(row) for row in frame.to_dict("records")], predictions, math.nan
        )

    return score


def m2cgen_scorer(model):
    score = load_function(m2cgen.export_to_python(model), "score")
    return lambda frame: np.array([score(row) for row in frame.to_numpy().tolist()], dtype=float)


def fidelity():
    frame, target = loans(TRAINING_ROWS, seed=0)
    gappy = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.03)
    ordinary, _ = loans(TRIAL_ROWS, seed=2)
    size = {"n_estimators": 10, "max_depth": 6, "random_state": 0}
    # Missing values give scikit-learn's trees infinite thresholds, on which orbital's export hangs.
    models = [
        DecisionTreeRegressor(max_depth=9, random_state=0).fit(frame, target),
        RandomForestRegressor(**size).fit(frame, target),
        lightgbm.LGBMRegressor(**size, verbose=-1).fit(gappy, target),
        # m2cgen misses the intercept that XGBoost estimates, and so predicts NaN on every row.
        xgboost.XGBRegressor(**size).fit(gappy, target),
    ]
    scorers = {
        "treegen": treegen_scorer,
        "m2cgen": m2cgen_scorer,
        "orbital": lambda model: partial(by_sql, orbital_sql(model, frame.columns)),
    }
    print(f"Rows of {TRIAL_ROWS:,} whose prediction differs from the source model's\n")
    print("| Model | Exporter | Ordinary | With a missing value | On a boundary |")
    print("| --- | --- | --- | --- | --- |")
    for model in models:
        trials = [ordinary, add_missing(ordinary, seed=4), on_boundaries(model, frame)]
        for exporter, make_scorer in scorers.items():
            try:
                score = make_scorer(model)
                cells = [
                    str(np.count_nonzero(~np.isclose(score(rows), model.predict(rows), TOLERANCE, 0)))
                    for rows in trials
                ]
            except Exception as error:
                if exporter == "treegen":
                    raise
                cells = [f"cannot export ({type(error).__name__})", "", ""]
            print("| " + " | ".join([type(model).__name__, exporter, *cells]) + " |", flush=True)
    print()


def sql_speed():
    frame, target = loans(TRAINING_ROWS, seed=0)
    model = GradientBoostingRegressor(n_estimators=100, max_depth=6, random_state=0).fit(frame, target)
    rows, _ = loans(SQL_ROWS, seed=5)

    theirs = []
    ours_time = best_time(lambda: treegen_sql(model))
    theirs_time = best_time(lambda: theirs.append(orbital_sql(model, frame.columns)), repeats=1)
    detail = f"{ours_time:.2f} s against {theirs_time:.2f} s"
    report(
        "import and export SQL: orbital's time over treegen's",
        theirs_time / ours_time,
        at_least=5,
        detail=detail,
    )

    database = holding(rows)

    def query_time(sql, column):
        return best_time(lambda: database.execute(f'SELECT sum("{column}") FROM ({sql})').fetchall())

    ours_time, theirs_time = query_time(treegen_sql(model), "prediction"), query_time(theirs[0], "variable")
    detail = f"{ours_time:.2f} s against {theirs_time:.2f} s for {SQL_ROWS:,} rows"
    report("SQL on DuckDB: orbital's time over ours", theirs_time / ours_time, at_least=1.8, detail=detail)


def python_speed():
    frame, target = loans(TRAINING_ROWS, seed=0)
    size = {"n_estimators": 100, "max_depth": 6, "random_state": 0, "n_jobs": 1}
    lists = loans(PYTHON_ROWS, seed=5)[0].to_numpy().tolist()

    def compare(model):
        rules = treegen.from_model(model.fit(frame, target))
        assert rules.inputs == tuple(frame.columns)
        decide = load_function(rules.to_python(), "decide")
        score = load_function(m2cgen.export_to_python(model), "score")
        ours_time, theirs_time = best_times(
            lambda: [decide(*row) for row in lists], lambda: [score(row) for row in lists], repeats=25
        )
        report(
            f"Python of {type(model).__name__}: rows/s over m2cgen's",
            theirs_time / ours_time,
            at_least=1,
            detail=f"{ours_time:.3f} s against {theirs_time:.3f} s for {PYTHON_ROWS:,} rows",
        )

    # m2cgen does not take scikit-learn's GradientBoosting, nor orbital LightGBM.
    compare(RandomForestRegressor(**size))
    compare(lightgbm.LGBMRegressor(**size, num_leaves=64, verbose=-1))


PARTS = {"fidelity": fidelity, "sql": sql_speed, "python": python_speed}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
