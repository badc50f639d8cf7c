"""The language files."""

from dataclasses import asdict
from string import Formatter

import numpy as np
import pytest

from treegen import ExportError
from treegen.emit.outline import to_outline
from treegen.emit.words.locales import language, language_codes
from treegen.learn.to_rules import UNSEEN_REASON
from treegen.rules.syntax.parser import parse_program


def placeholder_counts(code):
    phrases = asdict(language(code))
    del phrases["reserved"]
    for table in ("functions", "rounded_to", "claims", "hints"):
        phrases |= {(table, key): texts for key, texts in phrases.pop(table).items()}
    return {
        key: [
            sum(field is not None for _, field, _, _ in Formatter().parse(text)) for text in np.ravel(texts)
        ]
        for key, texts in phrases.items()
    }


@pytest.mark.parametrize("code", sorted(set(language_codes()) - {"en"}))
def test_a_translation_has_every_phrase_with_the_placeholders_of_the_english(code):
    assert placeholder_counts(code) == placeholder_counts("en")


def test_the_learners_reasons_are_translated():
    assert UNSEEN_REASON in language("en").learned_reasons
    program = parse_program(f'output y: number\nreturn 1 because "{UNSEEN_REASON}"')
    assert to_outline(program, lang="ja").endswith(
        "：学習データには、ここでこの値をとる行がありませんでした\n"
    )


@pytest.mark.parametrize("code", ["fr", "../locales/en", ""])
def test_an_unknown_language_is_refused_with_the_choices(code):
    with pytest.raises(ExportError, match="choose from en, ja"):
        language(code)
