"""No container engine is needed: a service gets a network namespace, and a volume a folder."""

import graphlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.deploy.hosts import get, private_network, relocated
from tests.programs import require
from tests.waiting import until
from zonemesh.loadgen.api import Api

ROOT = Path(__file__).parents[2]
BOTS = 20


@pytest.fixture(scope="module")
def services():
    command = [require("docker-compose"), "config", "--format", "json"]
    text = subprocess.check_output(command, cwd=ROOT, env={**os.environ, "BOTS": str(BOTS)})
    return json.loads(text.replace(b"$$", b"$"))["services"]


def test_ports_are_published_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_images_are_pinned(services):
    images = [service["image"] for service in services.values() if "image" in service]
    for context in {
        service["build"]["context"] for service in services.values() if "build" in service
    }:
        images += [words[0] for kind, *words in dockerfile(context) if kind == "FROM"]
    for image in images:
        assert re.search(r":v?\d+\.\d+\.\d+", image)


def test_every_lasting_service_has_a_health_check(services):
    assert [name for name, service in services.items() if "healthcheck" not in service] == [
        "secrets"
    ]


def test_nothing_is_mounted_from_the_checkout_where_umask_or_selinux_could_hide_it(services):
    mounts = [mount for service in services.values() for mount in service.get("volumes", [])]
    assert {mount["type"] for mount in mounts} == {"volume"}


@pytest.mark.parametrize("name", ["prometheus", "grafana"])
def test_configuration_is_copied_into_the_image_for_its_own_user(services, name):
    context = services[name]["build"]["context"]
    copies = [words for kind, *words in dockerfile(context) if kind == "COPY"]
    assert copies
    for owner, *sources, _ in copies:
        assert owner.startswith("--chown=")
        assert all(Path(context, source).exists() for source in sources)


@pytest.mark.slow
@pytest.mark.timeout(600)  # the installed copy compiles its hot loops afresh
def test_the_services_come_up_from_their_own_commands_with_bots_playing(
    services, system_redis, tmp_path
):
    for program in ("prometheus", "wget"):
        require(program)
    services = {name: service for name, service in services.items() if name != "grafana"}
    with private_network(tmp_path) as hosts:
        environment, folders = build_image(tmp_path)
        folders["/etc/prometheus"] = ROOT / "deploy/prometheus"
        # Nothing listens there, so whatever dials the proxy fails.
        environment |= dict.fromkeys(
            ("http_proxy", "HTTP_PROXY", "https_proxy"), "http://127.0.0.1:9"
        )
        stack = Stack(hosts, services, environment, folders | volumes(services, tmp_path))
        stack.up()

        balancer = f"http://{hosts.addresses['balancer']}:8000"
        token = (tmp_path / "token/token").read_text()
        api = Api(balancer, token.strip(), timeout=200)
        until(lambda: api.get("status")["avatars"] == BOTS)
        assert sorted(server["capacity"] for server in api.get("servers")) == [600, 1200, 2400]
        assert api.get("world")["gateways"] == ["ws://127.0.0.1:8002"]
        assert api.call("PUT", "strategy", {"name": "static"})["name"] == "static"
        assert "<canvas" in get(balancer).text

        def healthy_targets():
            url = f"http://{hosts.addresses['prometheus']}:9090/api/v1/targets"
            targets = get(url).json()["data"]["activeTargets"]
            return sorted(t["labels"]["role"] for t in targets if t["health"] == "up")

        until(lambda: healthy_targets() == ["balancer", "cell", "cell", "cell", "gateway"])
        locust = f"http://{hosts.addresses['locust']}:8089/stats/requests"
        assert get(locust).json()["errors"] == []

        assert stack.run("secrets", services["secrets"]["command"]).wait() == 0
        assert (tmp_path / "token/token").read_text() == token, "a second start keeps the secrets"
        stack.down()


class Stack:
    def __init__(self, hosts, services, environment, folders):
        self._hosts, self._services = hosts, services
        self._environment, self._folders = environment, folders
        needs = {name: service.get("depends_on", {}) for name, service in services.items()}
        order, self._waves, self._running = graphlib.TopologicalSorter(needs), [], {}
        order.prepare()
        while wave := order.get_ready():
            self._waves.append(wave)
            order.done(*wave)
        for name in services:
            hosts.add(name)

    def up(self):
        for wave in self._waves:
            for name in wave:
                entrypoint = ["prometheus"] if name == "prometheus" else []
                self._running[name] = self.run(name, entrypoint + self._services[name]["command"])
            for name in wave:
                # A check starts a program, so asking often would slow the start.
                until(lambda name=name: self._is_up(name), timeout=400, interval=0.5)

    def down(self):
        """Each must stop by itself on SIGTERM, as Docker would otherwise kill it."""
        for wave in reversed(self._waves):
            for name in wave:
                self._running[name].terminate()
            for name in wave:
                self._running[name].wait(30)

    def run(self, name, command):
        environment = self._environment | self._services[name].get("environment", {})
        return self._hosts.start(name, *relocated(command, environment, self._folders))

    def _is_up(self, name):
        check = self._services[name].get("healthcheck")
        if not check:
            return self._running[name].wait() == 0
        assert self._running[name].poll() is None, f"{name} stopped"
        form, *command = check["test"]
        return self.run(name, command if form == "CMD" else ["sh", "-c", *command]).wait() == 0


def dockerfile(context=ROOT):
    lines = Path(context, "Dockerfile").read_text().replace("\\\n", "").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def build_image(folder):
    """Follows the Dockerfile, but borrows this environment's dependencies, to need no network."""
    source, prefix = folder / "source", folder / "image"
    folders = {"/opt/zonemesh": prefix}
    environment = {f"PIP_{flag}": "1" for flag in ("NO_INDEX", "NO_DEPS", "IGNORE_INSTALLED")}
    environment["PIP_NO_BUILD_ISOLATION"] = "0"  # pip reads this one backwards
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    packages.mkdir(parents=True)
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    source.mkdir()
    for kind, *words in dockerfile():
        words, _ = relocated(words, {}, folders)
        if kind == "COPY" and not words[0].startswith("--from"):
            for name in words[:-1]:
                _copy(name, source / words[-1])
        elif kind == "RUN" and words[0] != "useradd":
            program = sys.executable if words[0] == "python" else words[0]
            subprocess.run(
                [shutil.which(program), *words[1:]], cwd=source, env=environment, check=True
            )
        elif kind == "ENV":
            image = dict(word.split("=", 1) for word in words)
    script = Path(sysconfig.get_path("scripts"), "locust").read_text()
    (prefix / "bin/locust").write_text(f"#!{prefix}/bin/python\n{script}")
    (prefix / "bin/locust").chmod(0o755)
    shutil.rmtree(source)
    return image | {"PATH": f"{image['PATH']}:{os.environ['PATH']}"}, folders


def _copy(name, target):
    sent = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert Path(name).parts[0] in sent
    if (ROOT / name).is_dir():
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, target, symlinks=True, ignore=ignored)
    else:
        shutil.copy(ROOT / name, target)


def volumes(services, folder):
    """By the path on which each volume is mounted, the folder that stands in for it."""
    mounts = [volume for service in services.values() for volume in service.get("volumes", [])]
    folders = {mount["target"]: folder / mount["source"] for mount in mounts}
    for path in folders.values():
        path.mkdir(exist_ok=True)
    return folders
