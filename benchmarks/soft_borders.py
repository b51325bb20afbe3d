"""The processor time that the soft-border rule costs a cell server.

    python -m benchmarks.soft_borders

A simulation runs for a while. Then each server's round is timed on what it would hold live.
"""

import time

import click
import numpy as np
from scipy.spatial import KDTree

from zonemesh.balancer.model.soft_borders import ROUND, FleetLoad, LocalAvatars, choose_servers
from zonemesh.balancer.model.velocity import VelocityEstimator
from zonemesh.balancer.offline.cases import scenario_case
from zonemesh.balancer.offline.simulator import Simulation, planner_for
from zonemesh.balancer.strategies.anneal import Anneal

TICKS_A_SECOND = 10


def microseconds_an_avatar_tick(name: str, size: str, seconds: int) -> float:
    """The time of estimating velocities and choosing servers, over the run's second half."""
    case, strategy = scenario_case(name, size, 100, seconds=seconds), Anneal()
    world, capacities = case.setup.world, np.array(case.setup.capacities)
    estimators = [VelocityEstimator(world.view_radius) for _ in capacities]
    spent = avatar_ticks = 0.0
    for moment in Simulation(case.setup, planner_for(strategy), case.timing).moments(case.loads()):
        if moment.time < seconds / 2 or moment.load.avatars is None:
            continue
        frame, servers = moment.load.avatars.frame, moment.avatar_servers
        fleet = FleetLoad(moment.server_loads, capacities, len(servers), moment.load.pairs)
        for me in np.unique(servers).tolist():
            own, reach = np.flatnonzero(servers == me), 2 * world.view_radius
            distances, _ = KDTree(frame.xy[own]).query(frame.xy, distance_upper_bound=reach)
            rows = np.concatenate([own, np.flatnonzero((distances <= reach) & (servers != me))])
            ids, xy, owners = frame.ids[rows], frame.xy[rows], servers[rows]
            began = time.process_time()
            local = LocalAvatars(xy, estimators[me].update(frame.time, ids, xy), owners)
            choose_servers(world, moment.owners, strategy.margin, me, local, fleet, 0.1)
            spent += time.process_time() - began
        avatar_ticks += len(servers) * TICKS_A_SECOND * ROUND
    return spent / avatar_ticks * 1e6


@click.command(help=__doc__)
@click.option("--seconds", default=20)
def main(seconds: int) -> None:
    names = ("roam", "towns", "armies")
    click.echo(f"| µs an avatar-tick | {' | '.join(names)} |\n|{' --- |' * (len(names) + 1)}")
    for size in ("small", "medium"):
        times = (f"{microseconds_an_avatar_tick(name, size, seconds):.2f}" for name in names)
        click.echo(f"| {size} | {' | '.join(times)} |")


if __name__ == "__main__":
    main()
