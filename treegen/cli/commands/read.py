"""The commands that need nothing but rule files: `show`, `ask`, `fmt` and `lsp`.

They have a module of their own so that they start without loading the flags for tables.
"""

import sys
from pathlib import Path
from typing import Annotated

import typer

import treegen
from treegen.cli.console import deliver, say
from treegen.cli.flags.common import ModelPath
from treegen.errors import TreegenError, require
from treegen.files import write_files

_NO_ANSWER = 1
_INTERRUPTED = 130


def show_command(
    model: ModelPath,
    depth: Annotated[int | None, typer.Option(min=0, metavar="N", help="Show only the top N levels.")] = None,
    lang: Annotated[str, typer.Option(metavar="CODE", help="Language of the fixed words: en or ja.")] = "en",
) -> None:
    """Print the tree, with the share and number of cases at each branch, or a scorecard's points.

    Example: treegen show examples/penguins.rules --depth 2
    """
    from treegen.emit.outline import to_outline

    deliver(to_outline(treegen.load(model).program, depth, lang))


def ask_command(
    model: ModelPath,
    yes_no: Annotated[
        bool, typer.Option("--yes-no", help="Ask yes-or-no questions, except where a formula needs a value.")
    ] = False,
    steps: Annotated[
        bool, typer.Option("--steps", help="End with every test and formula, not only those that decided.")
    ] = False,
    lang: Annotated[str, typer.Option(metavar="CODE", help="Language of the fixed words: en or ja.")] = "en",
) -> None:
    """Ask the questions that lead to an answer.

    Type ? if you don't know, or b to go back. Answers can also be piped in, one on each line.

    Example: treegen ask examples/penguins.rules
    """
    from treegen.cli.dialogue import play
    from treegen.emit.questions.game import Game
    from treegen.emit.questions.plan import Plan

    plan = Plan(treegen.load(model).program, lang, "asking questions")
    try:
        play(Game(plan, yes_no), steps)
    except (EOFError, KeyboardInterrupt) as stop:
        print(flush=True)
        say(plan.wording.words.stopped)
        raise typer.Exit(_NO_ANSWER if isinstance(stop, EOFError) else _INTERRUPTED) from None


def fmt_command(
    models: Annotated[list[Path], typer.Argument(metavar="MODEL...", help="Rule files.")],
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; exit with 1 if a file would change.")
    ] = False,
) -> None:
    """Put rule files in the canonical layout, in place. Comments stay, and the meaning is checked first.

    Example: treegen fmt model.rules --check
    """
    from treegen.rules.loader import is_json, read_rules
    from treegen.rules.syntax.formatting import format_text

    changed = {}
    for path in models:
        text = read_rules(path)
        if is_json(text):
            raise TreegenError(f"{path} is JSON, and fmt lays out rule files")
        if (formatted := format_text(text, str(path))) != text:
            changed[path] = formatted
    if not check:
        write_files(changed)
    outcome = "would be reformatted" if check else "reformatted"
    for path in models:
        say(f"{path}: {outcome if path in changed else 'unchanged'}")
    if check and changed:
        raise typer.Exit(1)


def lsp_command(
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True, help="Some editors pass this.")] = True,
    client: Annotated[
        int | None, typer.Option("--clientProcessId", hidden=True, help="Some editors pass this.")
    ] = None,
) -> None:
    """Serve an editor with diagnostics, completion, hover, rename and more, over standard input and output.

    Example: treegen lsp
    """
    require("pygls", "the language server")
    from treegen.editor.server import server

    # The server closes its stream as it exits, and standard output must outlive that.
    with open(sys.stdout.fileno(), "wb", closefd=False) as replies:
        server.start_io(stdout=replies)
