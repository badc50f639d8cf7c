"""Warnings about categories are given only where they matter."""

import pytest

import treegen
from tests.tables.samples import command, notices, saved

pytestmark = pytest.mark.usefixtures("scratch_folder")

MODEL = treegen.parse('input c: text in {"a", "b"}\noutput y: number\nif c == "a":\n return 1\nreturn 0\n')


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(("value", "rows", "is_told"), [("z", 1, False), ("z", 10, True), ("A", 1, True)])
def test_unseen_values_are_told_of_if_they_are_many_or_nearly_known(value, rows, is_told):
    cells = [value] * rows + ["a"] * (1000 - rows)
    with notices() as told:
        assert MODEL.predict({"c": cells}).sum() == 1000 - rows
    assert len(told) == is_told
    done = command("predict", saved(MODEL.to_text(), "m.rules"), saved("\n".join(["c", *cells])))
    assert (f'unseen by the model: "{value}"' in done.stderr) == is_told


def test_odd_spellings_are_told_of_only_in_columns_that_the_tree_uses():
    rows = (
        f"{['red', 'Red', 'blue'][row % 3]},{['Oslo', 'oslo', 'NA', 'Rome'][row % 4]},{'aab'[row % 3]}\n"
        for row in range(60)
    )
    path = saved("colour,city,y\n" + "".join(rows))
    message = command("fit", path, "--target", "y").stderr
    assert 'column colour has both "Red" and "red"' in message
    assert "column city" not in message
    with pytest.warns(treegen.TreegenWarning, match="column colour has both"):
        treegen.TreeClassifier().fit(path, "y")
