"""`treegen build`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import treegen
from treegen.cli import manifest
from treegen.cli.commands.learn import learn_and_report
from treegen.cli.console import say, show
from treegen.cli.flags.common import as_flag
from treegen.cli.flags.learner import LearnerFlags
from treegen.cli.flags.table import TableFlags, TableSource
from treegen.cli.flags.targets import BuildFlags, WithFlag
from treegen.cli.overwriting import Destination, ExportFile, ForceFlag, Inputs, ModelFile, write_together
from treegen.errors import ExportError, TreegenError
from treegen.files import same_file
from treegen.model import Model
from treegen.rules.diagnostics import Source
from treegen.rules.loader import MODEL_SUFFIXES
from treegen.tables.options import ReadOptions, names_a_table
from treegen.targets import TARGETS, chosen_targets

if TYPE_CHECKING:
    from treegen.rules.runtime.table import Table

RULES = "model.rules"
DEFAULT_TABLE = "inputs"
_TABLE_ADVICE = f"It reads the table {DEFAULT_TABLE}; name yours with --table."


def build_command(
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="SOURCE",
            default_factory=lambda: None,
            show_default=False,
            help="A table to learn from, or a rule file.",
        ),
    ],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder to write to.")],
    learner_flags: LearnerFlags,
    table_flags: TableFlags,
    flags: BuildFlags,
    target: Annotated[
        str | None, typer.Option("--target", "-t", metavar="COL", help="For a table: the column to predict.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Check the exports on this table's rows too.")
    ] = None,
    also: WithFlag = None,
    strict: Annotated[
        bool,
        typer.Option(
            "--strict",
            help="For a table: refuse columns that would be left out or read on an assumption. "
            "For a rule file: stop on warnings too.",
        ),
    ] = False,
    force: ForceFlag = False,
) -> None:
    """The main job: write the rules, Python, SQL and questions, and prove that the code is exact.

    Edit model.rules, then build from it to ship the edit. If anything fails, nothing is written.

    Example: treegen build examples/penguins.csv --target species --out model/
    """
    from treegen.rules.runtime.table import Table

    if out.exists() and not out.is_dir():
        raise TreegenError(f"{out} is a file, and --out takes a folder")
    if source is not None and source.suffix.lower() in MODEL_SUFFIXES and table_flags.db is None:
        rules_file = source.with_suffix(".rules")
        raise TreegenError(
            f"build takes a table or rules; make those first: treegen import {source} -o {rules_file}"
        )
    if target is None and data is None and table_flags != TableFlags() and table_flags.query is None:
        raise TreegenError("the flags for reading a table need one: add --target COL, or --data TABLE")
    reading = replace(table_flags.options(), strict=strict)
    training = None if target is None else table_flags.source(source)
    checked_on = table_flags.optional_source(data) if target is None else table_flags.second_source(data)
    exports = _exports(out, also or (), force, [training or source, checked_on])
    contents: dict[Destination, str | bytes] = {}
    rows = None
    if target is None or training is None:
        if source is None:
            raise TreegenError("name a SOURCE: a rule file, or a table with --target")
        model = _load(source, learner_flags, strict)
        if not same_file(source, out / RULES):
            rules = ModelFile(out / RULES, force, [], source=source)
            rules.expect(model)
            contents[rules] = _rules_text(model)
    else:
        rules = ModelFile(out / RULES, force, [training], origin="learned")
        rules.check()
        model, rows = _learn(training, target, learner_flags, reading)
        rules.expect(model)
        contents[rules] = _rules_text(model)
    # Exports name the rule file beside them, so building again from that file changes nothing.
    model = Model(model.program, Source(RULES, _rules_text(model)))
    if checked_on is not None:
        from treegen.data import read_inputs

        more = read_inputs(model.program, checked_on, reading)
        rows = more if rows is None else Table.joined([rows, more])

    _write_verified(model, rows, _export_options(model, flags), exports, contents, out)


def _export_options(model: Model, flags: BuildFlags) -> dict[str, Any]:
    """Return the given flags, with a table's name where they ask for more than a bare expression gives."""
    options = flags.given()
    if len(model.outputs) > 1 and not options.keys() & {"table", "output"}:
        options["table"] = DEFAULT_TABLE
        say(f"Several outputs need a SELECT. {_TABLE_ADVICE}")
    elif "proba" in options and "table" not in options:
        options["table"] = DEFAULT_TABLE
        say(f"Probabilities need a SELECT. {_TABLE_ADVICE}")
    return options


def _export(model: Model, target: str, options: dict[str, Any]) -> str | bytes:
    """Export with the options that the target takes. SQL that cannot be a bare expression is a SELECT."""
    own = {key: value for key, value in options.items() if TARGETS[target].takes(key)}
    try:
        return model.export(target, **own)
    except ExportError:
        if target != "sql" or "table" in own:
            raise
    select = model.export(target, **own, table=DEFAULT_TABLE)
    say(f"This SQL needs a SELECT. {_TABLE_ADVICE}")
    return select


def _write_verified(
    model: Model,
    rows: Table | None,
    options: dict[str, Any],
    exports: dict[str, ExportFile],
    contents: dict[Destination, str | bytes],
    out: Path,
) -> None:
    """Add the exports to `contents`, run them on the rows, and write everything if they agree."""
    from treegen.emit.totals import has_ensemble
    from treegen.verify import verify

    is_ensemble = has_ensemble(model.program)
    unsuited = [
        file for name, file in exports.items() if is_ensemble and not TARGETS[name].supports_ensembles
    ]
    if unsuited:
        say(f"{_names(unsuited)} suit a single tree or a scorecard, so this ensemble has none.")
    emitted = {name: _export(model, name, options) for name, file in exports.items() if file not in unsuited}
    for name, content in emitted.items():
        contents[exports[name]] = content
    for destination, content in contents.items():
        destination.check(content)

    checked = {name: content for name, content in emitted.items() if TARGETS[name].runner}
    on_sqlite = options.get("dialect", "sqlite") == "sqlite"
    if not on_sqlite:
        del checked["sql"]
    report = verify(model.program, rows, None, options.get("output"), (), options.get("name_case"), **checked)
    if not report.agrees:
        show(str(report))
        say("Nothing was written.")
        raise typer.Exit(1)
    out.mkdir(parents=True, exist_ok=True)
    write_together(contents)
    for file in unsuited:
        _remove_stale(file)
    # A closed pipe ends the command here, so the files come first.
    show(str(report))
    say(f"Wrote {_names(contents)} in {out}")
    if not on_sqlite:
        command = f"treegen verify {out / RULES} --sql {out / str(TARGETS['sql'].build_name)} --db URL"
        for name in ("output", "name_case"):
            if name in options:
                command += f" {as_flag(name, options[name], None)}"
        say(f"The SQL was run in SQLite's dialect. To run yours: {command}")


def _exports(out: Path, also: Sequence[str], force: bool, inputs: Inputs) -> dict[str, ExportFile]:
    """Return the file for each target that the build writes, by the target's name."""
    chosen, exports = chosen_targets(also), {}
    for target in TARGETS.values():
        if target.build_name is None:
            continue
        path = out / target.build_name
        # An optional export of an earlier build is kept up to date, or it would go on giving the old answers.
        if target in chosen or (path.is_file() and path.name in manifest.entries(out)):
            exports[target.name] = ExportFile(path, force, inputs, target.suffix)
    return exports


def _names(destinations: Iterable[Destination]) -> str:
    return ", ".join(file.path.name for file in destinations if file.path)


def _learn(
    source: TableSource, target: str, learner_flags: LearnerFlags, reading: ReadOptions
) -> tuple[Model, Table]:
    from treegen.tables.frame import as_frame
    from treegen.tables.input_reader import typed_inputs

    if isinstance(source, Path) and source.suffix.lower() == ".rules":
        raise TreegenError(f"{source} is a rule file, which names its own output; leave out --target")
    settings = learner_flags.settings()
    frame = as_frame(source, options=reading)
    model = learn_and_report(frame, target, settings)
    return model, typed_inputs(frame, model.program)


def _load(source: Path, learner_flags: LearnerFlags, strict: bool) -> Model:
    if names_a_table(source):
        raise TreegenError(f"{source} is a table, so name the column to predict with --target")
    if learner_flags != LearnerFlags():
        raise TreegenError(
            "learner flags need a table and --target; to grow a rule file's holes, use `treegen refit`"
        )
    model = treegen.load(source)
    _check(model, strict)
    return model


def _rules_text(model: Model) -> str:
    return model.source.text if model.source else model.to_text()


def _check(model: Model, strict: bool) -> None:
    """Stop on errors, so that an edit which fails its own `expect` lines does not ship."""
    diagnostics = model.check()
    for diagnostic in diagnostics:
        say(str(diagnostic))
    if any(strict or diagnostic.severity == "error" for diagnostic in diagnostics):
        say("Nothing was written.")
        raise typer.Exit(1)


def _remove_stale(export: ExportFile) -> None:
    """Remove an export of an earlier model. Even --force spares any other file, as it is not in the way."""
    if export.path is None or not export.path.is_file():
        return
    if export.objection() is None:
        export.path.unlink()
        say(f"Removed {export.path}, which showed an earlier model.")
    else:
        say(f"Kept {export.path}, which is not as treegen wrote it and does not show this model.")
