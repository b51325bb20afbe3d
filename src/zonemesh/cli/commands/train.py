"""`zonemesh train`: a policy for `ppo`, `ppo-walker` or `anneal`, from scenarios or traces."""

import math
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from zonemesh.balancer.learning import config as choices
from zonemesh.balancer.learning.config import Material, TrainingConfig
from zonemesh.balancer.offline.scenarios.registry import is_scenario
from zonemesh.cli.options import cases as options
from zonemesh.errors import InputError

if TYPE_CHECKING:
    from zonemesh.balancer.learning.run import Run

_BASELINES = ("static", "progrega", "kdtree")
_BARS = "▁▂▃▄▅▆▇█"
_CURVE_WIDTH = 40
_INTERRUPTED = 130


def _choice(name: str, values: tuple[str, ...], text: str) -> Any:
    kind = click.Choice(values, case_sensitive=False)
    return click.option(name, type=kind, default=values[0], help=text)


@click.command()
@click.argument("sources", metavar="[TRACE|SCENARIO]...", nargs=-1)
@_choice("--strategy", choices.STRATEGIES, "The strategy that the policy is for.")
@_choice("--algorithm", choices.ALGORITHMS, "RLlib's PPO or DQN, an evolution strategy or TD3.")
@click.option(
    "--steps", type=click.IntRange(1), default=TrainingConfig.steps, help="Steps to train for."
)
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0)
@click.option("--out", type=click.Path(path_type=Path), default="policy", help="A new folder.")
@click.option("--resume", type=click.Path(path_type=Path), help="Go on with the run in a folder.")
@click.option("--start-from", help="A policy file to improve, or `shipped`.  [default: untrained]")
@click.option(
    "--imitation-steps",
    type=click.IntRange(0, 1_000_000),
    default=TrainingConfig.imitation_steps,
    help="Steps in which a new ppo policy first imitates anneal.",
)
@options.world_option
@options.step_option
@options.gap_option
@options.every_option
@options.columns_option
@options.where_option
@options.from_option
@options.until_option
@options.interpolate_option
@click.option(
    "--cases", type=click.IntRange(1), default=Material.cases, help="Cases made from scenarios."
)
@click.option("--learning-rate", type=float, help="[default: the algorithm's usual one]")
@_choice("--schedule", choices.SCHEDULES, "How the learning rate falls.")
@_choice("--observation", choices.OBSERVATIONS, "What the walker sees.")
@_choice(
    "--invalid-actions", choices.INVALID_ACTIONS, "How the walker's invalid steps are handled."
)
@click.option(
    "--reward",
    default="",
    help="The walker's penalties to change, from "
    + ",".join(f"{name}={size:g}" for name, size in choices.REWARD_TERMS.items()),
)
@click.option("--population", type=click.IntRange(2, 64), default=5, help="Policies to evolve.")
@click.option(
    "--env-runners",
    type=click.IntRange(0, 1024),
    help="Other processes that play episodes.  [default: none; 2 with --ray-address]",
)
@click.option("--ray-address", help="An existing Ray cluster, as host:port.")
def command(out: Path, resume: Path | None, ray_address: str | None, **settings: Any) -> None:
    """Train a policy, and evaluate it on movement that it has not seen.

    With no trace or scenario, ppo and anneal's tuner train on a mix of crowds, maps, grids and
    fleets, and ppo-walker in its paper's setting. Ctrl-C saves the run for --resume.
    """
    from zonemesh.balancer.learning.trainers.ray_session import ray_session, require_training_extra

    require_training_extra()
    from zonemesh.balancer.learning.run import Run

    if resume:
        _refuse_changes()
    click.echo("Preparing the cases to train on", err=True)
    run = Run.resumed(resume) if resume else Run.new(out, _training_config(settings, ray_address))
    if run.config.imitates and not resume:
        with progress_bar("Imitating anneal") as progress:
            run.imitate(progress)
    if run.steps < run.config.steps:
        with ray_session(ray_address, run.config.env_runners):
            _train(run)
    if run.steps < run.config.steps:
        click.echo(
            f"Saved at {run.steps:,} steps. Go on with: zonemesh train --resume {run.folder}"
        )
        sys.exit(_INTERRUPTED)
    _show_curve(run)
    _show_held_out(run)
    click.echo(f"\nUse it with: --strategy {run.config.strategy}:policy={run.policy_path}")


def _refuse_changes() -> None:
    context = click.get_current_context()
    for name in context.params.keys() - {"resume", "ray_address"}:
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise InputError("--resume goes on with the run's own settings; give it no others")


def _training_config(settings: dict[str, Any], ray_address: str | None) -> TrainingConfig:
    settings = {"env_runners": 2 if ray_address else 0} | options.typed_by_user(settings)
    # A run that is resumed may have another working folder.
    settings["sources"] = [
        source if is_scenario(source) else _absolute(source)
        for source in settings.get("sources", ())
    ]
    for name in settings.keys() & {"world", "start_from"}:
        settings[name] = _absolute(settings[name])
    return TrainingConfig.from_flat(settings)


def _absolute(name: str | Path) -> str:
    return str(Path(name).absolute() if Path(name).is_file() else name)


@contextmanager
def _ctrl_c() -> Iterator[threading.Event]:
    """Notes the first Ctrl-C, so that an update is never cut short. A second one interrupts."""
    pressed = threading.Event()

    def note(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    previous = signal.signal(signal.SIGINT, note)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, previous)


def _train(run: "Run") -> None:
    with (
        _ctrl_c() as pressed,
        progress_bar("Training") as progress,
        closing(run.train()) as points,
    ):
        for point in points:
            reward = "" if math.isnan(point["reward"]) else f", reward {point['reward']:.3f}"
            progress(run.steps / run.config.steps, f"{run.steps:,} steps{reward}")
            if pressed.is_set():
                break


@contextmanager
def progress_bar(title: str) -> Iterator[Any]:
    """A function of the share done and a note. It draws a bar, or logs each twentieth."""
    from rich.console import Console
    from rich.progress import Progress

    console, logged = Console(stderr=True), set()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=1)

        def update(share: float, note: str = "") -> None:
            bar.update(task, completed=share, description=f"{title} {note}")
            if not console.is_terminal and int(share * 20) not in logged:
                logged.add(int(share * 20))
                click.echo(f"{title} {min(share, 1):4.0%} {note}", err=True)

        yield update


def _show_curve(run: "Run") -> None:
    import numpy as np

    rewards = [point["reward"] for point in run.curve if not math.isnan(point["reward"])]
    if rewards:
        means = [part.mean() for part in np.array_split(rewards, min(len(rewards), _CURVE_WIDTH))]
        heights = np.interp(means, (min(means), max(means)), (0, len(_BARS) - 1))
        bars = "".join(_BARS[round(height)] for height in heights)
        click.echo(f"Reward {means[0]:.3f} {bars} {means[-1]:.3f}  ({run.folder / 'curve.csv'})")


def _show_held_out(run: "Run") -> None:
    from zonemesh.balancer.learning.data import held_out_cases
    from zonemesh.balancer.learning.evaluation import PAPER_DIVISIONS, divisions, wastes
    from zonemesh.balancer.strategies.learned.policy_file import load_policy

    config = run.config
    policies = {
        "trained": load_policy(run.policy_path),
        "imitation" if config.imitates else "at first": run.policy(run.initial_layers),
    }
    if config.strategy == "ppo-walker" and config.material.is_built_in:
        click.echo(f"\nMeans of {PAPER_DIVISIONS} held-out divisions")
        _print_row("", ["fragments", "groups", "peak", "unused"])
        for label, policy in policies.items():
            _print_row(label, [f"{value:.3f}" for value in vars(divisions(policy)).values()])
        return
    click.echo("\nWaste on held-out movement")
    _print_row("", [*policies, *_BASELINES])
    gain = 0.0
    for case in held_out_cases(config.material):
        options.tell_about(case)
        row = wastes(case, [*policies.values()], _BASELINES)
        _print_row(case.name, [f"{each:.3f}" for each in row])
        gain += row[1] - row[0]
    if gain < 0:
        click.echo("It did better here before training. Try more movement, or more --steps.")


def _print_row(label: str, cells: list[str]) -> None:
    click.echo(f"{label:<24}" + "".join(f"{cell:>10}" for cell in cells))
