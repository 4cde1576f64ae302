"""Tables of items, filters and data frames, on a synthetic shop. Those need pandas."""

import pickle

import pytest

import hastu

pandas = pytest.importorskip("pandas")
pytest.importorskip("pyarrow")

SMALL = {"DatasetArgs.max_sequence_length": 8, "NetworkArgs.num_layers": 1}

# The users' IDs are text that looks like numbers. The log lacks the items from 20 on.
EVENTS = pandas.DataFrame(
    [
        (str(user), (user + step) % 20, 1_700_000_000 + step)
        for user in range(30)
        for step in range(8)
    ],
    columns=["who", "what", "time"],
).astype({"what": "int32"})
ITEMS = pandas.DataFrame(
    [(item, f"s{item % 4}", item + 0.5, ["a", f"t{item % 2}"]) for item in range(24)],
    columns=["id", "shelf", "price", "tags"],
)


def train(out, **options):
    usual = {"items": ITEMS, "columns": {"user": "who", "item": "what"}, "settings": SMALL}
    return hastu.train(EVENTS, out, **usual | {"epochs": 1, "device": "cpu"} | options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return hastu.load(train(tmp_path_factory.mktemp("items") / "run"), device="cpu")


def test_a_newer_frame_of_items_counts_in_evaluation(run):
    newer = pandas.DataFrame({"id": [77], "shelf": ["s1"], "price": [99.0]})
    latest = EVENTS.groupby("who").tail(1).assign(what=77, time=1_700_000_100)
    later = pandas.concat([EVENTS, latest], ignore_index=True)
    with pytest.raises(ValueError, match="1 of the log's 21 items are unknown"):
        run.evaluate(later)
    evaluation = hastu.load(run, device="cpu", items=newer).evaluate(later)
    assert evaluation["protocol"]["unknown"]["items"] == 0


def test_a_frame_has_the_ids_as_they_came_and_the_engines_answers(run):
    asked = {"top": 3, "where": "price>8", "only": range(22), "cap": {"shelf": 1}, "show": ["tags"]}
    frame = run.recommend(users=["4", "9"], as_frame=True, **asked)
    assert list(frame.columns) == ["user", "rank", "item", "score", "tags"]
    assert frame.user.tolist() == ["4"] * 3 + ["9"] * 3
    assert frame.item.dtype == "int32"
    answer = run.recommend("9", **asked)
    assert frame.item[3:].astype(str).tolist() == answer.items
    assert frame.score[3:].tolist() == pytest.approx(answer.scores, abs=1e-5)
    assert frame.tags[3:].tolist() == answer.columns["tags"]
    assert len({item % 4 for item in frame.item[3:]}) == 3
    assert frame.item.between(8, 21).all()


def test_the_first_argument_is_a_user_unless_it_is_a_file(run):
    assert run.recommend(4) == run.recommend("4") == run.recommend(user="4")
    assert run.recommend("stranger", or_popular=True).popular
    with pytest.raises(LookupError, match="no user of the run, and no file"):
        run.recommend("today.csv")


def test_similar_items_and_vectors_agree(run):
    vectors = run.item_vectors()
    cosines = (vectors @ vectors.loc[23]).drop(23).nlargest(5)
    assert run.similar(23, top=5).scores == pytest.approx(cosines.tolist(), abs=1e-5)
    frame = run.similar(top=5, as_frame=True)
    assert frame[frame.similar_to == 23].score.tolist() == pytest.approx(cosines.tolist(), abs=1e-5)
    assert run.user_vectors().index.tolist() == [str(user) for user in range(30)]


def test_a_newer_frame_of_items(run):
    newer = pandas.DataFrame({"id": [77], "shelf": ["s1"], "price": [99.0]})
    loaded = pickle.loads(pickle.dumps(hastu.load(run, device="cpu", items=newer)))
    assert loaded.recommend("4", where="price>50").items == ["77"]
    assert loaded.recommend(where="price>50")["4"].items == ["77"]


def test_writes_parquet(run, tmp_path):
    if not hastu._command.program().resolve().with_name("hastu_parquet.so").exists():
        pytest.skip("hastu was built without the Parquet plug-in")
    run.recommend(out=tmp_path / "top.parquet", show=["tags", "price"])
    written = pandas.read_parquet(tmp_path / "top.parquet")
    expected = run.recommend(as_frame=True, show=["tags", "price"])
    assert written.item.astype("int32").equals(expected.item)
    assert written.price.equals(expected.price)
    assert written.tags.map(list).tolist() == expected.tags.tolist()


def test_evaluates_and_compares(run, tmp_path):
    assert run.evaluate()["test"] == run.metrics["test"]
    other = train(tmp_path / "other", settings=SMALL | {"NetworkArgs.num_layers": 2})
    table = hastu.compare(run, other)
    assert table.index.tolist() == ["run", "other"]
    assert table["ndcg@10"]["other"] == other.metrics["test"]["ndcg@10"]
    assert table["NetworkArgs.num_layers"].tolist() == ["1", "2"]


def test_each_epoch_reaches_the_callback(tmp_path):
    epochs = []
    run = train(tmp_path / "run", epochs=3, on_epoch=epochs.append)
    final = [epoch for epoch in epochs if epoch.stage == "final"]
    assert [epoch.number for epoch in epochs] == [1, 2, 3, 1, 2, 3]
    assert [epoch.metrics["loss"] for epoch in final] == [
        line["loss"] for line in run.metrics["history"]
    ]


def test_a_callback_that_raises_stops_the_run(tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(tmp_path / "run", epochs=20_000, on_epoch=lambda _: 1 / 0)
    assert not hastu.load(tmp_path / "run", device="cpu").metrics["finished"]
