"""What `anneal`'s tuner does: it adjusts 22 cost parameters, each by a number from −1 to 1.

At 0 a parameter has its default value, so an untrained tuner plans as plain `anneal` does.
"""

import numpy as np

from zonemesh.arrays import Float32Array
from zonemesh.balancer.search.parameters import CostParameters
from zonemesh.balancer.strategies.learned.policy import View
from zonemesh.balancer.strategies.learned.tuner_features import INPUTS

ADJUSTMENTS = {
    "soon_to_latest": ("+", 0.7),
    "soon_to_later": ("+", 0.5),
    "soon_to_lasting": ("+", 0.25),
    "later_to_soon": ("+", 1.0),
    "later_to_lasting": ("+", 0.7),
    "later_to_neighbours": ("+", 0.6),
    "trend_seconds": ("+", 12.0),
    "later_share": ("*", 3.6),
    "least_spread": ("*", 5.0),
    "inner_variance": ("*", 20.0),
    "border_variance": ("*", 8.0),
    "small_headroom": ("+", 0.04),
    "soon_links": ("+", 1.0),
    "lasting_links": ("+", 0.9),
    "later_links": ("+", 0.9),
    "soon_flows": ("+", 0.7),
    "lasting_flows": ("+", 0.7),
    "likely_flows": ("+", 0.9),
    "bare_borders": ("*", 10.0),
    "payback": ("*", 3.5),
    "leaving_premium": ("+", 1.6),
    "heat": ("*", 5.0),
}
"""What an action of 1 adds to each parameter, or multiplies it by. Stored policies and
`Replan-v0` give their actions in this order."""

VIEW = View(len(ADJUSTMENTS), 1, INPUTS, continuous=True, hints=2)


def parameters_of(action: Float32Array) -> CostParameters:
    """The cost parameters that an action sets."""
    # Weights that overflow give no number, and then leave the parameter alone.
    amounts, changed = np.nan_to_num(action).clip(-1, 1).tolist(), {}
    for (name, (operation, size)), amount in zip(ADJUSTMENTS.items(), amounts, strict=True):
        usual = CostParameters._field_defaults[name]
        changed[name] = usual * size**amount if operation == "*" else usual + size * amount
    return CostParameters(**changed)
