import pytest

import treegen


@pytest.fixture
def imported(tmp_path):
    """A function from the text of a SQL file, and options, to its model."""

    def read(sql, **options):
        (tmp_path / "query.sql").write_text(sql, encoding="utf-8", newline="")
        return treegen.import_file(tmp_path / "query.sql", **options)

    return read
