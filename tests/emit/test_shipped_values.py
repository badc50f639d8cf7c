"""Of a long list of values, such as the surnames in a training table, code holds only what the rules name."""

import json

import pytest

import treegen
from tests.emit.sql.checks import quiet_sql
from tests.emit.test_python import module
from tests.tables.test_script import answers, script

SURNAMES = [f"Surname{number:03}" for number in range(300)]


def listing(values, condition):
    listed = ", ".join(map(json.dumps, values))
    return treegen.parse(
        f"input s: text in {{{listed}}}\noutput y: number\nif {condition}:\n return 1\nreturn 0"
    )


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


MODEL = listing(SURNAMES, 's in {"Surname007", "Surname200"}')


@pytest.mark.parametrize(
    "export",
    [MODEL.to_python, MODEL.to_javascript, lambda: quiet_sql(MODEL.program, "sqlite", "t", why=True)],
    ids=["python", "javascript", "sql"],
)
def test_only_the_tested_values_are_shipped(export):
    text = export()
    assert [name for name in SURNAMES if name in text] == ["Surname007", "Surname200"]


def test_the_others_are_scored_without_a_warning():
    rows, message = script("s\nSurname007\nSurname008\n", MODEL)
    assert (answers(rows), message) == (["1", "0"], "")


def test_a_number_is_still_refused_among_words():
    for predict in (MODEL.predict_one, module(MODEL.program)["predict"]):
        with pytest.raises((TypeError, treegen.TreegenError), match="needs text"):
            predict({"s": 7})


def test_a_number_still_stands_for_a_value_that_is_left_out():
    model = listing([*SURNAMES, "123456"], 's == "Surname007"')
    assert "123456" not in model.to_python()
    assert module(model.program)["predict"]({"s": 123456}) == model.predict_one({"s": 123456}) == 0


def test_what_only_a_left_out_value_could_settle_is_refused():
    model = listing([*SURNAMES, "007", " padded"], "length(s) > 2")
    with pytest.raises(TypeError, match="needs text"):
        module(model.program)["predict"]({"s": 7})
    assert "only the rule file knows" in script("s\npadded\n", model, expect=2)[1]
