"""What the balancer keeps in Redis, with a copy in memory should Redis come back empty."""

import secrets
from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from zonemesh.arrays import NOBODY
from zonemesh.errors import InputError
from zonemesh.services.control.state.records import HistoryEntry, StrategyChoice
from zonemesh.services.protocol.plans import Plan, world_message
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.store.cluster import HISTORY_LENGTH, ClusterStore, Stored
from zonemesh.world.grid import World


@dataclass(frozen=True)
class StartupStrategy:
    """The strategy named at start-up, with the policy file that it names."""

    choice: StrategyChoice
    policies: dict[str, bytes] = field(default_factory=dict)
    explicit: bool = False


@dataclass
class ClusterState:
    """Each method writes to Redis first, so the copy never holds what Redis refused."""

    store: ClusterStore
    plan: Plan
    choice: StrategyChoice
    history: deque[HistoryEntry]
    """The newest first."""
    policies: dict[str, bytes]
    reclaiming: bool

    async def commit(self, plan: Plan, message: pb.Plan) -> None:
        live = [server.incarnation for server in plan.servers]
        await self.store.commit(self.plan.epoch, plan.epoch, message.SerializeToString(), live)
        self.plan = plan

    async def record(self, record: HistoryEntry) -> None:
        await self.store.record(record.model_dump_json())
        self.history.appendleft(record)

    async def choose(self, choice: StrategyChoice) -> None:
        await self.store.set_fields({"strategy": choice.model_dump_json()})
        self.choice = choice

    async def set_policy(self, name: str, content: bytes) -> None:
        await self.store.set_policy(name, content)
        self.policies[name] = content

    async def drop_policy(self, name: str) -> None:
        await self.store.drop_policy(name)
        self.policies.pop(name, None)


async def open_cluster_state(
    store: ClusterStore, world: World, opening: StartupStrategy, remembered: ClusterState | None
) -> ClusterState:
    """For the lease's new holder. An empty Redis gets what is `remembered`, or a new cluster."""
    stored = await store.read()
    if stored is None:
        stored = await _founded(store, world, opening, remembered)
    check_world(stored, world)
    no_plan = Plan(0, (), np.full(world.cells, NOBODY, np.int32), stored.generation)
    plan = stored.fields.get("plan")
    state = ClusterState(
        store,
        Plan.of(pb.Plan.FromString(plan)) if plan else no_plan,
        StrategyChoice.model_validate_json(stored.fields["strategy"]),
        deque(map(HistoryEntry.model_validate_json, stored.history), HISTORY_LENGTH),
        stored.policies,
        stored.reclaiming,
    )
    if not plan and remembered:
        await _restore(state, remembered)
    # A swap outlives a restart with the same --strategy; one that differs is a new wish.
    wish = opening.choice.model_dump_json()
    if opening.explicit and not remembered and stored.fields["opening"] != wish.encode():
        for name, content in opening.policies.items():
            await state.set_policy(name, content)
        await state.choose(opening.choice)
        await store.set_fields({"opening": wish})
    return state


def check_world(stored: Stored, world: World) -> None:
    old, new = pb.World.FromString(stored.fields["world"]), world_message(world)
    differences = [
        "another map"
        if key == "ground"
        else f"{key} {getattr(old, key):g}, not {getattr(new, key):g}"
        for key in pb.World.DESCRIPTOR.fields_by_name
        if getattr(old, key) != getattr(new, key)
    ]
    if differences:
        raise InputError(
            f"the stored data is of another world ({'; '.join(differences)}): give the --world "
            "that it was made with, or start a new world with another --data folder or Redis"
        )


async def _founded(
    store: ClusterStore, world: World, opening: StartupStrategy, remembered: ClusterState | None
) -> Stored:
    source = remembered or opening
    for name, content in source.policies.items():
        await store.set_policy(name, content)
    fields: dict[str, bytes | str] = {
        "world": world_message(world).SerializeToString(),
        "strategy": source.choice.model_dump_json(),
        "opening": opening.choice.model_dump_json() if opening.explicit else "",
    }
    await store.found(secrets.token_hex(8), fields)
    if (stored := await store.read()) is None:
        raise ConnectionError("Redis lost its data again")
    return stored


async def _restore(state: ClusterState, remembered: ClusterState) -> None:
    if remembered.plan.servers:
        old = remembered.plan
        plan = replace(old, epoch=old.epoch + 1, generation=state.plan.generation)
        await state.commit(plan, plan.message())
    for record in reversed(list(remembered.history)[:50]):
        await state.record(record)
