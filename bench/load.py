"""Sends requests to `hastu serve` at a fixed rate, whether or not it keeps up, and prints JSON.

Unlike wrk it does not wait for one answer before it sends the next, so it can overload a server.
Each client gives up after `--patience` seconds, and closes its connection.
"""

import argparse
import collections
import json
import random
import re
import selectors
import socket
import time
import urllib.request

Waiting = collections.OrderedDict[socket.socket, tuple[float, bytearray]]


def request_for(options: argparse.Namespace, rng: random.Random) -> bytes:
    body = options.body.replace("USER", str(rng.randint(1, options.users)))
    body = re.sub("ITEM", lambda _: str(rng.randint(1, options.items)), body)
    head = f"POST {options.route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


def status_if_whole(reply: bytearray) -> int | None:
    head, gap, body = reply.partition(b"\r\n\r\n")
    length = re.search(rb"Content-Length: (\d+)", head)
    return int(head[9:12]) if gap and length and len(body) >= int(length[1]) else None


def resident_mebibytes(port: int) -> int:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as metrics:
        return int(metrics.read().split(b"\nprocess_resident_memory_bytes")[1].split()[0]) >> 20


def summary_of(seconds: list[float], duration: float) -> dict[str, float]:
    seconds.sort()
    shares = {"median_ms": 0.5, "p99_ms": 0.99, "longest_ms": 1.0}
    return {"per_second": round(len(seconds) / duration)} | {
        name: round(1000 * seconds[int(share * (len(seconds) - 1))], 1)
        for name, share in shares.items()
    }


def run(options: argparse.Namespace) -> dict[str, object]:
    rng = random.Random(0)
    selector = selectors.DefaultSelector()
    idle: list[socket.socket] = []
    waiting: Waiting = collections.OrderedDict()
    durations: dict[str, list[float]] = collections.defaultdict(list)
    memory: list[int] = []

    def connect() -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", options.port))
        selector.register(connection, selectors.EVENT_READ)
        return connection

    def give_up(connection: socket.socket) -> None:
        durations["unanswered"].append(time.monotonic() - waiting.pop(connection)[0])
        selector.unregister(connection)
        connection.close()

    start, sent, total = time.monotonic(), 0, int(options.rate * options.seconds)
    while sent < total or waiting:
        elapsed = time.monotonic() - start
        if elapsed >= len(memory):
            memory.append(resident_mebibytes(options.port))
        for _ in range(min(total, int(elapsed * options.rate) + 1, sent + 16) - sent):
            connection = idle.pop() if idle else connect()
            waiting[connection] = time.monotonic(), bytearray()
            connection.sendall(request_for(options, rng))
            sent += 1
        for key, _ in selector.select(0 if sent < min(total, elapsed * options.rate) else 0.001):
            assert isinstance(key.fileobj, socket.socket)
            began, reply = waiting[key.fileobj]
            piece = key.fileobj.recv(1 << 16)
            reply += piece
            if status := status_if_whole(reply):
                durations[str(status)].append(time.monotonic() - began)
                del waiting[key.fileobj]
                idle.append(key.fileobj)
            elif not piece:
                give_up(key.fileobj)
        while waiting and time.monotonic() - next(iter(waiting.values()))[0] > options.patience:
            give_up(next(iter(waiting)))
    duration = time.monotonic() - start
    results = {status: summary_of(each, duration) for status, each in sorted(durations.items())}
    return {"sent_per_second": round(sent / duration), **results, "mib_each_second": memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int, help="of a server on loopback")
    parser.add_argument("--rate", type=float, required=True, help="requests a second")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--patience", type=float, default=1)
    parser.add_argument("--route", default="/v1/recommend")
    parser.add_argument("--body", default='{"user":"USER"}', help="USER and ITEM are drawn")
    parser.add_argument("--users", type=int, default=6040, help="they are named from 1")
    parser.add_argument("--items", type=int, default=3706, help="likewise")
    print(json.dumps(run(parser.parse_args())))


if __name__ == "__main__":
    main()
