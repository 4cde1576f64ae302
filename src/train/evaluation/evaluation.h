// How well the held-out events are predicted, by a model and by a baseline.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "infer/window_scorer.h"
#include "store/metrics.h"
#include "train/other_log.h"
#include "train/split.h"

namespace hastu::train {

// All that a reader needs to compare the metrics with others.
struct Protocol {
  data::SplitConfig split;  // with the times that were chosen
  int64_t users = 0;        // these two are of the test
  int64_t events = 0;
  int64_t validation_events = 0;
  bool cut_short = false;
  int64_t dropped_users = 0;
  int32_t items = 0;
  int max_history = 0;
  std::optional<UnknownItems> unknown;  // for a log other than the model's own

  // Retrieval.
  model::Removed removed = model::Removed::kInputItems;
  int64_t repeated_targets = 0;  // that are among their own inputs
  bool reads_target_time = false;

  // Ranking.
  std::vector<std::string> tasks;
  int classes = 0;  // of a multi-class head
  int max_candidates = 0;
  bool shuffled_labels = false;

  bool of_ranking() const { return !tasks.empty(); }
};

struct Evaluation {
  Protocol protocol;
  store::Metrics baseline;  // on the test events: the most popular items, or the means of labels
  std::optional<store::Measurement> model;
};

// The part of an evaluation that needs no model.
Evaluation evaluate_baseline(const data::Interactions& log, const Split& split,
                             const Config& config);

// Measures a model of either kind, with its weights as they are at each call. Its arguments must
// outlive it, and `events` are those of `log`.
class Evaluator {
 public:
  Evaluator(const model::Model& model, const Config& config, const data::Interactions& log,
            const model::Events& events);

  store::Measurement measure(const Split& split);
  // Whether the first few of the windows get scores that are numbers.
  bool gives_numbers(std::span<const model::Window> windows);

 private:
  store::Metrics measure(const HeldOut& held_out);

  const Config& config_;
  const data::Interactions& log_;
  const model::Events& events_;
  infer::WindowScorer scorer_;
};

// `log` is the one that the model was trained on.
Evaluation evaluate(const model::Model& model, const Config& config, const data::Interactions& log);

// `other` has IDs of its own. Throws InputError if nothing in it can be tested.
Evaluation evaluate_on_other_log(const model::Model& model, Config config,
                                 const model::Vocabulary& own, const data::Interactions& other);

}  // namespace hastu::train
