"""Made-up messages of the built-in game, with exact positions."""

import json
import struct


def _record(*names):
    fields = [{"name": n, "type": "u4", "shape": [], "offset": 4 * i} for i, n in enumerate(names)]
    return {"name": "Walkers", "size": 4 * len(names), "fields": fields}


def welcome(applied=0, avatar=7):
    game = {"tick_rate": 10, "input_rate": 60, "input_burst": 300, "view_radius": 30}
    types = {"input": _record(*"abcde"), "own": _record("coins", "digest"), "kinds": [_record()]}
    own = {"avatar": avatar, "applied": applied, "token": "11" * 20}
    rest = {"position": "f4", "precision": None, "events": []}
    return b"\5" + json.dumps(game | types | own | rest).encode()


def delta(*operations, version=1, applied=0, durable=0):
    return bytes([6, 2, 7, version, applied, durable]) + b"".join(operations)


def enter(handle, avatar, x, *fields):
    return struct.pack(f"<BBIff{len(fields)}I", 4 * handle + 2, 0, avatar, x, 0, *fields)


def change_digest(digest):
    return struct.pack("<BBI", 1, 2, digest)
