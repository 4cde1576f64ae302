"""NVIDIA describes a paged batch twice over. The kernels read one description."""

import torch
from torch import Tensor

from hastu._problem import Problem


def _check_list(name: str, values: Tensor, size: int, problem: Problem) -> None:
    device = problem.cu_seqlens_q.device
    if values.dtype != torch.int32 or values.shape != (size,) or values.device != device:
        raise ValueError(
            f"{name} must be int32 [{size}] on {device}, "
            f"got {values.dtype} {list(values.shape)} on {values.device}"
        )


def with_num_targets(problem: Problem) -> Problem:
    """Checks the types and shapes of the second description, and fills in from it."""
    sequences = problem.cu_seqlens_q.numel() - 1
    if problem.last_page_lens is not None:
        _check_list("last_page_lens", problem.last_page_lens, sequences, problem)
    if problem.cu_seqlens_t is not None:
        _check_list("cu_seqlens_t", problem.cu_seqlens_t, sequences + 1, problem)
        if problem.num_targets is None:
            return problem._replace(num_targets=problem.cu_seqlens_t.diff())
    return problem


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
