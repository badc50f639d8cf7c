"""Every case of the corpus, on every target."""

import math
import re
from functools import partial

import pytest

from tests.conformance import corpus
from tests.conformance.runners import FORMS, RUNNERS
from tests.support import engines
from tests.support.browser import chromium_tab
from treegen import ExportError
from treegen.emit.totals import has_ensemble
from treegen.rules.ast import queries
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.literals import plain_value
from treegen.targets import TARGETS
from treegen.verify.compare import TOLERANCE, is_same

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium_tab(tmp_path_factory.mktemp("pages")) as opened:
        yield opened


def combinations():
    for runner in RUNNERS:
        target, _, variant = runner.partition("-")
        marks = [pytest.mark.browser] if target in ("html", "javascript") else []
        marks += [pytest.mark.engine] if variant in set(engines.ENGINES) - set(engines.LIGHT_ENGINES) else []
        for name in corpus.NAMES:
            for form in FORMS.get(runner, ["row"]):
                if corpus.cases(name, form):
                    yield pytest.param(runner, name, form, marks=marks, id=f"{runner}-{name}-{form}")


def _share(share):
    """A missing one is None or NaN."""
    return None if share is None or math.isnan(share) else float(share)


def conforms(program, case, reply):
    if "error" in case or reply.error is not None:
        return (
            "error" in case and re.search(rf"\b{re.escape(case['error'])}\b", reply.error or "") is not None
        )
    wanted = {each.name: corpus.typed(each.kind, case["outputs"][each.name]) for each in program.outputs}
    if reply.output is None and program.outputs[1:]:
        given = dict(reply.prediction)
        checks = [given.keys() == wanted.keys()]
    else:
        given, checks = {reply.output or program.output.name: reply.prediction}, []
    agrees = partial(math.isclose, rel_tol=case["tolerance"]) if "tolerance" in case else is_same
    checks += [agrees(wanted.get(name), value) for name, value in given.items()]
    if reply.explanation is not None:
        rule, reason = reply.explanation
        checks += [rule == case["rule"], "reason" not in case or reason == case["reason"]]
    if reply.probabilities is not None and "probabilities" in case:
        given = {plain_value(label): _share(share) for label, share in reply.probabilities.items()}
        given = dict.fromkeys(case["probabilities"], 0) | given
        checks.append(given == pytest.approx(case["probabilities"], abs=TOLERANCE))
    return all(checks)


def is_refused(target, program):
    """Whether a target that takes no ensemble refuses the program's scores. Most can show a scorecard."""
    scores = queries.used_scores(program)
    if target.name == "xlsx":  # A score of formulas is a cell there.
        return any(score.trees and not queries.characteristics(score) for score in scores)
    return bool(scores) if target.name == "dmn" else has_ensemble(program)


@pytest.mark.parametrize(("runner", "name", "form"), list(combinations()))
def test_corpus(runner, name, form, request):
    program, cases = corpus.program(name), corpus.cases(name, form)
    rows, target = [case["inputs"] for case in cases], TARGETS.get(runner.partition("-")[0])
    rows = Table.from_rows(program.inputs, rows) if form == "row" else rows
    if target and not target.supports_ensembles and is_refused(target, program):
        with pytest.raises(ExportError, match="single tree"):
            RUNNERS[runner](request).run(program, rows)
        return
    replies = list(RUNNERS[runner](request).run(program, rows).replies)
    unexpected = []
    for place, case in enumerate(cases):
        own = [reply for reply in replies if reply.row == place]
        is_right = bool(own) and all(conforms(program, case, reply) for reply in own)
        if is_right == (runner in case.get("except", {})):
            unexpected.append(f"{case}\n    gave {own}")
    assert not unexpected, "\n".join(unexpected)


@pytest.mark.parametrize("target", TARGETS)
def test_every_target_has_a_runner(target):
    assert target in RUNNERS


@pytest.mark.parametrize("name", corpus.NAMES)
def test_every_case_is_well_formed(name):
    cases = [case for form in ("row", "raw", "cells") for case in corpus.cases(name, form)]
    assert len(cases) == (corpus.FOLDER / f"{name}.jsonl").read_bytes().count(b"\n") > 0
    for case in cases:
        results = {"error"} if "error" in case else {"outputs", "rule"}
        optional = {"inputs", "row", "raw", "cells", "reason", "probabilities", "tolerance", "except"}
        assert case.keys() - optional == results
        assert case.get("except", {}).keys() <= RUNNERS.keys()
