"""`--output` names one of a model's outputs or a file, and an output's name never becomes a file."""

import json
from pathlib import Path

import pytest

from tests.support.commands import treegen
from tests.support.places import EXAMPLES

SHIPPING, GOLF, GAMES = EXAMPLES / "shipping.rules", EXAMPLES / "golf.rules", EXAMPLES / "golf.csv"
pytestmark = pytest.mark.usefixtures("scratch_folder")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["export", SHIPPING, "--to", "python", "--output", "price"], "goes with the target sql"),
        (["export", SHIPPING, "--to", "svg", "--output", "prise"], "goes with the target sql"),
        (["export", SHIPPING, "--to", "sql", "--output", "prise"], "did you mean price"),
        (["export", GOLF, "--to", "sql", "--output", "play"], "only output"),
        (["predict", GOLF, GAMES, "--output", "play"], "only output"),
        (["simplify", SHIPPING, "--output", "price"], "such as price.rules"),
        (["refit", GOLF, GAMES, "--output", "play"], "such as play.rules"),
        (["fit", GAMES, "-t", "play", "--output", "play"], "such as play.rules"),
        (["distill", GOLF, GAMES, "--max-leaves", 2, "--output", "play"], "such as play.rules"),
        (["report", GOLF, GAMES, "--output", "play"], "only output"),
    ],
)
def test_no_file_is_named_after_an_output(arguments, words):
    assert words in treegen(*arguments, expect=2).stderr
    assert list(Path().iterdir()) == [Path("m.rules")]


@pytest.mark.parametrize(
    ("model", "name"), [(GOLF, "out"), (SHIPPING, "out.json"), (SHIPPING, "./price.json")]
)
def test_any_other_name_is_the_file(model, name):
    treegen("export", model, "--to", "json", "--output", name)
    assert json.loads(Path(name).read_text())["format"] == "treegen"
