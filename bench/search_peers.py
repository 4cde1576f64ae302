"""Times `hastu bench search` beside a peer, on synthetic vectors of the same size.

On a GPU the peer is PyTorch's product in bf16 and its top-k. On the CPU it is FAISS's flat index,
in fp32, which `pip install faiss-cpu` provides. Both sides end with the results on the host.
"""

import argparse
import importlib
import json
import statistics
import subprocess
import time
from collections.abc import Callable

SECONDS_OF_A_CASE = 2
MOST_REPEATS = 30

Search = Callable[[int], object]  # for so many users


def torch_search(items: int, width: int, top: int, most_users: int) -> Search:
    import torch

    def unit_vectors(count: int) -> torch.Tensor:
        vectors = torch.randn(count, width, device="cuda", dtype=torch.bfloat16)
        return torch.nn.functional.normalize(vectors)

    catalogue, users = unit_vectors(items), unit_vectors(most_users)
    return lambda batch: [part.cpu() for part in torch.topk(users[:batch] @ catalogue.T, top)]


def faiss_search(items: int, width: int, top: int, most_users: int) -> Search:
    import numpy as np

    faiss = importlib.import_module("faiss")
    vectors = np.random.default_rng(0).standard_normal((most_users + items, width), np.float32)
    faiss.normalize_L2(vectors)
    index = faiss.IndexFlatIP(width)
    index.add(vectors[most_users:])
    return lambda batch: index.search(vectors[:batch], top)


def median_ms(search: Search, batch: int) -> float:
    search(batch)
    times: list[float] = []
    while len(times) < MOST_REPEATS and sum(times) < SECONDS_OF_A_CASE:
        start = time.perf_counter()
        search(batch)
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hastu", help="the command's path")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--items", type=int, default=10_000_000)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--top", type=int, default=100)
    parser.add_argument("--batch", default="1,128", metavar="N,...")
    options = parser.parse_args()

    command = [options.hastu, "bench", "search", "--json"]
    for name in ("device", "items", "width", "top", "batch"):
        command += [f"--{name}", str(getattr(options, name))]
    records = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    peer, make = ("PyTorch", torch_search) if options.device == "cuda" else ("FAISS", faiss_search)
    search = make(options.items, options.width, options.top, max(r["batch"] for r in records))
    print(f"{records[0]['device']}: the top {options.top} of {options.items:,} synthetic items")
    print(f"batch  floor ms  hastu ms   recall {peer + ' ms':>11}  times")
    for record in records:
        theirs = median_ms(search, record["batch"])
        print(
            f"{record['batch']:5} {record['floor_ms']:9.3f} {record['ms']:9.3f} "
            f"{record['recall']:8.5f} {theirs:11.3f} {theirs / record['ms']:6.1f}"
        )


if __name__ == "__main__":
    main()
