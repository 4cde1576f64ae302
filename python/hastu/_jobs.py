"""Training and recommending from Python. docs/python.md describes them."""

import json
import os
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, overload

from hastu import _command
from hastu._engine import Answer, Engine, Id, spell_ids
from hastu._logs import log_files

_MODEL_FILES = "checkpoint.safetensors", "best.safetensors", "exported.safetensors"


def _as_list_of_one(item: str) -> str:
    """Quoted as in CSV. The comma tells it from an ID that has quotes of its own."""
    return '"' + item.replace('"', '""') + '",'


def _answer_of(row: Mapping[str, Any]) -> Answer:
    unknown = row.get("unknown_items", []), row.get("unknown_features", [])
    return Answer(row["items"], row["scores"], [], *unknown)


class Run:
    """A trained model, as `load` and `train` return it. It also serves as its folder's path.

    It can be pickled. Each process that asks it reads the model for itself.

    Attributes:
        path: The folder of the run, or of the export.
        device: Where it computes.
    """

    def __init__(self, path: str | os.PathLike[str], device: str) -> None:
        self.path = Path(path).absolute()
        self.device = device
        # By process, since neither an engine's threads nor a lock's holder follow a fork.
        self._engines: dict[int, Engine] = {}
        self._locks: dict[int, threading.Lock] = {}

    def __reduce__(self) -> tuple[type["Run"], tuple[Path, str]]:
        return type(self), (self.path, self.device)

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

        With `user` or `history` it is `Engine.recommend`, and gives one `Answer`. Otherwise it
        gives a dict of them by user, for every user in `data`, or without that for the run's own.

        Args:
            data: A log, as for `train`. Users need not be known: their events in it are read.
            top: The number of items in an answer.
            options: For many users `progress`, `exclude` as a list of IDs, and the others of
                `hastu recommend` as in `train`.
        """
        if "user" in options or "history" in options:
            if data is not None:
                raise ValueError("give one of 'data', 'user' and 'history'")
            return self._engine().recommend(top=top, **options)

        progress = options.pop("progress", True)
        excluded = spell_ids("exclude", options.pop("exclude", None))
        if options.get("include_seen") is False:
            options["exclude_seen"] = True
        flags = _command.flags({"top": top, "device": self.device, **options})
        flags += [f"--exclude={_as_list_of_one(item)}" for item in excluded]
        with log_files(data) as paths:
            flags += [f"--data={path}" for path in paths]
            output = _command.run(
                ["recommend", str(self.path), "--all", "--json", *flags], progress
            )
        return {row["user"]: _answer_of(row) for row in map(json.loads, output.splitlines())}

    def rank(self, *, candidates: Iterable[Id], **options: Any) -> Answer:
        """`Engine.rank`: the scores of candidates for a `user` or a `history`."""
        return self._engine().rank(candidates=candidates, **options)

    def export(self, out: str | os.PathLike[str]) -> "Run":
        """Does what `hastu export` does: writes the model alone, with nobody's events, into `out`.

        Returns:
            The exported model, on the same device.
        """
        _command.run(["export", str(self.path), *_command.flags({"out": out})], progress=False)
        return Run(out, self.device)

    def _engine(self) -> Engine:
        process = os.getpid()
        with self._locks.setdefault(process, threading.Lock()):
            if process not in self._engines:
                _command.program()  # a build has both or neither, and this says why
                self._engines[process] = Engine(self, device=self.device, reload_milliseconds=0)
            return self._engines[process]


def load(run: str | os.PathLike[str], *, device: str = "cuda") -> Run:
    """Opens a folder that training or an export wrote. The model is read at its first use."""
    if not any(Path(run, name).is_file() for name in _MODEL_FILES):
        raise FileNotFoundError(
            f"{os.fspath(run)} is no run or export: it has none of {', '.join(_MODEL_FILES)}"
        )
    if device not in ("cuda", "cpu"):
        raise ValueError(f'device must be "cuda" or "cpu", got {device!r}')
    return Run(run, device)


def train(
    data: object,
    out: str | os.PathLike[str],
    *,
    config: str | os.PathLike[str] | None = None,
    epochs: int | None = None,
    settings: Mapping[str, object] | None = None,
    device: str = "cuda",
    progress: bool = True,
    **options: object,
) -> Run:
    """Does what `hastu train` does. Ctrl-C saves the run, and `resume=True` goes on from there.

    Args:
        data: The log: a path, a list of paths, a pandas DataFrame or an Arrow table. None leaves it
            to the config, or to the run that is resumed.
        out: The folder for the run.
        config: A gin file.
        epochs: Epochs in all.
        settings: They override the config's, as in `{"NetworkArgs.num_layers": 4}`.
        device: "cuda" or "cpu".
        progress: Whether to print the command's notes and progress on sys.stderr.
        options: The command's others, with underscores: `columns="item=sku"`, `overwrite=True`,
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
    with log_files(data) as paths:
        _command.run(["train", *flags, *(f"--data={path}" for path in paths)], progress)
    return Run(out, device)
