"""The published strategies' planning times, and the cost of `compare` and `reproduce`."""

import os
import subprocess
import sys
import tempfile
import time

import click

from balancer.comparison.compare import compare
from balancer.scenarios.catalogue import SIZES

PUBLISHED = ("progrega", "progrega-kh", "progrega-kf", "bfbct", "kdtree", "metis")
COMMANDS = (
    "compare armies --size small --seeds 2",
    "compare armies --size small --seeds 20",
    "compare armies --size medium --seeds 2",
    "reproduce bezerra",
    "reproduce park",
)


def planning_times() -> None:
    found = [
        compare(["armies"], PUBLISHED, [100], size=size, seconds=40, jobs=1).summaries["armies"]
        for size in SIZES
    ]
    click.echo(f"| Strategy | {' | '.join(SIZES)} |\n|{' --- |' * (len(SIZES) + 1)}")
    for name in PUBLISHED:
        times = (f"{by_name[name].estimates['plan_ms'].mean:.1f} ms" for by_name in found)
        click.echo(f"| `{name}` | {' | '.join(times)} |")


def command_times() -> None:
    click.echo("| Command | Wall | CPU | Largest process |\n| --- | --- | --- | --- |")
    for command in COMMANDS:
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            arguments = [sys.executable, "-m", "zonemesh", *command.split()]
            child = subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            wall = time.perf_counter() - began
        if status:
            sys.exit(f"zonemesh {command} failed")
        cpu, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
        click.echo(f"| `zonemesh {command}` | {wall:.1f} s | {cpu:.1f} s | {megabytes:.0f} MB |")


if __name__ == "__main__":
    # Commands go first: a child's peak memory starts from its parent's.
    command_times()
    click.echo()
    planning_times()
