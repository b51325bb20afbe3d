"""Flattens the nested values of JSON and Parquet into plain columns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from duckdb import DuckDBPyRelation

from zonemesh.balancer.offline.traces.headers import usual_role

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

_VECTOR_NAMES = ("pos", "position", "loc", "location", "coords", "coordinates", "xy", "xyz")


def flattened(relation: DuckDBPyRelation) -> tuple[DuckDBPyRelation, list[str]]:
    """A relation with no nesting, and its columns' names.

    `{"pos": {"x": 1}}` and `{"pos": [1, 2]}` both give `pos.x`. A list of objects that have a
    position, such as the players of one frame, gives a row for each.
    """
    columns = [
        (name, _identifier(name), kind)
        for name, kind in zip(relation.columns, relation.types, strict=True)
    ]
    leaves = [leaf for column in columns for leaf in _leaves(*column)]
    crowd = next((leaf for leaf in leaves if _is_crowd(leaf[2])), None)
    if crowd is None:
        chosen = ", ".join(f"{sql} AS c{place}" for place, (_, sql, _) in enumerate(leaves))
        return relation.select(chosen), [name for name, _, _ in leaves]
    leaves.remove(crowd)
    members = list(_leaves("", "_member", _items(crowd[2])))
    own = {usual_role(name) for name, _, _ in members}
    # An id or a position outside the list is the frame's or the ball's, not a player's.
    outer = [leaf for leaf in leaves if usual_role(leaf[0]) not in own - {None}]
    chosen = ", ".join(f"{sql} AS c{place}" for place, (_, sql, _) in enumerate(outer + members))
    unnested = relation.select(f"*, unnest({crowd[1]}) AS _member")
    return unnested.select(chosen), [name for name, _, _ in outer + members]


def as_text_type(kind: DuckDBPyType) -> str:
    """The same shape with text for every value, so that DuckDB guesses no date's format."""
    if kind.id == "struct":
        fields = (f"{_identifier(name)} {as_text_type(child)}" for name, child in _fields(kind))
        return f"STRUCT({', '.join(fields)})"
    return f"{as_text_type(_items(kind))}[]" if kind.id == "list" else "VARCHAR"


def _leaves(name: str, sql: str, kind: DuckDBPyType) -> Iterator[tuple[str, str, DuckDBPyType]]:
    """The name, SQL and type of each value inside a column."""
    prefix = f"{name}." if name else ""
    is_vector = name.rpartition(".")[2].casefold() in _VECTOR_NAMES
    if kind.id == "struct":
        for key, child in _fields(kind):
            yield from _leaves(prefix + key, f"({sql}).{_identifier(key)}", child)
    elif kind.id in ("list", "array") and is_vector and _items(kind).id != "struct":
        for index, axis in enumerate("xyz", 1):
            yield prefix + axis, f"{sql}[{index}]", _items(kind)
    else:
        yield name, sql, kind


def _is_crowd(kind: DuckDBPyType) -> bool:
    if kind.id != "list" or _items(kind).id != "struct":
        return False
    return {"x", "y"} <= {usual_role(name) for name, _, _ in _leaves("", "", _items(kind))}


def _fields(kind: DuckDBPyType) -> list[tuple[str, DuckDBPyType]]:
    return [(name, child) for name, child in kind.children if isinstance(child, type(kind))]


def _items(kind: DuckDBPyType) -> DuckDBPyType:
    return _fields(kind)[0][1]


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
