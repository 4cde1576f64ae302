#include "infer/window_encoder.h"

#include <algorithm>

#include "core/structs.h"
#include "model/shares.h"

namespace hastu::infer {
namespace {

using model::Window;

// A GPU wants large batches, to have few launches; the CPU small ones, that stay in its caches.
struct BatchBudget {
  int sequences;
  int activations;  // in one [rows, width] matrix
};
constexpr BatchBudget kGpuBatch{.sequences = 2048, .activations = 1 << 22};
constexpr BatchBudget kGpuBatchWithTables{.sequences = 2048,
                                          .activations = 1 << 25};  // more launches
constexpr BatchBudget kCpuBatch{.sequences = 512, .activations = 1 << 18};

model::BatchShape largest_batch(const model::Model& model) {
  const model::ModelConfig& config = model.config();
  const BatchBudget& on_gpu =
      config.schema.has(model::Storage::kDynamic) ? kGpuBatchWithTables : kGpuBatch;
  const BatchBudget& budget = model.device().is_cuda() ? on_gpu : kCpuBatch;
  const int widest =
      std::max(model::padded(config.width), config.heads * model::padded(config.head_dim));
  const int64_t fitting = std::min<int64_t>(budget.activations / widest,
                                            int64_t{budget.sequences} * config.max_tokens());
  const int rows = std::max(static_cast<int>(fitting), config.max_tokens());
  return {budget.sequences, rows, rows};
}

}  // namespace

WindowEncoder::WindowEncoder(Arena& arena, const model::Model& model)
    : model_(model),
      limits_(largest_batch(model)),
      encoder_(arena, model, limits_, model::Use::kInference),
      windows_(allocate_structs<ops::PlacedWindow>(arena, limits_.sequences)) {}

// In consecutive batches, each as large as the limits allow.
void WindowEncoder::encode(const model::Events& events, std::span<const Window> windows,
                           const std::function<void(const Batch&)>& visit) {
  const int64_t idle = idle_turns(windows);
  std::vector<ops::PlacedWindow> placed;
  for (int64_t first = 0; first < std::ssize(windows); first += std::ssize(placed)) {
    if (should_stop && should_stop()) throw Interrupted();
    const std::span<const Window> left = windows.subspan(first);
    placed.clear();
    const ops::Totals totals = encoder_.place(events, left.first(fitting_count(left)), placed);
    const auto shape = model::BatchShape::of(static_cast<int>(placed.size()), totals);
    upload(model_.device(), placed, windows_.rows(shape.sequences));
    encoder_.load(events, windows_.rows(shape.sequences), RandomKey(), shape);
    visit({first, placed, encoder_.forward(shape), encoder_.batch().predicting_rows,
           shape.predictions});
  }
  for (int64_t turn = 0; turn < idle; ++turn) encoder_.stand_by();
}

// At least one, which the encoder refuses if it is too long.
size_t WindowEncoder::fitting_count(std::span<const Window> windows) const {
  const ops::SequenceLayout layout = model_.config().layout();
  const size_t most = std::min<size_t>(limits_.sequences, windows.size());
  int64_t rows = 0;
  for (size_t count = 0; count < most; ++count) {
    rows += layout.contexts + int64_t{windows[count].length} * layout.tokens_per_event +
            windows[count].candidates;
    if (rows > limits_.rows) return std::max<size_t>(count, 1);
  }
  return most;
}

// How many more batches than this one the busiest replica has.
int64_t WindowEncoder::idle_turns(std::span<const Window> windows) const {
  if (model_.mesh() == nullptr) return 0;
  int64_t batches = 0;
  for (; !windows.empty(); ++batches) windows = windows.subspan(fitting_count(windows));
  return std::ranges::max(model_.mesh()->replicas.host().all_gather(std::vector{batches})) -
         batches;
}

}  // namespace hastu::infer
