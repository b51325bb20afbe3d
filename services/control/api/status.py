"""Routes that show the cluster."""

import base64
from typing import Annotated

from fastapi import APIRouter, Query, Response

from zonemesh.services.control.api import models
from zonemesh.services.control.api.context import WITH_TOKEN, Api, problems
from zonemesh.services.protocol.plans import world_message
from zonemesh.services.store.cluster import HISTORY_LENGTH

router = APIRouter(tags=["Looking"], responses=problems(503))


@router.get("/status")
async def status(api: Api) -> models.Status:
    """The cluster at a glance."""
    term = api.last_term()
    lost = "Redis is out of reach. Players play on; these figures, joins and handoffs wait."
    troubles = [text for text in (term.over and lost, term.trouble) if text]
    found = term.overview.status(term.state.choice.name, api.election.own.grpc, troubles)
    found.ready &= not term.over
    return found


@router.get("/servers")
async def servers(api: Api) -> list[models.Server]:
    """The cell servers, in the order of the plan's indexes."""
    return api.last_term().overview.servers()


@router.get("/plan", response_model=models.Plan)
async def plan(api: Api) -> Response:
    """The plan in force."""
    return Response(api.last_term().overview.plan_json(), media_type="application/json")


@router.get("/load", response_model=models.CellLoads)
async def load(api: Api) -> Response:
    """Each cell's weight and head count."""
    return Response(api.last_term().overview.load_json(), media_type="application/json")


@router.get("/history", responses=problems(422))
async def history(
    api: Api, limit: Annotated[int, Query(ge=1, le=HISTORY_LENGTH)] = 100
) -> list[models.HistoryEntry]:
    """The latest plans, the newest first. Routine plans that moved nothing are left out."""
    return list(
        map(models.HistoryEntry.model_validate, list(api.last_term().state.history)[:limit])
    )


@router.get("/figures", responses=problems(422))
async def figures(
    api: Api, since: Annotated[float, Query(description="Only those after this Unix time.")] = 0
) -> list[models.Sample]:
    """The figures of each second, the oldest first, for up to an hour under this leader."""
    return [moment for moment in api.last_term().context.moments if moment.time > since]


@router.get("/world")
async def world(api: Api) -> models.World:
    """The grid and its map, and where players connect."""
    term = api.last_term()
    told, ground = world_message(term.context.world), None
    if told.HasField("ground"):
        bits = base64.b64encode(told.ground.walkable).decode()
        ground = models.Ground(width=told.ground.width, height=told.ground.height, bits=bits)
    return models.World(
        columns=told.columns,
        rows=told.rows,
        cell_size=told.cell_size,
        view_radius=told.view_radius,
        origin=(told.origin_x, told.origin_y),
        ground=ground,
        capacities=[server.capacity for server in term.leader.plan.servers],
        gateways=sorted({member.address for member in term.overview.gateways()}),
    )


@router.get(
    "/positions",
    dependencies=WITH_TOKEN,
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}, **problems(401)},
)
async def positions(api: Api) -> Response:
    """Where every avatar is: n ids as uint64, then n pairs of float32, all little-endian.

    It needs the token, as it would help a cheat.
    """
    packed = await api.election.leading().streams.positions()
    return Response(packed, media_type="application/octet-stream")


@router.get("/targets")
async def targets(api: Api) -> list[models.Targets]:
    """Every process's metrics address, for Prometheus's HTTP service discovery."""
    fleet = api.last_term().leader.fleet
    members = {"cell": fleet.in_order(), "gateway": fleet.gateways}
    scheme = api.election.own.rest.partition("://")[0]
    balancers = [url.partition("://")[2] for url in api.election.balancers]
    return [
        models.Targets(targets=balancers, labels={"role": "balancer", "__scheme__": scheme}),
        *(
            models.Targets(
                targets=[member.metrics_address for member in members if member.metrics_address],
                labels={"role": role},
            )
            for role, members in members.items()
        ),
    ]


@router.get("/token", dependencies=WITH_TOKEN, status_code=204, responses=problems(401))
async def token() -> None:
    """Check a token."""
