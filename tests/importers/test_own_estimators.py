"""`from_model` on treegen's own estimators, and the counts of imported trees."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import treegen
from tests.importers.fidelity import NUMBERS, training
from treegen import ModelImportError, TreeClassifier, TreeRegressor
from treegen.rules.stamp import has_stale_counts


def test_the_best_of_a_search_keeps_its_rules():
    frame, target = training()
    search = GridSearchCV(TreeClassifier(), {"max_depth": [2, 3]}, cv=2).fit(frame, target)
    assert treegen.from_model(search).to_text() == search.best_estimator_.rules_.to_text()
    renamed = treegen.from_model(search, target="risk")
    assert renamed.program.output.name == "risk"
    assert renamed.predict(frame).tolist() == search.predict(frame).tolist()


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize(
    ("estimator", "task"), [(TreeClassifier, "multiclass"), (TreeRegressor, "regression")]
)
def test_the_steps_of_a_pipeline_are_folded_in(estimator, task, output):
    frame, target = training(task=task)
    front = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["home"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS),
    )
    fitted = make_pipeline(front.set_output(transform=output), estimator(max_depth=4)).fit(frame, target)
    model, rows = treegen.from_model(fitted, data=frame), training(seed=1)[0]
    assert set(model.inputs) <= set(frame)
    assert model.predict(rows).tolist() == fitted.predict(rows).tolist()


def test_text_that_a_pipeline_passes_through():
    frame, target = training()
    front = make_column_transformer((StandardScaler(), NUMBERS), ("passthrough", ["home"]))
    fitted = make_pipeline(front.set_output(transform="pandas"), TreeClassifier(max_depth=4)).fit(
        frame, target
    )
    model, rows = treegen.from_model(fitted), frame.replace({"home": {"owner": "unseen"}})
    assert model.program.kinds["home"] == "text"
    with pytest.warns(treegen.TreegenWarning, match="unseen"):
        np.testing.assert_allclose(model.predict_proba(rows), fitted.predict_proba(rows))


def test_other_labels():
    frame, target = training()
    fitted = TreeClassifier(max_depth=3).fit(frame, target)
    model = treegen.from_model(fitted, labels=["no", "yes"])
    assert model.predict(frame).tolist() == [("no", "yes")[code] for code in fitted.predict(frame)]
    np.testing.assert_allclose(model.predict_proba(frame), fitted.predict_proba(frame))


def test_an_estimator_that_is_not_fitted():
    with pytest.raises(ModelImportError, match="TreeClassifier is not fitted"):
        treegen.from_model(TreeClassifier())


@pytest.mark.parametrize("tidy", [None, [[1.0], [3.0]]])
def test_an_edit_outdates_the_counts_of_an_imported_tree(tidy):
    fitted = DecisionTreeClassifier().fit([[1], [3]], ["low", "high"])
    text = treegen.from_model(fitted, tidy=tidy and np.array(tidy)).to_text()
    assert not has_stale_counts(treegen.parse(text).program)
    assert has_stale_counts(treegen.parse(text.replace("if x0 ", "if x0 + 1 ")).program)
