"""The conversation of `treegen ask`, on standard input and output."""

import io
import sys
from contextlib import suppress
from importlib import import_module

from rich.console import Console

from treegen.emit.questions.game import Game
from treegen.emit.questions.plan import PlanResult, PlanStep
from treegen.emit.questions.prompts import BACK, DONT_KNOW, normalised, prompt_for
from treegen.emit.words.labels import visible
from treegen.rules.ast.nodes import Input


def play(game: Game) -> None:
    """Ask the game's questions until it has an answer. Raise `EOFError` if the replies run out first."""
    _prepare_input()
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    wording = game.plan.wording
    console.print(wording.title(), style="bold")
    if not isinstance(game.now, PlanResult):
        console.print(wording.words.keys, style="dim")
    while not isinstance(now := game.now, PlanResult):
        _take_turn(console, game, now)
    _conclude(console, game, now)


def _prepare_input() -> None:
    if sys.stdin is None:
        raise EOFError
    if isinstance(sys.stdin, io.TextIOWrapper):
        # Undecodable bytes are one more bad answer.
        sys.stdin.reconfigure(errors="replace")
    if sys.stdin.isatty():
        # Gives `input` the arrow keys, and a backspace that knows wide characters. Windows needs no module.
        with suppress(ImportError):
            import_module("readline")


def _take_turn(console: Console, game: Game, asked: Input | PlanStep) -> None:
    prompt, words = prompt_for(game.plan, asked), game.plan.wording.words
    console.print(f"\n{len(game.turns) + 1}. {prompt.question}", style="bold")
    notes = list(prompt.notes)
    if isinstance(asked, PlanStep):
        notes += game.total_notes(asked)
        if game.is_said_known(asked):
            notes.append(words.unknown_throughout)
    if asked in game.earlier:
        notes.append(
            words.aside.format(words.earlier.format(_earlier_answer(game, asked)), words.enter_keeps)
        )
    if notes:
        console.print("\n".join(f"   {note}" for note in notes))
    while True:
        line = _read_line()
        if not line and asked in game.earlier:
            return game.answer(game.earlier[asked])
        if normalised(line) == DONT_KNOW:
            return game.answer(None)
        if normalised(line) == BACK:
            if game.turns:
                return game.back()
            console.print(words.at_start, style="yellow")
        elif (value := prompt.read(line)) is not None:
            return game.answer(value)
        else:
            console.print(prompt.advice(line), words.keys, sep="\n", style="yellow")


def _earlier_answer(game: Game, asked: Input | PlanStep) -> str:
    wording, value = game.plan.wording, game.earlier[asked]
    if isinstance(asked, Input) and isinstance(value, str) and game.plan.is_picked(asked):
        return wording.categories(asked.name).get(value, wording.words.other)
    return wording.words.dont_know if value is None else wording.formulas.constant(value)


def _read_line() -> str:
    line = input("> ").removesuffix("\r")
    if not sys.stdin.isatty():
        # Nothing else would show a piped answer, or end the prompt's line.
        print(visible(line))
    return line


def _conclude(console: Console, game: Game, result: PlanResult) -> None:
    wording, words = game.plan.wording, game.plan.wording.words
    console.print()
    for heading, text in game.answers(result):
        console.print(wording.headed(heading or words.answer, text), style="bold green")
    for heading, text in (*game.totals(result), *wording.details(result.leaf, result.rule)):
        console.print(wording.headed(heading, text))
    lists = [*game.points(result), (words.why, game.tests()), (words.worked_out, game.workings(result))]
    for heading, items in lists:
        if items:
            console.print(wording.headed(heading, "").rstrip())
            console.print("\n".join("  - " + item.replace("\n", "\n    ") for item in items))
    for note in game.ties(result):
        console.print(note)
