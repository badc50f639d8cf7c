"""Generates awkward programs for Hypothesis, rows for any program, and programs of extreme shape."""

import datetime
import math
import random
import sys
from dataclasses import replace

from hypothesis import strategies as st

from tests.support.generator import KINDS, Vocabulary, generate
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.walk import decision

AWKWARD_NAMES = [
    *(
        "x",
        "age",
        "date",
        "input",
        "rows",
        "if",
        "class",
        "select",
        "order",
        "missing",
        "return",
        "score",
        "str",
    ),
    *("monthly income", 'a"b', "it's", "a`b", "a\\b", "${x}", "50%", "1st", "[a]", "a.b", "a|b", "<b>", "#1"),
    *("体温", "größe", "ﬁ", "fi", "two\nlines", "None", "_divide", "{{ 7 }}"),
]
AWKWARD_TEXTS = [
    *(
        "a",
        "A",
        "a ",
        " a",
        "b",
        "é",
        "e",
        "e\u0301",
        "",
        "NA",
        "None",
        "?",
        "1",
        "007",
        "O'Neil",
        'say "hi"',
    ),
    *(
        "a\\b",
        "\\",
        "${x}",
        "%s",
        "{{ 7 }}",
        "two\nlines",
        "tab\t",
        "🐧",
        "🐦",
        "恒温",
        "'); DROP TABLE t; --",
    ),
    *("</script><b>", "a|b", "*a*", "`a`", "=1+1", "\x1b[31m", "# no comment"),
]
AWKWARD_NUMBERS = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    2.0,
    3.0,
    0.1,
    0.5,
    0.30000000000000004,
    15.528308,
    1e-7,
    2.0**53,
    1e22,
]
EXTREME_NUMBERS = [5e-324, -1e-300, 1e300, sys.float_info.max, -sys.float_info.max]

NAMES_NEEDED = 11
CHANCES = st.randoms(use_true_random=False)


def awkward_vocabulary(chance, names=AWKWARD_NAMES, texts=AWKWARD_TEXTS):
    """Returns a vocabulary of awkward names and texts, extreme numbers, comments and counts."""
    numbers = [*AWKWARD_NUMBERS, *EXTREME_NUMBERS, *EXTREME_NUMBERS]
    # With `chance.uniform`, Hypothesis would spend most examples on changing numbers that go unused.
    for _ in range(6):
        fraction = chance.randint(-9972, 9972) / 9973
        numbers += [fraction * 1000, math.ldexp(fraction, chance.randint(-1074, 1024))]
    first_day = datetime.date(1971, 1, 1)
    days = [first_day + datetime.timedelta(chance.randrange(129 * 365)) for _ in range(6)]
    # No two names of one program differ only by case.
    unused = list({name.casefold(): name for name in names}.values())
    distinct_names = [unused.pop(chance.randrange(len(unused))) for _ in range(NAMES_NEEDED)]
    return Vocabulary(
        values={"number": numbers, "text": texts, "boolean": [False, True], "date": days},
        names=distinct_names[:8],
        output_names=distinct_names[8:],
        reasons=[None] * len(texts) + texts,
        comment_lines=["# note", "#", '# "quoted" (open', "## 日本語 `"],
        evidence=(None, "rows", "counts", "counts"),
        expect_counts=(0, 1),
        # Hypothesis starts with first options, and a file with no `if` would waste those examples.
        top_conditions=(1, 1, 1, 1, 2, 2, 2, 3, 3, 0),
        expression_depth=3,
    )


@st.composite
def programs(draw, *, lets=True, scores=False, names=None, texts=None, kinds=KINDS, depth=3):
    """Draws an awkward program in version 1.

    `names` and `texts` are strategies to use in place of the awkward lists. `kinds` are those of the inputs,
    and `depth` is how deep blocks nest.
    """
    chance, words = draw(CHANCES), {}
    if names is not None:
        words["names"] = draw(st.lists(names, min_size=NAMES_NEEDED, unique_by=str.casefold))
    if texts is not None:
        words["texts"] = draw(st.lists(texts, min_size=8, unique=True))
    vocabulary = replace(
        awkward_vocabulary(chance, **words),
        input_kinds=kinds,
        let_counts=(0, 0, 1, 2) if lets else (0,),
        score_counts=(1, 1, 2) if scores else (0,),
        block_depth=depth,
    )
    return generate(vocabulary, chance)


@st.composite
def programs_in_version_2(draw):
    """Draws an awkward program that mixes the constructs of both versions. Give treegen its `rule_text`."""
    chance = draw(CHANCES)
    awkward = awkward_vocabulary(chance)
    vocabulary = replace(
        awkward,
        version=2,
        inputs=tuple(map(nodes.Input, awkward.names, KINDS)),
        names=awkward.names[len(KINDS) :],
        let_counts=(0, 1, 2, 4),
        score_counts=(0, 1),
        guard_counts=(0, 0, 1, 2),
        output_counts=(1, 2, 3),
        block_depth=2,
        expression_depth=2,
    )
    return generate(vocabulary, chance)


def candidates(program, infinities=True):
    """For column input: every value that a test names, its neighbours, something unseen, and missing."""
    named = {column.name: list(column.values or ()) for column in program.inputs}
    for root in (program.root, *(tree.root for score in program.scores for tree in score.trees)):
        for test in queries.tests_in(root):
            named.get(test.name, []).extend(queries.tested_values(test))
    found = {}
    for column in program.inputs:
        values = named[column.name]
        if column.kind == "number":
            values += [math.nextafter(value, side) for value in values for side in (-math.inf, math.inf)]
            values = [
                v for v in [*values, 0.0, 1.0, -3.0, math.inf, -math.inf] if infinities or math.isfinite(v)
            ]
        elif column.kind == "date":
            values += [value + datetime.timedelta(days) for value in values for days in (-1, 1)]
            values.append(datetime.date(2024, 2, 29))
        elif column.kind == "text":
            values += [
                *(value.swapcase() for value in values),
                *(f"{value} " for value in values),
                "unseen",
                "",
            ]
        else:
            values = [True, False]
        found[column.name] = list(dict.fromkeys(values))
    return found


def rows_for(program, count=60, infinities=True, seed=0):
    """Seeded rows on and beside the program's thresholds, with gaps and unseen values."""
    choices, chance = candidates(program, infinities), random.Random(seed)
    return [
        {name: None if chance.random() < 0.2 else chance.choice(values) for name, values in choices.items()}
        for _ in range(count)
    ]


def deep_program(levels=1000):
    """Blocks nested `levels` deep, on one input x. The whole numbers up to `levels` reach every rule."""
    node = nodes.Leaf(float(levels))
    for level in reversed(range(levels)):
        deeper = nodes.Branch(nodes.Compare("x", ">", level + 0.5), node)
        node = nodes.Decision((deeper, nodes.Branch(None, nodes.Leaf(float(level)))))
    return nodes.Program((nodes.Input("x", "number"),), (nodes.Output("y", "number"),), node)


def wide_program(leaves=10_000, features=8, seed=0):
    """A balanced two-class tree on x0, x1, ... between 0 and 1, with every rule reachable."""
    chance = random.Random(seed)

    def grow(count, box):
        if count == 1:
            counts = (("no", float(chance.randint(1, 50))), ("yes", chance.randint(1, 50) + 0.5))
            return nodes.Leaf(max(counts, key=lambda pair: pair[1])[0], counts)
        name = chance.choice(list(box))
        low, high = box[name]
        cut = float(f"{low + (high - low) * chance.uniform(0.3, 0.7):.12g}")
        left = grow(count // 2, box | {name: (low, cut)})
        right = grow(count - count // 2, box | {name: (cut, high)})
        return decision([nodes.Branch(nodes.Compare(name, "<=", cut), left), nodes.Branch(None, right)])

    box = {f"x{index}": (0.0, 1.0) for index in range(features)}
    inputs = tuple(nodes.Input(name, "number") for name in box)
    return nodes.Program(inputs, (nodes.Output("y", "text", ("no", "yes")),), grow(leaves, box))
