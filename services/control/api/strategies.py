"""Routes that choose the strategy and keep its policies."""

import asyncio
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Request

from zonemesh.services.control.api import models
from zonemesh.services.control.api.context import WITH_TOKEN, Api, problems
from zonemesh.services.control.errors import ConflictError
from zonemesh.services.control.planning.strategy_registry import POLICY, check_policy, sha256

router = APIRouter(tags=["Strategies"], responses=problems(503))

# A new leader reads them all, so more would delay a failover.
_MOST_POLICIES = 32
_MOST_POLICY_BYTES = 64 << 20
_PolicyName = Annotated[
    str, Path(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$", examples=["my-game"])
]
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.get("/strategies")
async def strategies(api: Api) -> list[models.StrategyInfo]:
    """The strategies that this balancer can run, with their default settings."""
    term = api.last_term()
    described = await asyncio.to_thread(lambda: term.context.strategies.descriptions)
    active = term.state.choice.name
    return [models.StrategyInfo(**asdict(one), active=one.name == active) for one in described]


@router.get("/strategy", response_model=models.StrategyChoice)
async def strategy(api: Api) -> Any:
    """The strategy in use, with the settings that were given for it."""
    return api.last_term().state.choice


@router.put(
    "/strategy",
    response_model=models.StrategyChoice,
    dependencies=WITH_TOKEN,
    responses=problems(400, 401, 413, 422),
)
async def swap_strategy(api: Api, body: models.StrategyChoice) -> Any:
    """Swap the strategy. It makes the next plan, whatever the peak, and outlives a restart."""
    async with api.strategy_lock:
        term = api.election.current_term()
        create, before = term.context.strategies.create, term.state.choice.name
        choice, created = await asyncio.to_thread(create, body.to_stored(), term.state.policies)
        change = "set again" if before == choice.name else f"swapped from {before}"
        await term.write(term.state.swap(choice, f"strategy {change} to {choice.name}"))
        await term.runner.use(created)
    return choice


@router.get("/policies")
async def policies(api: Api) -> list[models.Policy]:
    """The uploaded policies."""
    stored = sorted(api.last_term().state.policies.items())
    return await asyncio.to_thread(lambda: [_describe(*policy) for policy in stored])


@router.put(
    "/policies/{name}",
    dependencies=WITH_TOKEN,
    responses=problems(401, 409, 413, 422),
    openapi_extra={"requestBody": {"required": True, "content": _FILE}},
)
async def upload_policy(api: Api, name: _PolicyName, request: Request) -> models.Policy:
    """Keep a file from `zonemesh train`, for the setting `policy` to name.

    If the strategy in use names it already, the new file makes the next plan. A file that is
    damaged, or made for another strategy or grid, is refused and changes nothing.
    """
    content = await request.body()
    await api.worker.run(partial(check_policy, content, api.election.context.world))
    async with api.strategy_lock:
        term = api.election.current_term()
        state, renewed = term.state, None
        kept = state.policies | {name: content}
        if len(kept) > _MOST_POLICIES or sum(map(len, kept.values())) > _MOST_POLICY_BYTES:
            limits = f"{_MOST_POLICIES} policies or {_MOST_POLICY_BYTES >> 20} MB"
            raise ConflictError(f"at most {limits} are kept; delete one")
        if state.choice.settings.get(POLICY) == name:
            _, renewed = await asyncio.to_thread(term.context.strategies.create, state.choice, kept)
        await term.write(state.set_policy(name, content))
        if renewed:
            await term.write(state.swap(state.choice, f"policy {name} replaced"))
            await term.runner.use(renewed)
    return _describe(name, content)


@router.delete(
    "/policies/{name}",
    dependencies=WITH_TOKEN,
    status_code=204,
    responses=problems(401, 404, 409, 422),
)
async def delete_policy(api: Api, name: _PolicyName) -> None:
    """Delete a policy that is not in use."""
    async with api.strategy_lock:
        term = api.election.current_term()
        if name not in term.state.policies:
            raise HTTPException(404, f"no policy is named {name}")
        if term.state.choice.settings.get(POLICY) == name:
            raise ConflictError(f"the policy {name} is in use; swap the strategy first")
        await term.write(term.state.drop_policy(name))


def _describe(name: str, content: bytes) -> models.Policy:
    return models.Policy(name=name, bytes=len(content), sha256=sha256(content))
