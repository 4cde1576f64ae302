"""The files of tests/stored, which every later version must open.

They were made from synthetic data, and the figures are those of the hastu that wrote them.
tests/cli opens the other runs, and the export.
"""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import hastu
from hastu import _command, _frames

STORED = Path(__file__).parents[1] / "stored"


def test_ranking_run_2_ranks_and_resumes(tmp_path):
    run = shutil.copytree(STORED / "ranking_run_2", tmp_path / "run")
    words = ["rank", str(run), "--user=u3", "--candidates=i0,i1,new", "--device=cpu", "--json"]
    expected = [[0.695229, 0.179862], [0.319830, 0.227604], [0.409982, 0.320920]]
    scores = json.loads(_command.run(words, progress=False))["scores"]
    assert scores == [pytest.approx(row, abs=1e-5) for row in expected]

    metrics = hastu.train(None, run, resume=True, epochs=7, device="cpu").metrics
    assert metrics["test"]["log_loss"] == pytest.approx([0.410476, 0.592753], abs=1e-4)


def test_id_types_1():
    assert _frames.load_id_types(STORED / "id_types_1") == {"user": "uint16", "item": "str"}


@pytest.mark.parametrize("name", ["journal_1", "state_2"])
def test_a_state_has_its_events_and_erasures_and_takes_more(tmp_path, name):
    run = shutil.copytree(STORED / "ranking_run_2", tmp_path / "run")
    shutil.copytree(STORED / name, run / "state")
    with hastu.Engine(run, device="cpu") as engine:
        engine.add_events("newer", ["i1"])
    with hastu.Engine(run, device="cpu") as engine:
        engine.rank(user="newer", candidates=["i2"])
        posted = engine.rank(user="new", candidates=["i2"])
        given = engine.rank(history=["i0", "i1"], candidates=["i2"])
        assert posted.scores[0] == pytest.approx(given.scores[0], abs=1e-6)
        for user in "gone", "u3":
            with pytest.raises(LookupError):
                engine.rank(user=user, candidates=["i2"])


def test_embedding_dump_1_has_its_rows_evictions_and_moments(device):
    table = hastu.DynamicEmbedding(4, 2, optimizer="adam", lr=0.1, device=device)
    full, delta = (STORED / f"embedding_dump_1/{name}.safetensors" for name in ("full", "delta"))

    def check(rows):
        with torch.no_grad():
            got = table.eval()(torch.tensor(list(rows), device=device))
        assert got.tolist() == [pytest.approx(row, abs=1e-6) for row in rows.values()]

    table.load(full)
    check({7: [-0.0894102, 0.0769189], 5: [-0.1009271, 0.1049081], 99: [0, 0]})
    table.load(full, delta)
    check({10**18: [-0.0646501, 0.0896531], 5: [0, 0], 99: [-0.0646918, 0.0671087]})
    row = table.train()(torch.tensor(7, device=device))
    row.backward(torch.tensor([1.0, -2.0], device=device))
    check({7: [-0.2530072, 0.2405159]})


def test_saved_case_1_gives_its_attention(tmp_path):
    case, result = STORED / "saved_case_1.safetensors", tmp_path / "result.safetensors"
    _command.run(["attend", str(case), f"--out={result}", "--device=cpu"], False)
    given, got = load_file(case), load_file(result)
    q, k, v = (given[name][:, 0].requires_grad_() for name in "qkv")
    mask = torch.block_diag(torch.ones(3, 3), torch.ones(2, 2)).tril()
    out = (torch.nn.functional.silu(0.5 * q @ k.T) * mask / 3) @ v
    out.backward(given["dout"][:, 0])
    for name, expected in {"out": out, "dq": q.grad, "dk": k.grad, "dv": v.grad}.items():
        torch.testing.assert_close(got[name][:, 0], expected.detach())


def test_lab_results_1_make_a_report(tmp_path):
    page = tmp_path / "page.html"
    _command.run(["lab", "report", str(STORED / "lab_results_1.json"), f"--out={page}"], False)
    for part in "Synthetic GPU", "3123", "bulk runs at 2.00 times the speed of plain":
        assert part in page.read_text()
