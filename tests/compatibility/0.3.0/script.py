"""A program written against this release. It runs in an empty folder and takes the examples' folder."""

import sys
import warnings
from pathlib import Path

import pandas as pd

import treegen

warnings.simplefilter("ignore", treegen.TreegenWarning)
examples = Path(sys.argv[1])
loans = pd.read_csv(examples / "loans.csv")
X, y = loans.drop(columns=["id", "status"]), loans["status"]

card = treegen.TreeClassifier(algorithm="scorecard", max_leaves=8, positive="bad").fit(X, y).rules_
assert card.evaluate(X, y).auc > 0.7
assert "reason_1" in card.to_sql("trino", "loans", reasons=1)

tree = treegen.TreeClassifier(max_leaves=4, only=["income", "late_payments"]).fit(X, y).rules_
assert tree.refit(X, y, regrow=True) == tree
assert tree.prune("", loans).split("", "income <= 30000", loans).predict(X).shape == (600,)

tax = treegen.load(examples / "income_tax.rules")
assert tax.predict_one({"pay": {"salary": 0}}, output="tax") == 0
assert tax.explain([{"pay.salary": 50000}])[0]["values"]
