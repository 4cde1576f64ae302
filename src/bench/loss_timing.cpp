#include "bench/loss_timing.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/json.h"
#include "core/structs.h"
#include "core/table.h"
#include "gpu/normal_fill.h"
#include "gpu/timing.h"
#include "layer/padding.h"
#include "ops/loss/full_softmax.h"
#include "ops/norm/l2_norm.h"

namespace hastu::bench {
namespace {

constexpr float kLossTemperature = 0.05F;
constexpr double kLargestLossError = 1e-3;

Tensor unit_vectors(Arena& arena, int64_t rows, int width) {
  const Tensor vectors = arena.zeros(arena.device().activation_type(), {rows, width});
  fill_normal(arena.device(), vectors);
  ops::l2_normalize(arena.device(), vectors, vectors);
  return vectors;
}

// Of one row, on the host, which holds a piece of the catalogue at a time.
double plain_loss(const Device& device, const ops::LossProblem& problem, int64_t items, int64_t row,
                  int64_t target) {
  constexpr int64_t kPieceItems = 1 << 14;
  const std::vector<float> user = download_floats(device, problem.users.slice(0, row, 1));
  double denominator = 0;
  double target_score = 0;
  for (int64_t first = 0; first < items; first += kPieceItems) {
    const int64_t count = std::min(kPieceItems, items - first);
    const std::vector<float> piece =
        download_floats(device, problem.catalogue.slice(0, first, count));
    for (int64_t item = 0; item < count; ++item) {
      const double score =
          std::transform_reduce(user.begin(), user.end(), &piece[item * user.size()], 0.0) /
          kLossTemperature;
      denominator += std::exp(score);
      if (first + item == target) target_score = score;
    }
  }
  return std::log(denominator) - target_score;
}

double time_loss(const Device& device, const ops::LossLimits& sizes) {
  Arena arena(device);
  std::vector<int32_t> targets(sizes.rows);
  for (int64_t row = 0; row < sizes.rows; ++row) {
    targets[row] = static_cast<int32_t>(RandomKey(0).below(row, sizes.items));
  }
  const int64_t catalogue_rows = ops::catalogue_rows(sizes.items);
  const Tensor vectors = unit_vectors(arena, sizes.rows + catalogue_rows, sizes.width);
  const ops::LossProblem problem{
      .users = vectors.rows(sizes.rows),
      .catalogue = vectors.slice(0, sizes.rows, catalogue_rows),
      .targets = copy_to_device<int32_t>(arena, targets),
      .mean = {copy_to_device<int32_t>(arena, std::vector{static_cast<int32_t>(sizes.rows)})},
      .temperature = kLossTemperature,
      .losses = arena.zeros(DType::kF32, {sizes.rows}),
      .user_gradient = arena.zeros(vectors.dtype(), {sizes.rows, sizes.width}),
      .catalogue_gradient = arena.zeros(DType::kF32, {catalogue_rows, sizes.width})};
  const ops::FullSoftmax softmax(arena, ops::Gemm(arena), sizes);
  const std::array calls{device.capture([&] { softmax(problem); })};
  const double seconds = median_seconds(device, calls);

  const double found = download<float>(device, problem.losses).back();
  const double plain = plain_loss(device, problem, sizes.items, sizes.rows - 1, targets.back());
  if (std::abs(found - plain) <= kLargestLossError) return seconds;
  throw Error(fmt::format("the loss over {} items of width {} is {}, and should be {}", sizes.items,
                          sizes.width, found, plain));
}

}  // namespace

// The logits and two gradients are three GEMMs. A GPU recomputes the logits, which the CPU stores.
Work softmax_work(const Device& device, const ops::LossLimits& sizes) {
  const double scores = static_cast<double>(sizes.rows) * sizes.items;
  const double values = static_cast<double>(sizes.items) * sizes.width;
  return {.flops = (device.is_cuda() ? 4 : 3) * 2 * scores * sizes.width,
          .bytes = values * static_cast<double>(size_of(device.activation_type()) + sizeof(float)),
          .tanhs = 2 * scores};
}

void report_loss(const Device& device, const LossShapes& shapes, Format format, std::ostream& out) {
  const Ceilings ceilings = measure_ceilings(device);
  Table table{{"items", "width", "ms", "TFLOP/s", "floor ms"}};
  Json json = Json::array();
  for (const int32_t items : shapes.items) {
    for (const int width : shapes.widths) {
      const ops::LossLimits sizes{shapes.rows, items, static_cast<int>(layer::padded(width))};
      const Work work = softmax_work(device, sizes);
      const double seconds = time_loss(device, sizes);
      const double teraflops = work.flops / seconds * 1e-12;
      const double floor = ceilings.floor_seconds(work);
      table.push_back({std::to_string(items), std::to_string(width),
                       fmt::format("{:.3f}", seconds * 1e3), fmt::format("{:.3g}", teraflops),
                       fmt::format("{:.3f}", floor * 1e3)});
      json.push_back({{"device", device.description()},
                      {"rows", shapes.rows},
                      {"items", items},
                      {"width", width},
                      {"ms", seconds * 1e3},
                      {"tflops", teraflops},
                      {"floor_ms", floor * 1e3}});
    }
  }
  if (format == Format::kJson) {
    out << json.dump_indented() << '\n';
    return;
  }
  out << fmt::format(
      "{}: GEMM {:.3g} TFLOP/s, copy {:.0f} GB/s\n"
      "The full softmax of {} synthetic rows, with both gradients\n\n{}",
      device.description(), ceilings.flops * 1e-12, ceilings.bytes * 1e-9, shapes.rows,
      aligned(table, "", Align::kRight));
}

}  // namespace hastu::bench
