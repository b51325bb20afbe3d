"""Deciding which avatar a JOIN may play: by its token, by its login, or a new one."""

import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from zonemesh.game.contract import GUEST, LoginRefused
from zonemesh.services.gateway.limits import JoinLimits, NewAvatarRate
from zonemesh.services.gateway.players import Player
from zonemesh.services.protocol.player import TOKEN_SIZE, Join, Refusal
from zonemesh.services.protocol.records import FIRST_PLAYER_ID
from zonemesh.services.store.accounts import Admissions, Admitted, Outcome, Proof, Request

_AT_ONCE = 1000
_REFUSALS = {
    Outcome.UNKNOWN: (Refusal.UNKNOWN_TOKEN, "no avatar has this token"),
    Outcome.EXPIRED: (Refusal.LOGIN, "this token has expired; log in again"),
    Outcome.BANNED: (Refusal.BANNED, "this player is banned"),
}


@dataclass(frozen=True)
class AdmissionPolicy:
    """Who may join a gateway."""

    needs_login: bool = False
    token_lifetime: float = 86_400
    """Seconds after a login for which its token resumes. Without logins, tokens never expire."""
    limits: JoinLimits = field(default_factory=JoinLimits)
    wall_clock: Callable[[], float] = time.time


class Admission:
    """Takes each player from its JOIN to a token, and then hands it to `on_admitted`."""

    def __init__(
        self,
        policy: AdmissionPolicy,
        on_admitted: Callable[[Player], None],
        refuse: Callable[[Player, Refusal, str], None],
        random_bytes: Callable[[int], bytes] = os.urandom,
    ) -> None:
        self._policy, self._random_bytes = policy, random_bytes
        self._on_admitted, self._refuse = on_admitted, refuse
        self._rate, self._seconds = NewAvatarRate(policy.limits), 0.0
        self._logins: list[tuple[Player, bytes]] = []
        self._waiting: dict[Player, Request] = {}
        self._retries: dict[Player, Request] = {}
        self._out: dict[Player, Request] = {}

    def new_token(self) -> bytes:
        """An id, then a secret. A random id needs no counter that Redis could lose."""
        while True:
            token = self._random_bytes(TOKEN_SIZE)
            if int.from_bytes(token[:4], "little") >= FIRST_PLAYER_ID:
                return token

    def begin(self, player: Player, join: Join) -> None:
        player.token, player.wish = join.token, (join.x, join.y)
        if self._policy.needs_login and (join.login or not join.token):
            self._logins.append((player, join.login))
        elif join.token:
            self._waiting[player] = Request(Proof.TOKEN, token=join.token)
        elif self._may_create(player):
            player.token = self.new_token()
            self._on_admitted(player)

    def take_logins(self) -> list[tuple[Player, bytes]]:
        """The credentials for the login hook to check. Give `finish_login` each result."""
        logins, self._logins = self._logins, []
        return logins

    def finish_login(self, player: Player, account: str | LoginRefused) -> None:
        if isinstance(account, LoginRefused):
            self._refuse(player, Refusal.LOGIN, str(account) or "the login was refused")
        elif player.present:
            self._waiting[player] = Request(Proof.LOGIN, account, player.token, self.new_token())

    def restore(self, players: Iterable[Player]) -> None:
        """Writes back the accounts and tokens of those who play, after Redis has lost them."""
        for player in players:
            if player.kicks_before:
                player.kicks_before = 0  # Kicks are numbered afresh.
            if player.session and player.account != GUEST:
                self._waiting[player] = Request(Proof.RESTORE, player.account, player.token)

    def tick(self, seconds: float) -> None:
        self._seconds += seconds
        self._waiting, self._retries = self._waiting | self._retries, {}

    def next_call(self, generation: str) -> Admissions | None:
        """What to ask Redis now, if anything. `on_reply` must follow."""
        while self._waiting and len(self._out) < _AT_ONCE:
            player = next(iter(self._waiting))
            request = self._waiting.pop(player)
            if player.present:
                self._out[player] = request
        if not self._out:
            return None
        lifetime = self._policy.token_lifetime if self._policy.needs_login else 0
        requests = list(self._out.values())
        return Admissions(generation, self._policy.wall_clock(), lifetime, requests)

    def on_reply(self, admitted: Admitted | None) -> None:
        asked, self._out = self._out, {}
        if admitted is None:
            self._retries |= asked
            return
        for (player, request), answer in zip(asked.items(), admitted.answers, strict=True):
            if not player.present or request.proof == Proof.RESTORE:
                continue
            if answer.outcome in _REFUSALS:
                self._refuse(player, *_REFUSALS[answer.outcome])
            elif answer.outcome == Outcome.NO_AVATAR:
                if request.may_create or self._may_create(player):
                    again = request._replace(new_token=self.new_token(), may_create=True)
                    self._waiting[player] = again
            else:
                player.token, player.account = answer.token, answer.account
                player.kicks_before = admitted.last_kick
                if answer.outcome == Outcome.EXISTS:
                    player.wish = None
                self._on_admitted(player)

    def _may_create(self, player: Player) -> bool:
        if reason := self._rate.take(player.address, self._seconds):
            self._refuse(player, Refusal.FULL, reason)
        return reason is None
