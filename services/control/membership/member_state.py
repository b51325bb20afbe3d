"""What the leader knows of one cell server or gateway."""

import math
import statistics
from collections import deque
from dataclasses import dataclass, field

from zonemesh.services.control.membership.admission import layout_checksum
from zonemesh.services.protocol.load_reports import LoadReport
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

_OVERRUNS_IN_A_ROW = 3
"""Reports of overrun ticks after which a server's capacity is lowered."""
_HEADROOM = 0.9
_LEAST_CAPACITY = 0.1
"""The share of its capacity that a server keeps however it overruns, so that it can recover."""
_RELAXED_BUSY = 0.7
_RECOVERY = 1.03
"""Each report below _RELAXED_BUSY raises the capacity by this factor: it doubles in 23 seconds."""
_CAPACITY_REPORTS = 9
_CAPACITY_DEADBAND = 0.1
"""A measured capacity is the median of that many reports, and ignores changes below this share."""


@dataclass(eq=False)
class MemberState:
    """A member's registration, its last status, and the leader's view of it."""

    id: str
    address: str
    capacity: float = 0.0
    incarnation: int = 0
    state: pb.ServerState = pb.SERVER_STATE_ACTIVE
    soft_borders: bool = False
    layout_checksum: int = 0
    registration: pb.Registration = field(default_factory=pb.Registration)
    """Empty for a server of the stored plan that has not yet registered with this leader."""

    attending: bool = False
    """Whether its stream is open."""
    last_heard: float = -math.inf
    last_pulsed: float = -math.inf
    """When it last said that a long tick holds it up. Its peers hear nothing meanwhile."""
    troubled_since: float | None = None
    """Since when others have been unable to reach it, or it to reach Redis."""
    last_troubled: float = -math.inf
    leaving_since: float | None = None
    unreachable: frozenset[str] = frozenset()
    generation: str | None = None
    """As its last status gave it; None before the first."""
    redis_down: bool = False

    report: LoadReport | None = None
    report_epoch: int = 0
    avatars: int = 0
    draining_from_epoch: int | None = None
    effective_capacity: float = field(init=False)
    measured_capacity: float | None = None
    _measurements: deque[float] = field(default_factory=lambda: deque(maxlen=_CAPACITY_REPORTS))
    _overruns: int = 0

    def __post_init__(self) -> None:
        self.effective_capacity = self.capacity

    @staticmethod
    def from_message(server: pb.Server) -> "MemberState":
        return MemberState(**{name: getattr(server, name) for name in _PLAN_FIELDS})

    def to_message(self) -> pb.Server:
        return pb.Server(**{name: getattr(self, name) for name in _PLAN_FIELDS})

    @property
    def active(self) -> bool:
        return self.state == pb.SERVER_STATE_ACTIVE

    @property
    def is_drained(self) -> bool:
        """Whether it reported no avatars after it had seen that it takes no cells."""
        since = self.draining_from_epoch
        return since is not None and self.report_epoch >= since and not self.avatars

    def on_registration(self, registration: pb.Registration, now: float) -> None:
        self.registration, self.attending, self.last_heard = registration, True, now
        self.soft_borders = registration.soft_borders
        self.layout_checksum = layout_checksum(registration.layout)

    def on_status(self, status: pb.Status, cell_count: int, now: float) -> None:
        """Raises InputError if the status's load makes no sense."""
        if status.HasField("load"):
            self.report, self.report_epoch = LoadReport.parse(status.load, cell_count), status.epoch
            self.avatars = round(self.report.heads.sum())
            self._update_capacity(self.report)
            self._update_measured_capacity(self.report)
        self.last_heard = now
        self.unreachable = frozenset(status.unreachable)
        self.generation, self.redis_down = status.generation, status.redis_down
        if not status.leaving:
            self.leaving_since = None
        elif self.leaving_since is None:
            self.leaving_since = now

    def _update_capacity(self, report: LoadReport) -> None:
        """Counts on no more than the load at which this server's ticks would be on time."""
        self._overruns = self._overruns + 1 if report.busy > 1 else 0
        if self._overruns >= _OVERRUNS_IN_A_ROW:
            sustained = float(report.weights.sum()) / report.busy * _HEADROOM
            least = self.capacity * _LEAST_CAPACITY
            self.effective_capacity = max(min(self.effective_capacity, sustained), least)
        elif report.busy < _RELAXED_BUSY:
            self.effective_capacity = min(self.effective_capacity * _RECOVERY, self.capacity)

    def _update_measured_capacity(self, report: LoadReport) -> None:
        if report.measured is None:
            self.measured_capacity = None
            return
        self._measurements.append(report.measured.capacity)
        median, old = statistics.median_high(self._measurements), self.measured_capacity
        if old is None or abs(median - old) > _CAPACITY_DEADBAND * old:
            self.measured_capacity = median


_PLAN_FIELDS = tuple(pb.Server.DESCRIPTOR.fields_by_name)
