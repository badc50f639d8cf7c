"""Sums of points are always decided. A grid with a row in every band is the oracle."""

import itertools
import random
import re

import pytest

import treegen
from treegen.analysis.probe import probe_rows
from treegen.rules.runtime.evaluator import Evaluator

TWO_BANDS = """\
input age: number
input income: number
let a:
    if age < 25:
        return 5
    return 20
let b:
    if income < 2000:
        return 0
    return 15
output y: text
if a + b >= 30:
    return "yes"
return "no"
"""
NAMES = ["p", "q", "r", "kind"]
VALUES = [[None, 0, 1, 2, 3, 4]] * 3 + [[None, "a", "b", "other"]]
GRID = [dict(zip(NAMES, row, strict=True)) for row in itertools.product(*VALUES)]
TOTALS = [
    "{} + {} + {} + {}",
    "{} + 2 * {} - {} + {}",
    "max({}, {}) + min({}, {})",
    "min({} + {}, 6) + {} + {}",
    "max({} + {}, {} + {})",
    "0.7312 * {} + {} / 3 - 1.0001 * {} + {}",
]
SEEDS = [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= 12)) for seed in range(150)]


def bands(name, cuts, points, indent):
    lines = [
        f"if {name} < {cut}:\n{indent}    return {gain}" for cut, gain in zip(cuts, points, strict=False)
    ]
    return "".join(f"{indent}{line}\n" for line in [*lines, f"return {points[-1]}"])


class Scorecard:
    """A random scorecard, as named decisions and a lookup, or as the trees of a score."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.is_score, self.step = seed % 3 == 0, chance.choice([1, 1, 0.1, 0.37, 0.123456789])
        self.tested = chance.choice(["pqr", "pqr", "ppq"])
        self.cuts = [sorted(chance.sample([1, 2, 3, 4], 2)) for _ in range(3)]
        self.points = [[self.gain() for _ in range(3)] for _ in range(4)]
        if seed % 2:
            self.points[0].sort()
        self.total = chance.choice(TOTALS).format("a0", "a1", "a2", "a3")
        self.limits = sorted((self.gain() + self.gain() + self.gain() for _ in range(3)), reverse=True)
        self.ops = chance.choices([">=", ">=", ">", "=="], k=3)
        self.is_graded = seed % 5 == 0

    def gain(self):
        return round(self.chance.randrange(-1, 7) * self.step, 9)

    def edit(self):
        band = self.chance.randrange(3)
        if self.chance.random() < 0.5:
            self.cuts[band] = sorted(self.chance.sample([1, 2, 3, 4], 2))
        else:
            self.points[band][self.chance.randrange(3)] = self.gain()

    def model(self):
        text = "input p: number\ninput q: number\ninput r: number\ninput kind: text\n"
        cards = list(zip(self.tested, self.cuts, self.points, strict=False))
        if self.is_score:
            text += "output y: number\nscore total = sum:\n"
            text += "".join(f"    tree:\n{bands(*card, ' ' * 8)}" for card in cards)
        else:
            text += "".join(f"let a{place}:\n{bands(*card, '    ')}" for place, card in enumerate(cards))
            text += 'let a3 = coalesce(lookup(kind, {{"a": {}, "b": {}}}), {})\n'.format(*self.points[3])
            text += f"let total = {self.total}\n"
        rules = [
            (f"total {op} {round(limit, 9)}", grade)
            for op, limit, grade in zip(self.ops, self.limits, (3, 2, 1), strict=True)
        ]
        if self.is_graded and not self.is_score:
            text += "let grade:\n" + "".join(
                f'    if {test}:\n        return "g{grade}"\n' for test, grade in rules
            )
            text += '    return "g0"\n'
            rules = [('grade in {"g3", "g1"}', 2), ('grade == "g2"', 1)]
        text += "" if self.is_score else "output y: number\n"
        return treegen.parse(
            text + "".join(f"if {test}:\n    return {grade}\n" for test, grade in rules) + "return 0\n"
        )


def test_a_moved_band_is_found_and_stated_by_the_other_points():
    difference = treegen.parse(TWO_BANDS).diff(treegen.parse(TWO_BANDS.replace("25", "21")))
    (change,) = difference.changes
    assert (change.when, change.old, change.new) == ("21 <= age < 25 and b == 15", "no", "yes")
    assert not difference.undecided


@pytest.mark.parametrize("seed", SEEDS)
def test_check_and_the_probes_know_just_which_rules_are_reached(seed):
    model = Scorecard(seed).model()
    reached = {each["rule"] - 1 for each in model.explain(GRID)}
    probes = probe_rows(model.program)
    assert set(Evaluator(model.program).run(probes.table).rule.tolist()) == reached
    assert probes.unreachable == set(range(len(model.program.root.branches))) - reached
    assert "undecided" not in {found.code for found in model.check()}


@pytest.mark.parametrize("seed", SEEDS)
def test_diff_finds_every_way_in_which_a_row_flips(seed):
    card = Scorecard(seed)
    old = card.model()
    card.edit()
    new = card.model()
    flips = {pair for pair in zip(old.predict(GRID), new.predict(GRID), strict=True) if pair[0] != pair[1]}
    difference = old.diff(new)
    assert not difference.undecided
    assert {(change.old, change.new) for change in difference.changes} == flips
    assert len(old.diff(new, GRID).changes) == len(difference.changes)


@pytest.mark.parametrize("seed", SEEDS)
def test_monotone_is_proved_just_where_no_two_rows_break_it(seed):
    model = Scorecard(seed).model()
    rows = [row for row in GRID if row["p"] not in (None, 4)]
    falls = (model.predict([row | {"p": row["p"] + 1} for row in rows]) < model.predict(rows)).any()
    errors = [found.code for found in model.check(monotone={"p": "up"}) if found.severity == "error"]
    assert errors == ["not-monotone"] * bool(falls)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_way_to_another_answer_has_the_fewest_changes(seed):
    card = Scorecard(seed)
    model, fixed = card.model(), card.chance.choice([[], ["q"], ["p", "q"]])
    rows = card.chance.sample(GRID, 8)
    goals = [row for row, grade in zip(GRID, model.predict(GRID), strict=True) if grade == 2]
    for row, found in zip(rows, model.counterfactuals(rows, 2, fixed), strict=True):
        ways = [{name: goal[name] for name in NAMES if goal[name] != row[name]} for goal in goals]
        allowed = [way for way in ways if None not in way.values() and way.keys().isdisjoint(fixed)]
        assert found.complete
        count = None if found.changes is None else len(found.changes)
        assert count == min(map(len, allowed), default=None)


WIDE = [f"x{place}" for place in range(20)]
FIRST, REST, ALL = (" + ".join(f"{name}_points" for name in names) for names in (WIDE[:10], WIDE[10:], WIDE))


def wide_card(decimals, test, definition=""):
    """Returns the text of a scorecard with 20 inputs of 6 bands."""
    chance, text = random.Random(0), "".join(f"input {name}: number\n" for name in WIDE)
    for name in WIDE:
        points = sorted(round(chance.uniform(0, 30), decimals) for _ in range(6))
        text += f"let {name}_points:\n{bands(name, [10, 20, 30, 40, 50], points, '    ')}"
    return f'{text}output y: text\n{definition}\nif {test}:\n    return "yes"\nreturn "no"\n'


@pytest.mark.parametrize(
    "text",
    [
        wide_card(0, f"{ALL} >= 330"),
        wide_card(12, f"{ALL} >= 330"),
        wide_card(2, f"min({FIRST}, 190) + {REST} >= 330"),
        wide_card(0, f"max({FIRST}, {REST}) >= 200"),
        wide_card(0, f"{ALL} >= 330 and {FIRST} >= 170"),
        wide_card(0, "chance >= 0.5", f"score chance = sigmoid of ({ALL} - 330) / 20"),
    ],
    ids=["whole", "any", "capped", "best", "two", "sigmoid"],
)
def test_a_wide_scorecard_is_decided_without_the_product_of_its_bands(text):
    old = treegen.parse(text)
    difference = old.diff(treegen.parse(text.replace("x7 < 30", "x7 < 25")))
    assert 0 < len(difference.changes) <= 3 and not difference.undecided
    assert all("25 <= x7 < 30" in change.when for change in difference.changes)
    assert old.check(monotone={"x3": "up"}, positive="yes") == []
    (found,) = old.counterfactuals([dict.fromkeys(WIDE, 5)], "yes")
    assert found.complete and len(found.changes) > 4


@pytest.mark.parametrize("decimals", [0, 2])
def test_a_region_is_stated_by_the_other_points(decimals):
    text = wide_card(decimals, f"{ALL} >= 330")
    (change,) = treegen.parse(text).diff(treegen.parse(text.replace("x7 < 30", "x7 < 25"))).changes
    assert re.fullmatch(r"25 <= x7 < 30 and [\d.]+ <= `the other points` <= 3[\d.]+", change.when)


@pytest.mark.parametrize("digits", [0, 12])
def test_raising_points_everywhere_never_takes_an_offer_away(digits):
    def model(rise):
        chance, names = random.Random(0), [f"x{place}" for place in range(20)]
        text = "".join(f"input {name}: number\n" for name in names) + "output y: text\nscore total = sum:\n"
        for name in names:
            points = [round(chance.uniform(0, 30), digits) + rise * (band == 2) for band in range(6)]
            text += f"    tree:\n{bands(name, [10, 20, 30, 40, 50], points, ' ' * 8)}"
        return treegen.parse(text + 'if total >= 330:\n    return "yes"\nreturn "no"\n')

    difference = model(0).diff(model(2))
    assert [(change.old, change.new) for change in difference.changes] == [("no", "yes")]
    assert not difference.undecided
