import pytest

from kcojit.evaluation.tables import read_table


@pytest.fixture
def read(tmp_path):
    """The dataset in a file with this text or these bytes."""

    def run(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name)

    return run
