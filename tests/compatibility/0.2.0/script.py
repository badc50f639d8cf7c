"""A program written against this release. It runs in an empty folder and takes the examples' folder."""

import sys
import warnings
from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import treegen

warnings.simplefilter("ignore", treegen.TreegenWarning)
examples = Path(sys.argv[1])
loans = pd.read_csv(examples / "loans.csv")
X, y = loans.drop(columns="status"), loans["status"]

tree = treegen.TreeClassifier(
    max_leaves=6, costs={"bad": 3}, positive="bad", monotone={"late_payments": "up"}, ignore="id"
).fit(X, y)
model = tree.rules_
assert tree.n_leaves_ == 6 and tree.size_scores_[0].leaves == 1
assert model.check(monotone={"late_payments": "up"}, positive="bad") == []
assert model.evaluate(loans, "status", positive="bad").auc > 0.7
assert model.drift(loans, loans).psi == 0
assert "late payments" in model.explain(X[:1], why=True)[0]["why"]
assert len(model.counterfactuals(X[:3], "good", fixed=[model.inputs[0]])) == 3
assert model.refit(loans, "status", treegen.ReadOptions(), answers=True).predict(X).shape == (600,)
model.report(loans, against=model, baseline=loans).save("report.html")
assert "why" in model.to_sql("duckdb", "loans", why=True, name_case="keep")

numbers = X[["income", "debt", "late_payments"]]
forest = RandomForestClassifier(5, max_depth=3, random_state=0).fit(numbers, y)
distilled = treegen.from_model(forest, target="status", data=numbers).distill(numbers, max_leaves=4)
assert isinstance(distilled, treegen.DistilledModel) and distilled.fidelity.agreement > 0.7

shipping = treegen.load(Path(__file__).with_name("shipping.rules"))
parcel = dict.fromkeys(shipping.inputs) | {"country": "GB", "kg": 2, "value": 20, "ordered": "2025-03-03"}
assert shipping.outputs == ("carrier", "price", "days") and "post" in shipping.for_output("carrier").labels
assert shipping.predict_one(parcel) == {"carrier": "post", "price": 4.3, "days": 2}
assert shipping.predict([parcel])["price"].tolist() == [4.3]
assert shipping.predict_proba([parcel], output="carrier").tolist() == [[1, 0, 0, 0, 0]]
assert shipping.export("javascript") == shipping.to_javascript()

emitted = {"__name__": "predict"}
exec(shipping.to_python(script=False), emitted)
assert emitted["predict"](parcel) == shipping.predict_one(parcel)
assert emitted["predict_proba"](parcel, "carrier")["post"] == 1

Path("model.xlsx").write_bytes(model.to_xlsx())
Path("model.dmn").write_text(model.to_dmn(), encoding="utf-8")
Path("model.sql").write_text(model.to_sql("duckdb"), encoding="utf-8")
for name in ("model.xlsx", "model.dmn"):
    assert model.diff(treegen.import_file(name)).equal
assert list(treegen.import_file("model.sql", dialect="duckdb").predict(X)) == list(model.predict(X))
