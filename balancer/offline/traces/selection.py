"""Which rows of a trace count: `--where`, `--from` and `--until`."""

import itertools
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from zonemesh.balancer.offline.traces import headers
from zonemesh.balancer.offline.traces.roles import Roles, find_column
from zonemesh.balancer.offline.traces.trace import SLACK
from zonemesh.errors import InputError
from zonemesh.text import quoted

_CONDITION = re.compile(r"([^=]+?)\s*(!=|==?)(.*)", re.DOTALL)
_MOST_GROUPS = 100


@dataclass(frozen=True)
class Condition:
    """One `--where`: a column has, or lacks, a value. The value `*` stands for any."""

    column: str
    value: str
    negated: bool

    def __str__(self) -> str:
        return f"{self.column}{'!=' if self.negated else '='}{self.value}"


def parse_where(texts: Iterable[str]) -> list[Condition]:
    """Parse `column=value` and `column!=value`; a text may hold several, split by commas."""
    conditions = []
    for item in (item for text in texts for item in re.split(r",(?=[^,=]+=)", text)):
        if not (found := _CONDITION.fullmatch(item.strip())):
            raise InputError(f"write --where COLUMN=VALUE, as in map=desert, not {quoted(item)}")
        conditions.append(Condition(found[1], found[3].strip(" \"'"), found[2] == "!="))
    return conditions


def label_sql(column: str) -> str:
    """The SQL for a cell as a label, such as an id: its text, except that 7.0 is 7."""
    text = f"trim({column}::VARCHAR)"
    return (
        f"CASE WHEN contains({column}::VARCHAR, '.0') OR contains({column}::VARCHAR, ',0') "
        f"THEN regexp_replace({text}, '^(-?[0-9]+)[.,]0$', '\\1') ELSE {text} END"
    )


def where_sql(db: DuckDBPyConnection, roles: Roles, conditions: list[Condition]) -> str:
    """The SQL that is true for the wanted rows of `source`. One column's values are choices."""
    values = defaultdict(list)
    for each in conditions:
        place = find_column(roles.names, each.column)
        if each.value != "*":
            values[place, each.negated].append(each.value)
    tests = ["true"]
    for number, ((place, negated), wanted) in enumerate(values.items()):
        keys = f"[{_match_key_sql('each')} FOR each IN ?::VARCHAR[]]"
        db.execute(f"SET VARIABLE where{number} = {keys}", [wanted])
        cell = _match_key_sql(f"coalesce({label_sql(f'c{place}')}, '')")
        tests.append(f"{'NOT ' * negated}list_contains(getvariable('where{number}'), {cell})")
    return " AND ".join(tests)


def _match_key_sql(text: str) -> str:
    """The SQL for a text as `--where` compares it: in lower case, and with 7.00 as 7."""
    return f"regexp_replace(lower(nfc_normalize({text})), '^(-?[0-9]+)[.]0+$', '\\1')"


def no_match_error(db: DuckDBPyConnection, roles: Roles, conditions: list[Condition]) -> InputError:
    """The error for conditions that keep no row, with the values that there are."""
    held = []
    for name in dict.fromkeys(each.column for each in conditions):
        label = label_sql(f"c{find_column(roles.names, name)}")
        query = (
            f"SELECT DISTINCT {label} AS label FROM source WHERE label <> '' ORDER BY 1 LIMIT 11"
        )
        held.append(f"{name} has {_listing([value for (value,) in db.sql(query).fetchall()])}")
    wanted = " and ".join(map(str, conditions))
    return InputError(f"no row with a position has {wanted}; {'; '.join(held)}")


def span_sql(
    first: float, last: float, unit: float, start: float | None, until: float | None
) -> str:
    """The SQL that is true for times from `start` to `until` seconds after the `first` time."""
    seconds = (last - first) * unit
    if start and start > seconds:
        raise InputError(f"--from {start:g} is past its end: it lasts {seconds:g} s")
    # Times since 1970 are too large to hold a millionth exactly.
    slack = max(SLACK, abs(first) * unit * 1e-15)
    since_first = f"(time - '{first!r}'::DOUBLE) * '{unit!r}'::DOUBLE"
    tests = [f"{since_first} >= {start - slack!r}"] if start else ["true"]
    tests += [f"{since_first} <= {until + slack!r}"] if until is not None else []
    return " AND ".join(tests)


def group_columns(roles: Roles, conditions: list[Condition]) -> list[int]:
    """The columns such as `map` that `--where` does not mention."""
    mentioned = {find_column(roles.names, each.column) for each in conditions}
    return [
        place
        for place, name in enumerate(roles.names)
        if place not in mentioned
        and (place,) not in roles.places.values()
        and (headers.separates_worlds(name) or headers.may_separate_worlds(name))
    ]


def check_one_world(db: DuckDBPyConnection, rows: str, column: str, name: str) -> None:
    """Refuse `rows` (a FROM clause) if the values of a group column put several worlds in them."""
    groups = db.sql(
        f"""SELECT min({column}), approx_count_distinct(id), [min(time), min(x), min(y)],
            [max(time), max(x), max(y)] {rows} AND {column} <> ''
        GROUP BY lower(nfc_normalize({column})) ORDER BY min(rowid) LIMIT {_MOST_GROUPS}"""
    ).fetchall()
    if len(groups) < 2:
        return
    if not headers.separates_worlds(name):
        boxes = [(low, high) for _, avatars, low, high in groups if avatars > 1]
        if not any(_overlap(*pair) for pair in itertools.combinations(boxes, 2)):
            return
    values = [group[0] for group in groups]
    raise InputError(
        f"the column {quoted(name)} has several values ({_listing(values)}), whose avatars would "
        f"share one world; keep one, as with --where {shlex.quote(f'{name}={values[0]}')}, "
        f"or all with --where {shlex.quote(f'{name}=*')}"
    )


def _overlap(one: tuple[list, list], other: tuple[list, list]) -> bool:
    """Whether two boxes in time and space share half of the shorter one along every axis."""
    return all(
        min(high, other_high) - max(low, other_low) >= min(high - low, other_high - other_low) / 2
        for low, high, other_low, other_high in zip(*one, *other, strict=True)
    )


def _listing(values: list[str]) -> str:
    return ", ".join(map(quoted, values[:10])) + (", …" if len(values) > 10 else "")
