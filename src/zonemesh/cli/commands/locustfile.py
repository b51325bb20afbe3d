"""`zonemesh locustfile`."""

import click

from zonemesh.loadgen.launch import LOCUSTFILE


@click.command()
@click.argument("name", type=click.Choice(["bots", "replay"]), default="bots")
def command(name: str) -> None:
    """Print the path of the bots' file, or the trace replayer's, for `locust -f`."""
    click.echo(LOCUSTFILE.with_stem(name))
