"""Generates programs over so few thresholds that a grid of rows stands for every possible input."""

import datetime
import itertools
import math
import random
import sys
from dataclasses import replace

import numpy as np
from hypothesis import strategies

from tests.support.generator import LONG_CHAIN, Generator, Vocabulary, generate
from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.circuit import Circuit
from treegen.analysis.solver.regions import Space
from treegen.analysis.solver.state import State
from treegen.rules.ast import nodes
from treegen.rules.ast.bounds import Range
from treegen.rules.runtime.evaluator import Evaluator, holds, with_lets
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.parser import parse_condition, parse_program

DAY = datetime.date(2024, 1, 2)
ONE_UP = math.nextafter(1.0, 2.0)
LARGEST = sys.float_info.max
INPUTS = (
    nodes.Input("x", "number"),
    nodes.Input("y", "number"),
    nodes.Input("c", "text", ("a", "b", "other")),
    nodes.Input("b", "boolean"),
    nodes.Input("d", "date"),
)
TESTED = {
    "x": [0.0, 1.0, ONE_UP, 2.0],
    "y": [-1.0, 2.0, LARGEST],
    "c": ["a", "b", "other"],
    "b": [True, False],
    "d": [DAY, DAY + datetime.timedelta(1)],
    "u": [0.0, 1.0, 2.5],
    "v": [-1.0, 0.0, 4.0],
}
DOMAIN = {
    "x": [None, -1.0, 0.0, 0.5, 1.0, ONE_UP, 1.5, 2.0, math.inf],
    "y": [None, -math.inf, -1.0, 0.0, 2.0, 3.0, LARGEST, math.inf],
    "c": [None, "a", "b", "other", "unseen"],
    "b": [None, True, False],
    "d": [None, *(DAY + datetime.timedelta(days) for days in (-1, 0, 1, 2))],
}
GRID = Table.from_rows(
    INPUTS, [dict(zip(DOMAIN, values, strict=True)) for values in itertools.product(*DOMAIN.values())]
)
FORMULAS = ["x + y", "x - y", "x * y", "x / y", "x - x", "x * x", "1 / x", "-x + 2", "(x + 1) / (y - 2)", "3"]
SEEDS = strategies.integers(0, 2**32)
SEEDS_WITHOUT_LONG_CHAINS = SEEDS.filter(lambda seed: seed % 5)
OUTPUT = nodes.Output("z", "text", ("no", "yes"))
SMALL = Vocabulary(
    values={"number": [1.0, 2.0, 3.0]},
    tested_values=TESTED,
    inputs=INPUTS,
    outputs=(OUTPUT,),
    names=("u", "v"),
    reasons=[None] * 6 + ["policy"],
    evidence=("counts",),
)


def condition(chance, names, depth):
    """Returns a random condition on the inputs of these names."""
    inputs = tuple(column for column in INPUTS if column.name in names)
    return Generator(replace(SMALL, inputs=inputs), chance).condition(depth)


def leaf(chance):
    """Returns a random rule."""
    return Generator(SMALL, chance).rule(SMALL.outputs)


def small_program(seed, lets=False):
    """Returns a program that tests only the values in `TESTED`. Every fifth seed gives a long chain."""
    vocabulary = replace(SMALL, let_counts=(2,) if lets else (0,))
    if seed % 5 == 0:
        vocabulary = replace(vocabulary, top_conditions=(LONG_CHAIN,), block_depth=2)
    return generate(vocabulary, random.Random(seed))


def rules_reached(program, table=GRID):
    return set(Evaluator(program).run(table).rule.tolist())


def answers(program, table=GRID):
    return Evaluator(program).run(table).answers()


def written(body, inputs="x: number, y: number", output="z: text"):
    """The text of a rule file whose body starts on the line after its inputs and its output."""
    declarations = "".join(f"input {column}\n" for column in inputs.split(", "))
    lets = "".join(line for line in body.splitlines(keepends=True) if line.startswith("let "))
    return f"{declarations}{lets}output {output}\n{body.removeprefix(lets)}"


def parsed(*args, **keywords):
    return parse_program(written(*args, **keywords))


def chain(*conditions):
    return (
        "".join(f'if {test}:\n    return "r{number}"\n' for number, test in enumerate(conditions))
        + 'return "z"\n'
    )


def where(when, program):
    if when == "true":
        return np.ones(GRID.size, dtype=bool)
    return holds(parse_condition(when, program.inputs, program.lets)[0], with_lets(program.lets, GRID))


def enclosing(lets):
    """Returns the function that gives the prover's range for the `let` u, from ranges for x and y."""
    root = nodes.ComputedLeaf(nodes.Reference("u"))
    circuit = Circuit(Space(nodes.Program(INPUTS, (nodes.Output("z", "number"),), root, tuple(lets))))
    x, y, u = circuit.slots("xyu")

    def enclose(x_ends, y_ends):
        start = State(circuit, circuit.cone([x, y, u]), Work())
        return start.narrowed([(x, Range(*x_ends)), (y, Range(*y_ends))])[u]

    return enclose


ENSEMBLE = """score risk = sigmoid of sum:
    tree:
        if x > 1:
            return 2
        elif x > 2:
            return 1
        return -1
    tree:
        if y > 1:
            return 2
        return -1
"""
_TREE = """    tree:
        if x > {0} and y > {0}:
            return 4
        elif x > {0}:
            return 2
        elif y > 0:
            return -2
        return 0
"""


def deep_ensemble(thresholds=range(20)):
    """Returns a score with too many trees on two inputs for the prover to see into. It is always even."""
    return "score risk = sum:\n" + "".join(map(_TREE.format, thresholds))
