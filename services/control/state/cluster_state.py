"""What the balancer keeps in Redis, with a copy in memory in case Redis loses it."""

import time
from collections import deque
from dataclasses import dataclass

import numpy as np
from pydantic import TypeAdapter

from zonemesh.arrays import NOBODY
from zonemesh.services.control.state.records import HistoryEntry, StrategyChoice, Swap
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.store.cluster import HISTORY_LENGTH, ClusterStore, StoredCluster

_SWAPS = TypeAdapter(list[Swap])
_MOST_PENDING_SWAPS = 20


@dataclass
class ClusterState:
    """Each method writes to Redis first, so the copy never holds what Redis refused."""

    store: ClusterStore
    plan: Plan
    choice: StrategyChoice
    pending_swaps: list[Swap]
    """Those whose promised plan has yet to be made."""
    history: deque[HistoryEntry]
    """The newest first."""
    policies: dict[str, bytes]
    guest_expiry: float
    """Seconds after which an absent avatar with no account is deleted; 0 for never."""
    reclaiming: bool
    readmitting: bool

    @staticmethod
    def parse(store: ClusterStore, stored: StoredCluster, cell_count: int) -> "ClusterState":
        fields = stored.fields
        plan = Plan(0, (), np.full(cell_count, NOBODY, np.int32), stored.generation)
        return ClusterState(
            store,
            Plan.from_message(pb.Plan.FromString(fields["plan"])) if "plan" in fields else plan,
            StrategyChoice.model_validate_json(fields["strategy"]),
            _SWAPS.validate_json(fields.get("swaps", b"[]")),
            deque(map(HistoryEntry.model_validate_json, stored.history), HISTORY_LENGTH),
            stored.policies,
            float(fields.get("guest_expiry", 0)),
            stored.reclaiming,
            stored.readmitting,
        )

    async def commit(self, plan: Plan) -> pb.Plan:
        """Puts a plan in force, and returns it as a message."""
        message, live = plan.message(), [server.incarnation for server in plan.servers]
        await self.store.commit(
            self.plan.epoch, plan.epoch, plan.generation, message.SerializeToString(), live
        )
        if plan.generation != self.plan.generation:
            self.reclaiming, self.readmitting = True, False
        self.plan = plan
        return message

    async def end_reclaim(self) -> None:
        await self.store.end_reclaim()
        self.reclaiming = self.readmitting = False

    async def add_history(self, entry: HistoryEntry) -> None:
        pending = [swap for swap in self.pending_swaps if swap not in entry.swaps]
        fields = {"swaps": _SWAPS.dump_json(pending)} if entry.swaps else {}
        await self.store.add_history(entry.to_json(), fields)
        self.history.appendleft(entry)
        self.pending_swaps = pending

    async def swap(self, choice: StrategyChoice, reason: str) -> None:
        """Stores the strategy together with the promise that it will make a plan."""
        swap = Swap(name=choice.name, settings=choice.settings, time=time.time(), reason=reason)
        await self.set_strategy(choice, [*self.pending_swaps, swap][-_MOST_PENDING_SWAPS:])

    async def set_strategy(self, choice: StrategyChoice, pending_swaps: list[Swap]) -> None:
        await self.store.set_fields(
            {"strategy": choice.model_dump_json(), "swaps": _SWAPS.dump_json(pending_swaps)}
        )
        self.choice, self.pending_swaps = choice, pending_swaps

    async def set_policy(self, name: str, content: bytes) -> None:
        await self.store.set_policy(name, content)
        self.policies[name] = content

    async def drop_policy(self, name: str) -> None:
        await self.store.drop_policy(name)
        self.policies.pop(name, None)

    async def set_guest_expiry(self, seconds: float) -> None:
        await self.store.set_fields({"guest_expiry": str(seconds)})
        self.guest_expiry = seconds
