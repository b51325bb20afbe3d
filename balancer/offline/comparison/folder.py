"""The folder that a comparison's files go to."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile

from zonemesh.balancer.offline.comparison.exports import as_csv, as_json
from zonemesh.balancer.offline.comparison.results import Comparison
from zonemesh.errors import InputError
from zonemesh.text import writing

JSON, CSV, HTML, CHARTS = "results.json", "runs.csv", "report.html", "charts"
_OUR_CHART = re.compile(r"\d{2,}-.*-(waste|trade-off|over-time|regions|sweep)\.svg")


@contextlib.contextmanager
def output_folder(folder: Path, sources: Iterable[object]) -> Iterator[Path]:
    """Prove a folder writable before the work starts, and remove it if it was made in vain."""
    written = [(folder / name).resolve() for name in (JSON, CSV, HTML)]
    for path in (Path(each) for each in sources if isinstance(each, str | Path)):
        if path.resolve() in written:
            raise InputError(f"--out would overwrite {path}")
        if path.is_dir() and path.resolve() in written[0].parents:
            raise InputError(f"the results would become part of the trace {path}; change --out")
    is_new = not folder.exists()
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    try:
        yield folder
    finally:
        if is_new:
            with contextlib.suppress(OSError):  # it is not empty
                folder.rmdir()


def write_files(comparison: Comparison, folder: Path) -> None:
    """Write the results, the report and its charts, in place of any earlier ones."""
    from zonemesh.balancer.offline.comparison.report import render_report  # loads Matplotlib

    def write(name: str, text: str, encoding: str = "utf-8") -> None:
        with writing(folder / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding, "replace", newline="")

    write(JSON, as_json(comparison))
    # Excel reads a CSV file as UTF-8 only if it starts with a byte-order mark.
    write(CSV, as_csv(comparison), "utf-8-sig")
    page, charts = render_report(comparison)
    write(HTML, page)
    for path in (folder / CHARTS).glob("*.svg"):
        if _OUR_CHART.fullmatch(path.name):
            path.unlink()
    for chart in charts:
        write(f"{CHARTS}/{chart.file}", chart.svg)
