"""Routes that show the cluster."""

import base64
from typing import Annotated

from fastapi import APIRouter, Query, Response

from zonemesh.services.control.api import models
from zonemesh.services.control.api.context import WITH_TOKEN, AtDesk, problems
from zonemesh.services.protocol.plans import world_message
from zonemesh.services.store.cluster import HISTORY_LENGTH

router = APIRouter(tags=["Looking"], responses=problems(503))


@router.get("/status")
async def status(desk: AtDesk) -> models.Status:
    """The cluster at a glance."""
    term = desk.last_term()
    lost = "Redis is out of reach. Players play on; these figures, joins and handoffs wait."
    troubles = [text for text in (term.over and lost, term.trouble) if text]
    found = term.overview.status(term.ledger.choice.name, desk.election.own.grpc, troubles)
    found.ready &= not term.over
    return found


@router.get("/servers")
async def servers(desk: AtDesk) -> list[models.Server]:
    """The cell servers, in the order of the plan's indexes."""
    return desk.last_term().overview.servers()


@router.get("/plan", response_model=models.Plan)
async def plan(desk: AtDesk) -> Response:
    """The plan in force."""
    return Response(desk.last_term().overview.plan_json(), media_type="application/json")


@router.get("/load", response_model=models.CellLoads)
async def load(desk: AtDesk) -> Response:
    """Each cell's weight and head count."""
    return Response(desk.last_term().overview.load_json(), media_type="application/json")


@router.get("/history", responses=problems(422))
async def history(
    desk: AtDesk, limit: Annotated[int, Query(ge=1, le=HISTORY_LENGTH)] = 100
) -> list[models.Record]:
    """The latest plans, the newest first. Routine plans that moved nothing are left out."""
    return list(desk.last_term().ledger.history)[:limit]


@router.get("/figures", responses=problems(422))
async def figures(
    desk: AtDesk, since: Annotated[float, Query(description="Only those after this Unix time.")] = 0
) -> list[models.Sample]:
    """The figures of each second, the oldest first, for up to an hour under this leader."""
    return [moment for moment in desk.last_term().office.moments if moment.time > since]


@router.get("/world")
async def world(desk: AtDesk) -> models.World:
    """The grid and its map, and where players connect."""
    term = desk.last_term()
    told, ground = world_message(term.office.world), None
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
        gateways=sorted({seat.address for seat in term.overview.gateways()}),
    )


@router.get(
    "/positions",
    dependencies=WITH_TOKEN,
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}, **problems(401)},
)
async def positions(desk: AtDesk) -> Response:
    """Where every avatar is: n ids as uint64, then n pairs of float32, all little-endian.

    It needs the token, as it would help a cheat.
    """
    packed = await desk.election.leading().audience.positions()
    return Response(packed, media_type="application/octet-stream")


@router.get("/targets")
async def targets(desk: AtDesk) -> list[models.Targets]:
    """Every process's metrics address, for Prometheus's HTTP service discovery."""
    fleet = desk.last_term().leader.fleet
    members = {"cell": fleet.in_order(), "gateway": fleet.gateways}
    scheme = desk.election.own.rest.partition("://")[0]
    balancers = [url.partition("://")[2] for url in desk.election.balancers]
    return [
        models.Targets(targets=balancers, labels={"role": "balancer", "__scheme__": scheme}),
        *(
            models.Targets(
                targets=[seat.metrics_address for seat in seats if seat.metrics_address],
                labels={"role": role},
            )
            for role, seats in members.items()
        ),
    ]


@router.get("/token", dependencies=WITH_TOKEN, status_code=204, responses=problems(401))
async def token() -> None:
    """Check a token."""
