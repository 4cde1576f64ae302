"""Version 1 of metrics.json and of epochs.jsonl, which users' programs read.

The stored files are of runs on the synthetic log that is made here.
"""

import json
from pathlib import Path

import pytest

import hastu

STORED = Path(__file__).parents[1] / "stored/run_metrics_1"
RECIPE = "TrainerArgs.recipe"
SETTINGS = {"DatasetArgs.max_history_seqlen": 8, "NetworkArgs.num_layers": 1}
OPTIONS = {
    "retrieval": {"settings": SETTINGS},
    "ranking": {
        "settings": SETTINGS | {"RankingArgs.num_tasks": 1, "DatasetArgs.max_num_candidates": 2},
        "columns": "label=rating>=4",
    },
}


def write_log(path):
    rows = (
        f"u{user},i{(user + step) % 15},{1_700_000_000 + 3600 * step},{1 + (user + 2 * step) % 5}\n"
        for user in range(20)
        for step in range(10)
    )
    path.write_text("user,item,time,rating\n" + "".join(rows))
    return path


def fields(value, place=""):
    """The place and the type of each value that is not null."""
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in fields(item, f"{place}.{key}")}
    if isinstance(value, list):
        return {field for item in value for field in fields(item, f"{place}[]")}
    return set() if value is None else {(place, type(value))}


def epochs_of(folder):
    return [json.loads(line) for line in (folder / "epochs.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("kind", OPTIONS)
def test_run_metrics_1_open_and_a_new_run_has_all_their_fields(kind, tmp_path):
    stored = hastu.Run(STORED / kind, "cpu")
    assert (stored.metrics["version"], stored.metrics["epochs"]) == (1, 2)
    assert stored.metrics["protocol"]["users"] == 20

    log = write_log(tmp_path / "log.csv")
    for recipe in "fixed", "auto":
        options = OPTIONS[kind] | {"settings": OPTIONS[kind]["settings"] | {RECIPE: recipe}}
        run = hastu.train(log, tmp_path / recipe, epochs=2, device="cpu", **options)
        missing = fields(stored.metrics) - fields(run.metrics)
        missing |= fields(epochs_of(stored.path)) - fields(epochs_of(run.path))
        # In stages the test is scored once, and an epoch's is null.
        of_epochs = {field for field in missing if "[].test." in field[0]}
        assert missing == (of_epochs if recipe == "auto" else set())
