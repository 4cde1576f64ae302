"""The functions and the module, on batches that need no stored data."""

import pytest
import torch
from attention_case import assert_right, assert_same, integers, make_case, packed, results

import hastu


@pytest.mark.parametrize("bias", [False, True])
def test_matches_the_reference(path, bias):
    case = make_case(path, bias=bias)
    assert_right(results(*case), *case)


def test_takes_float32_and_any_head_dim_on_the_cpu():
    case = make_case("cpu", torch.float32, head_dim=5, bias=True)
    assert_right(results(*case), *case)


@pytest.mark.parametrize("limit", [None, 0])
def test_wide_heads_with_and_without_scratch(device, limit):
    case = make_case(device, head_dim=256)
    hastu.set_scratch_limit(limit)
    try:
        assert_right(results(*case), *case)
    finally:
        hastu.set_scratch_limit(None)


@pytest.mark.parametrize("bias", [False, True])
def test_packed_gives_the_same_bits(path, bias):
    case = make_case(path, bias=bias)
    assert_same(results(*case, packed), results(*case))


def test_fewer_heads_in_k_and_v(path):
    arguments, dout = make_case(path)
    arguments |= {name: arguments[name][:, :1] for name in "kv"}
    assert_right(results(arguments, dout), arguments, dout)


def test_unused_rows_get_zeros_whatever_they_hold(path):
    arguments, dout = make_case(path, lengths=(70, 33))
    rows = torch.cat([torch.arange(70), torch.arange(80, 113)]).to(path)

    def spread(tensor):
        return tensor.new_full((120, 2, 32), torch.nan).index_copy(0, rows, tensor)

    offsets, used = integers([0, 80, 120], path), integers([70, 33], path)
    with_gaps = {name: spread(arguments[name]) for name in "qkv"}
    with_gaps |= {"cu_seqlens_q": offsets, "cu_seqlens_k": offsets}
    got = results(arguments | with_gaps | {"seqused_q": used, "seqused_k": used}, spread(dout))
    assert_right({name: result[rows] for name, result in got.items()}, arguments, dout)
    assert not any(result[70:80].any() or result[113:].any() for result in got.values())


def test_spare_rows_get_zeros_whatever_they_hold(path):
    arguments, dout = make_case(path, spare_rows=9)
    clean = results(arguments, dout)
    for tensor in arguments["q"], arguments["k"], arguments["v"], dout:
        tensor[-9:] = torch.nan
    assert_same(results(arguments, dout), clean)
    assert not any(result[-9:].any() for result in clean.values())


@pytest.mark.parametrize("lengths", [(), (0, 0)])
def test_an_empty_batch(path, lengths):
    got = results(*make_case(path, lengths=lengths))
    assert [result.shape for result in got.values()] == [(0, 2, 32)] * 4


def test_takes_lengths_that_were_computed_as_tensors(device):
    arguments, dout = make_case(device)
    longest = arguments["cu_seqlens_q"].diff().max().cpu()
    got = results(arguments | {"max_seqlen_q": longest, "max_seqlen_k": longest}, dout)
    assert_same(got, results(arguments, dout))


def test_takes_the_expanded_gradient_of_a_sum(device):
    arguments, dout = make_case(device)
    hastu.hstu_attn_varlen_func(
        **arguments | {"q": arguments["q"].requires_grad_()}
    ).sum().backward()
    assert_same(arguments["q"].grad, results(arguments, torch.ones_like(dout))["dq"])


def test_rab_gets_no_gradient_without_has_drab(device):
    arguments, dout = make_case(device, bias=True)
    q, rab = arguments["q"].requires_grad_(), arguments["rab"].requires_grad_()
    hastu.hstu_attn_varlen_func(**arguments | {"has_drab": False}).backward(dout)
    assert rab.grad is None
    assert_same(q.grad, results(arguments, dout)["dq"])


def test_the_separate_passes_fill_slices_of_a_wide_buffer(path):
    arguments, dout = make_case(path, bias=True)
    q, k, v, offsets, targets = (
        arguments[n] for n in ("q", "k", "v", "cu_seqlens_q", "num_targets")
    )
    middle = (offsets, offsets, 70, 70, 70, None, targets, 1, -1, 0, 0.25)
    out, padded = hastu.varlen_fwd(q, k, v, *middle, arguments["rab"], *[None] * 6)
    assert padded.shape == (4, 2, 70, 72)

    wide = q.new_full((len(q), 4, 2, 32), 7)
    given = [wide[:, part] for part in (1, 2, 3)]
    dq, dk, dv, drab = hastu.varlen_bwd(dout, q, k, v, *given, *middle, padded, True, None, False)
    assert dq is given[0] and dk is given[1] and dv is given[2]
    assert (wide[:, 0] == 7).all()
    assert_same({"out": out, "dq": dq, "dk": dk, "dv": dv, "drab": drab}, results(arguments, dout))


@pytest.mark.parametrize("causal", [True, False])
def test_the_module(device, causal):
    arguments, _ = make_case(device, head_dim=16)  # so alpha is 1 / sqrt(head_dim)
    module = hastu.create_hstu_attention(hastu.KernelBackend.CUTLASS, 2, 16, 16, causal)
    rows = torch.cat([arguments[name].flatten(1) for name in "qkv"], 1).chunk(3, 1)
    if causal:
        counts = {"num_candidates": arguments["num_targets"].long(), "num_contextuals": 1}
        arguments["num_contexts"] = integers([1] * 4, device)
    else:
        counts = {}
        arguments |= {"window_size": (-1, -1), "num_targets": None}
    out = module(*rows, arguments["cu_seqlens_q"].long(), 70, 200, **counts)
    assert_same(out, hastu.hstu_attn_varlen_func(**arguments, scaling_seqlen=200).flatten(1))
