"""Scores that have formulas in place of trees. The conformance corpus runs one on every target."""

import math
import pickle

import numpy as np
import pytest

import treegen
from tests.support import engines
from treegen.editor.document import Document
from treegen.errors import ExportError
from treegen.rules.diagnostics import RuleError

HEAD = 'input x: number\ninput kind: text\noutput y: text in {"a", "b"}\n'
TREES = "score raw = sum:\n  tree:\n    if x > 0:\n      return 2\n    else:\n      return -1\n"
CHAIN = f"""{HEAD}
score model in {{"a", "b"}} = 1 - share, share
let share = (first + 0.5) / 2
score first = sigmoid of doubled - 1  # the curve
let doubled = 2 * raw
{TREES}
return model
"""
ROWS = [{"x": 1.0, "kind": "k"}, {"x": None, "kind": None}]


def sigmoid(margin):
    return 1 / (1 + math.exp(-margin))


def test_scores_and_lets_read_each_other_in_any_order():
    model = treegen.parse(CHAIN)
    shares = [(sigmoid(3) + 0.5) / 2, (sigmoid(-3) + 0.5) / 2]
    np.testing.assert_allclose(model.predict_proba(ROWS), [[1 - share, share] for share in shares])
    assert model.predict(ROWS).tolist() == [model.predict_one(row) for row in ROWS] == ["b", "a"]


def test_a_formula_makes_a_file_version_3_and_reads_back(tmp_path):
    model = treegen.parse(CHAIN)
    assert model.to_text().startswith("treegen 3\n")
    assert '"version": 3' in model.to_json()
    (tmp_path / "model.json").write_text(model.to_json())
    for copy in (treegen.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert copy.to_text() == treegen.parse(model.to_text()).to_text() == model.to_text()


def test_no_word_is_reserved():
    text = "input of: number\nlet sum = coalesce(of, 0)\nscore mean = exp of sum\nscore exp = sum\n"
    model = treegen.parse(f"{text}output y: number\nreturn mean + exp\n")
    assert model.predict_one({"of": 0}) == 1
    assert treegen.parse(model.to_text()) == model


@pytest.mark.parametrize("engine", engines.ENGINES)
def test_every_link_takes_formulas_on_every_engine(engine):
    model = treegen.parse(
        """input x: number
input kind: text
output y: text in {"a", "b", "c"}
let known = coalesce(x, 0.5)
score three in {"a", "b", "c"} = softmax of known, coalesce(lookup(kind, {"k": 2}), 0), -known
score two in {"c", "a"} = sigmoid of three_a * 4 - growth
score growth = exp of min(known, 3)
if three_b > 0.7:
    return "b"
elif growth > 2:
    return three
else:
    return two
"""
    )
    rows = [{"x": x, "kind": kind} for x in (None, -2, 0, 0.3, 1, 900) for kind in ("k", "other")]
    assert set(model.predict(rows)) == {"a", "b", "c"}
    report = model.verify(rows, db=engines.url(engine))
    assert report.agrees, str(report)


def test_infinities_leave_a_score_finite():
    model = treegen.parse(
        "input x: number\ninput z: number\noutput y: number\n"
        "score s = coalesce(x, 0) - coalesce(z, 0)\nreturn s\n"
    )
    rows = [{"x": math.inf, "z": 0}, {"x": math.inf, "z": math.inf}, {"x": 0, "z": math.inf}]
    assert model.predict(rows).tolist() == [model.predict_one(row) for row in rows] == [1e299, 0, -1e299]
    assert model.verify(rows, db="duckdb").agrees


@pytest.mark.parametrize(
    ("lines", "code", "message"),
    [
        ("score s = x * 2", "bad-score", "this formula can be"),
        ("score s = 1 / raw", "bad-score", "this formula can be"),
        ("let r = sqrt(raw)\nscore s = r", "bad-score", "this formula can be"),
        (
            "let r:\n  if x > 0:\n    return 1\n  return missing\nscore s = r",
            "bad-score",
            "this formula can be",
        ),
        ("score s = raw, raw", "bad-score", "takes 1 formula, and has 2"),
        ('score s in {"a", "b"} = raw', "bad-score", "takes 2 formulas, and has 1"),
        ("score s = raw > 1", "wrong-type", "must be a number"),
        ("score s = s + 1", "cycle", "s reads s"),
        ('let r = s_b\nscore s in {"a", "b"} = sigmoid of r', "cycle", "form a cycle"),
        ("score s = log of raw", "unknown-name", "unknown link log"),
        ("score s = mean\n  tree:\n    return 1", "syntax", "expected `:`"),
        (
            "score s = 1\nscore t = sum:\n  tree:\n    if s > 0:\n      return 1\n    return 0",
            "cycle",
            "cannot test",
        ),
    ],
)
def test_errors(lines, code, message):
    with pytest.raises(RuleError) as raised:
        treegen.parse(f'{HEAD}{TREES}{lines}\nreturn "a"\n')
    first = raised.value.diagnostics[0]
    assert (first.code, message in first.message) == (code, True), str(raised.value)


def test_diff_tells_a_changed_formula_from_a_renamed_one():
    model = treegen.parse(CHAIN)
    same = model.diff(treegen.parse(CHAIN.replace("first", "other").replace("raw", "total")))
    assert not (same.changes or same.undecided)
    for old, new in (
        ("doubled - 1", "doubled - 9"),
        ("return 2", "return 0"),
        ("1 - share, share", "share, 0.5"),
    ):
        assert model.diff(treegen.parse(CHAIN.replace(old, new))).equal is not True


def test_check_and_simplify_know_only_that_a_probability_is_at_most_1():
    tests = 'if model_b > 1:\n    return "a"\nelif model_b > 0.3:\n    return "b"\nelse:\n    return "a"\n'
    model = treegen.parse(CHAIN.replace("return model\n", tests).replace("input kind: text\n", ""))
    assert [found.code for found in model.check()] in (["unreachable"], ["constant-condition"])
    shorter = model.simplify()
    assert "model_b > 1" not in shorter.to_text()
    assert shorter.predict_proba(ROWS).tolist() == model.predict_proba(ROWS).tolist()


def test_a_rename_reaches_formulas_but_not_a_link():
    document = Document("model.rules", CHAIN.replace("doubled", "sigmoid"))
    edits = document.renamed(document.declarations["value", "sigmoid"], "twice")
    assert sorted((edit.at.line, edit.at.column) for edit in edits) == [(7, 26), (8, 5)]


@pytest.mark.parametrize("export", ["to_dmn", "to_xlsx", "to_questions", "to_html", "to_svg", "to_table"])
def test_a_target_for_single_trees_refuses_a_formula_score(export):
    model = treegen.parse(f'{HEAD}score s in {{"a", "b"}} = sigmoid of coalesce(x, 0)\nreturn s\n')
    with pytest.raises(ExportError, match="uses the score `s`"):
        getattr(model, export)()
