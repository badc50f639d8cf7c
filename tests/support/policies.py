"""Generates seeded policies in version 2 of the language, as text with the oracle's answers."""

import datetime
import random
from dataclasses import replace

from tests.support import oracle
from tests.support.generator import Vocabulary, generate
from tests.support.rule_text import rule_text
from treegen.rules.ast import nodes

DAYS = [
    "2004-02-29",
    "2022-02-28",
    "2022-03-01",
    "2023-12-31",
    "2024-01-01",
    "2024-01-07",
    "2024-02-29",
    "1969-12-31",
]
VALUES = {
    "number": [0.0, 1.0, -1.0, 2.0, 3.0, 7.0, 18.0, 0.1, 0.5, -0.5, 2.5, -2.5, 1.005, 16.665, 1234.5678,
               1e-7, 2.0**53],
    "text": ["", " ", "a", "A", "a ", " a", "ab", "Ab", "aXb", "a_b", "%", "a%", "\\", "é", "É", "e\u0301",
             "ß", "İ", "🐧", "it's", "\ta\t", "[a]"],
    "boolean": [False, True],
    "date": list(map(datetime.date.fromisoformat, DAYS)),
}  # fmt: skip
INPUTS = {"x": "number", "y": "number", "s": "text", "t": "text", "b": "boolean", "d": "date", "e": "date"}
POLICIES = Vocabulary(
    version=2,
    values=VALUES,
    inputs=tuple(nodes.Input(name, kind) for name, kind in INPUTS.items()),
    names=("v0", "v1", "v2", "v3"),
    output_names=("out0", "out1", "out2"),
    reasons=[None] * 30 + [f"reason {number}" for number in range(30)],
    let_counts=(0, 1, 2, 4),
    guard_counts=(0, 0, 1, 2),
    output_counts=(1, 1, 2, 3),
    top_conditions=(1, 2),
    inner_conditions=(0, 0, 1, 1, 2),
    block_depth=2,
)


class RuleFile:
    """Holds the text of a policy for treegen to read, and the program from which the oracle answers."""

    def __init__(self, text, program):
        self.text, self._program = text, program

    def __repr__(self):
        return self.text

    def rows(self, count=40):
        chance = random.Random(0)
        return [
            {
                name: None if chance.random() < 0.12 else chance.choice(VALUES[kind])
                for name, kind in INPUTS.items()
            }
            for _ in range(count)
        ]

    def decide(self, row):
        return oracle.decide(self._program, row)

    def predict(self, row):
        return oracle.answer(self._program, row)[0]


class Policy(RuleFile):
    """Generates a policy. Neither its text nor its answers come from treegen's parser or printer.

    `without` names functions to leave out, `outputs` fixes how many there are, and `depth` is of expressions.
    """

    def __init__(self, seed, *, without=(), outputs=None, depth=2):
        vocabulary = replace(
            POLICIES, without_functions=without, condition_depth=depth, expression_depth=depth
        )
        if outputs is not None:
            vocabulary = replace(vocabulary, output_counts=(outputs,))
        program = generate(vocabulary, random.Random(seed))
        super().__init__(rule_text(program), program)
