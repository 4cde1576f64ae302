"""Calls written as for NVIDIA's and FBGEMM's packages give what hastu's own function gives."""

import importlib
import sys
import types

import pytest
import torch
from attention_case import assert_same, integers, make_case, results

import hastu


@pytest.fixture
def call(device):
    """A case in the pieces that positional calls take, no two of its numbers alike."""
    hastu.install_shims()
    arguments, dout = make_case(device, lengths=(40, 9), bias=True)
    contexts, targets = integers([3, 1], device), arguments["num_targets"]
    arguments |= {"num_contexts": contexts, "target_group_size": 2, "scaling_seqlen": 100}
    return types.SimpleNamespace(
        dout=dout,
        qkv=[arguments[name] for name in "qkv"],
        rab=arguments["rab"],
        offsets=[arguments["cu_seqlens_q"]] * 2,
        options=(contexts, targets, 2, (-1, 0), 0.25, arguments["rab"], True),
        raw=(contexts, targets, 2, -1, 0, 0.25),
        expected=results(arguments, dout),
    )


def assert_passes(call, forward, backward):
    assert_same([forward[0], *backward], list(call.expected.values()))


@pytest.mark.parametrize(
    "name", ["hstu_attn", "hstu_attn.hstu_attn_interface", "hopper.hstu_attn_interface"]
)
def test_nvidias_functions(call, name):
    module = importlib.import_module(name)
    rest = (*call.offsets, 40, 40, *call.options)
    out = module.hstu_attn_varlen_func(*call.qkv, *rest, scaling_seqlen=100)
    packed = module.hstu_attn_qkvpacked_func(torch.stack(call.qkv, 1), *rest, scaling_seqlen=100)
    assert_same([out, packed], [call.expected["out"]] * 2)


def test_nvidias_ampere_extension(call):
    import hstu_attn_2_cuda as extension

    middle = (*call.offsets, 40, 40, 100, *call.raw, call.rab)
    assert_passes(
        call,
        extension.varlen_fwd(*call.qkv, *middle, *[None] * 6),
        extension.varlen_bwd(call.dout, *call.qkv, None, None, None, *middle, True, None, False),
    )


def test_nvidias_hopper_extension(call):
    import hstu_hopper_cuda as extension

    q, k, v = call.qkv
    middle = (*call.offsets, 40, 40, 100, *call.raw)
    tensors = (call.dout, None, q, None, k, None, v, None, None, None)
    assert_passes(
        call,
        extension.varlen_fwd(q, k, v, *middle, call.rab, None, -1, *[None] * 8),
        extension.varlen_bwd(*tensors, *middle, -1, call.rab, True, None, *[None] * 11, False),
    )
    with pytest.raises(NotImplementedError, match="quant_mode 2"):
        extension.varlen_fwd(q, k, v, *middle, None, None, 2, *[None] * 8)


def test_fbgemms_functions(call):
    import hstu

    batch = (*call.offsets, None, None, 40, 40, 100)
    out = hstu.hstu_attn_varlen_func(*call.qkv, *batch, *call.options)
    packed = hstu.hstu_attn_qkvpacked_func(torch.stack(call.qkv, 1), *batch, *call.options)
    assert_same([out, packed], [call.expected["out"]] * 2)

    targets = call.options[1]
    assert_same(
        hstu.cuda_hstu_attn_varlen(*call.qkv, *batch, targets, (-1, 0), 0.5),
        hstu.hstu_attn_varlen_func(*call.qkv, *batch, None, targets, 1, (-1, 0), 0.5),
    )


def test_fbgemms_seqused(call):
    import hstu
    import hstu.hstu_ops_gpu

    used = integers([33, 5], call.dout.device)
    batch = (*call.offsets, used, used, 40, 40, 100)
    out = hstu.hstu_attn_varlen_func(*call.qkv, *batch, *call.options)
    packed = hstu.hstu_attn_qkvpacked_func(torch.stack(call.qkv, 1), *batch, *call.options)
    apart, _ = torch.ops.fbgemm.hstu_varlen_fwd_80(*call.qkv, *batch, *call.raw, call.rab)
    assert_same([packed, apart], [out] * 2)
    rest = (*batch, None, None, None, *call.raw, call.rab)
    dq = torch.ops.fbgemm.hstu_varlen_bwd_80(call.dout, *call.qkv, *rest)[0]
    for rows in out, dq:
        assert rows[:33].any() and not rows[33:40].any()


@pytest.mark.parametrize("name", ["hstu", "fbgemm_gpu.experimental.hstu"])
def test_fbgemms_autograd_function(call, name):
    function = importlib.import_module(name).HstuAttnVarlenFunc
    batch = (*call.offsets, None, None, 40, 40, 100)
    out = function.apply(*call.qkv, *batch, *call.options, None, None, None, None, None, -1)
    assert_same([out], [call.expected["out"]])


def test_fbgemms_operations(call):
    import hstu.hstu_ops_gpu  # noqa: F401

    ops = torch.ops.fbgemm
    q, k, v = call.qkv
    batch = (*call.offsets, None, None, 40, 40, 100)
    rest = (*batch, None, None, None, *call.raw)
    assert_passes(
        call,
        ops.hstu_varlen_fwd_80(q, k, v, *batch, *call.raw, call.rab),
        ops.hstu_varlen_bwd_80(call.dout, q, k, v, *rest, call.rab, True),
    )
    assert_passes(
        call,
        ops.hstu_varlen_fwd_90(q, k, v, *batch, *call.raw, call.rab, None, -1, 0),
        ops.hstu_varlen_bwd_90(call.dout, None, q, None, k, None, v, *rest, -1, call.rab, True),
    )

    dq = torch.zeros_like(q)
    assert ops.hstu_varlen_bwd_80(call.dout, q, k, v, *batch, dq=dq)[3] is None
    assert dq.any()
    with pytest.raises(NotImplementedError, match="output_dtype"):
        ops.hstu_varlen_fwd_90(q, k, v, *batch, output_dtype=1)


def test_it_is_too_late_once_a_real_package_is_loaded(monkeypatch):
    monkeypatch.setitem(sys.modules, "hstu_attn", types.ModuleType("hstu_attn"))
    with pytest.raises(RuntimeError, match="before hstu_attn is loaded"):
        hastu.install_shims.__wrapped__()
