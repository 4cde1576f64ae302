"""The layer as the operations hastu::layer_forward and hastu::layer_backward.

They take what fused_hstu_op has checked and prepared: widths padded to multiples of 8, the input
and the linear layers in the kernels' type, and int32 lists.
"""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hastu import _native


class Weights(NamedTuple):
    """The parameters, or their gradients."""

    input_norm_weight: Tensor | None
    input_norm_bias: Tensor | None
    linear_uvqk_weight: Tensor | None
    linear_uvqk_bias: Tensor | None
    output_norm_weight: Tensor | None
    output_norm_bias: Tensor | None
    linear_proj_weight: Tensor | None


class Arguments(NamedTuple):
    """The forward operation's arguments, in order: the input, the Weights, and the rest."""

    input: Tensor
    input_norm_weight: Tensor | None
    input_norm_bias: Tensor | None
    linear_uvqk_weight: Tensor
    linear_uvqk_bias: Tensor | None
    output_norm_weight: Tensor | None
    output_norm_bias: Tensor | None
    linear_proj_weight: Tensor
    seqlen_offsets: Tensor
    num_contextuals: Tensor | None
    num_targets: Tensor | None
    dropout_keys: Tensor | None
    max_seqlen: int
    scaling_seqlen: int
    hidden_size: int
    num_heads: int
    head_dim: int
    target_group_size: int
    ln_eps: float
    dropout_ratio: float
    alpha: float
    causal: bool
    residual: bool
    recompute_input_layernorm: bool
    recompute_input_silu: bool


_WEIGHTS = slice(1, 1 + len(Weights._fields))
_NORMS = [index for index, name in enumerate(Arguments._fields) if "_norm_" in name]
_TENSOR_COUNT = Arguments._fields.index("max_seqlen")
_SCHEMA_TYPES = {
    Tensor: "Tensor",
    Tensor | None: "Tensor?",
    int: "int",
    float: "float",
    bool: "bool",
}
# The lengths change from batch to batch, which must not compile the graph again.
_SCHEMA = ", ".join(
    f"{'SymInt' if name.endswith('_seqlen') else _SCHEMA_TYPES[kind]} {name}"
    for name, kind in Arguments.__annotations__.items()
)


def _dense(tensor: Tensor) -> Tensor:
    """Contiguous and aligned to 16 bytes, which a view into a flat buffer need not be."""
    if tensor.is_contiguous() and tensor.data_ptr() % 16 == 0:
        return tensor
    return tensor.clone(memory_format=torch.contiguous_format)


def _native_arguments(values: Sequence[Any]) -> Arguments:
    """Dense tensors, with the norms' parameters in float32. One kernel widens them all."""
    tensors = [None if tensor is None else _dense(tensor) for tensor in values[:_TENSOR_COUNT]]
    narrow = {
        index: tensor
        for index in _NORMS
        if (tensor := tensors[index]) is not None and tensor.dtype != torch.float32
    }
    if narrow:
        wide = [torch.empty_like(tensor, dtype=torch.float32) for tensor in narrow.values()]
        torch._foreach_copy_(wide, list(narrow.values()))
        for index, tensor in zip(narrow, wide, strict=True):
            tensors[index] = tensor
    return Arguments._make([*tensors, *values[_TENSOR_COUNT:]])


def _split(flat: Tensor, weights: Sequence[Tensor | None]) -> list[Tensor | None]:
    """Views of `flat`, one after another, in the shapes of the weights that are there."""
    pieces = iter(flat.split([weight.numel() for weight in weights if weight is not None]))
    return [None if weight is None else next(pieces).view(weight.shape) for weight in weights]


def _new_outputs(*values: Any) -> tuple[Tensor, Tensor]:
    """The output, and the activations that the backward pass needs, as bytes."""
    arguments = Arguments(*values)
    x = arguments.input
    row_bytes = _native.layer_saved_row_bytes(arguments, x.dtype != torch.float32)
    saved_bytes = x.shape[0] * row_bytes + _native.layer_saved_spare_bytes
    return x.new_empty(x.shape), x.new_empty(saved_bytes, dtype=torch.uint8)


def _new_gradients(dout: Tensor, saved: Tensor, *values: Any) -> tuple[Tensor, Tensor]:
    """The input's gradient, and those of the weights end to end, which the kernels add to."""
    count = sum(weight.numel() for weight in values[_WEIGHTS] if weight is not None)
    return dout.new_empty(dout.shape), dout.new_zeros(count, dtype=torch.float32)


def _refuse_if_deterministic(dout: Tensor) -> None:
    if not (dout.is_cuda and torch.are_deterministic_algorithms_enabled()):
        return
    message = (
        "torch.use_deterministic_algorithms(True) is set, but on a GPU fused_hstu_op sums its "
        "parameters' gradients in no fixed order"
    )
    if not torch.is_deterministic_algorithms_warn_only_enabled():
        raise RuntimeError(message)
    warnings.warn(message, stacklevel=2)


def _forward(*values: Any) -> tuple[Tensor, Tensor]:
    out, saved = _new_outputs(*values)
    _native.layer_forward(_native_arguments(values), saved, out)
    return out, saved


def _backward(dout: Tensor, saved: Tensor, *values: Any) -> tuple[Tensor, Tensor]:
    _refuse_if_deterministic(dout)
    dinput, flat = _new_gradients(dout, saved, *values)
    dweights = Weights(*_split(flat, values[_WEIGHTS]))
    _native.layer_backward(_native_arguments(values), _dense(saved), _dense(dout), dinput, dweights)
    return dinput, flat


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(output[1], *inputs[:_TENSOR_COUNT])
    ctx.settings = inputs[_TENSOR_COUNT:]
    ctx.set_materialize_grads(False)  # or autograd would make zeros as large as `saved`


@once_differentiable
def _differentiate(ctx: Any, dout: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    gradients: list[Tensor | None] = [None] * len(Arguments._fields)
    if dout is not None:
        saved, *tensors = ctx.saved_tensors
        gradients[0], flat = backward(dout, saved, *tensors, *ctx.settings)
        weights = tensors[_WEIGHTS]
        types = {weight.dtype for weight in weights if weight is not None}
        # Autograd would cast each gradient with a kernel of its own.
        gradients[_WEIGHTS] = _split(flat.to(*types) if len(types) == 1 else flat, weights)
    return tuple(gradients)


for _name, _leading, _real, _fake in (
    ("hastu::layer_forward", "", _forward, _new_outputs),
    ("hastu::layer_backward", "Tensor dout, Tensor saved, ", _backward, _new_gradients),
):
    _schema = f"({_leading}{_SCHEMA}) -> (Tensor, Tensor)"
    torch.library.define(_name, _schema, tags=torch.Tag.pt2_compliant_tag)
    torch.library.impl(_name, "default", _real)
    torch.library.register_fake(_name, _fake)

forward = torch.ops.hastu.layer_forward.default
backward = torch.ops.hastu.layer_backward.default
torch.library.register_autograd(forward, _differentiate, setup_context=_save)


class _EagerLayer(torch.autograd.Function):
    """The same derivative. PyTorch's own wrapper takes time quadratic in the arguments."""

    @staticmethod
    def forward(ctx: Any, *values: Any) -> tuple[Tensor, Tensor]:
        outputs: tuple[Tensor, Tensor] = forward(*values)
        _save(ctx, values, outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *douts: Any) -> Any:
        return _differentiate(ctx, *douts)


def run(*values: Any) -> Tensor:
    """The layer's output, with autograd. `values` are the fields of Arguments."""
    operation: Any = forward if torch.compiler.is_compiling() else _EagerLayer.apply
    out: Tensor = operation(*values)[0]
    return out
