"""What is said about a trace once it is read: two lines of summary, and doubts about its ids."""

from zonemesh.balancer.offline.traces.axes import Projection
from zonemesh.balancer.offline.traces.headers import UNITS, usual_role
from zonemesh.balancer.offline.traces.roles import Roles
from zonemesh.balancer.offline.traces.selection import Condition
from zonemesh.balancer.offline.traces.trace import Trace
from zonemesh.errors import InputError
from zonemesh.text import quoted


def summarise(
    trace: Trace,
    label: str,
    roles: Roles,
    unit: float,
    projection: Projection | None,
    conditions: list[Condition],
) -> tuple[str, str]:
    """The columns and unit, then the duration, avatars, extent and typical speed."""
    names = {role: roles.name(role) for role in roles.places}
    if not roles.table.has_header:
        names |= {
            role: f"column {places[0] + 1}"
            for role, places in roles.places.items()
            if places[0] < roles.table.width
        }
    order = [role for role in ("time", "id", "x", "y", "cost") if role in names]
    parts = [
        ", ".join(f"{role}={names[role]}" for role in order),
        "times are dates or clock times" if trace.is_dated else f"unit={_unit_text(unit)}",
        *([projection.description] if projection else []),
        *([f"where {' and '.join(map(str, conditions))}"] if conditions else []),
    ]
    (left, bottom), (right, top) = (map(_short, corner) for corner in (trace.low, trace.high))
    in_metres = projection and "metres" in projection.description
    speed = f"typical speed {_short(trace.speed, 3)} {'m/s' if in_metres else 'a second'}"
    return (
        f"Read {label}: {'; '.join(parts)}",
        f"{_short(trace.seconds)} s, {trace.ids:,} avatar{'s' * (trace.ids != 1)}, "
        f"{trace.rows:,} rows; x {left} to {right}, y {bottom} to {top}; {speed}",
    )


def check_ids(trace: Trace, roles: Roles) -> list[str]:
    """Refuse ids that do not follow one avatar each. Returns notes on lesser faults."""
    name, columns = quoted(roles.name("id")), roles.columns
    if trace.seconds and not trace.interval and columns.check:
        others = [place for place in roles.unused if usual_role(roles.names[place]) == "id"]
        option = roles.option_for(id=others[0]) if others else "id=NAME in --columns"
        raise InputError(
            f"no id in the column {name} has rows at two times, so nobody would move; name the "
            f"avatars' column with {option}, or add check=no if this one is right"
        )
    count, distance = int(trace.clashes[0]), trace.clashes[1]
    if not count:
        return []
    # Rounded times give clashes close together. Far apart, they are different avatars.
    is_distant = distance / count > trace.sample.std(axis=0).max() / 4
    if count > trace.rows / 100 and is_distant and columns.check:
        other = "file" if roles.table.is_folder else "COLUMN"
        raise InputError(
            f"{count:,} of {trace.rows:,} rows put one id in two distant places at one time. If "
            f"ids repeat between rounds, keep one with --where {other}=VALUE; if between teams, "
            f"join two columns with id={other}+{roles.name('id')} in --columns. "
            "Or has a spreadsheet cut them short? With check=no, the last row counts"
        )
    return [f"Rows that give an id a second position at the same time: {count:,}. The last counts."]


def _unit_text(unit: float) -> str:
    if name := next((name for name, seconds in UNITS.items() if seconds == unit), None):
        return name
    return f"1/{1 / unit:g} s" if unit < 1 else f"{unit:g} s"


def _short(number: float, digits: int = 5) -> str:
    """A number to so many digits, or to the last whole one."""
    return f"{number:.0f}" if abs(number) >= 10**digits - 1 else f"{number + 0.0:.{digits}g}"
