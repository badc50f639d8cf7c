"""`treegen diff` on the files that `import` takes."""

import json
import pickle
from pathlib import Path

import pytest

from tests.support.commands import treegen
from tests.support.places import EXAMPLES

pytestmark = pytest.mark.usefixtures("scratch_folder")

GOLF = EXAMPLES / "golf.rules"
QUERY = "SELECT CASE WHEN age < {} THEN 'young' ELSE 'old' END AS {} FROM people"
RULES = 'input age: number\noutput band: text\nif age < 25:\n    return "young"\nreturn "old"\n'


def write(name: str, text: str) -> str:
    Path(name).write_text(text, encoding="utf-8")
    return name


def test_two_queries_are_compared_and_their_summaries_go_to_standard_error():
    old, new = write("old.sql", QUERY.format(25, "band")), write("new.sql", QUERY.format(21, "band"))
    done = treegen("diff", old, new, "--dialect", "postgres", "--type", "age=float", "--json", expect=1)
    assert json.loads(done.stdout)["edits"] == [
        {"where": "rule 1", "kind": "changed", "old": "age < 25", "new": "age < 21"}
    ]
    assert "old.sql: Imported band" in done.stderr and "new.sql: Imported band" in done.stderr


def test_a_query_on_either_side_of_rules_with_a_table():
    query, rules = write("q.sql", QUERY.format(21, "band")), write("m.rules", RULES)
    table = write("people.csv", "age\n20\n22\n30\n")
    for files in ((query, rules), (rules, query)):
        done = treegen("diff", *files, "--data", table, "--flipped", "out.csv", "--force", expect=1)
        assert "1 of 3 rows flips" in done.stdout
        assert Path("out.csv").read_text().splitlines()[1].startswith("22,")


def test_each_query_can_have_its_own_dialect_and_column():
    other = ", CASE WHEN age > 1 THEN 1 END AS other FROM"
    old = write("old.sql", QUERY.format(25, "`a b`").replace(" FROM", other))
    new = write("new.sql", QUERY.format(25, '"c d"').replace(" FROM", other))
    flags = ["--dialect", "mysql", "--dialect", "postgres", "--type", "age=float"]
    done = treegen("diff", old, new, *flags, "--import-target", "a b", "--import-target", "c d")
    assert "The models are equivalent" in done.stdout


def test_the_error_of_an_import_names_the_flag_of_diff():
    query = write("q.sql", "SELECT age + 1 AS older FROM people")
    message = treegen("diff", query, query, expect=2).stderr
    assert "--import-target" in message and " --target" not in message


@pytest.mark.parametrize("form", ["dmn", "xlsx", "json"])
def test_an_export_is_equivalent_to_its_rules(form):
    treegen("export", GOLF, "--to", form, "-o", f"golf.{form}")
    done = treegen("diff", GOLF, f"golf.{form}")
    assert "The models are equivalent" in done.stdout
    assert "export" not in done.stderr


def test_a_pickle_is_loaded_only_if_it_is_trusted():
    from sklearn.tree import DecisionTreeClassifier

    fitted = DecisionTreeClassifier().fit([[20], [30]], ["young", "old"])
    Path("model.bin").write_bytes(pickle.dumps(fitted))
    rules = write("m.rules", RULES)
    assert "--trust-pickle" in treegen("diff", "model.bin", rules, expect=2).stderr
    done = treegen("diff", "model.bin", rules, "--trust-pickle", "--names", "age", expect=1)
    assert "The models differ" in done.stdout


@pytest.mark.peer
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_saved_ensemble_is_equivalent_to_its_import(library):
    module = pytest.importorskip(library)
    rows, labels = [[float(age)] for age in range(100)], [int(age > 40) for age in range(100)]
    if library == "lightgbm":
        path = "model.txt"
        module.LGBMClassifier(n_estimators=2, verbose=-1).fit(rows, labels).booster_.save_model(path)
    else:
        path = "model.json"
        module.XGBClassifier(n_estimators=2).fit(rows, labels).save_model(path)
    flags = ["--names", "age", "--labels", "young,old"]
    treegen("import", path, *flags, "-o", f"{library}.rules")
    assert treegen("diff", path, f"{library}.rules", *flags).stdout.startswith("The models are equivalent")


@pytest.mark.parametrize(
    ("files", "flags", "message"),
    [
        (["m.rules", "m.rules"], ["--dialect", "mysql"], "--dialect goes with neither m.rules nor m.rules"),
        (["q.sql", "m.rules"], ["--labels", "a,b"], "--labels goes with neither q.sql nor m.rules"),
        (["q.sql", "m.rules"], ["--import-target", "a"] * 2, "--import-target does not go with m.rules"),
        (["q.sql", "q.sql"], ["--dialect", "mysql"] * 3, "once for both files, or once for each"),
    ],
)
def test_a_flag_that_fits_no_file_is_refused(files, flags, message):
    write("q.sql", QUERY.format(25, "band")), write("m.rules", RULES)
    assert message in treegen("diff", *files, *flags, expect=2).stderr


def test_a_narrow_encoding_gets_a_plain_arrow(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    old, new = write("old.rules", RULES), write("new.rules", RULES.replace('"old"', '"老\\u001b"'))
    done = treegen("diff", old, new, expect=1, process=True)
    assert '    rule 2 (else): "old" -> "\\u8001\\u001b"\n' in done.stdout
