import csv
import io

import numpy as np
import pytest

import treegen
from tests.analysis import small
from tests.analysis.small import ENSEMBLE, where
from tests.conformance.runners import decision_table
from tests.support.policies import Policy
from tests.support.programs import deep_program
from tests.support.stories import PARCEL
from treegen.emit.disjoint_table import to_table
from treegen.errors import ExportError, TreegenWarning
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.syntax.parser import parse_program


def rows_of(program, **options):
    return list(csv.DictReader(io.StringIO(to_table(program, **options), newline="")))


@pytest.mark.filterwarnings("ignore:the table leaves out")
@pytest.mark.parametrize("seed", range(30))
def test_each_row_holds_for_just_the_inputs_of_its_rule(seed):
    program = small.small_program(seed, lets=seed % 3 == 1)
    numbers = np.zeros(small.GRID.size, dtype=int)
    for row in rows_of(program, raw=True):
        numbers += where(row["when"], program) * int(row["rule"])
    assert (numbers == Evaluator(program).run(small.GRID).rule + 1).all()


def test_bounds_are_merged_and_evidence_is_shown():
    program = small.parsed(
        'let u = x / y\nif x <= 1:\n    return "a" counts {"a": 3, "b": 1}\nif x <= 5:\n    if u > 2:\n'
        '        return "b" because "too much"\n    return "a" rows 7\nreturn "b"\n'
    )
    assert to_table(program).splitlines() == [
        "rule,when,prediction,support,confidence,reason,where",
        "1,x <= 1,a,4,0.75,,",
        "2,1 < x <= 5 and u > 2,b,,,too much,u = x / y",
        "3,1 < x <= 5 and (u <= 2 or u is missing),a,7,,,u = x / y",
        "4,x > 5 or x is missing,b,,,,",
    ]


def test_a_policy_has_columns_for_each_output_and_its_formulas():
    assert to_table(parse_program(PARCEL)).splitlines() == [
        "rule,when,prediction_carrier,formula_carrier,prediction_price,formula_price,"
        "support,confidence,reason,where",
        "0,weight_kg <= 0 or weight_kg is missing,,missing,,missing,,,Weigh it,",
        '1,"weight_kg > 0 and starts_with(postcode, ""HS"")",ferry,,,'
        '"round(base * 1.5, 2)",,,,base = weight_kg * 1.1',
        '2,"weight_kg > 0 and (not starts_with(postcode, ""HS"") or '
        'starts_with(postcode, ""HS"") is missing)",post,,,base,,,,base = weight_kg * 1.1',
    ]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the table leaves out")
@pytest.mark.parametrize("seed", range(15))
def test_a_policys_table_gives_its_oracles_answers(seed):
    policy = Policy(seed)
    read = decision_table(treegen.parse(policy.text))
    for row in policy.rows(20):
        assert read(row) == (policy.predict(row), policy.decide(row)[1:]), policy.text


def test_text_stays_text_in_a_spreadsheet_unless_raw():
    program = small.parsed('if -1 < x < 1:\n    return "=1+1" because "@SUM(A1)"\nreturn "a,\\n\\"b"\n')
    first, second = rows_of(program)
    assert (first["when"], first["prediction"], first["reason"]) == ("'-1 < x < 1", "'=1+1", "'@SUM(A1)")
    assert second["prediction"] == 'a,\n"b'
    assert rows_of(program, raw=True)[0]["prediction"] == "=1+1"


def test_a_dead_rule_is_left_out_with_a_warning_and_the_numbers_stay():
    program = small.parsed('if x > 1:\n    return "a"\nif x > 2:\n    return "b"\nreturn "c"\n')
    with pytest.warns(TreegenWarning, match="leaves out 1 rule"):
        assert [row["rule"] for row in rows_of(program)] == ["1", "3"]


def test_one_leaf_and_a_thousand_levels():
    assert rows_of(small.parsed("return -2\n", output="z: number"))[0]["when"] == "true"
    assert rows_of(deep_program())[500]["when"] == "499.5 < x <= 500.5"


def test_an_ensemble_is_refused():
    with pytest.raises(ExportError, match="single tree"):
        to_table(small.parsed(ENSEMBLE.replace("of sum", "of mean") + "return risk\n", output="z: number"))
