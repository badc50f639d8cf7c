"""A program written against this release. It runs in an empty folder and takes the examples' folder."""

import sys
import warnings
from pathlib import Path

import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import treegen

warnings.simplefilter("ignore", treegen.TreegenWarning)
table = Path(sys.argv[1]) / "penguins.csv"
penguins = pd.read_csv(table)
X, y = penguins.drop(columns="species"), penguins["species"]

tree = treegen.TreeClassifier(algorithm="cart", max_depth=4, prune="none").fit(X, y)
assert tree.score(X, y) > 0.95 and list(tree.classes_) == ["Adelie", "Chinstrap", "Gentoo"]
weighed = penguins.dropna()
mass = treegen.TreeRegressor(max_leaves=4).fit(weighed[["flipper_length_mm"]], weighed["body_mass_g"])
assert mass.rules_.labels == () and mass.predict(weighed[["flipper_length_mm"]]).min() > 3000

model = tree.rules_
assert (model.output, model.labels) == ("species", tuple(tree.classes_)) and set(model.inputs) <= set(X)
assert list(model.predict(X)) == list(model.predict(table, options=treegen.ReadOptions(encoding="utf-8")))
assert model.predict_proba(X).shape == (344, 3)
assert set(model.explain(X)[0]) >= {"prediction", "rule", "reason"}
assert model.evaluate(penguins, target="species").accuracy > 0.95
assert model.check(data=X) == [] and model.verify(data=X, db="sqlite").agrees
assert not model.diff(model.simplify()).changes

for name in ("model.rules", "model.json"):
    model.save(name)
    assert treegen.load(name) == model
assert treegen.parse(model.to_text()) == treegen.parse(model.to_json()) == model
assert treegen.format_text(model.to_text()) == model.to_text()
assert "proba_Adelie" in model.to_sql(dialect="postgres", table="t", proba=True, explain=True, alias="guess")
assert "VIEW" in model.to_sql("duckdb", "t", view="scored", prefix="p_")
assert "ref(" in model.to_sql("duckdb", "t", dbt=True)
for text in (model.to_questions(lang="ja"), model.to_html(), model.to_svg(depth=2), model.to_table(raw=True)):
    assert "Gentoo" in text

policy = treegen.load(Path(__file__).with_name("policy.rules"))
refitted = policy.refit(penguins, target="species", answers=False, max_leaves=4)
assert (refitted.predict(X) == y).mean() > 0.9

old = treegen.parse('input age: number\noutput y: text\nif age < 18:\n    return "no"\nreturn "yes"')
(change,) = old.diff(treegen.parse(old.to_text().replace("18", "21")), data=[{"age": 19}]).changes
assert (change.old, change.new, change.rows) == ("yes", "no", 1) and 18 <= change.example["age"] < 21

emitted = {"__name__": "predict"}
exec(old.to_python(), emitted)
assert emitted["INPUTS"] == ("age",) and emitted["decide"](17.0) == emitted["predict"]({"age": 17}) == "no"
assert emitted["predict_proba"]({"age": None}) == {"no": 0, "yes": 1}
assert emitted["explain"]({"age": 17})["tests"] == [("age < 18", True)]

numbers = X.select_dtypes("number")
source = DecisionTreeClassifier(max_depth=3, random_state=0).fit(numbers, y)
assert list(treegen.from_model(source).predict(numbers)) == list(source.predict(numbers))

for error, fail in [
    (treegen.RuleError, lambda: treegen.parse("return")),
    (treegen.TableError, lambda: old.predict([{"years": 1}])),
    (treegen.LearnError, lambda: treegen.TreeClassifier(algorithm="c6").fit(X, y)),
    (treegen.ModelImportError, lambda: treegen.import_file(table, trust_pickle=False)),
    (treegen.ExportError, lambda: old.to_sql("abacus")),
]:
    try:
        fail()
    except error as caught:
        assert isinstance(caught, treegen.TreegenError)
    else:
        raise AssertionError(f"no {error.__name__}")
