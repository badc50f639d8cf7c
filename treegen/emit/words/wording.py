"""A model's names, values and tests in plain words. Thresholds are exact, except `for_reading`."""

import copy
import datetime
import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, assert_never

from treegen.analysis.solver.axes import MISSING_BIT, Axis, bits
from treegen.analysis.solver.formulas import Formula, Junction, Within
from treegen.analysis.solver.regions import Space
from treegen.emit.totals import OnTotals, Total, on_totals
from treegen.emit.words.formulas import FormulaWords, word_test
from treegen.emit.words.labels import (
    ColumnTitle,
    as_question,
    column_titles,
    definite,
    distinct_labels,
    is_adjective,
    is_plural,
    unit_named,
    visible,
    with_unit,
)
from treegen.emit.words.locales import language
from treegen.emit.words.numbers import short_test
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import atoms
from treegen.rules.ast.expressions import as_tree, computed, parts, results
from treegen.rules.ast.limits import MAX_LISTED_CHOICES
from treegen.rules.ast.nodes import Kind, Program, Value
from treegen.rules.notes import noted_weighting
from treegen.rules.options import positive_class
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.stamp import has_stale_counts
from treegen.rules.syntax.literals import format_percent, plain_value

_PUNCTUATION = re.compile(r'["\\,、?？→()（）]')
_LETTER = re.compile("[a-z]")
_YES_AND_NO = ({"yes", "no"}, {"y", "n"}, {"true", "false"})
_POSITIVE = ("yes", "y", "true", "1")
_MAX_LISTED = 8
"""If more categories than this share a branch with the unseen ones, they are not listed."""


class RangeEnd(NamedTuple):
    """One end of a range."""

    is_upper: bool
    is_closed: bool
    value: str


class Wording:
    """Words for one model in one language. A set of values is a bit mask on an axis of `space`."""

    def __init__(self, program: Program, lang: str, target: str | None = None) -> None:
        """Given the `target` in which people will follow the rules, word them `on_totals`."""
        self.has_stale_counts = has_stale_counts(program)
        self._written = program
        restated = OnTotals(program, {}, []) if target is None else on_totals(program, target)
        self.totals, self.rule_numbers = restated.totals, restated.rule_numbers
        self._paper_test = restated.paper_test
        self.program = program = _with_shipped_values(restated.program)
        self.kinds: dict[str, Kind] = program.kinds | {
            name: "number" for score in program.scores for name in number_names(score)
        }
        """The type of every input, `let` and number of a score."""
        self.words = language(lang)
        self.space = _space(program)
        self.formulas, self._titles = self._word_names()
        self._outputs = column_titles({output.name: output.kind for output in program.outputs}, self.words)
        self._main = next((n for n, output in enumerate(program.outputs) if not output.is_regression), 0)
        self.main_output = queries.each_output(program)[self._main]
        """The output whose classes give the colours and the confidence: the first that has any."""
        self.outcome = self.main_output.output.outcome
        """What that output's counts are of, if its classes are actions."""
        self._translations = dict(
            zip(language("en").learned_reasons, self.words.learned_reasons, strict=True)
        )
        self._asks = self._own_questions()
        self._categories = {
            name: distinct_labels(_listed_categories(axis), self._is_clear_category)
            for name, axis in self.space.axes.items()
            if axis.kind == "text"
        }
        labels = (label for single in queries.each_output(program) for label in queries.labels(single))
        self._classes = distinct_labels(map(plain_value, labels), self._is_clear_class)
        self.predicts_yes_or_no = len(program.outputs) == 1 and _are_yes_and_no(self._classes)

    def for_reading(self) -> "Wording":
        """Return this wording with imported thresholds shortened, for text that nobody decides by."""
        reading = copy.copy(self)
        reading._paper_test = self._short_test
        return reading

    def _short_test(self, test: nodes.Atom) -> nodes.Atom:
        axis = self.space.axes.get(test.name)
        return self._paper_test(test) if axis is None or test.name in self.totals else short_test(test, axis)

    def rounds_thresholds(self) -> bool:
        """Whether any threshold of the rules is worded shorter than it is."""
        tests = (test for test in queries.used_tests(self.program) if test.name not in self.totals)
        return any(self._paper_test(test) != test for test in tests)

    def _word_names(self) -> tuple[FormulaWords, dict[str, ColumnTitle]]:
        """Give every name a title. That of an anonymous `let` is its formula."""
        program = self.program
        named = {name: kind for name, kind in self.kinds.items() if name not in program.anonymous}
        titles = self._with_chances(column_titles(named, self.words))
        is_taken = any(title.noun.casefold() == self.words.total for title in titles.values())
        for name, total in self.totals.items():
            noun = self.words.total
            if is_taken or len(self.totals) > 1:
                noun = self.words.total_for.format(titles[total.shown].noun)
            titles[name] = ColumnTitle(noun)
        formulas = FormulaWords(program, self.words, titles, self._paper_test)
        return formulas, titles | {name: ColumnTitle(formulas.noun(name)) for name in program.anonymous}

    def _with_chances(self, titles: dict[str, ColumnTitle]) -> dict[str, ColumnTitle]:
        """Retitle each label's probability, as in "chance of bad", unless another name reads the same."""
        scores = [score for score in self.program.scores if score.labels]
        chances = {}
        for score in scores:
            for name, noun in zip(number_names(score), self._chance_nouns(score), strict=True):
                chances[name] = self.words.aside.format(noun, visible(score.name)) if scores[1:] else noun
        taken = {title.noun.casefold() for name, title in titles.items() if name not in chances}
        return titles | {
            name: ColumnTitle(noun) for name, noun in chances.items() if noun.casefold() not in taken
        }

    def _chance_nouns(self, score: nodes.Score) -> list[str]:
        """Word the probability of each label. One such as 1 or yes goes by the name of what it answers."""
        words = self.words
        labels = distinct_labels(map(plain_value, score.labels), lambda _: True)
        targets = [output.outcome or output for output in self.program.outputs]
        if len(targets) > 1 or not _are_two_valued(labels):
            return [words.chance_of.format(label) for label in labels.values()]
        (title,) = column_titles({targets[0].name: targets[0].kind}, words).values()
        is_quality = is_adjective(title.noun)
        positive = words.chance_of_being if is_quality else words.chance_of
        negative = words.chance_of_not_being if is_quality else words.chance_of_no
        return [(positive if text.lower() in _POSITIVE else negative).format(title.noun) for text in labels]

    def _is_clear_class(self, text: str) -> bool:
        return text != self.words.no_answer or not self._may_be_missing

    @cached_property
    def _may_be_missing(self) -> bool:
        return queries.may_be_missing(self.program)

    def _is_clear_category(self, text: str) -> bool:
        return not (
            _LETTER.fullmatch(text) or _PUNCTUATION.search(text) or re.search(self.words.reserved, text)
        )

    def _own_questions(self) -> dict[str, str]:
        """Return the `ask` texts, with the input's name beside any that two inputs share."""
        asks = {}
        for declared in self.program.inputs:
            if ask := _prose(declared.ask or as_question(declared.name)):
                asks[declared.name] = ask + self.words.question_mark if ask[-1].isalnum() else ask
        sharing = Counter(asks.values())
        return {
            name: self.words.labelled.format(self.noun(name), ask) if sharing[ask] > 1 else ask
            for name, ask in asks.items()
        }

    # Names.

    def noun(self, name: str) -> str:
        return self._titles[name].noun

    def unit(self, name: str) -> str:
        return self._titles[name].unit

    def typed_unit(self, name: str) -> str:
        """Return the unit that may follow a typed number."""
        return self.unit(name) or unit_named(name, self._asks.get(name, ""))

    def heading(self, name: str) -> str:
        """Word what stands over a name's values: its noun, or the question that a claim answers."""
        claim = self.formulas.claims.get(name)
        return claim.question if claim else self.noun(name)

    def score_noun(self, score: nodes.Score) -> str:
        """Word the number that a scorecard gives. With two labels, that is the second one's probability."""
        return self._score_titles[number_names(score)[-1]].noun

    @cached_property
    def _score_titles(self) -> dict[str, ColumnTitle]:
        """The titles of the scores' numbers by their own names, even where a number is also a total."""
        names = (name for score in self.program.scores for name in number_names(score))
        return self._with_chances(column_titles(dict.fromkeys(names, "number"), self.words))

    def _subject(self, name: str, text: str) -> str:
        """Put the article before a name's text. A formula takes none."""
        if name in self.program.anonymous:
            return text
        return definite(text, self.kinds[name], self.words)

    def definitions(self, names: Collection[str]) -> list[str]:
        """Return the formulas of the named `let`s among these names and of those that they use, in file
        order, after those of any numbers that a link makes of a total.
        """
        needed = queries.with_operands(self.program.lets, names)
        return [
            *self.link_definitions(needed),
            *(self.definition(let) for let in self.program.lets if let.name in needed and not let.anonymous),
        ]

    @cached_property
    def named_formulas(self) -> dict[str, nodes.Expression]:
        return {let.name: let.expression for let in self.program.lets}

    def link_definitions(self, names: Collection[str]) -> list[str]:
        """Return the formulas of those of these names that a link makes of a total."""
        links = ((total, name) for total in self.totals.values() for name in total.linked if name in names)
        return [self.link_definition(total, name) for total, name in links]

    def link_definition(self, total: Total, name: str) -> str:
        """Word how one of the `linked` numbers follows from a total."""
        if total.score.link == "exp":
            return f"{self.noun(name)} = exp({self.noun(total.name)})"
        sign = "-" if total.linked[name] > 0 else ""
        return f"{self.noun(name)} = 1 ÷ (1 + exp({sign}{self.noun(total.name)}))"

    def definition(self, let: nodes.Let) -> str:
        """Word a `let`'s formula, which may take several lines."""
        return self.formulas.definition(let)

    def working(self, let: nodes.Let) -> str | None:
        """Word what stands before a `let`'s value, such as "burden = debt ÷ income". None for a bare test."""
        if let.anonymous:
            return None if let.expression.kind == "boolean" else self.noun(let.name)
        if isinstance(let.expression, nodes.Constant | nodes.Cases | nodes.Lookup):
            return self.formulas.noun(let.name)
        if let.expression.kind == "boolean":
            return self.words.aside.format(self.noun(let.name), self.formulas.text(let.expression))
        return self.definition(let)

    # Questions.

    def title(self) -> str:
        """Word the question that the whole model answers."""
        words, outputs = self.words, self.program.outputs
        if len(outputs) > 1:
            return words.what_are.format(words.series(list(map(self._output_subject, outputs)), words.also))
        output = outputs[0]
        if question := as_question(output.name):
            return question
        noun, labels = self.output_noun(), list(self._classes.values())
        if output.kind == "boolean" or (_are_two_valued(self._classes) and len(output.name) > 2):
            return capital(words.flag.format(noun))
        if len(labels) == 2 and (is_adjective(noun) or _is_among(noun, labels)):
            choice = words.which_of.format(*labels)
            return capital(choice if _is_among(noun, labels) else words.labelled.format(noun, choice))
        return self._open_template(output.kind, words.what).format(self._output_subject(output))

    def _output_subject(self, output: nodes.Output) -> str:
        return definite(with_unit(self._outputs[output.name], self.words), output.kind, self.words)

    def is_flag(self, name: str) -> bool:
        """Whether a text input holds just a yes and a no."""
        return _are_yes_and_no(self._categories.get(name, ()))

    def own_question(self, name: str) -> str | None:
        return self._asks.get(name)

    def open_question(self, name: str) -> str:
        """Return the question whose answer is the value itself."""
        words, kind = self.words, self.kinds[name]
        if claim := self.formulas.claims.get(name):
            return claim.question
        if name in self._asks:
            return self._asks[name]
        categories = self._categories.get(name, ())
        is_quality = categories and (is_adjective(self.noun(name)) or _is_among(self.noun(name), categories))
        if kind == "boolean" or self.is_flag(name) or is_quality:
            question = words.flag.format(self.noun(name))
            return question if name in self.program.anonymous else capital(question)
        subject = self._subject(name, with_unit(self._titles[name], words))
        if categories:
            for_text = words.which_plural if is_plural(self.noun(name)) else words.which
        else:
            for_text = words.what_are if is_plural(self.noun(name)) else words.what
        return self._open_template(kind, for_text).format(subject)

    def _open_template(self, kind: Kind, for_text: str) -> str:
        return {"text": for_text, "number": self.words.how_much, "date": self.words.when}[kind]

    def closed_question(self, axis: Axis, values: int) -> str:
        """Return the yes-or-no question whose yes means `values`. For a boolean, they must include true."""
        words, ask = self.words, self._asks.get(axis.name)
        subject = self._subject(axis.name, self.noun(axis.name))
        if values | MISSING_BIT == axis.full:
            return words.asked_is_known.format(ask) if ask else words.is_known.format(subject)
        if axis.kind == "boolean":
            return self.open_question(axis.name)
        phrase = self.phrase(axis, values)
        return words.asked_is_it.format(ask, phrase) if ask else words.is_it.format(subject, phrase)

    # Sets of values.

    def categories(self, name: str) -> dict[str, str]:
        """Return each declared or tested value of a text input, with its label."""
        return self._categories[name]

    def known_values(self, declared: nodes.Input) -> str | None:
        """Return a hint with the listed values of an input that is typed and not picked."""
        if declared.kind == "text" and declared.name in self._categories:
            known = [self._categories[declared.name][str(value)] for value in declared.values or ()]
        else:
            known = (
                list(map(plain_value, declared.values or ())) if declared.kind in ("number", "date") else []
            )
        return self.words.usual.format(self.words.comma.join(known)) if known else None

    def phrase(self, axis: Axis, mask: int) -> str:
        """Word a set of values, as in "at most 5, or unknown". The set is neither empty nor full."""
        words, present = self.words, mask & ~MISSING_BIT
        if not present:
            return words.unknown
        if present | MISSING_BIT == axis.full:
            return words.known
        if axis.kind == "boolean":
            text = words.yes if present == axis.cell(True) else words.no
        else:
            test = axis.condition(present)
            parts = test.operands if isinstance(test, nodes.Or) else (test,)
            text = words.or_else.join(map(self._stretch, parts))
        return text + words.or_else + words.unknown if mask & MISSING_BIT else text

    def names_every_value(self, name: str) -> bool:
        """Whether an input has a list of values, and one short enough to be shown whole."""
        lists = (declared.values for declared in self._written.inputs if declared.name == name)
        return 0 < len(next(lists, None) or ()) <= MAX_LISTED_CHOICES

    def listing(self, axis: Axis, mask: int, possible: int) -> str | None:
        """Name a set's categories, as in "fog, something else or unknown", if just a few are `possible`."""
        named = mask & possible & ~unseen(axis) & ~MISSING_BIT
        if not 0 < named.bit_count() <= _MAX_LISTED:
            return None
        labels = [self._categories[axis.name][str(axis.pick(1 << cell))] for cell in bits(named)]
        if mask & possible & unseen(axis):
            labels.append(self.words.other)
        if mask & possible & MISSING_BIT:
            labels.append(self.words.unknown)
        return self.words.series(labels, self.words.either)

    def _stretch(self, condition: nodes.Condition) -> str:
        """Word one alternative of a set: a list of values, or a range with perhaps some values left out."""
        tests = list(atoms(condition))
        bounds = [test for test in tests if isinstance(test, nodes.Compare) and test.op not in ("==", "!=")]
        if len(bounds) == len(tests):
            return self._range(bounds)
        listed = self._test(tests[-1])
        return self.words.aside.format(self._range(bounds), listed) if bounds else listed

    def _test(self, test: nodes.Atom) -> str:
        return word_test(self._paper_test(test), self.words, partial(self.value, test.name))

    def _range(self, bounds: Sequence[nodes.Compare]) -> str:
        if len(bounds) == 1:
            return self._test(bounds[0])
        low, high = map(self._bound, bounds)
        if isinstance(bounds[0].value, datetime.date):
            return self.words.period.format(low.value, high.value)
        return self.words.between[low.is_closed][high.is_closed].format(low.value, high.value)

    def bound(self, axis: Axis, mask: int) -> RangeEnd | None:
        """Return the only end of a one-sided range, such as "more than 5"; otherwise None."""
        test = axis.condition(mask)
        return self._bound(test) if isinstance(test, nodes.Compare) and test.op not in ("==", "!=") else None

    def _bound(self, test: nodes.Compare) -> RangeEnd:
        """Turn a test into the end of a range. A period is given by its first and last day."""
        worded = self._paper_test(test)
        assert isinstance(worded, nodes.Compare)
        is_upper, is_closed, value = "<" in worded.op, "=" in worded.op, worded.value
        if isinstance(value, datetime.date) and not is_closed:
            is_closed, value = True, value + datetime.timedelta(-1 if is_upper else 1)
        return RangeEnd(is_upper, is_closed, self.value(test.name, value))

    def value(self, name: str, value: Value) -> str:
        if isinstance(value, str):
            return self._categories[name][value]
        unit = self.unit(name)
        return self.words.with_unit.format(plain_value(value), unit) if unit else plain_value(value)

    def statement(self, formula: Formula) -> str:
        """Word a formula as a sentence, such as "age is at least 18 and home is rent"."""
        if isinstance(formula, bool):
            return self.words.always if formula else self.words.never
        if isinstance(formula, Within):
            return self._test_statement(*formula)
        if not isinstance(formula, Junction):
            assert_never(formula)
        parts = []
        for part in formula.parts:
            text = self.statement(part)
            # Without brackets, an inner "or" could be read as ending the whole.
            is_loose = isinstance(part, Junction) or (formula.is_and and self.words.or_else in text)
            parts.append(self.words.bracketed.format(text) if is_loose else text)
        return (self.words.both if formula.is_and else self.words.or_else).join(parts)

    def _test_statement(self, axis: Axis, mask: int) -> str:
        words, claim = self.words, self.formulas.claims.get(axis.name)
        if claim is None or mask | MISSING_BIT == axis.full:
            template = words.labelled if axis.kind == "boolean" else words.statement
            return template.format(self.noun(axis.name), self.phrase(axis, mask))
        if mask == MISSING_BIT:
            return words.unknown_whether.format(claim.true)
        text = claim.true if mask & axis.cell(True) else claim.false
        return text + words.or_else + words.that_is_unknown if mask & MISSING_BIT else text

    # Results.

    def output_noun(self) -> str:
        return self._outputs[self.main_output.output.name].noun

    def prediction(self, value: Value | None) -> str:
        if value is None:
            return self.words.no_answer
        text = plain_value(value)
        return self._classes.get(text) or distinct_labels([text], self._is_clear_class)[text]

    def given(self, rule: nodes.Rule) -> list[tuple[str, nodes.Result]]:
        """List what the rule gives each output, under the output's name if there are several."""
        if isinstance(rule, nodes.Guard) or len(self.program.outputs) == 1:
            return [("", results(rule)[0])]
        return [
            (with_unit(title, self.words), result)
            for title, result in zip(self._outputs.values(), results(rule), strict=True)
        ]

    def result(self, result: nodes.Result) -> str:
        """Word a constant, or how to work the value out."""
        if not isinstance(result, nodes.ComputedLeaf) or result.expression is None:
            return self.prediction(result.value if isinstance(result, nodes.Leaf) else None)
        text = self.formulas.text(result.expression)
        if not isinstance(result.expression, nodes.Reference):
            return text
        is_total = result.expression.name in self.totals
        return (self.words.definite if is_total else self.words.value_of).format(text)

    def answers(self, rule: nodes.Rule) -> list[str]:
        """Word a rule's results, such as "carrier: post" and "price: kg × rate"."""
        return [self.headed(heading, self.result(result)) for heading, result in self.given(rule)]

    def headed(self, heading: str, text: str) -> str:
        return self.words.labelled.format(heading, text) if heading else text

    def main_leaf(self, rule: nodes.Rule) -> nodes.Leaf | None:
        """Return what the rule gives the main output, if that is a constant."""
        result = results(rule, len(self.program.outputs))[self._main]
        return result if isinstance(result, nodes.Leaf) else None

    def cases(self, count: float) -> str:
        amount = f"{count:,.1f}".removesuffix(".0") if 1 <= count < 1e15 else f"{count:.2g}"
        text = (self.words.case if amount == "1" else self.words.cases).format(amount)
        return self.words.stale.format(text) if self.has_stale_counts else text

    def cases_note(self) -> str:
        """Say what the counts are of."""
        written = self.written_output
        weighting = noted_weighting(written.output, queries.outcomes(written))
        return (
            self.words.weighted_note if weighting.by_row or weighting.by_class else self.words.training_note
        )

    @property
    def written_output(self) -> Program:
        """The main output as the file has it, before its rules were restated on totals."""
        return queries.each_output(self._written)[self._main]

    def rated_classes(self, positive: object = None) -> dict[Value, str]:
        """Label the classes whose rates are shown: the positive one, or else all of a policy's outcomes."""
        target, values = queries.target(self.main_output), queries.outcomes(self.written_output)
        labels = distinct_labels(map(plain_value, values), lambda _: True)
        if target.kind != "text" or (self.outcome is not None and _are_yes_and_no(labels)):
            # "20% true" would not say what is true.
            noun = column_titles({target.name: target.kind}, self.words)[target.name].noun
            labels = {text: f"{noun} = {label}" for text, label in labels.items()}
        rated = positive_class(self.written_output, positive)
        if rated is not None:
            return {rated: labels[plain_value(rated)]}
        return {value: labels[plain_value(value)] for value in values if self.outcome is not None}

    @cached_property
    def rated_outcomes(self) -> dict[Value, str]:
        """The outcomes whose rates a policy of actions shows, with their labels: of two, the positive."""
        return {} if self.outcome is None else self.rated_classes()

    def rates(self, counts: Mapping[Value, float], rated: Mapping[Value, str] | None = None) -> str:
        """Word the counts of the `rated` classes, by default the `rated_outcomes`, as in "20% bad"."""
        whole, rated = math.fsum(counts.values()), rated or self.rated_outcomes
        return self.words.comma.join(
            self.words.commonest.format(label, format_percent(counts.get(value, 0.0) / whole))
            for value, label in rated.items()
            if counts.get(value) or len(rated) == 1
        )

    def evidence(self, rule: nodes.Rule) -> str | None:
        """Word the confidence and support, such as "98% of 140 cases", where the rule has them."""
        if (leaf := self.main_leaf(rule)) is None or leaf.support is None:
            return None
        if leaf.counts is None or not leaf.support:
            return self.cases(leaf.support)
        if self.outcome is not None:
            return self.words.comma.join([self.rates(dict(leaf.counts)), self.cases(leaf.support)])
        (share,) = leaf.probabilities((leaf.value,))
        return self.words.share.format(self.cases(leaf.support), format_percent(share))

    def is_counted(self, rule: nodes.Rule) -> bool:
        """Whether a rule has counts of its training rows."""
        leaf = self.main_leaf(rule)
        return bool(leaf and leaf.counts and leaf.support)

    def pooled(self, rules: Sequence[nodes.Rule]) -> nodes.Rule | None:
        """Join rules that give one answer into a rule with all their counts. None if they have no counts."""
        counts: dict[Value, float] = {}
        for leaf in filter(None, map(self.main_leaf, rules)):
            for label, count in leaf.counts or ():
                counts[label] = counts.get(label, 0.0) + count
        if not any(counts.values()):
            return None
        given = list(results(rules[0]))
        first = given[self._main]
        assert isinstance(first, nodes.Leaf)
        given[self._main] = nodes.Leaf(first.value, tuple(counts.items()))
        return nodes.MultiLeaf(tuple(given)) if given[1:] else given[0]

    def settled(self, pooled: nodes.Rule) -> str:
        """Say that the remaining questions cannot change a `pooled` rule's answer."""
        return self.words.settled.format(self.words.comma.join(self.answers(pooled)), self.evidence(pooled))

    def has_own_reason(self, rule: nodes.Rule) -> bool:
        """Whether a rule has a reason other than those that learning writes."""
        return bool(rule.reason) and rule.reason not in self._translations

    def reason(self, rule: nodes.Rule) -> str:
        return self._translations.get(rule.reason or "") or _prose(rule.reason)

    def details(self, rule: nodes.Rule, *numbers: int) -> list[tuple[str, str]]:
        """Return the headings and texts that go under the prediction at the end of a game."""
        words, leaf = self.words, self.main_leaf(rule)
        counted = words.confidence if self.outcome is None else words.outcome
        lines = [
            (counted if leaf and leaf.counts else words.support, self.evidence(rule)),
            (words.reason, self.reason(rule)),
            (words.rule_heading, words.series(list(map(str, numbers)), words.either)),
        ]
        return [(heading, text) for heading, text in lines if text]


def scorecards(program: Program) -> list[nodes.Score]:
    """List the scores in use that can be shown as a table of points."""
    return [score for score in queries.used_scores(program) if queries.characteristics(score)]


def _with_shipped_values(program: Program) -> Program:
    """Cut each long list of values to what the rules name, so that no page gives the rest away."""
    shipped = queries.shipped_values(program)
    inputs = tuple(
        replace(declared, values=shipped.get(declared.name) or None) for declared in program.inputs
    )
    return program if inputs == program.inputs else replace(program, inputs=inputs)


def _space(program: Program) -> Space:
    """Make the program's space, with axes for what the computed answers and the scorecards read too."""
    read = list(parts(*computed(program.root)))
    roots = [as_tree(part) for part in read if isinstance(part, nodes.Atom | nodes.Lookup)]
    roots += [tree.root for score in scorecards(program) for tree in score.trees]
    return Space(
        program, [program.root, *roots], [part.name for part in read if isinstance(part, nodes.Reference)]
    )


def _are_yes_and_no(texts: Collection[str]) -> bool:
    return len(texts) == 2 and {text.lower() for text in texts} in _YES_AND_NO


def _are_two_valued(texts: Collection[str]) -> bool:
    return _are_yes_and_no(texts) or set(texts) == {"0", "1"}


def _is_among(noun: str, texts: Collection[str]) -> bool:
    return noun.casefold() in map(str.casefold, texts)


def _prose(text: str | None) -> str:
    return visible(" ".join((text or "").split()))


def unseen(axis: Axis) -> int:
    """Return the cell of the categories that the model does not name."""
    return 1 << (axis.full.bit_length() - 1)


def _listed_categories(axis: Axis) -> list[str]:
    return [str(axis.pick(1 << cell)) for cell in bits(axis.full ^ MISSING_BIT ^ unseen(axis))]


def rounded(number: float) -> str:
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def capital(text: str) -> str:
    """Capitalise the first letter, unless that changes the meaning, as it does for eGFR and µg."""
    word = text.partition(" ")[0]
    return text[:1].upper() + text[1:] if word.capitalize().lower() == word else text
