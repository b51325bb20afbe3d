"""The body of `POST /v1/plans`, and the two jobs in which a worker process reads and answers it."""

import codecs
from dataclasses import asdict
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import ConfigDict, Field, ValidationError

from zonemesh.arrays import FloatArray
from zonemesh.balancer.strategies import oneshot
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.registry import DEFAULT
from zonemesh.errors import InputError
from zonemesh.services.control.api import models
from zonemesh.world.grid import World

_Number = Annotated[float, Field(ge=-1e12, le=1e12)]
_Size = Annotated[float, Field(ge=1e-6, le=1e12)]
_Side = Annotated[int, Field(ge=1, le=1024)]
_Owner = Annotated[int, Field(ge=-1, lt=4096)]
_FAIL_FAST = Field(fail_fast=True)
_EXAMPLE: dict[str, Any] = {
    "world": {"columns": 3, "rows": 2},
    "capacities": [100, 200],
    "weights": [40, 10, 30, 20, 60, 50],
}


class Grid(models.Model):
    """A world of open ground."""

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
    capacities: list[_Size] = Field(min_length=1, max_length=4096, fail_fast=True)
    positions: Annotated[list[tuple[_Number, _Number]], _FAIL_FAST] | None = None
    """Each avatar's x and y."""
    weights: Annotated[list[_Number], _FAIL_FAST] | None = None
    """Each cell's weight."""
    owners: Annotated[list[_Owner], _FAIL_FAST] | None = None
    """The plan in force, if there is one to work from."""
    strategy: models.StrategyChoice = models.StrategyChoice(name=DEFAULT, settings={})
    seed: int = Field(0, ge=0, lt=2**31)


class ParsedRequest(NamedTuple):
    """A request with its long lists as arrays, which pass quickly between processes."""

    options: PlanRequest
    arrays: dict[str, FloatArray]


def parse_request(body: bytes) -> ParsedRequest:
    try:
        request = PlanRequest.model_validate_json(body.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        raise InputError(models.describe_errors(error.errors())) from None
    arrays = {
        name: np.array(values, np.float64)
        for name in ("positions", "weights", "owners")
        if (values := getattr(request, name)) is not None
    }
    return ParsedRequest(request.model_copy(update=dict.fromkeys(arrays)), arrays)


def answer_request(request: ParsedRequest, strategy: Strategy, own_world: World) -> bytes:
    """The answer's JSON."""
    options, arrays = request
    world = World(**options.world.model_dump()) if options.world else own_world
    made = oneshot.plan(world, options.capacities, **arrays, strategy=strategy, seed=options.seed)
    answer = models.OneOffPlan(
        owners=made.owners.tolist(),
        utilisations=made.utilisations.tolist(),
        figures=models.Figures(**asdict(made.figures)),
    )
    return answer.model_dump_json().encode()
