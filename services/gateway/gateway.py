"""A gateway's logic, with no sockets or clocks: messages in, messages out.

It keeps each input until it is durable, and follows an avatar to whoever sends the highest version
of its frames. Whatever is lost on the way shows as a stall or a silence, and is asked for again.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from services import player_protocol as protocol
from services.control.messages import Plan
from services.game.contract import Game
from services.game.layout import Layout
from services.gateway.logins import Logins
from services.gateway.players import FIRST, FORWARD, SEAT, UNKNOWN, Connection, Player, verdicts
from services.mesh_rows import ADDRESS, SESSION, SESSION_BYTES, Rows, taken
from services.player_protocol import ProtocolError, Refusal
from services.store.avatars import NO_OWNER, Claimed, Claims
from services.stubs.mesh_pb2 import FrameBatch, PlayerBatch

_STALL_TICKS = 4
"""Inputs that have not been applied for so long are sent again."""
_RESENT_INPUTS = 64
_SILENT_TICKS = 8
"""With no frame for so long, a session looks for its avatar in Redis."""
_TRIM_EVERY = 16


class Gateway:
    def __init__(
        self, game: Game, max_players: int, random_bytes: Callable[[int], bytes] = os.urandom
    ) -> None:
        self.plan: Plan | None = None
        self.counts: Counter[str] = Counter()
        """What has happened, for whoever reports it and clears it."""
        self.players: dict[int, Player] = {}
        self._layout, self._logins = Layout(type(game)), Logins(game, random_bytes)
        self._input_size, self._row_size = game.input.itemsize, self._layout.input.itemsize
        self._seats = np.zeros(max_players, SEAT)
        self._free: list[int] = []
        self._by_avatar: dict[int, Player] = {}
        self._inputs = bytearray()
        self._notes: dict[int, dict[str, bytearray]] = defaultdict(lambda: defaultdict(bytearray))
        self._ticks = 0

    def open(self, connection: Connection) -> Player | None:
        if len(self.players) == len(self._seats):
            self.counts["refused"] += 1
            connection.refuse(Refusal.FULL, f"this gateway holds {len(self._seats)} players")
            return None
        player = Player(connection, self._free.pop() if self._free else len(self.players))
        self.players[player.slot] = player
        return player

    def receive(self, player: Player, message: bytes) -> None:
        """Take any bytes from a player."""
        if not player.present:
            return
        try:
            self.spend(player)
            if player.next_input:
                self._take_input(player, message)
            elif player.token:
                raise ProtocolError("wait for WELCOME")
            else:
                join = protocol.decode_join(message)
                player.token = join.token or self._logins.new_token()
                player.wish = None if join.token else (join.x, join.y)
                self._logins.look_up(player)
        except ProtocolError as error:
            self.refuse(player, error.code, str(error))

    def spend(self, player: Player) -> None:
        """Count a message against the player's rate."""
        earned = (self._ticks - player.allowed_at) * protocol.INPUT_RATE * protocol.TICK
        player.allowance = min(player.allowance + earned, protocol.INPUT_BURST) - 1
        player.allowed_at = self._ticks
        if player.allowance < 0:
            raise ProtocolError(f"over {protocol.INPUT_RATE} messages a second", Refusal.TOO_FAST)

    def refuse(self, player: Player, code: Refusal, reason: str) -> None:
        if player.present:
            self.counts[code.name if player.next_input else "refused"] += 1
            self._forget(player, "detached")
            player.connection.refuse(code, reason)

    def close(self, player: Player, *, goodbye: bool = False) -> None:
        """The player's connection has ended."""
        if player.present:
            self.counts["left"] += bool(player.next_input)
            self._forget(player, "left" if goodbye else "detached")

    def next_claims(self) -> Claims | None:
        """What to ask Redis now. `hear_store` must follow each set of claims."""
        return self.plan and self._logins.next_claims(self.plan, self._seats)

    def hear_store(self, claimed: Claimed | None) -> None:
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

    def hear_server(self, batch: FrameBatch, frames: bytes) -> Rows:
        """Gives the addresses of the frames to send on."""
        for session, slot, _ in np.frombuffer(batch.replaced, SESSION).tolist():
            if slot < len(self._seats) and self._seats["session"][slot] == session:
                self._replace(self.players[slot])
        addresses, words = np.frombuffer(batch.addresses, ADDRESS), np.frombuffer(frames, np.uint32)
        found = verdicts(self._seats, addresses, words, batch.server, batch.sequence, self._ticks)
        if (found == FORWARD).all():
            return addresses
        for slot in addresses["slot"][found == FIRST].tolist():
            self._welcome(self.players[slot])
        for session, slot, avatar, *_ in taken(addresses, found == UNKNOWN).tolist():
            self._notes[batch.server]["detached"] += SESSION_BYTES.pack(session, slot, avatar)
        return taken(addresses, (found == FORWARD) | (found == FIRST))

    def tick(self) -> None:
        """Once a tick, shortly before the cell servers': sends inputs on, and asks again."""
        self._ticks += 1
        self._logins.tick()
        seats = self._seats[: len(self.players) + len(self._free)]
        if not len(seats):
            return
        inputs = self._pass_on_inputs()
        waiting = seats["received"] > seats["applied"]
        stalled = np.flatnonzero(waiting & (seats["progressed"] <= self._ticks - _STALL_TICKS))
        for slot in stalled.tolist():
            self._resend(self.players[slot])
        seats["progressed"][stalled] = self._ticks
        for server, rows in inputs.items():
            self._notes[server]["inputs"] += rows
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

    def _take_input(self, player: Player, message: bytes) -> None:
        number = protocol.input_number(message, self._input_size)
        if number < player.next_input:
            return
        if number > player.next_input:
            raise ProtocolError(f"expected input {player.next_input}", Refusal.OUT_OF_ORDER)
        row = player.session + message
        self._inputs += row
        player.kept += row
        player.next_input += 1
        if number % _TRIM_EVERY == 0:
            needed = number - int(self._seats["durable"][player.slot])
            del player.kept[: max(0, len(player.kept) - needed * self._row_size)]
            if needed > protocol.MAX_KEPT_INPUTS:
                raise ProtocolError("too many inputs are not yet durable", Refusal.TOO_FAST)

    def _pass_on_inputs(self) -> dict[int, bytes]:
        inputs, self._inputs = np.frombuffer(self._inputs, self._layout.input), bytearray()
        if not len(inputs):
            return {}
        self.counts["inputs"] += len(inputs)
        slots = inputs["slot"]
        self._seats["received"][slots] = inputs["number"]
        servers = self._seats["server"][slots]
        return {s: taken(inputs, servers == s).tobytes() for s in np.unique(servers).tolist()}

    def _resend(self, player: Player) -> None:
        seat = self._seats[player.slot]
        missing = player.next_input - 1 - int(seat["applied"])
        start = max(0, len(player.kept) - missing * self._row_size)
        resent = player.kept[start : start + _RESENT_INPUTS * self._row_size]
        self._notes[int(seat["server"])]["inputs"] += resent

    def _found(self, player: Player, head: np.void, session: int) -> None:
        """Redis has vouched for the token, and says where the avatar is."""
        seat = self._seats[player.slot]
        if not player.session:
            if earlier := self._by_avatar.get(player.avatar):
                self._replace(earlier)
            self.counts["resumed" if player.wish is None else "joined"] += 1
            self._by_avatar[player.avatar], player.wish, seat["session"] = player, None, session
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
        applied = int(self._seats["applied"][player.slot])
        player.next_input = applied + 1
        sizes = self._input_size, self._layout.own.itemsize, self._layout.visible.itemsize
        welcome = protocol.Welcome(*sizes, player.avatar, applied, player.token)
        player.connection.send(protocol.encode_welcome(welcome))

    def _replace(self, player: Player) -> None:
        self.refuse(player, Refusal.REPLACED, "this avatar was joined again elsewhere")

    def _forget(self, player: Player, note: str) -> None:
        if player.session:
            # Its last inputs still count, and must go while its seat says where to.
            for server, rows in self._pass_on_inputs().items():
                self._notes[server]["inputs"] += rows
            self._notes[int(self._seats["server"][player.slot])][note] += player.session
            del self._by_avatar[player.avatar]
        player.present = False
        self._logins.forget(player)
        self._seats[player.slot] = 0
        del self.players[player.slot]
        self._free.append(player.slot)
