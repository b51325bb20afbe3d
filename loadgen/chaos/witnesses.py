"""Players who walk, give coins, and check all that they see against the guarantees."""

import asyncio
import math
import random
import time
from collections import Counter, deque
from collections.abc import Sequence

from zonemesh.client.session import Frame, Point
from zonemesh.game import walkers_codec as codec
from zonemesh.loadgen.api import Api, Unavailable
from zonemesh.loadgen.chaos.checks import wait_until_passes
from zonemesh.loadgen.player import Player
from zonemesh.loadgen.walker import WalkerSession
from zonemesh.services.protocol.player import TICK
from zonemesh.services.runtime.tasks import cancel_and_wait
from zonemesh.world.grid import World

INPUT_INTERVAL = 0.25
GIFT_CHANCE = 0.4
TURN_CHANCE = 0.1
RECONNECTING_EVERY = 10
"""One player in this many keeps hanging up or logging out, and coming back."""
HANG_UP_CHANCE = 0.1
_VIEW_MARGIN = 0.1
"""Positions are rounded on the wire, so this close to the view radius either answer is right."""


class Witness(Player[WalkerSession]):
    """A player that measures its own waits. One that `reconnects` keeps hanging up."""

    def __init__(self, spawn: Point, gateways: Sequence[str], reconnects: bool) -> None:
        super().__init__(WalkerSession(spawn), gateways)
        self.reconnects, self.goal = reconnects, spawn
        self.home = gateways[0]
        self.longest_wait = 0.0
        """For an input to be confirmed, since it was last set to 0."""
        self._unconfirmed: deque[tuple[int, float]] = deque()
        self._least_applied = 0

    def expect_no_rewind(self) -> None:
        """The next frame must still show every input that this player has seen applied."""
        self._least_applied = self.session.frame.applied if self.session.frame else 0

    def send_bytes(self, body: bytes) -> int:
        number = super().send_bytes(body)
        self._unconfirmed.append((number, time.monotonic()))
        return number

    def on_frame(self, frame: Frame) -> None:
        if frame.applied < self._least_applied:
            lost = self._least_applied - frame.applied
            self.violations.append(f"avatar {self.session.avatar} lost {lost} inputs in the stop")
        now, self._least_applied = time.monotonic(), 0
        while self._unconfirmed and self._unconfirmed[0][0] <= frame.applied:
            self.longest_wait = max(self.longest_wait, now - self._unconfirmed.popleft()[1])


class Witnesses:
    """They play for as long as their `async with` lasts."""

    def __init__(self, world: World, gateways: Sequence[str], count: int, seed: int = 0) -> None:
        self._world, self._random = world, random.Random(seed)
        self.idle = False
        """While it is set, they stand still, stay connected and give nothing."""
        self.gifts = 0
        self._avatars: set[int | None] = set()
        self.all = []
        for number in range(count):
            first = number % len(gateways)
            in_turn = [*gateways[first:], *gateways[:first]]
            self.all.append(
                Witness(self._random_place(), in_turn, (number + 1) % RECONNECTING_EVERY == 0)
            )
        self.steady = [witness for witness in self.all if not witness.reconnects]

    async def __aenter__(self) -> "Witnesses":
        self._tasks = [asyncio.create_task(witness.play()) for witness in self.all]
        self._tasks.append(asyncio.create_task(self._act_in_turn()))
        return self

    async def __aexit__(self, *_: object) -> None:
        await cancel_and_wait(*self._tasks)

    def take_violations(self) -> list[str]:
        """Each player's first since the last call; one fault often spoils many frames."""
        found = [witness.violations[0] for witness in self.all if witness.violations]
        for witness in self.all:
            witness.violations.clear()
        return found

    async def catch_up(self) -> None:
        """Wait until each one's next input is durable."""
        marks = [witness.session.submitted + 1 for witness in self.all]
        await wait_until_passes(lambda: self._check_durable(marks))

    async def spread(self) -> None:
        """Send everyone back to their own gateway, so that no gateway's fault goes unfelt."""
        if displaced := [witness for witness in self.steady if witness.gateway != witness.home]:
            for witness in displaced:
                witness.hang_up()
            await self.catch_up()

    async def audit(self, api: Api) -> None:
        """With everyone still: coins add up, views are right, and each avatar has one owner."""
        was_idle, self.idle = self.idle, True
        await self.catch_up()
        await wait_until_passes(self.check_coins)
        await wait_until_passes(self.check_views)
        await wait_until_passes(lambda: asyncio.to_thread(self._check_owners, api))
        self.idle = was_idle

    def _check_owners(self, api: Api) -> str | None:
        try:
            owners = Counter(api.positions()[0].tolist())
        except Unavailable as error:
            return str(error)
        played = (witness.session.avatar for witness in self.all)
        wrong = {avatar: owners[avatar] for avatar in played if owners[avatar] != 1}
        return f"avatars by their number of owners: {wrong}" if wrong else None

    def _check_durable(self, marks: Sequence[int]) -> str | None:
        sessions = zip((witness.session for witness in self.all), marks, strict=True)
        stuck = [session for session, mark in sessions if session.durable < mark]
        if not stuck:
            return None
        first, applied = stuck[0], stuck[0].frame and stuck[0].frame.applied
        return (
            f"{len(stuck)} players' inputs are not durable, such as avatar {first.avatar}'s: "
            f"{first.submitted} sent, {applied} applied, {first.durable} durable"
        )

    def check_coins(self) -> str | None:
        held = sum(witness.session.own.coins for witness in self.all)
        minted = codec.STARTING_COINS * len(self.all)
        return None if held == minted else f"players hold {held} coins, not {minted}"

    def check_views(self) -> str | None:
        """Once all stand still, each sees whom a single server would show."""
        places = {witness.session.avatar: witness.session.own[:2] for witness in self.all}
        for witness in self.all:
            avatar = witness.session.avatar
            if strangers := set(witness.session.entities) - places.keys():
                return f"avatar {avatar} sees {strangers}, whom nobody plays"
            for other, place in places.items():
                beyond = math.dist(places[avatar], place) - self._world.view_radius
                shown = witness.session.entities.get(other)
                seen = shown is not None
                if shown and (shown.x, shown.y) != place:
                    return f"avatar {avatar} sees avatar {other} in the wrong place"
                if other != avatar and abs(beyond) > _VIEW_MARGIN and seen == (beyond > 0):
                    return f"avatar {avatar} {'sees' if seen else 'does not see'} avatar {other}"
        return None

    async def _act_in_turn(self) -> None:
        while True:
            await asyncio.sleep(TICK / 2)
            self._avatars = {witness.session.avatar for witness in self.all}
            for witness in self.all:
                if witness.session.frame and self._random.random() < TICK / 2 / INPUT_INTERVAL:
                    self._act(witness)

    def _act(self, witness: Witness) -> None:
        chance = self._random
        if self.idle:
            witness.send_bytes(codec.steer(0, 0))
            return
        # A coin given to a stranger would be missing from the count.
        known = [avatar for avatar in witness.session.entities if avatar in self._avatars]
        if known and chance.random() < GIFT_CHANCE:
            witness.send_bytes(codec.give(chance.choice(known)))
            self.gifts += 1
        else:
            if chance.random() < TURN_CHANCE:
                witness.goal = self._random_place()
            # A speed of its own makes each input unlike the others in the digest.
            speed = self._world.view_radius * chance.uniform(0.25, 0.5)
            witness.send_bytes(codec.walk_to(*witness.goal, speed))
        if witness.reconnects and chance.random() < HANG_UP_CHANCE:
            witness.hang_up(leaving=chance.random() < 0.5)

    def _random_place(self) -> Point:
        (left, bottom), (width, height) = self._world.origin, self._world.size
        return left + width * self._random.random(), bottom + height * self._random.random()
