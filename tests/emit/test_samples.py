"""The exports in examples/generated are today's, so that a change to a template is reviewed as output.

`python -m tests.emit.test_samples` writes them anew.
"""

import subprocess
import sys

import pytest

import treegen
from tests.support.places import CASES, EXAMPLES, ROOT

FOLDER = EXAMPLES / "generated"
LOAN = CASES / "valid" / "loan.rules"
VOTES = ROOT / "tests" / "compatibility" / "0.1.0" / "votes.rules"
SAMPLES = {
    "penguins.py": lambda: treegen.load(EXAMPLES / "penguins.rules").to_python(script=False),
    "shipping.py": lambda: treegen.load(EXAMPLES / "shipping.rules").to_python(script=False),
    "shipping.mjs": lambda: treegen.load(EXAMPLES / "shipping.rules").to_javascript(),
    "loan_script.py": lambda: treegen.load(LOAN).to_python(),
    "loan_postgres.sql": lambda: treegen.load(LOAN).to_sql("postgres", "loans", proba=True, explain=True),
    "ensemble.py": lambda: treegen.load(VOTES).to_python(script=False),
    "ensemble_duckdb.sql": lambda: treegen.load(VOTES).to_sql("duckdb", "rows"),
}

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_is_what_the_export_writes(name):
    assert (FOLDER / name).read_text(encoding="utf-8") == SAMPLES[name]()


def test_the_readme_model_is_short_enough_to_read():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    model = treegen.parse(readme.partition("```rules\n")[2].partition("```")[0])
    assert model.to_text().count("return ") == 3
    assert len(model.to_python().splitlines()) <= 160
    module = model.to_python(script=False)
    assert len(module.splitlines()) <= 100
    assert module.count("elif bill_length_mm > 43.4:") == 1


def test_a_model_without_classes_has_no_function_for_probabilities():
    model = treegen.parse("input x: number\noutput y: number\nreturn x * 2")
    assert "predict_proba" not in model.to_python()
    assert "predictProba" not in model.to_javascript()


@pytest.mark.slow
def test_the_python_passes_strict_mypy(tmp_path):
    pytest.importorskip("mypy")
    command = [sys.executable, "-m", "mypy", "--strict", *FOLDER.glob("*.py")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


if __name__ == "__main__":
    for name, export in SAMPLES.items():
        (FOLDER / name).write_text(export(), encoding="utf-8", newline="")
