"""The arguments of attention besides q, k and v, as the operations and the extension take them."""

from typing import NamedTuple

import torch
from torch import Tensor


class Problem(NamedTuple):
    cu_seqlens_q: Tensor
    cu_seqlens_k: Tensor
    max_seqlen_q: int
    max_seqlen_k: int
    scaling_seqlen: int = -1
    num_contexts: Tensor | None = None
    num_targets: Tensor | None = None
    target_group_size: int = 1
    window_size_left: int = -1
    window_size_right: int = -1
    alpha: float = 1.0
    rab: Tensor | None = None
    func: Tensor | None = None
    kv_cache: Tensor | None = None
    page_offsets: Tensor | None = None
    page_ids: Tensor | None = None
    last_page_lens: Tensor | None = None
    cu_seqlens_t: Tensor | None = None
    quant_mode: int = -1
    q_descale: Tensor | None = None
    k_descale: Tensor | None = None
    v_descale: Tensor | None = None
    out_dtype: torch.dtype | None = None  # by default q's, or bfloat16 for an FP8 q
    seqused_q: Tensor | None = None
    seqused_k: Tensor | None = None


_SCHEMA_TYPES = {
    Tensor: "Tensor",
    Tensor | None: "Tensor?",
    int: "SymInt",
    float: "float",
    torch.dtype | None: "ScalarType?",
}
SCHEMA = ", ".join(
    f"{_SCHEMA_TYPES[kind]} {name}" for name, kind in Problem.__annotations__.items()
)
