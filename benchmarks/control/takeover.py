"""From a leader's end until the standby leads and has counted every server's avatars.

python -m benchmarks.control.takeover
"""

import random
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from zonemesh.services.launcher.cluster import LocalCluster

ROUNDS = 3


def wait_for_leader(cluster: LocalCluster, asked: int, leaders: tuple[str, ...]) -> str:
    while True:
        with suppress(OSError):
            status = cluster.get("status", cluster.urls[asked])
            if status["ready"] and status["leader"] in leaders:
                return status["leader"]
        time.sleep(0.02)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(Path(folder), capacities=[1000] * 3, balancers=2) as cluster,
    ):
        addresses, epoch = cluster.settings.balancers, cluster.get("status")["epoch"]
        for ending in (signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP):
            taken = []
            for _ in range(ROUNDS):
                old = addresses.index(wait_for_leader(cluster, 0, addresses))
                leader, began = cluster[f"balancer-{old}"], time.monotonic()
                leader.signal(ending)
                wait_for_leader(cluster, 1 - old, (addresses[1 - old],))
                taken.append(time.monotonic() - began)
                leader.kill()
                leader.start()
                wait_for_leader(cluster, old, addresses)
                time.sleep(random.random())
            print(f"{ending.name}: {' '.join(f'{seconds:.1f}' for seconds in sorted(taken))} s")
        print(f"{cluster.get('status')['epoch'] - epoch} changes of plan or fleet meanwhile")


if __name__ == "__main__":
    main()
