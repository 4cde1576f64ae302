"""Compares the answers of `hastu recommend` with a plain scan of a run's item table in fp32.

The run's scores must be cosines alone: train it without counted signals and without item features.
It needs `pip install numpy safetensors`.
"""

import argparse
import csv
import itertools
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from safetensors import safe_open


def read_items(run: Path) -> tuple[list[str], np.ndarray]:
    """Their IDs, and their unit vectors."""
    with safe_open(run / "checkpoint.safetensors", "numpy") as file:
        text, offsets = (file.get_tensor(f"item_ids.{part}") for part in ("text", "offsets"))
        table = file.get_tensor("weights.item_embedding.weight")
    table /= np.linalg.norm(table, axis=1, keepdims=True)
    return [text[begin:end].tobytes().decode() for begin, end in itertools.pairwise(offsets)], table


def read_users(path: Path, count: int) -> dict[str, np.ndarray]:
    with path.open(newline="") as file:
        rows = itertools.islice(csv.reader(file), 1, count + 1)
        return {row[0]: np.array(row[1:], np.float32) for row in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hastu", help="the command's path")
    parser.add_argument("run", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--users", type=int, default=500, help="the first so many are checked")
    parser.add_argument("--top", type=int, default=100)
    options = parser.parse_args()

    def hastu(command: str, *words: object) -> bytes:
        line = [options.hastu, command, options.run, "--device", options.device, *words]
        return subprocess.check_output([str(word) for word in line])

    with tempfile.TemporaryDirectory() as folder:
        vectors, listed = Path(folder, "vectors.csv"), Path(folder, "users.txt")
        hastu("export", "--user-vectors", vectors)
        users = read_users(vectors, options.users)
        listed.write_text("\n".join(users))
        lines = hastu(
            "recommend", "--users", listed, "--top", options.top, "--include-seen", "--json"
        )
    answers = {answer["user"]: answer["items"] for answer in map(json.loads, lines.splitlines())}

    ids, table = read_items(options.run)
    hits = 0
    for user, scores in zip(users, np.stack(list(users.values())) @ table.T, strict=True):
        best = np.argpartition(scores, -options.top)[-options.top :]
        hits += len({ids[item] for item in best}.intersection(answers[user]))
    recall = hits / (len(users) * options.top)
    print(f"recall {recall:.5f}: the top {options.top} of {len(ids):,} items, {len(users)} users")


if __name__ == "__main__":
    main()
