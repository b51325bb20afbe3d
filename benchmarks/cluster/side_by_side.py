"""Bytes, latency and players per core: Zonemesh and Colyseus in turn on the same crowds.

\b
    python benchmarks/cluster/side_by_side.py
    python benchmarks/cluster/side_by_side.py --case 750 --only zonemesh --rounds 3

Each player sees about 20 others, at 10 ticks a second. One who walks sends 2 inputs a second.
Needs Node 22 and openssl.
"""

import asyncio
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import click
import uvloop
from light_clients import LOOK_AHEAD, Connect, Crowd
from meter import Pids, Reading, read
from ours import IN_VIEW, even_setup, zonemesh
from peer import colyseus

from zonemesh.services.runtime.settings import Tls


class Case(NamedTuple):
    """A crowd, and for each system the shares of it that stand still in turn."""

    players: int
    tls: bool
    still: dict[str, tuple[float, ...]]


CASES = {
    "750": Case(750, False, {"zonemesh": (0, 0.7, 1), "schema": (0, 0.7, 1), "tuned": (0,)}),
    "3000": Case(3000, False, {"zonemesh": (0,), "tuned": (0,)}),
    "3000-tls": Case(3000, True, {"zonemesh": (0,), "tuned": (0,)}),
}
SETTLE = 6.0
"""Seconds for the first plans, and for Node's compiler."""
COLUMNS = (
    "Players | Still | System | Payload, B/s | Socket, B/s | Wire, B/s | "
    "Input to frame, p50 / p99 ms | µs a player-tick | Players per core | Kept up"
)


def run(system: str, case: Case, seconds: float, tls: Tls | None) -> list[Reading]:
    setup = even_setup(case.players)

    async def play(connect: Connect, pids: Pids) -> list[Reading]:
        readings = []
        async with Crowd(connect) as crowd:
            await crowd.join([(0.0, 0.0, *setup.world.size)] * case.players)
            for crowd.still in case.still[system]:
                await asyncio.sleep(LOOK_AHEAD + 1 if readings else SETTLE)
                readings.append(await read(crowd, pids, seconds))
                print(f"{system}, {crowd.still:.0%} still: {readings[-1]}", flush=True)
        return readings

    if system == "zonemesh":
        with zonemesh(setup, tls=tls) as running:
            return uvloop.run(play(running.connect, running.pids))
    with colyseus(system, setup.world.size[0], case.players, tls) as (pid, connect):
        return uvloop.run(play(connect, {"node": pid}))


def keeps_up(reading: Reading, still: float) -> bool:
    """Where all walk, each must get every frame and a full view."""
    is_full = still or abs(fmean(reading.tally.views) / IN_VIEW - 1) < 0.15
    return bool(is_full and (still or reading.frame_rate > 9.7) and not reading.dropped)


def table_row(name: str, still: float, system: str, readings: list[Reading]) -> str:
    """The medians of the rounds."""
    sizes = zip(
        *(map(r.each_second, (r.tally.payload, r.socket_bytes, r.wire_bytes)) for r in readings),
        strict=True,
    )
    waits = [median(r.tally.percentile_ms(percent) for r in readings) for percent in (50, 99)]
    cost = median(reading.microseconds for reading in readings)
    cells = (
        *(name, f"{still:.0%}", system),
        *(f"{median(size):,.0f}" for size in sizes),
        "{:.0f} / {:.0f}".format(*waits) if waits[0] > 0 else "",
        *(f"{cost:.1f}", f"{1e5 / cost:,.0f}"),
        f"{sum(keeps_up(reading, still) for reading in readings)} of {len(readings)}",
    )
    return f"| {' | '.join(cells)} |"


def make_certificate(folder: Path) -> Tls:
    cert, key = folder / "cert.pem", folder / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=benchmark"
    names = "-addext", "subjectAltName=IP:127.0.0.1"
    command = ["openssl", *request.split(), *names, "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    return Tls(cert, key, cert)


@click.command(help=__doc__)
@click.option("--case", "cases", type=click.Choice(list(CASES)), multiple=True, default=list(CASES))
@click.option("--only", type=click.Choice(list(CASES["750"].still)), multiple=True)
@click.option("--seconds", default=5.0, help="Of each reading.")
@click.option("--rounds", default=1)
def main(cases: list[str], only: list[str], seconds: float, rounds: int) -> None:
    results: dict[tuple[str, float, str], list[Reading]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for name in [name for name in cases for _ in range(rounds)]:
            case = CASES[name]
            tls = make_certificate(Path(folder)) if case.tls else None
            for system in [system for system in case.still if system in only or not only]:
                readings = run(system, case, seconds, tls)
                for still, reading in zip(case.still[system], readings, strict=True):
                    results[name, still, system].append(reading)
    print(f"\n| {COLUMNS} |\n{'| --- ' * len(COLUMNS.split('|'))}|")
    for key in sorted(results, key=lambda key: (cases.index(key[0]), key[1])):
        print(table_row(*key, results[key]))


if __name__ == "__main__":
    main()
