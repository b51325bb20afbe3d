"""Opens a file, a folder or a data frame as the DuckDB view `source`.

The view has the columns c0, c1 and so on, then `surplus` (any cell beyond the last column) and
`part` (the number of the row's file).
"""

import glob
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from zonemesh.balancer.offline.traces.delimited import Layout
from zonemesh.balancer.offline.traces.files import Copy, copy_table, files_in, trace_name
from zonemesh.balancer.offline.traces.headers import folded
from zonemesh.balancer.offline.traces.nesting import as_text_type, flattened
from zonemesh.errors import InputError
from zonemesh.text import quoted

FILE_COLUMN = "file"
"""In a folder, the column that holds each row's file name."""
_SPARE_COLUMNS = 2
"""Room for empty cells that a spreadsheet leaves at the end of a row."""
_PARTITION = re.compile(r"(?:^|/)(\w+)=([^/]*)(?=/)")
"""A folder such as `match=7`, in which Spark and Polars keep one value of a column."""


@dataclass(frozen=True)
class Table:
    """What is known about the view `source`."""

    names: list[str]
    """The header, or the columns' numbers from 1. In a folder, FILE_COLUMN and others follow."""
    width: int
    """How many of the columns are the files' own."""
    has_header: bool
    copies: Sequence[Copy] = ()
    files: Sequence[str] = ()
    """In a folder, the name of each part."""
    notes: list[str] = field(default_factory=list)

    @property
    def is_folder(self) -> bool:
        return bool(self.files)

    @property
    def separator(self) -> str:
        layout = self.copies[0].format if self.copies else None
        return layout.separator if isinstance(layout, Layout) else ""

    def locate(self, part: int, index: int) -> str:
        """Where the user finds a part's row of this index, from 0."""
        copy = self.copies[part] if self.copies else Copy(Path(), "parquet")
        row = f"{'record' if copy.format == 'json' else 'row'} {copy.first_row + index}"
        return f"{self.files[part]}, {row}" if self.is_folder else row


def open_table(
    db: DuckDBPyConnection, source: Any, expected: Collection[str], scratch: Path
) -> Table:
    """Open a Path or a data frame. The user named `expected` columns; copies go to `scratch`."""
    if not isinstance(source, Path):
        return _open_data_frame(db, source, scratch)
    if source.is_dir():
        return _open_folder(db, source, expected, scratch)
    return _open_copies(db, [copy_table(source, scratch / "0", expected)])


def _open_data_frame(db: DuckDBPyConnection, frame: Any, scratch: Path) -> Table:
    if hasattr(type(frame), "lazy"):
        import polars

        # DuckDB would need PyArrow to read a Polars frame in place, and Parquet has no durations.
        as_dates = polars.col(polars.Duration).dt.total_microseconds().cast(polars.Datetime("us"))
        frame.lazy().with_columns(as_dates).sink_parquet(scratch / "0")
        return _open_copies(db, [Copy(scratch / "0", "parquet")])
    # Copied, as DuckDB before 2.0 can fail on a view with a stride.
    frame = (frame.reset_index() if any(frame.index.names) else frame).copy()
    relation, names = flattened(db.from_df(frame))
    relation.select("*, NULL::VARCHAR AS surplus, 0 AS part").create_view("source")
    has_header = not all(name.isdecimal() for name in names)
    return Table(names if has_header else _numbers(len(names)), len(names), has_header)


def _open_folder(
    db: DuckDBPyConnection, folder: Path, expected: Collection[str], scratch: Path
) -> Table:
    paths, others = files_in(folder)
    copies: list[Copy] = []
    kept = []
    for path in paths:
        try:
            if (folder / path).stat().st_size:
                copies.append(copy_table(folder / path, scratch / str(len(copies)), expected))
                kept.append(path)
        except (InputError, OSError) as error:
            raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error
    if not copies:
        raise InputError("its files are empty")
    table = _open_copies(db, copies, "own_columns")
    partitions = [dict(_PARTITION.findall(path.as_posix())) for path in kept]
    added = {FILE_COLUMN: [trace_name(path) for path in kept]}
    for key in {key: None for each in partitions for key in each if key not in table.names}:
        added[key] = [each.get(key, "") for each in partitions]
    selected = ["*"]
    for place, values in enumerate(added.values(), table.width):
        db.execute(f"SET VARIABLE by_file{place} = ?::VARCHAR[]", [values])
        selected.append(f"getvariable('by_file{place}')[part + 1] AS c{place}")
    db.execute(f"CREATE VIEW source AS SELECT {', '.join(selected)} FROM own_columns")
    others = [path for path in others if path.suffix not in (".toml", ".map", ".md")]
    notes = [
        f"Files left out for their suffix: {len(others):,}, such as {quoted(path)}."
        for path in others[:1]
    ]
    return replace(table, names=[*table.names, *added], files=list(map(str, kept)), notes=notes)


def _open_copies(db: DuckDBPyConnection, copies: list[Copy], view: str = "source") -> Table:
    """Read files of one format together, and line the formats up by their columns' names."""
    by_format = defaultdict(list)
    for copy in copies:
        by_format[copy.format].append(glob.escape(str(copy.path)))
    with_header = {not isinstance(each, Layout) or bool(each.header) for each in by_format}
    if len(with_header) > 1:
        raise InputError("some of its files have a header and some have none")
    places: dict[tuple[str, int], int] = {}
    all_names, selects = [], []
    for number, (kind, paths) in enumerate(by_format.items()):
        if isinstance(kind, Layout):
            relation, names = _read_delimited(db, paths, kind)
        else:
            relation, names = _read_nested(db, paths, kind)
        relation.create_view(f"format{number}")
        renamed, keys = [], list(map(folded, names))
        for place, name in enumerate(names):
            key = keys[place], keys[:place].count(keys[place])
            if key not in places:
                places[key] = len(places)
                all_names.append(name)
            renamed.append(f"c{place} AS c{places[key]}")
        part = "parse_filename(copy_path)::INT AS part"
        selects.append(f"SELECT {', '.join(renamed)}, surplus, {part} FROM format{number}")
    db.execute(f"CREATE VIEW {view} AS {' UNION ALL BY NAME '.join(selects)}")
    return Table(all_names, len(all_names), with_header.pop(), copies)


def _read_delimited(
    db: DuckDBPyConnection, paths: list[str], layout: Layout
) -> tuple[DuckDBPyRelation, list[str]]:
    width = layout.width
    relation = db.read_csv(
        paths,
        columns={f"c{place}": "VARCHAR" for place in range(width + _SPARE_COLUMNS)},
        sep=layout.separator,
        quotechar='"',
        escapechar='"',
        header=False,
        auto_detect=False,
        hive_partitioning=False,
        filename="copy_path",
        null_padding=True,
        strict_mode=False,
        # Padding short rows rules out reading in parallel, if a cell holds a line break.
        parallel=False,
    )
    spare = ", ".join(f"nullif(trim(c{width + extra}), '')" for extra in range(_SPARE_COLUMNS))
    header = list(layout.header or ())
    return relation.select(f"*, coalesce({spare}) AS surplus"), header + _numbers(width)[
        len(header) :
    ]


def _read_nested(
    db: DuckDBPyConnection, paths: list[str], kind: str
) -> tuple[DuckDBPyRelation, list[str]]:
    options: dict[str, Any] = {"hive_partitioning": False, "filename": "copy_path"}
    if kind == "parquet":
        listed = ", ".join("'" + path.replace("'", "''") + "'" for path in paths)
        relation = db.sql(
            f"FROM read_parquet([{listed}], union_by_name = true, hive_partitioning = false, "
            "filename = 'copy_path')"
        )
    else:
        # Every record is sampled, as a key may first appear late in a log of mixed events.
        found = db.read_json(
            paths,
            sample_size=-1,
            union_by_name=True,
            map_inference_threshold=-1,
            field_appearance_threshold=0.0,
            hive_partitioning=False,
        )
        types = dict(zip(found.columns, map(as_text_type, found.types), strict=True))
        relation = db.read_json(paths, columns=types, format="auto", **options)
    flat, names = flattened(relation)
    place = names.index("copy_path")
    own = [f"c{each}" for each in range(len(names)) if each != place]
    renamed = ", ".join(f"{column} AS c{index}" for index, column in enumerate(own))
    names.remove("copy_path")
    return flat.select(f"{renamed}, c{place} AS copy_path, NULL::VARCHAR AS surplus"), names


def _numbers(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]
