"""Trying a wholly different layout, which is judged over a much longer time than other changes."""

import numpy as np

from zonemesh.arrays import Owners
from zonemesh.balancer.search.cost import CostModel, cells_of, cost_of, tally
from zonemesh.balancer.search.local_search import improve
from zonemesh.balancer.search.perturbations import RECUT, perturb

# A rough layout is refined only if its borders and moves cost at most this much of the present.
_PROMISING = 1.15
# A fresh plan always fits the chance details of the load better. It must save this share as well.
_LEAST_GAIN = 0.15


def find_better_layout(model: CostModel, owners: Owners, work: int) -> Owners | None:
    """A plan made afresh, if it costs clearly less than `owners` under a `lasting_model_of`."""
    everyone, loads = np.ones(len(model.scales), bool), np.zeros((len(model.scales), 3))
    cells, fresh = cells_of(owners, everyone), owners.copy()
    if not perturb(model, fresh, cells, everyone, RECUT, 0, 0):
        return None
    present, rough = (tally(model, plan, cells, everyone, loads) for plan in (owners, fresh))
    if rough > _PROMISING * present:
        return None
    improve(model, fresh, work)
    waste = cost_of(model, owners) - 1
    return fresh if cost_of(model, fresh) - 1 < (1 - _LEAST_GAIN) * waste else None
