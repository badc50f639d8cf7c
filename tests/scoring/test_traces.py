"""`explain` gives the `let`s that a row used, alike in the library, `predict.py` and JavaScript."""

import datetime
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import treegen
from tests.support import oracle
from tests.support.commands import treegen as command
from tests.support.node import evaluated, parsed
from tests.support.policies import Policy
from tests.support.programs import programs, rows_for
from tests.support.stories import HOSTILE_TEXTS
from treegen.rules.ast import nodes
from treegen.rules.ast.expressions import computed, names_read, results
from treegen.rules.ast.queries import names_tested
from treegen.rules.syntax.literals import format_name, printable

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")

TAX = """
input pay: number
input region: text
input joined: date
let north = {"N", "NE"}
let least = 0
let allowance = 1048
let limit = 3000
let surcharge = 0.02
let unread = pay * 2
let taxable = max(pay - allowance, 0)
let northern = region in north
let since = joined
let tax:
    if taxable <= limit:
        return taxable * 0.1
    elif northern:
        return taxable * (0.4 + surcharge)
    else:
        return taxable * 0.4
output due: number
require pay >= least because "No pay"
if pay / 12 < 10:
    return 0
elif since > "2024-12-31":
    return -0 * taxable
return round(tax, 2)
"""
DAY = datetime.date(2020, 2, 29)
BELOW = {"least": 0.0, "allowance": 1048.0, "limit": 3000.0}
SCORES = """
input x: number
let double = x * 2
let cut = 4
let shift = 1
let other = x + 7
score raw = sum:
    tree:
        if double > cut:
            return 1
        else:
            return -1
score risk in {"a", "b"} = sigmoid of raw + shift
let chance = risk_b
let high = risk_b > 0.6
output y: text
if other < 0:
    return "a"
elif x == 0:
    return risk
elif high and chance < 1:
    return "b"
return "a"
"""


def chain(length):
    """A named decision and a main one that each read a new `let` at each branch."""
    lets = "".join(f"let a{place} = {place}\nlet b{place} = {place}\n" for place in range(length))
    inner = "".join(f"    if x < a{place}:\n        return {place}\n" for place in range(length))
    main = "".join(f"if y < b{place}:\n    return band\n" for place in range(length))
    head = "input x: number\ninput y: number\noutput z: number\n"
    return f"{head}{lets}let band:\n{inner}    return -1\n{main}return 0"


NAMES = [
    "__proto__",
    "constructor",
    "toString",
    "row",
    "_row",
    "_lets",
    "Set",
    "tax_float",
    "tax_reads",
    "tax",
]
AWKWARD_NAMES = (
    "input x: number\noutput y: number\n"
    + "".join(f"let {name} = x + {place}\n" for place, name in enumerate(NAMES[:-1]))
    + f"let tax:\n    if x > 0:\n        return {' + '.join(NAMES[:-1])}\n    return 0.1\nreturn tax * 1.1"
)
CASES = {
    "a failed guard": (TAX, {"pay": -1, "region": "N", "joined": DAY}, {"least": 0.0}),
    "an anonymous let": (TAX, {"pay": 100, "region": "N", "joined": DAY}, {"least": 0.0}),
    "the first branch": (
        TAX,
        {"pay": 1048.05, "region": "N", "joined": DAY},
        BELOW | {"taxable": 0.05, "since": DAY, "tax": 0.005},
    ),
    "a later branch": (
        TAX,
        {"pay": 5048, "region": "N", "joined": DAY},
        BELOW | {"surcharge": 0.02, "taxable": 4000.0, "northern": True, "since": DAY, "tax": 1680.0},
    ),
    "an unknown condition": (
        TAX,
        {"pay": 5048, "region": None, "joined": None},
        BELOW | {"taxable": 4000.0, "northern": None, "since": None, "tax": 1600.0},
    ),
    "a result": (
        TAX,
        {"pay": 500, "region": "S", "joined": "2025-01-01"},
        {"least": 0.0, "allowance": 1048.0, "taxable": 0.0, "since": datetime.date(2025, 1, 1)},
    ),
    "before a score": (SCORES, {"x": -8}, {"other": -1.0}),
    "a returned score": (SCORES, {"x": 0}, {"double": 0.0, "cut": 4.0, "shift": 1.0, "other": 7.0}),
    "a tested score": (
        SCORES,
        {"x": 1},
        {"double": 2.0, "cut": 4.0, "shift": 1.0, "other": 8.0, "chance": 0.5, "high": False},
    ),
    "a later guard": (
        "input x: number\nlet a = 1\nlet b = 2\nlet c = 3\noutput y: number\n"
        "require x > a\nrequire x > b\nrequire x > c\nreturn x",
        {"x": 2},
        {"a": 1.0, "b": 2.0},
    ),
    "a zero": ("input x: number\nlet z = -x\noutput y: number\nreturn z", {"x": 0}, {"z": 0.0}),
    "no let in use": ("input x: number\nlet z = -x\noutput y: number\nreturn x", {"x": 0}, {}),
    "a large tree": (
        "input x: number\nlet half = x / 2\nlet twice = x * 2\noutput y: number\n"
        + "".join(f"if half < {place}:\n    return {place}\n" for place in range(150))
        + "if twice > 0:\n    return -1\nreturn -2",
        {"x": 9},
        {"half": 4.5},
    ),
    "long chains": (
        chain(40),
        {"x": 19.5, "y": 30.5},
        {f"{stem}{place}": float(place) for place in range(32) for stem in "ab" if stem == "b" or place <= 20}
        | {"band": 20.0},
    ),
    "awkward names": (
        AWKWARD_NAMES,
        {"x": 0.5},
        {name: place + 0.5 for place, name in enumerate(NAMES[:-1])} | {"tax": 40.5},
    ),
}


def python_explain(model):
    module = {"__name__": "predict"}
    exec(model.to_python(script=False), module)
    return module["explain"]


def javascript_values(folder, model, rows):
    calls = (f"Object.entries(m.explain({parsed(row)}).values)" for row in rows)
    return list(map(dict, evaluated(folder, model, *calls)))


def as_in_json(values):
    """By their text, so that the order counts, and 1 is not taken for True."""
    return repr(json.loads(json.dumps(values, default=str), parse_int=float))


@pytest.mark.parametrize("case", CASES)
def test_the_library_and_the_python(case):
    text, row, wanted = CASES[case]
    model = treegen.parse(text)
    assert repr(model.explain([row])[0]["values"]) == repr(wanted)
    assert repr(python_explain(model)(row)["values"]) == repr(wanted)


@pytest.mark.usefixtures("node")
@pytest.mark.parametrize("case", CASES)
def test_the_javascript(case, tmp_path):
    text, row, wanted = CASES[case]
    assert as_in_json(javascript_values(tmp_path, treegen.parse(text), [row])) == as_in_json([wanted])


def names_on_the_way(node, values):
    """The names that a row reads in a tree, found by walking it."""
    names = []
    while isinstance(node, nodes.Decision):
        for branch in node.branches:
            names += names_read(branch.condition) if branch.condition else []
            if oracle.is_taken(branch, values):
                node = branch.body
                break
    scores = [result.name for result in results(node) if isinstance(result, nodes.ScoreLeaf)]
    return [*names, *names_read(*computed(node)), *scores]


def lets_used(program, row):
    values, lets = oracle._named_values(program, row), {let.name: let for let in program.lets}
    scores = {name: score for score in program.scores for name in (score.name, *oracle.number_names(score))}
    used, pending = set(), names_on_the_way(program.root, values)
    while pending:
        if (name := pending.pop()) in used:
            continue
        used.add(name)
        if name in scores:
            pending += names_tested(scores[name])
        elif name in lets and isinstance(lets[name].expression, nodes.Cases):
            pending += names_on_the_way(lets[name].expression.root, values)
        elif name in lets:
            pending += names_read(lets[name].expression)
    return {name for name in used if name in lets and not lets[name].anonymous}


def traced_alike(model, rows):
    """Hold the library to the walk and the Python to the library, and return each row's values."""
    traces = [explained.get("values", {}) for explained in model.explain(rows)]
    assert list(map(set, traces)) == [lets_used(model.program, row) for row in rows]
    explain = python_explain(model)
    assert repr([explain(row)["values"] for row in rows]) == repr(traces)
    return traces


@pytest.mark.parametrize("seed", range(30))
def test_generated_policies(seed):
    policy = Policy(seed)
    traced_alike(treegen.parse(policy.text), policy.rows())


@given(programs(scores=True))
def test_generated_ensembles(program):
    traced_alike(treegen.Model(program), rows_for(program))


@pytest.mark.usefixtures("node")
@given(seed=st.integers(0, 10**9))
def test_generated_policies_in_javascript(seed, tmp_path_factory):
    policy = Policy(seed)
    model, rows = treegen.parse(policy.text), policy.rows()
    found = javascript_values(tmp_path_factory.mktemp("module"), model, rows)
    assert as_in_json(found) == as_in_json(traced_alike(model, rows))


def test_one_of_several_outputs_uses_only_its_own():
    model = treegen.parse("let p = 1\nlet q = 2\noutput a: number\noutput b: number\nreturn a = p, b = q")
    assert model.explain([{}])[0]["values"] == {"p": 1, "q": 2}
    assert model.explain([{}], output="b")[0]["values"] == {"q": 2}


def test_a_module_with_no_let_has_empty_values():
    model = treegen.parse("input x: number\noutput y: boolean\nreturn x / 2 > 1")
    assert python_explain(model)({"x": 1})["values"] == {}
    assert "_lets" not in model.to_python() + model.to_javascript()


@pytest.mark.parametrize("target", ["python", "javascript"])
def test_the_export_grows_in_line_with_the_rules(target):
    short, long = (len(treegen.parse(chain(length)).export(target)) for length in (100, 400))
    assert long < 5 * short  # The names and numbers get longer too.


def test_the_command_shows_them_beneath_each_row(tmp_path):
    (tmp_path / "tax.rules").write_text(TAX)
    (tmp_path / "pay.csv").write_text("pay,region,joined\n-1,N,\n1048.05,,2020-02-29\n")
    lines = command("explain", "tax.rules", "pay.csv", cwd=tmp_path).stdout.splitlines()
    assert lines[1].startswith("  1  ") and lines[2] == "       least = 0"
    assert lines[3].startswith("  2  ")
    assert lines[4:] == [
        "       least = 0",
        "       allowance = 1048",
        "       limit = 3000",
        "       taxable = 0.05",
        '       since = "2020-02-29"',
        "       tax = 0.005",
    ]
    listed = json.loads(command("explain", "tax.rules", "pay.csv", "--json", cwd=tmp_path).stdout)
    assert listed[1]["values"] == BELOW | {"taxable": 0.05, "since": "2020-02-29", "tax": 0.005}


@pytest.mark.parametrize("text", [*HOSTILE_TEXTS, "\x1b[2J", "a\nb", "a\rb"], ids=ascii)
def test_the_command_shows_text_as_text(text, tmp_path):
    name = format_name(text)
    rules = f"let {name} = {json.dumps(text)}\noutput y: text\nreturn {name}"
    (tmp_path / "m.rules").write_text(rules, encoding="utf-8")
    (tmp_path / "rows.csv").write_text("x\n1\n")
    _, _, values, _ = command("explain", "m.rules", "rows.csv", cwd=tmp_path).stdout.split("\n")
    assert values == printable(values) and values.startswith(f"       {printable(name)} = ")


def test_verify_finds_a_module_whose_values_are_wrong():
    model = treegen.parse(TAX)
    assert model.verify(exports={"python": model.to_python()}).agrees
    wrong = model.to_python().replace('("limit", _as_number(limit)', '("limit", 1.0')
    assert "let limit 1, not 3000" in str(model.verify(exports={"python": wrong}))
    lacking = model.to_python().replace("_used_values(_lets(row), reads)", "{}")
    assert "values {}, not those of least" in str(model.verify(exports={"python": lacking}))
