"""Following a printed question script as a person would: from the rendered English text alone.

All that the reader is told beforehand is what each column is called in the script. It works out plain
arithmetic from the text, and is handed the value of any other formula, whose words have their own tests.
"""

import datetime
import json
import math
import operator
import re
from typing import NamedTuple

from markdown_it import MarkdownIt

from treegen.emit.words.wording import Wording
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed, results
from treegen.rules.runtime.row_expressions import compile_expression, from_portable, to_portable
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


class Number:
    """Arithmetic as the script explains it: unknown if a part is, or after dividing by zero."""

    def __init__(self, value):
        self.value = math.nan if value is None else float(value)

    def __neg__(self):
        return Number(-self.value)

    def __add__(self, other):
        return Number(self.value + other.value)

    def __sub__(self, other):
        return Number(self.value - other.value)

    def __mul__(self, other):
        return Number(self.value * other.value)

    def __truediv__(self, other):
        return Number(self.value / other.value if other.value else None)


class Vocabulary:
    """Reads a question: the name that it is about, and the words for which the answer is yes, if any."""

    def __init__(self, program):
        wording = Wording(program, "en")
        self.nouns = {wording.noun(name): name for name in program.kinds}
        self._program, self._wording = program, wording
        self._lets = {
            let.name: compile_expression(let.expression)
            for let in program.lets
            if lowest_version(program) > 1
        }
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

    def _held(self, row):
        held = {each.name: to_portable(row.get(each.name), each.kind) for each in self._program.inputs}
        for let in self._program.lets:
            held[let.name] = (self._lets.get(let.name) or compile_expression(let.expression))(held)
        return held

    def prediction(self, texts, row):
        """What the shown answers come to. Each is a value, "no answer" or one of the rules' formulas."""
        outputs = self._program.outputs
        texts = texts * len(outputs) if texts == ["no answer"] else texts
        values = {}
        for place, (output, text) in enumerate(zip(outputs, texts, strict=True)):
            given = (results(rule, len(outputs))[place] for rule in queries.rules(self._program))
            formulas = {self._wording.result(each): formula for each in given for formula in computed(each)}
            if formula := formulas.get(text) or formulas.get(text.removeprefix("work out ")):
                values[output.name] = from_portable(
                    compile_expression(formula)(self._held(row)), formula.kind
                )
            else:
                values[output.name] = None if text == "no answer" else READERS[output.kind](text_of(text))
        return values if outputs[1:] else values[outputs[0].name]

    def work_out(self, definitions, row):
        """The row with every value that the definitions give."""
        if self._lets:
            return {
                name: from_portable(held, self._program.kinds[name]) for name, held in self._held(row).items()
            }
        values = dict(row)
        nouns = "|".join(map(re.escape, sorted(self.nouns, key=len, reverse=True)))
        named = rf"({nouns})(?: in \w+)?"
        term = rf"{named}|\d[\d.e-]*"

        def operand(match):
            return f"Number({str(values[self.nouns[match[1]]] or 0) if match[1] else match[0]!r})"

        for definition in definitions:
            if match := re.fullmatch(rf"{named} = (.*)", definition):
                parts = [self.nouns[noun] for noun in re.findall(term, match[2]) if noun]
                code = re.sub(term, operand, match[2]).replace("×", "*").replace("÷", "/")
                result = math.nan if any(values[part] is None for part in parts) else eval(code).value
                values[self.nouns[match[1]]] = None if math.isnan(result) else result
        return values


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
