"""Training runs that differ in one choice, side by side at one budget."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, replace

import numpy as np

from zonemesh.balancer.learning.config import EVOLUTIONS, TD3S, Material, TrainingConfig
from zonemesh.balancer.learning.data import held_out_cases
from zonemesh.balancer.learning.envs.registry import environment_of
from zonemesh.balancer.learning.episodes import play_episode
from zonemesh.balancer.learning.evaluation import divisions, wastes
from zonemesh.balancer.learning.run import trainer_for
from zonemesh.balancer.learning.trainers.diversity import diversity, embedding
from zonemesh.balancer.strategies.learned.policy import Policy

Figures = dict[str, float]

_WALKER = TrainingConfig("ppo-walker")
_POPULATION = TrainingConfig("anneal", material=Material(cases=18))
_EVALUATION_SEED = 2**31
_EVALUATION_RUNS = 30

VARIANTS = {
    "walker": {
        "usual: features, mask, all terms, linear, PPO": _WALKER,
        "--observation planes": replace(_WALKER, observation="planes"),
        "--observation crop": replace(_WALKER, observation="crop"),
        "--invalid-actions penalise": replace(_WALKER, invalid_actions="penalise"),
        "--invalid-actions end": replace(_WALKER, invalid_actions="end"),
        "--reward split=0": replace(_WALKER, reward="split=0"),
        "--reward jump=0,split=0 (the paper's terms)": replace(_WALKER, reward="jump=0,split=0"),
        "--schedule constant": replace(_WALKER, schedule="constant"),
        "--schedule cosine": replace(_WALKER, schedule="cosine"),
        "--algorithm dqn": replace(_WALKER, algorithm="dqn"),
    },
    "populations": {name: replace(_POPULATION, algorithm=name) for name in EVOLUTIONS + TD3S},
}


def study(
    name: str, steps: int, seeds: int, progress: Callable[[float], None]
) -> Iterator[tuple[str, list[Figures]]]:
    """Each variant's label and its figures by seed, inside a `ray_session`."""
    variants = VARIANTS[name]
    evaluate = _walker_figures if name == "walker" else _population_figures
    for index, (label, variant) in enumerate(variants.items()):
        rows = []
        for seed in range(seeds):
            config = replace(variant, steps=steps, seed=seed)
            view, taken = environment_of(config).view, 0.0
            with closing(trainer_for(config, view)) as trainer:
                while taken < steps:
                    taken = trainer.iterate()["steps"]
                    runs_done = index * seeds + seed + min(taken / steps, 1)
                    progress(runs_done / (len(variants) * seeds))
                members = trainer.members()
            policies = [
                Policy(config.strategy, config.policy_observation, view, each) for each in members
            ]
            rows.append(evaluate(config, policies))
        yield label, rows


def _walker_figures(config: TrainingConfig, policies: list[Policy]) -> Figures:
    return asdict(divisions(policies[0]))


def _population_figures(config: TrainingConfig, policies: list[Policy]) -> Figures:
    """Reward on runs that training never drew, and the held-out waste of the exported member."""
    environment = environment_of(config)
    runs = [
        [
            play_episode(environment, policy, _EVALUATION_SEED + run)
            for run in range(_EVALUATION_RUNS)
        ]
        for policy in policies
    ]
    rewards = [np.mean([reward for reward, _ in member]) for member in runs]
    states = np.concatenate([states for member in runs for _, states in member])
    held_out = [wastes(case, policies[:1]) for case in held_out_cases(config.material)]
    return {
        "mean_reward": float(np.mean(rewards)),
        "best_reward": float(np.max(rewards)),
        "diversity": diversity([embedding(policy, states) for policy in policies]),
        "waste": float(np.exp(np.log(held_out).mean())),
    }
