"""Scorecards for the tests of workbooks: written and random ones, and an editor for their sheet."""

import random
from dataclasses import replace

import treegen
from tests.support import programs
from tests.support.generator import Generator
from tests.support.workbooks import Editor
from treegen.rules.ast import nodes, queries

CARD = """input income: number
input debt: number
input home: text in {"owner", "parents", "rent"}
input employed: boolean
input late_payments: number
input age: number
let burden = debt / income
output status: text in {"bad", "good"}

# Reviewed in May.
score chance in {"good", "bad"} = sigmoid of sum from -1.25:  # log-odds
    tree:  # from the bureau
        if late_payments <= 0.5:  # a clean record
            return -0.5 rows 310
        elif late_payments <= 2.5 or late_payments is missing:
            return 0.2 rows 235
        else:
            return 2.1 rows 55 because "Often late"
    tree:
        if burden <= 0.4:
            return -0.4 rows 470
        elif burden > 0.4:
            return 1.3 rows 110
        else:
            return 0.6 rows 20
    tree:
        if home in {"parents", "rent"}:
            return 0.3 rows 280
        else:
            return -0.2 rows 320
    tree:
        if not employed:
            return 1.1 rows 90
        else:
            return -0.2 rows 510

if chance_bad > 0.25:
    return "bad" rows 220
else:
    return "good" rows 380
"""
BY_HAND = """input age: number
input joined: date
input town: text
input pay: number
input rent: number
let senior = 60
let near = {"Ayr", "Perth"}
let launch = "2020-01-01"
output offer: text
output limit: number
require pay is not missing because "No pay"

score points = sum from 10:
    tree:
        if age >= senior:
            return 15
        elif age >= 25:
            # The middle
            if age == 30:
                return 11
            else:
                return 10
        else:
            return 0
    tree:
        return 5  # for all
    tree:
        if town in near:
            return 4
        else:
            return 0
    tree:
        if age is missing:
            return -20
        else:
            return 0
    tree:
        if joined < launch:
            return 7
        else:
            return 0
    tree:
        if rent / pay > 0.5:
            return -8
        else:
            return 0

score risk = sigmoid of 3 - points / 10

score size = exp of sum from 7:
    tree:
        if pay > 3000:
            return 1.5
        else:
            return 0

if age < 18:
    return offer = "none", limit = 0
elif points >= 30 and risk < 0.5:
    return offer = "gold", limit = size
else:
    return offer = "plain", limit = round(size / 2)
"""


class PointsEditor(Editor):
    """Bands go by their place under the start, from 1. The start is 0."""

    def __init__(self, book, sheet="Points"):
        self.book, self.sheet = book, book[sheet]
        self.headings = next(cell.row for cell in self.sheet["A"] if cell.value == "No.")
        self.header = self.headings + 1

    def column(self, heading):
        return next(cell.column for cell in self.sheet[self.headings] if cell.value == heading)

    def row(self, band):
        pairs = zip(self.sheet[self.headings], self.sheet[self.header + band], strict=True)
        return {top.value: cell.value for top, cell in pairs if cell.value is not None}

    def add_column(self, before, heading):
        self.sheet.insert_cols(column := self.column(before))
        self.sheet.cell(self.headings, column, heading)

    def rows(self):
        return [self.row(band) for band in range(self.sheet.max_row - self.headings)]

    def sort(self, key):
        rows = sorted(self.rows(), key=key)
        self.sheet.delete_rows(self.header, len(rows))
        for place, cells in enumerate(rows):
            self.type(place, cells)
            for cell in self.sheet[self.header + place]:
                if isinstance(cell.value, str):
                    cell.data_type = "s"


class _ScorecardGenerator(Generator):
    def score(self, name, output):
        labels = () if output.is_regression else self.several(self.values_for(output), most=2)
        labels = labels if len(labels) == 2 else ()
        link = "sigmoid" if labels else self.pick(["identity", "sigmoid", "exp"])
        amounts = [0.0, 15.0, -0.3, 1.25, 0.30000000000000004, 1e-20, -0.0]

        def band():
            rows, reason = self.pick([None, 7.0, 1 / 3]), self.pick(self.vocabulary.reasons)
            return nodes.Leaf(self.pick(amounts), None, rows, reason, comments=self.comments())

        everything, trees = self.testable, []
        for place in range(self.chance.randint(1, 5)):
            self.testable = [self.pick(everything)]
            root = self.block(band, 2, None if place else (1, 2, 3))
            trees.append(nodes.Tree(root, comments=self.comments()))
        self.testable = everything
        start = (self.pick(amounts),)
        return nodes.Score(name, tuple(trees), link, "sum", start, labels, comments=self.comments())


def random_scorecard(seed):
    """A model with one or two scorecards, awkward names and values, and nested, overlapping tests."""
    chance = random.Random(seed)
    vocabulary = replace(programs.awkward_vocabulary(chance), score_counts=(1, 1, 2), let_counts=(0, 1))
    program = _ScorecardGenerator(vocabulary, chance).program()
    assert all(map(queries.characteristics, program.scores))
    return treegen.parse(treegen.Model(program).to_text())
