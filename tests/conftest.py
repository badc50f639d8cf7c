"""Hypothesis profiles, and the markers that a test's fixtures or parameters imply."""

import shutil

import pytest
from hypothesis import HealthCheck, Phase, settings

from tests.support.engines import LIGHT_ENGINES
from tests.support.places import DMN_CASES, REFERENCE, absent

# `pytest --hypothesis-profile=thorough` searches afresh and for much longer, and shrinks what it finds.
settings.register_profile(
    "thorough", database=None, deadline=None, max_examples=1500, suppress_health_check=list(HealthCheck)
)
settings.register_profile(
    "full",
    settings.get_profile("thorough"),
    derandomize=True,
    max_examples=60,
    phases=[Phase.explicit, Phase.generate],
)
settings.register_profile("quick", settings.get_profile("full"), max_examples=12)
settings.load_profile("quick")

MARKERS_OF_FIXTURES = {
    "tab": "browser",
    "open_page": "browser",
    "firefox_driver": "browser",
    "node": "browser",
    "soffice": "browser",
    "reference_tables": "peer",
    "dmn_cases": "peer",
}


@pytest.fixture
def reference_tables():
    if not REFERENCE.is_dir():
        absent("TREEGEN_REFERENCE does not name the folder of reference tables")


@pytest.fixture
def dmn_cases():
    if not DMN_CASES.is_dir():
        absent("TREEGEN_DMN_CASES does not name the folder of cases from the DMN compatibility kit")
    return DMN_CASES


@pytest.fixture
def node():
    return shutil.which("node") or absent("node is not on the PATH")


@pytest.fixture(scope="session")
def soffice():
    return shutil.which("soffice") or absent("LibreOffice's soffice is not on the PATH")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture in MARKERS_OF_FIXTURES.keys() & item.fixturenames:
            item.add_marker(MARKERS_OF_FIXTURES[fixture])
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if "engine" in parameters and parameters["engine"] not in LIGHT_ENGINES:
            item.add_marker("engine")
