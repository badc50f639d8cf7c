"""Scorecards in the script, the games, the page and the decision table, held to the evaluator."""

import itertools
import random
import re

import pandas as pd
import pytest

import treegen
from tests.conformance.runners import decision_table
from tests.support.browser import chromium_tab
from tests.support.places import EXAMPLES
from tests.support.players import INFINITIES, TURN, Player, play_page
from tests.support.programs import rows_for
from tests.support.reader import Reader, Vocabulary, rendered, text_of
from tests.support.scorecards import CARD, CARDS, HOSTILE, REGIONS, TIED, generated_scorecard, rows_of
from tests.support.stories import HOSTILE_TEXTS, with_endings
from treegen.emit.outline import to_outline
from treegen.rules.diagnostics import text_width

ON_PAPER = [name for name in CARDS if name != "tied"]

pytestmark = pytest.mark.filterwarnings("ignore:.*unseen by the model")


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium_tab(tmp_path_factory.mktemp("pages")) as opened:
        yield opened


def expected(model, row):
    (explained,) = model.explain([row])
    return explained["prediction"], explained["rule"]


@pytest.mark.parametrize("name", ON_PAPER)
def test_the_script_leads_to_the_answer_and_asks_each_input_once(name):
    model = treegen.parse(CARDS[name])
    reader = Reader(model.program, model.to_questions())
    asked = [
        reader.vocabulary.read(text)[0] for text, _ in reader.questions if not text.startswith("Look back")
    ]
    inputs = [each for each in asked if each in model.program.kinds]
    assert len(inputs) == len(set(inputs))
    for row in rows_of(model, 300):
        ending, (answer, rule) = reader.follow(row), expected(model, row)
        assert reader.vocabulary.prediction(ending.answers, row | ending.totals) == pytest.approx(answer), row
        assert ending.rule == rule, row


@pytest.mark.parametrize("name", ON_PAPER)
def test_the_decision_table_adds_up_to_the_answer(name):
    model = treegen.parse(CARDS[name])
    read = decision_table(model)
    for row in rows_of(model, 100):
        (found, (number, _)), (answer, rule) = read(row), expected(model, row)
        assert (found, number) == (pytest.approx(answer), rule), row


@pytest.mark.parametrize("yes_no", [False, True])
@pytest.mark.parametrize("name", CARDS)
def test_the_game_ends_at_the_answer_and_repeats_no_question(name, yes_no):
    model = treegen.parse(CARDS[name])
    player = Player(model.program, yes_no)
    for row in rows_of(model, 150):
        game, questions = player.play(row)
        texts = [text for _, text in game.answers(game.now)]
        assert (player.vocabulary.prediction(texts), game.now.rule) == expected(model, row), row
        assert len(questions) == len(set(questions))


@pytest.mark.parametrize("name", CARDS)
def test_the_page_ends_at_the_answer_and_adds_up_as_the_terminal_does(tab, name):
    model = treegen.parse(CARDS[name])
    page, vocabulary = tab.open(model.to_html(), ".html"), Vocabulary(model.program)
    for yes_no in (False, True):
        player = Player(model.program, yes_no)
        for row in rows_of(model, 27):
            screen, game = play_page(page, vocabulary, row), player.play(row)[0]
            found = vocabulary.prediction(screen["answers"]), int(screen["verdict"][-1])
            assert found == expected(model, row), row
            totals = [text for _, text in game.totals(game.now)]
            assert screen["verdict"][: len(totals)] == totals
            points = [line for _, lines in game.points(game.now) for line in lines]
            assert page.locator(".sum li").all_text_contents() == points
        page.evaluate(TURN, ["click", "#yes-no"])
    assert tab.faults == []


@pytest.mark.parametrize("seed", range(12))
def test_generated_scorecards_on_paper_and_in_the_terminal(seed):
    program = generated_scorecard(seed)
    model = treegen.Model(program)
    reader, players = Reader(program, model.to_questions()), [Player(program), Player(program, yes_no=True)]
    has_tie = any("too close to call" in note for note in reader.notes)
    assert "Start with" in to_outline(program) and "基礎点" in model.to_svg(lang="ja")
    for row, answer, rule in with_endings(program, rows_for(program, 20)):
        assert has_tie or reader.follow(row)[:2] == (answer, rule), row
        assert [player.play(row)[0].now.rule for player in players] == [rule, rule], row


@pytest.mark.parametrize("seed", range(12))
def test_generated_scorecards_on_the_page(tab, seed):
    program = generated_scorecard(seed)
    page, vocabulary = tab.open(treegen.Model(program).to_html(), ".html"), Vocabulary(program)
    typable = [row for row in rows_for(program, 8) if set(row.values()).isdisjoint(INFINITIES)]
    for _ in ("typed", "yes-no"):
        for row, answer, rule in with_endings(program, typable[:5]):
            screen = play_page(page, vocabulary, row)
            assert (text_of(screen["answers"][0]), screen["verdict"][-1]) == (answer, str(rule)), row
        page.evaluate(TURN, ["click", "#yes-no"])
    assert tab.faults == []


def test_the_page_marks_the_bands_that_were_earned(tab):
    model = treegen.parse(CARD)
    page = tab.open(model.to_html(), ".html")
    assert page.locator(".earned").count() == 0
    row = {"late_payments": 3.0, "debt": 1.0, "income": 0.0, "home": "rent", "employed": True}
    play_page(page, Vocabulary(model.program), row)
    assert page.locator(".earned td:nth-child(3)").all_text_contents() == ["+2.10", "+0.60", "+0.30", "-0.20"]
    assert page.locator("#workings li").all_text_contents() == ["burden = debt ÷ income = unknown"]


def test_a_long_list_of_categories_wraps_in_the_terminal():
    table = to_outline(treegen.parse(CARDS["long lists"]).program).partition("\n\n")[0]
    assert max(map(text_width, table.splitlines())) < 100
    band = "".join(table.partition("\nhome")[2].replace("+0.30", "").replace("280", "").split())
    assert all(name.replace(" ", "") in band for name in REGIONS)


def test_the_points_fit_a_phone_and_leave_most_of_it_to_the_bands(tab):
    page = tab.open(treegen.parse(CARDS["long lists"]).to_html(), ".html", width=375)
    table = page.locator(".points").bounding_box()
    assert table["x"] + table["width"] < 375
    assert page.locator(".points td", has_text=REGIONS[0]).bounding_box()["width"] > table["width"] / 2


def test_users_text_stays_text(tab):
    model = treegen.parse(HOSTILE)
    page, vocabulary = tab.open(model.to_html(), ".html"), Vocabulary(model.program)
    reader = Reader(model.program, model.to_questions())
    for points, text in enumerate(HOSTILE_TEXTS, 1):
        row = {model.inputs[0]: text}
        assert play_page(page, vocabulary, row)["answers"] == [str(points)]
        assert reader.follow(row).totals == {"points": points}
    assert tab.faults == [] and page.locator("img, a, script").count() == 1
    assert "\x1b" not in to_outline(model.program)


def test_the_rows_beyond_a_cut_off_are_not_shown_as_the_share_of_a_class():
    model = treegen.parse(CARD)
    assert "What is the status? (600 cases)" in to_outline(model.program)
    assert "% good" not in model.to_svg() and "100% bad" not in model.to_html()


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("status", {}),
        ("status", {"positive": "bad", "actions": ["approve", "refer", "decline"], "cutoff": [0.1, 0.3]}),
        ("income", {}),
    ],
)
def test_a_learned_scorecard_adds_up_to_its_answers_with_no_tie(target, options):
    loans = pd.read_csv(EXAMPLES / "loans.csv").drop(columns="id").dropna(subset=target)
    estimator = treegen.TreeClassifier if target == "status" else treegen.TreeRegressor
    model = estimator(algorithm="scorecard").fit(loans, target).rules_
    if options:
        model = model.refit(loans, **options)
    reader, player = Reader(model.program, model.to_questions()), Player(model.program)
    assert "too close to call" not in to_outline(model.program)
    read = decision_table(model)
    for row in rows_for(model.program, 60):
        answer, rule = expected(model, row)
        ending, game = reader.follow(row), player.play(row)[0]
        assert reader.vocabulary.prediction(ending.answers, row | ending.totals) == pytest.approx(answer), row
        assert read(row)[0] == pytest.approx(answer), row
        assert player.vocabulary.prediction([text for _, text in game.answers(game.now)], row) == answer, row
        assert ending.rule == game.now.rule == rule, row


def test_an_override_spares_the_game_the_scorecard():
    game, questions = Player(treegen.parse(CARDS["policy"]).program).play({"age": 17.0})
    assert (questions, game.totals(game.now)) == (["How old are you?"], [])


def test_the_script_grows_with_the_sum_of_the_bands():
    def card(inputs):
        declared = "".join(f"input x{n}: number\n" for n in range(inputs))
        tree = " tree:\n  if x{0} < 1:\n   return {0}\n  if x{0} < 2:\n   return 1\n  return 0\n"
        trees = "".join(map(tree.format, range(inputs)))
        decision = "if x0 > 7 or s >= 30:\n    return true\nreturn false\n"
        return treegen.parse(f"{declared}output y: boolean\nscore s = sum:\n{trees}{decision}")

    assert [sum(tag == "li" for tag, _ in rendered(card(n).to_questions())) for n in (30, 60)] == [125, 245]


def weighted(weights, start, header, test):
    """A scorecard on the flags f0, f1, …, each with a weight for true and one for the rest."""
    declared = "".join(f"input f{n}: boolean\n" for n in range(len(weights)))
    tree = "    tree:\n        if f{}:\n            return {}\n        return {}\n"
    trees = "".join(tree.format(n, *pair) for n, pair in enumerate(weights))
    decision = f"if {test}:\n    return true\nreturn false\n"
    return treegen.parse(f"{declared}output y: boolean\nscore {header} from {start}:\n{trees}{decision}")


@pytest.mark.parametrize("seed", range(40))
def test_a_cut_off_in_points_is_right_for_every_total_but_those_called_too_close(seed):
    choices = random.Random(seed)
    weights = [(choices.randint(-9, 9) / 10, choices.randint(-9, 9) / 10) for _ in range(5)]
    op = choices.choice(["<", "<=", ">", ">=", "=="])
    header, test = choices.choice(
        [
            ("s = sum", f"s {op} {choices.randint(-9, 9) / 10}"),
            (
                "s in {false, true} = sigmoid of sum",
                f"s_{choices.choice(['false', 'true'])} {op} {choices.choice([0.5, 0.4])}",
            ),
            ("s = exp of sum", f"s {op} 1"),
        ]
    )
    model = weighted(weights, choices.randint(-3, 3) / 10, header, test)
    reader = Reader(model.program, model.to_questions())
    ties = {float(tie) for tie in re.findall(r"of (\S+) is too close to call", " ".join(reader.notes))}
    answers = {}
    for flags in itertools.product([True, False], repeat=len(weights)):
        row = dict(zip(model.inputs, flags, strict=True))
        ending = reader.follow(row)
        (total,) = ending.totals.values()
        answers.setdefault(total, set()).add(model.predict_one(row))
        assert total in ties or (ending.answer == "true") == model.predict_one(row), row
    if op != "==":
        assert ties == {total for total, found in answers.items() if len(found) > 1}


def test_a_total_that_always_rounds_below_its_threshold_is_worded_so():
    model = weighted([(0.7, 0), (0.1, 0.5)], 0, "s = sum", "s >= 0.8")
    assert model.predict_one({"f0": True, "f1": True}) is False
    assert "point total is more than 0.8 → true" in to_outline(model.program)


def test_a_tie_is_named_wherever_people_add_up():
    model = treegen.parse(TIED)
    for text in (to_outline(model.program), model.to_questions(), model.to_html(), model.to_svg()):
        assert "A point total of 0 is too close to call" in text
    with pytest.warns(treegen.TreegenWarning, match="where chance_total is 0, binary rounding decides"):
        model.to_table()


@pytest.mark.parametrize("target", ["questions", "html", "svg", "table"])
def test_an_ensemble_beside_a_scorecard_is_refused_by_its_name(target):
    mixed = "score mixed = sum:\n tree:\n  if employed and debt > 1:\n   return 1\n  return 0\n"
    model = treegen.parse(CARD.replace("if chance_bad > 0.25:", f"{mixed}if chance_bad > 0.25 or mixed > 0:"))
    with pytest.raises(treegen.ExportError, match=r"single tree.*`mixed`"):
        model.export(target)
