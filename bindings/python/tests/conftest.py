import os
import shutil

import pytest


@pytest.fixture
def needs():
    """Skips the test where something is missing, or fails it if no skips are allowed."""

    def needs(what, present=None):
        if not (shutil.which(what) if present is None else present):
            (pytest.fail if os.environ.get("MEMTWIN_NO_SKIPS") else pytest.skip)(f"needs {what}")

    return needs
