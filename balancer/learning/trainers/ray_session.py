"""Starting Ray so that it contacts nothing but its own processes, or joining a user's cluster.

Ray reads some of these settings as it is imported, so import it only inside `ray_session`.
"""

import logging
import os
import secrets
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from zonemesh.errors import InputError

_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # RLlib would otherwise start a Ray of its own, with none of these settings.
    "RAY_ENABLE_AUTO_CONNECT": "0",
    # Ray would otherwise find its own address by way of a public DNS server's. A process that
    # joins a cluster takes the address of its node.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
_OBJECT_STORE_BYTES = 256 * 2**20
_ATTEMPTS = 3
# A Unix socket's path has at most 103 bytes on macOS, and Ray's add 75 to the temporary folder's.
_LONGEST_TEMP_PATH = 25


def require_training_extra() -> None:
    if not (find_spec("ray") and find_spec("torch")):
        raise InputError("training needs Ray and torch: install Zonemesh with its `train` extra")


@contextmanager
def ray_session(address: str | None, processes: int) -> Iterator[None]:
    """A private Ray with room for this many other processes, or the cluster at an address."""
    if address is None and "ray" in sys.modules and not _SETTINGS.items() <= os.environ.items():
        raise RuntimeError("Ray was imported too early to be kept on this machine")
    os.environ.update(_SETTINGS)
    import ray

    parent = tempfile.gettempdir()
    if len(os.fsencode(parent)) > _LONGEST_TEMP_PATH and os.name == "posix":
        parent = "/tmp"
    with tempfile.TemporaryDirectory(prefix="zm", dir=parent, ignore_cleanup_errors=True) as folder:
        try:
            if address:
                _join(address)
            else:
                _start(Path(folder), processes)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield
        finally:
            ray.shutdown()


def _start(folder: Path, processes: int) -> None:
    # Unless it finds this file at home, Ray asks the clouds' metadata services where it runs.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    # Ray would make this secret for its processes itself, and announce it on the terminal.
    (folder / ".ray").mkdir(0o700)
    (folder / ".ray" / "auth_token").touch(0o600)
    (folder / ".ray" / "auth_token").write_text(secrets.token_hex(32))
    home = os.environ.get("HOME", str(Path.home()))
    os.environ["HOME"] = str(folder)
    try:
        for _ in range(_ATTEMPTS):
            if _try_start(folder, processes):
                return
    finally:
        os.environ["HOME"] = home
    raise InputError("Ray timed out while starting; try again when the machine is less busy")


def _try_start(folder: Path, processes: int) -> bool:
    """Ray gives its processes a fixed 30 s to start, which a busy machine can miss."""
    import ray

    try:
        ray.init(
            address="local",
            num_cpus=processes,
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            logging_level=logging.ERROR,
            log_to_driver=False,
            _temp_dir=str(folder),
        )
    except Exception as error:
        if "timed out during startup" not in str(error):
            raise
        return False
    return True


def _join(address: str) -> None:
    import ray

    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from error
