"""Long tasks spread over processes, with one figure of progress for them all."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, TypeVar

T = TypeVar("T")

Progress = Callable[[float], None]
"""Is told the share of the work that is done, from 0 to 1."""

_POLL_SECONDS = 0.1
_shares: Any = None
"""In a worker: each task's share done, in memory shared with the parent."""


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_all(
    tasks: Sequence[Callable[[Progress], T]], jobs: int | None, progress: Progress | None = None
) -> list[T]:
    """Each task's result, from at most `jobs` processes (None: one a core). Tasks must pickle.

    The first exception ends all the others and is raised here.
    """
    report = progress or (lambda share: None)
    jobs = min(jobs or usable_cores(), len(tasks))
    if jobs <= 1:

        def overall(finished: int, share: float) -> None:
            report((finished + share) / len(tasks))

        return [task(partial(overall, index)) for index, task in enumerate(tasks)]
    # Forking is unsafe beside the thread that draws a progress bar.
    context = multiprocessing.get_context("spawn")
    shares = context.RawArray("d", len(tasks))
    lifeline, held = context.Pipe(duplex=False)
    with lifeline, held, ProcessPoolExecutor(jobs, context, _start, (shares, lifeline)) as pool:
        try:
            futures = [pool.submit(_run, task, index) for index, task in enumerate(tasks)]
            pending = set(futures)
            while pending:
                done, pending = wait(pending, _POLL_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                report(sum(shares) / len(tasks))
        except BaseException:
            held.close()
            raise
        return [future.result() for future in futures]


def _start(shares: Any, lifeline: Connection) -> None:
    """Set a worker up to end at once when its parent closes the lifeline, or dies."""
    global _shares
    _shares = shares
    sys.stdout = sys.stderr  # What a strategy prints must not spoil the parent's output.
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        lifeline.poll(None)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _run(task: Callable[[Progress], T], index: int) -> T:
    return task(partial(_shares.__setitem__, index))
