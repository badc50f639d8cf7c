"""Random programs over so few thresholds that a grid of rows stands for every possible input."""

import datetime
import itertools
import math
import random
import sys

import numpy as np
from hypothesis import strategies

from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import all_of, any_of, negate
from treegen.rules.ast.walk import decision
from treegen.rules.runtime.evaluator import Evaluator, holds, with_lets
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.parser import parse_condition, parse_let, parse_program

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


def condition(chance, names, depth):
    form = chance.choice(
        ["compare"] * 4 + ["member", "missing"] + ["not", "and", "and", "or", "or"] * (depth > 0)
    )
    if form == "not":
        return negate(condition(chance, names, depth - 1))
    if form in ("and", "or"):
        parts = [condition(chance, names, depth - 1) for _ in range(chance.choice([2, 2, 3]))]
        return all_of(parts) if form == "and" else any_of(parts)
    name = chance.choice(names)
    if form == "missing":
        return nodes.IsMissing(name, chance.random() < 0.5)
    if form == "member":
        return nodes.Member(name, tuple(chance.sample(TESTED[name], 2)), chance.random() < 0.5)
    ordered = ["<", "<=", ">", ">="] * (name not in "cb")
    return nodes.Compare(name, chance.choice([*ordered, "==", "!="]), chance.choice(TESTED[name]))


def leaf(chance):
    value = chance.choice(["no", "yes"])
    counts = (("no", 1.0), ("yes", 1.0)) if chance.random() < 0.5 else ((value, float(chance.randint(1, 9))),)
    return nodes.Leaf(value, counts, reason=chance.choice([None] * 6 + ["policy"]))


def tree(chance, names, depth):
    if depth == 0:
        return leaf(chance)
    arms = [condition(chance, names, 2) for _ in range(chance.choice([1, 1, 2, 3]))]
    return decision(
        nodes.Branch(each, tree(chance, names, chance.randrange(depth))) for each in [*arms, None]
    )


def long_chain(chance, names):
    """Long enough to be indexed, of conditions narrow enough to leave room for later ones."""
    arms = [all_of(condition(chance, names, 1) for _ in range(3)) for _ in range(24)]
    return decision(
        nodes.Branch(each, tree(chance, names, chance.choice([0, 0, 1]))) for each in [*arms, None]
    )


def small_program(seed, lets=False):
    chance = random.Random(seed)
    derived = ()
    if lets:
        (first,) = parse_let(f"u = {chance.choice(FORMULAS)}", INPUTS)
        derived = tuple(parse_let(f"v = {chance.choice([*FORMULAS, 'u * 2', 'u - y'])}", INPUTS, [first]))
    names = [*DOMAIN, *(let.name for let in derived * 2)]
    root = long_chain(chance, names) if seed % 5 == 0 else tree(chance, names, 3)
    return nodes.Program(INPUTS, (nodes.Output("z", "text", ("no", "yes")),), root, derived)


def rules_reached(program, table=GRID):
    return set(Evaluator(program).run(table).rule.tolist())


def answers(program, table=GRID):
    return Evaluator(program).run(table).answers()


def written(body, inputs="x: number, y: number", output="z: text"):
    """The text of a rule file whose body starts on the line after its inputs and its output."""
    declarations = "".join(f"input {each}\n" for each in inputs.split(", "))
    lets = "".join(line for line in body.splitlines(keepends=True) if line.startswith("let "))
    return f"{declarations}{lets}output {output}\n{body.removeprefix(lets)}"


def parsed(*args, **keywords):
    return parse_program(written(*args, **keywords))


def chain(*conditions):
    return (
        "".join(f'if {each}:\n    return "r{number}"\n' for number, each in enumerate(conditions))
        + 'return "z"\n'
    )


def where(when, program):
    if when == "true":
        return np.ones(GRID.size, dtype=bool)
    return holds(parse_condition(when, program.inputs, program.lets)[0], with_lets(program.lets, GRID))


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
