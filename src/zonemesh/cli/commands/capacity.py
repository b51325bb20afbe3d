import click

from zonemesh.cli.options.game import game_option, view_limit_option


@click.command()
@click.option(
    "--in-view", type=click.IntRange(1, 5000), default=20, help="Others that a typical player sees."
)
@click.option(
    "--share",
    type=click.FloatRange(0.05, 1),
    default=0.5,
    help="How much of a core a full server may use. The rest absorbs bursts.",
)
@click.option(
    "--bot",
    envvar="ZONEMESH_BOT",
    help="module:function, which turns a view into an input. By default inputs are all zeros.",
)
@game_option
@view_limit_option
def command(in_view: int, share: float, bot: str | None, game: str, view_limit: int) -> None:
    """Measure the capacity to give a cell server here."""
    from zonemesh.loadgen.batch_bots import BatchBots
    from zonemesh.plugins import load_object
    from zonemesh.services.cell.capacity import Trial, measure_capacity
    from zonemesh.services.protocol.layout import load_game
    from zonemesh.services.runtime import event_loop
    from zonemesh.world.grid import World

    def tell(trial: Trial) -> None:
        figures = f"{trial.players:>7,} players, load {trial.load:>9,.0f}"
        click.echo(f"{figures}: {trial.share:.0%} of a core", err=True)

    rules = load_game(game)
    bots = BatchBots(rules(World()), load_object(bot, "bot")).choose_inputs if bot else None
    trial = event_loop.run(measure_capacity(rules, view_limit, in_view, share, bots, tell))
    capacity = float(f"{trial.capacity(share):.2g}")
    players = float(f"{trial.players * capacity / trial.load:.2g}")
    click.echo(
        f"With {share:.0%} of a core, a cell server sustains about {players:,.0f} players who each "
        f"see {in_view} others. Gateways need cores of their own.\n\n"
        f"    zonemesh cell --capacity {capacity:.0f}"
    )
