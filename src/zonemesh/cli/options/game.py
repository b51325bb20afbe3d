"""The options on the game that `cell`, `gateway` and `capacity` share."""

import click

from zonemesh.cli.options.services import setting

game_option = setting(
    "--game",
    default="zonemesh:Walkers",
    help="The rules, as module:Class; the same for all cell servers and gateways.",
)
view_limit_option = setting(
    "--view-limit",
    type=click.IntRange(1),
    default=100,
    help="The most others that a player is shown, nearest first.",
)
