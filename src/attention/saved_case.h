// One attention call saved as a safetensors file, under the names of NVIDIA's
// hstu_attn_varlen_func.
//
//   tensors    q, k, v, cu_seqlens_q, cu_seqlens_k; optional: dout, num_contexts, num_targets,
//              rab, func; paged: kv_cache, page_offsets, page_ids, last_page_lens, cu_seqlens_t
//   metadata   alpha, max_seqlen_q, max_seqlen_k, window_size_left, window_size_right;
//              optional: scaling_seqlen (-1, which means max_seqlen_q), target_group_size (1),
//              has_drab (1 if there is a rab), version (1)
#pragma once

#include "core/memory.h"
#include "core/safetensors.h"

namespace hastu::attention {

// Returns out and, if the case has dout, dq, dk, dv and any drab: F32 tensors that live in `host`.
// Inputs of any floating type are rounded to `dtype`. Throws an InputError that names the file if
// the case is malformed or needs something that this device lacks.
NamedTensors run_saved_case(const Device& device, DType dtype, const SafetensorsFile& file,
                            Arena& host);

}  // namespace hastu::attention
