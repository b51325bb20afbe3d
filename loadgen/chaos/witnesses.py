"""Players of any game who check all that they see against the guarantees."""

import asyncio
import random
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from zonemesh.client.session import Frame, Point
from zonemesh.loadgen.api import Api, Unavailable
from zonemesh.loadgen.chaos.checks import wait_until_passes
from zonemesh.loadgen.player import Player
from zonemesh.loadgen.session import CheckedSession
from zonemesh.services.protocol.player import TICK
from zonemesh.services.runtime.tasks import cancel_and_wait
from zonemesh.world.grid import World

INPUT_INTERVAL = 0.25
RECONNECTING_EVERY = 10
"""One player in this many keeps hanging up or logging out, and coming back."""
HANG_UP_CHANCE = 0.1
Bot = Callable[[Any, random.Random], Mapping[str, Any] | None]
"""Given a session, returns the fields of its next input, or None for no input."""


class Witness(Player[Any]):
    """A player that measures its own waits. One that `reconnects` keeps hanging up."""

    def __init__(
        self, session: CheckedSession, spawn: Point, gateways: Sequence[str], reconnects: bool
    ) -> None:
        super().__init__(session, gateways)
        self.reconnects, self.goal = reconnects, spawn
        self.home = gateways[0]
        self.awaited = 0
        """The number of the input whose durability a check waits for."""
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
    """They play for as long as their `async with` lasts, with the inputs that `bot` chooses.

    Where a check needs an input and the bot gives none, they send one of all zeros.
    """

    def __init__(
        self,
        world: World,
        gateways: Sequence[str],
        count: int,
        seed: int = 0,
        bot: Bot | None = None,
    ) -> None:
        self._world, self._random, self._bot = world, random.Random(seed), bot
        self.idle = False
        """While it is set, nobody hangs up."""
        self.gifts = 0
        self._avatars: set[int | None] = set()
        self.all = []
        for number in range(count):
            first = number % len(gateways)
            in_turn = [*gateways[first:], *gateways[:first]]
            spawn, reconnects = self._random_place(), (number + 1) % RECONNECTING_EVERY == 0
            self.all.append(Witness(self._new_session(spawn), spawn, in_turn, reconnects))
        self.steady = [witness for witness in self.all if not witness.reconnects]

    async def __aenter__(self) -> Self:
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
        for witness in self.all:
            witness.awaited = witness.session.submitted + 1
        await wait_until_passes(self._check_durable)

    async def spread(self) -> None:
        """Send everyone back to their own gateway, so that no gateway's fault goes unfelt."""
        if displaced := [witness for witness in self.steady if witness.gateway != witness.home]:
            for witness in displaced:
                witness.hang_up()
            await self.catch_up()

    async def audit(self, api: Api) -> None:
        """Runs `check_world` while everyone is idle."""
        was_idle, self.idle = self.idle, True
        await self.catch_up()
        await self.check_world(api)
        self.idle = was_idle

    async def check_world(self, api: Api) -> None:
        """Waits until each player's avatar has exactly one owner, and nothing has two."""
        await wait_until_passes(lambda: asyncio.to_thread(self._check_owners, api))

    def _check_owners(self, api: Api) -> str | None:
        try:
            owners = Counter(api.positions()[0].tolist())
        except Unavailable as error:
            return str(error)
        played = (witness.session.avatar for witness in self.all)
        wrong = {avatar: owners[avatar] for avatar in (*played, *owners) if owners[avatar] != 1}
        return f"avatars by their number of owners: {wrong}" if wrong else None

    def _check_durable(self) -> str | None:
        for task in self._tasks:
            if task.done():
                task.result()  # Raises if the bot or a player has.
        stuck = [witness for witness in self.all if witness.session.durable < witness.awaited]
        if not stuck:
            return None
        first, closed = stuck[0].session, stuck[0].endings[-1:]
        applied = first.frame and first.frame.applied
        return (
            f"{len(stuck)} players' inputs are not durable, such as avatar {first.avatar}'s: "
            f"{first.submitted} sent, {applied} applied, {first.durable} durable"
            + (f", last closed with {closed[0]}" if closed else "")
        )

    async def _act_in_turn(self) -> None:
        while True:
            await asyncio.sleep(TICK / 2)
            self._avatars = {witness.session.avatar for witness in self.all}
            for witness in self.all:
                if witness.session.frame and self._random.random() < TICK / 2 / INPUT_INTERVAL:
                    self._act(witness)

    def _act(self, witness: Witness) -> None:
        if (body := self._choose_input(witness)) is not None:
            witness.send_bytes(body)
        elif witness.session.submitted < witness.awaited:
            witness.send()
        if witness.reconnects and not self.idle and self._random.random() < HANG_UP_CHANCE:
            witness.hang_up(leaving=self._random.random() < 0.5)

    def _new_session(self, spawn: Point) -> CheckedSession:
        return CheckedSession(spawn)

    def _choose_input(self, witness: Witness) -> bytes | None:
        fields = self._bot(witness.session, self._random) if self._bot else None
        return None if fields is None else witness.session.encode(**fields)

    def _random_place(self) -> Point:
        (left, bottom), (width, height) = self._world.origin, self._world.size
        return left + width * self._random.random(), bottom + height * self._random.random()
