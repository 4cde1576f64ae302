"""Projects NVIDIA's ranking benchmark from one GPU to many, as the table in docs/scaling.md.

The step time is measured and the bytes are counted, but the network's figures are assumptions.
"""

import argparse
import math
from dataclasses import dataclass

LAYERS = 8
WIDTH = 1024  # which is also the heads times their dimension
TABLE_WIDTH = 128
TABLES = 5
POSITIONS = 8192
HEAD = (512, 8)
WINDOWS = 32  # a GPU
EVENTS = 2048  # a window
CONTEXTS = 3
ACTIONS = 100
GPUS_A_MACHINE = 8


def linear(inputs: int, outputs: int) -> int:
    return (inputs + 1) * outputs


# Gradients and rows travel as fp32.
LAYER_BYTES = 4 * (linear(WIDTH, 4 * WIDTH) + WIDTH * WIDTH + 4 * WIDTH)
LIFT = linear(TABLE_WIDTH, WIDTH) + linear(WIDTH, WIDTH)
OUTSIDE_BYTES = 4 * (POSITIONS * WIDTH + 2 * LIFT + linear(WIDTH, HEAD[0]) + linear(*HEAD))
LOSS_BYTES = 4 * WINDOWS * (CONTEXTS + 2 * EVENTS)
# At most: no item repeats. A key and its count go out, a row comes back, and a gradient goes out.
KEY_BYTES = (WINDOWS * (EVENTS + CONTEXTS) + ACTIONS) * (8 + 4 + 2 * 4 * TABLE_WIDTH)
EXCHANGES_A_TABLE = 5  # those four, after the hosts' counts


@dataclass
class Network:
    """Rates are one GPU's, each way, in bytes a second."""

    within_machine: float
    between_machines: float
    latency: float

    def all_reduce(self, size: int, gpus: int) -> float:
        """A ring in each machine, and between machines a ring for each GPU's eighth."""
        machines = gpus // GPUS_A_MACHINE
        within = 2 * size * (1 - 1 / GPUS_A_MACHINE) / self.within_machine
        between = 2 * size / GPUS_A_MACHINE * (1 - 1 / machines) / self.between_machines
        return within + between + self.latency * math.log2(gpus)

    def all_to_all(self, size: int, exchanges: int, gpus: int) -> float:
        near = GPUS_A_MACHINE / gpus
        moving = size * (near / self.within_machine + (1 - near) / self.between_machines)
        return moving + exchanges * self.latency * math.log2(gpus)


def row(step: float, network: Network, gpus: int) -> str:
    layer = network.all_reduce(LAYER_BYTES, gpus)
    rest = network.all_reduce(OUTSIDE_BYTES, gpus) + network.all_reduce(LOSS_BYTES, gpus)
    tables = network.all_to_all(KEY_BYTES, TABLES * EXCHANGES_A_TABLE, gpus)
    # A layer's sum has the backward pass of the next to hide behind: over half of a layer's time.
    hidden = (LAYERS - 1) * min(layer, step / LAYERS / 2)
    serial = step + LAYERS * layer + rest + tables
    overlapped = serial - hidden
    cells = [f"{1e3 * time:.1f} ms" for time in (LAYERS * layer + rest, tables, overlapped)]
    cells += [f"{step / time:.0%}" for time in (overlapped, serial)]
    return f"| {gpus} | {' | '.join(cells)} | {gpus * WINDOWS / overlapped:,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step-ms", type=float, required=True, help="measured on one GPU")
    parser.add_argument("--nvlink-gb", type=float, default=300, help="GB/s a GPU, each way")
    parser.add_argument("--network-gb", type=float, default=35, help="the same between machines")
    parser.add_argument("--latency-us", type=float, default=20, help="for each doubling of GPUs")
    arguments = parser.parse_args()
    network = Network(
        1e9 * arguments.nvlink_gb, 1e9 * arguments.network_gb, 1e-6 * arguments.latency_us
    )
    gradients = LAYERS * LAYER_BYTES + OUTSIDE_BYTES
    print(f"A GPU sums {gradients / 1e6:.0f} MB and exchanges at most {KEY_BYTES / 1e6:.0f} MB.\n")
    print("| GPUs | Gradients | Tables | Step | Efficiency | Without overlap | Windows a second |")
    print("|---|---|---|---|---|---|---|")
    for doublings in range(7):
        print(row(arguments.step_ms / 1e3, network, GPUS_A_MACHINE << doublings))


if __name__ == "__main__":
    main()
