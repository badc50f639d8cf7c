"""Following a printed question script as a person would: from the rendered English text alone.

All that the reader is told beforehand is what each column is called in the script. It works out plain
arithmetic from the text, and is handed the value of any other formula, whose words have their own tests.
"""

import datetime
import json
import operator
import re
from decimal import Decimal, localcontext
from functools import partialmethod
from typing import NamedTuple

from markdown_it import MarkdownIt

from tests.support import oracle
from treegen.emit.words.wording import Wording
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import computed, results
from treegen.rules.runtime.decimals import lets_in_decimals
from treegen.rules.syntax.printer import lowest_version

QUOTED = r'"(?:[^"\\]|\\.)*"'
BOUNDS = {
    "less than": operator.lt,
    "before": operator.lt,
    "at most": operator.le,
    "on or before": operator.le,
    "to": operator.le,
    "more than": operator.gt,
    "after": operator.gt,
    "at least": operator.ge,
    "on or after": operator.ge,
    "from": operator.ge,
}
READERS = {
    "number": float,
    "text": str,
    "boolean": {"true": True, "false": False}.__getitem__,
    "date": datetime.date.fromisoformat,
}
BOLD = "\x00"


class Ending(NamedTuple):
    answer: str
    rule: int
    text: str
    asked: int
    answers: list
    """One for each output, or just one for a guard."""
    totals: dict
    """What the points of each scorecard came to."""


def rendered(markdown):
    """(tag, text) for each heading, paragraph and list item. Marks bold, and fails on any other markup."""
    blocks = []
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    for before, token in zip([None, *tokens], tokens, strict=False):
        assert token.tag in ("", "h1", "h2", "p", "ul", "li"), token
        assert token.type != "html_block", token
        if token.type == "inline":
            assert {child.type for child in token.children} <= {"text", "strong_open", "strong_close"}, token
            text = "".join(child.content if child.type == "text" else BOLD for child in token.children)
            blocks.append(("li" if token.level >= 3 else before.tag, text))
    return blocks


def text_of(label):
    return json.loads(label) if label.startswith('"') else label


def fits(phrase, value):
    """Whether a known value fits words such as "more than 1 but at most 5 (not 3), or 7"."""
    if isinstance(value, str):
        negated = re.match("not |anything but ", phrase)
        labels = re.findall(rf"({QUOTED}|.+?)(?:, or |, | or |$)", phrase[negated.end() if negated else 0 :])
        return (value in map(text_of, labels)) != bool(negated)
    read = datetime.date.fromisoformat if isinstance(value, datetime.date) else float

    def fits_stretch(stretch):
        if aside := re.fullmatch(r"(.*) \((.*)\)", stretch):
            return fits_stretch(aside[1]) and fits_stretch(aside[2])
        if bounds := re.findall(rf"\b({'|'.join(BOUNDS)}) (\S+)", stretch):
            return all(BOUNDS[words](value, read(limit)) for words, limit in bounds)
        listed = [read(each) for each in re.findall(r"-?\d[\d.e-]*", stretch)]
        return (value in listed) != stretch.startswith(("not ", "anything but "))

    return any(map(fits_stretch, phrase.lower().split(", or ")))


class Formula:
    """Arithmetic as the script writes it, made into an expression by Python's own operators."""

    def __init__(self, expression):
        self.expression = expression

    def _with(self, sign, other):
        return Formula(nodes.Call(sign, (self.expression, other.expression)))

    __add__, __sub__ = partialmethod(_with, "+"), partialmethod(_with, "-")
    __mul__, __truediv__ = partialmethod(_with, "*"), partialmethod(_with, "/")

    def __neg__(self):
        if isinstance(self.expression, nodes.Constant):
            return Formula(nodes.Constant(-self.expression.value))
        return Formula(nodes.Call("negate", (self.expression,)))


def worked_out(lets, row):
    """The row with the value of each `let`."""
    values = dict(row)
    for let in lets_in_decimals(lets, row):
        values[let.name] = oracle.compute(let.expression, values)
    return values


class Vocabulary:
    """Reads a question: the name that it is about, and the words for which the answer is yes, if any."""

    def __init__(self, program):
        wording = Wording(program, "en", "a test")
        program = wording.program if wording.totals else program
        self.nouns = {wording.noun(name): name for name in (*program.kinds, *wording.totals)}
        self._program, self._wording = program, wording
        claims = wording.formulas.claims
        self._forms = [(re.compile(re.escape(claim.question)), name) for name, claim in claims.items()]
        for noun, name in sorted(self.nouns.items(), key=lambda pair: -len(pair[0])):
            if own := wording.own_question(name):
                own = re.escape(own)
                forms = [own, rf"{own} Is it (?P<phrase>.+)\?", rf"{own} Do you (?P<phrase>know)\?"]
            else:
                subject = rf"(?:the value of |the number of |the )?{re.escape(noun)}"
                forms = [
                    rf"What (?:is|are) {subject}(?: in \w+)?\?",
                    rf"Is {subject} (?P<phrase>.+)\?",
                    rf"Do you (?P<phrase>know) {subject}\?",
                    rf"(?i:{re.escape(noun)})\?",
                ]
            self._forms += [(re.compile(form), name) for form in forms]

    def read(self, question):
        for form, name in self._forms:
            if match := form.fullmatch(question):
                return name, match.groupdict().get("phrase")
        raise AssertionError(f"cannot tell what this asks: {question}")

    def yes_or_no(self, question, values):
        name, phrase = self.read(question)
        value = values[name]
        if value is None:
            return None
        return value if phrase is None else phrase == "know" or fits(phrase, value)

    def is_total(self, noun):
        return self.nouns.get(noun) in self._wording.totals

    def _with_every_input(self, row):
        """The inputs, any totals that the row holds too, and what their links make of those."""
        values = {each.name: row.get(each.name) for each in self._program.inputs}
        for name, total in self._wording.totals.items():
            values[name] = row.get(name)
            for number, sign in total.linked.items():
                odds = None if values[name] is None else oracle.exp(sign * values[name])
                values[number] = odds and (odds if total.score.link == "exp" else odds / (1 + odds))
        return values

    def prediction(self, texts, row=None):
        """What the shown answers come to. Each is a value, "no answer" or, given the row, a formula."""
        outputs = self._program.outputs
        texts = texts * len(outputs) if texts == ["no answer"] else texts
        values = {}
        for place, (output, text) in enumerate(zip(outputs, texts, strict=True)):
            given = (results(rule, len(outputs))[place] for rule in queries.rules(self._program))
            formulas = {self._wording.result(each): formula for each in given for formula in computed(each)}
            if row is not None and (formula := formulas.get(text.removeprefix("work out "))):
                lets = [*self._program.lets, nodes.Let(BOLD, formula)]
                values[output.name] = worked_out(lets, self._with_every_input(row))[BOLD]
            else:
                values[output.name] = None if text == "no answer" else READERS[output.kind](text_of(text))
        return values if outputs[1:] else values[outputs[0].name]

    def work_out(self, definitions, row):
        """The row with every value that the definitions give."""
        said = (definition.rpartition(" = ") for definition in definitions)
        totals = {self.nouns[noun]: float(text) for noun, _, text in said if self.is_total(noun)}
        row = self._with_every_input(row | totals)
        if self._wording.totals or lowest_version(self._program) > 1:
            return worked_out(self._program.lets, row)
        nouns = "|".join(map(re.escape, sorted(self.nouns, key=len, reverse=True)))
        named = rf"({nouns})(?: in \w+)?"
        term = rf"{named}|\d[\d.e-]*"

        def operand(match):
            part = f"Reference({self.nouns[match[1]]!a})" if match[1] else f"Constant(float({match[0]!r}))"
            return f"Formula(nodes.{part})"

        lets = []
        for definition in definitions:
            if match := re.fullmatch(rf"{named} = (.*)", definition):
                code = re.sub(term, operand, match[2]).replace("×", "*").replace("÷", "/")
                lets.append(nodes.Let(self.nouns[match[1]], eval(code).expression))
        return worked_out(lets, row)


class Reader:
    def __init__(self, program, markdown):
        self.vocabulary = Vocabulary(program)
        self.questions, self.definitions, self.only_answer = [], [], None
        self.starts, self.notes, caption = {}, [], None
        for tag, text in rendered(markdown):
            if tag == "h2" and (heading := re.fullmatch(r"(\d+)\. (.*)", text)):
                assert int(heading[1]) == len(self.questions) + 1
                self.questions.append((heading[2], []))
            elif tag == "li" and self.questions:
                line, destination = re.fullmatch(rf"((?:{QUOTED}|[^\"])*?) → (.*)", text).groups()
                if points := re.match(r"([-+]?[\d.e+-]+) points", destination):
                    destination = (self.vocabulary.nouns[caption], Decimal(points[1]))
                self.questions[-1][1].append((line, destination))
            elif tag == "li":
                self.definitions.append(text)
            elif BOLD in text:
                self.only_answer = text
            elif starts := re.findall(r"The (point total.*?) starts at (\S+) points", text):
                self.starts = {self.vocabulary.nouns[noun]: Decimal(start) for noun, start in starts}
                caption = starts[0][0]
                self._first_arrow = re.search(r"From question (\d+) on", text)
            elif adding := re.fullmatch(r"Add to the (.*):", text):
                caption = adding[1]
            elif tag == "p":
                self.notes.append(text)

    def _add_up(self, row):
        """The totals, and the number of questions before the first arrow."""
        if not self.starts:
            return {}, 0
        values, totals = self.vocabulary.work_out(self.definitions, row), dict(self.starts)
        opening = self.questions[: int(self._first_arrow[1]) - 1 if self._first_arrow else None]
        for question, lines in opening:
            for name in dict.fromkeys(total for _, (total, _) in lines):
                own = [(line, points) for line, (total, points) in lines if total == name]
                with localcontext(prec=1000):
                    totals[name] += self._choose(question, own, values)
        return {name: float(total) for name, total in totals.items()}, len(opening)

    def follow(self, row):
        totals, asked = self._add_up(row)
        values = self.vocabulary.work_out(self.definitions, row | totals)
        destination, number = self.only_answer or f"go to question {asked + 1}", asked
        while jump := re.fullmatch(r"go to question (\d+)", destination):
            assert int(jump[1]) > number, "a script only leads forwards"
            number, asked = int(jump[1]), asked + 1
            destination = self._choose(*self.questions[number - 1], values)
        *parts, text = destination.split(BOLD)
        rule = int(re.match(r" \(rule (\d+)", text)[1])
        return Ending(text_of(parts[1]), rule, text, asked, parts[1::2], totals)

    def _choose(self, question, lines, values):
        routes = dict(lines)
        assert len(routes) == len(lines), f"two lines read the same: {lines}"
        question = re.sub(r"^Look back at your answer to question \d+: ", "", question)
        name, phrase = self.vocabulary.read(question)
        if values[name] is None:
            return routes["No" if phrase == "know" else "Don't know"]
        if "Known" in routes:
            return routes["Known"]
        if "Yes" in routes:
            return routes["Yes" if self.vocabulary.yes_or_no(question, values) else "No"]
        rest = [line for line in routes if line == "Something else" or line.endswith(" or something else")]
        named = [line for line in routes if line not in ("Something else", "Don't know")]
        fitting = [line for line in named if fits(line.removesuffix(" or something else"), values[name])]
        (line,) = fitting or rest
        return routes[line]
