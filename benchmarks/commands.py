"""The time and memory of whole `zonemesh` commands, start-up included."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.data_sets import DATA_SETS

_AVATARS = 12_000
_WORLD = "[world]\ncolumns = {side}\nrows = {side}\n"
_COMMANDS = (
    "--help",
    "simulate towns",
    "simulate towns --seconds 3000",
    "simulate towns --size medium",
    "compare armies --size small --seeds 2",
    "compare armies --size small --seeds 20",
    "reproduce bezerra",
    "reproduce park",
)


@click.group()
def main() -> None:
    click.echo("| Command | Seconds | Processor seconds | Largest process, MB |")
    click.echo("| --- | --- | --- | --- |")


@main.command()
def usual() -> None:
    """Each offline command at its usual size, and at ten times that or more."""
    for command in _COMMANDS:
        _row(command, command.split())
    if not DATA_SETS.exists():
        click.echo(f"Skipping traces and maps: no {DATA_SETS}. Set ZONEMESH_DATA_SETS.")
        return
    for name, step in (("shooter_round", "2"), ("battle_royale", "3")):
        trace = f"{DATA_SETS}/traces/{name}"
        arguments = ["simulate", f"{trace}.csv.gz", "--world", f"{trace}.toml", "--every", "6"]
        for strategy in ("static", "progrega", "ppo", "anneal"):
            options = ["--step", step, "--gap", step, "--strategy", strategy]
            _row(f"simulate {name}, {strategy}", [*arguments, *options])
    with tempfile.TemporaryDirectory() as folder:
        for size, side in (("small", 15), ("medium", 64)):
            world = Path(folder) / f"{size}.toml"
            level = f"map = '{DATA_SETS}/maps/city_Berlin_0_256.map'"
            world.write_text(_WORLD.format(side=side) + level)
            arguments = ["simulate", "towns", "--size", size, "--world", str(world)]
            _row(f"simulate towns --size {size}, on Berlin's streets", arguments)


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
            label = f"simulate {rows:,} rows, {kind} of {Path(path).stat().st_size / 1e6:,.0f} MB"
            _row(label, ["simulate", path, "--world", str(world), "--strategy", "static"])


def _made_trace(folder: str, kind: str, rows: int) -> str:
    # Imported late, as a child's peak memory starts from its parent's.
    from zonemesh.balancer.offline.traces.database import database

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


def _row(label: str, arguments: list[str]) -> None:
    command, began = [sys.executable, "-m", "zonemesh", *arguments], time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as child,
    ):
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise click.ClickException(f"failed: {' '.join(command)}")
    wall, processor = time.monotonic() - began, usage.ru_utime + usage.ru_stime
    click.echo(f"| {label} | {wall:.2f} | {processor:.2f} | {usage.ru_maxrss / 1024:,.0f} |")


if __name__ == "__main__":
    main()
