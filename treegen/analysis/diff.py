"""Where two models predict differently, or the proof that they never do. Counts play no part."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, reduce

import numpy as np

from treegen.analysis.align import align
from treegen.analysis.bands import EditedBands
from treegen.analysis.changes import Change, Difference, Flips, ReasonChange, Undecided
from treegen.analysis.overlay import End, Overlay, equivalent_scores
from treegen.analysis.results import with_named_results
from treegen.analysis.solver.axes import MISSING_BIT, Axis
from treegen.analysis.solver.budget import WORK_LIMIT, OutOfWorkError, Work, out_of_work
from treegen.analysis.solver.describe import EVERYWHERE, Describer, RegionSummary
from treegen.analysis.solver.formulas import Box, join, within
from treegen.analysis.solver.goals import evaluator_of
from treegen.analysis.solver.regions import Region
from treegen.analysis.solver.search import Finding
from treegen.errors import option
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed, names_read, results
from treegen.rules.ast.nodes import ComputedLeaf, Leaf, Prediction, Program, Rule, ScoreLeaf, kind_of
from treegen.rules.ast.walk import conditions
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Indices, Row, Table
from treegen.rules.syntax.literals import format_name
from treegen.rules.syntax.printer import format_rule

_Pair = tuple[int, int]
"""The indices of an old and a new rule."""
_Tables = tuple[Table, Table]
"""The same rows as the old and the new model type them."""
_STEPS_PER_CHOICE = 20
_FEWEST_SHARED = 3
"""Fewer conditions than this are easier to read in each region than set apart."""


def diff(
    old: Program,
    new: Program,
    tables: _Tables | None = None,
    *,
    work_limit: int = WORK_LIMIT,
    sizes: Indices | None = None,
) -> Difference:
    """Find where two models predict differently, or prove that they never do.

    With `tables`, the rows that flip are counted, and the regions with the most come first. With `sizes`,
    each row is an example that stands for so many.
    """
    comparison = _Comparison(old, new, work_limit, tables is not None, sizes)
    flips = None if tables is None else comparison.count(tables)
    return comparison.difference(tables, flips)


def _key(prediction: Prediction) -> object:
    """Return a key that is equal for equal predictions, and tells `True` from `1.0` as Python does not."""
    if isinstance(prediction, dict):
        return frozenset((name, _key(value)) for name, value in prediction.items())
    return prediction is not None and (kind_of(prediction), prediction)


def _is_constant(rule: Rule) -> bool:
    return all(
        isinstance(result, Leaf) or (isinstance(result, ComputedLeaf) and result.expression is None)
        for result in results(rule)
    )


def _open_to_missing(summary: RegionSummary) -> Iterator[str]:
    """Yield the names that may be missing in the region."""
    return (
        test.axis.name
        for test in summary.tests()
        if test.mask & summary.box.get(test.axis, MISSING_BIT) & MISSING_BIT
    )


@dataclass(eq=False)
class _CandidateChange:
    """A region in which two models may differ. It is a change once an example has confirmed it."""

    summary: RegionSummary
    pairs: list[_Pair]
    finding: Finding = field(default_factory=Finding)
    bands: list[Box] = field(default_factory=lambda: [{}])
    """For each pair, the band of points that holds the pair's part of the change."""
    example: Row = field(default_factory=dict)
    exact: bool = True
    old: Prediction = None
    new: Prediction = None
    rows: list[int] = field(default_factory=list)
    also_missing: set[str] = field(default_factory=set)
    """Inputs without which the example still changes in this way."""

    @cached_property
    def known(self) -> RegionSummary | None:
        return self.summary.where_known()


class _Comparison:
    """The search for the changes between two models. It runs when the object is made."""

    def __init__(
        self, old: Program, new: Program, work_limit: int, has_rows: bool, sizes: Indices | None
    ) -> None:
        self._programs, self._sizes = (old, new), sizes
        self._rules = queries.rules(old), queries.rules(new)
        self._numbers = queries.rule_numbers(old), queries.rule_numbers(new)
        self._inputs = tuple(
            dict.fromkeys(declared.name for program in (new, old) for declared in program.inputs)
        )
        self._used = tuple(
            dict.fromkeys(
                declared.name for program in (old, new) for declared in queries.used_inputs(program)
            )
        )
        work = Work(work_limit)
        old, new = (with_named_results(program, only_scores=True) for program in (old, new))
        self._alignment = alignment = align(old, new, equivalent_scores(old, new, work))
        self._shared = alignment.program
        self._retyped = ", ".join(map(format_name, alignment.retyped))
        self._overlay = Overlay(alignment, work)
        self._search = self._overlay.search
        self._describer = Describer(self._overlay.space)
        roots = alignment.program.root, alignment.new_root
        self._bands = EditedBands(
            self._search, *(names_read(*conditions(root), *computed(root)) for root in roots)
        )
        self._has_sums = bool(self._shared.lets or self._shared.scores)
        self._only_rows = (
            "only the table's rows were compared"
            if has_rows
            else f"only rows ({option('data')}) can be compared"
        )
        self._candidates: list[_CandidateChange] = []
        self._reads: dict[_Pair, list[str]] = {}
        self._latest: list[tuple[object, object]] = []
        self._undecided: dict[_Pair | None, Undecided] = {}
        try:
            for old_end, new_end, region in self._overlay.pairs():
                self._examine(old_end, new_end, region)
        except OutOfWorkError:
            reason = f"{out_of_work(work_limit)}, so some regions were not looked at"
            self._undecided[None] = Undecided(EVERYWHERE, reason)
        self._confirm()
        self._try_missing_operands()

    def _examine(self, old: End, new: End, region: Region) -> None:
        """Record where two rules that share a region differ, band by band if points were edited."""
        self._reads[old.index, new.index] = names_read(*computed(old.rule), *computed(new.rule))
        differing, region = self._overlay.differing(old, new), self._without_false_gaps(region)
        finding = self._search.find(region.narrow(differing))
        if finding.is_empty or (summary := RegionSummary.of(region)) is None:
            return
        bands = (
            self._bands.bands([*summary.names(), *self._reads[old.index, new.index]])
            if self._has_sums
            else []
        )
        if not bands:
            self._record(old, new, _CandidateChange(summary, [], finding), is_exact=differing is True)
        for band in bands:
            inside = region.narrow(join(True, (within(*bound) for bound in band.items())))
            finding = self._search.find(inside.narrow(differing))
            if not finding.is_empty and (in_band := RegionSummary.of(inside)) is not None:
                candidate = _CandidateChange(self._bands.by_other_points(in_band), [], finding, [band])
                self._record(old, new, candidate, is_exact=differing is True)
        self._search.work.spend_between_queries(_STEPS_PER_CHOICE * len(summary.choices))

    def _without_false_gaps(self, region: Region) -> Region:
        """Spare the report an `or total is missing` of a name that never is."""
        if not self._has_sums:
            return region
        circuit, axes = (
            self._search.circuit,
            [axis for axis, mask in region.box.items() if mask & MISSING_BIT],
        )
        slots = circuit.slots(axis.name for axis in axes)
        present = (axis for axis, slot in zip(axes, slots, strict=True) if not circuit.extents[slot].missing)
        return region.narrow(join(True, (within(axis, axis.full & ~MISSING_BIT) for axis in present)))

    def _record(self, old: End, new: End, candidate: _CandidateChange, is_exact: bool) -> None:
        """Keep a candidate change, unless its region must stay undecided."""
        pair, finding = (old.index, new.index), candidate.finding
        if self._retyped:
            reason = f"the models give different types to {self._retyped}, so {self._only_rows}"
            self._give_up(pair, candidate.summary, reason)
        elif finding.box is None:
            self._give_up(pair, candidate.summary, finding.why_undecided or "")
        else:
            candidate.pairs, candidate.exact = [pair], is_exact
            self._add(candidate, (old.meaning, new.meaning))

    def _give_up(self, pair: _Pair, summary: RegionSummary, reason: str) -> None:
        self._undecided[pair] = Undecided(self._describer.text(summary), reason)

    def _add(self, candidate: _CandidateChange, meanings: tuple[object, object]) -> None:
        """Add a candidate, joining it to an earlier one with the same results where they make one region.

        Pairs come in the order of the trees, so only the last can be joined to this one.
        """
        while self._candidates and self._latest[-1] == meanings and candidate.exact:
            last = self._candidates[-1]
            if (union := last.summary.union(candidate.summary)) is None:
                break
            last.summary = union
            last.pairs += candidate.pairs
            last.bands += candidate.bands
            candidate = self._candidates.pop()
            self._latest.pop()
        self._candidates.append(candidate)
        self._latest.append(meanings)

    def _confirm(self) -> None:
        """Run both models on each candidate's examples, and keep those for which the predictions differ."""
        candidates, self._candidates = self._candidates, []
        goals = [self._search.goal(each.finding) for each in candidates if not each.finding.is_found]
        nearest = iter(self._search.approach(goals, is_for_reading=True))
        for candidate in candidates:
            finding = candidate.finding
            row = self._search.row(finding) if finding.is_found else next(nearest).row
            candidate.example = {**self._search.ordinary_row(self._deciding(candidate)), **row}
        showing = self._showing([(candidate, candidate.example) for candidate in candidates])
        for candidate, shown in zip(candidates, showing, strict=True):
            if shown:
                candidate.old, candidate.new = shown
                self._candidates.append(candidate)
            elif candidate.finding.is_found:
                self._give_up(
                    candidate.pairs[0], candidate.summary, "the example that the search found does not hold"
                )
            else:
                reason = (
                    f"it depends on an ensemble, and no row tried shows a difference, so {self._only_rows}"
                )
                self._give_up(candidate.pairs[0], candidate.summary, reason)

    def _try_missing_operands(self) -> None:
        """Find the inputs without which an example still changes.

        That a `let` may be missing does not say which of its inputs may. And an input that its own tests
        let be missing may be needed by a `let`.
        """
        if not self._shared.lets:
            return
        trials: list[tuple[_CandidateChange, str]] = []
        for candidate in self._candidates:
            operands, names = self._operands(candidate), self._behind(_open_to_missing(candidate.summary))
            trials += [(candidate, name) for name in names if name in operands]
        rows = [(candidate, {**candidate.example, name: None}) for candidate, name in trials]
        for (candidate, name), shown in zip(trials, self._showing(rows), strict=True):
            if shown:
                candidate.also_missing.add(name)

    def _showing(
        self, trials: Sequence[tuple[_CandidateChange, Row]]
    ) -> Iterator[tuple[Prediction, Prediction] | None]:
        """Yield the old and the new prediction of each row that shows its candidate, and None for others."""
        if not trials:
            return
        rows = [row for _, row in trials]
        old, new = (
            Evaluator(program).run(Table.from_rows(queries.used_inputs(program), rows))
            for program in self._programs
        )
        outcomes = zip(
            old.rule.tolist(), new.rule.tolist(), old.predictions(), new.predictions(), strict=True
        )
        for (candidate, _), (*pair, before, after) in zip(trials, outcomes, strict=True):
            yield (before, after) if _key(before) != _key(after) and tuple(pair) in candidate.pairs else None

    def count(self, tables: _Tables) -> Flips:
        """Hand each row that flips to its change. A row may show a change that the search could not."""
        old, new = (
            Evaluator(program).run(table) for program, table in zip(self._programs, tables, strict=True)
        )
        olds, news = old.predictions(), new.predictions()
        kinds = {output.kind for program in self._programs for output in program.outputs}
        # Telling `True` from `1.0` is slow, and needed only where both can occur.
        is_mixed = {"boolean", "number"} <= kinds
        flipped = [
            row
            for row, (a, b) in enumerate(zip(olds, news, strict=True))
            if a != b or (is_mixed and _key(a) != _key(b))
        ]
        is_listed = not any(
            single.output.is_regression or queries.may_be_missing(single)
            for program in self._programs
            for single in queries.each_output(program)
        )
        by_pair: dict[_Pair, list[tuple[_CandidateChange, Box]]] = defaultdict(list)
        for each in self._candidates:
            for pair, band in zip(each.pairs, each.bands, strict=True):
                by_pair[pair].append((each, band))
        cells = self._cells_of_bands(tables, np.array(flipped, dtype=np.intp))
        extra: dict[object, _CandidateChange] = {}
        pairs = zip(old.rule[flipped].tolist(), new.rule[flipped].tolist(), strict=True)
        for place, (row, pair) in enumerate(zip(flipped, pairs, strict=True)):
            holding = (
                each for each, band in by_pair[pair] if all(cells[axis][place] & band[axis] for axis in band)
            )
            candidate = next(holding, None)
            if candidate is None:
                key = pair, is_listed and (_key(olds[row]), _key(news[row]))
                if key not in extra:
                    extra[key] = self._shown_by_row(pair)
                candidate = extra[key]
            if not candidate.rows:
                candidate.old, candidate.new = olds[row], news[row]
            candidate.rows.append(row)
        self._candidates += extra.values()
        predictions = [olds[row] for row in flipped], [news[row] for row in flipped]
        sizes = None if self._sizes is None else self._sizes[flipped]
        return Flips(len(olds), np.array(flipped, dtype=np.intp), *predictions, sizes)

    def _cells_of_bands(self, tables: _Tables, rows: Indices) -> dict[Axis, list[int]]:
        """Find each row's cell on every axis that some band confines."""
        axes = {axis: None for each in self._candidates for band in each.bands for axis in band}
        if not axes:
            return {}
        old, new = tables
        table = Table({**new.columns, **old.columns}, old.size).take(rows)
        columns = evaluator_of(self._search.space, [axis.name for axis in axes]).run(table).calculator.columns
        return {axis: list(map(axis.cell, columns[axis.name].to_values())) for axis in axes}

    def _shown_by_row(self, pair: _Pair) -> _CandidateChange:
        """Make the change for a pair of rules on which only a real row has shown a difference."""
        summary = RegionSummary.of(self._overlay.shared_by(*pair))
        assert summary is not None
        exact = all(_is_constant(rules[index]) for rules, index in zip(self._rules, pair, strict=True))
        if exact:
            self._undecided.pop(pair, None)
        return _CandidateChange(summary, [pair], exact=exact)

    def difference(self, tables: _Tables | None, flips: Flips | None) -> Difference:
        within = self._within()
        known = [candidate.known for candidate in self._candidates if candidate.known]
        shared = (
            reduce(RegionSummary.shared_with, known).without(within) if len(known) > 1 else RegionSummary({})
        )
        if len(shared.box) + len(shared.choices) < _FEWEST_SHARED:
            shared = RegionSummary({})
        return Difference(
            sorted(self._changes(tables, shared), key=lambda change: -(change.rows or 0)),
            list(self._undecided.values()),
            flips,
            within=self._describer.text(within) if within.box else None,
            shared=self._describer.text(shared) if shared.box or shared.choices else None,
            reasons=tuple(self._reason_changes()),
            names=None if tables is None else self._shared,
        )

    def _within(self) -> RegionSummary:
        """Return bounds that hold for every change, on the names whose tests were edited."""
        if not self._candidates:
            return RegionSummary({})
        first, *others = (candidate.summary.box for candidate in self._candidates)
        hull = dict(first)
        for box in others:
            hull = {axis: mask | box[axis] for axis, mask in hull.items() if axis in box}
        # That a `let` has some value tells the reader nothing.
        present = {axis: 0 if axis.name in self._inputs else MISSING_BIT for axis in hull}
        hull = {axis: mask for axis, mask in hull.items() if mask | present[axis] != axis.full}
        old, new = (set(queries.tests_in(root)) for root in (self._shared.root, self._alignment.new_root))
        edited = {test.name for test in old ^ new}
        return RegionSummary({axis: mask for axis, mask in hull.items() if axis.name in edited})

    def _reason_changes(self) -> Iterator[ReasonChange]:
        """Yield the reasons that change where the prediction stays.

        This search has a limit of its own, and gives up silently.
        """
        if self._retyped or not any(rule.reason for rules in self._rules for rule in rules):
            return
        overlay = Overlay(self._alignment, Work(self._search.work.limit), with_reasons=True)
        by_reasons: dict[tuple[str | None, str | None], list[_Pair]] = defaultdict(list)
        with suppress(OutOfWorkError):
            for old, new, region in overlay.pairs():
                if old.meaning == new.meaning and overlay.search.find(region).box is not None:
                    by_reasons[old.rule.reason, new.rule.reason].append((old.index, new.index))
        for reasons, pairs in by_reasons.items():
            yield ReasonChange(*reasons, *self._numbered(pairs))

    def _numbered(self, pairs: list[_Pair]) -> list[tuple[int, ...]]:
        """Return the old and the new rule numbers of these pairs."""
        sides = zip(self._numbers, zip(*pairs, strict=True), strict=True)
        return [tuple(sorted({numbers[index] for index in side})) for numbers, side in sides]

    def _changes(self, tables: _Tables | None, shared: RegionSummary) -> list[Change]:
        real: Iterator[Row] = iter(())
        if tables is not None:
            # A real row says more to a reader than a made-up one.
            firsts = np.array(
                [candidate.rows[0] for candidate in self._candidates if candidate.rows], dtype=np.intp
            )
            old, new = tables
            real = iter(Table({**new.columns, **old.columns}, old.size).take(firsts).to_rows())
        return [
            self._change(
                candidate, next(real) if candidate.rows else candidate.example, tables is not None, shared
            )
            for candidate in self._candidates
        ]

    def _change(
        self, candidate: _CandidateChange, example: Row, is_counted: bool, shared: RegionSummary
    ) -> Change:
        old_rules, new_rules = self._numbered(candidate.pairs)
        known, operands = candidate.known, self._operands(candidate)
        missing = candidate.also_missing | set(_open_to_missing(candidate.summary)).difference(operands)
        formulas = [
            format_rule(program, rules[index]) if any(computed(rules[index])) else None
            for program, rules, index in zip(self._programs, self._rules, candidate.pairs[0], strict=True)
        ]
        rows = len(candidate.rows) if self._sizes is None else int(self._sizes[candidate.rows].sum())
        return Change(
            self._describer.text(candidate.summary),
            candidate.old,
            candidate.new,
            {name: example.get(name) for name in self._inputs},
            rows if is_counted else None,
            old_rules,
            new_rules,
            candidate.exact,
            candidate.rows[0] + 1 if candidate.rows and self._sizes is None else None,
            self._deciding(candidate),
            known and self._describer.text(known.without(shared)),
            tuple(name for name in self._inputs if name in missing) if known else (),
            known is None,
            (formulas[0], formulas[1]),
            (known or candidate.summary).condition() if rows else None,
        )

    def _behind(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return the inputs from which these names come."""
        needed = queries.with_operands(self._shared.lets, names)
        return tuple(declared.name for declared in self._shared.inputs if declared.name in needed)

    def _operands(self, candidate: _CandidateChange) -> tuple[str, ...]:
        """Return the inputs behind the `let`s that a change's region tests."""
        return self._behind(candidate.summary.names().difference(self._inputs)) if self._shared.lets else ()

    def _deciding(self, candidate: _CandidateChange) -> tuple[str, ...]:
        """Return the inputs that decide a change, which its example should show."""
        names = {
            *candidate.summary.names(),
            *candidate.finding.solved,
            *(name for pair in candidate.pairs for name in self._reads.get(pair, ())),
        }
        by_score = any(
            isinstance(result, ScoreLeaf)
            for rules, index in zip(self._rules, candidate.pairs[0], strict=True)
            for result in results(rules[index])
        )
        if by_score or self._retyped or not names.isdisjoint(queries.after_scores(self._shared)):
            return self._used
        return self._behind(names)
