import shutil

import pytest


@pytest.fixture(scope="session")
def program():
    """Finds an outside program, or skips the test. .ci/run installs them all."""
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")
