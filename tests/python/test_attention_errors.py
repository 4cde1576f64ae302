"""Wrong arguments are named, and wrong offsets stay within the tensors."""

import enum

import pytest
import torch
from attention_case import assert_same, integers, make_case, results

import hastu


def attend(arguments, **changes):
    return hastu.hstu_attn_varlen_func(**arguments | changes)


def no_mask(**changes):
    return {"window_size": (-1, -1), "num_targets": None} | changes


# What the message must hold, and how the arguments are spoiled.
MISTAKES = [
    ("q must be a tensor", lambda a: {"q": [1.0]}),
    ("q has the unsupported type", lambda a: {"q": a["q"].double()}),
    ("q must be", lambda a: {name: a[name].int() for name in "qkv"}),
    ("q must have rank 3", lambda a: {"q": a["q"].flatten(1)}),
    ("last dimension of q", lambda a: {"q": a["q"].mT.contiguous().mT}),
    ("k must", lambda a: {"k": a["k"].half()}),
    ("heads of k must divide the 2 of q", lambda a: {"k": a["k"].repeat(1, 2, 1)}),
    ("k must have shape", lambda a: {"k": a["k"][..., :8]}),
    ("seqused_k must have 4 entries", lambda a: {"seqused_k": a["cu_seqlens_k"]}),
    ("k (must be a tensor|is missing)", lambda a: {"k": None}),
    ("v must have shape", lambda a: {"v": a["v"][1:]}),
    ("v is on meta", lambda a: {"v": a["v"].to("meta")}),
    ("cu_seqlens_q must be int32, got int64", lambda a: {"cu_seqlens_q": a["cu_seqlens_q"].long()}),
    ("cu_seqlens_q must be a tensor", lambda a: {"cu_seqlens_q": [0, 104]}),
    ("cu_seqlens_k must have 5 entries", lambda a: {"cu_seqlens_k": a["cu_seqlens_k"][1:]}),
    ("max_seqlen_q must be between 0 and max_seqlen_k", lambda a: {"max_seqlen_q": 71}),
    ("max_seqlen_k must be a 32-bit integer", lambda a: {"max_seqlen_k": 2**31}),
    ("num_contexts must have 4 entries", lambda a: {"num_contexts": a["cu_seqlens_q"]}),
    ("num_targets must be contiguous", lambda a: {"num_targets": a["num_targets"].repeat(2)[::2]}),
    ("num_targets need the causal window_size", lambda a: {"window_size": (5, 0)}),
    ("window_size must be", lambda a: {"window_size": 5}),
    ("target_group_size must be at least 1", lambda a: {"target_group_size": 0}),
    ("alpha must be finite", lambda a: {"alpha": float("nan")}),
    ("alpha must be a number", lambda a: {"alpha": "1"}),
    ("scaling_seqlen must be positive or -1", lambda a: {"scaling_seqlen": 0}),
    ("has_drab is set", lambda a: {"has_drab": True}),
    ("rab must have shape", lambda a: {"rab": a["q"].new_zeros(4, 2, 69, 69)}),
    ("rab must", lambda a: {"rab": a["q"].new_zeros(4, 2, 70, 70).float()}),
    ("func must have shape", lambda a: no_mask(func=a["num_targets"].new_zeros(3, 360))),
    ("func must have shape", lambda a: no_mask(func=a["num_targets"].new_zeros(1, 2, 360))),
    ("func needs the window_size", lambda a: {"func": a["num_targets"].new_zeros(1, 3, 360)}),
    ("kv_cache is missing", lambda a: {"page_ids": a["num_targets"]}),
]


@pytest.mark.parametrize(("words", "spoil"), MISTAKES, ids=[words for words, _ in MISTAKES])
def test_an_error_names_the_argument(device, words, spoil):
    arguments, _ = make_case(device)
    with pytest.raises(ValueError, match=words):
        attend(arguments, **spoil(arguments))


def test_what_only_a_gpu_refuses(gpu):
    arguments, _ = make_case(gpu)
    q = arguments["q"]
    for words, changes in {
        "cu_seqlens_k is on cpu, but q is on cuda": {"cu_seqlens_k": integers([0] * 5, "cpu")},
        "q must be bfloat16 or float16": {name: arguments[name].float() for name in "qkv"},
        "strides of q must be multiples of 8": {"q": q.new_zeros(len(q), 2, 36)[..., :32]},
        "q must be aligned": {"q": q.new_zeros(q.numel() + 1)[1:].view_as(q)},
        "head_dim": make_case(gpu, head_dim=264)[0],
    }.items():
        with pytest.raises(ValueError, match=words):
            attend(arguments, **changes)


BAD_OFFSETS = [
    [1, 70, 70, 71, 104],
    [0, 70, 60, 71, 104],
    [0, 70, 70, 71, 105],
    [0, 71, 71, 72, 104],
    [0, -(2**31), 2**31 - 1, -5, 2**31 - 1],
]


@pytest.mark.parametrize("offsets", BAD_OFFSETS)
def test_the_cpu_refuses_bad_offsets(offsets):
    with pytest.raises(ValueError, match=r"cu_seqlens_q|max_seqlen_q"):
        attend(make_case("cpu")[0], cu_seqlens_q=integers(offsets, "cpu"))


@pytest.mark.parametrize("offsets", BAD_OFFSETS)
def test_bad_offsets_stay_within_the_tensors(path, offsets):
    arguments, dout = make_case(path)
    rows = len(dout)
    arena = dout.new_full((7, 3 * rows, 2, 32), torch.nan)  # each tensor lies between NaNs
    inside = arena[:, rows : 2 * rows]
    inside[:4] = torch.stack([dout, *(arguments[name] for name in "qkv")])
    inside[4:] = 0
    bad = integers(offsets, path)
    rest = (bad, bad, 70, 70, -1, None, None, 1, -1, 0, 0.25, None, False, None, False)
    if path.type == "cpu":
        with pytest.raises(ValueError):
            hastu.varlen_bwd(*inside, *rest)
    else:
        hastu.varlen_bwd(*inside, *rest)
    assert inside.isfinite().all()
    assert arena[:, :rows].isnan().all() and arena[:, 2 * rows :].isnan().all()


def paged_case(device):
    """One sequence of 40 cached tokens and 4 targets, of which the last 16 are queries."""
    arguments, _ = make_case(device, lengths=(16,))
    return arguments | {
        "cu_seqlens_k": integers([0, 44], device),
        "max_seqlen_k": 44,
        "kv_cache": arguments["k"].repeat(12, 1, 1).view(3, 2, 32, 2, 32),
        "page_offsets": integers([0, 2], device),
        "page_ids": integers([2, 0], device),
        "last_page_lens": integers([8], device),
        "cu_seqlens_t": integers([0, 4], device),
    }


def test_either_count_of_paged_targets_serves(device):
    arguments = paged_case(device)
    assert_same(attend(arguments, num_targets=None), attend(arguments, cu_seqlens_t=None))


def test_page_tables_may_have_room_for_a_larger_batch(device):
    arguments = paged_case(device)
    roomy = {"page_offsets": integers([0, 2, 0, 0], device)}
    roomy["last_page_lens"] = integers([8, 0, 0], device)
    assert_same(attend(arguments, **roomy), attend(arguments))


def test_bad_page_ids(path):
    arguments = paged_case(path)
    bad = {"page_ids": integers([-7, 2**30], path)}
    if path.type == "cpu":
        with pytest.raises(ValueError, match=r"page_ids\[0\] is -7"):
            attend(arguments, **bad)
    else:
        zeros = torch.zeros_like(arguments["kv_cache"])
        assert_same(attend(arguments, **bad), attend(arguments, kv_cache=zeros))


@pytest.mark.parametrize("name", ["last_page_lens", "cu_seqlens_t"])
def test_the_cpu_refuses_page_counts_that_disagree(name):
    arguments = paged_case("cpu")
    with pytest.raises(ValueError, match=f"by {name}"):
        attend(arguments, **{name: arguments[name] * 2})


def test_a_cache_has_no_backward_pass(device):
    arguments = paged_case(device)
    with pytest.raises(ValueError, match="no backward pass with kv_cache"):
        results(arguments, torch.ones_like(arguments["q"]))


def test_the_other_entry_points_name_their_arguments():
    arguments, _ = make_case("cpu")
    q, offsets = arguments["q"], arguments["cu_seqlens_q"]
    module = hastu.FusedHSTUAttention(2, 32, 32, is_causal=False)
    for words, call in {
        "qkv must have shape": lambda: hastu.hstu_attn_qkvpacked_func(q, offsets, offsets, 70, 70),
        "tk must have shape": lambda: module(q, q[:, 0], q, offsets, 70),
        "offsets must hold integers": lambda: module(q, q, q, offsets.float(), 70),
        "need is_causal": lambda: module(q, q, q, offsets, 70, num_contextuals=1),
        "linear_dim must equal": lambda: hastu.FusedHSTUAttention(2, 32, 64, True),
        "sm80-small": lambda: hastu.set_kernel("sm70"),
        "limit must not be negative": lambda: hastu.set_scratch_limit(-1),
    }.items():
        with pytest.raises(ValueError, match=words):
            call()


def test_only_cutlass_is_a_back_end():
    theirs = enum.Enum("KernelBackend", {name: name for name in ("TRITON", "CUTLASS")})
    assert hastu.create_hstu_attention(theirs.CUTLASS, 1, 8, 8, True).is_causal
    with pytest.raises(ValueError, match=r"kernel_backend .* got KernelBackend.TRITON"):
        hastu.create_hstu_attention(theirs.TRITON, 1, 8, 8, True)


def test_check_a100_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match="CUDA is not available"):
        hastu.check_a100_gpu()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "NVIDIA A10")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (8, 6))
    with pytest.raises(RuntimeError, match=r"found NVIDIA A10 \(SM 8.6\)"):
        hastu.check_a100_gpu()
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (8, 0))
    assert hastu.check_a100_gpu() is None
