"""`recipe` and `grown` lines, and blocks under an `else`."""

import json

import pytest

import treegen

HEAD = 'input x: number\noutput y: text in {"bad", "good"}\n'
WHOLE = """\
treegen 3

input x: number

output y: text in {"bad", "good"}

# Agreed with the regulator.
recipe ignore zip, `first name`, of  # Personal
recipe ordered grade in {"C", "A"}
recipe monotone x down, up up for "bad"
recipe class_weight {"bad": 3}
recipe algorithm "cart"
recipe cp 0.02

require x > 0

if x > 9:
    grown
    return "bad"
else:
    # Every quarter.
    grown "0123456789ab" with only x, z and max_leaves 3
    if x > 3:
        return "bad"
    else:
        if x > 2:
            return "good"
        else:
            return "bad"
"""


def test_the_statements_read_back_as_text_and_as_json():
    model = treegen.parse(WHOLE)
    assert str(model) == str(treegen.parse(model.to_json())) == WHOLE
    assert model.predict({"x": [0, 1, 2.5, 5, 10]}).tolist() == [None, "bad", "good", "bad", "bad"]


def test_a_flag_may_be_spelt_as_on_the_command_line():
    text = str(treegen.parse(f"{HEAD}recipe max-leaves 8\nrecipe algorithm cart\nlearn"))
    assert 'recipe max_leaves 8\nrecipe algorithm "cart"\n' in text


def test_only_version_3_keeps_a_block_under_an_else():
    rules = 'if x > 2:\n  return "bad"\nelse:\n  if x > 1:\n    return "good"\n  else:\n    return "bad"'
    flat, nested = (treegen.parse(f"treegen {version}\n{HEAD}{rules}") for version in (2, 3))
    assert flat == nested
    assert ["elif" in str(model) for model in (flat, nested)] == [True, False]


def test_a_mark_after_an_override_is_on_the_rest():
    model = treegen.parse(f'{HEAD}if x > 2:\n  return "bad"\ngrown\nreturn "good"')
    assert str(model).endswith('else:\n    grown\n    return "good"\n')


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("recipe ignor x", "(?s)3:8: .* no setting ignor.*did you mean ignore"),
        ('recipe ignore "x"', "3:8: .* not how ignore is written"),
        ("recipe monotone x", "not how monotone is written"),
        ("recipe monotone x up, x down", "a column is named twice"),
        ("recipe monotone x up for bad", "bad is not a value"),
        ("recipe max_leaves 2.5", "3:19: .* max_leaves must be a whole number"),
        ('recipe algorithm "crat"', "did you mean cart"),
        ('recipe costs {"bad": 2}', "costs is no part of a recipe"),
        ('recipe cutoff 0.2 for "bad"', "pick the actions `for` an outcome"),
        ('recipe ordered x in {"a"}', 'x is a number, and "a" is not'),
        ("recipe seed 1 of z", "z is not an output"),
        ("recipe seed 1\nrecipe seed 2", "4:1: .* seed is set twice; line 3"),
        ("grown with ignore x", "would hold for more than the block"),
        ("grown\ngrown", "marked twice"),
        ('if x > 1:\n  return "bad"\ngrown\nelse:\n  return "bad"', "this `else` follows no `if`"),
        ("if x > 1:\n  grown", "no rule follows this `grown`"),
        ("let a:\n  grown\n  return 1", "`grown` belongs to the main decision"),
    ],
)
def test_a_faulty_line_is_refused_at_its_place(lines, message):
    with pytest.raises(treegen.TreegenError, match=message):
        treegen.parse(f'{HEAD}{lines}\nreturn "good"')


@pytest.mark.parametrize(
    "setting",
    [
        {"name": "seed 1\nreturn"},
        {"name": "ordered"},
        {"name": "monotone", "columns": ["x"], "values": ["up\nreturn"]},
        {"name": "class_weight", "values": ["bad", 1, "good"]},
    ],
)
def test_a_faulty_setting_in_json_is_refused(setting):
    document = json.loads(treegen.parse(WHOLE).to_json()) | {"recipe": [setting]}
    with pytest.raises(treegen.TreegenError, match=r"\$\.recipe\[0\]"):
        treegen.parse(json.dumps(document))
