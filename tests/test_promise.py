"""Every target gives the rule file's prediction on every row."""

import pytest
from hypothesis import given, settings

import treegen
from tests.conformance import corpus
from tests.support import oracle
from tests.support.programs import programs, rows_for
from tests.support.reader import Reader
from treegen.rules.ast.queries import used_scores
from treegen.rules.runtime.table import Table
from treegen.verify import verify


def assert_all_targets_agree(program, rows):
    model = treegen.parse(treegen.Model(program).to_text())
    assert model == treegen.Model(program)

    expected = [oracle.answer(program, row) for row in rows]
    explained = model.explain(rows)
    assert [each["prediction"] for each in explained] == [answer for answer, *_ in expected]

    if not used_scores(program):
        reader = Reader(model.program, model.to_questions())
        endings = list(map(reader.follow, rows))
        assert [each.rule for each in endings] == [each["rule"] for each in explained]
        shown = (
            reader.vocabulary.prediction(each.answers, row) for each, row in zip(endings, rows, strict=True)
        )
        assert list(shown) == [answer for answer, *_ in expected]

    for engine in ("sqlite", "duckdb"):
        report = verify(model.program, Table.from_rows(program.inputs, rows), engine)
        assert report.agrees, str(report)
        assert [target.rows for target in report.targets] == [report.probe_rows + len(rows)] * 2


@pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")
@settings(max_examples=4)
@given(programs(depth=2) | programs(scores=True, depth=1))
def test_a_few_small_generated_programs(program):
    assert_all_targets_agree(program, rows_for(program, 20))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")
@given(programs() | programs(scores=True))
def test_generated_programs(program):
    assert_all_targets_agree(program, rows_for(program))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")
@pytest.mark.parametrize("name", corpus.NAMES)
def test_the_corpus_on_generated_rows(name):
    program = corpus.program(name)
    assert_all_targets_agree(program, rows_for(program))
