"""Playing the question game as a person would, in the terminal and on the page."""

import json
import math
import sys

from tests.support.reader import Vocabulary, text_of
from treegen.emit.questions.game import Game
from treegen.emit.questions.plan import Plan, PlanResult
from treegen.emit.questions.prompts import prompt_for
from treegen.rules.ast.nodes import Input
from treegen.rules.syntax.literals import plain_value

INFINITIES = (math.inf, -math.inf)
# Plays one turn and reads the next, since a round trip to the browser costs more than either.
TURN = """([action, argument]) => {
  const one = (selector) => document.querySelector(selector);
  const texts = (selector) => [...document.querySelectorAll(selector)].map((each) => each.textContent);
  if (action === "click") one(argument).click();
  else if (one(".choices")) one(".choices").children[argument].click();
  else {
    one("#turn form")[0][action === "type" ? "value" : "selectedIndex"] = argument;
    one("#turn [type=submit]").click();
    if (one("#advice")?.textContent.startsWith("The year is 0")) one("#turn [type=submit]").click();
  }
  return {
    question: texts("#question")[0], notes: texts(".note"), closed: Boolean(one("#yes")),
    choices: texts("#turn option, .choices button"), advice: texts("#advice")[0],
    answers: texts("#answer b"), verdict: texts("#verdict dd"), lit: texts(".lit .counts"),
    sums: texts(".working"), deciding: texts("#deciding li"), settled: texts("#settled p")[0],
  };
}"""


class Player:
    def __init__(self, program, yes_no=False):
        self.plan, self.yes_no, self.vocabulary = Plan(program, "en", "a test"), yes_no, Vocabulary(program)

    def play(self, row, stops=False):
        """The finished game and the questions that it asked. One who `stops` does so as soon as offered."""
        game, questions = Game(self.plan, self.yes_no), []
        while not isinstance(game.now, PlanResult):
            if stops and (settled := game.settled()):
                game.stop(settled)
                break
            prompt = prompt_for(self.plan, game.now)
            question = prompt.question.removesuffix(" [y/n]").removesuffix(" [YYYY-MM-DD]")
            questions.append(question)
            if isinstance(game.now, Input):
                value = row.get(self.vocabulary.read(question)[0])
            else:
                notes = [*prompt.notes, *game.total_notes(game.now)]
                value = self.vocabulary.yes_or_no(question, self.vocabulary.work_out(notes, row))
            # Infinity cannot be typed, but the game must still route it.
            if value is not None and value not in INFINITIES:
                value = prompt.read(json.dumps(value) if isinstance(value, str) else plain_value(value))
                assert value is not None
            game.answer(value)
        return game, questions


def move(vocabulary, screen, row):
    assert not screen["advice"]
    if screen["closed"]:
        reply = vocabulary.yes_or_no(screen["question"], vocabulary.work_out(screen["notes"], row))
        return "click", {True: "#yes", False: "#no", None: "#dont-know"}[reply]
    value = row.get(vocabulary.read(screen["question"])[0])
    if value is None:
        return "click", "#dont-know"
    if value in INFINITIES:
        value = math.copysign(sys.float_info.max, value)
    if not screen["choices"]:
        return "type", json.dumps(value) if isinstance(value, str) else plain_value(value)
    listed = [text_of(label) for label in screen["choices"][:-1]]
    return "pick", [*listed, value].index(value)


def play_page(page, vocabulary, row, stops=False):
    """The last screen of a game from the start."""
    screen, asked = page.evaluate(TURN, ["click", "#restart"]), set()
    while screen["question"]:
        if stops and screen["settled"]:
            return page.evaluate(TURN, ["click", "#stop"])
        assert screen["question"] not in asked, screen["question"]
        asked.add(screen["question"])
        screen = page.evaluate(TURN, move(vocabulary, screen, row))
    return screen
