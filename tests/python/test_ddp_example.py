"""examples/ddp under torchrun, against the same steps in one process."""

import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

EXAMPLE = Path(__file__).parents[2] / "examples" / "ddp" / "train.py"
RANKS = 2
STEPS = 20


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def losses_in_one_process():
    example = runpy.run_path(str(EXAMPLE))
    torch.manual_seed(0)
    model = example["NextItem"]()
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for step in range(STEPS):
        batch = example["histories"](step, example["USERS_A_RANK"] * RANKS)
        tokens = sum(len(history) - 1 for history in batch)
        loss = example["summed_loss"](model, batch, torch.device("cpu")) / tokens
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield loss.item()


def test_two_ranks_learn_what_one_process_does():
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={RANKS}"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    done = subprocess.run(
        [*torchrun, EXAMPLE, "--device=cpu", f"--steps={STEPS}"],
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    lines = [line for line in done.stdout.splitlines() if line.startswith("step ")]
    losses = [float(line.split()[-1]) for line in lines]
    assert losses == pytest.approx(list(losses_in_one_process()), abs=2e-5)
    assert losses[-1] < losses[0] / 2
