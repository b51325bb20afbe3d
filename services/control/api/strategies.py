"""Routes that choose the strategy and keep its policies."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Request

from zonemesh.balancer.strategies.learned.policy_file import read_policy
from zonemesh.services.control.api import models
from zonemesh.services.control.api.context import WITH_TOKEN, AtDesk, problems
from zonemesh.services.control.membership.fleet import ConflictError
from zonemesh.services.control.planning.strategy_registry import POLICY, digest

router = APIRouter(tags=["Strategies"], responses=problems(503))

_MOST_POLICIES = 32
_PolicyName = Annotated[
    str, Path(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$", examples=["my-game"])
]
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.get("/strategies")
async def strategies(desk: AtDesk) -> list[models.StrategyInfo]:
    """The strategies that this balancer can run, with their default settings."""
    term = desk.last_term()
    described = await asyncio.to_thread(lambda: term.office.repertoire.descriptions)
    active = term.ledger.choice.name
    return [info.model_copy(update={"active": info.name == active}) for info in described]


@router.get("/strategy")
async def strategy(desk: AtDesk) -> models.StrategyChoice:
    """The strategy in use, with the settings that were given for it."""
    return desk.last_term().ledger.choice


@router.put("/strategy", dependencies=WITH_TOKEN, responses=problems(400, 401, 413, 422))
async def swap_strategy(desk: AtDesk, wish: models.StrategyChoice) -> models.StrategyChoice:
    """Swap the strategy. It makes the next plan, whatever the peak, and outlives a restart."""
    async with desk.choosing:
        term = desk.election.leading()
        create, before = term.office.repertoire.create, term.ledger.choice.name
        choice, made = await asyncio.to_thread(create, wish, term.ledger.policies)
        change = "set again" if before == choice.name else f"swapped from {before}"
        await term.swap(choice, made, f"strategy {change} to {choice.name}")
    return choice


@router.get("/policies")
async def policies(desk: AtDesk) -> list[models.Policy]:
    """The uploaded policies."""
    return [_described(*item) for item in sorted(desk.last_term().ledger.policies.items())]


@router.put(
    "/policies/{name}",
    dependencies=WITH_TOKEN,
    responses=problems(401, 409, 413, 422),
    openapi_extra={"requestBody": {"required": True, "content": _FILE}},
)
async def upload_policy(desk: AtDesk, name: _PolicyName, request: Request) -> models.Policy:
    """Keep a file from `zonemesh train`, for the setting `policy` to name.

    If the strategy in use names it already, the new file makes the next plan. A file that is
    damaged, or made for another strategy or grid, is refused and changes nothing.
    """
    content = await request.body()
    async with desk.choosing:
        term = desk.election.leading()
        ledger, office = term.ledger, term.office
        in_use = ledger.choice.settings.get(POLICY) == name
        await asyncio.to_thread(read_policy, content, None, office.world)
        if len(ledger.policies.keys() | {name}) > _MOST_POLICIES:
            raise ConflictError(f"at most {_MOST_POLICIES} policies are kept; delete one")
        create = office.repertoire.create
        renewed = (
            await asyncio.to_thread(create, ledger.choice, {name: content}) if in_use else None
        )
        await term.write(ledger.set_policy(name, content))
        if renewed:
            await term.swap(*renewed, f"policy {name} replaced")
    return _described(name, content)


@router.delete(
    "/policies/{name}",
    dependencies=WITH_TOKEN,
    status_code=204,
    responses=problems(401, 404, 409, 422),
)
async def delete_policy(desk: AtDesk, name: _PolicyName) -> None:
    """Delete a policy that is not in use."""
    async with desk.choosing:
        term = desk.election.leading()
        if name not in term.ledger.policies:
            raise HTTPException(404, f"no policy is named {name}")
        if term.ledger.choice.settings.get(POLICY) == name:
            raise ConflictError(f"the policy {name} is in use; swap the strategy first")
        await term.write(term.ledger.drop_policy(name))


def _described(name: str, content: bytes) -> models.Policy:
    return models.Policy(name=name, bytes=len(content), sha256=digest(content))
