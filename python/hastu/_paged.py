"""NVIDIA's arguments describe a paged batch twice. The kernels read cu_seqlens_k and num_targets,
which last_page_lens and cu_seqlens_t repeat."""

import torch
from torch import Tensor

from hastu._checks import check_tensor
from hastu._problem import Problem


def _first_entries(name: str, values: Tensor | None, size: int, problem: Problem) -> Tensor | None:
    """A list may be longer than the batch, as the buffers of a CUDA graph are."""
    if values is None:
        return None
    check_tensor(name, values)
    device = problem.cu_seqlens_q.device
    is_list = values.dtype == torch.int32 and values.dim() == 1 and values.device == device
    if not is_list or len(values) < size:
        raise ValueError(
            f"{name} must be int32 [{size} or more] on {device}, "
            f"got {values.dtype} {list(values.shape)} on {values.device}"
        )
    return values[:size]


def for_the_kernels(problem: Problem) -> Problem:
    """Cuts the lists to the batch, and fills in from the second description."""
    sequences = problem.cu_seqlens_q.numel() - 1
    targets = _first_entries("cu_seqlens_t", problem.cu_seqlens_t, sequences + 1, problem)
    if problem.num_targets is None and targets is not None:
        problem = problem._replace(num_targets=targets.diff())
    return problem._replace(
        page_offsets=_first_entries("page_offsets", problem.page_offsets, sequences + 1, problem),
        last_page_lens=_first_entries("last_page_lens", problem.last_page_lens, sequences, problem),
        cu_seqlens_t=targets,
    )


def _check_equal(name: str, what: str, stated: Tensor, derived: Tensor, source: str) -> None:
    if wrong := (stated != derived).nonzero().flatten().tolist():
        first = wrong[0]
        raise ValueError(
            f"sequence {first} has {stated[first]} {what} by {name}, "
            f"but {derived[first]} by {source}"
        )


def check_agreement(problem: Problem) -> None:
    """Compares the two descriptions of a problem on the CPU that the extension has accepted."""
    assert problem.kv_cache is not None and problem.page_offsets is not None
    keys = problem.cu_seqlens_k.diff() if problem.seqused_k is None else problem.seqused_k
    targets = torch.zeros_like(keys) if problem.num_targets is None else problem.num_targets
    if problem.cu_seqlens_t is not None:
        _check_equal("cu_seqlens_t", "targets", problem.cu_seqlens_t.diff(), targets, "num_targets")
    if problem.last_page_lens is not None:
        pages = problem.page_offsets.diff()
        cached = (pages - 1) * problem.kv_cache.size(2) + problem.last_page_lens
        stated = cached.where(pages > 0, keys - targets)
        _check_equal("last_page_lens", "cached tokens", stated, keys - targets, "cu_seqlens_k")
