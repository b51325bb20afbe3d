"""What `ppo`'s policy does: it adjusts each cost parameter, by a number from −1 to 1.

At 0 a parameter has its default value, so an untrained policy already plans as `anneal` does.
"""

import numpy as np

from zonemesh.balancer.search.parameters import CostParameters
from zonemesh.balancer.strategies.learned.policy import Singles, View
from zonemesh.balancer.strategies.learned.ppo_features import INPUTS

VIEW = View(len(CostParameters._fields), 1, INPUTS, continuous=True, hints=2)

# What an action of 1 multiplies a parameter by, or adds to it. One of 0.25 changes waste a little.
_FACTORS = {
    "later_share": 3.6,
    "least_spread": 5.0,
    "inner_variance": 20.0,
    "border_variance": 8.0,
    "bare_borders": 10.0,
    "payback": 3.5,
    "heat": 5.0,
}
_STEPS = {
    "soon_to_latest": 0.7,
    "soon_to_later": 0.5,
    "soon_to_lasting": 0.25,
    "later_to_soon": 1.0,
    "later_to_lasting": 0.7,
    "later_to_neighbours": 0.6,
    "trend_seconds": 12.0,
    "small_headroom": 0.04,
    "soon_links": 1.0,
    "lasting_links": 0.9,
    "later_links": 0.9,
    "soon_flows": 0.7,
    "lasting_flows": 0.7,
    "likely_flows": 0.9,
    "patience": 1.6,
}


def parameters_of(action: Singles) -> CostParameters:
    # Weights that overflow give no number, and then leave the parameter alone.
    amounts = np.nan_to_num(action).clip(-1, 1).tolist()
    return CostParameters(
        *(
            usual * _FACTORS[name] ** amount if name in _FACTORS else usual + _STEPS[name] * amount
            for (name, usual), amount in zip(
                CostParameters._field_defaults.items(), amounts, strict=True
            )
        )
    )
