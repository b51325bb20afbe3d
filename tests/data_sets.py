"""Public traces and maps, which are kept outside the project."""

import pytest

from benchmarks.data_sets import DATA_SETS


def data_set(name):
    """A file in the folder ZONEMESH_DATA_SETS. The test is skipped if it is not there."""
    if not (path := DATA_SETS / name).exists():
        pytest.skip(f"no {path}; set ZONEMESH_DATA_SETS to the folder of public data")
    return path
