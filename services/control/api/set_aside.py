"""Routes for the avatars and messages that were set aside, because the game fails on them."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path
from pydantic import Field

from zonemesh.services.control.api.avatars import AvatarId
from zonemesh.services.control.api.context import WITH_TOKEN, Api, problems
from zonemesh.services.control.api.models import Model
from zonemesh.services.store import operations

router = APIRouter(
    prefix="/set-aside",
    tags=["Set aside"],
    dependencies=WITH_TOKEN,
    responses=problems(401, 404, 422, 503),
)

_Key = Annotated[str, Path(max_length=64, examples=["1041"])]


class SetAsideAvatar(Model):
    """An avatar or another saved entity that is kept out of the world, with its state."""

    id: int = Field(examples=[16777301])
    reason: str = Field(examples=["ZeroDivisionError: division by zero"])


class SetAsideMessage(Model):
    """A gift or another message that was not delivered."""

    key: str = Field(examples=["1041"])
    message: str = Field(examples=["Purchase"])
    """The name of its type."""
    sender: int
    receiver: int
    reason: str = Field(examples=["ZeroDivisionError: division by zero"])


class SetAside(Model):
    """All that waits for an operator."""

    avatars: list[SetAsideAvatar]
    messages: list[SetAsideMessage]


@router.get("")
async def list_set_aside(api: Api) -> SetAside:
    """What is set aside, and why. The cell servers' logs have the tracebacks."""
    avatars, messages = await operations.list_set_aside(api.redis)
    return SetAside.model_validate({"avatars": avatars, "messages": messages})


@router.post("/avatars/{id}/release", status_code=204)
async def release_avatar(api: Api, avatar: AvatarId) -> None:
    """Let an avatar back into the world. If the game still fails on it, it is set aside again."""
    if not await operations.release_entity(api.redis, avatar):
        raise HTTPException(404, f"the avatar {avatar} is not set aside")


@router.post("/messages/{key}/release", status_code=204)
async def release_message(api: Api, key: _Key) -> None:
    """Deliver a message again."""
    if not await operations.release_message(api.redis, key):
        raise _no_such_message(key)


@router.delete("/messages/{key}", status_code=204)
async def drop_message(api: Api, key: _Key) -> None:
    """Delete a message, with whatever it carries."""
    if not await operations.drop_message(api.redis, key):
        raise _no_such_message(key)


def _no_such_message(key: str) -> HTTPException:
    return HTTPException(404, f"no message is set aside under the key {key!r}")
