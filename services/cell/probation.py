"""Pinning a hang or a crash of the game on the entity that causes it.

An entity rescued from a dead server may be what killed that server, so it is on probation for a
few seconds. Meanwhile each tick first runs in a forked copy of this process. If the copy does not
survive, a second copy gives each suspect a call of its own, which shows the culprit. Only an
entity on which the failure repeats is set aside, so a kill or a freeze from outside blames nobody.
"""

import faulthandler
import logging
import mmap
import os
import signal
import time
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from zonemesh.services.cell.actions import Actions
from zonemesh.services.cell.calls import Calls, Rule
from zonemesh.services.cell.culprits import Culprits
from zonemesh.services.cell.delivery import Delivery
from zonemesh.services.cell.table import Table

_TRIAL_SECONDS = 0.4
"""How long a tick waits for its trial. A server counts as dead only much later."""
_HANG_SECONDS = 5.0
"""A call for one entity that takes this long has hung."""
_STALL_SECONDS = 0.2
"""Once a call has taken this long, only its entity waits for the outcome."""
_MOST_INQUIRIES = 8
_STDERR = 2
_FROM_OUTSIDE = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT)

_FRESH, _ENTITY, _MESSAGE, _OTHERS, _FINISHED = range(5)
_PROGRESS = np.dtype([("stage", "u8"), ("entity", "u8"), ("cursor", "u8"), ("since", "f8")])


class _Fork:
    """A copy of this process that runs `work`, and shares its progress."""

    def __init__(self, work: Callable[["_Fork"], object], seconds: float) -> None:
        """The copy dies if it marks no progress for `seconds`, even if this process has gone."""
        self.progress = np.frombuffer(mmap.mmap(-1, _PROGRESS.itemsize), _PROGRESS)[0]
        self.progress["since"], self._seconds = time.monotonic(), seconds
        self.status = 0
        self._pid = os.fork()
        if self._pid == 0:
            try:
                logging.disable()
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                self.mark(_FRESH)
                work(self)
                self.mark(_FINISHED)
            finally:
                os._exit(0)

    @property
    def survived(self) -> bool:
        return bool(self.progress["stage"] == _FINISHED)

    @property
    def stalled_on(self) -> int | None:
        """The entity whose call is taking long, if any."""
        stage, entity, _, since = self.progress.item()
        slow = stage in (_ENTITY, _MESSAGE) and time.monotonic() - since > _STALL_SECONDS
        return entity if slow else None

    def mark(self, stage: int, entity: int = 0, cursor: int = 0) -> None:
        signal.setitimer(signal.ITIMER_REAL, self._seconds)
        progress = self.progress
        progress["since"], progress["entity"], progress["cursor"] = time.monotonic(), entity, cursor
        progress["stage"] = stage

    def has_ended(self, wait: bool = False) -> bool:
        pid, status = os.waitpid(self._pid, 0 if wait else os.WNOHANG)
        self.status = os.waitstatus_to_exitcode(status) if pid else 0
        return bool(pid)


class Probation:
    """Keeps the game from running, in this process, on a suspect that would hang or crash it."""

    def __init__(
        self,
        tables: Sequence[Table],
        calls: Calls,
        culprits: Culprits,
        actions: Actions,
        delivery: Delivery,
        counts: Counter[str],
    ) -> None:
        self._tables = [table for table in tables if table.kind.saved]
        self._calls, self._culprits, self._counts = calls, culprits, counts
        self._actions, self._delivery = actions, delivery
        self._inquiries: list[_Fork] = []

    def vet(self, play: Callable[[], object]) -> None:
        """Freezes for this tick the suspects with which `play`, the tick's calls, is not safe."""
        if not (self._inquiries or self._has_active_suspects()):
            return
        for inquiry in [inquiry for inquiry in self._inquiries if inquiry.has_ended()]:
            self._inquiries.remove(inquiry)
            self._conclude(inquiry)
        accused = [inquiry.stalled_on for inquiry in self._inquiries]
        if None not in accused and len(accused) < _MOST_INQUIRIES:
            self._freeze(accused)
            if not self._has_active_suspects():
                return
            trial = _Fork(lambda _: play(), _TRIAL_SECONDS)
            if trial.has_ended(wait=True) and trial.survived:
                return
            self._inquiries.append(_Fork(lambda fork: self._inquire(fork, play), _HANG_SECONDS))
        self._freeze(None)

    def count_down(self, milliseconds: int) -> None:
        """Shortens the probation of the suspects that played in this tick."""
        for table in self._tables:
            if (left := table.records["probation"]).any():
                left -= (np.minimum(left, milliseconds) * table.active()).astype(left.dtype)

    def _has_active_suspects(self) -> bool:
        left = ((table, table.records["probation"]) for table in self._tables)
        return any(times.any() and times[table.active()].any() for table, times in left)

    def _freeze(self, entities: Sequence[int | None] | None) -> None:
        """Freezes these entities, or with None all suspects."""
        for table in self._tables:
            suspects, frozen = table.records["probation"] > 0, table.rows["frozen"]
            picked = suspects if entities is None else np.isin(table.ids, np.array(entities))
            frozen[picked & (frozen == 0)] = 1

    def _inquire(self, fork: _Fork, play: Callable[[], object]) -> None:
        def mark(record: np.void | None, rule: Rule) -> None:
            if record is None:
                fork.mark(_OTHERS)
            else:
                stage = _ENTITY if rule.senders is None else _MESSAGE
                fork.mark(stage, record["id"], record["cursor"])

        # Have the traceback of a crash or a hang written to the log.
        faulthandler.enable(_STDERR, all_threads=False)
        faulthandler.register(signal.SIGALRM, _STDERR, all_threads=False, chain=True)
        self._culprits.step_fresh()
        self._calls.on_suspect = mark
        play()

    def _conclude(self, inquiry: _Fork) -> None:
        stage, entity, cursor, _ = inquiry.progress.item()
        if inquiry.status in _FROM_OUTSIDE:
            return
        hung = inquiry.status == -signal.SIGALRM
        failure = f"hangs for over {_HANG_SECONDS:g} s" if hung else "crashes the interpreter"
        if stage in (_FINISHED, _OTHERS):
            # No suspect is to blame; the trial may only have been slow.
            self._end_probation()
            return
        self._counts["game_error"] += 1
        if stage == _FRESH:
            problem = "the game's step %s on fresh entities too, so nobody is set aside"
            self._calls.report(problem, None, failure)
        elif stage == _MESSAGE:
            self._delivery.refuse_next(entity, cursor, f"its handler {failure}")
        else:
            for table in self._tables:
                for row in np.flatnonzero(table.ids == entity).tolist():
                    self._actions.set_aside(table, row, f"the game {failure}")

    def _end_probation(self) -> None:
        accused = np.array([inquiry.progress["entity"] for inquiry in self._inquiries])
        for table in self._tables:
            table.records["probation"][~np.isin(table.ids, accused)] = 0
