"""Times filters, similar items, posted items and tables of results, on a synthetic shop.

    python3 bench/items.py build/cpu/hastu --device cpu --items 1000000

The command is timed whole. A request is the median of many, from one connection, and through
Python too if the hastu package can be imported.
"""

import argparse
import http.client
import importlib.util
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

USERS = 2000
LOGGED_ITEMS = 2000  # the table has the others
SHELVES = 100

Fields = dict[str, Any]


def write_shop(folder: Path, items: int) -> None:
    draw = random.Random(0)
    with (folder / "log.csv").open("w") as log:
        log.write("user,item,time\n")
        for user in range(USERS):
            for step in range(10):
                item = (user + SHELVES * draw.randrange(20)) % LOGGED_ITEMS
                log.write(f"{user},{item},{1_700_000_000 + 86_400 * step}\n")
    with (folder / "items.csv").open("w") as table:
        table.write("item,shelf,brand,price\n")
        for item in range(items):
            table.write(
                f"{item},s{item % SHELVES},b{draw.randrange(500)},{draw.random() * 100:.2f}\n"
            )


def requests(items: int) -> dict[str, tuple[str, Callable[[int], Fields]]]:
    """Each one's route, and its fields in each round."""
    listed = [str(item) for item in range(0, items, items // 1000)]
    return {
        "no filter": ("recommend", lambda n: {"user": n}),
        "a test that keeps 1%": ("recommend", lambda n: {"user": n, "where": "shelf==s7"}),
        "the same, new each time": ("recommend", lambda n: {"user": n, "where": f"price<1.{n:04}"}),
        "only 1,000 items": ("recommend", lambda n: {"user": n, "only": listed}),
        "a cap of 3 a shelf": ("recommend", lambda n: {"user": n, "cap": {"shelf": 3}}),
        "two columns shown": ("recommend", lambda n: {"user": n, "show": ["brand", "price"]}),
        "popular items": ("recommend", lambda n: {"user": "stranger", "or_popular": True}),
        "similar items": ("similar", lambda n: {"item": n}),
    }


def median_ms(
    ask: Callable[[str, Fields], object], route: str, fields: Callable[[int], Fields]
) -> float:
    seconds: list[float] = []
    while len(seconds) < 30 or (sum(seconds) < 0.3 and len(seconds) < USERS):
        body = fields(len(seconds))
        start = time.perf_counter()
        ask(route, body)
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds)


def time_requests(face: str, ask: Callable[[str, Fields], object], items: int) -> None:
    median_ms(ask, "recommend", lambda n: {"user": n})  # which fills the cache
    for name, (route, fields) in requests(items).items():
        print(f"{face}, {name}: {median_ms(ask, route, fields):.3f} ms", flush=True)


def time_server(words: list[str], items: int) -> None:
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            assert server.stdout is not None
            connection = http.client.HTTPConnection(server.stdout.readline().split("//")[1].strip())

            def post(route: str, body: Fields) -> None:
                connection.request("POST", f"/v1/{route}", json.dumps(body).encode())
                response = connection.getresponse()
                text = response.read()
                assert response.status == 200, text

            time_requests("HTTP", post, items)
            row = {"shelf": "s7", "brand": "b1", "price": 3.5}
            posted = median_ms(post, "items", lambda n: {"items": [{"id": f"new{n}", **row}]})
            print(f"HTTP, posting an item: {posted:.3f} ms")
            withdrawn = median_ms(post, "items/withdraw", lambda n: {"items": [n]})
            print(f"HTTP, withdrawing an item: {withdrawn:.3f} ms")
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hastu", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--items", type=int, default=1_000_000)
    options = parser.parse_args()
    program, device = str(options.hastu.resolve()), f"--device={options.device}"

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run = str(folder / "run")
        write_shop(folder, options.items)

        def command(name: str, *words: str) -> None:
            start = time.perf_counter()
            done = subprocess.run([program, *words], cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            print(f"command, {name}: {time.perf_counter() - start:.2f} s", flush=True)

        command("reading the table", "data", "items", "items.csv")
        shape = "--set=NetworkArgs.hidden_size=128", "--set=TrainerArgs.refit=False"
        log = "--data=log.csv", "--items=items.csv"
        command("training", "train", *log, f"--out={run}", "--epochs=1", *shape, device)
        command("one user", "recommend", run, "--user=1", device)
        command("every user to CSV", "recommend", run, "--all", "--out=top.csv", device)
        command(
            "the same, keeping 1%",
            "recommend",
            run,
            "--all",
            "--out=top.csv",
            device,
            "--where=shelf==s7",
        )

        if importlib.util.find_spec("hastu"):
            import hastu

            with hastu.Engine(run, device=options.device) as engine:
                time_requests(
                    "Python", lambda route, body: getattr(engine, route)(**body), options.items
                )
        time_server([program, "serve", run, "--port=0", device], options.items)


if __name__ == "__main__":
    main()
