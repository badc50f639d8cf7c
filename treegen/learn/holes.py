"""The places where `refit` grows: opening grown subtrees again, the limits on each hole, and its mark."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from treegen.errors import LearnError, option, plural, warn
from treegen.learn.bounds import RuleValues, within_bounds
from treegen.learn.fit import HoleRows, with_one_size_scored
from treegen.learn.learner import TrainingRows, count_rules
from treegen.learn.provenance import is_as_fitted
from treegen.learn.recipe import (
    OF_GROWING,
    SIZE_LIMITS,
    flag_value,
    growing_lines,
    replaced_by,
    under_mark,
    with_growing_recorded,
)
from treegen.learn.refit_rows import RefitRows
from treegen.learn.refit_summary import lines_of
from treegen.learn.settings import ResolvedParameters, Settings
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import complement, fold_condition, without_not
from treegen.rules.ast.expressions import results
from treegen.rules.ast.nodes import Growth, Program, Setting
from treegen.rules.ast.walk import comment_lines, hole_indices, terminals, visit_branches, with_lines_above
from treegen.rules.marks import Block, map_blocks, marked_blocks, scores_behind, unedited_marks
from treegen.rules.syntax.printer import format_result


class Reopened(NamedTuple):
    """A program with a hole in place of each grown subtree."""

    program: Program
    blocks: dict[int, Block]
    """By the index of a hole, the subtree that was there."""

    @property
    def like(self) -> dict[int, nodes.MultiLeaf]:
        """By the index of a hole, a rule that says what its subtree gave the other outputs."""
        firsts = {hole: next(terminals(block.rules)) for hole, block in self.blocks.items()}
        return {hole: rule for hole, rule in firsts.items() if isinstance(rule, nodes.MultiLeaf)}


def with_fit_marked(program: Program) -> Program:
    """Mark a plain fit as grown from the root, if it has gained nothing but a recipe."""
    is_whole = program.growth is None and is_as_fitted(replace(program, recipe=()))
    return replace(program, growth=Growth()) if is_whole else program


def marks_to_regrow(program: Program, output: str) -> list[Growth]:
    """List the marks of the subtrees that no one has edited, and warn of the others."""
    blocks, unedited = list(marked_blocks(program)), set(map(id, unedited_marks(program)))
    if not blocks and not hole_indices(program.root):
        raise LearnError(
            f"{option('regrow', True)} learns again the rules under a `grown` line, and the model has none; "
            "write `grown` above the rules to replace"
        )
    _warn_of_edited([growth for growth, _ in blocks if id(growth) not in unedited])
    return [growth for growth, rules in blocks if id(growth) in unedited and _is_of(program, rules, output)]


def reopened(program: Program, marks: Iterable[Growth]) -> Reopened:
    """Put a hole in place of the subtree under each of these marks, and drop the scores that go with it."""
    chosen = set(map(id, marks))
    # By the `id` of a hole, which is kept with it so that no other object can take that.
    former: dict[int, tuple[nodes.Hole, Block]] = {}

    def opened(block: Block) -> Block:
        if block.growth is None or id(block.growth) not in chosen:
            return block
        hole = nodes.Hole(at=block.growth.at)
        former[id(hole)] = hole, block
        return block._replace(rules=hole)

    result = map_blocks(program, opened)
    grown = {score.name for _, block in former.values() for score in scores_behind(program, block.rules)}
    grown -= {score.name for score in queries.used_scores(result)}
    scores = tuple(score for score in program.scores if score.name not in grown)
    ends = enumerate(terminals(result.root))
    blocks = {index: former[id(end)][1] for index, end in ends if id(end) in former}
    return Reopened(queries.without_stray_lets(replace(result, scores=scores)), blocks)


def _is_of(program: Program, rules: nodes.Node, output: str) -> bool:
    """Whether these rules differ in one output only, so that learning that one again loses nothing."""
    places = [place for place, other in enumerate(program.outputs) if other.name != output]
    given = (results(end) for end in terminals(rules) if isinstance(end, nodes.MultiLeaf))
    return len({tuple(format_result(program, own[place]) for place in places) for own in given}) <= 1


def _warn_of_edited(marks: Sequence[Growth]) -> None:
    if marks:
        warn(
            f"kept {plural(len(marks), 'grown subtree')}{lines_of(marks)}, edited by hand since; "
            "to learn one again all the same, delete the checksum after its `grown`"
        )


class _Place(NamedTuple):
    """What the rules above a terminal say of it."""

    present: frozenset[str]
    """The names that cannot be missing there."""
    depth: int
    """The splits above it."""
    growth: Growth | None


class HolePlan:
    """The holes that one command fills, each with its rows, its limits and the mark that it will get.

    Limits in the recipe are of the whole tree. Those in the flags or in a mark are of what is grown. With
    `is_local`, the flags for growing are of these holes alone, and do not join the recipe.
    """

    def __init__(
        self, prepared: RefitRows, program: Program, given: Settings, holes: Sequence[int], is_local: bool
    ) -> None:
        self._prepared, self._program, self._given, self.holes = prepared, program, given, holes
        self._is_local = is_local
        self._ends = list(terminals(program.root))
        self._places = _places(program, prepared.training.params) if holes else []
        self._rules = sum(not isinstance(end, nodes.Guard) for end in self._ends)
        self.is_whole_tree = len(holes) == self._rules
        in_marks: Sequence[str]
        if self.is_whole_tree:
            in_marks = ()
        elif holes and is_local:
            in_marks = OF_GROWING
        else:
            in_marks = SIZE_LIMITS
        self._mark_lines = growing_lines(given, prepared.frame, in_marks)
        self._in_recipe = [name for name in OF_GROWING if name not in in_marks]

    @property
    def may_choose_costs(self) -> bool:
        """Whether a rare class may set the costs. Rules shaped beside a subtree would not follow them."""
        is_draft = not self._is_local and any(self._places[hole].growth is None for hole in self.holes)
        return self.is_whole_tree or is_draft

    def _own_lines(self, hole: int) -> list[Setting]:
        """Return the settings of the hole's mark that the flags leave standing."""
        growth, replaced = self._places[hole].growth, replaced_by(self._given)
        return [line for line in growth.settings if line.name not in replaced] if growth else []

    def _own_limit(self, hole: int, name: str) -> int | None:
        return next((flag_value(line) for line in self._own_lines(hole) if line.name == name), None)

    @property
    def shared_limit(self) -> int | None:
        """The most rules of the holes that have no limit of their own, all together."""
        params = self._prepared.training.params
        if self._given.max_leaves or params.max_leaves is None or params.is_additive:
            return params.max_leaves
        own = [self._own_limit(hole, "max_leaves") for hole in self.holes]
        taken = self._rules - len(own) + sum(filter(None, own))
        return max(params.max_leaves - taken, own.count(None), 1)

    def rows(self, groups: Sequence[TrainingRows]) -> list[HoleRows]:
        """Return what each hole learns from, given the rows of each terminal."""
        found = [self._hole_rows(hole, groups[hole]) for hole in self.holes]
        if not found or self._prepared.training.monotone is None:
            return found
        values = RuleValues.of_groups(groups)
        for number, (hole, own) in enumerate(zip(self.holes, found, strict=True)):
            bounded = within_bounds(own.rows.training, self._program, range(hole, hole + 1), values)
            found[number] = own._replace(rows=own.rows.with_training(bounded))
        return found

    def _hole_rows(self, hole: int, rows: TrainingRows) -> HoleRows:
        if lines := self._own_lines(hole):
            settings = under_mark(self._program, self._given, lines, self._prepared.frame)
            rows = self._prepared.under(settings).rows.by_terminal(self._program)[hole]
        place, params = self._places[hole], rows.training.params
        # A scorecard's limit is of its bands.
        shares_limit = self._own_limit(hole, "max_leaves") is None and not params.is_additive
        if shares_limit:
            params = replace(params, max_leaves=self.shared_limit)
        has_own_depth = self._given.max_depth is not None or self._own_limit(hole, "max_depth") is not None
        if params.max_depth is not None and not has_own_depth:
            params = replace(params, max_depth=max(params.max_depth - place.depth, 0))
        self._warn_if_full(params, rows.training.params)
        rows = rows.with_training(with_one_size_scored(replace(rows.training, params=params)))
        return HoleRows(rows, place.present, shares_limit)

    def _warn_if_full(self, left: ResolvedParameters, whole: ResolvedParameters) -> None:
        for name, least in (("max_leaves", 1), ("max_depth", 0)):
            if getattr(left, name) == least != (limit := getattr(whole, name)):
                warn(
                    f"`recipe {name} {limit}` leaves no room to grow; raise it, "
                    f"or give {option(name, placeholder='N')} for what is grown"
                )

    def recorded_in(self, program: Program) -> Program:
        """Put in the recipe those flags for growing that no mark holds."""
        if not self._in_recipe:
            return program
        lines = growing_lines(self._given, self._prepared.frame, self._in_recipe)
        return with_growing_recorded(program, self._program.output.name, self._given, lines)

    def marks(self, trees: Mapping[int, nodes.Node]) -> dict[int, Growth]:
        """Return the mark of each hole that has grown one of these trees, as yet with no checksum.

        Holes that shared the flag's limit on leaves each record their share of it.
        """
        spare = (self._given.max_leaves or 0) - sum(map(count_rules, trees.values()))
        marks = {}
        for number, hole in enumerate(self.holes):
            lines = {line.name: line for line in (*self._own_lines(hole), *self._mark_lines)}
            if self._given.max_leaves and len(self.holes) > 1:
                share = count_rules(trees[hole]) + (spare + number) // len(self.holes)
                lines["max_leaves"] = Setting("max_leaves", (), (float(share),))
            old = self._places[hole].growth or Growth()
            comments = with_lines_above(comment_lines(self._ends[hole].comments), old.comments)
            marks[hole] = Growth(None, tuple(lines.values()), comments=comments)
        return marks


def _places(program: Program, params: ResolvedParameters) -> list[_Place]:
    """Describe the place of each terminal."""
    guards, root = queries.split_guards(program)
    top = _Place(
        frozenset().union(*(_needs_present(without_not(each.condition)) for each in guards)), 0, None
    )
    found = [top] * len(guards)
    if not isinstance(root, nodes.Decision):
        return [*found, top._replace(growth=program.growth)]
    # By level: what holds on arriving at the next branch of the open decision.
    arriving = [top]
    for branch, decision, index, level in visit_branches(root):
        present, depth, _ = inside = arriving[level]
        if branch.condition is not None:
            goes_on = index > 0 and _list_values(decision.branches[index - 1], branch)
            if not (goes_on and params.categories == "multiway"):
                depth += 1
            arriving[level] = _Place(present | _needs_present(complement(branch.condition)), depth, None)
            inside = _Place(present | _needs_present(without_not(branch.condition)), depth, None)
        arriving[level + 1 :] = [inside]
        if not isinstance(branch.body, nodes.Decision):
            found.append(inside._replace(growth=branch.growth))
    return found


def _list_values(first: nodes.Branch, second: nodes.Branch) -> bool:
    """Whether two branches each take one value of the same name."""
    match first.condition, second.condition:
        case nodes.Compare(name, "=="), nodes.Compare(other, "=="):
            return name == other
    return False


def _needs_present(condition: nodes.Condition) -> frozenset[str]:
    """Return the names that cannot be missing where the condition is true."""

    def combine(part: nodes.Condition, inner: list[frozenset[str]]) -> frozenset[str]:
        if isinstance(part, nodes.Atom):
            return frozenset(() if isinstance(part, nodes.IsMissing) and not part.negated else (part.name,))
        return inner[0].union(*inner) if isinstance(part, nodes.And) else inner[0].intersection(*inner)

    return fold_condition(condition, combine)
