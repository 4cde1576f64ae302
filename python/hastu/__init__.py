"""Fast HSTU attention for PyTorch, with the interface of NVIDIA's kernels."""

from hastu import _native
from hastu._attention import hstu_attn_fp8_func, hstu_attn_qkvpacked_func, hstu_attn_varlen_func
from hastu._attention_module import FusedHSTUAttention, create_hstu_attention
from hastu._backend import KernelBackend, check_a100_gpu, set_kernel, set_scratch_limit
from hastu._embedding import DynamicEmbedding
from hastu._engine import Engine
from hastu._layer import FusedHSTULayerFunction, fused_hstu_op
from hastu._layer_module import HSTULayer
from hastu._passes import varlen_bwd, varlen_fwd
from hastu._shims import install_shims

__version__: str = _native.version

__all__ = [
    "DynamicEmbedding",
    "Engine",
    "FusedHSTUAttention",
    "FusedHSTULayerFunction",
    "HSTULayer",
    "KernelBackend",
    "check_a100_gpu",
    "create_hstu_attention",
    "fused_hstu_op",
    "hstu_attn_fp8_func",
    "hstu_attn_qkvpacked_func",
    "hstu_attn_varlen_func",
    "install_shims",
    "set_kernel",
    "set_scratch_limit",
    "varlen_bwd",
    "varlen_fwd",
]
