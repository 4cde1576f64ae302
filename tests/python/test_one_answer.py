"""The command, Python and HTTP give one answer, for every kind of model, from a run and its export.

It is the same for a user of the run's log, for their events given as a history, and for those
events posted. The log is synthetic. A model without a preset has counted signals.
"""

import contextlib
import csv
import dataclasses
import functools
import http.client
import json
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import hastu
from hastu._command import program

ITEMS = [f"item {index}" for index in range(30)]
USER = "u3"  # has more events than any model here reads
CANDIDATES = ["item 4", "unknown", "item 17", "item 4", "item 29"]
EXCLUDED = ["item 1", "unknown"]
TOLERANCE = {"cpu": 1e-5, "cuda": 0.03}

SMALL = {
    "NetworkArgs.num_layers": 2,
    "NetworkArgs.hidden_size": 16,
    "NetworkArgs.kv_channels": 16,
    "DatasetArgs.max_sequence_length": 12,
    "TrainerArgs.train_batch_size": 16,
    "OptimizerArgs.learning_rate": 0.02,
}
NVIDIA = {"NetworkArgs.preset": "nvidia"}
NEXT_EVENT = {"NetworkArgs.time_bias": "next_event"}
OWN_EVENT = {"NetworkArgs.time_bias": "own_event"}
TOKENS = {"NetworkArgs.actions": "token", "NetworkArgs.contexts": "token"}
SUMS = TOKENS | {"NetworkArgs.actions": "sum"}
RANKS = {"DatasetArgs.max_num_candidates": 3, "RankingArgs.loss_on_history": False}
RANKS_EVENTS = {"DatasetArgs.max_num_candidates": 0, "RankingArgs.prediction_head_bias": True}
AGES = {"NetworkArgs.use_time_encoding": True}


@dataclasses.dataclass
class Kind:
    settings: dict
    reads: str  # the fields of a request
    label: str = ""  # a ranking model's


KINDS = {
    "paper": Kind({}, "times"),
    "next event": Kind(NEXT_EVENT, "times query_time"),
    "nvidia": Kind(NVIDIA, "actions contexts"),
    "action tokens": Kind(TOKENS, "times actions contexts"),
    "summed actions": Kind(SUMS | NEXT_EVENT, "times actions contexts query_time"),
    "biased tables": Kind(
        NVIDIA | OWN_EVENT | {"NetworkArgs.position_bias": True}, "times actions contexts"
    ),
    "candidates": Kind(RANKS, "actions contexts", "click+like"),
    "no candidates": Kind(RANKS_EVENTS | AGES, "times actions contexts", "click"),
    "classes": Kind(RANKS, "actions contexts", "rating"),
    "dense ranking": Kind(RANKS | {"NetworkArgs.embeddings": "dense"}, "actions contexts", "click"),
    "timed ranking": Kind(RANKS | OWN_EVENT, "times actions contexts", "click"),
    "summed ranking": Kind(RANKS | SUMS, "actions contexts", "click"),
}


def seeded_events():
    draw = random.Random(14)
    for user in range(70):
        time = 1_700_000_000
        for item in draw.sample(ITEMS, 17 if f"u{user}" == USER else draw.randint(6, 20)):
            time += draw.randint(1, 2 ** draw.randint(1, 18))
            rating = draw.randrange(4)
            yield {"user": f"u{user}", "item": item, "time": time, "rating": rating} | {
                "click": rating % 2,
                "like": rating // 2,
                "city": f"city {user % 3}",
            }


EVENTS = list(seeded_events())


def history_for(kind):
    """USER's events, as the fields of a request that the model reads."""
    own = [event for event in EVENTS if event["user"] == USER]
    fields = {
        "times": [event["time"] for event in own],
        "actions": [event["rating"] for event in own],
        "contexts": {"city": own[0]["city"]},
    }
    read = {name: value for name, value in fields.items() if name in kind.reads.split()}
    return {"history": [event["item"] for event in own], **read}


def questions_for(kind):
    """The other fields, by what is asked."""
    when = {"query_time": 1_800_000_000} if "query_time" in kind.reads else {}
    questions = {"rank": {"candidates": CANDIDATES, **when}}
    if not kind.label:
        questions["recommend"] = {"top": len(ITEMS), "exclude": EXCLUDED, **when}
    return questions


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("one-answer") / "log.csv"
    with path.open("w", newline="") as file:
        rows = csv.DictWriter(file, EVENTS[0])
        rows.writeheader()
        rows.writerows(EVENTS)
    return path


@functools.cache
def trained(name, log):
    """The folders of a run and of its export."""
    kind = KINDS[name]
    columns = ["action=rating,context=city"] if "actions" in kind.reads else []
    columns += [f"label={kind.label}"] if kind.label else []
    options = {"settings": SMALL | kind.settings, "columns": ",".join(columns) or None}
    run = hastu.train(log, log.with_name(name), epochs=2, device="cpu", **options)
    has_signals = b"signals.combiners" in (run.path / "checkpoint.safetensors").read_bytes()
    assert has_signals == ("NetworkArgs.preset" not in kind.settings)
    return run.path, run.export(log.with_name(f"{name}, exported")).path


def answer_in(row):
    return hastu.Answer(*(row.get(field.name, []) for field in dataclasses.fields(hastu.Answer)))


def ask_command(folder, device, action, request):
    words = [program(), action, folder, f"--device={device}", "--json"]
    for field, value in request.items():
        if isinstance(value, dict):
            value = [f"{column}={entry}" for column, entry in value.items()]
        text = ",".join(map(str, value)) if isinstance(value, list) else value
        words.append(f"--{field.replace('_', '-')}={text}")
    done = subprocess.run(words, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return answer_in(json.loads(done.stdout))


def ask_for_all(run, data, question):
    """It is `hastu recommend --all`."""
    return run.recommend(data, progress=False, **question)[USER]


@contextlib.contextmanager
def serving(folder, device, state):
    """Gives a function that posts a request to a route of a new server."""
    words = [program(), "serve", folder, f"--device={device}", "--port=0", "--max-batch=2"]
    words += ["--cache-mib=1", f"--state={state}"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stdout.readline().removeprefix("listening on http://127.0.0.1:"))
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, 60)) as client:

                def post(route, request):
                    client.request("POST", f"/v1/{route}", json.dumps(request))
                    reply = client.getresponse()
                    assert reply.status == 200, reply.read()
                    return answer_in(json.load(reply))

                yield post
        finally:
            server.kill()


def answers_from(folder, data, kind, device, states):
    """Each face's answer, by what is asked. `data` is the log that an export is given."""
    history = history_for(kind)
    subjects = {"history": history} if data else {"history": history, "user": {"user": USER}}
    events = {"user": "new", "items": history["history"]}
    events |= {field: value for field, value in history.items() if field != "history"}
    run = hastu.load(folder, device=device)
    engine = hastu.Engine(
        folder, device=device, max_batch=2, cache_bytes=1 << 20, state_folder=states / "engine"
    )
    with engine, serving(folder, device, states / "server") as post, ThreadPoolExecutor() as pool:
        answers, started = {}, {}
        for action, question in questions_for(kind).items():
            for subject, whose in subjects.items():
                request = whose | question
                started[action, f"command, {subject}"] = pool.submit(
                    ask_command, folder, device, action, request
                )
                answers[action, f"Python, {subject}"] = getattr(run, action)(**request)
                answers[action, f"HTTP, {subject}"] = post(action, request)
            if action == "recommend":
                started[action, "all users"] = pool.submit(ask_for_all, run, data, question)
        # A post brings in the trends, so it is compared with a history that is sent after it.
        post("events", events)
        engine.add_events(**events)
        for action, question in questions_for(kind).items():
            expected = pytest.approx(
                scores_in(post(action, history | question)), abs=TOLERANCE[device]
            )
            assert scores_in(getattr(engine, action)(user="new", **question)) == expected
            assert scores_in(post(action, {"user": "new", **question})) == expected
        return answers | {key: future.result() for key, future in started.items()}


def scores_in(answer):
    """By item and output, so that near ties may change places."""
    rows = answer.scores if answer.outputs else [[score] for score in answer.scores]
    pairs = zip(answer.items, rows, strict=True)
    return {(item, output): score for item, row in pairs for output, score in enumerate(row)}


@pytest.mark.parametrize("name", KINDS)
def test_every_face_gives_one_answer(name, log, device, tmp_path):
    run, export = trained(name, log)
    tolerance = TOLERANCE[device.type]
    of_run = answers_from(run, None, KINDS[name], device.type, tmp_path / "run")
    of_export = answers_from(export, log, KINDS[name], device.type, tmp_path / "export")
    for folder, answers in (run, of_run), (export, of_export):
        for (action, face), answer in answers.items():
            where = f"{action} from {folder.name}: {face}"
            expected = of_run[action, "command, user"]
            assert scores_in(answer) == pytest.approx(scores_in(expected), abs=tolerance), where
            assert answer.outputs == expected.outputs, where
            assert (answer.unknown_items, answer.unknown_features) == (["unknown"], []), where
            if action == "rank":
                assert answer.items == CANDIDATES, where
            else:
                assert answer.scores == sorted(answer.scores, reverse=True), where
                seen = history_for(KINDS[name])["history"]
                assert set(answer.items) == set(ITEMS) - {*seen, *EXCLUDED}, where


@pytest.mark.parametrize("name", KINDS)
def test_a_face_that_lost_a_field_would_give_another(name, log):
    kind = KINDS[name]
    run = hastu.load(trained(name, log)[0], device="cpu")
    request = history_for(kind) | questions_for(kind)["rank"]
    expected = scores_in(run.rank(**request))
    for field in kind.reads.split():
        lost = {field, "query_time"} if field == "times" else {field}
        answer = run.rank(**{key: value for key, value in request.items() if key not in lost})
        assert scores_in(answer) != pytest.approx(expected, abs=1e-5), field
