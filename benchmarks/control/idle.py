"""How long the default cluster takes to start and stop, and what it uses with nobody in it.

python -m benchmarks.control.idle
"""

import tempfile
import time
from pathlib import Path

from benchmarks.control.usage import cpu_seconds, megabytes
from zonemesh.services.launcher.cluster import LocalCluster

SETTLING = 8
SECONDS = 20


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        with LocalCluster(Path(folder)) as cluster:
            print(f"ready in {time.monotonic() - began:.1f} s")
            time.sleep(SETTLING)
            before = {child: cpu_seconds(child) for child in cluster.children.values()}
            time.sleep(SECONDS)
            used = {
                child: (cpu_seconds(child) - spent) / SECONDS for child, spent in before.items()
            }
            for kind in ("redis", "balancer", "gateway", "cell", None):
                children = cluster.of_kind(kind) if kind else list(used)
                share, memory = sum(used[c] for c in children), sum(map(megabytes, children))
                print(f"{kind or 'all':<10}{share:6.1%} of a core {memory:6.0f} MB (PSS)")
            began = time.monotonic()
        print(f"stopped in {time.monotonic() - began:.1f} s")


if __name__ == "__main__":
    main()
