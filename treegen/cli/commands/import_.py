"""`treegen import`."""

import csv
import difflib
import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, cast

import typer

import treegen
from treegen.cli.console import say
from treegen.cli.flags.common import OutputPath
from treegen.cli.flags.table import TableFlags, TableSource
from treegen.cli.overwriting import ForceFlag, ModelFile, unstamped_text
from treegen.errors import TreegenError, plural
from treegen.model import Model, file_text
from treegen.rules.ast.limits import MAX_FILE_BYTES
from treegen.rules.ast.nodes import Kind, Value
from treegen.rules.options import read_value
from treegen.rules.stamp import stamped, unstamped

_MAX_CHANGES_SHOWN = 20


def _naming(name: str, metavar: str | None, meaning: str) -> Any:
    return typer.Option(name, metavar=metavar, help=meaning, rich_help_panel="What the model does not store")


def import_command(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A model that LightGBM, XGBoost or CatBoost saved, a pickle, or a .xlsx, .dmn or .sql file.",
        ),
    ],
    table_flags: TableFlags,
    output: OutputPath = None,
    force: ForceFlag = False,
    trust_pickle: Annotated[
        bool, typer.Option("--trust-pickle", help="Load a pickle or joblib file, which can run any code.")
    ] = False,
    dialect: Annotated[
        str | None, typer.Option(metavar="NAME", help="SQL: the engine that the query is written for.")
    ] = None,
    variables: Annotated[
        str | None,
        typer.Option("--vars", metavar="YAML", help="SQL: a dbt model's variables, as in '{home: NL}'."),
    ] = None,
    tidy: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE", help="Trade exact thresholds for the shortest that route this table alike."
        ),
    ] = None,
    target: Annotated[
        str | None, _naming("--target", "COL", "The name of the output, or A,B,... for several.")
    ] = None,
    labels: Annotated[
        str | None, _naming("--labels", "A,B,...", "The classes, in the model's order.")
    ] = None,
    names: Annotated[str | None, _naming("--names", "A,B,...", "The columns, in the model's order.")] = None,
    categories: Annotated[
        list[str] | None,
        _naming("--categories", "COL=A,B,...", "What a column's codes 0, 1, ... stand for. Repeatable."),
    ] = None,
    data: Annotated[
        Path | None, _naming("--data", "TABLE", "A table that shows how the columns are spelled and typed.")
    ] = None,
    missing: Annotated[
        float | None,
        _naming(
            "--missing", "NUMBER", "XGBoost: the number that means missing; 0 if it is fed sparse matrices."
        ),
    ] = None,
    rounds: Annotated[int | None, _naming("--rounds", "N", "XGBoost: take only the first N rounds.")] = None,
    float32: Annotated[
        bool | None,
        _naming(
            "--float32/--no-float32",
            None,
            "The model is fed float32, or float64. By default the model or --data shows which.",
        ),
    ] = None,
) -> None:
    """Turn a scikit-learn, LightGBM, XGBoost or CatBoost model into rules that route each row as it does.

    A workbook from `export --to xlsx` is read back, with a list of what was edited in it.
    DMN decision tables and SQL CASE expressions are read too; there --target picks a decision or column.
    For SQL, --type needs no table, and also takes integer, decimal, float, timestamp and binary.

    Example: treegen import model.json --target status --labels good,bad -o model.rules
    """
    from treegen.exchange.readers import find_reader

    reader = find_reader(file)
    types = None
    if reader is not None and "types" in reader.options:
        types, table_flags = take_types(table_flags)
    if tidy and not table_flags.query:
        data_table = table_flags.second_source(data)
    else:
        data_table = table_flags.optional_source(data)
    tidy_table = table_flags.second_source(tidy)
    is_edited_by_hand = reader is not None and reader.is_edited_by_hand
    if is_edited_by_hand:
        destination = ModelFile(output, force, [], source=file)
    else:
        destination = ModelFile(output, force, [file, tidy_table, data_table], origin="imported")
        destination.check()
    tidy_frame = _read_table(tidy_table, table_flags)
    is_same_table = data is not None and data == tidy
    imported = treegen.import_file(
        file,
        trust_pickle=trust_pickle,
        target=target,
        labels=None if labels is None else _typed(_listed(labels, "--labels")),
        names=None if names is None else _listed(names, "--names"),
        categories=dict(map(_column_levels, categories or ())),
        data=tidy_frame if is_same_table else _read_table(data_table, table_flags),
        tidy=tidy_frame,
        missing=missing,
        rounds=rounds,
        float32=float32,
        dialect=dialect,
        types=types,
        vars=variables,
    )
    program = imported.program
    model = Model(unstamped(program) if is_edited_by_hand else stamped(program, "imported"))
    text = file_text(model, output)
    if len(text.encode()) > MAX_FILE_BYTES:
        raise TreegenError(
            f"{file}: its rules would pass a rule file's limit of {MAX_FILE_BYTES // 2**20} MB"
        )
    destination.expect(model)
    losses = None
    if imported.exported is not None:
        destination.revise(imported.exported)
        losses = _changes_since_export(destination, imported.exported, text)
    if losses and not force:
        raise TreegenError(
            f"{output} has changed since {file} was exported, and these changes would be lost:\n{losses}\n"
            "    to keep them: choose another output path, and compare the two with `treegen diff`\n"
            "    to discard them: add --force"
        )
    destination.write(text)
    say(imported.summary)
    if losses:
        say(f"{output} had changed since the export, and these changes are now lost:\n{losses}")


def take_types(flags: TableFlags) -> tuple[dict[str, str], TableFlags]:
    """Return the types of --type, which for SQL need no table and have more words, and the other flags."""
    types = {}
    for pair in flags.types or ():
        name, _, word = pair.rpartition("=")
        if not name:
            raise TreegenError(f"--type takes COL=TYPE, such as months=integer, not {pair}")
        types[name] = word
    return types, replace(flags, types=None)


def _read_table(table: TableSource | None, flags: TableFlags) -> Any:
    if table is None:
        return None
    from treegen.tables.frame import as_frame

    return as_frame(table, options=flags.options())


def _changes_since_export(destination: ModelFile, exported: Model, text: str) -> str | None:
    """List the lines in which the file to be replaced differs from the rules that were exported."""
    if destination.objection(text) is None or (current := destination.old_model()) is None:
        return None
    before = unstamped_text(exported).splitlines()
    after = unstamped_text(current).splitlines()
    _, _, *hunks = difflib.unified_diff(before, after, n=0)
    changes = [line for line in hunks if not line.startswith("@@") and line.strip() not in ("+", "-")]
    lines = changes[:_MAX_CHANGES_SHOWN]
    if len(changes) > len(lines):
        lines.append(f"and {plural(len(changes) - len(lines), 'more line')}")
    return "\n".join(f"        {line}" for line in lines)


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
