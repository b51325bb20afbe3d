"""Finding players' avatars in Redis: at a join, and again whenever views stop coming."""

import logging
from collections.abc import Callable, Iterator

import numpy as np

from zonemesh.arrays import StructArray
from zonemesh.game.rulebook import Rulebook
from zonemesh.rows import concat_rows
from zonemesh.services.gateway.players import Player
from zonemesh.services.protocol.plans import Plan, incarnations
from zonemesh.services.protocol.player import Refusal
from zonemesh.services.protocol.records import HEAD
from zonemesh.services.store.accounts import key_of
from zonemesh.services.store.avatars import Claimed, Claims
from zonemesh.services.store.creation import new_records
from zonemesh.services.store.schema import schema_text

log = logging.getLogger(__name__)

_AT_ONCE = 1000
_LOG_EVERY_TICKS = 100
"""So that a client who makes `spawn` fail cannot flood the log."""


class Lookups:
    """One set of claims is out at a time, so sessions are learnt of in rising order."""

    def __init__(self, rulebook: Rulebook, refuse: Callable[[Player, Refusal, str], None]) -> None:
        self._rulebook, self._refuse = rulebook, refuse
        self._waiting: dict[Player, None] = {}
        self._later: dict[Player, None] = {}
        self._out: list[tuple[Player, int]] = []
        self._schema = schema_text(rulebook.catalog)
        self._ticks = self._quiet_until = 0

    def look_up(self, player: Player, *, at_once: bool = True) -> None:
        """Finds the player's avatar, or creates it if the player has a `wish`."""
        (self._waiting if at_once else self._later)[player] = None

    def forget(self, player: Player) -> None:
        self._waiting.pop(player, None)
        self._later.pop(player, None)

    def tick(self) -> None:
        self._ticks += 1
        self._waiting, self._later = self._waiting | self._later, {}

    def next_call(self, plan: Plan, slots: StructArray) -> Claims | None:
        """What to ask Redis now, if anything. `on_reply` must follow."""
        if not self._waiting:
            return None
        players = list(self._waiting)[:_AT_ONCE]
        for player in players:
            self.forget(player)
        known = [player for player in players if player.wish is None]
        new = [player for player in players if player.wish is not None]
        records = self._spawn(new, plan)
        asked = (player for player in (*known, *new) if player.present)
        self._out = [(player, int(slots["version"][player.slot])) for player in asked]

        heads = np.zeros(len(known), HEAD)
        heads["id"] = [player.avatar for player in known]
        heads["version"] = [player.absent_at[0] for player in known]
        cells = [player.absent_at[1] for player in known]
        heads["owner"] = incarnations(plan)[plan.owners[cells]]
        if not records:
            return Claims(plan.generation, heads, np.zeros(0, HEAD))
        return Claims(plan.generation, heads, concat_rows(records), self._schema)

    def on_reply(self, claimed: Claimed | None) -> Iterator[tuple[Player, np.void, int, int]]:
        """For each player still here: its head, a new session, and the version seen when asking."""
        asked, self._out = self._out, []
        for index, (player, version) in enumerate(asked):
            if not player.present:
                continue
            if claimed is None:
                self.look_up(player, at_once=False)
            else:
                yield player, claimed.heads[index], claimed.first_session + index, version

    def _spawn(self, players: list[Player], plan: Plan) -> list[StructArray]:
        """New records, in order. Halves a group for which the game fails, to refuse the culprit."""
        try:
            return [self._records_for(players, plan)] if players else []
        except Exception:
            if half := len(players) // 2:
                return self._spawn(players[:half], plan) + self._spawn(players[half:], plan)
            if self._ticks >= self._quiet_until:
                self._quiet_until = self._ticks + _LOG_EVERY_TICKS
                log.exception("refused a join: spawn failed for the wish %s", players[0].wish)
            self._refuse(players[0], Refusal.NO_SPAWN, "the game could not create this avatar")
            return []

    def _records_for(self, players: list[Player], plan: Plan) -> StructArray:
        game, wishes = self._rulebook.game, np.array([player.wish for player in players])
        wishes = wishes.clip(game.world.origin, np.add(game.world.origin, game.world.size))
        states = self._rulebook.spawn(wishes, [player.account for player in players])
        records = new_records(game, plan, states)
        records["id"] = [player.avatar for player in players]
        records["key"] = np.array([key_of(player.token) for player in players], np.uint64)
        return records
