// How well the held-out events are ranked, by a model and by popularity.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "train/config.h"
#include "train/split.h"

namespace hastu::train {

inline constexpr std::array kCutoffs{10, 50, 200};

struct Metrics {
  std::array<double, kCutoffs.size()> hit_rate{};
  std::array<double, kCutoffs.size()> ndcg{};
  double mrr = 0;

  bool operator==(const Metrics&) const = default;
};

// Means over `users`, of whom those without a rank in `ranks` count as misses.
Metrics metrics_of(std::span<const int32_t> ranks, int64_t users);

// The rank of each window's target when items are ordered by their count among the events that
// are not targets, and equally popular items by index.
std::vector<int32_t> most_popular_ranks(const data::Interactions& log,
                                        std::span<const model::Window> windows,
                                        model::Removed removed);

// All that a reader needs to compare the metrics with others.
struct Protocol {
  int64_t users = 0;
  int64_t dropped_users = 0;
  int32_t items = 0;
  int max_history = 0;
  model::Removed removed = model::Removed::kInputItems;
  int64_t repeated_targets = 0;  // that are among their own inputs
  bool reads_target_time = false;
  std::optional<UnknownItems> unknown;  // for a log other than the model's own
};

struct Evaluation {
  Protocol protocol;
  Metrics most_popular;
  std::optional<Metrics> model;
};

// The part of an evaluation that needs no model.
Evaluation evaluate_baseline(const data::Interactions& log, const Split& split,
                             const Config& config, std::optional<UnknownItems> unknown = {});

// `log` is the one that the model was trained on.
Evaluation evaluate(const model::Model& model, const Config& config, const data::Interactions& log);

// `log` has IDs of its own. Throws InputError if nothing in it can be tested.
Evaluation evaluate_on_other_log(const model::Model& model, const Config& config,
                                 const data::IdMap& catalogue, const data::Interactions& log);

}  // namespace hastu::train
