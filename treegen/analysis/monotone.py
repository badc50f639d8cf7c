"""Proving that a single tree is monotone in a name, or finding two rows that show it is not."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, Axis, OrderedAxis, bits
from treegen.analysis.solver.budget import OutOfWorkError, Work, out_of_work
from treegen.analysis.solver.formulas import Formula, join, within
from treegen.analysis.solver.regions import Region, Space, branches_of
from treegen.analysis.solver.search import Finding, Search
from treegen.errors import TreegenError, nearest, option
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import map_atoms
from treegen.rules.ast.expressions import computed, fold_expression, names_read, rewritten, rewritten_tree
from treegen.rules.ast.nodes import Kind, Program, Value
from treegen.rules.ast.walk import terminals
from treegen.rules.diagnostics import Diagnostic, Source
from treegen.rules.notes import SIGNS, Monotone, noted_constraints, read_directions
from treegen.rules.options import Pairs
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.literals import format_name, format_number, format_row, format_value

_MAX_COMPUTED_PAIRS = 2_000


class _Trend(NamedTuple):
    """Which way a value moves as one number rises, and its sign.

    None is unknown. Neither says anything of a result that is missing.
    """

    direction: int | None
    """1 if it never falls, -1 if it never rises, 0 if it does not change."""
    sign: int | None = None
    """1 if it is never negative, -1 if it is never positive."""

    def negated(self) -> "_Trend":
        return _Trend(_times(self.direction, -1), _times(self.sign, -1))


def _trend_of(expression: nodes.Expression, known: Mapping[str, _Trend]) -> _Trend:
    """Infer an expression's trend from its form and its names. A name not `known` does not change."""

    def combine(part: nodes.Expression, inner: list[_Trend]) -> _Trend:
        if isinstance(part, nodes.Constant):
            if isinstance(part.value, float):
                return _Trend(0, 1 if part.value >= 0 else -1)
            return _Trend(0)
        if isinstance(part, nodes.Reference):
            return known.get(part.name, _Trend(0))
        if isinstance(part, nodes.Call):
            return _called(part.function, inner)
        return _opaque(known.get(name, _Trend(0)) for name in names_read(part))

    return fold_expression(expression, combine)


def _called(function: str, arguments: list[_Trend]) -> _Trend:
    """Return the trend of a function's result, given those of its arguments."""
    first, last = arguments[0], arguments[-1]
    match function:
        case "+" | "min" | "max":
            return _together(arguments)
        case "-":
            return _together([first, last.negated()])
        case ">" | ">=":
            return _Trend(_together([first, last.negated()]).direction)
        case "<" | "<=" | "days" | "years":
            return _Trend(_together([first.negated(), last]).direction)
        case "negate":
            return first.negated()
        case "floor" | "ceil" | "round" | "year":
            return first
        case "sqrt":
            return _Trend(first.direction, 1)
        case "abs":
            return _Trend(_times(first.direction, first.sign), 1)
        case "*":
            return _product(first, last)
        case "/":
            # A reciprocal is monotone only on one side of zero.
            direction = _times(last.direction, None if last.sign is None else -1)
            return _product(first, _Trend(direction, last.sign))
    return _opaque(arguments)


def _product(left: _Trend, right: _Trend) -> _Trend:
    parts = _Trend(_times(left.direction, right.sign)), _Trend(_times(right.direction, left.sign))
    return _Trend(_together(parts).direction, _times(left.sign, right.sign))


def _together(parts: Sequence[_Trend]) -> _Trend:
    """Return the trend of a function that rises with each argument, and keeps a sign that they share."""
    moving = {part.direction for part in parts} - {0} or {0}
    signs = {part.sign for part in parts}
    return _Trend(moving.pop() if len(moving) == 1 else None, signs.pop() if len(signs) == 1 else None)


def _opaque(parts: Iterable[_Trend]) -> _Trend:
    """Return the trend of a function of which nothing is known: it stays the same if its arguments do."""
    return _Trend(0 if all(part.direction == 0 for part in parts) else None)


def _times(first: int | None, second: int | None) -> int | None:
    if first == 0:
        return 0
    return None if first is None or second is None else first * second


class RulePair(NamedTuple):
    """The pairs of rows that go from the terminal at one index to that at another."""

    low: int
    high: int
    region: Region


class RowPairs:
    """Searches pairs of rows that differ only in one name, which is known in both and higher in the second.

    The name and the `let`s that depend on it get a primed twin for the second row. A pair of rows is then
    one input of a larger program, which the usual search can find or rule out. The program is a single
    tree with one output. If the name is a `let`, it is treated as a free input.
    """

    def __init__(self, program: Program, name: str, work: Work) -> None:
        kind, self._name, self._work = program.kinds[name], name, work
        inputs = {declared.name: declared for declared in program.inputs} | {name: nodes.Input(name, kind)}
        lets = tuple(let for let in program.lets if let.name != name)
        self.program = program = replace(program, inputs=tuple(inputs.values()), lets=lets)
        self.ends = list(terminals(program.root))
        self._prime = "'" * (1 + max(taken.count("'") for taken in program.kinds))
        self._lets = queries.used_lets(program)
        self._moved = queries.with_dependents(self._lets, [name])
        self._is_operand = len(self._moved) > 1 or name in names_read(*computed(program.root))
        self._second_root = rewritten_tree(program.root, self._primed)

        low, high = nodes.Reference(name, kind), nodes.Reference(name + self._prime, kind)
        rise = nodes.Call("days", (low, high)) if kind == "date" else nodes.Call("-", (high, low))
        self._step = nodes.Let("the step" + self._prime, rise)
        self._changes = self._computed_changes()
        helpers = list(self._changes.values())
        if self._is_operand and kind != "boolean":
            helpers.insert(0, self._step)
        # A twin is never anonymous, or the search would take it for the expression that it was copied from.
        twins = (
            nodes.Let(let.name + self._prime, rewritten(let.expression, self._primed))
            for let in self._lets
            if let.name in self._moved
        )
        doubled = replace(
            program, inputs=(*program.inputs, nodes.Input(high.name, kind)), lets=(*lets, *twins, *helpers)
        )
        signs = [
            nodes.Branch(nodes.Compare(let.name, op, 0.0), nodes.Hole())
            for let in helpers
            for op in ("<", ">")
        ]
        roots = [program.root, self._second_root, nodes.Decision((*signs, nodes.Branch(None, nodes.Hole())))]
        self._space = Space(doubled, roots, also=[name, high.name], gaps={let.name for let in helpers})
        self._search = Search(self._space, work)

    def _twin(self, name: str) -> str:
        """Return the name for the second row, which is the same unless its value may differ."""
        return name + self._prime if name in self._moved else name

    def _primed(self, part: nodes.Expression) -> nodes.Expression:
        """Restate a part of an expression for the second row."""
        if isinstance(part, nodes.Condition):
            return map_atoms(part, lambda atom: replace(atom, name=self._twin(atom.name)))
        return (
            replace(part, name=self._twin(part.name))
            if isinstance(part, nodes.Reference | nodes.Lookup)
            else part
        )

    def _computed_changes(self) -> dict[tuple[int, int], nodes.Let]:
        """Define the second row's prediction less the first's, for each two rules if either computes it."""
        values = {index: value for index, end in enumerate(self.ends) if (value := _expression(end))}
        computing = [index for index in values if isinstance(self.ends[index], nodes.ComputedLeaf)]
        if not self.program.output.is_regression or len(computing) * len(values) > _MAX_COMPUTED_PAIRS:
            return {}
        pairs = sorted(
            {pair for one in computing for other in values for pair in ((one, other), (other, one))}
        )
        return {
            (low, high): nodes.Let(
                f"the prediction {number}{self._prime}",
                nodes.Call("-", (rewritten(values[high], self._primed), values[low])),
            )
            for number, (low, high) in enumerate(pairs, 1)
        }

    def rule_pairs(self) -> Iterator[RulePair]:
        """Yield the pairs of rules that their conditions' bounds allow. Raises `OutOfWorkError`."""
        low, high = self._axes(self._name)
        first = {id(end): index for index, end in enumerate(terminals(self.program.root))}
        second = {id(end): index for index, end in enumerate(terminals(self._second_root))}
        known = Region().narrow(within(low, low.full ^ MISSING_BIT))
        for start, region in self._reached(self.program.root, known):
            cells = region.box.get(low, low.full)
            lowest = cells & -cells
            above = high.full & -(lowest if self._is_operand else lowest << 1)
            for end, both in self._reached(self._second_root, region.narrow(within(high, above))):
                yield RulePair(first[id(start)], second[id(end)], both)

    def _reached(self, root: nodes.Node, start: Region) -> Iterator[tuple[nodes.Terminal, Region]]:
        """Yield the ends of the tree that inputs in `start` may reach, each with those inputs."""
        pending = [(root, start)]
        while pending:
            node, region = pending.pop()
            self._work.spend_between_queries(1)
            if region.is_void:
                continue
            if isinstance(node, nodes.Decision):
                branches = list(branches_of(self._space, node, None, region))
                pending += [(reach.branch.body, reach.region) for reach in reversed(branches)]
            else:
                yield node, region

    def find(self, pair: RulePair, change: int = 0) -> Finding:
        """Find two rows that reach the pair of rules.

        `change` asks that a computed result go up (1) or down (-1).
        """
        has_step = self._step.name in self._space.axes
        region = pair.region.narrow(_in_order(*self._axes(self._name), pair.region, is_strict=not has_step))
        if has_step:
            region = region.narrow(self._space.formula(nodes.Compare(self._step.name, ">", 0.0)))
        trends = self._trends(region) if self._is_operand else {}
        for name in sorted(self._moved - {self._name}):
            if name in self._space.axes and (direction := trends[name].direction):
                low, high = self._axes(name)
                if direction < 0:
                    low, high = high, low
                unknown = (within(axis, axis.full & MISSING_BIT) for axis in (low, high))
                region = region.narrow(join(False, [_in_order(low, high, region, is_strict=False), *unknown]))
        match self.ends[pair.low], self.ends[pair.high]:
            case nodes.ComputedLeaf(first), nodes.ComputedLeaf(second) if (
                change and first and first == second
            ):
                direction, output = _trend_of(first, trends).direction, self.program.output
                if direction == 0 or (
                    direction == -change and (output.is_regression or output.kind == "boolean")
                ):
                    return Finding()
        if change and (let := self._changes.get((pair.low, pair.high))):
            region = region.narrow(
                self._space.formula(nodes.Compare(let.name, ">" if change > 0 else "<", 0.0))
            )
        return self._search.find(region)

    def rows(self, finding: Finding) -> list[dict[str, Value | None]]:
        """Return the two rows of a finding. An input that they leave out does not matter."""
        first = self._search.row(finding)
        higher = first.pop(self._name + self._prime, None)
        first = {
            declared.name: first[declared.name] for declared in self.program.inputs if declared.name in first
        }
        return [first, first | {self._name: higher}]

    def _axes(self, name: str) -> tuple[Axis, Axis]:
        return self._space.axes[name], self._space.axes[name + self._prime]

    def _trends(self, region: Region) -> dict[str, _Trend]:
        """Work out how each input and `let` moves within the region as the name rises."""
        trends = {}
        for declared in self.program.inputs:
            rises = declared.name == self._name
            trends[declared.name] = _Trend(1 if rises else 0, self._sign_of(declared.name, region))
        for let in self._lets:
            direction, sign = _trend_of(let.expression, trends)
            trends[let.name] = _Trend(direction, sign or self._sign_of(let.name, region))
        return trends

    def _sign_of(self, name: str, region: Region) -> int | None:
        """Return 1 if the number is never negative in either row, and -1 if it is never positive."""
        ends: list[float] = []
        for twin in {name, self._twin(name)}:
            axis = self._space.axes.get(twin)
            if not isinstance(axis, OrderedAxis) or axis.kind != "number" or axis not in region.box:
                return None
            for interval in axis.intervals(region.box[axis]):
                ends += interval
        if all(end >= 0 for end in ends):
            return 1
        return -1 if all(end <= 0 for end in ends) else None


def _expression(end: nodes.Terminal) -> nodes.Expression | None:
    if isinstance(end, nodes.Leaf):
        return nodes.Constant(end.value)
    return end.expression if isinstance(end, nodes.ComputedLeaf) else None


def _in_order(low: Axis, high: Axis, region: Region, is_strict: bool) -> Formula:
    """Return the formula that both are known and `high` is in a higher cell or, unless strict, the same.

    Twins have equal cells.
    """
    lows, highs = (region.box.get(axis, axis.full) & ~MISSING_BIT for axis in (low, high))
    ways = []
    for cell in bits(highs):
        if below := lows & ((1 if is_strict else 2) << cell) - 1:
            ways.append(join(True, [within(low, below), within(high, highs & -(1 << cell))]))
        if below == lows:
            break
    return join(False, ways)


def constraints_for(program: Program, given: Pairs, positive: object) -> Monotone:
    """Read the user's constraints, and check them against a program with one output."""
    directions, output = read_directions(given, TreegenError), program.output
    # A learned file does not declare a constrained column that no rule tests.
    kinds: dict[str, Kind] = dict.fromkeys(noted_constraints(output)[0], "number")
    kinds |= program.kinds
    for name in directions:
        if name not in kinds:
            guess = nearest(name, kinds, cutoff=0.7)
            hint = f"did you mean {format_name(guess)}?" if guess else "no prediction depends on it"
            raise TreegenError(f"{option('monotone')}: the model has no input {format_name(name)}; {hint}")
    if scores := queries.used_scores(program):
        raise TreegenError(
            f"{option('monotone')} is proved of a single tree, and this model uses the ensemble score "
            f"{format_name(scores[0].name)}; `treegen distill` makes a tree of it"
        )
    queries.rules(program)  # Raises for a model with a hole.
    labels = (False, True) if output.kind == "boolean" else queries.labels(program)
    if not labels and not output.is_regression:
        raise TreegenError(
            f"{option('monotone')} needs two classes or a number, and the output lists no classes"
        )
    return Monotone.of(directions, kinds, positive, labels, TreegenError)


def violations(program: Program, monotone: Monotone, source: Source, work: Work) -> Iterator[Diagnostic]:
    """Report an error for each constraint that is not proved. A row without a prediction breaks none."""
    for name, direction in monotone.directions.items():
        if name in queries.used_names(program):
            pairs = RowPairs(program, name, work)
            if found := _Proof(pairs, name, direction, monotone.positive, source).failure(work):
                yield found


class _Proof:
    """The attempt to prove one constraint."""

    def __init__(
        self, pairs: RowPairs, name: str, direction: str, positive: Value | None, source: Source
    ) -> None:
        self._pairs, self._positive, self._source = pairs, positive, source
        self._name, self._direction, self._sign = format_name(name), direction, SIGNS[direction]
        self._evaluator = Evaluator(pairs.program)
        self._measures = [self._measure(end) if isinstance(end, nodes.Leaf) else None for end in pairs.ends]

    def _measure(self, leaf: nodes.Leaf) -> tuple[float, ...]:
        """Return all that must move one way: a leaf's number, or its answer and its probability."""
        if self._positive is None:
            assert isinstance(leaf.value, float)
            return (leaf.value,)
        return float(leaf.value == self._positive), *leaf.probabilities((self._positive,))

    def _is_against(self, low: float, high: float) -> bool:
        return high < low if self._sign > 0 else high > low

    def _may_break(self, pair: RulePair) -> bool:
        low, high = self._measures[pair.low], self._measures[pair.high]
        if low and high:
            return any(map(self._is_against, low, high))
        return _predicts(self._pairs.ends[pair.low]) and _predicts(self._pairs.ends[pair.high])

    def failure(self, work: Work) -> Diagnostic | None:
        """Return the error for a constraint that is broken or undecided, or None if it is proved."""
        undecided: tuple[nodes.Span, str] | None = None
        wrong_way = self._sign if self._positive is False else -self._sign
        try:
            for pair in filter(self._may_break, self._pairs.rule_pairs()):
                finding = self._pairs.find(pair, change=wrong_way)
                if finding.is_found and (broken := self._run(self._pairs.rows(finding))):
                    return broken
                if not finding.is_empty and undecided is None:
                    undecided = (
                        self._pairs.ends[pair.high].at,
                        "the search found no two rows that break it, and no proof",
                    )
        except OutOfWorkError:
            undecided = self._pairs.program.output.at, out_of_work(work.limit)
        if undecided is None:
            return None
        message = f"could not decide whether {self._name}={self._direction} holds: {undecided[1]}"
        fix = f"if a `let` divides or multiplies by {self._name}, `require` the signs of its operands"
        return self._source.report("error", "undecided", undecided[0], message, fix)

    def _run(self, rows: list[dict[str, Value | None]]) -> Diagnostic | None:
        """Run two rows, and return the error if they do break the constraint."""
        program = self._pairs.program
        outcome = self._evaluator.run(Table.from_rows(program.inputs, rows))
        values = [value for value in outcome.values() if value is not None]
        if len(values) < 2:
            return None
        shown = list(map(format_value, values))
        if self._positive is None:
            what, measures = format_name(program.output.name), [outcome.column.data.tolist()]
        else:
            label, labels = format_value(self._positive), queries.labels(program)
            shares = [0.0, 0.0]
            if self._positive in labels:
                shares = outcome.probabilities()[:, labels.index(self._positive)].tolist()
            measures = [shares, [float(value == self._positive) for value in values]]
            what = f"the probability of {label}" if self._is_against(*shares) else f"the answer {label}"
            is_close = f"{shares[0]:.3g}" == f"{shares[1]:.3g}" and shares[0] != shares[1]
            texts = (format_number(share) if is_close else f"{share:.3g}" for share in shares)
            shown = [f"{value} with P({label}) = {text}" for value, text in zip(shown, texts, strict=True)]
        if not any(self._is_against(*measure) for measure in measures):
            return None
        runs = (
            f"{format_row(row.items())} gives {result} (rule {number})"
            for row, result, number in zip(rows, shown, outcome.rule_numbers().tolist(), strict=True)
        )
        message = f"{what} should only go {self._direction} as {self._name} rises, but {', and '.join(runs)}"
        low, high = (self._pairs.ends[index].at for index in outcome.rule.tolist())
        fix = f"correct this rule or the one on line {low.line}" if low != high else "correct this rule"
        return self._source.report("error", "not-monotone", high, message, fix)


def _predicts(end: nodes.Terminal) -> bool:
    return isinstance(end, nodes.Leaf) or (isinstance(end, nodes.ComputedLeaf) and end.expression is not None)
