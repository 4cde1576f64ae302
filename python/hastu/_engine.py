"""The serving engine. docs/serving.md describes its behaviour."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real

from hastu import _command, _native
from hastu._logs import log_files

Id = str | int
Action = str | float  # or a bool
Cell = str | float | list[str] | list[float] | None


@dataclass(frozen=True)
class Answer:
    """The fields of `hastu serve`'s answers."""

    items: list[str]
    scores: list[float] | list[list[float]]
    outputs: list[str]
    unknown_items: list[str]
    unknown_features: list[str]
    columns: dict[str, list[Cell]] = field(default_factory=dict)
    popular: bool = False


def _id(name: str, value: object) -> str:
    if isinstance(value, str | Integral) and not isinstance(value, bool):
        return str(value)
    raise TypeError(f"{name} takes IDs as strings or whole numbers, got {value!r}")


def spell_ids(name: str, values: Iterable[Id] | None) -> list[str]:
    if isinstance(values, str | bytes):
        raise TypeError(f"{name} takes a list of IDs, got the string {values!r}")
    return [] if values is None else [_id(name, value) for value in values]


def _actions(values: Iterable[Action] | None) -> list[str]:
    if isinstance(values, str):
        raise TypeError(f"actions takes a list, got the string {values!r}")
    given = [] if values is None else values
    return [str(value) if isinstance(value, Real) else _id("actions", value) for value in given]


def _seconds(name: str, value: object) -> int:
    if isinstance(value, Integral) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    raise TypeError(f"{name} takes whole Unix seconds, got {value!r}")


def _history(
    items: list[str],
    times: Iterable[int] | None,
    actions: Iterable[Action] | None,
    contexts: Mapping[str, Id] | None,
) -> "_native.History":
    return _native.History(
        items,
        [] if times is None else [_seconds("times", time) for time in times],
        _actions(actions),
        {column: _id("contexts", value) for column, value in (contexts or {}).items()},
    )


def _cell(value: object) -> Cell:
    if hasattr(value, "tolist"):  # one of NumPy's arrays or numbers
        value = value.tolist()
    if value is None or isinstance(value, str | float):
        return value
    if isinstance(value, Iterable):
        entries = list(value)
        if any(isinstance(entry, float) for entry in entries):
            return [float(entry) for entry in entries]
        return [str(entry) for entry in entries]
    return str(value).lower() if isinstance(value, bool) else str(value)


def _item(row: Mapping[str, object]) -> "_native.Item":
    if not isinstance(row, Mapping) or "id" not in row:
        raise TypeError(f"items takes a dict for each item, with its 'id', got {row!r}")
    cells = {column: _cell(value) for column, value in row.items() if column != "id"}
    return _native.Item(_id("id", row["id"]), cells)


def spell_columns(show: str | Iterable[str] | None) -> list[str]:
    return [show] if isinstance(show, str) else list(show or ())


def _request(
    user: Id | None,
    history: Iterable[Id] | None,
    times: Iterable[int] | None,
    actions: Iterable[Action] | None,
    contexts: Mapping[str, Id] | None,
    query_time: int | None,
) -> "_native.Request":
    request = _native.Request()
    request.history = _history(spell_ids("history", history), times, actions, contexts)
    if (user is None) == (history is None):
        raise ValueError("give one of 'user' and 'history'")
    if user is not None:
        request.user = _id("user", user)
    if query_time is not None:
        request.query_time = _seconds("query_time", query_time)
    return request


def _set_search(
    request: "_native.Request",
    top: int,
    exclude: Iterable[Id] | None,
    only: Iterable[Id] | None,
    where: str | None,
    cap: Mapping[str, int] | None,
) -> None:
    request.top = top
    request.exclude = spell_ids("exclude", exclude)
    if only is not None:
        request.only = spell_ids("only", only)
    request.where = where or ""
    request.cap = dict(cap or {})


def _answer(native: "_native.Answer") -> Answer:
    flat, width = native.scores, len(native.outputs)
    scores: list[float] | list[list[float]] = flat
    if width > 0:
        scores = [flat[first : first + width] for first in range(0, len(flat), width)]
    unknown = native.unknown_items, native.unknown_features
    return Answer(native.items, scores, native.outputs, *unknown, native.columns, native.popular)


class Engine:
    """Answers requests with a run or an exported model, and caches users' keys and values.

    Any thread may call it, and calls that overlap share a batch. A wrong argument raises a
    ValueError or a TypeError, and an unknown user a LookupError. It belongs to the process that
    opened it: in a forked one, every call raises a RuntimeError.
    """

    def __init__(
        self,
        run: str | os.PathLike[str],
        *,
        device: str = "cuda",
        items: object = None,
        item_types: str | Mapping[str, str] | None = None,
        encoding: str | None = None,
        state_folder: str | os.PathLike[str] | None = None,
        cache_bytes: int | None = None,
        host_cache_bytes: int | None = None,
        recent_users: int = 32768,
        page_size: int = 32,
        event_bytes: int = 4 << 30,
        max_batch: int = 128,
        max_wait_microseconds: int = 0,
        max_queue: int = 4096,
        reload_milliseconds: int = 1000,
        index: str = "exact",
        breadth: int = 64,
    ) -> None:
        if not hasattr(_native, "Engine"):
            raise RuntimeError(
                "this hastu was installed without its command and engine; run `hastu` to see why"
            )
        options = _native.EngineOptions(
            device,
            os.fspath(state_folder or ""),
            cache_bytes,
            host_cache_bytes,
            page_size,
            event_bytes,
            max_batch,
            max_wait_microseconds,
            max_queue,
            reload_milliseconds,
        )
        options.index, options.breadth, options.recent_users = index, breadth, recent_users
        if items is not None:
            self._folder = tempfile.TemporaryDirectory(prefix="hastu-")  # each reload reads it
            options.items_file = os.path.join(self._folder.name, "items.safetensors")
            reading = {"run": run, "item_types": item_types, "encoding": encoding}
            flags = _command.flags({**reading, "out": options.items_file})
            with log_files(items, "items") as paths:
                _command.run(["data", "items", *flags, "--", *paths], progress=False)
        self._engine: _native.Engine | None = _native.Engine(os.fspath(run), options)

    def recommend(
        self,
        user: Id | None = None,
        *,
        history: Iterable[Id] | None = None,
        times: Iterable[int] | None = None,
        actions: Iterable[Action] | None = None,
        contexts: Mapping[str, Id] | None = None,
        query_time: int | None = None,
        top: int = 10,
        exclude: Iterable[Id] | None = None,
        include_seen: bool | None = None,
        only: Iterable[Id] | None = None,
        where: str | None = None,
        cap: Mapping[str, int] | None = None,
        or_popular: bool = False,
        show: str | Iterable[str] | None = None,
    ) -> Answer:
        """The best next items for a user, or for a history that is given oldest first.

        The history's own items are among them if `include_seen`, and by default if the model's log
        has repeats. docs/items.md describes the filters, `or_popular` and `show`.
        """
        request = _request(user, history, times, actions, contexts, query_time)
        _set_search(request, top, exclude, only, where, cap)
        if include_seen is not None:
            request.include_seen = include_seen
        request.or_popular = or_popular
        request.show = spell_columns(show)
        return _answer(self._open().recommend(request))

    def similar(
        self,
        item: Id,
        *,
        top: int = 10,
        exclude: Iterable[Id] | None = None,
        only: Iterable[Id] | None = None,
        where: str | None = None,
        cap: Mapping[str, int] | None = None,
        show: str | Iterable[str] | None = None,
    ) -> Answer:
        """The items whose vectors are nearest to that of `item`, and their cosines with it."""
        request = _native.Request()
        request.item = _id("item", item)
        _set_search(request, top, exclude, only, where, cap)
        request.show = spell_columns(show)
        return _answer(self._open().similar(request))

    def rank(
        self,
        user: Id | None = None,
        *,
        candidates: Iterable[Id],
        history: Iterable[Id] | None = None,
        times: Iterable[int] | None = None,
        actions: Iterable[Action] | None = None,
        contexts: Mapping[str, Id] | None = None,
        query_time: int | None = None,
        show: str | Iterable[str] | None = None,
    ) -> Answer:
        """The candidates' scores, in their order."""
        request = _request(user, history, times, actions, contexts, query_time)
        request.candidates = spell_ids("candidates", candidates)
        request.show = spell_columns(show)
        return _answer(self._open().rank(request))

    def add_events(
        self,
        user: Id,
        items: Iterable[Id],
        *,
        times: Iterable[int] | None = None,
        actions: Iterable[Action] | None = None,
        contexts: Mapping[str, Id] | None = None,
    ) -> Answer:
        """Adds to a user's history. The answer has only what is unknown."""
        events = _history(spell_ids("items", items), times, actions, contexts)
        return _answer(self._open().add_events(_id("user", user), events))

    def add_items(self, items: Iterable[Mapping[str, object]]) -> Answer:
        """Adds or changes rows of the table of items. Each has its `id`, and the columns to set."""
        return _answer(self._open().add_items([_item(row) for row in items]))

    def withdraw(self, items: Iterable[Id]) -> Answer:
        """Keeps items out of recommendations and of similar items, until they are restored."""
        return _answer(self._open().withdraw(spell_ids("items", items)))

    def restore(self, items: Iterable[Id]) -> Answer:
        return _answer(self._open().restore(spell_ids("items", items)))

    def erase_user(self, user: Id) -> None:
        self._open().erase_user(_id("user", user))

    def reload(self) -> None:
        """Takes up the folder's model now. If this raises, the old one goes on serving."""
        self._open().reload()

    def close(self) -> None:
        """Frees its memory and its state folder, once the calls under way have returned."""
        self._engine = None

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> "_native.Engine":
        engine = self._engine
        if engine is None:
            raise RuntimeError("the engine is closed")
        return engine
