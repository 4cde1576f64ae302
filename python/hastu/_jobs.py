"""Training and recommending from Python. docs/python.md describes them."""

import functools
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, overload

from hastu import _command
from hastu._engine import Answer, Engine, Id
from hastu._logs import log_files


class Run:
    """A trained model, as `load` and `train` return it. It also serves as its folder's path.

    Attributes:
        path: The run's folder.
        device: Where it computes.
    """

    def __init__(self, path: str | os.PathLike[str], device: str) -> None:
        self.path = Path(path).absolute()
        self.device = device

    def __repr__(self) -> str:
        return f"hastu.load({str(self.path)!r}, device={self.device!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def metrics(self) -> dict[str, Any]:
        """The run's metrics.json."""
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
            options: For many users `progress`, and those of `hastu recommend` as in `train`.
        """
        if "user" in options or "history" in options:
            if data is not None:
                raise ValueError("give one of 'data', 'user' and 'history'")
            return self._engine.recommend(top=top, **options)

        progress = options.pop("progress", True)
        flags = _command.flags({"top": top, "device": self.device, **options})
        with log_files(data) as paths:
            flags += [f"--data={path}" for path in paths]
            output = _command.run(
                ["recommend", str(self.path), "--all", "--json", *flags], progress
            )
        rows = map(json.loads, output.splitlines())
        return {row["user"]: Answer(row["items"], row["scores"], [], [], []) for row in rows}

    def rank(self, *, candidates: Iterable[Id], **options: Any) -> Answer:
        """`Engine.rank`: the scores of candidates for a `user` or a `history`."""
        return self._engine.rank(candidates=candidates, **options)

    @functools.cached_property
    def _engine(self) -> Engine:
        _command.program()  # a build has both or neither, and this says why
        return Engine(self.path, device=self.device, reload_milliseconds=0)


def load(run: str | os.PathLike[str], *, device: str = "cuda") -> Run:
    """Opens a folder that `train` or `hastu train` wrote. The model is read at its first use."""
    if not Path(run, "checkpoint.safetensors").is_file():
        raise FileNotFoundError(f"{os.fspath(run)} is no run: it has no checkpoint.safetensors")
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
