"""The conversation of `treegen ask`, on standard input and output."""

import io
import sys
from contextlib import suppress
from importlib import import_module

from rich.console import Console

from treegen.emit.questions.game import Game
from treegen.emit.questions.plan import PlanResult, PlanStep
from treegen.emit.questions.prompts import (
    BACK,
    DONT_KNOW,
    STOP,
    Prompt,
    is_short_year,
    normalised,
    prompt_for,
    yes_or_no,
)
from treegen.emit.words.labels import quoted, visible
from treegen.emit.words.wording import Wording
from treegen.rules.ast.nodes import Input, Value


def play(game: Game, in_full: bool = False) -> None:
    """Ask the game's questions until it has an answer. Raise `EOFError` if the replies run out first.

    `in_full` ends with every test and formula, and not only with those that decided the answer.
    """
    _prepare_input()
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    wording = game.plan.wording
    console.print(wording.title(), style="bold")
    if not isinstance(game.now, PlanResult):
        console.print(wording.words.keys, style="dim")
    while not isinstance(now := game.now, PlanResult):
        _take_turn(console, game, now)
    _conclude(console, game, now, in_full)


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
    if settled := game.settled():
        notice = game.plan.wording.settled(settled.pooled.leaf)
        console.print("", notice, words.type_stop, sep="\n", style="green")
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
    doubted = None
    while True:
        line = _read_line()
        if settled and normalised(line) == STOP:
            return game.stop(settled)
        if not line and asked in game.earlier:
            return game.answer(game.earlier[asked])
        if normalised(line) == DONT_KNOW:
            return game.answer(None)
        if normalised(line) == BACK:
            if game.turns:
                return game.back()
            console.print(words.at_start, style="yellow")
        elif (value := _value_meant(console, game, asked, prompt, line)) is None:
            console.print(prompt.advice(line), words.keys, sep="\n", style="yellow")
        elif is_short_year(value) and value != doubted:
            doubted = value
            console.print(words.short_year.format(str(value)[:4]), style="yellow")
        else:
            return game.answer(value)


def _value_meant(
    console: Console, game: Game, asked: Input | PlanStep, prompt: Prompt, line: str
) -> Value | None:
    """Read a line, and offer the rules' own spelling of a text that nearly has it."""
    value = prompt.read(line)
    is_picked = value is not None and isinstance(asked, Input) and game.plan.is_picked(asked)
    meant = None if is_picked else prompt.respell(line)
    return meant if meant is not None and _confirms(console, game.plan.wording, meant) else value


def _confirms(console: Console, wording: Wording, text: str) -> bool:
    shown = text if text == visible(text).strip() else quoted(text)
    prompt = yes_or_no(wording, wording.words.did_you_mean.format(shown), [])
    console.print(prompt.question, style="yellow")
    while (reply := prompt.read(line := _read_line())) is None:
        console.print(prompt.advice(line), style="yellow")
    return bool(reply)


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


def _conclude(console: Console, game: Game, result: PlanResult, in_full: bool) -> None:
    wording, words = game.plan.wording, game.plan.wording.words
    console.print()
    for (heading, text), worked in zip(game.answers(result), game.sums(result), strict=True):
        console.print(wording.headed(heading or words.answer, text), style="bold green")
        for line in filter(None, worked or ()):
            console.print(f"  {line}")
    for heading, text in (*game.totals(result), *game.details(result)):
        console.print(wording.headed(heading, text))
    deciding, tests, workings = game.deciding_tests(result), game.tests(), game.workings(result)
    lists = [(words.decided_by, deciding), *game.leading_points(result)]
    folded = [points for points in game.points(result) if points not in lists]
    folded += [(words.why, [] if tests == deciding else tests), (words.worked_out, workings)]
    for heading, items in lists + folded if in_full else lists:
        if items:
            console.print(wording.headed(heading, "").rstrip())
            console.print("\n".join("  - " + item.replace("\n", "\n    ") for item in items))
    for note in game.ties(result):
        console.print(note)
    if not in_full and any(items for _, items in folded):
        console.print(words.steps_flag, style="dim")
