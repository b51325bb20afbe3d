"""Pinning a hang or a crash of the game on the entity that causes it.

An entity rescued from a dead server may be what killed that server, so it is on probation for a
few seconds. Meanwhile each tick first runs in a forked copy of this process. If the copy does not
survive, a second copy gives each suspect a call of its own, which shows the culprit. Only an
entity on which the failure repeats is set aside, so a kill or a freeze from outside blames nobody.

Unsaved entities die with their server, but a replay can create them again. So they inherit their
creator's probation.
"""

import faulthandler
import signal
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from zonemesh.arrays import Mask
from zonemesh.services.cell.actions import Actions
from zonemesh.services.cell.calls import Calls, Rule
from zonemesh.services.cell.culprits import Culprits
from zonemesh.services.cell.delivery import Delivery
from zonemesh.services.cell.forks import FINISHED, STARTED, Fork
from zonemesh.services.cell.table import Table

_TRIAL_SECONDS = 0.4
"""How long a tick waits for its trial, before it goes on without the suspects."""
_STALL_SECONDS = 0.2
"""Once a call for one suspect has taken this long, only that one waits for the outcome."""
_HANG_SECONDS = 5.0
"""A call that takes this long has hung."""
_MOST_INQUIRIES = 8
_STDERR = 2

_ENTITY, _MESSAGE, _OTHERS = 1, 2, 3
"""The stages of an inquiry: a suspect's own call, a message for it, and the call for the rest."""


class _Inquiry(NamedTuple):
    """A trial that did not finish in time, and the copy that looks for the cause."""

    trial: Fork
    search: Fork

    @property
    def accused(self) -> int | None:
        """The entity whose call is taking long, if any."""
        search = self.search
        slow = search.stage in (_ENTITY, _MESSAGE) and search.seconds_in_stage > _STALL_SECONDS
        return search.values[0] if slow else None


class Probation:
    """Keeps the game from running, in this process, on a suspect that would hang or crash it."""

    def __init__(
        self,
        tables: Sequence[Table],
        calls: Calls,
        culprits: Culprits,
        actions: Actions,
        delivery: Delivery,
    ) -> None:
        self._tables, self._calls, self._culprits = tables, calls, culprits
        self._actions, self._delivery = actions, delivery
        self._inquiries: list[_Inquiry] = []
        self._forks: list[Fork] = []
        self.is_vetting = False
        """Whether the last tick had trials to run or to wait for."""

    def vet(self, play: Callable[[], object]) -> None:
        """Freezes for this tick the suspects with which `play`, the tick's calls, is not safe."""
        self.is_vetting = bool(self._forks or self._inquiries or self._has_active_suspects())
        if not self.is_vetting:
            return
        self._forks = [fork for fork in self._forks if fork.status() is None]
        for inquiry in list(self._inquiries):
            if inquiry.trial.stage == FINISHED or inquiry.search.status() is not None:
                self._inquiries.remove(inquiry)
                self._conclude(inquiry)
        accused = [inquiry.accused for inquiry in self._inquiries]
        if None not in accused and len(accused) < _MOST_INQUIRIES:
            self._freeze(lambda table: np.isin(table.ids, np.array(accused)))
            if not self._has_active_suspects():
                return
            trial = self._fork(lambda _: play())
            if trial.finishes_within(_TRIAL_SECONDS):
                return
            search = self._fork(lambda fork: self._search(fork, play))
            self._inquiries.append(_Inquiry(trial, search))
        self._freeze(lambda table: table.records["probation"] > 0)

    def count_down(self, milliseconds: int) -> None:
        """Shortens the probation of the suspects that played in this tick."""
        for table in self._tables:
            if (left := table.records["probation"]).any():
                left -= (np.minimum(left, milliseconds) * table.active()).astype(left.dtype)

    def _has_active_suspects(self) -> bool:
        left = ((table, table.records["probation"]) for table in self._tables)
        return any(times.any() and times[table.active()].any() for table, times in left)

    def _freeze(self, picks: Callable[[Table], Mask]) -> None:
        for table in self._tables:
            frozen = table.rows["frozen"]
            frozen[picks(table) & (frozen == 0)] = 1

    def _fork(self, work: Callable[[Fork], object]) -> Fork:
        self._forks.append(Fork(work, _HANG_SECONDS))
        return self._forks[-1]

    def _search(self, fork: Fork, play: Callable[[], object]) -> None:
        def mark(record: np.void | None, rule: Rule) -> None:
            if record is None:
                fork.mark(_OTHERS)
            else:
                stage = _ENTITY if rule.senders is None else _MESSAGE
                fork.mark(stage, (record["id"], record["cursor"]))

        # Have the traceback of a crash or a hang written to the log.
        faulthandler.enable(_STDERR, all_threads=False)
        faulthandler.register(signal.SIGALRM, _STDERR, all_threads=False, chain=True)
        self._culprits.step_fresh()
        self._calls.on_suspect = mark
        play()

    def _conclude(self, inquiry: _Inquiry) -> None:
        trial, search = inquiry
        status, stage, (entity, cursor) = search.status(), search.stage, search.values
        trial.kill()
        search.kill()
        if trial.stage == FINISHED or stage in (FINISHED, _OTHERS):
            self._end_probation()  # The trial was only slow, or no suspect is to blame.
            return
        if status in (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT):
            return
        hung = status == -signal.SIGALRM
        failure = f"hangs for over {_HANG_SECONDS:g} s" if hung else "crashes the interpreter"
        self._calls.count_error()
        if stage == STARTED:
            problem = "the game's step %s on fresh entities too, so nobody is set aside"
            self._calls.report(problem, None, failure)
        elif stage == _MESSAGE:
            self._delivery.refuse_next(entity, cursor, f"its handler {failure}")
        else:
            for table in self._tables:
                for row in np.flatnonzero(table.ids == entity).tolist():
                    self._actions.set_aside(table, row, f"the game {failure}")

    def _end_probation(self) -> None:
        accused = np.array([inquiry.search.values[0] for inquiry in self._inquiries])
        for table in self._tables:
            table.records["probation"][~np.isin(table.ids, accused)] = 0
