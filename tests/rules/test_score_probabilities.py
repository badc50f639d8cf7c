"""A rule that is reached by testing a score keeps that score's probabilities."""

import math

import numpy as np
import pytest
from hypothesis import given

import treegen
from tests.emit.sql.checks import assert_exact, on_every_engine
from tests.support import oracle
from tests.support.programs import programs, rows_for
from treegen.rules.ast import queries
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Table
from treegen.verify import verify

HEAD = """
input x: number
output status: text in {"bad", "good", "refer"}
score risk in {"good", "bad"} = sigmoid of sum:
    tree:
        if x > 3:
            return 2
        elif x > 2:
            return -0.5
        elif x > 1:
            return -1
        return -2
"""
CUTOFF = 'if risk_bad > 0.3:\n    return "bad"\nreturn "good"'
MODEL = treegen.parse(HEAD + CUTOFF)
ROWS = [{"x": x} for x in (1.0, 2.0, 3.0, 4.0)]
RISKS = [1 / (1 + math.exp(-margin)) for margin in (-2, -1, -0.5, 2)]


def chances_of_bad(rules):
    model = treegen.parse(HEAD + rules)
    assert model.verify(ROWS).agrees
    return np.asarray(model.predict_proba(ROWS))[:, 0].tolist()


def test_a_cutoff_moves_the_answers_and_not_the_probabilities():
    assert MODEL.predict(ROWS).tolist() == ["good", "good", "bad", "bad"]
    assert chances_of_bad(CUTOFF) == chances_of_bad("return risk") == pytest.approx(RISKS)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        pytest.param(f'if x == 1:\n    return "bad"\n{CUTOFF}', [1, *RISKS[1:]], id="override before"),
        pytest.param(f'if risk_bad > 0.8:\n    return "refer"\n{CUTOFF}', [*RISKS[:3], 0], id="other class"),
        pytest.param(f'{CUTOFF} counts {{"bad": 1, "good": 3}}', [0.25, 0.25, *RISKS[2:]], id="counts"),
        pytest.param("let p = risk_bad * 1\n" + CUTOFF.replace("risk_bad", "p"), RISKS, id="through a let"),
        pytest.param('require risk_bad < 2\nreturn "good"', [0, 0, 0, 0], id="guard"),
        pytest.param(
            'if x > 2:\n  if risk_good < 0.5:\n    return "bad"\n  return "good"\nreturn "good"',
            [0, 0, *RISKS[2:]],
            id="in another branch",
        ),
    ],
)
def test_which_rules_keep_them(rules, expected):
    assert chances_of_bad(rules) == pytest.approx(expected)


@given(programs(scores=True).filter(lambda program: not program.output.is_regression))
def test_generated_programs(program):
    rows, labels = rows_for(program), queries.labels(program)
    outcome = Evaluator(program).run(Table.from_rows(program.inputs, rows))
    for row, shares in zip(rows, outcome.probabilities().tolist(), strict=True):
        expected = oracle.score_probabilities(program, row, labels)
        if expected is None:
            assert tuple(shares) == oracle.answer(program, row)[1].probabilities(labels)
        else:
            assert shares == list(expected.values())


@on_every_engine
def test_sql(engine):
    assert_exact(engine, MODEL.program, ROWS)


SEVERAL = f"""{HEAD}
output fee: number
if risk_bad > 0.3:
    return status = "bad", fee = 9
return status = "good", fee = 1
"""


def test_one_of_several_outputs():
    model = treegen.parse(SEVERAL)
    assert np.asarray(model.predict_proba(ROWS, output="status"))[:, 0] == pytest.approx(RISKS)
    assert model.verify(ROWS).agrees


@pytest.mark.usefixtures("node")
@pytest.mark.parametrize("text", [HEAD + CUTOFF, SEVERAL], ids=["one output", "several"])
def test_javascript(text):
    assert treegen.parse(text).verify(ROWS, also=["javascript"]).agrees


def test_verify_finds_an_export_whose_probabilities_are_certain():
    certain = CUTOFF.replace('"bad"', '"bad" counts {"bad": 1}').replace(
        '"good"', '"good" counts {"good": 1}'
    )
    report = verify(MODEL.program, python=treegen.parse(HEAD + certain).to_python())
    assert not report.agrees
    assert 'probability of "bad"' in str(report)


def test_evaluation_ranks_by_them():
    rows = [row | {"status": status} for row, status in zip(ROWS, ["good", "bad", "bad", "bad"], strict=True)]
    assert MODEL.evaluate(rows).auc == treegen.parse(HEAD + "return risk").evaluate(rows).auc == 1
