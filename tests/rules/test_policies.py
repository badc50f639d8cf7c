"""Generated policies of version 2, against the oracle."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import treegen
from tests.support.oracle import FUNCTIONS as MEANINGS
from tests.support.policies import Policy
from treegen.rules.ast.functions import ARITHMETIC, COMPARISONS, FUNCTIONS
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Table

batches = st.integers(0, 10**9).map(lambda first: [Policy(first + step) for step in range(5)])


def test_the_oracle_knows_every_function():
    known = {name for listed in MEANINGS.values() for name, _, _ in listed}
    assert known | {"coalesce", "as_decimal"} | ARITHMETIC | COMPARISONS == FUNCTIONS.keys()


@given(batches)
def test_tables_and_single_rows(policies):
    for policy in policies:
        model, rows = treegen.parse(policy.text), policy.rows()
        outcome = Evaluator(model.program).run(Table.from_rows(model.program.inputs, rows))
        expected = list(map(policy.predict, rows))
        assert outcome.predictions() == expected, policy.text
        assert list(map(model.predict_one, rows)) == expected, policy.text
        explained = list(zip(outcome.rule_numbers().tolist(), outcome.reasons(), strict=True))
        assert explained == [policy.decide(row)[1:] for row in rows], policy.text


@given(batches)
def test_the_emitted_python(policies):
    for policy in policies:
        module = {}
        exec(treegen.parse(policy.text).to_python(script=False), module)
        for row in policy.rows():
            explained = module["explain"](row)
            assert (explained["rule"], explained["reason"]) == policy.decide(row)[1:], policy.text
            # By their text, so that 1 is not taken for True, nor -0.0 for 0.0.
            assert repr(explained["prediction"]) == repr(policy.predict(row)), policy.text


@pytest.mark.slow
@given(batches)
@pytest.mark.parametrize("form", ["to_text", "to_json"])
def test_a_policy_reads_back(form, policies):
    for policy in policies:
        model = treegen.parse(policy.text)
        again = treegen.parse(getattr(model, form)())
        assert again == model, policy.text
        assert again.to_text() == model.to_text()
