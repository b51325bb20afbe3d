"""The cache of compiled kernels, seen from separate processes."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

SOURCES = {
    "__init__.py": "",
    "constants.py": "FACTOR = 2\n",
    "callee.py": """
from zonemesh.kernels import kernel
from sample.constants import FACTOR

@kernel
def scaled(x):
    return FACTOR * x
""",
    "caller.py": """
from zonemesh.kernels import kernel
from sample import callee

@kernel
def answer():
    return callee.scaled(10)
""",
}
CALL = "from sample.caller import answer as a; print(a(), len(a.stats.cache_misses))"


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "sample"
    folder.mkdir()
    for name, source in SOURCES.items():
        (folder / name).write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return folder


def call(processes=1):
    """For each process, the kernel's result and whether that process compiled it."""
    command = [sys.executable, "-B", "-c", CALL]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(processes)]
    outputs = (process.communicate()[0].split() for process in running)
    return sorted((int(result), misses != b"0") for result, misses in outputs)


def test_a_changed_callee_or_constant_in_another_file_takes_effect(package):
    assert call() == [(20, True)]
    (package / "callee.py").write_text(SOURCES["callee.py"].replace("* x", "* x + 1"))
    assert call() == [(21, True)]
    (package / "constants.py").write_text("FACTOR = 3\n")
    assert call() == [(31, True)]


def test_processes_that_share_a_cache_compile_once_between_them(package):
    assert call(processes=3) == [(20, False), (20, False), (20, True)]


def test_kernels_run_where_no_cache_can_be_written_and_leave_the_install_alone(
    package, monkeypatch
):
    monkeypatch.delenv("NUMBA_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", os.devnull)  # Not even root can make a folder there.
    assert call() == [(20, True)]
    assert {path.name for path in package.iterdir()} == set(SOURCES)
