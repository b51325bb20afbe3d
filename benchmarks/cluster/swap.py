"""The default world as a user runs it: python benchmarks/cluster/swap.py

`zonemesh up --bots 750`, while curl swaps the strategy progrega → ppo → progrega and a cell
server is started late under each.
"""

import json
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
from meter import cpu_seconds, pss_megabytes
from ours import scraped

from zonemesh.loadgen.api import Api
from zonemesh.services.launcher.ports import free_port
from zonemesh.services.runtime.credentials import credential
from zonemesh.services.runtime.settings import LOOPBACK

ZONEMESH = [sys.executable, "-m", "zonemesh"]


@contextmanager
def running(*arguments: str) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen([*ZONEMESH, *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def told(up: subprocess.Popen[str], heading: str) -> str:
    return next(line for line in up.stdout if heading in line).split()[-1]


class Watch:
    """Looks at the cluster once a second."""

    def __init__(self, api: Api, pids: dict[str, int]) -> None:
        self._api, self.pids = api, pids
        self._avatars = Counter(api.positions()[0].tolist())
        self._odd: set[int] = set()
        self.astray: set[int] = set()
        """Missing or doubled twice running. One look can fall between the ends of a handoff."""
        self.most_pss = 0.0

    def seconds(self, count: float) -> Iterator[tuple[int, dict]]:
        began = time.monotonic()
        for second in range(1, int(count) + 1):
            time.sleep(max(0, began + second - time.monotonic()))
            seen = Counter(self._api.positions()[0].tolist())
            odd = {*(seen - self._avatars), *(self._avatars - seen)}
            self.astray |= odd & self._odd
            self._odd = odd
            if second % 10 == 0:
                self.most_pss = max(self.most_pss, sum(pss_megabytes(self.pids).values()))
            yield second, self._api.get("status")


def swap(api: Api, token: str, name: str) -> None:
    headers = f"Authorization: Bearer {token}\nContent-Type: application/json\n"
    curl = ["curl", "-fsS", "-X", "PUT", "-H", "@-", "-d", json.dumps({"name": name})]
    subprocess.check_output([*curl, f"{api.url}/v1/strategy"], input=headers, text=True)


def report(name: str, statuses: list[tuple[int, dict]], server: dict | None) -> None:
    fragments = [status["fragments"] for _, status in statuses]
    whole_from = max((second + 1 for second, status in statuses if status["fragments"]), default=0)
    print(
        f"{name}: fragments {fragments[0]} at first, {fragments[-1]} at last, none from "
        f"{f'{whole_from} s' if not fragments[-1] else 'never'}; peak {statuses[-1][1]['peak']:.2f}"
        + (f"; the late server has {server['avatars']} avatars" if server else ""),
        flush=True,
    )


@click.command(help=__doc__)
@click.option("--bots", default=750)
@click.option("--seconds", default=300)
def main(bots: int, seconds: int) -> None:
    with ExitStack() as stack:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        port = free_port(LOOPBACK)
        up = ["up", f"--data={data}", f"--port={port}", "--strategy=progrega"]
        with running(*up) as first:
            told(first, "Ready")
        began = time.monotonic()
        cluster = stack.enter_context(running(*up, f"--bots={bots}"))
        locust = told(cluster, "Bots")
        print(f"a second start is ready in {time.monotonic() - began:.1f} s", flush=True)
        token = credential("token", data)
        api = Api(f"{LOOPBACK}:{port}", token)
        while api.get("status")["avatars"] < bots:
            time.sleep(0.5)
        watch = Watch(api, {"up": cluster.pid})
        frames, cpu, began = _frames_sent(api), cpu_seconds(watch.pids), time.monotonic()
        report("progrega", list(watch.seconds(seconds / 3)), None)
        for name in ("ppo", "progrega"):
            swap(api, token, name)
            statuses = list(watch.seconds(seconds / 5))
            peers = f"--balancer={LOOPBACK}:{port + 1}", f"--redis=redis://{LOOPBACK}:{port + 3}"
            late = ["cell", f"--id=late-{name}", f"--data={data}", "--log-level=warning", *peers]
            watch.pids[name] = stack.enter_context(running(*late)).pid
            list(watch.seconds(seconds * 2 / 15))
            servers = {server["id"]: server for server in api.get("servers")}
            report(name, statuses, servers[f"late-{name}"])
        took = time.monotonic() - began
        cores = (sum(cpu_seconds(watch.pids).values()) - sum(cpu.values())) / took
        print(
            f"{took:.0f} s: {(_frames_sent(api) - frames) / took / bots:.2f} frames/s each, "
            f"{len(watch.astray)} avatars lost or doubled, at most {watch.most_pss:.0f} MB (PSS), "
            f"{cores:.2f} cores with Locust"
        )
        with urllib.request.urlopen(f"{locust}/stats/requests") as answer:
            for row in json.load(answer)["stats"][:-1]:
                print(
                    f"Locust, {row['name']}: {row['num_requests']}, {row['num_failures']} failed, "
                    f"median {row['median_response_time']:.0f} ms, "
                    f"p99 {row['response_time_percentile_0.99']} ms"
                )


def _frames_sent(api: Api) -> float:
    return scraped(api, "gateway", "zonemesh_frames_total")


if __name__ == "__main__":
    main()
