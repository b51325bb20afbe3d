"""The balancer's web application: the API, probes, its documentation and the live map."""

from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from zonemesh.errors import InputError
from zonemesh.services.control.api import one_off
from zonemesh.services.control.api import operations as steering
from zonemesh.services.control.api import status as reading
from zonemesh.services.control.api import strategies as choosing
from zonemesh.services.control.api.context import Api, ApiContext, problem, problems
from zonemesh.services.control.api.forwarding import Forwarding
from zonemesh.services.control.api.guard import Guard
from zonemesh.services.control.leader_loop import UnavailableError
from zonemesh.services.control.membership.fleet import ConflictError
from zonemesh.services.control.planning.worker import JobError
from zonemesh.services.runtime.settings import Tls

_LIVE_MAP = Path(__file__).parents[1] / "web"
_CODES = {InputError: 422, JobError: 422, ConflictError: 409, UnavailableError: 503}
_DESCRIPTION = (
    "Watch and steer one Zonemesh cluster. Any of its balancers answers. "
    "Every change needs the token: press **Authorize**."
)

probes = APIRouter(tags=["Probes"], default_response_class=PlainTextResponse)


@probes.get("/healthz")
async def healthz() -> str:
    """Whether the process runs."""
    return "ok\n"


@probes.get("/readyz", responses=problems(503))
async def readyz(api: Api) -> str:
    """Whether this balancer can answer the API, itself or through the leader."""
    if not (api.election.term or api.election.other):
        api.last_term()
    return "ok\n"


@probes.get("/metrics")
async def metrics(api: Api) -> Response:
    """For Prometheus."""
    election, metrics = api.election, api.election.context.metrics
    known = election.is_leading and election.leading().leader.has_counted
    metrics.show_world(known)
    if known:
        term = election.leading()
        term.overview.export(metrics)
        metrics.set_strategy(term.state.choice.name)
    return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def create_app(api: ApiContext, tls: Tls | None, allowed_hosts: Collection[str]) -> ASGIApp:
    app: FastAPI = FastAPIOffline(
        title="Zonemesh",
        version=version("zonemesh"),
        description=_DESCRIPTION,
        redoc_url=None,
        static_url="/docs/files",
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=_operation_id,
    )
    app.state.api = api
    for module in (reading, choosing, steering, one_off):
        app.include_router(module.router, prefix="/v1")
    app.include_router(probes)
    # As the default and not a mount at /, so that a wrong method on a route is still a 405.
    app.router.default = StaticFiles(directory=_LIVE_MAP, html=True)
    for kind in (*_CODES, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _as_problem)
    return Guard(Forwarding(app, api.election, tls), api.token, allowed_hosts)


def _operation_id(route: APIRoute) -> str:
    return route.name


async def _as_problem(request: Request, error: Exception) -> Response:
    """Every refusal is one line of text under `detail`."""
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, dict(error.headers or {}))
    if isinstance(error, RequestValidationError):
        return problem(422, "; ".join(map(_in_words, error.errors()[:3])))
    code = next(code for kind, code in _CODES.items() if isinstance(error, kind))
    return problem(code, str(error))


def _in_words(mistake: dict[str, Any]) -> str:
    if mistake["type"] == "json_invalid":
        return f"the body is not JSON: {mistake['ctx']['error']} at character {mistake['loc'][-1]}"
    return f"{'.'.join(map(str, mistake['loc'][1:] or mistake['loc']))}: {mistake['msg']}"
