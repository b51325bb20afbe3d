from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class PlayerBatch(_message.Message):
    __slots__ = ("gateway", "game", "attached", "detached", "left", "inputs", "events_heard")
    GATEWAY_FIELD_NUMBER: _ClassVar[int]
    GAME_FIELD_NUMBER: _ClassVar[int]
    ATTACHED_FIELD_NUMBER: _ClassVar[int]
    DETACHED_FIELD_NUMBER: _ClassVar[int]
    LEFT_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_HEARD_FIELD_NUMBER: _ClassVar[int]
    gateway: int
    game: str
    attached: bytes
    detached: bytes
    left: bytes
    inputs: bytes
    events_heard: int
    def __init__(self, gateway: _Optional[int] = ..., game: _Optional[str] = ..., attached: _Optional[bytes] = ..., detached: _Optional[bytes] = ..., left: _Optional[bytes] = ..., inputs: _Optional[bytes] = ..., events_heard: _Optional[int] = ...) -> None: ...

class FrameBatch(_message.Message):
    __slots__ = ("server", "sequence", "replaced", "clock", "views", "own", "channels", "entities", "members", "events", "resting")
    SERVER_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    REPLACED_FIELD_NUMBER: _ClassVar[int]
    CLOCK_FIELD_NUMBER: _ClassVar[int]
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    OWN_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    ENTITIES_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    RESTING_FIELD_NUMBER: _ClassVar[int]
    server: int
    sequence: int
    replaced: bytes
    clock: int
    views: bytes
    own: bytes
    channels: bytes
    entities: bytes
    members: bytes
    events: _containers.RepeatedCompositeFieldContainer[EventBlock]
    resting: bool
    def __init__(self, server: _Optional[int] = ..., sequence: _Optional[int] = ..., replaced: _Optional[bytes] = ..., clock: _Optional[int] = ..., views: _Optional[bytes] = ..., own: _Optional[bytes] = ..., channels: _Optional[bytes] = ..., entities: _Optional[bytes] = ..., members: _Optional[bytes] = ..., events: _Optional[_Iterable[_Union[EventBlock, _Mapping]]] = ..., resting: _Optional[bool] = ...) -> None: ...

class EventBlock(_message.Message):
    __slots__ = ("sequence", "clock", "heads", "bodies")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    CLOCK_FIELD_NUMBER: _ClassVar[int]
    HEADS_FIELD_NUMBER: _ClassVar[int]
    BODIES_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    clock: int
    heads: bytes
    bodies: bytes
    def __init__(self, sequence: _Optional[int] = ..., clock: _Optional[int] = ..., heads: _Optional[bytes] = ..., bodies: _Optional[bytes] = ...) -> None: ...

class GhostBatch(_message.Message):
    __slots__ = ("server", "sequence", "wanted_cells", "ghosts", "number", "handed_over", "mail", "wake")
    class GhostsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: bytes
        def __init__(self, key: _Optional[int] = ..., value: _Optional[bytes] = ...) -> None: ...
    class HandedOverEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: bytes
        def __init__(self, key: _Optional[int] = ..., value: _Optional[bytes] = ...) -> None: ...
    SERVER_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    WANTED_CELLS_FIELD_NUMBER: _ClassVar[int]
    GHOSTS_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    HANDED_OVER_FIELD_NUMBER: _ClassVar[int]
    MAIL_FIELD_NUMBER: _ClassVar[int]
    WAKE_FIELD_NUMBER: _ClassVar[int]
    server: int
    sequence: int
    wanted_cells: _containers.RepeatedScalarFieldContainer[int]
    ghosts: _containers.ScalarMap[int, bytes]
    number: int
    handed_over: _containers.ScalarMap[int, bytes]
    mail: bytes
    wake: bool
    def __init__(self, server: _Optional[int] = ..., sequence: _Optional[int] = ..., wanted_cells: _Optional[_Iterable[int]] = ..., ghosts: _Optional[_Mapping[int, bytes]] = ..., number: _Optional[int] = ..., handed_over: _Optional[_Mapping[int, bytes]] = ..., mail: _Optional[bytes] = ..., wake: _Optional[bool] = ...) -> None: ...
