"""Times each feature through the command, Python and HTTP, on a synthetic shop.

    PYTHONPATH=build/cpu/python python3 bench/features.py build/cpu/hastu --device cpu

It prints a table of milliseconds. A job is timed once, whole. A request is the median of many, each
for another user whose history is cached, from one thread or connection.
"""

import argparse
import csv
import http.client
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hastu

Fields = dict[str, Any]
Times = dict[str, dict[str, float]]  # by feature and interface

ROUNDS = 300  # at most
STEPS = {"TrainerArgs.max_train_iters": 50, "TrainerArgs.refit": False}


def queries(items: list[str]) -> dict[str, tuple[str, Callable[[int], Fields]]]:
    """Each one's route, and its fields in round n."""
    some = items[:: len(items) // 1000][:1000]
    return {
        "The top 10 for a user": ("recommend", lambda n: {"user": n}),
        "For a new history of 20": ("recommend", lambda n: {"history": some[n : n + 20]}),
        "With a test of the genre": ("recommend", lambda n: {"user": n, "where": "genre==jazz"}),
        "With a new test each time": ("recommend", lambda n: {"user": n, "where": f"price<9.{n}"}),
        "Among 1,000 items": ("recommend", lambda n: {"user": n, "only": some}),
        "At most 2 of a genre": ("recommend", lambda n: {"user": n, "cap": {"genre": 2}}),
        "With titles and prices": ("recommend", lambda n: {"user": n, "show": ["title", "price"]}),
        "Popular items": ("recommend", lambda n: {"user": "stranger", "or_popular": True}),
        "Similar items": ("similar", lambda n: {"item": some[n]}),
        "Ranking 100 candidates": ("rank", lambda n: {"user": n, "candidates": some[:100]}),
    }


def options_for(fields: Fields) -> list[str]:
    """A request's fields, as the command takes them."""

    def option(name: str, value: Any) -> str:
        if name == "only":
            Path("only.txt").write_text("\n".join(value))
            return "--only=only.txt"
        if isinstance(value, dict):
            value = [f"{column}={most}" for column, most in value.items()]
        text = ",".join(value) if isinstance(value, list) else value
        return "--" + name.replace("_", "-") + ("" if value is True else f"={text}")

    return [option(*field) for field in fields.items()]


class Bench:
    def __init__(self, program: Path, device: str, users: int, items: int) -> None:
        self.program, self.device = program, device
        self.times: Times = {}
        shop = "--out=log.csv", "--item-table=items.csv", f"--users={users}", f"--items={items}"
        self.command("data", "synthetic", *shop)
        with open("items.csv") as table:
            self.items = [row["item_id"] for row in csv.DictReader(table)]

    def command(self, *words: str) -> None:
        device = [] if words[0] in ("data", "export") else [f"--device={self.device}"]
        done = subprocess.run([self.program, *words, *device], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def time(self, feature: str, face: str, call: Callable[[int], object], rounds: int = 1) -> None:
        seconds: list[float] = []
        while len(seconds) < rounds and (len(seconds) < 30 or sum(seconds) < 0.3):
            start = time.perf_counter()
            call(len(seconds) + 1)
            seconds.append(time.perf_counter() - start)
        self.times.setdefault(feature, {})[face] = 1000 * statistics.median(seconds)

    def job(self, feature: str, words: list[str], in_python: Callable[[], object]) -> None:
        self.time(feature, "command", lambda _: self.command(*words))
        self.time(feature, "Python", lambda _: in_python())

    def jobs(self) -> None:
        def load() -> hastu.Run:
            return hastu.load("run", device=self.device)

        def train() -> None:
            given: Fields = {"items": "items.csv", "settings": STEPS, "progress": False}
            hastu.train("log.csv", "other", device=self.device, **given)

        self.time("Reading the log", "command", lambda _: self.command("data", "stats", "log.csv"))
        words = ["train", "--data=log.csv", "--items=items.csv", "--out=run"]
        words += [f"--set={key}={value}" for key, value in STEPS.items()]
        self.job("50 steps, and the test", words, train)
        self.job("Evaluating", ["eval", "run"], lambda: load().evaluate(progress=False))
        self.job(
            "Every user's top 10, to CSV",
            ["recommend", "run", "--all", "--out=top.csv"],
            lambda: load().recommend(out="other.csv", progress=False),
        )
        self.job("Exporting", ["export", "run", "--out=model"], lambda: load().export("copy"))

    def requests(self, face: str, ask: Callable[[str, Fields], object], rounds: int) -> None:
        def time_query(feature: str, route: str, fields: Callable[[int], Fields]) -> None:
            self.time(feature, face, lambda n: ask(route, fields(n)), rounds)

        for user in range(1, rounds + 1):
            ask("recommend", {"user": user})
        for feature, (route, fields) in queries(self.items).items():
            time_query(feature, route, fields)

    def changes(self, face: str, change: Callable[[str, Any], object]) -> None:
        """`change` takes the name of an engine's method, and its arguments."""
        row = {"title": "Jazz at Noon", "genre": "jazz", "price": 3.5}

        def time_change(feature: str, method: str, arguments: Callable[[int], Any]) -> None:
            self.time(feature, face, lambda n: change(method, arguments(n)), ROUNDS)

        time_change("Posting an event", "add_events", lambda n: (str(n), [self.items[n]]))
        time_change("Posting an item", "add_items", lambda n: ([{"id": f"new{n}", **row}],))
        time_change("Withdrawing an item", "withdraw", lambda n: ([self.items[-n]],))
        time_change("Erasing a user", "erase_user", lambda n: (str(ROUNDS + n),))

    def through_command(self) -> None:
        self.requests(
            "command", lambda to, fields: self.command(to, "run", *options_for(fields)), 1
        )

    def through_python(self) -> None:
        with hastu.Engine("other", device=self.device) as engine:
            self.requests("Python", lambda to, fields: getattr(engine, to)(**fields), ROUNDS)
            self.changes("Python", lambda method, arguments: getattr(engine, method)(*arguments))

    def through_http(self) -> None:
        words = [str(self.program), "serve", "run", "--port=0", f"--device={self.device}"]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                assert server.stdout is not None
                address = server.stdout.readline().decode().split("//")[1].strip()
                connection = http.client.HTTPConnection(address)

                def send(route: str, fields: Fields | None) -> None:
                    body = json.dumps(fields).encode() if fields else None
                    connection.request("POST" if body else "DELETE", f"/v1/{route}", body)
                    response = connection.getresponse()
                    text = response.read()
                    assert response.status == 200, text

                routes: dict[str, Callable[..., None]] = {
                    "add_events": lambda user, items: send(
                        "events", {"user": user, "items": items}
                    ),
                    "add_items": lambda items: send("items", {"items": items}),
                    "withdraw": lambda items: send("items/withdraw", {"items": items}),
                    "erase_user": lambda user: send(f"users/{user}", None),
                }
                self.requests("HTTP", send, ROUNDS)
                self.changes("HTTP", lambda method, arguments: routes[method](*arguments))
            finally:
                server.terminate()

    def update(self) -> None:
        other = hastu.load("other", device=self.device)
        self.job("Updating", ["update", "run"], other.update)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hastu", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--users", type=int, default=700, help=f"over {2 * ROUNDS}")
    parser.add_argument("--items", type=int, default=3000, help="at least 1000")
    options = parser.parse_args()
    program = options.hastu.resolve()

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        bench = Bench(program, options.device, options.users, options.items)
        bench.jobs()
        bench.through_command()
        bench.through_python()
        bench.through_http()
        bench.update()

    faces = "command", "Python", "HTTP"
    print("| Feature |", " | ".join(faces), "|\n|---|---|---|---|")
    for feature, times in bench.times.items():
        cells = (f"{times[face]:.3f}" if face in times else "" for face in faces)
        print(f"| {feature} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
