import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of third-party clouds and ratings."""
    folder = os.environ.get("GAUGE3D_TEST_DATA")
    if not folder:
        pytest.skip("GAUGE3D_TEST_DATA is not set")
    return Path(folder)
