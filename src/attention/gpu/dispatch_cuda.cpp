#include "attention/gpu/dispatch.h"

#include <climits>
#include <vector>

#include "attention/gpu/params.h"
#include "attention/gpu/reduce.h"
#include "attention/gpu/schedule.h"
#include "attention/gpu/split_kv.h"
#include "attention/gpu/tilings.h"
#include "attention/gpu/warp_kernel.h"
#include "core/build_switches.h"
#include "core/error.h"

namespace hastu::attention::gpu {
namespace {

// FP8 has no backward pass, so the transposition of V borrows the dV pass's list of key tiles.
constexpr Pass kValueTiles = Pass::kValueGradient;

constexpr int kHeadDimStep = 32;
constexpr int kWidestHead = 256;

// With the narrowest head dimension that holds the problem's.
Variant variant_for(const Device& device, const Problem& problem, Pass pass) {
  TraitSet traits = trait::kNone;
  if (problem.is_fp8()) traits |= trait::kFp8;
  if (problem.cache.present()) traits |= trait::kPages;
  if (problem.bias.present() || problem.dense_bias.present()) traits |= trait::kBias;
  int head_dim = round_up(static_cast<int>(problem.q.size(2)), kHeadDimStep);
  if (traits == trait::kNone && head_dim <= 64 && problem.max_key_length <= kShortSequence) {
    traits = trait::kShortTiles;
  }
  while (head_dim < kWidestHead &&
         !Variant{Pass::kForward, head_dim, traits}.exists(device.kernel())) {
    head_dim += kHeadDimStep;
  }
  return {pass, head_dim, traits};
}

// The sequences that the warp kernel takes. The host knows only their mean and greatest lengths.
enum class TinyShare { kNone, kTinyOnes, kAll };

TinyShare tiny_share(const Device& device, const Problem& problem) {
  const int64_t sequences = problem.query_offsets.size(0) - 1;
  if (problem.is_fp8() || problem.cache.present() || problem.q.size(2) > kWidestTinyHead ||
      sequences == 0 || problem.k.size(0) > sequences * (kTinySequence / 2)) {
    return TinyShare::kNone;
  }
  // A few somewhat longer ones cost it less than other kernels would.
  if (problem.max_key_length <= 2 * kTinySequence) return TinyShare::kAll;
  // One more launch pays only if the tiny sequences would take several waves of blocks.
  const bool many = sequences * problem.q.size(1) >= 4 * int64_t{device.gpu().multiprocessors};
  return many ? TinyShare::kTinyOnes : TinyShare::kNone;
}

// At head dimension 128 Hopper makes the two further GEMMs about as fast as it can store dS, and
// storing wins only if it has many steps for each work tile.
bool is_worth_storing_ds(const Device& device, const Problem& problem, Variant variant) {
  constexpr int64_t kLeastMeanLength = 3072;
  const int64_t sequences = problem.key_offsets.size(0) - 1;
  return device.kernel() != Kernel::kSm90 || variant.head_dim > 128 ||
         (problem.k.size(0) >= kLeastMeanLength * sequences && problem.mask.window_left < 0);
}

bool stores_ds(const Device& device, const Problem& problem) {
  const Variant variant = variant_for(device, problem, Pass::kKeyGradient);
  return variant.can_store_ds() && is_worth_storing_ds(device, problem, variant) &&
         !problem.key_intervals.present() && tiny_share(device, problem) == TinyShare::kNone &&
         DsWorkspace(problem, nullptr).bytes() <= problem.scratch_limit;
}

// The static scheduler reads only the offsets, contexts and targets. It does not group tiles for
// L2, so all of K and V must fit there.
bool schedules_statically(const Device& device, const Problem& problem, Variant variant) {
  return variant.can_schedule_statically(device.kernel()) &&
         problem.query_offsets.size(0) - 1 <= kMostStaticSequences &&
         2 * problem.k.bytes() <= device.gpu().l2_bytes / 2 && !problem.key_intervals.present() &&
         !problem.used_queries.present() && !problem.used_keys.present() &&
         tiny_share(device, problem) == TinyShare::kNone;
}

// The tile kernels of a direction, in the order of their launches.
std::vector<Variant> variants_for(const Device& device, const Problem& problem,
                                  Direction direction) {
  if (tiny_share(device, problem) == TinyShare::kAll) return {};
  const bool stores = stores_ds(device, problem);
  std::vector<Variant> variants;
  for (int index = 0; index < kPasses; ++index) {
    const Variant variant = variant_for(device, problem, Pass{index});
    const bool wanted =
        variant.pass == Pass::kForward
            ? direction != Direction::kBackward
            : direction != Direction::kForward && uses_ds_workspace(variant.pass) == stores;
    if (wanted && variant.exists(device.kernel())) variants.push_back(variant);
  }
  return variants;
}

template <int kHeadDim = kHeadDimStep>
void run(const Device& device, const PassCall& call) {
  if constexpr (kHeadDim < kWidestHead) {
    if (call.variant.head_dim > kHeadDim) return run<kHeadDim + kHeadDimStep>(device, call);
  }
  constexpr Variant kPlain{Pass::kForward, kHeadDim, trait::kNone};
  if constexpr (kWithSm90 && kPlain.exists(Kernel::kSm90)) {
    if (device.kernel() == Kernel::kSm90) return sm90::run<kHeadDim>(device, call);
  }
  if constexpr (kPlain.exists(Kernel::kSm80)) return sm80::run<kHeadDim>(device, call);
  throw Error("there is no attention kernel for this head dimension");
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

// With a cache, the targets' tiles can start at an odd key.
BiasPlanes bias_planes(const Problem& problem, const Tensor& gradient) {
  const Tensor& bias = problem.dense_bias;
  if (!bias.present()) return {};
  const auto pairs_aligned = [](const Tensor& planes) {
    const auto even = [&](int dim) { return planes.size(dim) == 1 || planes.stride(dim) % 2 == 0; };
    return reinterpret_cast<uintptr_t>(planes.data()) % sizeof(uint32_t) == 0 && even(0) &&
           even(1) && even(2) && planes.size(3) % 2 == 0;
  };
  return {.values = bias.data(),
          .sequence_stride = bias.stride(0),
          .head_stride = bias.size(1) == 1 ? 0 : bias.stride(1),
          .row_stride = bias.stride(2),
          .gradient = gradient.data(),
          .size = static_cast<int>(bias.size(2)),
          .pairs_aligned = !problem.cache.present() && pairs_aligned(bias) &&
                           (!gradient.present() || pairs_aligned(gradient))};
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

// The outputs, and `gradients.dense_bias` if it is present, have every head of q.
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
                 .key_head = KeyHead(problem.heads_per_key_head()),
                 .mask = problem.mask,
                 .static_schedule = schedules_statically(device, problem, variant),
                 .half_alpha = problem.alpha / 2,
                 .output_scales = {first_output_uses_p(variant.pass) ? value_scale : score_scale,
                                   value_scale},
                 .batch = Batch::of(problem),
                 .tables = bias_tables(problem.bias, gradients),
                 .planes = bias_planes(problem, gradients.dense_bias),
                 .intervals = KeyIntervals::of(problem.key_intervals),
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

TransposedValues transposed_values(const Device& device, const Problem& problem,
                                   const Tensor& scratch) {
  return {problem, variant_for(device, problem, Pass::kForward).head_dim, scratch.data()};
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
  const int64_t tiles =
      ceil_div(ceil_div(q.size(0), sequences),
               rows_per_tile(device, variant_for(device, problem, Pass::kForward)));
  const auto splits = static_cast<int64_t>(
      std::min<size_t>(best_splits(sequences * tiles * q.size(1), problem.max_key_length,
                                   device.gpu().multiprocessors),
                       problem.scratch_limit / q.bytes()));
  if (splits < 2) return {};
  return {scratch.data(), q.dtype(), {q.size(0), splits * q.size(1), q.size(2)}};
}

// The warp kernel follows the tile kernels, if there are any, and writes other rows than they do.
void run_tiny_sequences(const Device& device, const Problem& problem, PassCall call) {
  const TinyShare share = tiny_share(device, problem);
  if (share == TinyShare::kNone) return;
  call.params.overlaps_previous = share == TinyShare::kTinyOnes;
  run_warp_kernel(device, call, share == TinyShare::kAll ? INT_MAX : kTinySequence);
}

// The passes write every gradient head by head. Those that heads share go to the scratch, after any
// DsWorkspace, and are summed afterwards.
struct BackwardScratch {
  BackwardScratch(const Device& device, const Problem& problem, const Gradients& gradients)
      : per_head(gradients),
        bytes(stores_ds(device, problem) ? DsWorkspace(problem, nullptr).bytes() : 0) {
    const int64_t heads = problem.q.size(1);
    const auto take = [&](const Shape& shape) {
      std::byte* memory = gradients.scratch.data<std::byte>();
      const size_t offset = round_up(bytes, size_t{256});
      const Tensor taken(memory == nullptr ? nullptr : memory + offset, problem.q.dtype(), shape);
      bytes = offset + taken.bytes();
      return taken;
    };
    const Tensor& planes = gradients.dense_bias;
    shares_planes = planes.present() && planes.size(1) != heads;
    if (shares_planes) {
      per_head.dense_bias = take({planes.size(0), heads, planes.size(2), planes.size(3)});
    }
    if (problem.heads_per_key_head() > 1) {
      per_head.dk = take({problem.k.size(0), heads, problem.k.size(2)});
      per_head.dv = take(per_head.dk.shape());
    }
  }

  Gradients per_head;
  size_t bytes;
  bool shares_planes;
};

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
  build_tile_lists(device, problem, schedule, requests,
                   tiny_share(device, problem) != TinyShare::kNone);
}

size_t forward_scratch_bytes(const Device& device, const Problem& problem) {
  return problem.is_fp8() ? transposed_values(device, problem, {}).bytes()
                          : split_outputs(device, problem, {}).bytes();
}

void forward(const Device& device, const Problem& problem, const Tensor& schedule,
             const Tensor& out, const Tensor& scratch) {
  PassCall call =
      describe(device, problem, schedule, variant_for(device, problem, Pass::kForward), {}, {out});
  if constexpr (kWithSm90) {
    if (problem.is_fp8()) {
      call.transposed = transposed_values(device, problem, scratch);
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
  zero_unused_rows(device, call.params.batch, Pass::kForward, call.outputs[0]);
  if (tiny_share(device, problem) != TinyShare::kAll) run(device, call);
  run_tiny_sequences(device, problem, call);
  if (partials.present()) combine_splits(device, partials, out);
}

bool can_fuse_silu_backward(const Device& device, const Problem& problem) {
  return variant_for(device, problem, Pass::kQueryGradient)
             .can_fuse_silu_backward(device.kernel()) &&
         problem.q.size(1) == problem.k.size(1) && tiny_share(device, problem) == TinyShare::kNone;
}

size_t scratch_bytes(const Device& device, const Problem& problem, const Gradients& gradients) {
  return BackwardScratch(device, problem, gradients).bytes;
}

void backward(const Device& device, const Problem& problem, const Tensor& schedule,
              const Gradients& gradients) {
  const BackwardScratch scratch(device, problem, gradients);
  const Gradients& per_head = scratch.per_head;
  device.zero(per_head.dense_bias);
  const Batch batch = Batch::of(problem);
  zero_unused_rows(device, batch, Pass::kQueryGradient, per_head.dq);
  zero_unused_rows(device, batch, Pass::kKeyGradient, per_head.dk);
  zero_unused_rows(device, batch, Pass::kValueGradient, per_head.dv);

  const auto call_for = [&](Pass pass) {
    const Tensor& first = rows_are_queries(pass)      ? per_head.dq
                          : first_output_uses_p(pass) ? per_head.dv
                                                      : per_head.dk;
    return describe(device, problem, schedule, variant_for(device, problem, pass), per_head,
                    {first, per_head.dv});
  };
  const PassCall dkv = call_for(Pass::kKeyValueGradient);
  bool follows_a_pass = false;
  for (const Variant variant : variants_for(device, problem, Direction::kBackward)) {
    PassCall call = call_for(variant.pass);
    if (uses_ds_workspace(variant.pass)) call.params.stored = {problem, gradients.scratch.data()};
    call.params.overlaps_previous = follows_a_pass && !uses_ds_workspace(variant.pass);
    if (variant.fuses_dq_and_dkv(device.kernel())) {
      call.fused_dkv = &dkv;
      call.params.list = joint_tile_list(problem, schedule);
    }
    run(device, call);
    follows_a_pass = true;
  }
  PassCall tiny = call_for(Pass::kQueryGradient);
  tiny.fused_dkv = &dkv;
  run_tiny_sequences(device, problem, tiny);

  if (scratch.shares_planes) sum_heads(device, per_head.dense_bias, gradients.dense_bias);
  if (problem.heads_per_key_head() > 1) {
    combine_groups(device, per_head.dk, gradients.dk);
    combine_groups(device, per_head.dv, gradients.dv);
  }
}

}  // namespace hastu::attention::gpu
