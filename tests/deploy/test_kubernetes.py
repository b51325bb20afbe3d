"""No Kubernetes is needed: each pod gets a network namespace, and each volume a folder."""

import base64
import json
import os
import runpy
import shutil
import subprocess
import sysconfig
from pathlib import Path

import httpx
import kubernetes_validate
import pytest
import yaml

from tests.crowd import roaming, until_all_play_on
from tests.deploy.hosts import get, private_network, relocated
from tests.programs import require
from tests.waiting import until
from zonemesh.loadgen.api import Api, Unavailable

TOKEN = "a-token-for-this-test"
PLAYERS = 30
KUBERNETES = Path(__file__).parents[2] / "deploy/kubernetes"


def build(folder, autoscaling=False):
    shutil.copytree(KUBERNETES, folder, dirs_exist_ok=True)
    (folder / "secret").write_text("a-secret-for-this-test\n")
    (folder / "token").write_text(f"{TOKEN}\n")
    if autoscaling:
        main = folder / "kustomization.yaml"
        main.write_text(main.read_text().replace("# components:", "components:"))
    built = subprocess.check_output([require("kustomize"), "build", folder])
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(built)}


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    return build(tmp_path_factory.mktemp("kustomize"))


def test_autoscaling_leaves_the_count_of_cell_servers_to_keda(tmp_path):
    built = build(tmp_path, autoscaling=True)
    assert built["ScaledObject", "cell"]["spec"]["scaleTargetRef"] == {"name": "cell"}
    assert "replicas" not in built["Deployment", "cell"]["spec"]
    [marker], [cell] = (
        pod_templates(built)[name]["spec"]["containers"] for name in ("mark-spare", "cell")
    )
    assert marker["image"] == cell["image"]
    assert built["RoleBinding", "mark-spare"]["subjects"][0]["namespace"] == "zonemesh"


def test_only_the_spare_server_gets_a_lower_deletion_cost():
    script = runpy.run_path(KUBERNETES / "autoscaling/mark_spare.py")
    cost, patches = script["COST"], {}
    pods = [{"name": "old", "annotations": {cost: "-1"}}, {"name": "new"}, {"name": "other"}]

    def answer(request):
        if request.method == "PATCH":
            patches[request.url.path] = json.loads(request.content)["metadata"]["annotations"]
        return httpx.Response(200, json={"items": [{"metadata": pod} for pod in pods]})

    with httpx.Client(base_url="http://api", transport=httpx.MockTransport(answer)) as api:
        script["mark_spare"](api, "new")
    assert patches == {"/pods/old": {cost: None}, "/pods/new": {cost: "-1"}}


def pod_templates(manifests):
    return {
        name: each["spec"]["template"]
        for (kind, name), each in manifests.items()
        if kind in ("Deployment", "StatefulSet")
    }


@pytest.mark.slow
@pytest.mark.parametrize("version", ["1.30", "1.37"])
def test_the_manifests_fit_the_schemas(tmp_path, version):
    built = build(tmp_path, autoscaling=True)
    del built["ScaledObject", "cell"]  # Its schema is KEDA's.
    for manifest in built.values():
        assert kubernetes_validate.validate(manifest, version, strict=True) == version


def test_each_service_and_disruption_budget_selects_the_pods_of_its_name(manifests):
    labels = {name: pod["metadata"]["labels"] for name, pod in pod_templates(manifests).items()}
    for (kind, name), manifest in manifests.items():
        if kind in ("Service", "PodDisruptionBudget"):
            selector = manifest["spec"]["selector"]
            wanted = selector.get("matchLabels", selector).items()
            assert [pod for pod, given in labels.items() if wanted <= given.items()] == [name]


def test_liveness_is_not_probed_until_a_pod_has_compiled_and_is_ready(manifests):
    for name in ("balancer", "cell", "gateway"):
        [container] = pod_templates(manifests)[name]["spec"]["containers"]
        assert container["startupProbe"]["httpGet"] == container["readinessProbe"]["httpGet"]


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_players_play_on_while_pods_on_separate_hosts_are_replaced(
    manifests, system_redis, tmp_path
):
    with private_network(tmp_path) as hosts:
        pods = {}
        for name, template in pod_templates(manifests).items():
            workload = manifests.get(("Deployment", name)) or manifests["StatefulSet", name]
            for number in range(workload["spec"]["replicas"]):
                pods[f"{name}-{number}"] = Pod(hosts, f"{name}-{number}", template, manifests)
        for pod in pods.values():
            pod.start()
        for pod in pods.values():
            until(pod.is_ready, timeout=200)

        balancers = {pods[name].address: pods[name] for name in ("balancer-0", "balancer-1")}
        leader_host = Api(f"{pods['balancer-0'].address}:8000").get("status")["leader"]
        leader = balancers.pop(leader_host.removesuffix(":8001"))
        api = Api(f"{next(iter(balancers))}:8000", TOKEN, timeout=60)

        def fleet():
            try:
                return {server["id"]: server for server in api.get("servers")}
            except Unavailable:
                return {}

        def holds_everyone(*names):
            counts = {name: server["avatars"] for name, server in fleet().items()}
            return set(counts) == set(names) and sum(counts.values()) == PLAYERS

        gateways = [f"ws://{pods[name].address}:8002" for name in ("gateway-0", "gateway-1")]
        with roaming(gateways, PLAYERS) as players:
            until(lambda: holds_everyone("cell-0", "cell-1", "cell-2"))
            for name, server in fleet().items():
                assert server["address"].startswith(f"{pods[name].address}:")
            for group in api.get("targets"):
                for target in group["targets"]:
                    assert "zonemesh_process" in get(f"http://{target}/metrics").text

            busiest = max(fleet().values(), key=lambda server: server["avatars"])["id"]
            others = {"cell-0", "cell-1", "cell-2"} - {busiest}
            assert pods[busiest].stop() == 0
            until(lambda: holds_everyone(*others))
            leader.stop()
            pods[busiest].start()
            until(lambda: holds_everyone(busiest, *others) and fleet()[busiest]["cells"])
            until_all_play_on(players)
            assert not any(player.endings for player in players)

            pods["gateway-0"].stop()
            until_all_play_on(players)
            assert {player.gateway for player in players} == {gateways[1]}
            assert len(api.positions()[0]) == PLAYERS
        assert [violation for player in players for violation in player.violations] == []
    assert not (tmp_path / ".zonemesh").exists(), "pods have a read-only root"


class Pod:
    """A Service is a name that resolves to all of its pods."""

    def __init__(self, hosts, name, template, manifests):
        self._hosts, self._name = hosts, name
        [self._container] = template["spec"]["containers"]
        self.address = hosts.add(name, template["metadata"]["labels"]["role"])
        environment = {}
        for source in self._container.get("envFrom", []):
            environment |= manifests["ConfigMap", source["configMapRef"]["name"]]["data"]
        fields = {"status.podIP": self.address, "metadata.name": name}
        for variable in self._container.get("env", []):
            field = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
            environment[variable["name"]] = fields[field] if field else variable["value"]
        volumes = {volume["name"]: volume for volume in template["spec"]["volumes"]}
        folders = {}
        for mount in self._container["volumeMounts"]:
            folders[mount["mountPath"]] = folder = hosts.folder / name / mount["name"]
            folder.mkdir(parents=True)
            for file, content in files_in(volumes.get(mount["name"], {}), manifests).items():
                (folder / file).write_bytes(content)
        command, environment = relocated(self._container["command"], environment, folders)
        path = f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"
        self._launch = command, environment | {"PATH": path}

    def start(self):
        self._process = self._hosts.start(self._name, *self._launch)

    def stop(self):
        self._process.terminate()
        return self._process.wait(60)

    def is_ready(self):
        assert self._process.poll() is None, f"{self._name} stopped"
        ports = {port["name"]: port["containerPort"] for port in self._container["ports"]}
        probes = [self._container.get(f"{kind}Probe", {}) for kind in ("liveness", "readiness")]
        asked = [probe["httpGet"] for probe in probes if "httpGet" in probe]
        try:
            urls = (f"http://{self.address}:{ports[each['port']]}{each['path']}" for each in asked)
            return all(get(url).is_success for url in urls)
        except httpx.TransportError:
            return False


def files_in(volume, manifests):
    if "secret" in volume:
        files = manifests["Secret", volume["secret"]["secretName"]]["data"]
        return {name: base64.b64decode(content) for name, content in files.items()}
    if "configMap" in volume:
        files = manifests["ConfigMap", volume["configMap"]["name"]]["data"]
        return {name: content.encode() for name, content in files.items()}
    return {}
