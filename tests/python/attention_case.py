"""Random attention problems, and a dense reference to judge results by."""

import itertools

import torch

import hastu

LENGTHS = (70, 0, 1, 33)


def integers(values, device):
    return torch.tensor(list(values), dtype=torch.int32, device=device)


def make_case(device, dtype=torch.bfloat16, lengths=LENGTHS, head_dim=32, spare_rows=0, bias=False):
    """Arguments of hstu_attn_varlen_func, for causal attention with targets; and a dout."""
    generator = torch.Generator().manual_seed(sum(lengths))

    def normal(*shape):
        return torch.randn(shape, generator=generator).bfloat16().to(device, dtype)

    q, k, v, dout = (normal(sum(lengths) + spare_rows, 2, head_dim) for _ in range(4))
    offsets = integers(itertools.accumulate(lengths, initial=0), device)
    longest = max(lengths, default=0)
    arguments = {
        "q": q,
        "k": k,
        "v": v,
        "cu_seqlens_q": offsets,
        "cu_seqlens_k": offsets,
        "max_seqlen_q": longest,
        "max_seqlen_k": longest,
        "num_targets": integers((length // 4 for length in lengths), device),
        "window_size": (-1, 0),
        "alpha": 0.25,
    }
    if bias:
        arguments |= {"rab": normal(len(lengths), 2, longest, longest), "has_drab": True}
    return arguments, dout


def reference(
    q, k, v, cu_seqlens_q, max_seqlen_q, num_targets, alpha, rab=None, **same_in_every_case
):
    out = torch.zeros_like(q)
    k, v = (rows.repeat_interleave(q.size(1) // k.size(1), 1) for rows in (k, v))
    for index, (begin, end) in enumerate(itertools.pairwise(cu_seqlens_q.tolist())):
        length = end - begin
        row, column = torch.arange(length)[:, None], torch.arange(length)
        seen = (column <= row) & ((column < length - int(num_targets[index])) | (column == row))
        scores = torch.einsum("ihd,jhd->hij", q[begin:end], k[begin:end])
        if rab is not None:
            scores = scores + rab[index, :, :length, :length]
        weights = torch.nn.functional.silu(alpha * scores) / max_seqlen_q * seen
        out[begin:end] = torch.einsum("hij,jhd->ihd", weights, v[begin:end])
    return out


def packed(q, k, v, **rest):
    return hastu.hstu_attn_qkvpacked_func(torch.stack([q, k, v], 1), **rest)


def results(arguments, dout, function=hastu.hstu_attn_varlen_func):
    """The output and the gradients, by name."""
    names = ["q", "k", "v"] + (["rab"] if arguments.get("has_drab") else [])
    leaves = {name: arguments[name].detach().requires_grad_() for name in names}
    out = function(**arguments | leaves)
    gradients = torch.autograd.grad(out, list(leaves.values()), dout)
    return {"out": out.detach()} | {f"d{n}": g for n, g in zip(names, gradients, strict=True)}


def on_host(arguments, dtype):
    def moved(value):
        if not torch.is_tensor(value):
            return value
        return value.to("cpu", dtype) if value.is_floating_point() else value.cpu()

    return {name: moved(value) for name, value in arguments.items()}


def largest_error(got, expected):
    return (got.cpu().double() - expected).abs().max().item()


def assert_right(got, arguments, dout):
    """A result may err twice as much as the reference in its type, and a gradient five times."""
    exact, plain = (
        results(on_host(arguments, dtype), dout.to("cpu", dtype), reference)
        for dtype in (torch.float64, dout.dtype)
    )
    assert got.keys() == exact.keys()
    for name, expected in exact.items():
        allowed = (2 if name == "out" else 5) * largest_error(plain[name], expected)
        if dout.dtype == torch.float32:
            allowed = 1e-5 * expected.abs().max().item()
        assert got[name].shape == expected.shape, name
        assert largest_error(got[name], expected) <= allowed, name


def assert_same(got, expected):
    torch.testing.assert_close(got, expected, rtol=0, atol=0)
