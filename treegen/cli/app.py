"""The `treegen` command: its subcommands, and how failures become messages and exit codes."""

import gc
import io
import re
import signal
import sys
import warnings
from collections.abc import Iterable
from importlib import import_module
from itertools import pairwise
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from treegen.cli.console import ClosedPipeError, discard, say
from treegen.cli.flags.common import TABLE_PANEL, as_flag, with_flag_groups
from treegen.errors import OPTION_SPELLING, TreegenError, TreegenWarning
from treegen.rules.diagnostics import RuleError
from treegen.version import __version__

_URL_WITH_PASSWORD = re.compile(r"((?P<flag>--[\w-]+)=)?(?P<scheme>[\w+:.-]+)://([^/@]*:.*@|.*[?&]password=)")
# By its group in the help, each command and the module that has its function, `NAME_command`.
_GROUPS = {
    "Get rules": {
        "build": "treegen.cli.commands.build",
        "fit": "treegen.cli.commands.learn",
        "import": "treegen.cli.commands.import_",
        "distill": "treegen.cli.commands.learn",
        "refit": "treegen.cli.commands.learn",
        "splits": "treegen.cli.commands.splits",
    },
    "Read, edit and review": {
        "show": "treegen.cli.commands.read",
        "edit": "treegen.cli.commands.edit",
        "check": "treegen.cli.commands.review",
        "diff": "treegen.cli.commands.review",
        "simplify": "treegen.cli.commands.review",
        "fmt": "treegen.cli.commands.read",
        "lsp": "treegen.cli.commands.read",
    },
    "Run and measure": {
        "predict": "treegen.cli.commands.measure",
        "ask": "treegen.cli.commands.read",
        "explain": "treegen.cli.commands.measure",
        "evaluate": "treegen.cli.commands.measure",
        "drift": "treegen.cli.commands.measure",
        "report": "treegen.cli.commands.measure",
    },
    "Ship": {
        "export": "treegen.cli.commands.export",
        "verify": "treegen.cli.commands.verify",
    },
}
COMMANDS = {name: group for group, names in _GROUPS.items() for name in names}

_CLOSED_PIPE = 141
"""What a shell reports of a program that SIGPIPE ended."""


class _Commands(TyperGroup):
    """The subcommands. If one fails, its message does not repeat a URL with a password."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _show_no_value_for_switches(self.get_params(ctx))
        super().format_help(ctx, formatter)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            schemes = _schemes_of_stray_urls(ctx.obj or [])
            is_usage_error = hasattr(error, "format_message")
            if not schemes or not (is_usage_error or isinstance(error, TreegenError | OSError)):
                raise
            message = error.format_message() if hasattr(error, "format_message") else _describe(error)
            advice = "a database URL goes after --db, as in: treegen verify MODEL --db URL"
            # A path has lost one of the two slashes.
            if any(f"{scheme}:/" in message for scheme in schemes):
                raise TreegenError(advice) from None
            raise TreegenError(f"{message.removeprefix('error: ')}\n    {advice}") from None


class _Command(TyperCommand):
    """A subcommand, whose help lists its own flags before those for reading a table."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self.params.sort(key=lambda flag: getattr(flag, "rich_help_panel", None) == TABLE_PANEL)
        _show_no_value_for_switches(self.get_params(ctx))
        super().format_help(ctx, formatter)


def _show_no_value_for_switches(flags: Iterable[Any]) -> None:
    """Blank the <bool> that Typer shows beside a flag such as --force, as if it took a value."""
    for flag in flags:
        if getattr(flag, "is_flag", False):
            flag.metavar = ""


def _schemes_of_stray_urls(arguments: list[str]) -> list[str]:
    """Return the scheme of each argument that is a URL with a password, and is not the value of --db."""
    return [
        found["scheme"]
        for before, argument in pairwise(["", *arguments])
        if (found := _URL_WITH_PASSWORD.match(argument)) and "--db" not in (before, found["flag"])
    ]


def application(commands: Iterable[str]) -> typer.Typer:
    """Build the application with just these commands, whose modules it imports."""
    app = typer.Typer(
        cls=_Commands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
    )
    app.callback(context_settings={"help_option_names": ["--help", "-h"]})(treegen)
    for name in commands:
        group = COMMANDS[name]
        command = getattr(import_module(_GROUPS[group][name]), f"{name}_command")
        app.command(name, cls=_Command, rich_help_panel=group)(with_flag_groups(command))
    return app


def _commands_for(arguments: list[str]) -> list[str]:
    """Return the commands that these arguments need, since loading all takes longer than most of them run."""
    if arguments == ["--version"]:
        return []
    if arguments and arguments[0] in COMMANDS:
        return [arguments[0]]
    return list(COMMANDS)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"treegen {__version__}")
        raise typer.Exit


def treegen(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Turn a table or a trained model into rules that people can edit, and export them exactly.

    Example: treegen build examples/penguins.csv --target species --out model/
    """


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """Print our own warnings. Those of a library are about its API, which no user of a command calls."""
    if isinstance(message, TreegenWarning):
        say(f"warning: {message}")


def _describe(error: Exception) -> str:
    if isinstance(error, RuleError):
        return str(error)
    if isinstance(error, OSError):
        return f"error: {error.filename or 'standard output'}: {error.strerror or error}"
    return "error: out of memory" if isinstance(error, MemoryError) else f"error: {error}"


def main(arguments: list[str] | None = None) -> None:
    """Run a command line, and turn its warnings and errors into messages and an exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    listed = sys.argv[1:] if arguments is None else arguments
    spelling = OPTION_SPELLING.set(as_flag)
    with warnings.catch_warnings():
        warnings.simplefilter("always", TreegenWarning)
        warnings.showwarning = _show_warning
        try:
            try:
                application(_commands_for(listed))(arguments, prog_name="treegen", obj=listed)
            finally:
                OPTION_SPELLING.reset(spelling)
                sys.stdout.flush()
        except (ClosedPipeError, BrokenPipeError):
            discard(sys.stdout)
            sys.exit(_CLOSED_PIPE)
        except (TreegenError, OSError, MemoryError) as error:
            if isinstance(error, OSError) and error.filename is None:
                discard(sys.stdout)
            say(_describe(error))
            sys.exit(2)


def run() -> None:
    """Run as the `treegen` program.

    A request to end is treated as Ctrl-C is, so that no draft file stays behind.
    """
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        # `nohup` has the signal ignored, which must stay so.
        if number is not None and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    # Modules and a model's nodes live as long as the process. Collecting seldom, and not at the exit, spares
    # walking them again and again.
    gc.set_threshold(200_000)
    try:
        main()
    finally:
        gc.freeze()
