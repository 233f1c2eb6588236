import pytest

import orbifield as of


@pytest.fixture
def load(tmp_path):
    """Write text or bytes under a file name, and read it."""

    def load(name, contents, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return of.read(path, **options)

    return load
