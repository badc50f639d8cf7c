"""A stored pickle opens in a program that has not imported treegen yet."""

import subprocess
import sys
from pathlib import Path

import pytest

PICKLES = sorted(Path(__file__).parent.rglob("*.pickle"))
# Each is opened as the first to import treegen, which is when a former module has no stand-in yet.
SCRIPT = """
import pickle, sys
for path in sys.argv[1:]:
    for name in [name for name in sys.modules if name.partition(".")[0] == "treegen"]:
        del sys.modules[name]
    with open(path, "rb") as stream:
        print(pickle.load(stream) is not None)
"""


@pytest.mark.slow
def test_each_pickle_may_be_the_first_to_import_treegen():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *PICKLES], capture_output=True, text=True, check=False
    )
    assert done.stdout.split() == ["True"] * len(PICKLES), done.stderr
