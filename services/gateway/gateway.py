"""A gateway's logic, with no sockets or clocks: messages in, messages out.

It keeps each input until it is durable, and follows an avatar to whoever sends the highest version
of its frames. Whatever is lost on the way shows as a stall or a silence, and is asked for again.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from zonemesh.arrays import Int64Array, StructArray
from zonemesh.game.contract import Game
from zonemesh.rows import take_rows
from zonemesh.services.gateway.inputs import OVER_RATE, REFUSALS, Inputs, within_rate
from zonemesh.services.gateway.logins import Logins
from zonemesh.services.gateway.players import (
    ABOVE_ALL_VERSIONS,
    FIRST,
    FORWARD,
    SESSION_SLOT,
    UNKNOWN,
    Connection,
    Player,
    verdicts,
)
from zonemesh.services.protocol import player as protocol
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.mesh_rows import ADDRESS, SESSION, SESSION_BYTES
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.player import ProtocolError, Refusal
from zonemesh.services.protocol.records import NO_OWNER
from zonemesh.services.protocol.stubs.mesh_pb2 import FrameBatch, PlayerBatch
from zonemesh.services.store.avatars import Claimed, Claims

_SILENT_TICKS = 8
"""With no frame for so long, a session looks for its avatar in Redis."""
_UNCHECKED = 256
"""Inputs that come one by one are checked once a tick, or when there are so many."""


class Gateway:
    def __init__(
        self, game: Game, max_players: int, random_bytes: Callable[[int], bytes] = os.urandom
    ) -> None:
        self.plan: Plan | None = None
        self.counts: Counter[str] = Counter()
        """What has happened, for whoever reports it and clears it."""
        self.players: dict[int, Player] = {}
        self._layout, self._logins = Layout(type(game)), Logins(game, random_bytes)
        self.message = self._layout.input["message"]
        """The layout of an INPUT."""
        self._seats = np.zeros(max_players, SESSION_SLOT)
        self._free: list[int] = []
        self._by_avatar: dict[int, Player] = {}
        self._inputs = Inputs(self._seats, self._layout.input)
        self._unchecked: list[tuple[int, bytes]] = []
        self._departed: list[tuple[Player, str]] = []
        self._notes: dict[int, dict[str, bytearray]] = defaultdict(lambda: defaultdict(bytearray))
        self._ticks = self._used = 0

    def open(self, connection: Connection) -> Player | None:
        if not self._free and self._used == len(self._seats):
            self.counts["refused"] += 1
            connection.refuse(Refusal.FULL, f"this gateway holds {len(self._seats)} players")
            return None
        if not self._free:
            self._free, self._used = [self._used], self._used + 1
        player = Player(connection, self._free.pop())
        self.players[player.slot] = player
        return player

    def receive(self, player: Player, message: bytes) -> None:
        """Take any bytes from a player."""
        if not player.present:
            return
        try:
            if not player.welcomed:
                self._take_join(player, message)
            elif len(message) != self.message.itemsize:
                raise ProtocolError(f"expected an INPUT of {self.message.itemsize} bytes")
            else:
                self._unchecked.append((player.slot, message))
        except ProtocolError as error:
            self.refuse(player, error.code, str(error))
        if len(self._unchecked) >= _UNCHECKED:
            self._check_inputs()

    def receive_many(self, slots: Int64Array, messages: StructArray) -> None:
        """Take messages of an INPUT's size from players that have been welcomed."""
        self._check_inputs()
        self.counts["inputs"] += len(slots)
        for slot, offence in self._inputs.admit(slots, messages, self._ticks):
            if player := self.players.get(slot):
                self.refuse(player, *REFUSALS[offence])

    def count_message(self, player: Player) -> None:
        """Counts a ping or the like against the player's rate."""
        if not within_rate(self._seats, player.slot, self._ticks):
            self.refuse(player, *REFUSALS[OVER_RATE])

    def refuse(self, player: Player, code: Refusal, reason: str) -> None:
        if player.present:
            self.counts[code.name if player.welcomed else "refused"] += 1
            self._forget(player, "detached")
            player.connection.refuse(code, reason)

    def close(self, player: Player, *, goodbye: bool = False) -> None:
        """The player's connection has ended."""
        if player.present:
            self.counts["left"] += player.welcomed
            self._forget(player, "left" if goodbye else "detached")

    def next_claims(self) -> Claims | None:
        """What to ask Redis now. `on_store_reply` must follow each set of claims."""
        return self._logins.next_claims(self.plan, self._seats) if self.plan else None

    def on_store_reply(self, claimed: Claimed | None) -> None:
        for player, head, session, version_seen in self._logins.answered(claimed):
            exists, is_own = head["id"] != 0, head["key"] == player.key
            if player.wish is not None and not is_own:
                if exists:
                    player.token = self._logins.new_token()
                self._logins.look_up(player, at_once=False)
            elif not (exists and is_own):
                self.refuse(player, Refusal.UNKNOWN_TOKEN, "no avatar has this token")
            elif head["version"] < version_seen:
                self.refuse(player, Refusal.RESUME, "the avatar's latest owner was lost")
            else:
                self._found(player, head, session)

    def on_frame_batch(self, batch: FrameBatch, frames: bytes) -> StructArray:
        """Gives the addresses of the frames to send on."""
        for session, slot, _ in np.frombuffer(batch.replaced, SESSION).tolist():
            if slot in self.players and self._seats["session"][slot] == session:
                self._replace(self.players[slot])
        addresses, words = np.frombuffer(batch.addresses, ADDRESS), np.frombuffer(frames, np.uint32)
        found = verdicts(self._seats, addresses, words, batch.server, batch.sequence, self._ticks)
        if (found == FORWARD).all():
            return addresses
        for slot in addresses["slot"][found == FIRST].tolist():
            self._welcome(self.players[slot])
        for session, slot, avatar, *_ in take_rows(addresses, found == UNKNOWN).tolist():
            self._notes[batch.server]["detached"] += SESSION_BYTES.pack(session, slot, avatar)
        return take_rows(addresses, (found == FORWARD) | (found == FIRST))

    def tick(self) -> None:
        """Once a tick, shortly before the cell servers': sends inputs on, and asks again."""
        self._ticks += 1
        self._logins.tick()
        if not (self.players or self._departed):
            return
        self._check_inputs()
        seats = self._seats[: self._used]
        for server, rows in self._inputs.outgoing(seats, self._ticks).items():
            self._notes[server]["inputs"] += rows
        self._free_seats()
        silent = (seats["session"] != 0) & (seats["heard"] <= self._ticks - _SILENT_TICKS)
        for slot in np.flatnonzero(silent).tolist():
            self._logins.look_up(self.players[slot])
        seats["heard"][silent] = self._ticks

    def batches(self) -> dict[int, PlayerBatch]:
        """What there is to send, by incarnation."""
        batches = {
            server: PlayerBatch(**{name: bytes(rows) for name, rows in notes.items()})  # type: ignore[arg-type]
            for server, notes in self._notes.items()
        }
        self._notes.clear()
        return batches

    def _take_join(self, player: Player, message: bytes) -> None:
        if player.token:
            raise ProtocolError("wait for WELCOME")
        join = protocol.decode_join(message)
        player.token = join.token or self._logins.new_token()
        player.wish = None if join.token else (join.x, join.y)
        self._logins.look_up(player)

    def _check_inputs(self) -> None:
        if self._unchecked:
            (slots, messages), self._unchecked = zip(*self._unchecked, strict=True), []
            self.receive_many(np.array(slots), np.frombuffer(b"".join(messages), self.message))

    def _found(self, player: Player, head: np.void, session: int) -> None:
        """Redis has vouched for the token, and says where the avatar is."""
        seat = self._seats[player.slot]
        if not player.session:
            if earlier := self._by_avatar.get(player.avatar):
                self._replace(earlier)
            self.counts["resumed" if player.wish is None else "joined"] += 1
            self._by_avatar[player.avatar], player.wish = player, None
            seat["session"], seat["avatar"] = session, player.avatar
            player.session = SESSION_BYTES.pack(session, player.slot, player.avatar)
        seat["heard"] = self._ticks
        if head["session"] > seat["session"]:
            self._replace(player)
        elif head["owner"] == NO_OWNER:
            tried, player.absent_at = player.absent_at, (int(head["version"]), int(head["cell"]))
            self._logins.look_up(player, at_once=tried != player.absent_at)
        elif head["version"] >= seat["version"]:
            seat["server"] = head["owner"]
            self._notes[int(head["owner"])]["attached"] += player.session

    def _welcome(self, player: Player) -> None:
        player.welcomed, applied = True, int(self._seats["applied"][player.slot])
        sizes = (
            part.itemsize
            for part in (self.message["input"], self._layout.own, self._layout.visible)
        )
        welcome = protocol.Welcome._make([*sizes, player.avatar, applied, player.token])
        player.connection.send(protocol.encode_welcome(welcome))

    def _replace(self, player: Player) -> None:
        self.refuse(player, Refusal.REPLACED, "this avatar was joined again elsewhere")

    def _forget(self, player: Player, note: str) -> None:
        """Its seat stays until the next tick, to send its last inputs on; but it gets no frames."""
        player.present, self._seats["version"][player.slot] = False, ABOVE_ALL_VERSIONS
        self._logins.forget(player)
        self._departed.append((player, note))
        del self.players[player.slot]
        if player.session:
            del self._by_avatar[player.avatar]

    def _free_seats(self) -> None:
        for player, note in self._departed:
            if player.session:
                self._notes[int(self._seats["server"][player.slot])][note] += player.session
            self._seats[player.slot] = 0
            self._free.append(player.slot)
        self._departed.clear()
