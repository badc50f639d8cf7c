"""What the page shows of the chosen node besides its plot: its answer, its columns and its ranked splits."""

from treegen.errors import TreegenError
from treegen.rules.ast.nodes import Program
from treegen.rules.syntax.literals import plain_value
from treegen.shaping.answers import answer_at
from treegen.shaping.columns import column_names
from treegen.shaping.places import find_place
from treegen.shaping.workbench import Workbench
from treegen.web.division import own_cut
from treegen.web.labels import condition_label, shortened
from treegen.web.measures import Json, Measure, finite


def node_details(bench: Workbench, program: Program, node: str, held: frozenset[int]) -> Json:
    place, cut, columns = find_place(program, node), own_cut(program, node), column_names(bench, program)
    return {
        "condition": None if place.condition is None else place.condition_text(program),
        "answer": _answer(bench, program, node, place.ends.start in held) if place.is_leaf else None,
        "column": cut and cut.column,
        "columns": columns if cut is None or cut.column in columns else [cut.column, *columns],
    }


def ranked_splits(bench: Workbench, program: Program, node: str) -> Json:
    """List each column's best split, or say why there is none."""
    if not bench.has_truth(program):
        return {"splits": [], "note": "Ranking splits needs true values. Name their column with --target."}
    try:
        ranking = bench.ranking(program, node)
    except TreegenError as error:
        return {"splits": [], "note": str(error)}
    measure = Measure(bench, program)
    splits = [
        {
            "column": split.feature,
            "test": split.test,
            "label": condition_label(split.test),
            "gain": finite(split.gain),
            "sides": [measure.of(side) for side in split.sides],
        }
        for split in ranking.splits
    ]
    note = None if splits else "No column divides these rows usefully."
    return {"splits": splits, "note": note, "criterion": ranking.scores.params.criterion}


def _answer(bench: Workbench, program: Program, node: str, is_held: bool) -> Json:
    answer = answer_at(bench, program, node)
    outputs = [
        {
            "name": each.output,
            "value": None if each.value is None else plain_value(each.value),
            "text": shortened(each.text),
            "choices": list(map(plain_value, each.choices)),
        }
        for each in answer.outputs
    ]
    return {
        "outputs": outputs,
        "reason": answer.reason,
        "follows_counts": answer.follows_counts and not is_held,
        "can_follow_counts": answer.can_follow_counts,
    }
