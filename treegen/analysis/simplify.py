"""Shortening a model without changing a prediction."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, groupby
from typing import NamedTuple

from treegen.analysis.monotone import broken_recipe
from treegen.analysis.solver.budget import WORK_LIMIT, Work
from treegen.analysis.solver.formulas import Formula, Within, join, negation
from treegen.analysis.solver.regions import ElifIndex, Reach, Region, Space, branches_of
from treegen.analysis.solver.search import Search
from treegen.errors import plural
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import (
    all_of,
    any_of,
    atoms,
    behind_guards,
    map_atoms,
    negate,
    operands,
    without_not,
)
from treegen.rules.ast.expressions import computed, results
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.spreads import pooled_sd
from treegen.rules.ast.walk import (
    comment_lines,
    decision,
    fold,
    map_tree,
    terminals,
    visit_branches,
    with_comments,
    with_lines_above,
    written_branches,
)
from treegen.rules.diagnostics import Source
from treegen.rules.marks import Block, intact_marks, with_checksums
from treegen.rules.runtime.decimals import counts_points, error_bounds
from treegen.rules.runtime.ensembles import is_vote
from treegen.rules.runtime.sums import add_up
from treegen.rules.stamp import counted, is_counted, unstamped
from treegen.rules.syntax.literals import format_value
from treegen.rules.syntax.printer import format_result

_MAX_CROSS_CHECKED = 100
"""In a longer `and` or `or`, a test is checked only against those before it, which keeps the work linear."""


@dataclass(eq=False)
class Simplification:
    """The shorter program and what was done. `str()` tells it in words."""

    program: Program
    dropped_rules: int = 0
    trimmed_conditions: int = 0
    merged_rules: int = 0
    """Rules saved by merging neighbours."""
    pools_unequal_shares: bool = False
    moves_past_scores: bool = False
    """Whether some rule has lost or gained the probabilities of a score that is tested on the way to it."""
    added_classes: tuple[Value, ...] = ()
    """Classes that had no column of probabilities, and now have one of zeros."""
    dropped_reasons: list[str] = field(default_factory=list)
    """The reasons of unreachable rules, which go with them."""
    undecided: list[str] = field(default_factory=list)
    """Why some branches were kept without knowing that an input reaches them."""

    @property
    def changes_probabilities(self) -> bool:
        return self.pools_unequal_shares or self.moves_past_scores or bool(self.added_classes)

    def __str__(self) -> str:
        steps = []
        if self.dropped_rules:
            steps.append(f"dropped {plural(self.dropped_rules, 'unreachable rule')}")
        if self.trimmed_conditions:
            steps.append(f"shortened {plural(self.trimmed_conditions, 'condition')}")
        if self.merged_rules:
            steps.append(f"merged {plural(self.merged_rules, 'rule')} into a neighbour")
        lines = [
            f"{', '.join(steps).capitalize()}. No prediction changes." if steps else "Nothing to simplify."
        ]
        if self.pools_unequal_shares:
            lines.append("Probabilities change: the counts of merged rules are added.")
        if self.moves_past_scores:
            lines.append("Probabilities change: a score is no longer tested on the way to the same rules.")
        if added := ", ".join(map(format_value, self.added_classes)):
            lines.append(f"The output now lists its classes, which adds a probability of 0 for {added}.")
        lines += [
            f"The unreachable rule with the reason {format_value(reason)} is gone."
            for reason in self.dropped_reasons
        ]
        lines += [
            f"Could not decide whether some branches are dead, so they stay: {why}" for why in self.undecided
        ]
        return "\n".join(lines)


def simplify(program: Program, *, work_limit: int = WORK_LIMIT) -> Simplification:
    """Drop unreachable rules and redundant tests, and merge neighbouring rules that predict alike.

    Rules with different reasons stay apart, and holes and guards are left as they are. A grown subtree keeps
    its mark, and merges with nothing outside it. Every comment survives but the checksum, which would speak
    of another text. If adding counts would break a constraint of the recipe, only equal shares are merged.
    """
    result = _simplified(program, work_limit, keeps_shares=False)

    def is_broken(rules: Program) -> bool:
        return len(rules.outputs) == 1 and any(broken_recipe(rules, Source("", ""), Work(work_limit)))

    if result.pools_unequal_shares and is_broken(result.program) and not is_broken(program):
        return _simplified(program, work_limit, keeps_shares=True)
    return result


def _simplified(program: Program, work_limit: int, *, keeps_shares: bool) -> Simplification:
    program, was_counted = unstamped(program), is_counted(program)
    if program.scores:
        program = _with_distinct_places(program)
    result, work = Simplification(program), Work(work_limit)
    merges: list[list[nodes.Span]] = []

    def shortest(
        root: nodes.Node,
        labels: tuple[Value, ...] = (),
        is_voting: bool = False,
        guards: Sequence[nodes.Guard] = (),
        growth: nodes.Growth | None = None,
    ) -> Block:
        while True:
            one_pass = _Pass(program, root, work, result, labels, is_voting, keeps_shares)
            root, growth = _marked(one_pass.run(guards), growth)
            merges.extend(one_pass.merges)
            if not one_pass.has_changed:
                result.undecided += [why for why in one_pass.undecided if why not in result.undecided]
                return Block(root, growth)

    # Even a dead branch has a say in how arithmetic is settled. It stays if it decides a last digit.
    computed_with, error_bound = queries.names_computed_with(program), error_bounds(program)

    def is_settled_alike(name: str, before: nodes.Cases, after: nodes.Cases) -> bool:
        is_computed = any(computed(before.root)) or name in computed_with
        return before.kind != "number" or not is_computed or error_bound(before) == error_bound(after)

    scores = []
    for score in program.scores:
        so_far = replace(result)
        labels = score.labels if is_vote(score) else ()
        trees = tuple(
            replace(tree, root=shortest(tree.root, labels, is_vote(score)).rules) for tree in score.trees
        )
        shorter_score = replace(score, trees=trees)
        if score.name in computed_with and counts_points(shorter_score) != counts_points(score):
            shorter_score, result = score, so_far
        scores.append(shorter_score)
    lets = list(program.lets)
    for place, let in enumerate(lets):
        if isinstance(cases := let.expression, nodes.Cases):
            so_far = replace(result)
            shorter_cases = replace(cases, root=shortest(cases.root).rules)
            if _shows_its_type(shorter_cases.root) and is_settled_alike(let.name, cases, shorter_cases):
                lets[place] = replace(let, expression=shorter_cases)
            else:
                result = so_far
    guards, root = queries.split_guards(program)
    labels = queries.outcomes(program) if len(program.outputs) == 1 else ()
    root, growth = shortest(root, labels, guards=guards, growth=program.growth)
    shorter = replace(program, root=behind_guards(guards, root), growth=growth)
    shorter = queries.without_stray_lets(replace(shorter, lets=tuple(lets), scores=tuple(scores)))
    outputs = []
    for before, after in zip(queries.each_output(program), queries.each_output(shorter), strict=True):
        output, labels = before.output, queries.labels(before)
        if queries.labels(after) != labels:
            # A class that only a dead rule named keeps its column of probabilities.
            output = replace(output, values=_all_classes(before, is_only_output=len(program.outputs) == 1))
            result.added_classes += (output.values or ())[len(labels) :]
        outputs.append(output)
        if program.scores and _moves_past_scores(before, after, merges):
            result.moves_past_scores = True
    shorter = with_checksums(replace(shorter, outputs=tuple(outputs)), intact_marks(program))
    # Merged rules add their counts, so those still describe the rows that reach them.
    result.program = counted(shorter) if was_counted else shorter
    return result


def _all_classes(program: Program, is_only_output: bool) -> tuple[Value, ...]:
    """List every class that the file names, also those that no rule returns, as an output's list must."""
    classes = list(queries.labels(program))
    classes += [value for expect in program.expects for _, value in expect.wanted if value is not None]
    if is_only_output:
        classes += [label for score in program.scores for label in score.labels]
    classes += [label for label, _ in program.output.costs]
    return tuple(dict.fromkeys(classes))


def _with_distinct_places(program: Program) -> Program:
    """Give each rule that comes from no file a column of its own on line 0, since places tell rules apart."""
    columns = count(1)
    root = map_tree(
        program.root, lambda end: end if end.at.line else replace(end, at=nodes.Span(0, next(columns)))
    )
    return replace(program, root=root)


def _moves_past_scores(before: Program, after: Program, merges: list[list[nodes.Span]]) -> bool:
    """Whether a rule takes its probabilities from another score than it did, or than one merged with it."""
    old = _scores_by_place(before)
    has_mixed_merge = any(len({old.get(place) for place in places}) > 1 for places in merges)
    return has_mixed_merge or not _scores_by_place(after).items() <= old.items()


def _scores_by_place(program: Program) -> dict[nodes.Span, str | None]:
    pairs = zip(terminals(program.root), queries.probability_scores(program), strict=True)
    return {terminal.at: score.name if score else None for terminal, score in pairs}


def _shows_its_type(root: nodes.Node) -> bool:
    """Whether the block of a `let` still reads back as that type. A date by itself reads as text."""
    values = (nodes.Constant(end.value) for end in terminals(root) if isinstance(end, nodes.Leaf))
    return any(
        result.kind != "date" or isinstance(result, nodes.Reference | nodes.Call)
        for result in (*values, *computed(root))
    )


class _Verdict(NamedTuple):
    """A branch, and whether it is proved that no input takes it."""

    reach: Reach
    is_dead: bool


class _Pass:
    """One round over one tree. Merging can make more tests redundant, so rounds repeat."""

    def __init__(
        self,
        program: Program,
        root: nodes.Node,
        work: Work,
        result: Simplification,
        labels: tuple[Value, ...],
        is_voting: bool,
        keeps_shares: bool,
    ) -> None:
        self.has_changed = False
        self.undecided: dict[str, None] = {}
        self.merges: list[list[nodes.Span]] = []
        """The places of each run of rules that became one."""
        self._root, self._start = root, Region()
        self._program = program
        self._space = Space(program, [root, program.root] if queries.split_guards(program)[0] else [root])
        self._search = Search(self._space, work)
        self._trimmer = _Trimmer(self._space, self._search)
        self._result = result
        self._labels = labels
        self._is_voting = is_voting
        self._keeps_shares = keeps_shares or is_voting
        self._acts = any(output.outcome for output in program.outputs)

    def run(self, guards: Sequence[nodes.Guard]) -> Block:
        """Simplify the tree once, for the rows that pass the guards."""
        for guard in guards:
            self._start = self._start.narrow(self._space.formula(guard.condition))
        top: _Verdict | None = None
        return fold(top, self._verdicts, self._rebuild)[1]

    def _verdicts(self, verdict: _Verdict | None) -> Sequence[_Verdict | None]:
        """Judge the branches of the decision under this branch. None stands for the root."""
        body = self._root if verdict is None else verdict.reach.branch.body
        if not isinstance(body, nodes.Decision) or (verdict is not None and verdict.is_dead):
            return ()
        verdicts = []
        for reach in branches_of(self._space, body, None if verdict is None else verdict.reach, self._start):
            finding = self._search.find(reach.region)
            verdicts.append(_Verdict(reach, finding.is_empty))
            # That a score's thresholds are undecided is usual, and not worth a warning.
            if finding.why_undecided and finding.box is None:
                self.undecided[finding.why_undecided] = None
        # Where all are dead the whole decision is, though that could not be proved from above. One must stay.
        if all(branch.is_dead for branch in verdicts):
            verdicts[-1] = verdicts[-1]._replace(is_dead=False)
        return verdicts

    def _rebuild(
        self, verdict: _Verdict | None, inner: list[tuple[_Verdict | None, Block]]
    ) -> tuple[_Verdict | None, Block]:
        """Rebuild a decision from its simplified bodies: drop dead branches, trim conditions, merge rules."""
        if not inner:
            return verdict, Block(self._root if verdict is None else verdict.reach.branch.body, None)
        verdicts = [(child, body) for child, body in inner if child is not None]
        last = max(place for place, (child, _) in enumerate(verdicts) if not child.is_dead)
        # The branches of the chain, and then those of each grown block under an `else`.
        chains: list[tuple[list[nodes.Branch], nodes.Growth | None]] = [([], None)]
        orphans: list[str] = []
        for place, (child, body) in enumerate(verdicts):
            branch = child.reach.branch
            if place and branch.under and branch.under.growth:
                if place <= last:
                    chains.append(([], branch.under.growth))
                else:
                    orphans += comment_lines(branch.under.growth.comments)
            if child.is_dead:
                orphans += self._drop(branch)
                continue
            condition = None
            if place < last and branch.condition is not None:
                condition = self._trimmer.trim(branch.condition, child.reach.before)
                if condition is not branch.condition:
                    self._result.trimmed_conditions += 1
                    self.has_changed = True
            rules, growth = _marked(body, branch.growth)
            comments = with_lines_above(orphans, branch.comments)
            chains[-1][0].append(nodes.Branch(condition, rules, growth, at=branch.at, comments=comments))
            orphans = []
        final = chains[-1][0].pop()
        final = replace(final, comments=with_lines_above(orphans, final.comments))
        for branches, growth in reversed(chains):
            block = _marked(self._joined([*branches, final]), growth)
            final = nodes.Branch(None, *block)
        return verdict, block

    def _drop(self, dead: nodes.Branch) -> list[str]:
        """Account for a dead branch, and return the comments that it held."""
        self.has_changed = True
        ends = list(terminals(dead.body))
        self._result.dropped_rules += len(ends)
        self._result.dropped_reasons += [
            end.reason for end in ends if not isinstance(end, nodes.Hole) and end.reason
        ]
        lines: list[str] = []
        for branch in (dead, *(visit.branch for visit in visit_branches(dead.body, as_written=True))):
            lines += comment_lines(branch.comments)
            if branch.growth:
                lines += comment_lines(branch.growth.comments)
            if not isinstance(branch.body, nodes.Decision):
                lines += comment_lines(branch.body.comments)
        return lines

    def _joined(self, branches: list[nodes.Branch]) -> Block:
        """Make a decision of the branches, and merge its neighbours. A lone `else` hands on its mark."""
        if len(branches) == 1:
            return Block(decision([replace(branches[0], growth=None)]), branches[0].growth)
        node = decision(branches)
        assert isinstance(node, nodes.Decision)
        runs = groupby(written_branches(node), self._prediction)
        return Block(decision(self._merged(list(run)) for _, run in runs), None)

    def _prediction(self, branch: nodes.Branch) -> Hashable:
        """Return what neighbours must share to be merged."""
        body = branch.body
        if branch.growth:
            return branch
        if isinstance(body, nodes.ScoreLeaf):
            return body.name, body.reason, None
        if isinstance(body, nodes.ComputedLeaf | nodes.MultiLeaf):
            if any(isinstance(result, nodes.Leaf) and result.support is not None for result in results(body)):
                return branch
            return tuple(format_result(self._program, result) for result in results(body)), body.reason
        if not isinstance(body, nodes.Leaf):
            return branch
        return (
            format_value(body.value),
            body.reason,
            body.probabilities(self._labels) if self._keeps_shares else (),
            # The rows of an action with no counts cannot join those of an outcome.
            self._acts and queries.has_counts(body),
        )

    def _merged(self, run: list[nodes.Branch]) -> nodes.Branch:
        if len(run) == 1:
            return run[0]
        self.has_changed = True
        self._result.merged_rules += len(run) - 1
        rules = [branch.body for branch in run if isinstance(branch.body, nodes.Rule)]
        self.merges.append([rule.at for rule in rules])
        leaves = [rule for rule in rules if isinstance(rule, nodes.Leaf)]
        rule = self._pooled(leaves) if leaves else rules[0]
        conditions = [branch.condition for branch in run if branch.condition is not None]
        return nodes.Branch(
            any_of(conditions) if len(conditions) == len(run) else None,
            replace(rule, comments=_gathered([merged.comments for merged in rules])),
            at=run[0].at,
            comments=_gathered([branch.comments for branch in run]),
        )

    def _pooled(self, leaves: list[nodes.Leaf]) -> nodes.Leaf:
        """Merge leaves that predict alike into one, with the sum of their counts."""
        first = leaves[0]
        if any(leaf.counts for leaf in leaves):
            counts: dict[Value, float] = {}
            for leaf in leaves:
                for label, weight in leaf.counts or ((leaf.value, leaf.rows or 0.0),):
                    counts[label] = counts.get(label, 0.0) + weight
            pooled = replace(first, counts=tuple(counts.items()), rows=None)
        else:
            rows = [leaf.rows for leaf in leaves if leaf.rows is not None]
            total = add_up(rows)
            has_rows = bool(rows) and math.isfinite(total)
            sd = pooled_sd(leaves) if has_rows else None
            pooled = replace(first, rows=total if has_rows else None, sd=sd)
        shares = pooled.probabilities(self._labels)
        if any(leaf.probabilities(self._labels) != shares for leaf in leaves):
            if self._keeps_shares:
                # Here the shares must stay exact, and adding counts has moved them in the last bit.
                return first
            self._result.pools_unequal_shares = True
        return pooled


def _marked(block: Block, growth: nodes.Growth | None) -> Block:
    """Put a mark on a block. Of any that it had, just the comments stay."""
    if growth is None:
        return block
    lines = comment_lines(block.growth.comments) if block.growth else ()
    return Block(with_comments(block.rules, lines), growth)


def _gathered(comments: Sequence[nodes.Comments]) -> nodes.Comments:
    """Join the comments of merged statements, above the first."""
    first, *others = comments
    return first._replace(above=(*first.above, *(line for other in others for line in comment_lines(other))))


class _Trimmer:
    """Drops the tests of a condition that its place in the tree already settles."""

    def __init__(self, space: Space, search: Search) -> None:
        self._space = space
        self._search = search

    def trim(self, condition: nodes.Condition, region: Region) -> nodes.Condition:
        """Return a shorter condition that agrees with this one throughout the region, or else this one."""
        plain = without_not(condition)
        trimmed = self._trim(plain, region)
        # A named constant keeps its name.
        can_restate = not isinstance(trimmed, nodes.Atom) and all(
            isinstance(test, nodes.IsMissing) or test.alias is None for test in atoms(trimmed)
        )
        if can_restate and isinstance(formula := self._space.formula(trimmed), Within):
            trimmed = min(
                trimmed, formula.axis.condition(formula.mask), key=lambda version: _size(version)[0]
            )
        return map_atoms(trimmed, _as_people_write) if _size(trimmed) < _size(plain) else condition

    def _trim(self, condition: nodes.Condition, region: Region) -> nodes.Condition:
        """Drop the redundant operands.

        It recurses once for each level of parentheses, which the language limits.
        """
        if isinstance(condition, nodes.Member) and not condition.alias:
            return self._listed_in(condition, region)
        if isinstance(condition, nodes.Atom):
            return condition
        parts, is_and = operands(condition), isinstance(condition, nodes.And)
        later = [self._neutral(part, is_and) for part in parts]
        chain = None
        if len(parts) > _MAX_CROSS_CHECKED:
            chain = ElifIndex(list(map(negation, later)), self._space)
        kept: list[nodes.Condition] = []
        for place, part in enumerate(parts):
            context = region
            if chain is None:
                context = region.narrow(join(True, later[place + 1 :]))
            is_redundant = self._search.is_empty(context.narrow(negation(later[place])))
            if not is_redundant or (not kept and place == len(parts) - 1):
                kept.append(self._trim(part, context))
                if chain is None:
                    region = region.narrow(self._neutral(kept[-1], is_and))
                else:
                    # With no later operand assumed, the part and its trimmed form agree in all the region.
                    region = region.past(chain, place)
        return all_of(kept) if is_and else any_of(kept)

    def _neutral(self, part: nodes.Condition, is_and: bool) -> Formula:
        """Return the formula for where the part leaves the verdict to the other operands."""
        formula = self._space.formula(part)
        return formula if is_and else negation(formula)

    def _listed_in(self, test: nodes.Member, region: Region) -> nodes.Atom:
        """Drop the values of a list that cannot occur in the region."""
        axis = self._space.axes[test.name]
        possible = region.box.get(axis, axis.full)
        values = tuple(value for value in test.values if axis.cell(value) & possible) or test.values
        if len(values) == 1 and len(test.values) > 1:
            return nodes.Compare(test.name, "!=" if test.negated else "==", values[0])
        return replace(test, values=values)


def _size(condition: nodes.Condition) -> tuple[int, int]:
    """Count a condition's tests, and the values that they list."""
    tests = list(atoms(condition))
    return len(tests), sum(len(test.values) if isinstance(test, nodes.Member) else 1 for test in tests)


def _as_people_write(test: nodes.Atom) -> nodes.Condition:
    """Turn `employed != true`, which comes of pushing `not` inwards, back into `not employed`."""
    if isinstance(test, nodes.Compare) and test.op == "!=" and test.value is True and not test.alias:
        return negate(replace(test, op="=="))
    return test
