"""The counts that a rule file records, as far as they can stand in for earlier rows."""

from treegen.emit.points import Characteristic
from treegen.errors import TreegenError, option
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Program
from treegen.rules.notes import noted_weighting
from treegen.rules.stamp import has_stale_counts
from treegen.scoring.bands import numbered_bands


class NoCountsError(TreegenError):
    """There is no baseline, and no recorded count that the rows can be compared with."""


def has_counted_rules(program: Program) -> bool:
    return any(isinstance(rule, Leaf) and rule.support for rule in queries.rules(program))


def require_counts(program: Program, is_weighted: bool) -> None:
    """Refuse to compare rows, weighted or not, with counts that do not measure the same thing."""
    fix = f"pass {option('baseline', placeholder='TABLE')} with earlier rows"
    bands = numbered_bands(program)
    band_rows = [rows for each, _ in bands.characteristics() for rows in recorded_rows(each)]
    if not has_counted_rules(program) and not band_rows:
        can_count = len(bands.tables) == len(queries.used_scores(program))
        otherwise = ", or record counts with `treegen refit`" if can_count else ""
        raise NoCountsError(f"the model's rules have no counts to compare with; {fix}{otherwise}")
    if has_stale_counts(program):
        raise NoCountsError(
            f"the model's counts are from before its conditions were edited; {fix}, "
            "or renew the counts with `treegen refit`"
        )
    weighting = noted_weighting(program.output, queries.outcomes(program))
    if weighting.by_class and band_rows:
        raise NoCountsError(f"the rows of the model's bands are sums of class weights; {fix}")
    sizes = [*band_rows, *(leaf.support or 0.0 for leaf in counted_leaves(program).values())]
    is_whole = all(size % 1 == 0 for size in sizes)
    if not is_weighted and (weighting.by_row or not (is_whole or weighting.by_probability)):
        raise NoCountsError(
            f"the model's counts are sums of weights, and not numbers of rows; {fix}, "
            f"or {option('weights', placeholder='COL')} if the weights came from a column"
        )


def counted_leaves(program: Program) -> dict[int, Leaf]:
    """Return the rules that have counts, by their index, with any class weights taken out."""
    weighting = noted_weighting(program.output, queries.outcomes(program))
    return {
        index: weighting.without_class_weights(rule)
        for index, rule in enumerate(queries.rules(program))
        if isinstance(rule, Leaf) and rule.support is not None
    }


def recorded_rows(characteristic: Characteristic) -> list[float]:
    """Return the rows of each band, or nothing unless every band has them."""
    rows = [band.rows for band in characteristic.bands if band.rows is not None]
    return rows if len(rows) == len(characteristic.bands) and any(rows) else []
