"""Times hastu's full softmax beside PyTorch's compiled, chunked cross-entropy, in one run.

On a GPU, Cut Cross-Entropy is timed too if `pip install cut-cross-entropy` has provided it. All
take synthetic unit vectors in bf16, and give the mean loss and both of its gradients.
"""

import argparse
import functools
import importlib.util
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

TEMPERATURE = 0.05
CHUNK_COUNTS = (1, 4, 16)  # PyTorch's time is that of the best
MOST_SCORES = 1 << 31  # in a chunk
WARM_UPS, REPLAYS = 2, 9


class Problem(NamedTuple):
    users: Tensor  # over the temperature
    items: Tensor
    targets: Tensor


def draw_problem(rows: int, items: int, width: int, device: str) -> Problem:
    def vectors(count: int, length: float) -> Tensor:
        units = functional.normalize(torch.randn(count, width, device=device), dim=1)
        return (length * units).bfloat16().requires_grad_()

    targets = torch.randint(items, (rows,), device=device)
    return Problem(vectors(rows, 1 / TEMPERATURE), vectors(items, 1), targets)


@torch.compile(fullgraph=True, dynamic=False)
def chunk_loss(users: Tensor, items: Tensor, targets: Tensor) -> Tensor:
    return functional.cross_entropy((users @ items.T).float(), targets, reduction="sum")


def chunked_loss(problem: Problem, chunks: int) -> None:
    """Each chunk's backward pass follows at once, so that only one chunk's scores are alive."""
    problem.items.grad = None
    pieces = zip(problem.users.chunk(chunks), problem.targets.chunk(chunks), strict=True)
    for users, targets in pieces:
        loss = chunk_loss(users.detach().requires_grad_(), problem.items, targets)
        torch.autograd.backward(loss / len(problem.targets))


def cut_loss(problem: Problem) -> None:
    """With its defaults, which leave small probabilities out of the gradients."""
    problem.users.grad = problem.items.grad = None
    importlib.import_module("cut_cross_entropy").linear_cross_entropy(*problem).backward()


def median_ms(call: Callable[[], object], device: str) -> float:
    wait = torch.get_device_module(device).synchronize
    times = []
    for _ in range(WARM_UPS + REPLAYS):
        wait()
        start = time.perf_counter()
        call()
        wait()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[WARM_UPS:])


def measure(options: argparse.Namespace, items: int) -> dict[str, float]:
    rows, width, device = options.rows, options.width, options.device
    sizes = f"--rows {rows} --items {items} --width {width} --device {device} --json"
    output = subprocess.check_output([options.hastu, "bench", "loss", *sizes.split()])
    fused_ms = json.loads(output)[0]["ms"]

    problem = draw_problem(rows, items, width, device)
    torch.compiler.reset()
    compiled_ms, chunks = min(
        (median_ms(functools.partial(chunked_loss, problem, chunks), device), chunks)
        for chunks in options.chunks
        if rows * items <= chunks * MOST_SCORES or chunks == max(options.chunks)
    )
    result = {
        "items": items,
        "fused_ms": fused_ms,
        "compiled_ms": compiled_ms,
        "chunks": chunks,
        "speedup": compiled_ms / fused_ms,
    }
    if device == "cuda" and importlib.util.find_spec("cut_cross_entropy"):
        result["cut_ms"] = median_ms(functools.partial(cut_loss, problem), device)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hastu", default="hastu", help="the command")
    parser.add_argument("--rows", type=int, default=4736)
    parser.add_argument("--items", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--chunks", type=int, nargs="+", default=CHUNK_COUNTS)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    torch.manual_seed(0)
    results = [measure(options, items) for items in options.items]
    if options.json:
        print(json.dumps(results, indent=2))
        return
    line = (
        "{items:9} items   fused {fused_ms:8.3f} ms   "
        "compiled {compiled_ms:8.3f} ms in {chunks:2} chunks   {speedup:.2f}x"
    )
    for result in results:
        cut = f"   cut {result['cut_ms']:8.3f} ms" if "cut_ms" in result else ""
        print(line.format(**result) + cut)


if __name__ == "__main__":
    main()
