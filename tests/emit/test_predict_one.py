"""`Model.predict_one` runs the emitted module in the caller's process."""

import ast
import builtins
import copy
import json
import keyword
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import treegen
from tests.conformance import corpus
from tests.support.places import EXAMPLES
from tests.support.programs import deep_program, rows_for, wide_program
from tests.support.stories import HOSTILE_TEXTS
from treegen.rules.syntax.literals import format_name

pytestmark = pytest.mark.filterwarnings("ignore:.*unseen by the model")

# Each would raise, or break the module, if it got out of its quotes, its comment or its identifier.
CODE_LIKE = [
    "1/0",
    "x=1/0",
    '"+str(1/0)+"',
    "'+str(1/0)+'",
    '"""+str(1/0)+"""',
    '\\"+str(1/0)#',
    "ends in \\",
    "{1/0}",
    "\\N{DIGIT ONE}",
    "# coding: utf-7",
    *(f"a{line_break}raise SystemExit" for line_break in ("\n", "\r", "\f", "\x85", "\u2028")),
]
MODULE_NAMES = [
    *("decide", "predict", "explain", "Rule", "Condition", "INPUTS", "LABELS", "row", "math", "datetime"),
    *("_match", "_RULES", "_NAN", "_number", "_number_only", "_part1", "__builtins__", "__debug__"),
    *("isinstance", "str", "float", "ｄｅｃｉｄｅ", "ｉｆ"),
    *keyword.kwlist,
]


@pytest.mark.parametrize("text", CODE_LIKE + HOSTILE_TEXTS, ids=ascii)
def test_text_in_the_rules_stays_text(text):
    name, output, quoted = format_name(text), format_name(f"{text} out"), json.dumps(text)
    model = treegen.parse(
        f"input {name}: text\noutput {output}: text\n"
        f"if {name} == {quoted}:\n    return {quoted} because {quoted}\n"
        f'if contains({name}, {quoted}):\n    return {name}\nreturn "other"\n'
    )
    answers = [model.predict_one({text: value}) for value in (text, text * 2, None)]
    assert answers == [text, text * 2, "other"]
    with pytest.raises(treegen.TableError, match="the row has no column"):
        model.predict_one({})


@pytest.mark.parametrize("file_name", ["a\nraise SystemExit #.rules", '"""+1 #.rules', "coding=utf-7.rules"])
def test_the_name_of_the_file_stays_text(file_name, tmp_path):
    (tmp_path / file_name).write_text("input x: number\noutput y: number\nreturn x + 1\n")
    model, module = treegen.load(tmp_path / file_name), {}
    exec(model.to_python(script=False).encode(), module)
    assert model.predict_one({"x": 1}) == module["predict"]({"x": 1}) == 2


@pytest.mark.parametrize("padding", [0, 150], ids=["few rules", "many rules"])
def test_an_input_may_have_a_name_that_the_module_uses(padding):
    names = list(map(format_name, MODULE_NAMES))
    declarations = "".join(f"input {name}: number\n" for name in names)
    tests = [f"{name} > 0" for name in names] + [f"decide < -{number}" for number in range(padding)]
    arms = "".join(f"if {test}:\n    return {number}\n" for number, test in enumerate(tests))
    model = treegen.parse(f"{declarations}output y: number\n{arms}return -1\n")
    zeros = dict.fromkeys(model.inputs, 0)
    assert [model.predict_one(zeros | {name: 1}) for name in model.inputs] == list(range(len(names)))


def test_a_set_may_have_a_name_that_the_module_uses():
    model = treegen.parse(
        'input x: text\noutput y: boolean\nlet IF = {"a", "b"}\nif x in IF:\n    return true\nreturn false\n'
    )
    assert [model.predict_one({"x": x}) for x in "abc"] == [True, True, False]


def many_inputs():
    declarations = "".join(f"input x{number}: number\n" for number in range(1000))
    total = " + ".join(f"x{number}" for number in range(1000))
    return treegen.parse(f"{declarations}output y: number\nreturn {total}\n").program


@pytest.mark.slow
@pytest.mark.parametrize("build", [deep_program, wide_program, many_inputs])
def test_extreme_models_agree_with_predict(build):
    model = treegen.Model(build())
    rows = rows_for(model.program, 30, infinities=False)
    expected = [answer if answer == answer else None for answer in model.predict(rows).tolist()]
    assert list(map(model.predict_one, rows)) == expected


def test_a_model_that_has_predicted_can_be_pickled_and_copied():
    model, row = (
        treegen.load(EXAMPLES / "golf.rules"),
        {"outlook": "overcast", "humidity": None, "wind": None},
    )
    before = pickle.dumps(model)
    assert model.predict_one(row) == "yes"
    assert pickle.dumps(model) == before
    assert pickle.loads(before).predict_one(row) == copy.deepcopy(model).predict_one(row) == "yes"


def test_threads_may_share_a_model_from_its_first_call():
    model = treegen.parse("input x: number\noutput y: number\nif x < 0:\n    return 0\nreturn round(x / 2)\n")
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(model.predict_one, [{"x": 2 * half} for half in range(500)]))
    assert answers == list(range(500))


@pytest.mark.parametrize("script", [False, True])
def test_a_module_defines_each_name_that_it_reads_and_reads_each_import(script):
    for name in corpus.NAMES:
        nodes = list(ast.walk(ast.parse(treegen.parse(corpus.text(name)).to_python(script=script))))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        read = {node.id for node in names if isinstance(node.ctx, ast.Load)}
        imported = {node.name for node in nodes if isinstance(node, ast.alias)} - {"annotations"}
        defined = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        defined |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        defined |= {
            n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler)
        }
        assert imported <= read <= {*imported, *defined, *dir(builtins)}, name
