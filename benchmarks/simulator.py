"""The processor time and memory of `zonemesh simulate`, on scenarios, maps and long traces."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from balancer.cases import scenario_case
from balancer.simulator import Simulation, planner_for
from balancer.strategies.static import Static
from balancer.traces.database import database

DATA_SETS = Path(os.environ.get("ZONEMESH_DATA_SETS", "../shared/data")).resolve()
_AVATARS = 12_000
_WORLD = "[world]\ncolumns = {side}\nrows = {side}\n"


@click.group()
def main() -> None:
    pass


@main.command()
def rate() -> None:
    """Avatar-frames a second without planning: movement, loads, tracking and scoring."""
    for size, seconds in (("small", 10), ("small", None), ("medium", None), ("large", 30)):
        for name in ("roam", "towns", "armies", "event"):
            case = scenario_case(name, size, seed=11, seconds=seconds)
            simulation = Simulation(case.setup, planner_for(Static(tolerance=1e9)), case.timing)
            began = time.process_time()
            count = sum(moment.load.heads.sum() for moment in simulation.moments(case.loads()))
            if seconds != 10:  # that round only loads the compiled kernels
                click.echo(f"{size} {name}: {count / (time.process_time() - began):,.0f}")


@main.command()
@click.option("--strategy", "strategies", multiple=True, default=["static", "anneal"])
def commands(strategies: list[str]) -> None:
    """Whole runs of the command, start-up included."""
    with tempfile.TemporaryDirectory() as folder:
        runs = {
            "towns": ["towns", "--size", "small"],
            "towns, ten times as long": ["towns", "--size", "small", "--seconds", "3000"],
            "towns, medium": ["towns", "--size", "medium"],
        }
        if DATA_SETS.exists():
            for name, step in (("shooter_round", "2"), ("battle_royale", "3")):
                trace = f"{DATA_SETS}/traces/{name}"
                runs[name] = [f"{trace}.csv.gz", "--world", f"{trace}.toml", "--every", "6"]
                runs[name] += ["--step", step, "--gap", step]
            for size, side in (("small", 15), ("medium", 64)):
                world = Path(folder) / f"{size}.toml"
                level = f"map = '{DATA_SETS}/maps/city_Berlin_0_256.map'"
                world.write_text(_WORLD.format(side=side) + level)
                runs[f"towns in Berlin, {size}"] = ["towns", "--size", size, "--world", str(world)]
        else:
            click.echo(f"Skipping traces and maps: no {DATA_SETS}. Set ZONEMESH_DATA_SETS.")
        for name, arguments in runs.items():
            for strategy in strategies:
                click.echo(f"{name}, {strategy}: {_timed(*arguments, '--strategy', strategy)}")


@main.command()
@click.option("--rows", default=50_000_000)
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    type=click.Choice(["by-time.csv", "by-avatar.csv", "by-avatar.parquet"]),
    default=["by-time.csv", "by-avatar.csv", "by-avatar.parquet"],
)
def trace(rows: int, kinds: list[str]) -> None:
    """A long trace of 12,000 avatars with text ids, in order of time or of avatar."""
    for kind in kinds:
        with tempfile.TemporaryDirectory() as folder:
            world = Path(folder) / "world.toml"
            world.write_text(_WORLD.format(side=64))
            path = _made_trace(folder, kind, rows)
            figures = _timed(path, "--world", str(world), "--strategy", "static")
            click.echo(
                f"{rows:,} rows, {kind} of {Path(path).stat().st_size / 1e6:,.0f} MB: {figures}"
            )


def _made_trace(folder: str, kind: str, rows: int) -> str:
    seconds, path = -(-rows // _AVATARS), f"{folder}/{kind}"
    if kind.startswith("by-time"):
        order = f"range // {_AVATARS} AS time, range % {_AVATARS} AS n"
    else:
        order = f"range % {seconds} AS time, range // {seconds} AS n"
    x, y = (
        f"round(abs((hash(n, {axis}) % 6400 + time * (1 + hash({axis}, n, n) % 300 / 100)) % 6400"
        " - 3200), 2)"
        for axis in (1, 2)
    )
    with database(folder) as db:
        table = db.sql(f"SELECT {order} FROM range({rows})")
        table = table.select(f"time, 'player' || n AS id, {x} AS x, {y} AS y")
        (table.to_parquet if kind.endswith("parquet") else table.to_csv)(path)
    return path


def _timed(*arguments: str) -> str:
    command = [sys.executable, "-m", "zonemesh", "simulate", *arguments, "--json"]
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise click.ClickException(f"failed: {' '.join(command)}")
    return (
        f"{usage.ru_utime + usage.ru_stime:.1f} s of processor, "
        f"{time.monotonic() - began:.1f} s in all, {usage.ru_maxrss * 1024 / 1e6:,.0f} MB"
    )


if __name__ == "__main__":
    main()
