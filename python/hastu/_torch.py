"""The part of the package that needs PyTorch. Importing it registers the operations."""

from hastu._attention import hstu_attn_fp8_func, hstu_attn_qkvpacked_func, hstu_attn_varlen_func
from hastu._attention_module import FusedHSTUAttention, create_hstu_attention
from hastu._embedding import DynamicEmbedding
from hastu._layer import FusedHSTULayerFunction, fused_hstu_op
from hastu._layer_module import HSTULayer
from hastu._passes import varlen_bwd, varlen_fwd
from hastu._shims import install_shims

__all__ = [
    "DynamicEmbedding",
    "FusedHSTUAttention",
    "FusedHSTULayerFunction",
    "HSTULayer",
    "create_hstu_attention",
    "fused_hstu_op",
    "hstu_attn_fp8_func",
    "hstu_attn_qkvpacked_func",
    "hstu_attn_varlen_func",
    "install_shims",
    "varlen_bwd",
    "varlen_fwd",
]
