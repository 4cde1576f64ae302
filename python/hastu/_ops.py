"""The torch.library operations, which let autograd and torch.compile see attention.

Each takes its tensors, and then the fields of a Problem. With so many arguments PyTorch's
dispatcher takes longer than a small batch does, so a call that nothing is tracing goes around it.
"""

from collections.abc import Callable, Sequence
from operator import attrgetter, itemgetter
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hastu import _kernels
from hastu._problem import SCHEMA, Problem

_library = torch.library.Library("hastu", "FRAGMENT")
_FIELDS = len(Problem._fields)
_RAB = Problem._fields.index("rab")

# Autograd keeps a Problem's tensors apart from its numbers.
_TENSORS = [
    name for name, kind in Problem.__annotations__.items() if kind in (Tensor, Tensor | None)
]
_NUMBERS = [name for name in Problem._fields if name not in _TENSORS]
_tensors_of, _numbers_of = attrgetter(*_TENSORS), attrgetter(*_NUMBERS)
_in_order = itemgetter(*map((_TENSORS + _NUMBERS).index, Problem._fields))


class _Operation:
    """`real` and `fake` take its tensors, and then a Problem."""

    def __init__(self, name: str, schema: str, real: Callable[..., Any], fake: Callable[..., Any]):
        _library.define(name + schema, tags=(torch.Tag.pt2_compliant_tag,))
        _library.impl(name, _taking_fields(real), "CompositeExplicitAutograd")
        torch.library.register_fake(f"hastu::{name}", _taking_fields(fake), lib=_library)
        self.registered = getattr(torch.ops.hastu, name).default
        self.real = real

    def __call__(self, *arguments: Any) -> Any:
        """Runs it without autograd."""
        if torch.compiler.is_compiling() or _is_traced(arguments[0]):
            with torch.no_grad():
                return self.registered(*arguments[:-1], *arguments[-1])
        return self.real(*arguments)


def _taking_fields(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: function(*values[:-_FIELDS], Problem._make(values[-_FIELDS:]))


def _is_traced(tensor: Tensor) -> bool:
    plain = type(tensor) is Tensor and not tensor.is_meta
    return not plain or torch._C._len_torch_dispatch_stack() > 0 or torch._C._is_tracing()


forward = _Operation(
    "attention",
    f"(Tensor q, Tensor k, Tensor v, {SCHEMA}) -> Tensor",
    real=_kernels.forward,
    fake=lambda q, k, v, problem: _kernels.new_output(q, problem),
)

# Apart, so that its gradient is written packed instead of being stacked afterwards.
_packed_forward = _Operation(
    "attention_packed",
    f"(Tensor qkv, {SCHEMA}) -> Tensor",
    real=lambda qkv, problem: _kernels.forward(*_unpacked(qkv), problem),
    fake=lambda qkv, problem: _kernels.new_output(qkv[:, 0], problem),
)

backward = _Operation(
    "attention_backward",
    "(Tensor dout, Tensor q, Tensor k, Tensor v, "
    f"Tensor(a!) dq, Tensor(b!) dk, Tensor(c!) dv, Tensor(d!)? drab, {SCHEMA}) -> ()",
    real=_kernels.backward,
    fake=lambda *arguments: None,
)


def attend(operands: tuple[Tensor, ...], problem: Problem) -> Tensor:
    """The forward pass, with autograd. The operands are (q, k, v) or (qkv,)."""
    operation = forward if len(operands) == 3 else _packed_forward
    out: Tensor
    if torch.compiler.is_compiling() or torch._C._is_tracing():
        out = operation.registered(*operands, *problem)
    elif torch.is_grad_enabled():
        out = _EagerAttention.apply(problem, problem.rab, *operands)  # type: ignore[no-untyped-call]
    else:
        out = operation(*operands, problem)
    return out


def new_gradient(tensor: Tensor) -> Tensor:
    return torch.empty_like(tensor, memory_format=torch.contiguous_format)


def _unpacked(qkv: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return qkv.select(1, 0), qkv.select(1, 1), qkv.select(1, 2)


def _save(ctx: Any, operands: Sequence[Tensor], problem: Problem) -> None:
    ctx.save_for_backward(*_tensors_of(problem), *operands)
    ctx.numbers = _numbers_of(problem)


def _gradients(ctx: Any, dout: Tensor, wants_drab: bool) -> tuple[list[Tensor], Tensor | None]:
    """Returns those of the operands, and that of rab."""
    saved = ctx.saved_tensors
    operands = saved[len(_TENSORS) :]
    problem = Problem._make(_in_order(saved[: len(_TENSORS)] + ctx.numbers))
    gradients = [new_gradient(operand) for operand in operands]
    drab = new_gradient(problem.rab) if wants_drab and problem.rab is not None else None
    if len(operands) == 3:
        backward(dout, *operands, *gradients, drab, problem)
    else:
        backward(dout, *_unpacked(*operands), *_unpacked(*gradients), drab, problem)
    return gradients, drab


class _EagerAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, problem: Problem, rab: Tensor | None, *operands: Tensor) -> Tensor:
        out: Tensor = (forward if len(operands) == 3 else _packed_forward)(*operands, problem)
        _save(ctx, operands, problem)
        return out

    @staticmethod
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        # Only a pass that builds a graph of its own needs the guard, which takes time.
        return (_guarded_backward if torch.is_grad_enabled() else _eager_backward)(ctx, dout)


def _eager_backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
    gradients, drab = _gradients(ctx, dout, wants_drab=ctx.needs_input_grad[1])
    return None, drab, *gradients


_guarded_backward = once_differentiable(_eager_backward)


def _setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _save(ctx, inputs[:-_FIELDS], Problem._make(inputs[-_FIELDS:]))


@once_differentiable
def _differentiate(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
    gradients, drab = _gradients(ctx, dout, wants_drab=ctx.needs_input_grad[_RAB - _FIELDS])
    return *gradients, *(drab if field == _RAB else None for field in range(_FIELDS))


for _operation in forward, _packed_forward:
    torch.library.register_autograd(
        _operation.registered, _differentiate, setup_context=_setup_context, lib=_library
    )
