"""The built-in game's inputs as a client packs them, without NumPy."""

import struct

STEER, WALK_TO, GIVE = 1, 2, 3
DIGEST_FACTOR = 16777619

_INPUT = struct.Struct("<IfffI")
_INPUT_WORDS = struct.Struct("<5I")

STARTING_COINS = 100


def steer(x: float, y: float) -> bytes:
    """Keep walking at this velocity, in units a second."""
    return _INPUT.pack(STEER, x, y, 0, 0)


def walk_to(x: float, y: float, speed: float) -> bytes:
    """Walk straight to this point, and stop there."""
    return _INPUT.pack(WALK_TO, x, y, speed, 0)


def give(avatar: int) -> bytes:
    """Give a coin. Nothing changes hands if there is none left, or `avatar` is out of view."""
    return _INPUT.pack(GIVE, 0, 0, 0, avatar)


def digest_after(digest: int, body: bytes) -> int:
    """The digest once one more input has been applied."""
    for word in _INPUT_WORDS.unpack(body):
        digest = (digest ^ word) * DIGEST_FACTOR & 0xFFFFFFFF
    return digest
