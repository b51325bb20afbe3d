"""Ending a process whose event loop hangs, so that its supervisor can start it again."""

import faulthandler
import os
import signal
import threading
from typing import Self

_CHECKS = 15


class Watchdog:
    """Ends the process, with a traceback, if `reset` is not called for `seconds` of its own time.

    Time for which the process is frozen from outside does not count. A timer on CPU time catches
    code that spins, even while it holds the GIL. A thread catches code that blocks.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds, self._missed_checks = seconds, 0
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        faulthandler.register(signal.SIGVTALRM, file=2, chain=True)
        threading.Thread(target=self._watch, daemon=True).start()
        self.reset()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        faulthandler.unregister(signal.SIGVTALRM)

    def reset(self) -> None:
        self._missed_checks = 0
        signal.setitimer(signal.ITIMER_VIRTUAL, self._seconds)

    def _watch(self) -> None:
        while not self._stopped.wait(self._seconds / _CHECKS):
            self._missed_checks += 1
            if self._missed_checks > _CHECKS:
                os.kill(os.getpid(), signal.SIGVTALRM)
