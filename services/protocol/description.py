"""A game's types as JSON, from which a client learns them in WELCOME."""

from typing import Any

import numpy as np

from zonemesh.game.catalog import catalog_of
from zonemesh.game.contract import Game
from zonemesh.game.walls import needs_double_positions
from zonemesh.services.protocol.player import input_limits
from zonemesh.services.protocol.views import ViewLayout

_PLAIN_TYPES = {"b1", "f2", "f4", "f8", *(f"{sign}{size}" for sign in "iu" for size in "1248")}


def describe_game(game: Game) -> dict[str, Any]:
    """All of a WELCOME that is the same for every player."""
    catalog, (input_rate, input_burst) = catalog_of(type(game)), input_limits(game.tick_rate)
    layout = ViewLayout(catalog)
    return {
        "tick_rate": game.tick_rate,
        "input_rate": input_rate,
        "input_burst": input_burst,
        "view_radius": float(game.world.view_radius),
        "precision": float(game.precision) if game.precision else None,
        "position": position_type(game),
        "input": _describe_record(game.input),
        "own": _describe_record(layout.own_fields),
        "kinds": [
            {"name": kind.name, **_describe_record(fields)}
            for kind, fields in zip(catalog.kinds, layout.kind_fields, strict=True)
        ],
        "events": [{"name": event.name, **_describe_record(event.dtype)} for event in game.events],
    }


def position_type(game: Game) -> str:
    """How a DELTA holds a coordinate: "varint", "f4" or "f8"."""
    if game.precision:
        return "varint"
    sizes = [kind.state[axis].itemsize for kind in catalog_of(type(game)).kinds for axis in "xy"]
    return "f8" if max(sizes) > 4 or needs_double_positions(game.world) else "f4"


def _describe_record(record: np.dtype) -> dict[str, Any]:
    places: Any = record.fields
    fields = [
        {
            "name": name,
            "type": _describe_type(record[name].base),
            "shape": list(record[name].shape),
            "offset": places[name][1],
            "size": record[name].itemsize,
        }
        for name in record.names or ()
    ]
    return {"size": record.itemsize, "fields": fields}


def _describe_type(dtype: np.dtype) -> str | dict[str, Any]:
    if dtype.names is not None:
        return _describe_record(dtype)
    order, name = dtype.str[0], dtype.str[1:]
    if order != ">" and (name in _PLAIN_TYPES or dtype.kind in "SU"):
        return name
    return f"V{dtype.itemsize}"
