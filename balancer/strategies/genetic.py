"""A memetic algorithm: a population of plans, with `anneal`'s cost and its local search."""

from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray, Owners
from zonemesh.balancer.model.relabelling import relabelled
from zonemesh.balancer.search.cost import CostModel, cells_of, cost_of
from zonemesh.balancer.search.local_search import improve, scoring_work, ties
from zonemesh.balancer.search.perturbations import JUMP, REACH, SWAP, leap, rejoined
from zonemesh.balancer.strategies.searching import Searching
from zonemesh.errors import InputError

# With local search, a plan's work goes to this many broods, each as large as the population.
_GENERATIONS = 3
_PARENTS_KEPT = 0.5


@dataclass(frozen=True)
class Genetic(Searching):
    """Breeds plans by passing on whole regions, and improves each child by local search."""

    population: int = 4
    pressure: float = 3.5
    """How many times likelier the best plan is to breed than the worst."""
    local_search: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 2 <= self.population <= 256:
            raise InputError(f"population must be from 2 to 256, not {self.population}")
        if self.pressure <= 1:
            raise InputError(f"pressure must be above 1, not {self.pressure:g}")

    def search(self, prices: CostModel, start: Owners, work: int, seed: int) -> Owners:
        random = np.random.default_rng(seed)
        work_per_child = max(1, work // (_GENERATIONS * self.population))
        ranked = [(cost_of(prices, start), start)]
        while work > 0:
            odds = self._fitness(np.array([cost for cost, _ in ranked]))
            children = []
            for parents in random.choice(len(ranked), (self.population, 2), p=odds):
                mother, father = (ranked[parent][1] for parent in parents)
                child = _crossed(prices, mother, father, random)
                child = _mutated(prices, child, random)
                work -= 2 * scoring_work(prices, len(child))
                if self.local_search:
                    work -= improve(prices, child, work_per_child)
                children.append((cost_of(prices, child), child))
            survivors = ranked[: round(self.population * _PARENTS_KEPT)]
            ranked = sorted(survivors + children, key=lambda member: member[0])[: self.population]
        return ranked[0][1]

    def _fitness(self, costs: FloatArray) -> FloatArray:
        """Each plan's share of the roulette wheel."""
        fitness = costs.max() - costs + np.ptp(costs) / (self.pressure - 1) + 1e-12
        return fitness / fitness.sum()


def _crossed(
    prices: CostModel, mother: Owners, father: Owners, random: np.random.Generator
) -> Owners:
    """The mother, with some servers' whole regions as the father has them."""
    father = relabelled(father, mother, prices.heat / prices.heat.mean(), prices.scales)
    everyone = np.ones(len(prices.scales), bool)
    passed_on = random.random(len(everyone)) < 0.5
    child = np.where((father != NOBODY) & passed_on[father], father, mother)
    return child if rejoined(prices, child, cells_of(child, everyone), everyone) else mother


def _mutated(prices: CostModel, owners: Owners, random: np.random.Generator) -> Owners:
    """A copy in which a server has made a leap to a neighbour's aid, if it can."""
    everyone = np.ones(len(prices.scales), bool)
    helped = int(random.integers(len(everyone)))
    odds = ties(prices, owners, np.arange(len(everyone)) == helped)
    child = owners.copy()
    if odds.any():
        helper = int(random.choice(len(odds), p=odds / odds.sum()))
        kind = int(random.choice([SWAP, JUMP, REACH], p=[0.1, 0.2, 0.7]))
        if leap(prices, child, cells_of(owners, everyone), everyone, kind, helped, helper):
            return child
    return owners.copy()
