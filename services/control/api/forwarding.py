"""A standby passes requests on to the leader, so any balancer answers the API."""

import asyncio
import ssl
import time
from functools import cached_property, partial
from typing import TYPE_CHECKING

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from zonemesh.services.control.api.context import problem
from zonemesh.services.control.election import Addresses, Election
from zonemesh.services.runtime.settings import Tls
from zonemesh.services.runtime.tasks import cancel, run_until_one_ends

if TYPE_CHECKING:
    import httpx

_NEED_NO_LEADER = "/v1/plans", "/v1/token"
_FORWARDED = "zonemesh-forwarded"
_TAKEOVER_SECONDS = 5.0
"""Seconds for which a request waits for a leader: as long as a takeover may last."""
_CHANGE_TIMEOUT = 330.0


class Forwarding:
    """ASGI middleware that has the leader answer, unless this balancer leads."""

    def __init__(self, app: ASGIApp, election: Election, tls: Tls | None) -> None:
        self._app, self._election, self._tls = app, election, tls

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        election, path = self._election, scope["path"]
        if election.is_leading or not path.startswith("/v1/") or path in _NEED_NO_LEADER:
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        try:
            body = await request.body()
        except HTTPException as error:
            return await problem(error.status_code, error.detail)(scope, receive, send)
        except ClientDisconnect:
            return None
        if response := await self._leaders_answer(request, body):
            return await response(scope, receive, send)

        unread = [{"type": "http.request", "body": body}]

        async def receive_again() -> dict[str, object]:
            return dict(unread.pop() if unread else await receive())

        return await self._app(scope, receive_again, send)

    async def _leaders_answer(self, request: Request, body: bytes) -> Response | None:
        """The leader's answer, or None if this balancer is to answer as best it can."""
        election, deadline = self._election, time.monotonic() + _TAKEOVER_SECONDS
        while not election.is_leading and time.monotonic() < deadline:
            if election.term and request.method == "GET":
                break
            changed = election.changed
            may_forward = _FORWARDED not in request.headers
            if may_forward and (leader := election.other):
                asking = asyncio.create_task(self._forward(leader, request, body))
                # A frozen leader never answers, but it is soon replaced.
                await run_until_one_ends(partial(asyncio.wait, [asking]), changed.wait)
                if not asking.done():
                    cancel(asking)
                    if request.method != "GET":
                        return _outcome_unknown()
                elif response := asking.result():
                    return response
            await run_until_one_ends(changed.wait, partial(asyncio.sleep, 0.25))
        return None

    async def _forward(self, leader: Addresses, request: Request, body: bytes) -> Response | None:
        """The leader's answer, or None if it is safe to send the request again."""
        import httpx  # Slow to import, and only a standby needs it.

        target = request.scope["raw_path"] + b"?" + request.scope["query_string"]
        headers = [h for h in request.headers.raw if h[0] in (b"authorization", b"content-type")]
        reading = request.method == "GET"
        try:
            answer = await self._client.request(
                request.method,
                leader.rest + target.decode("latin-1"),
                content=body,
                headers=[*headers, (_FORWARDED.encode(), b"1")],
                timeout=httpx.Timeout(_TAKEOVER_SECONDS if reading else _CHANGE_TIMEOUT, connect=1),
            )
        except httpx.InvalidURL:
            return problem(404, "Not Found")
        except (httpx.ConnectError, httpx.ConnectTimeout):
            return None
        except httpx.HTTPError:
            return None if reading else _outcome_unknown()
        kept = "content-type", "allow", "retry-after", "www-authenticate"
        passed = {name: value for name, value in answer.headers.items() if name in kept}
        return Response(answer.content, answer.status_code, passed)

    @cached_property
    def _client(self) -> "httpx.AsyncClient":
        import httpx

        trusted = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self._tls:
            trusted.load_verify_locations(self._tls.ca)
        return httpx.AsyncClient(verify=trusted, trust_env=False)


def _outcome_unknown() -> Response:
    return problem(503, "the leader was lost, so the change may or may not have been made")
