"""What saving would change: who flips against the file on disk, and which lines differ."""

import difflib
from itertools import islice

from treegen.errors import TreegenError, plural
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Prediction
from treegen.rules.diagnostics import RuleError
from treegen.rules.stamp import has_stale_counts
from treegen.rules.syntax.literals import format_prediction, plain_value
from treegen.rules.syntax.parser import parse_program
from treegen.shaping.flips import TableFlips, flips
from treegen.web.measures import Json, Measure, finite
from treegen.web.model_file import Version
from treegen.web.session import Session

_MOST_LINES = 400


def comparison(session: Session) -> Json:
    """Compare the current rules with the file as it is now."""
    program, disk = session.program_to_change(), session.on_disk()
    notes: list[str] = []
    samples: list[Json] = []
    if disk.content is None:
        is_new = session.saved.content is None
        notes.append(
            "This is a new file." if is_new else "The file has been removed. Saving writes it again."
        )
    else:
        try:
            samples = _samples(session, disk)
        except RuleError as error:
            notes.append(
                f"The file has an error on line {error.diagnostics[0].line}, so no rows are compared."
            )
        except TreegenError as error:
            notes.append(f"No rows are compared: {error}")
    if has_stale_counts(program):
        notes.append("The counts in the text are out of date. Recount renews them.")
    lines = [] if disk.content is None else _changed_lines(disk.editable_text(), session.text)
    if disk.content is not None and not lines:
        notes.append("The file already holds this text.")
    return {
        "revision": session.history.revision,
        "fingerprint": disk.fingerprint,
        "is_foreign": session.is_foreign(disk),
        "note": " ".join(notes),
        "samples": samples,
        "lines": lines,
    }


def _samples(session: Session, disk: Version) -> list[Json]:
    bench, program = session.bench, session.program
    found, measure = flips(bench, parse_program(disk.rule_text()), program), Measure(bench, program)
    tables = (("Training", found.training), ("Holdout", found.holdout))
    return [{"table": name, **_flips(own, measure)} for name, own in tables if own is not None]


def _flips(found: TableFlips, measure: Measure) -> Json:
    inputs = list(found.examples[0].inputs) if found.examples else []
    truth = [queries.target(measure.shaped).name] if measure.kind else []
    # Of many classes, the share of one says little about a move.
    has_level = measure.kind in ("rate", "mean")
    return {
        "total": found.total,
        "flipped": found.flipped,
        "unlisted": found.flipped - sum(move.rows for move in found.moves),
        "moves": [
            {
                "old": _words(move.old),
                "new": _words(move.new),
                "rows": move.rows,
                "level": finite(move.outcomes.rate) if has_level else None,
            }
            for move in found.moves
        ],
        "columns": ["Row", "On disk", "Now", *truth, *inputs],
        "examples": [
            [
                str(row.number),
                *map(_words, [row.old, row.new, *[row.truth] * len(truth), *row.inputs.values()]),
            ]
            for row in found.examples
        ],
    }


def _words(value: Prediction) -> str:
    return format_prediction(value) if value is None or isinstance(value, dict) else plain_value(value)


def _changed_lines(old: str, new: str) -> list[str]:
    lines = islice(difflib.unified_diff(old.split("\n"), new.split("\n"), n=1, lineterm=""), 2, None)
    shown = list(islice(lines, _MOST_LINES))
    rest = sum(1 for _ in lines)
    return [*shown, f"… and {plural(rest, 'more line')}"] if rest else shown
