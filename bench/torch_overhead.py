"""Times hstu_attn_varlen_func on one token, which leaves the host's share of a call."""

import argparse
import json
import timeit
from collections.abc import Callable

import torch

import hastu

CALLS = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    dtype = torch.bfloat16 if device == "cuda" else torch.float32
    q, k, v, dout = torch.randn(4, 1, 1, 64, device=device, dtype=dtype)
    leaves = [tensor.requires_grad_() for tensor in (q, k, v)]
    offsets = torch.tensor([0, 1], device=device, dtype=torch.int32)

    def forward(longest: int = 1) -> torch.Tensor:
        return hastu.hstu_attn_varlen_func(
            q, k, v, offsets, offsets, longest, longest, window_size=(-1, 0)
        )

    microseconds = {}
    calls: list[tuple[str, bool, Callable[[], object]]] = [
        ("forward under no_grad", False, forward),
        ("forward", True, forward),
        ("forward and backward", True, lambda: torch.autograd.grad(forward(), leaves, dout)),
        # A long sequence takes other kernels, with a work list and tensor maps.
        ("the same, as if long", True, lambda: torch.autograd.grad(forward(4096), leaves, dout)),
        ("q * k + v and backward", True, lambda: torch.autograd.grad(q * k + v, leaves, dout)),
    ]
    for name, grad, call in calls:
        with torch.set_grad_enabled(grad):
            seconds = min(timeit.repeat(call, number=CALLS, repeat=15)) / CALLS
        microseconds[name] = seconds * 1e6
    lines = (f"{name:24} {time:6.1f} us on {device}" for name, time in microseconds.items())
    print(json.dumps({"device": device, "us": microseconds}) if options.json else "\n".join(lines))


if __name__ == "__main__":
    main()
