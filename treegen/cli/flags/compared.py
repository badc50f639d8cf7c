"""Opening the two files that `diff` compares, each a rule file or anything that `import` takes."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

import treegen
from treegen.cli.console import say
from treegen.cli.flags.common import as_flag
from treegen.cli.flags.trained import TrainedModelFlags
from treegen.errors import OPTION_SPELLING, TreegenError, option
from treegen.exchange.readers import find_reader
from treegen.model import Model
from treegen.rules.ast.limits import MAX_FILE_BYTES

_FOR_TRAINED_MODELS = ("target", "data", *(field.name for field in fields(TrainedModelFlags)))
_OWN_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{.*?"format"\s*:\s*"treegen"', re.DOTALL)


class ComparedFile(NamedTuple):
    path: Path
    options: Collection[str] | None
    """Those that its import takes. None for a rule file or its JSON export."""

    @classmethod
    def of(cls, path: Path) -> "ComparedFile":
        if reader := find_reader(path):
            return cls(path, reader.options)
        return cls(path, _FOR_TRAINED_MODELS if _is_trained_model(path) else None)

    def takes(self, name: str) -> bool:
        return name in (self.options or ())

    def load(self, options: dict[str, Any]) -> Model:
        """Read the model with those of the options that it takes, and pass on what its import reports."""
        if self.options is None:
            return treegen.load(self.path)
        with _spelled_for_diff():
            taken = {name: value for name, value in options.items() if self.takes(name)}
            imported = treegen.import_file(self.path, **taken)
        # A workbook's summary is its difference from its own export, which is another comparison.
        if imported.exported is None:
            say(f"{self.path}: {imported.summary}")
        return imported


def _is_trained_model(path: Path) -> bool:
    # A pipe can be read only once, so it is taken for rules.
    if path.suffix.lower() == ".rules" or not path.is_file():
        return False
    from treegen.importers.from_file import looks_like_model

    with path.open("rb") as stream:
        content = stream.read(MAX_FILE_BYTES)
    return looks_like_model(content, path) and not _OWN_JSON.match(content)


@contextmanager
def _spelled_for_diff() -> Iterator[None]:
    """Have messages call an import's `target` by its flag here, where --target is the true values."""
    token = OPTION_SPELLING.set(
        lambda name, value, placeholder: as_flag(
            "import_target" if name == "target" else name, value, placeholder
        )
    )
    try:
        yield
    finally:
        OPTION_SPELLING.reset(token)


def _flag(name: str, metavar: str | None, meaning: str) -> Any:
    return typer.Option(name, metavar=metavar, help=meaning, rich_help_panel="For a file that is imported")


@dataclass(frozen=True)
class ImportFlags:
    """The flags of `import` that may differ between the files. Each applies to whichever file takes it."""

    import_target: Annotated[
        list[str] | None,
        _flag("--import-target", "NAME", "The SQL column, DMN decision or output. Twice: OLD's, then NEW's."),
    ] = None
    dialect: Annotated[
        list[str] | None, _flag("--dialect", "NAME", "SQL: its engine. Twice: OLD's, then NEW's.")
    ] = None
    variables: Annotated[
        list[str] | None, _flag("--vars", "YAML", "SQL: a dbt model's variables. Twice: OLD's, then NEW's.")
    ] = None

    def options(self, files: Sequence[ComparedFile], trained: TrainedModelFlags) -> list[dict[str, Any]]:
        """Return the options for each file. Refuses a flag that neither takes."""
        given: dict[str, Sequence[Any]] = {name: [value] for name, value in trained.options().items()}
        by_side = {"target": self.import_target, "dialect": self.dialect, "vars": self.variables}
        given |= {name: values for name, values in by_side.items() if values}
        with _spelled_for_diff():
            for name, values in given.items():
                _refuse_misfit(name, len(values), files)
        return [{name: values[side] for name, values in given.items()} for side in (0, -1)]


def _refuse_misfit(name: str, times: int, files: Sequence[ComparedFile]) -> None:
    others = [str(file.path) for file in files if not file.takes(name)]
    if len(others) == len(files):
        raise TreegenError(f"{option(name)} goes with neither {others[0]} nor {others[1]}")
    if times > len(files):
        raise TreegenError(f"give {option(name)} once for both files, or once for each")
    if times > 1 and others:
        raise TreegenError(f"{option(name)} does not go with {others[0]}, so give it only once")
