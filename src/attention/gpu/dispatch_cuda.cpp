#include "attention/gpu/dispatch.h"

#include <bit>
#include <vector>

#include "attention/gpu/params.h"
#include "attention/gpu/reduce.h"
#include "attention/gpu/schedule.h"
#include "attention/gpu/split_kv.h"
#include "attention/gpu/tilings.h"
#include "core/build_switches.h"

namespace hastu::attention::gpu {
namespace {

// FP8 has no backward pass, so the transposition of V borrows the dV pass's list of key tiles.
constexpr Pass kValueTiles = Pass::kValueGradient;

Variant variant_for(const Problem& problem, Pass pass) {
  const auto head_dim = std::max<uint64_t>(std::bit_ceil<uint64_t>(problem.q.size(2)), 32);
  Variant variant{pass, static_cast<int>(head_dim), Flavor::kShort};
  if (problem.is_fp8()) {
    variant = {pass, std::max(variant.head_dim, 64), Flavor::kFp8};
  } else if (problem.cache.present()) {
    variant.flavor = Flavor::kPaged;
  } else if (problem.bias.present() || problem.dense_bias.present() ||
             problem.key_intervals.present()) {
    variant.flavor = Flavor::kBiased;
  } else if (problem.max_key_length > kShortSequence || head_dim > 64) {
    variant.flavor = Flavor::kLong;
  }
  return variant;
}

bool stores_ds(const Device& device, const Problem& problem) {
  return variant_for(problem, Pass::kKeyGradient).can_store_ds(device.kernel()) &&
         DsWorkspace(problem, nullptr).bytes() <= problem.scratch_limit;
}

// The static scheduler does not group tiles for L2, so all of K and V must fit there.
bool schedules_statically(const Device& device, const Problem& problem, Variant variant) {
  return variant.can_schedule_statically(device.kernel()) &&
         problem.query_offsets.size(0) - 1 <= kMostStaticSequences &&
         2 * problem.k.bytes() <= device.gpu().l2_bytes / 2;
}

// The kernels of a direction, in the order of their launches.
std::vector<Variant> variants_for(const Device& device, const Problem& problem,
                                  Direction direction) {
  const bool stores = stores_ds(device, problem);
  std::vector<Variant> variants;
  for (int index = 0; index < kPasses; ++index) {
    const Variant variant = variant_for(problem, Pass{index});
    const bool wanted =
        variant.pass == Pass::kForward
            ? direction != Direction::kBackward
            : direction != Direction::kForward && uses_ds_workspace(variant.pass) == stores;
    if (wanted && variant.exists(device.kernel())) variants.push_back(variant);
  }
  return variants;
}

template <int kHeadDim>
void run_with_head_dim(const Device& device, const PassCall& call) {
  if constexpr (kWithSm90) {
    if (device.kernel() == Kernel::kSm90) return sm90::run<kHeadDim>(device, call);
  }
  sm80::run<kHeadDim>(device, call);
}

BiasTables bias_tables(const RelativeBias& bias, const Gradients& gradients) {
  const int reach =
      bias.position_table.present() ? static_cast<int>(bias.position_table.size(0) / 2) : 0;
  const auto middle_of = [&](const Tensor& table) {
    return table.present() ? table.data<float>() + reach : nullptr;
  };
  return {.position = middle_of(bias.position_table),
          .time = bias.time_table.data<float>(),
          .query_times = bias.query_times.data<int32_t>(),
          .key_times = bias.key_times.data<int32_t>(),
          .position_gradient = middle_of(gradients.position_table),
          .time_gradient = gradients.time_table.data<float>(),
          .reach = reach,
          .time_buckets = static_cast<int>(bias.time_table.elements())};
}

BiasPlanes bias_planes(const Tensor& bias, const Tensor& gradient) {
  if (!bias.present()) return {};
  return {.values = bias.data(),
          .sequence_stride = bias.stride(0),
          .head_stride = bias.size(1) == 1 ? 0 : bias.stride(1),
          .row_stride = bias.stride(2),
          .gradient = gradient.data(),
          .size = static_cast<int>(bias.size(2))};
}

KeyIntervals key_intervals(const Tensor& bounds) {
  if (!bounds.present()) return {};
  return {bounds.data<int32_t>(), bounds.stride(0), static_cast<int>(bounds.size(0))};
}

ScaleTable scale_table(const Tensor& scale) {
  if (scale.elements() == 0) return {};
  const auto stride = [&](int dim) { return scale.size(dim) == 1 ? 0 : scale.stride(dim); };
  return {scale.data<float>(), stride(0), stride(1)};
}

SiluInput silu_input(const Preactivation& before) {
  const auto& [values, bias] = before;
  if (!values.present()) return {};
  return {values.data(),    bias.data<float>(), values.stride(0),
          values.stride(1), bias.stride(0),     static_cast<int>(values.size(2))};
}

// Whether the pass's first output accumulates P, and not dS.
bool first_output_uses_p(Pass pass) {
  return has_forward_shape(pass) && pass != Pass::kStoredKeyGradient;
}

// `gradients.dense_bias`, if present, has a plane for every head.
PassCall describe(const Device& device, const Problem& problem, const Tensor& schedule,
                  Variant variant, const Gradients& gradients,
                  const std::array<Tensor, 2>& outputs) {
  const float value_scale = 1 / problem.divisor;
  const float score_scale = problem.alpha / 2 / problem.divisor;
  std::array query_side{problem.q, gradients.dout};
  std::array key_side{problem.k, problem.v};
  if (variant.pass == Pass::kStoredKeyGradient) {
    std::swap(query_side[0], query_side[1]);
    std::swap(key_side[0], key_side[1]);
  }
  const Preactivation& before_first = rows_are_queries(variant.pass)      ? gradients.before_q
                                      : first_output_uses_p(variant.pass) ? gradients.before_v
                                                                          : gradients.before_k;
  return {
      .variant = variant,
      .params = {.list = tile_list(problem, schedule, variant.pass),
                 .heads = static_cast<int>(problem.q.size(1)),
                 .mask = problem.mask,
                 .static_schedule = schedules_statically(device, problem, variant),
                 .half_alpha = problem.alpha / 2,
                 .output_scales = {first_output_uses_p(variant.pass) ? value_scale : score_scale,
                                   value_scale},
                 .batch = Batch::of(problem),
                 .tables = bias_tables(problem.bias, gradients),
                 .planes = bias_planes(problem.dense_bias, gradients.dense_bias),
                 .intervals = key_intervals(problem.key_intervals),
                 .scales = {scale_table(problem.scales.q), scale_table(problem.scales.k),
                            scale_table(problem.scales.v)},
                 .input_heads = static_cast<int>(problem.q.size(1)),
                 .splits = 1,
                 .preactivations = {silu_input(before_first), silu_input(gradients.before_v)}},
      .resident = rows_are_queries(variant.pass) ? query_side : key_side,
      .streamed = rows_are_queries(variant.pass) ? key_side : query_side,
      .outputs = outputs,
      .cache = problem.cache};
}

void run(const Device& device, const PassCall& call) {
  switch (call.variant.head_dim) {
    case 32:
      return run_with_head_dim<32>(device, call);
    case 64:
      return run_with_head_dim<64>(device, call);
    case 128:
      return run_with_head_dim<128>(device, call);
    default:
      return run_with_head_dim<256>(device, call);
  }
}

TransposedValues transposed_values(const Problem& problem, const Tensor& scratch) {
  return {problem, variant_for(problem, Pass::kForward).head_dim, scratch.data()};
}

int rows_per_tile(const Device& device, Variant variant) {
  return device.kernel() == Kernel::kSm90 ? sm90::tiling_for(variant).rows()
                                          : sm80::tiling_for(variant).rows();
}

// The partial outputs of split-KV; absent if the pass is not split. The host knows only the shapes,
// so it takes the sequences to be equally long.
Tensor split_outputs(const Device& device, const Problem& problem, const Tensor& scratch) {
  const Tensor& q = problem.q;
  const int64_t sequences = problem.query_offsets.size(0) - 1;
  if (!problem.cache.present() || sequences == 0 || q.elements() == 0) return {};
  const int64_t tiles = ceil_div(ceil_div(q.size(0), sequences),
                                 rows_per_tile(device, variant_for(problem, Pass::kForward)));
  const auto splits = static_cast<int64_t>(
      std::min<size_t>(best_splits(sequences * tiles * q.size(1), problem.max_key_length,
                                   device.gpu().multiprocessors),
                       problem.scratch_limit / q.bytes()));
  if (splits < 2) return {};
  return {scratch.data(), q.dtype(), {q.size(0), splits * q.size(1), q.size(2)}};
}

// Where the heads' own gradients of a shared dense bias go before they are summed; else absent.
Tensor unsummed_planes(const Problem& problem, const Gradients& gradients) {
  const Tensor& sums = gradients.dense_bias;
  if (!sums.present() || sums.size(1) == problem.q.size(1)) return {};
  return {gradients.scratch.data(),
          sums.dtype(),
          {sums.size(0), problem.q.size(1), sums.size(2), sums.size(3)}};
}

}  // namespace

void plan(const Device& device, const Problem& problem, Direction direction,
          const Tensor& schedule) {
  std::vector<ListRequest> requests;
  for (const Variant variant : variants_for(device, problem, direction)) {
    if (schedules_statically(device, problem, variant)) continue;
    requests.push_back(
        {variant.pass, rows_per_tile(device, variant), variant.fuses_dq_and_dkv(device.kernel())});
  }
  if (problem.is_fp8()) requests.push_back({kValueTiles, TransposedValues::kTileKeys});
  build_tile_lists(device, problem, schedule, requests);
}

size_t forward_scratch_bytes(const Device& device, const Problem& problem) {
  return problem.is_fp8() ? transposed_values(problem, {}).bytes()
                          : split_outputs(device, problem, {}).bytes();
}

void forward(const Device& device, const Problem& problem, const Tensor& schedule,
             const Tensor& out, const Tensor& scratch) {
  PassCall call =
      describe(device, problem, schedule, variant_for(problem, Pass::kForward), {}, {out});
  if constexpr (kWithSm90) {
    if (problem.is_fp8()) {
      call.transposed = transposed_values(problem, scratch);
      transpose_values(device, problem.v, tile_list(problem, schedule, kValueTiles),
                       call.transposed);
    }
  }
  const Tensor partials = split_outputs(device, problem, scratch);
  if (partials.present()) {
    call.outputs = {partials};
    call.params.heads = static_cast<int>(partials.size(1));
    call.params.splits = call.params.heads / call.params.input_heads;
  }
  run(device, call);
  if (partials.present()) combine_splits(device, partials, out);
}

bool can_fuse_silu_backward(const Device& device, const Problem& problem) {
  return variant_for(problem, Pass::kQueryGradient).can_fuse_silu_backward(device.kernel());
}

size_t scratch_bytes(const Device& device, const Problem& problem, const Gradients& gradients) {
  if (stores_ds(device, problem)) return DsWorkspace(problem, nullptr).bytes();
  return unsummed_planes(problem, gradients).bytes();
}

void backward(const Device& device, const Problem& problem, const Tensor& schedule,
              const Gradients& gradients) {
  const Tensor unsummed = unsummed_planes(problem, gradients);
  Gradients per_head = gradients;
  if (unsummed.present()) per_head.dense_bias = unsummed;
  device.zero(per_head.dense_bias);

  bool follows_a_pass = false;
  for (const Variant variant : variants_for(device, problem, Direction::kBackward)) {
    const Tensor& first = rows_are_queries(variant.pass)      ? gradients.dq
                          : first_output_uses_p(variant.pass) ? gradients.dv
                                                              : gradients.dk;
    PassCall call = describe(device, problem, schedule, variant, per_head, {first, gradients.dv});
    if (uses_ds_workspace(variant.pass)) call.params.stored = {problem, gradients.scratch.data()};
    call.params.overlaps_previous = follows_a_pass && !uses_ds_workspace(variant.pass);
    PassCall fused_dkv;
    if (variant.fuses_dq_and_dkv(device.kernel())) {
      fused_dkv = describe(device, problem, schedule, variant_for(problem, Pass::kKeyValueGradient),
                           gradients, {gradients.dk, gradients.dv});
      call.fused_dkv = &fused_dkv;
      call.params.list = joint_tile_list(problem, schedule);
    }
    run(device, call);
    follows_a_pass = true;
  }
  if (unsummed.present()) sum_heads(device, unsummed, gradients.dense_bias);
}

}  // namespace hastu::attention::gpu
