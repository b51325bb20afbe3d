"""The parameters of the cost model.

A stored tuning policy adjusts them from these values and in this order, so a change to either
needs a new version of the policy file.
"""

from typing import NamedTuple


class CostParameters(NamedTuple):
    """How the cost model weighs forecasts, borders and moves."""

    # The weights to balance start from the forecasts, and move this far towards other estimates.
    soon_to_latest: float = 0.0
    soon_to_later: float = 0.0
    soon_to_lasting: float = 0.0
    later_to_soon: float = 0.0
    later_to_lasting: float = 0.0
    later_to_neighbours: float = 0.0
    trend_seconds: float = 0.0
    """How long the trend is followed, on top of the later forecast."""

    later_share: float = 0.25
    """Balance that will still hold at the next plan saves that plan its handoffs."""
    least_spread: float = 0.025
    """No utilisation is taken as more certain than this, which also keeps the cost smooth."""
    inner_variance: float = 0.04
    """The part of the churn inside cells that is not foreseen, per second between plans."""
    border_variance: float = 0.27
    """The same for avatars crossing a server's border."""
    small_headroom: float = 0.0
    """A server counts as (mean capacity ÷ its own) to this power times as busy as it is."""

    # Links are cut for longer than the next plan, so the shares add up to more than 1.
    soon_links: float = 0.7
    lasting_links: float = 0.5
    later_links: float = 0.0
    # Few avatars cross any one side, so counted flows are blended with what head counts suggest.
    soon_flows: float = 0.3
    lasting_flows: float = 0.35
    likely_flows: float = 0.35
    bare_borders: float = 0.025
    """Roughly the price of all borders on empty ground, which avatars may cross later."""

    payback: float = 11.5
    """A move is paid for once and helps for some time. This is that time in seconds."""
    leaving_premium: float = 0.0
    """How much dearer it is to move a cell for each avatar about to leave it anyway."""
    heat: float = 1.0
    """Scales the temperature of the search."""


LASTING_PARAMETERS = CostParameters(
    soon_links=0.0, lasting_links=1.0, soon_flows=0.0, lasting_flows=0.9
)
"""Borders priced by what has lasted, and not by the next few seconds."""

# What a margin of one view radius multiplies parameters by. Servers then even out brief imbalances
# themselves, so plans look further ahead.
_MARGIN_FACTORS = {"least_spread": 1.3, "later_share": 1.3, "payback": 1.05, "heat": 1.5}


def for_margin(parameters: CostParameters, margin: float) -> CostParameters:
    """Parameters for hard borders, adjusted to a margin."""
    power = min(margin, 1.0)
    changed = {name: getattr(parameters, name) * by**power for name, by in _MARGIN_FACTORS.items()}
    return parameters._replace(**changed | {"later_share": min(changed["later_share"], 1.0)})
