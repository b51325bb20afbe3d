"""Finding players' avatars in Redis: at a login, and again whenever frames stop coming."""

from collections.abc import Callable, Iterator

import numpy as np

from zonemesh.arrays import StructArray
from zonemesh.game.contract import Game
from zonemesh.services.gateway.players import Player
from zonemesh.services.protocol.plans import Plan, incarnations
from zonemesh.services.protocol.player import TOKEN_SIZE
from zonemesh.services.protocol.records import FIRST_PLAYER_ID, HEAD
from zonemesh.services.store.avatars import Claimed, Claims
from zonemesh.services.store.creation import new_records

_AT_ONCE = 1000


class Logins:
    """One set of claims is out at a time, so sessions are learnt of in rising order."""

    def __init__(self, game: Game, random_bytes: Callable[[int], bytes]) -> None:
        self._game, self._random_bytes = game, random_bytes
        self._waiting: dict[Player, None] = {}
        self._later: dict[Player, None] = {}
        self._out: list[tuple[Player, int]] | None = None

    def new_token(self) -> bytes:
        """An id, then a secret. A random id needs no counter that Redis could lose."""
        while True:
            token = self._random_bytes(TOKEN_SIZE)
            if int.from_bytes(token[:4], "little") >= FIRST_PLAYER_ID:
                return token

    def look_up(self, player: Player, *, at_once: bool = True) -> None:
        (self._waiting if at_once else self._later)[player] = None

    def forget(self, player: Player) -> None:
        self._waiting.pop(player, None)
        self._later.pop(player, None)

    def tick(self) -> None:
        self._waiting, self._later = self._waiting | self._later, {}

    def next_claims(self, plan: Plan, seats: StructArray) -> Claims | None:
        """What to ask Redis now, if anything. `answered` must follow."""
        if self._out is not None or not self._waiting:
            return None
        players = list(self._waiting)[:_AT_ONCE]
        for player in players:
            self.forget(player)
        known = [player for player in players if player.wish is None]
        new = [player for player in players if player.wish is not None]
        self._out = [(player, int(seats["version"][player.slot])) for player in (*known, *new)]

        heads = np.zeros(len(known), HEAD)
        heads["id"] = [player.avatar for player in known]
        heads["version"] = [player.absent_at[0] for player in known]
        cells = [player.absent_at[1] for player in known]
        heads["owner"] = incarnations(plan)[plan.owners[cells]]
        return Claims(plan.generation, heads, self._records_of(new, plan))

    def answered(self, claimed: Claimed | None) -> Iterator[tuple[Player, np.void, int, int]]:
        """For each player still here: its head, a new session, and the version seen when asking."""
        asked, self._out = self._out or [], None
        for index, (player, version) in enumerate(asked):
            if not player.present:
                continue
            if claimed is None:
                self.look_up(player, at_once=False)
            else:
                yield player, claimed.heads[index], claimed.first_session + index, version

    def _records_of(self, new: list[Player], plan: Plan) -> StructArray:
        if not new:
            return np.zeros(0, HEAD)
        world, wishes = self._game.world, np.array([player.wish for player in new])
        wishes = wishes.clip(world.origin, np.add(world.origin, world.size))
        records = new_records(self._game, plan, self._game.spawn(wishes))
        records["id"] = [player.avatar for player in new]
        records["key"] = np.array([player.key for player in new], np.uint64)
        return records
