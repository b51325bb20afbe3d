"""A gateway's logic, with no sockets or clocks: messages in, messages out.

It keeps each input until it is durable, and follows an avatar to whoever sends the highest version
of its view. Whatever is lost on the way shows as a stall or a silence, and is asked for again.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from zonemesh.arrays import Int64Array, StructArray
from zonemesh.game.contract import Game
from zonemesh.game.rulebook import Rulebook
from zonemesh.rows import take_rows
from zonemesh.services.gateway.admission import Admission, AdmissionPolicy
from zonemesh.services.gateway.encoder import Encoder
from zonemesh.services.gateway.inputs import OVER_RATE, REDIS_AWAY, Inputs
from zonemesh.services.gateway.lookups import Lookups
from zonemesh.services.gateway.outgoing import Outgoing
from zonemesh.services.gateway.players import (
    ABOVE_ALL_VERSIONS,
    SESSION_SLOT,
    UNKNOWN,
    Connection,
    Player,
    judge_views,
)
from zonemesh.services.protocol import player as protocol
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.mesh_rows import SESSION, SESSION_BYTES
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.player import ProtocolError, Refusal
from zonemesh.services.protocol.records import NO_OWNER, SET_ASIDE
from zonemesh.services.protocol.stubs.mesh_pb2 import FrameBatch, PlayerBatch
from zonemesh.services.store.accounts import Admissions, Admitted, Kick, key_of
from zonemesh.services.store.avatars import Claimed, Claims

_SILENT_SECONDS = 0.8
"""With no view for so long, a session looks for its avatar in Redis."""
_UNCHECKED = 256
"""Inputs that come one by one are checked once a tick, or when there are so many."""


class Gateway:
    """The players at one gateway, each in a numbered slot."""

    def __init__(
        self,
        game: Game,
        max_players: int,
        random_bytes: Callable[[int], bytes] = os.urandom,
        policy: AdmissionPolicy | None = None,
    ) -> None:
        self.plan: Plan | None = None
        self.counts: Counter[str] = Counter()
        """What has happened, for whoever reports it and clears it."""
        self.players: dict[int, Player] = {}
        self.last_kick = 0
        """The number of the last kick that every player here has been checked against."""
        layout, self.tick_rate = Layout(type(game)), game.tick_rate
        self.message = layout.input["message"]
        """The layout of an INPUT."""
        self._slots = np.zeros(max_players, SESSION_SLOT)
        rulebook = Rulebook(game)
        self._lookups = Lookups(rulebook, self.refuse)
        policy = policy or AdmissionPolicy(needs_login=rulebook.overrides(0, "login"))
        self._admission = Admission(policy, self._on_admitted, self.refuse, random_bytes)
        self.take_logins = self._admission.take_logins
        self.finish_login = self._admission.finish_login
        self._inputs = Inputs(self._slots, layout.input, game.tick_rate)
        self._encoder = Encoder(game, layout, self._slots)
        self._free: list[int] = []
        self._by_avatar: dict[int, Player] = {}
        self._unchecked: list[tuple[int, bytes]] = []
        self._departed: list[tuple[Player, str]] = []
        self._batches: dict[int, PlayerBatch] = defaultdict(PlayerBatch)
        self._call: Claims | Admissions | None = None
        self._generation: str | None = None
        self._ticks = self.slots_used = 0

    @property
    def refusal_if_full(self) -> str | None:
        is_full = not self._free and self.slots_used == len(self._slots)
        return f"this gateway holds {len(self._slots)} players" if is_full else None

    def warm_up(self) -> None:
        """Runs every kernel once, so that none is compiled during play."""
        self.on_frame_batch(FrameBatch())
        self.receive_many(np.zeros(0, np.int64), np.zeros(0, self.message))
        self._encoder.warm_up()

    def open(self, connection: Connection, address: str | None = None) -> Player | None:
        """Gives a connection a slot, or refuses it. `address` is for the limits on joining."""
        if reason := self.refusal_if_full:
            self.counts["refused"] += 1
            connection.refuse(Refusal.FULL, reason)
            return None
        if not self._free:
            self._free, self.slots_used = [self.slots_used], self.slots_used + 1
        player = Player(connection, self._free.pop(), address)
        self.players[player.slot] = player
        return player

    def receive(self, player: Player, message: bytes) -> None:
        """Takes any bytes from a player."""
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
        """Takes messages of an INPUT's size from players that have been welcomed."""
        self._check_inputs()
        self.counts["inputs"] += len(slots)
        for slot, offence in self._inputs.admit(slots, messages, self._ticks):
            if player := self.players.get(slot):
                self.refuse(player, *self._inputs.refusals[offence])

    def count_message(self, player: Player) -> None:
        """Counts a ping or the like against the player's rate."""
        if not self._inputs.is_within_rate(player.slot, self._ticks):
            self.refuse(player, *self._inputs.refusals[OVER_RATE])

    def allow_for_stall(self, seconds: float) -> None:
        """The gateway missed so many seconds of ticks, and lawful inputs may have piled up."""
        self._inputs.allow_for_stall(self._slots[: self.slots_used], seconds)

    def set_blocked(self, player: Player, blocked: bool) -> None:
        """While its socket is full, a player's views are skipped. Its events are not."""
        self._slots["blocked"][player.slot] = blocked

    def refuse(self, player: Player, code: Refusal, reason: str) -> None:
        if player.present:
            cause = "redis_away" if reason == REDIS_AWAY else code.name
            self.counts[cause if player.welcomed else "refused"] += 1
            self._forget(player, "left" if code in (Refusal.KICKED, Refusal.BANNED) else "detached")
            player.connection.refuse(code, reason)

    def close(self, player: Player, *, goodbye: bool = False, cause: str = "left") -> None:
        """The player's connection has ended."""
        if player.present:
            self.counts[cause] += player.welcomed
            self._forget(player, "left" if goodbye else "detached")

    def kick(self, after: int, kicks: Sequence[Kick]) -> None:
        """Takes in the kicks above number `after`. Each ends a player admitted before it."""
        if kicks and self.last_kick == after:
            self.last_kick = kicks[-1].number
        latest = {kick.avatar: kick for kick in kicks}
        for player in list(self.players.values()) if latest else ():
            kick = latest.get(player.avatar)
            is_admitted = player.session or player.kicks_before is not None
            if kick and is_admitted and kick.number > (player.kicks_before or 0):
                self.refuse(player, kick.code, kick.reason)

    def next_claims(self) -> Claims | Admissions | None:
        """What to ask Redis now. `on_store_reply` must follow each call."""
        if self._call or not self.plan:
            return None
        if self._generation != self.plan.generation:
            self._generation, self.last_kick = self.plan.generation, 0
            self._admission.restore(self.players.values())
        self._call = self._lookups.next_call(self.plan, self._slots)
        self._call = self._call or self._admission.next_call(self.plan.generation)
        return self._call

    def on_store_reply(self, reply: Claimed | Admitted | None) -> None:
        """Takes in the answer to the last call; None if none came."""
        call, self._call = self._call, None
        if isinstance(call, Admissions):
            assert not isinstance(reply, Claimed)
            self._admission.on_reply(reply)
            return
        assert not isinstance(reply, Admitted)
        for player, head, session, version_seen in self._lookups.on_reply(reply):
            exists, is_vouched = head["id"] != 0, player.kicks_before is not None
            is_own = exists and (is_vouched or head["key"] == key_of(player.token))
            if player.wish is not None and not is_own:
                if exists:
                    player.token = self._admission.new_token()
                self._lookups.look_up(player, at_once=False)
            elif not is_own:
                self.refuse(player, Refusal.UNKNOWN_TOKEN, "no avatar has this token")
            elif head["owner"] == SET_ASIDE:
                reason = "the game failed on this avatar; it is kept until an operator releases it"
                self.refuse(player, Refusal.SET_ASIDE, reason)
            elif head["version"] < version_seen:
                self.refuse(player, Refusal.RESUME, "the avatar's latest owner was lost")
            else:
                self._attach(player, head, session)

    def on_frame_batch(self, batch: FrameBatch) -> list[Outgoing]:
        """Returns the frames to send, in order. Raises ValueError for a malformed batch."""
        for session, slot, _ in np.frombuffer(batch.replaced, SESSION).tolist():
            if slot in self.players and self._slots["session"][slot] == session:
                self._replace(self.players[slot])
        views = self._encoder.view_layout.read(batch)
        heard = batch.server, batch.sequence, self._ticks
        verdicts, first = judge_views(self._slots, views.heads, *heard)
        for slot in first.tolist():
            player = self.players[slot]
            player.welcomed = True
            player.connection.send(self._encoder.welcome(player))
        if (is_unknown := verdicts == UNKNOWN).any():
            sessions = take_rows(views.heads, is_unknown)[list(SESSION.names or ())].astype(SESSION)
            self._batches[batch.server].detached += sessions.tobytes()
        frames = self._encoder.encode(batch, views, verdicts, self._ticks)
        self.counts["frames"] += sum(len(outgoing.slots) for outgoing in frames)
        return frames + self._encoder.take_events()

    def tick(self) -> list[Outgoing]:
        """Once a tick, just before the cell servers'. Returns the frames to send, in order."""
        self._ticks += 1
        self._admission.tick(1 / self.tick_rate)
        self._lookups.tick()
        events = self._encoder.events
        for server, sequence in events.order.tick().items():
            self._batches[server].events_heard = sequence
        frames = self._encoder.take_events()
        self.counts["events"], events.delivered = self.counts["events"] + events.delivered, 0
        if not (self.players or self._departed):
            return []
        self._check_inputs()
        slots = self._slots[: self.slots_used]
        for server, rows in self._inputs.outgoing(slots, self._ticks).items():
            self._batches[server].inputs += rows
        self._free_slots()
        silent_since = self._ticks - round(_SILENT_SECONDS * self.tick_rate)
        for slot in np.flatnonzero(slots["heard"] <= silent_since).tolist():
            if slots["session"][slot]:
                self._lookups.look_up(self.players[slot])
            slots["heard"][slot] = self._ticks
        return frames + self._encoder.signs_of_life(slots, self._ticks)

    def batches(self) -> dict[int, PlayerBatch]:
        """What there is to send, by incarnation."""
        batches, self._batches = dict(self._batches), defaultdict(PlayerBatch)
        return batches

    def _take_join(self, player: Player, message: bytes) -> None:
        if player.has_joined:
            raise ProtocolError("wait for WELCOME")
        player.has_joined, join = True, protocol.decode_join(message)
        self._slots["deltas"][player.slot] = join.version == protocol.DELTAS_VERSION
        self._admission.begin(player, join)

    def _on_admitted(self, player: Player) -> None:
        if player.kicks_before is not None:
            # A kick that came while this answer was on its way is read again.
            self.last_kick = min(self.last_kick, player.kicks_before)
        self._lookups.look_up(player)

    def _check_inputs(self) -> None:
        if self._unchecked:
            (slots, messages), self._unchecked = zip(*self._unchecked, strict=True), []
            self.receive_many(np.array(slots), np.frombuffer(b"".join(messages), self.message))

    def _attach(self, player: Player, head: np.void, session: int) -> None:
        """Redis has said where the player's avatar is."""
        slot = self._slots[player.slot]
        if not player.session:
            if earlier := self._by_avatar.get(player.avatar):
                self._replace(earlier)
            self.counts["resumed" if player.wish is None else "joined"] += 1
            self._by_avatar[player.avatar], player.wish = player, None
            slot["session"], slot["avatar"] = session, player.avatar
            player.session = SESSION_BYTES.pack(session, player.slot, player.avatar)
            self._encoder.start(player)
        slot["heard"] = self._ticks
        if head["session"] > slot["session"]:
            self._replace(player)
        elif head["owner"] == NO_OWNER:
            tried, player.absent_at = player.absent_at, (int(head["version"]), int(head["cell"]))
            self._lookups.look_up(player, at_once=tried != player.absent_at)
        elif head["version"] >= slot["version"]:
            slot["server"] = head["owner"]
            self._batches[int(head["owner"])].attached += player.session

    def _replace(self, player: Player) -> None:
        self.refuse(player, Refusal.REPLACED, "this avatar was joined again elsewhere")

    def _forget(self, player: Player, note: str) -> None:
        """Its slot stays until the next tick, to send its last inputs on; but it gets no frames."""
        player.present, self._slots["version"][player.slot] = False, ABOVE_ALL_VERSIONS
        self._lookups.forget(player)
        self._encoder.stop(player)
        self._departed.append((player, note))
        del self.players[player.slot]
        if player.session:
            del self._by_avatar[player.avatar]

    def _free_slots(self) -> None:
        for player, note in self._departed:
            if player.session:
                batch = self._batches[int(self._slots["server"][player.slot])]
                setattr(batch, note, getattr(batch, note) + player.session)
            self._slots[player.slot] = np.zeros((), SESSION_SLOT)
            self._free.append(player.slot)
        self._departed.clear()
