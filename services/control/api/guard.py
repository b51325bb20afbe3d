"""What every request must pass before any route sees it."""

import asyncio
import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from zonemesh.services.control.api.context import NO_TOKEN, problem
from zonemesh.services.runtime.credentials import authorises

_LARGE_BODY_LIMIT = 16 << 20
"""For plans and policies, which a worker process parses."""
_BODY_LIMIT = 256 << 10
"""For all else, which the leader's own event loop parses."""
_PROBES = "/metrics", "/healthz", "/readyz", "/v1/targets"
_HEADERS = [
    (b"cache-control", b"no-cache"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cross-origin-resource-policy", b"same-origin"),
]


class Guard:
    """ASGI middleware that checks the origin, host, token and size of each request."""

    def __init__(self, app: ASGIApp, token: str, allowed_hosts: Collection[str]) -> None:
        self._app, self._token = app, token
        self._allowed = {host.strip().lower() for host in allowed_hosts if host.strip()}
        self._admission = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # One request starts in each turn of the event loop, so that a crowd of them cannot keep
        # the leader from renewing its lease.
        async with self._admission:
            await asyncio.sleep(0)
        headers, is_policy = Headers(scope=scope), scope["path"].startswith("/v1/policies/")
        limit = _LARGE_BODY_LIMIT if is_policy or scope["path"] == "/v1/plans" else _BODY_LIMIT
        too_large = 413, f"this route takes a body of at most {limit >> 10:,} KB"
        length = headers.get("content-length", "")
        refusal = too_large if length.isdecimal() and int(length) > limit else None
        if refusal := self._refusal(scope, headers) or refusal:
            return await problem(*refusal)(scope, receive, send)
        if scope["method"] in ("POST", "PUT") and not is_policy:
            # `curl -d` calls its JSON a form. No route takes anything else.
            MutableHeaders(scope=scope)["content-type"] = "application/json"
        received = 0

        async def receive_up_to_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(*too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        return await self._app(scope, receive_up_to_limit, send_with_headers)

    def _refusal(self, scope: Scope, headers: Headers) -> tuple[int, str] | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        same_origin = origin is None or origin.partition("://")[2].lower() == host.lower()
        # A proxy may rewrite the host. No page can set this header.
        same_origin |= headers.get("sec-fetch-site") == "same-origin"
        if not same_origin and _host_of(origin or "") not in self._allowed:
            return 403, "a page from another origin can use this API only if in --allowed-hosts"
        has_token = authorises(headers.get("authorization", ""), self._token)
        if not (has_token or scope["path"] in _PROBES or self._is_own_name(_host_of(f"//{host}"))):
            return 403, f"{host!r} is not among this balancer's names; add it to --allowed-hosts"
        if not has_token and scope["method"] not in ("GET", "HEAD"):
            return 401, NO_TOKEN
        return None

    def _is_own_name(self, name: str) -> bool:
        """Another site can point its own name at this address, but not an IP or a dotless name."""
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return "." not in name or name in self._allowed
        return True


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
