"""HSTU attention as functions, with the arguments and results of NVIDIA's hstu_attn package."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hastu import _fp8, _ops
from hastu._checks import check_tensor
from hastu._kernels import HALF_TYPES
from hastu._problem import Problem


def hstu_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    num_contexts: Tensor | None = None,
    num_targets: Tensor | None = None,
    target_group_size: int = 1,
    window_size: Sequence[int] = (-1, -1),
    alpha: float = 1.0,
    rab: Tensor | None = None,
    has_drab: bool = False,
    kv_cache: Tensor | None = None,
    page_offsets: Tensor | None = None,
    page_ids: Tensor | None = None,
    last_page_lens: Tensor | None = None,
    cu_seqlens_t: Tensor | None = None,
    func: Tensor | None = None,
    scaling_seqlen: int = -1,
    *,
    quant_mode: int = -1,
    seqused_q: Tensor | None = None,
    seqused_k: Tensor | None = None,
) -> Tensor:
    """Attention over sequences packed end to end. Over the keys j that query i sees:

        out[i] = sum of silu(alpha * (q[i] . k[j] + rab[i, j])) * v[j] / scaling_seqlen

    All tensors are on one device, and all offsets and counts are int32.

    Args:
        q: [query rows, heads, head_dim], bfloat16 or float16, or on the CPU float32 too. The last
            dimension is contiguous. On a GPU the other strides and head_dim are multiples of 8,
            and head_dim is at most 256.
        k: [key rows, key heads, head_dim]. With fewer heads than q, each serves a run of q's.
        v: Shaped like k.
        cu_seqlens_q: [sequences + 1], the row at which each sequence starts, and then the end.
            Rows past the end get zeros. A sequence with fewer queries than keys has its queries
            at the last positions.
        cu_seqlens_k: The same for k and v.
        max_seqlen_q: No sequence has more queries.
        max_seqlen_k: No sequence has more keys.
        num_contexts: [sequences], how many first tokens see the whole history. Causal only.
        num_targets: [sequences], how many last tokens see only the history and the earlier
            targets of their own group. Causal only.
        target_group_size: The number of targets in a group.
        window_size: How many keys a query sees before and after its own position; -1 is all of
            them. (-1, 0) is causal.
        alpha: The factor of the scores.
        rab: A bias, [sequences, heads or 1, max_seqlen_k, max_seqlen_k], in q's type.
        has_drab: Whether rab gets a gradient.
        kv_cache: [pages, 2, page size, key heads, head_dim], for inference. The keys and values
            are then each sequence's cached tokens followed by its targets' rows of k and v, which
            are packed like q. Not with func.
        page_offsets: [sequences + 1], where each sequence's pages start in page_ids. It may be
            longer, as may last_page_lens and cu_seqlens_t.
        page_ids: The pages of kv_cache that the sequences own, in order.
        last_page_lens: [sequences], the tokens in each last page. It must agree with cu_seqlens_k.
        cu_seqlens_t: [sequences + 1], the running sum of num_targets, for which it can stand in.
        func: Any mask, as [1, n, query rows or more] with n odd. With f a query's column, it sees
            the keys [0, f[0]), [f[1], f[2]), ... Only with the window (-1, -1).
        scaling_seqlen: The divisor; -1 is max_seqlen_q.
        quant_mode: Unless it is -1, the forward pass rounds q, k and v to FP8: by a plain cast (0),
            or with a scale for each sequence and head (3), each sequence (4) or the tensor (5).
            The backward pass uses the 16-bit values. See hstu_attn_fp8_func for the limits.
        seqused_q: [sequences], how many of its rows of q each sequence uses. The others are never
            read, and get zeros. Not with a quant_mode.
        seqused_k: The same for k and v.

    Returns:
        A contiguous tensor of q's shape and type.

    Raises:
        ValueError: An argument is wrong. A GPU does not report wrong offsets, counts or page IDs,
            which would mean waiting for it; it stays within the tensors.
    """
    left, right = _window(window_size)
    rab = _bias(rab, has_drab)
    dtype = _autocast_type("q", q)
    if dtype is not None:
        q, k, v = _cast(q, dtype), _cast(k, dtype), _cast(v, dtype)
        rab = None if rab is None else _cast(rab, dtype)
    problem = Problem(
        cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, scaling_seqlen,
        num_contexts, num_targets, target_group_size, left, right, alpha, rab, func,
        kv_cache, page_offsets, page_ids, last_page_lens, cu_seqlens_t, quant_mode,
        seqused_q=seqused_q, seqused_k=seqused_k,
    )  # fmt: skip
    return _ops.attend((q, k, v), problem)


def hstu_attn_qkvpacked_func(
    qkv: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    num_contexts: Tensor | None = None,
    num_targets: Tensor | None = None,
    target_group_size: int = 1,
    window_size: Sequence[int] = (-1, -1),
    alpha: float = 1.0,
    rab: Tensor | None = None,
    has_drab: bool = False,
    func: Tensor | None = None,
    scaling_seqlen: int = -1,
    *,
    quant_mode: int = -1,
    seqused_q: Tensor | None = None,
    seqused_k: Tensor | None = None,
) -> Tensor:
    """hstu_attn_varlen_func for q, k and v in one tensor, [rows, 3, heads, head_dim].

    The gradient is written in that layout, with no copy.
    """
    left, right = _window(window_size)
    rab = _bias(rab, has_drab)
    dtype = _autocast_type("qkv", qkv)
    if qkv.dim() != 4 or qkv.size(1) != 3:
        raise ValueError(f"qkv must have shape [rows, 3, heads, head_dim], got {list(qkv.shape)}")
    if dtype is not None:
        qkv = _cast(qkv, dtype)
        rab = None if rab is None else _cast(rab, dtype)
    problem = Problem(
        cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, scaling_seqlen,
        num_contexts, num_targets, target_group_size, left, right, alpha, rab, func,
        quant_mode=quant_mode, seqused_q=seqused_q, seqused_k=seqused_k,
    )  # fmt: skip
    return _ops.attend((qkv,), problem)


def hstu_attn_fp8_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    *,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    out_dtype: torch.dtype = torch.bfloat16,
    num_contexts: Tensor | None = None,
    num_targets: Tensor | None = None,
    target_group_size: int = 1,
    window_size: Sequence[int] = (-1, -1),
    alpha: float = 1.0,
    scaling_seqlen: int = -1,
) -> Tensor:
    """The forward pass of hstu_attn_varlen_func on float8_e4m3fn q, k and v.

    On a GPU it needs the sm90 kernels, and strides that are multiples of 16. There is no bias,
    func, cache or backward pass, and k has as many heads as q. The CPU computes it in float32.

    Args:
        q_descale: What q's numbers are multiplied by, in float32: one number, [heads], or
            [sequences or 1, heads or 1].
        k_descale: The same for k. Scale k to fill the type's range, up to 448, since the GPU
            derives the scale of the activations from that.
        v_descale: The same for v.
        out_dtype: bfloat16 or float16.
    """
    if q.dtype != _fp8.E4M3:
        raise ValueError(f"q must be float8_e4m3fn, got {q.dtype}")
    if out_dtype not in HALF_TYPES:
        raise ValueError(f"out_dtype must be bfloat16 or float16, got {out_dtype}")
    left, right = _window(window_size)
    problem = Problem(
        cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, scaling_seqlen,
        num_contexts, num_targets, target_group_size, left, right, alpha,
        q_descale=_as_table(q_descale), k_descale=_as_table(k_descale),
        v_descale=_as_table(v_descale), out_dtype=out_dtype,
    )  # fmt: skip
    return _ops.attend((q, k, v), problem)


def _window(window_size: Sequence[int]) -> tuple[int, int]:
    if not isinstance(window_size, (tuple, list)) or len(window_size) != 2:
        raise ValueError(f"window_size must be (left, right), got {window_size}")
    return window_size[0], window_size[1]


def _bias(rab: Tensor | None, has_drab: bool) -> Tensor | None:
    if has_drab and rab is None:
        raise ValueError("has_drab is set, but rab is None")
    return rab.detach() if isinstance(rab, Tensor) and not has_drab else rab


def _autocast_type(name: str, tensor: Tensor) -> torch.dtype | None:
    check_tensor(name, tensor)
    device = "cuda" if tensor.is_cuda else "cpu"
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None


def _cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.to(dtype) if tensor.dtype in (torch.float32, *HALF_TYPES) else tensor


def _as_table(scales: Tensor | None) -> Tensor | None:
    return scales.view(1, -1) if isinstance(scales, Tensor) and scales.dim() < 2 else scales
