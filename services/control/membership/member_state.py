"""What the leader knows of one cell server or gateway."""

import math
from dataclasses import dataclass, field

from zonemesh.services.protocol.load_reports import LoadReport
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

_OVERRUNS_IN_A_ROW = 3
"""Reports of overrun ticks that are more than a hiccup."""
_HEADROOM = 0.9
_LEAST_CAPACITY = 0.1
"""The share of its capacity that a server keeps however it overruns, so that it can recover."""
_AT_EASE = 0.7
_RECOVERY = 1.03
"""By this factor each report at ease gives capacity back: it doubles in 23 seconds."""


@dataclass(eq=False)
class MemberState:
    id: str
    address: str
    capacity: float = 0.0
    incarnation: int = 0
    state: pb.ServerState = pb.SERVER_STATE_ACTIVE
    metrics_address: str = ""

    attending: bool = False
    """Whether its stream is open."""
    heard: float = -math.inf
    troubled_since: float | None = None
    """Since when others have been unable to reach it, or it to reach Redis."""
    last_troubled: float = -math.inf
    leaving_since: float | None = None
    unreachable: frozenset[str] = frozenset()
    generation: str | None = None
    """As its last status gave it; None before the first."""
    redis_down: bool = False

    share: LoadReport | None = None
    share_epoch: int = 0
    avatars: int = 0
    idle_from: int | None = None
    """The epoch since which it has been draining."""
    effective_capacity: float = field(init=False)
    _overruns: int = 0

    def __post_init__(self) -> None:
        self.effective_capacity = self.capacity

    @property
    def active(self) -> bool:
        return self.state == pb.SERVER_STATE_ACTIVE

    @property
    def is_drained(self) -> bool:
        """Whether it reported no avatars after it had seen that it takes no cells."""
        return (
            self.idle_from is not None and self.share_epoch >= self.idle_from and not self.avatars
        )

    def server(self) -> pb.Server:
        return pb.Server(
            id=self.id,
            incarnation=self.incarnation,
            address=self.address,
            capacity=self.capacity,
            state=self.state,
        )

    def hear(self, status: pb.Status, cell_count: int, now: float) -> None:
        if status.HasField("load"):
            self.share, self.share_epoch = LoadReport.of(status.load, cell_count), status.epoch
            self.avatars = round(self.share.heads.sum())
            self._rate(self.share)
        self.heard = now
        self.unreachable = frozenset(status.unreachable)
        self.generation, self.redis_down = status.generation, status.redis_down
        if not status.leaving:
            self.leaving_since = None
        elif self.leaving_since is None:
            self.leaving_since = now

    def _rate(self, share: LoadReport) -> None:
        """Count on no more than the load at which this server's ticks would fit."""
        self._overruns = self._overruns + 1 if share.busy > 1 else 0
        if self._overruns >= _OVERRUNS_IN_A_ROW:
            sustained = float(share.weights.sum()) / share.busy * _HEADROOM
            least = self.capacity * _LEAST_CAPACITY
            self.effective_capacity = max(min(self.effective_capacity, sustained), least)
        elif share.busy < _AT_EASE:
            self.effective_capacity = min(self.effective_capacity * _RECOVERY, self.capacity)
