"""Opening a model's file and its tables, or starting a model that has no file yet."""

import os
from contextlib import suppress
from pathlib import Path

from treegen.errors import LearnError, TreegenError, option, plural, warning_once
from treegen.files import refuse_read_only
from treegen.rules.ast.nodes import Program
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program
from treegen.shaping.scores import scores
from treegen.shaping.workbench import Workbench
from treegen.tables.frame import Frame, as_frame
from treegen.tables.options import ExternalTable, ReadOptions
from treegen.web.model_file import Version
from treegen.web.session import Session, refuse_ensemble
from treegen.web.spelling import editor_spelling


def open_session(
    path: Path,
    table: Path | ExternalTable,
    holdout: Path | ExternalTable | None,
    options: ReadOptions,
    target: str | None = None,
    positive: str | None = None,
) -> Session:
    """Read the model and the tables. Raises for anything that would keep the work from being saved."""
    saved = _saved_version(path, target)
    program = None
    if saved.content is not None:
        program = parse_program(saved.rule_text(), f"{path} (as rules)" if saved.is_json else str(path))
        refuse_ensemble(program)
    with editor_spelling(), warning_once() as warnings:
        frame = as_frame(table, options=options)
        held_out = None if holdout is None else as_frame(holdout, options=options)
        if program is None:
            bench = Workbench(frame, held_out, target, positive)
            program = bench.start()
            text = format_program(program)
        else:
            bench = Workbench(frame, held_out, target or _output_without_truth(program, frame), positive)
            text = saved.rule_text()
        bench.nodes(program)
        scores(bench, program)  # It raises for a holdout that the model cannot be scored on.
        if bench.has_truth(program):
            # The first click would otherwise wait for every column to be read and binned.
            with suppress(LearnError):
                bench.ranking(program, "")
    tables = (
        f"{_described(frame)}; holdout {_described(held_out)}" if held_out is not None else _described(frame)
    )
    return Session(bench, saved, text, tables, warnings)


def _saved_version(path: Path, target: str | None) -> Version:
    if str(path) == "-" or (path.exists() and not path.is_file()):
        raise TreegenError(f"{path} is no plain file, so the editor could not save to it")
    refuse_read_only(path)
    folder = Path(os.path.realpath(path)).parent if path.is_symlink() else path.parent
    if not folder.is_dir():
        raise TreegenError(f"{path} could not be saved, since there is no folder {folder}")
    if not os.access(folder, os.W_OK):
        raise TreegenError(f"{path} could not be saved, since its folder is read-only; edit a copy")
    saved = Version.read(path)
    if saved.content is None:
        if target is None:
            choice = option("target", placeholder="COL")
            raise TreegenError(
                f"{path} does not exist; to start it, name the column to predict with {choice}"
            )
        if path.suffix.lower() not in ("", ".rules", ".json"):
            raise TreegenError(f"{path} does not exist, and a new model's name ends in .rules or .json")
    return saved


def _output_without_truth(program: Program, frame: Frame) -> str | None:
    """Pick the first of several outputs if the table has none of them, so that no flag is needed."""
    columns = [(output.outcome or output).name for output in program.outputs]
    return program.outputs[0].name if len(columns) > 1 and not any(map(frame.has, columns)) else None


def _described(frame: Frame) -> str:
    return f"{Path(frame.origin).name}, {plural(frame.size, 'row')}"
