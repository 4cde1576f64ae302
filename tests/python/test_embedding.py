"""hastu.DynamicEmbedding. The table's own rules are tested in tests/embedding."""

import copy
import io

import pytest
import torch
from torch import nn

from hastu import DynamicEmbedding


def train(table, device, steps):
    for step in steps:
        generator = torch.Generator().manual_seed(step)
        ids = torch.randint(-60, 60, (4, 10), generator=generator).to(device)
        out = table(ids)
        out.backward(torch.randn(out.shape, generator=generator).to(device))


def assert_same_state(a, b):
    torch.testing.assert_close(a.state_dict(), b.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_follows_a_sparse_embedding_of_pytorch(device, optimizer):
    table = DynamicEmbedding(30, 6, optimizer=optimizer, lr=0.1, epsilon=1e-12, device=device)
    spread = torch.arange(30, device=device) * 10**15 - 7
    with torch.no_grad():
        plain = nn.Embedding.from_pretrained(table(spread), freeze=False, sparse=True)
    if optimizer == "sgd":
        theirs = torch.optim.SGD(plain.parameters(), lr=0.1)
    else:
        theirs = torch.optim.SparseAdam(plain.parameters(), lr=0.1, eps=1e-12)
    torch.manual_seed(0)
    for step in range(5):
        table.lr = theirs.param_groups[0]["lr"] = 0.1 / (step + 1)
        rows = torch.randint(30, (7, 3)).to(device).t()
        target = torch.randn(3, 7, 6).to(device)
        theirs.zero_grad()
        for out in table(spread[rows]), plain(rows):
            (out - target).square().sum().backward()
        theirs.step()
    torch.testing.assert_close(table.eval()(spread), plain.weight.detach())


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (1, 2, 1, 2, 1, 2)])
def test_takes_any_shape(device, shape):
    table = DynamicEmbedding(4, 3, optimizer="sgd", lr=1, initial_bound=0, device=device)
    ids = torch.full(shape, torch.iinfo(torch.int64).min, device=device)
    out = table(ids)
    assert out.shape == (*shape, 3)
    out.add_(1).sum().backward()
    assert torch.equal(table(ids), torch.full_like(out, -ids.numel()))


def test_evaluation_changes_nothing(device):
    table = DynamicEmbedding(50, 4, admission_threshold=2, device=device)
    train(table, device, range(3))
    before = copy.deepcopy(table)
    out = table.eval()(torch.tensor([1000, 1000], device=device))
    assert not out.requires_grad and not out.any()
    assert_same_state(table, before)


def test_several_calls_before_one_backward(device):
    table = DynamicEmbedding(3, 1, optimizer="sgd", lr=1, initial_bound=0, device=device)
    outs = [table(torch.tensor(ids, device=device)) for ids in ([1, 2], [2, 3], [4])]
    (outs[0].sum() + 10 * outs[1].sum() + 100 * outs[2].sum()).backward()
    assert table.eval()(torch.arange(1, 5, device=device)).flatten().tolist() == [0, -11, -10, -100]
    assert table.counts()._asdict() == {"size": 3, "inserted": 4, "evicted": 1, "overflowed": 0}


def test_saved_models_continue_like_an_unbroken_run(device):
    def make():
        table = DynamicEmbedding(50, 4, eviction="lfu", admission_threshold=2)
        return nn.Sequential(table, nn.LayerNorm(4)).to(device)

    def through_file(value, **options):
        file = io.BytesIO()
        torch.save(value, file)
        return torch.load(io.BytesIO(file.getvalue()), map_location=device, **options)

    unbroken, resumed = make(), make()
    train(unbroken, device, range(5))
    resumed.load_state_dict(through_file(unbroken.state_dict(), weights_only=True))
    unpickled = through_file(unbroken, weights_only=False)
    for model in unbroken, resumed, unpickled:
        train(model, device, range(5, 10))
    assert unbroken[0].counts().evicted > 0
    assert_same_state(resumed, unbroken)
    assert_same_state(unpickled, unbroken)


def test_dumps(device, tmp_path):
    table, loaded = (DynamicEmbedding(50, 4, device=device) for _ in range(2))
    paths = [tmp_path / f"{number}.safetensors" for number in range(3)]
    for number, path in enumerate(paths):
        train(table, device, [number])
        table.dump(path, incremental=number > 0)
    loaded.load(*map(str, paths))
    assert_same_state(loaded, table)
    with pytest.raises(ValueError, match="is delta 2, but delta 1 must come here"):
        loaded.load(paths[0], paths[2])
    assert_same_state(loaded, table)


def test_a_gpu_under_a_budget_gives_the_cpus_bits(gpu):
    on_cpu = DynamicEmbedding(100, 8, gpu_bytes=60 * 8 * 12)
    train(on_cpu, "cpu", range(3))
    with torch.cuda.stream(torch.cuda.Stream()):
        moved = copy.deepcopy(on_cpu).to(gpu)
        for step in range(3, 10):
            moved.prefetch(torch.arange(step * 5, step * 5 + 9, device=gpu))
            train(moved, gpu, [step])
        moved.cpu()
    train(on_cpu, "cpu", range(3, 10))
    assert_same_state(moved, on_cpu)


def test_runs_inside_a_compiled_model(device):
    plain = nn.Sequential(DynamicEmbedding(50, 4), nn.ReLU()).to(device)
    other = copy.deepcopy(plain)
    train(plain, device, range(3))
    train(torch.compile(other, backend="aot_eager"), device, range(3))
    assert_same_state(other, plain)


def test_errors_name_their_cause(device):
    for options, message in [
        ({"capacity": 0}, "capacity must be from 1 to 2000000000, got 0"),
        ({"capacity": 1.5}, "capacity must be a 64-bit integer, got 1.5"),
        ({"optimizer": "lion"}, "optimizer must be sgd, adam or rowwise_adagrad, got lion"),
        ({"lr": -1}, "lr must be finite and at least 0, got -1"),
    ]:
        with pytest.raises(ValueError, match=message):
            DynamicEmbedding(**{"capacity": 4, "width": 2, "device": device, **options})

    table = DynamicEmbedding(4, 2, device=device)
    with pytest.raises(ValueError, match=r"ids must be torch\.int64, got torch\.float32"):
        table(torch.zeros(1, device=device))
    with pytest.raises(ValueError, match="ids is on meta, but the table is on"):
        table(torch.zeros(1, dtype=torch.int64, device="meta"))
    out = table(torch.tensor([1], device=device))
    with pytest.raises(RuntimeError, match="saved rows have width 2, but the table's is 3"):
        DynamicEmbedding(4, 3).load_state_dict(table.state_dict())
    with pytest.raises(RuntimeError, match=r'(?s)Missing key.*"rows".*Unexpected key.*"weight"'):
        table.load_state_dict({"weight": torch.zeros(4, 2)})
    table.load_state_dict(table.state_dict())
    with pytest.raises(ValueError, match="it has been loaded since"):
        out.sum().backward()
