"""A dynamic embedding table as a module."""

import math
import os
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from hastu import _native
from hastu._checks import check_tensor, require


class Settings(NamedTuple):
    """The fields of TableConfig, in src/embedding/config.h."""

    width: int
    capacity: int
    eviction: str
    admission_threshold: int
    counter_capacity: int | None
    initial_bound: float
    seed: int
    optimizer: str
    beta1: float
    beta2: float
    epsilon: float
    gpu_bytes: int | None


class Counts(NamedTuple):
    """The IDs that have a row now, and totals since the table was first made."""

    size: int
    inserted: int
    evicted: int
    overflowed: int


class _LookUp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, module: "DynamicEmbedding", ids: Tensor, _trigger: Tensor) -> Tensor:
        ctx.module = module
        out, ctx.lookup = module._find(ids)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout: Tensor) -> tuple[None, None, None]:
        ctx.module._update(ctx.lookup, dout)
        return None, None, None


class DynamicEmbedding(nn.Module):
    """A table from any int64 ID to a float32 row, which is made when the ID is first trained on.

    It has no parameters: the backward pass of each call updates the rows with the table's own
    optimiser. In evaluation mode nothing changes. An ID without a row reads as zeros.

    Args:
        capacity: The IDs that it holds before it evicts one.
        width: Of a row.
        optimizer: "sgd", "adam" or "rowwise_adagrad".
        lr: The learning rate. The attribute of this name may be set between steps.
        betas: Adam's.
        epsilon: Adam's and Adagrad's.
        eviction: "lru" or "lfu".
        admission_threshold: An ID gets its row once it has occurred this often.
        counter_capacity: The IDs whose occurrences are counted towards that. By default the
            capacity, or 65,536 if that is more.
        initial_bound: A new row is uniform between plus and minus this.
        seed: With its ID, it decides a new row. Give each table of a model its own.
        gpu_bytes: For rows and optimiser state; the rest is in pinned host memory. By default all
            are on the GPU.
        device: Of the table.
    """

    def __init__(
        self,
        capacity: int,
        width: int,
        *,
        optimizer: str = "adam",
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
        eviction: str = "lru",
        admission_threshold: int = 1,
        counter_capacity: int | None = None,
        initial_bound: float = 0.02,
        seed: int = 0,
        gpu_bytes: int | None = None,
        device: torch.device | str | None = None,
    ) -> None:
        super().__init__()
        require(len(betas) == 2, "betas", "two numbers", betas)
        self.lr = lr
        self._settings = Settings(
            width=width,
            capacity=capacity,
            eviction=eviction,
            admission_threshold=admission_threshold,
            counter_capacity=counter_capacity,
            initial_bound=initial_bound,
            seed=seed,
            optimizer=optimizer,
            beta1=betas[0],
            beta2=betas[1],
            epsilon=epsilon,
            gpu_bytes=gpu_bytes,
        )
        self._device = torch.empty(0, device=device).device
        self._table = self._new_table(self._device)
        self._dumps = _native.DumpChain()

    @property
    def lr(self) -> float:
        return self._lr

    @lr.setter
    def lr(self, value: float) -> None:
        require(0 <= value < math.inf, "lr", "finite and at least 0", value)
        self._lr = float(value)

    def forward(self, ids: Tensor) -> Tensor:
        """Maps int64 IDs of any shape to float32 [*ids.shape, width]."""
        if torch.compiler.is_compiling():  # a compiler must not drop or reorder a table's changes
            return cast(Tensor, torch.compiler.disable(self._look_up)(ids))
        return self._look_up(ids)

    def prefetch(self, ids: Tensor) -> None:
        """Starts moving rows from host memory. Call it with batch n + 1, just before batch n."""
        self._table.prefetch(self._flat(ids))

    def counts(self) -> Counts:
        """It waits for the GPU."""
        return Counts(*self._table.counts())

    def dump(self, path: str | os.PathLike[str], *, incremental: bool = False) -> None:
        """Writes the table, or what has changed since the last `dump` or `load`."""
        self._dumps.dump(self._table, path, incremental)

    def load(self, path: str | os.PathLike[str], *deltas: str | os.PathLike[str]) -> None:
        """Replaces the contents with a full dump and the incremental ones after it, in order."""
        self._dumps.load(self._table, [path, *deltas])

    def extra_repr(self) -> str:
        settings = self._settings
        return (
            f"{settings.capacity}, {settings.width}, optimizer={settings.optimizer!r}, "
            f"lr={self.lr}, eviction={settings.eviction!r}"
        )

    def _new_table(self, device: torch.device) -> _native.Table:
        return _native.Table(torch.empty(0, device=device), self._settings)

    @staticmethod
    def _flat(ids: Tensor) -> Tensor:
        check_tensor("ids", ids)
        require(ids.dtype == torch.int64, "ids", "torch.int64", ids.dtype)
        return ids.contiguous().view(-1)

    def _look_up(self, ids: Tensor) -> Tensor:
        if not (self.training and torch.is_grad_enabled()):
            return self._find(ids)[0]
        # Autograd only calls back a function that has an input which requires a gradient.
        trigger = torch.empty(0, device=self._device, requires_grad=True)
        return cast(Tensor, _LookUp.apply(self, ids, trigger))  # type: ignore[no-untyped-call]

    def _find(self, ids: Tensor) -> tuple[Tensor, _native.Lookup]:
        flat = self._flat(ids)
        width = self._settings.width
        out = ids.new_empty((*ids.shape, width), dtype=torch.float32)
        return out, self._table.look_up(flat, self.training, out.view(-1, width))

    def _update(self, lookup: _native.Lookup, dout: Tensor) -> None:
        # An UpdateControl: the rate, a gradient scale of 1, and not skipped.
        control = dout.new_zeros(3)
        control[0].fill_(self.lr)
        control[1].fill_(1)
        self._table.update(lookup, dout.contiguous().view(-1, self._settings.width), control)

    # These let to(), state_dict(), pickle and deepcopy see memory that PyTorch does not own.

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "DynamicEmbedding":
        device = fn(torch.empty(0, device=self._device)).device
        if device != self._device:
            table = self._new_table(device)
            table.import_state(self._table.export_state())
            self._table, self._device = table, device
        return self

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, tensor in self._table.export_state().items():
            destination[prefix + name] = tensor

    def _load_from_state_dict(
        self,
        state_dict: Any,
        prefix: str,
        local_metadata: Any,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        names = _native.Table.empty_state().keys()
        given = {key.removeprefix(prefix) for key in state_dict if key.startswith(prefix)}
        missing_keys.extend(prefix + name for name in names if name not in given)
        unexpected_keys.extend(prefix + name for name in sorted(given - names))
        if not given & names:
            return
        try:
            self._table.import_state(
                {name: state_dict[prefix + name].cpu().contiguous() for name in given & names}
            )
        except ValueError as error:
            error_msgs.append(f"{prefix.removesuffix('.') or 'DynamicEmbedding'}: {error}")

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_table": self._table.export_state(), "_dumps": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._table = self._new_table(self._device)
        self._table.import_state({name: value.cpu() for name, value in state["_table"].items()})
        self._dumps = _native.DumpChain()
