"""Sessions that speak version 1 of the protocol, in which each frame is a whole and exact view."""

from zonemesh.game import walkers_codec as codec
from zonemesh.loadgen.session import CheckedSession
from zonemesh.loadgen.walker import WalkerSession
from zonemesh.services.protocol import player as protocol


class WholeViewSession(CheckedSession):
    _rate, _burst = 54, 150

    def join(self):
        self.welcomed = False
        return protocol.encode_join(self.token, *self.spawn)

    def receive(self, message):
        decoded = protocol.decode(message)
        if isinstance(decoded, protocol.Welcome):
            self._forget_until(decoded.applied)
            self.avatar, self.token, self.welcomed = decoded.avatar, decoded.token, True
            self.durable = self._sent = decoded.applied
            self._report(self._check_welcome())
            return None
        assert self.welcomed
        self.frame = decoded
        self._forget_until(decoded.durable)
        self.notify("frame", decoded)
        return decoded


class WholeViewWalker(WholeViewSession, WalkerSession):
    @property
    def own(self):
        return codec.own(self.frame)
