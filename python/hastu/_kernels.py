"""Runs attention on real tensors. The CPU kernel is float32, so other types are widened for it."""

import torch
from torch import Tensor

from hastu import _fp8, _native, _paged
from hastu._checks import check_like
from hastu._problem import Problem

HALF_TYPES = (torch.bfloat16, torch.float16)


def new_output(q: Tensor, problem: Problem) -> Tensor:
    dtype = problem.out_dtype or (torch.bfloat16 if q.dtype == _fp8.E4M3 else q.dtype)
    return torch.empty_like(q, dtype=dtype, memory_format=torch.contiguous_format)


def forward(q: Tensor, k: Tensor, v: Tensor, problem: Problem) -> Tensor:
    out = new_output(q, problem)
    if problem.kv_cache is not None:
        problem = _paged.for_the_kernels(problem)
    if problem.quant_mode != -1:
        q, k, v, problem = _quantized(q, k, v, problem)

    if q.is_cpu and q.dtype in (*HALF_TYPES, _fp8.E4M3):
        wide_out = torch.empty_like(out, dtype=torch.float32)
        _native.attention_forward(*_widened(q, k, v, problem), wide_out)
        out.copy_(wide_out)
    else:
        _native.attention_forward(q, k, v, problem, out)

    if problem.kv_cache is not None and q.is_cpu:
        _paged.check_agreement(problem)
    return out


def backward(
    dout: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dq: Tensor,
    dk: Tensor,
    dv: Tensor,
    drab: Tensor | None,
    problem: Problem,
) -> None:
    """Overwrites dq, dk, dv and any drab. It takes no notice of quant_mode."""
    if q.dtype == _fp8.E4M3:
        raise NotImplementedError(
            "q is float8_e4m3fn, which has no backward pass; pass 16-bit tensors and a quant_mode"
        )
    if not _is_readable(dout):  # autograd chooses its layout, not the caller
        dout = dout.clone(memory_format=torch.contiguous_format)
    if not (q.is_cpu and q.dtype in HALF_TYPES):
        _native.attention_backward(dout, q, k, v, problem, dq, dk, dv, drab)
        return

    wide_dq, wide_dk, wide_dv = _widen("dq", dq, q), _widen("dk", dk, q), _widen("dv", dv, q)
    wide_drab = None if drab is None else _widen("drab", drab, q)
    _native.attention_backward(
        _widen("dout", dout, q), *_widened(q, k, v, problem), wide_dq, wide_dk, wide_dv, wide_drab
    )
    for gradient, wide in (dq, wide_dq), (dk, wide_dk), (dv, wide_dv), (drab, wide_drab):
        if gradient is not None and wide is not None:
            gradient.copy_(wide)


def _is_readable(rows: Tensor) -> bool:
    if rows.dim() != 3:
        return True  # the extension refuses it
    row, head, column = rows.stride()
    regular = column == 1 and row > 0 and head > 0 and row % 8 == 0 and head % 8 == 0
    return regular and rows.data_ptr() % 16 == 0


def _quantized(
    q: Tensor, k: Tensor, v: Tensor, problem: Problem
) -> tuple[Tensor, Tensor, Tensor, Problem]:
    _fp8.check_quant_mode(problem.quant_mode)
    if q.dtype not in HALF_TYPES:
        raise ValueError(f"with a quant_mode q must be bfloat16 or float16, got {q.dtype}")
    if problem.seqused_q is not None or problem.seqused_k is not None:
        raise ValueError("a quant_mode cannot be combined with seqused_q or seqused_k")
    check_like("k", k, q)
    check_like("v", v, q)
    q, q_descale = _fp8.quantize("q", q, problem.cu_seqlens_q, problem.quant_mode)
    k, k_descale = _fp8.quantize("k", k, problem.cu_seqlens_k, problem.quant_mode)
    v, v_descale = _fp8.quantize("v", v, problem.cu_seqlens_k, problem.quant_mode)
    return q, k, v, problem._replace(q_descale=q_descale, k_descale=k_descale, v_descale=v_descale)


def _widen(name: str, tensor: Tensor, q: Tensor) -> Tensor:
    check_like(name, tensor, q)
    return tensor.float()


def _widened(
    q: Tensor, k: Tensor, v: Tensor, problem: Problem
) -> tuple[Tensor, Tensor, Tensor, Problem]:
    if q.dtype != _fp8.E4M3:
        rab, kv_cache = problem.rab, problem.kv_cache
        problem = problem._replace(
            rab=None if rab is None else _widen("rab", rab, q),
            kv_cache=None if kv_cache is None else _widen("kv_cache", kv_cache, q),
        )
        return q.float(), _widen("k", k, q), _widen("v", v, q), problem

    check_like("k", k, q)
    check_like("v", v, q)
    for name in "rab", "func", "kv_cache":  # as on a GPU
        if getattr(problem, name) is not None:
            raise ValueError(f"float8_e4m3fn cannot be combined with {name}")
    if k.shape[1:2] < q.shape[1:2]:
        raise ValueError("float8_e4m3fn cannot be combined with fewer heads in k than in q")
    return (
        _fp8.dequantize("q", q, problem.cu_seqlens_q, problem.q_descale),
        _fp8.dequantize("k", k, problem.cu_seqlens_k, problem.k_descale),
        _fp8.dequantize("v", v, problem.cu_seqlens_k, problem.v_descale),
        problem._replace(q_descale=None, k_descale=None, v_descale=None),
    )
