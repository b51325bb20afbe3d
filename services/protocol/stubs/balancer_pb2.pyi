from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Role(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ROLE_CELL_SERVER: _ClassVar[Role]
    ROLE_GATEWAY: _ClassVar[Role]

class ServerState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SERVER_STATE_ACTIVE: _ClassVar[ServerState]
    SERVER_STATE_DRAINING: _ClassVar[ServerState]
    SERVER_STATE_UNREACHABLE: _ClassVar[ServerState]
ROLE_CELL_SERVER: Role
ROLE_GATEWAY: Role
SERVER_STATE_ACTIVE: ServerState
SERVER_STATE_DRAINING: ServerState
SERVER_STATE_UNREACHABLE: ServerState

class WorldRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class World(_message.Message):
    __slots__ = ("columns", "rows", "cell_size", "view_radius", "origin_x", "origin_y", "ground")
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    CELL_SIZE_FIELD_NUMBER: _ClassVar[int]
    VIEW_RADIUS_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_X_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_Y_FIELD_NUMBER: _ClassVar[int]
    GROUND_FIELD_NUMBER: _ClassVar[int]
    columns: int
    rows: int
    cell_size: float
    view_radius: float
    origin_x: float
    origin_y: float
    ground: Ground
    def __init__(self, columns: _Optional[int] = ..., rows: _Optional[int] = ..., cell_size: _Optional[float] = ..., view_radius: _Optional[float] = ..., origin_x: _Optional[float] = ..., origin_y: _Optional[float] = ..., ground: _Optional[_Union[Ground, _Mapping]] = ...) -> None: ...

class Ground(_message.Message):
    __slots__ = ("width", "height", "walkable")
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    WALKABLE_FIELD_NUMBER: _ClassVar[int]
    width: int
    height: int
    walkable: bytes
    def __init__(self, width: _Optional[int] = ..., height: _Optional[int] = ..., walkable: _Optional[bytes] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("registration", "status", "positions", "entity")
    REGISTRATION_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    ENTITY_FIELD_NUMBER: _ClassVar[int]
    registration: Registration
    status: Status
    positions: Positions
    entity: Entity
    def __init__(self, registration: _Optional[_Union[Registration, _Mapping]] = ..., status: _Optional[_Union[Status, _Mapping]] = ..., positions: _Optional[_Union[Positions, _Mapping]] = ..., entity: _Optional[_Union[Entity, _Mapping]] = ...) -> None: ...

class Registration(_message.Message):
    __slots__ = ("role", "id", "address", "metrics_address", "capacity", "incarnation", "epoch", "soft_borders", "kinds", "layout", "lease")
    class LayoutEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ROLE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    METRICS_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    INCARNATION_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    SOFT_BORDERS_FIELD_NUMBER: _ClassVar[int]
    KINDS_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    role: Role
    id: str
    address: str
    metrics_address: str
    capacity: float
    incarnation: int
    epoch: int
    soft_borders: bool
    kinds: _containers.RepeatedScalarFieldContainer[str]
    layout: _containers.ScalarMap[str, str]
    lease: bytes
    def __init__(self, role: _Optional[_Union[Role, str]] = ..., id: _Optional[str] = ..., address: _Optional[str] = ..., metrics_address: _Optional[str] = ..., capacity: _Optional[float] = ..., incarnation: _Optional[int] = ..., epoch: _Optional[int] = ..., soft_borders: _Optional[bool] = ..., kinds: _Optional[_Iterable[str]] = ..., layout: _Optional[_Mapping[str, str]] = ..., lease: _Optional[bytes] = ...) -> None: ...

class Status(_message.Message):
    __slots__ = ("epoch", "load", "leaving", "unreachable", "generation", "redis_down")
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    LOAD_FIELD_NUMBER: _ClassVar[int]
    LEAVING_FIELD_NUMBER: _ClassVar[int]
    UNREACHABLE_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    REDIS_DOWN_FIELD_NUMBER: _ClassVar[int]
    epoch: int
    load: Load
    leaving: bool
    unreachable: _containers.RepeatedScalarFieldContainer[str]
    generation: str
    redis_down: bool
    def __init__(self, epoch: _Optional[int] = ..., load: _Optional[_Union[Load, _Mapping]] = ..., leaving: _Optional[bool] = ..., unreachable: _Optional[_Iterable[str]] = ..., generation: _Optional[str] = ..., redis_down: _Optional[bool] = ...) -> None: ...

class Load(_message.Message):
    __slots__ = ("cells", "weights", "heads", "pairs", "links", "flows", "busy", "outlook", "owner_counts", "measured")
    CELLS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    HEADS_FIELD_NUMBER: _ClassVar[int]
    PAIRS_FIELD_NUMBER: _ClassVar[int]
    LINKS_FIELD_NUMBER: _ClassVar[int]
    FLOWS_FIELD_NUMBER: _ClassVar[int]
    BUSY_FIELD_NUMBER: _ClassVar[int]
    OUTLOOK_FIELD_NUMBER: _ClassVar[int]
    OWNER_COUNTS_FIELD_NUMBER: _ClassVar[int]
    MEASURED_FIELD_NUMBER: _ClassVar[int]
    cells: _containers.RepeatedScalarFieldContainer[int]
    weights: _containers.RepeatedScalarFieldContainer[float]
    heads: _containers.RepeatedScalarFieldContainer[float]
    pairs: float
    links: CellPairs
    flows: CellPairs
    busy: float
    outlook: Outlook
    owner_counts: OwnerCounts
    measured: MeasuredLoad
    def __init__(self, cells: _Optional[_Iterable[int]] = ..., weights: _Optional[_Iterable[float]] = ..., heads: _Optional[_Iterable[float]] = ..., pairs: _Optional[float] = ..., links: _Optional[_Union[CellPairs, _Mapping]] = ..., flows: _Optional[_Union[CellPairs, _Mapping]] = ..., busy: _Optional[float] = ..., outlook: _Optional[_Union[Outlook, _Mapping]] = ..., owner_counts: _Optional[_Union[OwnerCounts, _Mapping]] = ..., measured: _Optional[_Union[MeasuredLoad, _Mapping]] = ...) -> None: ...

class MeasuredLoad(_message.Message):
    __slots__ = ("costs", "capacity")
    COSTS_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    costs: _containers.RepeatedScalarFieldContainer[float]
    capacity: float
    def __init__(self, costs: _Optional[_Iterable[float]] = ..., capacity: _Optional[float] = ...) -> None: ...

class OwnerCounts(_message.Message):
    __slots__ = ("split_pairs", "forced", "walked")
    SPLIT_PAIRS_FIELD_NUMBER: _ClassVar[int]
    FORCED_FIELD_NUMBER: _ClassVar[int]
    WALKED_FIELD_NUMBER: _ClassVar[int]
    split_pairs: float
    forced: int
    walked: int
    def __init__(self, split_pairs: _Optional[float] = ..., forced: _Optional[int] = ..., walked: _Optional[int] = ...) -> None: ...

class Outlook(_message.Message):
    __slots__ = ("soon", "later_cells", "later_heads")
    SOON_FIELD_NUMBER: _ClassVar[int]
    LATER_CELLS_FIELD_NUMBER: _ClassVar[int]
    LATER_HEADS_FIELD_NUMBER: _ClassVar[int]
    soon: Load
    later_cells: _containers.RepeatedScalarFieldContainer[int]
    later_heads: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, soon: _Optional[_Union[Load, _Mapping]] = ..., later_cells: _Optional[_Iterable[int]] = ..., later_heads: _Optional[_Iterable[float]] = ...) -> None: ...

class CellPairs(_message.Message):
    __slots__ = ("first", "second", "values")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    SECOND_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    first: _containers.RepeatedScalarFieldContainer[int]
    second: _containers.RepeatedScalarFieldContainer[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, first: _Optional[_Iterable[int]] = ..., second: _Optional[_Iterable[int]] = ..., values: _Optional[_Iterable[float]] = ...) -> None: ...

class Positions(_message.Message):
    __slots__ = ("ids", "xy", "kinds")
    IDS_FIELD_NUMBER: _ClassVar[int]
    XY_FIELD_NUMBER: _ClassVar[int]
    KINDS_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[int]
    xy: _containers.RepeatedScalarFieldContainer[float]
    kinds: bytes
    def __init__(self, ids: _Optional[_Iterable[int]] = ..., xy: _Optional[_Iterable[float]] = ..., kinds: _Optional[bytes] = ...) -> None: ...

class Entity(_message.Message):
    __slots__ = ("id", "kind", "fields")
    ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    id: int
    kind: str
    fields: str
    def __init__(self, id: _Optional[int] = ..., kind: _Optional[str] = ..., fields: _Optional[str] = ...) -> None: ...

class Notice(_message.Message):
    __slots__ = ("welcome", "plan", "positions_request", "leader", "fenced", "drain_refused", "fleet_loads", "entity_request")
    WELCOME_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_REQUEST_FIELD_NUMBER: _ClassVar[int]
    LEADER_FIELD_NUMBER: _ClassVar[int]
    FENCED_FIELD_NUMBER: _ClassVar[int]
    DRAIN_REFUSED_FIELD_NUMBER: _ClassVar[int]
    FLEET_LOADS_FIELD_NUMBER: _ClassVar[int]
    ENTITY_REQUEST_FIELD_NUMBER: _ClassVar[int]
    welcome: Welcome
    plan: Plan
    positions_request: PositionsRequest
    leader: str
    fenced: str
    drain_refused: str
    fleet_loads: FleetLoads
    entity_request: EntityRequest
    def __init__(self, welcome: _Optional[_Union[Welcome, _Mapping]] = ..., plan: _Optional[_Union[Plan, _Mapping]] = ..., positions_request: _Optional[_Union[PositionsRequest, _Mapping]] = ..., leader: _Optional[str] = ..., fenced: _Optional[str] = ..., drain_refused: _Optional[str] = ..., fleet_loads: _Optional[_Union[FleetLoads, _Mapping]] = ..., entity_request: _Optional[_Union[EntityRequest, _Mapping]] = ...) -> None: ...

class Welcome(_message.Message):
    __slots__ = ("incarnation", "world")
    INCARNATION_FIELD_NUMBER: _ClassVar[int]
    WORLD_FIELD_NUMBER: _ClassVar[int]
    incarnation: int
    world: World
    def __init__(self, incarnation: _Optional[int] = ..., world: _Optional[_Union[World, _Mapping]] = ...) -> None: ...

class Plan(_message.Message):
    __slots__ = ("epoch", "servers", "owners", "generation", "margin")
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    SERVERS_FIELD_NUMBER: _ClassVar[int]
    OWNERS_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    epoch: int
    servers: _containers.RepeatedCompositeFieldContainer[Server]
    owners: _containers.RepeatedScalarFieldContainer[int]
    generation: str
    margin: float
    def __init__(self, epoch: _Optional[int] = ..., servers: _Optional[_Iterable[_Union[Server, _Mapping]]] = ..., owners: _Optional[_Iterable[int]] = ..., generation: _Optional[str] = ..., margin: _Optional[float] = ...) -> None: ...

class FleetLoads(_message.Message):
    __slots__ = ("incarnations", "loads", "capacities", "pairs", "avatars", "handoff_cost", "by_cost")
    INCARNATIONS_FIELD_NUMBER: _ClassVar[int]
    LOADS_FIELD_NUMBER: _ClassVar[int]
    CAPACITIES_FIELD_NUMBER: _ClassVar[int]
    PAIRS_FIELD_NUMBER: _ClassVar[int]
    AVATARS_FIELD_NUMBER: _ClassVar[int]
    HANDOFF_COST_FIELD_NUMBER: _ClassVar[int]
    BY_COST_FIELD_NUMBER: _ClassVar[int]
    incarnations: _containers.RepeatedScalarFieldContainer[int]
    loads: _containers.RepeatedScalarFieldContainer[float]
    capacities: _containers.RepeatedScalarFieldContainer[float]
    pairs: float
    avatars: float
    handoff_cost: float
    by_cost: bool
    def __init__(self, incarnations: _Optional[_Iterable[int]] = ..., loads: _Optional[_Iterable[float]] = ..., capacities: _Optional[_Iterable[float]] = ..., pairs: _Optional[float] = ..., avatars: _Optional[float] = ..., handoff_cost: _Optional[float] = ..., by_cost: _Optional[bool] = ...) -> None: ...

class Server(_message.Message):
    __slots__ = ("id", "incarnation", "address", "capacity", "state", "soft_borders", "layout_checksum")
    ID_FIELD_NUMBER: _ClassVar[int]
    INCARNATION_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    SOFT_BORDERS_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_CHECKSUM_FIELD_NUMBER: _ClassVar[int]
    id: str
    incarnation: int
    address: str
    capacity: float
    state: ServerState
    soft_borders: bool
    layout_checksum: int
    def __init__(self, id: _Optional[str] = ..., incarnation: _Optional[int] = ..., address: _Optional[str] = ..., capacity: _Optional[float] = ..., state: _Optional[_Union[ServerState, str]] = ..., soft_borders: _Optional[bool] = ..., layout_checksum: _Optional[int] = ...) -> None: ...

class PositionsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class EntityRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: int
    def __init__(self, id: _Optional[int] = ...) -> None: ...

class PulseRequest(_message.Message):
    __slots__ = ("incarnation",)
    INCARNATION_FIELD_NUMBER: _ClassVar[int]
    incarnation: int
    def __init__(self, incarnation: _Optional[int] = ...) -> None: ...

class PulseReply(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
