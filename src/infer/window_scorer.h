// Scores the predictions of a log's windows, for evaluation, with the scores of answers.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "infer/predictions.h"
#include "infer/score/item_index.h"
#include "infer/score/label_head.h"
#include "infer/window_encoder.h"
#include "signals/signals.h"

namespace hastu::infer {

// Each call uses the weights as they then are, waits for the device, and changes no table. On a
// mesh the replicas share the windows out, and all get the results of all.
class WindowScorer {
 public:
  static constexpr int kMostTop = 64;

  // `model` must outlive it.
  WindowScorer(const model::Model& model, const data::IdMap& items);

  void stop_when(std::function<bool()> holds) { encoder_.should_stop = std::move(holds); }

  // These two are for a retrieval model, and events with no unknown items.

  // An item that ties with a target ranks above it. A target is missed if it is removed, or if its
  // score is not a number. Without `signals` the scores are HSTU's alone. An item that is not
  // `allowed` is removed.
  Ranks rank(const model::Events& events, const Predictions& predictions, model::Removed removed,
             const signals::ItemSignals* signals = nullptr, int top = 0,
             const Allowed& allowed = nullptr);

  // Examples for the combiner: a prediction's related items and HSTU's best others, if a target
  // that `counts` has seen is among them.
  std::vector<signals::Candidate> candidates(const model::Events& events,
                                             const Predictions& predictions, model::Removed removed,
                                             const signals::ItemCounts& counts);

  // For a ranking model: see LabelHead. They are window by window: for each event of its history
  // from `unscored` on, and then for each candidate.
  std::vector<float> logits(const model::Events& events, std::span<const model::Window> windows);

 private:
  // Some predictions, and the index's scores with a row for each.
  struct Chunk {
    std::span<const Prediction> predictions;
    Tensor scores;
  };
  // A chunk's related items, row after row.
  struct RelatedCells {
    std::vector<signals::Relations> relations;  // of each row
    std::vector<int64_t> firsts;                // each row's first cell
    std::vector<ops::Cell> cells;
    std::vector<float> scores;
  };

  void score(const model::Events& events, const Predictions& predictions, model::Removed removed,
             const Allowed& allowed, std::vector<float> priors,
             const std::function<void(const Chunk&)>& visit);
  RelatedCells read_related(const Predictions& predictions, const Chunk& chunk,
                            const signals::ItemCounts& counts);
  void write_related(const Chunk& chunk, const RelatedCells& related);
  void rank_chunk(const Predictions& predictions, const Chunk& chunk, int top, Ranks& ranks);

  // Lists whose length follows the log, in the device's memory. Each lasts until its next use.
  class List {
   public:
    explicit List(const Device& device) : arena_(device) {}
    template <class T>
    T* reserve(size_t count);
    template <class T>
    T* assign(const std::vector<T>& values);
    template <class T>
    std::vector<T> read(size_t count) const;

   private:
    Arena arena_;
    Tensor bytes_;
  };

  const model::Model& model_;
  Arena arena_;
  WindowEncoder encoder_;
  std::optional<ItemIndex> index_;  // or else head_
  std::optional<LabelHead> head_;
  List rows_, excluded_, allowed_, cells_, values_;
  std::vector<signals::Relater> relaters_;  // a thread's each
};

}  // namespace hastu::infer
