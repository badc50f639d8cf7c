"""Lowering a source model to a program: its trees, columns, classes and outputs together."""

import csv
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from typing import NamedTuple

from treegen.errors import ModelImportError, option, plural
from treegen.importers.lowering.columns import InputColumn, SourceFeatures, rule_values, valid_unicode
from treegen.importers.lowering.trees import LoweredTree, ThresholdRounder, TreeLowerer
from treegen.importers.source import SourceLeaf, SourceModel, SourceSplit
from treegen.rules.ast import nodes
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.spreads import written_sd
from treegen.rules.ast.walk import map_tree, terminals
from treegen.rules.notes import IMPORTED_NOTE, Weighting
from treegen.rules.runtime.ensembles import MARGIN_LIMIT, largest_margin, number_names
from treegen.rules.stamp import counted
from treegen.rules.syntax.literals import format_name, format_number
from treegen.rules.value_sets import NumberSet

Reshape = Callable[[InputColumn, NumberSet], NumberSet]


class Assembly(NamedTuple):
    """The rules of one output, with what is needed to check them against the source."""

    program: Program
    trees: list[LoweredTree]
    max_margin: float
    """An upper bound on the magnitude of any margin."""


class Imported(NamedTuple):
    """The result of importing a trained model."""

    program: Program
    description: str
    checked_rows: int
    """How many rows were run through both the rules and the source model. Zero for a native file."""
    notes: tuple[str, ...] = ()
    """Sentences for the summary, on how the rules take the model to be fed."""


def lower(
    source: SourceModel,
    features: SourceFeatures,
    check: Callable[[SourceModel, Assembly], int] = lambda *_: 0,
) -> Imported:
    """Assemble the exact rules and `check` them, then shorten their thresholds if that was asked for."""
    exact = assemble(source, features)
    checked_rows = max(map(check, [source, *source.further_outputs], exact))

    def joined(assemblies: Sequence[Assembly]) -> Program:
        return join_outputs([assembly.program for assembly in assemblies])

    return finish(
        source, features, joined(exact), checked_rows, lambda tidy: joined(assemble(source, features, tidy))
    )


def finish(
    source: SourceModel,
    features: SourceFeatures,
    exact: Program,
    checked_rows: int,
    reassemble: Callable[[Reshape], Program],
) -> Imported:
    """Return the checked rules or, if short thresholds were asked for, those that `reassemble` gives."""
    notes = (*source.notes, *_missing_notes(source, features))
    table = features.columns.tidy
    if table is None:
        return Imported(counted(exact), source.description, checked_rows, notes)

    @cache
    def rounder(column: InputColumn) -> ThresholdRounder:
        return ThresholdRounder(table.column(column.name, "number").data)

    program = reassemble(lambda column, values: rounder(column).tidy(values))
    rows = plural(table.size, "row")
    note = f"Thresholds are tidied on a table of {rows}; other values near one may go the other way."
    program = replace(program, heading=nodes.Comments((*program.heading.above, f"# {note}")))
    return Imported(counted(program), source.description, checked_rows, (*notes, note))


def join_outputs(programs: Sequence[Program]) -> Program:
    """Join programs that have one output each, and whose decisions differ only in what they return."""
    if len(programs) == 1:
        return programs[0]
    ends = [[end for end in terminals(program.root) if isinstance(end, nodes.Result)] for program in programs]
    first = programs[0].root
    joined = {id(results[0]): nodes.MultiLeaf(results) for results in zip(*ends, strict=True)}
    return replace(
        programs[0],
        # A forest's output that has one class needs no inputs.
        inputs=max((program.inputs for program in programs), key=len),
        outputs=tuple(program.output for program in programs),
        lets=tuple(let for program in programs for let in program.lets),
        scores=tuple(score for program in programs for score in program.scores),
        root=map_tree(first, lambda end: joined[id(end)]),
    )


def _missing_notes(source: SourceModel, features: SourceFeatures) -> list[str]:
    """Say what counts as missing, where that is a setting that the model may not have stored."""
    number = source.missing_number
    if number is None:
        return []
    others = [] if math.isnan(number) else [format_number(number) if math.isfinite(number) else str(number)]
    if features.is_sparse and number != 0:
        others.append("the zeros of its sparse matrix")
    if others:
        return [f"Empty values and {' and '.join(others)} count as missing."]
    flag = option("missing", placeholder="NUMBER")
    return [
        f"Only empty values count as missing; {flag} adds a number, or 0 if you predict on sparse matrices."
    ]


def assemble(model: SourceModel, features: SourceFeatures, reshape: Reshape | None = None) -> list[Assembly]:
    """Build the rules of each output. `reshape` may change which numbers a split sends left."""
    sources = [model, *model.further_outputs]
    targets = output_names(features.columns.options.target, len(sources))
    assembled: list[Assembly] = []
    for source, target in zip(sources, targets, strict=True):
        assembled.append(
            _assemble(source, features, reshape, target, [assembly.program for assembly in assembled])
        )
    return assembled


def _assemble(
    source: SourceModel,
    features: SourceFeatures,
    reshape: Reshape | None,
    target: str | None,
    earlier: Sequence[Program],
) -> Assembly:
    """Build the rules of one output. It avoids the names of `earlier`, the outputs before it."""
    labels = _labels(source, features.columns.options.labels)
    continuous: set[InputColumn] = set()

    @cache
    def fold_once(index: int, going_left: NumberSet) -> tuple[InputColumn, NumberSet]:
        feature = features[index]
        column, values = feature.column, feature.preimage(going_left)
        if feature.is_encoded or column.kind != "number":
            return column, values
        continuous.add(column)
        return column, values if reshape is None else reshape(column, values)

    def fold(split: SourceSplit) -> tuple[InputColumn, NumberSet]:
        return fold_once(split.feature, split.going_left)

    def to_leaf(leaf: SourceLeaf) -> nodes.Leaf:
        if isinstance(leaf.value, nodes.Leaf):
            return _relabelled(leaf.value, renamed)
        return _leaf(leaf, labels, with_rows=source.combine == "single")

    renamed = dict(zip(source.labels, labels, strict=True))
    lowerer = TreeLowerer(fold, to_leaf, is_in_memory=source.reference is not None)
    trees = []
    for index, tree in enumerate(source.trees):
        try:
            trees.append(lowerer.lower(tree))
        except ModelImportError as error:
            raise ModelImportError(f"in tree {index}, {error}") from None
    inputs = tuple(features.columns.declarations(set(lowerer.tested), continuous))
    taken = {declared.name for declared in inputs}
    if target is None and source.target not in taken:
        target = source.target
    name = output_name(target, taken | {previous.output.name for previous in earlier})
    costs = tuple((renamed[label], cost) for label, cost in source.costs.items())
    notes = nodes.Comments(tuple(Weighting(by_row=source.is_weighted).notes()))
    output = nodes.Output(
        name, nodes.kind_of(labels[0]) if labels else "number", labels or None, costs, comments=notes
    )
    heading = nodes.Comments((IMPORTED_NOTE + source.description,))
    program = Program(inputs, (output,), trees[0].root if trees else nodes.Leaf(0.0), heading=heading)
    if source.combine == "single":
        return Assembly(program, trees, largest_margin((0.0,), [trees[0].root]))
    max_margin = largest_margin(source.start, (tree.root for tree in trees))
    if not max_margin < MARGIN_LIMIT or any(map(math.isnan, source.start)):
        raise ModelImportError(
            f"its starting value and leaves must be numbers that add up to less than {MARGIN_LIMIT}"
        )
    if len(labels) == 1:
        return Assembly(replace(program, inputs=(), root=nodes.Leaf(labels[0])), [], max_margin)
    for previous in earlier:
        for other in previous.scores:
            taken.update((other.name, *number_names(other)))
    score = _score(source, labels, trees, taken)
    return Assembly(replace(program, root=_root(source, score, labels), scores=(score,)), trees, max_margin)


def _labels(source: SourceModel, given: Sequence[Value] | None) -> tuple[Value, ...]:
    if given is None:
        return rule_values(source.labels, "its classes")
    if not len(source.labels):
        raise ModelImportError(f"it predicts a number, so it takes no {option('labels')}")
    if len(given) != len(source.labels):
        classes = plural(len(source.labels), "class", "classes")
        raise ModelImportError(f"it has {classes}, and {option('labels')} gives {len(given):,}")
    return rule_values(given, "the labels")


def _leaf(leaf: SourceLeaf, labels: tuple[Value, ...], with_rows: bool) -> nodes.Leaf:
    if isinstance(leaf.value, float):
        if not math.isfinite(leaf.value):
            raise ModelImportError(f"leaf {leaf.number} holds {leaf.value}")
        if not (with_rows and (leaf.weight or 0) > 0):
            return nodes.Leaf(leaf.value + 0.0)
        return nodes.Leaf(
            leaf.value + 0.0, rows=leaf.weight, sd=None if leaf.sd is None else written_sd(leaf.sd)
        )
    assert leaf.weight is not None and isinstance(leaf.value, Sequence)
    counts = [_whole_if_nearly(share * leaf.weight) for share in leaf.value]
    if not (all(weight >= 0 for weight in counts) and 0 < sum(counts) < MARGIN_LIMIT):
        raise ModelImportError(
            f"leaf {leaf.number} has class weights that are negative or give no probabilities"
        )
    prediction = labels[leaf.value.index(max(leaf.value))]
    return nodes.Leaf(
        prediction, tuple((label, weight) for label, weight in zip(labels, counts, strict=True) if weight)
    )


def _relabelled(leaf: nodes.Leaf, renamed: Mapping[Value, Value]) -> nodes.Leaf:
    counts = leaf.counts and tuple((renamed[label], weight) for label, weight in leaf.counts)
    return replace(leaf, value=renamed.get(leaf.value, leaf.value), counts=counts)


def _whole_if_nearly(weight: float) -> float:
    """Round a weight that misses a whole number only in its last digits.

    scikit-learn stores shares, and a share times the weight can miss the count.
    """
    whole = round(weight, 0)
    return whole if abs(whole - weight) <= 1e-13 * whole else weight


def _score(
    source: SourceModel, labels: tuple[Value, ...], trees: list[LoweredTree], taken: set[str]
) -> nodes.Score:
    assert source.combine != "single"
    has_own_label = len(source.start) > 1 and source.link != "identity"
    members = [
        nodes.Tree(tree.root, labels[origin.margin] if has_own_label else None)
        for tree, origin in zip(trees, source.trees, strict=True)
    ]
    # A score needs a tree, and a booster can have stopped before its first.
    members = members or [nodes.Tree(nodes.Leaf(0.0), labels[0] if has_own_label else None)]
    score = nodes.Score("", tuple(members), combine=source.combine, start=tuple(source.start))
    if source.link != "step":
        score = replace(score, link=source.link, labels=labels)
    named = (replace(score, name=name) for name in _numbered("model"))
    return next(
        candidate
        for candidate in named
        if candidate.name not in taken and taken.isdisjoint(number_names(candidate))
    )


def _root(source: SourceModel, score: nodes.Score, labels: tuple[Value, ...]) -> nodes.Node:
    """Return the main decision: the score itself, or a test of it against the cutoff."""
    if source.link != "step" and source.cutoff is None:
        return nodes.ScoreLeaf(score.name)
    no, yes = labels or (0.0, 1.0)
    is_second = nodes.Compare(number_names(score)[-1], ">", source.cutoff or 0.0)
    return nodes.Decision((nodes.Branch(is_second, nodes.Leaf(yes)), nodes.Branch(None, nodes.Leaf(no))))


def output_names(given: str | Sequence[str] | None, outputs: int) -> Sequence[str | None]:
    """Return a name or None for each output. Several may come as one line of CSV, as from a command."""
    if given is None:
        return [None] * outputs
    if isinstance(given, str):
        given = [given] if outputs == 1 else next(csv.reader(given.splitlines(), skipinitialspace=True), [])
    names = [str(name) for name in given]
    if len(names) != outputs:
        raise ModelImportError(
            f"it has {plural(outputs, 'output')}, and {option('target')} names {len(names):,}"
        )
    rule_values(names, "the names of the outputs")
    return names


def output_name(given: str | None, taken: set[str]) -> str:
    """Return the given name if it is free, or with none given an unused one."""
    if given in taken:
        raise ModelImportError(
            f"{format_name(str(given))} is one of its inputs, so it cannot be the {option('target')}"
        )
    if given is not None:
        return valid_unicode(given, "the names")
    return next(name for name in _numbered("target") if name not in taken)


def _numbered(stem: str) -> Iterable[str]:
    return (stem if number == 1 else f"{stem}{number}" for number in count(1))
