"""Questions that every consumer asks of a program."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from treegen.errors import ExportError, TreegenError, nearest, option
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import atoms, without_not
from treegen.rules.ast.expressions import as_tree, computed, names_read, parts, results
from treegen.rules.ast.functions import ARITHMETIC, RESPELLING
from treegen.rules.ast.limits import MAX_LISTED_CHOICES
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import conditions, decision, map_tree, terminal_numbers, terminals, visit_branches
from treegen.rules.portable.readers import _meaning, _spelling
from treegen.rules.recipe import recipe_for
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.syntax.literals import format_name, plain_value

N = TypeVar("N")
T = TypeVar("T")
_MADE_UP_DIGITS = "123456789"


def weakly_cached(query: Callable[[N], T]) -> Callable[[N], T]:
    """Cache a query's result for as long as its node lives. Nodes never change, so that is safe."""
    results: WeakKeyDictionary[N, T] = WeakKeyDictionary()

    @wraps(query)
    def cached(node: N) -> T:
        if node not in results:
            results[node] = query(node)
        return results[node]

    return cached


def rules(program: Program) -> list[nodes.Rule]:
    """List the guards and then the `return`s of the main decision. Raises for a model with a hole."""
    found: list[nodes.Rule] = []
    for terminal in terminals(program.root):
        if isinstance(terminal, nodes.Hole):
            place = f" on line {terminal.at.line}" if terminal.at.line else ""
            raise TreegenError(
                f"the model has a `learn` hole{place}, so it cannot predict or be exported; "
                "fill it with `treegen refit MODEL TABLE`"
            )
        found.append(terminal)
    return found


def routing(program: Program) -> Program:
    """Return the same decisions, with a plain rule in place of each guard, `return` and `learn`."""
    return replace(
        program, root=map_tree(program.root, lambda _: nodes.Leaf(0.0)), outputs=(nodes.Output("", "number"),)
    )


def rule_numbers(program: Program) -> list[int]:
    """Number the `rules` from 1. A guard has 0."""
    return terminal_numbers(rules(program))


def split_guards(program: Program) -> tuple[list[nodes.Guard], nodes.Node]:
    """Split the main decision into its `require` lines and the decision behind them."""
    branches = program.root.branches if isinstance(program.root, nodes.Decision) else ()
    guards = [branch.body for branch in branches if isinstance(branch.body, nodes.Guard)]
    return guards, decision(branches[len(guards) :]) if guards else program.root


def for_output(program: Program, name: str | None) -> Program:
    """Return the same rules with just this output. With no name, the program must have only one."""
    names = [output.name for output in program.outputs]
    name = program.output.name if name is None else name
    if names == [name]:
        return program
    if name not in names:
        guess = nearest(name, names)
        choices = (
            f"did you mean {format_name(guess)}?" if guess else f"it has {', '.join(map(format_name, names))}"
        )
        raise TreegenError(f"{option('output', name)} is not an output of the model; {choices}")
    place = names.index(name)

    def picked(end: nodes.Terminal) -> nodes.Terminal:
        if isinstance(end, nodes.MultiLeaf):
            return replace(end.results[place], reason=end.reason, at=end.at, comments=end.comments)
        return end

    expects = (
        replace(expect, wanted=tuple(pair for pair in expect.wanted if pair[0] == name))
        for expect in program.expects
    )
    return replace(
        program,
        outputs=(program.outputs[place],),
        root=map_tree(program.root, picked),
        recipe=recipe_for(program, name),
        expects=tuple(
            expect for expect in expects if expect.wanted or expect.lets or expect.reason is not None
        ),
    )


def each_output(program: Program) -> list[Program]:
    """Return a program for each output, as `for_output` makes it."""
    return _split_outputs(program) if len(program.outputs) > 1 else [program]


@weakly_cached
def _split_outputs(program: Program) -> list[Program]:
    return [for_output(program, output.name) for output in program.outputs]


def single_tree(program: Program, target: str, suits: str = "a single tree") -> list[nodes.Rule]:
    """List the rules, for a target that cannot show an ensemble. Raises if the model uses one."""
    if scores := used_scores(program):
        kind = "ensemble score" if scores[0].trees else "score"
        raise ExportError(
            f"{target} suits {suits}, and this model uses the {kind} `{scores[0].name}`; "
            "export it to python, javascript, sql or json"
        )
    return rules(program)


@weakly_cached
def labels(program: Program) -> tuple[Value, ...]:
    """Return the classes that the rules answer with: as declared, else sorted.

    A regression has none. Of a computed prediction, only the constants that it picks from are known.
    """
    if program.output.values is not None or program.output.is_regression:
        return program.output.values or ()
    found: set[Value] = set()
    scores = {score.name: score for score in program.scores}
    for terminal in terminals(program.root):
        if isinstance(terminal, nodes.Leaf):
            found.update([terminal.value], (label for label, _ in terminal.counts or ()))
        elif isinstance(terminal, nodes.ScoreLeaf):
            found.update(scores[terminal.name].labels)
    if expressions := list(computed(program.root)):
        found.update((False, True) if program.output.kind == "boolean" else _constants(program, expressions))
    return tuple(sorted(found))


def outcomes(program: Program) -> tuple[Value, ...]:
    """Return the classes that the probabilities are of, in their order: the outcome's, or else `labels`."""
    outcome = program.output.outcome
    return labels(program) if outcome is None else outcome.values or ()


def target(program: Program) -> nodes.Output:
    """Return what the true values are of: the outcome that the output acts on, or else the output."""
    return program.output.outcome or program.output


def with_outcome(program: Program, outcome: nodes.Output) -> Program:
    """Return a program with one output, with its answers as actions on this outcome.

    Counts of the answers say nothing of the outcome, so only their totals stay.
    """

    def uncounted(end: nodes.Terminal) -> nodes.Terminal:
        if isinstance(end, nodes.Leaf) and end.counts:
            return replace(end, counts=None, rows=end.support)
        return end

    output = replace(program.output, values=labels(program), costs=(), outcome=outcome)
    return replace(program, outputs=(output,), root=map_tree(program.root, uncounted))


def _constants(program: Program, pending: list[nodes.Expression]) -> Iterator[Value]:
    """Yield the constants that the expressions can give unchanged."""
    unvisited = {let.name: let.expression for let in program.lets}
    while pending:
        match part := pending.pop():
            case nodes.Constant(value):
                yield value
            case nodes.Reference(name) if name in unvisited:
                pending.append(unvisited.pop(name))
            case nodes.Call("coalesce" | "min" | "max"):
                pending += part.arguments
            case nodes.Lookup() | nodes.Cases():
                root = as_tree(part)
                yield from (leaf.value for leaf in terminals(root) if isinstance(leaf, nodes.Leaf))
                pending += computed(root)


@weakly_cached
def probability_scores(program: Program) -> list[nodes.Score | None]:
    """Find the score that gives each terminal its probabilities, if any, in a program with one output.

    That is the score which it returns. A rule that returns a class and has no counts takes the score that
    was tested last on the way to it, of those which have that class and no class that the output lacks.
    An action takes any score of the outcome: the one tested last, or else the only one in use.
    """
    by_name = {score.name: score for score in program.scores}
    classes, kind = set(outcomes(program)) if program.scores else set(), target(program).kind
    readers = {
        score.name: with_dependents(program.lets, number_names(score))
        for score in program.scores
        # The kind is compared since True equals 1.0.
        if score.labels and classes.issuperset(score.labels) and nodes.kind_of(score.labels[0]) == kind
    }
    in_use = [by_name[name] for name in readers if name in used_names(program)]
    only = in_use if len(in_use) == 1 else []

    def score_of(terminal: nodes.Terminal, tested: tuple[nodes.Score, ...]) -> nodes.Score | None:
        if isinstance(terminal, nodes.ScoreLeaf):
            return by_name[terminal.name]
        if has_counts(terminal):
            return None
        if program.output.outcome is not None:
            is_action = isinstance(terminal, nodes.Leaf) or any(computed(terminal))
            return next(iter(tested or only), None) if is_action else None
        if not isinstance(terminal, nodes.Leaf):
            return None
        return next((score for score in tested if terminal.value in score.labels), None)

    if not isinstance(program.root, nodes.Decision):
        return [score_of(program.root, ())]
    found = []
    # By depth, the scores tested so far on the way through the open decision, the latest first.
    tested_at: list[tuple[nodes.Score, ...]] = [()]
    for branch, _, _, depth in visit_branches(program.root):
        if readers and branch.condition is not None and not isinstance(branch.body, nodes.Guard):
            read = names_read(branch.condition)
            now = [by_name[name] for name, names in readers.items() if not names.isdisjoint(read)]
            tested_at[depth] = tuple(dict.fromkeys([*now, *tested_at[depth]]))
        tested_at[depth + 1 :] = [tested_at[depth]]
        if not isinstance(branch.body, nodes.Decision):
            found.append(score_of(branch.body, tested_at[depth]))
    return found


def has_counts(terminal: nodes.Terminal) -> bool:
    """Whether a rule has counts from which its probabilities follow."""
    return isinstance(terminal, nodes.Leaf) and bool(terminal.counts and terminal.support)


def own_probabilities(
    output: nodes.Output, rule: nodes.Terminal, classes: tuple[Value, ...]
) -> tuple[float, ...] | None:
    """Return the probabilities that a constant rule gives by itself. An action needs counts for that."""
    if isinstance(rule, nodes.Leaf) and (output.outcome is None or has_counts(rule)):
        return rule.probabilities(classes)
    return None


def has_score_probabilities(program: Program) -> bool:
    """Whether some rule takes its probabilities from a score, so that they differ from row to row."""
    return any(
        score is not None and bool(score.labels)
        for output in each_output(program)
        for score in probability_scores(output)
    )


def has_whole_labels(program: Program) -> bool:
    """Whether the classes are numbers that Python callers get as `int`."""
    values = program.output.values
    return bool(values) and are_whole(values or ()) and next(computed(program.root), None) is None


def may_be_missing(program: Program) -> bool:
    """Whether some rule may give no prediction."""
    ends = terminals(program.root)
    return any(isinstance(result, nodes.ComputedLeaf) for end in ends for result in results(end))


def are_whole(values: Iterable[Value]) -> bool:
    return all(isinstance(value, float) and value.is_integer() and abs(value) < 2**63 for value in values)


def tests_in(root: nodes.Node) -> Iterator[nodes.Atom]:
    """Yield every single test in a tree's conditions."""
    return (atom for condition in conditions(root) for atom in atoms(condition))


def tested_values(atom: nodes.Atom) -> tuple[Value, ...]:
    """Return the constants that a test compares its name with."""
    if isinstance(atom, nodes.Compare):
        return (atom.value,)
    return atom.values if isinstance(atom, nodes.Member) else ()


@weakly_cached
def names_tested(score: nodes.Score) -> frozenset[str]:
    """Return the names that a score's trees or formulas read."""
    tests = (condition for tree in score.trees for condition in conditions(tree.root))
    return frozenset(names_read(*tests, *score.formulas))


@weakly_cached
def characteristics(score: nodes.Score) -> dict[str, tuple[nodes.Tree, ...]]:
    """Map each name that a scorecard tests to its trees of bands. Any other score has none.

    A scorecard is one sum of trees that each test one input or `let`.
    """
    if score.combine != "sum" or len(score.start) != 1:
        return {}
    trees: dict[str, tuple[nodes.Tree, ...]] = {}
    for tree in score.trees:
        names = {test.name for test in tests_in(tree.root)}
        if len(names) > 1:
            return {}
        for name in names:
            trees[name] = (*trees.get(name, ()), tree)
    return trees


def has_counted_bands(score: nodes.Score) -> bool:
    """Whether a score is one sum of trees whose leaves record their `rows`, as no imported ensemble does."""
    leaves = (end for tree in score.trees for end in terminals(tree.root) if isinstance(end, nodes.Leaf))
    is_one_sum = score.combine == "sum" and len(score.start) == 1
    return is_one_sum and any(leaf.support is not None for leaf in leaves)


def with_operands(lets: Sequence[nodes.Let], names: Iterable[str]) -> set[str]:
    """Return the names, and every name that the `let`s among them read, directly or not."""
    needed = set(names)
    for let in reversed(lets):
        if let.name in needed:
            needed.update(names_read(let.expression))
    return needed


def with_dependents(lets: Sequence[nodes.Let], names: Iterable[str]) -> set[str]:
    """Return the names, and every `let` that reads one of them, directly or not."""
    found = set(names)
    for let in lets:
        if not found.isdisjoint(names_read(let.expression)):
            found.add(let.name)
    return found


@weakly_cached
def arithmetic_lets(program: Program) -> set[str]:
    """Name the `let`s that are plain arithmetic on number inputs, all the way down."""
    input_names = {declared.name for declared in program.inputs}
    plain = set(input_names)
    for let in program.lets:
        if isinstance(let.expression, nodes.Constant | nodes.Reference | nodes.Call) and all(
            part.kind == "number"
            and (
                isinstance(part, nodes.Constant)
                or (isinstance(part, nodes.Reference) and part.name in plain)
                or (isinstance(part, nodes.Call) and part.function in ARITHMETIC)
            )
            for part in parts(let.expression)
        ):
            plain.add(let.name)
    return plain - input_names


def after_scores(program: Program) -> set[str]:
    """Name the numbers of the scores, and the `let`s that depend on them."""
    numbers = [name for score in program.scores for name in number_names(score)]
    return with_dependents(program.lets, numbers) if numbers else set()


def main_expressions(program: Program) -> list[nodes.Expression]:
    """List the conditions of the main decision, and what its `return`s compute."""
    guards, root = split_guards(program)
    return [*(guard.condition for guard in guards), *conditions(root), *computed(root)]


@weakly_cached
def used_names(program: Program) -> frozenset[str]:
    """Return every name on which a prediction depends, directly or through a `let` or a score."""
    names = names_read(*main_expressions(program))
    if program.scores:
        ends = (result for end in terminals(program.root) for result in results(end))
        names += [end.name for end in ends if isinstance(end, nodes.ScoreLeaf)]
    return frozenset(with_sources(program, names))


def with_sources(program: Program, names: Iterable[str]) -> set[str]:
    """Return the names, and every name that the `let`s and scores among them read, directly or not."""
    found, unread = with_operands(program.lets, names), set(program.scores)
    while reached := [score for score in unread if not found.isdisjoint((score.name, *number_names(score)))]:
        unread.difference_update(reached)
        found.update(score.name for score in reached)
        found |= with_operands(program.lets, (name for score in reached for name in names_tested(score)))
    return found


def used_scores(program: Program) -> list[nodes.Score]:
    return [score for score in program.scores if score.name in used_names(program)]


def used_ensembles(program: Program) -> list[nodes.Score]:
    """List the scores in use that have trees."""
    return [score for score in used_scores(program) if score.trees]


def used_expressions(program: Program) -> Iterator[nodes.Expression]:
    """Yield every part of the expressions on which a prediction depends, but for the trees of scores."""
    return parts(*_whole_expressions(program))


def names_in_expressions(program: Program) -> set[str]:
    """Return the names that the main decision, and the `let`s and formulas in use, read directly."""
    return set(names_read(*_whole_expressions(program)))


def _whole_expressions(program: Program) -> list[nodes.Expression]:
    formulas = (formula for score in used_scores(program) for formula in score.formulas)
    return [*(let.expression for let in used_lets(program)), *formulas, *main_expressions(program)]


def used_tests(program: Program) -> Iterator[nodes.Atom]:
    """Yield every test on which a prediction depends, those in the trees of scores included."""
    yield from (part for part in used_expressions(program) if isinstance(part, nodes.Atom))
    yield from (
        atom for score in used_scores(program) for tree in score.trees for atom in tests_in(tree.root)
    )


@weakly_cached
def _named_values(program: Program) -> dict[str, dict[Value, None]]:
    """Map each input and `let` to the values that the rules in use test it for or look up, in that order."""
    names = [declared.name for declared in program.inputs] + [let.name for let in program.lets]
    named: dict[str, dict[Value, None]] = {name: {} for name in names}
    for atom in used_tests(program):
        if atom.name in named:
            named[atom.name].update(dict.fromkeys(tested_values(atom)))
    for part in used_expressions(program):
        if isinstance(part, nodes.Lookup) and part.name in named:
            named[part.name].update(dict.fromkeys(key for key, _ in part.entries))
    return named


def known_texts(program: Program) -> dict[str, tuple[Value, ...]]:
    """Map each text input to the values that the file lists, tests or looks up."""
    return {
        declared.name: tuple(dict.fromkeys(declared.values or ()) | _named_values(program)[declared.name])
        for declared in program.inputs
        if declared.kind == "text"
    }


@weakly_cached
def stored_texts(program: Program) -> dict[str, tuple[Value, ...]]:
    """Map each text input to the texts by which a database's column of another type is judged.

    They are `known_texts` or, for an input with none, those in tests such as `lower(x) == "yes"`. A test for
    a leading zero adds a made-up text that has one, since an integer would have lost it.
    """
    known, named = known_texts(program), _named_values(program)
    lets = {let.name: let.expression for let in used_lets(program)}
    texts = {name: dict.fromkeys(values) for name, values in known.items()}
    for name, expression in lets.items():
        sources, defaults = _text_sources(expression, lets)
        tested = [value for value in named[name] if value not in defaults and value != ""]
        for source in sources:
            if source in known and not known[source]:
                texts[source] |= dict.fromkeys(tested)
    for part in used_expressions(program):
        match part:
            case nodes.Call("starts_with", (subject, nodes.Constant(str(start)))) if start.startswith("0"):
                for source in _text_sources(subject, lets)[0] & known.keys():
                    texts[source][start + _MADE_UP_DIGITS] = None
    return {name: tuple(values) for name, values in texts.items()}


def _text_sources(
    expression: nodes.Expression, lets: Mapping[str, nodes.Expression]
) -> tuple[set[str], set[Value]]:
    """Return the names and the constants whose text the expression gives, but for its case and spaces."""
    names: set[str] = set()
    constants: set[Value] = set()
    pending = [expression]
    while pending:
        match pending.pop():
            case nodes.Call(function, arguments, "text") if function in RESPELLING:
                pending += arguments
            case nodes.Constant(value):
                constants.add(value)
            case nodes.Reference(name, "text") if name not in names:
                names.add(name)
                pending += [lets[name]] if name in lets else []
    return names, constants


def shipped_values(program: Program) -> dict[str, tuple[Value, ...]]:
    """Map each input with a list to the values of it that an export may hold.

    A long list, such as the surnames of a training table, is cut to the values that the rules name.
    """
    shipped = {}
    for declared in program.inputs:
        if declared.values is None:
            continue
        if len(declared.values) <= MAX_LISTED_CHOICES:
            shipped[declared.name] = declared.values
        else:
            named = _named_values(program)[declared.name]
            shipped[declared.name] = tuple(value for value in declared.values if value in named)
    return shipped


def names_computed_with(program: Program) -> set[str]:
    """Return the names whose values are computed with, and not only tested or looked up."""
    return {part.name for part in used_expressions(program) if isinstance(part, nodes.Reference)}


def reading_texts(program: Program) -> dict[str, tuple[Value, ...]]:
    """Map each text input to the texts by which a single row's reader judges a value that is no string.

    They are `known_texts` without the values that an export may not hold. One made-up text stands for
    those, and is a number only if a number can stand for one of them.
    """
    shipped, computed_with = shipped_values(program), names_computed_with(program)
    texts = known_texts(program)
    for declared in program.inputs:
        if declared.kind != "text" or declared.values is None:
            continue
        hidden = set(declared.values).difference(shipped[declared.name])
        if not hidden:
            continue
        named = tuple(value for value in texts[declared.name] if value not in hidden)
        meanings = {text: meaning for text in map(str, hidden) if (meaning := _meaning(text)) is not None}
        is_lossy = any(_spelling(meaning) != text for text, meaning in meanings.items())
        if is_lossy and declared.name in computed_with:
            # 7 may be the hidden "007", which a function tells from "7". So only strings will do.
            texts[declared.name] = (*(value for value in named if _meaning(str(value)) is None), "abc")
        elif meanings and all(_meaning(str(value)) is None for value in named):
            texts[declared.name] = (*named, "0")
        else:
            texts[declared.name] = named or ("abc",)
    return texts


def used_inputs(program: Program) -> list[nodes.Input]:
    """List the inputs that a table must have. The others are declared but never read."""
    names = used_names(program)
    return [declared for declared in program.inputs if declared.name in names]


def used_lets(program: Program) -> list[nodes.Let]:
    names = used_names(program)
    return [let for let in program.lets if let.name in names]


def in_computing_order(program: Program) -> list[nodes.Let | nodes.Score]:
    """List the `let`s and scores in use, each after those that it reads.

    All the ensembles come together, before the first `let` that reads a score.
    """
    lets, late = used_lets(program), after_scores(program)
    ordered: list[nodes.Let | nodes.Score] = [let for let in lets if let.name not in late]
    ordered += used_ensembles(program)
    waiting = [score for score in used_scores(program) if score.formulas]
    late_lets = [let for let in lets if let.name in late]
    unknown = {let.name for let in late_lets} | {name for score in waiting for name in number_names(score)}

    def add_ready_scores() -> None:
        while ready := next((score for score in waiting if unknown.isdisjoint(names_tested(score))), None):
            waiting.remove(ready)
            ordered.append(ready)
            unknown.difference_update(number_names(ready))

    add_ready_scores()
    for let in late_lets:
        ordered.append(let)
        unknown.remove(let.name)
        add_ready_scores()
    return ordered


@weakly_cached
def three_valued(program: Program) -> set[str]:
    """Name the booleans for which the rules tell false from missing. Any other may be false for both."""
    found: set[str] = set()

    def note(expression: nodes.Expression, matters: bool) -> None:
        if isinstance(expression, nodes.Condition) and not matters:
            tests = atoms(without_not(expression))
            found.update(test.name for test in tests if test != nodes.Compare(test.name, "==", True))
        else:
            found.update(names_read(expression))

    if any(isinstance(let.expression, nodes.Condition) for let in program.lets):
        roots = [program.root, *(tree.root for score in program.scores for tree in score.trees)]
        roots += [let.expression.root for let in program.lets if isinstance(let.expression, nodes.Cases)]
        for root in roots:
            for condition in conditions(root):
                note(condition, matters=False)
            found.update(names_read(*computed(root)))
        for let in reversed(program.lets):
            if not isinstance(let.expression, nodes.Cases):
                note(let.expression, matters=let.anonymous or let.name in found)
    return found


def without_stray_lets(program: Program) -> Program:
    """Drop the anonymous `let`s that nothing tests."""
    if not program.anonymous:
        return program
    named = (let.name for let in program.lets if not let.anonymous)
    tested = (name for score in program.scores for name in names_tested(score))
    needed = with_operands(program.lets, [*named, *tested, *names_read(*main_expressions(program))])
    return replace(program, lets=tuple(let for let in program.lets if let.name in needed))


def require_classifier(program: Program) -> None:
    if program.output.is_regression:
        raise TreegenError(f"the model predicts the number {program.output.name}, so it has no probabilities")


def added_columns(
    program: Program, alias: str, prefix: str, proba: bool, explain: bool, why: bool = False
) -> list[str]:
    """Name the columns that `predict` and a SELECT add to a table, the answer's first."""
    if proba:
        require_classifier(program)
    has_several = len(program.outputs) > 1
    if has_several and alias != "prediction":
        raise TreegenError(
            f"{option('alias')} names one column, and the model has several outputs; "
            f"use {option('prefix')}, or pick one with {option('output', placeholder='NAME')}"
        )
    predictions = [prefix + output.name for output in program.outputs] if has_several else [alias]
    others = [f"proba_{plain_value(label)}" for label in outcomes(program)] if proba else []
    if explain:
        others += ["rule", "reason"]
    if why:
        others.append("why")
    return [*predictions, *(prefix + name for name in others)]
