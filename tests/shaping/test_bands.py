"""A scorecard's bands move, and its points follow only if they were learned."""

import random

import pytest

from tests.shaping.applicants import applicants, bench_of, fitted, holdout, reread, written
from tests.shaping.test_sides import random_edit
from treegen.errors import TreegenError
from treegen.rules.ast.walk import leaves_of
from treegen.rules.stamp import is_counted
from treegen.rules.syntax.printer import format_program
from treegen.shaping.bands import (
    apply_bands,
    band_cut,
    characteristics,
    preview_bands,
    refit_points,
    set_band_reason,
    set_points,
)
from treegen.shaping.profiles import profile

BY_HAND = """score risk in {"good", "bad"} = sigmoid of sum from -1:
    tree:
        if age < 40:  # young
            if age < 25:
                return 2 because "Very young"
            else:
                return 1
        else:
            return 0
    tree:
        if home == "rent":
            return 0.75
        else:
            return 0
return risk
"""


def points(program):
    return [[leaf.value for leaf in leaves_of(tree.root)] for tree in program.scores[0].trees]


def moved_age(bench, program, to=50):
    number = next(each.number for each in characteristics(bench, program) if each.column == "age")
    cut = band_cut(program, number)
    return apply_bands(bench, program, number, cut.move_edge(len(cut.edges) - 1, to))


@pytest.mark.parametrize("name", ["card", "number card", "policy card"])
def test_a_learned_card_gets_the_bands_that_were_previewed_and_the_points_of_refit(name):
    (bench, program, target), rng = fitted(name), random.Random(name)
    for _ in range(8):
        each = rng.choice(characteristics(bench, program))
        assert each.points_follow
        cut = random_edit(
            rng, each.cut, [found.high for found in profile(bench, program, None, each.column).bins]
        )
        if len(cut.sides) == 1 or cut == each.cut:
            continue
        shown = preview_bands(bench, program, each.number, cut)
        program = reread(apply_bands(bench, program, each.number, cut)).program
        bands = characteristics(bench, program)[each.number].bands
        rows = [leaf.rows for leaf in leaves_of(program.scores[0].trees[each.number].root)]
        assert [side.training.rows for side in shown.sides] == [band.training.rows for band in bands] == rows
        assert [side.holdout.rows for side in shown.sides] == [band.holdout.rows for band in bands]
        assert is_counted(program)
    assert (
        points(program)
        == points(reread(program).refit(applicants(target)).program)
        != points(fitted(name)[1])
    )


def test_a_written_card_keeps_its_points_until_asked():
    bench, program = bench_of(applicants(), holdout()), written(BY_HAND)
    age, home = characteristics(bench, program)
    assert [(band.points, band.reason) for band in age.bands] == [(2, "Very young"), (1, None), (0, None)]
    renters = applicants().query("home == 'rent'")
    assert home.bands[0].training.rate == pytest.approx((renters.status == "bad").mean())
    assert (home.can_fit_points, home.points_follow) == (True, False)
    program = moved_age(bench, moved_age(bench, program), 45)
    program = reread(apply_bands(bench, program, 1, home.cut.move_missing(None))).program
    assert points(program) == [[2, 1, 0], [0.75, 0, 0]]
    assert "# young" in format_program(program)
    refitted = refit_points(bench, program)
    assert points(refitted) == points(reread(program).refit(applicants()).program) != points(program)
    assert points(refitted)[0][0] == 2


def test_points_that_a_person_set_stay():
    bench, program, _ = fitted("card")
    by_hand = reread(set_points(bench, program, 1, 0, "3.25")).program
    assert points(by_hand)[1][0] == 3.25
    assert points(moved_age(bench, moved_age(bench, by_hand), 45)) == points(by_hand)
    assert format_program(moved_age(bench, refit_points(bench, by_hand))) == format_program(
        moved_age(bench, program)
    )
    pinned = set_points(bench, set_band_reason(bench, program, 1, 0, "Policy"), 1, 0, 3.25)
    after = points(moved_age(bench, pinned))
    assert after[1][0] == 3.25
    assert after != points(pinned)


def test_points_with_no_scale_are_never_fitted():
    rules = BY_HAND.replace(' in {"good", "bad"} = sigmoid of', " =").removesuffix("return risk\n")
    program = written(rules + 'if risk > 0:\n    return "bad"\nelse:\n    return "good"\n')
    for table in applicants(), applicants().drop(columns="status"):
        bench = bench_of(table)
        assert points(moved_age(bench, program)) == points(program)
        assert not characteristics(bench, program)[0].can_fit_points
        with pytest.raises(TreegenError, match=r"no scale|needs the true values"):
            refit_points(bench, program)


def test_bad_input_is_refused():
    bench, program = bench_of(applicants()), written(BY_HAND)
    for action, message in [
        (lambda: band_cut(program, 2), "there is no characteristic 2"),
        (lambda: set_points(bench, program, 0, 3, 1), "there is no band 3"),
        (lambda: set_points(bench, program, 0, 0, "many"), "takes a number"),
        (lambda: set_points(bench, program, 0, 0, "1e308"), "too large"),
        (lambda: apply_bands(bench, program, 1, band_cut(program, 1).remove_side(0)), "needs two bands"),
        (lambda: apply_bands(bench, program, 1, band_cut(program, 0)), "is not this node's"),
    ]:
        with pytest.raises(TreegenError, match=message):
            action()
