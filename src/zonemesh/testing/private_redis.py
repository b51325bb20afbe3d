"""A Redis for one test, which keeps nothing on disk."""

import asyncio
import subprocess
import tempfile
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from zonemesh.lifeline import Lifeline
from zonemesh.polling import poll
from zonemesh.services.launcher.redis_server import find_redis_server
from zonemesh.services.store.connection import STORE_ERRORS


class PrivateRedis:
    """The server and a client. The client has its own thread, so async tests can use it too."""

    def __init__(self) -> None:
        program = find_redis_server()
        self._folder, self._lifeline = tempfile.TemporaryDirectory(), Lifeline()
        self.socket = f"{self._folder.name}/socket"
        self._server = subprocess.Popen(
            [program, "--port", "0", "--unixsocket", self.socket, "--save", ""],
            cwd=self._folder.name,
            stdout=subprocess.DEVNULL,
            process_group=self._lifeline.group,
        )
        self.client = Redis(unix_socket_path=self.socket, protocol=2, retry=Retry(NoBackoff(), 0))
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            poll(self._answers, timeout=30, interval=0.005)
        except TimeoutError:
            self.close()
            raise TimeoutError(f"{program} did not start") from None

    def run(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """The result of a coroutine that uses `client`."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def command(self, *words: Any) -> Any:
        return self.run(self.client.execute_command(*words))

    def close(self) -> None:
        self.run(self.client.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._lifeline.cut()
        self._server.wait()
        self._folder.cleanup()

    def _answers(self) -> bool:
        with suppress(*STORE_ERRORS):
            return self.command("PING")
        return False
