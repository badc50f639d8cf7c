"""A lookup's keys and values may be named constants."""

import treegen

TEXT = """treegen 2

input plan: text

let limit = 500
let usual = "basic"

output credit: number

return coalesce(lookup(plan, {usual: limit, "plus": 900}), 0)
"""
MODEL = treegen.parse(TEXT)


def test_every_target_uses_the_constants():
    assert MODEL.predict({"plan": ["basic", "plus", "other"]}).tolist() == [500, 900, 0]
    assert MODEL.verify().agrees
    assert MODEL.check() == []


def test_the_names_survive_printing_json_and_a_workbook(tmp_path):
    (tmp_path / "rules.xlsx").write_bytes(MODEL.to_xlsx())
    assert MODEL.to_text() == treegen.parse(MODEL.to_json()).to_text() == TEXT
    assert treegen.import_file(tmp_path / "rules.xlsx").to_text() == TEXT


def test_a_constant_may_be_defined_below_the_lookup():
    model = treegen.parse(
        'input t: text\nlet n = lookup(t, {"a": top})\nlet top = 7\noutput y: number\nreturn n'
    )
    assert model.predict_one({"t": "a"}) == 7


def test_diff_follows_the_constants():
    (change,) = MODEL.diff(treegen.parse(TEXT.replace("500", "600"))).changes
    assert (change.example, change.old, change.new) == ({"plan": "basic"}, 500, 600)
    assert MODEL.diff(treegen.parse(TEXT.replace("usual: limit", '"basic": 500'))).equal
