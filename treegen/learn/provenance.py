"""The sentences at the head of a learned file that say how it was fitted, which the report repeats."""

from collections.abc import Iterable
from dataclasses import replace

from treegen.errors import plural
from treegen.learn.learner import CrossValidation
from treegen.learn.rare_classes import LEAST_FOUND, class_totals
from treegen.learn.settings import ResolvedParameters
from treegen.rules.ast.nodes import Program
from treegen.rules.notes import FITTED_NOTE, provenance
from treegen.rules.stamp import is_stamped
from treegen.rules.syntax.literals import format_value
from treegen.rules.syntax.printer import format_program

_SCORE_FORMATS = {"accuracy": ".1%", "AUC": ".3f", "Brier score": ".4f", "cost per row": ".4g", "RMSE": ".6g"}
_CRITERIA = {"gini": "Gini impurity", "gain-ratio": "gain ratio", "squared-error": "squared error"}
_PRUNINGS = {
    "size": "sized by cross-validation",
    "complexity": "pruned by cost-complexity",
    "cv": "pruned by cross-validation",
    "cv-1se": "pruned by cross-validation, within one standard error",
    "error": "pruned by estimated error",
    "none": "not pruned",
}
_SHAPED = "Shaped by hand."
_POINTS_SET = "Some points were set by hand."
_SCORECARD = "a scorecard"
_ORIGINS = ("Learned ", "Distilled ", "Grew ", _SHAPED)


def with_fit_noted(program: Program, params: ResolvedParameters, rows: int, *findings: str) -> Program:
    """Note the method of a fit, and then any sentences on how well it did."""
    return _noted(program, [f"Learned from {plural(rows, 'row')}, as {_method(params)}.", *findings])


def with_distilling_noted(program: Program, params: ResolvedParameters, rows: int, fidelity: str) -> Program:
    origin = f"Distilled from another model's answers to {plural(rows, 'row')}, as {_method(params)}."
    return _noted(program, [origin, fidelity])


def is_as_fitted(program: Program) -> bool:
    """Whether a program is just as `fit` wrote it."""
    is_learned = any(sentence.startswith("Learned ") for sentence in _origins(program))
    return is_learned and is_stamped(format_program(program), "learned")


def with_refit_noted(
    program: Program, methods: Iterable[ResolvedParameters], rows: int, grown: int, is_whole_tree: bool
) -> Program:
    """Note a refit. Of the earlier notes only the origins stay, since the scores are now out of date."""
    origins = [] if is_whole_tree else _origins(program)
    if grown:
        origins = [sentence for sentence in origins if not sentence.startswith("Grew ")]
        ways = ", and as ".join(dict.fromkeys(map(_method, methods)))
        origins.append(f"Grew {plural(grown, 'rule')} where the file left them open, as {ways}.")
    return _noted(program, [*origins, f"Last refitted on {plural(rows, 'row')}."])


def with_shaping_noted(program: Program, rows: int | None) -> Program:
    """Note a change by hand, once however many there are, and the `rows` that were then counted, if any."""
    counted = [] if rows is None else [f"Last counted on {plural(rows, 'row')}."]
    points = [_POINTS_SET] if _POINTS_SET in provenance(program) else []
    return _noted(program, dict.fromkeys([*_origins(program), _SHAPED, *points, *counted]))


def with_points_noted(program: Program, is_by_hand: bool) -> Program:
    """Note that a learned scorecard has points that a person set, or that it no longer has."""
    notes = [line.removeprefix(FITTED_NOTE) for line in program.heading.above if _is_note(line)]
    return _noted(program, [*(note for note in notes if note != _POINTS_SET), *[_POINTS_SET] * is_by_hand])


def has_learned_points(program: Program) -> bool:
    """Tell whether the notes show a scorecard that was learned, and whose points nobody has set since."""
    is_learned = any(f", as {_SCORECARD} " in sentence for sentence in _origins(program))
    return is_learned and _POINTS_SET not in provenance(program)


def _origins(program: Program) -> list[str]:
    earlier = (line.removeprefix(FITTED_NOTE) for line in program.heading.above if _is_note(line))
    return [sentence for sentence in earlier if sentence.startswith(_ORIGINS)]


def _is_note(line: str) -> bool:
    return line.startswith(FITTED_NOTE)


def _noted(program: Program, sentences: Iterable[str]) -> Program:
    others = (line for line in program.heading.above if not _is_note(line))
    above = (*others, *(FITTED_NOTE + sentence for sentence in sentences))
    return replace(program, heading=program.heading._replace(above=above))


def _method(params: ResolvedParameters) -> str:
    parts = [] if params.is_additive else [f"split by {_CRITERIA.get(params.criterion, params.criterion)}"]
    if params.max_depth is not None:
        parts.append(f"at most {plural(params.max_depth, 'level')} deep")
    if params.max_leaves:
        parts.append(f"limited to {plural(params.max_leaves, 'band' if params.is_additive else 'rule')}")
    if params.prune != "size" or not params.max_leaves:
        parts.append(_PRUNINGS[params.prune])
    *first, last = parts
    listed = f"{', '.join(first)} and {last}" if first else last
    return f"{_SCORECARD if params.is_additive else 'a tree'} {listed}"


def validation_lines(validation: CrossValidation | None, program: Program) -> list[str]:
    """Word the validation score, if there is one that suits the rules.

    Where the commonest class alone gives about that accuracy, give the AUC, or else name that baseline.
    """
    is_policy = program.output.outcome is not None
    if validation is None or (is_policy and not validation.sizes):
        return []
    if is_policy:
        validation = validation.by_ranking()
    baseline = ""
    if validation.measure.endswith("accuracy"):
        totals = class_totals([program.root])
        commonest = max(totals, key=totals.__getitem__)
        share = totals[commonest] / sum(totals.values())
        if validation.score - share < LEAST_FOUND * (1 - share):
            if any(size.auc is not None for size in validation.sizes):
                validation = validation.by_ranking()
            else:
                baseline = f" Always answering {format_value(commonest)} gives {share:.1%}."
    form = _SCORE_FORMATS[validation.measure.removeprefix("weighted ")]
    detail = plural(validation.held_out, "row") if validation.held_out else f"{validation.folds} folds"
    if validation.cp is not None:
        detail += f", cp {validation.cp:.3g}"
    method = "Held-out" if validation.held_out else "Cross-validated"
    return [f"{method} {validation.measure}: {validation.score:{form}} ({detail}).{baseline}"]
