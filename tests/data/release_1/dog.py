"""A player of Pasture that barks once among the sheep: python dog.py [ws://127.0.0.1:8002]"""

import math
import struct
import sys

import websocket

JOIN, INPUT = struct.Struct("<HHff"), struct.Struct("<HxxI ffI")
FRAME = struct.Struct("<HHIIII ffI")  # the head, then x, y and barks
OTHER = struct.Struct("<I fffB3x")  # id, then x, y, barking and kind, filled up to whole words
SHEEP = 1


def look(connection: websocket.WebSocket) -> str:
    frame = connection.recv()
    *_, x, y, barks = FRAME.unpack_from(frame)
    others = OTHER.iter_unpack(frame[FRAME.size :])
    away = [math.dist((x, y), xy) for _, *xy, _, kind in others if kind == SHEEP]
    return f"{barks} barks, {sum(distance < 15 for distance in away)} sheep within 15"


connection = websocket.create_connection(sys.argv[1] if sys.argv[1:] else "ws://127.0.0.1:8002")
connection.send_binary(JOIN.pack(1, 1, 375, 375))
connection.recv()  # WELCOME
print([look(connection) for _ in range(10)][-1])
connection.send_binary(INPUT.pack(2, 1, 0, 0, 1))
while look(connection).startswith("0 barks"):
    pass
print([look(connection) for _ in range(30)][-1])
connection.close()
