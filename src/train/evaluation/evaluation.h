// How well the held-out events are predicted, by a model and by baselines.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "infer/window_scorer.h"
#include "store/metrics.h"
#include "train/evaluation/new_items.h"
#include "train/evaluation/retrieval_metrics.h"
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
  bool baskets = false;
  bool spares_short_users = false;          // see data::SplitRule
  std::vector<std::string> target_actions;  // empty for all
  int64_t learnt_events = 0;  // that the split would hold out, had the model not seen them
  std::optional<UnknownItems> unknown;  // for a log other than the model's own

  // Retrieval.
  model::Removed removed = model::Removed::kInputItems;
  int64_t repeated_targets = 0;  // that are removed; or that would be, as inputs
  bool reads_target_time = false;

  // Ranking.
  std::vector<std::string> tasks;
  int classes = 0;  // of a multi-class head
  int max_candidates = 0;
  bool shuffled_labels = false;

  bool of_ranking() const { return !tasks.empty(); }
};

// A baseline, or HSTU without its signals: what the model is compared with on the test events.
struct Contender {
  std::string name;
  store::Metrics metrics;
  std::optional<Details> details;  // in retrieval
};

// One of the test's predictions, with items as the log spells them.
struct Example {
  std::vector<std::string> latest, wanted, recommended;
};

// NDCG@10 on the test events of the log's last stretch, as a server would have answered.
struct LiveFigures {
  int64_t predictions = 0;
  double with_trends = 0, without_trends = 0;
};

// Without test events there is only the protocol.
struct Evaluation {
  Protocol protocol;
  std::vector<Contender> baselines;  // the first is the most popular items, or the means of labels
  std::optional<store::Measurement> model;

  // These, and the later baselines, are only in a whole evaluation.
  std::optional<Contender> hstu_alone;  // if the model has counted signals
  std::optional<Details> details;
  std::vector<Example> examples;
  std::optional<LiveFigures> live;    // if the model has trends
  std::optional<NewItems> new_items;  // if the model has features of items
};

// The part of an evaluation that needs no model, with only the first baseline.
Evaluation evaluate_baseline(const data::Interactions& log, const Split& split,
                             const Config& config);

// Measures a model of either kind, with its weights as they are at each call. Its arguments must
// outlive it, and `events` are those of `log`.
class Evaluator {
 public:
  Evaluator(const model::Model& model, const Config& config, const data::Interactions& log,
            const model::Events& events);

  infer::WindowScorer& scorer() { return scorer_; }

  // For a log other than the model's own. Unset, an item is new if it has no training event.
  std::optional<int32_t> first_new_item;

  // Of HSTU alone; empty if nothing is held out.
  store::Metrics measure(const HeldOut& held_out);
  // Always of HSTU alone, since a combiner is fitted on these events.
  std::optional<store::Metrics> validate(const Split& split);
  // A whole evaluation. `counts` are those of the split's training events, or null to count them.
  Evaluation evaluate(const Split& split, const signals::Signals& signals = {},
                      const signals::ItemCounts* counts = nullptr);
  // As measure(), but it keeps the ranks, so that an evaluate() that comes next can reuse them.
  store::Metrics measure_and_keep(const HeldOut& test);
  // Fills in a ranking model's part of `evaluation`.
  void measure_ranking(const Split& split, const signals::Signals& signals, Evaluation& evaluation);

  // Whether the first few of the windows get scores that are numbers.
  bool gives_numbers(std::span<const model::Window> windows);

 private:
  void compare_retrieval(const HeldOut& test, const signals::Signals& signals,
                         const signals::ItemCounts& counts, Evaluation& evaluation);

  const Config& config_;
  const data::Interactions& log_;
  const model::Events& events_;
  infer::WindowScorer scorer_;
  std::optional<infer::Ranks> kept_ranks_;
};

// On the held-out events of the model's own log. Throws InputError if it has none.
Evaluation evaluate(const store::StoredModel& stored, const Device& device);

// `other` has IDs of its own, and `learnt_events` are as a Run has them. Nothing if the model has
// learnt from all that the split holds out. Throws InputError if nothing else can be tested.
std::optional<Evaluation> evaluate_on_other_log(const model::Model& model,
                                                const signals::Signals& signals, Config config,
                                                const model::Vocabulary& own,
                                                const data::Interactions& other,
                                                std::span<const int64_t> learnt_events);

}  // namespace hastu::train
