#include "infer/window_scorer.h"

#include <algorithm>

#include "core/error.h"
#include "core/structs.h"
#include "model/shares.h"

namespace hastu::infer {
namespace {

using model::Window;

constexpr int kMostUsersAtOnce = 1 << 14;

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

WindowScorer::WindowScorer(const model::Model& model, const data::IdMap& items)
    : model_(model),
      arena_(model.device()),
      encoder_(arena_, model, largest_batch(model), model::Use::kInference),
      windows_(allocate_structs<ops::PlacedWindow>(arena_, encoder_.limits().sequences)) {
  const int predictions = encoder_.limits().predictions;
  if (model.config().ranking) {
    head_.emplace(arena_, model, predictions);
  } else {
    index_.emplace(arena_, model, items,
                   ItemIndex::Limits{std::min(predictions, kMostUsersAtOnce)});
    excluded_ = allocate_structs<ops::ItemRun>(arena_, index_->users_at_once());
  }
}

std::vector<int32_t> WindowScorer::target_ranks(const model::Events& events,
                                                std::span<const Window> windows,
                                                model::Removed removed) {
  if (!index_) throw InputError("a ranking model cannot search the catalogue");
  index_->refresh();
  windows = model::own_run(model_, windows);
  std::vector<ops::ItemRun> runs;
  for (const Window& window : windows) {
    for (int32_t read = std::max(window.unscored, 0); read < window.length; ++read) {
      runs.push_back({window.first, removed == model::Removed::kInputItems ? read + 1 : 0});
    }
  }
  std::vector<int32_t> ranks;
  encode(events, windows, [&](const Tensor& rows, int predictions) {
    const ops::Batch& batch = encoder_.batch();
    for (int first = 0; first < predictions; first += index_->users_at_once()) {
      const int count = std::min(index_->users_at_once(), predictions - first);
      model_.device().copy(excluded_.data(), &runs[ranks.size()], count * sizeof(ops::ItemRun));
      const std::vector<int32_t> found = index_->ranks(
          index_->users_of(rows, batch.predicting_rows + first, count), batch.targets + first,
          {excluded_.data<ops::ItemRun>(), events.items().values});
      ranks.insert(ranks.end(), found.begin(), found.end());
    }
  });
  return model::joined_runs(model_, std::move(ranks));
}

std::vector<float> WindowScorer::logits(const model::Events& events,
                                        std::span<const Window> windows) {
  if (!head_) throw InputError("a retrieval model has no head for labels");
  std::vector<float> all;
  encode(events, model::own_run(model_, windows), [&](const Tensor& rows, int predictions) {
    head_->score(rows, encoder_.batch().predicting_rows, predictions, predictions, all);
  });
  return model::joined_runs(model_, std::move(all));
}

// In consecutive batches, each as large as the limits allow.
void WindowScorer::encode(const model::Events& events, std::span<const Window> windows,
                          const Visit& visit) {
  const int64_t idle = idle_turns(windows);
  std::vector<ops::PlacedWindow> placed;
  while (!windows.empty()) {
    const std::span<const Window> batch = windows.first(fitting_count(windows));
    windows = windows.subspan(batch.size());
    placed.clear();
    const ops::Totals totals = encoder_.place(events, batch, placed);
    const model::BatchShape shape{static_cast<int>(batch.size()), totals.rows, totals.predictions};
    upload(model_.device(), placed, windows_.rows(shape.sequences));
    encoder_.load(events, windows_.rows(shape.sequences), RandomKey(), shape);
    visit(encoder_.forward(shape), shape.predictions);
  }
  for (int64_t turn = 0; turn < idle; ++turn) encoder_.stand_by();
}

// At least one, which the encoder refuses if it is too long.
size_t WindowScorer::fitting_count(std::span<const Window> windows) const {
  const ops::SequenceLayout layout = model_.config().layout();
  const size_t most = std::min<size_t>(encoder_.limits().sequences, windows.size());
  int64_t rows = 0;
  for (size_t count = 0; count < most; ++count) {
    rows += layout.contexts + int64_t{windows[count].length} * layout.tokens_per_event +
            windows[count].candidates;
    if (rows > encoder_.limits().rows) return std::max<size_t>(count, 1);
  }
  return most;
}

// How many more batches than this one the busiest replica has.
int64_t WindowScorer::idle_turns(std::span<const Window> windows) const {
  if (model_.mesh() == nullptr) return 0;
  int64_t batches = 0;
  for (; !windows.empty(); ++batches) windows = windows.subspan(fitting_count(windows));
  return std::ranges::max(model_.mesh()->replicas.host().all_gather(std::vector{batches})) -
         batches;
}

}  // namespace hastu::infer
