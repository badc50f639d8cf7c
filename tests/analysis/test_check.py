import re

import pytest
from hypothesis import given

import treegen
from tests.analysis import small
from tests.analysis.small import ENSEMBLE, chain
from tests.support.places import EXAMPLES
from tests.support.programs import deep_program, programs, rows_for, wide_program
from treegen.analysis.check import check
from treegen.rules.ast import queries
from treegen.rules.ast.walk import terminals, visit_branches
from treegen.rules.diagnostics import Source
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program


def faults(body, rows=None, work_limit=10**6, **declarations):
    """Each diagnostic as `LINE SEVERITY MESSAGE`. By default the body starts on line 4."""
    text = small.written(body, **declarations)
    program = parse_program(text)
    table = None if rows is None else Table.from_rows(program.inputs, rows)
    found = check(program, Source("m.rules", text), table, work_limit=work_limit)
    return [f"{each.line} {each.severity} {each.message}" for each in found]


def rules_called_dead(program):
    """The program as it reads back, and the rules in or under a branch that `check` calls unreachable."""
    program = parse_program(format_program(program))
    lines = {each.line for each in check(program) if "unreachable" in each.message}
    roots = [visit.branch.body for visit in visit_branches(program.root) if visit.branch.at.line in lines]
    dead = {id(end) for root in roots for end in terminals(root)}
    return program, {index for index, rule in enumerate(queries.rules(program)) if id(rule) in dead}


@given(small.SEEDS)
def test_the_branches_called_unreachable_are_just_those_that_no_input_reaches(seed):
    program, dead = rules_called_dead(small.small_program(seed))
    assert dead == set(range(len(queries.rules(program)))) - small.rules_reached(program)


@pytest.mark.slow
@given(programs(scores=True, depth=2) | programs(depth=2))
def test_no_row_reaches_a_branch_called_unreachable(program):
    program, dead = rules_called_dead(program)
    assert dead.isdisjoint(
        small.rules_reached(program, Table.from_rows(program.inputs, rows_for(program, 300)))
    )


def test_a_shadowed_branch_names_just_the_line_that_shadows_it():
    assert faults(chain("x < 5", "y > 0", "x < 10", "x < 7")) == [
        "10 warning this branch is unreachable: line 8 shadows it"
    ]


def test_several_lines_can_shadow_a_branch_together():
    assert faults(chain("x < 5", "y > 0", "x >= 5", "1 < x < 9")) == [
        "10 warning this branch is unreachable: lines 4 and 8 shadow it"
    ]


def test_the_shadow_is_found_in_a_long_chain():
    arms = [f"x == {number} and y == {number % 7}" for number in range(300)]
    assert faults(chain(*arms, "x == 150 and 2.5 < y <= 3 and y >= 3")) == [
        "604 warning this branch is unreachable: line 304 shadows it"
    ]


def test_an_else_that_only_missing_values_reach_is_alive():
    assert faults(chain("x < 5", "x >= 5", "y > 0")) == []


def test_a_condition_that_is_never_true():
    assert faults(chain("x > 5 and x < 3", "y > 0")) == [
        "4 warning this condition is never true, so its branch is unreachable"
    ]


def test_a_condition_that_its_block_rules_out():
    body = 'if x > 5:\n    if x < 3 and y > 0:\n        return "a"\n    return "b"\nreturn "c"\n'
    assert faults(body) == [
        "5 warning this condition is never true under line 4, so its branch is unreachable"
    ]


def test_a_condition_that_is_always_true_where_it_stands():
    body = 'if x > 5 and y > 0:\n    if x > 3:\n        return "a"\n    return "b"\nreturn "c"\n'
    assert faults(body) == [
        "5 warning this condition is always true for the inputs that get here",
        "7 warning this branch is unreachable: under line 4, line 5 shadows it",
    ]


def test_a_part_of_a_condition_that_is_never_true():
    assert faults(chain("y > 0 or (x > 5 and x < 3)")) == ["4 warning `5 < x < 3` is never true"]


def test_unused_inputs_and_lets():
    assert faults("let u = y * 2\n" + chain("x > 1")) == [
        "2 warning unused input y: no prediction depends on it",
        "3 warning unused let u: no prediction depends on it",
    ]


@pytest.mark.parametrize(
    ("answer", "count"),
    [
        ('"a" counts {"a": 1, "b": 2}', 1),
        ('"a" counts {"b": 2}', 1),
        ('"a" counts {"a": 2, "b": 2}', 0),
        ('"a" counts {"a": 1, "b": 2} because "policy"', 0),
    ],
)
def test_an_answer_against_its_counts_needs_a_reason(answer, count):
    found = faults(f'if x > 0 and y > 0:\n    return {answer}\nreturn "b"\n')
    assert len(found) == count and all("contradicts its counts" in each for each in found)


def test_a_failed_expect_names_the_rule_that_fired():
    body = chain("x > 1", "y > 1") + 'expect "r0" when x = 2\nexpect "r0" when y = 2\n'
    assert faults(body) == ['10 error expected "r0", but rule 2 on line 7 returns "r1"']


def test_holes_are_accepted_and_may_yet_use_any_input():
    body = 'if x > 9:\n    learn\nif x > 1:\n    return "a"\nlearn\n'
    body += 'expect "b" when x = 0\nexpect "b" when x = 2\n'
    assert faults(body) == ['10 error expected "b", but rule 1 on line 7 returns "a"']


def test_with_data_rules_that_no_row_reaches_are_named_once():
    assert faults(chain("x > 1", "x > 2", "y > 1"), [{"x": 2.0}, {}]) == [
        "6 warning this branch is unreachable: line 4 shadows it",
        "9 warning no row of the data reaches rule 3",
    ]


@pytest.mark.parametrize(
    ("formula", "condition"),
    [("x * x", "u < 0 and y > 0"), ("x / y", "u > 0 and y == 0"), ("x + y", "u > 3 and x <= 1 and y <= 2")],
)
def test_arithmetic_can_prove_a_branch_dead(formula, condition):
    (found,) = faults(f"let u = {formula}\n" + chain(condition))
    assert "never true" in found


UNDECIDABLE = "let u = x * y - y / (1 / x)\n" + chain("u > 1e-12 and 1 < x < 2 and 1 < y < 2")


def test_terms_that_cancel_leave_only_their_rounding():
    (found,) = faults("let u = (x + y) - y - x\n" + chain("u > 1e-9 and 1 < x < 2 and 1 < y < 2"))
    assert "never true" in found


def test_arithmetic_that_cannot_be_settled_is_said_to_be_so():
    (found,) = faults(UNDECIDABLE)
    assert re.match("5 warning could not decide .* the arithmetic of u", found)


def test_the_work_limit_is_stated_and_proves_nothing():
    # Six pigeons in five holes: one of these holds for any input, which takes a long search to show.
    pairs = [f"p{a} == {hole} and p{b} == {hole}" for a in range(6) for b in range(a) for hole in range(5)]
    body = chain(*(f"p{a} not in {{0, 1, 2, 3, 4}} or p{a} is missing" for a in range(6)), *pairs)
    inputs = ", ".join(f"p{a}: number" for a in range(6))
    assert any(each.startswith("170 ") and "unreachable" in each for each in faults(body, inputs=inputs))
    limited = faults(body, inputs=inputs, work_limit=50)
    assert any("could not decide" in each and "work limit of 50 steps" in each for each in limited)
    assert not any(each.startswith("170 ") and "unreachable" in each for each in limited)


def test_the_trees_of_an_ensemble_and_the_tests_on_it_are_checked():
    body = ENSEMBLE + chain("risk > 0.99", "risk > 0.98", "risk is missing", "risk > 0.5")
    assert faults(body) == [
        "8 warning this branch is unreachable: line 6 shadows it",
        "15 warning this condition is never true, so its branch is unreachable",
        "19 warning this condition is never true, so its branch is unreachable",
    ]


def test_a_gap_between_the_values_of_a_scorecard_is_dead():
    (_, found) = faults(ENSEMBLE + chain("0.3 < risk < 0.4"))
    assert found == "15 warning this condition is never true, so its branch is unreachable"


def test_a_score_within_its_bounds_that_no_row_was_found_for_is_undecided():
    (found,) = faults(small.deep_ensemble() + chain("risk == 3"))
    assert found.startswith("165 warning could not decide") and "ensemble" in found


@pytest.mark.parametrize(
    ("expect", "rows", "undecided"),
    [
        ("", None, 1),
        ("expect z = 1 when x = 1001, y = 1013\n", None, 0),
        ("", [{"x": 1001.0, "y": 1013.0}], 0),
    ],
)
def test_a_row_settles_a_branch_of_a_let(expect, rows, undecided):
    factors = "x * y == 1014013 and x == floor(x) and y == floor(y) and x > 99 and y > 99"
    body = f"output z: number\nlet u:\n    if {factors}:\n        return 1\n    return 0\nreturn u\n{expect}"
    found = treegen.parse(f"input x: number\ninput y: number\n{body}").check(rows)
    assert [each.code for each in found] == ["undecided"] * undecided


@pytest.mark.parametrize(
    ("result", "passing", "failing"),
    [
        (8192.79, [8192.79], [8192.8, 8193]),
        (100000000.01, [100000000.01], [100000000]),
        (0.0525, [0.0525], [0.05, 0.053]),
        (0.000001, [0.000001], [0, 0.0000011]),
        (1 / 3, [0.333, 0.3333, 0.333333333333], [0.33, 0.3334, 0, -0.333]),
        (-2 / 3, [-0.667], [-0.666, -0.67, -1]),
        (1e11 / 3, [33333333333.333], [33333333333.33]),
        (2.0000001, [2, 2.0000001], [2.000001]),
        (0.12345665, [0.1234567], [0.1234566]),
        (1.54e-20, [1.5e-20, 1.54e-20, 2e-20], [0, 1e-20, 1.6e-20, 1.5e-21]),
        (5e-324, [5e-324], [0, 1e300]),
        (1e300, [1e300], [1.0000000001e300, 1e-300]),
    ],
)
@pytest.mark.parametrize("subject", ["y", "same"])
def test_an_expect_holds_a_result_to_the_digits_that_it_gives(result, passing, failing, subject):
    for expected in (*passing, *failing):
        text = "input x: number\nlet same = x\noutput y: number\nreturn same\n"
        found = treegen.parse(f"{text}expect {subject} = {expected!r} when x = {result!r}").check()
        assert bool(found) == (expected in failing), expected


def test_an_expect_fails_on_an_infinity_and_on_a_neighbouring_class():
    assert treegen.parse("input x: number\noutput y: number\nreturn x * x\nexpect 1 when x = 1e200").check()
    assert treegen.parse("output y: number in {0.12, 0.1234567}\nreturn 0.1234567\nexpect 0.12").check()


TAX = """\
input income: number
input born: date
let allowance = 12570
let taxable = max(income - allowance, 0)
let band:
    if taxable > 50000:
        return "higher"
    return "basic"
let pays = taxable > 0
let start = max(born, "2000-01-01")
let tax = taxable / 5
output tax: number
require income < 1000000
return tax + 1
"""


def failures(text):
    return [each.message for each in treegen.parse(text).check() if each.severity == "error"]


def test_an_expect_may_name_a_let_of_any_kind_whether_or_not_a_rule_uses_it():
    assert not failures(
        TAX + 'expect taxable = 37430, tax = 7487, band = "basic", pays = true when income = 50000\n'
        "expect allowance = 12570, taxable = missing, pays = missing, start = missing\n"
        'expect start = "2000-01-01", band = "higher" when born = "1990-05-05", income = 2000000\n'
    )


def test_a_failure_names_the_let_and_its_value():
    assert failures(TAX + "expect taxable = 37431, band = missing, tax = 7486 when income = 50000") == [
        "expected taxable = 37431, but the `let` on line 4 gives 37430",
        'expected band = missing, but the `let` on line 5 gives "basic"',
        "expected tax = 7486, but rule 1 on line 14 returns 7487",
    ]


def test_a_let_is_checked_above_a_hole_after_a_score_and_for_each_output():
    assert (
        len(failures(TAX.replace("return tax + 1", "learn") + "expect pays = false when income = 2e4")) == 1
    )
    scored = (
        "input x: number\nscore s = sigmoid of coalesce(x, 0)\nlet p = s * 2\noutput y: number\nreturn 1\n"
    )
    assert len(failures(scored + "expect p = 1\nexpect p = 1 when x = 1")) == 1
    both = "let n = 1\noutput a: number\noutput b: number\nreturn a = n, b = 2\nexpect n = 2, a = 1"
    for output in ("a", "b"):
        assert len(failures(treegen.parse(both).for_output(output).to_text())) == 1


def test_an_expect_on_a_score_allows_for_its_last_digits():
    body = ENSEMBLE + "return risk\nexpect 0.1192029220 when x = 0\nexpect 0.12 when x = 0\n"
    assert [each[:8] for each in faults(body, output="z: number")] == ["8 warnin", "17 error"]


@pytest.mark.slow
def test_big_sound_trees_are_clean():
    assert check(wide_program(2000)) == []
    assert check(deep_program()) == []


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")
@pytest.mark.parametrize(
    "flags",
    [
        {},
        {"algorithm": "c45"},
        {"algorithm": "id3", "class_weight": "balanced"},
        {"prune": "none", "missing": "surrogate"},
        {"prune": "none", "derive": ["burden = debt / income", "spare = income - debt", "idle = age * 0"]},
    ],
    ids=str,
)
def test_a_freshly_learned_model_is_clean(flags):
    tree = treegen.TreeClassifier(**flags).fit(EXAMPLES / "loans.csv", "status")
    assert tree.rules_.check() == []


def test_a_hole_has_no_rule_number_in_any_message():
    model = treegen.parse(
        "input a: number\ninput b: number\noutput y: text\n"
        'if a > 1:\n    learn\nelif b > 2:\n    return "x"\nreturn "z"'
    )
    messages = [(found.line, found.message) for found in model.check([{"a": 2, "b": 0}], missing=True)]
    assert messages == [
        (4, "a missing a bypasses this branch"),
        (6, "a missing b bypasses rule 1"),
        (7, "no row of the data reaches rule 1"),
        (8, "no row of the data reaches rule 2"),
    ]


def test_a_curve_may_have_pieces_between_the_values_of_its_score():
    text = (
        "input x: number\noutput y: number\n"
        "score raw = sum:\n    tree:\n        if x > 0:\n            return 3\n        return 0\n"
        "let curve:\n    if raw < 1:\n        return 0\n    elif raw < 2:\n        return raw - 1\n"
        "    return 1\nreturn curve"
    )
    assert not treegen.parse(text).check()
    shadowed = treegen.parse(text.replace("raw < 2", "raw < 0.5"))
    assert [found.code for found in shadowed.check()] == ["unreachable"]
