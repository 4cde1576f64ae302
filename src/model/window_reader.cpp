#include "model/window_reader.h"

#include <algorithm>

#include "core/structs.h"

namespace hastu::model {
namespace {

// A GPU wants large batches, to have few launches; the CPU small ones, that stay in its caches.
struct Budget {
  int sequences;
  int activations;  // in one [rows, width] matrix
};
constexpr Budget kGpuBudget{.sequences = 2048, .activations = 1 << 22};
constexpr Budget kGpuBudgetWithTables{.sequences = 2048, .activations = 1 << 25};  // more launches
constexpr Budget kCpuBudget{.sequences = 512, .activations = 1 << 18};

BatchShape limits_of(const Model& model) {
  const ModelConfig& config = model.config();
  const Budget& gpu_budget = config.features ? kGpuBudgetWithTables : kGpuBudget;
  const Budget& budget = model.device().is_cuda() ? gpu_budget : kCpuBudget;
  const int widest = std::max(padded(config.width), config.heads * padded(config.head_dim));
  const int64_t fitting = std::min<int64_t>(budget.activations / widest,
                                            int64_t{budget.sequences} * config.max_tokens());
  const int rows = std::max(static_cast<int>(fitting), config.max_tokens());
  return with_any_keys(config, {budget.sequences, rows, rows});
}

}  // namespace

WindowReader::WindowReader(Arena& arena, const Model& model)
    : model_(model),
      encoder_(arena, model, limits_of(model), Use::kInference),
      windows_(allocate_structs<ops::PlacedWindow>(arena, limits().sequences)) {}

// At least one, which the encoder refuses if it is too long.
size_t WindowReader::fitting_count(std::span<const Window> windows) const {
  const ModelConfig& config = model_.config();
  const size_t most = std::min<size_t>(limits().sequences, windows.size());
  int64_t rows = 0;
  for (size_t count = 0; count < most; ++count) {
    rows += config.context_tokens() + int64_t{windows[count].length} * config.tokens_per_event() +
            windows[count].candidates;
    if (rows > limits().rows) return std::max<size_t>(count, 1);
  }
  return most;
}

// How many more batches than this one the busiest replica has.
int64_t WindowReader::idle_turns(std::span<const Window> windows) const {
  if (model_.mesh() == nullptr) return 0;
  int64_t batches = 0;
  for (; !windows.empty(); ++batches) windows = windows.subspan(fitting_count(windows));
  return std::ranges::max(model_.mesh()->replicas.host().all_gather(std::vector{batches})) -
         batches;
}

void WindowReader::read(const Events& events, std::span<const Window> windows,
                        const std::function<void(const Encoded&)>& visit) {
  const int64_t idle = idle_turns(windows);
  std::vector<ops::PlacedWindow> placed;
  while (!windows.empty()) {
    const std::span<const Window> batch = windows.first(fitting_count(windows));
    windows = windows.subspan(batch.size());
    placed.clear();
    const ops::Totals totals = encoder_.place(events, batch, placed);
    const BatchShape shape = events.shape_for(
        model_.config(), {static_cast<int>(batch.size()), totals.rows, totals.predictions});
    upload(model_.device(), placed, windows_.rows(shape.sequences));
    encoder_.load(events, windows_.rows(shape.sequences), RandomKey(), shape);
    visit({shape.predictions, encoder_.forward(shape), encoder_.batch()});
  }
  for (int64_t turn = 0; turn < idle; ++turn) encoder_.stand_by();
}

}  // namespace hastu::model
