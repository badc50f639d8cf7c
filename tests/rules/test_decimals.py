"""Arithmetic gives the decimal answer. Exact fractions say what that is."""

import random
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import treegen
from tests.support.money import KNOWN_CASES, MoneyPolicy, half_up
from tests.support.places import EXAMPLES
from treegen.rules.runtime.table import Table
from treegen.targets import TARGETS

INPUTS = "input a: number\ninput b: number\ninput c: number\n"


def computed(formula, row, lets="", kind="number"):
    """Returns the formula's value, on which whole tables and single rows must agree."""
    model = treegen.parse(f"{INPUTS}{lets}\noutput y: {kind}\nreturn {formula}\n")
    row = dict.fromkeys("abc") | row
    value = model.predict_one(row)
    assert model.explain([row])[0]["prediction"] == value
    return value


@pytest.mark.parametrize(("formula", "row", "wanted"), KNOWN_CASES)
def test_cases_that_plain_floats_get_wrong(formula, row, wanted):
    assert computed(formula, row, kind="boolean" if isinstance(wanted, bool) else "number") == wanted


@given(st.integers(0, 10**9), st.integers(2, 4))
def test_generated_formulas_give_the_exact_answers(seed, depth):
    policy = MoneyPolicy(seed, depth)
    model, (rows, wanted) = treegen.parse(policy.text), zip(*policy.cases(), strict=True)
    assert model.predict(list(rows)).to_dict("records") == list(wanted), policy
    assert list(map(model.predict_one, rows)) == list(wanted), policy


@pytest.mark.browser
def test_javascript_gives_the_exact_answers(node):
    for seed in range(12):
        policy = MoneyPolicy(seed)
        program, (rows, wanted) = treegen.parse(policy.text).program, zip(*policy.cases(200), strict=True)
        run = TARGETS["javascript"].new_runner(None).run(program, Table.from_rows(program.inputs, rows))
        assert [reply.prediction for reply in run.replies if not (reply.via or reply.output)] == list(
            wanted
        ), policy


@pytest.mark.parametrize(
    ("formula", "row", "wanted"),
    [
        ("a * b", {"a": 6.62607015e-34, "b": 3}, 6.62607015e-34 * 3),
        ("a - b", {"a": 3e-20, "b": 1e-20}, 3e-20 - 1e-20),
        ("a + b", {"a": 5e-324, "b": 5e-324}, 1e-323),
        ("a + b", {"a": 1, "b": 1e-13}, 1 + 1e-13),
        ("a - b", {"a": 1_700_000_000_000_001, "b": 1_700_000_000_000_000}, 1),
        ("a + b", {"a": 1e14, "b": 0.25}, 1e14 + 0.25),
        ("a * b", {"a": 6.02214076e23, "b": 1.1}, 6.02214076e23 * 1.1),
        ("a - b", {"a": 1.7e308, "b": 1e308}, 1.7e308 - 1e308),
        ("a / b", {"a": 1, "b": 3}, 1 / 3),
        ("a - b", {"a": float("inf"), "b": 1}, float("inf")),
        ("(a - b) * c", {"a": 1.7e308, "b": 1.6e308, "c": 0}, 0),
        ("max(a / 3 - b, c) * 2", {"a": 3, "b": 1e8, "c": 1e-9}, 2e-9),
    ],
)
def test_tiny_and_huge_values_keep_their_digits(formula, row, wanted):
    assert computed(formula, row) == wanted


def test_a_difference_of_nothing_is_no_divisor_and_has_a_root():
    row = {"a": 0.3, "b": 0.1, "c": 0.2}
    assert computed("1 / (a - b - c)", row) is None
    assert computed("sqrt(a - b - c)", row) == 0


def test_a_computed_key_is_looked_up():
    assert computed("lookup(a + b, {0.3: 1})", {"a": 0.1, "b": 0.2}) == 1


@pytest.mark.parametrize(("op", "wanted"), [("==", True), ("<", False), (">", False), (">=", True)])
@pytest.mark.parametrize("row", [{"a": 0.7, "b": 2.1}, {"a": float("inf"), "b": float("inf")}])
def test_equal_fractions_are_equal(op, wanted, row):
    assert computed(f"a / 3 {op} b / 9", row, kind="boolean") is wanted


def test_a_long_sum_is_exact():
    assert computed(" + ".join(["a"] * 3_000), {"a": 1234.1}) == 3_702_300


def test_naming_a_part_changes_no_bit():
    chance = random.Random(0)
    rows = [
        {name: round(chance.uniform(0, 1e5), chance.choice([2, 9])) for name in "abc"} for _ in range(2_000)
    ]
    whole = treegen.parse(f"{INPUTS}output y: number\nreturn max(0, (a - b) / 12 - c * 0.01) * 0.12 + a\n")
    lets = "let gap = a - b\nlet same = gap\nlet twelve = 12\nlet months = twelve\n"
    lets += "let over = max(0, same / months - c * 0.01)\nlet due = over * 0.12\n"
    named = treegen.parse(f"{INPUTS}{lets}output y: number\nreturn due + a\n")
    assert named.predict(rows).tolist() == whole.predict(rows).tolist()


def test_helpers_take_no_name_of_the_file():
    lets = "let x = a - b\nlet x_float = 1\nlet x_size = c"
    assert computed("x * 0.1 + x_float + x_size", {"a": 16.08, "b": 6.08, "c": 0.1}, lets) == 2.1


def test_nested_functions_grow_the_code_in_proportion():
    def length(depth):
        formula = "max(0, " * depth + "a" + " / 3 - b)" * depth
        return len(treegen.parse(f"{INPUTS}output y: number\nreturn {formula}\n").export("python"))

    assert length(60) - length(40) < 1.2 * (length(40) - length(20))


def test_points_are_whole_and_other_scores_are_left_alone():
    def scaled(leaf):
        return computed("points * 0.1", {}, f"score points = sum:\n    tree:\n        return {leaf}")

    assert (scaled(3), scaled(3.0000000000000004)) == (0.3, 3.0000000000000004 * 0.1)


def test_a_rule_file_cannot_call_as_decimal():
    with pytest.raises(treegen.TreegenError, match="as_decimal"):
        computed("as_decimal(a)", {})


def test_the_income_tax_example_is_right_to_the_penny():
    def exact(salary, pension):
        income = salary - pension
        allowance = max(0, 12_000 - max(0, income - 90_000) // 2)
        taxable = max(0, income - allowance)
        bands = [(0, "0.19"), (35_000, "0.22"), (114_000, "0.055")]
        return float(half_up(sum(max(0, taxable - start) * Fraction(step) for start, step in bands)))

    chance = random.Random(0)
    pence = [
        (chance.randrange(10 ** chance.choice([7, 8, 10])), chance.randrange(10**5)) for _ in range(5_000)
    ]
    rows = [{"pay": {"salary": salary / 100, "pension": pension / 100}} for salary, pension in pence]
    wanted = [exact(Fraction(salary, 100), Fraction(pension, 100)) for salary, pension in pence]
    assert treegen.load(EXAMPLES / "income_tax.rules").predict(rows)["tax"].tolist() == wanted


@pytest.mark.parametrize(
    ("formula", "row", "wanted"),
    [
        ("(a - b) * (a - b)", {"a": 300_000.43, "b": 300_000.42}, 0.0001),
        ("(a - b) * (a - b) * (a - b)", {"a": 2000.57, "b": 2000.6}, -0.000027),
        ("round((a - b) * c, 2)", {"a": 1_800_000_072, "b": 1_800_000_070, "c": 172.6623}, 345.32),
        ("round((a - b) * 172.6623, 2)", {"a": 1_800_000_072, "b": 1_800_000_070}, 345.32),
        ("(a - b) * 194.4506", {"a": 1_800_000_441, "b": 1_800_000_440}, 194.4506),
    ],
)
def test_a_small_difference_of_large_numbers_keeps_its_digits_as_a_factor(formula, row, wanted):
    assert computed(formula, row) == wanted


@pytest.mark.parametrize("step", ["{x} + 0.3 * (a - {x})", "{x} - {x} * 0.25", "{x} + (a - {x}) / 3"])
def test_a_long_chain_keeps_twelve_digits_of_its_largest_amount(step):
    lets = "let x0 = b\n" + "".join(f"let x{n + 1} = {step.format(x=f'x{n}')}\n" for n in range(60))
    a, x = 1234.56, 987_654.32
    found = computed("x60", {"a": a, "b": x}, lets)
    for _ in range(60):
        x = eval(step.format(x="x"))
    assert found == pytest.approx(x, rel=0, abs=1e-6)
