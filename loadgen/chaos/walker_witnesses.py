"""Witnesses of the built-in game: they walk, give coins, and check coins and views."""

import math

from zonemesh.client.session import Point
from zonemesh.game import walkers_codec as codec
from zonemesh.loadgen.api import Api
from zonemesh.loadgen.chaos.checks import wait_until_passes
from zonemesh.loadgen.chaos.witnesses import Witness, Witnesses
from zonemesh.loadgen.walker import WalkerSession

GIFT_CHANCE = 0.4
TURN_CHANCE = 0.1
_VIEW_MARGIN = 0.1
"""Positions are rounded on the wire, so this close to the view radius either answer is right."""


class WalkerWitnesses(Witnesses):
    """While `idle`, they stand still and give nothing."""

    async def check_world(self, api: Api) -> None:
        await wait_until_passes(self.check_coins)
        await wait_until_passes(self.check_views)
        await super().check_world(api)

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

    def _new_session(self, spawn: Point) -> WalkerSession:
        return WalkerSession(spawn)

    def _choose_input(self, witness: Witness) -> bytes:
        if self.idle:
            return codec.steer(0, 0)
        # A coin given to a stranger would be missing from the count.
        known = [avatar for avatar in witness.session.entities if avatar in self._avatars]
        if known and self._random.random() < GIFT_CHANCE:
            self.gifts += 1
            return codec.give(self._random.choice(known))
        if self._random.random() < TURN_CHANCE:
            witness.goal = self._random_place()
        # A speed of its own makes each input unlike the others in the digest.
        speed = self._world.view_radius * self._random.uniform(0.25, 0.5)
        return codec.walk_to(*witness.goal, speed)
