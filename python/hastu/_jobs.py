"""Training and recommending from Python. docs/python.md describes them."""

import json
import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, overload

from hastu import _command, _frames
from hastu._batch import Batch
from hastu._engine import Answer, Engine, Id
from hastu._logs import table_flags

_MODEL_FILES = "checkpoint.safetensors", "best.safetensors", "exported.safetensors"


class _NeitherUserNorFile(LookupError, ValueError):
    pass


def _names_a_user(data: object) -> bool:
    """A path may go on into an archive, so any part of it may be the file."""
    if not isinstance(data, str):
        return isinstance(data, Integral)
    return not os.path.exists(data) and not any(map(os.path.isfile, Path(data).parents))


@dataclass(frozen=True)
class Epoch:
    """An epoch that has ended, as `train` gives it to `on_epoch`.

    Attributes:
        stage: "choosing", "testing" or "final"; or "only" with the fixed recipe.
        number: From 1 in each stage.
        metrics: The numbers of its line in epochs.jsonl, such as "loss" and "validation/ndcg@10".
    """

    stage: str
    number: int
    metrics: dict[str, float]


class Run:
    """A trained model, as `load` and `train` return it. It also serves as its folder's path.

    It can be pickled. Each process that asks it reads the model for itself.

    Attributes:
        path: The folder of the run, or of the export.
        device: Where it computes.
    """

    def __init__(self, path: str | os.PathLike[str], device: str, items: object = None) -> None:
        self.path = Path(path).absolute()
        self.device = device
        self._items = Path(items).absolute() if isinstance(items, str | os.PathLike) else items
        # By process, since neither an engine's threads nor a lock's holder follow a fork.
        self._engines: dict[int, Engine] = {}
        self._locks: dict[int, threading.Lock] = {}

    def __reduce__(self) -> tuple[type["Run"], tuple[Path, str, object]]:
        return type(self), (self.path, self.device, self._items)

    def __repr__(self) -> str:
        return f"hastu.load({str(self.path)!r}, device={self.device!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def metrics(self) -> dict[str, Any]:
        """The run's metrics.json. An export has none."""
        return dict(json.loads((self.path / "metrics.json").read_bytes()))

    @overload
    def recommend(self, *, user: Id, top: int = 10, **options: Any) -> Answer: ...
    @overload
    def recommend(self, *, history: Iterable[Id], top: int = 10, **options: Any) -> Answer: ...
    @overload
    def recommend(self, data: object = None, *, top: int = 10, **options: Any) -> Any: ...

    def recommend(self, data: object = None, *, top: int = 10, **options: Any) -> Any:
        """The best next items.

        With a user or a `history` it is `Engine.recommend`, and gives one `Answer`. Otherwise it
        gives a dict of them by user, for every user in `data`, or without that for the run's own.

        Args:
            data: A user's ID, unless a file has that name. Or a log, as for `train`, whose users
                need not be known: their events in it are read.
            top: The number of items in an answer.
            options: The engine's `exclude`, `only`, `where`, `cap`, `or_popular` and `show`. For
                many users also `users`, a list of some; `as_frame=True` for a data frame with a row
                for each item; `out` for a file of that, and no result; `progress`; and the others
                of `hastu recommend`, as in `train`.
        """
        if "user" in options or "history" in options:
            if data is not None:
                raise ValueError("give one of 'data', 'user' and 'history'")
            return self._engine().recommend(top=top, **options)
        if _names_a_user(data):
            user: Any = data
            try:
                return self._engine().recommend(user, top=top, **options)
            except LookupError:
                raise _NeitherUserNorFile(f"{data!r} is no user of the run, and no file") from None
        if options.get("include_seen") is False:
            options["exclude_seen"] = True
        return Batch(self.path, self.device, self._items).recommend(data, top=top, **options)

    @overload
    def similar(self, item: Id, *, top: int = 10, **options: Any) -> Answer: ...
    @overload
    def similar(self, item: None = None, *, top: int = 10, **options: Any) -> Any: ...

    def similar(self, item: Id | None = None, *, top: int = 10, **options: Any) -> Any:
        """`Engine.similar`; or without an item, an answer for each, as `recommend` gives them."""
        if item is not None:
            return self._engine().similar(item, top=top, **options)
        return Batch(self.path, self.device, self._items).similar(top=top, **options)

    def rank(self, user: Id | None = None, *, candidates: Iterable[Id], **options: Any) -> Answer:
        """`Engine.rank`: the scores of candidates for a `user` or a `history`."""
        return self._engine().rank(user, candidates=candidates, **options)

    def evaluate(
        self, data: object = None, *, progress: bool = True, **options: object
    ) -> dict[str, Any]:
        """What `hastu eval --json` prints, for the run's held-out events or for those of a log."""
        if options.get("include_seen") is False:
            options["exclude_seen"] = True
        items = options.pop("items", None if data is None else self._items)
        flags = _command.flags({"device": self.device, **options})
        with table_flags(data=data, items=items) as tables:
            output = _command.run(["eval", str(self.path), "--json", *flags, *tables], progress)
        return dict(json.loads(output))

    def item_vectors(self) -> Any:
        """A data frame of unit vectors, with the items' IDs as its index."""
        return self._vectors("item")

    def user_vectors(self) -> Any:
        """The same for the run's users. The dot product with an item's vector is their cosine."""
        return self._vectors("user")

    def export(self, out: str | os.PathLike[str]) -> "Run":
        """Does what `hastu export` does: writes the model alone, with nobody's events, into `out`.

        Returns:
            The exported model, on the same device.
        """
        with table_flags(items=self._items) as tables:
            flags = _command.flags({"out": out})
            _command.run(["export", str(self.path), *flags, *tables], progress=False)
        _frames.save_id_types(Path(out), _frames.load_id_types(self.path))
        return Run(out, self.device)

    def update(self, *, state: str | os.PathLike[str] | None = None) -> dict[str, Any]:
        """Does what `hastu update` does: learns from the events posted since the last time.

        Args:
            state: The server's: a folder or a redis:// URL. By default it is the run's own.

        Returns:
            The update's record, with its `outcome` and the old model's `quality` on those events.
        """
        flags = _command.flags({"state": state, "device": self.device, "json": True})
        record = dict(json.loads(_command.run(["update", str(self.path), *flags], progress=False)))
        if engine := self._engines.get(os.getpid()):
            engine.reload()
        return record

    def _vectors(self, role: str) -> Any:
        _frames.pandas()
        facts: dict[str, Any] = {}
        with tempfile.TemporaryDirectory() as folder, table_flags(items=self._items) as tables:
            path = Path(folder, "vectors.csv")
            flags = _command.flags({f"{role}_vectors": path, "device": self.device})
            _command.run(["export", str(self.path), *flags, *tables], False, facts.update)
            kind = _frames.load_id_types(self.path).get(role)
            return _frames.vectors_frame(path, role, kind, facts["whole_ids"][role])

    def _engine(self) -> Engine:
        process = os.getpid()
        with self._locks.setdefault(process, threading.Lock()):
            if process not in self._engines:
                _command.program()  # a build has both or neither, and this says why
                self._engines[process] = Engine(
                    self, device=self.device, items=self._items, reload_milliseconds=0
                )
            return self._engines[process]


def load(run: str | os.PathLike[str], *, device: str = "cuda", items: object = None) -> Run:
    """Opens a folder that training or an export wrote. The model is read at its first use.

    `items` is a newer table of items than the model's: a path, or a table as for `train`.
    """
    if not any(Path(run, name).is_file() for name in _MODEL_FILES):
        raise FileNotFoundError(
            f"{os.fspath(run)} is no run or export: it has none of {', '.join(_MODEL_FILES)}"
        )
    if device not in ("cuda", "cpu"):
        raise ValueError(f'device must be "cuda" or "cpu", got {device!r}')
    return Run(run, device, items)


def compare(*runs: str | os.PathLike[str]) -> Any:
    """A data frame with a row for each run: its test's metrics, and the settings that differ."""
    names = [Path(run).absolute().name for run in runs]
    if len(set(names)) < len(names):
        names = [os.fspath(run) for run in runs]
    metrics = [Run(run, "cpu").metrics for run in runs]
    return _frames.comparison_frame(dict(zip(names, metrics, strict=True)))


def train(
    data: object,
    out: str | os.PathLike[str],
    *,
    items: object = None,
    users: object = None,
    config: str | os.PathLike[str] | None = None,
    epochs: int | None = None,
    settings: Mapping[str, object] | None = None,
    device: str = "cuda",
    progress: bool = True,
    on_epoch: Callable[[Epoch], object] | None = None,
    **options: object,
) -> Run:
    """Does what `hastu train` does. Ctrl-C saves the run, and `resume=True` goes on from there.

    Args:
        data: The log: a path, a list of paths, a pandas DataFrame or an Arrow table. None leaves it
            to the config, or to the run that is resumed.
        out: The folder for the run.
        items: A table of the items' features: a path, or a table as for `data`.
        users: The same of the users.
        config: A gin file.
        epochs: Epochs in all.
        settings: They override the config's, as in `{"NetworkArgs.num_layers": 4}`.
        device: "cuda" or "cpu".
        progress: Whether to print the command's notes and progress on sys.stderr.
        on_epoch: It is called with each `Epoch`, while training goes on. If it raises, the run is
            saved and stopped.
        options: The command's others, with underscores: `columns={"item": "sku"}`, `resume=True`,
            `min_user_events=5`, `from_=earlier_run`.

    Raises:
        ValueError: The log, a setting or an option is wrong.
        RuntimeError: The training failed, or there is no usable GPU.
    """
    flags = _command.flags(
        {"out": out, "gin_config_file": config, "epochs": epochs, "device": device, **options}
    )
    for key, value in (settings or {}).items():
        spelt = repr(str(value)) if isinstance(value, str | Path) else value
        flags.append(f"--set={key}={spelt}")
    id_columns: dict[str, str] = {}

    def take(fact: dict[str, Any]) -> None:
        id_columns.update(fact.get("id_columns", {}))
        if on_epoch is not None and (epoch := fact.get("epoch")):
            on_epoch(Epoch(epoch.pop("stage"), epoch.pop("epoch"), _frames.flattened(epoch)))

    with table_flags(data=data, items=items, users=users) as tables:
        _command.run(["train", *flags, *tables], progress, take)
    if id_columns:
        _frames.save_id_types(Path(out), _frames.id_types_of(data, id_columns))
    return Run(out, device)
