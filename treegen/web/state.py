"""The session as the page shows it: the text, the tree's rows, and the scores."""

from treegen.rules.ast.nodes import Program, Value
from treegen.rules.syntax.literals import format_number, plain_value
from treegen.shaping.answers import cutoffs_of
from treegen.shaping.scores import Score, Scores
from treegen.shaping.workbench import Workbench
from treegen.web.findings import finding
from treegen.web.measures import Json, Measure
from treegen.web.outline import Outline, guard_rows, scorecard_rows
from treegen.web.session import Session


def session_state(session: Session) -> Json:
    bench, program, history = session.bench, session.program, session.history
    saved, now, measure = session.saved_scores, session.scores, Measure(bench, program)
    outline = Outline(bench, program, history.current.usable_text, measure)
    return {
        "revision": history.revision,
        "file": session.saved.path.name,
        "tables": session.tables,
        "text": session.text,
        "problems": list(map(finding, session.problems)),
        "is_saved": session.is_saved,
        "has_file_changed": session.has_file_changed(),
        "undo": history.to_undo and history.to_undo.label,
        "redo": history.to_redo and history.to_redo.label,
        "set_aside": [
            {"id": number, "label": kept.label, "name": kept.name, "content": kept.content}
            for number, kept in session.set_aside.items()
        ],
        "has_holdout": bench.holdout is not None,
        "measure": measure.as_json(),
        "rows": [
            *scorecard_rows(bench, program, measure),
            *guard_rows(bench, program, measure),
            *outline.rows(),
        ],
        "scores": _scores(now, saved),
        "cutoffs": _cutoffs(bench, program),
        "answers": _answers(now, measure),
    }


def _scores(now: Scores, saved: Scores | None) -> list[Json]:
    pairs = [
        ("Training", now.training, saved.training if saved else None),
        ("Holdout", now.holdout, saved.holdout if saved else None),
    ]
    return [
        {"table": name, "figures": _figures(score, old), "notes": score.notes}
        for name, score, old in pairs
        if score is not None and (score.measures or score.notes)
    ]


def _figures(score: Score, saved: Score | None) -> list[Json]:
    before = {} if saved is None else {measure.name: measure for measure in saved.measures}
    figures = []
    for measure in score.measures:
        old = before.get(measure.name)
        figure: Json = {"name": measure.title, "now": measure.text, "saved": old and old.text}
        if old is not None and old.text != measure.text:
            has_risen = bool(measure.value > old.value)
            figure |= {
                "has_risen": has_risen,
                "change": "worse" if has_risen == measure.is_loss else "better",
            }
        figures.append(figure)
    return figures


def _cutoffs(bench: Workbench, program: Program) -> Json | None:
    cutoffs = cutoffs_of(bench, program)
    if cutoffs is None:
        return None
    return {
        "text": ", ".join(map(format_number, cutoffs.values)),
        "positive": plain_value(cutoffs.positive),
        "answers": list(map(plain_value, cutoffs.answers)),
    }


def _answers(now: Scores, measure: Measure) -> list[Json]:
    """List how many rows get each class or action, and how they turned out."""

    def volume(score: Score | None, answer: Value | None) -> Json | None:
        found = None if score is None else score.answers.get(answer)
        return None if found is None else {"rows": found.rows, "share": found.share, "level": found.rate}

    return [
        {
            "answer": "no answer" if answer is None else plain_value(answer),
            "colour": None if answer is None else measure.colour(answer),
            "training": volume(now.training, answer),
            "holdout": volume(now.holdout, answer),
        }
        for answer in now.training.answers
    ]
