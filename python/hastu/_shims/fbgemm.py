"""FBGEMM's hstu package, and the operations that it registers under torch.ops.fbgemm."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from hastu import _attention, _passes
from hastu._shims.hopper import check_16_bit


def hstu_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    seqused_q: Tensor | None,
    seqused_k: Tensor | None,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scaling_seqlen: int,
    num_contexts: Tensor | None,
    num_targets: Tensor | None,
    target_group_size: int = 1,
    window_size: Sequence[int] = (-1, -1),
    alpha: float = 1.0,
    rab: Tensor | None = None,
    has_drab: bool = False,
    kv_cache: Tensor | None = None,
    page_offsets: Tensor | None = None,
    page_ids: Tensor | None = None,
    last_page_lens: Tensor | None = None,
    func: Tensor | None = None,
    quant_mode: int | None = -1,
) -> Tensor:
    """See hastu.hstu_attn_varlen_func."""
    return _attention.hstu_attn_varlen_func(
        q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k,
        num_contexts, num_targets, target_group_size, window_size, alpha, rab, has_drab,
        kv_cache, page_offsets, page_ids, last_page_lens, None, func, scaling_seqlen,
        quant_mode=-1 if quant_mode is None else quant_mode,
        seqused_q=seqused_q, seqused_k=seqused_k,
    )  # fmt: skip


def hstu_attn_qkvpacked_func(
    qkv: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    seqused_q: Tensor | None,
    seqused_k: Tensor | None,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scaling_seqlen: int = -1,
    num_contexts: Tensor | None = None,
    num_targets: Tensor | None = None,
    target_group_size: int = 1,
    window_size: Sequence[int] = (-1, -1),
    alpha: float = 1.0,
    rab: Tensor | None = None,
    has_drab: bool = False,
    func: Tensor | None = None,
) -> Tensor:
    """See hastu.hstu_attn_qkvpacked_func."""
    return _attention.hstu_attn_qkvpacked_func(
        qkv, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k,
        num_contexts, num_targets, target_group_size, window_size, alpha, rab, has_drab,
        func, scaling_seqlen, seqused_q=seqused_q, seqused_k=seqused_k,
    )  # fmt: skip


def cuda_hstu_attn_varlen(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    seqused_q: Tensor | None,
    seqused_k: Tensor | None,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scaling_seqlen: int,
    num_targets: Tensor | None,
    window_size: Sequence[int] = (-1, -1),
    alpha: float = 1.0,
    is_train: bool = True,
) -> Tensor:
    """hstu_attn_varlen_func with fewer options, and with no gradient unless is_train."""
    if not is_train:
        q, k, v = q.detach(), k.detach(), v.detach()
    return hstu_attn_varlen_func(
        q, k, v, cu_seqlens_q, cu_seqlens_k, seqused_q, seqused_k, max_seqlen_q, max_seqlen_k,
        scaling_seqlen, None, num_targets, 1, window_size, alpha,
    )  # fmt: skip


class HstuAttnVarlenFunc:
    """FBGEMM's autograd function, whose `apply` takes func before the cache."""

    @staticmethod
    def apply(*arguments: Any) -> Tensor:
        first, last = arguments[:17], arguments[17:]  # up to has_drab, and from func
        names = "func", "kv_cache", "page_offsets", "page_ids", "last_page_lens", "quant_mode"
        return hstu_attn_varlen_func(*first, **dict(zip(names[: len(last)], last, strict=True)))


def _optional(names: str) -> str:
    return ", ".join(f"Tensor? {name}=None" for name in names.split())


_BATCH = (
    "Tensor cu_seqlens_q, Tensor cu_seqlens_k, Tensor? seqused_q, Tensor? seqused_k, "
    "SymInt max_seqlen_q, SymInt max_seqlen_k, SymInt scaling_seqlen=-1"
)
_MASK = (
    f"{_optional('num_contexts num_targets')}, int target_group_size=1, "
    "int window_size_left=-1, int window_size_right=-1, float alpha=1.0"
)
_FORWARD = f"Tensor q, Tensor k, Tensor v, {_BATCH}, {_MASK}, {_optional('rab func')}"
_BIAS_GRADIENT = "Tensor? rab=None, bool has_drab=False, Tensor? func=None"
_BLOCK_SCALES = _optional("cu_seqlens_q_block_descale cu_seqlens_kv_block_descale")

_OPERATIONS = {
    "hstu_varlen_fwd_80": f"{_FORWARD}, "
    + _optional("kv_cache page_offsets page_ids last_page_lens"),
    "hstu_varlen_fwd_90": f"{_FORWARD}, int quant_mode=-1, int output_dtype=-1, "
    + _optional("vt cu_seqlens_vt_descale q_descale k_descale v_descale vt_descale")
    + f", {_BLOCK_SCALES}",
    "hstu_varlen_bwd_80": f"Tensor dout, Tensor q, Tensor k, Tensor v, {_BATCH}, "
    f"{_optional('dq dk dv')}, {_MASK}, {_BIAS_GRADIENT}, bool deterministic=False",
    "hstu_varlen_bwd_90": "Tensor dout, Tensor? dout_t, Tensor q, Tensor? q_t, Tensor k, "
    f"Tensor? k_t, Tensor v, {_BATCH}, {_optional('dq_ dk_ dv_')}, {_MASK}, int quant_mode=-1, "
    f"{_BIAS_GRADIENT}, "
    + _optional("q_descale qt_descale k_descale kt_descale v_descale do_descale dot_descale")
    + f", {_optional('cu_seqlens_qt_descale cu_seqlens_kt_descale')}, {_BLOCK_SCALES}, "
    "int output_dtype=-1, bool deterministic=False",
}

_library = torch.library.Library("fbgemm", "FRAGMENT")


def _implementation(name: str, target: Callable[..., Any]) -> Callable[..., Any]:
    """Calls one of hastu's passes with those arguments of an operation that it has by name."""
    parameters = getattr(torch.ops.fbgemm, name).default._schema.arguments
    names = [parameter.name.removesuffix("_") for parameter in parameters]
    defaults = [parameter.default_value for parameter in parameters]

    def run(*values: Any) -> Any:
        arguments = dict(zip(names, [*values, *defaults[len(values) :]], strict=True))
        q = arguments["q"]
        check_16_bit(q, arguments.get("quant_mode", -1))
        if arguments.get("output_dtype", -1) not in (-1, 0 if q.dtype == torch.bfloat16 else 1):
            raise NotImplementedError(
                f"output_dtype must stand for q's type, {q.dtype}, got {arguments['output_dtype']}"
            )
        return target(**{key: arguments[key] for key in names if key in target.__annotations__})

    return run


def defined_operations() -> list[str]:
    return [f"torch.ops.fbgemm.{name}" for name in _OPERATIONS if hasattr(torch.ops.fbgemm, name)]


def define_operations() -> None:
    for name, parameters in _OPERATIONS.items():
        forward = "fwd" in name
        _library.define(
            f"{name}({parameters}) -> ({', '.join(['Tensor'] * (2 if forward else 4))})"
        )
        run = _implementation(name, _passes.varlen_fwd if forward else _passes.varlen_bwd)
        _library.impl(name, run, "CompositeImplicitAutograd")
