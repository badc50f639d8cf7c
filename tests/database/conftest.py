import pytest

from tests.database.tables import loans
from tests.support.commands import treegen
from treegen.database.connection import Database

LEARNING = ("--target", "status", "--ignore", "loss", "--ignore", "weight", "--max-leaves", "8")


@pytest.fixture(scope="session")
def rules(tmp_path_factory):
    path = tmp_path_factory.mktemp("warehouse") / "loans.rules"
    treegen("fit", *loans("sqlite").arguments, *LEARNING, "--type", "owner=boolean", "-o", path)
    return path


@pytest.fixture
def small_samples(monkeypatch):
    """So that a table of a few thousand rows takes the way of a large one."""
    monkeypatch.setattr("treegen.database.learning.rows.SMALLEST_SAMPLE", 1000)
    monkeypatch.setattr("treegen.database.frame.FIRST_ROWS", 1100)


@pytest.fixture
def rows_read(monkeypatch):
    """The number of rows that each query has returned."""
    sizes, batches = [], Database.batches

    def counted(self, sql):
        sizes.append(0)
        for columns in batches(self, sql):
            sizes[-1] += len(columns[0])
            yield columns

    monkeypatch.setattr(Database, "batches", counted)
    return sizes
