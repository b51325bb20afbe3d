"""A player of Pasture that barks once among the sheep: python dog.py [ws://127.0.0.1:8002]"""

import math
import sys

from zonemesh.client import BlockingClient

SHEEP = 1


def look(dog: BlockingClient) -> str:
    sheep = [each for each in list(dog.entities.values()) if each.fields["kind"] == SHEEP]
    near = sum(math.dist((dog.me.x, dog.me.y), (each.x, each.y)) < 15 for each in sheep)
    return f"{dog.me.barks} barks, {near} sheep within 15"


url = sys.argv[1] if sys.argv[1:] else "ws://127.0.0.1:8002"
with BlockingClient(url, spawn=(375, 375)) as dog:
    print(look(dog))
    dog.send(bark=1)
    dog.applied()
    began = dog.session.frame.tick
    dog.until(lambda: dog.session.frame.tick > began + 30)
    print(look(dog))
