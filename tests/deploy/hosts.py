"""Hosts on one machine: a network namespace each, on a private switch with no way out."""

import ctypes
import os
import re
import signal
import subprocess
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.programs import require

_CLONE_NEWNET = 0x40000000
_SUBNET = "10.77.0"
# Gives a command its own host name and its own /etc/hosts.
_AS_HOST = (
    'echo "$0" > /proc/sys/kernel/hostname && mount --bind "$1" /etc/hosts && shift && exec "$@"'
)


class Hosts:
    def __init__(self, folder, cleanup):
        self.folder, self._cleanup = folder, cleanup
        self._prefix = f"zonemesh-{uuid.uuid4().hex[:8]}"
        self._names = folder / "hosts"
        self._names.write_text("127.0.0.1 localhost\n")
        self.addresses = {}
        self._switch = self._namespace("switch")
        _ip(self._switch, "link add switch type bridge", "link set switch up")
        _ip(self._switch, f"address add {_SUBNET}.1/24 dev switch")

    def add(self, host, *aliases):
        """A new host, known to all by its name and aliases. Hosts may share an alias."""
        number = len(self.addresses) + 2
        self.addresses[host] = address = f"{_SUBNET}.{number}"
        namespace = self._namespace(host)
        _ip(
            self._switch,
            f"link add port{number} type veth peer name eth0 netns {namespace}",
            f"link set port{number} master switch up",
        )
        _ip(namespace, f"address add {address}/24 dev eth0", "link set eth0 up")
        with self._names.open("a") as names:
            print(address, host, *aliases, file=names)
        return address

    def start(self, host, command, environment):
        """A process on a host, with only this environment."""
        enter = [require("nsenter"), f"--net=/run/netns/{self._prefix}-{host}"]
        apart = [require("unshare"), "--mount", "--uts", "sh", "-c", _AS_HOST, host, self._names]
        with (self.folder / f"{host}.log").open("a") as log:
            process = subprocess.Popen(
                [*enter, *apart, *command],
                env=environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._cleanup.callback(_end, process)
        return process

    def _namespace(self, host):
        namespace = f"{self._prefix}-{host}"
        made = subprocess.run([require("ip"), "netns", "add", namespace], capture_output=True)
        if made.returncode:
            pytest.skip(f"no rights to make a network namespace: {made.stderr.decode().strip()}")
        self._cleanup.callback(subprocess.run, ["ip", "netns", "delete", namespace], check=True)
        _ip(namespace, "link set lo up")
        return namespace


@contextmanager
def private_network(folder):
    """Hosts, with the calling thread plugged into their switch so that it can reach them."""
    with ExitStack() as cleanup:
        hosts = Hosts(folder, cleanup)
        home = cleanup.enter_context(Path("/proc/thread-self/ns/net").open())
        with Path("/run/netns", hosts._switch).open() as switch:
            _enter(switch)
        cleanup.callback(_enter, home)
        try:
            yield hosts
        finally:
            for log in sorted(folder.glob("*.log")):  # pytest shows these if the test fails
                print(f"--- {log.stem}\n{log.read_text()[-3000:]}")


def get(url):
    return httpx.get(url, trust_env=False, timeout=60)


def relocated(command, environment, folders):
    """A container's command and environment, with its paths moved to the given folders."""
    paths = re.compile(rf"(?<![\w/.-])({'|'.join(map(re.escape, folders))})(?![\w.-])")

    def moved(text):
        return paths.sub(lambda found: str(folders[found[1]]), text)

    return [*map(moved, command)], {name: moved(value) for name, value in environment.items()}


def _enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns failed")


def _ip(namespace, *commands):
    batch = ["ip", "-netns", namespace, "-batch", "-"]
    subprocess.run(batch, input="\n".join(commands) + "\n", text=True, check=True)


def _end(process):
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
