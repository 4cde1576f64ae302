"""Runs the tutorial as a reader would: all its commands, in one shell."""

import contextlib
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

from hastu._command import program

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def test_the_tutorial_does_what_it_says(tmp_path):
    blocks = re.findall(r"^```sh\n(.*?)^```", TUTORIAL.read_text(), re.MULTILINE | re.DOTALL)
    script = "".join(blocks).replace("8080", free_port())
    path = f"{Path(program()).parent}{os.pathsep}{os.environ['PATH']}"
    with (tmp_path / "output").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-e", "-c", script],
            cwd=tmp_path,
            env=os.environ | {"PATH": path, "no_proxy": "localhost"},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        status = shell.wait(timeout=240)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)

    said = (tmp_path / "output").read_text()
    assert status == 0 and '"error"' not in said, said
    best, own = re.search(r"NDCG@10 ([\d.]+) against the model's (\d\.\d+)", said).groups()
    assert float(own) > float(best)
    assert re.search(r'{"user":"ada","items":\["folk-[456]","folk-[456]"\]', said)
    assert '"title":["Folk Sessions, Vol. 51"]' in said
    assert "Published" in said
    assert (tmp_path / "runs/shop/report.html").exists()
    assert len((tmp_path / "newsletter.csv").read_text().splitlines()) == 1 + 1000 * 10
