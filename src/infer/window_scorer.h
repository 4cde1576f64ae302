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

struct ListedScores {
  std::vector<float> listed;  // with ops::kRemovedScore for an item that is removed
  Scores others;
};

// Each call uses the weights as they then are, waits for the device, and changes no table. On a
// mesh the replicas share the windows out, and all get the results of all.
class WindowScorer {
 public:
  static constexpr int kMostTop = 64;
  static constexpr int kUsualDepth = 200;

  // `model` must outlive it. Ranks are exact down to `depth`; see ops::Search for those below.
  WindowScorer(const model::Model& model, const data::IdMap& items, int depth = kUsualDepth);

  const Device& device() const { return model_.device(); }
  void stop_when(std::function<bool()> holds) { encoder_.should_stop = std::move(holds); }

  // These are for a retrieval model, and events with no unknown items.

  // An item that ties with a target ranks above it. A target is missed if it is removed, or if its
  // score is not a number. Without `signals` the scores are HSTU's alone. An item that is not
  // `allowed` is removed.
  Ranks rank(const model::Events& events, const Predictions& predictions, model::Removed removed,
             const signals::ItemSignals* signals = nullptr, int top = 0,
             const Allowed& allowed = nullptr);

  // For each prediction, the scores of its list of items, which is in rising order, and its best
  // kMostTop items that are neither listed nor removed. `priors` may be empty.
  std::vector<ListedScores> score_lists(const model::Events& events, const Predictions& predictions,
                                        model::Removed removed, std::span<const float> priors,
                                        std::span<const std::vector<int32_t>> lists);

  // For a ranking model: see LabelHead. They are window by window: for each event of its history
  // from `unscored` on, and then for each candidate.
  std::vector<float> logits(const model::Events& events, std::span<const model::Window> windows);

 private:
  // One prediction. Some items are set apart and scored one by one, and the search has the rest.
  struct Row {
    std::span<const int32_t> apart;  // in rising order
    std::vector<int32_t> listed;     // those, and then the targets
    std::vector<int32_t> excluded;   // those and the removed items, if any is set apart
    ops::Found found;                // of `listed`, with ops::kRemovedScore for those removed
  };
  // Some consecutive predictions, which are the index's users.
  struct Chunk {
    const Predictions& all;
    std::span<const Prediction> predictions;
    std::vector<Row> rows = std::vector<Row>(predictions.size());
    std::vector<ops::SearchQuery> queries = std::vector<ops::SearchQuery>(predictions.size());
  };

  void encode(const model::Events& events, const Predictions& predictions,
              std::span<const float> priors, const std::function<void(Chunk)>& visit);
  std::vector<signals::Relations> set_related_apart(Chunk& chunk,
                                                    const signals::ItemCounts& counts);
  void search(Chunk& chunk, model::Removed removed, int top, const Allowed& allowed = nullptr);
  void rank_targets(const Chunk& chunk, std::vector<int32_t>& ranks);

  const model::Model& model_;
  Arena arena_;
  WindowEncoder encoder_;
  std::optional<ItemIndex> index_;  // or else head_
  std::optional<LabelHead> head_;
  int depth_;
  Tensor predicting_rows_;
  std::vector<signals::Relater> relaters_;  // a thread's each
};

}  // namespace hastu::infer
