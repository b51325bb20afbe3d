from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class PlayerBatch(_message.Message):
    __slots__ = ("gateway", "game", "attached", "detached", "left", "inputs")
    GATEWAY_FIELD_NUMBER: _ClassVar[int]
    GAME_FIELD_NUMBER: _ClassVar[int]
    ATTACHED_FIELD_NUMBER: _ClassVar[int]
    DETACHED_FIELD_NUMBER: _ClassVar[int]
    LEFT_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    gateway: int
    game: str
    attached: bytes
    detached: bytes
    left: bytes
    inputs: bytes
    def __init__(self, gateway: _Optional[int] = ..., game: _Optional[str] = ..., attached: _Optional[bytes] = ..., detached: _Optional[bytes] = ..., left: _Optional[bytes] = ..., inputs: _Optional[bytes] = ...) -> None: ...

class FrameBatch(_message.Message):
    __slots__ = ("server", "sequence", "addresses", "frames", "replaced")
    SERVER_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    ADDRESSES_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    REPLACED_FIELD_NUMBER: _ClassVar[int]
    server: int
    sequence: int
    addresses: bytes
    frames: bytes
    replaced: bytes
    def __init__(self, server: _Optional[int] = ..., sequence: _Optional[int] = ..., addresses: _Optional[bytes] = ..., frames: _Optional[bytes] = ..., replaced: _Optional[bytes] = ...) -> None: ...

class GhostBatch(_message.Message):
    __slots__ = ("server", "sequence", "ghosts", "wanted_cells", "handed_over")
    SERVER_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    GHOSTS_FIELD_NUMBER: _ClassVar[int]
    WANTED_CELLS_FIELD_NUMBER: _ClassVar[int]
    HANDED_OVER_FIELD_NUMBER: _ClassVar[int]
    server: int
    sequence: int
    ghosts: bytes
    wanted_cells: _containers.RepeatedScalarFieldContainer[int]
    handed_over: bytes
    def __init__(self, server: _Optional[int] = ..., sequence: _Optional[int] = ..., ghosts: _Optional[bytes] = ..., wanted_cells: _Optional[_Iterable[int]] = ..., handed_over: _Optional[bytes] = ...) -> None: ...

class Nothing(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
