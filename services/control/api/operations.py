"""Routes that move cells: rebalancing and draining."""

import asyncio
import secrets
import time
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Body, HTTPException, Path, Query
from pydantic import ConfigDict, Field

from zonemesh.arrays import NOBODY
from zonemesh.services.control.api import models
from zonemesh.services.control.api.context import WITH_TOKEN, Api, ApiContext, Proposal, problems
from zonemesh.services.control.leader_loop import LeaderLoop, UnavailableError, propose
from zonemesh.services.control.membership.fleet import ConflictError
from zonemesh.services.control.membership.member_state import MemberState
from zonemesh.services.control.planning.leader import figures

router = APIRouter(tags=["Steering"], dependencies=WITH_TOKEN, responses=problems(401, 503))

_KEPT_PREVIEWS = 8
_ServerId = Annotated[str, Path(alias="id", examples=["cell-3"])]


class DryRun(models.Model):
    # A misspelt dry run must not be carried out.
    model_config = ConfigDict(extra="forbid")

    dry_run: bool = False
    """Show the plan and apply nothing."""


class RebalanceRequest(DryRun):
    model_config = ConfigDict(json_schema_extra={"examples": [{"dry_run": True}]})

    strategy: models.StrategyChoice | None = None
    """For this plan alone. By default the one in use."""
    afresh: bool = False
    """Plan from nothing, as if there were no plan in force."""
    preview: str | None = Field(None, max_length=64)
    """The id of a dry run's plan, to apply exactly that."""


@router.post("/rebalance", responses=problems(400, 404, 409, 413, 422))
async def rebalance(
    api: Api,
    query: Annotated[DryRun, Query()],
    wish: Annotated[RebalanceRequest | None, Body()] = None,
) -> models.Rebalance:
    """Plan now, whatever the peak."""
    wish, term = wish or RebalanceRequest.model_validate({}), api.election.leading()
    if not term.leader.has_counted:
        raise UnavailableError("the leader is new, and has yet to count the avatars; try again")
    if wish.preview is None:
        proposed = await _proposed(api, term, wish)
    elif wish.preview in api.previews:
        proposed = api.previews[wish.preview]
    else:
        raise HTTPException(404, "there is no such preview, or no longer; make another dry run")
    asked, owners, name, seconds = proposed
    result: dict[str, Any]
    if wish.dry_run or query.dry_run:
        before, after = await asyncio.to_thread(figures, asked.snapshot, owners)
        result = {"result": "preview", "epoch": asked.epoch, "before": before, "after": after}
        result["preview"] = secrets.token_hex(8)
        api.previews[result["preview"]] = proposed
        if len(api.previews) > _KEPT_PREVIEWS:
            api.previews.popitem(last=False)
    else:
        record = await term.apply(asked, owners, name, seconds)
        result = record.model_dump(include={"result", "epoch", "before", "after"})
    plan = {"servers": list(asked.ids), "owners": owners.tolist()}
    return models.Rebalance.model_validate({"strategy": name, "seconds": seconds, **plan, **result})


@router.post("/servers/{id}/drain", responses=problems(404, 409, 422))
async def drain(api: Api, server: _ServerId) -> models.Server:
    """Give a server's cells to others. Once its state is `drained`, it may stop."""
    term = api.election.leading()
    term.leader.fleet.drain(_seat(term, server), time.monotonic())
    return await _settled(term, server)


@router.delete("/servers/{id}/drain", responses=problems(404, 409, 422))
async def undo_drain(api: Api, server: _ServerId) -> models.Server:
    """Let a drained server take cells again."""
    term = api.election.leading()
    term.leader.fleet.undrain(_seat(term, server))
    return await _settled(term, server)


async def _proposed(api: ApiContext, term: LeaderLoop, wish: RebalanceRequest) -> Proposal:
    create, state = term.context.strategies.create, term.state
    choice, strategy = await asyncio.to_thread(
        create, wish.strategy.to_stored() if wish.strategy else state.choice, state.policies
    )
    asked = term.leader.question("requested afresh" if wish.afresh else "requested")
    shown = asked.snapshot
    if wish.afresh:
        shown = replace(shown, owners=np.full_like(shown.owners, NOBODY))
    # The cluster's own worker has its strategy loaded already.
    worker = api.worker if wish.strategy else term.context.worker
    owners, seconds = await propose(worker, strategy, shown)
    return Proposal(asked, owners, choice.name, seconds)


def _seat(term: LeaderLoop, server: str) -> MemberState:
    if server not in term.leader.fleet.servers:
        raise HTTPException(404, f"no cell server has the id {server!r}")
    return term.leader.fleet.servers[server]


async def _settled(term: LeaderLoop, server: str) -> models.Server:
    await term.settle()
    for found in term.overview.servers():
        if found.id == server:
            return found
    raise ConflictError(f"{server} has just left the cluster")
