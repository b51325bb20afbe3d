"""Where public traces and maps are, which are kept outside the project."""

import os
from pathlib import Path

DATA_SETS = Path(os.environ.get("ZONEMESH_DATA_SETS", "../shared/data")).resolve()
