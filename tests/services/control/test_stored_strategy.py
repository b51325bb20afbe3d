import asyncio
from pathlib import Path

import pytest

from zonemesh.errors import InputError
from zonemesh.services.control.planning.strategy_registry import StrategyRegistry
from zonemesh.services.control.state.loading import StartupStrategy, load_state
from zonemesh.services.control.state.records import StrategyChoice
from zonemesh.services.store.cluster import ClusterStore
from zonemesh.world.grid import World

TUNER = {"mine": (Path(__file__).parents[2] / "data/release_1/policies/ppo.json").read_bytes()}
SETTINGS = {"policy": "mine", "effort": 0.5}


def choice_after_restart(settings, first, second, swapped_to=None):
    async def run():
        async with settings.connect_redis() as redis:
            store = ClusterStore(redis)
            await store.claim("term", await store.read_lease())
            state = await load_state(store, World(), first, None)
            if swapped_to:
                await state.swap(swapped_to, "swapped")
            return (await load_state(store, World(), second, None)).choice

    return asyncio.run(run())


def started_with(name, **settings):
    return StartupStrategy(StrategyChoice(name=name, settings=settings), TUNER, explicit=True)


@pytest.mark.parametrize(("settings", "name"), [(SETTINGS, "anneal"), ({"effort": 0.5}, "ppo")])
def test_stored_ppo_becomes_anneal_only_if_it_names_a_tuner(redis_settings, settings, name):
    default = StartupStrategy(StrategyChoice(name="static"))
    choice = choice_after_restart(redis_settings, started_with("ppo", **settings), default)
    assert choice == StrategyChoice(name=name, settings=settings)


def test_restart_under_the_tuners_new_name_keeps_a_later_swap(redis_settings):
    old, new = (started_with(name, **SETTINGS) for name in ("ppo", "anneal"))
    swapped_to = StrategyChoice(name="kdtree")
    assert choice_after_restart(redis_settings, old, new, swapped_to) == swapped_to


def test_untrained_needs_no_upload_and_a_tuner_is_refused_with_its_new_spelling(tmp_path):
    registry = StrategyRegistry("ppo:policy=untrained", [], World(), tmp_path)
    assert registry.create(registry.startup.choice, {})[1].policy == "untrained"
    with pytest.raises(InputError, match=r"anneal:policy=mine$"):
        registry.create(StrategyChoice(name="ppo", settings=SETTINGS), TUNER)
