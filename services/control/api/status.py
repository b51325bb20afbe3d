"""Routes that show the cluster."""

import base64
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from zonemesh.services.control.api import models
from zonemesh.services.control.api.context import WITH_TOKEN, Api, problems
from zonemesh.services.control.api.overview import Overview
from zonemesh.services.protocol.plans import world_message
from zonemesh.services.store.cluster import HISTORY_LENGTH

router = APIRouter(tags=["Status"], responses=problems(503))


@router.get("/status")
async def status(api: Api) -> models.Status:
    """The cluster at a glance. While Redis is away, all figures are the last known."""
    return Overview(api.last_term()).status(api.election.own.grpc)


@router.get("/servers")
async def servers(api: Api) -> list[models.Server]:
    """The cell servers, in the order of the plan's indexes."""
    return Overview(api.last_term()).servers()


@router.get("/plan")
async def plan(api: Api) -> models.Plan:
    """The plan in force."""
    figures = api.last_term().figures
    return models.Plan(
        epoch=figures.plan.epoch,
        servers=[server.id for server in figures.plan.servers],
        owners=figures.plan.owners.tolist(),
        margin=figures.plan.margin,
        fragment_cells=figures.fragment_cells.tolist(),
    )


@router.get("/load")
async def load(api: Api) -> models.CellLoads:
    """Each cell's weight, head count and measured cost."""
    figures = api.last_term().figures
    latest = figures.snapshot.latest
    costs = latest.weights.tolist() if figures.by_cost else None
    return models.CellLoads(
        weights=figures.weights().tolist(), heads=latest.heads.tolist(), costs=costs
    )


@router.get("/history", response_model=list[models.HistoryEntry], responses=problems(422))
async def history(api: Api, limit: Annotated[int, Query(ge=1, le=HISTORY_LENGTH)] = 100) -> Any:
    """The latest plans, the newest first. Routine plans that moved nothing are left out."""
    return list(islice(api.last_term().state.history, limit))


@router.get("/figures", response_model=list[models.Sample], responses=problems(422))
async def figures(
    api: Api, since: Annotated[float, Query(description="Only those after this Unix time.")] = 0
) -> Any:
    """The figures of each second, the oldest first, for up to an hour under this leader."""
    return [sample for sample in api.last_term().context.samples if sample.time > since]


@router.get("/world")
async def world(api: Api) -> models.World:
    """The grid and its map, the game's kinds, and where players connect."""
    term = api.last_term()
    message, overview, ground = world_message(term.context.world), Overview(term), None
    if message.HasField("ground"):
        bits = base64.b64encode(message.ground.walkable).decode()
        ground = models.Ground(width=message.ground.width, height=message.ground.height, bits=bits)
    return models.World(
        columns=message.columns,
        rows=message.rows,
        cell_size=message.cell_size,
        view_radius=message.view_radius,
        origin=(message.origin_x, message.origin_y),
        ground=ground,
        capacities=[server.capacity for server in term.state.plan.servers],
        gateways=sorted({gateway.address for gateway in overview.gateways()}),
        kinds=overview.kinds(),
    )


@router.get(
    "/positions",
    dependencies=WITH_TOKEN,
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}, **problems(401, 422)},
)
async def positions(
    api: Api,
    kinds: Annotated[
        bool, Query(description="Adds n bytes: indexes into `kinds` of /world.")
    ] = False,
) -> Response:
    """Where every entity is: n ids as uint64, then n pairs of float32, all little-endian.

    It needs the token, as it would help a cheat.
    """
    found = await api.election.current_term().queries.positions()
    parts = found if kinds else (found.ids, found.xy)
    packed = b"".join(part.tobytes() for part in parts)
    return Response(packed, media_type="application/octet-stream")


@router.get("/targets")
async def targets(api: Api) -> list[models.Targets]:
    """Every process's metrics address, for Prometheus's HTTP service discovery."""
    fleet, election = api.last_term().leader.fleet, api.election
    balancers = [url.partition("://")[2] for url in election.balancers]
    labels = {"role": "balancer", "__scheme__": election.own.rest.partition("://")[0]}
    found = [models.Targets(targets=balancers, labels=labels)]
    for role, members in (("cell", fleet.in_order()), ("gateway", fleet.gateways)):
        addresses = [member.registration.metrics_address for member in members]
        found.append(models.Targets(targets=list(filter(None, addresses)), labels={"role": role}))
    return found


@router.get("/token", dependencies=WITH_TOKEN, status_code=204, responses=problems(401))
async def token() -> None:
    """Check a token."""
