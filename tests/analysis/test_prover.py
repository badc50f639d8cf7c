"""The prover decides ordinary formulas, and never rules out a row that exists."""

import datetime
import math
import random
import re

import pytest

import treegen
from tests.analysis.small import chain, written
from treegen.rules.runtime.evaluator import with_lets
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.literals import format_value

INPUTS = "a: number, b: number, n: number, born: date, seen: date, t: text, s: text"


def model(body):
    return treegen.parse(
        "".join(f"input {column}\n" for column in INPUTS.split(", ")) + "output z: text\n" + body
    )


def verdicts(*conditions):
    return [found.code for found in model(chain(*conditions)).check() if found.code != "unused"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("coalesce(n, 0) > 999", "n > 999"),
        ("years(born, seen) >= 65", "years(born, seen) > 64"),
        ("min(a, b) > 5", "a > 5 and b > 5"),
        ("abs(a) <= 3", "-3 <= a <= 3"),
        ("floor(a) >= 7", "a >= 7"),
        ("born > seen", "days(born, seen) < 0"),
        ('lower(trim(t)) == "x"', 'trim(lower(t)) == "x"'),
        ('contains(lower(t), "@")', 'contains(t, "@")'),
    ],
)
def test_two_spellings_of_a_test_are_equivalent(old, new):
    assert model(chain(old)).diff(model(chain(new))).equal is True


@pytest.mark.parametrize(
    "conditions",
    [
        ["a > b and a < 1 and b > 2"],
        ["min(a, b) > 5 and a < 3"],
        ["abs(a) < 0"],
        ["round(a) > 5 and a < 2"],
        ["a > 0.9 * b", "b > 0 and a > b"],
        ["a / b > 0.9", "a > 0 and b > 0 and a / b > 0.95"],
        ["a < b and b < n and n < a"],
        ["years(born, seen) >= 2 and days(born, seen) < 730"],
        ["month(born) > 12"],
        ['starts_with(t, "ab")', 'starts_with(t, "abc")'],
        ['length(t) < 2 and contains(t, "abc")'],
    ],
)
def test_the_last_branch_is_dead(conditions):
    assert verdicts(*conditions) == ["unreachable"]


def test_a_loan_above_a_negative_value_can_pass_the_lower_limit():
    assert verdicts("a > 0.9 * b", "a > b") == []


def test_an_age_limit_moved_inside_a_let():
    plain = model(chain("years(born, seen) >= 65 and a < 100"))
    inside = "let is_old = years(born, seen) >= {}\n" + chain("is_old and a < 100")
    assert plain.diff(model(inside.format(65))).equal is True
    (change,) = plain.diff(model(inside.format(66))).changes
    assert change.example["seen"].year - change.example["born"].year in (65, 66)


def test_an_example_has_round_numbers():
    formula = "let taper = max(a - 100000, 0) / {}\n" + "return round(max(12570 - taper, 0) * 0.4, 2)\n"
    old, new = (treegen.parse(written(formula.format(by), "a: number", "z: number")) for by in (2, 3))
    (change,) = old.diff(new).changes
    assert change.example["a"] % 100 == 0


CONSTANTS = ["0", "1", "2", "0.1", "0.9", "5", "12", "100", "1000000"]
NUMBERS = [
    None,
    0.0,
    1.0,
    -1.0,
    0.1,
    0.2,
    0.3,
    2.5,
    16.08,
    6.08,
    -7.25,
    1e-320,
    1e4,
    1e12,
    1e308,
    math.inf,
    -math.inf,
]
DAYS = [
    None,
    *map(datetime.date.fromisoformat, ["0001-01-01", "2000-02-29", "2002-02-28", "2002-03-01", "2065-12-31"]),
]
TEXTS = [None, "", "a", "A ", "ab", " Ab@", "É", "@"]
ROW = {"a": NUMBERS, "b": NUMBERS, "n": NUMBERS, "born": DAYS, "seen": DAYS, "t": TEXTS, "s": TEXTS}
FORMS = {
    "N": """(N + N); (N - N); (N * N); (N / N); (N * C); (N + C); (N / C); (-N); abs(N); sqrt(N); min(N, N);
        max(N, C); max(N, N); coalesce(N, C); coalesce(N, N); floor(N); ceil(N); round(N); round(N, 2);
        years(D, D); days(D, D); year(D); month(D); day(D); weekday(D); length(T);
        lookup(T, {"a": 1, "ab": 2.5, "": 0.1})""",
    "B": "N > N; N <= N; N == N; N != N; D < D; T == T; contains(T, T); starts_with(T, T); ends_with(T, T)",
    "T": 'lower(T); upper(T); trim(T); coalesce(T, "a")',
    "D": "min(D, D); coalesce(D, D)",
}
"""The forms of a number, a boolean, a text and a date. C is a constant."""


def formula(kind, depth, numbers, chance):
    ends = {"N": numbers, "C": CONSTANTS, "D": ["born", "seen"], "T": ["t", "t", "s", '"a"', '"@"']}
    if kind != "B" and (kind == "C" or depth <= 0 or chance.random() < 0.25):
        return chance.choice(ends[kind])
    return re.sub(
        r"\b[NCDT]\b",
        lambda part: formula(part[0], depth - 1, numbers, chance),
        chance.choice(FORMS[kind].split(";")).strip(),
    )


def lets_that_share_much(chance):
    """Returns the text of `let`s that read each other, of which some are others with a small edit."""
    numbers, bodies = ["a", "b", "n"], []
    for place in range(chance.randint(2, 6)):
        sort = chance.random()
        if bodies and sort < 0.3:
            body = re.sub(
                r"(?<![\w.\"])(?<!, )\d[\d.]*",
                lambda _: chance.choice(CONSTANTS),
                chance.choice(bodies),
                count=1,
            )
        elif sort < 0.5:
            points = chance.choices(["0", "5", "-3", "0.1", "0.25", "missing", *numbers[-1:]], k=2)
            body = f":\n    if {formula('B', 1, numbers, chance)}:\n        return {points[0]}\n"
            body += f"    if {chance.choice(numbers)} > 1:\n        return {points[1]}\n    return 2"
        else:
            body = " = " + formula("B" if sort < 0.65 else "N", 2, numbers, chance)
        bodies.append(body)
        if body[0] == ":" or not re.search(r"[<>]|[=!]=|contains|_with", body):
            numbers.append(f"v{place}")
    return "".join(f"let v{place}{body}\n" for place, body in enumerate(bodies))


def true_of(name, value, chance):
    """Returns a test that the value passes, mostly by a hair."""
    if value is None:
        return f"{name} is missing"
    if isinstance(value, float) and math.isinf(value):
        return f"{name} > 1e308" if value > 0 else f"{name} < -1e308"
    if not isinstance(value, float):
        return f"{name} == {format_value(value)}"
    tests = [("==", value), ("<=", value), (">=", value), (">", math.nextafter(value, -math.inf))]
    op, limit = chance.choice(
        [*tests, ("<=", float(math.ceil(value))), ("!=", 12.5 if value != 12.5 else 0.0)]
    )
    return f"{name} {op} {format_value(limit)}"


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed > 1)) for seed in range(12)]
)
def test_a_branch_that_was_written_around_a_row_is_never_called_dead(seed):
    chance = random.Random(seed)
    for _ in range(25):
        lets = lets_that_share_much(chance)
        program = model(f'{lets}return "z"').program
        row = {name: chance.choice(values[chance.random() < 0.9 :]) for name, values in ROW.items()}
        (values,) = with_lets(program.lets, Table.from_rows(program.inputs, [row])).to_rows()
        names = [
            name for name in values if re.fullmatch(r"v\d", name) or (name in ROW and chance.random() < 0.3)
        ]
        planted = model(lets + chain(" and ".join(true_of(name, values[name], chance) for name in names)))
        assert planted.predict_one(row) == "r0"
        line = planted.program.root.branches[0].at.line
        dead = [found.line for found in planted.check(work_limit=200_000) if found.code == "unreachable"]
        assert line not in dead, (planted.to_text(), row)


def test_an_example_has_declared_values_and_no_needless_negative_number():
    text = 'input a: number\ninput b: number\ninput sex: text in {"F", "M"}\noutput z: text\n' + chain(
        '4.5 < a + b <= 4.7 and coalesce(lookup(sex, {"M": 1}), 0) < 1'
    )
    (change,) = treegen.parse(text).diff(treegen.parse(text.replace("r0", "r1"))).changes
    assert change.example["sex"] == "F" and min(change.example["a"], change.example["b"]) >= 0


def test_an_input_that_a_formula_needs_is_not_said_to_flip_when_missing():
    (change,) = model(chain("a / 10 >= 8 and b > 0")).diff(model(chain("a >= 90 and b > 0"))).changes
    assert change.also_missing == ()
