"""Whole tables under version 2 of the language: several outputs, guards and missing answers."""

import json
from pathlib import Path

import pandas as pd
import pytest
from pyarrow import parquet

import treegen
from tests.scoring.samples import PARCEL_ROWS, PARCELS, seeds
from tests.support.policies import Policy
from tests.tables.samples import command, saved
from treegen.scoring.predictions import AddedColumns, predict_batches
from treegen.tables.frame import as_frame
from treegen.tables.writer import write_table

pytestmark = [
    pytest.mark.usefixtures("scratch_folder"),
    pytest.mark.filterwarnings("ignore::treegen.TreegenWarning"),
]
MODEL = treegen.parse(PARCELS)
LABELLED = "kg,country,carrier,price\n2,GB,post,4\n4,GB,post,6\n1,IS,ferry,9\n,GB,post,1\n"


def run(name, *arguments, rows=PARCEL_ROWS, expect=0):
    return command(name, saved(PARCELS, "m.rules"), saved(rows), *arguments, expect=expect)


def test_predict_adds_a_column_for_each_output():
    assert run("predict", "--explain", "--prefix", "p_").stdout.splitlines() == [
        "kg,country,p_carrier,p_price,p_rule,p_reason",
        "2,GB,post,3,2,",
        "1,IS,ferry,,1,Ask",
        ",GB,,,0,No weight",
    ]
    assert "pass --prefix TEXT" in run("predict", rows=LABELLED, expect=2).stderr


def test_probabilities_need_one_output():
    assert "--output NAME" in run("predict", "--proba", expect=2).stderr
    assert "--output NAME" in run("predict", "--as", "x", expect=2).stderr
    assert "did you mean carrier?" in run("predict", "--output", "carier", expect=2).stderr
    run("predict", "--proba", "--output", "carrier", "-o", "out.parquet")
    assert parquet.read_table("out.parquet").select([2, 3]).to_pydict() == {
        "prediction": ["post", "ferry", None],
        "proba_post": [1, 0, None],
    }


def test_output_still_names_a_file():
    run("predict", "--output", "out.csv")
    command("predict", saved("output y: number\nreturn 1", "one.rules"), "t.csv", "--output", "scored")
    assert Path("out.csv").read_text().startswith("kg,country,carrier,price\n")
    assert Path("scored").read_text().startswith("kg,country,prediction\n")


def test_the_model_gives_a_data_frame_with_the_index_of_the_rows():
    rows = pd.DataFrame({"kg": [2, None], "country": "GB"}, index=[7, 3])
    found = MODEL.predict(rows)
    assert found.loc[7].to_dict() == {"carrier": "post", "price": 3} and found.loc[3].isna().all()
    assert MODEL.explain(rows)[1] == {
        "prediction": {"carrier": None, "price": None},
        "rule": 0,
        "reason": "No weight",
    }
    assert MODEL.predict_proba(rows, output="carrier")[0].tolist() == [1, 0]
    assert "'carrier', 'price'" in repr(MODEL) and hash(MODEL) == hash(treegen.parse(PARCELS))


@seeds(12)
def test_written_tables_and_explanations_agree_with_the_oracle(seed):
    policy = Policy(seed, outputs=1 + seed % 3)
    model, rows = treegen.parse(policy.text), policy.rows()
    expected = list(map(policy.predict, rows))
    assert [each["prediction"] for each in model.explain(rows)] == expected
    write_table("out.parquet", predict_batches(model.program, [as_frame(rows)], AddedColumns()))
    written = parquet.read_table("out.parquet")
    if model.outputs[1:]:
        assert written.select(model.outputs).to_pylist() == expected
    else:
        assert written["prediction"].to_pylist() == expected


def test_a_missing_class_is_an_error_and_a_missing_number_is_left_out():
    assert "--output NAME" in run("evaluate", rows=LABELLED, expect=2).stderr
    classes = json.loads(run("evaluate", "--output", "carrier", "--json", rows=LABELLED).stdout)
    assert (classes["accuracy"], classes["unanswered"], classes["auc"]) == (0.75, 1, 1)
    assert {"actual": "post", "predicted": None, "rows": 1} in classes["confusion"]
    assert [(each["rule"], each["errors"]) for each in classes["rules"]] == [(0, 1), (1, 0), (2, 0)]
    numbers = MODEL.evaluate("t.csv", output="price")
    assert (numbers.rows, numbers.unanswered, numbers.mae) == (4, 2, 0.5)
    assert "No answer for 2 rows" in str(numbers) and "round(kg * 1.5, 2)" in str(numbers)


def test_diff_writes_and_scores_each_output():
    files = saved(PARCELS, "old.rules"), saved(PARCELS.replace("kg > 0", "kg > 2"), "new.rules")
    arguments = "diff", *files, "--data", saved(LABELLED)
    report = command(*arguments, "--flipped", "f.csv", expect=1).stdout
    assert "Accuracy of carrier: 75.00% before, 25.00% after." in report
    assert Path("f.csv").read_text().splitlines() == [
        "kg,country,carrier,price,old_carrier,new_carrier,old_price,new_price",
        "2,GB,post,4,post,,3,",
        "1,IS,ferry,9,ferry,,,",
    ]
    one = json.loads(command(*arguments, "--output", "price", "--json", expect=1).stdout)
    assert (one["flipped"], one["scores"]["mae"]) == (1, {"old": 0.5, "new": 0})


def test_where_takes_any_condition():
    table = saved("a,b,t,y\n1,2,xa,p\n1,3,Xb,q\n5,2,xa,p\n1,2,ya,q\n")
    where = 'a < b and starts_with(lower(t), "x")'
    assert "2 rows" in command("splits", table, "--target", "y", "--where", where).stdout
