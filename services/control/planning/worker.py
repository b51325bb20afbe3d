"""A process in which strategies run, so that one that hangs or crashes can be ended.

The time limit leaves out Numba's compiling: on a new machine that takes far longer than any plan.
"""

import asyncio
import os
import pickle
import signal
import struct
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO, TypeVar

from numba.core import event

from zonemesh.errors import InputError

_Result = TypeVar("_Result")
_LENGTH = struct.Struct("<Q")
_LONGEST_PREPARATION = 300.0
"""Seconds that imports and compiling may add to one job."""


class JobError(Exception):
    """A job raised, crashed or ran out of time."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class Worker:
    """Runs one job at a time, and starts its process when needed."""

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()

    async def run(self, job: Callable[[], _Result]) -> tuple[_Result, float]:
        """The result of a job that can be pickled, and its seconds. InputError passes through."""
        async with self._turn:
            try:
                kind, value, seconds = await self._exchange(job)
            except BaseException as error:
                await self.close()
                if isinstance(error, TimeoutError):
                    raise JobError(f"no answer in {self._limit:g} seconds", self._limit) from None
                if isinstance(error, EOFError | OSError):
                    raise JobError("the planning process ended", 0.0) from None
                raise
        if kind == "done":
            return value, seconds
        raise InputError(value) if kind == "refused" else JobError(value, seconds)

    async def close(self) -> None:
        """End the process, if there is one."""
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _exchange(self, job: Callable[[], Any]) -> tuple[str, Any, float]:
        try:
            message = await asyncio.to_thread(_framed, job)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            return "failed", f"the strategy cannot be pickled: {error}", 0.0
        if self._process is None or self._process.returncode is not None:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", __name__, str(self._limit)),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            )
        jobs, answers = self._process.stdin, self._process.stdout
        assert jobs and answers
        jobs.write(message)
        kind, seconds = "preparing", 0.0
        while kind in ("preparing", "working"):
            allowed = self._limit - seconds if kind == "working" else _LONGEST_PREPARATION
            async with asyncio.timeout(allowed):
                (length,) = _LENGTH.unpack(await answers.readexactly(_LENGTH.size))
                kind, value, seconds = pickle.loads(await answers.readexactly(length))
        return kind, value, seconds


def _framed(value: Any) -> bytes:
    body = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    return _LENGTH.pack(len(body)) + body


class _Stopwatch(event.Listener):
    """Times a job without its compiling, and tells the balancer whenever it stops and starts."""

    def __init__(self, answers: BinaryIO) -> None:
        self._answers = answers
        self._seconds = 0.0
        self._since: float | None = None
        self._depth = 0

    def tell(self, kind: str, value: Any = None) -> None:
        now = time.perf_counter()
        self._seconds += 0 if self._since is None else now - self._since
        self._since = now if kind == "working" else None
        self._answers.write(_framed((kind, value, self._seconds)))
        self._answers.flush()

    def on_start(self, _: event.Event) -> None:
        self._depth += 1
        if self._depth == 1:
            self.tell("preparing")

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.tell("working")


def _work(limit: float) -> None:
    jobs, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a strategy prints must not pass for an answer.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    while header := jobs.read(_LENGTH.size):
        # Ends even a compiled loop that never yields, should the balancer be gone.
        signal.alarm(int(limit + _LONGEST_PREPARATION))
        stopwatch = _Stopwatch(answers)
        try:
            job = pickle.loads(jobs.read(*_LENGTH.unpack(header)))
            stopwatch.tell("working")
            with event.install_listener("numba:compiler_lock", stopwatch):
                result = job()
            stopwatch.tell("done", result)
        except InputError as error:
            stopwatch.tell("refused", str(error))
        except Exception as error:
            traceback.print_exc()
            stopwatch.tell("failed", f"{type(error).__name__}: {error}"[:500])
        signal.alarm(0)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(2)
    os._exit(1)


if __name__ == "__main__":
    _work(float(sys.argv[1]))
