"""`check --monotone` on rules written by hand."""

import itertools

import numpy as np
import pytest

import treegen
from tests.support.commands import treegen as run
from tests.support.places import EXAMPLES
from tests.support.policies import Policy

NUMBERS = "input x: number\ninput z: number\ninput t: text\ninput d: date\ninput b: boolean\n"


def verdict(rules, monotone="x=up", output="number", **options):
    model = treegen.parse(f"{NUMBERS}output y: {output}\n{rules}")
    found = [each for each in model.check(monotone=monotone, **options) if each.severity == "error"]
    return found[0].code if found else "proved"


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("return 1", "proved"),
        ("if x < 1:\n  return 0\nreturn 1", "proved"),
        ("if x is missing:\n  return 9\nif x < 1:\n  return 0\nreturn 1", "proved"),
        ("if x == 5:\n  return 0\nreturn 1", "not-monotone"),
        # Siblings are in order, and cousins are not.
        ("if x < 1:\n  if z < 0:\n    return 0\n  return 4\nif z < 0:\n  return 9\nreturn 3", "not-monotone"),
        ("if x < 1:\n  if z < 0:\n    return 0\n  return 4\nif z < 0:\n  return 1\nreturn 5", "proved"),
        ('if x < 1 and t != "a" or x < 3 and t == "a":\n  return 0\nreturn 1', "proved"),
        ("if x > 1 and z is missing:\n  return 0\nreturn 1", "not-monotone"),
        ("require x < 5\nif x < 1:\n  return 0\nif x < 2:\n  return missing\nreturn 1", "proved"),
        ("if x < 1:\n  return 2\nif x < 2:\n  return missing\nreturn 1", "not-monotone"),
        ("let high = x > 3\nif high:\n  return 1\nreturn 0", "proved"),
        ("let high = x > 3\nif high:\n  return 0\nreturn 1", "not-monotone"),
        ("require z is not missing\nif x > z:\n  return 1\nreturn 0", "proved"),
        ("require x > 0 and z >= 0\nif z / x > 0.4:\n  return 0\nreturn 1", "proved"),
        ("if z / x > 0.4:\n  return 0\nreturn 1", "not-monotone"),
        ("if abs(x) > 2:\n  return 1\nreturn 0", "not-monotone"),
        ("return round(max(9, x * 1.5) + z, 2)", "proved"),
        ("return x * z", "not-monotone"),
        ("require z > 0\nreturn x * z", "proved"),
        ("if x < 2:\n  return 5\nreturn 4 + x", "proved"),
        ("if x < 2:\n  return 7\nreturn 4 + x", "not-monotone"),
        ("return 20000000000 - min(max(x, 0), 1) * 0.01", "not-monotone"),
        ("require 0 < x < 9\nreturn 2 * x - x", "undecided"),
    ],
)
def test_verdicts(rules, expected):
    assert verdict(rules) == expected


@pytest.mark.parametrize(("name", "test"), [("d", 'd > "2024-01-01"'), ("d", "year(d) > 2024"), ("b", "b")])
def test_dates_and_booleans_have_an_order(name, test):
    rules = f"if {test}:\n  return 1\nreturn 0"
    assert [verdict(rules, {name: way}) for way in ("up", "down")] == ["proved", "not-monotone"]


def test_both_the_answer_and_the_probability_must_be_in_order():
    rules = 'if x < 1:\n  return "{}" counts {{"a": {}, "b": 5}}\nreturn "b" counts {{"a": 2, "b": 5}}'.format
    verdicts = [verdict(rules(*each), output="text", positive="a") for each in (("b", 1), ("b", 3), ("a", 1))]
    assert verdicts == ["proved", "not-monotone", "not-monotone"]


def test_the_command_shows_two_rows_that_the_model_bears_out(tmp_path):
    (path := tmp_path / "m.rules").write_text(
        "input income: number\ninput debt: number\noutput y: text\n"
        'if income <= 50 or debt > 9:\n  return "good"\nreturn "bad"'
    )
    shown = run("check", path, "--positive", "bad", "--monotone", "income=down", expect=1).stdout
    assert 'income = 50, debt = 9 gives "good"' in shown
    assert 'income = 51, debt = 9 gives "bad"' in shown
    assert "proved monotone" in run("check", path, "--positive", "bad", "--monotone", "income=up").stderr


@pytest.mark.parametrize(
    ("model", "flags", "message"),
    [
        ("golf", "--monotone wind=up --positive yes", "wind holds categories"),
        ("golf", "--monotone wnid=up --positive yes", "did you mean wind?"),
        ("golf", "--positive yes", "--positive goes with --monotone"),
        ("penguins", "--monotone bill_length_mm=up", "needs two classes or a number"),
        ("shipping", "--monotone kg=up", "choose one with --output"),
    ],
)
def test_bad_usage_is_explained(model, flags, message):
    assert message in run("check", EXAMPLES / f"{model}.rules", *flags.split(), expect=2).stderr


@pytest.mark.parametrize(("positive", "expected"), [(True, "proved"), (False, "not-monotone")])
def test_a_computed_boolean_is_judged_by_the_positive_class(positive, expected):
    assert verdict("return x > z", output="boolean", positive=positive) == expected


@pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")
@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20, 36))
def test_what_is_proved_of_a_generated_policy_holds_on_its_rows(seed):
    policy = Policy(seed, outputs=3, depth=2)
    model, rows = treegen.parse(policy.text), policy.rows()[:30]
    names = [each.name for each in model.program.inputs if each.kind != "text"]
    outputs = [each.name for each in model.program.outputs if each.is_regression]
    for name, output, sign in itertools.product(names, outputs[:1], (1, -1)):
        found = model.check(monotone={name: "up" if sign > 0 else "down"}, output=output, work_limit=20_000)
        if not [each for each in found if each.severity == "error" and each.code != "failed-expect"]:
            values = sorted({row[name] for row in rows} - {None})
            swept = [row | {name: value} for row in rows for value in values]
            for line in model.predict(swept)[output].to_numpy(float).reshape(len(rows), -1):
                known = (sign * line[~np.isnan(line)]).tolist()
                assert known == sorted(known)
