"""The route that plans for a caller's own crowd, with no cluster involved."""

import asyncio
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter
from pydantic import ConfigDict, Field

from zonemesh.balancer.strategies import oneshot
from zonemesh.balancer.strategies.registry import DEFAULT
from zonemesh.services.control.api import models
from zonemesh.services.control.api.context import WITH_TOKEN, Api, problems
from zonemesh.world.grid import World

router = APIRouter(tags=["Planning alone"], dependencies=WITH_TOKEN)

_Number = Annotated[float, Field(ge=-1e12, le=1e12)]
_Size = Annotated[float, Field(ge=1e-6, le=1e12)]
_Side = Annotated[int, Field(ge=1, le=1024)]
_EXAMPLE: dict[str, Any] = {
    "world": {"columns": 3, "rows": 2},
    "capacities": [100, 200],
    "weights": [40, 10, 30, 20, 60, 50],
}


class Grid(models.Model):
    model_config = ConfigDict(extra="forbid")

    columns: _Side
    rows: _Side
    cell_size: _Size = World.cell_size
    view_radius: _Size = World.view_radius
    origin: tuple[_Number, _Number] = World.origin


class PlanRequest(models.Model):
    """Give either `positions` or `weights`."""

    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [_EXAMPLE]})

    world: Grid | None = None
    """By default the balancer's own, with its map."""
    capacities: list[_Size] = Field(min_length=1, max_length=4096)
    positions: list[tuple[_Number, _Number]] | None = None
    """Each avatar's x and y."""
    weights: list[_Number] | None = None
    """Each cell's weight."""
    owners: list[Annotated[int, Field(ge=-1, lt=4096)]] | None = None
    """The plan in force, if there is one to work from."""
    strategy: models.StrategyChoice = models.StrategyChoice(name=DEFAULT, settings={})
    seed: int = Field(0, ge=0, lt=2**31)


@router.post("/plans", responses=problems(400, 401, 413, 422))
async def plan_once(api: Api, wish: PlanRequest) -> models.OneOffPlan:
    """A plan and its figures. It changes nothing, and needs neither Redis nor cell servers."""
    context, term = api.election.context, api.election.term
    policies = term.state.policies if term else {}
    _, strategy = await asyncio.to_thread(
        context.strategies.create, wish.strategy.to_stored(), policies
    )
    world = World(**wish.world.model_dump()) if wish.world else context.world
    crowd = {
        name: np.array(listed, np.float64)
        for name in ("positions", "weights", "owners")
        if (listed := getattr(wish, name)) is not None
    }
    job = partial(oneshot.plan, world, wish.capacities, **crowd, strategy=strategy, seed=wish.seed)
    made, _ = await api.worker.run(job)
    return models.OneOffPlan(
        owners=made.owners.tolist(),
        utilisations=made.utilisations.tolist(),
        figures=models.Figures(**asdict(made.figures)),
    )
