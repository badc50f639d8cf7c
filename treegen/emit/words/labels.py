"""Showing users' names and values: on one line, so that different texts look different, and column names as
nouns.
"""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from treegen.emit.words.locales import Language
from treegen.rules.ast.nodes import Kind
from treegen.rules.syntax.literals import escape_for_xml, printable

_BLANK_LETTERS = re.compile("[\u034f\u115f\u1160\u2800\u3164\ufe00-\ufe0f]")

_UNITS = "mm|cm|km|mg|g|kg|ml|ms|kwh|mph|kph|lbs|usd|eur|gbp|jpy"
_MEASURED = re.compile(rf"(.*[^_ ])(?:(?<!\bper)(?<!_per)[_ ]({_UNITS})| ?[(（]({_UNITS})[)）])")
"""A price per kg is not in kg."""
_PLAIN = re.compile(r"[^\W\d]\w*([ .]\w+)*")
"""A name that needs no quotes. It has no hyphen, which could be read as a minus."""
_WORD_SEPARATOR = re.compile(r"(?<=[^\W_])_(?=[^\W_])|(?<=[^\W\d_]{2})[.-](?=[^\W\d_]{2})")
_SAYS_DATE = re.compile(r"(?i)date|day|time|deadline|^dob$|^.?.$|\d$")
_PLURAL = re.compile(r"(?!.* (of|in) ).*[^aisu]s")
_COUNTED = re.compile(
    r"(?i)(?!.* (of|in) |(number|num|no|n|count) )(.* )?"
    r"(second|minute|hour|day|night|week|month|year|visit|call|click|item|room|bedroom|dependent|attempt"
    r"|inquirie|(late|missed) payment)s"
)
"""Plurals that are counted. Others, such as "earnings", are amounts."""
_PARTICIPLE = re.compile(r"(?i)[a-z]{2,}[^e ]ed|paid|sent|born|sold|seen")
_ADJECTIVE = re.compile(
    rf"(?i){_PARTICIPLE.pattern}|[a-z]{{3,}}(ous|ful|less)"
    "|late|early|remote|urgent|active|overdue|online|foreign|senior|rural|urban|eligible|available|new|old"
)
_NAMED_UNIT = re.compile(rf"(?<![a-z])(?<!per[ _])({_UNITS})(?![a-z])")
_ASKED_UNIT = re.compile(r"\bin ([a-z]+|[%$€£¥])\)?[?.]")
_QUESTION = re.compile(r"\w.*\w ?[?？]")


def visible(text: str) -> str:
    """Escape whatever a terminal would obey or XML would refuse."""
    return escape_for_xml(printable(text))


def quoted(text: str) -> str:
    return visible(json.dumps(text, ensure_ascii=False))


def distinct_labels(texts: Iterable[str], can_stand_bare: Callable[[str], object]) -> dict[str, str]:
    """Label each text: with the text itself if that is clear, or else with a JSON string.

    A text that looks like another one is escaped to ASCII, so that the difference shows.
    """
    appearances = {text: _appearance(text) for text in texts}
    sharing = Counter(appearances.values())

    def label(text: str) -> str:
        if text != appearances[text] and (sharing[appearances[text]] > 1 or not appearances[text]):
            return visible(re.sub("(?<= ) ", r"\\u0020", json.dumps(text)))
        clear = text and text == text.strip() == visible(text) and not text.startswith('"')
        return text if clear and can_stand_bare(text) else quoted(text)

    return {text: label(text) for text in appearances}


def _appearance(text: str) -> str:
    """Return the text as drawn, without invisible marks, runs of spaces or compatibility forms."""
    drawn = _BLANK_LETTERS.sub("", unicodedata.normalize("NFKC", text))
    return re.sub(" +", " ", "".join(char for char in drawn if unicodedata.category(char) != "Cf"))


class ColumnTitle(NamedTuple):
    """A column's name as a noun: `body_mass_g` and `body mass (g)` are both "body mass", in g."""

    noun: str
    unit: str = ""


def column_titles(kinds: Mapping[str, Kind], words: Language) -> dict[str, ColumnTitle]:
    """Make a title for each name.

    A name stays as it is, in quotes, if it is not plain words or would read the same as another.
    """
    labels = distinct_labels(kinds, lambda _: True)
    titles = {
        name: _title(name, kinds[name], words) if label == name else ColumnTitle(label)
        for name, label in labels.items()
    }
    sharing = Counter(title.noun.casefold() for title in titles.values())
    for name, title in titles.items():
        if sharing[title.noun.casefold()] > 1 and labels[name] == name:
            titles[name] = ColumnTitle(quoted(name))
    return titles


def _title(name: str, kind: Kind, words: Language) -> ColumnTitle:
    measured = _MEASURED.fullmatch(name) if kind == "number" else None
    stem, unit = (measured[1], measured[2] or measured[3]) if measured else (name, "")
    noun = _WORD_SEPARATOR.sub(" ", stem)
    if not _PLAIN.fullmatch(noun) or re.search(words.reserved, noun):
        return ColumnTitle(quoted(name))
    if kind == "date" and not _SAYS_DATE.search(noun):
        noun = re.sub(" (at|on)$", "", noun)
        noun = (words.dated_event if _PARTICIPLE.fullmatch(noun) else words.dated).format(noun)
    return ColumnTitle(noun, unit)


def with_unit(title: ColumnTitle, words: Language) -> str:
    return words.in_unit.format(*title) if title.unit else title.noun


def definite(text: str, kind: Kind, words: Language) -> str:
    """Put the article before a noun, unless it is a symbol such as `x` or `x12`, or is in quotes."""
    if len(text) <= 2 or not text[0].isalpha() or text[-1].isdigit():
        return text
    if kind == "number" and _COUNTED.fullmatch(text):
        return words.definite_count.format(text)
    needs_noun = _ADJECTIVE.fullmatch(text) or (kind == "number" and _PLURAL.fullmatch(text))
    return (words.definite_plural if needs_noun else words.definite).format(text)


def is_adjective(noun: str) -> bool:
    """Whether a name plainly describes a case, as "late" does, and so can be asked as it is."""
    return bool(_ADJECTIVE.fullmatch(noun))


def is_plural(noun: str) -> bool:
    """Whether a name is plainly a plural, as "contents" is and "species" is not."""
    return bool(_PLURAL.fullmatch(noun)) and len(noun) > 4 and not noun.endswith(("ies", "etes", "ics"))


def unit_named(name: str, question: str) -> str:
    """Return the unit that an input's question gives, as in "…, in kg?", or that its name is."""
    question = question.lower()
    match = (
        _ASKED_UNIT.search(question) or _NAMED_UNIT.search(question) or _NAMED_UNIT.fullmatch(name.lower())
    )
    return match[1] if match else ""


def as_question(name: str) -> str | None:
    """Return the name if it is itself a question, as the columns of a survey are."""
    return visible(name) if _QUESTION.fullmatch(name) else None
