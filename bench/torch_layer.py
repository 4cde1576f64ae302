"""Times hastu.HSTULayer, forward and backward, against the same layer in torch.compile.

Both use hastu's attention, so the difference is all in the products and the element-wise work.
"""

import argparse
import itertools
import json
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

import hastu

ROUNDS = 7
ROUND_SECONDS = 0.1
LARGEST_ERROR = 0.03  # between two bf16 results, relative to their norm


class Shape(NamedTuple):
    lengths: list[int]
    width: int
    heads: int
    head_dim: int


SHAPES = {
    "large": Shape([4099] * 32, 1024, 4, 256),  # a layer of `hastu bench train`
    "jagged": Shape(list(range(16, 2048, 32)), 1024, 4, 256),
    "medium": Shape([1024] * 64, 512, 4, 128),
    "small": Shape(list(range(2, 512, 2)), 256, 4, 64),
    "tiny": Shape([3, 40], 16, 2, 8),  # for a trial on the CPU
}


def plain_layer(layer: hastu.HSTULayer, x: Tensor, offsets: Tensor, longest: int) -> Tensor:
    def norm(rows: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
        return functional.layer_norm(rows, rows.shape[1:], weight, bias, layer.layernorm_epsilon)

    normed = norm(x, layer._input_layernorm_weight, layer._input_layernorm_bias)
    uvqk = functional.silu(torch.addmm(layer._linear_uvqk_bias, normed, layer._linear_uvqk_weight))
    u, v, q, k = uvqk.unflatten(1, (4, layer.num_attention_heads, layer.kv_channels)).unbind(1)
    alpha = layer.kv_channels**-0.5
    attended = hastu.hstu_attn_varlen_func(
        q, k, v, offsets, offsets, longest, longest, window_size=(-1, 0), alpha=alpha
    ).flatten(1)
    gate = norm(attended, layer._output_layernorm_weight, layer._output_layernorm_bias)
    gated = functional.dropout(u.flatten(1) * gate, layer.hidden_dropout, layer.training)
    return torch.addmm(x, gated, layer._linear_proj_weight)


def seconds_a_call(call: Callable[[], object], calls: int, device: str) -> float:
    wait = torch.get_device_module(device).synchronize
    wait()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    wait()
    return (time.perf_counter() - start) / calls


def measure(name: str, device: str) -> dict[str, str | float]:
    lengths, width, heads, head_dim = SHAPES[name]
    dtype = torch.bfloat16 if device == "cuda" else torch.float32
    layer = hastu.HSTULayer(width, heads, head_dim, device=device, dtype=dtype)
    x, dout = (torch.randn(sum(lengths), width, device=device, dtype=dtype) for _ in range(2))
    offsets = torch.tensor([0, *itertools.accumulate(lengths)], device=device, dtype=torch.int32)
    leaves = [x.requires_grad_(), *layer.parameters()]

    def step(function: Callable[..., Tensor]) -> Callable[[], tuple[Tensor, ...]]:
        return lambda: torch.autograd.grad(function(layer, x, offsets, max(lengths)), leaves, dout)

    fused = step(hastu.HSTULayer.__call__)
    compiled = step(torch.compile(plain_layer, fullgraph=True, dynamic=False))

    layer.eval()  # the two draw different dropout masks
    pairs = zip(fused(), step(plain_layer)(), strict=True)
    error = max(
        float((ours - plain).float().norm() / plain.float().norm()) for ours, plain in pairs
    )
    if not error <= LARGEST_ERROR:
        raise SystemExit(f"{name}: the two layers' gradients differ by {error:.2g}")
    layer.train()

    seconds_a_call(compiled, 2, device)
    calls = max(2, round(ROUND_SECONDS / seconds_a_call(fused, 2, device)))
    # They take turns, so that both meet the same clock and temperature.
    rounds = [
        [seconds_a_call(each, calls, device) for each in (fused, compiled)] for _ in range(ROUNDS)
    ]
    fused_ms, compiled_ms = (1e3 * statistics.median(times) for times in zip(*rounds, strict=True))
    return {
        "name": name,
        "tokens": sum(lengths),
        "fused_ms": fused_ms,
        "compiled_ms": compiled_ms,
        "speedup": compiled_ms / fused_ms,
        "error": error,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SHAPES, default=list(SHAPES)[:-1])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    torch.manual_seed(0)
    results = [measure(name, options.device) for name in options.only]
    if options.json:
        print(json.dumps(results, indent=2))
        return
    line = "{name:8} fused {fused_ms:8.3f} ms   compiled {compiled_ms:8.3f} ms   {speedup:.2f}x"
    for result in results:
        print(line.format(**result))


if __name__ == "__main__":
    main()
