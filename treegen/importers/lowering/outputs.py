"""A model with several outputs: their names, and one program from the rules of each."""

import csv
from collections.abc import Sequence
from dataclasses import replace

from treegen.errors import ModelImportError, option, plural
from treegen.importers.lowering.source_features import rule_values
from treegen.rules.ast.nodes import Leaf, MultiLeaf, Program, ScoreLeaf
from treegen.rules.ast.walk import map_tree, terminals


def output_names(given: str | Sequence[str] | None, count: int) -> Sequence[str | None]:
    """Return a name or None for each output. Several may come as one line of CSV, as from a command."""
    if given is None:
        return [None] * count
    if isinstance(given, str):
        given = [given] if count == 1 else next(csv.reader(given.splitlines(), skipinitialspace=True), [])
    names = [str(name) for name in given]
    if len(names) != count:
        raise ModelImportError(
            f"it has {plural(count, 'output')}, and {option('target')} names {len(names):,}"
        )
    rule_values(names, "the names of the outputs")
    return names


def join_outputs(programs: Sequence[Program]) -> Program:
    """Join programs that have one output each, and whose decisions differ only in what they return."""
    if len(programs) == 1:
        return programs[0]
    ends = [
        [end for end in terminals(program.root) if isinstance(end, Leaf | ScoreLeaf)] for program in programs
    ]
    first = programs[0].root
    joined = {id(results[0]): MultiLeaf(results) for results in zip(*ends, strict=True)}
    return replace(
        programs[0],
        # A forest's output that has one class needs no inputs.
        inputs=max((program.inputs for program in programs), key=len),
        outputs=tuple(program.output for program in programs),
        scores=tuple(score for program in programs for score in program.scores),
        root=map_tree(first, lambda end: joined[id(end)]),
    )
