"""Where test material lives, and what to do when an optional part is absent."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
CASES = ROOT / "tests" / "cases"
REFERENCE = ROOT.parent / "shared" / "data" / "reference"

needs_reference = pytest.mark.skipif(
    not REFERENCE.is_dir(), reason="the reference tables are not in ../shared/data/reference"
)


def absent(reason):
    """Skip for lack of an engine, browser or interpreter. CI installs them all, so there it fails."""
    if os.environ.get("TREEGEN_REQUIRE_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)
