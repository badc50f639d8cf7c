"""Scores in SQL, with the arithmetic of `treegen.rules.runtime.ensembles` step for step.

The language's `exp` is the engine's own function or, where the last bit matters, its plain arithmetic.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property

from treegen.emit.sql.conditions import CaseWriter
from treegen.emit.sql.expressions import ExpressionWriter
from treegen.emit.sql.names import HELPER_PREFIX
from treegen.emit.sql.scope import NeedsSteps, Reading, SqlScope, Term, indented, latest_step
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Lookup, Program, Reference, Score, Tree, Value
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime import ensembles
from treegen.rules.syntax.literals import format_name
from treegen.rules.syntax.precedence import PRODUCT, SUM

_NEGLIGIBLE = 1e-20
"""The `exp` of a number nearer to 0 is 1."""

_MAX_ARGUMENTS = 100
"""SQLite allows a function 127."""
_MAX_QUICK_STEPS = 200


def exact_numbers(program: Program) -> list[str]:
    """Return the numbers of scores that pass through `exp`, and whose last bit the rules can tell.

    A test of a sigmoid or exp score cannot, since it reads the margin.
    """
    links = {name: score.link for score in program.scores for name in ensembles.number_names(score)}
    if set(links.values()) <= {"identity"}:
        return []
    read = {part.name for part in queries.used_expressions(program) if isinstance(part, Reference | Lookup)}
    tested = queries.names_in_expressions(program)
    return [
        name
        for name, link in links.items()
        if link != "identity" and name in (tested if link == "softmax" else read)
    ]


def can_be_exact(scope: SqlScope) -> bool:
    """Whether values can be named. Written out in full, one `exp` would repeat its trees forty times."""
    return scope.steps is not None or bool(scope.dialect.bind)


class ScoreWriter:
    """Writes one score. With steps, each tree is written once, and what follows uses the margins by name."""

    def __init__(
        self,
        scope: SqlScope,
        score: Score,
        inputs_step: int,
        max_depth: int,
        exact: Collection[str],
        expressions: ExpressionWriter,
    ) -> None:
        """`inputs_step` is the last step that computes an input or a `let`. `max_depth` limits each tree.

        The numbers named in `exact` must be right to the last bit. For the others `EXP` will do.
        `expressions` writes any formulas.
        """
        self._scope = scope
        self._score = score
        self._inputs_step = inputs_step
        self._max_depth = max_depth
        self._names = ensembles.number_names(score)
        self._exact = set(self._names).intersection(exact)
        self._margins = self._add_formulas(expressions) if score.formulas else self._add_trees()
        self._number = cache(self._write_number)

    def add_readings(self, read: set[str]) -> None:
        """Let expressions read the names among `read`, with their meaning in `ensembles.on_margins`."""
        for place, name in enumerate(self._names):
            if name in read:
                number = self._number(place)
                tested = number if self._score.link == "softmax" else self._margin(place)
                self._scope.readings[name] = Reading.plain(tested)._replace(term=number)

    def prediction(self, literal: Callable[[Value], str]) -> str:
        labels = [literal(label) for label in self._score.labels]
        if not labels:
            return self._number(0).sql
        if len(labels) == 1:
            return labels[0]
        if len(self._margins) == 1:
            is_positive = f"{self._margins[0].sql} > {self._scope.literal(0.0)}"
            return f"CASE WHEN {is_positive} THEN {labels[1]} ELSE {labels[0]} END"
        branches = [
            f"\n  WHEN {indented(margin.sql)} THEN {label}"
            for margin, label in zip(self._margins[:-1], labels, strict=False)
        ]
        return f"CASE {self._largest.sql}{''.join(branches)}\n  ELSE {labels[-1]}\nEND"

    def shares(self, labels: Sequence[Value]) -> list[str]:
        """Return the probability of each of the model's labels."""
        known = {label: place for place, label in enumerate(self._score.labels)}
        zero = self._scope.literal(0.0)
        return [self._number(known[label]).sql if label in known else zero for label in labels]

    def _write_number(self, place: int) -> Term:
        """Return the score's value, or the probability of its label at `place`."""
        name, one = self._names[place], self._scope.literal(1.0)
        match self._score.link:
            case "identity":
                return self._margins[place]
            case "exp":
                return self._exp(name, self._margins[place])
            case "sigmoid":
                odds = self._exp(name, self._margin(place, negated=True))
                return Term(f"{one} / ({one} + {odds.sql})", odds.step, binding=PRODUCT)
            case "softmax":
                shares, total = self._exponentials
                return Term(f"{shares[place].sql} / {total.sql}", total.step, binding=PRODUCT)

    def _margin(self, place: int, negated: bool = False) -> Term:
        """Return the margin of the number at `place`."""
        if len(self._margins) < len(self._names):
            # Of two labels, the first has the negative of the second's margin.
            place, negated = 0, negated == (place == 1)
        margin = self._margins[place]
        return margin._replace(sql=f"-{margin.sql}") if negated else margin

    def _exp(self, name: str, margin: Term) -> Term:
        if name in self._exact:
            return _exact_exp(self._scope, f"{name}_exp", margin)
        return _native_exp(self._scope, margin)

    @cached_property
    def _largest(self) -> Term:
        parts = [margin.sql for margin in self._margins]
        while len(parts) > 1:
            groups = [parts[start : start + _MAX_ARGUMENTS] for start in range(0, len(parts), _MAX_ARGUMENTS)]
            parts = [self._scope.dialect.greatest(group) if len(group) > 1 else group[0] for group in groups]
        term = Term(parts[0], latest_step(self._margins))
        return (
            self._scope.name(f"{self._score.name}_largest", term) if self._score.link == "softmax" else term
        )

    @cached_property
    def _exponentials(self) -> tuple[list[Term], Term]:
        """The numerators of the softmax, and their total."""
        largest = self._largest
        shares = []
        for name, margin in zip(self._names, self._margins, strict=True):
            label, below = f"{name}_exp", Term(f"{margin.sql} - {largest.sql}", largest.step)
            if self._exact:
                shares.append(_exact_exp(self._scope, label, below))
            else:
                shares.append(self._scope.name(label, _native_exp(self._scope, below)))
        label = f"{self._score.name}_total"
        total = _Sum(shares[0])
        for share in shares[1:]:
            total = self._with_room(label, total)
            total.add(share)
        return shares, self._finished(label, total.term())

    def _margin_labels(self) -> list[str]:
        names = self._names[-len(self._score.start) :]
        return [name if self._score.link == "identity" else f"{name}_margin" for name in names]

    def _add_formulas(self, expressions: ExpressionWriter) -> list[Term]:
        """Write `ensembles.margin_expressions`, and return the margins."""
        dialect, literal = self._scope.dialect, self._scope.literal
        low, high = map(literal, ensembles.formula_bounds(self._score))
        margins = []
        for label, formula in zip(self._margin_labels(), self._score.formulas, strict=True):
            term = expressions.prediction(formula, label, is_reused=False)
            known = f"COALESCE({indented(term.sql)}, {literal(0.0)})"
            clamped = dialect.greatest([low, dialect.least([high, known])])
            margins.append(self._finished(label, Term(clamped, term.step)))
        return margins

    def _add_trees(self) -> list[Term]:
        """Write the sums of the trees, and return the margins."""
        score, literal, labels = self._score, self._scope.literal, self._margin_labels()
        starts = score.start if score.combine == "sum" else [0.0] * len(score.start)
        sums = [_Sum(Term(literal(start), self._inputs_step)) for start in starts]
        for number, tree in enumerate(score.trees, 1):
            fed = ensembles.margins_fed(score, tree)
            for margin in fed:
                sums[margin] = self._with_room(labels[margin], sums[margin])
            addends = self._addends(number, tree, sums[fed[0]].first_step)
            for margin, addend in zip(fed, addends, strict=True):
                sums[margin].add(addend)
        totals = [total.term() for total in sums]
        if score.combine == "mean":
            totals = [
                self._mean(total, divisor, start)
                for total, divisor, start in zip(totals, ensembles.divisors(score), score.start, strict=True)
            ]
        return [self._finished(label, total) for label, total in zip(labels, totals, strict=True)]

    def _mean(self, total: Term, divisor: int, start: float) -> Term:
        sql = f"{total.grouped().sql} / {self._scope.literal(float(divisor))}"
        return total._replace(sql=f"{sql} + {self._scope.literal(start)}" if start else sql)

    def _addends(self, number: int, tree: Tree, step: int) -> list[Term]:
        """Return what the tree adds to each margin that it feeds."""
        scope, score = self._scope, self._score
        writer = CaseWriter(scope, tree.root, self._max_depth)
        leaves = [
            ensembles.contribution(score, leaf) for leaf in terminals(tree.root) if isinstance(leaf, Leaf)
        ]
        votes = {vote: place for place, vote in enumerate(dict.fromkeys(leaves), 1)}
        if scope.steps is None or len(leaves[0]) == 1:
            by_margin = zip(*leaves, strict=True)
            return [
                Term(writer.write([scope.literal(amount) for amount in column]), step) for column in by_margin
            ]
        # One walk finds the leaf's vote, and each label then looks its share up.
        walk = Term(writer.write([str(votes[leaf]) for leaf in leaves]), step)
        vote = scope.steps.name(f"{score.name}_tree_{number}", walk, brief=True, is_integer=scope.is_chained)
        return [Term(self._lookup(vote.sql, shares), vote.step) for shares in zip(*votes, strict=True)]

    def _lookup(self, place: str, shares: Sequence[float]) -> str:
        literal, pick = self._scope.literal, self._scope.dialect.pick
        if len(set(shares)) == 1:
            return literal(shares[0])
        if pick:
            return pick.format(", ".join(map(literal, shares)), place)
        branches = [f"WHEN {number} THEN {literal(share)}" for number, share in enumerate(shares, 1) if share]
        return f"CASE {place} {' '.join(branches)} ELSE {literal(0.0)} END"

    def _with_room(self, label: str, total: "_Sum") -> "_Sum":
        """Return the sum or, if it can take no more terms, one that starts from its value."""
        dialect = self._scope.dialect
        most = dialect.terms
        if self._scope.steps is not None and dialect.quick_terms:
            most = min(most, max(dialect.quick_terms, len(self._score.trees) // _MAX_QUICK_STEPS))
        if total.length < most:
            return total
        if self._scope.steps is None:
            raise NeedsSteps(f"the score {format_name(self._score.name)} adds up more than {most} terms")
        return _Sum(self._scope.carried(f"{label}_part", total.term()))

    def _finished(self, label: str, total: Term) -> Term:
        return Term(f"({total.sql})") if self._scope.steps is None else self._scope.name(label, total)


class _Sum:
    """A sum that is added left to right, since any grouping would change the last digits."""

    def __init__(self, start: Term) -> None:
        self.first_step = start.step
        self._terms = [start]

    @property
    def length(self) -> int:
        return len(self._terms) - 1

    def add(self, term: Term) -> None:
        self._terms.append(term)

    def term(self) -> Term:
        return Term("\n+ ".join(term.sql for term in self._terms), latest_step(self._terms), binding=SUM)


def _native_exp(scope: SqlScope, margin: Term) -> Term:
    return Term(f"EXP({_clamped(scope, margin.sql)})", margin.step)


def _exact_exp(scope: SqlScope, label: str, margin: Term) -> Term:
    """Repeat `portable.operations._exponential`. Where the scope has steps, the result is named `label`."""
    dialect, number = scope.dialect, scope.literal
    bound: dict[str, str] = {}

    def named(part: str, sql: str, step: int) -> Term:
        if scope.steps is not None:
            return scope.steps.name(f"{label}_{part}", Term(sql, step))
        bound[HELPER_PREFIX + part] = sql
        return Term(HELPER_PREFIX + part)

    argument = _clamped(scope, margin.sql)
    if "underflow" in dialect.raises_on:
        is_tiny = f"ABS({margin.sql}) < {number(_NEGLIGIBLE)}"
        argument = f"CASE WHEN {is_tiny} THEN {number(0.0)} ELSE {argument} END"
    x = named("argument", argument, margin.step)
    nearest = dialect.functions["floor"].format(f"{x.sql} / {number(ensembles.LN2)} + {number(0.5)}")
    power = named("power", nearest, x.step)
    high = f"{x.sql} - {power.sql} * {number(ensembles.LN2_HIGH)}"
    low = f"{power.sql} * {number(ensembles.LN2_LOW)}"
    rest = named("rest", f"{high} + {low}", power.step)
    series = one = number(1.0)
    for divisor in ensembles.SERIES_DIVISORS:
        series = f"({series} * {rest.sql} / {number(float(divisor))} + {one})"
    small_terms = f"{series} * {rest.sql} / {number(2.0)} * {rest.sql} + {low}"
    sql = f"(POWER({number(2.0)}, {power.sql}) * ({one} + ({high} + ({small_terms}))))"
    for name, value in reversed(bound.items()):
        sql = dialect.bind.format(name=name, value=value, body=sql)
    return scope.name(label, Term(sql, rest.step))


def _clamped(scope: SqlScope, sql: str) -> str:
    below, above = scope.literal(-ensembles.EXP_LIMIT), scope.literal(ensembles.EXP_LIMIT)
    return scope.dialect.greatest([below, scope.dialect.least([above, sql])])
