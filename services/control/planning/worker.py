"""A process in which strategies run, so that one that hangs or crashes can be ended.

The time limit leaves out Numba's compiling: on a new machine that takes far longer than any plan.
"""

import asyncio
import os
import pickle
import struct
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO, TypeVar

from numba.core import event

from zonemesh.errors import InputError
from zonemesh.lifeline import Lifeline

_Result = TypeVar("_Result")
_LENGTH = struct.Struct("<Q")
_PREPARATION_SECONDS = 300.0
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
        self._lifeline: Lifeline | None = None
        self._lock = asyncio.Lock()

    async def run(self, job: Callable[[], _Result]) -> tuple[_Result, float]:
        """The result of a job that can be pickled, and its seconds. InputError passes through."""
        async with self._lock:
            try:
                kind, value, seconds = await self._send_and_await(job)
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
        """Ends the process, if there is one, and any that a strategy started."""
        process, self._process = self._process, None
        if self._lifeline:
            self._lifeline.cut()
            self._lifeline = None
        if process:
            with suppress(ProcessLookupError):
                process.kill()  # It may not have joined the lifeline's group yet.
            await process.wait()

    async def _send_and_await(self, job: Callable[[], Any]) -> tuple[str, Any, float]:
        try:
            message = await asyncio.to_thread(_pickle_with_length, job)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            return "failed", f"the strategy cannot be pickled: {error}", 0.0
        if self._process is None or self._process.returncode is not None:
            await self.close()
            self._lifeline = Lifeline()
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", __name__, str(self._lifeline.group)),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            )
        jobs, answers = self._process.stdin, self._process.stdout
        assert jobs and answers
        jobs.write(message)
        kind, seconds = "preparing", 0.0
        while kind in ("preparing", "working"):
            allowed = self._limit - seconds if kind == "working" else _PREPARATION_SECONDS
            async with asyncio.timeout(allowed):
                (length,) = _LENGTH.unpack(await answers.readexactly(_LENGTH.size))
                kind, value, seconds = pickle.loads(await answers.readexactly(length))
        return kind, value, seconds


def _pickle_with_length(value: Any) -> bytes:
    body = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    return _LENGTH.pack(len(body)) + body


class _Stopwatch(event.Listener):
    """Times a job without its compiling, and tells the balancer whenever it stops and starts."""

    def __init__(self, answers: BinaryIO) -> None:
        self._answers = answers
        self._seconds = 0.0
        self._since: float | None = None
        self._depth = 0

    def report(self, kind: str, value: Any = None) -> None:
        now = time.perf_counter()
        self._seconds += 0 if self._since is None else now - self._since
        self._since = now if kind == "working" else None
        self._answers.write(_pickle_with_length((kind, value, self._seconds)))
        self._answers.flush()

    def on_start(self, _: event.Event) -> None:
        self._depth += 1
        if self._depth == 1:
            self.report("preparing")

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.report("working")


def _serve_jobs(group: int) -> None:
    os.setpgid(0, group)  # uvloop cannot start a process in a group.
    jobs, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a strategy prints must not pass for an answer.
    while header := jobs.read(_LENGTH.size):
        stopwatch = _Stopwatch(answers)
        try:
            job = pickle.loads(jobs.read(*_LENGTH.unpack(header)))
            stopwatch.report("working")
            with event.install_listener("numba:compiler_lock", stopwatch):
                result = job()
            stopwatch.report("done", result)
        except InputError as error:
            stopwatch.report("refused", str(error))
        except Exception as error:
            traceback.print_exc()
            stopwatch.report("failed", f"{type(error).__name__}: {error}"[:500])


if __name__ == "__main__":
    _serve_jobs(int(sys.argv[1]))
