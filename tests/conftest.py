import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder that holds `data/` and `reference/`. Tests that need it skip without it."""
    folder = os.environ.get("MIPSVM_SHARED")
    if not folder:
        pytest.skip("set MIPSVM_SHARED to the folder with the public data and the reference cases")
    return Path(folder)
