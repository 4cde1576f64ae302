"""fused_hstu_op's results, against NVIDIA's reference values and plain PyTorch."""

import contextlib
import dataclasses
import os
import pathlib

import pytest
import safetensors
import torch
from layer_case import LayerCase, kernel_type, placed, results

import hastu

# On a GPU the default case runs each half of the layer as one kernel, and this one in steps.
WIDE = LayerCase(width=136, heads=3, head_dim=24)
CASES = {
    "narrow": LayerCase(),
    "wide": WIDE,
    "narrow_projection": LayerCase(width=96),
    "odd_widths": LayerCase(width=50, head_dim=25),
    "large_head": LayerCase(heads=1, head_dim=256),
    "targets_in_groups": LayerCase(contexts=(3, 0, 1, 0), targets=(7, 0, 0, 66), group=3),
    "one_context_count": LayerCase(contexts=4),
    "not_causal": LayerCase(causal=False),
    "not_affine": LayerCase(affine=False),
    "not_affine_wide": dataclasses.replace(WIDE, affine=False),
    "no_residual": LayerCase(residual=False),
    "no_residual_wide": dataclasses.replace(WIDE, residual=False),
}


@pytest.fixture(params=[torch.bfloat16, torch.float16], ids=["bf16", "fp16"])
def half(request):
    return request.param


@pytest.fixture
def dtype(device):
    return kernel_type(device)


@pytest.mark.parametrize("name", CASES)
def test_matches_plain_pytorch(path, half, name):
    case = CASES[name]
    got = case.run(path, half)
    assert {tensor.dtype for tensor in got.values()} == {half}
    case.check(got, half)


@pytest.mark.parametrize("name", CASES)
def test_matches_plain_pytorch_in_float32(name):
    CASES[name].check(CASES[name].run("cpu", torch.float32), torch.float32)


@pytest.mark.parametrize("backward_kernel", ["sm90", "sm80"])
@pytest.mark.parametrize("path", [pytest.param("sm90", marks=pytest.mark.gpu)], indirect=True)
def test_a_batch_that_fills_the_gpu_whichever_kernels_go_back(path, backward_kernel):
    def layer(**arguments):
        out = hastu.fused_hstu_op(**arguments)
        hastu.set_kernel(backward_kernel)
        return out

    sequences = torch.cuda.get_device_properties(path).multi_processor_count // 8
    case = LayerCase(heads=1, head_dim=256, lengths=(250,) * sequences)
    case.check(case.run(path, torch.bfloat16, layer), torch.bfloat16)


def check_reference_values(device, dtype):
    if "HASTU_TEST_DATA" not in os.environ:
        pytest.skip("HASTU_TEST_DATA is not set")
    location = pathlib.Path(os.environ["HASTU_TEST_DATA"], "vectors", "layer_fused_d32.safetensors")
    with safetensors.safe_open(location, "pt") as file:
        facts, stored = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118

    def having(kind):
        return {name: tensor for name, tensor in stored.items() if tensor.dtype == kind}

    options = placed(having(torch.int32), device, torch.int32)
    for name in "ln_eps", "dropout_ratio", "alpha":
        options[name] = float(facts[name])
    for name in "max_seqlen", "scaling_seqlen", "num_heads", "target_group_size":
        options[name] = int(facts[name])
    for name in "linear_dim_per_head", "attention_dim_per_head":
        options[name] = int(facts[name])
    for name in "training", "causal", "residual":
        options[name] = facts[name] == "1"
    got = results(
        hastu.FusedHSTULayerFunction.apply, placed(having(torch.bfloat16), device, dtype), options
    )

    assert len(got) == len(having(torch.float32))
    for name, expected in having(torch.float32).items():
        if dtype == torch.float32:
            limit = 1e-5 * expected.abs().max()
        else:
            error = facts[f"ref_err_{'bf16' if dtype == torch.bfloat16 else 'fp16'}.{name}"]
            limit = (2 if name == "out" else 5) * float(error)
        assert (got[name.removeprefix("d_")].cpu() - expected).abs().max() <= limit, name


def test_matches_the_reference_values(path, half):
    check_reference_values(path, half)


def test_matches_the_reference_values_in_float32():
    check_reference_values("cpu", torch.float32)


@contextlib.contextmanager
def poisoned_allocations():
    """Fills what torch.empty returns with NaN, which PyTorch does in its deterministic mode."""
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.filterwarnings("ignore:torch.use_deterministic_algorithms")
@pytest.mark.parametrize("case", [LayerCase(), WIDE], ids=["narrow", "wide"])
def test_ignores_padding_rows_and_what_its_buffers_held(path, case):
    dtype = kernel_type(path)
    tensors = placed(case.tensors(), path, dtype)
    rows = len(tensors["input"])
    for name, padding in ("input", torch.nan), ("dout", 100.0):
        tensors[name] = torch.nn.functional.pad(tensors[name], (0, 0, 0, 77), value=padding)
    with poisoned_allocations():
        got = results(hastu.fused_hstu_op, tensors, case.options(path))
    assert not got["input"][rows:].any()
    case.check(got | {name: got[name][:rows] for name in ("out", "input")}, dtype)


@pytest.mark.parametrize("case", [LayerCase(), WIDE], ids=["narrow", "wide"])
def test_takes_an_empty_batch(device, dtype, case):
    for lengths in (), (0, 0):
        got = dataclasses.replace(case, lengths=lengths).run(device, dtype)
        assert got["out"].shape == (0, case.width)
        assert not any(tensor.any() for tensor in got.values())


def test_takes_strided_and_misaligned_tensors(device, dtype):
    def awkward(tensor):
        if tensor.dim() == 2:
            return tensor.T.contiguous().T
        return torch.cat([tensor[:1], tensor])[1:]

    tensors = placed(WIDE.tensors(), device, dtype)
    tensors = {name: awkward(tensor) for name, tensor in tensors.items()}
    WIDE.check(results(hastu.fused_hstu_op, tensors, WIDE.options(device)), dtype)


@pytest.mark.parametrize("case", [LayerCase(), WIDE], ids=["narrow", "wide"])
def test_recomputing_saves_memory_and_changes_no_value(device, dtype, case):
    def run(norm, silu):
        sizes = []

        def pack(tensor):
            sizes.append(tensor.nbytes)
            return tensor

        variant = dataclasses.replace(case, recompute_norm=norm, recompute_silu=silu)
        with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
            got = variant.run(device, dtype)
        case.check(got, dtype)
        return got["input"], sum(sizes) // (sum(case.lengths) * dtype.itemsize)

    gradient, columns = run(False, False)
    normed = case.width if case is WIDE or device.type == "cpu" else 0  # one kernel never keeps it
    uvqk = 4 * case.heads * case.head_dim
    for norm, silu in (True, False), (False, True), (True, True):
        other_gradient, fewer_columns = run(norm, silu)
        assert torch.equal(other_gradient, gradient)
        assert columns - fewer_columns == norm * normed + silu * uvqk


def test_a_divisor_of_minus_one_is_max_seqlen():
    case = LayerCase()
    tensors, options = case.tensors(), case.options("cpu")
    default, stated = (
        results(hastu.fused_hstu_op, tensors, options | {"scaling_seqlen": divisor})["out"]
        for divisor in (-1, options["max_seqlen"])
    )
    assert torch.equal(default, stated)


WRONG = [
    ("input", torch.zeros(201, 64, dtype=torch.float64)),
    ("input", torch.zeros(3, 67, 64)),
    ("seqlen_offsets", torch.zeros(5)),
    ("seqlen_offsets", torch.zeros(0, dtype=torch.int32)),
    ("seqlen_offsets", torch.tensor([0, 100, 202])),
    ("seqlen_offsets", torch.tensor([0, 100, 50])),
    ("seqlen_offsets", [0, 100]),
    ("max_seqlen", 129),
    ("max_seqlen", 2**31),
    ("scaling_seqlen", 0),
    ("linear_uvqk_weight", torch.zeros(256, 64)),
    ("linear_uvqk_weight", torch.zeros(64, 256, dtype=torch.bfloat16)),
    ("linear_uvqk_bias", torch.zeros(64)),
    ("linear_proj_weight", None),
    ("input_norm_bias", None),
    ("output_norm_weight", torch.zeros(32)),
    ("num_heads", 0),
    ("linear_dim_per_head", 16),
    ("ln_eps", 0.0),
    ("dropout_ratio", 1.0),
    ("attn_backend", "TRITON"),
    ("num_targets", torch.tensor([1, 0])),
    ("num_targets", torch.tensor([71, 0, 0, 0])),
    ("num_contextuals", torch.tensor([1.0, 0, 0, 0])),
    ("num_contextuals", torch.tensor([71, 0, 0, 0])),
    ("num_contextuals", -1),
    ("target_group_size", 0),
    ("alpha", float("nan")),
    ("causal", False),
    ("seed", 2**63),
]


def call_with(device, dtype, **changes):
    case = LayerCase(targets=(1, 0, 0, 1), dropout=0.1)
    arguments = case.options(device) | placed(case.tensors(), device, dtype) | changes
    del arguments["dout"]
    return hastu.fused_hstu_op(**arguments)


@pytest.mark.parametrize(("name", "value"), WRONG, ids=[name for name, _ in WRONG])
def test_an_error_names_the_wrong_argument(name, value):
    changes = {name: value} | ({"num_targets": None} if name == "seqlen_offsets" else {})
    with pytest.raises(ValueError, match=name):
        call_with("cpu", torch.float32, **changes)


@pytest.mark.parametrize("name", ["wgrad_stream", "wgrad_event"])
def test_refuses_a_stream_for_weight_gradients(name):
    with pytest.raises(NotImplementedError, match=name):
        call_with("cpu", torch.float32, **{name: object()})


def test_refuses_what_a_gpu_cannot_do(gpu):
    with pytest.raises(ValueError, match="input must be bfloat16 or float16"):
        call_with(gpu, torch.float32)
    with pytest.raises(ValueError, match="num_targets is on cpu"):
        call_with(gpu, torch.bfloat16, num_targets=torch.tensor([1, 0, 0, 1]))
    with pytest.raises(ValueError, match="attention_dim_per_head"):
        LayerCase(heads=1, head_dim=264).run(gpu, torch.bfloat16)
    with poisoned_allocations(), pytest.warns(UserWarning, match="no fixed order"):
        LayerCase().run(gpu, torch.bfloat16)
