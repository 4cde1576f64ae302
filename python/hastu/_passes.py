"""The two passes apart, as NVIDIA's hstu_attn_2_cuda extension has them."""

import torch
from torch import Tensor

from hastu import _ops
from hastu._problem import Problem


def varlen_fwd(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scaling_seqlen: int,
    num_contexts: Tensor | None,
    num_targets: Tensor | None,
    target_group_size: int,
    window_size_left: int,
    window_size_right: int,
    alpha: float,
    rab: Tensor | None,
    func: Tensor | None,
    kv_cache: Tensor | None = None,
    page_offsets: Tensor | None = None,
    page_ids: Tensor | None = None,
    last_page_lens: Tensor | None = None,
    cu_seqlens_t: Tensor | None = None,
    *,
    seqused_q: Tensor | None = None,
    seqused_k: Tensor | None = None,
) -> tuple[Tensor, Tensor | None]:
    """The forward pass of hstu_attn_varlen_func, outside autograd and autocast.

    Returns:
        The output, and rab with zeros that pad its last dimension to a multiple of 8.
    """
    problem = Problem(
        cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, scaling_seqlen,
        num_contexts, num_targets, target_group_size, window_size_left, window_size_right,
        alpha, rab, func, kv_cache, page_offsets, page_ids, last_page_lens, cu_seqlens_t,
        seqused_q=seqused_q, seqused_k=seqused_k,
    )  # fmt: skip
    with torch.no_grad():
        out = _ops.forward(q, k, v, problem)
        if rab is not None and rab.size(3) % 8 != 0:
            rab = torch.nn.functional.pad(rab, (0, -rab.size(3) % 8))
    return out, rab


def varlen_bwd(
    dout: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dq: Tensor | None,
    dk: Tensor | None,
    dv: Tensor | None,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scaling_seqlen: int,
    num_contexts: Tensor | None,
    num_targets: Tensor | None,
    target_group_size: int,
    window_size_left: int,
    window_size_right: int,
    alpha: float,
    rab: Tensor | None,
    has_drab: bool,
    func: Tensor | None,
    deterministic: bool = False,
    *,
    seqused_q: Tensor | None = None,
    seqused_k: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The backward pass of hstu_attn_varlen_func.

    Args:
        dout: The gradient of the output.
        dq: Overwritten if it is given, and may be strided as q may. So too dk and dv.
        rab: Padded by varlen_fwd, or not.
        deterministic: Has no effect, since the pass always is.

    Returns:
        dq, dk, dv and, if has_drab, the gradient of the unpadded rab.
    """
    if has_drab and rab is None:
        raise ValueError("has_drab is set, but rab is None")
    with torch.no_grad():
        if rab is not None and rab.dim() == 4:
            rab = rab[..., : rab.size(2)]
        dq = _ops.new_gradient(q) if dq is None else dq
        dk = _ops.new_gradient(k) if dk is None else dk
        dv = _ops.new_gradient(v) if dv is None else dv
        drab = _ops.new_gradient(rab) if has_drab and rab is not None else None
        problem = Problem(
            cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, scaling_seqlen,
            num_contexts, num_targets, target_group_size, window_size_left, window_size_right,
            alpha, rab, func, seqused_q=seqused_q, seqused_k=seqused_k,
        )  # fmt: skip
        _ops.backward(dout, q, k, v, dq, dk, dv, drab, problem)
    return dq, dk, dv, drab
