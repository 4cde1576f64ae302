"""The command on Parquet files that pyarrow writes. HASTU names the binary."""

import datetime
import decimal
import json
import os
import random
import shutil
import subprocess
import tempfile
import unittest
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

START = 1_700_000_000
UUIDS = [uuid.UUID(int=1), uuid.UUID(int=2**127 + 0xAB)]


class ParquetTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.binary = os.environ["HASTU"]

    def write(self, columns, name="log", **options):
        (self.folder / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table(columns), self.folder / name, **options)

    def hastu(self, arguments):
        command = [self.binary, *arguments.split()]
        return subprocess.run(command, cwd=self.folder, capture_output=True, errors="replace")

    def json_of(self, arguments):
        outcome = self.hastu(arguments + " --json")
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        return json.loads(outcome.stdout)

    def assert_refused(self, arguments, message):
        outcome = self.hastu(arguments)
        self.assertEqual(outcome.returncode, 2, outcome.stderr)
        self.assertIn(message, outcome.stderr)

    def test_a_folder_of_parts_is_the_log_that_the_csv_is(self):
        self.hastu("data synthetic --out log.csv --users 400 --items 100")
        table = pyarrow.csv.read_csv(self.folder / "log.csv")
        table = table.add_column(0, "tags", pa.array([{"a": 1, "b": [2]}] * len(table)))
        self.write(table[:9000], "parts/0", row_group_size=5000, compression="zstd")
        self.write(table[:0], "parts/1")
        self.write(table[9000:].select([3, 2, 1]), "parts/2", compression="snappy")

        train = "train --device cpu --out run --epochs 1 --set DatasetArgs.max_sequence_length=5"
        self.json_of(f"{train} --data log.csv")
        self.json_of(f"{train} --data parts --resume")  # refuses a log that differs at all

    def test_ids_keep_their_spelling(self):
        for items, expected in [
            (pa.array(["007", " 7"]), ["007", " 7"]),
            (pa.array(["a,b", "é"]).dictionary_encode(), ["a,b", "é"]),
            (pa.array(["a", "b"], pa.string_view()), ["a", "b"]),
            (pa.array([b"a", b"b"]), ["a", "b"]),
            (pa.array([b"\xff\x01", b"ab"], pa.binary(2)), ["ff01", "ab"]),
            (pa.array([each.bytes for each in UUIDS], pa.uuid()), list(map(str, UUIDS))),
            (pa.array([-1, 7], pa.int8()), ["-1", "7"]),
            (pa.array([decimal.Decimal("-0.05"), decimal.Decimal("7.50")]), ["-0.05", "7.50"]),
            (pa.array([0, 2**64 - 1], pa.uint64()), ["0", str(2**64 - 1)]),
            (pa.array([7.0, 1e12]), ["7", "1000000000000"]),
            (pa.array([decimal.Decimal(7), decimal.Decimal(10**20)]), ["7", str(10**20)]),
        ]:
            with self.subTest(items.type):
                self.write({"user": [1, 1, 1], "item": pa.concat_arrays([items, items[:1]])})
                self.json_of("train --device cpu --data log --out run --overwrite --epochs 1")
                best = self.json_of("recommend run --device cpu --user 1 --include-seen")
                self.assertCountEqual(best["items"], expected)

    def test_every_type_of_time_gives_unix_seconds(self):
        for times, expected in [
            (pa.array([START]), START),
            (pa.array([START + 0.5]), START),
            (pa.array([START * 10**9 + 1], pa.timestamp("ns")), START),
            (pa.array([START * 1000], pa.timestamp("ms", "Asia/Tokyo")), START),
            (pa.array([datetime.date(2023, 11, 14)]), START - START % 86400),
            (pa.array(["14/11/2023 22:13:20"]), START),
        ]:
            for int96 in False, True:
                with self.subTest(times.type, int96=int96):
                    columns = {"user": [1], "item": [2], "time": times}
                    self.write(columns, use_deprecated_int96_timestamps=int96)
                    self.assertEqual(self.json_of("data stats log")["first_time"], expected)

    def test_nulls_are_missing_values(self):
        self.write({"user": [1.0, float("nan"), 1.0, 1.0], "item": ["a", "b", None, "d"]})
        self.assert_refused("data stats log", "log, row 2: the user ID is missing")
        self.assertEqual(self.json_of("data stats log --missing skip")["skipped_rows"], 2)

    def test_flags_ratings_and_contexts_have_their_own_types(self):
        columns = {
            "town": pa.array(["Rome", "Oslo", None]).dictionary_encode(),
            "user": [1, 1, 2],
            "item": [1, 2, 3],
            "stars": [4.5, 4.0, 2.0],
            "liked": [True, False, False],
        }
        self.write(columns)
        stats = self.json_of(
            "data stats log --columns action=stars,label=stars>=4+liked,context=town+user"
        )
        self.assertEqual(stats["action"]["values"], 3)
        self.assertEqual([task["positives"] for task in stats["tasks"]], [2, 1])
        town = {"name": "town", "values": 2, "missing_users": 1, "varying_users": 1}
        self.assertEqual(stats["contexts"][0], town)

    def test_names_are_never_an_event(self):
        self.write({"0": [1], "1": [2]})
        self.assert_refused("data stats log", "no user column")
        self.assertEqual(self.json_of("data stats log --columns user=1,item=2")["events"], 1)

    def test_lists_and_structs_hold_events(self):
        items, times = [["a", "b"], [], ["b"]], [[START + 1, START], [], [START + 2]]
        events = [
            [{"note": [1], "item_id": item, "ts": time} for item, time in zip(*each, strict=True)]
            for each in zip(items, times, strict=True)
        ]
        for columns in [
            {"item_id": items, "timestamp": times},
            {"items": pa.array(items, pa.large_list(pa.large_string())), "times": times},
            {"skipped": [{"a": 1, "b": 2}] * 3, "events": events},
        ]:
            with self.subTest(list(columns)):
                self.write(columns | {"user": [1, 2, 3]})
                stats = self.json_of("data stats log")
                figures = [stats[key] for key in ("users", "items", "events", "last_time")]
                self.assertEqual(figures, [2, 2, 3, START + 2])

    def test_a_date_joins_its_time_of_day(self):
        clock = [datetime.time(22, 13, 20)]
        self.write({"user": [1], "item": [2], "date": [datetime.date(2023, 11, 14)], "time": clock})
        self.assertEqual(self.json_of("data stats log")["first_time"], START)

    def test_partitions_are_columns(self):
        table = pa.table({"user": [1, 1], "item": [2, 3], "date": ["2023-11-14", "2023-11-15"]})
        pq.write_to_dataset(table, self.folder / "days", partition_cols=["date"])
        self.assertEqual(self.json_of("data stats days")["first_time"], START - START % 86400)

    def test_a_float_that_has_lost_digits_is_no_id(self):
        for items in pa.array([2.0**60]), pa.array([2.0**25], pa.float32()):
            self.write({"user": [1], "item": items})
            self.assert_refused("data stats log", "was rounded")

    def test_floats_compare_and_are_named_as_in_a_text_file(self):
        scores = pa.array([0.7, 0.1, 0.9, 0.7], pa.float32())
        columns = {"user": [1] * 4, "item": [1, 2, 3, 4], "score": scores}
        self.write(columns)
        pyarrow.csv.write_csv(pa.table(columns), self.folder / "log.csv")
        roles = "--columns time=none,action=score,label=score>=0.7+score==0.1"
        parquet, text = (self.json_of(f"data stats {log} {roles}") for log in ("log", "log.csv"))
        self.assertEqual(parquet, text)
        self.assertEqual([task["positives"] for task in parquet["tasks"]], [3, 1])

    def test_a_duration_is_no_time(self):
        self.write({"user": [1], "item": [2], "time": [datetime.timedelta(1)]})
        self.assert_refused("data stats log", 'column "time" has Arrow\'s type')

    def test_a_damaged_file_is_read_or_refused(self):
        self.write({"user": range(300), "item": ["a", "b"] * 150}, write_page_checksum=True)
        whole = (self.folder / "log").read_bytes()
        (self.folder / "log").write_bytes(whole[:-1])
        self.assert_refused("data stats log", "truncated")

        generator = random.Random(1)
        statuses = set()
        for _ in range(40):
            damaged = bytearray(whole)
            damaged[generator.randrange(len(whole))] ^= 1 << generator.randrange(8)
            (self.folder / "log").write_bytes(damaged)
            statuses.add(self.hastu("data stats log").returncode)
        self.assertEqual(statuses, {0, 2})

    def test_a_binary_without_the_plug_in_says_how_to_get_it(self):
        self.write({"user": [1], "item": [2]})
        self.binary = shutil.copy(self.binary, self.folder)
        self.assert_refused("data stats log", "make parquet")


if __name__ == "__main__":
    unittest.main()
