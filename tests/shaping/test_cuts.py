"""A node's cut is previewed and applied, and the file then does what the preview counted."""

import datetime
import random

import numpy as np
import pandas as pd
import pytest

import treegen
from tests.shaping.applicants import applicants, bench_of, fitted, holdout, reread, rules_of, written
from tests.shaping.test_sides import random_edit
from tests.support.places import ROOT
from treegen.errors import TreegenError, TreegenWarning
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime.evaluator import terminals_reached
from treegen.rules.stamp import is_counted
from treegen.rules.syntax.printer import format_program
from treegen.shaping.cut_conditions import NoCutError
from treegen.shaping.cuts import apply_cut, cut_at, cut_of_test, preview, retype_condition
from treegen.shaping.places import find_place, places
from treegen.shaping.profiles import profile
from treegen.tables.frame import as_frame
from treegen.tables.input_reader import typed_inputs


@pytest.fixture(scope="module")
def bench():
    return bench_of(applicants(), holdout())


def edit(bench, program, node, change):
    return apply_cut(bench, program, node, change(cut_at(program, node)))


def rows_by_side(before, node, shown, after, table):
    """Count the rows of each side in the saved file, in which a side keeps its number of rules."""
    program = reread(after).program
    reached = terminals_reached(program, typed_inputs(as_frame(table), program))
    sizes = [1 if side.node is None else len(find_place(before, side.node).ends) for side in shown.sides]
    stops = find_place(before, node).ends.start + np.cumsum(sizes)
    return [
        int(((reached >= stop - size) & (reached < stop)).sum())
        for stop, size in zip(stops, sizes, strict=True)
    ]


@pytest.mark.filterwarnings("ignore:no row of")
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
@pytest.mark.parametrize("name", ["tree", "multiway", "regression", "classes", "policy"])
def test_the_file_sends_each_side_the_rows_that_the_preview_counted(name, seed):
    (bench, program, target), rng = fitted(name), random.Random(seed)
    for _ in range(12):
        place = rng.choice(places(program, with_rests=True))
        node = place.name
        if not place.is_leaf:
            cut = cut_at(program, node)
        elif splits := bench.splits(program, node):
            cut = cut_of_test(bench, program, rng.choice(splits).test)
        else:
            continue
        values = [each.high for each in profile(bench, program, None, cut.column).bins]
        for _ in range(rng.randint(1, 3)):
            cut = random_edit(rng, cut, values)
        shown, after = preview(bench, program, node, cut), apply_cut(bench, program, node, cut)
        for table, figures in (applicants(target), "training"), (holdout(target), "holdout"):
            expected = [getattr(side, figures).rows for side in shown.sides]
            assert rows_by_side(program, node, shown, after, table) == expected
        assert format_program(reread(after).program) == format_program(after)
        assert is_counted(reread(after).program)
        program = after


@pytest.mark.parametrize(
    ("target", "recipe"),
    [
        ("status", ""),
        ("tier", ""),
        ("loss", ""),
        ("status", "class_weight balanced"),
        ("tier", 'criterion "gini"'),
        ("status", 'criterion "gain-ratio"'),
    ],
)
def test_a_ranked_split_previews_its_own_figures(target, recipe):
    bench = bench_of(applicants(target), target=target)
    program = treegen.parse(format_program(bench.start()) + (recipe and f"recipe {recipe}\n")).program
    splits = bench.splits(program, "")
    assert len(splits) == 6
    for split in splits:
        cut = cut_of_test(bench, program, split.test)
        shown = preview(bench, program, "", cut)
        assert [side.training.rows for side in shown.sides] == [side.rows for side in split.sides]
        if cut.has_thresholds:
            assert shown.gain == pytest.approx(split.gain)
        assert rules_of(apply_cut(bench, program, "", cut)) == rules_of(bench.split(program, "", split.test))


NESTED = """# the young
if age <= 25:  # by law
    if home == "rent":
        return "bad" because "Rent and youth"
    else:
        return "good"  # for now
elif not (age > 60):
    return "good" because "Prime"
# the others
elif income > 30000:
    return "good"
else:
    return "bad"
"""


def test_subtrees_comments_and_reasons_stay_with_their_side(bench):
    program = written(NESTED)
    moved = edit(bench, program, "", lambda cut: cut.move_edge(0, "30"))
    assert rules_of(moved) == NESTED.replace("25", "30").splitlines()
    shown = preview(bench, program, "", cut_at(program, ""))
    assert [side.node for side in shown.sides] == ["1", "2", "3+"]
    assert rules_of(edit(bench, program, "3+", lambda cut: cut.move_missing(0))) == (
        NESTED.replace("30000", "30000 or income is missing").splitlines()
    )


def test_a_removed_side_leaves_its_words_as_comments(bench):
    lines = rules_of(edit(bench, written(NESTED), "", lambda cut: cut.remove_side(0)))
    assert lines[:5] == [
        *("# the young", "# by law", "# for now", '# Was: return "bad" because "Rent and youth"'),
        "if not (age > 60):",
    ]


def test_a_side_that_becomes_the_else_keeps_its_block(bench):
    program = edit(bench, written(NESTED), "", lambda cut: cut.add_edge(20).remove_side(3).remove_side(2))
    assert [place.name for place in places(reread(program).program)] == ["", "1", "2", "2.1", "2.2"]


def test_a_band_added_to_a_block_under_an_else_stays_in_that_block(bench):
    program = bench.split(
        written('if age < 30:\n    return "bad"\nelse:\n    return "good"\n'), "2", "income < 20000"
    )
    program = edit(bench, program, "2", lambda cut: cut.add_edge(15000))
    assert [place.name for place in places(reread(program).program)] == ["", "1", "2", "2.1", "2.2", "2.3"]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ('"bad" counts {"bad": 9, "good": 1}', "good"),
        ('"bad" counts {"bad": 1, "good": 9}', "bad"),
        ('"bad" counts {"bad": 9, "good": 1} because "Young"', "bad"),
        ('"bad"', "bad"),
    ],
)
def test_only_an_answer_that_followed_its_counts_follows_them_again(bench, rule, expected):
    program = written(f'if age < 25:\n    return {rule}\nelse:\n    return "good"\n')
    first = next(terminals(edit(bench, program, "", lambda cut: cut.move_edge(0, 65)).root))
    young = applicants().query("age < 65")
    assert (first.value, dict(first.counts)) == (expected, young.status.value_counts().to_dict())


def test_a_mean_follows_its_rows_and_a_typed_number_stays():
    table = applicants("loss")
    bench = bench_of(table, target="loss")
    text = format_program(bench.split(bench.start(), "", "age < 30"))
    old = format(list(terminals(treegen.parse(text).program.root))[1].value)
    program = treegen.parse(text.replace(old, "123456.7")).program
    young, others = terminals(edit(bench, program, "", lambda cut: cut.move_edge(0, 40)).root)
    assert (young.value, others.value) == (pytest.approx(table.query("age < 40").loss.mean()), 123456.7)


def test_an_action_follows_the_cutoffs():
    bench, program, _ = fitted("policy")
    after = edit(bench, program, "", lambda cut: cut.move_edge(0, 60))
    for rule in terminals(after.root):
        (rate,) = rule.probabilities(("bad",))
        assert rule.value == ("decline" if rate > 0.5 else "refer" if rate > 0.2 else "approve")


def test_a_named_threshold_moves_its_let(bench):
    rules = 'if age < adult:\n    return "bad"\n'
    rules += 'elif adult <= age < 60:\n    return "good"\nelse:\n    return "bad"\n'
    after = edit(bench, written(f"let adult = 21  # the law\n{rules}"), "", lambda cut: cut.move_edge(0, 25))
    assert rules_of(after) == rules.splitlines()
    assert "let adult = 25  # the law" in format_program(after)
    rows = bench.prepared(after).training.data
    again = edit(bench, after, "", lambda cut: cut.move_edge(0, 30))
    assert bench.prepared(again).training.data is rows
    assert next(terminals(again.root)).support == (applicants().age < 30).sum()
    assert next(terminals(after.root)).support == (applicants().age < 25).sum()


def test_a_named_set_moves_its_let(bench):
    rules = 'if home in risky:\n    return "bad"\nelse:\n    return "good"\n'
    after = edit(
        bench,
        written(f'let risky = {{"rent"}}\n{rules}'),
        "",
        lambda cut: cut.move_categories(["parents"], 0),
    )
    assert rules_of(after) == rules.splitlines()
    assert 'let risky = {"rent", "parents"}' in format_program(after)


@pytest.mark.parametrize(
    "other", ["let twice = 2 * adult", "require income > adult", "let adult_too = adult"]
)
def test_a_shared_let_is_neither_moved_nor_inlined(bench, other):
    program = written(
        f'let adult = 21\n{other}\nif age < adult:\n    return "bad"\nelse:\n    return "good"\n'
    )
    for action in preview, apply_cut:
        with pytest.raises(TreegenError, match=r"names `let adult`, which .* reads too"):
            action(bench, program, "", cut_at(program, "").move_edge(0, 25))
    assert "if age < adult or age is missing:" in rules_of(
        edit(bench, program, "", lambda cut: cut.move_missing(0))
    )


def test_a_category_must_be_listed_or_in_the_table():
    table = applicants().assign(home=lambda rows: rows.home.replace("parents", "boat"))
    bench, program = (
        bench_of(table),
        written('if home == "rent":\n    return "bad"\nelse:\n    return "good"\n'),
    )
    after = edit(bench, program, "", lambda cut: cut.move_categories(["boat"], 0))
    assert rules_of(reread(after).program)[0] == 'if home in {"rent", "boat"}:'
    with pytest.raises(TreegenError, match='"ownr" is no value of home; did you mean "owner"'):
        edit(bench, program, "", lambda cut: cut.move_categories(["ownr"], 0))


def test_dates_formulas_and_new_columns_are_cut(bench):
    program = written('if income / age > 500:\n    return "good"\nelse:\n    return "bad"\n')
    program = edit(bench, program, "", lambda cut: cut.move_edge(0, 600))
    cut = cut_of_test(bench, program, 'opened < "2024-06-01"').add_edge(datetime.date(2024, 10, 1))
    program = apply_cut(bench, program, "1", cut)
    program = apply_cut(
        bench, program, "2", cut_of_test(bench, program, '地域 == "札幌"').move_categories(["京都"], 0)
    )
    assert [
        place.condition_text(program) for place in places(reread(program).program) if place.condition
    ] == [
        *("income / age > 600", 'opened < "2024-06-01"', 'opened < "2024-10-01"'),
        '地域 in {"京都", "札幌"}',
    ]


def test_a_threshold_on_a_score_moves():
    bench, program, _ = fitted("card")
    cut = cut_at(program, "").move_edge(0, 0.6)
    flagged = (reread(apply_cut(bench, program, "", cut)).predict(applicants()) == "bad").sum()
    assert 0 < flagged == preview(bench, program, "", cut).sides[0].training.rows


def test_what_is_no_cut_says_so(bench):
    program = written('if age < 30 and home == "rent":\n    return "bad"\nelse:\n    return "good"\n')
    with pytest.raises(NoCutError, match='`age < 30 and home == "rent"` tests more than one column'):
        cut_at(program, "")
    with pytest.raises(NoCutError, match="one rule"):
        cut_at(program, "1")
    nested = written(NESTED)
    with pytest.raises(TreegenError, match="is not this node's"):
        apply_cut(bench, nested, "1", cut_at(nested, ""))


def test_a_condition_is_retyped(bench):
    program = written(NESTED)
    after = retype_condition(bench, program, "2", "member and age - 5 < 50")
    assert rules_of(after) == NESTED.replace("not (age > 60)", "member and age - 5 < 50").splitlines()
    assert is_counted(reread(after).program)
    for node, text, message in [
        ("4", "age > 3", "an `else` has no condition"),
        ("", "age > 3", "the root has no condition"),
        ("1", "agee > 3", "unknown name agee"),
        ("1", "age >", "<condition>"),
        ("1", 'home: "rent" | "owner" | "parents"', "one condition"),
    ]:
        with pytest.raises(TreegenError, match=message):
            retype_condition(bench, program, node, text)


def parcels(size=200):
    rng = np.random.default_rng(0)
    numbers = ("kg", "length_cm", "width_cm", "height_cm", "value", "cover")
    return pd.DataFrame(
        {name: rng.integers(0, 90, size) for name in numbers}
        | {"country": rng.choice(["GB", "FR", "JP", "AQ"], size), "postcode": rng.choice(["N1", "ZE1"], size)}
        | {"contents": rng.choice(["general", "perishable"], size), "member": True, "coupon": "x"}
        | {"ordered": datetime.date(2025, 3, 3), "due": datetime.date(2025, 3, 9)}
    )


def test_a_policy_of_several_outputs_is_cut_without_true_values():
    program, table = treegen.load(ROOT / "examples/shipping.rules").program, parcels()
    bench = bench_of(table)
    cut = cut_at(program, "4+").move_edge(0, 12)
    shown, after = preview(bench, program, "4+", cut), apply_cut(bench, program, "4+", cut)
    assert "let heaviest_by_post = 12" in format_program(after)
    assert shown.gain is None
    assert shown.sides[0].training.rows == (reread(after).predict(table).carrier == "freight").sum() > 0
    with pytest.warns(TreegenWarning, match="no longer meet"):
        after = edit(bench, after, "4+", lambda cut: cut.add_edge(1))
    assert [place.condition_text(after) for place in places(after)][4:7] == [
        *("billed_kg > heaviest_by_post", "billed_kg > 1", "island")
    ]


def test_a_deep_tree_and_a_long_chain_are_cut(bench):
    deep = (
        "".join(f"{' ' * level}if age > {level / 50}:\n" for level in range(990))
        + f'{" " * 990}return "bad"\n'
    )
    deep += "".join(f'{" " * level}else:\n{" " * level} return "good"\n' for level in reversed(range(990)))
    node = ".".join("1" * 989)
    assert (
        cut_at(edit(bench, written(deep), node, lambda cut: cut.move_edge(0, 33)), node).edges[0].value == 33
    )
    long = (
        "".join(f'if income < {100 * step}:\n    return "bad"\n' for step in range(500)) + 'return "good"\n'
    )
    assert len(cut_at(edit(bench, written(long), "", lambda cut: cut.add_edge(150)), "").sides) == 502


def test_a_grown_subtree_stays_grown_when_its_rows_change(bench):
    program = bench.grow(
        written('if age < 30:\n    return "bad"\nelse:\n    return "good"\n'), "1", max_leaves=3
    )
    moved = reread(edit(bench, program, "", lambda cut: cut.move_edge(0, 69)))
    assert [rule.value for rule in terminals(moved.program.root)] != [
        rule.value for rule in terminals(program.root)
    ]
    regrown = moved.refit(applicants(), regrow=True).program
    assert cut_at(regrown, "") == cut_at(moved.program, "")
    assert cut_at(regrown, "1") != cut_at(moved.program, "1")
    assert "grown" not in format_program(edit(bench, program, "1", lambda cut: cut.move_missing(None)))
