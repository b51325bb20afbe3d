"""Plans and worlds, between the balancer's protocol messages and arrays."""

from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Owners
from zonemesh.services.protocol.records import NO_OWNER
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.world.grid import World


@dataclass(frozen=True, eq=False)
class Plan:
    """Which server owns each cell. The fields are as in `balancer.proto`."""

    epoch: int
    servers: tuple[pb.Server, ...]
    """Every live cell server."""
    owners: Owners
    """Indexes into `servers`, which hold for this plan only."""
    generation: str
    margin: float = 0.0
    """In view radii."""

    @staticmethod
    def from_message(message: pb.Plan) -> "Plan":
        owners = np.array(message.owners, np.int32)
        return Plan(
            message.epoch, tuple(message.servers), owners, message.generation, message.margin
        )

    def message(self) -> pb.Plan:
        return pb.Plan(
            epoch=self.epoch,
            servers=self.servers,
            owners=self.owners.tolist(),
            generation=self.generation,
            margin=self.margin,
        )


@dataclass(frozen=True, eq=False)
class FleetLoads:
    """The servers' latest reports, by server. The fields are as in `balancer.proto`."""

    incarnations: Int32Array
    loads: FloatArray
    capacities: FloatArray
    pairs: float
    avatars: float
    handoff_cost: float
    by_cost: bool = False

    @staticmethod
    def from_message(message: pb.FleetLoads) -> "FleetLoads":
        return FleetLoads(
            np.array(message.incarnations, np.int32),
            np.array(message.loads, np.float64),
            np.array(message.capacities, np.float64),
            message.pairs,
            message.avatars,
            message.handoff_cost,
            message.by_cost,
        )


def incarnations(plan: Plan) -> Int32Array:
    """The plan's incarnations by index. The last, for the index −1, is NO_OWNER."""
    return np.array([*(server.incarnation for server in plan.servers), NO_OWNER], np.int32)


def world_message(world: World) -> pb.World:
    message = pb.World(
        columns=world.columns,
        rows=world.rows,
        cell_size=world.cell_size,
        view_radius=world.view_radius,
        origin_x=world.origin[0],
        origin_y=world.origin[1],
    )
    if world.ground is not None:
        message.ground.height, message.ground.width = world.ground.shape
        message.ground.walkable = np.packbits(world.ground).tobytes()
    return message


def world_from_message(message: pb.World) -> World:
    ground = None
    if message.HasField("ground"):
        height, width = message.ground.height, message.ground.width
        bits = np.unpackbits(np.frombuffer(message.ground.walkable, np.uint8), count=height * width)
        ground = bits.reshape(height, width).astype(bool)
    origin = message.origin_x, message.origin_y
    grid = message.columns, message.rows, message.cell_size, message.view_radius
    return World(*grid, origin, ground)
