"""Reading the cluster's state at the start of a term, and making up for what Redis has lost."""

import logging
import secrets
from dataclasses import dataclass, field, replace

from zonemesh.errors import InputError
from zonemesh.services.control.state.cluster_state import ClusterState
from zonemesh.services.control.state.migration import migrate_strategy
from zonemesh.services.control.state.records import StrategyChoice
from zonemesh.services.protocol.plans import Plan, world_message
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.store.cluster import ClusterStore, StoredCluster
from zonemesh.world.grid import World

log = logging.getLogger(__name__)

_RESTORED_ENTRIES = 50


@dataclass(frozen=True)
class StartupStrategy:
    """The strategy that a balancer was started with, and the policy file that it names."""

    choice: StrategyChoice
    policies: dict[str, bytes] = field(default_factory=dict)
    explicit: bool = False
    """False if it is merely the default."""


async def load_state(
    store: ClusterStore, world: World, startup: StartupStrategy, remembered: ClusterState | None
) -> ClusterState:
    """The state for the lease's new holder. `remembered` is its copy from its last term."""
    stored = await store.read()
    was_empty = stored is None
    stored = stored or await _create(store, world, startup, remembered)
    check_world(stored, world)
    await migrate_strategy(store, stored)
    state = ClusterState.parse(store, stored, world.cells)
    if was_empty or store.lost_writes:
        await _recover(state, remembered)
        store.lost_writes = False
    # A swap outlives a restart with the same --strategy, but not one with another.
    wanted = startup.choice.model_dump_json()
    if startup.explicit and not remembered and stored.fields["opening"] != wanted.encode():
        for name, content in startup.policies.items():
            await state.set_policy(name, content)
        if state.choice != startup.choice:
            await state.swap(startup.choice, f"started with the strategy {startup.choice.name}")
        await store.set_fields({"opening": wanted})
    return state


def check_world(stored: StoredCluster, world: World) -> None:
    """Raises InputError, naming the differences, if the stored data is of another world."""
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


def new_generation() -> str:
    return secrets.token_hex(8)


async def _create(
    store: ClusterStore, world: World, startup: StartupStrategy, remembered: ClusterState | None
) -> StoredCluster:
    source = remembered or startup
    for name, content in source.policies.items():
        await store.set_policy(name, content)
    fields: dict[str, bytes | str] = {
        "world": world_message(world).SerializeToString(),
        "strategy": source.choice.model_dump_json(),
        "opening": startup.choice.model_dump_json() if startup.explicit else "",
    }
    await store.create(new_generation(), fields)
    if (stored := await store.read()) is None:
        raise ConnectionError("Redis lost its data again")
    return stored


async def _recover(state: ClusterState, remembered: ClusterState | None) -> None:
    """Writes back what is remembered, in a generation that has the servers write back too."""
    plan = remembered.plan if remembered and remembered.plan.servers else state.plan
    generation = state.plan.generation
    if state.plan.servers:
        log.warning("Redis has lost its latest writes; the servers will write their avatars back")
        plan, generation = _without_fenced(plan, state.plan), new_generation()
    if plan.servers:
        epoch = max(plan.epoch, state.plan.epoch, state.store.highest_epoch) + 1
        await state.commit(replace(plan, epoch=epoch, generation=generation))
    if remembered:
        await _restore_settings(state, remembered)
        newest = state.history[0].time if state.history else 0
        for entry in reversed(list(remembered.history)[:_RESTORED_ENTRIES]):
            if entry.time > newest:
                await state.add_history(entry)


def _without_fenced(plan: Plan, stored: Plan) -> Plan:
    """Redis may have told a server whose joining it forgot that it is fenced, so it must be.

    Such a server keeps its region under an unused incarnation until it has registered afresh.
    """
    live = {server.incarnation for server in stored.servers}
    servers = plan.message().servers
    for server in servers:
        if server.incarnation not in live:
            server.incarnation = 1 + secrets.randbelow(2**31 - 1)
    return replace(plan, servers=tuple(servers))


async def _restore_settings(state: ClusterState, remembered: ClusterState) -> None:
    for name in state.policies.keys() - remembered.policies.keys():
        await state.drop_policy(name)
    for name, content in remembered.policies.items() - state.policies.items():
        await state.set_policy(name, content)
    await state.set_strategy(remembered.choice, remembered.pending_swaps)
    await state.set_guest_expiry(remembered.guest_expiry)
