"""A `Runner` for every target. Those of `verify` come from the registry; the rest read as a person would."""

import csv
import io
import re
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ElementTree
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from unittest.mock import ANY

import treegen
from tests.support import engines, oracle, workbooks
from tests.support.commands import run_in_process
from tests.support.players import Player, play_page
from tests.support.reader import READERS, Reader, Vocabulary
from treegen.emit.totals import on_totals
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Output
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.literals import plain_value
from treegen.rules.syntax.printer import format_program
from treegen.targets import TARGETS
from treegen.verify.runner import Reply, Run

SVG = "{http://www.w3.org/2000/svg}"


class RowByRow:
    """A runner whose `reader(model)` gives a function from a row to the fields of its `Reply`."""

    def __init__(self, reader, **arguments):
        self.title, self._reader = reader.__name__, partial(reader, **arguments)

    def run(self, program, rows, export=None):
        read = self._reader(treegen.Model(program))
        rows = rows.to_rows() if isinstance(rows, Table) else rows
        return Run([self._reply(place, read, row) for place, row in enumerate(rows)])

    @staticmethod
    def _reply(place, read, row):
        try:
            return Reply(place, *read(row))
        except Refusal as refusal:
            return Reply(place, error=str(refusal))


class Refusal(Exception):
    """A clear error about one row, as against a crash."""


def value_of(model, text):
    """A prediction that was read as text."""
    labels = {plain_value(label): label for label in queries.labels(model.program)}
    return labels[text] if labels else float(text)


def reference(model):
    numbers = dict(
        zip(map(id, queries.rules(model.program)), queries.rule_numbers(model.program), strict=True)
    )

    def read(row):
        value, rule = oracle.answer(model.program, row)
        return value, (numbers[id(rule)], rule.reason)

    return read


def library(model):
    def read(row):
        try:
            (explained,) = model.explain([row])
        except treegen.TableError as error:
            raise Refusal(error) from None
        labels = not model.program.outputs[1:] and model.labels
        shares = dict(zip(labels, model.predict_proba([row])[0], strict=True)) if labels else None
        return explained["prediction"], (explained["rule"], explained["reason"]), shares

    return read


def one_row(model):
    def read(row):
        try:
            return (model.predict_one(row),)
        except treegen.TableError as error:
            raise Refusal(error) from None

    return read


def printed_rules(model):
    again = treegen.parse(model.to_text())
    assert again == model
    return library(again)


def json_export(model):
    return library(treegen.parse(model.export("json")))


def workbook(model):
    """Read from its cells alone, though with the hidden original it is the very same text."""
    with tempfile.TemporaryDirectory() as folder:
        path = workbooks.exported(model, Path(folder))
        assert treegen.import_file(path).to_text() == model.to_text()
        return library(workbooks.from_cells_alone(path))


def dmn_import(model):
    """`tests/exchange/test_dmn_export.py` runs the same files on other people's engines."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.dmn").write_text(model.export("dmn"), encoding="utf-8")
        return one_row(treegen.import_file(Path(folder, "model.dmn")))


def question_script(model):
    reader = Reader(model.program, model.export("questions"))

    def read(row):
        ending = reader.follow(row)
        return reader.vocabulary.prediction(ending.answers, row | ending.totals), (ending.rule, ANY)

    return read


def terminal_game(model, yes_no):
    player = Player(model.program, yes_no)

    def read(row):
        game = player.play(row)[0]
        texts = [text for _, text in game.answers(game.now)]
        return player.vocabulary.prediction(texts), (game.now.rule, game.now.leaf.reason)

    return read


def page(model, tab, yes_no):
    opened, vocabulary = tab.open(model.export("html"), ".html"), Vocabulary(model.program)
    if yes_no:
        opened.check("#yes-no")

    def read(row):
        screen = play_page(opened, vocabulary, row)
        assert tab.faults == []
        return vocabulary.prediction(screen["answers"]), (int(screen["verdict"][-1]), ANY)

    return read


def _declarations(program):
    """The inputs and `let`s as rule text. The total of a scorecard is one more input."""
    restated = on_totals(program, "a test")
    program = replace(restated.program, outputs=(Output("_", "boolean"),), root=Leaf(True), expects=())
    text = format_program(replace(program, scores=())).partition("output _: boolean")[0]
    for name, total in restated.totals.items():
        text += f"input {name}: number\n"
        for number, sign in total.linked.items():
            text += f"score {number} = {total.score.link} of {sign} * coalesce({name}, 0)\n"
    return text


def decision_table(model):
    """Makes a rule file of each line, under the model's own declarations, and runs them all."""
    program = model.program
    lines = list(csv.DictReader(io.StringIO(model.export("table", raw=True), newline="")))
    bands, lines = [line for line in lines if not line["rule"]], [line for line in lines if line["rule"]]
    declarations = _declarations(program)

    def computing(kind, text):
        return treegen.parse(f"{declarations}output _: {kind}\nreturn {text}\n").predict_one

    def cell(line, output, row):
        suffix = f"_{output.name}" if program.outputs[1:] else ""
        if formula := line.get(f"formula{suffix}"):
            return computing(output.kind, formula)(row)
        return READERS[output.kind](line[f"prediction{suffix}"])

    tests = [computing("boolean", line["when"]) for line in lines]

    band_tests = [computing("boolean", band["when"]) for band in bands]

    def read(row):
        totals = dict.fromkeys((band["total"] for band in bands), Decimal(0))
        row = row | dict.fromkeys(totals)
        for band, test in zip(bands, band_tests, strict=True):
            totals[band["total"]] += Decimal(band["points"]) if test(row) else 0
        row = row | {name: float(total) for name, total in totals.items()}
        (line,) = (line for line, test in zip(lines, tests, strict=True) if test(row))
        cells = {output.name: cell(line, output, row) for output in program.outputs}
        return cells if program.outputs[1:] else cells[program.output.name], (
            int(line["rule"]),
            line["reason"] or None,
        )

    return read


def picture(model):
    """Reads the box of the rule that the library reaches. The conditions on the edges are not followed."""
    vocabulary, shown = Vocabulary(model.program), {}
    boxes = ElementTree.fromstring(model.export("svg")).findall(f".//{SVG}g[@class]")
    for place, box in enumerate(boxes):
        if box.get("class") != "answer":
            continue
        # In an outline, the figures stand in the box after the answer.
        lines = [text.text for each in boxes[place : place + 2] for text in each.iter(f"{SVG}text")]
        number = next(int(found[1]) for line in lines if (found := re.search(r"\brule (\d+)$", line)))
        # The tooltip starts with each answer in full. In bold, a long one wraps and may be cut short.
        several = number and model.program.outputs[1:]
        answers = box.find(f"{SVG}title").text.split("\n")[: len(model.program.outputs) if several else 1]
        bold = "".join(text.text for text in box.iter(f"{SVG}text") if text.get("font-weight") == "bold")
        if model.program.outputs[0].is_regression and re.fullmatch(r"-?[\d,]+(\.\d+)?", bold):
            # A regression's values all have the same number of decimals.
            assert bold.replace(",", "") == f"{float(answers[0]):.{len(bold.partition('.')[2])}f}"
        else:
            assert "…" in bold or bold.replace(" ", "") == "".join(answers).replace(" ", "")
        shown.setdefault(number, []).append(
            [each.partition(": ")[2] if several else each for each in answers]
        )
    script = Reader(model.program, model.export("questions")) if model.program.scores else None

    def read(row):
        number = model.explain([row])[0]["rule"]
        totals = script.follow(row).totals if script else {}
        # A rule that returns a scorecard's likelier label has two boxes: for a total up to 0, and above.
        answers = shown[number][-1 if all(total > 0 for total in totals.values()) else 0]
        return vocabulary.prediction(answers, row | totals), (number, ANY)

    return read


def _scored(model, row, score):
    """`score(folder, text)` runs a program on CSV text, in a folder that holds the model and its module."""
    text = io.StringIO()
    csv.writer(text).writerows([row, row.values()])
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.rules"))
        Path(folder, "predict.py").write_text(model.export("python"), encoding="utf-8")
        done = score(Path(folder), text.getvalue())
    assert "Traceback" not in done.stderr, done.stderr
    if done.returncode:
        raise Refusal(done.stderr)
    (scored,) = csv.DictReader(io.StringIO(done.stdout))
    return (value_of(model, scored["prediction"]),)


def predict_command(model):
    def score(folder, text):
        return run_in_process(["predict", str(folder / "model.rules"), "-"], text)

    return lambda row: _scored(model, row, score)


def python_script(model):
    def score(folder, text):
        command = [sys.executable, "-I", "-S", folder / "predict.py"]
        return subprocess.run(command, input=text, capture_output=True, encoding="utf-8")

    return lambda row: _scored(model, row, score)


def _registered(target, engine):
    return lambda request: target.new_runner(engines.database(engine))


# By name, a function of pytest's `request`. A target's runners are called NAME or NAME-VARIANT.
RUNNERS = {
    **{each.name: _registered(each, "sqlite") for each in TARGETS.values() if each.runner},
    "javascript": lambda request: request.getfixturevalue("node") and TARGETS["javascript"].new_runner(None),
    **{f"sql-{name}": _registered(TARGETS["sql"], name) for name in engines.ENGINES if name != "sqlite"},
    "reference": lambda request: RowByRow(reference),
    "library": lambda request: RowByRow(library),
    "library-one": lambda request: RowByRow(one_row),
    "rules": lambda request: RowByRow(printed_rules),
    "predict": lambda request: RowByRow(predict_command),
    "python-script": lambda request: RowByRow(python_script),
    "json": lambda request: RowByRow(json_export),
    "table": lambda request: RowByRow(decision_table),
    "xlsx": lambda request: RowByRow(workbook),
    "dmn": lambda request: RowByRow(dmn_import),
    "svg": lambda request: RowByRow(picture),
    "questions": lambda request: RowByRow(question_script),
    "questions-ask": lambda request: RowByRow(terminal_game, yes_no=False),
    "questions-ask-yes-no": lambda request: RowByRow(terminal_game, yes_no=True),
    "html": lambda request: RowByRow(page, tab=request.getfixturevalue("tab"), yes_no=False),
    "html-yes-no": lambda request: RowByRow(page, tab=request.getfixturevalue("tab"), yes_no=True),
}

# The rest take only typed rows: a database has typed its columns, and a person reads the value.
FORMS = {
    "python": ("row", "raw"),
    "library": ("row", "raw"),
    "library-one": ("row", "raw"),
    "predict": ("cells",),
    "python-script": ("cells",),
}
