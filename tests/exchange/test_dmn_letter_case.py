"""`lower` and `upper` change A to Z, and FEEL's functions every letter. Both directions must be exact."""

import itertools
import re

import pytest

import treegen
from tests.exchange.dmn_files import answers, decision, definitions, formula, run_on_feelin, table

# With a kelvin sign, a dotted capital I, a dotless i, a long s, and the ligatures fi and st.
LETTERS = "kK\u212aiI\u0130\u0131sS\u017fßtT\ufb01\ufb06éÉσΣς?"
TEXTS = [
    None,
    "",
    " k",
    "Kiss",
    "東京",
    "A\n😀",
    *LETTERS,
    *map("".join, itertools.product("k\u212aİsßÉΣ", "iıStς")),
]
ROWS = [{"s": text} for text in TEXTS]


def imported(folder, xml):
    (folder / "file.dmn").write_text(xml, encoding="utf-8")
    return treegen.import_file(folder / "file.dmn")


def file(*decisions):
    return definitions(*decisions, inputs={"s": "string", "t": "string"})


def rules(expression, kind="boolean", lets=""):
    return treegen.parse(f"input s: text\n{lets}\noutput y: {kind}\nreturn {expression}")


FEEL = [
    'lower case(s) = "k"',
    '"KISS" != upper case(s)',
    'upper case(s) in ("SS", "ST", "FI", "É")',
    'lower case(s) in ("é", "σ", "kς", "kσ", "i\u0307", null)',
    'lower case(s) = "É"',
    'lower case(s) = lower case("ÉS")',
    'contains(lower case(s), "É")',
    'contains(lower case(s), "i")',
    'contains(upper case(s), "I")',
    'contains(upper case(s), "")',
    'starts with(upper case(s), "S")',
    'starts with(upper case(s), "SSS")',
    'ends with(upper case(s), "ST")',
    'ends with(lower case(s), "i")',
    'not(ends with(upper case(s), "T"))',
    '(if s = null then "K" else lower case(s)) in ("K", "ki")',
    'replace(lower case(s), "^ +| +$", "") = "k"',
]


def test_imported_tests_mean_what_they_do_on_feelin(node, tmp_path):
    files = [file(decision("y", formula(each))) for each in FEEL]
    cells = table(["loud"], '"KI", "SS"|1', '? != null and starts with(?, "S")|2', 'not("É")|3')
    files.append(file(decision("y", cells, "loud"), decision("loud", formula("upper case(s)"))))
    theirs = run_on_feelin(node, tmp_path, [(xml, ROWS) for xml in files])
    for xml, wanted in zip(files, theirs, strict=True):
        assert answers(imported(tmp_path, xml), ROWS) == wanted, xml


def test_overlaps_are_found_through_a_change_of_case(tmp_path):
    logic = table(["lower case(s)"], '"é"|1', '"é", "a"|2', policy="UNIQUE")
    with pytest.warns(treegen.TreegenWarning, match="rules 1 and 2"):
        model = imported(tmp_path, file(decision("y", logic)))
    assert answers(model, [{"s": "É"}, {"s": "A"}]) == [None, 2]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("lower case(s)", "can only test it against constants"),
        ("lower case(s) = lower case(t)", "can only test it against constants"),
        ('contains("abc", lower case(s))', "can only test it against constants"),
        ("string length(upper case(s))", "can only test it against constants"),
        ('upper case(lower case(s)) = "K"', "can only test it against constants"),
        ('(if t = "" then t else lower case(s)) = "k"', "can only test it against constants"),
        ('contains(lower case(s), "σ")', 'the texts whose `lower case` matches "σ"'),
        (f'lower case(s) = "{"é" * 40}"', "cannot list the texts"),
        ('lower case(replace(s, "[^ -~]", "?")) = "?"', "cannot list the texts"),
        ('replace(s, "[^ -~]", "?")', "nothing like `replace`"),
        ('replace(replace(s, "Y", "y"), "Z", "z") = "z"', "nothing like `replace`"),
    ],
)
def test_other_uses_are_refused(expression, message, tmp_path):
    with pytest.raises(treegen.ModelImportError, match=f"file.dmn:2: decision y: .*{re.escape(message)}"):
        imported(tmp_path, file(decision("y", formula(expression))))


PLAIN, MASKED, BY_LETTER = "case(s)", 'case(replace(s, "[^ -~]", "?"))', "replace(" * 26 + "s,"
EXPORTS = [
    (rules('lower(s) in {"st", "東京"}'), PLAIN),
    (rules('lower(s) == "k"'), MASKED),
    (rules('starts_with(loud, "S") or loud == "FI"', lets="let loud = upper(s)"), MASKED),
    (rules('lookup(upper(s), {"SS": 1, "KI": 2})', "number"), MASKED),
    (rules('lower(s) in {"k", "?"}'), BY_LETTER),
    (rules('lower(s) == "é"'), BY_LETTER),
    (rules("lower(s)", "text"), BY_LETTER),
    (rules("lower(upper(s)) == s"), BY_LETTER),
    (rules("length(loud)", "number", lets="let loud = upper(s)"), BY_LETTER),
    (rules("shown", "text", 'let shown:\n if upper(s) != "A":\n  return upper(s)\n return "a"'), BY_LETTER),
]


@pytest.mark.parametrize(("model", "form"), EXPORTS)
def test_the_export_is_as_short_as_it_can_be_and_comes_back(model, form, tmp_path):
    assert form in model.to_dmn()
    assert answers(imported(tmp_path, model.to_dmn()), ROWS) == answers(model, ROWS)


def test_the_export_runs_on_feelin(node, tmp_path):
    theirs = run_on_feelin(node, tmp_path, [(model.to_dmn(), ROWS) for model, _ in EXPORTS])
    for (model, _), found in zip(EXPORTS, theirs, strict=True):
        assert found == answers(model, ROWS), model.to_text()
