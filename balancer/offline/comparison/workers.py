"""Runs long tasks in several processes, with one figure of progress for them all."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from functools import partial
from typing import Any, TypeVar

import cloudpickle

T = TypeVar("T")

Progress = Callable[[float], None]
"""Is told the share of the work that is done, from 0 to 1."""

_PROGRESS_SECONDS = 0.1
_shares: Any = None
"""In a worker: each task's share done, in memory shared with the parent."""


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_all(
    tasks: Sequence[Callable[[Progress], T]],
    jobs: int | None,
    progress: Progress | None = None,
    on_result: Callable[[int, T], None] = lambda index, result: None,
) -> list[T]:
    """Each task's result, from at most `jobs` processes (None: one a core).

    `on_result` is given each task's index and result as it ends. The first exception ends all
    other tasks and is raised here.
    """
    report = progress or (lambda share: None)
    jobs = min(jobs or usable_cores(), len(tasks))
    if jobs > 1:
        return _run_in_processes(tasks, jobs, report, on_result)
    results: list[T] = []
    for task in tasks:
        results.append(task(lambda share: report((len(results) + share) / len(tasks))))
        on_result(len(results) - 1, results[-1])
    return results


def _run_in_processes(
    tasks: Sequence[Callable[[Progress], T]],
    jobs: int,
    report: Progress,
    on_result: Callable[[int, T], None],
) -> list[T]:
    # Forking is unsafe beside the thread that draws a progress bar.
    context = multiprocessing.get_context("spawn")
    shares, others = context.RawArray("d", len(tasks)), set(context.active_children())
    with ProcessPoolExecutor(jobs, context, _start_worker, (shares,)) as pool:
        try:
            # Unlike pickle, cloudpickle can send a class that was defined in a notebook.
            futures = {
                pool.submit(_run, cloudpickle.dumps(task), index): index
                for index, task in enumerate(tasks)
            }
            pending = set(futures)
            while pending:
                done, pending = wait(pending, _PROGRESS_SECONDS, FIRST_COMPLETED)
                for future in sorted(done, key=lambda future: future.exception() is not None):
                    on_result(futures[future], future.result())
                report(sum(shares) / len(tasks))
        except BaseException:
            for worker in set(context.active_children()) - others:
                worker.kill()
            raise
        return [future.result() for future in futures]


def _start_worker(shares: Any) -> None:
    global _shares
    _shares = shares
    sys.stdout = sys.stderr  # What a strategy prints must not spoil the parent's output.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A Lifeline needs process groups, which Windows lacks.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(task: bytes, index: int) -> Any:
    return cloudpickle.loads(task)(partial(_shares.__setitem__, index))
