"""Rule files that the tests of the script, the game, the page and the picture share."""

import json

import treegen
from tests.support.programs import rows_for
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.literals import format_name, plain_value
from treegen.rules.syntax.parser import parse_program

HOSTILE_TEXTS = [
    "</script><img src=x onerror=document.title='run'>",
    "<!-- ]]> &amp; &lt;b&gt;",
    "a|b",
    "**bold** _it_ ~~gone~~ `code` [link](x) ![pic](x) www.example.com",
    "- item",
    "1. item",
    "> quote #",
    "\x1b[31mred\x07\x00\x9b\u202e\uffff",
    "[bold red]rich[/] :smile:",
    "two\nlines\u2028",
    "{{ 7 }} {} {0} $& ${x}",
    "__proto__",
]
LOOK_ALIKES = [
    *("", " ", "a", "a ", " a", '"a"', "a b", "a  b", "a\u00a0b", "a\u200b", "é", "e\u0301", "\n", "\\n"),
    *(
        "?",
        "b",
        "B",
        "1",
        "2",
        "01",
        "0",
        "１",
        "Yes",
        "Don't know",
        "Something else",
        "a or b",
        "a, b",
        "other",
    ),
]


def one_rule_each(texts):
    """A rule for each text as a category, its answer and its reason. The first text also names the input."""
    literals = [json.dumps(text) for text in texts]
    name = format_name(texts[0] or "kind")
    arms = "".join(f"if {name} == {each}:\n    return {each} because {each}\n" for each in literals)
    return parse_program(f'input {name}: text\noutput found: text\n{arms}return "none"\n')


def with_endings(program, rows=None):
    """Rows, each with the evaluator's answer as text and its rule number."""
    rows = rows_for(program) if rows is None else rows
    outcome = Evaluator(program).run(Table.from_rows(program.inputs, rows))
    return list(zip(rows, map(plain_value, outcome.values()), (outcome.rule + 1).tolist(), strict=True))


def numbered(inputs, conditions):
    """A rule list that answers 1 for its first condition, 2 for its second, and 0 for none."""
    arms = "".join(f"if {each}:\n    return {number}\n" for number, each in enumerate(conditions, 1))
    return parse_program(f"{inputs}\noutput y: number\n{arms}return 0\n")


def flags(count, kind="boolean"):
    return "\n".join(f"input f{index}: {kind}" for index in range(count))


ENSEMBLE = """
input x: number
output y: number
score risk = sum from 0:
    tree:
        return 1
return risk
"""

PARCEL = """
input weight_kg: number
input postcode: text
let base = weight_kg * 1.1
output carrier: text
output price: number
require weight_kg > 0 because "Weigh it"
if starts_with(postcode, "HS"):
    return carrier = "ferry", price = round(base * 1.5, 2)
return carrier = "post", price = base
"""


# Once `a` is at most 5, the rule for "bad" under `b` is out of reach.
SETTLED = """\
input a: number
input b: number
output status: text in {"good", "bad"}
if a > 10:
    return "bad" counts {"good": 1, "bad": 9}
elif b > 1:
    return "good" counts {"good": 27, "bad": 3}
elif a > 5:
    return "bad" counts {"good": 2, "bad": 8}
else:
    return "good" counts {"good": 8, "bad": 2}
"""


def refined_tree(output='status: text in {"good", "bad"}'):
    """A model whose last two questions only refine the confidence, and rows for it."""
    model = treegen.parse(f"""\
input a: number
input b: number
input c: number
output {output}
if a > 10:
    return "bad" counts {{"good": 1, "bad": 9}}
elif b > 1:
    return "good" counts {{"good": 38, "bad": 10.5}}
elif c > 5:
    return "good" counts {{"good": 7, "bad": 2}}
else:
    return "good" counts {{"good": 7}}
""")
    values = (None, 3.0, 20.0)
    return model, [{"a": a, "b": b, "c": 1.0} for a in values for b in values]
