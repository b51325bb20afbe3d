"""A memetic algorithm: a population of plans, with `anneal`'s cost and its local search."""

from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray, Owners
from zonemesh.balancer.model.relabelling import relabelled
from zonemesh.balancer.search.cost import CostModel, cells_of, cost_of
from zonemesh.balancer.search.local_search import border_heat, improve, scoring_work
from zonemesh.balancer.search.perturbations import JUMP, REACH, SWAP, perturb, reconnect
from zonemesh.balancer.strategies.searching import Searching
from zonemesh.errors import InputError

# With local search, a plan's work goes to this many generations.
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

    def search(self, model: CostModel, start: Owners, work: int, seed: int) -> Owners:
        random = np.random.default_rng(seed)
        work_per_child = max(1, work // (_GENERATIONS * self.population))
        ranked = [(cost_of(model, start), start)]
        while work > 0:
            odds = self._fitness(np.array([cost for cost, _ in ranked]))
            children = []
            for parents in random.choice(len(ranked), (self.population, 2), p=odds):
                base, donor = (ranked[parent][1] for parent in parents)
                child = _crossover(model, base, donor, random)
                child = _mutate(model, child, random)
                work -= 2 * scoring_work(model, len(child))
                if self.local_search:
                    work -= improve(model, child, work_per_child)
                children.append((cost_of(model, child), child))
            survivors = ranked[: round(self.population * _PARENTS_KEPT)]
            ranked = sorted(survivors + children, key=lambda member: member[0])[: self.population]
        return ranked[0][1]

    def _fitness(self, costs: FloatArray) -> FloatArray:
        """Each plan's share of the roulette wheel."""
        fitness = costs.max() - costs + np.ptp(costs) / (self.pressure - 1) + 1e-12
        return fitness / fitness.sum()


def _crossover(
    model: CostModel, base: Owners, donor: Owners, random: np.random.Generator
) -> Owners:
    """One parent, with some servers' whole regions taken from the other."""
    donor = relabelled(donor, base, model.heat / model.heat.mean(), model.scales)
    everyone = np.ones(len(model.scales), bool)
    passed_on = random.random(len(everyone)) < 0.5
    child = np.where((donor != NOBODY) & passed_on[donor], donor, base)
    return child if reconnect(model, child, cells_of(child, everyone), everyone) else base


def _mutate(model: CostModel, owners: Owners, random: np.random.Generator) -> Owners:
    """A copy in which one server is perturbed to relieve a neighbour, if that is possible."""
    everyone = np.ones(len(model.scales), bool)
    helped = int(random.integers(len(everyone)))
    odds = border_heat(model, owners, np.arange(len(everyone)) == helped)
    child = owners.copy()
    if odds.any():
        helper = int(random.choice(len(odds), p=odds / odds.sum()))
        kind = int(random.choice([SWAP, JUMP, REACH], p=[0.1, 0.2, 0.7]))
        if perturb(model, child, cells_of(owners, everyone), everyone, kind, helped, helper):
            return child
    return owners.copy()
