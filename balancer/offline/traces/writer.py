"""Movement written as a trace, a frame at a time."""

import csv
import itertools
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from xopen import xopen

from zonemesh.balancer.offline.traces.columns import ROLES
from zonemesh.errors import InputError


class TraceWriter:
    """CSV, or TSV for a name with .tsv; compressed if the name ends in .gz, .zst, .xz or .bz2."""

    def __init__(self, path: Path, with_costs: bool = False) -> None:
        self.with_costs = with_costs
        suffixes = [suffix.lower() for suffix in Path(path).suffixes]
        if suffixes[-1:] in ([".parquet"], [".zip"], [".xlsx"]):
            raise InputError(f"cannot write {suffixes[-1]}; name the trace .csv, .csv.gz or .tsv")
        try:
            self._file = xopen(path, "wt", threads=0, newline="")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        separator = "\t" if ".tsv" in suffixes else ","
        self._rows = csv.writer(self._file, delimiter=separator, lineterminator="\n")
        self._rows.writerow([*ROLES, "cost"] if with_costs else ROLES)

    def write(self, time: float, ids: ArrayLike, xy: ArrayLike, costs: ArrayLike = ()) -> None:
        """Writes one frame. `costs` count only in a file with costs."""
        numbers = [*np.reshape(xy, (-1, 2)).T, *([np.asarray(costs)] if self.with_costs else [])]
        columns = ([f"{value:.9g}" for value in column.tolist()] for column in numbers)
        times = itertools.repeat(f"{time:.16g}")
        self._rows.writerows(zip(times, np.asarray(ids).tolist(), *columns, strict=False))
        self._file.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
