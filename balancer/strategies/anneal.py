"""The default strategy. The search itself is in `balancer.search`."""

from dataclasses import dataclass

from zonemesh.arrays import Owners
from zonemesh.balancer.search.cost import CostModel
from zonemesh.balancer.search.local_search import improve
from zonemesh.balancer.strategies.learned.tuner import Tunable


@dataclass(frozen=True)
class Anneal(Tunable):
    """Improves the plan in force for the load to come, weighing balance, links and handoffs."""

    def search(self, model: CostModel, start: Owners, work: int, seed: int) -> Owners:
        improve(model, start, work)
        return start
