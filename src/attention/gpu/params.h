// A kernel's arguments: a Problem, as plain pointers. Those of an absent input are null.
#pragma once

#include <array>
#include <cfloat>
#include <cmath>
#include <cstdint>

#include "attention/attention.h"
#include "attention/gpu/batch.h"
#include "attention/gpu/ds_workspace.h"
#include "attention/gpu/key_intervals.h"
#include "attention/gpu/transposed_values.h"
#include "attention/gpu/variant.h"

namespace hastu::attention::gpu {

struct BiasTables {
  const float* position;  // points at the entry for distance 0
  const float* time;
  const int32_t* query_times;
  const int32_t* key_times;
  float* position_gradient;  // likewise
  float* time_gradient;
  int reach;
  int time_buckets;
};

// [sequences, heads, size, size], in the kernel's number type.
struct BiasPlanes {
  const void* values;
  int64_t sequence_stride, head_stride, row_stride;
  void* gradient;  // dense, with a plane for every head
  int size;
  bool pairs_aligned;  // every even column of both, to 4 bytes; and the size is even
};

// Gives the head of k and v that serves a head of q, by a multiplication in place of a division.
class KeyHead {
 public:
  explicit KeyHead(int heads_per_key_head = 1)
      : factor_(ceil_div(1U << 31, static_cast<uint32_t>(heads_per_key_head))) {}

  HASTU_HOST_DEVICE int operator()(int head) const {
    return static_cast<int>(uint64_t{2U * head} * factor_ >> 32);
  }

 private:
  uint32_t factor_;
};

// One of Fp8Scales. A stride is 0 where the values are shared.
struct ScaleTable {
  const float* values;
  int64_t sequence_stride, head_stride;

  HASTU_HOST_DEVICE float at(int sequence, int head) const {
    return values == nullptr ? 1 : values[sequence * sequence_stride + head * head_stride];
  }
};

// A Preactivation, for the fused SiLU backward.
struct SiluInput {
  const void* values;
  float* bias_gradient;
  int64_t row_stride, head_stride, bias_stride;
  int head_dim;
};

// The fields that every pass reads come first, since each constant-cache line that a block touches
// starts as a miss.
struct PassParams {
  TileList list;
  int heads;  // of the outputs, which have one for each of q's even where k has fewer
  KeyHead key_head;
  MaskRule mask;
  bool static_schedule;    // `list` is unused: see sm90/static_scheduler.cuh
  bool overlaps_previous;  // see begin_pass()
  float half_alpha;
  // At this score tanh is exactly -1, so SiLU and its derivative are exactly 0: one select masks a
  // score for the forward pass and for every gradient.
  float masked_score =
      -std::copysign(std::min(0x1p20F / std::abs(half_alpha), FLT_MAX), half_alpha);
  float output_scales[2];
  Batch batch;
  BiasTables tables;
  BiasPlanes planes;
  KeyIntervals intervals;
  DsWorkspace stored;
  ScaleTable scales[3];  // of q, k and v
  int input_heads;       // fewer than `heads` under split-KV: see split_kv.h
  int splits;
  SiluInput preactivations[2];

  HASTU_HOST_DEVICE int resident_head(Pass pass, int head) const {
    return rows_are_queries(pass) ? head : key_head(head);
  }
};

struct PassCall {
  Variant variant;
  PassParams params;
  std::array<Tensor, 2> resident, streamed, outputs;  // in the order of the table in pass.h
  PagedCache cache;
  TransposedValues transposed;
  const PassCall* fused_dkv = nullptr;  // a dK and dV pass that runs in this dQ pass's kernel
};

// A kernel's argument. Each generation supplies the types that load and store its tiles.
template <Pass kPass, class RowTensor, class ColumnSource, class OutputTensor = RowTensor>
struct KernelParams : PassParams {
  RowTensor resident[resident_count(kPass)];
  ColumnSource streamed[2];
  OutputTensor outputs[output_count(kPass)];

  explicit KernelParams(const PassCall& call) : PassParams(call.params) {
    for (int i = 0; i < resident_count(kPass); ++i) resident[i] = RowTensor(call.resident[i]);
    for (int i = 0; i < 2; ++i) streamed[i] = ColumnSource(call, i);
    for (int i = 0; i < output_count(kPass); ++i) outputs[i] = OutputTensor(call.outputs[i]);
  }
};

}  // namespace hastu::attention::gpu

// The entry points. Each generation instantiates its own, in one file for each head dimension.
namespace hastu::attention {

namespace sm80 {
template <int kHeadDim>
void run(const Device& device, const gpu::PassCall& call);
}  // namespace sm80

namespace sm90 {
template <int kHeadDim>
void run(const Device& device, const gpu::PassCall& call);
}  // namespace sm90

}  // namespace hastu::attention
