"""The route that plans for a caller's own crowd, with no cluster involved."""

import asyncio
import json
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from zonemesh.services.control.api import models
from zonemesh.services.control.api.context import WITH_TOKEN, Api, problems
from zonemesh.services.control.api.one_off_jobs import PlanRequest, answer_request, parse_request

router = APIRouter(tags=["Planning alone"], dependencies=WITH_TOKEN)


def _describe_body() -> dict[str, Any]:
    """FastAPI describes only bodies that it parses itself, which would stall the leader."""
    schema = PlanRequest.model_json_schema(ref_template="{model}")
    parts = schema.pop("$defs")
    inlined = json.loads(json.dumps(schema), object_hook=lambda o: parts.get(o.get("$ref"), o))
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": inlined}}}}


@router.post(
    "/plans",
    response_model=models.OneOffPlan,
    responses=problems(401, 413, 422),
    openapi_extra=_describe_body(),
)
async def plan_once(api: Api, request: Request) -> Response:
    """A plan and its figures. It changes nothing, and needs neither Redis nor cell servers."""
    context, term = api.election.context, api.election.term
    parsed, _ = await api.worker.run(partial(parse_request, await request.body()))
    choice, policies = parsed.options.strategy.to_stored(), term.state.policies if term else {}
    # No cell server evens this plan out, so by default it must balance by its cells alone.
    choice.settings.setdefault("margin", 0)
    _, strategy = await asyncio.to_thread(context.strategies.create, choice, policies)
    answer, _ = await api.worker.run(partial(answer_request, parsed, strategy, context.world))
    return Response(answer, media_type="application/json")
