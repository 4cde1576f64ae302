"""The whole HSTU layer as a function, with the arguments and results of NVIDIA's."""

from typing import Any

import torch
from torch import Tensor, nn

from hastu import _layer_ops
from hastu._backend import KernelBackend, check_backend
from hastu._checks import check_tensor, require

# A dimension of a tensor: a number of segments, and the size of each.
_Axis = tuple[int, int]

_FLOATING = (torch.bfloat16, torch.float16, torch.float32)


def _require_tensor(name: str, value: Any, dtypes: tuple[torch.dtype, ...]) -> None:
    check_tensor(name, value)
    if value.dtype not in dtypes:
        raise ValueError(f"{name} must be {' or '.join(map(str, dtypes))}, got {value.dtype}")


def _stored(name: str, tensor: Tensor, *axes: _Axis) -> Tensor:
    """A parameter as the kernels store it: each segment padded to a multiple of 8."""
    shape = [count * size for count, size in axes]
    if list(tensor.shape) != shape:
        raise ValueError(f"{name} must have shape {shape}, got {list(tensor.shape)}")
    for dim, (count, size) in enumerate(axes):
        if size % 8 != 0:
            segments = tensor.movedim(dim, -1).unflatten(-1, (count, size))
            tensor = nn.functional.pad(segments, (0, -size % 8)).flatten(-2).movedim(-1, dim)
    return tensor


def _norm(
    name: str, weight: Tensor | None, bias: Tensor | None, axis: _Axis
) -> list[Tensor | None]:
    if weight is None and bias is None:
        return [None, None]
    if weight is None or bias is None:
        raise ValueError(f"{name}_weight and {name}_bias must be given together")
    _require_tensor(f"{name}_weight", weight, _FLOATING)
    _require_tensor(f"{name}_bias", bias, _FLOATING)
    return [_stored(f"{name}_weight", weight, axis), _stored(f"{name}_bias", bias, axis)]


def _integers(name: str, values: Tensor) -> Tensor:
    _require_tensor(name, values, (torch.int32, torch.int64))
    require(values.dim() == 1, name, "one-dimensional", values.shape)
    return values.to(torch.int32)


def _contexts(num_contextuals: int | Tensor | None, offsets: Tensor) -> Tensor | None:
    if not isinstance(num_contextuals, (int, torch.SymInt)):
        return None if num_contextuals is None else _integers("num_contextuals", num_contextuals)
    require(num_contextuals >= 0, "num_contextuals", "at least 0", num_contextuals)
    return None if num_contextuals == 0 else offsets.diff().clamp(0, num_contextuals)


def _dropout_keys(x: Tensor, seed: int | None) -> Tensor:
    """One key a row. The kernels make the row's mask from it, in both directions."""
    if seed is None:  # on the device, so that each replay of a CUDA graph draws again
        return torch.randint(2**62, (x.shape[0],), device=x.device)
    require(-(2**63) <= seed < 2**63, "seed", "a signed 64-bit integer", seed)
    return (torch.arange(x.shape[0], device=x.device) << 32) ^ seed


def fused_hstu_op(
    input: Tensor,
    seqlen_offsets: Tensor,
    max_seqlen: int,
    scaling_seqlen: int,
    linear_uvqk_weight: Tensor,
    linear_uvqk_bias: Tensor | None,
    linear_proj_weight: Tensor,
    num_heads: int,
    linear_dim_per_head: int,
    attention_dim_per_head: int,
    ln_eps: float,
    dropout_ratio: float,
    training: bool,
    input_norm_weight: Tensor | None = None,
    input_norm_bias: Tensor | None = None,
    output_norm_weight: Tensor | None = None,
    output_norm_bias: Tensor | None = None,
    attn_backend: KernelBackend = KernelBackend.CUTLASS,
    num_targets: Tensor | None = None,
    num_contextuals: int | Tensor | None = None,
    target_group_size: int = 1,
    alpha: float = 1.0,
    causal: bool = True,
    seed: int | None = None,
    residual: bool = True,
    wgrad_stream: torch.cuda.Stream | None = None,
    wgrad_event: torch.cuda.Event | None = None,
    recompute_input_layernorm: bool = False,
    recompute_input_silu: bool = False,
) -> Tensor:
    """One HSTU layer over a jagged batch.

    With T tokens of width D, and E = num_heads * attention_dim_per_head::

        u, v, q, k = silu(norm(input) @ linear_uvqk_weight + linear_uvqk_bias).split(E, dim=1)
        out = input + dropout(u * norm(attention(q, k, v))) @ linear_proj_weight

    Args:
        input: [T, D], the sequences end to end; bfloat16 or float16, and on the CPU float32 too.
            Under autocast it and the linear layers are cast to autocast's type.
        seqlen_offsets: [sequences + 1], int32 or int64, from 0. Later rows are padding.
        max_seqlen: At least the longest sequence's length.
        scaling_seqlen: Attention's divisor; -1 for `max_seqlen`.
        linear_uvqk_weight: [D, 4 E], in the input's type.
        linear_uvqk_bias: [4 E], in the input's type, or None.
        linear_proj_weight: [E, D], in the input's type.
        num_heads: The number of heads.
        linear_dim_per_head: Must equal `attention_dim_per_head`.
        attention_dim_per_head: On a GPU at most 256.
        ln_eps: Added to both norms' variance.
        dropout_ratio: At least 0 and under 1.
        training: Whether to apply dropout.
        input_norm_weight, input_norm_bias: [D], both or neither.
        output_norm_weight, output_norm_bias: [E], both or neither. The norm spans all heads.
        attn_backend: Must be `KernelBackend.CUTLASS`.
        num_targets: [sequences]: how many tokens at each sequence's end are targets.
        num_contextuals: [sequences], or one number for all: how many at its start are contexts.
        target_group_size: Targets see the earlier targets of their own group.
        alpha: Multiplies the scores before SiLU.
        causal: If false every token sees its whole sequence; not with contexts or targets.
        seed: Fixes the dropout mask. By default each call draws from PyTorch's generator.
        residual: Whether to add the input to the output.
        wgrad_stream, wgrad_event: Must be None.
        recompute_input_layernorm: Save memory: normalise the input again in the backward pass.
        recompute_input_silu: Save memory: make u, v, q and k again in the backward pass.

    Returns:
        [T, D], in the input's type or autocast's.

    Raises:
        ValueError: An argument is wrong; the message names it.
        NotImplementedError: `wgrad_stream` or `wgrad_event` is given.
    """
    check_backend("attn_backend", attn_backend)
    if wgrad_stream is not None or wgrad_event is not None:
        raise NotImplementedError("wgrad_stream and wgrad_event are not supported; pass None")
    head_dim = attention_dim_per_head
    if linear_dim_per_head != head_dim:
        raise ValueError(
            f"linear_dim_per_head must equal attention_dim_per_head, got {linear_dim_per_head} "
            f"and {head_dim}"
        )
    require(num_heads >= 1, "num_heads", "at least 1", num_heads)
    require(head_dim >= 1, "attention_dim_per_head", "at least 1", head_dim)
    require(ln_eps > 0, "ln_eps", "positive", ln_eps)
    require(0 <= dropout_ratio < 1, "dropout_ratio", "at least 0 and under 1", dropout_ratio)
    require(max_seqlen >= 0, "max_seqlen", "at least 0", max_seqlen)
    if scaling_seqlen == -1:
        scaling_seqlen = max(max_seqlen, 1)
    require(scaling_seqlen >= 1, "scaling_seqlen", "positive or -1", scaling_seqlen)

    _require_tensor("input", input, _FLOATING)
    require(input.dim() == 2 and input.shape[1] > 0, "input", "[tokens, width]", input.shape)
    width = input.shape[1]
    autocast = torch.is_autocast_enabled(input.device.type)
    dtype = torch.get_autocast_dtype(input.device.type) if autocast else input.dtype
    if input.is_cuda:
        require(dtype != torch.float32, "input", "bfloat16 or float16 on a GPU", dtype)
    kernel_dtype = dtype if input.is_cuda else torch.float32

    def linear(name: str, tensor: Tensor, *axes: _Axis) -> Tensor:
        _require_tensor(name, tensor, _FLOATING if autocast else (dtype,))
        return _stored(name, tensor.to(kernel_dtype), *axes)

    offsets = _integers("seqlen_offsets", seqlen_offsets)
    require(offsets.shape[0] >= 1, "seqlen_offsets", "[sequences + 1]", offsets.shape)
    contexts = _contexts(num_contextuals, offsets)
    targets = None if num_targets is None else _integers("num_targets", num_targets)
    if contexts is not None or targets is not None:
        require(causal, "causal", "true with num_contextuals or num_targets", causal)

    model, inner, uvqk = (1, width), (num_heads, head_dim), (4 * num_heads, head_dim)
    padding = -width % 8
    drops = training and dropout_ratio > 0
    out = _layer_ops.run(
        (nn.functional.pad(input, (0, padding)) if padding else input).to(kernel_dtype),
        *_norm("input_norm", input_norm_weight, input_norm_bias, model),
        linear("linear_uvqk_weight", linear_uvqk_weight, model, uvqk),
        None if linear_uvqk_bias is None else linear("linear_uvqk_bias", linear_uvqk_bias, uvqk),
        *_norm("output_norm", output_norm_weight, output_norm_bias, inner),
        linear("linear_proj_weight", linear_proj_weight, inner, model),
        offsets,
        contexts,
        targets,
        _dropout_keys(input, seed) if drops else None,
        max_seqlen,
        scaling_seqlen,
        width,
        num_heads,
        head_dim,
        target_group_size,
        ln_eps,
        dropout_ratio,
        alpha,
        causal,
        residual,
        recompute_input_layernorm,
        recompute_input_silu,
    )
    return (out[:, :width].contiguous() if padding else out).to(dtype)


class FusedHSTULayerFunction:
    """`FusedHSTULayerFunction.apply` is `fused_hstu_op`, for code that calls it by this name."""

    apply = staticmethod(fused_hstu_op)
