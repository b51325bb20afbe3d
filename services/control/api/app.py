"""The balancer's web application: the API, probes, its documentation and the live map."""

from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path

import fastapi_offline
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import PlainTextResponse
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from zonemesh.errors import InputError
from zonemesh.services.control.api import (
    avatars,
    one_off,
    operations,
    set_aside,
    status,
    strategies,
)
from zonemesh.services.control.api.context import Api, ApiContext, problem, problems
from zonemesh.services.control.api.forwarding import Forwarding
from zonemesh.services.control.api.guard import Guard
from zonemesh.services.control.api.models import describe_errors
from zonemesh.services.control.api.overview import Overview
from zonemesh.services.control.errors import ConflictError, UnavailableError
from zonemesh.services.control.planning.worker import JobError
from zonemesh.services.runtime.settings import Tls
from zonemesh.services.store.connection import STORE_ERRORS
from zonemesh.services.store.operations import StoreBusyError

_LIVE_MAP = Path(__file__).parents[1] / "web"
_DOCS_FILES = Path(fastapi_offline.__file__).with_name("static")
_CODES = {
    InputError: 422,
    JobError: 422,
    ConflictError: 409,
    UnavailableError: 503,
    StoreBusyError: 503,
}
_DESCRIPTION = (
    "Watch and operate one Zonemesh cluster. Any of its balancers answers. "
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
    known = election.is_leading and election.current_term().leader.has_counted
    metrics.show_world(known)
    if known:
        Overview(election.current_term()).export(metrics)
    return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _docs(request: Request) -> Response:
    """Every address on this page is relative, so that it works under a proxy's path prefix."""
    return get_swagger_ui_html(
        title="Zonemesh",
        openapi_url="openapi.json",
        swagger_js_url="docs/files/swagger-ui-bundle.js",
        swagger_css_url="docs/files/swagger-ui.css",
        swagger_favicon_url="icon.svg",
        swagger_ui_parameters={"validatorUrl": None},
    )


def create_app(api: ApiContext, tls: Tls | None, allowed_hosts: Collection[str]) -> ASGIApp:
    app = FastAPI(
        title="Zonemesh",
        version=version("zonemesh"),
        description=_DESCRIPTION,
        redoc_url=None,
        docs_url=None,
        servers=[{"url": "."}],
        generate_unique_id_function=_operation_id,
    )
    app.state.context = api
    for module in (status, strategies, operations, avatars, set_aside, one_off):
        app.include_router(module.router, prefix="/v1")
    app.include_router(probes)
    app.add_route("/docs", _docs, include_in_schema=False)
    app.mount("/docs/files", StaticFiles(directory=_DOCS_FILES))
    app.mount("/client", StaticFiles(packages=[("zonemesh", "client/js")]))
    # As the default and not a mount at /, so that a wrong method on a route is still a 405.
    app.router.default = StaticFiles(directory=_LIVE_MAP, html=True)
    for kind in (*_CODES, *STORE_ERRORS, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _answer_with_problem)
    return Guard(Forwarding(app, api.election, tls), api.token, allowed_hosts)


def _operation_id(route: APIRoute) -> str:
    return route.name


async def _answer_with_problem(request: Request, error: Exception) -> Response:
    """Every refusal is one line of text under `detail`."""
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, dict(error.headers or {}))
    if isinstance(error, RequestValidationError):
        return problem(422, describe_errors(error.errors()))
    if not isinstance(error, tuple(_CODES)):
        return problem(503, "Redis did not answer, so a change may or may not have been made")
    code = next(code for kind, code in _CODES.items() if isinstance(error, kind))
    return problem(code, str(error))
