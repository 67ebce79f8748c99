import pytest


@pytest.fixture
def file(tmp_path):
    """Saves text or bytes, and gives the path."""

    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save
