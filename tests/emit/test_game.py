"""The game, played through the text of its prompts."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.players import Player
from tests.support.policies import Policy
from tests.support.programs import deep_program, programs
from tests.support.stories import HOSTILE_TEXTS, LOOK_ALIKES, flags, numbered, one_rule_each, with_endings
from treegen.emit.questions.game import Game
from treegen.emit.questions.plan import Plan
from treegen.emit.questions.prompts import BACK, DONT_KNOW, normalised, prompt_for
from treegen.rules.syntax.parser import parse_program


def assert_game_agrees(program, rows=None):
    endings = with_endings(program, rows)
    for yes_no in (False, True):
        player = Player(program, yes_no)
        for row, _, rule in endings:
            game, questions = player.play(row)
            assert game.now.rule == rule, row
            assert len(set(questions)) == len(questions)


@pytest.mark.slow
@given(programs())
def test_game_agrees_with_the_evaluator(program):
    assert_game_agrees(program)


@pytest.mark.slow
@given(programs(kinds=("number",), depth=2))
def test_game_agrees_with_the_evaluator_on_arithmetic(program):
    assert_game_agrees(program)


@given(programs(lets=False, kinds=("boolean",)))
def test_no_question_is_asked_whose_answer_is_settled(program):
    names = [each.name for each in program.inputs]
    rows = [
        dict(zip(names, row, strict=True))
        for row in itertools.product([True, False, None], repeat=len(names))
    ]
    player, answers = Player(program, yes_no=True), {}
    for row in rows:
        turns = player.play(row)[0].turns
        for place, turn in enumerate(turns):
            answers.setdefault(tuple(turns[:place]), set()).add(
                turn.asked.edges_for(turn.asked.axis.cell(row[turn.asked.axis.name]))[0].target
            )
    assert all(len(targets) > 1 for targets in answers.values())


@pytest.mark.slow
@given(st.integers(0, 10**9))
@pytest.mark.parametrize("yes_no", [False, True])
def test_game_agrees_with_a_policys_oracle(yes_no, seed):
    policy = Policy(seed)
    player = Player(parse_program(policy.text), yes_no)
    for row in policy.rows(8):
        game = player.play(row)[0]
        shown = player.vocabulary.prediction([text for _, text in game.answers(game.now)])
        assert (game.now.rule, shown) == (policy.decide(row).rule, policy.predict(row)), policy.text
        assert all(game.tests()) and all(game.workings(game.now))


def test_workings_show_a_let_that_only_arithmetic_reads():
    lets = "input due: number\ninput paid: number\nlet owed = due - paid\nlet fee = owed * 0.07"
    game = Player(numbered(lets, ["fee == 0.7"])).play({"due": 16.08, "paid": 6.08})[0]
    assert game.workings(game.now) == ["owed = due - paid = 10", "fee = owed × 0.07 = 0.7"]


def test_a_formula_asks_only_for_the_inputs_on_its_way():
    lets = 'input land: text\ninput code: text\nlet far = land == "GB" and starts_with(code, "HS")'
    player = Player(numbered(lets, ["far"]))
    assert player.play({"land": "DE"})[1] == ["What is the land?"]
    assert player.play({"land": "GB", "code": "b"})[1] == ["What is the land?", "What is the code?"]


def test_deep_tree_takes_one_typed_answer_and_gives_one_range():
    game, questions = Player(deep_program()).play({"x": 900.0})
    assert (questions, game.now.leaf.value) == (["What is x?"], 900)
    assert game.tests() == ["x is more than 899.5 but at most 900.5"]


@pytest.mark.slow
def test_long_let():
    program = numbered(flags(1, "number") + "\nlet total = " + " + ".join(["f0"] * 3000), ["total > 3000"])
    assert [Player(program).play({"f0": each})[0].now.rule for each in (1.0, 1.5)] == [2, 1]


LET = "input a: number\ninput b: number\nlet r = a / b\nlet twice = 2 * a"


@pytest.mark.parametrize(
    ("conditions", "row", "questions"),
    [
        (["r > 1"], {"a": 1.0, "b": 2.0}, ["What is a?", "What is b?"]),
        (["r > 1"], {}, ["What is a?"]),
        (["b < 0", "r > 1"], {"b": 0.0}, ["What is b?"]),
        (["a > 9", "b > 1 and a > 5"], {"a": 3.0}, ["What is a?"]),
        (["a > 9", "b > 1 or a < 5"], {"a": 3.0}, ["What is a?"]),
    ],
)
def test_only_the_inputs_that_matter_are_asked(conditions, row, questions):
    assert Player(numbered(LET, conditions)).play(row)[1] == questions


@pytest.mark.parametrize(
    ("conditions", "row", "questions"),
    [
        (["a > 5", "a > 7", "a > 1"], {"a": 3.0}, ["Is a more than 5?", "Is a more than 1?"]),
        (["a > 5", "a > 1", "r > 1", "a is missing"], {"a": None}, ["Is a more than 5?"]),
        (["a > 5", "twice > 10"], {"a": 3.0}, ["Is a more than 5?"]),
        (["twice > 10", "a is missing"], {"a": 3.0}, ["Is the twice more than 10?"]),
    ],
)
def test_yes_no_game_skips_what_is_settled(conditions, row, questions):
    assert Player(numbered(LET, conditions), yes_no=True).play(row)[1] == questions


@pytest.mark.parametrize(("first", "found"), [("a <= 5", []), ("twice <= 10", ["twice is unknown"])])
def test_dont_know_sets_aside_what_was_said_of_the_name(first, found):
    game = Game(Plan(numbered(LET, [first, "a > 9", "a > 2"]), "en", "a test"), yes_no=True)
    game.answer(False)
    assert game.is_said_known(game.now)
    game.answer(None)
    assert (game.now.rule, game.tests()) == (4, [*found, "a is unknown"])


def test_back_forgets_the_last_answer():
    game = Game(Plan(numbered(LET, ["r > 1", "a > 0"]), "en", "a test"))
    game.answer(1.0)
    game.answer(0.5)
    game.back()
    assert game.now.name == "b"
    game.answer(2.0)
    assert (game.now.rule, game.tests()) == (2, ["r is at most 1", "a is more than 0"])


def first_prompt(program):
    plan = Plan(program, "en", "a test")
    return prompt_for(plan, Game(plan).now)


@pytest.mark.parametrize("texts", [HOSTILE_TEXTS, LOOK_ALIKES])
def test_every_category_can_be_chosen_by_its_number_and_as_it_is_shown(texts):
    prompt = first_prompt(one_rule_each(texts))
    listed = [note.strip().split(") ", 1) for note in prompt.notes]
    chosen = [prompt.read(number) for number, _ in listed]
    assert set(chosen) > set(texts)
    assert len(set(chosen)) == len(texts) + 1
    assert [prompt.read(label) for _, label in listed] == chosen
    assert not {normalised(label) for _, label in listed} & {BACK, DONT_KNOW, ""}


def test_categories_that_are_numbers_keep_them():
    assert first_prompt(one_rule_each(["big", "2", "0"])).notes == [
        "0) 0",
        "1) big",
        "2) 2",
        "3) Something else",
    ]


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        *(
            ("number", line)
            for line in ["", "1,5", "1_0", "nan", "0x1", "1 2", "five", "1e", "2²", "1e999", "inf"]
        ),
        *(("date", line) for line in ["2024-02-30", "20240131", "31/01/2024"]),
        *(("text", line) for line in ["", "Sun", "3", '"open']),
        ("boolean", "maybe"),
    ],
)
def test_bad_answers_give_no_value(kind, line):
    declared = f"input x: {kind}" + (' in {"sun"}' if kind == "text" else "")
    assert first_prompt(numbered(declared, ["x is missing"])).read(line) is None


def test_a_number_may_carry_its_own_unit_and_no_other():
    prompt = first_prompt(numbered("input mass_g: number", ["mass_g > 1"]))
    assert list(map(prompt.read, ["5 g", "5g", "5 kg", "g"])) == [5, 5, None, None]


def test_full_width_digits_are_read():
    assert first_prompt(numbered("input x: number", ["x > 1"])).read(" －１２．５ ") == -12.5
