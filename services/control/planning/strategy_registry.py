"""The strategies that a balancer can run, and the policies that they are given."""

import dataclasses
import hashlib
import inspect
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.learned.contract import Learned
from zonemesh.balancer.strategies.learned.policy_file import UNTRAINED, check_fit, read_policy
from zonemesh.balancer.strategies.registry import DEFAULT, StrategyLoader, parse
from zonemesh.errors import InputError
from zonemesh.services.control.state.loading import StartupStrategy
from zonemesh.services.control.state.records import StrategyChoice
from zonemesh.world.grid import World

POLICY = "policy"
"""The setting that is a file's path to a strategy, and an uploaded policy's name over REST."""


@dataclasses.dataclass(frozen=True)
class Description:
    """A strategy as operators are shown it. `settings` are the defaults."""

    name: str
    description: str
    settings: dict[str, object]
    available: bool


class StrategyRegistry:
    """Creates the strategies that this balancer knew at start-up. Policies go into `folder`."""

    def __init__(
        self, strategy: str | None, offered: Iterable[str], world: World, folder: Path
    ) -> None:
        """`strategy` and `offered` come from the command line, so they may name any class."""
        name, settings = parse(strategy or DEFAULT)
        offered = list(offered)
        self._loader = StrategyLoader([name, *offered])
        self._world, self._folder = world, folder
        for other in offered:
            self._loader.kind(other)
        self._create_for_world(name, settings)
        policies = {}
        if (path := settings.get(POLICY)) and path != UNTRAINED:
            content = Path(path).expanduser().read_bytes()
            stem = re.sub(r"[^A-Za-z0-9_-]", "-", Path(path).stem)[:40]
            settings[POLICY] = f"{stem}-{sha256(content)[:8]}"
            policies[settings[POLICY]] = content
        choice = StrategyChoice(name=self._loader.canonical(name), settings={**settings})
        self.startup = StartupStrategy(choice, policies, explicit=bool(strategy))

    def create(
        self, choice: StrategyChoice, policies: Mapping[str, bytes]
    ) -> tuple[StrategyChoice, Strategy]:
        """The strategy, and the choice as the loader spells it. No path in it is opened."""
        name, settings = self._loader.canonical(choice.name), dict(choice.settings)
        policy = str(settings.get(POLICY, ""))
        if policy in policies:
            settings[POLICY] = str(self._write_policy(policies[policy]))
        elif policy not in ("", UNTRAINED):
            raise InputError(
                f"no policy is named {policy!r}; upload one with PUT /v1/policies/NAME"
            )
        try:
            strategy = self._create_for_world(name, settings)
        except InputError as error:
            message = str(error).replace(str(settings[POLICY]), policy) if policy else str(error)
            raise InputError(message) from None
        except Exception as error:  # A user's own class may refuse its settings in any way.
            raise InputError(f"{name} refuses these settings: {error}") from error
        typed = {key: policy if key == POLICY else getattr(strategy, key) for key in settings}
        return StrategyChoice(name=name, settings=typed), strategy

    @cached_property
    def descriptions(self) -> list[Description]:
        """This imports every strategy, so call it off the event loop."""
        return [self._describe(name) for name in self._loader.names()]

    def _create_for_world(self, name: str, settings: Mapping[str, object]) -> Strategy:
        strategy = self._loader.create(name, settings)
        if isinstance(strategy, Learned):
            check_fit(strategy.network, self._world)
        return strategy

    def _describe(self, name: str) -> Description:
        try:
            kind = self._loader.kind(name)
            kind()
        except Exception as error:
            return Description(name, str(error), {}, available=False)
        return Description(
            name=name,
            description=(inspect.getdoc(kind) or "").partition("\n")[0],
            settings={f.name: f.default for f in dataclasses.fields(kind) if f.init},
            available=True,
        )

    def _write_policy(self, content: bytes) -> Path:
        """The file is named by its content, so that nothing cached under a path can be stale."""
        path = self._folder / f"{sha256(content)}.json"
        if not path.exists():
            path.write_bytes(content)
        return path


def check_policy(content: bytes, world: World) -> None:
    """Raises InputError unless this is a whole policy file that fits the world."""
    read_policy(content, None, world)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
