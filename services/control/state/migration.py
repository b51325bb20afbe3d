"""Bringing the stored strategy of an earlier release up to date."""

import logging
from collections.abc import Mapping

from zonemesh.balancer.strategies.learned.policy_file import read_policy
from zonemesh.errors import InputError
from zonemesh.services.control.state.records import StrategyChoice
from zonemesh.services.store.cluster import ClusterStore, StoredCluster

log = logging.getLogger(__name__)


async def migrate_strategy(store: ClusterStore, stored: StoredCluster) -> None:
    """Release 0.1.0 ran a tuner of `anneal` under the name `ppo`. Changes `stored` and Redis."""
    changed = {}
    for field in ("strategy", "opening"):
        if text := stored.fields[field]:
            choice = StrategyChoice.model_validate_json(text)
            if choice.name == "ppo" and _names_a_tuner(choice, stored.policies):
                choice.name = "anneal"
                changed[field] = choice.model_dump_json().encode()
    if changed:
        await store.set_fields(changed)
        stored.fields |= changed
        log.info("the stored policy tunes anneal, so it now runs as anneal:policy=NAME")


def _names_a_tuner(choice: StrategyChoice, policies: Mapping[str, bytes]) -> bool:
    try:
        return read_policy(policies[str(choice.settings["policy"])]).strategy == "anneal"
    except (KeyError, InputError):
        return False
