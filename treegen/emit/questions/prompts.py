"""A turn of the game as lines of text, and what a typed line means."""

import datetime
import json
import math
import re
import unicodedata
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import NamedTuple

from treegen.emit.questions.plan import Plan, PlanStep
from treegen.emit.questions.spelling import likely_meant, texts_tested
from treegen.emit.words.labels import quoted
from treegen.emit.words.wording import Wording, capital, unseen
from treegen.rules.ast.nodes import Input, Value
from treegen.rules.syntax.literals import parse_date

DONT_KNOW = "?"
BACK = "b"
STOP = "!"
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_LIST_NUMBER = re.compile("0|[1-9][0-9]{0,8}")


class Prompt(NamedTuple):
    """A turn of the game as lines of text, and what a typed line means."""

    question: str
    notes: list[str]
    read: Callable[[str], Value | None]
    """The value that a line gives, or None if it gives none."""
    advice: Callable[[str], str]
    """What to say about a line that gives none."""
    respell: Callable[[str], str | None] = lambda _: None
    """The text that a line may have been meant as."""


def is_short_year(value: Value) -> bool:
    """Whether a date looks as if its year lacked digits, as in 0025."""
    return isinstance(value, datetime.date) and value.year < 1000


def normalised(line: str) -> str:
    """Drop a line's case and outer spaces, and turn full-width characters into their ASCII forms."""
    return line.translate(_FULL_WIDTH).strip().lower()


def prompt_for(plan: Plan, asked: Input | PlanStep) -> Prompt:
    wording, words = plan.wording, plan.wording.words
    if isinstance(asked, PlanStep):
        question = wording.closed_question(asked.axis, asked.yes.values)
        notes = "\n".join(wording.definitions([asked.axis.name])).splitlines()
        return yes_or_no(wording, question, notes)
    question = wording.open_question(asked.name)
    if asked.kind == "boolean":
        return yes_or_no(wording, question, [])
    if plan.is_picked(asked):
        return _choice(wording, question, asked.name)._replace(respell=partial(_respelled, plan, asked.name))
    notes = list(filter(None, [wording.known_values(asked)]))
    if asked.kind == "text":
        return Prompt(
            question, notes, _read_text, lambda _: words.type_text, partial(_respelled, plan, asked.name)
        )
    if asked.kind == "date":
        return Prompt(
            f"{question} [YYYY-MM-DD]",
            notes,
            lambda line: parse_date(normalised(line)),
            lambda _: words.type_date,
        )
    unit = wording.typed_unit(asked.name)
    return Prompt(question, notes, partial(_read_number, unit), partial(_number_advice, wording))


def _read_text(line: str) -> str | None:
    return _unquoted(line) if line.strip().startswith('"') else line.strip() or None


def _respelled(plan: Plan, name: str, line: str) -> str | None:
    """Return the tested text that a line nearly is. Text in quotes is taken as it is."""
    text = line.strip()
    return likely_meant(text, texts_tested(plan, name)) if text and not text.startswith('"') else None


def _read_number(unit: str, line: str) -> float | None:
    text = normalised(line).removesuffix(unit).rstrip()
    return float(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def _number_advice(wording: Wording, line: str) -> str:
    words, text = wording.words, normalised(line)
    signs = [char for char in text if char == "%" or unicodedata.category(char) == "Sc"]
    advice = []
    if signs:
        advice.append(words.type_no_sign.format(signs[0]))
    if "," in text:
        advice.append(words.type_no_comma)
    return " ".join(advice) or words.type_number


def yes_or_no(wording: Wording, question: str, notes: list[str]) -> Prompt:
    words = wording.words
    meanings = dict.fromkeys(["y", "yes", "true", words.yes], True)
    meanings |= dict.fromkeys(["n", "no", "false", words.no], False)
    return Prompt(
        f"{question} [y/n]", notes, lambda line: meanings.get(normalised(line)), lambda _: words.type_yes_no
    )


def _choice(wording: Wording, question: str, name: str) -> Prompt:
    """Make the prompt that picks a category from a numbered list.

    A category that is itself a whole number is listed under that number, so no line has two meanings.
    """
    words, axis, labels = wording.words, wording.space.axes[name], wording.categories(name)
    other = str(axis.pick(unseen(axis)))
    shown = {text: quoted(text) if normalised(label) == BACK else label for text, label in labels.items()}
    shown[other] = capital(words.other)
    spare = (number for number in count(1) if str(number) not in labels)
    numbered = {int(text) if _LIST_NUMBER.fullmatch(text) else next(spare): text for text in shown}
    by_number = {str(number): numbered[number] for number in sorted(numbered)}
    by_text = (
        {words.other: other}
        | {text: text for text in labels}
        | {label: text for text, label in shown.items()}
    )

    def read(line: str) -> str | None:
        if line.strip().startswith('"') and (text := _unquoted(line)) is not None:
            return text
        if not line:
            return None
        for text in (line, line.strip()):
            if text in by_text:
                return by_text[text]
        return by_number.get(normalised(line))

    width = len(str(max(numbered)))
    notes = [f"{number:>{width}}) {shown[text]}" for number, text in by_number.items()]
    return Prompt(question, notes, read, lambda _: words.type_choice)


def _unquoted(line: str) -> str | None:
    try:
        return str(json.loads(line))
    except ValueError:
        return None
