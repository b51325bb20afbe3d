"""Public traces and maps, which are kept outside the project."""

import os
from pathlib import Path

import pytest


def data_set(name):
    """A file in the folder ZONEMESH_DATA_SETS. The test is skipped if it is not there."""
    path = Path(os.environ.get("ZONEMESH_DATA_SETS", "../shared/data")) / name
    if not path.exists():
        pytest.skip(f"no {path}; set ZONEMESH_DATA_SETS to the folder of public data")
    return path
