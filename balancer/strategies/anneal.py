"""The default strategy. The search itself is in `balancer.search`."""

from dataclasses import dataclass

from balancer.arrays import Owners
from balancer.search.cost import Prices
from balancer.search.improving import improve
from balancer.search.searching import Searching


@dataclass(frozen=True)
class Anneal(Searching):
    """Improves the plan in force for the load to come, weighing balance, links and handoffs."""

    def search(self, prices: Prices, start: Owners, work: int, seed: int) -> Owners:
        improve(prices, start, work)
        return start
