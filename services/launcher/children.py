"""Child processes that cannot outlive their parent."""

import os
import signal
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

_LARGEST_LOG = 20 << 20


@dataclass(eq=False)
class Child:
    """One process of a local cluster, which can be started again with the same settings."""

    name: str
    kind: str
    """redis, balancer, cell, gateway or bots."""
    command: list[str]
    env: dict[str, str] = field(repr=False)
    """May be changed before the next start."""
    log: Path
    group: int
    ports: dict[str, int] = field(default_factory=dict)
    """By flag, such as `port`, `grpc_port` and `metrics_port`. A restart keeps them."""
    restart: bool = True
    """Whether a cluster that restarts its dead children restarts this one."""
    process: subprocess.Popen[bytes] | None = None
    started: float = 0.0

    @property
    def pid(self) -> int:
        assert self.process, f"{self.name} has not been started"
        return self.process.pid

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self) -> None:
        if self.running:
            return
        if self.log.exists() and self.log.stat().st_size > _LARGEST_LOG:
            self.log.replace(self.log.with_suffix(".old.log"))
        with self.log.open("ab") as log:
            self.started = time.monotonic()
            self.process = subprocess.Popen(
                self.command,
                env={**os.environ, **self.env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self.group,
            )

    def signal(self, number: int) -> None:
        if self.process:
            self.process.send_signal(number)

    def kill(self) -> None:
        if process := self.process:
            process.kill()
            process.wait()

    def freeze(self) -> None:
        self.signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.signal(signal.SIGCONT)

    def wait(self, timeout: float | None = None) -> int:
        assert self.process, f"{self.name} has not been started"
        return self.process.wait(timeout)

    def last_words(self) -> str:
        """The error with which it ended, or else the last line of its log."""
        lines = self.log.read_text(errors="replace").strip().splitlines() or ["it wrote nothing"]
        errors = [line for line in lines[-8:] if line.startswith("Error: ")]
        return (errors or lines)[-1].removeprefix("Error: ")


def stop_all(children: Iterable[Child], timeout: float) -> None:
    """Ask these children to stop, all at once, and kill those that take too long."""
    running = [child for child in children if child.running]
    for child in running:
        child.signal(signal.SIGINT)
        child.thaw()
    deadline = time.monotonic() + timeout
    for child in running:
        with suppress(subprocess.TimeoutExpired):
            child.wait(max(0, deadline - time.monotonic()))
        child.kill()
