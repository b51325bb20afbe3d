"""Running a login hook for many players at once, so that a slow call holds up nobody else."""

import asyncio
import inspect
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from zonemesh.game.contract import LoginRefused
from zonemesh.services.gateway.gateway import Gateway
from zonemesh.services.gateway.players import Player
from zonemesh.services.protocol.player import Refusal

log = logging.getLogger(__name__)

LoginHook = Callable[[bytes], Any]
"""Takes credentials, and gives or awaits an account, GUEST or None, or raises LoginRefused."""

MAX_ACCOUNT = 256
"""Bytes in an account's name."""
_TIMEOUT_SECONDS = 10.0
_AT_ONCE = 1000
_LOG_EVERY_SECONDS = 10.0


def checked_account(answer: object) -> str:
    """The account in a hook's answer. Raises LoginRefused for None, and TypeError for nonsense."""
    if answer is None:
        raise LoginRefused("the login was refused")
    if not isinstance(answer, str) or len(answer.encode()) > MAX_ACCOUNT:
        raise TypeError(f"an account must be a str of at most {MAX_ACCOUNT} bytes")
    return answer


class LoginRunner:
    """Checks a gateway's logins: a task for each, and also a thread if the hook is not async."""

    def __init__(self, hook: LoginHook, gateway: Gateway, on_login: Callable[[], None]) -> None:
        self._hook, self._gateway, self._on_login = hook, gateway, on_login
        self._tasks: set[asyncio.Task[None]] = set()
        self._threads = threading.Semaphore(_AT_ONCE)
        self._quiet_until = 0.0

    def start_logins(self) -> None:
        """Starts the hook for each JOIN that has come since the last call."""
        for player, credentials in self._gateway.take_logins():
            if len(self._tasks) >= _AT_ONCE:
                self._gateway.refuse(player, Refusal.FULL, f"{_AT_ONCE} logins are under way")
                continue
            task = asyncio.create_task(self._log_in(player, credentials))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _log_in(self, player: Player, credentials: bytes) -> None:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                result: str | LoginRefused = await self._account_for(credentials)
        except LoginRefused as refusal:
            result = refusal
        except Exception:
            if (now := asyncio.get_running_loop().time()) >= self._quiet_until:
                self._quiet_until = now + _LOG_EVERY_SECONDS
                log.exception("the login hook failed or took over %g s", _TIMEOUT_SECONDS)
            self._gateway.refuse(player, Refusal.RESUME, "the login service failed")
            return
        self._gateway.finish_login(player, result)
        self._on_login()

    async def _account_for(self, credentials: bytes) -> str:
        if inspect.iscoroutinefunction(self._hook):
            account = await self._hook(credentials)
        else:
            account = await asyncio.wrap_future(self._call_in_thread(credentials))
        return checked_account(account)

    def _call_in_thread(self, credentials: bytes) -> Future[Any]:
        """In a daemon thread, unlike a pool's, as a hook that hangs must not block the exit."""
        if not self._threads.acquire(blocking=False):
            raise RuntimeError(f"{_AT_ONCE} earlier calls have not returned")
        result: Future[Any] = Future()
        result.set_running_or_notify_cancel()

        def call() -> None:
            try:
                result.set_result(self._hook(credentials))
            except Exception as error:
                result.set_exception(error)
            finally:
                self._threads.release()

        threading.Thread(target=call, daemon=True).start()
        return result
