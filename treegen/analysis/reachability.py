"""Warnings about branches that no input takes, and about conditions that decide nothing."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from treegen.analysis.solver.budget import OutOfWorkError, Work
from treegen.analysis.solver.formulas import Formula, negation
from treegen.analysis.solver.regions import ElifIndex, Reach, Region, Space, branches_of
from treegen.analysis.solver.search import Finding, Search
from treegen.errors import plural
from treegen.rules.ast.conditions import atoms, fold_condition, operands, without_not
from treegen.rules.ast.expressions import computed, names_read
from treegen.rules.ast.nodes import Atom, Branch, Condition, Decision, Guard, Node, Program, Span
from treegen.rules.ast.walk import terminals
from treegen.rules.diagnostics import Code, Diagnostic, Source
from treegen.rules.runtime.evaluator import terminals_reached
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.expression_printer import format_expression

_MAX_OBSTACLES = 6
_STEPS_PER_LEVEL = 10
_MAX_LINES_LISTED = 8


class _Obstacle(NamedTuple):
    """A branch that the dead one lies inside, or else one that takes its inputs first."""

    level: Reach
    """The branch of the same decision that is, or leads to, the dead one."""
    place: int

    @property
    def branch(self) -> Branch:
        return self.level.decision.branches[self.place]

    @property
    def encloses(self) -> bool:
        return self.place == self.level.place

    @property
    def demand(self) -> Formula:
        return self.level.formula if self.encloses else negation(self.level.chain.formulas[self.place])


class _Shadowing:
    """Finds the lines that keep every input away from a branch.

    It has a work limit of its own, so that explaining one verdict cannot cost another.
    """

    def __init__(self, space: Space, work_limit: int) -> None:
        self._search = Search(space, Work(work_limit // 2))
        self._work = Work(work_limit // 2)

    def causes(self, dead: Reach) -> list[_Obstacle] | None:
        """Return a minimal set of obstacles that together rule the branch out, in file order.

        The list is empty if the condition can never be true. None means too many, or too hard to find.
        """
        found: list[_Obstacle] = []
        region = Region().narrow(dead.formula)
        self._work.begin()
        try:
            while not self._search.is_empty(region):
                if len(found) == _MAX_OBSTACLES:
                    return None
                cause = self._first_decisive(region, dead, found[-1] if found else None)
                if cause is None:
                    return None
                found.append(cause)
                region = region.narrow(cause.demand)
        except OutOfWorkError:
            return None
        return found[::-1]

    def _first_decisive(self, region: Region, dead: Reach, latest: _Obstacle | None) -> _Obstacle | None:
        """Return the obstacle at which the region runs empty, applying them from the top of the file.

        It lies above the `latest` that was found, since the region meets that one's demand.
        """
        path = [dead]
        while parent := path[-1].parent:
            path.append(parent)
        for level in reversed(path):
            self._work.spend(_STEPS_PER_LEVEL)
            is_last = latest is not None and latest.level is level
            count = latest.place if latest and is_last else level.place
            passed = region.past_first(level.chain, count)
            covering = level.chain.first_covering(region.box, count)
            if count and (is_last or covering is not None or self._search.is_empty(passed)):
                return _Obstacle(level, self._emptying_branch(region, level.chain, count, covering))
            if level is not dead:
                region = passed.narrow(level.formula)
                if self._search.is_empty(region):
                    return _Obstacle(level, level.place)
        return None

    def _emptying_branch(self, region: Region, chain: ElifIndex, count: int, covering: int | None) -> int:
        """Return the branch that takes the last of the region's inputs. The first `count` take them all."""

        def is_empty_after(place: int) -> bool:
            return self._search.is_empty(region.past_first(chain, place + 1))

        if covering is None:
            return bisect_left(range(count - 1), True, key=is_empty_after)
        if covering == 0 or not is_empty_after(covering - 1):
            return covering
        return bisect_left(range(covering - 1), True, key=is_empty_after)


class Reachability:
    """The verdicts on which branches of one tree an input can take.

    `dead` holds the `id` of each rule that provably no input reaches. A tree that computes with one of the
    `scored` names is a curve, whose pieces may lie between the values that the score can take.
    """

    def __init__(
        self, program: Program, root: Node, source: Source, work: Work, scored: Collection[str] = ()
    ) -> None:
        self.dead: set[int] = set()
        self._scored = set(scored)
        self._root, self._space = root, Space(program, [root])
        self._source = source
        self._search = Search(self._space, work)
        self._shadowing = _Shadowing(self._space, work.limit)
        self._warnings: list[Diagnostic] = []
        self._open: list[tuple[Branch, Finding]] = []
        pending: list[tuple[Decision, Reach | None]] = [(root, None)] if isinstance(root, Decision) else []
        while pending:
            for reach in self._live_branches(*pending.pop()):
                if isinstance(reach.branch.body, Decision):
                    pending.append((reach.branch.body, reach))

    def warnings(self, tables: Sequence[Table] = ()) -> list[Diagnostic]:
        """List the warnings. A branch that a row of the tables reaches is settled."""
        reached = self._reached(tables) if self._open else set()
        still_open = [(branch, finding) for branch, finding in self._open if id(branch.body) not in reached]
        scored = [
            (branch, self._search.goal(finding)) for branch, finding in still_open if finding.box is not None
        ]
        results = self._search.approach([goal for _, goal in scored])
        met = {branch for (branch, _), result in zip(scored, results, strict=True) if result.is_met}
        places: dict[str | None, list[Span]] = defaultdict(list)
        for branch, finding in still_open:
            if branch not in met:
                places[finding.why_undecided].append(_place(branch))
        return self._warnings + [self._undecided(reason, sorted(spans)) for reason, spans in places.items()]

    def _reached(self, tables: Sequence[Table]) -> set[int]:
        """Return the `id` of each end of the tree that some row reaches."""
        alone, ends = replace(self._space.program, root=self._root), list(terminals(self._root))
        return {
            id(ends[index]) for table in tables for index in set(terminals_reached(alone, table).tolist())
        }

    def proved_warnings(self) -> list[Diagnostic]:
        """List the warnings but those of branches that are left undecided."""
        return list(self._warnings)

    def _live_branches(self, decision: Decision, parent: Reach | None) -> Iterator[Reach]:
        """Yield the branches that are not proved unreachable, and warn of the others."""
        last_live = None
        for reach in branches_of(self._space, decision, parent):
            finding = self._search.find(reach.region)
            if finding.is_empty:
                self.dead.update(map(id, terminals(reach.branch.body)))
                if reach.region.is_void or self._scored.isdisjoint(names_read(*computed(reach.branch.body))):
                    message, fix = _why_dead(reach.branch, self._shadowing.causes(reach))
                    self._warn("unreachable", _place(reach.branch), message, fix)
                continue
            last_live = reach
            if finding.why_undecided and not isinstance(reach.branch.body, Decision):
                self._open.append((reach.branch, finding))
            body = reach.branch.body
            written = body.condition if isinstance(body, Guard) else reach.branch.condition
            if written is not None and not isinstance(reach.formula, bool):
                self._look_at_parts(written)
            yield reach
        if last_live is not None and last_live.branch.condition is not None:
            where = "" if last_live.formula is True else " for the inputs that get here"
            fix = "correct it, or make this branch the `else`"
            message = f"this condition is always true{where}"
            if isinstance(last_live.branch.body, Guard):
                message, fix = f"this `require` always fails{where}", "correct it"
            self._warn("constant-condition", last_live.branch.at, message, fix)

    def _look_at_parts(self, condition: Condition) -> None:
        """Warn of the innermost parts that are constant whatever stands around them."""

        def combine(part: Condition, inner: list[Formula]) -> Formula:
            formula = self._space.translate(part, inner)
            if isinstance(formula, bool) and not any(isinstance(operand, bool) for operand in inner):
                text = format_expression(part, self._space.program.anonymous)
                message = f"`{text}` is {'always' if formula else 'never'} true"
                self._warn(
                    "constant-condition",
                    next(atoms(part)).at,
                    message,
                    "correct this part of the condition, or remove it",
                )
            return formula

        if not all(isinstance(operand, Atom) for operand in operands(condition)):
            fold_condition(without_not(condition), combine)

    def _undecided(self, reason: str | None, places: list[Span]) -> Diagnostic:
        others = [at.line for at in places[1:]]
        also = f", or {plural(len(others), 'other')} ({_lines(others)})" if others else ""
        message = f"could not decide whether any input reaches this branch{also}: {reason}"
        return self._source.report(
            "warning",
            "undecided",
            places[0],
            message,
            "a row in `--data` or an `expect` that gets here settles it",
        )

    def _warn(self, code: Code, at: Span, message: str, fix: str) -> None:
        self._warnings.append(self._source.report("warning", code, at, message, fix))


def _place(branch: Branch) -> Span:
    """Return where to report a branch. An `else` that the file leaves unwritten is found at its `return`."""
    return branch.at if branch.at.line or isinstance(branch.body, Decision) else branch.body.at


def _why_dead(branch: Branch, causes: list[_Obstacle] | None) -> tuple[str, str]:
    """Word the message and the fix for an unreachable branch."""
    if isinstance(branch.body, Guard):
        return "no input that gets here fails this `require`", "remove it, or correct it"
    if causes is None:
        return (
            "this branch is unreachable: the conditions above shadow it between them",
            "remove it, or move it up",
        )
    if not causes:
        return (
            "this condition is never true, so its branch is unreachable",
            "correct it, or remove the branch",
        )
    around = [cause.branch.at.line for cause in causes if cause.encloses]
    before = [cause.branch.at.line for cause in causes if not cause.encloses]
    if not before:
        message = f"this condition is never true under {_lines(around)}, so its branch is unreachable"
        return message, "correct it, or remove the branch"
    under = f"under {_lines(around)}, " if around else ""
    verb = "shadow" if len(before) > 1 else "shadows"
    message = f"this branch is unreachable: {under}{_lines(before)} {verb} it"
    if branch.condition is None:
        return message, "make the last branch that can be reached the `else`"
    return message, f"move it above line {before[0]}, or remove it"


def _lines(numbers: Sequence[int]) -> str:
    if len(numbers) == 1:
        return f"line {numbers[0]}"
    if len(numbers) > _MAX_LINES_LISTED:
        return f"lines {', '.join(map(str, numbers[:_MAX_LINES_LISTED]))}, ..."
    return f"lines {', '.join(map(str, numbers[:-1]))} and {numbers[-1]}"
