"""What the balancer stores in Redis as JSON. Renaming a field here needs a migration."""

from typing import Literal

from pydantic import BaseModel


class StrategyChoice(BaseModel):
    """A strategy's name, and the settings that were given for it."""

    name: str
    settings: dict[str, bool | int | float | str] = {}


class Swap(StrategyChoice):
    """A change of the strategy, its settings or its policy."""

    time: float
    reason: str


class PlanFigures(BaseModel):
    """What a plan comes to on the load at the moment of planning."""

    peak: float
    cross: float
    fragments: int
    fragment_groups: int
    max_utilisation: float
    cells_moved: int
    avatars_moved: int


class Death(BaseModel):
    """A cell server that was fenced without having left."""

    server: str
    cause: str
    rescued: int | None = None
    """The avatars that Redis held for it; None for a server that keeps none there."""


class HistoryEntry(BaseModel):
    """One attempt to plan."""

    time: float
    epoch: int
    strategy: str
    reason: str
    result: Literal["applied", "unchanged", "failed"]
    seconds: float
    error: str | None = None
    before: PlanFigures | None = None
    after: PlanFigures | None = None
    swaps: list[Swap] = []
    """The swaps for which this was the promised plan."""
    deaths: list[Death] = []

    def to_json(self) -> str:
        unused = {name for name in ("swaps", "deaths") if not getattr(self, name)}
        return self.model_dump_json(exclude=unused)
