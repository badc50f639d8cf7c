"""Realistic policies with planted edits, of which the prover must get none wrong and leave few undecided.

Each `corpus/NAME.rules` has its cases in `NAME.toml`, a table for each:

| Key | Holds |
| --- | --- |
| `verdict` | "different" or "equivalent", "live" or "dead", "not monotone" or "monotone" |
| `edits` | Pairs of a text that occurs once, and its replacement. `# planted` marks a live or dead branch. |
| `check` | The arguments of `Model.check` for a monotone case |
| `witness` | A row that shows the first verdict of each pair. Inputs that it leaves out are missing. |
| `higher` | For "not monotone", the input's value in the second row |

The verdicts are model-labelled. Those without a witness rest on reasoning, and on random rows that included
missing and infinite values. `python -m tests.analysis.test_corpus [FOLDER]` lists the undecided cases.
"""

import re
import sys
import time
import tomllib
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

import treegen

CORPUS = Path(__file__).parent / "corpus"
MOST_UNDECIDED = 0
"""The ceiling on undecided cases. It may only fall."""
UNDECIDED = "undecided"
WITH_WITNESS = ("different", "live", "not monotone")


@dataclass
class Case:
    name: str
    policy: str
    verdict: str
    edits: list[list[str]] = field(default_factory=list)
    check: dict[str, Any] = field(default_factory=dict)
    witness: dict[str, Any] | None = None
    higher: Any = None

    @cached_property
    def edited(self) -> str:
        text = self.policy
        for old, new in self.edits:
            assert text.count(old) == 1, f"{self.name}: {old!r} must occur once"
            text = text.replace(old, new)
        return text


def read_cases(folder: Path) -> list[Case]:
    cases = []
    for path in sorted(folder.glob("*.toml")):
        policy = path.with_suffix(".rules").read_text(encoding="utf-8")
        tables = tomllib.loads(path.read_text(encoding="utf-8"))
        cases += [Case(f"{path.stem}/{name}", policy, **table) for name, table in tables.items()]
    return cases


def decide(case: Case) -> str:
    """Return treegen's verdict on a case."""
    model = treegen.parse(case.edited)
    if case.verdict in ("different", "equivalent"):
        equal = treegen.parse(case.policy).diff(model).equal
        return {True: "equivalent", False: "different", None: UNDECIDED}[equal]
    if case.verdict in ("live", "dead"):
        return _decide_branch(model, case.edited[: case.edited.index("# planted")].count("\n") + 1)
    return _decide_monotone(model, case.check)


def _decide_branch(model: treegen.Model, line: int) -> str:
    for found in model.check():
        if found.code == "unreachable" and found.line == line:
            return "dead"
        # One warning lists the lines of the other undecided branches, and cuts a long list short.
        is_listed = found.line == line or re.search(rf"\(lines? [^)]*(\b{line}\b|\.\.\.)", found.message)
        if found.code == "undecided" and is_listed:
            return UNDECIDED
    return "live"


def _decide_monotone(model: treegen.Model, arguments: dict[str, Any]) -> str:
    errors = {found.code for found in model.check(**arguments) if found.severity == "error"}
    if "not-monotone" in errors:
        return "not monotone"
    return UNDECIDED if errors else "monotone"


def is_shown_by_witness(case: Case) -> bool:
    """Run the witness, without the prover, and say whether it shows the case's verdict."""
    old, new = treegen.parse(case.policy), treegen.parse(case.edited)
    row = dict.fromkeys(old.inputs + new.inputs) | (case.witness or {})
    if case.verdict == "different":
        return old.predict_one(row) != new.predict_one(row)
    if case.verdict == "live":
        return new.explain([row])[0]["reason"] == "Planted"
    ((name, direction),) = case.check["monotone"].items()
    rows = row, row | {name: case.higher}
    low, high = (new.predict_one(each, output=case.check.get("output")) for each in rows)
    if low is None or high is None or not row[name] < case.higher:
        return False
    if "positive" in case.check:
        low, high = low == case.check["positive"], high == case.check["positive"]
    return high < low if direction == "up" else high > low


@pytest.mark.slow
def test_each_verdict_that_a_row_can_show_has_its_witness():
    cases = [case for case in read_cases(CORPUS) if case.verdict in WITH_WITNESS]
    assert [case.name for case in cases if not is_shown_by_witness(case)] == []


@pytest.mark.slow
def test_no_verdict_is_wrong_and_few_cases_are_undecided():
    verdicts = [(case, decide(case)) for case in read_cases(CORPUS)]
    wrong = {case.name: verdict for case, verdict in verdicts if verdict not in (case.verdict, UNDECIDED)}
    undecided = [case.name for case, verdict in verdicts if verdict == UNDECIDED]
    assert wrong == {}
    assert len(undecided) <= MOST_UNDECIDED, undecided


def main(folder: Path) -> int:
    """List each case that is undecided or wrong, with its time. Return 1 if any is wrong."""
    cases, started = read_cases(folder), time.perf_counter()
    undecided: Counter[str] = Counter()
    wrong = 0
    for case in cases:
        before = time.perf_counter()
        verdict = decide(case)
        seconds = time.perf_counter() - before
        if verdict == UNDECIDED:
            undecided[case.verdict] += 1
            print(f"{seconds:6.2f} s  undecided  {case.name} ({case.verdict})")
        elif verdict != case.verdict:
            wrong += 1
            print(f"{seconds:6.2f} s  WRONG      {case.name} ({case.verdict}, but found {verdict})")
        if case.verdict in WITH_WITNESS and not is_shown_by_witness(case):
            wrong += 1
            print(f"The witness of {case.name} shows nothing.")
    for verdict, total in sorted(Counter(case.verdict for case in cases).items()):
        print(f"{verdict}: {undecided[verdict]} of {total} undecided")
    seconds = time.perf_counter() - started
    print(f"In all: {undecided.total()} of {len(cases)} undecided and {wrong} wrong, in {seconds:.1f} s")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else CORPUS))
