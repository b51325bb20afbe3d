import multiprocessing
import os
import threading
from concurrent.futures import BrokenExecutor

import pytest

from zonemesh.balancer.offline.comparison.workers import run_all


def hang(progress):
    threading.Event().wait()


def refuse(progress):
    raise ValueError("no")


def crash(progress):
    os._exit(3)


@pytest.mark.parametrize(("task", "error"), [(refuse, ValueError), (crash, BrokenExecutor)])
def test_a_task_that_fails_ends_the_others(task, error):
    before = set(multiprocessing.active_children())
    with pytest.raises(error):
        run_all([hang, task, hang], jobs=2)
    assert set(multiprocessing.active_children()) <= before
