import subprocess
import sys

import zonemesh

HELP = """
import sys
from zonemesh.cli.main import main
sys.argv[1:] = ["--help"]
try:
    main()
finally:
    heavy = {"numpy", "grpc", "fastapi", "duckdb", "matplotlib", "pydantic"}
    print("heavy:", sorted(heavy & set(sys.modules)))
"""


def test_help_lists_the_commands_without_loading_the_heavy_libraries():
    shown = subprocess.run([sys.executable, "-c", HELP], capture_output=True, text=True, check=True)
    assert all(name in shown.stdout for name in ("up", "simulate", "compare", "train", "record"))
    assert "heavy: []" in shown.stdout


def test_every_public_name_can_be_imported():
    assert [name for name in zonemesh.__all__ if not hasattr(zonemesh, name)] == []
