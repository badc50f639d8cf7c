"""A made-up table with every type of column, and some models of it."""

import re
from functools import cache

import numpy as np
import pandas as pd

import treegen
from treegen.learn.fit import fit
from treegen.learn.settings import settings_from
from treegen.rules.syntax.printer import format_program
from treegen.shaping.workbench import Workbench
from treegen.tables.frame import as_frame

FITS = {
    "tree": ("status", {"max_leaves": 7}),
    "costly": ("status", {"max_leaves": 6, "cutoff": 0.3, "positive": "bad"}),
    "multiway": ("status", {"algorithm": "id3", "max_depth": 2, "only": ["home", "地域", "member"]}),
    "regression": ("loss", {"max_leaves": 6}),
    "classes": ("tier", {"max_leaves": 6}),
    "policy": (
        "status",
        {"max_leaves": 6, "cutoff": "0.2,0.5", "positive": "bad", "actions": "approve,refer,decline"},
    ),
    "card": ("status", {"algorithm": "scorecard", "max_leaves": 9, "positive": "bad", "cutoff": 0.3}),
    "number card": ("loss", {"algorithm": "scorecard", "max_leaves": 6}),
    "policy card": (
        "status",
        {
            "algorithm": "scorecard",
            "max_leaves": 6,
            "positive": "bad",
            "cutoff": "0.2,0.5",
            "actions": "approve,refer,decline",
        },
    ),
}


@cache
def applicants(target="status", size=600, seed=0):
    rng = np.random.default_rng(seed)
    age, days = rng.integers(18, 70, size), rng.integers(0, 365, size)
    income = np.where(rng.random(size) < 0.1, np.nan, rng.lognormal(10, 0.5, size).round(2))
    home = rng.choice(np.array(["owner", "rent", "parents", None]), size, p=[0.4, 0.35, 0.2, 0.05])
    region, member = rng.choice(["東京", "大阪", "京都", "札幌"], size), rng.random(size) < 0.4
    risk = 1.5 * (age < 30) + 1.2 * ~(income > 18000) + (home == "rent") + (region == "札幌") + (days > 270)
    risk = risk - member + rng.normal(0, 0.7, size)
    truth = {
        "status": np.where(risk > 1.7, "bad", "good"),
        "loss": (100 * risk).round(2),
        "tier": np.array(["a", "b", "c", "d"])[np.digitize(risk, [0, 1, 2])],
    }
    columns = {"age": age, "income": income, "home": home, "地域": region, "member": member}
    opened = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    return pd.DataFrame({**columns, "opened": opened, target: truth[target]})


def holdout(target="status"):
    return applicants(target, 300, 1)


def bench_of(table, held=None, **options):
    return Workbench(as_frame(table), None if held is None else as_frame(held), **options)


@cache
def fitted(name):
    """Return a workbench with a holdout, a learned program, and the name of its target."""
    target, flags = FITS[name]
    learned = fit(as_frame(applicants(target)), target, settings_from(flags))
    return bench_of(applicants(target), holdout(target)), reread(learned.program).program, target


def written(rules, head='output status: text in {"bad", "good"}\n'):
    """Parse rules on the table's columns."""
    inputs = 'input age: number\ninput income: number\ninput home: text in {"owner", "parents", "rent"}\n'
    return treegen.parse(inputs + head + rules).program


def reread(program):
    """Return the model of the text that would be saved."""
    return treegen.parse(format_program(program))


def rules_of(program):
    """Return the lines of the decision, without figures."""
    lines = format_program(program).splitlines()
    start = next(at for at, line in enumerate(lines) if line.startswith("output")) + 1
    kept = (
        line
        for line in lines[start:]
        if line and not line.startswith(("# Conditions as", "# Checksum", "recipe"))
    )
    return [re.sub(r" (counts \{.*?\}|rows [\d.]+( sd [\d.]+)?)", "", line) for line in kept]
