"""Running code that may hang or crash in a forked copy of this process."""

import logging
import mmap
import os
import select
import signal
import time
from collections.abc import Callable

import numpy as np

STARTED, FINISHED = 0, -1
"""The first and the last stage. The work may mark any positive ones in between."""

_PROGRESS = np.dtype([("stage", "i8"), ("values", "i8", 2), ("since", "f8")])


class Fork:
    """A copy of this process that runs `work`, and shares how far it has got."""

    def __init__(self, work: Callable[["Fork"], object], seconds: float) -> None:
        """The copy dies of SIGALRM if it marks nothing for `seconds`, even if it is orphaned."""
        self._progress = np.frombuffer(mmap.mmap(-1, _PROGRESS.itemsize), _PROGRESS)[0]
        self._progress["since"], self._seconds = time.monotonic(), seconds
        self._status: int | None = None
        self._pipe, held = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                self._run(work, held)
            finally:
                os._exit(0)
        os.close(held)

    @property
    def stage(self) -> int:
        return int(self._progress["stage"])

    @property
    def values(self) -> list[int]:
        """Those given with the last mark."""
        return list(self._progress["values"].tolist())

    @property
    def seconds_in_stage(self) -> float:
        return time.monotonic() - float(self._progress["since"])

    def mark(self, stage: int, values: tuple[int, int] = (0, 0)) -> None:
        """For `work` to call."""
        signal.setitimer(signal.ITIMER_REAL, self._seconds)
        self._progress["since"], self._progress["values"] = time.monotonic(), values
        self._progress["stage"] = stage

    def finishes_within(self, seconds: float) -> bool:
        """Waits until the work ends. It does not wait for the copy's memory to be freed."""
        waiting = select.poll()
        waiting.register(self._pipe, select.POLLIN)
        waiting.poll(1000 * seconds)
        return self.stage == FINISHED

    def status(self) -> int | None:
        """The exit status, or minus the signal that ended the copy; None while it runs."""
        if self._status is None and (ended := os.waitpid(self._pid, os.WNOHANG))[0]:
            self._status = os.waitstatus_to_exitcode(ended[1])
            os.close(self._pipe)
        return self._status

    def kill(self) -> None:
        if self.status() is None:
            os.kill(self._pid, signal.SIGKILL)

    def _run(self, work: Callable[["Fork"], object], held: int) -> None:
        logging.disable()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        # The parent's sockets must close when it dies, and not when this copy does.
        os.closerange(3, held)
        os.closerange(held + 1, os.sysconf("SC_OPEN_MAX"))
        self.mark(STARTED)
        work(self)
        self.mark(FINISHED)
        os.close(held)
