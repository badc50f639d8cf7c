"""Following a printed question script as a person would: from the rendered English text alone.

All that the reader is told beforehand is what each column is called in the script. It works out plain
arithmetic from the text, and is handed the value of any other formula, whose words have their own tests.
"""

import datetime
import json
import operator
import re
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
        wording = Wording(program, "en")
        self.nouns = {wording.noun(name): name for name in program.kinds}
        self._program, self._wording = program, wording
        claims = wording.formulas.claims
        self._forms = [(re.compile(re.escape(claim.question)), name) for name, claim in claims.items()]
        for noun, name in sorted(self.nouns.items(), key=lambda pair: -len(pair[0])):
            if own := wording.own_question(name):
                own = re.escape(own)
                forms = [own, rf"{own} Is it (?P<phrase>.+)\?", rf"{own} Do you (?P<phrase>know)\?"]
            else:
                subject = rf"(?:the value of |the )?{re.escape(noun)}"
                forms = [
                    rf"What is {subject}(?: in \w+)?\?",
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

    def _with_every_input(self, row):
        return {each.name: row.get(each.name) for each in self._program.inputs}

    def prediction(self, texts, row):
        """What the shown answers come to. Each is a value, "no answer" or one of the rules' formulas."""
        outputs = self._program.outputs
        texts = texts * len(outputs) if texts == ["no answer"] else texts
        values = {}
        for place, (output, text) in enumerate(zip(outputs, texts, strict=True)):
            given = (results(rule, len(outputs))[place] for rule in queries.rules(self._program))
            formulas = {self._wording.result(each): formula for each in given for formula in computed(each)}
            if formula := formulas.get(text) or formulas.get(text.removeprefix("work out ")):
                lets = [*self._program.lets, nodes.Let(BOLD, formula)]
                values[output.name] = worked_out(lets, self._with_every_input(row))[BOLD]
            else:
                values[output.name] = None if text == "no answer" else READERS[output.kind](text_of(text))
        return values if outputs[1:] else values[outputs[0].name]

    def work_out(self, definitions, row):
        """The row with every value that the definitions give."""
        row = self._with_every_input(row)
        if lowest_version(self._program) > 1:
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
        for tag, text in rendered(markdown):
            if tag == "h2" and (heading := re.fullmatch(r"(\d+)\. (.*)", text)):
                assert int(heading[1]) == len(self.questions) + 1
                self.questions.append((heading[2], []))
            elif tag == "li" and self.questions:
                self.questions[-1][1].append(re.fullmatch(rf"((?:{QUOTED}|[^\"])*?) → (.*)", text).groups())
            elif tag == "li":
                self.definitions.append(text)
            elif BOLD in text:
                self.only_answer = text

    def follow(self, row):
        values = self.vocabulary.work_out(self.definitions, row)
        destination, asked, number = self.only_answer or "go to question 1", 0, 0
        while jump := re.fullmatch(r"go to question (\d+)", destination):
            assert int(jump[1]) > number, "a script only leads forwards"
            number, asked = int(jump[1]), asked + 1
            destination = self._choose(*self.questions[number - 1], values)
        *parts, text = destination.split(BOLD)
        return Ending(text_of(parts[1]), int(re.match(r" \(rule (\d+)", text)[1]), text, asked, parts[1::2])

    def _choose(self, question, lines, values):
        routes = dict(lines)
        assert len(routes) == len(lines), f"two lines read the same: {lines}"
        name, phrase = self.vocabulary.read(question)
        if values[name] is None:
            return routes["No" if phrase == "know" else "Don't know"]
        if "Yes" in routes:
            return routes["Yes" if self.vocabulary.yes_or_no(question, values) else "No"]
        rest = [line for line in routes if line == "Something else" or line.endswith(" or something else")]
        named = [line for line in routes if line not in ("Something else", "Don't know")]
        fitting = [line for line in named if fits(line.removesuffix(" or something else"), values[name])]
        (line,) = fitting or rest
        return routes[line]
