"""LIKE patterns as tests that rules have."""

import re

from treegen.exchange.untyped.nodes import Expr, call


def like(subject: Expr, pattern: str, escape: str | None) -> Expr | None:
    """Translate a LIKE pattern. None unless it has at most one run of wildcards, or a `%` at each end."""
    # The text before each run of wildcards, and after the last.
    texts = [""]
    runs: list[str] = []
    is_in_run = False
    for token in re.findall(rf"{re.escape(escape)}.|." if escape else ".", pattern, re.DOTALL):
        if token == escape:
            return None
        if token not in ("%", "_"):
            texts[-1] += token[-1]
        elif is_in_run:
            runs[-1] += token
        else:
            runs.append(token)
            texts.append("")
        is_in_run = token in ("%", "_")
    if not runs:
        return call("==", subject, texts[0])
    if len(runs) == 2 and texts[0] == texts[2] == "" and "_" not in "".join(runs):
        return call("contains", subject, texts[1])
    if len(runs) > 1:
        return None
    (start, end), (run,) = texts, runs
    tests = [call(op, subject, text) for op, text in (("starts_with", start), ("ends_with", end)) if text]
    # The start and the end must not share characters.
    if len(tests) != 1 or "_" in run:
        length = float(len(start) + len(end) + run.count("_"))
        tests.append(call(">=" if "%" in run else "==", call("length", subject), length))
    return call("and", *tests)
