"""Bots that follow one of the simulator's scenarios, or play any game by a user's function.

Run them with `locust -f loadgen/bots.py`.
"""

import math
import random
from collections.abc import Callable
from typing import Any

import gevent
from locust import events, task
from locust.exception import StopUser

from zonemesh.balancer.offline.scenarios.crowds import Gathering
from zonemesh.balancer.offline.scenarios.registry import BENCHMARKS, load_scenario
from zonemesh.balancer.offline.scenarios.walking import SPEED
from zonemesh.errors import InputError
from zonemesh.loadgen.behaviour import Behaviour, BotScenario
from zonemesh.loadgen.locust_run import Cluster, made_once, stop_with_error
from zonemesh.loadgen.locust_user import PlayerUser
from zonemesh.loadgen.session import CheckedSession
from zonemesh.loadgen.walker import WalkerSession
from zonemesh.plugins import load_object
from zonemesh.services.protocol.player import TICK

LONGEST_SLEEP = 2.0
"""A bot reads its frames at least this often, or the gateway would drop it as too slow."""


@events.init_command_line_parser.add_listener
def _add_options(parser: Any) -> None:
    parser.add_argument(
        "--scenario",
        env_var="ZONEMESH_SCENARIO",
        type=str.lower,
        choices=BENCHMARKS,
        default="towns",
        help="How the bots move.",
    )
    parser.add_argument(
        "--bot",
        env_var="ZONEMESH_BOT",
        default="",
        help="For a game of your own: module:function, which turns a view into an input.",
    )
    parser.add_argument(
        "--seed",
        env_var="ZONEMESH_SEED",
        type=int,
        default=0,
        help="Picks spots and waypoints, as it does in the simulator.",
    )
    parser.add_argument(
        "--input-interval",
        env_var="ZONEMESH_INPUT_INTERVAL",
        type=float,
        default=1.0,
        help=f"Seconds between a bot's inputs, from {TICK} to {LONGEST_SLEEP:g}.",
    )


@made_once
def _scenario(cluster: Cluster, name: str, seed: int) -> BotScenario:
    scenario = load_scenario(name)
    assert isinstance(scenario, Gathering)
    return BotScenario(scenario, cluster.setup.world, len(cluster.setup.capacities), seed)


class Bot(PlayerUser):
    def prepare(self, cluster: Cluster) -> None:
        options = self.environment.parsed_options
        self._interval = options.input_interval
        if not TICK <= self._interval <= LONGEST_SLEEP:
            raise InputError(f"--input-interval must be from {TICK} to {LONGEST_SLEEP:g} seconds")
        if options.seed < 0:
            raise InputError("--seed must be 0 or more")
        self._scenario = _scenario(cluster, options.scenario, options.seed)
        self._bot = load_object(options.bot, "bot") if options.bot else None
        self.session_type = CheckedSession if self._bot else WalkerSession

    @task
    def play(self) -> None:
        behaviour = Behaviour(self._scenario, self.number)
        self.join(behaviour.start)
        if self._bot:
            self._play_by(self._bot)
        while True:
            began, at = self.now, self.position
            target = behaviour.target(began, at)
            self.walk_to(target, SPEED)
            # It wakes as it reaches a corner, so that it turns without standing there.
            arrival = math.dist(self.position, target) / SPEED if target != at else math.inf
            self._sleep_and_read(began, arrival + TICK)

    def _play_by(self, bot: Callable[..., Any]) -> None:
        chance = random.Random(f"{self._scenario.seed} {self.number}")
        while True:
            began = self.now
            try:
                fields = bot(self.session, chance)
                body = None if fields is None else self.session.encode(**fields)
            except Exception as error:
                stop_with_error(self.environment, InputError(f"the bot failed: {error!r}"))
                raise StopUser from error
            if body is not None:
                self.send(body)
            self._sleep_and_read(began)

    def _sleep_and_read(self, last_input: float, longest: float = math.inf) -> None:
        """Sleeps until the next input is due, and then reads the frames that have come."""
        # Inputs must fall evenly between ticks, or their timings would all be alike.
        due = last_input + self._interval + random.uniform(-TICK / 2, TICK / 2)
        gevent.sleep(max(0.0, min(due - self.now, longest)))
        self.read_frames()
