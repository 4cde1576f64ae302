// Histories from outside a log, laid out as one, so that they can be read like any other windows.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/events.h"

namespace hastu::model {

struct Query {
  std::span<const int32_t> items;     // oldest first, at least one; the latest max_history are read
  std::span<const int64_t> times;     // like `items`; may be empty under TimeBias::kNone
  int64_t query_time = 0;             // read only under TimeBias::kNextEvent
  std::span<const int32_t> excluded;  // never recommended; any order, repeats allowed
  std::span<const int32_t> actions;   // like `items`, for a model that reads them
  std::span<const int32_t> contexts;  // a value a context; -1, here or above, for an unknown one
};

class QueryLog {
 public:
  // For a model with dynamic tables, `vocabulary` has the IDs that queries index. Both must outlive
  // it.
  QueryLog(const ModelConfig& config, const data::Interactions* vocabulary);

  void add(const Query& query);  // throws InputError if it lacks what the model reads

  Events events(const Device& device) const;
  std::span<const Window> windows() const { return windows_; }  // each predicts once, at its end

 private:
  void add_features(const Query& query, int32_t length);

  const ModelConfig& config_;
  const data::Interactions* vocabulary_;
  data::Interactions log_;
  std::vector<Window> windows_;
};

}  // namespace hastu::model
