"""HSTU generative recommenders: training, serving, and fast attention and layers for PyTorch."""

# ruff: noqa: F403, F405

import importlib.util
import sys
from typing import TYPE_CHECKING

from hastu import _libraries, _native
from hastu._backend import KernelBackend, check_a100_gpu, set_kernel, set_scratch_limit
from hastu._engine import Answer, Engine
from hastu._jobs import Epoch, Run, compare, load, train

__version__: str = _native.version

_libraries.announce()

__all__ = [
    "Answer",
    "DynamicEmbedding",
    "Engine",
    "Epoch",
    "FusedHSTUAttention",
    "FusedHSTULayerFunction",
    "HSTULayer",
    "KernelBackend",
    "Run",
    "check_a100_gpu",
    "compare",
    "create_hstu_attention",
    "fused_hstu_op",
    "hstu_attn_fp8_func",
    "hstu_attn_qkvpacked_func",
    "hstu_attn_varlen_func",
    "install_shims",
    "load",
    "set_kernel",
    "set_scratch_limit",
    "train",
    "varlen_bwd",
    "varlen_fwd",
]

# PyTorch is optional and slow to import, so what needs it waits for its first use.
if TYPE_CHECKING or sys.modules.get("torch"):
    from hastu._torch import *
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'hastu' has no attribute {name!r}")
        if importlib.util.find_spec("torch") is None:
            raise ImportError(f"hastu.{name} needs PyTorch: pip install 'torch>=2.6'")
        module = importlib.import_module("hastu._torch")
        globals().update({each: getattr(module, each) for each in module.__all__})
        return globals()[name]

    def __dir__() -> list[str]:
        # help() and completion fetch every name that is listed.
        return sorted({*globals(), *(__all__ if importlib.util.find_spec("torch") else [])})
