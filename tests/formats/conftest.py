import pytest

import gauge3d


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """Read bytes as a file of some name."""
    folder = tmp_path_factory.mktemp("formats")

    def read(name, content):
        (folder / name).write_bytes(content)
        return gauge3d.read(folder / name)

    return read
