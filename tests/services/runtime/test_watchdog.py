import signal
import subprocess
import sys
import time

import pytest

PROGRAM = """
import re, sys, time
from zonemesh.services.runtime.watchdog import Watchdog

def hanging_step():
    {}

with Watchdog({}) as watchdog:
    print(flush=True)
    hanging_step()
"""


def start(statement, seconds):
    command = [sys.executable, "-c", PROGRAM.format(statement, seconds)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, text=True, **pipes)


@pytest.mark.parametrize("hang", ["time.sleep(600)", "sum(range(10**15))"])
def test_a_process_that_blocks_or_spins_with_the_gil_ends_with_a_traceback(hang):
    process = start(hang, 0.1)
    assert "hanging_step" in process.communicate()[1]
    assert process.returncode == -signal.SIGVTALRM


@pytest.mark.slow
def test_a_process_that_was_frozen_from_outside_lives_on():
    process = start("while sys.stdin.read(1): watchdog.reset()", 2)
    process.stdout.readline()
    process.send_signal(signal.SIGSTOP)
    time.sleep(2.2)  # the length of the freeze
    process.send_signal(signal.SIGCONT)
    process.communicate("reset")
    assert process.returncode == 0
