"""The rows of `expect` lines as probes."""

from dataclasses import replace

import pytest

import treegen
from treegen import verify as verifying

RULES = """
input x: number
input z: number
output y: text
if x == 777:
    if z > 5:
        return "rare"
    return "plain"
return "plain"
expect "rare" when x = 777, z = 9
"""


@pytest.fixture(autouse=True)
def probes_that_miss_the_rare_rule(monkeypatch):
    probe_rows = verifying.probe_rows

    def others(program, **options):
        probes = probe_rows(program, **options)
        kept = (probes.table.columns["x"].data != 777).nonzero()[0]
        return replace(probes, table=probes.table.take(kept))

    monkeypatch.setattr(verifying, "probe_rows", others)


def test_a_rule_that_only_an_expect_reaches_is_covered():
    assert 1 not in treegen.parse(RULES).verify().unreached
    assert 1 in treegen.parse(RULES.partition("expect")[0]).verify().unreached


@pytest.mark.parametrize(("old", "new"), [("'rare'", "'plain'"), ("> 5", "> 6")])
def test_an_export_is_held_to_its_answer_and_its_threshold(old, new):
    model = treegen.parse(RULES)
    sql = model.to_sql()
    assert model.verify(exports={"sql": sql}).agrees
    assert not model.verify(exports={"sql": sql.replace(old, new)}).agrees
