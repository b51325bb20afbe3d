"""The bodies of the REST API."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from zonemesh.services.control.state import records

Peak = Annotated[
    float, Field(description="The busiest server's utilisation ÷ the fleet's.", examples=[1.08])
]
Cross = Annotated[
    float, Field(description="The share of pairs in view on different servers.", examples=[0.09])
]
Fragments = Annotated[
    int, Field(description="Cells cut off from their region, or unowned.", examples=[0])
]
Utilisation = Annotated[float, Field(description="Load ÷ capacity.", examples=[0.72])]
Forced = Annotated[
    float, Field(description="Handoffs per avatar-minute that plans caused.", examples=[0.2])
]
Walked = Annotated[float, Field(description="Other handoffs per avatar-minute.", examples=[1.1])]
Waste = Annotated[
    float, Field(description="peak − 1 + cross + handoff cost × handoffs.", examples=[0.3])
]
Margin = Annotated[
    float,
    Field(description="How far from its server's region an avatar may be, in view radii."),
]
Epoch = Annotated[int, Field(description="Rises with each plan; 0 before any.", examples=[42])]
Time = Annotated[float, Field(description="Unix time.", examples=[1798875600.3])]
StrategyName = Annotated[str, Field(examples=["anneal"])]
ServerIds = Annotated[list[str], Field(examples=[["cell-0", "cell-1"]])]
OwnerList = Annotated[
    list[int],
    Field(
        description="By cell, its server's index; −1 for none. Cell = row × columns + column.",
        examples=[[0, 0, 1, 1]],
    ),
]
_Text = Annotated[str, Field(max_length=10_000)]
SettingValues = Annotated[dict[str, Any], Field(examples=[{"tolerance": 1.15}])]


class Model(BaseModel):
    """A body, whose docstrings show in /docs. It can be filled from any object's attributes."""

    model_config = ConfigDict(use_attribute_docstrings=True, from_attributes=True)


class Problem(Model):
    """Why a request was refused."""

    detail: str = Field(examples=["cell-0 is the last server that takes cells"])


class Death(Model):
    """A cell server that was fenced without having left."""

    server: str = Field(examples=["cell-3"])
    cause: str = Field(examples=["died"])
    rescued: int | None = Field(examples=[83])
    """Its avatars, which other servers took over. Null if it kept none in Redis."""


class RecentDeath(Death):
    """A death, with its time."""

    time: Time


class Status(Model):
    """The cluster at a glance."""

    ready: bool
    """Whether players can join, and the leader has counted those who are in."""
    redis_up: bool
    """If false, the figures and the servers' states are the last known."""
    age: float = Field(examples=[0.4])
    """Seconds since the load was last counted."""
    avatars: int = Field(examples=[750])
    """In the world, with characters and other saved entities."""
    servers: int = Field(examples=[8])
    """Live cell servers."""
    gateways: int = Field(examples=[1])
    epoch: Epoch
    strategy: StrategyName
    peak: Peak
    cross: Cross
    fragments: Fragments
    max_utilisation: Utilisation
    forced: Forced
    walked: Walked
    waste: Waste
    margin: Margin
    balanced_by: Literal["weight", "cost"]
    """The unit of servers' loads and capacities: `cost` only while every server measures it."""
    wanted_servers: int = Field(examples=[7])
    """How many servers should take cells, for the load, its trend and one death."""
    spare_server: str | None = Field(examples=["cell-3"])
    """The server that is cheapest to give up; null if only one takes cells."""
    leader: str = Field(examples=["127.0.0.1:8001"])
    """The leading balancer's gRPC address."""
    oversized_cells: list[int] = Field(examples=[[]])
    """Cells too heavy for any plan at this margin, the heaviest first."""
    deaths: list[RecentDeath]
    """The latest of the last five minutes, the newest first."""
    notices: list[str] = Field(examples=[[]])
    """What an operator should know, in words."""


class Server(Model):
    """A cell server. Its figures go by the avatars that it owns."""

    id: str = Field(examples=["cell-3"])
    state: Literal["active", "draining", "drained", "unreachable"]
    """Only an active server is given cells. A drained one has no avatars left and may stop."""
    address: str = Field(examples=["127.0.0.1:40113"])
    capacity: float = Field(examples=[1600])
    effective_capacity: float = Field(examples=[1600])
    """What plans count on: less than `capacity` while its ticks overrun."""
    load: float = Field(examples=[1152])
    utilisation: Utilisation
    busy: float = Field(examples=[0.12])
    """A tick's time ÷ the time between ticks."""
    avatars: int = Field(examples=[83])
    """The entities that it owns, of any kind, by its own last report."""
    cells: int = Field(examples=[25])
    fragments: Fragments


class Plan(Model):
    """Which server owns each cell."""

    epoch: Epoch
    servers: ServerIds
    owners: OwnerList
    margin: Margin
    fragment_cells: list[int] = Field(examples=[[]])


class CellLoads(Model):
    """By cell, as last reported."""

    weights: list[float] = Field(examples=[[0, 12, 31, 4]])
    heads: list[float] = Field(examples=[[0, 4, 7, 2]])
    costs: list[float] | None = Field(examples=[None])
    """Processor milliseconds a second; null unless the fleet is balanced by cost."""


class Figures(Model):
    """What a plan comes to on the load at the moment of planning."""

    peak: Peak
    cross: Cross
    fragments: Fragments
    fragment_groups: int = Field(examples=[0])
    max_utilisation: Utilisation
    cells_moved: int = Field(examples=[6])
    avatars_moved: int = Field(examples=[19])


class Swap(Model):
    """A change of the strategy, its settings or its policy."""

    time: Time
    name: StrategyName
    settings: SettingValues


class HistoryEntry(Model):
    """One entry of the history."""

    time: Time
    epoch: Epoch
    strategy: StrategyName
    """Who made the plan: a strategy, or `placement`, which acts at once on a change of fleet."""
    reason: str = Field(examples=["peak 1.31 is above the tolerance of 1.15"])
    result: Literal["applied", "unchanged", "failed"]
    seconds: float = Field(examples=[0.012])
    """How long the planning took."""
    error: str | None = Field(default=None, examples=[None])
    before: Figures | None = None
    after: Figures | None = None
    swaps: list[Swap]
    """The swaps that led to this plan."""
    deaths: list[Death]


class Sample(Model):
    """The figures of one second."""

    time: Time
    epoch: Epoch
    strategy: StrategyName
    avatars: int = Field(examples=[750])
    peak: Peak
    cross: Cross
    fragments: Fragments
    max_utilisation: Utilisation
    forced: Forced
    walked: Walked
    waste: Waste


class StrategyChoice(Model):
    """A strategy and its settings."""

    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"name": "ppo"}]})

    name: str = Field(max_length=200)
    settings: dict[_Text, bool | int | float | _Text] = Field({}, max_length=100)
    """Those left out take their defaults. `policy` names an uploaded policy."""

    def to_stored(self) -> records.StrategyChoice:
        return records.StrategyChoice(name=self.name, settings=self.settings)


class StrategyInfo(Model):
    """A strategy that can be chosen."""

    name: StrategyName
    description: str = Field(examples=["Keeps the plan in force."])
    settings: SettingValues
    """The defaults."""
    active: bool
    available: bool
    """False if it cannot be loaded here; the description then says why."""


class Rebalance(Model):
    """A plan that was asked for, and what became of it."""

    result: Literal["applied", "unchanged", "preview"]
    epoch: Epoch
    strategy: StrategyName
    seconds: float = Field(examples=[0.012])
    servers: ServerIds
    owners: OwnerList
    before: Figures
    after: Figures
    preview: str | None = Field(None, examples=["5f0c2a9e"])
    """After a dry run, the id with which to apply exactly this plan."""


class Ground(Model):
    """A map's tiles, stretched over the grid."""

    width: int
    height: int
    bits: str
    """Base64 of one bit a tile, row by row from y = 0, the highest first; 1 is walkable."""


class World(Model):
    """The grid, and who serves it."""

    columns: int = Field(examples=[15])
    rows: int = Field(examples=[15])
    cell_size: float = Field(examples=[50])
    view_radius: float = Field(examples=[30])
    origin: tuple[float, float] = Field(examples=[[0, 0]])
    ground: Ground | None = Field(examples=[None])
    capacities: list[float] = Field(examples=[[400, 800]])
    """Of the live cell servers."""
    gateways: list[str] = Field(examples=[["ws://127.0.0.1:8002"]])
    """Where players connect."""
    kinds: list[str] = Field(examples=[["Rpg", "Monster"]])
    """The game's kinds of entity, the players' first. Empty if no server has named any."""


class Policy(Model):
    """An uploaded policy file."""

    name: str = Field(examples=["my-game"])
    bytes: int = Field(examples=[48213])
    sha256: str


class Targets(Model):
    """Processes of one role, for Prometheus."""

    targets: list[str] = Field(examples=[["127.0.0.1:40114"]])
    labels: dict[str, str] = Field(examples=[{"job": "cell"}])


class OneOffPlan(Model):
    """A plan for the caller's own crowd."""

    owners: OwnerList
    utilisations: list[float] = Field(examples=[[0.7, 0.68]])
    figures: Figures


def describe_errors(errors: Sequence[Any]) -> str:
    """The first few of pydantic's errors in a request, as one line."""
    return "; ".join(map(_describe_error, errors[:3]))


def _describe_error(error: dict[str, Any]) -> str:
    # FastAPI begins each location with the part of the request.
    where = [str(step)[:80] for step in error["loc"]]
    if len(where) > 1 and where[0] in ("body", "query", "path"):
        del where[0]
    if error["type"] == "json_invalid":
        return " at character ".join([f"the body is not JSON: {error['ctx']['error']}", *where])
    return f"{'.'.join(where) or 'body'}: {error['msg']}"
