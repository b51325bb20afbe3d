"""A cell server's batch of writes, and Redis's answer. lua/write.lua carries it out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from zonemesh.arrays import EntityIds, StructArray
from zonemesh.services.store.scripts import DONE, FENCED, REWOUND, WAIT

NO_IDS = np.zeros(0, np.uint32)

Action = Literal["send", "create", "publish", "set_aside_entity", "set_aside_message"]
BatchKind = Literal["write", "settle", "reclaim"]


class Write(NamedTuple):
    """Records of one kind. The last of them go to the owners in `targets`; the rest stay."""

    records: StructArray
    targets: EntityIds

    @property
    def moves(self) -> StructArray:
        return self.records[len(self.records) - len(self.targets) :]


class Effect(NamedTuple):
    """An action for each row. It commits only together with the record of that row's author.

    An author that has no record, such as 0, sets no condition.
    """

    action: Action
    rows: StructArray
    authors: EntityIds


class Written(NamedTuple):
    """Redis's answer to a batch."""

    fenced: bool = False
    rewound: bool = False
    """Redis has forgotten a batch that it had confirmed, and did not run this one."""
    landed: int = 0
    """The counter of the last earlier batch that wrote anything."""
    last_stamp: int = 0
    lost: EntityIds = NO_IDS
    """The entities that are not the server's."""
    moved: EntityIds = NO_IDS
    """Those that it gave up. A move to a server that is not live is only a checkpoint."""
    pending: Sequence[bytes] = ()
    """The records that it owns and that are new to it, have mail, or were asked about."""
    mail: Sequence[bytes] = ()
    """The oldest messages in their mailboxes."""
    to_wake: Sequence[int] = ()
    """Other servers for which this batch left messages or entities."""


@dataclass(frozen=True, eq=False)
class Batch:
    """A cell server's writes.

    A "settle" batch is empty, and makes the fate of all earlier ones final. A "reclaim" batch
    writes records back after Redis has lost data.
    """

    script: ClassVar[str] = "write"
    generation: str
    server: int
    counter: int
    kind: BatchKind
    confirmed: int
    """The counter of the last batch that Redis is known to have written."""
    last_stamp: int
    """The highest session or message stamp known to the server. Redis gives out higher ones."""
    now: float
    schema: str
    writes: Sequence[Write] = ()
    effects: Sequence[Effect] = ()

    def arguments(self) -> list[Any]:
        arguments = [self.generation, self.server, self.counter, self.kind]
        arguments += [self.confirmed, self.last_stamp, self.now, self.schema]
        sections: list[Any] = [*(("write", *write) for write in self.writes), *self.effects]
        for action, rows, numbers in sections:
            arguments += [action, rows.itemsize, rows.tobytes(), numbers.tobytes()]
        return arguments

    def read(self, answer: list[Any]) -> Written | None:
        """None if Redis asks to wait."""
        if answer[0] == WAIT:
            return None
        if answer[0] != DONE:
            return Written(answer[0] == FENCED, answer[0] == REWOUND)
        _, landed, last_stamp, lost, moved, *lists = answer
        lost, moved = np.frombuffer(lost, "<u4"), np.frombuffer(moved, "<u4")
        return Written(False, False, landed, last_stamp, lost, moved, *lists)
