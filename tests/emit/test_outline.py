import re

import pytest
from hypothesis import given

from tests.support.programs import deep_program, programs
from tests.support.stories import flags, numbered
from treegen.emit.outline import to_outline
from treegen.errors import ExportError
from treegen.rules.ast import queries
from treegen.rules.syntax.parser import parse_program


@given(programs())
def test_every_rule_is_listed_once(program):
    numbers = re.findall(r"rule (\d+)\)", to_outline(program))
    assert sorted(map(int, numbers)) == list(range(1, len(queries.rules(program)) + 1))


def test_chain_is_parted_where_its_subject_changes_and_means_are_weighted():
    program = parse_program(
        "input a: number\ninput b: boolean\noutput y: number\n"
        "if a <= 1:\n  return 10 rows 2\nelif a <= 2:\n  return 20 rows 2\n"
        "elif b:\n  return 30 rows 3\nelse:\n  return 70 rows 1"
    )
    assert to_outline(program) == (
        "What is y? (mean 27.5, 8 cases)\n"
        "├─ a is at most 1 → 10.0 (2 cases, rule 1)\n"
        "├─ a is more than 1 but at most 2 → 20.0 (2 cases, rule 2)\n"
        "└─ a is more than 2 * (mean 40.0, 4 cases)\n"
        "   ├─ b: yes → 30.0 (3 cases, rule 3)\n"
        "   └─ b: no * → 70.0 (1 case, rule 4)\n"
        "\n"
        "* Also if the value is unknown.\n"
        "The cases are rows of the training data.\n"
    )


def test_last_edge_names_the_categories_that_can_still_come():
    program = parse_program(
        'input sky: text in {"sun", "rain", "fog"}\noutput y: number\n'
        'if sky != "rain":\n  if sky == "sun":\n    return 1\n  return 2\nreturn 3'
    )
    assert re.findall("─ (.*?)(?: →.*)?\n", to_outline(program)) == [
        "sky is sun or fog †",
        "sky is sun",
        "sky is fog †",
        "sky is rain *",
    ]


def test_long_rule_list_stays_flat():
    lines = to_outline(numbered(flags(500), [f"f{index}" for index in range(500)])).splitlines()
    assert lines[-2:] == ["├─ otherwise, if f499: yes → 500 (rule 500)", "└─ otherwise → 0 (rule 501)"]


def test_depth():
    assert to_outline(deep_program()).count("→") == 1001
    assert to_outline(deep_program(), 0) == "What is y? … 1,001 more rules\n"
    with pytest.raises(ExportError, match="0 or more"):
        to_outline(deep_program(1), -1)


def test_the_unnamed_values_of_a_long_list_are_worded_and_not_marked():
    towns = ", ".join(f'"t{number}"' for number in range(20))
    program = parse_program(
        f"input town: text in {{{towns}}}\ninput x: number\noutput y: number\n"
        'if x > 0:\n    if town == "t1":\n        return 1\n    return 2\n'
        'if town == "t2":\n    return 3\nreturn 4'
    )
    assert "town is t1 or something else * → 4" in to_outline(program)
