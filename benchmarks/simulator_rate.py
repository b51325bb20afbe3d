"""Avatar-frames a second without planning: movement, loads, tracking and scoring."""

import time

from zonemesh.balancer.offline.cases import scenario_case
from zonemesh.balancer.offline.scenarios.registry import BENCHMARKS
from zonemesh.balancer.offline.simulator import Simulation, planner_for
from zonemesh.balancer.strategies.static import Static


def rate(name: str, size: str, seconds: float | None) -> float:
    case = scenario_case(name, size, seed=11, seconds=seconds)
    simulation = Simulation(case.setup, planner_for(Static(tolerance=1e9)), case.timing)
    began = time.process_time()
    count = sum(moment.load.heads.sum() for moment in simulation.moments(case.loads()))
    return count / (time.process_time() - began)


if __name__ == "__main__":
    rate("towns", "small", 10)  # loads the compiled kernels
    print(f"| Millions a second | {' | '.join(BENCHMARKS)} |\n|{' --- |' * (len(BENCHMARKS) + 1)}")
    for size, seconds in (("small", None), ("medium", None), ("large", 30)):
        rates = (f"{rate(name, size, seconds) / 1e6:.2f}" for name in BENCHMARKS)
        print(f"| {size} | {' | '.join(rates)} |")
