import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given

import treegen
from tests.analysis import small
from tests.support.programs import deep_program, programs, rows_for, wide_program
from treegen.analysis.diff import diff
from treegen.analysis.simplify import simplify
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import same_program
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Table
from treegen.rules.stamp import stamped
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program


def body_of(program):
    return format_program(program).split("\n\n", 2)[2]


def assert_same_outcome(program, result, table):
    before, after = (
        Evaluator(each).run(table) for each in (program, parse_program(format_program(result.program)))
    )
    assert before.values() == after.values()
    assert before.reasons() == after.reasons()
    if not program.output.is_regression and not result.changes_probabilities:
        assert np.array_equal(before.probabilities(), after.probabilities())


@given(small.SEEDS)
def test_no_answer_changes_and_nothing_is_left_to_do(seed):
    program = small.small_program(seed)
    result = simplify(program)
    assert_same_outcome(program, result, small.GRID)
    assert len(small.rules_reached(result.program)) == len(queries.rules(result.program))
    assert same_program(simplify(result.program).program, result.program)
    assert diff(program, result.program).equal
    rules = queries.rules(program)
    live = sum(rules[index].support for index in small.rules_reached(program))
    assert sum(rule.support for rule in queries.rules(result.program)) == live


@pytest.mark.slow
@given(small.SEEDS)
def test_no_answer_changes_with_lets_or_too_little_work(seed):
    program = small.small_program(seed, lets=True)
    for work_limit in (5, 100_000):
        assert_same_outcome(program, simplify(program, work_limit=work_limit), small.GRID)


@given(programs(scores=True, depth=2) | programs(depth=2))
def test_any_program_keeps_its_answers_and_every_comment(program):
    result = simplify(program, work_limit=100_000)
    assert_same_outcome(program, result, Table.from_rows(program.inputs, rows_for(program, 200)))
    comments = [
        Counter(re.findall('# note|## 日本語|# "quoted"', format_program(each)))
        for each in (program, result.program)
    ]
    assert comments[0] == comments[1]


def test_implied_tests_go_and_neighbours_add_their_counts():
    result = simplify(
        small.parsed(
            """if x < 1:
    return "a" counts {"a": 3, "b": 1}
# the middle
elif x >= 1 and x < 2:
    return "a" counts {"a": 5}  # pure
elif x < 0:  # stale
    return "c" because "old policy"
elif x >= 2 and not f:
    return "b"
else:
    return "b" because "by default"
""",
            inputs="x: number, f: boolean",
        )
    )
    assert body_of(result.program) == (
        """# the middle
if x < 2:
    # pure
    return "a" counts {"a": 8, "b": 1}
# stale
elif x >= 2 and not f:
    return "b"
else:
    return "b" because "by default"
"""
    )
    assert queries.labels(result.program) == ("a", "b", "c")
    assert "Probabilities change" in str(result) and "old policy" in str(result)


def test_listed_values_that_cannot_arrive_go():
    body = small.chain('c == "a"', 'c in {"a", "b"} and not f and c != "a"')
    result = simplify(small.parsed(body, inputs="c: text, f: boolean"))
    assert 'elif c == "b" and not f:' in body_of(result.program)


def test_merging_equal_shares_changes_no_probability():
    body = 'if x > 0:\n    return "a" counts {"a": 3, "b": 1}\nreturn "a" counts {"a": 6, "b": 2}\n'
    result = simplify(small.parsed(body))
    assert body_of(result.program) == 'return "a" counts {"a": 9, "b": 3}\n'
    assert "Probabilities" not in str(result)


def test_holes_stay_apart_and_a_tidy_file_is_untouched():
    program = small.parsed(
        'if not (x > 0 or y > 0):\n    learn\nelif x > 5:\n    learn\nelse:\n    return "a"\n'
    )
    result = simplify(program)
    assert same_program(result.program, program) and str(result) == "Nothing to simplify."


@pytest.mark.parametrize("added", ["", 'expect "z" when x = 0\n'])
def test_the_checksum_goes_and_other_comments_stay(added):
    learned = format_program(stamped(small.parsed(small.chain("x > 1", "x > 2") + "# last\n"), "learned"))
    text = format_program(simplify(parse_program(learned + added)).program)
    assert "Checksum" in learned and "Checksum" not in text and "# last" in text


def test_a_list_of_classes_that_is_added_has_those_of_a_score_that_only_gets_tested():
    score = small.ENSEMBLE.replace("risk =", 'risk in {"low", "high"} =')
    result = simplify(small.parsed(score + small.chain("risk_high > 0.5", "risk_high > 0.6")))
    assert queries.labels(parse_program(format_program(result.program))) == ("r0", "r1", "z", "low", "high")
    assert 'a probability of 0 for "low", "high"' in str(result)


def test_big_trees():
    assert same_program(simplify(deep_program()).program, deep_program())
    wide = wide_program(1000)
    shorter = simplify(wide).program
    assert len(queries.rules(shorter)) < 800 and diff(wide, shorter).equal


@pytest.mark.parametrize("override", ["", 'if x > 5:\n  return "a"\n'])
def test_it_says_when_a_rule_loses_the_probabilities_of_a_score(override):
    model = treegen.parse(
        'input x: number\noutput y: text in {"a", "b"}\n'
        'score s in {"a", "b"} = sigmoid of sum:\n  tree:\n    if x > 0:\n'
        f'      return 1\n    return -1\n{override}if s_b > 0.5:\n  return "a"\nreturn "a"'
    )
    with pytest.warns(treegen.TreegenWarning, match="a score is no longer tested"):
        model.simplify()
