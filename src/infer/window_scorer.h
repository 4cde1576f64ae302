// Scores every prediction of a log's windows, for evaluation: many at a time, with no cache, and in
// bounded memory. The tokens and the scores are those of answers.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "infer/score/item_index.h"
#include "infer/score/label_head.h"
#include "model/encoder.h"

namespace hastu::infer {

// Each call uses the weights as they then are, waits for the device, and changes no table. Results
// are window by window: for each event of its history from `unscored` on, and then for each
// candidate. On a mesh the replicas share the windows out, and all get the results of all.
class WindowScorer {
 public:
  // `model` must outlive it.
  WindowScorer(const model::Model& model, const data::IdMap& items);

  // For a retrieval model: see ItemIndex::ranks(). Removed::kInputItems excludes the window's items
  // up to the event that predicts. The events have no unknown items.
  std::vector<int32_t> target_ranks(const model::Events& events,
                                    std::span<const model::Window> windows, model::Removed removed);

  // For a ranking model: see LabelHead.
  std::vector<float> logits(const model::Events& events, std::span<const model::Window> windows);

 private:
  // Gets the encoder's rows, and the count of the predictions that they make.
  using Visit = std::function<void(const Tensor& rows, int predictions)>;

  void encode(const model::Events& events, std::span<const model::Window> windows,
              const Visit& visit);
  size_t fitting_count(std::span<const model::Window> windows) const;
  int64_t idle_turns(std::span<const model::Window> windows) const;

  const model::Model& model_;
  Arena arena_;
  model::Encoder encoder_;
  Tensor windows_;

  std::optional<ItemIndex> index_;  // with excluded_, or else head_
  Tensor excluded_;
  std::optional<LabelHead> head_;
};

}  // namespace hastu::infer
