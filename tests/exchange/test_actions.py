"""A policy of actions on an outcome, in a workbook, in DMN and in SQL."""

import openpyxl
import pytest

import treegen
from tests.exchange.scorecards import CARD
from tests.support import programs
from tests.support.workbooks import (
    Editor,
    edited,
    exported,
    from_cells_alone,
    rules_with,
    saved_by_libreoffice,
)

ACTIONS = 'output action: text in {"approve", "refer", "decline"} for status in {"good", "bad"}'
TREE = f"""input debt: number
input home: text
{ACTIONS}

if home == "none":
    return "decline" because "No address"
elif debt > 5000:
    return "decline" counts {{"good": 4, "bad": 6}}
elif debt > 1000:
    return "refer" counts {{"good": 80, "bad": 20}}
else:
    return "approve" counts {{"good": 97, "bad": 3}}
"""
SCORECARD = rules_with(
    CARD,
    {
        'output status: text in {"bad", "good"}': ACTIONS,
        '"bad" rows 220': '"decline" rows 120\nelif chance_bad > 0.1:\n    return "refer" rows 100',
        '"good" rows 380': '"approve" rows 380',
    },
)
CODES = TREE.replace('"good"', "0").replace('"bad"', "1").replace("status", "`in default`")
POLICIES = {"tree": TREE, "scorecard": SCORECARD, "codes": CODES}


@pytest.mark.parametrize("name", POLICIES)
def test_a_workbook_comes_back_whole(name, tmp_path):
    model = treegen.parse(POLICIES[name])
    path = exported(model, tmp_path)
    assert treegen.import_file(path).to_text() == model.to_text()
    assert from_cells_alone(path) == model


def test_a_workbook_comes_back_from_libreoffice(soffice, tmp_path):
    models = {name: treegen.parse(text) for name, text in POLICIES.items()}
    paths = [exported(model, tmp_path, name) for name, model in models.items()]
    saved = saved_by_libreoffice(soffice, paths, tmp_path / "saved")
    assert list(map(treegen.import_file, saved)) == list(models.values())


def test_the_evidence_is_of_the_outcome(tmp_path):
    table = Editor(openpyxl.load_workbook(exported(treegen.parse(TREE), tmp_path)))
    wanted = {"Rule": 3, "debt": "> 1000", "action": "refer", "Cases": 100, "% good": 0.8, "% bad": 0.2}
    assert table.row(3) == wanted


def test_an_edited_action_keeps_the_counts_and_edited_rates_renew_them(tmp_path):
    def edit(table):
        table.type(2, {"action": "refer"})
        table.type(3, {"% good": 0.75, "% bad": 0.25})

    changes = {'"decline" counts': '"refer" counts', '80, "bad": 20': '75, "bad": 25'}
    assert treegen.import_file(edited(tmp_path, edit, treegen.parse(TREE))).to_text() == rules_with(
        TREE, changes
    )


def test_a_rate_of_an_action_is_refused(tmp_path):
    def edit(table):
        table.cell(0, "% bad").value = "% decline"

    with pytest.raises(treegen.ModelImportError, match="decline is not a listed value of status"):
        treegen.import_file(edited(tmp_path, edit, treegen.parse(TREE)))


@pytest.mark.parametrize("dialect", [None, "sqlite", "duckdb", "postgres", "mysql"])
def test_dmn_and_sql_give_the_actions(dialect, tmp_path):
    model = treegen.parse(TREE)
    path = tmp_path / ("policy.sql" if dialect else "policy.dmn")
    path.write_text(model.to_sql(dialect=dialect) if dialect else model.to_dmn())
    back, rows = treegen.import_file(path, dialect=dialect), programs.rows_for(model.program)
    assert list(map(back.predict_one, rows)) == list(map(model.predict_one, rows))


def test_the_probabilities_in_sql_come_back_as_outputs(imported):
    back = imported(treegen.parse(TREE).to_sql(dialect="duckdb", table="t", proba=True), dialect="duckdb")
    answers = [tuple(back.predict_one({"debt": 2000, "home": home}).items()) for home in ("rent", "none")]
    assert answers == [
        (("prediction", "refer"), ("proba_good", 0.8), ("proba_bad", 0.2)),
        (("prediction", "decline"), ("proba_good", None), ("proba_bad", None)),
    ]
