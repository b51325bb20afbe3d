"""A small action RPG: zonemesh up --game rpg:Rpg

Heroes shoot monsters and each other, pick up loot, sell gems, chat and sneak. Coins and gems move
only inside messages between saved entities, so no failure doubles or loses any.
"""

import hashlib

import numpy as np

from zonemesh import GUEST, Event, Game, Kind, LoginRefused, Message, channel, on

WALK, SHOOT, GRAB, SELL, BUY, SNEAK, SAY, JOIN_GUILD, SAY_TO_GUILD = range(1, 10)
STARTING_COINS, STARTING_GEMS = 20, 1
POSITION = [("x", "f4"), ("y", "f4")]
GOODS = [("coins", "u4"), ("gems", "u4")]

Hit = Message("hit", damage="i2", attacker="u4")
Claim = Message("claim")
Order = Message("order", coins="u4")
Goods = Message("goods", coins="u4", gems="u4")

Hurt = Event("hurt", damage="i2", attacker="u4")
Said = Event("said", name="S16", text="S80", to_guild="?")
Got = Event("got", coins="u4", gems="u4")
TooLate = Event("too_late")


def xy(rows):
    return np.column_stack([rows["x"], rows["y"]]).astype(float)


def length(vectors):
    return np.hypot(vectors[:, 0], vectors[:, 1])


def unit(vectors):
    return vectors / np.maximum(length(vectors), 1e-9)[:, None]


def is_alive(rows):
    return rows["health"] > 0


class Arrow(Kind):
    """Flies straight until it hits something or falls."""

    state = np.dtype([*POSITION, ("velocity", "f4", 2), ("archer", "u4"), ("flight", "f4")])
    defaults = {"flight": 0.6}
    saved = False
    speed, damage, reach = 40.0, 20, 1.2

    def step(self, states, scene):
        spent = self.walls.move(states, states["velocity"] * scene.seconds)
        for target in (Monster, Rpg):
            arrows, victims = scene.nearest(
                target, self.reach, who=~spent, where=is_alive, skip=states["archer"]
            )
            scene.send(Hit, arrows, victims, damage=self.damage, attacker=states["archer"][arrows])
            spent[arrows] = True
        scene.remove(spent | scene.count_down("flight"))


class Loot(Kind):
    """Goes to the first hero who claims it, or after a while back to whoever dropped it."""

    state = np.dtype([*POSITION, *GOODS, ("source", "u4"), ("lifetime", "f4")])
    visible = ("coins", "gems")
    defaults = {"lifetime": 30.0}

    def step(self, states, scene):
        old = scene.count_down("lifetime")
        scene.send(Goods, old, states["source"], coins=states["coins"], gems=states["gems"])
        scene.remove(old)

    @on(Claim)
    def hand_over(self, states, claims, scene):
        scene.reply(Goods, coins=states["coins"], gems=states["gems"])
        scene.remove()  # Any later claim goes back to its sender.


class Monster(Kind):
    """Chases and bites the nearest hero. Once killed, it drops loot and respawns at home."""

    state = np.dtype(
        [
            *POSITION,
            ("home", "f4", 2),
            ("health", "i2"),
            ("next_bite", "f4"),
            ("respawn", "f4"),
            ("minted_coins", "u4"),
            ("minted_gems", "u4"),
        ]
    )
    visible = ("health",)
    defaults = {"health": 40}
    count, speed, sight, reach, damage = 500, 5.0, 20.0, 2.0, 5

    def characters(self):
        corners = np.reshape(self.world.box, (2, 2))
        states = self.new_states(np.random.default_rng(0).uniform(*corners, (self.count, 2)))
        states["home"] = xy(states)
        return states

    def step(self, states, scene):
        reborn = scene.count_down("respawn")
        states["health"][reborn] = self.defaults["health"]
        states["x"][reborn], states["y"][reborn] = states["home"][reborn].T

        alive, goals = is_alive(states), states["home"].astype(float)
        hunters, prey = scene.nearest(Rpg, self.sight, who=alive, where=lambda h: ~h["sneaking"])
        goals[hunters] = xy(prey)
        way = goals - xy(states)
        far = length(way) > self.reach
        self.walls.move(states, unit(way) * ((alive & far) * self.speed * scene.seconds)[:, None])

        scene.count_down("next_bite")
        bites = ~far[hunters] & (states["next_bite"][hunters] == 0)
        biters = hunters[bites]
        scene.send(Hit, biters, prey[bites], damage=self.damage, attacker=scene.ids[biters])
        states["next_bite"][biters] = 1.0

    def hidden(self, entities, watchers):
        return ~is_alive(entities)

    @on(Hit)
    def take_hit(self, states, hits, scene):
        alive = is_alive(states)
        states["health"][alive] -= hits["damage"][alive]
        scene.emit(Hurt, alive, damage=hits["damage"], attacker=hits["attacker"])
        killed = alive & ~is_alive(states)
        luck = scene.random(killed, 2)
        coins, gems = 1 + (5 * luck[:, 0]).astype("u4"), luck[:, 1] < 0.3
        scene.create(Loot, killed, coins=coins, gems=gems, source=scene.ids)
        states["minted_coins"][killed] += coins
        states["minted_gems"][killed] += gems
        states["respawn"][killed] = 5.0

    @on(Goods)
    def take_back(self, states, goods, scene):
        states["minted_coins"] -= goods["coins"]
        states["minted_gems"] -= goods["gems"]


class Rpg(Game):
    """The heroes."""

    tick_rate = 20
    precision = 1 / 32
    kinds = {"monster": Monster, "loot": Loot, "arrow": Arrow}
    events = (Hurt, Said, Got, TooLate)

    state = np.dtype(
        [
            *POSITION,
            *GOODS,
            ("name", "S16"),
            ("velocity", "f4", 2),
            ("health", "i2"),
            ("next_shot", "f4"),
            ("next_words", "f4"),
            ("price", "u4"),  # of one gem; 0 is not for sale
            ("guild", "u4"),
            ("sneaking", "?"),
        ]
    )
    input = np.dtype(
        [("action", "u4"), ("aim", "f4", 2), ("target", "u4"), ("number", "u4"), ("text", "S80")]
    )
    visible = ("name", "health", "price")
    secret = ("sneaking", "guild")
    own = ("name", "health", "coins", "gems", "price", "guild", "sneaking")
    defaults = {"health": 100, "coins": STARTING_COINS, "gems": STARTING_GEMS}
    reach = 4.0

    def login(self, credentials):
        """The same "name:passphrase" gives the same hero. A real game would ask its own service."""
        if not credentials:
            return GUEST
        name, _, passphrase = credentials.partition(b":")
        if not (name.isalnum() and len(name) <= 16 and passphrase):
            raise LoginRefused("log in as name:passphrase, with a name of 1 to 16 letters")
        digest = hashlib.scrypt(passphrase, salt=name, n=2**14, r=8, p=1, dklen=16)
        return f"{name.decode()}#{digest.hex()}"

    def spawn(self, wishes, accounts):
        names = [account.partition("#")[0] or "guest" for account in accounts]
        return self.new_states(wishes, name=names)

    def on_login(self, states, scene):
        scene.record("login", name=states["name"])

    def channels(self, states):
        return [channel("guild", states["guild"])]

    def hidden(self, entities, watchers):
        friends = (entities["guild"] != 0) & (entities["guild"] == watchers["guild"])
        return entities["sneaking"] & ~friends & (length(xy(entities) - xy(watchers)) > self.reach)

    def apply(self, states, inputs, scene):
        action, aim = inputs["action"], unit(inputs["aim"].astype(float))
        states["velocity"][action == WALK] = aim[action == WALK] * self.speed_limit
        for chosen, field in ((SELL, "price"), (JOIN_GUILD, "guild"), (SNEAK, "sneaking")):
            states[field][action == chosen] = inputs["number"][action == chosen]

        shoots = (action == SHOOT) & (states["next_shot"] == 0) & aim.any(axis=1)
        scene.create(Arrow, shoots, velocity=aim * Arrow.speed, archer=scene.ids)
        states["next_shot"][shoots], states["sneaking"][shoots] = 0.4, False

        grabbers, loot = scene.nearest(Loot, self.reach, who=action == GRAB)
        scene.send(Claim, grabbers, loot)

        # The coins leave with the order. The seller answers with a gem, or with the coins.
        buys = (action == BUY) & (states["coins"] >= inputs["number"])
        if buys.any():
            buys &= scene.in_view(states, inputs["target"])
            states["coins"][buys] -= inputs["number"][buys]
            scene.send(Order, buys, inputs["target"], coins=inputs["number"])

        speaks = ((action == SAY) | (action == SAY_TO_GUILD)) & (states["next_words"] == 0)
        if speaks.any():
            words = {"name": states["name"], "text": inputs["text"]}
            guild = channel("guild", states["guild"])
            scene.emit(Said, speaks & (action == SAY), **words)
            scene.emit(Said, speaks & (action != SAY), channel=guild, to_guild=True, **words)
            states["next_words"][speaks] = 0.5

    def step(self, states, scene):
        pace = scene.driven * np.where(states["sneaking"], 0.5, 1.0)
        self.walls.move(states, states["velocity"] * (pace * scene.seconds)[:, None])
        scene.count_down("next_shot")
        scene.count_down("next_words")

    @on(Hit)
    def take_hit(self, states, hits, scene):
        states["health"] -= hits["damage"]
        scene.emit(Hurt, damage=hits["damage"], attacker=hits["attacker"])
        beaten = ~is_alive(states)
        dropped = states["coins"] // 2 * beaten
        states["coins"] -= dropped
        scene.create(Loot, dropped > 0, coins=dropped, source=scene.ids)
        states["health"][beaten] = self.defaults["health"]

    @on(Order)
    def sell(self, states, orders, scene):
        sold = (states["gems"] > 0) & (states["price"] > 0) & (orders["coins"] == states["price"])
        states["gems"] -= sold
        states["coins"] += orders["coins"] * sold
        scene.reply(Goods, coins=orders["coins"] * ~sold, gems=sold)
        scene.record("sale", sold, buyer=scene.senders, price=states["price"])

    @on(Order, returned=True)
    def refund(self, states, orders, scene):
        states["coins"] += orders["coins"]

    @on(Goods)
    @on(Goods, returned=True)
    def take_goods(self, states, goods, scene):
        states["coins"] += goods["coins"]
        states["gems"] += goods["gems"]
        scene.emit(Got, to=scene.ids, coins=goods["coins"], gems=goods["gems"])

    @on(Claim, returned=True)
    def miss_loot(self, states, claims, scene):
        scene.emit(TooLate, to=scene.ids)
