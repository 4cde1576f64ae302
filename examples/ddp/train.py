"""Trains hastu's layer on synthetic sequences with DistributedDataParallel.

torchrun --standalone --nproc-per-node 8 examples/ddp/train.py
torchrun --standalone --nproc-per-node 2 examples/ddp/train.py --device cpu
"""

import argparse
import os

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

import hastu

ITEMS = 50
WIDTH = 64
MAX_LENGTH = 40
USERS_A_RANK = 4


class NextItem(nn.Module):
    """Scores every item as the next one, after each event."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(ITEMS, WIDTH)
        self.layers = nn.ModuleList(
            hastu.HSTULayer(WIDTH, num_attention_heads=2, kv_channels=32, hidden_dropout=0)
            for _ in range(2)
        )
        self.head = nn.Linear(WIDTH, ITEMS)

    def forward(self, items: Tensor, offsets: Tensor) -> Tensor:
        x = self.embedding(items)
        for layer in self.layers:
            # A constant divisor: the longest sequence of a batch differs from rank to rank.
            x = layer(x, offsets, max_seqlen=MAX_LENGTH, scaling_seqlen=MAX_LENGTH)
        logits: Tensor = self.head(x)
        return logits


def histories(step: int, users: int) -> list[Tensor]:
    """A step's whole batch, the same on every rank. Each user counts up from some item."""
    generator = torch.Generator().manual_seed(step)
    lengths = torch.randint(2, MAX_LENGTH + 2, (users,), generator=generator).tolist()
    starts = torch.randint(ITEMS, (users,), generator=generator).tolist()
    return [(torch.arange(n) + start) % ITEMS for n, start in zip(lengths, starts, strict=True)]


def summed_loss(model: nn.Module, batch: list[Tensor], device: torch.device) -> Tensor:
    items = torch.cat([history[:-1] for history in batch]).to(device)
    targets = torch.cat([history[1:] for history in batch]).to(device)
    offsets = torch.tensor([0, *(len(history) - 1 for history in batch)]).cumsum(0).to(device)
    with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
        return nn.functional.cross_entropy(model(items, offsets), targets, reduction="sum")


def train(steps: int, device: torch.device) -> None:
    rank, ranks = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(0)
    model = DistributedDataParallel(NextItem().to(device))
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for step in range(steps):
        batch = histories(step, USERS_A_RANK * ranks)
        tokens = sum(len(history) - 1 for history in batch)
        share = summed_loss(model, batch[rank::ranks], device) / tokens

        # DDP takes the mean over the ranks. With each rank's own mean, a token would count for
        # more on a rank that has few.
        optimizer.zero_grad()
        (share * ranks).backward()
        optimizer.step()

        loss = share.detach().clone()
        dist.all_reduce(loss)
        if rank == 0:
            print(f"step {step + 1}: loss {loss.item():.6f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--steps", type=int, default=50)
    arguments = parser.parse_args()

    device = torch.device("cpu")
    if arguments.device == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    train(arguments.steps, device)
    # Gloo's threads need the interpreter to free the last tensors. If they still hold one when the
    # group or the interpreter goes, the process hangs or aborts.
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
