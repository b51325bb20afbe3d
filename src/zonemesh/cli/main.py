"""The `zonemesh` command: every module in `commands` that defines `command`."""

import importlib
import pkgutil
import sys
from pathlib import Path

import click

from zonemesh.cli import commands
from zonemesh.errors import InputError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="zonemesh")
def cli() -> None:
    """One seamless game world on many servers."""


def main() -> None:
    """Run the command line. A user's mistake ends in one line, not a traceback."""
    # Last on the path, so that `module:Class` finds a user's file, which can shadow nothing.
    sys.path.append(str(Path.cwd()))
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        if hasattr(module, "command"):
            cli.add_command(module.command, found.name)
    try:
        cli(prog_name="zonemesh")
    except InputError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
