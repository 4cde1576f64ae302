"""hastu.train, hastu.load and the packaged command, on synthetic logs. It needs no PyTorch."""

import csv
import json
import pickle
import signal
import subprocess
import sys

import pytest
from forking import in_forked_worker

import hastu
from hastu._command import program

SMALL = {"DatasetArgs.max_sequence_length": 8, "NetworkArgs.num_layers": 1}


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)


def train(data, out, **options):
    return hastu.train(data, out, **{"epochs": 1, "settings": SMALL, "device": "cpu"} | options)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """IDs with leading zeros or a comma, and users whose numbers a float would round on output."""
    path = tmp_path_factory.mktemp("jobs") / "log.csv"
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["user", "item", "time"])
        for user in range(20):
            for step in range(6):
                item = (user + step) % 15
                spelt = f"00{item}" if item % 2 else f'a,"{item}'
                rows.writerow([10**12 + user, spelt, 1_700_000_000 + 3600 * step])
    return path


@pytest.fixture(scope="module")
def run(log):
    return train(log, log.with_name("run"))


def test_recommends_as_the_command_does(run):
    words = ["recommend", run.path, "--user", 10**12, "--top", 3, "--device", "cpu", "--json"]
    expected = json.loads(python("-m", "hastu", *words).stdout)
    loaded = hastu.load(run.path, device="cpu")
    for answer in loaded.recommend(user=10**12, top=3), loaded.recommend(top=3)[str(10**12)]:
        assert answer.items == expected["items"]
        assert answer.scores == pytest.approx(expected["scores"], abs=1e-5)
    assert loaded.metrics["epochs"] == 1
    assert len(loaded.rank(history=["001"], candidates=["003", "005"]).scores) == 2


def test_recommends_for_the_users_of_another_log(run, tmp_path, capsys):
    other = tmp_path / "other.csv"
    other.write_text("user,item,time\nnew,001,1700000000\nnew,x,1700000001\nlost,x,1700000002\n")
    answers = run.recommend(other, top=4)
    assert list(answers) == ["new"]
    assert answers["new"].items == run.recommend(history=["001"], top=4).items
    assert "2 events of unknown items are left out, and 1 users" in capsys.readouterr().err


def test_excludes_any_id_for_all_users(tmp_path):
    ids = ["a", "b", "a,b", '"a"', '"a","b"', 'x"', "[a,b]", "{}", "%%", "--top", "a\nb", "é", "7"]
    with (tmp_path / "log.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["user", "item"], *([u, i] for u in range(3) for i in ids)])
    run = train(tmp_path / "log.csv", tmp_path / "run")
    for exclude in ids[:2], ids[2:5], [*ids[5:-1], 7], ["unknown, too"]:
        options = {"exclude": exclude, "include_seen": True, "top": 20}
        answer, one = run.recommend(**options)["0"], run.recommend(user=0, **options)
        assert set(answer.items) == set(ids) - set(map(str, exclude))
        assert (answer.items, answer.unknown_items) == (one.items, one.unknown_items)
    with pytest.raises(TypeError, match="exclude takes a list"):
        run.recommend(exclude="a,b")


def test_an_export_is_the_model_without_its_users(log, run, tmp_path):
    assert run.export(tmp_path / "model").path == tmp_path / "model"
    assert [path.name for path in (tmp_path / "model").iterdir()] == ["exported.safetensors"]
    exported = hastu.load(tmp_path / "model", device="cpu")
    assert exported.recommend(log) == run.recommend()
    for error, cause, call in [
        (LookupError, "is unknown", lambda: exported.recommend(user=10**12)),
        (ValueError, "has no users; give their log with 'data'", exported.recommend),
        (ValueError, "holds a run.* another 'out'", lambda: exported.export(run)),
    ]:
        with pytest.raises(error, match=cause):
            call()


def best_items(run):
    return run.recommend(user=10**12).items


def test_a_run_that_has_answered_pickles(run):
    expected = best_items(run)
    copy = pickle.loads(pickle.dumps(run))
    assert (copy.path, copy.device, best_items(copy)) == (run.path, "cpu", expected)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_run_that_has_answered_works_in_a_forked_worker(run, device):
    # These tests also run beside an installed wheel, with no PyTorch to ask for a GPU.
    doctor = subprocess.run([program(), "doctor", "--json"], capture_output=True)
    if device == "cuda" and not json.loads(doctor.stdout)["kernel"]:
        pytest.skip("there is no usable GPU")
    loaded = hastu.load(run, device=device)
    expected = best_items(loaded)
    for work in lambda: best_items(loaded), lambda: best_items(pickle.loads(pickle.dumps(loaded))):
        if device == "cpu":
            assert in_forked_worker(work) == expected
        else:
            with pytest.raises(RuntimeError, match="forked from one that had used the GPU"):
                in_forked_worker(work)
    assert best_items(loaded) == expected


def frame_of(log):
    pandas = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    frame = pandas.read_csv(log, dtype={"user": float, "item": "category"})
    frame["time"] = pandas.to_datetime(frame["time"], unit="s", utc=True)
    frame["time"] = frame["time"].dt.tz_convert("Etc/GMT-2")
    frame["tags"] = [["a", "b"]] * len(frame)
    return frame


@pytest.mark.parametrize("kind", ["pandas", "indexed", "objects", "arrow", "parquet"])
def test_a_table_is_the_same_log(kind, log, run, tmp_path):
    table = frame_of(log)
    if kind == "indexed":
        table = table.set_index("user")
    elif kind == "objects":
        table = table.astype({"user": "category"})
        table["item"] = [item.encode() for item in table["item"]]
    elif kind != "pandas":
        table = pytest.importorskip("pyarrow").table(table)
    if kind == "parquet":
        if program().is_symlink():
            pytest.skip("a wheel has the plug-in; tests/parquet tests that of a build")
        pytest.importorskip("pyarrow.parquet").write_table(table, tmp_path / "log.parquet")
        table = tmp_path / "log.parquet"
    events = (train(table, tmp_path / "run").path / "events.safetensors").read_bytes()
    assert events == (run.path / "events.safetensors").read_bytes()
    assert run.recommend(table) == run.recommend()


def test_a_run_serves_as_its_path(log, run, tmp_path, capsys):
    train(log, tmp_path / "run", from_=run)
    assert f"going on from {run.path}:" in capsys.readouterr().err


def test_actions_are_spelt_as_a_log_is_read(log, tmp_path):
    table = frame_of(log)
    table["rating"] = [4.0, 4.5] * (len(table) // 2)
    settings = SMALL | {"RankingArgs.num_tasks": 1, "DatasetArgs.max_num_candidates": 1}
    run = train(table, tmp_path / "run", settings=settings, columns="action=rating,label=rating>4")

    def rank(*actions):
        fresh = hastu.load(run.path, device="cpu")  # a warm cache rounds differently
        return fresh.rank(history=["001", "003"], actions=actions, candidates=["005"])

    assert rank(4.0, 4.5) == rank("4", "4.5") == rank("4.0", "4,50")
    assert rank(4.0, 4.5).scores != rank(4.5, 4.0).scores


def test_shows_progress_unless_told_not_to(log, tmp_path, capsys):
    train([log], tmp_path / "run")
    assert "epoch 1/1" in capsys.readouterr().err
    assert (
        train(None, tmp_path / "run", resume=True, epochs=2, progress=False).metrics["epochs"] == 2
    )
    assert capsys.readouterr() == ("", "")


def test_bad_input_names_its_cause(log, run, tmp_path):
    out = tmp_path / "run"
    for error, cause, call in [
        (ValueError, "absent.csv", lambda: train("absent.csv", out)),
        (ValueError, "sku", lambda: train(log, out, columns="item=sku")),
        (ValueError, "--epoch=3", lambda: train(log, out, epoch=3)),
        (ValueError, "A.depth", lambda: train(log, out, settings={"A.depth": 1})),
        (TypeError, "got dict", lambda: train({"user": [1]}, out)),
        (FileNotFoundError, "is no run", lambda: hastu.load(tmp_path)),
        (LookupError, "nobody", lambda: run.recommend(user="nobody")),
    ]:
        with pytest.raises(error, match=cause):
            call()


@pytest.mark.skipif(hastu._native.with_cuda, reason="this build has CUDA")
def test_a_cpu_only_install_says_so(log, tmp_path):
    assert "CPU only" in python("-m", "hastu", "doctor").stdout
    with pytest.raises(RuntimeError, match='no CUDA support; use device="cpu"'):
        hastu.train(log, tmp_path / "run")


def test_ctrl_c_saves_the_run(log, tmp_path):
    script = (
        "import hastu, signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "hastu.train(*sys.argv[1:], epochs=20_000, device='cpu')"
    )
    words = [sys.executable, "-c", script, log, tmp_path / "run"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as child:
        next(line for line in child.stderr if line.startswith("epoch 1/"))
        child.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in child.stderr.read()
    run = hastu.load(tmp_path / "run", device="cpu")
    assert not run.metrics["finished"]
    assert len(run.recommend(user=10**12, top=2).items) == 2


def test_only_the_pytorch_operations_need_pytorch():
    script = "import sys; sys.modules['torch'] = None; import hastu; hastu.load; hastu.HSTULayer"
    assert "hastu.HSTULayer needs PyTorch" in python("-c", script).stderr
    assert "package hastu" in python("-c", script.replace("hastu.HSTULayer", "help(hastu)")).stdout
    assert python("-c", "import sys, hastu; print('torch' in sys.modules)").stdout == "False\n"
