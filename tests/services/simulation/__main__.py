"""python -m tests.services.simulation [--schedules 10000] [--first 0]

Odd seeds play a game with kinds.
"""

import logging
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import click

from tests.services.simulation.network import scratch_redis
from tests.services.simulation.schedule import Schedule, TreasureSchedule
from zonemesh.loadgen.session import Violation


def run(seeds):
    logging.disable()
    happened, failures = Counter(), []
    with scratch_redis() as connection:
        for seed in seeds:
            try:
                happened += (TreasureSchedule if seed % 2 else Schedule)(connection, seed).run()
            except (AssertionError, Violation) as error:
                failures.append(seed)
                print(f"seed {seed}: {error}", flush=True)
            if (seed + 1) % 500 == 0:
                print(f"at seed {seed}", file=sys.stderr)
    return happened, failures


@click.command()
@click.option("--schedules", default=10_000)
@click.option("--first", default=0, help="The first seed.")
@click.option("--jobs", default=os.cpu_count())
def main(schedules, first, jobs):
    shares = [range(first + job, first + schedules, jobs) for job in range(jobs)]
    with ProcessPoolExecutor(jobs) as pool:
        happened, failures = zip(*pool.map(run, shares), strict=True)
    for what, count in sorted(sum(happened, Counter()).items()):
        print(f"{count:>9,} {what.replace('_', ' ')}")
    failed = sum(map(len, failures))
    print(f"{schedules:,} schedules, {failed} failed")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
