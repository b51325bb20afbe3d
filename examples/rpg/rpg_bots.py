"""A bot and an audit: zonemesh chaos --game rpg:Rpg --bot rpg_bots:bot --audit rpg_bots:audit"""

import math

import rpg


def bot(view, random):
    """Picks up loot, trades, chats and fights. Returns an input's fields, or None for no input."""
    me = view.me

    def distance(entity):
        return math.hypot(entity.x - me.x, entity.y - me.y)

    def nearest(kind):
        found = (entity for entity in view.entities.values() if entity.kind == kind)
        return min(found, key=distance, default=None)

    def aim(entity):
        return entity.x - me.x, entity.y - me.y

    loot, monster, hero, luck = *map(nearest, ("loot", "monster", "avatar")), random.random()
    if loot and distance(loot) < rpg.Rpg.reach:
        return {"action": rpg.GRAB}
    if luck < 0.05:
        return {"action": rpg.SELL, "number": random.randint(1, 4)}
    if luck < 0.15 and hero and hero.price:
        return {"action": rpg.BUY, "target": hero.id, "number": hero.price}
    if luck < 0.16:
        return {"action": rpg.SAY, "text": "Gems for sale!"}
    if luck < 0.6 and (foe := monster or hero):
        return {"action": rpg.SHOOT, "aim": aim(foe)}
    if loot:
        return {"action": rpg.WALK, "aim": aim(loot)}
    if luck > 0.95:
        return {"action": rpg.WALK, "aim": (random.gauss(), random.gauss())}
    return None


def audit(saved):
    """Returns a complaint unless the coins and gems in a snapshot are all that were ever made."""
    for goods, at_start in (("coins", rpg.STARTING_COINS), ("gems", rpg.STARTING_GEMS)):
        made = at_start * len(saved["avatar"]) + int(saved["monster"][f"minted_{goods}"].sum())
        held = sum(
            int(rows[goods].sum()) for rows in saved.values() if goods in (rows.dtype.names or ())
        )
        if held != made:
            return f"{made} {goods} were made, but {held} exist"
    return None
