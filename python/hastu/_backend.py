"""Which kernels run, and with how much memory."""

import enum
import os

from hastu import _native


class KernelBackend(enum.Enum):
    """The one back end. NVIDIA's enumeration also has TRITON and PYTORCH."""

    CUTLASS = "CUTLASS"


def check_backend(name: str, backend: object) -> None:
    """Accepts CUTLASS from hastu's enumeration, from NVIDIA's, or as a string."""
    value = backend.value if isinstance(backend, enum.Enum) else backend
    if not isinstance(value, str) or value.upper() != "CUTLASS":
        raise ValueError(f"{name} must be KernelBackend.CUTLASS, the only back end, got {backend}")


def check_a100_gpu() -> None:
    """Raises a RuntimeError unless the current GPU has compute capability 8.0, as an A100 does.

    It is for programs that want to run on nothing else. hastu itself never calls it.
    """
    import torch  # `import hastu` does not need it

    if not torch.cuda.is_available():
        raise RuntimeError("an A100 (SM 8.0) is required, but CUDA is not available")
    major, minor = torch.cuda.get_device_capability()
    if (major, minor) != (8, 0):
        found = f"{torch.cuda.get_device_name()} (SM {major}.{minor})"
        raise RuntimeError(f"an A100 (SM 8.0) is required, but found {found}")


def set_kernel(name: str | None) -> None:
    """Chooses the GPU kernels for the process: "sm90", "sm80" or "sm80-small".

    None, the default, takes the best for each GPU. The variable HASTU_KERNEL sets the first choice.
    A GPU that cannot run the chosen kernels raises an error at its next call.
    """
    _native.set_kernel(name)


def set_scratch_limit(limit: int | None) -> None:
    """Limits the bytes of GPU memory that a backward pass may borrow in order to be faster.

    It stores dS there, for wide heads. The limit also bounds the split-KV partial outputs of a
    paged forward pass. None, the default, allows an eighth of the GPU's memory, up to 8 GiB.
    """
    if limit is not None and limit < 0:
        raise ValueError(f"limit must not be negative, got {limit}")
    _native.set_scratch_limit(limit)


try:
    set_kernel(os.environ.get("HASTU_KERNEL") or None)
except ValueError as error:
    raise ValueError(f"HASTU_KERNEL: {error}") from None
