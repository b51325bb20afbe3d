"""Routes that move cells: rebalancing and draining."""

import asyncio
import secrets
import time
from dataclasses import replace
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Body, HTTPException, Path, Query
from pydantic import ConfigDict, Field

from zonemesh.arrays import NOBODY
from zonemesh.services.control.api import models
from zonemesh.services.control.api.context import WITH_TOKEN, Api, ApiContext, problems
from zonemesh.services.control.api.overview import Overview
from zonemesh.services.control.errors import ConflictError, UnavailableError
from zonemesh.services.control.leader_loop import LeaderLoop
from zonemesh.services.control.membership.member_state import MemberState
from zonemesh.services.control.planning.leader import Proposal, plan_figures
from zonemesh.services.control.planning.runner import propose

router = APIRouter(tags=["Operations"], dependencies=WITH_TOKEN, responses=problems(401, 503))

_KEPT_PREVIEWS = 8
_ServerId = Annotated[str, Path(alias="id", examples=["cell-3"])]


class DryRun(models.Model):
    """The query of a rebalance."""

    # A misspelt dry run must not be carried out.
    model_config = ConfigDict(extra="forbid")

    dry_run: bool = False
    """Show the plan and apply nothing."""


class RebalanceRequest(DryRun):
    """How to rebalance. Every key is optional."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"dry_run": True}]})

    strategy: models.StrategyChoice | None = None
    """For this plan alone. By default the one in use."""
    afresh: bool = False
    """Plan from nothing, as if there were no plan in force."""
    preview: str | None = Field(None, max_length=64)
    """The id of a dry run's plan: applies exactly that, or with `dry_run` compares it again."""
    epoch: int | None = None
    """Refuse with 409 unless the plan in force has this epoch."""


@router.post("/rebalance", responses=problems(400, 404, 409, 413, 422))
async def rebalance(
    api: Api,
    query: Annotated[DryRun, Query()],
    body: Annotated[RebalanceRequest | None, Body()] = None,
) -> models.Rebalance:
    """Plan now, whatever the peak."""
    body, term = body or RebalanceRequest.model_validate({}), api.election.current_term()
    if not term.leader.has_counted:
        raise UnavailableError("the leader is new, and has yet to count the avatars; try again")
    proposed = await _proposal_for(api, term, body)
    if body.epoch not in (None, term.leader.plan.epoch):
        raise ConflictError(f"the plan in force is no longer that of epoch {body.epoch}")
    job, owners, strategy, seconds = proposed
    if body.dry_run or query.dry_run:
        preview = body.preview or secrets.token_hex(8)
        api.previews[preview] = proposed
        if len(api.previews) > _KEPT_PREVIEWS:
            api.previews.popitem(last=False)
        before = await asyncio.to_thread(plan_figures, job.snapshot, job.snapshot.owners)
        after = await asyncio.to_thread(plan_figures, job.snapshot, owners)
        outcome = {"result": "preview", "epoch": job.epoch, "before": before, "after": after}
        outcome["preview"] = preview
    else:
        entry = await term.runner.apply(proposed)
        outcome = entry.model_dump(include={"result", "epoch", "before", "after"})
    plan = {"strategy": strategy, "seconds": seconds, "servers": job.ids, "owners": owners.tolist()}
    return models.Rebalance.model_validate({**plan, **outcome})


@router.post("/servers/{id}/drain", responses=problems(404, 409, 422))
async def drain(api: Api, server: _ServerId) -> models.Server:
    """Give a server's cells to others. Once its state is `drained`, it may stop."""
    term = api.election.current_term()
    term.leader.fleet.drain(_find_server(term, server), time.monotonic())
    return await _settle_and_describe(term, server)


@router.delete("/servers/{id}/drain", responses=problems(404, 409, 422))
async def undo_drain(api: Api, server: _ServerId) -> models.Server:
    """Let a drained server take cells again."""
    term = api.election.current_term()
    term.leader.fleet.undrain(_find_server(term, server))
    return await _settle_and_describe(term, server)


async def _proposal_for(api: ApiContext, term: LeaderLoop, body: RebalanceRequest) -> Proposal:
    if body.preview is not None:
        if not (proposed := api.previews.get(body.preview)):
            raise HTTPException(404, "there is no such preview, or no longer; make another dry run")
        return proposed._replace(job=term.leader.refresh_job(proposed.job))
    wanted = body.strategy.to_stored() if body.strategy else term.state.choice
    create = term.context.strategies.create
    choice, strategy = await asyncio.to_thread(create, wanted, term.state.policies)
    job = term.leader.make_job("requested afresh" if body.afresh else "requested")
    snapshot = job.snapshot
    if body.afresh:
        snapshot = replace(snapshot, owners=np.full_like(snapshot.owners, NOBODY))
    # The cluster's own worker has its strategy loaded already.
    worker = api.worker if body.strategy else term.context.worker
    owners, seconds = await propose(worker, strategy, snapshot)
    return Proposal(job, owners, choice.name, seconds)


def _find_server(term: LeaderLoop, server: str) -> MemberState:
    if server not in term.leader.fleet.servers:
        raise HTTPException(404, f"no cell server has the id {server!r}")
    return term.leader.fleet.servers[server]


async def _settle_and_describe(term: LeaderLoop, server: str) -> models.Server:
    await term.settle()
    for found in Overview(term).servers():
        if found.id == server:
            return found
    raise ConflictError(f"{server} has just left the cluster")
