"""A model's names, values and tests in plain words. Thresholds are never rounded."""

import datetime
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from treegen.analysis.axes import MISSING, Axis, bits
from treegen.analysis.formulas import Formula, Junction, Within
from treegen.analysis.regions import Space
from treegen.emit.labels import distinct_labels, quoted, visible
from treegen.emit.languages import language
from treegen.rules import facts
from treegen.rules.conditions import operands
from treegen.rules.nodes import And, Compare, Condition, Input, Kind, Leaf, Let, Member, Or, Program, Value
from treegen.rules.printer import format_expression
from treegen.rules.spelling import format_name, plain_value

_UNIT = re.compile(r"(.*[^_ ])[_ ](mm|cm|km|mg|g|kg|ml|ms|kwh|mph|kph|lbs|usd|eur|gbp|jpy)")
_INNER_UNDERSCORE = re.compile(r"(?<=[^\W_])_(?=[^\W_])")
_PUNCTUATION = re.compile(r'["\\,、?？→()（）]')
_LETTER = re.compile("[a-zA-Z]")
_PLAIN_NAME = re.compile(r"[^\W\d]\w*( \w+)*")
_PLURAL = re.compile(r"(?!.* (of|in) ).*[^aisu]s")
_NAME_IN_FORMULA = re.compile(r"`(?:[^`]|``)*`|[^\s()`-][^\s()`]*")
_SIGNS = {"*": "×", "/": "÷"}


class _Subject(NamedTuple):
    noun: str
    unit: str = ""


class Wording:
    """Sets of values are masks on the axes of `space`."""

    def __init__(self, program: Program, lang: str) -> None:
        self.program = program
        self.words = language(lang)
        self.space = Space(program)
        self._subjects = self._name_subjects(program.kinds)
        self._output = self._name_subjects({program.output.name: program.output.kind})[program.output.name]
        self._asks = self._own_questions()
        self._categories = {
            name: distinct_labels(_listed_categories(axis), self._is_clear_category)
            for name, axis in self.space.axes.items()
            if axis.kind == "text"
        }
        self._classes = distinct_labels(map(plain_value, facts.labels(program)), lambda _: True)

    def _can_stand_bare(self, text: str) -> bool:
        return not _PUNCTUATION.search(text) and not re.search(self.words.reserved, text)

    def _is_clear_category(self, text: str) -> bool:
        return not _LETTER.fullmatch(text) and self._can_stand_bare(text)

    def _name_subjects(self, kinds: dict[str, Kind]) -> dict[str, _Subject]:
        """`body_mass_g` becomes "body mass", in g. Names that would then read the same stay as they are."""
        labels = distinct_labels(
            kinds, lambda name: _PLAIN_NAME.fullmatch(name) and self._can_stand_bare(name)
        )
        subjects = {}
        for name, label in labels.items():
            measured = _UNIT.fullmatch(name) if label == name and kinds[name] == "number" else None
            noun, unit = measured.groups() if measured else (label, "")
            subjects[name] = _Subject(_INNER_UNDERSCORE.sub(" ", noun) if label == name else noun, unit)
        sharing = Counter(subject.noun.casefold() for subject in subjects.values())
        return {
            name: _Subject(quoted(name))
            if sharing[subject.noun.casefold()] > 1 and labels[name] == name
            else subject
            for name, subject in subjects.items()
        }

    def _own_questions(self) -> dict[str, str]:
        """The `ask` texts, with the input's name beside any that two inputs share."""
        asks = {each.name: _prose(each.ask) for each in self.program.inputs}
        asks = {name: ask + self.words.question_mark * ask[-1].isalnum() for name, ask in asks.items() if ask}
        sharing = Counter(asks.values())
        return {
            name: self.words.labelled.format(self.noun(name), ask) if sharing[ask] > 1 else ask
            for name, ask in asks.items()
        }

    # Names.

    def noun(self, name: str) -> str:
        return self._subjects[name].noun

    def _with_unit(self, subject: _Subject) -> str:
        return self.words.in_unit.format(*subject) if subject.unit else subject.noun

    def _definite(self, text: str, kind: Kind) -> str:
        """With an article, unless it is a symbol such as `x` or `x12`, or is in quotes."""
        if len(text) <= 2 or not text[0].isalpha() or text[-1].isdigit():
            return text
        is_plural = kind == "number" and _PLURAL.fullmatch(text)
        return (self.words.definite_plural if is_plural else self.words.definite).format(text)

    def definitions(self, names: Collection[str]) -> list[str]:
        """How to work out those of the names that are `let`s, after any others that they need."""
        needed, lets = set(names), []
        for let in reversed(self.program.lets):
            if let.name in needed:
                needed.update(reference.name for reference in facts.references(let.expression))
                lets.append(let)
        return [self.definition(let) for let in reversed(lets)]

    def definition(self, let: Let) -> str:
        names = {format_name(each.name): each.name for each in facts.references(let.expression)}

        def reword(match: re.Match[str]) -> str:
            token = match[0]
            return (
                self._with_unit(self._subjects[names[token]]) if token in names else _SIGNS.get(token, token)
            )

        formula = _NAME_IN_FORMULA.sub(reword, format_expression(let.expression))
        return f"{self._with_unit(self._subjects[let.name])} = {formula}"

    # Questions.

    def title(self) -> str:
        return self._open_question(self._output, self.program.output.kind)

    def own_question(self, name: str) -> str | None:
        return self._asks.get(name)

    def open_question(self, name: str) -> str:
        """The question whose answer is the value itself."""
        return self._asks.get(name) or self._open_question(self._subjects[name], self.program.kinds[name])

    def _open_question(self, subject: _Subject, kind: Kind) -> str:
        if kind == "boolean":
            return capital(self.words.flag.format(subject.noun))
        template = {"text": self.words.what, "number": self.words.how_much, "date": self.words.when}[kind]
        return template.format(self._definite(self._with_unit(subject), kind))

    def closed_question(self, axis: Axis, values: int) -> str:
        """The question to which these known values answer yes. For a boolean they include true."""
        words, ask = self.words, self._asks.get(axis.name)
        subject = self._definite(self.noun(axis.name), axis.kind)
        if values | MISSING == axis.full:
            return words.asked_is_known.format(ask) if ask else words.is_known.format(subject)
        if axis.kind == "boolean":
            return self.open_question(axis.name)
        phrase = self.phrase(axis, values)
        return words.asked_is_it.format(ask, phrase) if ask else words.is_it.format(subject, phrase)

    # Sets of values.

    def categories(self, name: str) -> dict[str, str]:
        """Each declared or tested value of a text input, with its label."""
        return self._categories[name]

    def known_values(self, declared: Input) -> str | None:
        """A hint for a number or date that lists its values, and is typed all the same."""
        if declared.kind not in ("number", "date") or not declared.values:
            return None
        return self.words.usual.format(self.words.comma.join(map(plain_value, declared.values)))

    def phrase(self, axis: Axis, mask: int) -> str:
        """Such as "at most 5, or unknown". The set is neither empty nor full."""
        words, present = self.words, mask & ~MISSING
        if not present:
            return words.unknown
        if present | MISSING == axis.full:
            return words.known
        if axis.kind == "boolean":
            text = words.yes if present == axis.cell(True) else words.no
        else:
            test = axis.condition(present)
            parts = test.operands if isinstance(test, Or) else (test,)
            text = words.or_else.join(self._stretch(axis.name, part) for part in parts)
        return text + words.or_else + words.unknown if mask & MISSING else text

    def _stretch(self, name: str, test: Condition) -> str:
        """A list of values, or a range with perhaps some values left out."""
        tests = operands(test) if isinstance(test, And) else (test,)
        bounds = [each for each in tests if isinstance(each, Compare) and each.op not in ("==", "!=")]
        if len(bounds) == len(tests):
            return self._range(name, bounds)
        last = tests[-1]
        assert isinstance(last, Compare | Member)
        listed = self.alternatives([self.value(name, value) for value in facts.tested_values(last)])
        if isinstance(last, Member) and last.negated:
            listed = self.words.none_of.format(listed)
        elif isinstance(last, Compare) and last.op == "!=":
            listed = self.words.other_than.format(listed)
        return self.words.aside.format(self._range(name, bounds), listed) if bounds else listed

    def _range(self, name: str, bounds: Sequence[Compare]) -> str:
        words = self.words
        values = [bound.value for bound in bounds]
        closed = ["=" in bound.op for bound in bounds]
        if len(bounds) == 1:
            lower, upper = (
                (words.above, words.below) if isinstance(values[0], float) else (words.after, words.before)
            )
            template = (lower if ">" in bounds[0].op else upper)[closed[0]]
        elif isinstance(first := values[0], datetime.date) and isinstance(last := values[1], datetime.date):
            values = [first + datetime.timedelta(not closed[0]), last - datetime.timedelta(not closed[1])]
            template = words.period
        else:
            template = words.between[closed[0]][closed[1]]
        return template.format(*(self.value(name, value) for value in values))

    def value(self, name: str, value: Value) -> str:
        if isinstance(value, str):
            return self._categories[name][value]
        unit = self._subjects[name].unit
        return self.words.with_unit.format(plain_value(value), unit) if unit else plain_value(value)

    def alternatives(self, texts: Sequence[str]) -> str:
        *first, last = texts
        return self.words.comma.join(first) + self.words.either + last if first else last

    def statement(self, formula: Formula) -> str:
        """Such as "age is at least 18 and home is rent"."""
        if isinstance(formula, bool):
            return self.words.always if formula else self.words.never
        if isinstance(formula, Within):
            template = self.words.labelled if formula.axis.kind == "boolean" else self.words.statement
            return template.format(self.noun(formula.axis.name), self.phrase(*formula))
        parts = []
        for part in formula.parts:
            text = self.statement(part)
            # Without brackets, an inner "or" could be read as ending the whole.
            is_loose = isinstance(part, Junction) or (formula.every and self.words.or_else in text)
            parts.append(self.words.bracketed.format(text) if is_loose else text)
        return (self.words.both if formula.every else self.words.or_else).join(parts)

    # Results.

    def answer(self, value: Value) -> str:
        text = plain_value(value)
        return self._classes.get(text, text)

    def cases(self, count: float) -> str:
        amount = f"{count:,.1f}".removesuffix(".0") if 1 <= count < 1e15 else f"{count:.2g}"
        return (self.words.case if amount == "1" else self.words.cases).format(amount)

    def evidence(self, leaf: Leaf) -> str | None:
        """Confidence and support, such as "98% of 140 cases", as far as the rule gives them."""
        if leaf.support is None:
            return None
        if leaf.counts is None:
            return self.cases(leaf.support)
        (share,) = leaf.probabilities((leaf.value,))
        return self.words.share.format(self.cases(leaf.support), percent(share))

    def reason(self, leaf: Leaf) -> str:
        return _prose(leaf.reason)

    def verdict(self, leaf: Leaf, rule: int) -> list[tuple[str, str]]:
        """The headings and texts that go under an answer at the end of a game."""
        words = self.words
        heading = words.confidence if leaf.counts else words.support
        number = words.rule.format(rule)
        reason = self.reason(leaf)
        return [
            (heading, self.evidence(leaf) or words.no_support),
            (words.reason, words.aside.format(reason, number) if reason else number),
        ]


def _prose(text: str | None) -> str:
    return visible(" ".join((text or "").split()))


def unseen(axis: Axis) -> int:
    """The cell of the categories that the model does not name."""
    return 1 << (axis.full.bit_length() - 1)


def _listed_categories(axis: Axis) -> list[str]:
    return [str(axis.pick(1 << cell)) for cell in bits(axis.full ^ MISSING ^ unseen(axis))]


def percent(share: float) -> str:
    """Never 0% or 100% unless it is exactly that."""
    rounded = round(share * 100)
    if rounded in (0, 100) and share * 100 != rounded:
        return ">99%" if rounded else "<1%"
    return f"{rounded}%"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
