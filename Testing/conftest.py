import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real scans."""
    folder = os.environ.get("SHAPEPRIOR_DATA")
    if not folder:
        pytest.skip("needs real scans: set SHAPEPRIOR_DATA to their folder")
    return Path(folder).resolve()
