"""Child processes that cannot outlive their parent."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from zonemesh.polling import poll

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


def signal_and_wait(
    children: Sequence[Child],
    number: int,
    timeout: float,
    meanwhile: Callable[[], None] = lambda: None,
) -> bool:
    """Signals the children, and calls `meanwhile` often. Returns whether all ended in time."""

    def have_ended() -> bool:
        if running := any(child.running for child in children):
            meanwhile()
        return not running

    for child in children:
        child.signal(number)
        child.thaw()
    with suppress(TimeoutError):
        return bool(poll(have_ended, timeout, interval=0.02))
    return False


def stop_all(children: Sequence[Child], timeout: float, number: int = signal.SIGINT) -> None:
    """Signals the children, and kills those that have not ended after `timeout` seconds."""
    signal_and_wait(children, number, timeout)
    for child in children:
        child.kill()
