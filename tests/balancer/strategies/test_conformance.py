import itertools
from dataclasses import dataclass

import numpy as np
import pytest

from zonemesh.balancer.model.placement import completed
from zonemesh.balancer.strategies.conformance import ConformanceError, check_strategy
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.registry import StrategyLoader

CALLS = itertools.count()


@pytest.mark.slow
@pytest.mark.parametrize("name", StrategyLoader().names())
def test_every_strategy_conforms(name):
    check_strategy(StrategyLoader().create(name))


@dataclass(frozen=True)
class Faulty(Strategy):
    tolerance: float = 1.0
    fault: str = ""

    def propose(self, snapshot, seed):
        if self.fault == "writes":
            snapshot.latest.weights[:] += 1
        if self.fault == "ignores walls":
            return np.zeros(snapshot.world.cells, int)
        turn = {"has state": next(CALLS), "fidgets": 1}.get(self.fault, 0)
        return np.where(snapshot.world.open, (completed(snapshot) + turn) % snapshot.servers, -1)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("writes", "changed the snapshot"),
        ("ignores walls", "closed"),
        ("has state", "two different plans"),
        ("fidgets", "balanced and still"),
    ],
)
def test_the_suite_catches(fault, message):
    with pytest.raises(ConformanceError, match=message):
        check_strategy(Faulty(fault=fault))
