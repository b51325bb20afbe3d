"""A cluster of local processes, for `zonemesh up`, tests, chaos and benchmarks."""

import fcntl
import itertools
import ssl
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import httpx

from zonemesh.errors import InputError
from zonemesh.polling import poll
from zonemesh.services.launcher.children import Child
from zonemesh.services.launcher.ports import free_port
from zonemesh.services.launcher.redis_server import redis_command
from zonemesh.services.launcher.supervisor import STOP_TIMEOUT, Supervisor
from zonemesh.services.runtime.credentials import bearer, credential
from zonemesh.services.runtime.settings import (
    LOOPBACK,
    Settings,
    Tls,
    address,
    listening_socket,
)
from zonemesh.world.files import read_setup


class LocalCluster(Supervisor):
    """As a context manager it starts, waits until it is ready, and stops.

    Children are named `redis`, `balancer-0`, `cell-0`, `gateway-0` and so on. They exist, with
    their ports, before `start`, so that a caller can change their `env` first.
    """

    def __init__(
        self,
        data: Path,
        world: Path | None = None,
        *,
        capacities: Sequence[float | str] | None = None,
        strategy: str | None = None,
        balancers: int = 1,
        gateways: int = 1,
        port: int = 0,
        host: str = LOOPBACK,
        advertise: str = "",
        redis: str | None = None,
        tls: Tls | None = None,
        allow_no_appendonly: bool = False,
        restart: bool = False,
        save_timeout: float = STOP_TIMEOUT,
        env: Mapping[str, str] | None = None,
    ) -> None:
        """`capacities` overrides the world's. `env` holds ZONEMESH_* settings for all children."""
        super().__init__(data / "logs", save_timeout)
        self.setup = read_setup(world)
        self.data, self.token = data, credential("token", data)
        self._restart, self._port, self._resources = restart, port, ExitStack()
        if port:
            listening_socket(host, port).close()
        rest_ports = [self._port_after(host, 0 if n == 0 else None) for n in range(balancers)]
        grpc_ports = [self._port_after(host, 1 if n == 0 else None) for n in range(balancers)]
        redis_port = self._port_after(host, 3)
        base = Settings(credential("secret", data), data, host, advertise, tls=tls)
        self._local_host = LOOPBACK if host == "0.0.0.0" else "::1" if host == "::" else host
        # A certificate names the advertised host, so with TLS even neighbours dial that.
        self._dialled_host = base.advertised_host if tls else self._local_host
        self.settings = replace(
            base,
            allow_no_appendonly=allow_no_appendonly,
            redis=redis or f"redis://{address(self._local_host, redis_port)}",
            balancers=tuple(address(self._dialled_host, number) for number in grpc_ports),
        )
        self._env = {**_environment(self.settings), **(env or {})}
        if not redis:
            self.add("redis", "redis", [], {"port": redis_port})
        flags = [f"--{k}={v}" for k, v in {"world": world, "strategy": strategy}.items() if v]
        for rest_port, grpc_port in zip(rest_ports, grpc_ports, strict=True):
            self._add_service("balancer", flags, {"port": rest_port, "grpc_port": grpc_port})
        for _ in range(gateways):
            self.add_gateway()
        for capacity in self.setup.capacities if capacities is None else capacities:
            self.add_cell(capacity)

    def __enter__(self) -> Self:
        try:
            self.start()
            self.wait_ready()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def urls(self) -> list[str]:
        """Each balancer's REST API."""
        return [self._url("http", child) for child in self.of_kind("balancer")]

    @property
    def url(self) -> str:
        return self.urls[0]

    @property
    def gateway_urls(self) -> list[str]:
        return [self._url("ws", child) for child in self.of_kind("gateway")]

    def add_cell(self, capacity: float | str, env: Mapping[str, str] | None = None) -> Child:
        """One more cell server, which starts at once if the cluster runs."""
        ports = {name: free_port(self.settings.host) for name in ("port", "metrics_port")}
        return self._add_service("cell", [f"--capacity={capacity}"], ports, env)

    def add_gateway(self) -> Child:
        host = self.settings.host
        port = self._port_after(host, None if self.of_kind("gateway") else 2)
        return self._add_service("gateway", [], {"port": port, "metrics_port": free_port(host)})

    def start(self) -> None:
        self._lock_data_folder()
        for child in self.of_kind("redis"):
            child.command = redis_command(self.settings, child.ports["port"])
        super().start()

    def stop(self) -> None:
        with self._resources:
            super().stop()

    def wait_ready(self, timeout: float = 300) -> dict[str, Any]:
        """The status, once all members have joined. From then on, dead children are restarted."""

        def ready_status() -> dict[str, Any] | None:
            if self._is_complete(status := self.status()):
                return status
            if not self._restarter.is_alive():
                self._raise_if_any_failed()
            return None

        try:
            status: dict[str, Any] = poll(ready_status, timeout, interval=0.1)
        except TimeoutError:
            notices = " ".join(self.status().get("notices", []))
            raise InputError(
                f"the cluster did not get ready; see {self.data}/logs. {notices}"
            ) from None
        if self._restart and self._restarter.ident is None:
            self._restarter.start()
        return status

    def get(self, route: str, url: str | None = None) -> Any:
        """The JSON at /v1/`route`. Raises OSError unless the answer is a success."""
        tls = self.settings.tls
        try:
            answer = httpx.get(
                f"{url or self.url}/v1/{route}",
                headers={"Authorization": bearer(self.token)},
                verify=ssl.create_default_context(cafile=tls.ca) if tls else False,
                timeout=10,
                trust_env=False,
            )
            return answer.raise_for_status().json()
        except httpx.HTTPError as error:
            raise OSError(str(error)) from error

    def status(self) -> dict[str, Any]:
        """GET /v1/status, or nothing if no balancer answers."""
        running = [self._url("http", child) for child in self.of_kind("balancer") if child.running]
        try:
            return self.get("status", running[0]) if running else {}
        except OSError:
            return {}

    def next_name(self, kind: str) -> str:
        """The name that the next child of this kind gets."""
        names = (f"{kind}-{number}" for number in itertools.count())
        return next(name for name in names if name not in self.children)

    def _add_service(
        self,
        kind: str,
        flags: list[str],
        ports: dict[str, int],
        env: Mapping[str, str] | None = None,
    ) -> Child:
        name = self.next_name(kind)
        named = [] if kind == "balancer" else [f"--id={name}"]
        numbered = [f"--{flag.replace('_', '-')}={port}" for flag, port in ports.items()]
        return self.add(name, kind, service_command(kind, *named, *flags, *numbered), ports, env)

    def _port_after(self, host: str, step: int | None) -> int:
        return free_port(host, self._port + step if self._port and step is not None else 0)

    def _url(self, scheme: str, child: Child) -> str:
        secure = "s" if self.settings.tls else ""
        return f"{scheme}{secure}://{address(self._dialled_host, child.ports['port'])}"

    def _lock_data_folder(self) -> None:
        """Two Redis servers on one folder would spoil its data."""
        (self.data / "logs").mkdir(parents=True, exist_ok=True)
        lock = self._resources.enter_context((self.data / "lock").open("w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"a cluster already runs on {self.data}; give another --data"
            ) from None
        (self.data / "url").write_text("".join(f"{url}\n" for url in self.urls[:1]))
        self._resources.callback((self.data / "url").unlink, missing_ok=True)

    def _is_complete(self, status: dict[str, Any]) -> bool:
        servers, gateways = (
            sum(child.running or child.restart for child in self.of_kind(kind))
            for kind in ("cell", "gateway")
        )
        if not status or status["servers"] < servers or status["gateways"] < gateways:
            return False
        return status["ready"] or not servers


def service_command(*arguments: str) -> list[str]:
    """The command line that runs `zonemesh` with this interpreter."""
    # -P: a file in the user's folder must not shadow a library.
    return [sys.executable, "-P", "-m", "zonemesh", *arguments]


def _environment(settings: Settings) -> dict[str, str]:
    tls = vars(settings.tls) if settings.tls else {}
    return {
        "ZONEMESH_DATA": str(settings.data),
        "ZONEMESH_HOST": settings.host,
        "ZONEMESH_ADVERTISE": settings.advertise,
        "ZONEMESH_REDIS": settings.redis,
        "ZONEMESH_ALLOW_NO_APPENDONLY": str(settings.allow_no_appendonly),
        "ZONEMESH_BALANCER": ",".join(settings.balancers),
        **{f"ZONEMESH_TLS_{part.upper()}": str(path) for part, path in tls.items()},
        # Nothing here multiplies large matrices, and each idle thread costs memory.
        "OPENBLAS_NUM_THREADS": "1",
    }
