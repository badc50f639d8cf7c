"""The public API is importable, has real signatures, and is documented with examples that run."""

import doctest
import inspect
import pkgutil
import re
import subprocess
import sys

import pytest

import treegen
from tests.support.places import EXAMPLES
from treegen.targets import TARGETS

METHODS = {
    name: member
    for name, member in inspect.getmembers(treegen.Model)
    if inspect.isfunction(member) and not name.startswith("_")
}
FUNCTIONS = METHODS | {
    name: getattr(treegen, name) for name in ("load", "parse", "from_model", "import_file")
}
GOLF = treegen.load(EXAMPLES / "golf.rules")


@pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_names_its_parameters_and_has_an_example_that_runs(name, tmp_path, monkeypatch):
    function = FUNCTIONS[name]
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.kind is not parameter.VAR_KEYWORD or name == "export"
        assert parameter.name == "self" or re.search(rf"^ +{parameter.name}:", function.__doc__, re.MULTILINE)
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    (example,) = doctest.DocTestFinder().find(
        function, extraglobs={"load": treegen.load, "parse": treegen.parse}
    )
    results = doctest.DocTestRunner().run(example)
    assert results.attempted and not results.failed


def test_the_returned_types_are_exported():
    assert all(getattr(treegen, name) for name in treegen.__all__)
    assert isinstance(GOLF.verify(), treegen.Report)
    assert isinstance(GOLF.diff(GOLF), treegen.Difference)
    assert isinstance(GOLF.evaluate(EXAMPLES / "golf.csv"), treegen.ClassifierEvaluation)
    assert isinstance(
        treegen.parse("input x: text\noutput y: number\nreturn 1").check()[0], treegen.Diagnostic
    )


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_a_target_takes_the_options_that_the_registry_lists(target):
    listed = {option.name for option in target.options}
    emitter = inspect.signature(pkgutil.resolve_name(target.emitter))
    _, *parameters = emitter.parameters
    assert set(parameters) == (listed | {"source"} if target.names_source else listed)
    if method := getattr(GOLF, f"to_{target.name}", None):
        assert set(inspect.signature(method).parameters) == listed
        assert GOLF.export(target.name) == method()


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("cobol", {}, "choose from python, sql"),
        ("python", {"dialect": "mysql"}, "dialect goes with the target sql, not python"),
        ("sql", {"colour": 1}, "colour is not an option of the target sql"),
    ],
)
def test_export_refuses_what_it_does_not_know(name, options, words):
    with pytest.raises(treegen.ExportError, match=words):
        GOLF.export(name, **options)


def test_one_row_of_the_registry_makes_a_binary_target_with_its_own_flag(tmp_path):
    script = f"""
from treegen.cli.app import main
from treegen.targets import TARGETS, Option, Target

def emit(program, fill=0):
    return bytes([255, fill])

fill = Option("fill", int, "The second byte.", in_build=True)
TARGETS["book"] = Target("book", "Book", ".xlsx", "__main__:emit", (fill,), build_stem="rules")
for command in ("export --to book --fill 1 -o one.xlsx", "build --fill 2 --out ."):
    try:
        main([*command.split(), {str(EXAMPLES / "golf.rules")!r}])
    except SystemExit as end:
        assert not end.code
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert [(tmp_path / name).read_bytes() for name in ("one.xlsx", "rules.xlsx")] == [b"\xff\1", b"\xff\2"]


def test_a_warning_points_at_the_line_that_called_treegen():
    rows = [{"outlook": "foggy", "humidity": "high", "wind": "weak", "play": "no"}] * 20
    for call in (GOLF.predict, GOLF.evaluate, GOLF.report, lambda data: GOLF.diff(GOLF, data)):
        with pytest.warns(treegen.TreegenWarning, match="foggy") as caught:
            call(rows)
        assert {warning.filename for warning in caught} == {__file__}
