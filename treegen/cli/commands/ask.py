"""`treegen ask`: the questions, played in the terminal."""

from typing import Annotated

import typer

import treegen
from treegen.cli.console import say
from treegen.cli.flags.common import ModelPath

_NO_ANSWER = 1
_INTERRUPTED = 130


def ask_command(
    model: ModelPath,
    yes_no: Annotated[
        bool, typer.Option("--yes-no", help="Ask only questions with a yes or no answer.")
    ] = False,
    lang: Annotated[str, typer.Option(metavar="CODE", help="Language of the fixed words: en or ja.")] = "en",
) -> None:
    """Ask the questions that lead to an answer.

    Type ? if you don't know, or b to go back. Answers can also be piped in, one on each line.

    Example: treegen ask examples/penguins.rules
    """
    from treegen.cli.dialogue import play
    from treegen.emit.questions.plan import Plan
    from treegen.emit.questions.session import Game

    plan = Plan(treegen.load(model).program, lang, "asking questions")
    try:
        play(Game(plan, yes_no))
    except (EOFError, KeyboardInterrupt) as stop:
        print(flush=True)
        say(plan.wording.words.stopped)
        raise typer.Exit(_NO_ANSWER if isinstance(stop, EOFError) else _INTERRUPTED) from None
