import pytest

from tests.web.editors import POLICY, editor


@pytest.fixture
def path(tmp_path):
    """A hand-written rule file, in a layout of its own."""
    (tmp_path / "policy.rules").write_text(POLICY)
    return tmp_path / "policy.rules"


@pytest.fixture
def client(path):
    with editor(path) as opened:
        yield opened
