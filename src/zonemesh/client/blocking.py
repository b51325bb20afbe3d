"""The client for programs with no event loop. The connection lives in a thread of its own."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Self

from zonemesh.client.asynchronous import Client


class BlockingClient:
    """`Client`, with calls that block. `with BlockingClient(url) as player:` joins and leaves.

    It takes the same arguments and has the same members. Callbacks run in the connection's thread.
    """

    def __init__(self, gateways: str | Sequence[str], **options: Any) -> None:
        self._client = Client(gateways, **options)
        self._loop: asyncio.AbstractEventLoop | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def join(self, timeout: float = 30.0) -> None:
        """Connects, and waits for the first view. Raises `Refused` or TimeoutError."""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self._wait_for(self._client.join(timeout))
        except BaseException:
            self.leave()
            raise

    def send(self, /, **fields: Any) -> int:
        """Sends an input, now or after a resume, and returns its number."""
        return self.send_bytes(self._client.session.encode(**fields))

    def send_bytes(self, body: bytes) -> int:
        """The same as `send`, for an input that is already packed."""

        async def send() -> int:
            return self._client.send_bytes(body)

        in_callback = threading.current_thread() is self._thread
        return self._client.send_bytes(body) if in_callback else self._wait_for(send())

    def until(self, condition: Callable[[], Any], timeout: float | None = None) -> Any:
        """The first true value of `condition`, which is tried after each message."""
        return self._wait_for(self._client.until(condition, timeout))

    def applied(self, timeout: float | None = None) -> None:
        """Waits until the view reflects every input sent so far."""
        self._wait_for(self._client.applied(timeout))

    def leave(self) -> None:
        """Takes the avatar out of the world."""
        if loop := self._loop:
            self._wait_for(self._client.leave())
            self._loop = None
            loop.call_soon_threadsafe(loop.stop)
            self._thread.join()
            loop.close()

    def __enter__(self) -> Self:
        self.join()
        return self

    def __exit__(self, *_: object) -> None:
        self.leave()

    def _wait_for(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        if self._loop is None or threading.current_thread() is self._thread:
            coroutine.close()
            raise RuntimeError("wait only after joining, and never inside a callback")
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()
