from os import PathLike

from torch import Tensor

version: str
with_cuda: bool
layer_saved_spare_bytes: int

def set_kernel(name: str | None) -> None: ...
def set_scratch_limit(bytes: int | None) -> None: ...
def attention_forward(q: Tensor, k: Tensor, v: Tensor, problem: object, out: Tensor) -> None: ...
def attention_backward(
    dout: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    problem: object,
    dq: Tensor,
    dk: Tensor,
    dv: Tensor,
    drab: Tensor | None,
) -> None: ...
def layer_saved_row_bytes(arguments: object, on_gpu: bool, /) -> int: ...
def layer_forward(arguments: object, saved: Tensor, out: Tensor, /) -> None: ...
def layer_backward(
    arguments: object, saved: Tensor, dout: Tensor, dinput: Tensor, dweights: object, /
) -> None: ...

class Lookup: ...

class Table:
    def __init__(self, anchor: Tensor, settings: object, /) -> None: ...
    def look_up(self, ids: Tensor, training: bool, out: Tensor, /) -> Lookup: ...
    def update(self, lookup: Lookup, gradients: Tensor, control: Tensor, /) -> None: ...
    def prefetch(self, ids: Tensor, /) -> None: ...
    def counts(self) -> tuple[int, int, int, int]: ...
    def export_state(self) -> dict[str, Tensor]: ...
    def import_state(self, state: dict[str, Tensor], /) -> None: ...
    @staticmethod
    def empty_state() -> dict[str, Tensor]: ...

class DumpChain:
    def dump(self, table: Table, path: str | PathLike[str], incremental: bool, /) -> None: ...
    def load(self, table: Table, paths: list[str | PathLike[str]], /) -> None: ...

# These are there only in a build with the engine.
class History:
    def __init__(
        self, items: list[str], times: list[int], actions: list[str], contexts: dict[str, str], /
    ) -> None: ...

class Item:
    def __init__(
        self, id: str, cells: dict[str, str | float | list[str] | list[float] | None], /
    ) -> None: ...

class Request:
    user: str | None
    history: History
    query_time: int | None
    top: int
    exclude: list[str]
    include_seen: bool | None
    candidates: list[str]
    item: str
    only: list[str] | None
    where: str
    cap: dict[str, int]
    or_popular: bool
    show: list[str]

class Answer:
    items: list[str]
    scores: list[float]
    outputs: list[str]
    unknown_items: list[str]
    unknown_features: list[str]
    columns: dict[str, list[str | float | list[str] | list[float] | None]]
    popular: bool

class EngineOptions:
    items_file: str
    index: str
    breadth: int
    recent_users: int
    def __init__(
        self,
        device: str,
        state_folder: str,
        cache_bytes: int | None,
        host_cache_bytes: int | None,
        page_size: int,
        event_bytes: int,
        max_batch: int,
        max_wait_microseconds: int,
        max_queue: int,
        reload_milliseconds: int,
    ) -> None: ...

class Engine:
    def __init__(self, run: str, options: EngineOptions, /) -> None: ...
    def recommend(self, request: Request, /) -> Answer: ...
    def rank(self, request: Request, /) -> Answer: ...
    def similar(self, request: Request, /) -> Answer: ...
    def add_events(self, user: str, events: History, /) -> Answer: ...
    def add_items(self, items: list[Item], /) -> Answer: ...
    def withdraw(self, items: list[str], /) -> Answer: ...
    def restore(self, items: list[str], /) -> Answer: ...
    def erase_user(self, user: str, /) -> None: ...
    def reload(self) -> None: ...

def send_table(stream: object, has_names: bool, pipe: int, /) -> None: ...
