"""A DuckDB that fetches nothing, keeps to one folder, and spills there when a table is large."""

import duckdb

_MEMORY = "768MB"
_THREADS = 2
"""Each thread needs memory of its own, and sorting fails when there are too many for the limit."""


def database(folder: str) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "memory_limit": _MEMORY,
            "threads": _THREADS,
            "temp_directory": folder,
        }
    )
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    # This one would work out the slow reading of every cell, even where the quick one succeeds.
    db.execute("SET disabled_optimizers = 'common_subexpressions'")
    db.execute("SET allowed_directories = ?", [[folder]])
    db.execute("SET enable_external_access = false")
    return db
