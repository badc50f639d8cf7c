"""The flags with which `import` and `diff` read a trained model."""

import csv
import math
from dataclasses import dataclass
from typing import Annotated, Any, cast

import typer

from treegen.errors import TreegenError
from treegen.rules.ast.nodes import Kind, Value
from treegen.rules.options import read_value


def _flag(name: str, metavar: str | None, meaning: str) -> Any:
    return typer.Option(name, metavar=metavar, help=meaning, rich_help_panel="For a trained model")


@dataclass(frozen=True)
class TrainedModelFlags:
    """What a trained model's file does not store. Each field is a keyword of `import_file`."""

    trust_pickle: Annotated[
        bool, _flag("--trust-pickle", None, "Load a pickle or joblib file, which can run any code.")
    ] = False
    labels: Annotated[str | None, _flag("--labels", "A,B,...", "The classes, in the model's order.")] = None
    names: Annotated[str | None, _flag("--names", "A,B,...", "The columns, in the model's order.")] = None
    categories: Annotated[
        list[str] | None,
        _flag("--categories", "COL=A,B,...", "What a column's codes 0, 1, ... stand for. Repeatable."),
    ] = None
    missing: Annotated[
        float | None,
        _flag("--missing", "NUMBER", "XGBoost: the number that means missing; 0 for sparse matrices."),
    ] = None
    rounds: Annotated[int | None, _flag("--rounds", "N", "XGBoost: take only the first N rounds.")] = None
    float32: Annotated[
        bool | None,
        _flag(
            "--float32/--no-float32",
            None,
            "Whether the model's numeric inputs are float32. By default the model or --data shows it.",
        ),
    ] = None

    def options(self) -> dict[str, Any]:
        """Return the keywords for the flags that were given."""
        options = {
            "trust_pickle": self.trust_pickle or None,
            "labels": None if self.labels is None else _typed(_listed(self.labels, "--labels")),
            "names": None if self.names is None else _listed(self.names, "--names"),
            "categories": dict(map(_column_levels, self.categories or ())) or None,
            "missing": self.missing,
            "rounds": self.rounds,
            "float32": self.float32,
        }
        return {name: value for name, value in options.items() if value is not None}


def _listed(text: str, flag: str) -> list[str]:
    """Split the text as a line of CSV, so that an item may hold a comma inside double quotes."""
    try:
        return next(csv.reader([text], skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise TreegenError(f'{flag} takes a list such as a,b,"c, d" ({error})') from None


def _typed(words: list[str]) -> list[Value]:
    """Read the words as booleans or numbers if all of them plainly are, and else as text."""
    kind: Kind = "text"
    if all(word.lower() in ("true", "false") for word in words):
        kind = "boolean"
    elif all(map(_is_plain_number, words)):
        kind = "number"
    return cast(list[Value], [read_value(word, kind) for word in words])


def _is_plain_number(word: str) -> bool:
    """Whether a number would be written just so. A code such as 007 is not."""
    number = read_value(word, "number")
    return isinstance(number, float) and math.isfinite(number) and word in (repr(number), f"{number:.0f}")


def _column_levels(text: str) -> tuple[str, list[Value]]:
    name, _, levels = text.partition("=")
    if not levels:
        raise TreegenError(
            f"--categories takes a column and its levels, as in home=owner,rent, and got {text}"
        )
    return name, _typed(_listed(levels, "--categories"))
