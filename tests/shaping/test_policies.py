"""The editor's functions on policies that people wrote, and on learned models of real tables."""

import math
import random
import re

import pytest

import treegen
from tests.shaping.applicants import bench_of, reread
from tests.shaping.test_cuts import rows_by_side
from tests.shaping.test_sides import random_edit
from tests.support.places import ROOT
from treegen.analysis.probe import probe_rows
from treegen.errors import TreegenError
from treegen.learn.fit import fit
from treegen.learn.settings import settings_from
from treegen.rules.syntax.printer import format_program
from treegen.shaping.answers import answer_at, cutoffs_of
from treegen.shaping.bands import apply_bands, characteristics, preview_bands
from treegen.shaping.columns import column_names
from treegen.shaping.cut_conditions import NoCutError
from treegen.shaping.cuts import apply_cut, cut_at, preview
from treegen.shaping.flips import flips
from treegen.shaping.places import places
from treegen.shaping.profiles import profile
from treegen.shaping.scores import scores
from treegen.tables.frame import as_frame

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::treegen.errors.TreegenWarning")]

POLICIES = sorted([*ROOT.glob("examples/*.rules"), *ROOT.glob("tests/analysis/corpus/*.rules")])
REFUSALS = r"reads too|names the set|another `let` defines|needs two bands|not monotone"


def edited(rng, bench, program, cut):
    found = profile(bench, program, None, cut.column)
    values = [each.high for each in found.bins if each.high not in (-math.inf, math.inf)]
    return random_edit(rng, cut, values * 2) if values else cut


def shape(bench, program, table, steps=25):
    """Edit the rules and bands at random. Each edit is refused with its cause, or does what was previewed."""
    rng, first = random.Random(0), program
    for name in column_names(bench, program):
        found = profile(bench, program, "", name)
        parts = [*found.bins, found.missing, *filter(None, [found.others])]
        assert sum(each.training.rows for each in parts) == found.training.rows
    for _ in range(steps):
        place, cards = rng.choice(places(program, with_rests=True)), characteristics(bench, program)
        try:
            if cards and rng.random() < 0.5:
                card = rng.choice(cards)
                cut = edited(rng, bench, program, card.cut)
                shown = preview_bands(bench, program, card.number, cut)
                after = apply_bands(bench, program, card.number, cut)
                counted = [band.training.rows for band in characteristics(bench, after)[card.number].bands]
            elif place.is_leaf:
                assert len(answer_at(bench, program, place.name).outputs) == len(program.outputs)
                continue
            else:
                cut = edited(rng, bench, program, cut_at(program, place.name))
                shown = preview(bench, program, place.name, cut)
                after = apply_cut(bench, program, place.name, cut)
                counted = rows_by_side(program, place.name, shown, after, table)
        except NoCutError:
            continue
        except TreegenError as error:
            if re.search(REFUSALS, str(error)):
                continue
            raise
        assert counted == [side.training.rows for side in shown.sides]
        assert format_program(reread(after).program) == format_program(after)
        program = after
    found = flips(bench, first, program).training
    assert found.flipped == reread(first).diff(reread(program), table).flips.flipped
    assert scores(bench, program).training.rows == found.total
    return program


@pytest.mark.parametrize("path", POLICIES, ids=lambda path: path.stem)
def test_a_policy_is_shaped_without_true_values(path):
    program = treegen.load(path).program
    table = {name: column.to_values() for name, column in probe_rows(program).table.columns.items()}
    bench = bench_of(table)
    assert cutoffs_of(bench, shape(bench, program, table)) is None


@pytest.mark.parametrize(
    ("name", "target", "flags"),
    [
        ("penguins", "species", {}),
        ("penguins", "species", {"algorithm": "c45"}),
        ("penguins", "species", {"algorithm": "cart", "missing": "surrogate"}),
        ("penguins", "species", {"class_weight": "balanced", "categorical": ["year"]}),
        ("golf", "play", {"algorithm": "id3"}),
        ("loans", "status", {"max_leaves": 8}),
        ("loans", "status", {"algorithm": "scorecard", "max_leaves": 12}),
        ("loans", "status", {"max_leaves": 8, "monotone": "income=down", "positive": "bad"}),
    ],
)
def test_a_learned_model_is_shaped_on_its_file(name, target, flags):
    path = ROOT / f"examples/{name}.csv"
    program = reread(fit(as_frame(path), target, settings_from(flags)).program).program
    bench = bench_of(path, path)
    program = shape(bench, program, path)
    found, expected = scores(bench, program), reread(program).evaluate(path).figures()
    assert (
        found.training.evaluation.figures() == pytest.approx(expected) == found.holdout.evaluation.figures()
    )
