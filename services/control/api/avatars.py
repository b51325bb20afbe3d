"""Routes that read and act on single avatars and other entities."""

import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, HTTPException, Path, Query
from pydantic import ConfigDict, Field

from zonemesh.game.json_fields import fields_to_json
from zonemesh.services.control.api.context import WITH_TOKEN, Api, ApiContext, problems
from zonemesh.services.control.api.models import Model
from zonemesh.services.store import accounts, operations

router = APIRouter(
    tags=["Avatars"], dependencies=WITH_TOKEN, responses=problems(400, 401, 404, 413, 422, 503)
)

AvatarId = Annotated[int, Path(alias="id", ge=1, lt=2**32, examples=[16777301])]
_Fields = Annotated[dict[str, Any], Field(examples=[{"x": 12.5, "y": 40.0, "coins": 100}])]


class Avatar(Model):
    """An avatar or another saved entity, as of its last checkpoint: at most a second ago."""

    id: int
    kind: str = Field(examples=["avatar"])
    account: str | None = Field(examples=["ada"])
    """Null for a guest."""
    server: str | None = Field(examples=["cell-3"])
    """Null while it is out of the world."""
    online: bool
    """Whether a player is connected to it."""
    banned: bool
    set_aside: bool
    fields: _Fields


class LiveEntity(Model):
    """An entity of any kind, as its server has it now."""

    id: int
    kind: str = Field(examples=["monster"])
    server: str = Field(examples=["cell-3"])
    fields: _Fields


class Message(Model):
    """One of the game's messages. Its handler sees the sender 0."""

    model_config = ConfigDict(extra="forbid")

    type: str = Field(max_length=200, examples=["Purchase"])
    fields: dict[str, Any] = Field({}, examples=[{"item": 7}])
    """Those left out are zero, whatever the message's defaults."""
    key: str = Field("", max_length=200, examples=["order-1041"])
    """Makes the request safe to repeat: an avatar gets only one message for each key."""


class Delivery(Model):
    """What became of a message."""

    result: Literal["sent", "repeated"]


class Reason(Model):
    """Why a player's connection is ended."""

    model_config = ConfigDict(extra="forbid")

    reason: str = Field("", max_length=1000, examples=["spamming"])
    """The player's client gets the first 123 bytes."""


class GuestExpiry(Model):
    """When avatars with no account are deleted."""

    model_config = ConfigDict(extra="forbid")

    seconds: float | None = Field(ge=1, le=1e10, examples=[2592000])
    """How long after it has left the world; null for never."""


_OptionalReason = Annotated[Reason | None, Body()]


@router.get("/avatars")
async def find_avatar(api: Api, account: Annotated[str, Query(max_length=1000)]) -> Avatar:
    """The avatar of an account."""
    if (avatar := await accounts.avatar_of(api.redis, account)) is None:
        raise HTTPException(404, f"the account {account!r} has no avatar")
    return await read_avatar(api, avatar)


@router.get("/avatars/{id}")
async def read_avatar(api: Api, avatar: AvatarId) -> Avatar:
    """An avatar and its state, whether or not it is in the world."""
    entity = await _existing(api, avatar)
    servers = {server.incarnation: server.id for server in api.last_term().state.plan.servers}
    return Avatar(
        id=avatar,
        kind=entity.kind,
        account=await accounts.account_of(api.redis, avatar),
        server=servers.get(entity.owner),
        online=entity.has_session,
        banned=await accounts.is_banned(api.redis, avatar),
        set_aside=entity.is_set_aside,
        fields=fields_to_json(entity.state),
    )


@router.post("/avatars/{id}/messages")
async def send_message(api: Api, avatar: AvatarId, body: Message) -> Delivery:
    """Send a message, which arrives exactly once. An absent avatar gets it when it returns."""
    posted = await operations.post_message(api.redis, avatar, body.type, body.fields, body.key)
    if posted == operations.Posted.NO_SUCH_ENTITY:
        raise _no_such_avatar(avatar)
    return Delivery(result="sent" if posted == operations.Posted.SENT else "repeated")


@router.post("/avatars/{id}/kick", status_code=204)
async def kick(api: Api, avatar: AvatarId, body: _OptionalReason = None) -> None:
    """End the player's connection. It may join again."""
    await _existing(api, avatar)
    await accounts.kick(api.redis, avatar, body.reason if body else "")


@router.put("/avatars/{id}/ban", status_code=204)
async def ban(api: Api, avatar: AvatarId, body: _OptionalReason = None) -> None:
    """Kick the player, revoke its token, and refuse its account."""
    await _existing(api, avatar)
    await accounts.ban(api.redis, avatar, body.reason if body else "")


@router.delete("/avatars/{id}/ban", status_code=204)
async def lift_ban(api: Api, avatar: AvatarId) -> None:
    """Let the account log in again. The old token stays revoked."""
    await _existing(api, avatar)
    await accounts.unban(api.redis, avatar)


@router.delete("/avatars/{id}", status_code=204)
async def delete_avatar(api: Api, avatar: AvatarId) -> None:
    """Delete an avatar with all its data, and revoke its token. This cannot be undone."""
    if not await operations.delete_entity(api.redis, avatar):
        raise _no_such_avatar(avatar)


@router.get("/entities/{id}")
async def read_entity(
    api: Api, entity: Annotated[int, Path(alias="id", ge=0, lt=2**64)]
) -> LiveEntity:
    """An entity that is in the world, saved or not, read from its server."""
    if not (found := await api.election.current_term().queries.entity(entity)):
        raise HTTPException(404, f"no server has the entity {entity}")
    server, answer = found
    return LiveEntity(id=entity, kind=answer.kind, server=server, fields=json.loads(answer.fields))


@router.get("/guest-expiry")
async def guest_expiry(api: Api) -> GuestExpiry:
    """When avatars with no account are deleted. By default never."""
    return GuestExpiry(seconds=api.last_term().state.guest_expiry or None)


@router.put("/guest-expiry")
async def set_guest_expiry(api: Api, body: GuestExpiry) -> GuestExpiry:
    """Delete avatars with no account once they have been away this long, as some may be now."""
    term = api.election.current_term()
    await term.write(term.state.set_guest_expiry(body.seconds or 0))
    return body


async def _existing(api: ApiContext, avatar: int) -> operations.Entity:
    if not (entity := await operations.read_entity(api.redis, avatar)):
        raise _no_such_avatar(avatar)
    return entity


def _no_such_avatar(avatar: int) -> HTTPException:
    return HTTPException(404, f"no avatar has the id {avatar}")
