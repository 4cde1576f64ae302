"""hastu.Engine, on a run that the command beside the package trains."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from forking import in_forked_worker

import hastu

COMMAND = Path(hastu.__file__).parents[2] / "hastu"


def command(folder, arguments):
    words = [COMMAND, *arguments.split()]
    return subprocess.run(words, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if not COMMAND.is_file():
        pytest.skip("this package was not built beside the command")
    folder = tmp_path_factory.mktemp("engine")
    command(folder, "data synthetic --out log.csv --users 100 --items 100")
    command(folder, "train --data log.csv --out run --device cpu --epochs 1")
    return folder


def test_threads_get_the_commands_answers(folder, device):
    lines = command(folder, "recommend run --all --top 100 --device cpu --json").splitlines()
    expected = [json.loads(line) for line in lines]
    engine = hastu.Engine(folder / "run", device=device.type, cache_bytes=1 << 20)
    with engine, ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda line: engine.recommend(user=line["user"], top=100), expected)
        for answer, line in zip(answers, expected, strict=True):
            assert dict(zip(answer.items, answer.scores, strict=True)) == pytest.approx(
                dict(zip(line["items"], line["scores"], strict=True)),
                abs=1e-4 if device.type == "cpu" else 0.03,
            )


def test_events_outlive_the_engine_and_errors_are_pythons(folder):
    options = {"device": "cpu", "state_folder": folder / "state", "cache_bytes": 1 << 20}
    with hastu.Engine(folder / "run", **options) as engine:
        items = engine.recommend(user=1, top=3).items
        assert engine.add_events("new", [*items, "x"], times=range(4)).unknown_items == ["x"]
        engine.erase_user(2)
    with pytest.raises(RuntimeError, match="closed"):
        engine.reload()

    with hastu.Engine(folder / "run", **options) as engine:
        engine.reload()
        best = engine.recommend(history=[*items, "x"], times=range(4))
        assert engine.rank(user="new", candidates=best.items).scores == pytest.approx(
            best.scores, abs=1e-5
        )
        with pytest.raises(LookupError, match="user '2' is unknown"):
            engine.recommend(user=2)
        with pytest.raises(ValueError, match="'top' must be at least 1"):
            engine.recommend(user=1, top=0)
        with pytest.raises(TypeError, match="history takes a list"):
            engine.recommend(history="12")
    with pytest.raises(ValueError, match="is not a folder"):
        hastu.Engine(folder / "nowhere", device="cpu")


def test_items_are_added_filtered_withdrawn_and_restored(tmp_path):
    events = (f"u{user},i{(user + step) % 20}\n" for user in range(30) for step in range(8))
    rows = (f"i{item},s{item % 4},{item}\n" for item in range(20))
    (tmp_path / "log.csv").write_text("user,item\n" + "".join(events))
    (tmp_path / "items.csv").write_text("item,shelf,price\n" + "".join(rows))
    run = tmp_path / "run"
    hastu.train(tmp_path / "log.csv", run, items=tmp_path / "items.csv", epochs=1, device="cpu")

    def offered(engine):
        answer = engine.recommend("u0", where="price<2", include_seen=True, show="price")
        return dict(zip(answer.items, answer.columns["price"], strict=True))

    with hastu.Engine(run, device="cpu") as engine:
        engine.add_items([{"id": "kite", "shelf": "s1", "price": 0.5}])
        assert engine.withdraw(["i0", "i1", "later"]).unknown_items == ["later"]
        assert offered(engine) == {"kite": 0.5}
        engine.restore(["i1"])
        with pytest.raises(ValueError, match="colour"):
            engine.add_items([{"id": "kite", "colour": "red"}])

    with hastu.Engine(run, device="cpu") as engine:
        assert offered(engine) == {"kite": 0.5, "i1": 1}
        assert engine.similar("kite", only=["i0", "i2", "i3"], exclude=["i3"]).items == ["i2"]
        popular = engine.recommend("nobody", or_popular=True, cap={"shelf": 1}, show="shelf")
        assert popular.popular
        assert sorted(popular.columns["shelf"]) == ["s0", "s1", "s2", "s3"]


def test_raises_in_a_forked_worker_and_goes_on_in_its_own(folder, device):
    with hastu.Engine(folder / "run", device=device.type, cache_bytes=1 << 20) as engine:
        items = engine.recommend(user=1).items
        with pytest.raises(RuntimeError, match="opened before fork"):
            in_forked_worker(lambda: engine.recommend(user=1))
        in_forked_worker(engine.close)
        assert len(engine.rank(user=1, candidates=items).scores) == len(items)
