"""`cart`, `c45` and `id3`, and any call that names one of their flags, learn what 0.1.0 learned."""

import json
import re
from pathlib import Path

import pytest

from tests.support.commands import treegen
from tests.support.places import EXAMPLES
from treegen import parse

LEARNED = json.loads(Path(__file__).with_name("released_fits.json").read_text(encoding="utf-8"))
"""The arguments of `treegen fit` in examples/, and what that release printed."""


@pytest.mark.parametrize("arguments", LEARNED)
def test_the_rules_are_those_of_the_release(arguments):
    text = treegen("fit", *arguments.split(), cwd=EXAMPLES).stdout
    # That release recorded no `sd`.
    assert parse(re.sub(r" sd \S+", "", text)) == parse(LEARNED[arguments])
