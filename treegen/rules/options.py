"""Reading the options that refer to a model's classes or columns."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from treegen.arguments import Pairs
from treegen.errors import TreegenError, nearest, option
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Kind, Leaf, Program, Value
from treegen.rules.ast.walk import terminals
from treegen.rules.syntax.literals import BOOLEAN_WORDS, format_value, parse_date, plain_value

_PAIR = re.compile(r"\s*(.+?)\s*=\s*([\w.+-]+)\s*(?:,|$)", re.DOTALL)
_MAX_LABELS_LISTED = 10


def read_pairs(name: str, given: Pairs, form: str, error: type[TreegenError]) -> dict[Any, Any]:
    """Read an option of the form `a=1,b=2`, or a mapping.

    A key may hold commas and equals signs, as in `<=50K=1`. `form` shows the user what is expected.
    """
    if hasattr(given, "items"):
        return dict(given.items())
    pairs: dict[Any, Any] = {}
    for text in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        if not isinstance(text, str) or not text or _PAIR.sub("", text):
            raise error(f"{option(name)} takes {form}, not {text!r}")
        for key, value in _PAIR.findall(text):
            if key in pairs:
                raise error(f"{option(name)} names {key!r} twice")
            pairs[key] = value
    return pairs


def read_value(given: object, kind: Kind) -> Value | None:
    """Read a Python value or a word of the command line as a value of this type. None if it is not one."""
    text = plain_value(given) if isinstance(given, bool | datetime.date) else str(given)
    if kind == "number":
        try:
            return float(text)
        except ValueError:
            return None
    if kind == "boolean":
        return BOOLEAN_WORDS.get(text.lower())
    return parse_date(text) if kind == "date" else text


def find_label(name: str, given: object, labels: Sequence[Value], error: type[TreegenError]) -> Value:
    """Return the class that the option `name` gives as a value, or as a table would spell it."""
    if not labels:
        raise error(f"{option(name)} names a class, and the output lists none; declare them with `in {{…}}`")
    boolean = read_value(given, "boolean") if isinstance(labels[0], bool) else None
    spellings = [given, str(given), boolean, read_value(given, "number")]
    known: dict[object, Value] = {key: label for label in labels for key in (label, plain_value(label))}
    for spelling in spellings:
        with suppress(KeyError, TypeError):
            return known[spelling]
    guess = nearest(str(given), map(plain_value, labels), cutoff=0.7)
    listed = ", ".join(map(format_value, labels[:_MAX_LABELS_LISTED]))
    if len(labels) > _MAX_LABELS_LISTED:
        listed += ", …"
    hint = f"did you mean {guess!r}?" if guess else f"they are {listed}"
    raise error(f"{option(name)} names {given!r}, which is not among the labels; {hint}")


def positive_class(program: Program, given: object) -> Value | None:
    """Return the class that rates and cut-offs are about: the one given, or else `default_positive` of two.

    The table plays no part, so that the figures of one month can be compared with the next.
    """
    known = queries.outcomes(program)
    if given is not None:
        return find_label("positive", given, known, TreegenError)
    if len(known) != 2:
        return None
    counts = Counter[Value]()
    for rule in terminals(program.root):
        if isinstance(rule, Leaf) and rule.counts:
            counts.update(dict(rule.counts))
    for score in dict.fromkeys(queries.probability_scores(program)):
        if score is not None and len(score.labels) == 2 and queries.characteristics(score):
            known = score.labels  # Its points are in favour of the second.
    return default_positive(known, dict(program.output.costs), counts)


def default_positive(
    labels: Sequence[Value], costs: Mapping[Value, float], counts: Mapping[Value, float]
) -> Value:
    """Pick the costlier of two classes, a yes or "bad", the rarer, or else the second."""

    def rank(label: Value) -> tuple[float, bool, float]:
        word = plain_value(label).lower()
        return costs.get(label, 1), BOOLEAN_WORDS.get(word, word == "bad"), -counts.get(label, 0)

    return max(reversed(labels), key=rank)
