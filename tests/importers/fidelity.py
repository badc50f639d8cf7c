"""Training tables, awkward rows, and the comparison of imported rules with their source."""

import math
import warnings
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.pipeline import Pipeline

import treegen
from treegen.analysis.probe import probe_rows
from treegen.database.engines import connect
from treegen.emit.code.python import to_python
from treegen.emit.sql import to_sql
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Output, Score, ScoreLeaf, Tree, same_program
from treegen.rules.ast.walk import map_tree
from treegen.rules.runtime.evaluator import Evaluator, route
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program
from treegen.tables.frame import as_frame
from treegen.tables.input_reader import typed_inputs
from treegen.verify.code_runners import run_python

NUMBERS = ["income", "ratio", "visits", "tiny"]
HOMES = ["O'Neil", "a\\b", "${x}", "two\nlines", "owner", "rent", "tent"]
AWKWARD_NUMBERS = [0.0, -0.0, 1e-36, -1e-36, 1e-46, -0.5, 0.5, 1.5, -1.0, -999.0, 1e20, -1e20]


def training(seed=0, task="binary", with_missing=True, rows=300):
    """Numbers of several scales, text, and whole-number codes, with a target that needs them all."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": random.lognormal(10, 1, rows).round(2),
            "home": random.choice(HOMES, rows, p=[0.2, 0.2, 0.2, 0.15, 0.2, 0.03, 0.02]),
            "ratio": random.normal(size=rows),
            "zone": random.choice([0.0, 1.0, 2.0, 5.0, 40.0], rows),
            "visits": random.integers(-1, 4, rows).astype(float),
            "tiny": random.normal(size=rows) * 1e-4,
        }
    )
    signal = (
        np.log(frame.income / 22_000)
        + frame.ratio * (frame.tiny > 0)
        + (frame.visits == 0)
        + frame.home.map(dict(zip(HOMES, random.normal(size=len(HOMES)) * 2, strict=True)))
        + frame.zone.isin([0, 5]) * 1.5
        + random.normal(size=rows) / 3
    ).to_numpy(copy=True)
    for name in ("income", "home", "zone", "visits") if with_missing else ():
        lost = random.random(rows) < 0.12
        frame.loc[lost, name] = math.nan
        signal += lost * random.normal() * 2
    ranks = signal.argsort().argsort() / rows
    targets = {
        "regression": np.exp(signal / 3),
        "binary": (ranks > 0.7).astype(int),
        "multiclass": np.digitize(ranks, [0.55, 0.85]),
    }
    return frame, targets[task]


def as_categories(frame, names=("home", "zone")):
    whole = frame.astype({"zone": "Int64"}) if "zone" in names else frame
    levels = {name: sorted(whole[name].dropna().tolist()) for name in names}
    return frame.assign(
        **{name: pd.Categorical(whole[name], list(dict.fromkeys(levels[name]))) for name in names}
    )


def awkward_rows(program, frame, with_missing=True, unseen=True):
    """Ordinary rows, missing values, unseen categories and odd numbers, and both sides of every test."""
    random = np.random.default_rng(0)
    ordinary = frame.astype({name: object for name in frame if frame[name].dtype.kind not in "fi"})
    ordinary = ordinary.astype({name: float for name in frame if frame[name].dtype.kind == "i"})
    unusual = ordinary.sample(300, replace=True, random_state=0).reset_index(drop=True)
    for name in unusual:
        is_text = any(isinstance(cell, str) for cell in unusual[name])
        odd = np.array([math.nan] * 4 + (["unseen"] * 4 if is_text else AWKWARD_NUMBERS), dtype=object)
        chosen = random.random(len(unusual)) < 0.25
        unusual.loc[chosen, name] = random.choice(odd, chosen.sum()).astype(unusual[name].dtype)
    probes = pd.DataFrame(probe_rows(program, 1500).table.to_rows(), dtype=object)
    boundary = ordinary.sample(len(probes), replace=True, random_state=1).reset_index(drop=True)
    for name in probes:
        boundary[name] = probes[name].where(probes[name].notna(), math.nan).astype(boundary[name].dtype)
    rows = pd.concat([ordinary, unusual, boundary], ignore_index=True)
    for name in rows:
        cells, usual = rows[name], ordinary[name].dropna().iloc[0]
        barred = cells.isna() if not with_missing else pd.Series(False, cells.index)
        if cells.dtype == float:
            barred |= cells.abs() > 1e25
        if not unseen and name in ("home", "zone"):
            barred |= ~cells.isin(ordinary[name])
        rows[name] = cells.mask(barred, usual)
    return rows


def like(rows, frame):
    """The rows as a library wants them: each category column with its training levels."""
    categories = [name for name in frame if frame[name].dtype == "category"]
    places = {name: frame[name].cat.categories.get_indexer(rows[name]) for name in categories}
    return rows.assign(
        **{name: pd.Categorical.from_codes(codes, dtype=frame[name].dtype) for name, codes in places.items()}
    )


def source_predictions(model, rows):
    """The leaf in every tree, the scores, and the labels if it classifies."""
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, Pipeline):
        return source_predictions(model[-1], model[:-1].transform(rows))
    if isinstance(model, lightgbm.Booster):
        return model.predict(rows, pred_leaf=True), model.predict(rows), None
    if isinstance(model, xgboost.Booster):
        matrix = xgboost.DMatrix(rows, enable_categorical=True)
        return model.predict(matrix, pred_leaf=True), model.predict(matrix), None
    if type(model).__module__.startswith("catboost"):
        return _catboost_predictions(model, rows)
    if isinstance(model, lightgbm.LGBMModel):
        leaves = model.predict(rows, pred_leaf=True)
    elif hasattr(model, "estimators_features_"):
        matrix = rows.toarray() if hasattr(rows, "toarray") else np.asarray(rows)
        members = zip(model.estimators_, model.estimators_features_, strict=True)
        leaves = np.column_stack([tree.apply(matrix[:, features]) for tree, features in members])
    else:
        leaves = model.apply(rows) if hasattr(model, "apply") else _histogram_leaves(model, rows)
    if hasattr(model, "predict_proba"):
        return leaves, model.predict_proba(rows), model.predict(rows)
    return leaves, model.predict(rows), None


def _catboost_predictions(model, rows):
    """CatBoost rejects a missing category, which the rules take as an unseen one, and any float."""
    for name in rows.columns[model.get_cat_feature_indices()] if hasattr(rows, "columns") else ():
        cells = ["?" if pd.isna(each) else each for each in rows[name].tolist()]
        cells = [
            (f"{each + 0:.0f}" if each.is_integer() else "?") if isinstance(each, float) else each
            for each in cells
        ]
        rows = rows.assign(**{name: pd.Series(cells, rows.index, object)})
    margins = model.predict(rows, prediction_type="RawFormulaVal").reshape(rows.shape[0], -1).shape[1]
    leaves = np.repeat(model.calc_leaf_indexes(rows), margins, axis=1)
    if hasattr(model, "predict_proba"):
        return leaves, model.predict_proba(rows), model.predict(rows).ravel()
    return leaves, model.predict(rows), None


def _histogram_leaves(model, rows):
    """HistGradientBoosting tells no leaves, so each tree is run with its leaves' numbers for values."""
    matrix = model._preprocess_X(rows, reset=False)
    known, places = model._bin_mapper.make_known_categories_bitsets()
    columns = []
    for tree in (tree for stage in model._predictors for tree in stage):
        nodes = tree.nodes.copy()
        nodes["value"] = np.arange(len(nodes))
        numbered = type(tree)(nodes, tree.binned_left_cat_bitsets, tree.raw_left_cat_bitsets)
        columns.append(numbered.predict(matrix, known, places, 1))
    return np.column_stack(columns)


def roots(program):
    scores = queries.used_scores(program)
    return [tree.root for tree in scores[0].trees] if scores else [program.root]


def table_for(program, rows):
    with warnings.catch_warnings(action="ignore"):
        return typed_inputs(as_frame(rows), program)


def assert_reads_back(program):
    assert same_program(parse_program(format_program(program)), program)


def assert_same_leaves(program, table, leaves):
    """Two rows share a rule of a tree exactly when they share a leaf of the source's."""
    leaves = np.reshape(leaves, (table.size, -1))
    assert leaves.shape[1] == len(roots(program))
    for root, theirs in zip(roots(program), leaves.T, strict=True):
        ours = route(root, table)
        assert len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs))


def assert_same_scores(program, table, scores, labels, tolerance):
    outcome = Evaluator(program).run(table)
    if program.output.is_regression:
        np.testing.assert_allclose(
            outcome.answers(), scores, tolerance, tolerance * np.median(np.abs(scores))
        )
        return
    ours = outcome.probabilities()
    np.testing.assert_allclose(ours if scores.ndim == 2 else ours[:, 1], scores, 0, tolerance)
    if labels is not None:
        second, first = np.sort(scores)[:, -2:].T
        clear = first - second > tolerance
        assert outcome.answers()[clear].tolist() == labels[clear].tolist()


def assert_targets_reach_the_same_leaves(program, table):
    """With a random whole number in each leaf, equal totals mean equal leaves."""
    random = np.random.default_rng(0)
    trees = [Tree(map_tree(root, lambda _: Leaf(float(random.integers(2**36))))) for root in roots(program)]
    score = Score("total of marks", tuple(trees))
    marked = replace(
        program, outputs=(Output("mark", "number"),), scores=(score,), root=ScoreLeaf(score.name)
    )
    expected = Evaluator(marked).run(table).values()
    assert [reply["predict"] for reply in run_python(to_python(marked), table)] == expected
    for dialect in ("sqlite", "duckdb"):
        with connect(dialect) as database:
            assert [row[0] for row in database.run(to_sql(marked, dialect, "t"), table).rows] == expected


def _of_output(scores, labels, place):
    return (scores[:, place], None) if labels is None else (scores[place], labels[:, place])


def assert_reproduces(model, frame, *, with_missing=True, unseen=True, targets=True, program=None):
    """`frame` is the training table. `with_missing` and `unseen` say what the source accepts."""
    program = program or treegen.from_model(model).program
    assert_reads_back(program)
    is_array = isinstance(frame, np.ndarray)
    frame = pd.DataFrame(frame).add_prefix("x") if is_array else frame
    rows = awkward_rows(program, frame, with_missing, unseen)
    with warnings.catch_warnings(action="ignore"):
        leaves, scores, labels = source_predictions(model, rows.to_numpy() if is_array else like(rows, frame))
    table = table_for(program, rows)
    for place, part in enumerate(queries.each_output(program)):
        own_scores, own_labels = (scores, labels) if part is program else _of_output(scores, labels, place)
        assert_same_leaves(part, table, leaves)
        tolerance = 1e-5 if own_scores.dtype == np.float32 else 1e-9
        assert_same_scores(part, table, own_scores, own_labels, tolerance)
    if targets:
        assert_targets_reach_the_same_leaves(part, table)
    return program
