"""Routes that choose the strategy and keep its policies."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Request

from zonemesh.balancer.strategies.learned.policy_file import read_policy
from zonemesh.services.control.api import models
from zonemesh.services.control.api.context import WITH_TOKEN, Api, problems
from zonemesh.services.control.membership.fleet import ConflictError
from zonemesh.services.control.planning.strategy_registry import POLICY, digest

router = APIRouter(tags=["Strategies"], responses=problems(503))

_MOST_POLICIES = 32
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
    return [models.StrategyInfo(**vars(info), active=info.name == active) for info in described]


@router.get("/strategy")
async def strategy(api: Api) -> models.StrategyChoice:
    """The strategy in use, with the settings that were given for it."""
    return models.StrategyChoice.model_validate(api.last_term().state.choice)


@router.put("/strategy", dependencies=WITH_TOKEN, responses=problems(400, 401, 413, 422))
async def swap_strategy(api: Api, wish: models.StrategyChoice) -> models.StrategyChoice:
    """Swap the strategy. It makes the next plan, whatever the peak, and outlives a restart."""
    async with api.choosing:
        term = api.election.leading()
        create, before = term.context.strategies.create, term.state.choice.name
        choice, made = await asyncio.to_thread(create, wish.to_stored(), term.state.policies)
        change = "set again" if before == choice.name else f"swapped from {before}"
        await term.swap(choice, made, f"strategy {change} to {choice.name}")
    return models.StrategyChoice.model_validate(choice)


@router.get("/policies")
async def policies(api: Api) -> list[models.Policy]:
    """The uploaded policies."""
    return [_described(*item) for item in sorted(api.last_term().state.policies.items())]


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
    async with api.choosing:
        term = api.election.leading()
        state, context = term.state, term.context
        in_use = state.choice.settings.get(POLICY) == name
        await asyncio.to_thread(read_policy, content, None, context.world)
        if len(state.policies.keys() | {name}) > _MOST_POLICIES:
            raise ConflictError(f"at most {_MOST_POLICIES} policies are kept; delete one")
        create = context.strategies.create
        renewed = await asyncio.to_thread(create, state.choice, {name: content}) if in_use else None
        await term.write(state.set_policy(name, content))
        if renewed:
            await term.swap(*renewed, f"policy {name} replaced")
    return _described(name, content)


@router.delete(
    "/policies/{name}",
    dependencies=WITH_TOKEN,
    status_code=204,
    responses=problems(401, 404, 409, 422),
)
async def delete_policy(api: Api, name: _PolicyName) -> None:
    """Delete a policy that is not in use."""
    async with api.choosing:
        term = api.election.leading()
        if name not in term.state.policies:
            raise HTTPException(404, f"no policy is named {name}")
        if term.state.choice.settings.get(POLICY) == name:
            raise ConflictError(f"the policy {name} is in use; swap the strategy first")
        await term.write(term.state.drop_policy(name))


def _described(name: str, content: bytes) -> models.Policy:
    return models.Policy(name=name, bytes=len(content), sha256=digest(content))
