"""The ground plane of a trace: checks that x and y span it, and projects degrees to metres."""

import math
import re
import shlex
from dataclasses import dataclass

import numpy as np
from duckdb import DuckDBPyConnection

from zonemesh.arrays import FloatArray
from zonemesh.balancer.offline.traces import headers
from zonemesh.balancer.offline.traces.ordering import ColumnSample
from zonemesh.balancer.offline.traces.roles import Roles
from zonemesh.errors import InputError
from zonemesh.text import quoted

_FASTEST_IN_DEGREES = 0.002
"""Degrees a second, about an airliner's speed. In any usual unit of length, movers are faster."""


@dataclass(frozen=True)
class Projection:
    """From longitude and latitude (WGS 84) to a plane."""

    crs: str
    description: str

    def apply(self, degrees: FloatArray) -> FloatArray:
        import pyproj  # only traces in degrees pay for it

        try:
            if not pyproj.CRS(self.crs).is_projected:
                raise InputError(f"crs={self.crs} is not a plane; name a projected system")
            transformer = pyproj.Transformer.from_crs("EPSG:4326", self.crs, always_xy=True)
            lon, lat = degrees.T.copy()
            return np.column_stack(transformer.transform(lon, lat, errcheck=True))
        except pyproj.exceptions.ProjError as error:
            raise InputError(f"its positions cannot be projected: {error}") from error


def choose_projection(db: DuckDBPyConnection, rows: str, crs: str | None) -> Projection:
    """The given system, or an equal-area projection around the middle of `rows` (a FROM clause)."""
    if crs:
        return Projection(crs.upper(), f"projected to {crs.upper()}")
    # Longitudes are averaged as directions, as 179 and −179 are neighbours.
    middle = f"SELECT degrees(atan2(avg(sin(radians(x))), avg(cos(radians(x))))), avg(y) {rows}"
    lon, lat = (round(angle, 2) for angle in db.sql(middle).fetchall()[0])
    return Projection(
        f"+proj=laea +lon_0={lon} +lat_0={lat} +datum=WGS84 +units=m",
        f"projected to metres from lon {lon:g}, lat {lat:g}",
    )


def third_axis(roles: Roles, samples: list[ColumnSample]) -> int | None:
    """The unused column that could be an axis: one named as such, or else the next that varies."""
    if roles.degrees:
        return None
    varying = [place for place in roles.unused if place < len(samples) and samples[place].varies]
    later = [place for place in varying if place > roles.places["x"][0]]
    return next(iter(_unused_axes(roles) + later + varying), None)


def check_ground_plane(roles: Roles, third: int, positions: FloatArray) -> None:
    """Refuse x and y if one is constant or a height. `positions` also holds the `third` column."""
    positions = positions[np.isfinite(positions).all(axis=1)]
    if not len(positions):
        return
    low, high = np.quantile(positions, [0.01, 0.99], axis=0, method="nearest")
    x, y, z = high - low
    is_named = third in _unused_axes(roles)
    is_height = y <= x and 2 * y < z if is_named else 10 * y < min(x, z)
    # To name y but not x is to choose among the axes on purpose.
    is_chosen = set(roles.columns.named) & {"x", "y"} == {"y"}
    if not z or (x and y and (is_chosen or not is_height)):
        return
    flat = 0 if not x and y else 1
    axis, other = "xy"[flat], roles.places["xy"[1 - flat]][0]
    spans = (
        f"only spans {low[flat]:g} to {high[flat]:g}"
        if (x, y)[flat]
        else f"is always {low[flat]:g}"
    )
    moved = {axis: third} if is_named else dict(zip("xy", sorted([other, third]), strict=True))
    raise InputError(
        f"{axis} {spans}, while the unused column {quoted(roles.names[third])} spans {low[2]:g} "
        f"to {high[2]:g}, so {axis} seems to be the height; use {roles.option_for(**moved)}. "
        f"If {axis} does lie on the ground, add check=no to --columns"
    )


def check_not_degrees(roles: Roles, positions: FloatArray, speed: float) -> None:
    """Refuse flat positions that have the range and the speed of longitudes and latitudes."""
    reach, extent = np.abs(positions).max(axis=0), np.ptp(positions, axis=0).max()
    is_slow = speed < _FASTEST_IN_DEGREES if speed else 0 < extent < 1
    if not (is_slow and math.sqrt(2) < reach.max() <= 180 and reach.min() <= 90):
        return
    (x,), (y,) = roles.places["x"], roles.places["y"]
    options = [roles.option_for(lon=x, lat=y)] * bool(reach[1] <= 90)
    options += [roles.option_for(lon=y, lat=x)] * bool(reach[0] <= 90)
    raise InputError(
        f"positions such as {positions[0, 0]:g}, {positions[0, 1]:g} that change so little look "
        f"like degrees; say which is the longitude, with {' or '.join(options)}. "
        "If they are lengths, add check=no to --columns"
    )


def placeholder_notes(roles: Roles, positions: FloatArray) -> list[str]:
    """A note if rows at a point such as 0, 0 or -9999, -9999 lie far from all the others."""
    x, y = positions.T
    values, counts = np.unique(x[x == y], return_counts=True)
    if not len(values) or not 1 < counts.max() < len(positions) / 2:
        return []
    value = values[counts.argmax()]
    others = positions[(positions != value).any(axis=1)]
    if not 0 < np.ptp(others, axis=0).max() < np.abs(others - value).max(axis=1).min():
        return []
    condition = shlex.quote(f"{roles.name('x')}!={value:.15g}")
    return [
        f"{counts.max() / len(positions):.1%} of the rows are at exactly {value:g}, {value:g}, far "
        f"from all others. If that stands for no position, add --where {condition}."
    ]


def _unused_axes(roles: Roles) -> list[int]:
    """The unused columns named like x's with another axis, as `head_z` is, or else as z."""

    def stem(name: str) -> str:
        return re.sub("[xyz]", "", name.casefold())

    # pandas and R save row numbers in a column with no name, which R later renames to X.
    not_axes = ("", headers.folded(roles.name("x")))
    names = {place: roles.names[place] for place in roles.unused}
    names = {place: name for place, name in names.items() if headers.folded(name) not in not_axes}
    siblings = [place for place in names if stem(names[place]) == stem(roles.name("x"))]
    return siblings + [place for place in names if headers.usual_role(names[place]) == "z"]
