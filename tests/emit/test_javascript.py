"""The JavaScript target, run on Node and checked by TypeScript."""

import json
import os
import re
import shutil
import subprocess
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treegen
from tests.conformance import corpus
from tests.support.commands import treegen as command
from tests.support.node import evaluated
from tests.support.places import EXAMPLES, ROOT, absent
from tests.support.policies import Policy
from tests.support.programs import deep_program, programs, wide_program
from tests.support.stories import HOSTILE_TEXTS, PARCEL, numbered, one_rule_each
from treegen.analysis.probe import probe_rows
from treegen.emit.code.helpers import javascript_helpers
from treegen.emit.code.javascript import RESERVED, JavaScriptPrinter
from treegen.rules.ast.functions import FUNCTIONS
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.literals import format_name, json_value
from treegen.rules.syntax.parser import parse_program
from treegen.verify.code_runners import JavaScriptRunner
from treegen.verify.compare import Comparison

PENGUINS = EXAMPLES / "penguins.rules"
needs_node = pytest.mark.usefixtures("node")
pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")


def assert_agrees(program, rows=None):
    table = probe_rows(program).table if rows is None else Table.from_rows(program.inputs, rows)
    result = Comparison(program, table, 0).run(JavaScriptRunner())
    assert (result.failure, list(result.disagreements)) == (None, [])


def test_every_function_has_a_spelling_and_its_helper():
    assert JavaScriptPrinter.spellings.keys() == FUNCTIONS.keys()
    for spelling in JavaScriptPrinter.spellings.values():
        called = spelling.pattern.partition("(")[0]
        assert bool(javascript_helpers([called])) == spelling.pattern.startswith("_")


@needs_node
@given(st.integers(0, 10**9))
def test_policies_agree_with_their_oracle(seed):
    policy = Policy(seed, depth=3)
    rows = policy.rows(60)
    for reply in JavaScriptRunner().run(parse_program(policy.text), rows).replies:
        outputs, rule, reason = policy.decide(rows[reply.row])
        wanted = {
            name: value if isinstance(value, float) else json_value(value) for name, value in outputs.items()
        }
        wanted = wanted[reply.output or "out0"] if reply.output or len(wanted) == 1 else wanted
        # By their text, so that 1 is not taken for True, nor -0.0 for 0.0.
        assert repr(reply.prediction) == repr(wanted), policy.text
        assert reply.explanation in (None, (rule, reason)), policy.text


@needs_node
@given(programs())
@settings(max_examples=settings().max_examples // 2)
def test_trees_agree_with_the_evaluator(program):
    assert_agrees(program)


@needs_node
@pytest.mark.parametrize(
    "program",
    [
        deep_program,
        lambda: wide_program(500),
        lambda: numbered("input x: number", [f"x < {index}" for index in range(700)]),
        lambda: numbered(
            "input x: number\ninput t: text\ninput b: boolean",
            [f'x < {index} and t == "{index % 3}"' for index in range(120)] + ['b or t != "1" and x > 3'],
        ),
        lambda: numbered("input x: number\nlet y = --x" + " + x" * 3000, ["y > 3001"]),
        lambda: one_rule_each([*HOSTILE_TEXTS, "*/", "\u2028", "`${x}`"]),
    ],
    ids=["deep", "wide", "chain", "unknown last test", "sum", "texts"],
)
def test_awkward_shapes(program):
    assert_agrees(program())


def awkward_names():
    names = [*RESERVED, "__proto__", "constructor", "toString", "row", "_match", "predict", "a b", "*/", "é"]
    return parse_program(
        "".join(f"input {format_name(name)}: number\n" for name in names)
        + 'output `__proto__ `: number\noutput valueOf: text in {"__proto__", "constructor"}\n'
        + f'return `__proto__ ` = floor({" + ".join(map(format_name, names))}), valueOf = "__proto__"'
    )


@needs_node
def test_names_that_javascript_keeps_for_itself():
    program = awkward_names()
    assert_agrees(program, [{each.name: float(place) for place, each in enumerate(program.inputs)}])
    assert_agrees(
        parse_program(
            "input x: number\noutput __proto__: number\noutput y: number\nreturn __proto__ = x, y = 1"
        )
    )


@needs_node
def test_text_is_counted_and_compared_by_code_point():
    outputs = {
        "n: number": "length(s)",
        **{f"{f}: boolean": f"{f}(s, t)" for f in ("contains", "starts_with", "ends_with")},
    }
    program = parse_program(
        "input s: text\ninput t: text\n"
        + "".join(f"output {each}\n" for each in outputs)
        + "return "
        + ", ".join(f"{each.split(':')[0]} = {formula}" for each, formula in outputs.items())
    )
    texts = ["", "🐧", "\ud83d", "\udc27", "🐧\ud83d", "a🐧"]
    rows = [{"s": s, "t": t} for s in texts for t in texts]
    for reply in JavaScriptRunner().run(program, rows).replies:
        s, t = rows[reply.row].values()
        if not reply.output:
            assert list(reply.prediction.values()) == [len(s), t in s, s.startswith(t), s.endswith(t)]


@needs_node
@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "America/Sao_Paulo"])
def test_no_time_zone_changes_an_answer(zone, monkeypatch):
    monkeypatch.setenv("TZ", zone)
    program = parse_program(
        "input d: date\ninput e: date\noutput y: number\nreturn days(d, e) * 10 + weekday(d)"
    )
    days = list(
        map(date.fromisoformat, ["0001-01-01", "0099-03-01", "1994-12-31", "2018-11-04", "9999-12-31"])
    )
    assert_agrees(program, [{"d": d, "e": e} for d in days for e in days])


@needs_node
@pytest.mark.parametrize(
    ("kind", "missing", "known", "wrong"),
    [
        ("number", ["null", "NaN"], ["0", "-Infinity", "1n"], ['"1"', '""', "true", "[]", "undefined"]),
        ("text", ["null", "NaN"], ['""', '"NaN"'], ["7", "true", "{}", "Symbol()"]),
        ("boolean", ["null", "NaN"], ["false", "0", "1"], ["2", '"true"']),
        (
            "date",
            ["null", "NaN"],
            ['"2024-02-29"', '"2024-01-31T00:00:00.000Z"'],
            [
                '"2023-02-29"',
                '"2024-13-01"',
                '"0000-01-01"',
                '"2024-01-31T24:00"',
                '"2024-01-31\\n"',
                "new Date()",
            ],
        ),
    ],
)
def test_reading_a_value(kind, missing, known, wrong, tmp_path):
    model = treegen.parse(f"input constructor: {kind}\noutput y: boolean\nreturn constructor is missing")
    values = [*missing, *known, *wrong]
    calls = [
        *(f"m.predict({{constructor: {each}}})" for each in values),
        *(f"m.decide({each})" for each in values),
    ]
    *given, lacking = evaluated(tmp_path, model, *calls, "m.predict({})")
    refusals = [
        isinstance(each, str) and each.startswith("TypeError") and '"constructor"' in each for each in given
    ]
    wanted = [True] * len(missing) + [False] * len(known) + ["refused"] * len(wrong)
    assert [
        "refused" if refused else each for each, refused in zip(given, refusals, strict=True)
    ] == wanted * 2
    assert lacking.startswith("TypeError")


@needs_node
def test_text_with_a_time_is_the_day_that_it_shows(tmp_path):
    model = treegen.parse("input d: date\noutput y: date\nreturn d")
    moments = ["2024-02-01T12:30", "2024-02-01 00:30:15.123456789+14:00", "2024-02-01T23:30:00-0800"]
    calls = [f"m.predict({json.dumps({'d': moment})})" for moment in moments]
    assert evaluated(tmp_path, model, *calls) == ["2024-02-01"] * 3


@needs_node
def test_explain_and_probabilities_are_the_pythons(tmp_path):
    model, module = treegen.parse(PARCEL), {}
    exec(model.to_python(script=False), module)
    for row in ({"weight_kg": 2, "postcode": "N1"}, {"weight_kg": None, "postcode": "HS"}):
        calls = (f"m.explain({json.dumps(row)})", f"m.predictProba({json.dumps(row)}, 'carrier')")
        wanted = [module["explain"](row), module["predict_proba"](row, "carrier")]
        assert evaluated(tmp_path, model, *calls) == json.loads(json.dumps(wanted))
    assert "classes: carrier" in evaluated(tmp_path, model, "m.predictProba({}, 'price')")[0]


CALLER = """
import { decide, explain, predict, predictProba, type Row } from "./parcel.mjs";
const row: Row = { weight_kg: 2, postcode: null };
const carrier: "ferry" | "post" | null = predict(row).carrier;
const price: number | null = decide(2, "HS").price;
const rule: number = explain(row).rule;
// @ts-expect-error
predict({ weight_kg: "2", postcode: null });
// @ts-expect-error
predict({ weight_kg: 2 });
// @ts-expect-error
predictProba(row, "price");

import * as order from "./order.mjs";
const payload = { id: 7, customer: { age: 40, name: "Ada", address: { zip: "N1" } }, total: 5 };
order.predict(payload);
order.predict({ "customer.age": 40, "customer.address.zip": null, total: 5, coupon: undefined });
order.predict({ customer: null, total: 5, coupon: "X" });
order.decide(40, undefined, 5, undefined);
const adult: number | string | boolean | null = order.explain(payload).values.adult;
// @ts-expect-error
order.predict({ customer: { age: "40" }, total: 5 });
// @ts-expect-error
order.predict({ customer: 40, total: 5 });
// @ts-expect-error
order.predict({ customer: { age: 40 } });
"""
ORDER = """
input customer.age: number
input customer.address.zip: text optional
input total: number
input coupon: text optional
let adult = customer.age >= 18
let rate:
    if coupon == "X":
        return 0.5
    elif adult and customer.address.zip != "ZE":
        return 0.9
    return 1
output price: number
return total * rate
"""


@needs_node
def test_strict_typescript_accepts_the_modules_and_checks_their_callers(tmp_path):
    tsc = os.environ.get("TREEGEN_TSC") or shutil.which("tsc") or absent("tsc is not on the PATH")
    modules = [
        *map(corpus.program, corpus.NAMES),
        *(parse_program(Policy(seed).text) for seed in range(60)),
        *(
            awkward_names(),
            one_rule_each([*HOSTILE_TEXTS, "*/", "@type"]),
            deep_program(),
            wide_program(3000),
        ),
    ]
    called = [("parcel", parse_program(PARCEL)), ("order", parse_program(ORDER))]
    for name, program in [*enumerate(modules), *called]:
        (tmp_path / f"{name}.mjs").write_text(treegen.Model(program).to_javascript(), encoding="utf-8")
    (tmp_path / "caller.mts").write_text(CALLER)
    flags = [
        "--strict",
        "--checkJs",
        "--noEmit",
        "--target",
        "es2020",
        "--lib",
        "es2020",
        "--module",
        "nodenext",
    ]
    done = subprocess.run([tsc, *flags, *os.listdir(tmp_path)], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@needs_node
def test_the_manuals_example_runs(tmp_path):
    (example,) = re.findall(
        r"```js\n(.*?)```", (ROOT / "docs" / "javascript.md").read_text("utf-8"), re.DOTALL
    )
    command("export", PENGUINS, "--to", "javascript", "-o", tmp_path / "penguins.mjs")
    done = subprocess.run(["node", "--input-type=module", "-e", example], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@needs_node
def test_build_ships_it_when_asked_and_then_keeps_it_current(tmp_path):
    module, golf = tmp_path / "predict.mjs", EXAMPLES / "golf.rules"
    assert "JavaScript" not in command("build", PENGUINS, "-o", tmp_path).stdout and not module.exists()
    assert "JavaScript" in command("build", PENGUINS, "-o", tmp_path, "--with", "javascript").stdout
    (tmp_path / "model.rules").write_text(golf.read_text())
    command("build", tmp_path / "model.rules", "-o", tmp_path)
    assert "outlook" in module.read_text()


@needs_node
def test_verify_finds_a_changed_or_broken_module(tmp_path):
    assert "JavaScript" in command("verify", PENGUINS, "--with", "javascript").stdout
    module, text = tmp_path / "predict.mjs", treegen.load(PENGUINS).to_javascript()
    for edited, complaint in ((text.replace("206.5", "207"), "probe row"), (text + "}", "SyntaxError")):
        module.write_text(edited)
        assert complaint in command("verify", PENGUINS, "--javascript", module, expect=1).stdout


def test_without_node_the_check_is_refused_and_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "needs Node" in command("build", PENGUINS, "-o", tmp_path, "--with", "javascript", expect=2).stderr
    assert not os.listdir(tmp_path)
    assert "--with takes javascript, not 'js'" in command("verify", PENGUINS, "--with", "js", expect=2).stderr
