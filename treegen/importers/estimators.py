"""treegen's own `TreeClassifier` and `TreeRegressor`, as a search or a pipeline holds them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from treegen.errors import ModelImportError
from treegen.importers.lowering.assemble import output_name
from treegen.importers.lowering.outputs import output_names
from treegen.importers.options import ImportOptions
from treegen.importers.source import ReferenceModel, SourceLeaf, SourceModel, SourceSplit, SourceTree
from treegen.rules.ast import queries
from treegen.rules.ast.conditions import atoms
from treegen.rules.ast.nodes import Condition, Decision, Kind, Leaf, Node, Program, Value
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.value_sets import NumberSet, from_condition, one_of

_UNSEEN = -1.0
_ADVICE = "its own rules are in rules_"


def is_own_estimator(estimator: object) -> bool:
    """Whether it is one of treegen's estimators. It goes by name, as importers cannot import them."""
    kind = type(estimator)
    return kind.__module__.startswith("treegen.") and kind.__name__ in ("TreeClassifier", "TreeRegressor")


def own_rules(estimator: Any, options: ImportOptions) -> Program:
    """Return the estimator's rules as they stand, but for the name of the output."""
    program = _program(estimator)
    (target,) = output_names(options.target, 1)
    if target is None:
        return program
    name = output_name(target, set(program.kinds))
    expects = (
        replace(expect, wanted=tuple((name, value) for _, value in expect.wanted))
        for expect in program.expects
    )
    return replace(program, outputs=(replace(program.output, name=name),), expects=tuple(expects))


def read_own_estimator(estimator: Any) -> SourceModel:
    """Read the estimator as a tree of splits, so that the steps before it can be folded in."""
    program = _program(estimator)
    names = getattr(estimator, "feature_names_in_", None)
    width = getattr(estimator, "n_features_in_", len(program.inputs))
    own_names = [f"x{index}" for index in range(width)] if names is None else list(names)
    indices = {name: index for index, name in enumerate(own_names) if name in program.kinds}
    texts = queries.known_texts(program)
    levels = {index: texts[name] for name, index in indices.items() if texts.get(name)}
    return SourceModel(
        f"treegen {type(estimator).__name__}",
        [_tree(program, indices, texts)],
        width,
        None if names is None else own_names,
        labels=getattr(estimator, "classes_", ()),
        costs=dict(program.output.costs),
        target=program.output.name,
        combine="single",
        levels=lambda known: levels,
        unseen_code=_UNSEEN,
        booleans=[index for name, index in indices.items() if program.kinds[name] == "boolean"],
        reference=ReferenceModel(getattr(estimator, "predict_proba", estimator.predict), None),
    )


def _program(estimator: Any) -> Program:
    if not hasattr(estimator, "rules_"):
        raise ModelImportError(f"the {type(estimator).__name__} is not fitted; call its fit method first")
    program: Program = estimator.rules_.program
    return program


def _tree(program: Program, indices: Mapping[str, int], texts: Mapping[str, Sequence[Value]]) -> SourceTree:
    """Convert the rules to binary splits, breadth first."""
    nodes: list[SourceSplit | SourceLeaf] = []
    queue: list[Node] = [program.root]
    for node in queue:
        if isinstance(node, Leaf):
            nodes.append(SourceLeaf(len(nodes), node))
            continue
        if not isinstance(node, Decision):
            raise ModelImportError(f"it has a rule that does not return a constant; {_ADVICE}")
        first, *others = node.branches
        assert first.condition is not None
        name, *more_names = {atom.name for atom in atoms(first.condition)}
        if more_names or name not in indices or program.kinds[name] == "date":
            raise ModelImportError(
                f"it tests `{format_expression(first.condition, program.anonymous)}`, and only a test of one "
                f"number, text or boolean column can be rewritten; {_ADVICE}"
            )
        passing = _passing(first.condition, program.kinds[name], texts.get(name, ()))
        nodes.append(SourceSplit(indices[name], passing, len(queue), len(queue) + 1))
        queue += [first.body, Decision(tuple(others)) if len(others) > 1 else others[0].body]
    return SourceTree(nodes)


def _passing(condition: Condition, kind: Kind, levels: Sequence[Value]) -> NumberSet:
    """Return the values for which the condition is true. A text's code is its position among `levels`."""
    if kind == "text":
        codes = {level: float(position) for position, level in enumerate(levels)}
        return from_condition(condition, codes.__getitem__)
    if kind == "boolean":
        return from_condition(condition) & one_of([0.0, 1.0], missing=True)
    return from_condition(condition)
