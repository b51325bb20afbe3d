"""Outside programs that some tests need."""

import os
import shutil

import pytest


def require(program):
    """The path of a program. Without it the test is skipped, except in CI, where it fails."""
    path = shutil.which(program)
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            f"{program} is not on PATH"
        )
    return path
