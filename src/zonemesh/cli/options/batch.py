"""What long offline commands share: lists of strategies, processes, and a progress bar."""

import re
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout

import click

jobs_option = click.option(
    "--jobs", "-j", type=click.IntRange(1, 512), help="Processes.  [default: one for each core]"
)
first_seed_option = click.option(
    "--seed", "first_seed", type=click.IntRange(0), default=0, help="The first seed."
)


def strategy_texts(values: Iterable[str]) -> list[str]:
    """The strategies in repeated or comma-separated options, where settings have commas too."""
    # A comma followed by a bare key= goes on with the settings of the strategy before it.
    texts = (text.strip() for value in values for text in re.split(r",(?!\s*\w+\s*=)", value))
    return list(dict.fromkeys(filter(None, texts)))


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Shows the share done on standard error, and sends anything printed meanwhile there too."""
    if not sys.stderr.isatty():
        with redirect_stdout(sys.stderr):
            yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    # With soft wrapping, a long comment stays on one line.
    bar = Progress(console=Console(stderr=True, soft_wrap=True), transient=True)
    with bar, redirect_stdout(sys.stderr):
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)


def exit_cleanly_on_sigterm() -> None:
    """Have SIGTERM unwind the running command, so that a trace's temporary files are removed."""
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, before))
