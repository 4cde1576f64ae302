"""Tables of pandas, Polars and Arrow on their way to the command."""

import json

import pytest

from hastu import _command
from hastu._logs import log_files

pa = pytest.importorskip("pyarrow")

START = 1_700_000_000


def figures_of(table, *options):
    with log_files(table) as paths:
        stats = json.loads(_command.run(["data", "stats", "--json", *paths, *options], False))
    return [stats[key] for key in ("users", "items", "events", "last_time")]


@pytest.mark.parametrize("library", ["pyarrow", "pandas", "polars"])
def test_lists_and_structs_hold_events(library):
    module = pytest.importorskip(library)
    make = module.table if library == "pyarrow" else module.DataFrame
    long_name = "a name of more than twelve bytes"
    lists = {"items": [["a", long_name], ["a"]], "times": [[START, START + 2], [START]]}
    events = [
        [{"item": "a", "ts": START}, {"item": long_name, "ts": START + 2}],
        [{"item": "a", "ts": START}],
    ]
    for columns in lists, {"events": events}:
        assert figures_of(make({"user": [1, 2], **columns})) == [2, 2, 3, START + 2]


def test_slices_and_chunks_are_read_whole():
    rows = range(50_000)
    table = pa.table({"user": [row % 7 for row in rows], "item": list(map(str, rows))})
    assert figures_of(pa.concat_tables([table[3:], table[:0], table[:1]])) == [
        7,
        49_998,
        49_998,
        None,
    ]


def test_a_frame_may_mix_types_and_lack_names():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame([[5, 85123], [5, "85123A"], [7, "85123"], [7, None]])
    assert figures_of(frame, "--missing=skip") == [2, 2, 3, None]
    with pytest.raises(ValueError, match="table, row 4: the item ID is missing"):
        figures_of(frame)


def test_a_failure_at_either_end_of_the_pipe_is_raised():
    large = pa.table({"a": range(300_000), "b": range(300_000)})
    with pytest.raises(ValueError, match="no user column"):
        figures_of(large)
    with pytest.raises(ValueError, match="--absent"):
        figures_of(large, "--absent")

    def batches():
        yield pa.record_batch({"user": [1], "item": [2]})
        raise OSError("the source has gone")

    schema = pa.schema({"user": pa.int64(), "item": pa.int64()})
    with pytest.raises(ValueError, match="the source has gone"):
        figures_of(pa.RecordBatchReader.from_batches(schema, batches()))
