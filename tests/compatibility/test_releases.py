"""What each release could read and do still works. Add a folder for a release; never edit an old one."""

import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer

import treegen
from tests.support.places import EXAMPLES
from treegen.cli.app import COMMANDS, application
from treegen.rules.stamp import is_stamped

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")
HERE = Path(__file__).parent


def each(pattern):
    paths = sorted(HERE.glob(f"[0-9]*/{pattern}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.relative_to(HERE).as_posix())


@pytest.mark.slow
@each("*.answers.jsonl")
def test_rule_files_give_their_answers(path):
    model = treegen.load(path.with_name(path.name.replace("answers.jsonl", "rules")))
    cases = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    rows = [case["row"] for case in cases]
    for found, case in zip(model.explain(rows), cases, strict=True):
        # `exp` can differ in its last bit between machines.
        answer = case["prediction"]
        assert found["prediction"] == (pytest.approx(answer, rel=1e-15) if type(answer) is float else answer)
        assert (found["rule"], found["reason"]) == (case["rule"], case["reason"])
    if "probabilities" in cases[0]:
        shares = np.array([case["probabilities"] for case in cases], dtype=float)
        np.testing.assert_allclose(model.predict_proba(rows), shares, rtol=1e-15)
    assert model.verify(rows).agrees


@each("*.rules")
def test_rule_files_open_whole(path):
    text = path.read_text(encoding="utf-8")
    printed = treegen.parse(text).to_text()
    assert treegen.parse(printed) == treegen.parse(text)
    assert re.findall("#.*", printed) == re.findall("#.*", text)


@each("*.json")
def test_json_exports_open_whole(path):
    assert treegen.load(path).to_text() == treegen.load(path.with_suffix(".rules")).to_text()


@each("*.xlsx")
def test_workbooks_open_whole(path):
    rules = treegen.load(path.with_suffix(".rules"))
    opened = treegen.import_file(path)
    assert opened == rules
    comments = [each for each in re.findall("#.*", rules.to_text()) if not each.startswith("# Checksum")]
    assert set(comments) <= set(re.findall("#.*", opened.to_text()))


@each("edited/*.xlsx")
def test_edited_workbooks_give_the_same_rules(path):
    assert treegen.import_file(path) == treegen.load(path.with_suffix(".rules"))


@each("learned.rules")
def test_a_learned_file_is_still_known_to_be_unedited(path):
    assert is_stamped(path.read_text(encoding="utf-8"), "learned")


@each("estimators.pickle")
def test_pickled_estimators_open_whole(path):
    table = EXAMPLES / "penguins.csv"
    for tree, recorded in pickle.loads(path.read_bytes()):
        assert tree.get_params() == type(tree)().get_params() | recorded["parameters"]
        assert tree.rules_.to_text() == recorded["rules"]
        assert tree.predict(table).tolist() == recorded["predictions"]
        for name, value in recorded["attributes"].items():
            np.testing.assert_equal(getattr(tree, name), value)


@pytest.mark.slow
@each("script.py")
def test_programs_run(path, tmp_path):
    command = [sys.executable, path, EXAMPLES]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@each("flags.txt")
def test_commands_keep_their_flags(path):
    commands = typer.main.get_command(application(COMMANDS)).commands
    for name, *flags in map(str.split, path.read_text(encoding="utf-8").splitlines()):
        assert set(flags) <= {flag for parameter in commands[name].params for flag in parameter.opts}
