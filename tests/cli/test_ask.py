import os
import re
import signal
import subprocess
import sys
import time

import pytest

from tests.support.commands import treegen
from tests.support.places import CASES, EXAMPLES
from tests.support.scorecards import TIED
from tests.support.stories import ENSEMBLE, HOSTILE_TEXTS, PARCEL, SETTLED, one_rule_each
from treegen.rules.syntax.printer import format_program

LOAN = CASES / "valid" / "loan.rules"


def test_piped_game_ends_with_the_answer_and_why():
    assert treegen("ask", LOAN, stdin="40\r\n900\n1000\nrent\nn").stdout.endswith(
        "5. Employed? [y/n]\n> n\n\n"
        "Answer: bad\n"
        "Confidence: 79% of 151 cases\n"
        "Rule: 2\n"
        "What decided it:\n"
        "  - burden is more than 0.4\n"
        "  - home is parents or rent\n"
        "  - employed: no\n"
        "Add --steps to see every test and formula.\n"
    )
    assert treegen("ask", LOAN, "--steps", stdin="40\n900\n1000\nrent\nn").stdout.endswith(
        "How we got here:\n"
        "  - age is at least 18\n"
        "  - burden is more than 0.4\n"
        "  - home is parents or rent\n"
        "  - employed: no\n"
        "Worked out:\n"
        "  - burden = debt ÷ monthly income = 0.9\n"
    )


def test_slips_of_typing_are_caught_and_the_price_comes_with_its_sum():
    replies = "gb\nmaybe\ny\n2 kg\n20\n0025-03-03\n2025-03-03\n?\nGeneral\ny\n?\nN1\n2025-04-01\n?\nn\n"
    output = treegen("ask", EXAMPLES / "shipping.rules", stdin=replies).stdout
    assert output.startswith("What are the carrier, the price and the number of days?\n")
    for text in ("Did you mean GB? [y/n]", "The year is 0025.", "Did you mean general?"):
        assert output.count(text) == 1
    assert "Known values" not in output
    assert output.endswith(
        "carrier: post\nprice: 4.3\n  base + per kg × billed in kg\n  3.2 + 0.55 × 2 = 4.3\ndays: 2\n"
        "Rule: 8\nWhat decided it:\n  - island: no\n  - urgent: no\n  - contents is general\n"
        "Add --steps to see every test and formula.\n"
    )


def test_a_doubted_text_or_year_can_be_kept():
    replies = "gb\nn\n2\n20\n0025-03-03\n0025-03-03\n" + "?\n" * 8
    assert "14.5 + 4.8 × 2 = 24.1\n" in treegen("ask", EXAMPLES / "shipping.rules", stdin=replies).stdout


def test_a_settled_game_can_be_stopped(tmp_path):
    (model := tmp_path / "settled.rules").write_text(SETTLED)
    output = treegen("ask", model, stdin="!\n3\n!\n").stdout
    assert (
        output.count("The answer is settled: good (88% of 40 cases).") == output.count("Type a number") == 1
    )
    assert output.endswith(
        "Answer: good\nConfidence: 88% of 40 cases\nRule: 2 or 4\nWhat decided it:\n  - a is at most 10\n"
    )


def test_bad_answers_back_and_dont_know():
    output = treegen("ask", LOAN, stdin="b\nold\n40\nb\n?\n?\nboat\nb\nb\n17\n").stdout
    assert re.findall(r"^(\d)\. ", output, re.MULTILINE) == ["1", "2", "1", "2", "3", "2", "1"]
    for text in ("This is the first question.", "Type a number, such", "Type a number from the list"):
        assert output.count(text) == 1
    assert "Answer: bad\nReason: Minors cannot borrow\nRule: 1\n" in output


def test_back_offers_the_earlier_answers():
    output = treegen("ask", LOAN, "--steps", stdin="40\n900\nb\nb\n41\n\n9000\n").stdout
    assert re.findall(r"Your earlier answer: (\d+) \(Enter keeps it\)", output) == ["900", "40", "900"]
    assert "burden = debt ÷ monthly income = 0.1\n" in output


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("about 1200", "Type a number"),
        ("500?", "Type a number"),
        ("inf", "Type a number"),
        ("", "Type a number"),
        ("1,200", "Leave out the comma"),
        ("$1200", "Leave out the $ and"),
    ],
)
def test_what_is_not_a_number_is_asked_again(line, advice):
    output = treegen("ask", LOAN, stdin=f"{line}\n17\n").stdout
    assert f"> {line}\n{advice}" in output and "Rule: 1\n" in output


def test_a_picked_category_is_named_in_the_reasons():
    assert (
        "  - island is Dream\n"
        in treegen("ask", EXAMPLES / "penguins.rules", stdin="190\n45\nDream\n").stdout
    )


def test_a_policy_ends_with_each_output_or_with_its_guard(tmp_path):
    (model := tmp_path / "parcel.rules").write_text(PARCEL)
    assert treegen("ask", model, "--steps", stdin="10.1\n HS2 \n").stdout.endswith(
        "carrier: ferry\nprice: 16.67\n  weight in kg × 1.1 × 1.5\n"
        "  10.1 × 1.1 × 1.5 = 16.665, rounded to 16.67\n"
        'Rule: 1\nWhat decided it:\n  - postcode starts with "HS"\nHow we got here:\n'
        '  - weight is more than 0 kg\n  - postcode starts with "HS"\n'
        "Worked out:\n  - base = weight in kg × 1.1 = 11.11\n"
    )
    assert "Answer: no answer\nReason: Weigh it\nRule: 0\n" in treegen("ask", model, stdin="?\n").stdout
    closed = treegen("ask", model, "--yes-no", stdin="n\nn\n2\n").stdout
    assert "3. What is the weight in kg?\n" in closed and "price: 2.2\n" in closed


def test_yes_no_game_explains_a_let():
    output = treegen("ask", LOAN, "--yes-no", stdin="no\nN\n").stdout
    assert "1. How old is the applicant? Is it less than 18? [y/n]\n" in output
    assert "   burden = debt ÷ monthly income\n" in output
    assert "Answer: good\n" in output


def test_animals_in_japanese():
    output = treegen("ask", EXAMPLES / "animals.rules", "--lang", "ja", stdin="胎生\n").stdout
    assert "1. 発生はどれですか？" in output
    assert "答え：哺乳類" in output


def test_end_of_input_leaves_without_an_answer():
    done = treegen("ask", LOAN, stdin="40\n", expect=1)
    assert "Answer" not in done.stdout
    assert done.stderr == "Stopped before an answer was reached.\n"


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_leaves_cleanly():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-m", "treegen", "ask", LOAN],
        # A test run in the background would otherwise hand down an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as game:
        while game.stdout.read(1) not in (b">", b""):
            pass
        # Python misses a signal that comes in the instant between the prompt and the read.
        time.sleep(1)
        game.send_signal(signal.SIGINT)
        assert game.wait(timeout=60) == 130
        assert game.stderr.read().decode() == "Stopped before an answer was reached.\n"


def test_users_text_cannot_steer_the_terminal(tmp_path):
    model = tmp_path / "hostile.rules"
    model.write_text(format_program(one_rule_each(HOSTILE_TEXTS)), encoding="utf-8")
    for output in (treegen("ask", model, stdin="\x1b[2J\n8\n").stdout, treegen("show", model).stdout):
        assert not re.search("[\x00-\x09\x0b-\x1f\x9b\u202e\u2028]", output)
        assert "[bold red]rich[/] :smile:" in output
        assert r"\u001b[31mred" in output


def test_undecodable_answer_is_asked_again():
    done = subprocess.run(
        [sys.executable, "-m", "treegen", "ask", LOAN],
        input=b"\xff\n17\n",
        env=os.environ | {"PYTHONIOENCODING": "utf-8"},
        capture_output=True,
        check=True,
    )
    assert re.search(b"Type a number.*Answer: bad", done.stdout, re.DOTALL)


def test_ensemble_is_refused(tmp_path):
    (tmp_path / "risk.rules").write_text(ENSEMBLE)
    assert "suits a single tree" in treegen("ask", tmp_path / "risk.rules", expect=2).stderr


def test_show_folds_at_a_depth():
    assert treegen("show", LOAN, "--depth", "1").stdout == (
        "What is the status? (22% bad, 948 cases)\n"
        "├─ age is less than 18 → bad (rule 1): Minors cannot borrow\n"
        "└─ age is at least 18 * … 3 more rules (22% bad, 948 cases)\n"
        "\n* Also if the value is unknown.\n"
        "burden = debt ÷ monthly income\n"
        "The cases are rows of the training data.\n"
    )


def test_a_scorecard_ends_with_its_points_and_says_when_rounding_decided(tmp_path):
    (tmp_path / "card.rules").write_text(TIED)
    tied, clear = (treegen("ask", tmp_path / "card.rules", stdin=f"0\n0\n{c}\n").stdout for c in (0, 50))
    assert "Answer: good\nPoint total: -0.6\nChance of bad: 35.4%\n" in clear
    assert "  - b is less than 1: +0.2\n  - c is at least 30, or unknown: -0.9\n" in clear
    assert "too close to call" in tied and "too close to call" not in clear
