"""What the balancer stores in Redis as JSON. Renaming a field here needs a migration."""

from typing import Literal

from pydantic import BaseModel


class StrategyChoice(BaseModel):
    """A strategy's name, and the settings that were given for it."""

    name: str
    settings: dict[str, bool | int | float | str] = {}


class PlanFigures(BaseModel):
    """What a plan comes to on the load at the moment of planning."""

    peak: float
    cross: float
    fragments: int
    fragment_groups: int
    max_utilisation: float
    cells_moved: int
    avatars_moved: int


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
